"""Rows that are not data: blank ones, repeated headers, and the totals and notes at the foot."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from unbend.errors import UnbendError
from unbend.passes.blocks import Ints, Mask
from unbend.tables.formats.rows import Row
from unbend.tables.formats.summaries import find_first_total, find_footer, find_subtotals
from unbend.tables.formats.values import is_filled, value_kind
from unbend.tables.sheet import Rows, matching

_MOST_GAPS = 50
_DATA, _COMMENT, _TOTAL, _NOTE, _TITLE, _BLANK, _HEADER = range(7)  # A row's role.
_REMARKS = {
    _COMMENT: "Skipped {} of comment",
    _TOTAL: "Left out {} of totals",
    _NOTE: "Skipped {} of text below the table",
    _TITLE: "Skipped {} with a title",
    _BLANK: "Skipped {} with no cells",
    _HEADER: "Skipped {} with the column names again",
}


def trim(
    frame: pl.DataFrame,
    lines: range | Ints,
    short: Mask,
    titles: Sequence[str],
    file: str,
    every_row: bool,
    first: bool = True,
    last: bool = True,
) -> Rows:
    """The data rows. `short` ones lack fields. The frame may be the file's `first` and `last`."""
    blank = _blank(frame)
    if frame.width == 1:  # Here a blank line is a missing value, unless it is at the very end.
        blank &= last & np.logical_and.accumulate(blank[::-1])[::-1]
    roles = np.where(blank, _BLANK, _DATA)
    if short.any():
        roles[short & matching(frame.to_series(), r"^[#%]([^A-Z]|$)")] = _COMMENT
    roles[_repeated_header(frame, titles)] = _HEADER
    for at in np.flatnonzero(roles[1:] == _HEADER)[:_MOST_GAPS].tolist():
        row = Row(frame.row(at))
        if roles[at] == _DATA and not any(row[1:]) and not row.has_values:
            roles[at] = _TITLE
    if first and last:
        roles[find_subtotals(frame, roles == _DATA)] = _TOTAL
    if last:
        footer = find_footer(frame, np.flatnonzero(roles == _DATA), blank, short, first)
        for at, is_note in footer.items():
            roles[at] = _NOTE if is_note else _TOTAL
    if first and last:
        roles[find_first_total(frame, np.flatnonzero(roles == _DATA))] = _TOTAL
    if not roles.any():
        return Rows(list(frame), lines)
    kept = roles == _DATA
    if (start := _second_table(frame, blank, np.flatnonzero(kept))) is not None:
        raise UnbendError(
            f"{file} seems to hold a second table, from line {lines[start]}. Keep one table in the"
            f" file, or give --header {lines[start]} to read the later one."
        )
    if every_row:  # A row of empty cells is one, but not an empty line or the padding below.
        inner = np.logical_or.accumulate(kept[::-1])[::-1] | (not last)
        kept |= blank & inner & ~short
    lines = np.asarray(lines)
    remarks = {phrase: lines[~kept & (roles == role)].tolist() for role, phrase in _REMARKS.items()}
    return Rows(list(frame.filter(kept)), lines[kept], remarks)


def _blank(frame: pl.DataFrame) -> Mask:
    blank = np.ones(len(frame), bool)
    # The quickest columns first, since one is mostly enough.
    for cells in sorted(frame, key=lambda cells: (cells.dtype == pl.String, cells.null_count())):
        if cells.dtype == pl.String:
            cells = cells.str.strip_chars().replace("", None)
        blank &= cells.is_null().to_numpy()
        if not blank.any():
            break
    return blank


def _repeated_header(frame: pl.DataFrame, titles: Sequence[str]) -> Mask:
    """As where files were joined end to end."""
    named = [(cells, title) for cells, title in zip(frame, titles, strict=True) if title]
    same = np.full(len(frame), len(named) > 1 and all(c.dtype == pl.String for c, _ in named))
    for cells, title in named:
        if not same.any():
            break
        same &= cells.str.strip_chars(" \ufeff").eq_missing(title.strip()).to_numpy()
    return same


def _second_table(frame: pl.DataFrame, blank: Mask, kept: Ints) -> int | None:
    """The first row after a gap that has words where the rows around it have values."""
    for at in np.flatnonzero(blank[kept[1:-1] - 1])[:_MOST_GAPS]:
        above, row, below = map(Row, frame[kept[at : at + 3]].rows())
        columns = zip(above, row, below, strict=True)
        headed = [cell for a, cell, b in columns if value_kind(a) and value_kind(b)]
        if sum(map(is_filled, headed)) > 1 and not row.has_values:
            return kept[at + 1]
    return None
