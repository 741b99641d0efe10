"""Each series' errors, with their quantiles from forecasts that were made at earlier origins."""

from collections.abc import Sequence

import numpy as np
from scipy.special import ndtr, stdtrit

from unbend.model.calibrated import Points
from unbend.model.series_errors import SeriesErrors
from unbend.passes.blocks import Floats, Ints, Mask
from unbend.passes.sample import thin
from unbend.search.forecast.intervals import ForwardPaths, correlations
from unbend.search.series.grid import Grid
from unbend.search.series.panel import SeriesPanel
from unbend.search.series.paths import Paths, paths_of, shares_of
from unbend.search.series.seasons import Phases
from unbend.search.settings import Settings
from unbend.terms.variables import Lookup

_NORMAL_SCORES = np.linspace(-4, 4, 33)
_PRIOR_DF = 5
_PRIOR_QUANTILES = stdtrit(_PRIOR_DF, ndtr(_NORMAL_SCORES))
_POWERS = -0.1, 0.3
_ENDED = 1e-4  # The chance of its last run of zeros, below which a series has ended.
_LEAST_SD = 1e-6  # Of a series' size.


def series_errors(
    panel: SeriesPanel, grid: Grid, paths: Paths, multiplies: bool
) -> tuple[SeriesErrors, tuple[Points, Points]]:
    """And by distance, how the errors correlate within a series and between two.

    `grid` holds the target without the shared effects.
    """
    settings = panel.problem.settings
    rules = settings.series
    errors = _uncalibrated(grid, paths, multiplies)
    errors = errors.replace(past=1 + len(grid.times) / rules.past_knots / 4)
    tested, scores, series = _forward(grid, panel.phases, panel.ahead, multiplies, settings)
    if not len(scores):
        apart = Points((0.0,), (0.5,)), Points((0.0,), (0.1,))
        return errors, apart

    periods = tested.distances / grid.step
    own = len(scores) / (len(scores) + rules.interval_prior)
    power = own * _power(periods, scores)
    scores = scores / periods**power
    # A quantile rests on the errors beyond it, and the far ones on very few.
    beyond = len(scores) * ndtr(-np.abs(_NORMAL_SCORES)) / 0.025
    own_tail = beyond / (beyond + rules.interval_prior)
    found = np.quantile(scores, ndtr(_NORMAL_SCORES))
    scale = max(float(np.quantile(np.abs(scores), 0.9)) / stdtrit(_PRIOR_DF, 0.95), 0.5) ** own
    blended = own_tail * found + (1 - own_tail) * scale * _PRIOR_QUANTILES
    quantiles = Points.of(_NORMAL_SCORES, np.maximum.accumulate(blended))
    held = np.clip(scores, -5, 5)
    together = correlations(tested, held, series, settings.forecast.unseen_break)
    return errors.replace(power=power, quantiles=quantiles), together


def _uncalibrated(grid: Grid, paths: Paths, multiplies: bool) -> SeriesErrors:
    """A series that has had no row for a while is that much less sure. An unseen one could be
    like any."""
    sds = np.sqrt(paths.variance * (1 + paths.growth * grid.idle))
    sds = np.maximum(sds, _LEAST_SD * paths.size)
    now = paths.levels[0]
    unseen = np.sqrt(np.mean((now - np.median(now)) ** 2 + sds**2))
    columns = (
        np.append(paths.size, np.median(paths.size)),
        np.append(sds, unseen),
        np.append(paths.growth / (1 + paths.growth * grid.idle), 0),
    )
    sizes, spreads, growths = (tuple(each.tolist()) for each in columns)
    quantiles = Points.of(_NORMAL_SCORES, _PRIOR_QUANTILES)
    return SeriesErrors(
        grid.series,
        sizes,
        spreads,
        growths,
        grid.step,
        past=1.0,
        power=0.0,
        quantiles=quantiles,
        limits=(-np.inf, np.inf),
        multiplies=multiplies,
    )


def _forward(
    grid: Grid, cycles: Sequence[Phases], ahead: int, multiplies: bool, settings: Settings
) -> tuple[ForwardPaths, Floats, Ints]:
    """Where each forecast was made, its score, and its series."""
    rules = settings.series
    chosen = thin(grid.values.shape[1], rules.interval_series)
    chosen = chosen[~_ended(grid.values[:, chosen])]
    steps = np.arange(1.0, ahead + 1)
    found = [np.zeros((4, 0))]
    for k in range(1, rules.interval_origins + 1):
        end = len(grid.times) - k * ahead
        some = chosen[grid.known[:end, chosen].sum(axis=0) > rules.error_prior]
        if not len(some):
            break
        before = Grid(grid.column, grid.times[:end], _numbered(len(some)), grid.values[:end, some])
        early = [each.take(slice(end)) for each in cycles]
        paths = paths_of(before.values, early, steps, ahead, rules)
        mean = paths.levels
        for phases, season in zip(cycles, paths.seasons, strict=True):
            places = phases.places[end : end + ahead]
            if multiplies:
                mean = mean * shares_of(season)[places]
            else:
                mean = mean + (season - season.mean(axis=0))[places]
        errors = _uncalibrated(before, paths, multiplies)
        sd = errors.sd(np.arange(len(some))[None], steps[:, None], mean)
        scores = errors.scores(grid.values[end : end + ahead, some], mean, sd)
        # A series that has never varied says nothing of how others err.
        varied = np.nanmax(before.values, axis=0) > np.nanmin(before.values, axis=0)
        periods, columns = np.nonzero(np.isfinite(scores) & varied)
        origins = np.full(len(periods), k)
        found.append(np.array([origins, steps[periods], scores[periods, columns], some[columns]]))
    origins, distances, scores, series = np.hstack(found)
    tested = ForwardPaths(
        np.arange(len(scores)), origins.astype(int), distances * grid.step, scores
    )
    return tested, scores, series.astype(int)


def _ended(values: Floats) -> Mask:
    """Series that fell to 0 for good, as a withdrawn product does. The others do not err so."""
    active = np.nan_to_num(values) != 0
    lasting = np.cumsum(active[::-1], axis=0)[::-1] > 0
    known = ~np.isnan(values)
    zeros = (known & ~lasting).sum(axis=0)
    # Laplace's rule gives the chance of a 0 before then.
    rows = (known & lasting).sum(axis=0)
    return ((rows - active.sum(axis=0) + 1) / (rows + 2)) ** zeros < _ENDED


def _numbered(count: int) -> Lookup:
    return Lookup("", "", tuple(map(str, range(count))), (0.0,) * count, 0.0)


def _power(periods: Floats, scores: Floats) -> float:
    """The slope of the log of the scores' size on the log of the distance."""
    distances, place = np.unique(periods, return_inverse=True)
    sizes = np.bincount(place, np.minimum(np.abs(scores), 5)) / np.bincount(place)
    if len(distances) < 3 or not sizes.all():
        return 0.0
    return float(np.clip(np.polyfit(np.log(distances), np.log(sizes), 1)[0], *_POWERS))
