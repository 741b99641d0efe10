"""The Shapiro-Wilk test, by Royston's approximation (1992, 1995)."""

import numpy as np
from numpy.polynomial.polynomial import polyval
from scipy.special import ndtr, ndtri

from unbend.passes.blocks import Floats

LEAST_VALUES = 6
MOST_VALUES = 5000


def shapiro_wilk(values: Floats) -> tuple[float, float]:
    """W and its p-value."""
    n = len(values)
    scores = ndtri((np.arange(1, n + 1) - 0.375) / (n + 0.25))
    total = scores @ scores
    corrections = [
        polyval(n**-0.5, [0, 0.042981, -0.293762, -1.752461, 5.682633, -3.582633]),
        polyval(n**-0.5, [0, 0.221157, -0.147981, -2.071190, 4.434685, -2.706056]),
    ]
    ends = scores[-2:] / np.sqrt(total) + corrections
    weights = scores * np.sqrt((1 - 2 * ends @ ends) / (total - 2 * scores[-2:] @ scores[-2:]))
    weights[-2:] = ends
    weights[:2] = -ends[::-1]
    ordered = np.sort(values) - values.mean()
    w = min(float((weights @ ordered) ** 2 / (ordered @ ordered)), 1.0)
    distance = np.log1p(-w)
    if n < 12:
        distance = -np.log(np.maximum(0.459 * n - 2.273 - distance, 0))
        mean = polyval(n, [0.544, -0.39978, 0.025054, -6.714e-4])
        log_sd = polyval(n, [1.3822, -0.77857, 0.062767, -0.0020322])
    else:
        mean = polyval(np.log(n), [-1.5861, -0.31082, -0.083751, 0.0038915])
        log_sd = polyval(np.log(n), [-0.4803, -0.082676, 0.0030302])
    return w, float(ndtr((mean - distance) / np.exp(log_sd)))
