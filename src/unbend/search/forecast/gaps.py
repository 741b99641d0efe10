"""The periods in which a series has no row, from its first row until it stops."""

from dataclasses import dataclass

import numpy as np

from unbend.model.cadence import SECONDS, WEEK, week_seconds
from unbend.passes.blocks import Block, Floats, Ints
from unbend.passes.hashing import row_keys
from unbend.search.forecast.timeline import Timeline

_MOST_PERIODS = 2_000_000
_LEAST_GAPS = 5
_LEAST_ABSENT = 0.1  # Of the periods. Public holidays take fewer of the working days.
_CHANCE = 0.01  # A series has stopped if so long a silence is less likely than this.


@dataclass(frozen=True)
class Gaps:
    """Apart from `periods`, each array has an entry for each row, by series and then by time."""

    periods: Floats  # Every time at which the table could have a row.
    rows: Ints
    series: Ints
    places: Ints  # Among the periods.
    absent: Ints  # How many periods after it have no row.

    @classmethod
    def of(cls, block: Block, timeline: Timeline) -> "Gaps | None":
        """None if the times keep to no calendar."""
        times = block.numbers(timeline.column)
        if np.isnan(times).any() or (periods := _periods(np.unique(times), timeline)) is None:
            return None
        places = np.searchsorted((periods[1:] + periods[:-1]) / 2, times)
        series = np.unique(row_keys(block, timeline.series), return_inverse=True)[1]
        rows = np.lexsort((places, series))
        series, places = series[rows], places[rows]
        last = np.diff(series, append=-1) != 0
        absent = np.where(last, 0, np.maximum(np.diff(places, append=0) - 1, 0))
        silence = len(periods) - 1 - places[last]
        absent[last] = np.where(silence > _longest_pause(series, absent), 0, silence)
        return cls(periods, rows, series, places, absent)

    @property
    def are_scattered(self) -> bool:
        """Whether many periods are absent, and neither in a few long runs nor at a set step."""
        present = len(self.rows) / (len(self.rows) + self.absent.sum())
        inside = self.absent[:-1][np.diff(self.series) == 0]
        if present > 1 - _LEAST_ABSENT or np.count_nonzero(inside) < _LEAST_GAPS:
            return False
        # By chance alone, a row is followed by another as often as any period has one.
        followed = np.mean(inside == 0)
        return bool(followed > present / 3 and 1 - followed > (1 - present) / 5)

    def absent_periods(self) -> tuple[Ints, Floats]:
        """For each, the row before it in its series, and its time."""
        before = np.repeat(np.arange(len(self.rows)), self.absent)
        steps = np.arange(len(before)) - (np.cumsum(self.absent) - self.absent)[before] + 1
        return self.rows[before], self.periods[self.places[before] + steps]


def _longest_pause(series: Ints, absent: Ints) -> Floats:
    """That each series could come back from: it has before, or chance would allow it."""
    longest = np.zeros(series[-1] + 1)
    np.maximum.at(longest, series, absent)
    # Each series gets one usual gap besides its own, for it may have a single row.
    missed = np.bincount(series, absent) + absent.mean() + 1e-9
    return np.maximum(longest, np.log(_CHANCE) / np.log(missed / (missed + np.bincount(series))))


def _periods(times: Floats, timeline: Timeline) -> Floats | None:
    """From the first of these distinct times to the last. Sparse rows hide their usual step."""
    cadence = timeline.cadence
    if cadence.unit == "month":
        months = np.rint(np.diff(times) / cadence.replace(step=1).length).astype(int)
        cadence = cadence.replace(step=max(int(np.gcd.reduce(months)), 1))
        later = cadence.after(times[0], round(np.ptp(times) / cadence.length))
        return np.append(times[0], later)
    if not timeline.is_date and (times % 1).any():
        return None
    unit = SECONDS if timeline.is_date else 1
    ticks = np.rint(times * unit)
    step = int(np.gcd.reduce(np.diff(ticks).clip(0, 2**62).astype(int)))
    if not step or np.ptp(ticks) / step > _MOST_PERIODS:
        return None
    days, rest = np.divmod(np.arange(ticks[0], ticks[-1] + 1, step), unit)
    periods = days + rest / unit
    if timeline.is_date and step < WEEK:  # A weekday or an hour that never occurs is closed.
        every, seen = (np.divmod(week_seconds(each), SECONDS) for each in (periods, times))
        periods = periods[np.isin(every[0], seen[0]) & np.isin(every[1], seen[1])]
    return periods
