"""Columns that arrive with a type: numbers, dates, truth values and declared categories."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from unbend.passes.blocks import Floats
from unbend.tables.cells.bare import declared_missing, sample_numbers, survey_digits
from unbend.tables.cells.binary import is_text, spell_bytes
from unbend.tables.cells.dates import days_from_numbers
from unbend.tables.cells.survey import Converted, Findings, MinMax, Survey, sight
from unbend.tables.cells.text import TextColumn
from unbend.tables.cells.words import Words
from unbend.tables.names import name_single, tidy
from unbend.tables.sheet import Cells, emptied
from unbend.tables.table import UNREADABLE, ColumnReading

_MICROSECONDS_A_DAY = 86_400_000_000
_LONGEST_KEY = 64  # In bytes: a SHA-512. Anything longer is content, such as a picture.


class NumberColumn:
    # Set by the reader of a piece.
    had_commas = False  # Whether the cells were parsed with decimal commas.
    is_finite = False  # Whether it has looked for infinities, and found none.

    def __init__(self, cells: Cells, missing: Sequence[str]) -> None:
        self._cells = cells
        self._missing = missing
        self.values = cells if isinstance(cells, np.ndarray) else _floats(cells)

    def survey(self) -> Survey:
        survey = Survey(numbers=sample_numbers(self.values))
        if isinstance(self._cells, pl.Series):
            survey.blanks = self._cells.null_count()
            if self._cells.dtype.is_integer() or getattr(self._cells.dtype, "scale", None) == 0:
                survey_digits(survey, self._cells, self.values)
        if survey.numbers or not np.isnan(self.values).all():  # NaN is not counted as null.
            survey.filled = survey.units[""] = len(self.values) - survey.blanks
        if self.had_commas:
            fractions = np.count_nonzero(self.values > np.floor(self.values))
            survey.marks[","] = survey.marks["!,"] = int(fractions)
        if least := min((number for number in survey.numbers if number >= 1), default=0):
            survey.widths = MinMax(low=len(f"{least:.0f}"))
        return survey

    def convert(self, reading: ColumnReading) -> Converted:
        values = self.values
        findings = Findings()
        single = isinstance(self._cells.dtype, pl.Float32)
        marked, codes = declared_missing(values, self._missing, single)
        if codes:
            values = np.where(marked, np.nan, values)
            findings = sight("marker", marked, self._text, codes)
        if reading.kind == "category":
            # From the cells, because a float cannot hold every long integer.
            text = pl.Series(self._cells).cast(pl.String).str.strip_suffix(".0")
            return Words(text.set(pl.Series(np.isnan(values)), "")).labels()[0], findings
        if reading.kind == "date":
            days = days_from_numbers(values, reading.code)
            values = np.where(np.isnan(days) & ~np.isnan(values), np.inf, days)
        elif self.is_finite:
            return values, findings
        if (unreadable := np.isinf(values)).any():
            values = np.where(unreadable, UNREADABLE, values)
            findings |= sight("unreadable", unreadable, self._text)
        return values, findings

    def _text(self, row: int) -> str:
        return name_single(f"{self.values[row]:.15g}")


def endless(dates: pl.Series) -> pl.Series:
    """A database writes the date "infinity" as the largest integer, which no calendar reaches."""
    bits = 31 if dates.dtype == pl.Date else 63
    return (dates.to_physical().cast(pl.Float64).abs() >= 2**bits - 1).fill_null(False)


class DateColumn:
    def __init__(self, cells: pl.Series) -> None:
        self._endless = endless(cells)
        self._cells = emptied(cells, self._endless)
        self._zone = getattr(cells.dtype, "time_zone", None) or ""

    def survey(self) -> Survey:
        filled = self._cells.count()
        return Survey("date", zone=self._zone, filled=filled, dates=MinMax(filled))

    def convert(self, reading: ColumnReading) -> Converted:
        cells = self._cells
        if self._zone and not reading.utc:
            cells = cells.dt.replace_time_zone(None)
        if reading.kind == "category":
            return Words(cells.cast(pl.String).str.replace(r"( 00:00:00)?(\.0+)?$", "")).labels()
        # Whole days and their rest apart, to give the same bits as a date read from text.
        ticks = cells.dt.timestamp("us")
        seconds = _floats(ticks % _MICROSECONDS_A_DAY) / 1e6
        days = _floats(ticks // _MICROSECONDS_A_DAY) + seconds / 86400
        unreadable = self._endless.to_numpy()
        days[unreadable] = UNREADABLE
        return days, sight("unreadable", unreadable, lambda _: "infinity")


class CategoryColumn:
    """Its levels are the owner's own, so none is taken for a number or a missing marker."""

    def __init__(self, cells: pl.Series, missing: Sequence[str]) -> None:
        self._missing = missing
        self._levels = cells.dtype.categories if isinstance(cells.dtype, pl.Enum) else ()
        self._text = cells.cast(pl.String)
        if cells.dtype == pl.Boolean:
            self._text = self._text.str.to_uppercase()  # As R names them.

    def survey(self) -> Survey:
        return Survey("category", tuple(map(tidy, self._levels)))

    def convert(self, reading: ColumnReading) -> Converted:
        if reading.kind != "category":
            return TextColumn(self._text, self._missing).convert(reading)
        words = Words(self._text, self._missing)
        return words.labels([code for code in self._missing if code in words.special])


Column = NumberColumn | DateColumn | CategoryColumn | TextColumn


def _floats(cells: pl.Series) -> Floats:
    """A view, where the cells are float64 already."""
    return (cells if cells.dtype == pl.Float64 else cells.cast(pl.Float64)).to_numpy()


def open_column(cells: Cells, missing: Sequence[str] = (), doubt_points: bool = False) -> Column:
    """`doubt_points` is for text; see `TextColumn`."""
    if isinstance(cells, np.ndarray):
        return NumberColumn(cells, missing)
    # Polars takes a name such as "^a$" for a pattern, even in a Series' own methods.
    cells = cells.alias("")
    if cells.dtype == pl.Binary:
        content = (cells.bin.size() > _LONGEST_KEY) & ~is_text(cells)
        cells = spell_bytes(cells).set(content.fill_null(False), "[Binary]")
    kind = cells.dtype
    if kind.is_numeric():
        return NumberColumn(cells, missing)
    if kind in (pl.String, pl.Null):
        return TextColumn(cells.cast(pl.String), missing, doubt_points)
    if kind in (pl.Date, pl.Datetime):
        return DateColumn(cells)
    if kind in (pl.Time, pl.Duration):  # In hours, like 7:30 typed as text.
        span = cells.cast(pl.Duration("ns")) if kind == pl.Time else cells
        return NumberColumn(span.dt.total_microseconds() / 3600e6, missing)
    if kind not in (pl.Boolean, pl.Categorical, pl.Enum):  # See `COMPOUNDS`.
        names = np.where(cells.is_null().to_numpy(), "", f"[{kind.base_type()}]")
        cells = pl.Series(names, dtype=pl.String)
    return CategoryColumn(cells, missing)
