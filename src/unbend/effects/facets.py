"""A facet is a column, or one period of a date, as the drivers compare it and set it."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from unbend.effects.changes import Move
from unbend.effects.contrasts import YEAR, CalendarMove, Change, Period, Value, moved_dates
from unbend.passes.blocks import Block, Floats, Ints, Labels

_MOST_BINS = 12
_BIN_ROWS = 12
_NOTABLE = 0.1  # The share of the rows that lie between two values.
# The days that dates must span before a period can be told from a trend.
_SPANS: dict[Period, float] = {"hour": 2, "weekday": 14, "month": 500, "year": 2 * YEAR}


@dataclass(frozen=True, eq=False)
class Facet:
    column: str
    values: Floats  # On some rows: NaN where missing, and for a category its codes.
    levels: tuple[str, ...] = ()  # Of a category, sorted.
    cycle: Period | None = None
    dated: bool = False  # Whether the values are days.

    @cached_property
    def _distinct(self) -> tuple[Floats, Ints, Ints]:
        known = self.values[np.isfinite(self.values)]
        seen, counts = np.unique(known, return_counts=True)
        return seen, counts, np.searchsorted(seen, self.values)  # Missing ones come last.

    @property
    def seen(self) -> Floats:
        return self._distinct[0]

    @property
    def counts(self) -> Ints:
        return self._distinct[1]

    @property
    def places(self) -> Ints:
        """Each row's among `seen`."""
        return self._distinct[2]

    @property
    def nominal(self) -> bool:
        """Whether nothing lies between its values."""
        return bool(self.levels or self.cycle) or len(self.seen) <= 2

    @property
    def has_many_levels(self) -> bool:
        return len(self.levels) > _MOST_BINS

    @cached_property
    def shares_below(self) -> Floats:
        """For each of `seen`, with half of its own rows."""
        return (np.cumsum(self.counts) - self.counts / 2) / max(self.counts.sum(), 1)

    @cached_property
    def ranks(self) -> Floats:
        """From 0 to 1, with missing values in the middle."""
        return np.append(self.shares_below, 0.5)[self.places]

    @cached_property
    def bins(self) -> Ints:
        """Each value by itself, or bands of about as many rows. Missing ones have their own."""
        count = int(np.clip(len(self.values) // _BIN_ROWS, 3, _MOST_BINS))
        if self.nominal or len(self.seen) <= count:
            return self.places
        return np.append((self.shares_below * count).astype(int), count)[self.places]

    def explains(self, values: Floats) -> float:
        """The share of their variance that lies between this facet's bins, less chance's."""
        centred = values - values.mean()
        sizes = np.bincount(self.bins)
        between = (np.bincount(self.bins, centred) ** 2 / np.maximum(sizes, 1)).sum()
        share = between / (centred @ centred or 1)
        return float(beyond_chance(share, len(values), int(np.count_nonzero(sizes))))

    def differ(self, first: float, second: float) -> bool:
        """By enough to mention."""
        if self.nominal:
            return first != second
        return bool(np.ptp(np.interp([first, second], self.seen, self.shares_below)) > _NOTABLE)

    def value(self, number: float) -> Value:
        return self.levels[int(number)] if self.levels else number

    def move(self, to: float, start: float) -> Move:
        kind = self.cycle or "values"
        return Move(self.column, kind, self.value(to), self.value(start), self.dated)

    def change(self, number: float) -> Change:
        if self.cycle:
            return Change(calendar=(CalendarMove(self.column, self.cycle, int(number)),))
        return Change.to_value(self.column, self.value(number), self.dated)

    def column_at(self, rows: Block, numbers: Floats) -> Floats | Labels:
        """The column of these rows, each with the facet at a value of its own."""
        if self.cycle:
            return moved_dates(rows, self.column, self.cycle, numbers)
        return Labels(numbers.astype(int), self.levels) if self.levels else numbers


def beyond_chance(share: Floats | float, rows: int, bins: Ints | int) -> Floats:
    """An adjusted R², less one standard error of what noise would give."""
    spare = np.maximum(rows - bins, 1)
    left = (1 - share) * (rows - 1) / spare * (1 + np.sqrt(2 * (bins - 1)) / spare)
    return np.where(rows > 1.2 * bins, np.clip(1 - left, 0, 1), 0)


def facets_of(rows: Block, column: str, dates: Collection[str]) -> Iterator[Facet]:
    """The column itself comes first."""
    values = rows.columns[column]
    if isinstance(values, Labels):
        levels = tuple(sorted(values.counts()))
        codes = values.recode({level: k for k, level in enumerate(levels)}, unknown=-1)
        yield Facet(column, np.where(codes < 0, np.nan, codes), levels)
        return
    yield (
        whole := Facet(
            column, np.where(np.isfinite(values), values, np.nan), (), None, column in dates
        )
    )
    if whole.dated and len(whole.seen):
        for cycle in (each for each, days in _SPANS.items() if np.ptp(whole.seen) >= days):
            facet = Facet(column, CalendarMove(column, cycle, 0).part(rows), cycle=cycle)
            # With a row or two for each, a period is only the date under another name.
            if 1 < len(facet.seen) <= len(whole.seen) / 2:
                yield facet
