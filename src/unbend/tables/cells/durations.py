"""Durations and times of day, in hours: 7:30  1:45 pm  1:29.799  2h 50m  1 days 02:00:00."""

import re
from dataclasses import dataclass

import numpy as np

from unbend.passes.blocks import Floats, Ints
from unbend.tables.cells.shapes import LONGEST, Characters, whole_numbers
from unbend.tables.cells.units import IN_HOURS, IN_MINUTES, IN_PARTS, SECONDS, unit_name

_FRACTION = r"(?:[.,]([0-9]{1,9}))?"
_CLOCK = re.compile(
    rf"(?i)(-?)(?:([0-9]{{1,5}}) days?,? \+?)?([0-9]{{1,6}}):([0-9]{{2}})(?::([0-9]{{2}}))?"
    rf"{_FRACTION} ?([ap]m)?"
)
_PART = re.compile(rf"(?i)([0-9]{{1,6}}){_FRACTION} ?([a-z]+\.?|$),? ?")
_ISO = re.compile(r"-?P(?:[0-9]+D)?T(?=[0-9])")


@dataclass(frozen=True)
class _Part:
    whole: tuple[int, int]
    fraction: tuple[int, int]
    seconds: int  # In one of it.
    below: float = np.inf


@dataclass(frozen=True)
class Duration:
    """Where the parts lie in every word of one shape. Unit `IN_HOURS` may yet be `IN_MINUTES`."""

    parts: tuple[_Part, ...]
    unit: str
    half_day: str = ""
    sign: int = 1

    def hours(self, characters: Characters, column_unit: str = "") -> Floats:
        total = np.zeros(len(characters))
        faster = 60 if (self.unit, column_unit) == (IN_HOURS, IN_MINUTES) else 1
        for part in self.parts:
            whole = whole_numbers(characters, part.whole)
            if part.seconds == 3600:
                whole = hours_of_day(whole, self.half_day)
            digits = part.fraction[1] - part.fraction[0]
            amount = whole + whole_numbers(characters, part.fraction) / 10**digits
            total += np.where(whole < part.below, amount, np.nan) / (3600 * faster / part.seconds)
        return self.sign * total


def hours_of_day(hours: Ints, half_day: str) -> Ints:
    return hours % 12 + 12 * (half_day.lower() == "pm") if half_day else hours


def parse_duration(word: str) -> Duration | None:
    """None for one part alone, such as 45m: that is a number with a unit."""
    if len(word) > LONGEST:
        return None
    return _clock(word) if ":" in word else _worded(word)


def _clock(word: str) -> Duration | None:
    if (found := _CLOCK.fullmatch(word)) is None:
        return None
    minus, days, _, _, seconds, fraction, half_day = found.groups()
    unit = IN_PARTS if days or seconds or half_day else IN_MINUTES if fraction else IN_HOURS
    spans = [found.span(group) for group in (3, 4, 5) if found[group]]
    sizes = (60, 1) if unit == IN_MINUTES else (3600, 60, 1)
    parts = [
        _Part(span, found.span(6) if span == spans[-1] else (0, 0), size, 60 if at else np.inf)
        for at, (span, size) in enumerate(zip(spans, sizes, strict=False))
    ]
    if days:  # In Python's "-1 day, 23:00:00" the sign is the days' alone.
        parts.append(_Part(found.span(2), (0, 0), -86400 if minus else 86400))
    return Duration(tuple(parts), unit, half_day or "", -1 if minus and not days else 1)


def _worded(word: str) -> Duration | None:
    iso = _ISO.match(word) is not None
    if iso:
        word = word.replace("T", " ", 1)
    at = len(word) - len(word.lstrip("-P " if iso else "-"))
    parts: list[_Part] = []
    while found := _PART.match(word, at):
        last = parts[-1].seconds if parts else np.inf
        # 1h30 leaves the minutes unnamed.
        size = SECONDS.get(unit_name(found[3])) if found[3] else 60 if last == 3600 else None
        if size is None or size >= last:
            return None
        parts.append(_Part(found.span(1), found.span(2), size, np.inf if found[3] else 60))
        at = found.end()
    if at < len(word) or len(parts) < 2 - iso:
        return None
    return Duration(tuple(parts), IN_PARTS, sign=-1 if word[0] == "-" else 1)
