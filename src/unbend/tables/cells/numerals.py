"""Numbers as people type them: 1.234,5  $1,200  (35)  12%  51,000 mi.  1'000.-  55+."""

import re
from typing import NamedTuple

import numpy as np

from unbend.passes.blocks import Floats
from unbend.tables.cells.shapes import LONGEST, Characters, read_digits
from unbend.tables.cells.units import (
    CURRENCY,
    DURATIONS,
    FLAG,
    IN_MINUTES,
    MULTIPLIERS,
    ONES,
    SECONDS,
    is_currency,
    is_known_unit,
    unit_name,
)
from unbend.tables.table import ColumnReading

_WORD = r"(?:[^\W\d_]|[%‰°℃℉㎡])(?:[^\W\d_]|[./°])*"
_NUMERAL = re.compile(
    rf"'?(?P<before>[-+(]?) *(?P<money>{CURRENCY}|%)? *(?P<inside>[-+(]?)"
    r"(?P<body>[0-9](?:[0-9.,' ]*[0-9])?|[.,][0-9]+)(?P<exponent>(?:[eE][-+]?|D[-+])[0-9]+)?"
    r"(?:[.,/]-+|\.)?(?P<early>[-)]?)"
    rf"(?P<gap> *)(?P<unit>{CURRENCY}|/? ?{_WORD}(?: {_WORD})?)? *(?P<late>[-)]?)"
    r"(?P<footnote>(?:\[\w{1,2}\])+|(?<=\.[0-9])[*#]+|(?<=\.[0-9]{2})[*#]+)?"
)
_FLAGS = re.compile(r"b?d?e?p?u?|[fr]")  # Eurostat's: break, estimated, provisional and so on.
_SIGNS = {"": 1, "+": 1, "-": -1, "()": -1}
_THREE_DIGITS = re.compile(r"[.,][0-9]{3}(?![0-9])")
_BOUND = re.compile(r"^(?:[<>]=?|[≤≥]) ?|(?<=[\w%]) ?(?:\+(?=$| [^\W\d])|or (?:more|less)$)")
_DASH = re.compile(r"(?<=[\w%]) ?(?:-| to ) ?")


def _body(mark: str, other: str) -> re.Pattern[str]:
    grouped = "|".join(rf"[1-9]\d{{0,2}}(?:[{sign}]\d{{3}})+" for sign in (other, " ", "'"))
    indian = r"[1-9]\d?(?:,\d\d)+,\d{3}"
    chinese = r"[1-9]\d{0,3}(?:,\d{4}){2,}"
    asian = f"|{indian}|{chinese}" if mark == "." else ""
    return re.compile(rf"(?:\d*|{grouped}{asian})(?:[{mark}]\d+)?")


_BODIES = {".": _body(".", ","), ",": _body(",", ".")}


class Numeral(NamedTuple):
    """Where the parts of a number lie in every word of one shape."""

    body: str
    start: int
    marks: str  # The decimal marks under which the body is well formed.
    exponent: range
    power: int  # From a multiplier, as in $1.2M.
    sign: int
    unit: str
    open_ended: bool  # 50- is an accountant's negative, or a band of ages.
    bound: bool  # As in 55+ or <0.5.
    evidence: str  # The decimal mark that it proves; "?," or "?." for 1,234 or 1.234; else empty.
    explains: bool  # Whether it proves what a mark before three digits is, as 0,125 and 1.234,5 do.

    def values(self, characters: Characters, reading: ColumnReading) -> Floats:
        """The reading's decimal mark settles only what the shape leaves open."""
        mark = reading.decimal if reading.decimal in self.marks else self.marks
        power = MULTIPLIERS.get(self.unit, 0) if reading.unit == ONES else self.power
        places = list(enumerate(self.body, self.start))
        digits = [at for at, sign in places if sign.isdigit()]
        if len(digits) <= 15 and not self.exponent:  # Both factors are exact: one rounding.
            power -= len(self.body.partition(mark)[2])
            whole = self.sign * read_digits(characters, digits).astype(float)
            values = whole * 10.0**power if power >= 0 else whole / 10.0**-power
        else:
            kept = [at for at, sign in places if sign.isdigit() or sign == mark]
            text = characters[:, [*kept, *self.exponent]].astype(np.uint8, order="C")
            text[text == ord(",")] = ord(".")
            text[text == ord("D")] = ord("e")  # Fortran's exponent.
            numerals = text.view(f"S{text.shape[1]}").ravel()
            values = self.sign * 10.0**power * numerals.astype(float)
        if reading.unit in DURATIONS:
            seconds = SECONDS.get(self.unit, 1 if reading.unit == IN_MINUTES else 3600)
            return values / (3600 / seconds)
        return values


class Range(NamedTuple):
    """2100 - 2850, which among numbers stands for its middle."""

    low: Numeral
    high: Numeral
    unit: str

    def values(self, characters: Characters, reading: ColumnReading) -> Floats:
        low = self.low._replace(unit=self.unit).values(characters, reading)
        high = self.high.values(characters, reading)
        return np.where(low < high, (low + high) / 2, np.nan)


def parse_range(word: str) -> Range | None:
    if len(word) > LONGEST or (dash := _DASH.search(word)) is None:
        return None
    low = _exact(word[: dash.start()])
    high = _exact(word, dash.end())
    if not (low and high) or low.power != high.power or len({low.unit, high.unit} - {""}) > 1:
        return None
    return Range(low, high, low.unit or high.unit)


def parse_numeral(word: str) -> Numeral | None:
    if len(word) > LONGEST:
        return None
    # Spaces in place of the sign keep the digits where they are.
    blanked, signs = _BOUND.subn(lambda sign: " " * len(sign[0]), word, 1)
    return _exact(blanked.rstrip(), len(blanked) - len(blanked.lstrip()), bound=signs > 0)


def _exact(word: str, start: int = 0, *, bound: bool = False) -> Numeral | None:
    found = _NUMERAL.fullmatch(word, start)
    if found is None:
        return None
    sign = _SIGNS.get("".join(found.group("before", "inside", "early", "late")))
    body = found["body"]
    marks = "".join(mark for mark, pattern in _BODIES.items() if pattern.fullmatch(body))
    money = found["money"] or ""
    unit = found["unit"] or ""
    power = 0
    if money and unit.lower() in MULTIPLIERS and not found["exponent"]:
        power = MULTIPLIERS[unit.lower()]
        unit = ""
    elif money and is_currency(unit):  # As in $5 USD.
        money = ""
    rate = bool(money) and unit.startswith("/")  # As in $1,200/mo.
    if sign is None or not marks or (unit and not (found["gap"] or rate or is_known_unit(unit))):
        return None
    if not money and (_FLAGS.fullmatch(unit) if unit else found["footnote"]):
        unit = FLAG
    unit = " ".join(unit_name(part) for part in (money, unit) if part)
    proves = len(marks) == 1
    return Numeral(
        body,
        found.start("body"),
        marks,
        range(*found.span("exponent")),
        power,
        sign,
        unit,
        open_ended=found["early"] == "-",
        bound=bound,
        evidence=marks if proves else next((f"?{mark}" for mark in ".," if mark in body), ""),
        explains=proves and _THREE_DIGITS.search(body) is not None,
    )
