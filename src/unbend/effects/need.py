"""What a searched model would lose without some columns, without refitting it."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from unbend.engine.held_out import Validation
from unbend.passes.blocks import Floats
from unbend.terms.variables import Cells

# In deviance. A table of cells can gain this much by chance, or by standing in for another.
_CHANCE_OF_CELLS = 25.0
_BEYOND_DOUBT = 50  # For each degree of freedom: no uneven noise gains so much.


class Need(NamedTuple):
    """In units of the noise's variance."""

    gain: float  # In the squared error and the penalty together: Wald's statistic.
    df: float
    shrinkage: float  # The share of their unpenalized effect that the columns keep.
    by_cells: float  # The held-out gain of the tables that read them.
    given: bool = False  # They are in an offset, whose effect is stated and not estimated.

    @property
    def error_rises(self) -> bool:
        """Held out, by Mallows's estimate: each degree of freedom makes a fit seem 2 better."""
        return self.gain * (2 - self.shrinkage) > 2 * self.df or self.by_cells > 0

    def is_clear(self, chance: float, inflation: float = 1.0) -> bool:
        """Whether noise does as well less often than `chance`. Dependent rows inflate its gain."""
        if self.given or self.by_cells / inflation > _CHANCE_OF_CELLS:
            return True
        if not (self.error_rises and self.df > 0):
            return False
        return bool(
            chdtrc(self.df / self.shrinkage, self.gain / inflation / self.shrinkage) < chance
        )


@dataclass(frozen=True)
class Needs:
    """The other terms are refitted, under the penalties that they have."""

    validation: Validation  # Of the model without its tables of cells.
    tables: Sequence[tuple[Cells, float]]  # Each with its held-out gain in deviance.

    def of(self, columns: Collection[str]) -> Need:
        found = self.validation.estimate
        solution = found.solution
        design = found.spec.design
        terms = {k for name in columns for k in design.terms_with.get(name, ())}
        dropped = np.isin(np.arange(design.width), design.only(sorted(terms))[1])
        dropped &= np.isin(np.arange(design.width), solution.kept)
        gain = moved = 0.0
        noise = self._noise
        if df := float(solution.df[dropped].sum()):
            gain, fall = solution.without(dropped)
            moved = float(fall @ found.moments.scatter[:-1, :-1] @ fall)
            if 2 * df < gain / noise < _BEYOND_DOUBT * (df + 1):
                noise = max(noise, self._noise_along(fall))

        penalties = found.spec.level_penalties or [1e-300] * len(found.spec.absorbed)
        for variable, weights, penalty, effects in zip(
            found.spec.absorbed,
            found.level_weights,
            penalties,
            found.predictor.effects,
            strict=True,
        ):
            if not set(columns).isdisjoint(variable.columns):
                gain += float(effects[:-2] ** 2 @ (weights + penalty))
                moved += float(effects[:-2] ** 2 @ weights)
                df += float((weights / (weights + penalty)).sum())

        cells = sum(own for table, own in self.tables if not set(columns).isdisjoint(table.columns))
        shrinkage = min(max(moved / gain, 1e-9), 1.0) if gain else 1.0
        given = design.offset is not None and not set(columns).isdisjoint(design.offset.columns)
        return Need(gain / noise, df, shrinkage, cells, given)

    @cached_property
    def _squares(self) -> Floats:
        """Of the weighted residuals, each as large as if its row had been left out."""
        gram = self.validation.gram
        residuals = gram.response - self.validation.fitted
        return gram.products.weights * residuals**2 / np.maximum(1 - self.validation.hat, 0.1)

    @cached_property
    def _noise(self) -> float:
        found = self.validation.estimate
        # A family's own variance is a floor: counts may vary more, and a near-perfect fit less.
        rounding = 1e-20 * found.moments.scatter[-1, -1] / found.rows + 1e-300
        return max(self._squares.mean(), rounding if found.spec.likelihood.rules.dispersed else 1)

    def _noise_along(self, fall: Floats) -> float:
        """In the rows that these slopes move most, which may be noisier than the rest."""
        gram = self.validation.gram
        moved = gram.matrix.combine(np.append(0, fall))
        weights = gram.products.weights
        shares = weights * (moved - np.average(moved, weights=weights)) ** 2
        return float(shares @ self._squares / (shares.sum() or 1))
