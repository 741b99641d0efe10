"""Rows that are not data: blank ones, repeated headers, and the totals and notes at the foot."""

import re
from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from unbend.errors import UnbendError
from unbend.passes.blocks import Floats, Ints, Mask
from unbend.tables.cells.decide import Wishes, decide
from unbend.tables.cells.markers import is_marker
from unbend.tables.cells.text import TOTAL
from unbend.tables.cells.typed import open_column
from unbend.tables.formats.values import value_kind
from unbend.tables.sheet import Rows

_MOST_FOOTER_ROWS = 30
_MOST_GAPS = 50
_FOOTNOTE = re.compile(
    r"(?i)(sources?|notes?|quelle|fuente|fonte) ?:|[*#©] |```|\x1a|\(\d+ rows?\)"
)
_SUMMARY = re.compile(r"(?i)(total|sum|average|avg|mean)\b.*")


def trim(
    frame: pl.DataFrame,
    lines: range | Ints,
    titles: Mapping[str, str],
    file: str,
    *,
    short: Sequence[int] = (),
    first: bool = True,
    last: bool = True,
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
            lacking & frame.to_series().str.contains(r"^#([^A-Z]|$)").fill_null(False).to_numpy()
        )
        remarks["Skipped {} of comment"], drop = np.asarray(lines)[comment].tolist(), drop | comment
    if last:
        footer, totals = _footer(frame, drop, lacking, alone=first)
        drop[footer + totals] = True
        remarks["Left out {} of totals"] = [int(lines[row]) for row in sorted(totals)]
        remarks["Skipped {} of text below the table"] = [int(lines[row]) for row in sorted(footer)]
    if drop.any():
        if (start := _second_table(frame, blank, drop)) is not None:
            raise UnbendError(
                f"{file} seems to hold a second table, from line {lines[start]}. Keep one table in"
                f" the file, or give --header {lines[start]} to read the later one."
            )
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
        above, row, below = (_cells(frame, kept[at + step]) for step in (-1, 0, 1))
        words = [cell and not is_marker(cell) for cell in row]
        columns = zip(above, words, below, strict=True)
        headed = sum(bool(value_kind(a) and word and value_kind(b)) for a, word, b in columns)
        if headed > 1 and not any(map(value_kind, row)):
            return int(kept[at])
    return None


def _cells(frame: pl.DataFrame, row: int) -> list[str]:
    return ["" if cell is None else str(cell).strip() for cell in frame.row(int(row))]


def _footer(
    frame: pl.DataFrame, skipped: Mask, short: Mask | None, *, alone: bool
) -> tuple[list[int], list[int]]:
    """The rows of notes, and of totals. `alone` says that there are no rows but these."""
    kept = np.flatnonzero(~skipped)
    notes: list[int] = []
    totals: list[int] = []
    for count in range(len(kept) - 1, max(len(kept) - _MOST_FOOTER_ROWS, 0), -1):
        row = int(kept[count])
        cells = _cells(frame, row)
        apart = bool(skipped[row - 1]) or (short is not None and bool(short[row]))
        if _is_note(cells, apart, frame[int(kept[count - 1]), 0]):
            notes.append(row)
        elif _is_total(cells, frame, kept[: count + 1], alone):
            totals.append(row)
        else:
            break
    return notes, totals


def _is_note(cells: list[str], apart: bool, above: object) -> bool:
    first, others = cells[0], [cell for cell in cells[1:] if cell]
    if _FOOTNOTE.match(first):
        return apart or not any(map(value_kind, others))
    if not first or is_marker(first) or value_kind(first):
        return False
    sentence = " " in first and value_kind(str(above)) is not None
    return len(cells) > 1 and not others and (apart or sentence or len(first.split()) > 6)


def _is_total(cells: list[str], frame: pl.DataFrame, rows: Ints, alone: bool) -> bool:
    """Whether the last of `rows` sums up the others. A firm called Total does not."""
    words = [at for at, cell in enumerate(cells) if cell and value_kind(cell) is None]
    figures = [at for at, cell in enumerate(cells) if value_kind(cell) not in (None, "date")]
    label = cells[words[0]] if words else ""
    named = bool(TOTAL.fullmatch(label) or _SUMMARY.fullmatch(label))
    if len(rows) < 3 or not figures:
        return bool(TOTAL.fullmatch(label)) and not figures and len(words) == 1
    if not named:
        columns = (_numbers(frame.to_series(at), rows) for at in figures)
        # Small made-up tables add up by accident: 1, 2, 3, 4, 10.
        gaps = not all(cells) and len(rows) > 4 and len(figures) > len(words)
        enough = len(words) <= 1 and (gaps or (len(figures) > 1 and len(rows) > 12))
        return alone and enough and all(_adds_up(values) for values in columns)
    labels = frame.to_series(words[0]).gather(rows[:-1]).cast(pl.String)
    if (labels == label).any():
        return False
    if value_kind(labels[0] or "") or not alone:
        return True
    parts = len(labels)
    while parts > 2 and _SUMMARY.fullmatch(labels[parts - 1] or ""):  # A total above a mean.
        parts -= 1
    numbers = [_numbers(frame.to_series(at), np.append(rows[:parts], rows[-1])) for at in figures]
    largest = TOTAL.fullmatch(label) and all(v[-1] > np.fmax.reduce(v[:-1]) for v in numbers)
    if largest and len(rows) > 10 and len(numbers) > 1:  # Some of its parts may be missing.
        return True
    return any(_adds_up(values) or _is_mean(values) for values in numbers)


def _numbers(cells: pl.Series, rows: Ints) -> Floats:
    cells = cells if len(rows) == len(cells) else cells.gather(rows)
    column = open_column(cells, (), doubt_points=False, typed=False, finite=False)
    reading = decide({"": column.survey()}, Wishes(kinds={"": "number"}))[""]
    values, _ = column.convert(reading)
    assert isinstance(values, np.ndarray)
    return values


def _adds_up(values: Floats) -> bool:
    """Within the rounding of figures shown to a few digits."""
    total, parts = values[-1], values[:-1]
    several = np.count_nonzero(np.abs(parts) > 0) > 1
    return bool(several and total != 0 and abs(total - np.nansum(parts)) <= 1e-3 * abs(total))


def _is_mean(values: Floats) -> bool:
    parts = values[:-1][~np.isnan(values[:-1])]
    return len(set(parts[:50])) > 1 and bool(np.isclose(values[-1], parts.mean(), rtol=5e-3))
