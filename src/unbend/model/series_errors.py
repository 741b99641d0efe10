"""The intervals of a forecast of many series. Each series has errors of its own size."""

from functools import cached_property

import numpy as np
from scipy.special import ndtri

from unbend.model.calibrated import Points
from unbend.options import Interval
from unbend.passes.blocks import Block, Floats, Ints
from unbend.record import Record
from unbend.terms.variables import Lookup

# Errors grow as this power of the forecast: between a count's root and an amount's proportion.
_TAYLOR = 0.75


class SeriesErrors(Record, dict=True):
    series: Lookup
    # By series, and then for one that is unseen.
    sizes: tuple[float, ...]
    sds: tuple[float, ...]  # Of the error one period ahead, where the forecast is the size.
    growths: tuple[float, ...]  # What each further period adds to the variance, as a share of it.
    period: float  # In the time column's units.
    past: float  # Rows within the training times err like those so many periods ahead.
    power: float  # Of the distance: how much faster still the errors grew in forward tests.
    quantiles: Points  # Of the scores, by normal score.
    limits: tuple[float, float]  # Of the target.
    multiplies: bool  # Whether errors grow with the forecast, and lean upward.

    def __post_init__(self) -> None:
        if {*map(len, (self.sizes, self.sds, self.growths))} != {len(self.series.levels) + 1}:
            raise ValueError("each series needs a size, an sd and a growth")
        if not (self.period > 0 and min(self.sizes) > 0 and min(*self.sds, *self.growths) >= 0):
            raise ValueError("a series' errors cannot be negative")

    @cached_property
    def _table(self) -> Floats:
        return np.array([self.sizes, self.sds, self.growths])

    def sd(self, codes: Ints, periods: Floats, mean: Floats, noise: bool = True) -> Floats:
        """Without `noise`, it is that of the level, whose share is the root of the growth."""
        size, sd, growth = self._table[:, np.minimum(codes, len(self.sds) - 1)]
        first = 1 if noise else np.clip(np.sqrt(growth), 0.1, 1)
        if self.multiplies:
            sd = sd * ((mean + sd / 2) / (size + sd / 2)) ** _TAYLOR
        return sd * np.sqrt(first + growth * (periods - 1)) * periods**self.power

    def scores(self, actual: Floats, mean: Floats, sd: Floats) -> Floats:
        """Errors over their sd. An amount's are taken on its root, which evens their two tails."""
        if not self.multiplies:
            return (actual - mean) / sd
        root = np.sqrt(mean + sd / 2)
        return 2 * root * (np.sqrt(actual + sd / 2) - root) / sd

    def bounds(
        self, block: Block, ahead: Floats, mean: Floats, level: float, interval: Interval
    ) -> tuple[Floats, Floats]:
        periods = np.where(ahead > 0, np.maximum(ahead / self.period, 1), self.past)
        sd = self.sd(self.series.codes(block), periods, mean, interval == "prediction")
        tails = self.quantiles.at(ndtri(np.array([[1 - level], [1 + level]]) / 2))
        lower, upper = mean + tails * sd
        if self.multiplies:
            root = np.sqrt(mean + sd / 2)
            lower, upper = np.maximum(root + tails * sd / (2 * root), 0) ** 2 - sd / 2
        return np.clip(lower, self.limits[0], mean), np.clip(upper, mean, self.limits[1])
