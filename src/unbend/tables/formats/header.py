"""Which of a sheet's first rows holds the column names, among titles, units and data."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise

from unbend.errors import UnbendError
from unbend.tables.cells.units import is_known_unit
from unbend.tables.formats.body import Body, Row, are_measures, count_filled, is_comment
from unbend.tables.formats.values import plain_number, value_kind
from unbend.tables.names import match_all
from unbend.tables.sheet import Purpose

HEAD_ROWS = 300
_MOST_DESCRIPTIONS = 3
_RULE = re.compile(r"[-=:+]{3,}")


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


def find_header(head: Head, line: int | None, purpose: Purpose) -> Header:
    """`line` is what --header says."""
    rows = head.rows
    used = [index for index, row in enumerate(rows) if any(row)]
    if not used:
        raise UnbendError(f"{head.name} is empty.")
    if line == 0:
        return Header([], used[0], ())
    if line is not None:
        if line not in head.lines or not any(rows[index := head.lines.index(line)]):
            raise UnbendError(f"--header is {line}, but {head.name} has no cells on that line.")
        if not _are_units(rows[index + 1] if index + 1 < len(rows) else ()):
            return Header(list(rows[index]), index + 1, ())
        return Header(list(rows[index]), index + 2, (_skipped(head, index + 1, index + 1),))

    body = Body([rows[index] for index in used])
    if stacked := _stacked(head, used[0], body):
        return stacked
    index, below = _below_details(rows, used, body) or _choose(rows, used, body)
    if index - 1 in used and body.resembles(rows[index]) and body.is_named_by(rows[index - 1]):
        index, below = index - 1, None
    notes = []
    if index > used[0]:
        notes.append(f"Skipped the text above {head.at(index)}; --header LINE overrules that.")
    if body.resembles(rows[index]) and not match_all(purpose.names, rows[index]):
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
    following = rows[index + 1] if index + 1 < len(rows) else ()
    if joined := _with_subheadings(titles, following, body):
        notes.append(f"Joined the names on {head.at(index)} and {head.at(index + 1)}.")
        return Header(joined, index + 2, tuple(notes))
    if below is None and _are_units(following) and len(following) < body.width:
        return Header(titles, index + 2, (*notes, _skipped(head, index + 1, index + 1)))
    end = index if below is None else below
    while end < min(index + _MOST_DESCRIPTIONS, len(rows) - 2) and body.is_described_by(
        rows[end + 1], surely=purpose.every_row
    ):
        end += 1
        below = below or end
    if below is not None and not _is_rule(rows[below]):
        notes.append(_skipped(head, below, end))
    neighbour = rows[below] if below is not None else rows[index - 1] if index else ()
    if (
        count_filled(neighbour) > 1 and not _is_rule(neighbour) and "-" not in neighbour
    ):  # Merged cells leave a name in only one of two header rows.
        titles[: len(neighbour)] = [a or b for a, b in zip(titles, neighbour, strict=False)]
    return Header(titles, end + 1, tuple(notes))


def _skipped(head: Head, first: int, last: int) -> str:
    if first == last:
        return f"Skipped {head.at(first)}, which holds units or descriptions."
    return f"Skipped {head.at(first)} to {head.at(last)}, which hold units or descriptions."


def _stacked(head: Head, first: int, body: Body) -> Header | None:
    """Names, then rows of details that end in a lone label, above a series of dates or years.

    pandas writes two levels of names so, and statistics offices their time series.
    """
    rows = head.rows
    start = next((at for at in range(first, len(rows)) if _starts_series(rows[at])), first)
    if start < first + 3 or 0 not in body.kinds or any(rows[start - 1][1:]):
        return None
    titles = list(rows[first])
    if not all(titles[1:]) or any(
        len(r) != body.width or not r[0] for r in rows[first + 1 : start]
    ):
        return None
    if len(titles) != body.width or body.width < 2:
        return None
    if start == first + 3:
        titles[0] = rows[start - 1][0]
    return Header(titles, start, (_skipped(head, first + 1, start - 1),))


def _starts_series(row: Row) -> bool:
    return bool(row) and value_kind(row[0]) is not None


def _with_subheadings(titles: Row, row: Row, body: Body) -> list[str] | None:
    """Where a merged name stands over several, as "Sales" does over "2019" and "2020"."""
    if len(row) != len(titles) or not titles[0] or count_filled(row) < 2:
        return None
    merged = [not a or not b for a, b in zip(titles, [*titles[1:], "end"], strict=True)]
    years = all(re.fullmatch(r"(19|20)[0-9]{2}", cell) for cell in row if cell)
    if list(map(bool, row)) != merged or all(merged):
        return None
    if not (years or (body.misfits(row) and not any(map(value_kind, row)))):
        return None
    groups = list(accumulate(titles, lambda group, title: title or group, initial=""))[1:]
    return [f"{group} {cell}".strip() for group, cell in zip(groups, row, strict=True)]


def _below_details(
    rows: Sequence[Row], used: list[int], body: Body
) -> tuple[int, int | None] | None:
    """As `_choose`, where rows of a key and a value stand above a table of two columns."""
    if body.filled != 2:
        return None
    worded = [bool(body.misfits(rows[index])) for index in used]
    ends = (n for n in range(len(used) - 3) if worded[n] and not any(worded[n + 1 : n + 9]))
    count, units = next(ends, 0), None
    if count and _are_units(rows[used[count]]):
        count, units = count - 1, used[count]
    row, above = rows[used[count]], sum(worded[:count])
    misfits = body.misfits(row)
    surely = len(misfits) == 2 or (count > 2 and 2 * above >= count)
    named = count_filled(row) == 2 and are_names(row) and misfits and not _is_unit(misfits[-1])
    return (used[count], units) if count > 1 and above and surely and named else None


def are_names(row: Row) -> bool:
    return _is_distinct(row) and not (_is_rule(row) or _are_units(row) or any(map(value_kind, row)))


def _choose(rows: Sequence[Row], used: list[int], body: Body) -> tuple[int, int | None]:
    """The index of the header, and of a row of units just below it."""
    chosen = next((index for index in used if body.is_substantial(rows[index])), used[0])
    below, data_rows = None, 0
    for previous, index in pairwise(i for i in used if i >= chosen):
        row, header = rows[index], rows[chosen]
        if previous == chosen and (_is_rule(row) or (set(row) <= {"", "-"} and len(row) > 1)):
            below = index
        elif index > previous + 1 and count_filled(row) > count_filled(header) and _is_series(row):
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
        elif (
            previous == chosen
            and all(map(_is_unit, misfits))
            and count_filled(header) >= count_filled(row)
        ):
            below = index
        elif row != header and _is_distinct(row):
            fuller = count_filled(row) > count_filled(header) or not _is_distinct(header)
            fuller |= (
                count_filled(header) > body.width + 1 and len(row) == body.width
            )  # A sentence.
            apart = index > previous + 1 or (
                is_comment(header) and count_filled(row) == count_filled(header)
            )
            if body.is_substantial(row) and (fuller or apart or body.resembles(header)):
                if data_rows == 0 or len(misfits) > 1 or index > previous + 1:
                    chosen, below, data_rows = index, None, 0
            elif previous == chosen and len(misfits) > 1 and body.width == 2:
                chosen, below = index, None
    return chosen, below


def _are_labels(first: Row, others: Sequence[Row]) -> bool:
    """Whether a row of numbers names its columns, as years, wavelengths or 0, 1, 2 do."""
    if not others:
        return False
    if not first[0] and all(row[0] for row in others):
        return True
    if _is_series(first) and not _is_series(others[0]):
        return True
    if are_measures(first):
        return False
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


def _is_distinct(row: Row) -> bool:
    return len(set(filter(None, row))) == count_filled(row)


def _are_units(row: Row) -> bool:
    cells = list(filter(None, row))
    return (
        len(cells) > 1
        and not any(map(value_kind, cells))
        and all(len(cell) > 1 and _is_unit(cell) for cell in cells)
    )


def _is_unit(cell: str) -> bool:
    return is_known_unit(cell) or (cell[0] in "([" and cell[-1] in ")]")
