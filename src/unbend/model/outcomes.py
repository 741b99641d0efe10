"""A written model's outcome: from a fitted value to predictions and bounds in the target's units.

Least squares has Student's t intervals, and Duan's smearing for the mean. Another family has its
link's inverse, and its own intervals. `calibrated.py` has the outcome of a searched model, and
`distributed.py` that of a model that predicts no mean.

In all of them, `mean` and `median` work element by element, as transforms do, so they can be
exported. `transformed` says whether the fitted value is on another scale than the target, and
`is_chance` whether the mean is a probability. A bound is infinite where there is none.
"""

import numpy as np
from scipy.special import ndtri, stdtrit

from unbend.model.families import OfMean
from unbend.options import Interval
from unbend.passes.blocks import Floats
from unbend.record import Record
from unbend.terms.columns import total
from unbend.terms.expressions import Expression
from unbend.terms.inverse import Inverse
from unbend.terms.transforms import Standardize


class Smearing(Record):
    """The mean is the average of the inverse at fitted + shift. A few shifts stand for all the
    residuals, so that a model does not grow with its rows."""

    shifts: tuple[float, ...]
    shares: tuple[float, ...]
    extremes: tuple[float, ...] = ()  # The least and greatest residual, where a pole is possible.
    mirrored: bool = False  # For sqrt(y), whose inverse is a square on both sides of 0.
    variance: float = 0.0  # What the error in the shifts adds to that of a fitted value.

    def __post_init__(self) -> None:
        if not self.shifts or len(self.shifts) != len(self.shares):
            raise ValueError("smearing needs a share for each shift")


def bends(inverse: Inverse) -> bool:
    """Whether the response is more than the target in other units."""
    return not all(isinstance(step, Standardize) for step in inverse.steps)


class Classical(Record, tag="classical"):
    response: Expression
    inverse: Inverse
    sigma: float | None  # None with no residual degrees of freedom.
    df: float
    smearing: Smearing | None = None

    is_chance = False

    @property
    def transformed(self) -> bool:
        return bends(self.inverse)

    def median(self, fitted: Floats) -> Floats:
        return self.inverse.apply(fitted)

    def mean(self, fitted: Floats) -> Floats:
        median = self.median(fitted)
        smearing = self.smearing
        if smearing is None:
            return median
        moved = (fitted + shift for shift in smearing.shifts)
        values = map(self.inverse.limit, map(np.abs, moved) if smearing.mirrored else moved)
        mean = total(share * value for share, value in zip(smearing.shares, values, strict=True))
        for value in (median, *(self.inverse.limit(fitted + e) for e in smearing.extremes)):
            mean = np.where(np.isfinite(value), mean, np.nan)
        return mean

    def bounds(
        self, fitted: Floats, leverage: Floats, weights: Floats, level: float, interval: Interval
    ) -> tuple[Floats, Floats]:
        variance = leverage + 1 / weights if interval == "prediction" else leverage
        variance = variance * (1 if self.sigma is None else self.sigma) ** 2
        smearing = self.smearing if interval == "confidence" else None
        reach = np.inf if self.sigma is None else stdtrit(self.df, (1 + level) / 2)
        reach = reach * np.sqrt(variance + (smearing.variance if smearing else 0))
        ends = [self.inverse.limit(fitted - reach), self.inverse.limit(fitted + reach)]
        if smearing:  # Of the mean, where there is one.
            centre = self.mean(fitted)
            means = (self.mean(fitted - reach), self.mean(fitted + reach))
            ends = [np.where(np.isnan(m + centre), e, m) for m, e in zip(means, ends, strict=True)]
            ends.append(np.where(np.isnan(centre), ends[0], centre))
        nowhere = np.where(np.isnan(self.median(fitted)), np.nan, 0.0)
        return np.min(ends, axis=0) + nowhere, np.max(ends, axis=0) + nowhere


class Generalized(Record, tag="generalized"):
    """For yes/no and shares, every interval bounds the probability."""

    response: Expression
    family: OfMean
    dispersion: float = 1.0
    df: float | None = None  # Of the dispersion; None where that is known.

    @property
    def transformed(self) -> bool:
        return self.family.link.name != "identity"

    @property
    def is_chance(self) -> bool:
        return self.family.of_shares

    def mean(self, fitted: Floats) -> Floats:
        return self.family.mean(fitted)

    def median(self, fitted: Floats) -> Floats:
        """Of the estimated mean, as its error is even on the link's scale; not of new rows."""
        return self.mean(fitted)

    def bounds(
        self, fitted: Floats, leverage: Floats, weights: Floats, level: float, interval: Interval
    ) -> tuple[Floats, Floats]:
        family = self.family
        tail = (1 + level) / 2
        multiple = ndtri(tail) if self.df is None else stdtrit(self.df, tail)
        mean = self.mean(fitted)
        error = np.sqrt(self.dispersion * leverage)
        slope = family.link.slope(fitted, mean)
        quantile = family.rules.quantile
        if interval == "confidence" or quantile is None:
            step = multiple * error * np.sign(slope)
            lower = family.link.invert(fitted - step)
            upper = family.link.invert(fitted + step)
            # Past the pole of an inverse link there is no limit.
            lower = np.where(lower > mean, -np.inf, lower)
            upper = np.where(upper < mean, np.inf, upper)
        else:
            variance = self.dispersion * family.variance(mean) / weights + (slope * error) ** 2
            variance *= (multiple / ndtri(tail)) ** 2
            lower = quantile(1 - tail, mean, variance)
            upper = quantile(tail, mean, variance)
        low, high = family.rules.means
        return np.minimum(np.fmax(lower, low), mean), np.maximum(np.fmin(upper, high), mean)
