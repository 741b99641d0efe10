"""What a forecast knows about time: how its periods follow each other, and how its errors grow."""

import numpy as np

from unbend.model.cadence import Cadence
from unbend.model.calibrated import Points
from unbend.passes.blocks import Block, Floats, Mask
from unbend.record import Record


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
