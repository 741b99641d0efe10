"""A table of many series as one array, with a row for each period and a column for each series."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from operator import add

import numpy as np

from unbend.passes.blocks import Block, Floats, Ints, Mask
from unbend.passes.cached import cached_property
from unbend.passes.distinct import distinct_values
from unbend.passes.source import Source
from unbend.search.forecast.timeline import Timeline
from unbend.terms.expressions import Expression
from unbend.terms.groupings import learn_groupings
from unbend.terms.learning import distinct
from unbend.terms.variables import Lookup

_MOST_CELLS = 10_000_000  # Past that, the earliest periods are left off,
_LEAST_PERIODS = 120  # but so many stay.


@dataclass(frozen=True)
class Grid:
    column: str
    times: Floats
    series: Lookup  # Its codes number the columns.
    values: Floats  # NaN where a series has no row; the mean where it has several.

    @classmethod
    def of(cls, timeline: Timeline, source: Source, target: Expression) -> "Grid":
        """Only the series that have a row in its periods are kept."""
        column = timeline.column
        (series,) = learn_groupings([timeline.series], source)
        (times,) = distinct_values(source, lambda block: [block.numbers(column)], [column])
        kept = np.asarray(times)[-max(_MOST_CELLS // len(series.levels), _LEAST_PERIODS) :]
        empty = cls(column, kept, series, np.zeros((0, 0)))
        grid = empty.filled(source, target.evaluate, target.columns)
        if (present := grid.known.any(axis=0)).all():
            return grid
        levels = tuple(np.array(series.levels, dtype=object)[present])
        series = series.replace(levels=levels, values=(0.0,) * len(levels))
        return replace(grid, series=series, values=grid.values[:, present])

    def filled(
        self, source: Source, compute: Callable[[Block], Floats], names: Sequence[str]
    ) -> "Grid":
        """With what `compute` makes of the columns `names`, from one pass."""
        read = distinct([[self.column], self.series.columns, names])
        place = partial(_placed, replace(self, values=np.zeros((0, 0))), compute)
        cells, values = map(np.concatenate, zip(*source.map_merge(place, add, read), strict=True))
        shape = len(self.times), len(self.series.levels)
        sums, rows = (np.bincount(cells, each, shape[0] * shape[1]) for each in (values, None))
        return replace(self, values=(sums / rows).reshape(shape))

    @cached_property
    def known(self) -> Mask:
        return ~np.isnan(self.values)

    @cached_property
    def step(self) -> float:
        """The mean time from a period to the next. Closed days count, and long gaps do not."""
        gaps = np.diff(self.times)
        return float(gaps[gaps <= max(20 * np.median(gaps), np.quantile(gaps, 0.98))].mean())

    @cached_property
    def typical(self) -> Floats:
        """The mean of the series, each in units of its own spread."""
        counts = self.known.sum(axis=0)
        centred = np.nan_to_num(self.values - np.nansum(self.values, axis=0) / counts)
        spreads = np.sqrt((centred**2).sum(axis=0) / counts)
        return (centred / (spreads + 1e-300)).sum(axis=1) / np.maximum(self.known.sum(axis=1), 1)

    @property
    def idle(self) -> Ints:
        """For how many periods each series has had no row."""
        return self.known[::-1].argmax(axis=0)


def _placed(
    grid: Grid, compute: Callable[[Block], Floats], block: Block
) -> list[tuple[Ints, Floats]]:
    times = block.numbers(grid.column)
    periods = np.minimum(np.searchsorted(grid.times, times), len(grid.times) - 1)
    codes = grid.series.codes(block)
    count = len(grid.series.levels)
    values = compute(block)
    inside = (grid.times[periods] == times) & (codes < count) & np.isfinite(values)
    return [((periods * count + codes)[inside], values[inside])]
