"""From an estimate to the model that predicts and can be saved. No rows are needed."""

import math
from collections.abc import Iterable, Iterator

import numpy as np

from unbend.engine.estimate import Estimate
from unbend.engine.random_terms import random_spreads, with_random_terms
from unbend.model.model import Alias, LevelSpread, Leverage, Model, Outcome
from unbend.model.widening import Widening
from unbend.passes.blocks import Floats, Mask
from unbend.passes.moments import Moments
from unbend.solvers.least_squares import Solution, recipes, solve
from unbend.tables.table import ColumnReading
from unbend.terms.design import Design, Term
from unbend.terms.expressions import Expression


def build_model(
    estimate: Estimate,
    *,
    formula: str,
    readings: Iterable[ColumnReading],
    target: Expression,
    weights: str | None,
    ranges: dict[str, tuple[float, float]],
    outcome: Outcome,
    approximate: bool,
    leverage: Leverage | None = None,
    widening: Widening | None = None,
) -> Model:
    """A search gives its own `leverage`, and flags no row for an alias."""
    solution = estimate.solution
    design = full_design(estimate)
    slopes = np.where(solution.aliased, np.nan, solution.slopes).tolist()
    slopes += [1.0] * (design.width - len(slopes))
    if estimate.random:
        design, picks = with_random_terms(estimate)
        slopes += picks
    return Model(
        formula=formula,
        rows=estimate.rows,
        readings=tuple(readings),
        target=target,
        weights=weights,
        design=design,
        intercept=solution.intercept,
        coefficients=tuple(map(known, slopes)),
        ranges=ranges,
        aliases=() if leverage else tuple(_aliases(estimate)),
        leverage=leverage or _leverage(estimate),
        widening=widening or Widening(),
        outcome=outcome,
        approximate=approximate,
    )


def known(value: float) -> float | None:
    return None if math.isnan(value) else float(value)


def full_design(estimate: Estimate) -> Design:
    """Absorbed effects, and then the variables of known coefficient, become the last terms."""
    design = estimate.spec.design
    if not (more := (*estimate.lookups, *estimate.spec.known)):
        return design
    added = (Term((len(design.variables) + k,)) for k in range(len(more)))
    return Design(True, design.variables + more, (*design.terms, *added), design.offset)


def determined_by_levels(estimate: Estimate) -> Mask:
    """The columns that have no estimate only because of the absorbed effects."""
    aliased = estimate.solution.aliased
    absorption = estimate.absorption
    if absorption is None or not aliased.any():
        return np.zeros(len(aliased), dtype=bool)
    return aliased & ~solve(absorption.before).aliased


def _aliases(estimate: Estimate) -> Iterator[Alias]:
    """How other columns, and then the absorbed levels, make up each column that they determine."""
    solution = estimate.solution
    absorption = estimate.absorption
    if solution.kind != "none" or not solution.aliased.any():
        return
    moments = estimate.plain_moments
    ordinary = not (absorption or estimate.random or estimate.first_stage)
    without_levels = solution if ordinary else solve(moments, estimate.spec.design.intercept)
    yield from _relations(moments, without_levels, moments.sd)
    for alias in _relations(estimate.moments, solution, moments.sd):
        if absorption and not without_levels.aliased[alias.column]:
            columns = [*alias.others, alias.column]
            weights = np.append(alias.weights, -1)
            added = (tuple((table[:, columns] @ -weights).tolist()) for table in absorption.tables)
            levels = dict(enumerate(added, len(estimate.spec.design.variables)))
            yield alias.replace(levels=levels)


def _relations(moments: Moments, solution: Solution, spreads: Floats) -> Iterator[Alias]:
    columns = np.flatnonzero(solution.aliased)
    for column, recipe in zip(columns, recipes(moments, solution).T, strict=True):
        others = solution.kept[recipe != 0]
        weights = recipe[recipe != 0]
        constant = float(solution.centre[column] - solution.centre[others] @ weights)
        size = abs(moments.mean[column]) + np.abs(moments.mean[others]) @ np.abs(weights)
        tolerance = float(1e-5 * spreads[column] + 1e-10 * size)
        recipe_of = tuple(others.tolist()), tuple(weights.tolist())
        yield Alias(int(column), constant, *recipe_of, tolerance)


def _leverage(estimate: Estimate) -> Leverage:
    solution = estimate.solution
    levels = []
    kept = solution.kept
    root = tuple(map(tuple, solution.root.tolist()))
    if estimate.absorption and estimate.spec.fixed_effects:
        first = len(estimate.spec.design.variables)
        parts = estimate.absorption.tables, estimate.level_weights, estimate.predictor.effects
        for k, (table, weights, effects) in enumerate(zip(*parts, strict=True)):
            # An unseen level could be like any of those seen.
            spread = np.average(effects[:-2] ** 2, weights=weights) / estimate.dispersion
            unseen = float(np.nan_to_num(spread))
            variances = np.where(weights > 0, 1 / weights - solution.base, unseen).tolist()
            centres = tuple(map(tuple, table[:-2, kept].T.tolist()))
            levels.append(LevelSpread(first + k, (*variances, unseen, unseen), centres))
    if (errors := _error_root(estimate)) is not None:
        return _recentred(solution, errors)
    centre = tuple(solution.centre[kept].tolist())
    random = tuple(random_spreads(estimate))
    return Leverage(float(solution.base), tuple(kept.tolist()), centre, root, tuple(levels), random)


def _error_root(estimate: Estimate) -> Floats | None:
    """Of a prediction's errors in orthonormal coordinates, where those are not independent."""
    if sandwich := estimate.sandwich:
        covariance = sandwich.covariance / estimate.dispersion + sandwich.blind
        if not np.isfinite(covariance).all():
            return None
        values, vectors = np.linalg.eigh(covariance)
        return vectors * np.sqrt(values.clip(0))
    if (own := estimate.joint) is None:
        return None
    moves = -own.follows @ own.root
    if base := estimate.solution.base:
        moves[0] += estimate.spec.likelihood.shifts @ own.root / base**0.5
    return np.hstack([np.eye(len(moves)), moves])


def _recentred(solution: Solution, errors: Floats) -> Leverage:
    """About the row whose prediction is surest."""
    of_slopes = errors[bool(solution.base) :]
    of_centre = solution.base**0.5 * errors[:1].sum(axis=0)
    along = np.linalg.lstsq(of_slopes.T, of_centre)[0]
    centre = solution.centre[solution.kept] - np.linalg.solve(solution.root.T, along)
    return Leverage(
        float(np.square(of_centre - along @ of_slopes).sum()),
        tuple(solution.kept.tolist()),
        tuple(centre.tolist()),
        tuple(map(tuple, (solution.root @ of_slopes).tolist())),
    )
