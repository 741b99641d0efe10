"""A table that has been read: its rows, how each column was read, and what was cleaned."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Literal

import numpy as np
import polars as pl

from unbend.errors import UnbendError, did_you_mean
from unbend.options import Kind
from unbend.passes.blocks import Floats, Mask
from unbend.passes.source import Source
from unbend.record import Record
from unbend.tables.cells.period_codes import PeriodCode
from unbend.tables.inputs import Input
from unbend.tables.names import match

FIRST_YEAR = 1940
# A NaN like any other to arithmetic, whose spare bits tell it from an empty cell.
_UNREADABLE_BITS = np.uint64(0x7FF8_0000_0BAD_0000)
UNREADABLE = _UNREADABLE_BITS.view(np.float64)


def unreadable(values: Floats) -> Mask:
    """Which of a block's numbers or dates are missing because their cell made no sense."""
    return values.view(np.uint64) == _UNREADABLE_BITS


class ColumnReading(Record, omit_defaults=True):
    """How one column's cells become values. A model keeps this, to read new rows alike."""

    name: str
    kind: Kind
    levels: tuple[str, ...] = ()  # In the order that the table declares, if it declares one.
    decimal: Literal[".", ","] = "."  # Settles a cell such as 1,234.
    unit: str = ""  # A cell in another unit is unreadable.
    date_order: Literal["", "dmy", "mdy", "ymd"] = ""  # Settles a cell such as 01/02/2024.
    missing: tuple[str, ...] = ()  # Codes that the user declared.
    literal: tuple[str, ...] = ()  # Usual missing markers, such as NA, that are levels here.
    first_year: int = FIRST_YEAR  # Of the hundred that a two-digit year can mean.
    utc: bool = False  # Whether a time with an offset is moved to UTC, or stays on its own clock.
    swapped: bool = False  # Whether a spreadsheet had changed over the day and month of some dates.
    zone: str = ""  # Of the times, as Europe/Oslo, +02:00 or "local". A database forgets it.
    heading: str = ""  # As it was written, if the name is tidier. A query must use that.
    origin: "Origin | None" = None  # Of a column that is made from others.
    code: PeriodCode | None = None  # How dates are written as numbers, as in 202312.


class Origin(Record, omit_defaults=True):
    """A column is `term` or, with `steps`, the column of that name so many periods earlier."""

    term: str
    readings: tuple[ColumnReading, ...]  # Of the columns that it is made from.
    steps: int = 0
    time: str | None = None  # A term that numbers the periods; with none, each row is one.
    group: str | None = None


class Note(Record):
    """One thing that reading did or noticed, as a sentence."""

    column: str | None
    text: str


@dataclass(frozen=True)
class Table:
    name: str  # For messages: the file's name, or "the table".
    source: Source
    columns: dict[str, ColumnReading]  # In the table's order, by trimmed name.
    notes: tuple[Note, ...]
    locate: Callable[[int], str]  # A position in words: "line 26" in a file, "row 25" in memory.
    paths: tuple[Path, ...]  # The files read, in order.
    inputs: tuple[Input, ...]  # What must never be written over.
    # The rows as they came, in order. Given True, columns of plain numerals are numbers.
    cells: Callable[[bool], Iterator[pl.DataFrame]]
    titles: Mapping[str, str]  # Of `cells`, as written; "" for none.
    native: Any  # The caller's own table, if it was given in memory.
    empty: frozenset[str] = frozenset()  # The columns in which every cell is missing.
    where: str | None = None  # The test that chose these rows.

    def find(self, name: str) -> str | None:
        """The table's own name for the column that the user means, if it has one."""
        return name if name in self.columns else match(name, self.columns, are_names=True)

    def notes_on(self, names: Collection[str]) -> list[Note]:
        """With those on the table as a whole."""
        return [note for note in self.notes if note.column is None or note.column in names]

    def require_values(self, names: Iterable[str]) -> None:
        for name in filter(self.empty.__contains__, names):
            raise UnbendError(f'"{name}" has no value in any row of {self.name}; leave it out.')

    def resolve(self, name: str) -> str:
        """Like `find`, but a missing column is an error."""
        found = self.find(name)
        if found is None:
            hint = did_you_mean(name, self.columns)
            raise UnbendError(f'{self.name} has no column "{name}".{hint}')
        return found


def relocated(table: Table, origin: Callable[[int], int]) -> Callable[[int], str]:
    """The `locate` of rows that were drawn from `table`. It can be pickled, for helpers."""
    return partial(_locate_origin, table.locate, origin)


def _locate_origin(locate: Callable[[int], str], origin: Callable[[int], int], place: int) -> str:
    return locate(origin(place))
