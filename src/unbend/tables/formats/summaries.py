"""Totals, statistics and notes among a table's rows. A label alone never condemns a row."""

import re
from collections.abc import Callable
from functools import partial

import numpy as np
import polars as pl

from unbend.passes.blocks import Floats, Ints, Mask
from unbend.tables.cells.decide import Wishes, decide
from unbend.tables.cells.markers import TOTAL, is_marker
from unbend.tables.cells.typed import open_column
from unbend.tables.formats.values import value_kind

_Statistic = Callable[[Floats], float | np.floating]

_MOST_FOOTER_ROWS = 30
_MANY = 10  # Parts, whose sum no other row matches by chance.
_FOOTNOTE = re.compile(
    r"(?i)(sources?|notes?|quelle|fuente|fonte) ?:|[*#©] |```|\x1a|\(\d+ rows?\)"
)
_WHOLE_PART = re.compile(r"[0-9]+(?:[,' ][0-9]{3}(?![0-9]))*")
_SUBTOTAL = r"(?i)^\s*sub[- ]?total\b|\S total\s*$"
_STATISTICS: dict[str, _Statistic | None] = {
    r"mean|average|avg|mittelwert|moyenne": np.mean,
    r"median": np.median,
    r"sd|s\.d\.|(st|std|standard)\.? ?dev(iation)?|std": partial(np.std, ddof=1),
    r"totals?|sum|min(imum)?|max(imum)?|count|n|var(iance)?|sem?|range|mode|cv": None,
}
_SUMMARY = re.compile(rf"(?i)({'|'.join(_STATISTICS)})([ :.(].*)?")


def row_cells(frame: pl.DataFrame, row: int | np.integer) -> list[str]:
    return ["" if cell is None else str(cell).strip() for cell in frame.row(int(row))]


class _Row:
    def __init__(self, frame: pl.DataFrame, at: int | np.integer) -> None:
        self.frame, self.at, self.cells = frame, int(at), row_cells(frame, at)
        kinds = {at: value_kind(cell) for at, cell in enumerate(self.cells) if cell}
        self.words = [at for at, k in kinds.items() if not k and not is_marker(self.cells[at])]
        self.figures = [at for at, kind in kinds.items() if kind not in (None, "date")]
        self.label = self.cells[self.words[0]] if self.words else ""
        self.is_total = bool(TOTAL.fullmatch(self.label))
        self.is_named = self.is_total or bool(_SUMMARY.fullmatch(self.label))

    def could_be_note(self) -> bool:
        others = [cell for cell in self.cells[1:] if cell]
        sparse = len(others) < min(len(self.cells) - 1, 2) and not any(map(value_kind, others))
        return bool(_FOOTNOTE.match(self.cells[0])) or (sparse and bool(self.words))

    def is_note(self, above: str, *, apart: bool, short: bool) -> bool:
        first, others = self.cells[0], [cell for cell in self.cells[1:] if cell]
        if _FOOTNOTE.match(first):
            return apart or short or not any(map(value_kind, others))
        if self.words != [0] or others or len(self.cells) == 1:
            return False
        length, under_values = len(first.split()), value_kind(above) is not None
        return apart or length > (2 if short else 6) or (under_values and (short or length > 1))

    def sums_up(self, parts: Ints, *, apart: bool, whole: bool) -> bool:
        """Whether this is a summary of the rows `parts`, which are all there are if `whole`."""
        if not self.figures:
            return self.is_total and len(self.words) == 1
        if len(parts) < 2:
            return False
        if not self.is_named:
            return whole and self._sums_up_unnamed(parts, apart)
        labels = self.frame.to_series(self.words[0]).gather(parts).cast(pl.String)
        if (labels == self.label).any():
            return False
        name = re.sub(r"[:.]$", "", self.label)
        bare = self.is_total or any(re.fullmatch(names, name.lower()) for names in _STATISTICS)
        if len(name) > 2 and bare and (apart or all(map(value_kind, labels[:5].fill_null("")))):
            return True
        columns = [self._column(at, parts) for at in self.figures]
        if self.is_total or name.lower().startswith(("total", "sum")):
            # Some of its parts may be absent, or in an earlier piece of the file.
            towering = [len(p) >= _MANY and figure > 2 * p.max() for figure, p in columns]
            if self.is_total and all(towering) and (len(columns) > 1 or not whole):
                return True
            return any(_adds_up(figure, values) for figure, values in columns)
        for names, statistic in _STATISTICS.items():
            if statistic and re.match(rf"(?i)({names})(?!\w)", name):
                # One whole number may well be the mean of a narrow column by chance.
                telling = len(columns) > 1 or columns[0][0] % 1 != 0 or not all(self.cells)
                return telling and all(_agrees(*column, statistic) for column in columns)
        return False

    def _sums_up_unnamed(self, parts: Ints, apart: bool) -> bool:
        if len(self.words) > 1:
            return False
        if apart and not self.words and not all(self.cells):
            columns = (self._column(at, parts) for at in self.figures)
            return all(_adds_up(*column) or _agrees(*column, np.mean) for column in columns)
        # Small made-up tables add up by accident: 1, 2, 3, 4, 10.
        gaps = not all(self.cells) and len(parts) > 3 and len(self.figures) > len(self.words)
        if not gaps:
            if len(parts) <= _MANY or not self._stands_out(parts[: 2 * _MANY]):
                return False
            if len(self.figures) == 1:
                figure, values = self._column(self.figures[0], parts)
                exact = np.isclose(figure, values.sum(), rtol=1e-12, atol=0)
                return bool(self.words and exact and np.count_nonzero(values) >= _MANY)
        return all(_adds_up(*self._column(at, parts)) for at in self.figures)

    def _stands_out(self, some: Ints) -> bool:
        """A quick test that an ordinary row fails: no figure of `some` rows is as large."""
        for at in self.figures[-2:]:
            size = _size(self.cells[at])
            if any(_size(str(cell)) > size for cell in self.frame.to_series(at).gather(some)):
                return False
        return True

    def _column(self, at: int, parts: Ints) -> tuple[float, Floats]:
        """This row's figure, and the figures of `parts`."""
        values = _numbers(self.frame.to_series(at).gather(np.append(parts, self.at)))
        return values[-1], values[:-1][~np.isnan(values[:-1])]


def find_footer(
    frame: pl.DataFrame, skipped: Mask, blank: Mask, short: Mask | None, *, whole: bool
) -> tuple[list[int], list[int]]:
    """The rows of notes, and of summaries.

    Of the last rows that could be either, the footer begins with the first that surely is.
    """
    kept = np.flatnonzero(~skipped)
    tail: list[_Row] = []
    for at in kept[:0:-1][:_MOST_FOOTER_ROWS]:
        tail.insert(0, row := _Row(frame, at))
        if not (row.is_named or row.could_be_note()):
            break
    for count, row in enumerate(tail):
        parts = kept[: len(kept) - len(tail) + count]
        # In a double-spaced file, a gap sets nothing apart.
        apart = bool(blank[row.at - 1]) and not (len(parts) > 2 and blank[parts[-2:] - 1].all())
        lacking = short is not None and bool(short[row.at])
        noted = row.is_note(row_cells(frame, parts[-1])[0], apart=apart, short=lacking)
        if noted or row.sums_up(parts, apart=apart, whole=whole):
            footer = tail[count:]
            notes = [r.at for r in footer if r.could_be_note() and not r.is_total]
            notes = notes if noted else [at for at in notes if at != row.at]
            return notes, [r.at for r in footer if r.at not in notes]
    return [], []


def find_first_total(frame: pl.DataFrame, skipped: Mask) -> list[int]:
    """A first row such as "World", where it is the sum of all the others."""
    kept = np.flatnonzero(~skipped)
    if len(kept) < 4 or not (row := _Row(frame, kept[0])).words or not row.figures:
        return []
    if row.is_named and not row.is_total:
        return []
    return [row.at] if row.sums_up(kept[1:], apart=False, whole=True) else []


def find_subtotals(frame: pl.DataFrame, skipped: Mask) -> list[int]:
    """Rows called "Subtotal" or "East Total", where each is the sum of the rows since the last."""
    marked = np.zeros(len(frame), bool)
    for cells in frame.get_columns()[:3]:
        if cells.dtype == pl.String:
            marked |= cells.str.contains(_SUBTOTAL).fill_null(False).to_numpy()
    rows = np.flatnonzero(marked & ~skipped)
    if len(rows) > 2 and rows[-1] == rows[-2] + 1:  # The grand total.
        rows = rows[:-1]
    if len(rows) < 2:
        return []
    starts = np.append(0, rows[:-1] + 1)
    for at in _Row(frame, rows[0]).figures:
        values = np.nan_to_num(_numbers(frame.to_series(at)))
        sums = np.add.reduceat(np.where(marked, 0, values)[: rows[-1] + 1], starts)
        if np.allclose(sums, values[rows], rtol=1e-3, atol=0) and np.count_nonzero(sums) > 1:
            return rows.tolist() if (rows - starts > 1).any() else []
    return []


def _numbers(cells: pl.Series) -> Floats:
    column = open_column(cells, (), doubt_points=False, typed=False, finite=False)
    reading = decide({"": column.survey()}, Wishes(kinds={"": "number"}))[""]
    values, _ = column.convert(reading)
    assert isinstance(values, np.ndarray)
    return values


def _size(cell: str) -> float:
    """Of a number's whole part, without the cost of deciding how its column is written."""
    digits = _WHOLE_PART.search(cell)
    return float(re.sub(r"\D", "", digits[0])) if digits else 0


def _adds_up(total: float, parts: Floats) -> bool:
    """Within the rounding of figures shown to a few digits."""
    several = np.count_nonzero(parts) > 1
    return bool(several and total != 0 and abs(total - parts.sum()) <= 1e-3 * abs(total))


def _agrees(figure: float, parts: Floats, statistic: _Statistic) -> bool:
    """To the last digit that the figure shows."""
    if len(parts) < 2 or parts.min() == parts.max():
        return False
    decimals = len(np.format_float_positional(figure, 9).partition(".")[2])
    return bool(
        abs(figure - float(statistic(parts))) <= 0.51 * 10.0**-decimals + 1e-12 * abs(figure)
    )
