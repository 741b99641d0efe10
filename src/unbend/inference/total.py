"""The sum of many rows' predictions, with an interval that allows for errors that run together.

Each row's interval gives the size of its error. A forecast's errors correlate as they did in its
forward tests. Any other model's share what is wrong with its coefficients, and nothing else.
Chances add up to a count of successes, so each is multiplied by its row's trials.
"""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from operator import add
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, stdtrit

from unbend.inference.trials import Trials
from unbend.model.horizon import Horizon
from unbend.model.model import Model
from unbend.model.outcomes import Generalized
from unbend.model.prediction import predict_block
from unbend.options import Interval
from unbend.passes.blocks import Block, Floats
from unbend.passes.hashing import row_keys
from unbend.passes.source import Source

_FORWARD_DF = 6  # The correlations rest on a few origins.
_BUCKETS = 4093  # For series. Two that share one count as one, which errs on the wide side.


class Total(NamedTuple):
    """A mergeable summary. A row's reach is half of its interval."""

    rows: int
    unpredicted: int
    flags: Counter[str]
    sums: Floats  # Of the predictions, the reaches below and above, and the squared own reaches.
    shared: Floats  # Reaches added up: by series, or along each direction of the slopes' error.
    nearest: float
    farthest: float

    @classmethod
    def of(
        cls, model: Model, source: Source, names: Sequence[str], level: float, interval: Interval
    ) -> "Total":
        return source.map_merge(partial(_total, model, level, interval), cls.merge, names)

    def merge(self, other: "Total") -> "Total":
        ends = min(self.nearest, other.nearest), max(self.farthest, other.farthest)
        return Total._make([*map(add, self[:-2], other[:-2]), *ends])

    def bounds(self, model: Model, level: float, interval: Interval) -> tuple[float, float]:
        total, below, above, own = self.sums.tolist()
        together = float(self.shared @ self.shared)
        whole = (below + above) / 2
        if not 0 < whole < np.inf:
            return total - below, total + above
        if horizon := _horizon(model, interval):
            window = np.array(max(self.farthest, self.farthest - self.nearest))
            # What has gone wrong by the first of the rows is common to them all.
            before = horizon.added(np.array(max(self.nearest - horizon.cadence.length, 0)))
            near = horizon.within.at(window)
            across = horizon.between.at(window)
            within = (near + before) / (1 + before)
            between = across * within / max(float(near), 1e-9)
            widening = (stdtrit(_FORWARD_DF, (1 + level) / 2) / ndtri((1 + level) / 2)) ** 2
            together = float(
                widening * (within * (together - own) + between * (whole**2 - together))
            )
        share = min((own + together) ** 0.5 / whole, 1)
        skew = share * (above - below) / 2  # Skew cancels as the errors do.
        down = min(share * (whole - skew), below)
        up = min(share * (whole + skew), above)
        return total - down, total + up


def _horizon(model: Model, interval: Interval) -> Horizon | None:
    return None if model.outcome.is_chance or interval == "confidence" else model.horizon


def _total(model: Model, level: float, interval: Interval, block: Block) -> Total:
    found = predict_block(model, block, level, interval)
    trials = Trials.of(model)
    counts = trials.evaluate(block)
    flags = found["flag"].counts()
    if unknown := int(np.isnan(trials.by_factor(block)).any(axis=0).sum()):
        flags[f"trials taken as 1, for lack of {' or '.join(trials.columns)}"] = unknown
    mean = counts * found["prediction"]
    reach = counts * (found["upper"] - found["lower"]) / 2
    below = mean - counts * found["lower"]
    above = counts * found["upper"] - mean
    ahead = np.zeros(len(block))
    if horizon := _horizon(model, interval):
        series = row_keys(block, [name for name in horizon.series if name in block.columns])
        shared = np.bincount((series % _BUCKETS).astype(int), reach, _BUCKETS)
        own = reach**2
        ahead = horizon.since_end(block)
    else:
        line = (
            found if interval == "confidence" else predict_block(model, block, level, "confidence")
        )
        line_reach = counts * (line["upper"] - line["lower"]) / 2
        base, spread = model.leverage.roots(model.design, block)
        if model.horizon:
            base = base + model.horizon.added(model.horizon.distance(block))
        directions = np.vstack([np.sqrt(np.maximum(base, 0)), spread])
        shared = directions @ (line_reach / (np.linalg.norm(directions, axis=0) + 1e-300))
        own = np.maximum(reach**2 - line_reach**2, 0)
        if model.outcome.is_chance and interval == "prediction":  # The total is then a count.
            dispersion = model.outcome.dispersion if isinstance(model.outcome, Generalized) else 1
            own = ndtri((1 + level) / 2) ** 2 * dispersion * mean * (1 - found["prediction"])
            below = mean
            above = counts - mean
    return Total(
        len(block),
        int(np.isnan(mean).sum()),
        flags,
        np.array([each.sum() for each in (mean, below, above, own)]),
        np.asarray(shared, dtype=float),
        float(ahead.min(initial=np.inf)),
        float(ahead.max(initial=-np.inf)),
    )
