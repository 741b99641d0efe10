"""Names between spaces, where a sentence may have as many words as the table has columns."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile

from unbend.tables.formats.body import Body
from unbend.tables.formats.header import Head, Header, are_names, find_header
from unbend.tables.sheet import Purpose

_COMMENT = re.compile(r"\s*(?:#+|%+ )\s*(?:\w+: )?")


def find_spaced_header(head: Head, lines: Sequence[str]) -> Header | None:
    """None unless the data follows comments, or aligned names follow a title."""
    return _in_comment(head, lines) or _under_title(head, lines)


def _in_comment(head: Head, lines: Sequence[str]) -> Header | None:
    used = [at for at, row in enumerate(head.rows) if any(row)]
    texts = {at: lines[head.lines[at] - 1].expandtabs().rstrip() for at in used}
    comments = list(takewhile(lambda at: _COMMENT.match(texts[at]), used))
    if not comments or not (below := used[len(comments) :]):
        return None
    start, body = below[0], Body([head.rows[at] for at in below])
    counted = [head.rows[at][0] for at in used[:4]] == ["#", "1", "2", "3"]  # A column called "#".
    if not body.resembles(head.rows[start]) or (counted and len(head.rows[used[0]]) == body.width):
        return None
    for at in reversed(comments):
        text = _COMMENT.sub(lambda sign: " " * len(sign[0]), texts[at], 1)
        titles = [word.strip(',"') for word in text.split()]
        if len(titles) == body.width and are_names(titles) and not _is_shifted(text, texts[start]):
            note = f"Took the comment on {head.at(at)} for column names; --header overrules that."
            return Header(titles, start, (note,))
    note = (
        f"No comment has one name for each of the {body.width} columns, so they are V1, V2 and so"
        " on. To name them, add a line of names above the first row."
    )
    return Header([], start, (note,))


def _is_shifted(names: str, row: str) -> bool:
    """Whether aligned names hold spaces, and so are fewer than their words."""
    gaps = set(map(len, re.findall(r"(?<=\S) +", names)))
    pairs = zip(re.finditer(r"\S+", names), re.finditer(r"\S+", row), strict=False)
    astray = any(name.start() > cell.end() + 2 or name.end() < cell.start() for name, cell in pairs)
    return astray and 1 in gaps and len(gaps) > 1


def _under_title(head: Head, lines: Sequence[str]) -> Header | None:
    """A title has single spaces, and the names below it are aligned."""
    at = next((at for at, n in enumerate(head.lines) if re.search(r"\S  +\S", lines[n - 1])), 0)
    if not any(map(any, head.rows[:at])) or not any(map(any, head.rows[at + 1 :])):
        return None
    body, row = Body([row for row in head.rows if any(row)]), head.rows[at]
    named = len(row) == body.width and len(body.misfits(row)) > 1 and are_names(row)
    if not named or any(body.resembles(above) for above in head.rows[:at] if above):
        return None
    rest = replace(head, rows=[*[()] * at, *head.rows[at:]])
    header = find_header(rest, None, Purpose())
    note = f"Skipped the text above {head.at(at)}; --header LINE overrules that."
    return replace(header, notes=(note, *header.notes))
