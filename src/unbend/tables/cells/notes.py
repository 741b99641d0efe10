"""What reading did to a column, or could not settle, in sentences."""

from collections.abc import Callable, Iterator

from unbend.tables.cells.decide import (
    Wishes,
    has_long_labels,
    has_point_currency,
    has_uneven_padding,
    mostly_numbers,
    proven_mark,
)
from unbend.tables.cells.decide_dates import mixes_orders, proven_order
from unbend.tables.cells.findings import Findings, Sightings
from unbend.tables.cells.survey import FEW, Survey
from unbend.tables.cells.units import DURATIONS, FLAG, IN_HOURS, IN_MINUTES, ONES, may_be_left_off
from unbend.tables.table import ColumnReading
from unbend.tables.wording import counted, listed, quoted

_ORDERS = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}


def describe_reading(reading: ColumnReading, survey: Survey, wishes: Wishes) -> Iterator[str]:
    name = quoted(reading.name)
    if reading.kind == "number":
        yield from _numbers(name, reading, survey, wishes)
    elif reading.kind == "date":
        yield from _dates(name, reading, survey, wishes)
    elif reading.kind == "category" and reading.name not in wishes.saved:
        if "NA" in reading.literal and "NA" not in reading.missing:
            yield f'{name}: kept "NA" as a level; --missing NA makes it missing.'
        if reading.name not in wishes.kinds:
            yield from _left_as_text(name, survey, wishes)


def _dates(name: str, reading: ColumnReading, survey: Survey, wishes: Wishes) -> Iterator[str]:
    if reading.date_order:
        sure = wishes.date_order or proven_order(survey) or reading.name in wishes.saved
        doubt = "" if sure else " The other order is possible; --date-order settles it."
        yield f"{name}: read dates with the {_ORDERS[reading.date_order]}.{doubt}"
    if reading.swapped:
        yield (
            f"{name}: changed day and month back in {counted(survey.dates, 'date')} that a"
            f" spreadsheet seems to have swapped; --as {name}=date takes them as they are."
        )
    named = sorted(zone for zone in survey.zones if isinstance(zone, str))
    if reading.utc and survey.zones - {0, *named}:
        yield f"{name}: moved times to UTC, because their offsets differ."
    if named and len(survey.zones) > 1:
        yield (
            f"{name}: took times in {listed(named)} as written. Offsets such as -05:00 would put"
            " them on one clock."
        )


def _numbers(name: str, reading: ColumnReading, survey: Survey, wishes: Wishes) -> Iterator[str]:
    marks, styles = survey.marks, []
    if reading.unit in DURATIONS:
        meant = "minutes and seconds" if reading.unit == IN_MINUTES else "hours and minutes"
        styles.append("times as hours")
        styles[-1] += f", taking a cell like 12:30 for {meant}" if survey.units[IN_HOURS] else ""
        if reading.unit == IN_MINUTES and survey.units[""]:
            styles.append("a bare number as seconds")
    elif reading.unit == ONES:
        styles.append("k as thousands, M as millions and B as billions")
    elif reading.unit and survey.units[reading.unit]:
        styles.append(f"numbers in {reading.unit}")
    elif (saved := wishes.saved.get(reading.name)) and not may_be_left_off(saved.unit):
        unit = " hours" if saved.unit in DURATIONS else saved.unit
        styles.append(f"a number like 12 as 12{unit}, the unit in training")
    if marks[","] and reading.decimal == ",":
        styles.append("decimal commas")
    if survey.units[FLAG] and not reading.unit:
        styles.append(f"{counted(survey.units[FLAG], 'number')} without a flag or footnote mark")
    if styles:
        yield f"{name}: read {listed(styles)}."
    spelling = survey.spelling
    padded = spelling.widest > min(2, spelling.narrowest)
    if padded and reading.name not in (*wishes.kinds, *wishes.saved):
        yield f"{name}: read as numbers, though leading zeros suggest codes (--as {name}=category)."
    if saved := wishes.saved.get(reading.name):
        proven = proven_mark(survey, saved=True) == saved.decimal
    else:
        proven = bool(proven_mark(survey, saved=False)) or has_point_currency(survey, reading.unit)
    settled = wishes.decimal or proven
    if (marks["?,"] or marks["?."]) and not settled:
        mark = "," if marks["?,"] else "."
        value = "1.234" if mark == reading.decimal else "1234"
        other = "comma" if reading.decimal == "." else "point"
        yield f"{name}: read a cell like 1{mark}234 as {value}; if not so, give --decimal {other}."


def _left_as_text(name: str, survey: Survey, wishes: Wishes) -> Iterator[str]:
    numbers = survey.units.total()
    if (long := has_long_labels(survey, wishes)) or has_uneven_padding(survey):
        cause = "a number would lose their last digits" if long else "leading zeros tell them apart"
        yield f"{name}: read as labels, because {cause}. --as {name}=number overrules that."
    elif survey.seasons == survey.filled > 0:
        yield f"{name}: took cells like 2011-12 for seasons; --as {name}=date makes them months."
    elif 2 * survey.possible > survey.filled:
        cause = "either day or month could come first"
        if mixes_orders(survey):
            cause = "some have the day first and some the month"
        yield f"{name}: left dates as text, because {cause}. --date-order dmy or mdy settles it."
    elif 2 * numbers > survey.filled and len(survey.numbers) > min(FEW, numbers / 2):
        units = [unit or "none" for unit, count in survey.units.most_common(4) if count]
        if len(units) > 1 and mostly_numbers(survey, numbers):
            yield f"{name}: left as text, because it mixes units ({', '.join(units)}). Use one."
        elif survey.words:
            yield (
                f"{name}: left as text, because of cells such as {quoted(min(survey.words))}."
                f" --as {name}=number makes those missing."
            )


def describe_findings(
    reading: ColumnReading, findings: Findings, locate: Callable[[int], str]
) -> Iterator[str]:
    def shown(sightings: Sightings) -> str:
        places: dict[str, list[str]] = {}
        for position, text in sightings.first:
            places.setdefault(text, []).append(locate(position))
        rest = sightings.count - len(sightings.first)
        cells = "; ".join(f"{quoted(text)} on {', '.join(at)}" for text, at in places.items())
        return f"{cells} and {rest:,} more" if rest else cells

    name = quoted(reading.name)
    if found := findings.get("marker"):
        yield f"{name}: {counted(found.count, 'cell')} marked as missing: {shown(found)}."
    if found := findings.get("unreadable"):
        unit = "" if reading.unit in ("", ONES) else f" in {reading.unit}"
        wanted = "time" if reading.unit in DURATIONS else reading.kind + unit
        cells = counted(found.count, "cell")
        yield f"{name}: {cells} with no {wanted}, read as missing: {shown(found)}."
    if found := findings.get("mark"):
        mark = "point" if reading.decimal == "," else "comma"
        yield (
            f"{name}: read {counted(found.count, 'cell')} with a decimal {mark}, unlike the rest:"
            f" {shown(found)}. If the whole column has them, give --decimal {mark}."
        )
    if found := findings.get("bound"):
        cells = counted(found.count, "cell")
        yield f"{name}: took the limit for the value in {cells}: {shown(found)}."
    if found := findings.get("range"):
        cells = counted(found.count, "cell")
        yield f"{name}: took the middle of the range in {cells}: {shown(found)}."
    if found := findings.get("century"):
        yield (
            f"{name}: read two-digit years as {reading.first_year} to {reading.first_year + 99},"
            f" which may be a century off in {counted(found.count, 'cell')}: {shown(found)}. Four"
            " digits settle it."
        )
    if found := findings.get("total"):
        yield f"{name}: kept {counted(found.count, 'row')} that may be totals: {shown(found)}."
