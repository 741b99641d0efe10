"""Which weeks of different years are the same week.

A week's date slips by a day or two each year. Christmas week and week 52 part in some years, so
only the rows can tell on which days of the year their weeks begin.
"""

import numpy as np
from scipy.ndimage import median_filter

from unbend.passes.blocks import Block
from unbend.search.series.grid import Grid
from unbend.terms.dates import date_part
from unbend.terms.expressions import Arithmetic, Constant, DatePart, Expression, Hold

WEEKS = 52
_MARCH = 61  # The day of the year on which it starts.
_BEFORE_MARCH = 9  # In weeks.
_NEARBY = 13  # Weeks, whose median is the level.
_CLEAR = 0.8  # Of the squared error of ISO weeks: what other weeks must get below.


def week_of_year(time: Expression, grid: Grid) -> Expression:
    """Counted from 0: about as ISO does, unless other weeks line the peaks up clearly better."""
    weekday = int(date_part(grid.times[-1:], "weekday")[0])
    rivals = [_weeks(time, (weekday + shift) % 7) for shift in (0, -1, 1, -2, 2, -3, 3)]
    rows = Block({grid.column: grid.times}, np.arange(len(grid.times)))
    peaks = grid.typical - median_filter(grid.typical, _NEARBY, mode="nearest")

    def error(weeks: Expression) -> float:
        places = weeks.evaluate(rows).astype(int)
        means = np.bincount(places, peaks) / np.maximum(np.bincount(places), 1)
        return float(((peaks - means[places]) ** 2).sum())

    errors = np.array([*map(error, rivals)])
    errors[0] *= _CLEAR
    return rivals[errors.argmin()]


def _weeks(time: Expression, start: int) -> Expression:
    """They run from so many days into March. The year's spare day or two go to the week before."""
    steps = map(Constant, (float(_MARCH + start), 366.0, 7.0))
    since_march = Arithmetic((DatePart(time, "yearday"), *steps), ("-", "%%", "%/%"))
    held = Hold(since_march, 0.0, WEEKS - 1.0)
    return Arithmetic((held, Constant(float(_BEFORE_MARCH)), Constant(float(WEEKS))), ("+", "%%"))
