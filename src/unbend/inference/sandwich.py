"""Robust (HC0 to HC3), Newey-West and clustered covariances, from a pass over the residuals."""

from dataclasses import replace
from functools import partial
from itertools import combinations
from operator import add

import numpy as np

from unbend.engine.written import WrittenFit
from unbend.errors import UnbendError
from unbend.inference.covariance import NEGLIGIBLE, Covariance, classical_covariance
from unbend.inference.equation import FittedEquation, FittedRows
from unbend.inference.newey_west import newey_west_meat
from unbend.passes.blocks import Block, Floats
from unbend.passes.capacity import make_room
from unbend.passes.distinct import distinct_values
from unbend.passes.keyed import KeyedSums
from unbend.passes.memory import require_memory
from unbend.passes.source import Source
from unbend.terms.groupings import learn_groupings
from unbend.terms.learning import distinct
from unbend.terms.variables import Lookup

# Each squared residual is divided by this power of 1 - leverage.
_POWERS = {"hc0": 0, "hc1": 0, "hc2": 1, "hc3": 2, "hac": 0}


def covariance(fit: WrittenFit) -> Covariance:
    """Of the kind that was asked for."""
    found = fit.estimate
    request = fit.request
    source = fit.observations.source
    classical = classical_covariance(found)
    if request.errors == "classical" or found.df_residual <= 0 or not found.rank:
        return classical
    power = _POWERS[request.errors]
    if fit.conditioning and request.errors not in ("hc0", "hc1"):
        raise UnbendError(
            f"--se {request.errors} does not suit a conditional logit, which compares the rows"
            f" within each {fit.conditioning.variable.label}; use --se hc1."
        )
    if power and not fit.spec.likelihood.of_mean:
        raise UnbendError(
            f"--se {request.errors} is not defined for ordered levels, Surv() or --quantile; use"
            " --se hc1."
        )
    if (
        power
        and found.absorption
        and (request.cluster or not found.absorption.solver.exact_leverage)
    ):
        reason = "they are clustered" if request.cluster else "two categories have so many levels"
        raise UnbendError(
            f"--se {request.errors} cannot allow for absorbed effects when {reason}; use --se hc1."
        )
    equation = FittedEquation.of(found, leverage=bool(power))
    if fit.conditioning:
        equation = replace(equation, chances=fit.conditioning.chances)
    if request.cluster or fit.conditioning:
        robust = _clustered(fit, equation, classical)
    else:
        meat, blind = source.map_merge(partial(_meat, equation, power), add, equation.names)
        if request.errors == "hac":
            meat = newey_west_meat(fit, partial(_score_rows, equation), len(meat))
        if request.errors in ("hc1", "hac"):
            meat *= fit.rows / found.df_left
        robust = replace(classical, meat=meat, blind=blind if blind.max() > NEGLIGIBLE else None)
    if found.sandwich:
        bread = found.sandwich.bread
        return replace(robust, meat=bread @ robust.meat @ bread, blind=classical.blind)
    if not fit.spec.likelihood.rules.robust:
        return robust
    bread = np.linalg.pinv(source.map_merge(partial(_trusted, equation), add, equation.names))
    return replace(robust, meat=bread @ robust.meat @ bread)


def _scores(equation: FittedEquation, block: Block) -> tuple[FittedRows, Floats, Floats]:
    """The rows; their weighted (rank, rows) coordinates, with the intercept first; and the
    residuals by which those are multiplied to give each row's score."""
    rows, basis = equation.decompose(block)
    if equation.design.intercept:
        basis = np.vstack([np.full(len(rows), equation.base**0.5), basis])
    basis *= np.sqrt(rows.weights)
    residual = rows.pearson
    if equation.chances:
        residual = rows.prior * (rows.actual - equation.chances(block)) / np.sqrt(rows.weights)
    likelihood = equation.spec.likelihood
    return (
        rows,
        basis,
        residual * likelihood.trust(residual) if likelihood.rules.robust else residual,
    )


def _score_rows(equation: FittedEquation, block: Block) -> Floats:
    rows, basis, residual = _scores(equation, block)
    return _with_own(equation, block, rows, basis * residual).T


def _with_own(equation: FittedEquation, block: Block, rows: FittedRows, scores: Floats) -> Floats:
    """Below these scores, those of the coordinates of the likelihood's own parameters."""
    if (joint := equation.joint) is None:
        return scores
    spec = equation.spec
    own = spec.likelihood.derivatives(spec.response.observe(block), rows.fitted, rows.prior).own
    assert own is not None
    return np.vstack([scores, joint.root.T @ (own.gradients - joint.follows.T @ scores)])


def _meat(equation: FittedEquation, power: int, block: Block) -> Floats:
    rows, basis, residual = _scores(equation, block)
    sizes = residual / rows.freedom ** (power / 2)
    # A row with leverage 1 has no say in the coefficients that don't rest on it.
    alone = basis[:, np.isnan(sizes)]
    alone[: bool(equation.tables)] = 0  # Absorbed levels stand in for the intercept.
    basis *= np.nan_to_num(sizes)
    scores = _with_own(equation, block, rows, basis)
    return np.array([scores @ scores.T, np.pad(alone @ alone.T, (0, len(scores) - len(alone)))])


def _trusted(equation: FittedEquation, block: Block) -> Floats:
    """Under a robust family, only the rows that count in full hold the fit in place."""
    rows, basis, _ = _scores(equation, block)
    inside = basis[:, equation.spec.likelihood.trust(rows.pearson) == 1]
    return inside @ inside.T


def _clustered(fit: WrittenFit, equation: FittedEquation, classical: Covariance) -> Covariance:
    """In several ways at once by inclusion and exclusion (Cameron, Gelbach and Miller, 2011)."""
    request = fit.request
    source = fit.observations.source
    absorbed = fit.spec.absorbed
    power = _POWERS[request.errors]
    rank = classical.factor.shape[1]
    known = {variable.columns: variable for variable in absorbed}
    wanted = [(name,) for name in request.cluster if (name,) not in known]
    known |= zip(wanted, learn_groupings(wanted, source), strict=True)
    ways = [known[name,] for name in request.cluster]
    # Conditioning ties together the rows of a level, so some cluster must hold each level whole.
    if (tied := fit.conditioning) and not any(_nested(tied.variable, way, source) for way in ways):
        ways.append(tied.variable)
    counts = tuple(len(way.levels) for way in ways)
    names = tuple(":".join(way.columns) for way in ways)
    if min(counts) < 2:
        column = names[counts.index(1)]
        raise UnbendError(f'--cluster column "{column}" has one value; it needs at least two.')
    if power:
        source = make_room(source, rank * (rank + 1), "Use --se hc1.", matrices=0)
    meat, blind = np.zeros((2, rank, rank))
    for size in range(1, len(ways) + 1):
        for crossed in combinations(ways, size):
            sums = _cluster_sums(equation, source, crossed, bool(power))
            totals = sums[:, 0]
            count = min(counts) if absorbed else len(sums)
            if power:
                totals, unseen = _adjusted(totals, sums[:, 1:], power)
                blind += unseen
            meat -= (-1) ** size * (1 if power else count / (count - 1)) * (totals.T @ totals)
    if request.errors == "hc1":
        meat *= (fit.rows - 1) / _clustered_df(fit, ways)
    df = classical.df if np.isinf(classical.df) else min(counts) - 1
    lost = blind if blind.any() else None
    return replace(classical, meat=meat, df=df, blind=lost, clusters=counts, clustered_by=names)


def _keys(ways: tuple[Lookup, ...], block: Block) -> Floats:
    codes = [way.codes(block) for way in ways]
    sizes = [len(way.levels) for way in ways]
    return np.ravel_multi_index(codes, sizes).astype(float)


def _cluster_sums(
    equation: FittedEquation, source: Source, ways: tuple[Lookup, ...], shares: bool
) -> Floats:
    """(clusters, 1, rank) scores. With `shares`, each cluster's cross-products follow its own."""
    names = distinct(way.columns for way in ways)
    keys = None
    count = len(ways[0].levels)
    if len(ways) > 1:
        count = len(keys := distinct_values(source, lambda b: [_keys(ways, b)], names)[0])
    rank = equation.design.intercept + equation.root.shape[1]
    rank += len(equation.joint.root) if equation.joint else 0
    size = 8 * count * rank * (1 + rank * shares)
    require_memory(6 * size, "Adding up the clusters", "Use fewer terms, or --se hc1.")

    def summarize(block: Block) -> KeyedSums:
        rows, basis, residual = _scores(equation, block)
        values = _with_own(equation, block, rows, basis * residual)
        if shares:
            values = np.vstack([values, (basis[:, None] * basis).reshape(rank**2, -1)])
        codes = ways[0].codes(block) if keys is None else np.searchsorted(keys, _keys(ways, block))
        return KeyedSums.of(codes, count, values)

    found = source.map_merge(summarize, KeyedSums.merge, distinct([equation.names, names]))
    return found.totals.T.reshape(count, -1, rank)


def _adjusted(totals: Floats, products: Floats, power: int) -> tuple[Floats, Floats]:
    """HC2's or HC3's scores, and the directions that rest wholly on one cluster."""
    # Q'(I - QQ')^-a e = (I - Q'Q)^-a Q'e, whose matrix is small whatever the cluster's size.
    shares, vectors = np.linalg.eigh(products)
    free = shares < 1 - NEGLIGIBLE
    factors = np.where(free, np.abs(1 - shares) ** (-power / 2), 0)
    along = np.einsum("gi,gij->gj", totals, vectors) * factors
    alone = vectors.transpose(0, 2, 1)[~free]
    return np.einsum("gij,gj->gi", vectors, along), alone.T @ alone


def _clustered_df(fit: WrittenFit, ways: list[Lookup]) -> float:
    """As in fixest, effects whose levels each lie within one cluster are not counted."""
    counted = sum(
        len(variable.levels) - 1
        for variable in fit.spec.absorbed
        if not any(_nested(variable, way, fit.observations.source) for way in ways)
    )
    found = fit.estimate
    return (
        max(fit.rows - found.solution.rank - counted, found.df_left)
        if fit.spec.absorbed
        else found.df_left
    )


def _nested(inner: Lookup, outer: Lookup, source: Source) -> bool:
    within = set(outer.columns) <= set(inner.columns)
    if within or len(inner.levels) < len(outer.levels):
        return within
    names = distinct([inner.columns, outer.columns])
    pairs = distinct_values(source, lambda block: [_keys((inner, outer), block)], names)
    return len(pairs[0]) == len(inner.levels)
