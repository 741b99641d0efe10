"""What a forecast of many series found: how they differ, and how each did when it was tested."""

from typing import NamedTuple

from unbend.passes.blocks import Floats
from unbend.record import Record


class SeriesScore(Record):
    """One series on the outer folds."""

    name: str
    rmse: float
    naive_rmse: float

    @property
    def ratio(self) -> float:
        return self.rmse / self.naive_rmse


class SeriesRecord(Record):
    """Of the series that had rows both before and after an origin. Typical means the median."""

    tested: int
    wins: int  # Those with less error than the naive rival.
    losses: int
    typical_ratio: float | None  # To the rival's error, among those where that is above 0.
    typical_miss: float | None  # The RMSE over the mean, for a target that is never below 0.
    worst: tuple[SeriesScore, ...]  # By that ratio.


class ManySeries(Record):
    count: int
    running: int  # Those that had rows of late, and that `--ahead` forecasts.
    multiplies: bool  # Whether its parts do. If not, they add.
    shared_penalty: bool  # Whether the terms that all series share were shrunk.
    rising: int  # Among the running, by their level as far ahead as was tested.
    falling: int
    record: SeriesRecord | None


class Example(NamedTuple):
    """One series, for a chart. The first row of each array holds the times."""

    role: str  # As in "largest".
    name: str
    past: Floats
    ahead: Floats  # The forecast, and its lower and upper bounds.


class SeriesEvidence(NamedTuple):
    examples: tuple[Example, ...]
    in_future: bool  # If not, the examples show the last of the outer folds.
    ratios: Floats  # Each tested series' error over the rival's.
