"""A rush hour, a yearly peak or a new level can look mistyped. A typo does not come round again."""

from collections.abc import Callable

import numpy as np

from unbend.passes.blocks import Block, Mask
from unbend.passes.hashing import row_keys, scramble
from unbend.search.forecast.timeline import Timeline
from unbend.search.inputs.problem import Problem
from unbend.search.inputs.training import Training

_DAYS = (1, 7, 364, 365, 366, 371)
_STEPS = (4, 7, 12, 24, 52)


def recurs(problem: Problem, training: Training, inliers: Callable[[Block], Mask]) -> bool:
    """Whether most suspect rows have another in their series, a period or a cycle away."""
    dates = (name for name in problem.predictors if problem.readings[name].kind == "date")
    time = problem.options.folds.time or next(dates, None)
    if time is None or problem.readings[time].kind == "category":
        return False
    if (gaps := training.sample.missing(time)).all():
        return False
    if gaps.any():
        training = training.mapped(problem, lambda block: block.where(~block.missing(time)))
    if not np.ptp(training.sample.numbers(time)) > 0:  # The folds will say what is wrong.
        return False
    timeline = Timeline.of(problem, training, time)
    suspects = timeline.latest.where(~inliers(timeline.latest))
    if timeline.repeated or not len(suspects):
        return False
    step = timeline.cadence.length
    series = row_keys(suspects, timeline.series)
    cycles = np.rint(np.array(_DAYS) / step) if timeline.is_date else np.array(_STEPS)
    lags = np.append(1, cycles[cycles > 1])
    places = (
        np.rint((timeline.end - suspects.numbers(time)) / step) + np.r_[0, lags, -lags][:, None]
    )
    keys = scramble(places.astype(int).view(np.uint64)) ^ series
    return bool(np.isin(keys[1:], keys[0]).any(axis=0).mean() > 0.6)
