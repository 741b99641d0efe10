"""A table before its cells are understood: what every format is read into."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from unbend.passes.blocks import Floats, Ints, Mask

Cells = pl.Series | Floats
POINTED = r"^-?[1-9][0-9]{0,2}\.[0-9]{3}$"  # As text, this may be a thousand and more.


class Purpose(NamedTuple):
    """What the table is being read for."""

    names: Collection[str] = ()  # Of the columns that it is expected to have.
    every_row: bool = False  # Whether results go beside its rows, so that doubtful ones stay.


class Rows(NamedTuple):
    columns: list[Cells]  # In the sheet's order. Their own names mean nothing.
    lines: range | Ints  # Where each row is in its file.
    # Lines that were skipped or mended, by a phrase such as "Skipped {} with no cells".
    remarks: Mapping[str, list[int]] = {}
    # Columns of text in which cells such as 1.234 were stored as numbers, and have one reading.
    exact: Collection[int] = ()
    place: str = "row"  # What `lines` are called; "" if they count only within the piece.
    file: str = ""  # As in " of b.parquet", among many.

    def line(self, number: int) -> str:
        return f"{self.place} {number}{self.file}"

    def as_piece(self, as_text: Collection[int]) -> "Rows":
        return self


# Reads some rows of a sheet, any number of times and on any thread. Text that is all plain
# numerals, or has `Style.commas`, may come as float64, but not in the columns whose positions
# it is given.
Piece = Callable[[Collection[int]], Rows]


class Style(NamedTuple):
    """What the way that a table is stored says of its text."""

    typed: bool = True  # Whether the format has types, or holds only text.
    doubt_points: bool = False  # Whether its first rows suggest that 1.234 may be a thousand.
    semicolons: bool = False  # Between the cells: a hint that commas are decimal.
    na: str = ""  # What its quoting shows NA to be in a category: "missing" or "level".
    commas: Collection[int] = ()  # Columns whose first rows prove decimal commas.


class Sheet(NamedTuple):
    name: str
    titles: dict[str, str]  # From each column's name to its heading as written; "" if it has none.
    pieces: Sequence[Piece]  # Or Dask tasks that give them.
    notes: Sequence[str]
    style: Style = Style()
    portable: bool = False  # Whether another machine can read the pieces.


def matching(cells: pl.Series, pattern: str) -> Mask:
    """Which cells are text that holds the pattern."""
    if cells.dtype != pl.String:
        return np.zeros(len(cells), bool)
    # Polars would take a column's name such as "^a$" for a pattern too.
    return cells.alias("").str.contains(pattern).fill_null(False).to_numpy()


def emptied(cells: pl.Series, where: pl.Series) -> pl.Series:
    return cells.zip_with(~where, cells.clear(len(cells))) if where.any() else cells


def narrowest_type(text: pl.Series) -> pl.DataType:
    """Integers or floats if that loses nothing; not so for 007, or a number of twenty digits."""
    if text.cast(pl.Float64, strict=False).count() < text.count():
        return pl.String()
    if matching(text, r"^(\+|-?0[0-9])").any():
        return pl.String()
    if text.cast(pl.Int64, strict=False).count() == text.count():
        return pl.Int64()
    return pl.String() if matching(text, r"^-?[0-9]{17,}$").any() else pl.Float64()


def is_grouped(column: Sequence[str]) -> bool:
    """2.092 and 1.174 beside 602."""
    pointed = [cell for cell in column if "." in cell]
    whole = (1 < len(cell) < 4 and cell.isdigit() for cell in column)
    return bool(pointed) and all(re.match(POINTED, cell) for cell in pointed) and any(whole)
