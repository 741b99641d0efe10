"""Where each row came from, and the notes on what reading did."""

from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate

from unbend.tables.cells.decide import Wishes
from unbend.tables.cells.findings import Findings
from unbend.tables.cells.notes import describe_findings, describe_reading
from unbend.tables.reading import Account, TypedRows
from unbend.tables.sheet import Sheet
from unbend.tables.table import Note
from unbend.tables.wording import counted, listed, quoted


class Locator:
    """Puts a row's position into words: "line 26", or "row 25 of b.parquet" among many files."""

    def __init__(self, sheets: Sequence[Sheet], accounts: Sequence[Account]) -> None:
        files = [f" of {sheet.name}" if len(sheets) > 1 else "" for sheet in sheets]
        self._places = [
            (s.place, file) for s, file in zip(sheets, files, strict=True) for _ in s.pieces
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
    sheet: Sheet, kept: Mapping[str, str], outcome: TypedRows, wishes: Wishes, locate: Locator
) -> tuple[Note, ...]:
    """With a model's readings, only its columns are spoken of."""
    notes = [Note(None, text) for text in (*sheet.notes, *_remarks(outcome.accounts, locate))]
    if empty := sum(not title and name not in kept for name, title in sheet.titles.items()):
        notes.append(Note(None, f"Skipped {counted(empty, 'column')} with no name and no cells."))
    findings: dict[str, Findings] = {}
    for start, account in zip(locate.starts, outcome.accounts, strict=False):
        for name, found in account.findings.items():
            merged = findings.setdefault(name, {})
            for trouble, sightings in found.items():
                later = sightings.shifted(start)
                merged[trouble] = merged[trouble].merge(later) if trouble in merged else later
    for name in wishes.saved or kept:
        reading = outcome.readings[name]
        texts = list(describe_reading(reading, outcome.surveys[name], wishes))
        if name in findings:
            texts += describe_findings(reading, findings[name], locate)
        notes += [Note(name, text) for text in texts]
    for only, code in wishes.declared:
        marked = (found.get("marker") for n, found in findings.items() if only in (None, n))
        if not any(code in sightings.codes for sightings in marked if sightings):
            where = f"of {quoted(only)} " if only else ""
            notes.append(Note(only, f"No cell {where}holds the --missing code {quoted(code)}."))
    return tuple(notes)


def _remarks(accounts: Sequence[Account], locate: Locator) -> Iterator[str]:
    counts: dict[str, int] = {}
    places: dict[str, list[str]] = {}
    for piece, account in enumerate(accounts):
        for phrase, lines in account.remarks.items():
            counts[phrase] = counts.get(phrase, 0) + len(lines)
            places.setdefault(phrase, []).extend(locate.line(piece, line) for line in lines[:3])
    for phrase, count in counts.items():
        if count:
            yield f"{phrase.format(counted(count, 'row'))}: {listed(places[phrase][:3], count)}."
