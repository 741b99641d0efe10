"""Which of a sheet's first rows holds the column names, among titles, units and data."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import median_high

from unbend.errors import UnbendError
from unbend.tables.cells.markers import is_marker
from unbend.tables.cells.units import is_known_unit
from unbend.tables.formats.values import plain_number, value_kind
from unbend.tables.names import match_all

HEAD_ROWS = 300
_SAMPLE_ROWS, _SAMPLE_COLUMNS = 12, 200
_RULE = re.compile(r"[-=:+]{3,}")
Row = Sequence[str]


@dataclass(frozen=True)
class Header:
    titles: list[str]  # Empty if the table has no header.
    start: int  # The index of the first row below it.
    notes: tuple[str, ...]


@dataclass(frozen=True)
class Head:
    """A sheet's first rows, with their cells trimmed."""

    name: str
    rows: Sequence[Row]
    lines: Sequence[int]  # Each row's number.
    place: str  # "line" or "row".

    def at(self, index: int) -> str:
        return f"{self.place} {self.lines[index]}"


def is_comment(row: Row) -> bool:
    """A column may be called "#" or "# of rooms", but only in a row that looks like a header."""
    return bool(row) and row[0].startswith(("#", "```", "//")) and not is_marker(row[0])


def find_header(head: Head, line: int | None, known: Collection[str]) -> Header:
    """`line` is what --header says. `known` are names that the table is expected to have."""
    rows = head.rows
    used = [index for index, row in enumerate(rows) if any(row)]
    if not used:
        raise UnbendError(f"{head.name} is empty.")
    if line == 0:
        return Header([], used[0], ())
    if line is not None:
        if line not in head.lines or not any(rows[index := head.lines.index(line)]):
            raise UnbendError(f"--header is {line}, but {head.name} has no cells on that line.")
        return Header(list(rows[index]), index + 1, ())

    body = _Body([rows[index] for index in used])
    index, below = _choose(rows, used, body)
    notes = []
    if index > used[0]:
        notes.append(f"Skipped the text above {head.at(index)}; --header LINE overrules that.")
    if body.resembles(rows[index]) and not match_all(known, rows[index]):
        if not _are_labels(rows[index], [rows[i] for i in used if i > index]):
            notes.append(
                f"Found no column names, so the columns are V1, V2 and so on. If {head.at(index)}"
                f" has them, give --header {head.lines[index]}."
            )
            return Header([], index, tuple(notes))
        notes.append(f"Took {head.at(index)} for column names; if it is data, give --header 0.")
    titles = list(rows[index])
    if is_comment(titles) and titles[0].startswith("# ") and not titles[0].startswith("# of"):
        titles[0] = titles[0][2:]
    if below is not None and not _is_rule(rows[below]):
        notes.append(f"Skipped {head.at(below)}, which holds units or descriptions.")
    neighbour = rows[below] if below is not None else rows[index - 1] if index else ()
    if (
        _filled(neighbour) > 1 and not _is_rule(neighbour) and "-" not in neighbour
    ):  # Merged cells leave a name in only one of two header rows.
        titles[: len(neighbour)] = [a or b for a, b in zip(titles, neighbour, strict=False)]
    return Header(titles, (index if below is None else below) + 1, tuple(notes))


class _Body:
    """What the data rows look like, judged from the last rows of the head."""

    def __init__(self, rows: Sequence[Row]) -> None:
        sample = rows[len(rows) // 2 :][-_SAMPLE_ROWS:]
        self.filled = median_high(map(_filled, sample))
        self.width = median_high(map(len, sample))
        self.kinds: dict[int, str] = {}
        for column in range(min(self.width, _SAMPLE_COLUMNS)):
            cells = [row[column] for row in sample if column < len(row) and row[column]]
            kinds = Counter(value_kind(cell) for cell in cells if not is_marker(cell))
            kinds[None] -= 1  # In a tie, the values win.
            if (kind := kinds.most_common(1)[0][0]) is not None:
                self.kinds[column] = kind

    def misfits(self, row: Row) -> list[str]:
        """The cells that stand above numbers or dates and are something else."""
        cells = ((row[column], kind) for column, kind in self.kinds.items() if column < len(row))
        return [
            c
            for c, kind in cells
            if c and not is_marker(c) and value_kind(c) not in (kind, "number")
        ]

    def is_substantial(self, row: Row) -> bool:
        if row[0].startswith("```") or (is_comment(row) and len(row) < self.width):
            return False
        filled = _filled(row)
        unnamed_first = filled == self.width - 1 and not (len(row) == self.width and row[0])
        return 2 * filled > self.filled or unnamed_first

    def resembles(self, row: Row) -> bool:
        values = any(value_kind(row[column]) for column in self.kinds if column < len(row))
        return values and len(row) >= self.width and not self.misfits(row)


def _choose(rows: Sequence[Row], used: list[int], body: _Body) -> tuple[int, int | None]:
    """The index of the header, and of a row of units or descriptions just below it."""
    chosen = next((index for index in used if body.is_substantial(rows[index])), used[0])
    below, data_rows = None, 0
    for previous, index in pairwise(i for i in used if i >= chosen):
        row, header = rows[index], rows[chosen]
        if previous == chosen and (_is_rule(row) or (set(row) <= {"", "-"} and len(row) > 1)):
            below = index
        elif index > previous + 1 and _filled(row) > _filled(header) and _is_series(row):
            chosen, below, data_rows = index, None, 0
        elif not (misfits := body.misfits(row)) or any(map(value_kind, row)):
            data_rows += not is_comment(row) and body.is_substantial(row) and not misfits
            if (
                is_comment(header)
                and not body.kinds
                and not is_comment(row)
                and header[0][1:2] == " "
            ):
                chosen = index
            if data_rows >= 3:
                break
        elif previous == chosen and all(map(_is_unit, misfits)) and _filled(header) >= _filled(row):
            below = index
        elif row != header and _is_distinct(row):
            fuller = _filled(row) > _filled(header) or not _is_distinct(header)
            apart = index > previous + 1 or (is_comment(header) and _filled(row) == _filled(header))
            if body.is_substantial(row) and (fuller or apart or body.resembles(header)):
                if data_rows == 0 or len(misfits) > 1 or index > previous + 1:
                    chosen, below, data_rows = index, None, 0
            elif previous == chosen and len(misfits) > 1:
                chosen, below = (index, None) if body.width == 2 else (chosen, index)
    return chosen, below


def _are_labels(first: Row, others: Sequence[Row]) -> bool:
    """Whether a row of numbers names its columns, as years, wavelengths or 0, 1, 2 do."""
    if not others:
        return False
    if not first[0] and all(row[0] for row in others):
        return True
    if _is_series(first) and not _is_series(others[0]):
        return True
    words = [at for at, cell in enumerate(first) if cell and value_kind(cell) is None]
    columns = [[row[at] for row in others if at < len(row)] for at in words]
    recur = any(first[at] in column for at, column in zip(words, columns, strict=True))
    return not recur and any(5 * len(set(column)) <= len(column) for column in columns)


def _is_series(row: Row) -> bool:
    numbers = [number for cell in row if (number := plain_number(cell)) is not None]
    steps = {b - a for a, b in pairwise(numbers)}
    if numbers and all(number % 1 == 0 and 1800 <= number <= 2100 for number in numbers):
        return 0 not in steps
    counts = steps == {1} and (numbers[0] == 0 or (numbers[0] == 1 and len(numbers) > 3))
    return counts or (len(numbers) >= 8 and (min(steps) > 0 or max(steps) < 0))


def _is_rule(row: Row) -> bool:
    return all(_RULE.fullmatch(cell) for cell in row if cell)


def _filled(row: Row) -> int:
    return sum(map(bool, row))


def _is_distinct(row: Row) -> bool:
    return len(set(filter(None, row))) == _filled(row)


def _is_unit(cell: str) -> bool:
    return is_known_unit(cell) or (cell[0] in "([" and cell[-1] in ")]")
