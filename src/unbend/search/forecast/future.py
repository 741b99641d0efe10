"""For a chart of one series: its recent past, and its forecast as far ahead as it was tested."""

import math
from operator import add

import numpy as np

from unbend.effects.stretches import Stretches
from unbend.findings.forecast import Future
from unbend.inference.total import totals
from unbend.model.horizon import Horizon
from unbend.model.model import Model
from unbend.passes.blocks import Block, Floats
from unbend.passes.source import MemorySource, Source

_MOST_POINTS = 90  # Of the forecast.
_MOST_PERIODS = 100_000
_PAST = 2  # The past that is drawn is so many times as long as the forecast, or as a cycle.
_LEAST_CYCLE = 6


def future_of(model: Model, horizon: Horizon, source: Source, dated: bool, cycle: int) -> Future:
    """The model needs nothing but the time. `source` has its rows, and `cycle` is in periods."""
    period = horizon.cadence.length
    count = min(math.ceil(horizon.tested / period) + 1, _MOST_PERIODS)
    times = horizon.cadence.after(horizon.end, count)
    tested = ~horizon.untested(Block({horizon.column: times}, np.arange(count)))
    times = times[: max(tested.sum(), 1)]
    span = times[-1] - horizon.end
    stretches = Stretches.over(span, period, _MOST_POINTS, dated, cycle)
    points = _PAST * math.ceil(max(span, max(cycle, _LEAST_CYCLE) * period) / stretches.length)
    past = _past(model, horizon, source, stretches, points)
    return Future(past, _ahead(model, horizon, times, stretches), stretches.length)


def _past(
    model: Model, horizon: Horizon, source: Source, stretches: Stretches, points: int
) -> Floats:
    """From every row, since a sample's means would be noisier than what happened."""
    column = horizon.column
    target = model.target

    def sums(block: Block) -> Floats:
        times = block.numbers(column)
        back = -stretches.of(times - horizon.end)
        recent = (back >= 0) & (back < points)
        figures = np.array([np.ones(len(block)), times, target.evaluate(block)])[:, recent]
        return np.array([np.bincount(back[recent].astype(int), each, points) for each in figures])

    found = source.map_merge(sums, add, list({column, *target.columns}))[:, ::-1]
    found = found[:, found[0] > 0]
    return found[1:] / found[0]


def _ahead(model: Model, horizon: Horizon, times: Floats, stretches: Stretches) -> Floats:
    """The mean of a stretch is its total over its rows, and so is the interval."""
    column = horizon.column
    stretch = stretches.of(times - horizon.end)
    if stretches.averaged:  # One that is cut short would have only some days of the week.
        whole = stretch < stretches.of(horizon.cadence.after(times[-1], 1) - horizon.end)
        times = times[whole]
        stretch = stretch[whole]
    key = f"stretch of {column}"
    rows = Block({column: times, key: stretch}, np.arange(len(times)))
    found = totals(model, MemorySource(rows), [column], [key])
    sums = np.array([found.prediction, found.lower, found.upper])
    means = (sums / found.rows)[:, np.argsort(found.groups.numbers(key))]
    place = np.unique(stretch, return_inverse=True)[1]
    return np.vstack([np.bincount(place, times) / np.bincount(place), means])
