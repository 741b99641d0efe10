"""Drivers of many series. Only a column's changes within a series tell of its effect."""

from functools import cached_property

import numpy as np

from unbend.effects.changes import Move, round_step
from unbend.effects.debiased import SearchedEffects
from unbend.model.dual import slope_of
from unbend.model.explain import term_contributions
from unbend.passes.blocks import Block, Floats, Ints, Labels
from unbend.passes.sample import draw_sample

_FACTOR = 1.1
_MOSTLY = 0.5  # With less of its variance within series, no one value suits them all.


class WithinEffects(SearchedEffects):
    """The first of the `held` columns names each row's stretch of its series."""

    @cached_property
    def _rows(self) -> Block:
        return draw_sample(self.source, self.source.rows, self.predictors)

    @cached_property
    def _stretches(self) -> Ints:
        return self._rows.labels(self.held[0]).codes

    def _within(self, values: Floats) -> Floats:
        """Less the mean of its stretch; 0 where it is missing."""
        known = np.isfinite(values)
        sums, rows = (np.bincount(self._stretches, x) for x in (np.where(known, values, 0), known))
        return np.where(known, values - (sums / rows)[self._stretches], 0)

    @cached_property
    def shares(self) -> dict[str, Floats]:
        """What a dear product owes to its usual price is part of its level, and not counted."""
        model = self.model
        added = {name: np.zeros(len(self._rows)) for name in self.predictors}
        for k, part in term_contributions(model, model.design.evaluate(self._rows)):
            for name in (columns := model.design.columns_of(k)):
                added[name] += part / len(columns)
        few = np.searchsorted(self._rows.positions, self.few.positions)
        slopes = np.nan_to_num(slope_of(model.outcome.mean, model.fitted(self.few))) / self.spread
        return {name: self._within(each)[few] * slopes for name, each in added.items()}

    def shift(self, name: str) -> Move | None:
        values = self._rows.columns[name]
        if isinstance(values, Labels) or name in self._dates:
            return None
        seen = np.unique(values[np.isfinite(values)])
        spread = float(self._within(values).std())
        if len(seen) < 3 or not 0 < spread**2 < _MOSTLY * np.nanvar(values):
            return None
        if seen[0] > 0 and (seen % 1).any() | (seen[0] >= 10):
            return Move(name, "factor", _FACTOR)
        return Move(name, "step", round_step(spread, seen))
