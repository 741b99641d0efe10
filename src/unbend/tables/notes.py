"""Where each row came from, and the notes on what reading did."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import accumulate
from typing import get_args

from unbend.errors import UnbendError
from unbend.tables.cells.decide import (
    has_long_labels,
    has_point_currency,
    has_uneven_padding,
    mixes_orders,
    mostly_numbers,
    proven_mark,
    proven_order,
)
from unbend.tables.cells.survey import FEW, SHOWN, Findings, Sightings, Survey, Trouble
from unbend.tables.cells.units import DURATIONS, FLAG, IN_HOURS, IN_MINUTES, ONES, may_be_left_off
from unbend.tables.cells.zones import is_named, keeps_to
from unbend.tables.context import ReadContext
from unbend.tables.reading import Account, TypedRows
from unbend.tables.sheet import Sheet
from unbend.tables.table import ColumnReading, Note
from unbend.tables.wording import counted, listed, quoted

_NONE = Sightings(0, [], set())
_ORDERS = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}


class Locator:
    """Puts a row's position into words: "line 26", or "row 25 of b.parquet" among many files."""

    def __init__(self, accounts: Sequence[Account]) -> None:
        self._pieces = [account.rows for account in accounts]
        self.starts = [0, *accumulate(len(rows.lines) for rows in self._pieces)]

    def __call__(self, position: int) -> str:
        piece = bisect_right(self.starts, position) - 1
        rows = self._pieces[piece]
        if not rows.place:
            return f"row {position + 1}"
        return rows.line(rows.lines[position - self.starts[piece]])


def write_notes(
    sheet: Sheet, kept: Mapping[str, str], typed: TypedRows, context: ReadContext, locate: Locator
) -> Iterator[Note]:
    """With a model's readings, only its columns are spoken of."""
    findings = _merge_findings(typed.accounts, locate.starts)
    _check_kinds(typed, findings, context)
    for text in *sheet.notes, *_remarks(typed.accounts):
        yield Note(None, text)
    if empty := sum(not title and name not in kept for name, title in sheet.titles.items()):
        yield Note(None, f"Skipped {counted(empty, 'column')} with no name and no cells.")
    troubles = get_args(Trouble)
    describers = {"number": _numbers, "date": _dates, "category": _levels}
    for name in context.saved or kept:
        reading = typed.readings[name]
        texts = list(describers[reading.kind](reading, typed.surveys[name], context))
        for trouble in filter(findings[name].get, troubles):
            texts.append(_describe_trouble(reading, trouble, findings[name][trouble], locate))
        for text in texts:
            yield Note(name, f"{quoted(name)}: {text}")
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


def _remarks(accounts: Sequence[Account]) -> Iterator[str]:
    counts = Counter[str]()
    places = defaultdict[str, list[str]](list)
    for rows, _, _ in accounts:
        for phrase, lines in rows.remarks.items():
            counts[phrase] += len(lines)
            places[phrase] += map(rows.line, lines[:3])
    for phrase, count in (+counts).items():
        yield f"{phrase.format(counted(count, 'row'))}: {listed(places[phrase][:3], count)}."


def _dates(reading: ColumnReading, survey: Survey, context: ReadContext) -> Iterator[str]:
    if reading.date_order:
        sure = context.date_order or proven_order(survey) or reading.name in context.saved
        doubt = "" if sure else " The other order is possible; --date-order settles it."
        yield f"read dates with the {_ORDERS[reading.date_order]}.{doubt}"
    if reading.swapped:
        yield (
            f"changed day and month back in {counted(survey.dates.count, 'date')} that a"
            f" spreadsheet seems to have swapped; --as {quoted(reading.name)}=date takes them as"
            " they are."
        )
    named = sorted(zone for zone in survey.zones if isinstance(zone, str))
    if reading.utc and survey.zones - {0, *named}:
        yield "moved times to UTC, because their offsets differ."
    elif reading.name in context.saved:
        if _is_other_clock(reading, survey):
            yield (
                "took times on their own clock, which is not the one that the model learned on"
                f" ({reading.zone}). Convert them to it, unless they are another place's."
            )
    elif len(survey.zones) > len(named) + 1:
        place = f", which changes as in {reading.zone}" if is_named(reading.zone) else ""
        yield f"kept times on the local clock{place}."
    if named and len(survey.zones) > 1:
        yield (
            f"took times in {listed(named)} as written. Offsets such as -05:00 would put"
            " them on one clock."
        )


def _is_other_clock(reading: ColumnReading, survey: Survey) -> bool:
    if reading.utc or not is_named(reading.zone):
        return False
    in_utc = survey.zone == "UTC" != reading.zone
    return in_utc or not keeps_to(survey.spells, reading.zone)


def _numbers(reading: ColumnReading, survey: Survey, context: ReadContext) -> Iterator[str]:
    saved = context.saved.get(reading.name)
    marks = survey.marks
    styles = []
    if reading.unit in DURATIONS:
        meant = "minutes and seconds" if reading.unit == IN_MINUTES else "hours and minutes"
        example = f", taking a cell like 12:30 for {meant}" if survey.units[IN_HOURS] else ""
        styles.append(f"times as hours{example}")
        if reading.unit == IN_MINUTES and survey.units[""]:
            styles.append("a bare number as seconds")
    elif reading.unit == ONES:
        styles.append("k as thousands, M as millions and B as billions")
    elif reading.unit and survey.units[reading.unit]:
        styles.append(f"numbers in {reading.unit}")
    elif saved and not may_be_left_off(saved.unit):
        unit = " hours" if saved.unit in DURATIONS else saved.unit
        styles.append(f"a number like 12 as 12{unit}, the unit in training")
    if marks[","] and reading.decimal == ",":
        styles.append("decimal commas")
    if survey.units[FLAG] and not reading.unit:
        styles.append(f"{counted(survey.units[FLAG], 'number')} without a flag or footnote mark")
    if styles:
        yield f"read {listed(styles)}."
    padded = survey.padded.high > min(2, survey.widths.low)
    if padded and not saved and reading.name not in context.kinds:
        name = quoted(reading.name)
        yield f"read as numbers, though leading zeros suggest codes (--as {name}=category)."
    proven = proven_mark(survey, bool(saved))
    settled = (
        proven == saved.decimal if saved else proven or has_point_currency(survey, reading.unit)
    )
    if (marks["?,"] or marks["?."]) and not (context.decimal or settled):
        mark = "," if marks["?,"] else "."
        value = "1.234" if mark == reading.decimal else "1234"
        other = "comma" if reading.decimal == "." else "point"
        yield f"read a cell like 1{mark}234 as {value}; if not so, give --decimal {other}."


def _levels(reading: ColumnReading, survey: Survey, context: ReadContext) -> Iterator[str]:
    if reading.name in context.saved:
        return
    if "NA" in reading.literal and "NA" not in reading.missing:
        yield 'kept "NA" as a level; --missing NA makes it missing.'
    if reading.name in context.kinds:
        return
    name = quoted(reading.name)
    numbers = survey.units.total()
    if (long := has_long_labels(survey, context)) or has_uneven_padding(survey):
        cause = "a number would lose their last digits" if long else "leading zeros tell them apart"
        yield f"read as labels, because {cause}. --as {name}=number overrules that."
    elif survey.seasons == survey.filled > 0:
        yield f"took cells like 2011-12 for seasons; --as {name}=date makes them months."
    elif 2 * survey.possible > survey.filled:
        cause = "either day or month could come first"
        if mixes_orders(survey):
            cause = "some have the day first and some the month"
        yield f"left dates as text, because {cause}. --date-order dmy or mdy settles it."
    elif 2 * numbers > survey.filled and len(survey.numbers) > min(FEW, numbers / 2):
        units = [unit or "none" for unit, count in survey.units.most_common(4) if count]
        if len(units) > 1 and mostly_numbers(survey, numbers):
            yield f"left as text, because it mixes units ({', '.join(units)}). Use one."
        elif survey.words:
            yield (
                f"left as text, because of cells such as {quoted(min(survey.words))}."
                f" --as {name}=number makes those missing."
            )


def _describe_trouble(
    reading: ColumnReading, trouble: Trouble, found: Sightings, locate: Callable[[int], str]
) -> str:
    places: dict[str, list[str]] = {}
    for position, text in found.first:
        places.setdefault(text, []).append(locate(position))
    shown = "; ".join(f"{quoted(text)} on {', '.join(at)}" for text, at in places.items())
    if found.cells > SHOWN:
        shown += f" and {found.cells - SHOWN:,} more"
    cells = counted(found.cells, "cell")
    unit = "" if reading.unit in ("", ONES) else f" in {reading.unit}"
    wanted = "time" if reading.unit in DURATIONS else reading.kind + unit
    mark = "point" if reading.decimal == "," else "comma"
    sentences = {
        "marker": f"{cells} marked as missing: {shown}.",
        "unreadable": f"{cells} with no {wanted}, read as missing: {shown}.",
        "mark": f"read {cells} with a decimal {mark}, unlike the rest: {shown}. If the whole"
        f" column has them, give --decimal {mark}.",
        "bound": f"took the limit for the value in {cells}: {shown}.",
        "range": f"took the middle of the range in {cells}: {shown}.",
        "century": f"read two-digit years as {reading.first_year} to {reading.first_year + 99},"
        f" which may be a century off in {cells}: {shown}. Four digits settle it.",
        "total": f"kept {counted(found.cells, 'row')} that may be totals: {shown}.",
    }
    return sentences[trouble]
