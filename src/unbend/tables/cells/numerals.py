"""Numbers as people type them: 1.234,5  $1,200  (35)  12%  51,000 mi.  1'000.-  7:30."""

import re
from dataclasses import dataclass

import numpy as np

from unbend.passes.blocks import Floats
from unbend.tables.cells.shapes import Characters, whole_numbers
from unbend.tables.cells.units import (
    CURRENCY,
    FLAG,
    MULTIPLIERS,
    is_currency,
    is_known_unit,
    unit_name,
)

_LONGEST = 60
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
_CLOCK = re.compile(r"([0-9]{1,3}):([0-9]{2})(?::([0-9]{2}))? ?([ap]m)?", re.IGNORECASE)


def _body(mark: str, other: str) -> re.Pattern[str]:
    grouped = "|".join(rf"[1-9]\d{{0,2}}(?:[{sign}]\d{{3}})+" for sign in (other, " ", "'"))
    indian, chinese = r"[1-9]\d?(?:,\d\d)+,\d{3}", r"[1-9]\d{0,3}(?:,\d{4}){2,}"
    asian = f"|{indian}|{chinese}" if mark == "." else ""
    return re.compile(rf"(?:\d*|{grouped}{asian})(?:[{mark}]\d+)?")


_BODIES = {".": _body(".", ","), ",": _body(",", ".")}


@dataclass(frozen=True)
class Numeral:
    """Where the parts of a number lie in every word of one shape."""

    body: str
    start: int
    marks: str  # The decimal marks under which the body is well formed.
    exponent: tuple[int, int]
    power: int  # From a multiplier, as in $1.2M.
    sign: int
    unit: str
    open_ended: bool  # 50- is an accountant's negative, or a band of ages.

    @property
    def evidence(self) -> str:
        """The decimal mark that this proves; "?," or "?." for 1,234 or 1.234; else empty."""
        if len(self.marks) == 1:
            return self.marks
        return next((f"?{mark}" for mark in ".," if mark in self.body), "")

    @property
    def explains(self) -> bool:
        """Whether it proves what a mark before three digits is, as 0,125 and 1.234,5 do."""
        return len(self.marks) == 1 and _THREE_DIGITS.search(self.body) is not None

    def values(self, characters: Characters, decimal: str) -> Floats:
        """`decimal` settles only what the shape leaves open."""
        mark = decimal if decimal in self.marks else self.marks
        kept = [self.start + at for at, c in enumerate(self.body) if c.isdigit() or c == mark]
        text = characters[:, [*kept, *range(*self.exponent)]].astype(np.uint8, order="C")
        text[text == ord(",")] = ord(".")
        text[text == ord("D")] = ord("e")  # Fortran's exponent.
        numerals = text.view(f"S{text.shape[1]}").ravel()
        if self.power:  # Not a product, which would round twice.
            numerals = np.strings.add(numerals, f"e{self.power}".encode())
        return self.sign * numerals.astype(np.float64)


@dataclass(frozen=True)
class Clock:
    """A time of day or a duration, in hours. With two parts it may be in minutes: another unit."""

    spans: tuple[tuple[int, int], ...]
    half_day: str
    unit: str
    evidence: str = ""
    explains: bool = False
    open_ended: bool = False

    def values(self, characters: Characters, decimal: str) -> Floats:
        hours, minutes, seconds = (whole_numbers(characters, span) for span in self.spans)
        total = hours_of_day(hours, self.half_day) + minutes / 60 + seconds / 3600
        return np.where((minutes < 60) & (seconds < 60), total, np.nan)


def hours_of_day(hours: np.ndarray, half_day: str) -> np.ndarray:
    return hours % 12 + 12 * (half_day.lower() == "pm") if half_day else hours


def parse_numeral(word: str) -> Numeral | Clock | None:
    if len(word) > _LONGEST:
        return None
    if ":" in word and (clock := _CLOCK.fullmatch(word)):
        spans = tuple(clock.span(part) for part in (1, 2, 3))
        return Clock(spans, clock[4] or "", "h:mm:ss" if clock[3] else "h:mm")
    found = _NUMERAL.fullmatch(word)
    if found is None:
        return None
    sign = _SIGNS.get("".join(found.group("before", "inside", "early", "late")))
    marks = "".join(mark for mark, body in _BODIES.items() if body.fullmatch(found["body"]))
    money, unit, power = found["money"] or "", found["unit"] or "", 0
    if money and unit.lower() in MULTIPLIERS and not found["exponent"]:
        unit, power = "", MULTIPLIERS[unit.lower()]
    elif money and is_currency(unit):  # As in $5 USD.
        money = ""
    rate = bool(money) and unit.startswith("/")  # As in $1,200/mo.
    if sign is None or not marks or (unit and not (found["gap"] or rate or is_known_unit(unit))):
        return None
    if not money and (_FLAGS.fullmatch(unit) if unit else found["footnote"]):
        unit = FLAG
    unit = " ".join(unit_name(part) for part in (money, unit) if part)
    start, exponent = found.start("body"), found.span("exponent")
    return Numeral(found["body"], start, marks, exponent, power, sign, unit, found["early"] == "-")
