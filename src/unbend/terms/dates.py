"""Dates are days since 1970. Their parts use only arithmetic, so that exports can work them out."""

from datetime import datetime, timedelta
from typing import Any

import numpy as np

from unbend.errors import UnbendError
from unbend.passes.blocks import Floats

EPOCH = datetime(1970, 1, 1)


def days_of(text: str) -> float:
    try:
        return (datetime.fromisoformat(text) - EPOCH) / timedelta(days=1)
    except (ValueError, TypeError):
        raise UnbendError(f'"{text}" is not a date; write it as "2024-12-31".') from None


def date_name(days: float) -> str:
    return str(EPOCH + timedelta(seconds=round(days * 86400))).removesuffix(" 00:00:00")


def date_part(days: Floats, part: str) -> Floats:
    # A time stored in days can fall just short of its hour; half a millisecond mends that.
    moment = days + 0.0005 / 86400
    day = np.floor(moment)
    if part == "hour":
        return np.floor((moment - day) * 24)
    if part == "clock":
        return np.floor((moment - day) * 1440) / 60
    if part == "weekday":
        return day + 4 - 7 * np.floor((day + 3) / 7)
    # Counted from 1 March of the year 0, a leap day ends its year, century and cycle.
    day = count = day + 719468
    century = np.floor((4 * day + 3) / 146097)
    day = day - np.floor(146097 * century / 4)
    year = np.floor((4 * day + 3) / 1461)
    day = day - np.floor(1461 * year / 4)
    since_march = np.floor((5 * day + 2) / 153)
    past_december = np.floor(since_march / 10)
    if part == "yearday":  # As in a leap year, so that a date keeps its number.
        return day + 61 - 366 * past_december
    if part == "monthday":
        return day + 1 - np.floor((153 * since_march + 2) / 5)
    if part == "month":
        return since_march + 3 - 12 * past_december
    year = 100 * century + year + past_december
    return year if part == "year" else count - _easter(year)


def modulo(a: Any, b: Any) -> Floats:
    return a - b * np.floor(a / b)


def _easter(year: Floats) -> Floats:
    """Oudin's (1940) rule, in days from 1 March of the year 0."""
    century = np.floor(year / 100)
    golden = modulo(year, 19)
    skipped = century - np.floor(century / 4)
    epact = modulo(skipped - np.floor((8 * century + 13) / 25) + 19 * golden + 15, 30)
    late = np.floor(29 / (epact + 1)) * np.floor((21 - golden) / 11)
    moon = epact - np.floor(epact / 28) * (1 - late)
    leaps = np.floor(year / 4) - skipped
    return 365 * year + leaps + 27 + moon - modulo(year + leaps + moon + 2, 7)
