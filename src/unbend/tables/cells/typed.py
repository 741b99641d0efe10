"""Columns that arrive with a type: numbers, dates, truth values and declared categories."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from unbend.passes.blocks import Floats, Labels
from unbend.tables.cells.codes import Spelling, survey_spelling
from unbend.tables.cells.dates import days_from_numbers
from unbend.tables.cells.findings import Findings, sight
from unbend.tables.cells.survey import Survey
from unbend.tables.cells.text import TextColumn, declared_missing, sample_numbers
from unbend.tables.cells.words import encode, without_levels
from unbend.tables.names import name_single, tidy
from unbend.tables.sheet import Cells, nameless
from unbend.tables.table import UNREADABLE, ColumnReading

_MICROSECONDS_A_DAY = 86_400e6


class NumberColumn:
    is_plain = True

    def __init__(self, cells: Cells, missing: Sequence[str], *, finite: bool = False) -> None:
        self._cells, self._missing, self._finite = cells, missing, finite
        self._values = as_floats(cells)

    def survey(self) -> Survey:
        survey = Survey(numbers=sample_numbers(self._values))
        survey.blanks = self._cells.null_count() if isinstance(self._cells, pl.Series) else 0
        absent = not survey.numbers and np.isnan(self._values).all()  # NaN is not counted as null.
        survey.units[""] = 0 if absent else len(self._values) - survey.blanks
        if isinstance(self._cells, pl.Series) and _is_whole(self._cells.dtype):
            survey.spelling = survey_spelling(self._cells, self._values)
        if least := min((number for number in survey.numbers if number >= 1), default=0):
            survey.spelling = survey.spelling.merge(Spelling(narrowest=len(f"{least:.0f}")))
        return survey

    def convert(self, reading: ColumnReading) -> tuple[Floats | Labels, Findings]:
        values, findings = self._values, Findings()
        if self._missing:
            single = isinstance(self._cells, pl.Series) and self._cells.dtype == pl.Float32
            marked, codes = declared_missing(values, self._missing, single=single)
            if codes:
                values = np.where(marked, np.nan, values)
                findings = sight("marker", marked, self._text, codes)
        if reading.kind == "category":
            return self._labels(values), findings
        if reading.kind == "date":
            days = days_from_numbers(values)
            values = np.where(np.isnan(days) & ~np.isnan(values), np.inf, days)
        elif self._finite:
            return values, findings
        if (strange := np.isinf(values)).any():
            values = np.where(strange, UNREADABLE, values)
            findings |= sight("unreadable", strange, self._text)
        return values, findings

    def _labels(self, values: Floats) -> Labels:
        cells = pl.Series(self._cells)
        text = cells.cast(pl.String)  # From the cells: a float cannot hold every long integer.
        if not cells.dtype.is_integer():
            text = text.str.strip_suffix(".0")
        return without_levels(*encode(text.set(pl.Series(np.isnan(values)), "")))

    def _text(self, row: int) -> str:
        return name_single(f"{self._values[row]:.15g}")


class CommaColumn(NumberColumn):
    """Numbers that were parsed with decimal commas, since the file's first rows prove those."""

    is_plain = False

    def survey(self) -> Survey:
        survey = super().survey()
        fractions = int(np.count_nonzero(self._values > np.floor(self._values)))
        survey.marks.update({",": fractions, "!,": fractions})
        return survey


class DateColumn:
    is_plain = False

    def __init__(self, cells: pl.Series) -> None:
        self._cells = cells

    def survey(self) -> Survey:
        zone = getattr(self._cells.dtype, "time_zone", None) or ""
        return Survey(declared="date", dates=self._cells.count(), zone=zone)

    def convert(self, reading: ColumnReading) -> tuple[Floats | Labels, Findings]:
        cells = self._cells
        if isinstance(cells.dtype, pl.Datetime) and cells.dtype.time_zone and not reading.utc:
            cells = cells.dt.replace_time_zone(None)
        if reading.kind == "category":
            text = cells.cast(pl.String).str.replace(r"( 00:00:00)?(\.0+)?$", "")
            return without_levels(*encode(text)), {}
        # Whole days and their rest apart, to give the same bits as a date read from text.
        ticks = cells.dt.timestamp("us")
        day = int(_MICROSECONDS_A_DAY)
        return as_floats(ticks // day) + as_floats(ticks % day) / 1e6 / 86400, {}


class CategoryColumn:
    """Its levels are the owner's own, so none is taken for a number or a missing marker."""

    is_plain = False

    def __init__(self, cells: pl.Series, missing: Sequence[str]) -> None:
        self._missing = missing
        self._levels = tuple(cells.dtype.categories) if isinstance(cells.dtype, pl.Enum) else ()
        self._text = cells.cast(pl.String)
        if cells.dtype == pl.Boolean:
            self._text = self._text.str.to_uppercase()  # As R names them.
        self._codes, self._words = encode(self._text)

    def survey(self) -> Survey:
        return Survey("category", tuple(map(tidy, self._levels)))

    def convert(self, reading: ColumnReading) -> tuple[Floats | Labels, Findings]:
        if reading.kind != "category":
            column = TextColumn(self._text, self._missing, doubt_points=False, typed=True)
            return column.convert(reading)
        marked = [code for code in self._missing if code in self._words]
        where = self._words.is_in(marked).to_numpy()
        found = sight("marker", where[self._codes], self._text.item, marked)
        unwanted = where | (self._words == "").to_numpy()
        return without_levels(self._codes, self._words, unwanted), found


Column = NumberColumn | DateColumn | CategoryColumn | TextColumn


def _is_whole(kind: pl.DataType) -> bool:
    """Whether it can hold a whole number that a float cannot."""
    return kind in (pl.Int64, pl.UInt64, pl.Int128) or (
        isinstance(kind, pl.Decimal) and not kind.scale
    )


def as_floats(cells: Cells) -> Floats:
    """A view, where the cells are float64 already."""
    if isinstance(cells, np.ndarray):
        return cells
    return (cells if cells.dtype == pl.Float64 else cells.cast(pl.Float64)).to_numpy()


def open_column(
    cells: Cells,
    missing: Sequence[str],
    *,
    doubt_points: bool,
    typed: bool,
    finite: bool,
    commas: bool = False,
) -> Column:
    """`finite` says that the caller has looked for infinities, and found none."""
    if isinstance(cells, pl.Series):
        cells = nameless(cells)
    if isinstance(cells, np.ndarray) or cells.dtype.is_numeric():
        return (CommaColumn if commas else NumberColumn)(cells, missing, finite=finite)
    kind = cells.dtype
    if kind in (pl.String, pl.Null):
        cells = cells if kind == pl.String else cells.cast(pl.String)
        return TextColumn(cells, missing, doubt_points=doubt_points, typed=typed)
    if kind in (pl.Date, pl.Datetime):
        return DateColumn(cells)
    if kind in (pl.Boolean, pl.Categorical, pl.Enum):
        return CategoryColumn(cells, missing)
    if kind in (pl.Time, pl.Duration):  # In hours, like 7:30 typed as text.
        span = cells.cast(pl.Duration("ns")) if kind == pl.Time else cells
        return NumberColumn(span.dt.total_microseconds() / 3600e6, missing)
    # Lists, bytes and objects hold no one value.
    words = np.where(cells.is_null().to_numpy(), "", f"[{kind.base_type()}]")
    return CategoryColumn(pl.Series(words, dtype=pl.String), missing)
