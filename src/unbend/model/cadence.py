"""How a table's periods follow each other."""

from typing import Literal

import numpy as np

from unbend.passes.blocks import Floats, Ints
from unbend.record import Record

SECONDS = 86_400  # In a day.
WEEK = 7 * SECONDS
MONTH_DAYS = 365.25 / 12
LAST_DAY = 31
EVERY_DAY = (1, 2, 3, 4, 5, 6, 7)  # From Monday.
_MONDAY = 4 * SECONDS  # The first after 1970 began.


class MonthDay(Record, omit_defaults=True):
    """A rule that gives a day in each month. The last Friday is the 31st, rolled back to one."""

    day: int  # Or the last, in a shorter month.
    weekdays: tuple[int, ...] = EVERY_DAY  # On which it may fall.
    roll: Literal["forward", "backward"] = "forward"  # From any other weekday.
    shift: int = 0  # Then so many of those weekdays later, as for the third working day.

    def __post_init__(self) -> None:
        known = self.weekdays and set(self.weekdays) <= set(EVERY_DAY)
        if not (known and 1 <= self.day <= LAST_DAY and abs(self.shift) <= LAST_DAY):
            raise ValueError("there is no such day of the month")

    def dates(self, months: Ints) -> Floats:
        days = np.minimum(first_days(months) + self.day, first_days(months + 1)) - 1
        allowed = [day in self.weekdays for day in EVERY_DAY]
        rolled = np.busday_offset(days.astype("datetime64[D]"), self.shift, self.roll, allowed)
        return rolled.astype(float)


class Cadence(Record, omit_defaults=True):
    """The step from one period to the next."""

    unit: Literal["month", "second", "number"]
    step: float
    month_end: bool = False  # Before format 3, in place of `days`.
    slots: tuple[int, ...] = ()  # The seconds of the week that occur, if some never do.
    days: tuple[MonthDay, ...] = ()  # Those of a month that occur, in order.

    def __post_init__(self) -> None:
        if not self.step > 0:
            raise ValueError("a period needs a length")

    @property
    def length(self) -> float:
        """In the column's own units, which for dates are days."""
        if self.unit == "month":
            return self.step * MONTH_DAYS / max(len(self.days), 1)
        return self.step / SECONDS if self.unit == "second" else self.step

    def after(self, end: float, count: int) -> Floats:
        """The `count` periods that follow the one at `end`."""
        steps = np.arange(1, count + 1)
        if self.unit == "number":
            return end + self.step * steps
        if self.unit == "month":
            return self._by_month(np.floor([end]), steps) + end % 1
        now = round(end * SECONDS)
        if not self.slots:
            return (now + self.step * steps) / SECONDS
        into = (now - _MONDAY) % WEEK
        weeks, slot = np.divmod(
            np.searchsorted(self.slots, into, "right") + steps - 1, len(self.slots)
        )
        return (now - into + weeks * WEEK + np.take(self.slots, slot)) / SECONDS

    def _by_month(self, end: Floats, steps: Ints) -> Floats:
        month = months_of(end)
        own_day = int((end - first_days(month))[0]) + 1
        rules = self.days or (MonthDay(LAST_DAY if self.month_end else own_day),)
        # A holiday may have moved the last date off its rule, even into another month.
        around = month + np.arange(-1, 2)
        nearest = np.abs(schedule(rules, around) - end).argmin()
        start, place = divmod(int(nearest), len(rules))
        rounds, places = np.divmod(place + steps, len(rules))
        dates = schedule(rules, around[start] + int(self.step) * rounds)
        return dates[np.arange(len(steps)), places]


def schedule(rules: tuple[MonthDay, ...], months: Ints) -> Floats:
    """(months, rules)."""
    return np.column_stack([rule.dates(months) for rule in rules])


def months_of(days: Floats) -> Ints:
    """Counted from January 1970."""
    return np.floor(days).astype("datetime64[D]").astype("datetime64[M]").astype(int)


def first_days(months: Ints) -> Floats:
    return months.astype("datetime64[M]").astype("datetime64[D]").astype(float)


def week_seconds(days: Floats) -> Ints:
    """Counted from the start of Monday."""
    return (np.rint(days * SECONDS).astype(int) - _MONDAY) % WEEK
