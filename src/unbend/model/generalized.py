"""The outcome of a model with a family: the link's inverse, and the family's own intervals."""

import numpy as np
from scipy.special import ndtri, stdtrit

from unbend.model.family import Family
from unbend.model.outcome import Outcome
from unbend.options import Interval
from unbend.passes.blocks import Floats
from unbend.terms.expressions import Expression


class Generalized(Outcome, frozen=True, tag="generalized"):
    """For yes/no and shares, every interval bounds the probability."""

    response: Expression
    family: Family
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
