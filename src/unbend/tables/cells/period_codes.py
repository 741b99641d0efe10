"""Periods written as numbers, such as 202312. Each stands for its first day.

Reading one takes only arithmetic, so that exports can do it too.
"""

from typing import Any, Literal, get_args

import numpy as np

from unbend.passes.blocks import Floats

# Of two that fit a column, the earlier is likelier. "s" is a half year, and "t" a third of one.
# "ww" is ISO's week, and "uu" the epidemiologists', which starts on a Sunday.
PeriodCode = Literal[
    "yyyys", "yyyyt", "yyyyq", "yyyy.q", "yyyyqq", "yyyymm", "yyyy.mm", "yyyyww", "yyyyuu",
    "yyyy.ww", "yyyyddd", "yyyymmdd", "yyyymmddhh",
]  # fmt: skip
CODES: tuple[PeriodCode, ...] = get_args(PeriodCode)
_MONTHS_IN = {"s": 6, "t": 4, "q": 3, "m": 1}
_WEEK_START = {"w": 4, "u": 3}  # The first Monday of 1970, and the first Sunday.


def first_day(year: Any, month: Any) -> Any:
    """In days since 1970. The month may be the 13th."""
    early = np.where(month < 3, 1, 0)  # Years are counted from March, so a leap day comes last.
    year = year - early
    month = month + 12 * early - 3
    leaps = np.floor(year / 4) - np.floor(year / 100) + np.floor(year / 400)
    return 365 * year + leaps + np.floor((153 * month + 2) / 5) - 719468


def week_start(year: Any, week: Any, unit: str = "w") -> Any:
    """The first week is the one with 4 January."""
    start = _WEEK_START[unit]
    return start + 7 * (np.floor((first_day(year, 1) + 3 - start) / 7) + week - 1)


def decode(numbers: Any, code: PeriodCode) -> Any:
    """Days since 1970; NaN where a number names no such period."""
    digits = code[4:].lstrip(".")
    scaled = numbers * _scale(code)
    whole = np.floor(scaled + 0.5)
    year, part = _split(whole, 10 ** len(digits))
    if digits.startswith("mmdd"):
        part, hour = _split(part, 100) if digits.endswith("hh") else (part, 0)
        month, day = _split(part, 100)
        days = first_day(year, month) + day - 1
        real = (month >= 1) & (month <= 12) & (day >= 1) & (days < first_day(year, month + 1))
        real = real & (hour <= 24)
        days = days + hour / 24
    elif digits == "ddd":
        days = first_day(year, 1) + part - 1
        real = (part >= 1) & (days < first_day(year, 13))
    elif digits[0] in _WEEK_START:
        days = week_start(year, part, digits[0])
        real = part <= 53  # Some calendars number the odd days at a year's ends 0 and 53.
    else:
        months = _MONTHS_IN[digits[0]]
        days = first_day(year, months * (part - 1) + 1)
        real = (part >= 1) & (part <= 12 / months)
    real = real & (year >= 1000) & (year < 3000) & (abs(scaled - whole) < 0.05)
    return np.where(real, days, np.nan)


def encode(days: Floats, code: PeriodCode) -> Floats:
    """The number of the period in which each time falls."""
    digits = code[4:].lstrip(".")
    days, hour = np.divmod(np.rint(24 * days), 24)
    if digits[0] in _WEEK_START:  # A week belongs to the year of its middle day.
        days += 3 - (days - _WEEK_START[digits[0]]) % 7
    year, month = np.divmod(days.astype("datetime64[D]").astype("datetime64[M]").astype(int), 12)
    year += 1970
    if digits.startswith("mmdd"):
        part = 100 * (month + 1) + days - first_day(year, month + 1) + 1
        part = 100 * part + hour if digits.endswith("hh") else part
    elif digits[0] in _MONTHS_IN:
        part = month // _MONTHS_IN[digits[0]] + 1
    else:
        part = (days - first_day(year, 1)) // (1 if digits == "ddd" else 7) + 1
    return (year * 10 ** len(digits) + part) / _scale(code)


def _scale(code: PeriodCode) -> int:
    """What makes the code a whole number."""
    return int(10 ** len(code.partition(".")[2]))


def _split(whole: Any, base: int) -> tuple[Any, Any]:
    high = np.floor(whole / base)
    return high, whole - base * high
