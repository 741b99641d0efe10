"""Exponential smoothing with a damped trend (Gardner and McKenzie, 1985), for all series at once.

No rate is optimized. A grid of smoothers runs over each series, and they are averaged by their
errors, which is quicker and on short series more accurate.
"""

from collections import deque
from itertools import product
from typing import NamedTuple

import numpy as np

from unbend.passes.blocks import Floats
from unbend.search.series.seasons import TINY, weigh
from unbend.search.settings import SeriesSettings


class Smoothed(NamedTuple):
    levels: Floats  # (steps, series), at so many periods after the last.
    squares: Floats  # (2, series): the mean squared errors one period and `reach` periods ahead.
    rows: Floats  # How many errors one period ahead each series has.


def smooth(z: Floats, steps: Floats, reach: int, rules: SeriesSettings) -> Smoothed:
    """`z` is (periods, series), without its seasons. Without a row, a level stays as it is."""
    grid = [(rate, *trend) for rate, trend in product(rules.rates, rules.trends)]
    rates, trend_rates, damping = np.array(grid, z.dtype).T[..., None]
    has_trend = trend_rates > 0
    far = _damped(damping, reach).astype(z.dtype)
    fading = 0.5 ** (1 / (rules.error_life * len(z)))

    known = ~np.isnan(z)
    seen = np.cumsum(known, axis=0, dtype=z.dtype)
    level = np.zeros((len(grid), z.shape[1]), z.dtype)
    trend = np.zeros_like(level)
    errors = _Errors(level)
    waiting = deque[Floats]()
    for t, values in enumerate(np.nan_to_num(z)):
        here = known[t]
        weight = z.dtype.type(fading ** (len(z) - 1 - t))
        if t >= reach:
            errors.add(1, values - waiting.popleft(), weight * (here & (seen[t - reach] > 0)))
        trend *= damping
        level += trend * here
        error = (values - level) * here
        errors.add(0, error, weight * (here & (seen[t] > 1)))
        # At first each row counts as much as all before it, so no starting values are needed.
        least = 1 / np.maximum(seen[t], 1)
        error *= np.maximum(rates, least)
        level += error
        error *= np.maximum(trend_rates, has_trend * (rules.first_trend * least)) * (seen[t] > 1)
        trend += error
        waiting.append(level + far * trend)

    rows = np.maximum(seen[-1] - 1, 0)
    sizes, squares = errors.means()
    weights = weigh(np.sqrt(sizes[0] * np.where(sizes[1] > 0, sizes[1], sizes[0])), rows, rules)
    growth = _damped(damping, steps).T @ (weights * trend)
    own = rows**2 / (rows**2 + rules.trend_prior**2)
    growth = own * growth + (1 - own) * np.median(growth, axis=1, keepdims=True)
    return Smoothed((weights * level).sum(axis=0) + growth, (weights * squares).sum(axis=1), rows)


def _damped(damping: Floats, steps: Floats | int) -> Floats:
    """How far a trend of 1 goes in so many steps."""
    rate = np.minimum(damping.astype(float), 1 - 1e-9)
    return rate * (1 - rate**steps) / (1 - rate)


class _Errors:
    """Weighted sums, for each of the two distances, each smoother and each series."""

    def __init__(self, like: Floats) -> None:
        self._sizes = np.zeros((2, *like.shape), like.dtype)
        self._squares = np.zeros_like(self._sizes)
        self._weights = np.zeros((2, 1, like.shape[1]), like.dtype)

    def add(self, distance: int, errors: Floats, weights: Floats) -> None:
        sizes = np.abs(errors)
        weighted = sizes * weights
        self._sizes[distance] += weighted
        weighted *= sizes
        self._squares[distance] += weighted
        self._weights[distance] += weights

    def means(self) -> tuple[Floats, Floats]:
        weights = self._weights + TINY
        return self._sizes / weights, self._squares / weights
