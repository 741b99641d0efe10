"""A candidate: one equation fitted to the sample, with its held-out loss in the target's units."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from unbend.engine.losses import PairedLosses, Ratio
from unbend.passes.blocks import Floats, Mask
from unbend.search.inputs.forms import Form
from unbend.search.inputs.numbers import Bend, Number, bend_values
from unbend.search.parts import Part
from unbend.solvers.least_squares import Solution
from unbend.terms.variables import Cells

if TYPE_CHECKING:
    from unbend.search.score.scorer import Scorer, Solver


@dataclass(frozen=True, eq=False)
class Candidate:
    """`fitted` and `held_out` are linear predictors; the second is NaN on untested rows."""

    scorer: "Scorer"
    parts: tuple[Part, ...]
    solver: "Solver"
    solution: Solution
    fitted: Floats
    held_out: Floats
    leverage: Floats
    bends: dict[Number, Bend] = field(default_factory=dict)
    tables: tuple[Cells, ...] = ()
    picked: float = 0.0  # Rows' worth of loss that its making gained by looking at every row.
    blended: bool = False  # Its slopes are an average, which no one penalty gives.
    screened: bool = False  # Its columns were screened on the very rows that it was fitted to.

    @property
    def form(self) -> Form:
        return self.scorer.form

    @property
    def flexible(self) -> bool:
        return bool(self.tables) or any(part.flexible for part in self.parts)

    @property
    def constant(self) -> bool:
        return not (self.parts or self.tables or self.scorer.gram.shrinker)

    @property
    def transformed(self) -> list[Number]:
        return [number for number, bend in self.bends.items() if bend is not None]

    @cached_property
    def tested(self) -> Mask:
        return ~np.isnan(self.held_out)

    @cached_property
    def weights(self) -> Floats:
        return self.scorer.rows.weights[self.tested]

    @cached_property
    def losses(self) -> Floats:
        """On the tested rows: deviances of a yes/no target, or squared errors over its variance."""
        y, mean = self.form.y[self.tested], self._mean()
        if self.form.binary:
            return self.form.family.loss(y, mean) * self.optimism
        return ((y - mean) / self.scorer.rows.unit) ** 2 * self.optimism

    @cached_property
    def loss(self) -> float:
        return float(self.weights @ self.losses / self.weights.sum()) + 1e-20

    @property
    def error(self) -> float:
        """The log loss of a yes/no target, and the RMSE of any other."""
        return self.loss / 2 if self.form.binary else self.scorer.rows.unit * self.loss**0.5

    def against(self, reference: "Candidate") -> Ratio:
        """The ratio of their errors, which must be on the same rows."""
        groups = self.scorer.rows.holdout.groups
        losses = np.column_stack([self.losses, reference.losses])
        units = None if groups is None else groups[self.tested]
        return PairedLosses.of(losses, self.weights, units, not self.form.binary).ratio(0, 1)

    @cached_property
    def deviance(self) -> float:
        """Per row, of the held-out errors under a normal law. It compares across forms."""
        form, weights = self.form, self.weights / self.weights.sum()
        if form.binary:
            return float(np.log(self.loss))
        y, held_out = form.y[self.tested], self.held_out[self.tested]
        bend, z = form.error_scale or form.bend, form.z[self.tested]
        if form.linked:
            z, held_out = bend_values(bend, y), bend_values(bend, form.back.invert(held_out))
        squares = weights @ (z - held_out) ** 2 * self.optimism + 1e-24 * z.var() + 1e-300
        if bend is None:
            return float(np.log(squares))
        step = np.maximum(np.abs(y), self.scorer.rows.unit / 10) * 0.01
        return float(np.log(squares) - 2 * weights @ np.log((bend.apply(y + step) - z) / step))

    @cached_property
    def _allowances(self) -> tuple[float, float]:
        """Transforms and penalties were set on the very rows that are then left out, which flatters
        the errors: by some rows' worth for each choice, out of the rows that the fit left free."""
        gram, settings, df = self.scorer.gram, self.scorer.rows.settings, self.solution.df
        in_use = np.minimum(gram.by_part(self.parts, df), 1)
        flexible = np.array([part.flexible for part in self.parts], dtype=bool)
        # In a flexible equation lines have penalties of their own too, though firmer ones.
        tuned = in_use @ np.where(flexible, 1, 0.5) * flexible.any()
        picked = self.picked + in_use @ [part.optimism for part in self.parts]
        chosen = len(self.transformed) + (self.solution.kind != "none")
        free = max(gram.weight - 1 - df.sum(), gram.weight / 10)
        # With heavy tails, the few rows that set the penalties also make most of the error.
        residual, tails = self.form.z - self.fitted, 1.0
        if tuned and not self.form.linked and residual.any():
            squares = (residual / np.abs(residual).max()) ** 2
            tails = max(squares @ squares * len(squares) / (3 * squares.sum() ** 2), 1)
        rows = settings.optimism * tuned * tails, settings.caution * (1 + tuned + 1.5 * chosen)
        return 1 + (rows[0] + picked) / free, 1 + (rows[1] + picked) / free

    @property
    def optimism(self) -> float:
        """The factor on its held-out losses, for choosing."""
        return self._allowances[0]

    @property
    def caution(self) -> float:
        """The factor on its held-out errors, for intervals."""
        return float(self._allowances[1] ** 0.5)

    def _mean(self) -> Floats:
        """A quick stand-in for the calibrated mean: two-point smearing, scaled to the total."""
        form, weights, held_out = self.form, self.weights, self.held_out[self.tested]
        if not form.back.steps:
            return form.back.invert(held_out)
        fitted = np.array([(self.held_out if self.tables else self.fitted)[self.tested], held_out])
        size = np.sqrt(weights @ (form.z[self.tested] - fitted[0]) ** 2 / weights.sum())
        seen, unseen = (form.back.invert(fitted + size) + form.back.invert(fitted - size)) / 2
        if form.back.limits[0] < 0:
            return unseen + weights @ (form.y[self.tested] - seen) / weights.sum()
        return unseen * (weights @ form.y[self.tested]) / (weights @ seen or 1)
