"""From each series' past to its path ahead: the mean of the forecasts on two scales.

On the plain scale seasons and trends add, and on the log scale they multiply. A weighted mean errs
less than a choice between them. A series that touches 0 has only the plain scale.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit

from unbend.passes.blocks import Floats, Mask
from unbend.passes.threads import ordered_map
from unbend.search.series.seasons import FULL, TINY, Phases, seasons_of
from unbend.search.series.smoothing import smooth
from unbend.search.settings import SeriesSettings

LEAST_SHARE = 1e-6  # Of a series' size: what stands for 0, where a log is needed.
_MOST_RISE = 3.0  # In logs, over a series' highest value: no growth compounds for ever.


class Paths(NamedTuple):
    """In the target's units. The last axis of each array runs over the series."""

    levels: Floats  # At each step ahead, with the seasons averaged.
    seasons: list[Floats]  # For each cycle, the forecast at each of its places.
    size: Floats  # The mean absolute value of late.
    variance: Floats  # Of the error one period ahead, at that size.
    growth: Floats  # What each further period adds to the variance, as a share of it.

    def times(self, factors: Floats) -> "Paths":
        seasons = [each * factors for each in self.seasons]
        variance = self.variance * factors**2
        return Paths(self.levels * factors, seasons, self.size * factors, variance, self.growth)


def paths_of(
    y: Floats, cycles: Sequence[Phases], steps: Floats, ahead: int, rules: SeriesSettings
) -> Paths:
    """`y` is (periods, series). The seasons are those of the level `ahead` / 2 periods on."""
    smoothed = max(rules.smoothed_periods, 2 * ahead)
    longest = max((each.length for each in cycles), default=0)
    late = slice(-max(smoothed, rules.seasonal_turns * longest), None)
    cycles = [each.take(late) for each in cycles]
    if (stopped := np.isnan(y[-smoothed:]).all(axis=0)).any():
        y = y.copy()  # A series that stopped long ago starts again from its mean.
        y[-smoothed, stopped] = np.nanmean(y[:, stopped], axis=0)
    size = _recent_size(y[-smoothed:], rules)
    plain: Any = (y[late] / size).astype(np.float32)  # Twice as fast, and precise enough.
    positive = ~(plain <= 0).any(axis=0)
    young = np.isfinite(plain).sum(axis=0) < FULL * longest  # Too short for a season of its own.
    reach = max(ahead // 4, 3)

    def on_scale(logged: bool) -> _Scaled:
        z = np.log(plain[:, positive]) if logged else plain
        return _forecast(z, logged, cycles, np.append(steps, ahead / 2), smoothed, reach, rules)

    found, *logged = ordered_map(on_scale, [False, True] if positive.any() else [False])
    if not (y < 0).any():
        for each in found.arrays:
            np.maximum(each, 0, out=each)
    for other in logged:
        errors = (found.squares[0, positive] + TINY) / (other.squares[0] + TINY)
        # A young series' rows may all be in the peak, and would size a season that adds.
        share = np.where(young[positive], 1, expit(rules.scale_sharpness * np.log(errors)))
        for own, more in zip(found.arrays, other.arrays, strict=True):
            own[:, positive] += share * (more - own[:, positive])

    variance, growth = _pooled(found.squares, found.rows, reach, rules)
    variance = variance + _unknown_season(found.seasons, young)
    seasons = [each * size for each in found.seasons]
    return Paths(found.levels[:-1] * size, seasons, size, variance * size**2, growth)


class _Scaled(NamedTuple):
    levels: Floats
    seasons: list[Floats]
    squares: Floats
    rows: Floats

    @property
    def arrays(self) -> list[Floats]:
        return [self.levels, self.squares, *self.seasons]


def _unknown_season(seasons: Sequence[Floats], young: Mask) -> Floats:
    """The variance that a borrowed season adds: how far the older series' are from the typical.

    It counts twice, since it also errs in the rows that set the level.
    """
    added = 0.0
    for season in seasons if young.any() and not young.all() else ():
        swings = (season - season.mean(axis=0))[:, ~young]
        gaps = swings - np.median(swings, axis=1, keepdims=True)
        added += 2 * float(np.median((gaps**2).mean(axis=0)))
    return np.where(young, added, 0.0)


def _recent_size(y: Floats, rules: SeriesSettings) -> Floats:
    """Weighted as the errors are. A series that is all zeros gets a sliver of the usual size."""
    weights = 0.5 ** (np.arange(len(y))[::-1] / (rules.error_life * len(y)))
    size = weights @ np.nan_to_num(np.abs(y)) / (weights @ ~np.isnan(y) + TINY)
    return np.where(size > 0, size, 1e-3 * np.median(size[size > 0]) if size.any() else 1)


def _forecast(
    z: Floats,
    logged: bool,
    cycles: Sequence[Phases],
    steps: Floats,
    smoothed: int,
    reach: int,
    rules: SeriesSettings,
) -> _Scaled:
    seasons = []
    for phases in cycles:
        found = seasons_of(z, phases, rules)
        z = z - found.past
        seasons.append(found.future.astype(float))
    levels, squares, rows = smooth(z[-smoothed:], steps, reach, rules)
    if not logged:
        return _Scaled(levels, [levels[-1] + each for each in seasons], squares, rows)
    factors = [np.exp(each) for each in seasons]
    # Half the variance turns a median into a mean.
    levels = np.exp(np.minimum(levels, np.nanmax(z, axis=0) + _MOST_RISE) + squares[0] / 2)
    for each in factors:
        levels *= each.mean(axis=0)
    seasons = [levels[-1] * each / each.mean(axis=0) for each in factors]
    return _Scaled(levels, seasons, squares, rows)


def _pooled(
    squares: Floats, rows: Floats, reach: int, rules: SeriesSettings
) -> tuple[Floats, Floats]:
    """Each series' variance and its growth, pulled toward those of the typical series."""
    near, far = squares
    telling = (near > 0) & (far > 0)
    if not telling.any():
        return near, np.zeros(len(near))
    growth = np.clip((far / (near + TINY) - 1) / (reach - 1), 0, reach)
    own = rows / (rows + rules.error_prior)
    # A steady series among noisy ones must keep its narrow interval, hence the logs.
    usual = np.median(near[telling])
    variance = np.where(near > 0, near**own * usual ** (1 - own), (1 - own) ** 2 * usual)
    own = telling * rows / (rows + reach * rules.error_prior)
    return variance, own * growth + (1 - own) * np.median(growth[telling])


def shares_of(season: Floats) -> Floats:
    """Each place's forecast over their mean; never quite 0, so that it has a log."""
    mean = season.mean(axis=0)
    return np.where(mean > 0, np.maximum(season / (mean + 1e-300), LEAST_SHARE), 1.0)
