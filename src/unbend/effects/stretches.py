"""How a chart shows more periods than it has points.

Every k-th period would fall in step with a weekday or land on a holiday. So a point is the mean
over a stretch of time: whole cycles, or a small part of the next longer one.
"""

import math
from typing import NamedTuple

import numpy as np

from unbend.passes.blocks import Floats

_CALENDAR = (1 / 24, 1, 7, 14, 28, 365.25)  # In days.
_LEAST_POINTS = 3


class Stretches(NamedTuple):
    period: float
    length: float

    @classmethod
    def over(cls, span: float, period: float, most: int, dated: bool, cycle: int) -> "Stretches":
        """At most about `most` of them. Times that are not dates repeat in `cycle` periods."""
        least = span / most
        if least <= period:
            return cls(period, period)
        cycles = _CALENDAR if dated else [cycle * period]
        fitting = [each for each in cycles if period <= each <= span / _LEAST_POINTS] or [period]
        unit = next((each for each in fitting if each >= least), fitting[-1])
        return cls(period, unit * math.ceil(least / unit))

    @property
    def averaged(self) -> bool:
        return self.length > self.period

    def of(self, offsets: Floats) -> Floats:
        """Which one each offset from some time is in. Number 0 ends with that time."""
        return np.ceil((offsets - self.period / 2) / self.length)
