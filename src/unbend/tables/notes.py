"""Where each row came from, and the notes on what reading did."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate
from typing import get_args

from unbend.errors import UnbendError
from unbend.tables.cells.notes import describe_reading, describe_trouble
from unbend.tables.cells.survey import SHOWN, Findings, Sightings, Trouble
from unbend.tables.context import ReadContext
from unbend.tables.reading import Account, TypedRows
from unbend.tables.sheet import Sheet
from unbend.tables.table import Note
from unbend.tables.wording import counted, listed, quoted

_NONE = Sightings(0, [], set())


class Locator:
    """Puts a row's position into words: "line 26", or "row 25 of b.parquet" among many files."""

    def __init__(self, sheets: Sequence[Sheet], accounts: Sequence[Account]) -> None:
        self._places = [
            (sheet.place, f" of {sheet.name}" if len(sheets) > 1 else "")
            for sheet in sheets
            for _ in sheet.pieces
        ]
        self._lines = [account.lines for account in accounts]
        self.starts = [0, *accumulate(map(len, self._lines))]

    def __call__(self, position: int) -> str:
        piece = bisect_right(self.starts, position) - 1
        if not self._places[piece][0]:
            return f"row {position + 1}"
        return self.line(piece, self._lines[piece][position - self.starts[piece]])

    def line(self, piece: int, number: int) -> str:
        place, file = self._places[piece]
        return f"{place} {number}{file}"


def write_notes(
    sheet: Sheet, kept: Mapping[str, str], typed: TypedRows, context: ReadContext, locate: Locator
) -> Iterator[Note]:
    """With a model's readings, only its columns are spoken of."""
    findings = _merge_findings(typed.accounts, locate.starts)
    _check_kinds(typed, findings, context)
    for text in *sheet.notes, *_remarks(typed.accounts, locate):
        yield Note(None, text)
    if empty := sum(not title and name not in kept for name, title in sheet.titles.items()):
        yield Note(None, f"Skipped {counted(empty, 'column')} with no name and no cells.")
    troubles = get_args(Trouble)
    for name in context.saved or kept:
        reading = typed.readings[name]
        for text in describe_reading(reading, typed.surveys[name], context):
            yield Note(name, text)
        for trouble in filter(findings[name].get, troubles):
            yield Note(name, describe_trouble(reading, trouble, findings[name][trouble], locate))
    for only, code in context.declared:
        names = [only] if only else findings
        if not any(code in findings[name].get("marker", _NONE).codes for name in names):
            where = f"of {quoted(only)} " if only else ""
            yield Note(only, f"No cell {where}holds the --missing code {quoted(code)}.")


def _merge_findings(accounts: Sequence[Account], starts: Sequence[int]) -> dict[str, Findings]:
    """Of every piece, with rows counted through the whole table."""
    merged: dict[str, Findings] = defaultdict(dict)
    for account, start in zip(accounts, starts, strict=False):
        for name, findings in account.findings.items():
            for trouble, later in findings.items():
                cells, first, codes = merged[name].get(trouble, _NONE)
                first = first + [(start + row, text) for row, text in later.first]
                total = Sightings(cells + later.cells, first[:SHOWN], codes | later.codes)
                merged[name][trouble] = total
    return merged


def _check_kinds(typed: TypedRows, findings: dict[str, Findings], context: ReadContext) -> None:
    """Refuse an --as, or a model's reading of dates, that the cells cannot settle."""
    for name in *context.kinds, *context.saved:
        reading = typed.readings[name]
        survey = typed.surveys[name]
        if reading.kind == "date" and survey.possible and not reading.date_order:
            raise UnbendError(
                f'In the dates of "{name}", either the day or the month could come first.'
                " Give --date-order dmy or mdy."
            )
        unreadable = findings[name].get("unreadable")
        if name not in context.saved and unreadable and unreadable.cells >= survey.filled:
            raise UnbendError(
                f'--as {name}={reading.kind}: no cell of "{name}" is a {reading.kind}; the first is'
                f" {quoted(unreadable.first[0][1])}."
            )


def _remarks(accounts: Sequence[Account], locate: Locator) -> Iterator[str]:
    counts = Counter[str]()
    places = defaultdict[str, list[str]](list)
    for piece, account in enumerate(accounts):
        for phrase, lines in account.remarks.items():
            counts[phrase] += len(lines)
            places[phrase] += [locate.line(piece, line) for line in lines[:3]]
    for phrase, count in (+counts).items():
        yield f"{phrase.format(counted(count, 'row'))}: {listed(places[phrase][:3], count)}."
