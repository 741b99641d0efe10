"""From a forecast's errors at each distance to its horizon and its intervals."""

from dataclasses import dataclass, replace

import msgspec
import numpy as np

from unbend.model.calibrated import Points
from unbend.model.horizon import Horizon
from unbend.model.model import Model
from unbend.passes.blocks import Floats, Ints, Labels
from unbend.passes.hashing import row_keys
from unbend.search.calibrate import Calibration
from unbend.search.forecast.forward import Forecaster
from unbend.search.forecast.timeline import Timeline
from unbend.search.forecast.trend import FAINT
from unbend.search.inputs.training import Training
from unbend.search.learn import Learned
from unbend.search.score.candidate import Candidate

_GROWTHS = np.geomspace(0.25, 256, 21)
_POWERS = (1.0, 1.5)
_UNSEEN = 0.12  # A few origins seldom show a lasting break, so this much is taken to be shared.
_WINDOWS = (0.06, 0.2, 0.5, 1.0)  # Shares of the distance tested.


@dataclass(frozen=True)
class _Paths:
    """Every forecast of a sample's row from an origin before it."""

    rows: Ints
    origins: Ints
    distances: Floats
    predicted: Floats


def with_horizon(model: Model, learned: Learned, chosen: Candidate) -> Model:
    """The model as it is, unless the time by which its rows were held out was also a predictor."""
    problem, sample, scorer = learned.problem, learned.training.sample, chosen.scorer
    time, settings = problem.options.folds.time, problem.settings
    if time is None or time not in problem.predictors or not scorer.rows.holdout.splits:
        return model
    timeline = learned.timeline or Timeline.of(problem, learned.training)
    paths, form = _paths(chosen, sample.numbers(timeline.column)), chosen.form
    tested, unit = float(paths.distances.max()), learned.training.unit_weight(problem)
    widening = msgspec.structs.replace(model.widening, slopes=(), size=None)
    leverage, late = np.zeros(len(sample)), sample.where(chosen.tested)
    leverage[chosen.tested] = model.leverage.of(model.design, late) + widening.added(
        model.design, late
    )
    # The sample's rows give the mean its correction, and the paths give the errors their size.
    recency = scorer.weighing(None)
    recent = (
        np.flatnonzero(recency.evaluate(sample) >= FAINT) if recency else np.arange(len(sample))
    )
    both, none = np.append(recent, paths.rows), np.full(len(recent), np.nan)
    calibration = Calibration(
        replace(form, y=form.y[both], z=form.z[both]),
        np.append(chosen.fitted[recent], np.full(len(paths.rows), np.nan)),
        np.append(none, paths.predicted),
        settings.forward_caution * (1 + settings.caution * 4 / len(timeline.times)),
        leverage[both],
        scorer.rows.weights[both] * unit,
        replace(settings, student_rows=settings.student_rows * settings.errors_alike),
        alike=settings.errors_alike,
    )
    growth, power = 0.0, 1.0
    scores = np.zeros(len(paths.rows))
    if not form.binary:
        growth, power = _growth(calibration.scores[len(recent) :], paths.distances / tested)
        growth *= float(np.median((1 / calibration.weights + calibration.leverage)[len(recent) :]))
        added = np.append(none, growth * (paths.distances / tested) ** power)
        calibration = replace(calibration, leverage=calibration.leverage + added)
        scores = calibration.scores[len(recent) :]
        df = min(settings.forward_df, len(timeline.times) / 2)
        model = msgspec.structs.replace(model, outcome=calibration.outcome(df), widening=widening)
    series = np.unique(row_keys(sample, timeline.series), return_inverse=True)[1][paths.rows]
    within, between = _correlations(paths, scores, series, tested)
    horizon = Horizon(
        timeline.column,
        timeline.end,
        tested,
        timeline.cadence,
        growth,
        power,
        within,
        between,
        _running(timeline),
        timeline.repeated,
    )
    return msgspec.structs.replace(model, horizon=horizon)


def ending_with(model: Model, given: Training) -> Model:
    """The next period follows the last row, even if that row was set aside."""
    if (horizon := model.horizon) is None:
        return model
    if (end := given.survey.ranges[horizon.column][1]) > horizon.end + horizon.tested:
        return model  # A stray date.
    return msgspec.structs.replace(model, horizon=msgspec.structs.replace(horizon, end=end))


def _paths(chosen: Candidate, times: Floats) -> _Paths:
    splits = chosen.scorer.rows.holdout.splits
    ends = np.array([np.delete(times, removed).max() for _, removed in splits])
    staler = chosen.staler if isinstance(chosen, Forecaster) else ()
    predicted = chosen.held_out + np.array([np.zeros(len(times)), *staler])
    lag, rows = np.nonzero(~np.isnan(predicted))
    origins = np.searchsorted(ends, times[rows]) - 1 - lag
    return _Paths(rows, origins, times[rows] - ends[origins], predicted[lag, rows])


def _growth(scores: Floats, shares: Floats) -> tuple[float, float]:
    """The likeliest under Laplace's law, which a few wild errors do not sway."""
    bins = np.minimum(shares * 50, 49).astype(np.int64)
    sizes, counts, places = (np.bincount(bins, each) for each in (np.abs(scores), None, shares))
    grown = (places / np.maximum(counts, 1)) ** np.array(_POWERS)[:, None, None]
    scales = np.sqrt(1 + _GROWTHS[:, None] * grown)
    deviance = np.log((sizes / scales).sum(axis=2) + 1e-300) + np.log(scales) @ counts / len(bins)
    power, growth = np.unravel_index(deviance.argmin(), deviance.shape)
    return float(_GROWTHS[growth]), _POWERS[power]


def _correlations(
    paths: _Paths, scores: Floats, series: Ints, tested: float
) -> tuple[Points, Points]:
    """The mean product of two errors from one origin, over their mean square. Bias counts."""
    found, cells = [], paths.origins * (series.max() + 1) + series
    limits = np.unique(np.maximum(np.array(_WINDOWS) * tested, 2.5 * paths.distances.min()))
    for limit in limits:
        near = paths.distances <= limit
        errors, ones = scores * near, near.astype(float)
        # Sums over all pairs: of a row with itself, within a series, and from one origin.
        products, pairs = (
            np.array([x @ x, *(np.sum(np.bincount(key, x) ** 2) for key in (cells, paths.origins))])
            for x in (errors, ones)
        )
        means = np.diff(products) / np.maximum(np.diff(pairs), 1)
        found.append(np.clip(means / (products[0] / pairs[0] + 1e-300), 0, 1))
    within, between = np.array(found).T
    within += _UNSEEN * (1 - within)
    x, within = tuple(limits.tolist()), np.maximum(within, between)
    return Points(x, tuple(within.tolist())), Points(x, tuple(between.tolist()))


def _running(timeline: Timeline) -> dict[str, tuple[str | float, ...]]:
    """The series that have rows in the last twentieth of the times, and enough rows to be named."""
    sample = timeline.latest
    times = np.unique(sample.numbers(timeline.column))
    late = sample.numbers(timeline.column) >= times[-1 - len(times) // 20]
    keys = row_keys(sample, timeline.series)
    every, first, counts = np.unique(keys, return_index=True, return_counts=True)
    rows = sample.take(np.sort(first[np.isin(every, keys[late]) & (counts >= 3)]))
    for name in timeline.series:
        rows = rows.where(~rows.missing(name))
    columns = {name: rows.columns[name] for name in timeline.series}
    return {
        name: tuple(np.take(x.levels, x.codes).tolist() if isinstance(x, Labels) else x.tolist())
        for name, x in columns.items()
    }
