"""Columns that name periods, and the rows in which a longer period sums up the shorter ones."""

from typing import NamedTuple

import numpy as np
import polars as pl

from unbend.passes.blocks import Floats, Mask
from unbend.tables.cells.dates import ORDERS, DateForm, days_from_numbers, parse_date
from unbend.tables.cells.shapes import Shapes
from unbend.tables.cells.words import Words

_KEY_COLUMNS = 3  # A period may follow a place and a measure.
_MOST_SHAPES = 100  # Twelve months' names, in a few spellings.
_YEAR, _MONTH, _DAY = 365, 28, 1  # The fewest days in each.
_LENGTH_BY_PART = {"d": _DAY, "weekday": _DAY, "week": 7, "quarter": 90, "semester": 181}
_LENGTH_BY_DIGITS = {4: _YEAR, 6: _MONTH, 8: _DAY}  # 2019, 201901 and 20190131.
_WORKING_SHARE = 0.6  # Of the days, which a series of working days has at least.
_SAMPLE_ROWS = 20
_YEARS = 1700, 2100  # Other numbers of four digits are more likely amounts.


class Periods(NamedTuple):
    """For each row; NaN where its cell names no period."""

    starts: Floats  # In days since 1970.
    lengths: Floats

    def where(self, rows: Mask) -> "Periods":
        rows = rows & ~np.isnan(self.starts)
        return Periods(self.starts[rows], self.lengths[rows])


def find_periods(frame: pl.DataFrame, data: Mask) -> Periods | None:
    """Of the first column that names them in most of the `data` rows."""
    rows = np.flatnonzero(data)
    sample = rows[:: len(rows) // _SAMPLE_ROWS + 1]
    for cells in frame[:, :_KEY_COLUMNS]:
        # A sample spares most tables the work on every row.
        if _are_mostly_known(_read(cells.gather(sample)).starts):
            periods = _read(cells)
            if _are_mostly_known(periods.starts[data]):
                return periods
    return None


def _are_mostly_known(starts: Floats) -> bool:
    return int(np.count_nonzero(~np.isnan(starts))) > len(starts) / 2


def _read(cells: pl.Series) -> Periods:
    words = Words(cells.alias("").cast(pl.String).str.strip_suffix(".0"))
    starts = np.full(len(words.distinct), np.nan)
    lengths = starts.copy()
    if not len(starts):
        return Periods(starts, lengths)
    shapes = Shapes(words.distinct)
    for shape, example in enumerate(shapes.examples[:_MOST_SHAPES]):
        members = shapes.members(shape)
        if example.isdecimal() and len(example) in _LENGTH_BY_DIGITS and example[0] in "12":
            numbers = words.distinct[members].cast(pl.Float64, strict=False).to_numpy()
            years = numbers // 10 ** (len(example) - 4)
            likely = (years >= _YEARS[0]) & (years <= _YEARS[1])
            starts[members] = np.where(likely, days_from_numbers(numbers), np.nan)
            lengths[members] = _LENGTH_BY_DIGITS[len(example)]
        elif (form := parse_date(example)) and "hour" not in form.places:
            orders = ORDERS if form.needs_order else [""]
            readings = (form.in_order(order).days(shapes.characters(shape)) for order in orders)
            starts[members] = min(readings, key=lambda days: np.isnan(days).sum())
            lengths[members] = _length(form)
    return Periods(starts[words.codes], lengths[words.codes])


def _length(form: DateForm) -> int:
    if form.needs_order:
        return _DAY
    return next((days for part, days in _LENGTH_BY_PART.items() if part in form.places), _MONTH)


def longer_periods(periods: Periods, data: Mask) -> Mask:
    """The rows of years, say, where the same column also has the months of those years.

    Events whose dates are more and less exact are no such series: they fill no period evenly.
    """
    starts, lengths = periods.where(data)
    shortest = lengths.min()
    longer = lengths > shortest
    if not longer.any():
        return np.zeros_like(data)
    parts, counts = np.unique(starts[~longer], return_counts=True)
    ends = starts[longer] + lengths[longer]
    inside = parts.searchsorted(ends) - parts.searchsorted(starts[longer])
    needed = lengths[longer] // shortest
    is_filled = inside >= (_WORKING_SHARE * needed if shortest == _DAY else np.minimum(needed, 12))
    is_even = np.bincount(counts).max() > len(counts) / 2
    known = data & ~np.isnan(periods.starts)
    return known & (periods.lengths > shortest) & is_filled.any() & is_even


def continues(earlier: Periods, later: Periods) -> bool:
    """Whether the later rows are other periods of the same length."""
    alike = set(later.lengths) == set(earlier.lengths)
    return alike and not np.isin(later.starts, earlier.starts).any()
