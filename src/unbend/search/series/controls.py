"""What the shared regression holds equal, and the rows on which it is fitted.

Each short stretch of each series has a fixed effect, and so has each series' season. A slope then
compares rows that are near in time, and owes nothing to the series' sizes, trends or peaks.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from unbend.passes.blocks import Block, Mask
from unbend.passes.hashing import scramble
from unbend.search.forecast.timeline import Timeline
from unbend.search.series.grid import Grid
from unbend.search.series.layout import OwnCycle, binned, nested
from unbend.terms.expressions import Arithmetic, Column, Constant, Expression, LevelValue

_LEAST_DAYS = 28  # Of a stretch of dates, so that a holiday has ordinary days beside it.
_MOST_PERIODS = 700  # Of a stretch.
_RUN = 200  # About so many periods of a series are drawn together.
_OWN_PLACES = 12  # The most, in a series' own season.
_OWN_TURNS = 2.5  # With fewer, an effect for each would leave too little to compare.


@dataclass(frozen=True)
class LevelStretches:
    number: Expression  # Of a row's stretch. Those of one series follow each other.
    periods: int

    @classmethod
    def of(cls, timeline: Timeline, grid: Grid) -> "LevelStretches":
        """They are staggered, or a price that changes each January would be lost."""
        periods = timeline.settings.series.stretch
        if timeline.is_date:
            periods = int(np.clip(round(_LEAST_DAYS / grid.step), periods, _MOST_PERIODS))
        length = grid.step * periods
        count = int((timeline.end - timeline.times[0]) / length) + 3
        codes = np.arange(len(grid.series.levels))
        starts = _by_series(grid, codes * count + (codes % periods + 0.5) / periods)
        ago = Constant(timeline.end), Column(timeline.column), Constant(length)
        parts = starts, Arithmetic(ago, ("-", "/")), Constant(1.0)
        return cls(Arithmetic(parts, ("+", "%/%")), periods)

    def drawn(self, share: float, block: Block) -> Mask:
        """About a share of the rows, in runs. One by one, most would be alone in their stretch."""
        runs = self.number.evaluate(block) // max(_RUN // self.periods, 1)
        keys = scramble(np.nan_to_num(runs).astype(np.int64).view(np.uint64))
        return np.isfinite(runs) & (keys / 2.0**64 <= share)


def season_controls(
    grid: Grid, cycles: Sequence[OwnCycle], own: bool
) -> Iterator[tuple[str, Expression]]:
    """Names, and numbers to take as levels. Each series gets its `own` only if that is asked."""
    series = _by_series(grid, np.arange(len(grid.series.levels)))
    for cycle in cycles:
        places = min(cycle.count, _OWN_PLACES)
        apart = own and len(grid.times) * grid.step >= _OWN_TURNS * cycle.length
        if apart:
            place = binned(cycle.place, cycle.count, places)
            yield f"a series' place in the {cycle.name}", nested(series, place, places)
        if not apart or places < cycle.count:
            yield f"place in the {cycle.name}", cycle.place


def without_zero_levels(rows: Block, target: Expression, controls: Sequence[Expression]) -> Block:
    """Through a log link a level of zeros has no finite effect, and tells nothing of the slopes."""
    y = target.evaluate(rows)
    kept = np.ones(len(rows), dtype=bool)
    for control in controls:
        levels = np.unique(control.evaluate(rows), return_inverse=True)[1]
        kept &= (np.bincount(levels, y) > 0)[levels]
    return rows.where(kept) if kept.any() else rows


def _by_series(grid: Grid, values: np.ndarray) -> Expression:
    series = grid.series
    return LevelValue(series.source, series.levels, tuple(map(float, values)), np.nan)
