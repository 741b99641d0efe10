"""Rows that are not data: blank ones, repeated headers, and the totals and notes at the foot."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import starmap
from typing import Any

import numpy as np
import polars as pl

from unbend.errors import UnbendError
from unbend.passes.blocks import Floats, Ints, Mask
from unbend.tables.cells.decide import decide
from unbend.tables.cells.markers import TOTAL
from unbend.tables.cells.typed import open_column
from unbend.tables.context import ReadContext
from unbend.tables.formats.header import Heading
from unbend.tables.formats.periods import find_periods, longer_periods
from unbend.tables.formats.rows import Row, is_value, value_kind
from unbend.tables.formats.sections import FOOTNOTE, find_breaks, second_table
from unbend.tables.sheet import Rows, matching

# A row's role.
_DATA, _COMMENT, _TOTAL, _NOTE, _TITLE, _BLANK, _HEADER, _LONGER, _LATER = range(9)
_REMARKS = {
    _COMMENT: "Skipped {} of comment",
    _TOTAL: "Left out {} of totals",
    _NOTE: "Skipped {} of text below the table",
    _TITLE: "Skipped {} with a title",
    _BLANK: "Skipped {} with no cells",
    _HEADER: "Skipped {} with the column names again",
    _LONGER: "Left out {} of longer periods, such as years beside their months",
    _LATER: "Left out {} of a later table",
}
_Statistic = Callable[[Floats], Any]

_MOST_FOOTER_ROWS = 30
_MANY = 10  # Parts, whose sum no other row matches by chance.
_SUBTOTAL = r"(?i)^\s*sub[- ]?total\b|\S total\s*$"
_STATISTICS: dict[str, _Statistic | None] = {
    r"mean|average|avg|mittelwert|moyenne": np.mean,
    r"median": np.median,
    r"sd|s\.d\.|(st|std|standard)\.? ?dev(iation)?|std": partial(np.std, ddof=1),
    r"totals?|sum|min(imum)?|max(imum)?|count|n|var(iance)?|sem?|range|mode|cv": None,
}
_SUMMARY = re.compile(rf"(?i)({'|'.join(_STATISTICS)})([ :.(].*)?")


def trim(
    frame: pl.DataFrame,
    lines: range | Ints,
    short: Mask,
    heading: Heading,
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
    roles[_repeated_header(frame, heading.titles)] = _HEADER
    breaks = []
    lone = np.zeros_like(blank)
    if roles.any() and frame.width > 1:
        lone = _blank(frame[:, 1:]) & (roles == _DATA)
        breaks = list(find_breaks(frame, blank | (roles == _COMMENT), lone, roles == _HEADER))
    roles[[at for each in breaks if each.header is not None for at in each.titles]] = _TITLE
    periods = find_periods(frame, roles == _DATA) if breaks or (first and last) else None
    if periods and first and last:
        roles[longer_periods(periods, roles == _DATA)] = _LONGER
    if second := second_table(frame, breaks, (roles == _DATA) & ~lone, periods, heading):
        start, names = second
        if not (heading.is_chosen and last):
            raise _two_tables(file, heading.line if last else None, lines[names])
        roles[start:] = _LATER
    if first and last:
        roles[_find_subtotals(frame, roles == _DATA)] = _TOTAL
    if last:
        footer = _find_footer(frame, np.flatnonzero(roles == _DATA), blank, short, first)
        for at, is_note in footer.items():
            roles[at] = _NOTE if is_note else _TOTAL
    if first and last:
        roles[_find_first_total(frame, np.flatnonzero(roles == _DATA))] = _TOTAL
    if not roles.any():
        return Rows(list(frame), lines)
    kept = roles == _DATA
    if every_row:  # A row of empty cells is one, but not an empty line or the padding below.
        inner = np.logical_or.accumulate(kept[::-1])[::-1] | (not last)
        kept |= blank & inner & ~short
    lines = np.asarray(lines)
    remarks = {phrase: lines[~kept & (roles == role)].tolist() for role, phrase in _REMARKS.items()}
    return Rows(list(frame.filter(kept)), lines[kept], remarks)


def _two_tables(file: str, first: int | None, second: int) -> UnbendError:
    """The lines of their column names."""
    earlier = f"--header {first} to read the first, or " if first else ""
    return UnbendError(
        f"{file} seems to hold a second table, from line {second}. Keep one table in the file, or"
        f" give {earlier}--header {second} to read the later one."
    )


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


class _Candidate(Row):
    """A row of a frame that may be a summary or a note."""

    def __init__(self, frame: pl.DataFrame, at: int) -> None:
        super().__init__(frame.row(at))
        self.columns = frame.get_columns()
        self.at = at
        self.words = [at for at, cell in enumerate(self) if cell and not is_value(cell)]
        self.figures = [at for at, c in enumerate(self) if value_kind(c) not in (None, "date")]
        self.label = self[self.words[0]] if self.words else ""
        self.is_total = bool(TOTAL.fullmatch(self.label))
        self.is_named = self.is_total or bool(_SUMMARY.fullmatch(self.label))
        self.others = Row(self[1:])
        self.is_footnote = FOOTNOTE.match(self.first)
        sparse = self.others.filled < min(len(self.others), 2) and not self.others.has_values
        self.could_be_note = self.is_footnote or (sparse and self.words)

    def is_note(self, above: str, apart: bool, short: bool) -> bool:
        if self.is_footnote:
            return apart or short or not self.others.has_values
        if self.words != [0] or self.others.filled or not self.others:
            return False
        length = len(self.first.split())
        under_values = value_kind(above) is not None
        return apart or length > (2 if short else 6) or (under_values and (short or length > 1))

    def sums_up(self, parts: Ints, apart: bool, whole: bool) -> bool:
        """Whether this is a summary of the rows `parts`, which are all there are if `whole`."""
        if not self.figures:
            return self.is_total and len(self.words) == 1
        if len(parts) < 2:
            return False
        if not self.is_named:
            return whole and self._sums_up_unnamed(parts, apart)
        labels = self.columns[self.words[0]].gather(parts).cast(pl.String)
        if (labels == self.label).any():
            return False
        name = re.sub(r"[:.]$", "", self.label)
        bare = self.is_total or any(re.fullmatch(names, name.lower()) for names in _STATISTICS)
        if len(name) > 2 and bare and (apart or all(map(value_kind, labels[:5].fill_null("")))):
            return True
        columns = list(self._figures(parts, self.figures))
        if self.is_total or name.lower().startswith(("total", "sum")):
            # Some of its parts may be absent, or in an earlier piece of the file.
            towering = [len(p) >= _MANY and figure > 2 * p.max() for figure, p in columns]
            if self.is_total and all(towering) and (len(columns) > 1 or not whole):
                return True
            return any(starmap(_adds_up, columns))
        for names, statistic in _STATISTICS.items():
            if statistic and re.match(rf"(?i)({names})(?!\w)", name):
                # One whole number may well be the mean of a narrow column by chance.
                telling = len(columns) > 1 or columns[0][0] % 1 != 0 or not all(self)
                return telling and all(_agrees(*column, statistic) for column in columns)
        return False

    def _sums_up_unnamed(self, parts: Ints, apart: bool) -> bool:
        if len(self.words) > 1:
            return False
        columns = self._figures(parts, self.figures)
        if apart and not self.words and not all(self):
            return all(_adds_up(*column) or _agrees(*column, np.mean) for column in columns)
        # Small made-up tables add up by accident: 1, 2, 3, 4, 10.
        gaps = not all(self) and len(parts) > 3 and len(self.figures) > len(self.words)
        if not gaps:
            # A quick test that an ordinary row fails: no figure of the first rows is as large.
            some = self._figures(parts[: 2 * _MANY], self.figures[-2:])
            if len(parts) <= _MANY or any((abs(v) // 1 > abs(figure)).any() for figure, v in some):
                return False
            if len(self.figures) == 1:
                figure, values = next(columns)
                exact = np.isclose(figure, values.sum(), rtol=1e-12, atol=0)
                return bool(self.words and exact and np.count_nonzero(values) >= _MANY)
        return all(starmap(_adds_up, columns))

    def _figures(self, parts: Ints, places: list[int]) -> Iterator[tuple[float, Floats]]:
        """This row's figure in each of these columns, with those of the rows `parts`."""
        for at in places:
            values = _numbers(self.columns[at].gather(np.append(parts, self.at)))
            yield values[-1], values[:-1][~np.isnan(values[:-1])]


def _find_footer(
    frame: pl.DataFrame, kept: Ints, blank: Mask, short: Mask, whole: bool
) -> dict[int, bool]:
    """For each row of the footer, whether it is a note rather than a summary.

    Of the last rows that could be either, the footer begins with the first that surely is.
    """
    tail: list[_Candidate] = []
    for at in kept[:0:-1][:_MOST_FOOTER_ROWS].tolist():
        tail.insert(0, row := _Candidate(frame, at))
        if not (row.is_named or row.could_be_note):
            break
    for count, row in enumerate(tail):
        parts = kept[: count - len(tail)]
        # In a double-spaced file, a gap sets nothing apart.
        apart = blank[row.at - 1] and not (len(parts) > 2 and blank[parts[-2:] - 1].all())
        noted = row.is_note(Row(frame.row(int(parts[-1]))).first, apart, short[row.at])
        if noted or row.sums_up(parts, apart, whole):
            footer = {r.at: bool(r.could_be_note) and not r.is_total for r in tail[count:]}
            footer[row.at] &= noted
            return footer
    return {}


def _find_first_total(frame: pl.DataFrame, kept: Ints) -> list[int]:
    """A first row such as "World", where it is the sum of all the others."""
    if len(kept) < 4:
        return []
    row = _Candidate(frame, int(kept[0]))
    possible = row.words and row.figures and (row.is_total or not row.is_named)
    return [row.at] if possible and row.sums_up(kept[1:], apart=False, whole=True) else []


def _find_subtotals(frame: pl.DataFrame, kept: Mask) -> list[int]:
    """Rows called "Subtotal" or "East Total", where each is the sum of the rows since the last."""
    marked = np.any([matching(cells, _SUBTOTAL) for cells in frame[:, :3]], axis=0)
    rows = np.flatnonzero(marked & kept)
    if len(rows) > 2 and rows[-1] == rows[-2] + 1:  # The grand total.
        rows = rows[:-1]
    if len(rows) < 2:
        return []
    starts = np.append(0, rows[:-1] + 1)
    for at in _Candidate(frame, int(rows[0])).figures:
        values = np.nan_to_num(_numbers(frame.to_series(at)))
        sums = np.add.reduceat(np.where(marked, 0, values)[: rows[-1] + 1], starts)
        if np.allclose(sums, values[rows], rtol=1e-3, atol=0) and np.count_nonzero(sums) > 1:
            return rows.tolist() if (rows - starts > 1).any() else []
    return []


def _numbers(cells: pl.Series) -> Floats:
    column = open_column(cells)
    reading = decide({"": column.survey()}, ReadContext(kinds={"": "number"}))[""]
    return np.asarray(column.convert(reading)[0])


def _adds_up(total: float, parts: Floats) -> bool:
    """Within the rounding of figures shown to a few digits."""
    several = np.count_nonzero(parts) > 1
    return bool(several and total != 0 and abs(total - parts.sum()) <= 1e-3 * abs(total))


def _agrees(figure: float, parts: Floats, statistic: _Statistic) -> bool:
    """To the last digit that the figure shows."""
    if len(parts) < 2 or parts.min() == parts.max():
        return False
    decimals = len(np.format_float_positional(figure, 9).partition(".")[2])
    tolerance = 0.51 * 10.0**-decimals + 1e-12 * abs(figure)
    return abs(figure - statistic(parts)) <= tolerance
