"""The rival of a forecast: the same period last time, in the same series."""

from dataclasses import dataclass
from operator import add

import numpy as np

from unbend.findings.forecast import Cycle
from unbend.passes.blocks import Block, Floats
from unbend.passes.hashing import Keys, row_keys, scramble
from unbend.passes.source import Source
from unbend.search.forecast.seasons import numbered_period
from unbend.search.forecast.timeline import Timeline
from unbend.solvers.evidence import sums as add_up
from unbend.terms.expressions import Expression

_YEAR = 365.25


@dataclass(frozen=True)
class Naive:
    timeline: Timeline
    target: Expression
    cycle: Cycle
    period: int  # In steps.

    @classmethod
    def of(cls, timeline: Timeline, target: Expression, sample: Block) -> "Naive":
        length = timeline.cadence.length
        cycle: Cycle = "steps" if not timeline.is_date else "week" if length <= 1 else "year"
        period = (7 if cycle == "week" else _YEAR) / length
        if cycle == "steps":
            period = numbered_period(timeline, sample, target.evaluate(sample))
            cycle = "year" if length < 0.6 and 1000 < timeline.end < 2200 else cycle
        if not 2 <= round(period) <= timeline.span / length / 1.5:
            return cls(timeline, target, "none", 1)
        return cls(timeline, target, cycle, round(period))

    def predict(self, source: Source, end: float, block: Block) -> Floats:
        """From the rows up to `end`. Where that period has none, it is the last cycle's mean, in
        the series or else in all."""
        timeline = self.timeline
        start = end - (self.period - 0.5) * timeline.cadence.length

        def last_cycle(rows: Block) -> list[tuple[Keys, Floats, Floats]]:
            times = rows.numbers(timeline.column)
            rows = rows.where((start < times) & (times <= end))
            y = np.tile(self.target.evaluate(rows), 3)
            return [_summed(self._keys(rows, end).ravel(), y, np.ones(len(y)))]

        names = list({timeline.column, *timeline.series, *self.target.columns})
        pieces = zip(*source.map_merge(last_cycle, add, names), strict=True)
        known, sums, counts = _summed(*map(np.concatenate, pieces))
        found = np.zeros(len(block))
        for keys in self._keys(block, end):
            at = np.minimum(np.searchsorted(known, keys), len(known) - 1)
            found = np.where(known[at] == keys, sums[at] / counts[at], found)
        return found

    def _keys(self, block: Block, end: float) -> Keys:
        """(3, rows), from the coarsest match to the finest."""
        steps = np.rint((block.numbers(self.timeline.column) - end) / self.timeline.cadence.length)
        series = row_keys(block, self.timeline.series)
        phase = scramble((steps % self.period).astype(np.uint64), 1)
        return np.array([np.zeros_like(series), scramble(series, 2), scramble(series ^ phase, 3)])


def _summed(keys: Keys, sums: Floats, counts: Floats) -> tuple[Keys, Floats, Floats]:
    known, place = np.unique(keys, return_inverse=True)
    return known, add_up(place, sums, len(known)), add_up(place, counts, len(known))
