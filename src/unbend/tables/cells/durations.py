"""Durations and times of day, in hours: 7:30  1:45 pm  1:29.799  2h 50m  1 days 02:00:00."""

import re
from typing import NamedTuple

import numpy as np

from unbend.passes.blocks import Floats, Ints
from unbend.tables.cells.shapes import LONGEST, Characters, read_digits
from unbend.tables.cells.units import IN_HOURS, IN_MINUTES, IN_PARTS, SECONDS, unit_name
from unbend.tables.table import ColumnReading

_FRACTION = r"(?:[.,]([0-9]{1,9}))?"
_CLOCK = re.compile(
    rf"(?i)(-?)(?:([0-9]{{1,5}}) days?,? \+?)?([0-9]{{1,6}}):([0-9]{{2}})(?::([0-9]{{2}}))?"
    rf"{_FRACTION} ?([ap]m)?"
)
_PART = re.compile(rf"(?i)([0-9]{{1,6}}){_FRACTION} ?([a-z]+\.?|$),? ?")
_ISO = re.compile(r"-?P(?:[0-9]+D)?T(?=[0-9])")


class _Part(NamedTuple):
    whole: range
    fraction: range
    seconds: int  # In one of it.
    below: float = np.inf


class Duration(NamedTuple):
    """Where the parts lie in every word of one shape. Unit `IN_HOURS` may yet be `IN_MINUTES`."""

    parts: list[_Part]
    unit: str
    half_day: str = ""
    sign: int = 1

    def values(self, characters: Characters, reading: ColumnReading) -> Floats:
        in_minutes = self.unit == IN_HOURS and reading.unit == IN_MINUTES
        return self.hours(characters, 60 if in_minutes else 1)

    def hours(self, characters: Characters, faster: int = 1) -> Floats:
        total = np.zeros(len(characters))
        for part in self.parts:
            whole = read_digits(characters, part.whole)
            if part.seconds == 3600:
                whole = hours_of_day(whole, self.half_day)
            amount = whole + read_digits(characters, part.fraction) / 10 ** len(part.fraction)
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
    places = [range(*span) for span in found.regs]
    sizes = (60, 1) if unit == IN_MINUTES else (3600, 60, 1)
    parts = [
        _Part(places[group], range(0), size, np.inf if group == 3 else 60)
        for group, size in enumerate(sizes, 3)
        if found[group]
    ]
    parts[-1] = parts[-1]._replace(fraction=places[6])
    if days:  # In Python's "-1 day, 23:00:00" the sign is the days' alone.
        parts.append(_Part(places[2], range(0), -86400 if minus else 86400))
    return Duration(parts, unit, half_day or "", -1 if minus and not days else 1)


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
        places = [range(*span) for span in found.regs]
        parts.append(_Part(places[1], places[2], size, np.inf if found[3] else 60))
        at = found.end()
    if at < len(word) or len(parts) < 2 - iso:
        return None
    return Duration(parts, IN_PARTS, sign=-1 if word[0] == "-" else 1)
