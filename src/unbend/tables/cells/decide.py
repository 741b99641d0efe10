"""One reading for each column, from its survey and what the other columns show of the table."""

import re
from collections.abc import Collection, Mapping
from typing import Any

from unbend.options import Kind
from unbend.tables.cells.decide_dates import proven_order, read_dates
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
from unbend.tables.context import ReadContext
from unbend.tables.table import ColumnReading

_POINT_CURRENCIES = ("$", "£", "₹", "¥")
_STRAY_SHARE = 0.1
_CODE = re.compile(r"[0-9]+[A-Za-z]|[A-Za-z][0-9]+")
_NUMBERED_LEVEL = re.compile(rf"{_CODE.pattern}|[0-9]+ ?more")
_REGION_CODE = re.compile(r"(?!(NO|OK|YES)$)[A-Z]{2,5}")


def decide(surveys: Mapping[str, Survey], context: ReadContext) -> dict[str, ColumnReading]:
    kinds = {name: _kind(name, survey, context) for name, survey in surveys.items()}
    numeric = {name: surveys[name] for name, kind in kinds.items() if kind == "number"}
    proofs = {name: survey for name, survey in numeric.items() if _shown_mark(survey)}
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
            details = read_dates(name, survey, shared_order, context)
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
    if survey.codes == survey.filled and not survey.markers:
        repeating = len(survey.numbers) <= min(FEW, survey.codes / 2)
        return "category" if survey.padded.high > 2 or repeating else "number"
    if survey.seasons == survey.filled:
        return "category"
    dates = survey.dates.count + survey.possible
    if dates and _are_few(survey.filled - dates, dates, _STRAY_SHARE):
        return "date"
    worded = survey.texts or survey.bounds
    if context.as_written and worded and len(survey.numbers) <= min(FEW, survey.filled / 3):
        return "category"
    return "number" if mostly_numbers(survey, _main_unit(survey)[1]) else "category"


def has_long_labels(survey: Survey, context: ReadContext) -> bool:
    """A formula can make no use of levels that never repeat, so there such a column is numbers."""
    if context.as_written and 10 * survey.tied < survey.long:
        return False
    return not _are_few(survey.long, survey.filled - survey.long, 0.02)


def has_uneven_padding(survey: Survey) -> bool:
    """Whether leading zeros tell codes apart, as in 0117 and 117, and do not just fill a width."""
    padded = survey.padded.count
    uneven = survey.widths.low < survey.padded.high
    return uneven and not _are_few(padded, survey.filled - padded, 0.02)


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
        return _are_few(strays, numbers, 0.01)
    stock_phrases = strays == survey.texts < numbers and len(survey.words) <= 3  # As in "ask".
    return _are_few(strays, numbers, _STRAY_SHARE) or (stock_phrases and len(survey.numbers) > FEW)


def _are_few(strays: int, values: int, share: float) -> bool:
    return strays <= max(values >= 3, share * (strays + values))


def _unit(survey: Survey, saved: ColumnReading | None) -> str:
    own = _main_unit(survey)[0]
    if saved is None or (not saved.unit and (own == ONES or is_currency(own))):
        return own
    if saved.unit == IN_PARTS and own == IN_MINUTES:
        return own
    if saved.unit == IN_MINUTES and any(isinstance(n, float) and n > 10 for n in survey.numbers):
        return saved.unit  # 59.8 is in seconds, as it was beside 1:01.2.
    return saved.unit if any(survey.units) else ""  # Bare numbers are taken to be in the old unit.


def _main_unit(survey: Survey) -> tuple[str, int]:
    """The column's unit, and how many of its numbers are in it."""
    bare = survey.units[""]
    named = {unit: count for unit, count in survey.units.items() if unit}
    if not named:
        return "", bare
    unit = max(named, key=lambda unit: (named[unit], unit))
    if unit in DURATIONS or (unit in SECONDS and _mixes(named, SECONDS, DURATIONS)):
        unit = _duration_unit(survey)
    elif unit in MULTIPLIERS and (
        _mixes(named, MULTIPLIERS) or (unit == "k" and _is_large(survey))
    ):
        unit = ONES
    count = sum(count for own, count in named.items() if suits(own, unit))
    # Accounts put the sign on the first amount only. Elsewhere a lone one is a stray.
    signed = unit == survey.first_unit or bare < 10 or not _are_few(count, bare, 0.01)
    shared = is_currency(unit) or unit in (ONES, IN_MINUTES)
    if unit == FLAG or not (count >= bare or (shared and signed)):
        return "", bare + named.get(FLAG, 0)
    return unit, count + bare if suits("", unit) else count


def _mixes(units: Collection[str], sizes: Mapping[str, int], others: Collection[str] = ()) -> bool:
    return len({sizes.get(unit) for unit in units if unit in sizes or unit in others}) > 1


def _is_large(survey: Survey) -> bool:
    """Whether the bare numbers are like 950 beside 1.2k, and not like 45 beside 60k."""
    return any(isinstance(number, float) and number >= 300 for number in survey.numbers)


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


def _shown_mark(survey: Survey) -> str:
    """The decimal mark that the column's own cells show, if they show one."""
    points = survey.marks.get(".", 0)
    return "," if survey.marks.get(",", 0) > points else "." if points else ""


def proven_mark(survey: Survey, saved: bool) -> str:
    """The mark shown, unless only by what may be slips among many cells such as 1,234."""
    mark = _shown_mark(survey)
    if mark and not survey.marks[f"!{mark}"] and _outnumbered(survey.marks[mark], survey, saved):
        return ""
    return mark


def _outnumbered(proofs: int, survey: Survey, saved: bool) -> bool:
    doubtful = survey.marks["?."] + survey.marks["?,"]
    return 50 * proofs <= doubtful or (proofs == 1 and doubtful >= (2 if saved else 20))


def has_point_currency(survey: Survey, unit: str) -> bool:
    """Whether the sign settles $1,234. It does not settle $1.234: pesos have that sign too."""
    return unit.partition(" ")[0] in _POINT_CURRENCIES and not survey.marks["?."]


def _decimal(
    name: str, survey: Survey, unit: str, showing: Mapping[str, Survey], context: ReadContext
) -> str:
    saved = context.saved.get(name)
    if mark := context.decimal or proven_mark(survey, bool(saved)):
        return mark
    if not saved and has_point_currency(survey, unit):
        return "."
    proofs = {
        other: mark
        for other, shown in showing.items()
        if (mark := proven_mark(shown, other in context.saved))
        and (shown.marks[mark] > 2 or not _outnumbered(shown.marks[mark], survey, bool(saved)))
    }
    if saved:
        # New rows may come from a computer that is set up for another country.
        changed = (
            m for n, m in proofs.items() if n in context.saved and m != context.saved[n].decimal
        )
        return next(changed, saved.decimal)
    if proofs:
        return max(",.", key=list(proofs.values()).count)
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
