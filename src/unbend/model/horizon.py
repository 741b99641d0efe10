"""What a forecast knows about time: how its periods follow each other, and how its errors grow."""

from typing import Literal

import numpy as np

from unbend.model.calibrated import Points
from unbend.passes.blocks import Block, Floats, Ints, Mask
from unbend.record import Record

SECONDS = 86_400  # In a day.
MONTH_DAYS = 365.25 / 12
_WEEK = 7 * SECONDS
_MONDAY = 4 * SECONDS  # The first after 1970 began.


class Cadence(Record, omit_defaults=True):
    """The step from one period to the next."""

    unit: Literal["month", "second", "number"]
    step: float
    month_end: bool = False
    slots: tuple[int, ...] = ()  # The seconds of the week that occur, if some never do.

    def __post_init__(self) -> None:
        if not self.step > 0:
            raise ValueError("a period needs a length")

    @property
    def length(self) -> float:
        """In the column's own units, which for dates are days."""
        return self.step * {"month": MONTH_DAYS, "second": 1 / SECONDS, "number": 1}[self.unit]

    def after(self, end: float, count: int) -> Floats:
        """The `count` periods that follow the one at `end`."""
        steps = np.arange(1, count + 1)
        if self.unit == "number":
            return end + self.step * steps
        if self.unit == "month":
            month = months_of(np.array([end]))
            months = month + int(self.step) * steps
            days = np.inf if self.month_end else np.floor(end) - first_days(month)
            last = first_days(months + 1) - 1
            return np.minimum(first_days(months) + days, last) + end % 1
        now = round(end * SECONDS)
        if not self.slots:
            return (now + self.step * steps) / SECONDS
        into = (now - _MONDAY) % _WEEK
        weeks, slot = np.divmod(
            np.searchsorted(self.slots, into, "right") + steps - 1, len(self.slots)
        )
        return (now - into + weeks * _WEEK + np.take(self.slots, slot)) / SECONDS


def months_of(days: Floats) -> Ints:
    """Counted from January 1970."""
    return np.floor(days).astype("datetime64[D]").astype("datetime64[M]").astype(int)


def first_days(months: Ints) -> Floats:
    return months.astype("datetime64[M]").astype("datetime64[D]").astype(float)


def week_seconds(days: Floats) -> Ints:
    """Counted from the start of Monday."""
    return (np.rint(days * SECONDS).astype(int) - _MONDAY) % _WEEK


class Horizon(Record):
    column: str
    end: float  # The last time in training.
    tested: float  # The farthest distance ahead at which errors were measured.
    cadence: Cadence
    # At the distance `tested`, the variance has grown by `growth`, as a `power` of the distance.
    growth: float
    power: float
    # By distance: the correlation of errors up to there within a series, and between two series.
    within: Points
    between: Points
    series: dict[str, tuple[str | float, ...]]  # By column, an entry for each series still running.
    repeated: bool  # Whether one series has several rows in a period.

    def __post_init__(self) -> None:
        if not self.tested > 0 or len(set(map(len, self.series.values()))) > 1:
            raise ValueError("a horizon needs a distance, and each series a value in each column")

    def distance(self, block: Block) -> Floats:
        return np.maximum(self.since_end(block), 0)

    def since_end(self, block: Block) -> Floats:
        """A row with no time could be anywhere in the distance tested."""
        times = block.numbers(self.column) if self.column in block.columns else np.nan
        return np.nan_to_num(times - np.full(len(block), self.end), nan=self.tested)

    def added(self, distance: Floats) -> Floats:
        """Over σ², like a leverage."""
        return self.growth * (distance / self.tested) ** self.power

    def untested(self, block: Block) -> Mask:
        return self.distance(block) > self.tested + self.cadence.length / 2
