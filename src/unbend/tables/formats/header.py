"""Which of a sheet's first rows holds the column names, among titles, units and data."""

import re
from collections.abc import Mapping, Sequence
from itertools import accumulate, pairwise, takewhile
from typing import NamedTuple

from unbend.errors import UnbendError
from unbend.tables.formats.rows import Body, Row, column_of, is_unit, value_kind
from unbend.tables.names import match_all
from unbend.tables.sheet import Purpose

HEAD_ROWS = 300
_MOST_DESCRIPTIONS = 3
_ALIGNED = re.compile(r"\S  +\S")
_COMMENT = re.compile(r"\s*(?:#+|%+ )\s*(?:\w+: )?")
# Not "from", "to", "in" or "or", which also name columns.
_GRAMMAR = re.compile(
    r"[Tt]h(e|is|ese)|[Pp]lease|that|and|of|by|for|with|is|are|was|were|been|has|have|not"
    r"|should|must|will"
)


class Header(NamedTuple):
    titles: list[str]  # Empty if the table has no header.
    start: int  # The index of the first row below it.
    notes: Sequence[str] = ()


class Heading(NamedTuple):
    """What stands above a table's rows, to tell its next page from another table."""

    titles: list[str]
    above: list[str]  # The first cell of each row.
    line: int | None  # Of the column names.
    is_chosen: bool  # By --header.

    @classmethod
    def of(
        cls, names: Mapping[str, str], rows: Sequence[Row], lines: Sequence[int], given: int | None
    ) -> "Heading":
        titles = list(names.values())
        wanted = Row(titles).texts
        own = (line for row, line in zip(rows, lines, strict=False) if row and row.texts == wanted)
        return cls(titles, [row.first for row in rows], next(own, None), bool(given))


class Head:
    """A sheet's first rows. `lines` has their numbers, and `place` is "line" or "row"."""

    def __init__(self, name: str, rows: Sequence[Row], lines: Sequence[int], place: str) -> None:
        self.name = name
        self.rows = [*rows, Row()]  # So that every row has one below it, and the first one above.
        self.lines = lines
        self.places = [f"{place} {line}" for line in lines]
        self.used = [index for index, row in enumerate(rows) if row.filled]
        if not self.used:
            raise UnbendError(f"{name} is empty.")
        self.body = Body(rows)

    def skipped_above(self, index: int) -> str:
        return f"Skipped the text above {self.places[index]}; --header LINE overrules that."

    def skipped(self, first: int, last: int) -> str:
        start = self.places[first]
        if first == last:
            return f"Skipped {start}, which holds units or descriptions."
        return f"Skipped {start} to {self.places[last]}, which hold units or descriptions."


def find_header(head: Head, line: int | None, purpose: Purpose) -> Header:
    """`line` is what --header says."""
    if line is not None:
        return _given(head, line)
    if stacked := _stacked(head):
        return stacked
    rows = head.rows
    body = head.body
    index, below = _below_details(head) or _choose(head)
    if body.resembles(rows[index]) and body.is_named_by(rows[index - 1]):
        index -= 1
        below = None
    row = rows[index]
    place = head.places[index]
    notes = [head.skipped_above(index)] if index > head.used[0] else []
    if _is_commented_sentence(row) and body.resembles(rows[index + 1]):
        return _unnamed(head, index + 1)
    if body.resembles(row) and not match_all(purpose.names, row):
        if not _are_labels(row, [rows[at] for at in head.used if at > index]):
            notes.append(
                f"Found no column names, so the columns are V1, V2 and so on. If {place} has them,"
                f" give --header {head.lines[index]}."
            )
            return Header([], index, notes)
        notes.append(f"Took {place} for column names; if it is data, give --header 0.")
    titles = list(row)
    if not row.first.startswith("# of"):
        titles[0] = row.first.removeprefix("# ")
    end = index + 1  # Past the header, and what describes it.
    if joined := _with_subheadings(titles, rows[end], body):
        notes.append(f"Joined the names on {place} and {head.places[end]}.")
        return Header(joined, end + 1, notes)
    if below:
        end = below + 1
    elif rows[end].is_units() and len(rows[end]) < body.width:
        return Header(titles, end + 1, [*notes, head.skipped(end, end)])
    last = min(index + _MOST_DESCRIPTIONS, len(head.lines) - 2)
    while end <= last and body.is_described_by(rows[end], purpose.every_row):
        below = below or end
        end += 1
    neighbour = rows[below or index - 1]
    if below and not neighbour.is_rule:
        notes.append(head.skipped(below, end - 1))
    # Merged cells leave a name in only one of two header rows.
    if neighbour.filled > 1 and not neighbour.is_rule and "-" not in neighbour:
        titles[: len(neighbour)] = [a or b for a, b in zip(titles, neighbour, strict=False)]
    return Header(titles, end, notes)


def _given(head: Head, line: int) -> Header:
    if line == 0:
        return Header([], head.used[0])
    if line not in head.lines or (index := head.lines.index(line)) not in head.used:
        raise UnbendError(f"--header is {line}, but {head.name} has no cells on that line.")
    below = index + 1
    if head.rows[below].is_units():
        return Header(head.rows[index], below + 1, [head.skipped(below, below)])
    return Header(head.rows[index], below)


def _stacked(head: Head) -> Header | None:
    """Names, then rows of details that end in a lone label, above a series of dates or years.

    pandas writes two levels of names so, and statistics offices their time series.
    """
    first = head.used[0]
    width = head.body.width
    start = next((at for at in head.used if value_kind(head.rows[at].first)), first)
    if start < first + 3 or 0 not in head.body.kinds or width < 2:
        return None
    names, *details = head.rows[first:start]
    if len(names) != width or not all(names[1:]) or details[-1].filled > 1:
        return None
    if not all(len(row) == width and row.first for row in details):
        return None
    label = details[-1].first if len(details) == 2 else names.first
    return Header([label, *names[1:]], start, [head.skipped(first + 1, start - 1)])


def _with_subheadings(titles: list[str], row: Row, body: Body) -> list[str] | None:
    """Where a merged name stands over several, as "Sales" does over "2019" and "2020"."""
    merged = [not (title and following) for title, following in pairwise([*titles, "end"])]
    if not titles[0] or row.filled < 2 or list(map(bool, row)) != merged or all(merged):
        return None
    years = all(re.fullmatch(r"(19|20)[0-9]{2}", cell) for cell in row.texts)
    if not years and (row.has_values or not body.misfits(row)):
        return None
    groups = accumulate(titles[1:], lambda group, title: title or group, initial=titles[0])
    return [f"{group} {cell}".strip() for group, cell in zip(groups, row, strict=True)]


def _below_details(head: Head) -> tuple[int, int | None] | None:
    """As `_choose`, where rows of a key and a value stand above a table of two columns."""
    if head.body.filled != 2:
        return None
    rows = [head.rows[index] for index in head.used]
    misfits = list(map(head.body.misfits, rows))
    ends = (n for n in range(len(rows) - 3) if misfits[n] and not any(misfits[n + 1 : n + 9]))
    count = next(ends, 0)
    units = None
    if count and rows[count].is_units():
        units = head.used[count]
        count -= 1
    row = rows[count]
    words = misfits[count]
    above = sum(map(bool, misfits[:count]))
    surely = len(words) == 2 or (count > 2 and 2 * above >= count)
    named = row.filled == 2 and row.is_names() and words and not is_unit(words[-1])
    return (head.used[count], units) if count > 1 and above and surely and named else None


def _choose(head: Head) -> tuple[int, int | None]:
    """The index of the header, and of a row of units just below it."""
    body = head.body
    chosen = next((at for at in head.used if body.is_substantial(head.rows[at])), head.used[0])
    below = None
    data_rows = 0
    for previous, index in pairwise(at for at in head.used if at >= chosen):
        row = head.rows[index]
        header = head.rows[chosen]
        misfits = body.misfits(row)
        follows = previous == chosen
        after_gap = index > previous + 1
        fuller = row.filled > header.filled
        takes_over = False
        if follows and (row.is_rule or (set(row.texts) == {"-"} and len(row) > 1)):
            below = index
        elif after_gap and fuller and row.is_series():
            takes_over = True
        elif not misfits or row.has_values:
            data_rows += not (misfits or row.is_comment) and body.is_substantial(row)
            if header.first.startswith("# ") and not (body.kinds or row.is_comment):
                chosen = index
            if data_rows >= 3:
                break
        elif follows and all(map(is_unit, misfits)) and not fuller:
            below = index
        elif row != header and row.is_distinct:
            is_sentence = header.filled > body.width + 1 and len(row) == body.width
            apart = after_gap or (header.is_comment and row.filled == header.filled)
            poor_header = is_sentence or not header.is_distinct or body.resembles(header)
            if body.is_substantial(row) and (fuller or apart or poor_header):
                takes_over = data_rows == 0 or len(misfits) > 1 or after_gap
            else:
                takes_over = follows and len(misfits) > 1 and body.width == 2
        if takes_over:
            chosen = index
            below = None
            data_rows = 0
    return chosen, below


def _are_labels(first: Row, others: Sequence[Row]) -> bool:
    """Whether a row of numbers names its columns, as years, wavelengths or 0, 1, 2 do."""
    if not others:
        return False
    if not first.first and all(row.first for row in others):
        return True
    if first.is_series() and not others[0].is_series():
        return True
    words = [(c, column_of(others, at)) for at, c in enumerate(first) if c and not value_kind(c)]
    if first.is_measures() or any(cell in column for cell, column in words):
        return False
    return any(5 * len(set(column)) <= len(column) for _, column in words)


def find_spaced_header(head: Head, lines: Sequence[str]) -> Header | None:
    """Between spaces, a sentence may have as many words as the table has columns.

    None unless the table follows comments, sentences or a title. `lines` are the file's.
    """
    texts = [lines[number - 1] for number in head.lines]
    return _in_comment(head, texts) or _under_title(head, texts) or _under_sentences(head, texts)


def _in_comment(head: Head, texts: Sequence[str]) -> Header | None:
    comments = list(takewhile(lambda at: _COMMENT.match(texts[at].rstrip()), head.used))
    if not 0 < len(comments) < len(head.used):
        return None
    start = head.used[len(comments)]
    body = Body(head.rows[start:])
    top = [head.rows[at] for at in head.used[:4]]
    numbered = column_of(top, 0) == ["#", "1", "2", "3"] and len(top[0]) == body.width
    if numbered or not body.resembles(head.rows[start]):  # A column may be called "#".
        return None
    for at in reversed(comments):
        text = _COMMENT.sub(lambda sign: " " * len(sign[0]), texts[at].expandtabs().rstrip(), 1)
        names = Row(word.strip(',"') for word in text.split())
        if not names.is_names() or _is_sentence(text, is_comment=True):
            continue
        if len(names) == body.width and not _is_shifted(text, texts[start]):
            place = head.places[at]
            note = f"Took the comment on {place} for column names; --header overrules that."
            return Header(names, start, [note])
        if _ALIGNED.search(text):  # These are the names, so no comment above them is.
            break
    return _unnamed(head, start)


def _unnamed(head: Head, start: int) -> Header:
    note = (
        f"No comment has one name for each of the {head.body.width} columns, so they are V1, V2 and"
        " so on. To name them, give --header LINE, or add a line of names above the first row."
    )
    return Header([], start, [note])


def _is_sentence(text: str, is_comment: bool) -> bool:
    """By its small words or, in any language, by its one capital. Prose is never aligned."""
    words = text.split()
    if len(words) < 2 or _ALIGNED.search(text) or '"' in text:
        return False
    first, *rest = (word.strip(",.!") for word in words)
    in_lower_case = all(word.isalpha() and word.islower() for word in rest)
    cased = first.istitle() and in_lower_case and max(map(len, rest)) > 4
    ended = words[-1].endswith((".", "!"))
    worded = any(map(_GRAMMAR.fullmatch, [first, *rest]))
    # A line that is no comment is more likely the header, so it needs two signs.
    return (worded or cased) if is_comment else worded + first.istitle() + (cased and ended) > 1


def _is_commented_sentence(row: Row) -> bool:
    """Commas cut it into clauses. A name, such as "day of year", may hold a small word too."""
    if not row.first.startswith("# ") or row.first.startswith("# of"):
        return False
    clauses = Row([row.first.removeprefix("# "), *row[1:]]).texts
    opened = any(" " in clause and _GRAMMAR.fullmatch(clause.split()[0]) for clause in clauses)
    return opened or (_is_sentence(", ".join(clauses), False) and clauses[-1].endswith("."))


def _is_shifted(names: str, row: str) -> bool:
    """Whether aligned names hold spaces, and so are fewer than their words."""
    gaps = set(map(len, re.findall(r"(?<=\S) +", names)))
    pairs = zip(re.finditer(r"\S+", names), re.finditer(r"\S+", row.expandtabs()), strict=False)
    astray = any(name.start() > cell.end() + 2 or name.end() < cell.start() for name, cell in pairs)
    return astray and 1 in gaps and len(gaps) > 1


def _under_title(head: Head, texts: Sequence[str]) -> Header | None:
    """A title has single spaces, and the names below it are aligned."""
    at = next((at for at, text in enumerate(texts) if _ALIGNED.search(text)), 0)
    row = head.rows[at]
    body = head.body
    named = len(row) == body.width and len(body.misfits(row)) > 1 and row.is_names()
    if not (named and head.used[0] < at < head.used[-1]) or any(
        map(body.resembles, head.rows[:at])
    ):
        return None
    return _from_row(head, at)


def _under_sentences(head: Head, texts: Sequence[str]) -> Header | None:
    """Neither a sentence, nor a comment above a row of names, is the header."""
    above = list(takewhile(lambda at: not head.body.resembles(head.rows[at]), head.used))
    if len(above) == len(head.used):  # With no values, names cannot be told from text.
        return None
    prose = [at for at in above if head.rows[at].is_comment or _is_sentence(texts[at], False)]
    others = (at for at in above if at not in prose and head.rows[at].is_names())
    names = next((at for at in others if len(head.rows[at]) == head.body.width), None)
    if names is not None:
        return _from_row(head, names) if prose and prose[-1] < names else None
    if above and above[-1] in prose and not head.rows[above[-1]].is_comment:
        return _from_row(head, head.used[len(above)])
    return None


def _from_row(head: Head, at: int) -> Header:
    rest = Head(head.name, head.rows[at:-1], head.lines[at:], "line")
    titles, start, notes = find_header(rest, None, Purpose())
    return Header(titles, at + start, [head.skipped_above(at), *notes])
