"""A table before its cells are understood: what every format is read into."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import polars as pl

from unbend.passes.blocks import Floats, Ints

Cells = pl.Series | Floats
POINTED = r"^-?[1-9][0-9]{0,2}\.[0-9]{3}$"  # As text, this may be a thousand and more.


@dataclass(frozen=True)
class Purpose:
    """What the table is being read for."""

    names: Collection[str] = ()  # Of the columns that it is expected to have.
    every_row: bool = False  # Whether results go beside its rows, so that doubtful ones stay.


@dataclass(frozen=True)
class Rows:
    columns: dict[str, Cells]
    lines: range | Ints  # Where each row is in its file.
    # Lines that were skipped or mended, by a phrase such as "Skipped {} with no cells".
    remarks: dict[str, Sequence[int]] = field(default_factory=dict)
    # Columns of text in which cells such as 1.234 were stored as numbers, and have one reading.
    exact: frozenset[str] = frozenset()

    def frame(self) -> pl.DataFrame:
        return pl.DataFrame(
            [
                cells.alias(name)
                if isinstance(cells, pl.Series)
                else pl.Series(name, cells, nan_to_null=True)
                for name, cells in self.columns.items()
            ]
        )


class Piece(ABC):
    """Some rows of a sheet, which can be read any number of times, on any thread."""

    @abstractmethod
    def read(self, as_text: Collection[str]) -> Rows:
        """Text may come as float64 if it is all plain numerals, unless `as_text` names it."""

    def through(self, wrap: Callable[..., "Piece"], *arguments: Any) -> "Piece":
        """`wrap(self, *arguments)`. As a method, it is also delayed by a Dask task."""
        return wrap(self, *arguments)


@dataclass(frozen=True)
class Loaded(Piece):
    rows: Rows

    def read(self, as_text: Collection[str]) -> Rows:
        return self.rows


@dataclass(frozen=True)
class Sheet:
    name: str
    titles: dict[str, str]  # From each column's name to its heading as written; "" if it has none.
    pieces: Sequence[Any]  # Each is a Piece, or a Dask task that gives one.
    notes: tuple[str, ...] = ()
    place: str = "row"  # What its lines are called.
    typed: bool = True  # Whether the format has types, or holds only text.
    semicolons: bool = False
    doubt_points: bool = False  # Whether its first rows suggest that 1.234 may be a thousand.
    na: Literal["", "missing", "level"] = ""  # What its quoting shows NA to be in a category.
    commas: frozenset[str] = frozenset()  # Columns whose first rows prove decimal commas.
    portable: bool = False  # Whether another machine can read the pieces.


def nameless(cells: pl.Series) -> pl.Series:
    """Polars takes a name such as "^a$" for a pattern, even in a Series' own methods."""
    return cells.alias("") if cells.name.startswith("^") else cells


def narrowest_type(text: pl.Series) -> pl.DataType:
    """Integers or floats if that loses nothing; not so for 007, or a number of twenty digits."""
    text = nameless(text)
    if text.cast(pl.Float64, strict=False).null_count() > text.null_count():
        return pl.String()
    if text.str.contains(r"^(\+|-?0[0-9])").any():
        return pl.String()
    if text.cast(pl.Int64, strict=False).null_count() == text.null_count():
        return pl.Int64()
    return pl.String() if text.str.contains(r"^-?[0-9]{17,}$").any() else pl.Float64()


def is_grouped(column: Sequence[str]) -> bool:
    """2.092 and 1.174 beside 602."""
    pointed = [cell for cell in column if "." in cell]
    whole = (1 < len(cell) < 4 and cell.isdigit() for cell in column)
    return bool(pointed) and all(re.match(POINTED, cell) for cell in pointed) and any(whole)
