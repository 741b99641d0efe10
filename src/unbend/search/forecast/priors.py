"""A forecast's ridge penalties. The marginal likelihood sets them, but takes the rows as
independent, and so would let the trend and the seasons chase any spell of weather."""

from collections.abc import Sequence

import numpy as np

from unbend.engine.estimate import Solve
from unbend.engine.parts import Part
from unbend.passes.blocks import Floats
from unbend.passes.moments import Moments
from unbend.search.forecast.timeline import Timeline
from unbend.search.penalties import RIGID, prior_spreads
from unbend.search.scorer import Scorer
from unbend.solvers.evidence import Prior, ridge, weigh_evidence
from unbend.solvers.least_squares import Solution

# Parts of these roles share a variance; any other part has one of its own.
_SHARED = {"line": 0, "levels": 0, "means": 0, "curve": 1, "product": 2, "holiday": 3}


def rows_alike(timeline: Timeline, times: Floats, residual: Floats) -> float:
    """How many rows it takes to tell as much about a stretch of time as one independent row."""
    stretch = (
        np.searchsorted(timeline.times, times) * timeline.rules.stretches // len(timeline.times)
    )
    sums = np.bincount(stretch, residual)
    return max(float(sums @ sums / (residual @ residual + 1e-300)), 1.0)


def tempered(
    scorer: Scorer, parts: Sequence[Part], priors: Sequence[str], alike: Sequence[float]
) -> Solve:
    """Each part's penalty is multiplied by its `alike`. And none is expected to vary much more than
    the response does: a trend and a season could otherwise grow huge, and cancel until the end."""
    rules = scorer.settings.forecast
    matrix = scorer.sample.matrix(parts)
    own = {name: rest for name, *rest in rules.own_priors}
    starts = list(rules.priors)
    families = []
    for name in priors:
        families.append(_SHARED.get(name, len(starts)))
        starts += own[name][:1] if name in own else []
    stiffness = np.array([RIGID if name in own else rules.stiffness for name in priors])
    limits = matrix.by_column([own[name][1] if name in own else np.inf for name in priors])
    orphans = np.zeros((2, len(parts)), dtype=int)
    shared = scorer.settings.penalties.shared_stiffness
    tolerance = max(len(scorer.response) / 500, 0.3)

    def solve(moments: Moments) -> Solution:
        spreads = prior_spreads(matrix, moments) / scorer.unit_weight**0.5
        prior = Prior(
            spreads, matrix.owners, np.array(families), stiffness, orphans, np.array(starts), shared
        )
        found = weigh_evidence(moments, prior, scorer.rows, tolerance)
        assert found.penalties is not None
        total = moments.scatter[-1, -1]
        signal = max(total / max(found.rss, 1e-14 * total, 1e-300), 1)
        variances = np.minimum(1 / found.penalties, limits * spreads**2 * signal)
        return ridge(moments, variances / matrix.by_column(alike))

    return solve
