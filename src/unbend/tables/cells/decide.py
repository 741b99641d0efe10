"""One reading for each column, from its survey and what the other columns show of the table."""

import re
from collections.abc import Collection, Mapping
from typing import Any

from unbend.options import Kind
from unbend.tables.cells.dates import first_year_of_births
from unbend.tables.cells.survey import FEW, Survey
from unbend.tables.cells.units import (
    DURATIONS,
    FLAG,
    IN_HOURS,
    IN_MINUTES,
    IN_PARTS,
    MULTIPLIERS,
    ONES,
    SECONDS,
    is_currency,
    suits,
)
from unbend.tables.cells.zones import find_zone, is_named, offset_name
from unbend.tables.context import ReadContext
from unbend.tables.table import ColumnReading

_POINT_CURRENCIES = ("$", "£", "₹", "¥")
_STRAY_SHARE = 0.1
_CODE = re.compile(r"[0-9]+[A-Za-z]|[A-Za-z][0-9]+")
_NUMBERED_LEVEL = re.compile(rf"{_CODE.pattern}|[0-9]+ ?more")
_REGION_CODE = re.compile(r"(?!(NO|OK|YES)$)[A-Z]{2,5}")
_BIRTH = re.compile(r"(?i)birth|born|(?<![a-z])dob(?![a-z])|gebur|naiss|nacim|nasc")


def decide(surveys: Mapping[str, Survey], context: ReadContext) -> dict[str, ColumnReading]:
    kinds = {name: _kind(name, survey, context) for name, survey in surveys.items()}
    numeric = {name: surveys[name] for name, kind in kinds.items() if kind == "number"}
    proofs = {
        name: (mark, survey.marks[mark])
        for name, survey in numeric.items()
        if (mark := proven_mark(survey, name in context.saved))
    }
    orders = {proven_order(survey) for survey in surveys.values()} - {""}
    shared_order = orders.pop() if len(orders) == 1 else ""
    among_numbers = any("NA" in s.markers and s.filled for s in numeric.values())
    # Where empty cells stand for missing numbers and NA never does, NA in a category is a word.
    blanks_only = any(s.blanks and s.filled for s in numeric.values()) and not among_numbers
    na = "" if context.style.na == "level" and among_numbers else context.style.na
    readings = {}
    for name, survey in surveys.items():
        kind = kinds[name]
        saved = context.saved.get(name)
        details: dict[str, Any] = {}
        if kind == "date":
            details = _read_dates(name, survey, shared_order, context)
            is_asked = saved or name in context.kinds
            if survey.unordered and not details["date_order"] and not is_asked:
                kind = "category"
                details = {}
        if kind == "number":
            details["unit"] = _unit(survey, saved)
            details["decimal"] = _decimal(name, survey, details["unit"], proofs, context)
        elif kind == "category":
            details["levels"] = saved.levels if saved else survey.levels
            details["literal"] = saved.literal if saved else _literal(survey, blanks_only, na)
        readings[name] = ColumnReading(name, kind, missing=context.missing.get(name, ()), **details)
    return readings


def _kind(name: str, survey: Survey, context: ReadContext) -> Kind:
    if name in context.saved:
        return context.saved[name].kind
    if kind := context.kinds.get(name) or survey.declared:
        return kind
    if not survey.filled:
        return "number" if survey.is_empty else "category"
    if has_long_labels(survey, context) or has_uneven_padding(survey):
        return "category"
    if context.style.typed and survey.codes == survey.filled and not survey.markers:
        repeating = len(survey.numbers) <= min(FEW, survey.codes / 2)
        return "category" if survey.padded.high > 2 or repeating else "number"
    if survey.seasons == survey.filled:
        return "category"
    dates = survey.dates.count + survey.possible
    if dates and _are_few(survey.filled - dates, survey.filled, _STRAY_SHARE):
        return "date"
    worded = survey.texts or survey.bounds
    if context.as_written and worded and len(survey.numbers) <= min(FEW, survey.filled / 3):
        return "category"
    return "number" if mostly_numbers(survey, _main_unit(survey)[1]) else "category"


def has_long_labels(survey: Survey, context: ReadContext) -> bool:
    """A formula can make no use of levels that never repeat, so there such a column is numbers."""
    if context.as_written and 10 * survey.tied < survey.long:
        return False
    return not _are_few(survey.long, survey.filled, 0.02)


def has_uneven_padding(survey: Survey) -> bool:
    """Whether leading zeros tell codes apart, as in 0117 and 117, and do not just fill a width."""
    uneven = survey.widths.low < survey.padded.high
    return uneven and not _are_few(survey.padded.count, survey.filled, 0.02)


def mostly_numbers(survey: Survey, numbers: int) -> bool:
    """Whether what is not among `numbers` is stray text, rather than levels such as "3+"."""
    if survey.bounds and len(survey.numbers) <= FEW:
        if survey.bounds > 1:
            return False
        numbers -= 1
    strays = survey.filled - numbers
    if survey.open_ended == numbers:
        return False
    if not strays:
        return True
    levels = any(n > 1 and _NUMBERED_LEVEL.fullmatch(word) for word, n in survey.words.items())
    if levels and (len(survey.numbers) <= FEW or all(map(_CODE.fullmatch, survey.words))):
        return False
    if len(survey.numbers) <= min(FEW, numbers / 2):
        return _are_few(strays, survey.filled, 0.01)
    stock_phrases = strays == survey.texts < numbers and len(survey.words) <= 3  # As in "ask".
    return _are_few(strays, survey.filled, _STRAY_SHARE) or (
        stock_phrases and len(survey.numbers) > FEW
    )


def _are_few(strays: int, cells: int, share: float) -> bool:
    """Up to that share of all `cells`, or one among at least three others."""
    return strays <= max(cells - strays >= 3, share * cells)


def _unit(survey: Survey, saved: ColumnReading | None) -> str:
    own = _main_unit(survey)[0]
    if saved is None or (not saved.unit and (own == ONES or is_currency(own))):
        return own
    if saved.unit == IN_PARTS and own == IN_MINUTES:
        return own
    if saved.unit == IN_MINUTES and _largest_bare(survey) > 10:
        return saved.unit  # 59.8 is in seconds, as it was beside 1:01.2.
    return saved.unit if any(survey.units) else ""  # Bare numbers are taken to be in the old unit.


def _main_unit(survey: Survey) -> tuple[str, int]:
    """The column's unit, and how many of its numbers are in it."""
    bare = survey.units[""]
    named = {unit: count for unit, count in survey.units.items() if unit}
    if not named:
        return "", bare
    unit = max(named, key=lambda unit: (named[unit], unit))
    # A bare number is like 950 beside 1.2k, and not like 45 beside 60k.
    thousands = unit == "k" and _largest_bare(survey) >= 300
    if unit in DURATIONS or (unit in SECONDS and _mixes(named, SECONDS, DURATIONS)):
        unit = _duration_unit(survey)
    elif thousands or (unit in MULTIPLIERS and _mixes(named, MULTIPLIERS)):
        unit = ONES
    count = sum(count for own, count in named.items() if suits(own, unit))
    # Accounts put the sign on the first amount only. Elsewhere a lone one is a stray.
    signed = unit == survey.first_unit or bare < 10 or not _are_few(count, count + bare, 0.01)
    shared = is_currency(unit) or unit in (ONES, IN_MINUTES)
    if unit == FLAG or not (count >= bare or (shared and signed)):
        return "", bare + named.get(FLAG, 0)
    return unit, count + bare if suits("", unit) else count


def _mixes(units: Collection[str], sizes: Mapping[str, int], others: Collection[str] = ()) -> bool:
    return len({sizes.get(unit) for unit in units if unit in sizes or unit in others}) > 1


def _largest_bare(survey: Survey) -> float:
    return max((n for n in survey.numbers if isinstance(n, float)), default=0)


def _duration_unit(survey: Survey) -> str:
    """58:30 is in minutes if, as hours, it would pass every cell such as 1:02:04."""
    clocks = survey.clocks
    if IN_MINUTES in clocks:
        return IN_MINUTES
    if IN_HOURS not in clocks or IN_PARTS not in clocks:
        return IN_HOURS if IN_HOURS in clocks else IN_PARTS
    long = clocks[IN_PARTS]
    longest_short = clocks[IN_HOURS].high
    passes = long.high < longest_short and (long.low < 2 or longest_short >= 24)
    return IN_MINUTES if passes else IN_HOURS


def proven_mark(survey: Survey, saved: bool) -> str:
    """The decimal mark that cells show, unless they may be slips among many such as 1,234."""
    if not (marks := survey.marks):
        return ""
    mark = "," if marks[","] > marks["."] else "."
    if marks[f"!{mark}"] or not _outnumbered(marks[mark], survey, saved):
        return mark
    return ""


def _outnumbered(proofs: int, survey: Survey, saved: bool) -> bool:
    doubtful = survey.marks["?."] + survey.marks["?,"]
    return 50 * proofs <= doubtful or (proofs == 1 and doubtful >= (2 if saved else 20))


def has_point_currency(survey: Survey, unit: str) -> bool:
    """Whether the sign settles $1,234. It does not settle $1.234: pesos have that sign too."""
    return unit.partition(" ")[0] in _POINT_CURRENCIES and not survey.marks["?."]


def _decimal(
    name: str, survey: Survey, unit: str, proofs: dict[str, tuple[str, int]], context: ReadContext
) -> str:
    """`proofs` has the mark that each column proves, and in how many cells."""
    saved = context.saved.get(name)
    if context.decimal or name in proofs:
        return context.decimal or proofs[name][0]
    if not saved and has_point_currency(survey, unit):
        return "."
    marks = {
        other: mark
        for other, (mark, cells) in proofs.items()
        if cells > 2 or not _outnumbered(cells, survey, bool(saved))
    }
    if saved:  # New rows may come from a computer that is set up for another country.
        before = context.saved
        changed = (
            m for other, m in marks.items() if other in before and m != before[other].decimal
        )
        return next(changed, saved.decimal)
    if marks:
        return max(",.", key=list(marks.values()).count)
    if is_currency(sign := unit.partition(" ")[0]):  # Prices seldom have three decimals.
        grouped = survey.marks["?."] and (context.style.semicolons or sign not in _POINT_CURRENCIES)
        return "," if grouped else "."
    return "," if context.style.semicolons and survey.marks["?,"] else "."


def _literal(survey: Survey, blanks_only: bool, na: str) -> tuple[str, ...]:
    """The usual missing markers that are levels of this column."""
    literal = []
    if "NA" in survey.markers and na != "missing":
        codes = [word for word in survey.words if _REGION_CODE.fullmatch(word)]
        regions = len(codes) > 0.8 * len(survey.words) and any(len(code) == 2 for code in codes)
        if (regions and len(codes) >= 2) or blanks_only or survey.blanks or na == "level":
            literal.append("NA")
    if "+" in survey.words:
        literal += sorted(word for word in survey.markers if set(word) == {"-"})
    return tuple(literal)


def _most_valid(survey: Survey) -> int:
    return max((calendar.count for calendar in survey.calendars.values()), default=0)


def _possible_orders(survey: Survey) -> list[str]:
    """The orders that make the most cells dates. The year comes first only on good evidence."""
    most = _most_valid(survey)
    spans = {order: days.span for order, days in survey.calendars.items() if days.count == most}
    if "ymd" in spans and len(spans) > 1:
        year_first = spans.pop("ymd")
        if most > FEW and 3 * year_first < min(spans.values()):
            return ["ymd"]
    return list(spans)


def mixes_orders(survey: Survey) -> bool:
    """Whether some dates can only be day first, and others only month first."""
    valid = _most_valid(survey)
    return survey.possible - valid > max(valid >= 3, valid / 1000)


def proven_order(survey: Survey) -> str:
    orders = _possible_orders(survey) if survey.unordered else []
    return orders[0] if len(orders) == 1 and not mixes_orders(survey) else ""


def _choose_order(survey: Survey, saved: str, shared: str) -> str:
    """`saved` is a model's order, and `shared` the one that the table's other dates prove."""
    if mixes_orders(survey):
        return ""
    calendars = survey.calendars
    if saved in calendars and calendars[saved].count == _most_valid(survey):
        return saved
    orders = _possible_orders(survey)
    if len(orders) <= 1:
        return orders[0] if orders else "dmy"  # With no real date, any order will do.
    if shared in orders:
        return shared
    monthly = (o for o in orders if o not in survey.mid_month and calendars[o].span > 366)
    return next(monthly, "dmy" if survey.dotted else "")


def _read_dates(name: str, survey: Survey, shared: str, context: ReadContext) -> dict[str, Any]:
    """The fields of a date's reading. `shared` is the order that the table's other dates prove."""
    saved = context.saved.get(name)
    order = context.date_order or _choose_order(survey, saved.date_order if saved else "", shared)
    fields = {
        "date_order": order if survey.unordered else "",
        "swapped": name not in context.kinds and _half_swapped(survey, order),
    }
    if saved:
        kept = "first_year", "utc", "zone", "code"
        return fields | {name: getattr(saved, name) for name in kept}
    if _BIRTH.search(name):
        years = {year for own, year in survey.short_years if own in (order, "")}
        fields["first_year"] = first_year_of_births(years)
    offsets = [zone for zone in survey.zones if isinstance(zone, int)]
    if len(offsets) == 1:
        return fields | {"utc": offsets == [0], "zone": offset_name(offsets[0])}
    if offsets and not context.as_written:  # People keep to the local clock when it changes.
        zone = find_zone(survey.spells)
        if is_named(zone) or name == context.time:
            return fields | {"zone": zone}
    return fields | {"utc": bool(offsets), "zone": survey.zone}


def _half_swapped(survey: Survey, order: str) -> bool:
    """A spreadsheet that expects the other order makes dates only of the cells with a day up to 12.

    It leaves the rest as text. So every date here could be swapped, and no text could.
    """
    text = survey.calendars.get(order)
    other = {"dmy": "mdy", "mdy": "dmy"}.get(order)
    if not (text and other) or other in survey.calendars:
        return False
    closer = (text + survey.swapped).span <= (text + survey.dates).span + 31
    swappable = survey.swapped.count
    return closer and swappable == survey.dates.count and min(swappable, text.count) >= 4
