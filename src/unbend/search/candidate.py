"""A candidate: one equation fitted to the sample, with its held-out loss in the target's units."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from unbend.engine.columns import Matrix
from unbend.engine.estimate import Estimate, Solve
from unbend.engine.held_out import Validation
from unbend.engine.losses import PairedLosses, Ratio, given
from unbend.engine.parts import Part
from unbend.engine.quantile import weighted_quantile
from unbend.model.families import Quantile
from unbend.passes.blocks import Floats, Mask
from unbend.passes.cached import cached_property
from unbend.search.inputs.forms import Form
from unbend.search.inputs.numbers import Number, OptionalTransform
from unbend.search.sample import Sample
from unbend.search.settings import Settings
from unbend.solvers.least_squares import Solution
from unbend.terms.variables import Cells

if TYPE_CHECKING:
    from unbend.search.scorer import Scorer

Transforms = Mapping[Number, OptionalTransform]


@dataclass(frozen=True, eq=False)
class Candidate:
    """Rows are held out only when its loss is first asked for."""

    scorer: "Scorer"
    validation: Validation
    solve: Solve | None  # What set its penalty.
    transforms: Transforms  # Of each number in the equation.
    fitted: Floats  # The linear predictor.
    tables: tuple[Cells, ...] = ()
    table_gains: tuple[float, ...] = ()  # What each took off the held-out deviance.
    own_predictions: Floats | None = None  # In place of the validation's.
    screened: bool = False  # Its columns were screened on the very rows that it was fitted to.

    @property
    def sample(self) -> Sample:
        return self.scorer.sample

    @property
    def settings(self) -> Settings:
        return self.scorer.settings

    @property
    def form(self) -> Form:
        return self.scorer.form

    @property
    def estimate(self) -> Estimate:
        return self.validation.estimate

    @property
    def solution(self) -> Solution:
        return self.estimate.solution

    @property
    def matrix(self) -> Matrix:
        return self.validation.gram.matrix

    @property
    def parts(self) -> tuple[Part, ...]:
        return self.matrix.parts

    @cached_property
    def flexible(self) -> bool:
        return bool(self.tables) or any(part.flexible for part in self.parts)

    @property
    def constant(self) -> bool:
        return not (self.parts or self.tables or self.estimate.absorption)

    @property
    def costly(self) -> bool:
        """Whether another such fit takes long enough to be worth sparing."""
        return len(self.fitted) * len(self.matrix.owners) > self.settings.costly_cells

    @property
    def transformed(self) -> list[Number]:
        return [number for number, transform in self.transforms.items() if transform]

    @property
    def residual(self) -> Floats:
        """The working one."""
        return self.scorer.response - self.fitted

    @cached_property
    def sizes(self) -> Floats:
        """For each part, the variances that its columns add to the linear predictor, summed."""
        return self.matrix.by_part((self.solution.slopes * self.estimate.moments.sd[:-1]) ** 2)

    def parts_with(self, transforms: Transforms) -> list[Part]:
        """With these numbers' lines under other transforms."""
        lines = {n.line(self.transforms[n]): n.line(new) for n, new in transforms.items()}
        return [lines.get(part, part) for part in self.parts]

    @property
    def predictions(self) -> Floats:
        """(origins, rows): held-out linear predictors, and NaN where untested."""
        return self.validation.predictions if self.own_predictions is None else self.own_predictions

    @property
    def held_out(self) -> Floats:
        return self.predictions[0]

    @cached_property
    def tested(self) -> Mask:
        return ~np.isnan(self.held_out)

    def tested_like(self, other: "Candidate") -> "Candidate":
        """On no rows that the other was not tested on."""
        if other.tested.all():
            return self
        return replace(self, own_predictions=np.where(other.tested, self.predictions, np.nan))

    @cached_property
    def _rows(self) -> Mask | slice:
        return slice(None) if self.tested.all() else self.tested

    @cached_property
    def shares(self) -> Floats:
        """Of the tested rows' weight."""
        weights = self.sample.weights[self._rows]
        return weights / weights.sum()

    @cached_property
    def losses(self) -> Floats:
        """On the tested rows. A forecast's are over near and far origins, so a trend must hold."""
        sample = self.sample
        paths = self.predictions[: self.settings.forecast.scored_origins, self._rows]
        means = self._means(np.where(np.isnan(paths), paths[0], paths) if len(paths) > 1 else paths)
        metric = sample.problem.metric
        loss = self.scorer.likelihood.held_out_loss if metric.loss is given else metric.loss
        y = self.form.observed(self.form.y)[..., self._rows] / sample.scale
        losses = [loss(y, mean / sample.scale) for mean in means]
        return metric.inflated(sum(losses[1:], losses[0]) / len(losses), self._correction)

    @cached_property
    def loss(self) -> float:
        return float(self.shares @ self.losses) + 1e-20

    @property
    def misfit(self) -> float:
        return self.sample.problem.metric.misfit(self.loss)

    @property
    def error(self) -> float:
        """In the metric's own units, as the RMSE is."""
        return self.sample.scale * self.loss**self.sample.problem.metric.power

    def against(self, reference: "Candidate") -> Ratio:
        """The ratio of their errors, on the rows on which both were tested."""
        own = self.tested_like(reference)
        sample = self.sample
        losses = np.column_stack([own.losses, reference.tested_like(self).losses])
        groups = None if sample.groups is None else sample.groups[own.tested]
        return PairedLosses.of(losses, own.shares, groups, sample.problem.metric.squares).ratio(
            0, 1
        )

    @cached_property
    def deviance(self) -> float:
        """Per row, of the held-out errors under a normal law. It compares across forms."""
        form = self.form
        if self.sample.problem.likelihood:  # Its own loss says all that there is to say.
            return 0.0
        errors = form.on_error_scale[self._rows] - form.to_error_scale(self.held_out[self._rows])
        squares = self.shares @ errors**2 * self._correction + form.rounding
        return float(np.log(squares) - 2 * self.shares @ form.log_slopes[self._rows])

    @cached_property
    def _in_use(self) -> Floats:
        """For each part, from 0 where its penalty has removed it up to 1."""
        return np.minimum(self.matrix.by_part(self.solution.df), 1)

    @cached_property
    def _tuned_penalties(self) -> float:
        """In a flexible equation lines have penalties of their own too, though stiffer ones."""
        counts = [1 if part.flexible else 0.5 for part in self.parts]
        return float(self._in_use @ counts) if 1 in counts else 0.0

    def _factor(self, optimism: float) -> float:
        """On the squared errors, for so many rows' worth out of those that the fit left free."""
        rows = self.scorer.rows
        optimism += float(self._in_use @ [part.optimism for part in self.parts])
        return 1 + optimism / max(rows - 1 - self.solution.df.sum(), rows / 10)

    @cached_property
    def _correction(self) -> float:
        """Penalties were set on the very rows that are then left out, which hides some loss."""
        if self.scorer.origins > 1:  # Forward errors are hardly affected.
            return 1.0
        optimism = self.settings.choice.optimism * self._tuned_penalties
        if optimism and not self.form.linked and self.residual.any():
            # With heavy tails, the few rows that set the penalties also make most of the error.
            squares = (self.residual / np.abs(self.residual).max()) ** 2
            optimism *= max(squares @ squares * len(squares) / (3 * squares.sum() ** 2), 1)
        return self._factor(optimism)

    @property
    def inflation(self) -> float:
        """The factor on its held-out errors, for intervals."""
        per_penalty, per_choice = self.settings.intervals.inflation
        choices = len(self.transformed) + (self.solution.kind != "none")
        return self._factor(per_penalty * (1 + self._tuned_penalties) + per_choice * choices) ** 0.5

    def _means(self, paths: Floats) -> Floats:
        """A quick stand-in for the calibrated mean: two-point smearing, scaled to the total."""
        back = self.form.back
        if isinstance(likelihood := self.form.likelihood, Quantile):
            misses = self.form.z[self._rows] - paths[0]
            return back.invert(paths + weighted_quantile(misses, self.shares, likelihood.share))
        if not back.steps:
            return back.invert(paths)
        # Cells fit their own rows too well to tell the errors' size.
        fitted = paths[0] if self.tables else self.fitted[self._rows]
        size = np.sqrt(self.shares @ (self.form.z[self._rows] - fitted) ** 2)
        both = np.vstack([fitted, paths])
        smeared = (back.invert(both + size) + back.invert(both - size)) / 2
        actual = self.shares @ self.form.y[self._rows]
        seen = self.shares @ smeared[0]
        return (
            smeared[1:] + (actual - seen)
            if back.limits[0] < 0
            else smeared[1:] * (actual / (seen or 1))
        )
