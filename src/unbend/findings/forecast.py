"""What a forecast found: its trend, its seasons, and how it did against what happened."""

from typing import Literal, NamedTuple

from unbend.engine.losses import Ratio
from unbend.passes.blocks import Floats
from unbend.record import Record

Cycle = Literal["year", "week", "day", "steps", "none"]


class Season(Record):
    """The mean prediction for the last year's rows at each place in a cycle, at the last level.

    Other columns count as they usually stand in each month.
    """

    cycle: Cycle
    places: tuple[str, ...]
    means: tuple[float, ...]


class Holiday(Record):
    """The mean prediction on such days, less that on the same days if they were ordinary."""

    name: str
    change: float  # In the target's units, at the last level, with any other rule that they meet.


class Trend(Record):
    """The mean prediction with the seasons averaged: at the end, and as far on as was tested."""

    now: float
    later: float
    half_life: float | None  # Of a row's weight.


class Backtest(Record):
    """On the outer folds. The naive rival repeats the last `cycle` before each fold."""

    cycle: Cycle
    naive_rmse: float
    against_naive: Ratio


class Forecast(Record):
    """Times and distances are in the column's own units, which for dates are days."""

    column: str
    dated: bool
    end: float
    period: float
    tested: float  # The farthest distance of the errors that are quoted. Past it a row is flagged.
    series: tuple[str, ...]
    needs: tuple[str, ...]  # The predictors that future rows must bring.
    trend: Trend | None
    seasons: tuple[Season, ...]
    holidays: tuple[Holiday, ...]  # The largest first.
    backtest: Backtest | None


class Future(NamedTuple):
    """For a chart. Each array is (lines drawn, points), and its first row holds the times."""

    past: Floats  # The target.
    ahead: Floats  # The forecast, and its lower and upper bounds.
    stretch: float  # The length of time of which each point is the mean.


class ForecastCurves(NamedTuple):
    """For charts. Each array is (series drawn, points), and its first row holds the times."""

    history: Floats  # The target.
    trend: Floats | None
    tested: Floats | None  # The target, its forecast, and the mean lower and upper bounds.
    future: Future | None = None
    # Its first row holds distances ahead. Then the RMSE of the forecast, and of the naive rival.
    by_distance: Floats | None = None
