"""Rows that are not data: blank ones, repeated headers, and the totals and notes at the foot."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from unbend.errors import UnbendError
from unbend.passes.blocks import Ints, Mask
from unbend.tables.cells.markers import is_marker
from unbend.tables.formats.summaries import find_first_total, find_footer, find_subtotals, row_cells
from unbend.tables.formats.values import value_kind
from unbend.tables.sheet import Rows

_MOST_GAPS = 50


def trim(
    frame: pl.DataFrame,
    lines: range | Ints,
    titles: Mapping[str, str],
    file: str,
    *,
    short: Sequence[int] = (),
    first: bool = True,
    last: bool = True,
    every_row: bool = False,
) -> tuple[Rows, list[int]]:
    """The data rows, and those lines among `short`, which lack fields, that are data."""
    frame = pl.DataFrame({str(at): cells for at, cells in enumerate(frame)})  # See `nameless`.
    blank = _blank(frame)
    if frame.width == 1:  # Here a blank line is a missing value, unless it is at the very end.
        blank &= last & np.logical_and.accumulate(blank[::-1])[::-1]
    repeated = _repeated_header(frame, titles)
    drop = blank | repeated
    remarks: dict[str, Sequence[int]] = {}
    lacking = np.isin(lines, short) if short else None
    if lacking is not None and frame.dtypes[0] == pl.String:
        comment = (
            lacking & frame.to_series().str.contains(r"^[#%]([^A-Z]|$)").fill_null(False).to_numpy()
        )
        remarks["Skipped {} of comment"], drop = np.asarray(lines)[comment].tolist(), drop | comment
    headings = [
        row
        for row in (np.flatnonzero(repeated[1:])[:_MOST_GAPS]).tolist()
        if not drop[row] and _is_heading(row_cells(frame, row))
    ]
    totals = find_subtotals(frame, drop) if first and last else []
    drop[headings + totals] = True
    if last:
        footer, summaries = find_footer(frame, drop, blank, lacking, whole=first)
        drop[footer + summaries] = True
        totals += summaries + (find_first_total(frame, drop) if first else [])
        drop[totals] = True
        remarks["Left out {} of totals"] = [int(lines[row]) for row in sorted(totals)]
        remarks["Skipped {} of text below the table"] = [int(lines[row]) for row in footer]
    remarks["Skipped {} with a title"] = [int(lines[row]) for row in headings]
    if drop.any():
        if (start := _second_table(frame, blank, drop)) is not None:
            raise UnbendError(
                f"{file} seems to hold a second table, from line {lines[start]}. Keep one table in"
                f" the file, or give --header {lines[start]} to read the later one."
            )
        if every_row:  # A row of empty cells is one, but not an empty line or the padding below.
            inner = np.logical_or.accumulate(~drop[::-1])[::-1] | (not last)
            rows = blank & inner & (True if lacking is None else ~lacking)
            blank, drop = blank & ~rows, drop & ~rows
        lines = np.asarray(lines)
        remarks["Skipped {} with no cells"] = lines[blank].tolist()
        remarks["Skipped {} with the column names again"] = lines[repeated].tolist()
        frame, lines = frame.filter(~drop), lines[~drop]
        short = np.intersect1d(short, lines).astype(int).tolist()
    return Rows(dict(zip(titles, frame, strict=True)), lines, remarks), list(short)


def _blank(frame: pl.DataFrame) -> Mask:
    blank = np.ones(len(frame), bool)
    for cells in sorted(frame, key=lambda cells: (cells.dtype == pl.String, cells.null_count())):
        if cells.dtype == pl.String:
            blank &= (cells.str.strip_chars().fill_null("") == "").to_numpy()
        else:
            blank &= cells.is_null().to_numpy() if cells.has_nulls() else False
        if not blank.any():
            break
    return blank


def _repeated_header(frame: pl.DataFrame, titles: Mapping[str, str]) -> Mask:
    """As where files were joined end to end."""
    named = [(cells, title) for cells, title in zip(frame, titles.values(), strict=True) if title]
    same = np.full(len(frame), len(named) > 1 and all(c.dtype == pl.String for c, _ in named))
    for cells, title in named:
        if not same.any():
            break
        same &= cells.str.strip_chars(" \ufeff").eq_missing(title.strip()).to_numpy()
    return same


def _second_table(frame: pl.DataFrame, blank: Mask, dropped: Mask) -> int | None:
    """The first row after a gap that has words where the rows around it have values."""
    kept = np.flatnonzero(~dropped)
    for at in (np.flatnonzero(blank[kept[1:-1] - 1])[:_MOST_GAPS] + 1).tolist():
        above, row, below = (row_cells(frame, kept[at + step]) for step in (-1, 0, 1))
        words = [cell and not is_marker(cell) for cell in row]
        columns = zip(above, words, below, strict=True)
        headed = sum(bool(value_kind(a) and word and value_kind(b)) for a, word, b in columns)
        if headed > 1 and not any(map(value_kind, row)):
            return int(kept[at])
    return None


def _is_heading(cells: list[str]) -> bool:
    return not any(cells[1:]) and value_kind(cells[0]) is None
