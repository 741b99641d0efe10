"""The penalties of candidates: ridge by its marginal likelihood, and any penalty held as it was."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from unbend.engine.columns import Matrix
from unbend.engine.estimate import Estimate, Solve
from unbend.engine.parts import Part
from unbend.passes.blocks import Floats, Mask
from unbend.passes.moments import Moments
from unbend.search.settings import PenaltySettings
from unbend.solvers import least_squares
from unbend.solvers.evidence import Prior, ridge, weigh_evidence
from unbend.solvers.least_squares import Solution
from unbend.solvers.paths import Penalty, solve_at

_PRIOR_OF = {"curve": 1, "product": 2, "surface": 3}  # Any other role has that of the lines.
RIGID = 1e12  # So stiff that every line keeps its role's variance.


def by_evidence(
    matrix: Matrix,
    rules: PenaltySettings,
    unit_weight: float,
    dispersion: float | None = None,
    emphasis: Sequence[float] | None = None,
    scales: Mapping[Part, float] | None = None,
    traits: Collection[str] = (),
) -> Solve:
    """`emphasis` multiplies each part's prior sd in a flexible equation.

    Without it the equation is simple, with one penalty for all lines and one for each category.
    Lines count as z-scores, unless `scales` has their own. Those of `traits` share a penalty apart:
    it rests on the levels alone, and the other lines' strength says nothing of theirs.
    """
    if not (parts := matrix.parts):
        return least_squares.solve
    owners = matrix.owners
    roles = np.array([_PRIOR_OF.get(part.role, 0) for part in parts])
    roles[[part.role == "line" and part.columns[0] in traits for part in parts]] = len(rules.priors)
    starts, stiffness = np.array([*rules.priors, rules.priors[0]]).T
    starts[-1] /= max(len(traits), 1)  # Together they start as one line does.
    lines = np.array([part.role == "line" and emphasis is None for part in parts])
    numbering: dict[tuple[str, ...], int] = {}
    parents = [
        [numbering.setdefault(v.columns, len(numbering) + 1) for v in part.variables]
        if part.role in ("product", "surface")
        else [0, 0]
        for part in parts
    ]

    def solve(moments: Moments) -> Solution:
        spreads = prior_spreads(matrix, moments)
        for part, scale in (scales or {}).items():
            spreads[owners == parts.index(part)] = 1 / scale
        if emphasis is not None:
            spreads *= np.array(emphasis)[owners]
        prior = Prior(
            spread=spreads / unit_weight**0.5,
            block=owners,
            roles=roles,
            stiffness=np.where(lines, RIGID, stiffness[roles]),
            parents=np.array(parents).T,
            start=starts,
            shared_stiffness=rules.shared_stiffness,
        )
        rows = moments.weight / unit_weight
        tolerance = rules.tolerances[0] * max(len(parts), 20) + rules.tolerances[1] * rows
        found = weigh_evidence(moments, prior, rows, tolerance, dispersion)
        if found.penalties is None or not lines.any():
            return found
        strengths = (found.penalties * spreads**2)[lines[owners]]
        return replace(found, lambda_=float(np.median(strengths) / moments.weight))

    return solve


def by_prior(matrix: Matrix, variance: float) -> Solve:
    """Lines and levels under one prior variance, over σ² at weight 1."""
    return lambda moments: ridge(moments, variance * prior_spreads(matrix, moments) ** 2)


def prior_spreads(matrix: Matrix, moments: Moments) -> Floats:
    sd = moments.sd[:-1]
    # A column that is constant in the sample may still vary in the whole table.
    spreads = 1 / np.where(sd > 0, sd, 1e-3)
    if given := [part.spread for part in matrix.parts if part.spread is not None]:
        spreads[matrix.by_column([part.spread is not None for part in matrix.parts])] = (
            np.concatenate(given)
        )
    return spreads


def held(
    found: Estimate,
    factor: Floats | float = 1.0,
    columns: Mask | slice = slice(None),
    l1_share: float = 1.0,
) -> Solve:
    """The penalty that this estimate had, on these of its columns. Ridge's is times `factor`."""
    solution = found.solution
    weight = found.moments.weight
    if solution.kind == "none":
        return least_squares.solve
    if solution.kind != "ridge":
        lambda_ = solution.lambda_ or 0.0
        scales = found.moments.sd[:-1][columns]
        # Its strength is for each row, so more rows get more of it.
        return lambda moments: solve_at(
            Penalty(l1_share), lambda_, weight * moments.rows / found.rows, scales, moments
        )
    assert solution.penalties is not None
    total = solution.lambda_ and solution.lambda_ * float(np.median(factor)) * weight
    return partial(_ridge, 1 / (solution.penalties * factor)[columns], total)


def _ridge(variances: Floats, total: float | None, moments: Moments) -> Solution:
    return replace(ridge(moments, variances), lambda_=total and total / moments.weight)
