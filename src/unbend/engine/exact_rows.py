"""Rows that a model fits exactly whatever its other coefficients are, and so tell nothing of them.

They are alone in an absorbed level, or in one with only zeros or only ones; or a term separates
them. Estimates and errors come from the other rows.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from unbend.engine.estimate import Estimate, Separated, response_moments
from unbend.engine.spec import LinearPredictor, Spec
from unbend.model.families import Censored
from unbend.passes.blocks import Block, Floats, Ints, Mask
from unbend.passes.keyed import KeyedSums
from unbend.passes.source import Source
from unbend.solvers.crosstab import CrossTabulation
from unbend.solvers.least_squares import recipes
from unbend.terms.expressions import Hold
from unbend.terms.variables import Factor, Lookup

# Each step moves a separated row's eta by 1/30 or more, and by the last its mean is at the end.
_DRIFTING = 1e-3
_ARRIVED = 1e-2
_ROUNDING = 1e-8
_HAIR = 1e-10


def has_ends(spec: Spec) -> bool:
    """Whether the response can take a value that only an infinite eta fits."""
    return bool(_at_end(spec, np.array([0.0, 1.0])).any())


def _at_end(spec: Spec, y: Floats) -> Mask:
    if not spec.likelihood.of_mean:
        return np.zeros(len(y), dtype=bool)
    with np.errstate(divide="ignore"):
        return np.isinf(spec.likelihood.link.apply(y)) & (spec.likelihood.variance(y) == 0)


def without_exact_levels(spec: Spec, source: Source) -> Source:
    """Leaving out one category's rows can leave another's level alone, so this repeats."""
    rest = source
    if len(spec.absorbed) > 1 and has_ends(spec):
        rest = source = _within_components(spec, source)
    exact = [np.zeros(len(variable.levels), dtype=bool) for variable in spec.absorbed]
    while exact:
        tallies = rest.map_merge(partial(_tally, spec), _merge_each, spec.columns)
        found = [_is_exact(*each.totals) for each in tallies]
        if not any(each.any() for each in found):
            break
        exact = [old | new for old, new in zip(exact, found, strict=True)]
        rest = source.where(partial(_in_other_levels, spec, exact), spec.columns)
    return rest


def _within_components(spec: Spec, source: Source) -> Source:
    """Two categories together can separate a row whose levels both have mixed outcomes.

    Draw an arrow between a row's two levels if its eta cannot rise without end, and one back if it
    cannot fall. Only a row on a cycle of arrows has a finite eta.
    """
    from scipy.sparse import block_array
    from scipy.sparse.csgraph import connected_components

    capped, floored = source.map_merge(partial(_arrows, spec), _merge_each, spec.columns)
    for (j, k), there in capped.pairs.items():
        back = floored.pairs[j, k]
        graph = block_array([[None, there > 0], [back.T > 0, None]])
        components = connected_components(graph, connection="strong")[1]
        firsts, seconds = np.split(components, [there.shape[0]])
        rows, columns = (there + back).nonzero()
        if (firsts[rows] != seconds[columns]).any():
            keep = partial(_on_a_cycle, spec.absorbed[j], firsts, spec.absorbed[k], seconds)
            return _within_components(spec, source.where(keep, spec.columns))
    return source


def _arrows(spec: Spec, block: Block) -> list[CrossTabulation]:
    y = spec.response.evaluate(block)
    end = _at_end(spec, y)
    sizes = [len(variable.levels) for variable in spec.absorbed]
    codes = spec.codes(block)
    return [CrossTabulation.of(codes, sizes, 1.0 - (end & (y == each))) for each in (1, 0)]


def _on_a_cycle(one: Lookup, firsts: Ints, other: Lookup, seconds: Ints, block: Block) -> Mask:
    return firsts[one.codes(block)] == seconds[other.codes(block)]


def _tally(spec: Spec, block: Block) -> list[KeyedSums]:
    y = spec.response.evaluate(block)
    end = _at_end(spec, y)
    marks = np.array([np.ones(len(y)), end & (y == 0), end & (y == 1)])
    pairs = zip(spec.codes(block), spec.absorbed, strict=True)
    return [KeyedSums.of(codes, len(variable.levels), marks) for codes, variable in pairs]


def _merge_each(first: list[Any], second: list[Any]) -> list[Any]:
    return [a.merge(b) for a, b in zip(first, second, strict=True)]


def _is_exact(rows: Floats, zeros: Floats, ones: Floats) -> Mask:
    return (rows > 0) & ((rows == 1) | (rows == zeros) | (rows == ones))


def _in_other_levels(spec: Spec, exact: Sequence[Mask], block: Block) -> Mask:
    return ~np.any(list(map(np.take, exact, spec.codes(block))), axis=0)


def without_separated(separation: Separated, source: Source) -> Source:
    spec = separation.last.spec
    keep = partial(_unseparated, spec, separation.last.predictor, separation.drift)
    return source.where(keep, spec.columns)


def _unseparated(spec: Spec, last: LinearPredictor, drift: LinearPredictor, block: Block) -> Mask:
    y = spec.response.observe(block)
    moves = np.abs(drift.at(spec.design.matrix(block), spec.codes(block)))
    drifting = moves > _DRIFTING * spec.likelihood.unit
    mean = spec.likelihood.mean(last.of(spec, block))
    if isinstance(spec.likelihood, Censored):
        arrived = (y[1] != 0) & (spec.likelihood.held_out_loss(y, mean) < _ARRIVED)
    else:
        arrived = _at_end(spec, y) & (np.abs(y - mean) < _ARRIVED)
    return ~(drifting & arrived)


def short_of_the_ends(spec: Spec, source: Source) -> Spec:
    """With the response held a hair inside its range, every row's best eta is finite."""
    mean = float(response_moments(spec, source).mean[0])
    high = 1 - _HAIR if _at_end(spec, np.ones(1))[0] else np.inf
    return replace(
        spec, response=Hold(spec.response, _HAIR * mean, high), least_curvature=_HAIR * mean
    )


def infinite(whole: Estimate, rest: Estimate) -> Mask:
    """Of the intercept and the slopes, those that the remaining rows cannot tell, but all can."""
    solution = rest.solution
    new = ~whole.solution.aliased[solution.aliased]
    columns = np.flatnonzero(solution.aliased)[new]
    parts = recipes(rest.moments, solution)[:, new]
    constants = solution.centre[columns] - solution.centre[solution.kept] @ parts
    sizes = np.abs(solution.centre[solution.kept]) @ np.abs(parts)
    found = np.zeros(1 + len(solution.slopes), dtype=bool)
    found[0] = not rest.spec.absorbed and (np.abs(constants) > _ROUNDING * sizes).any()
    found[1 + columns] = True
    found[1 + solution.kept] = parts.any(axis=1)
    return found


def with_remaining_references(spec: Spec, rest: Source) -> Spec:
    """Against a separated level every other would be infinite, so the next is the reference."""
    variables = list(spec.design.variables)
    coded = {i for term in spec.design.terms for i in term.variables if i not in term.full}
    for i in sorted(coded):
        if isinstance(factor := variables[i], Factor):
            first = rest.map_merge(partial(_first_level, factor), min, factor.columns)
            variables[i] = _starting_at(factor, first % factor.width)
    return replace(spec, design=spec.design.replace(variables=tuple(variables)))


def _first_level(factor: Factor, block: Block) -> int:
    return int(factor.codes(block).min(initial=factor.width))


def _starting_at(factor: Factor, first: int) -> Factor:
    order = [first, *(k for k in range(factor.width) if k != first)]
    return factor.replace(
        levels=tuple(factor.levels[k] for k in order),
        shares=tuple(factor.shares[k] for k in order),
        values=factor.values and tuple(factor.values[k] for k in order),
    )
