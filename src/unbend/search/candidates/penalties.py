"""The solvers of candidates: ridge by its marginal likelihood, and the lasso."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from unbend.passes.blocks import Floats
from unbend.passes.moments import Moments
from unbend.search.parts import Part
from unbend.search.score.gram import GramCache
from unbend.search.score.scorer import Scorer, Solver
from unbend.solvers.evidence import Prior, ridge, weigh_evidence
from unbend.solvers.least_squares import Solution, solve
from unbend.solvers.paths import Penalty, at_penalty, fit_path, lambda_grid

_FAMILY = {"line": 0, "levels": 0, "means": 0, "curve": 1, "product": 2, "surface": 3, "holiday": 0}
_ONE_PENALTY = 1e12  # So firm that every line keeps its family's variance.
_PATH_LENGTH = 20
_DF_COST = 1.4  # Keeps generalized cross-validation from its habit of overfitting (Kim and Gu).


def by_evidence(
    scorer: Scorer,
    parts: Sequence[Part],
    emphasis: Floats | None = None,
    scales: dict[Part, float] | None = None,
    tuned: bool = True,
) -> Solver:
    """`emphasis` multiplies each part's prior sd in a flexible equation.

    Without it the equation is simple, with one penalty for all lines and one for each category.
    Lines count as z-scores, unless `scales` has their own.
    """
    if not parts:
        return solve
    gram, settings = scorer.gram, scorer.rows.settings
    owners, family = gram.owners(parts), np.array([_FAMILY[part.kind] for part in parts])
    starts, firmness = np.array(settings.priors).T
    lines = np.array([part.kind == "line" for part in parts]) & (emphasis is None)
    numbering: dict[tuple[str, ...], int] = {}
    parents = [
        [numbering.setdefault(v.columns, len(numbering) + 1) for v in part.variables]
        if part.kind in ("product", "surface")
        else [0, 0]
        for part in parts
    ]
    spreads = prior_spreads(gram, parts)
    for part, scale in (scales or {}).items():
        spreads[owners == parts.index(part)] = 1 / scale
    prior = Prior(
        spread=spreads * (1 if emphasis is None else emphasis[owners]),
        block=owners,
        family=family,
        firmness=np.where(lines, _ONE_PENALTY, firmness[family]),
        parents=np.array(parents).T,
        start=starts,
    )
    tolerance = settings.evidence_tolerance * max(len(parts) / 20, 1)

    def solver(moments: Moments) -> Solution:
        if not tuned:
            return ridge(moments, prior.spread**2 * starts[family[owners]])
        found = weigh_evidence(moments, prior, tolerance, scorer.noise)
        if found.penalties is None or not lines.any():
            return found
        strengths = (found.penalties * prior.spread**2)[lines[owners]]
        return replace(found, lambda_=float(np.median(strengths) / moments.weight))

    return solver


def prior_spreads(gram: GramCache, parts: Sequence[Part]) -> Floats:
    sd = gram.sd(gram.places(parts))
    # A column that is constant in the sample may still vary in the whole table.
    spreads, start = 1 / np.where(sd > 0, sd, 1e-3), 0
    for part, span in zip(parts, gram.spans(parts), strict=True):
        if part.spread is not None:
            spreads[start : start + len(span)] = part.spread
        start += len(span)
    return spreads


def lasso(moments: Moments) -> Solution:
    """At the λ that generalized cross-validation chooses."""
    penalty = Penalty(1.0)
    path = fit_path(moments, penalty, lambda_grid(moments, penalty, count=_PATH_LENGTH))
    free = np.maximum(moments.weight - 1 - _DF_COST * np.count_nonzero(path.slopes, axis=1), 1e-9)
    best = int(np.argmin(path.squared_error(moments) / free**2))
    return at_penalty(moments, penalty, float(path.lambdas[best]), path.slopes[best])


def held_at(solution: Solution, factor: float = 1.0, l1_share: float = 1.0) -> Solver:
    """With the penalty that `solution` had: ridge's times `factor`, and the lasso's as it was."""
    penalties, lambda_, penalty = solution.penalties, solution.lambda_, Penalty(l1_share)

    def solver(moments: Moments) -> Solution:
        if solution.kind == "ridge" and penalties is not None:
            found = ridge(moments, 1 / (penalties * factor))
            strength = lambda_ and lambda_ * factor / solution.base / moments.weight
            return replace(found, lambda_=strength)
        assert lambda_ is not None
        return at_penalty(
            moments, penalty, lambda_, fit_path(moments, penalty, [lambda_]).slopes[0]
        )

    return solve if solution.kind == "none" else solver
