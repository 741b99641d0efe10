"""Random effects as parts of a model: terms that look up each level's effect, and their spread."""

from collections.abc import Iterator

import numpy as np

from unbend.engine.estimate import Estimate
from unbend.model.random_spread import RandomSpread
from unbend.passes.blocks import Floats
from unbend.terms.design import Design, Term


def with_random_terms(estimate: Estimate) -> tuple[Design, list[float]]:
    """The design with a term for each random effect, and the coefficients of the added columns.

    A term is a lookup times the variables of its loading. If those make several columns, the
    coefficients pick its own. Each grouping's first lookup follows the design's own variables.
    """
    assert estimate.random is not None
    spec = estimate.spec
    lookups = [
        [each.grouping.replace(values=_flat(values)) for values in effects]
        for each, effects in zip(spec.random, estimate.random.effects, strict=True)
    ]
    design = spec.design.replace(variables=(*spec.design.variables, *(own[0] for own in lookups)))
    picks: list[float] = []
    for each, own in zip(spec.random, lookups, strict=True):
        loadings = (found for side in each.loadings.terms for found in _loadings(side))
        for lookup, (side, term, pick) in zip(own, loadings, strict=True):
            times_lookup = Term((len(side.variables), *term.variables), term.full)
            design = design.followed_by(Design(False, (*side.variables, lookup), (times_lookup,)))
            picks += pick
    return design, picks


def _loadings(side: Design) -> Iterator[tuple[Design, Term, list[float]]]:
    if side.intercept:
        yield side, Term(()), [1.0]
    for term, span in zip(side.terms, side.spans, strict=True):
        yield from ((side, term, pick) for pick in np.eye(len(span)).tolist())


def random_spreads(estimate: Estimate) -> Iterator[RandomSpread]:
    if (found := estimate.random) is None:
        return
    spec = estimate.spec
    shared = found.shared
    parts = zip(spec.random, found.ratios, found.covariances, found.follows, strict=True)
    for k, (each, *arrays) in enumerate(parts):
        prior, covariances, follows = map(_flat, arrays)
        later = tuple(_flat(shared[k, j]) for j in range(k + 1, len(spec.random)))
        variable = len(spec.design.variables) + k
        yield RandomSpread(variable, each.loadings, prior, covariances, follows, later)


def _flat(values: Floats) -> tuple[float, ...]:
    return tuple(values.ravel().tolist())
