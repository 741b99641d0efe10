"""The outcome of a written model: Student's t intervals, and Duan's smearing for the mean."""

import msgspec
import numpy as np
from scipy.special import stdtrit

from unbend.model.outcome import Outcome
from unbend.options import Interval
from unbend.passes.blocks import Floats
from unbend.terms.columns import total
from unbend.terms.expressions import Expression
from unbend.terms.inverse import Inverse
from unbend.terms.transforms import Standardize


class Smearing(msgspec.Struct, frozen=True):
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


class Classical(Outcome, frozen=True, tag="classical"):
    response: Expression
    inverse: Inverse
    sigma: float | None  # None with no residual degrees of freedom.
    df: float
    smearing: Smearing | None = None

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
