"""From a forecast's errors at each distance to its horizon and its intervals."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from unbend.model.calibrated import Calibrated, Points
from unbend.model.horizon import Horizon
from unbend.model.model import Model
from unbend.passes.blocks import Floats, Ints, Labels
from unbend.passes.hashing import row_keys
from unbend.search.calibrate import Calibration
from unbend.search.candidate import Candidate
from unbend.search.forecast.timeline import Timeline
from unbend.search.inputs.forms import Form
from unbend.search.inputs.training import Training
from unbend.search.procedure import Selected

_GROWTHS = np.geomspace(0.25, 256, 21)
_POWERS = (1.0, 1.5)
_WINDOWS = (0.06, 0.2, 0.5, 1.0)  # Shares of the distance tested.


@dataclass(frozen=True)
class ForwardPaths:
    """Every forecast of a sample's row from an origin before it."""

    rows: Ints
    origins: Ints
    distances: Floats
    predicted: Floats


def with_horizon(model: Model, selected: Selected, chosen: Candidate, form: Form) -> Model:
    """The model as it is, unless the time by which its rows were held out was also a predictor.

    `form` is the chosen one, with its likelihood as it was fitted.
    """
    problem = selected.problem
    sample = selected.training.sample
    time = problem.options.folds.time
    if time is None or time not in problem.predictors or not chosen.sample.splits.folds:
        return model
    timeline = selected.timeline or Timeline.of(problem, selected.training)
    paths = _paths(chosen, sample.numbers(time))
    tested = float(paths.distances.max())
    growth = 0.0
    power = 1.0
    scores = np.zeros(len(paths.rows))
    if isinstance(model.outcome, Calibrated) and not model.outcome.is_chance:
        model = model.replace(widening=model.widening.replace(slopes=(), size=None))
        calibration = _calibration(model, chosen, form, paths, timeline)
        ahead = slice(-len(paths.rows), None)
        growth, power = _growth(calibration.scores[ahead], paths.distances / tested)
        noise = 1 / (calibration.weights * calibration.working)
        growth *= float(np.median((noise + calibration.leverage)[ahead]))
        leverage = calibration.leverage.copy()
        leverage[ahead] += growth * (paths.distances / tested) ** power
        calibration = replace(calibration, leverage=leverage)
        scores = calibration.scores[ahead]
        df = min(timeline.rules.most_df, len(timeline.times) / 2)
        model = model.replace(outcome=calibration.outcome(df))
    series = np.unique(row_keys(sample, timeline.series), return_inverse=True)[1][paths.rows]
    within, between = correlations(paths, scores, series, timeline.rules.unseen_break)
    horizon = Horizon(
        time,
        timeline.end,
        tested,
        timeline.cadence,
        growth,
        power,
        within,
        between,
        running_series(timeline),
        timeline.repeated,
    )
    return model.replace(horizon=horizon)


def _calibration(
    model: Model, chosen: Candidate, form: Form, paths: ForwardPaths, timeline: Timeline
) -> Calibration:
    """The recent rows come first, to correct the mean. The paths give the errors their size."""
    sample = chosen.sample
    rules = timeline.rules
    late = sample.block.where(chosen.tested)
    leverage = np.zeros(len(sample.block))
    leverage[chosen.tested] = model.leverage.of(model.design, late) + model.widening.added(
        model.design, late
    )
    recency = chosen.scorer.recency
    recent = np.flatnonzero(recency.values >= rules.faint) if recency else np.arange(len(leverage))
    both = np.append(recent, paths.rows)
    return Calibration(
        replace(form, y=form.y[both], z=form.z[both]),
        np.append(chosen.fitted[recent], np.full(len(paths.rows), np.nan)),
        np.append(np.full(len(recent), np.nan), paths.predicted),
        rules.inflation * (1 + 4 / len(timeline.times)),
        leverage[both],
        sample.weights[both],
        timeline.settings.intervals,
        alike=rules.errors_alike,
    )


def ending_with(model: Model, given: Training) -> Model:
    """The next period follows the last row, even if that row was set aside."""
    if (horizon := model.horizon) is None:
        return model
    if (end := given.survey.ranges[horizon.column][1]) > horizon.end + horizon.tested:
        return model  # A stray date.
    return model.replace(horizon=horizon.replace(end=end))


def _paths(chosen: Candidate, times: Floats) -> ForwardPaths:
    splits = chosen.sample.splits
    ends = np.array([times[splits.training(fold)].max() for fold in range(len(splits.folds))])
    predicted = chosen.predictions
    lag, rows = np.nonzero(~np.isnan(predicted))
    origins = np.searchsorted(ends, times[rows]) - 1 - lag
    return ForwardPaths(rows, origins, times[rows] - ends[origins], predicted[lag, rows])


def _growth(scores: Floats, shares: Floats) -> tuple[float, float]:
    """The likeliest under Laplace's law, which a few wild errors do not sway."""
    bins = np.minimum(shares * 50, 49).astype(int)
    sizes, counts, places = (np.bincount(bins, each) for each in (np.abs(scores), None, shares))
    grown = (places / np.maximum(counts, 1)) ** np.array(_POWERS)[:, None, None]
    scales = np.sqrt(1 + _GROWTHS[:, None] * grown)
    deviance = np.log((sizes / scales).sum(axis=2) + 1e-300) + np.log(scales) @ counts / len(bins)
    power, growth = np.unravel_index(deviance.argmin(), deviance.shape)
    return float(_GROWTHS[growth]), _POWERS[power]


def correlations(
    paths: ForwardPaths, scores: Floats, series: Ints, unseen: float
) -> tuple[Points, Points]:
    """The mean product of two errors from one origin, over their mean square. Bias counts."""
    found = []
    cells = paths.origins * (series.max() + 1) + series
    limits = np.unique(
        np.maximum(np.array(_WINDOWS) * paths.distances.max(), 2.5 * paths.distances.min())
    )
    for limit in limits:
        near = paths.distances <= limit
        errors = scores * near
        ones = near.astype(float)
        # Sums over all pairs: of a row with itself, within a series, and from one origin.
        products, pairs = (
            np.array([x @ x, *(np.sum(np.bincount(key, x) ** 2) for key in (cells, paths.origins))])
            for x in (errors, ones)
        )
        means = np.diff(products) / np.maximum(np.diff(pairs), 1)
        found.append(np.clip(means / (products[0] / pairs[0] + 1e-300), 0, 1))
    within, between = np.array(found).T
    within += unseen * (1 - within)
    x = tuple(limits.tolist())
    within = np.maximum(within, between)
    return Points(x, tuple(within.tolist())), Points(x, tuple(between.tolist()))


def running_series(
    timeline: Timeline, descriptors: Sequence[str] = ()
) -> dict[str, tuple[str | float, ...]]:
    """The series that have rows in the last twentieth of the times, with what describes them."""
    sample = timeline.latest
    times = np.unique(sample.numbers(timeline.column))
    late = sample.numbers(timeline.column) >= times[-1 - len(times) // 20]
    keys = row_keys(sample, timeline.series)
    every, first = np.unique(keys, return_index=True)
    rows = sample.take(np.sort(first[np.isin(every, keys[late])]))
    for name in timeline.series:
        rows = rows.where(~rows.missing(name))
    whole = [name for name in descriptors if not rows.missing(name).any()]
    columns = {name: rows.columns[name] for name in (*timeline.series, *whole)}
    return {
        name: tuple(np.take(x.levels, x.codes).tolist() if isinstance(x, Labels) else x.tolist())
        for name, x in columns.items()
    }
