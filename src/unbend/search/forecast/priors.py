"""A forecast's ridge penalties. The marginal likelihood sets them, but takes the rows as
independent, and so would let the trend and the seasons chase any spell of weather."""

from collections.abc import Sequence

import numpy as np

from unbend.passes.blocks import Floats
from unbend.passes.moments import Moments
from unbend.search.candidates.penalties import prior_spreads
from unbend.search.forecast.timeline import Timeline
from unbend.search.parts import Part
from unbend.search.score.gram import GramCache
from unbend.search.score.scorer import Solver
from unbend.search.settings import Settings
from unbend.solvers.evidence import Prior, ridge, weigh_evidence
from unbend.solvers.least_squares import Solution

# These kinds of part share a variance in each family; any other part is a family of its own.
_FAMILIES = {"line": 0, "levels": 0, "means": 0, "curve": 1, "product": 2, "holiday": 3}
_STARTS = (0.3, 0.02, 0.005, 1.0)
_LOOSE, _FIRM = 2.0, 1e9


def rows_alike(timeline: Timeline, times: Floats, residual: Floats, settings: Settings) -> float:
    """How many rows it takes to tell as much about a stretch of time as one independent row."""
    stretch = np.searchsorted(timeline.times, times) * settings.stretches // len(timeline.times)
    sums = np.bincount(stretch, residual)
    return max(float(sums @ sums / (residual @ residual + 1e-300)), 1.0)


def tempered(
    gram: GramCache, parts: Sequence[Part], kinds: Sequence[str], alike: Floats, settings: Settings
) -> Solver:
    """Each part's penalty is multiplied by its `alike`. And none is expected to vary much more than
    the response does: a trend and a season could otherwise grow huge, and cancel until the end."""
    starts = list(_STARTS)
    family = []
    own = {name: rest for name, *rest in settings.forecast_priors}
    for kind in kinds:
        family.append(_FAMILIES.get(kind, len(starts)))
        starts += own[kind][:1] if kind in own else []
    owners, families, spreads = gram.owners(parts), np.array(family), prior_spreads(gram, parts)
    firmness = np.where(families < len(_STARTS), _LOOSE, _FIRM)
    orphans = np.zeros((2, len(parts)), dtype=np.int64)
    prior = Prior(spreads, owners, families, firmness, orphans, np.array(starts))
    tolerance = settings.evidence_tolerance * max(len(gram.sample) / 500, 0.3)
    most = (
        np.array([own[kind][1] if kind in own else np.inf for kind in kinds])[owners] * spreads**2
    )

    def solver(moments: Moments) -> Solution:
        found = weigh_evidence(moments, prior, tolerance)
        assert found.penalties is not None
        noise = max(found.rss, 1e-14 * moments.scatter[-1, -1], 1e-300)
        variances = np.minimum(1 / found.penalties, most * max(moments.scatter[-1, -1] / noise, 1))
        return ridge(moments, variances / alike[owners])

    return solver
