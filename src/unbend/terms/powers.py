"""The curve that Box-Cox and Yeo-Johnson share, worked on logarithms so that it stays finite."""

import numpy as np

from unbend.passes.blocks import Floats
from unbend.passes.moments import Moments
from unbend.terms.learning import Extent, Values

# On a column of years the likelihood keeps rising to powers in the hundreds, to no purpose.
MOST_POWER = 5.0
_MOST_EXPONENT = 230.0  # e to this is 1e100, whose square can still be summed.
_DEGREE = 16


def power_curve(log_x: Floats, power: float) -> Floats:
    """(x ** power - 1) / power, which is log(x) at power 0."""
    return np.expm1(power * log_x) / power if power else log_x


def power_curve_inverse(z: Floats, power: float) -> Floats:
    """The logarithm of the x that gives `z`."""
    return np.log1p(power * z) / power if power else z


def safe_log_origin(low: float, high: float, power: float) -> float:
    """What to subtract from logarithms between `low` and `high`; 0 if the plain curve is safe.

    It is unsafe if it overflows, or if x ** power vanishes beside the 1 taken from it: by five
    digits for the whole column, or by ten for its large values.
    """
    least, most = sorted((power * low, power * high))
    if -12 < most < _MOST_EXPONENT and (power > 0 or least > -23):
        return 0.0
    return max(least, most - _MOST_EXPONENT) / power


def best_power(logs: Values, extent: Extent, *, mirrored: bool) -> float:
    """The power that makes the column most nearly normal, by likelihood, in two passes.

    With `mirrored` (Yeo-Johnson), negative `logs` stand for values below 0.
    """
    if extent.constant:
        return 1.0

    def log_variances(powers: Floats) -> Floats:
        """Less the Jacobian: the lower, the more likely."""
        both_sides = mirrored and extent.low < 0 < extent.high
        centre = 0.0 if both_sides else extent.mean  # Centring absorbs the Jacobian.

        def curve(u: Floats, power: float) -> Floats:
            if both_sides:
                return np.where(u >= 0, power_curve(u, power), power_curve(u, power - 2))
            return power_curve(u - centre, power - 2 if mirrored and centre < 0 else power)

        moments = logs.summarize(
            lambda u: Moments.of(np.array([curve(u, p) for p in powers]).T, crossed=False),
            Moments.merge,
        )
        return 2 * (np.log(moments.sd) - powers * (extent.mean - centre))

    coarse = np.linspace(-MOST_POWER, MOST_POWER, 21)
    nearest = coarse[np.argmin(np.nan_to_num(log_variances(coarse), nan=np.inf))]
    low, high = np.clip([nearest - 0.5, nearest + 0.5], -MOST_POWER, MOST_POWER)
    fitted = np.polynomial.Chebyshev.interpolate(log_variances, _DEGREE, [low, high])
    if not np.isfinite(fitted.coef).all():
        return float(nearest)
    tried = np.append(np.clip(fitted.deriv().roots().real, low, high), [low, high])
    return float(tried[np.argmin(fitted(tried))])
