"""The ways to fit a set of columns: no penalty, ridge by evidence, lasso and elastic net."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from unbend.options import PenaltyKind
from unbend.passes.blocks import Floats, Ints, Mask
from unbend.passes.moments import Moments
from unbend.search.bench import Bench
from unbend.search.parts import Part
from unbend.solvers import paths
from unbend.solvers.evidence import Prior, Ridge, ridge, weigh_evidence
from unbend.solvers.least_squares import solve
from unbend.solvers.paths import Penalty, fit_path, lambda_grid

# For each kind of part: its family, that family's first prior variance, and the part's firmness.
FLEXIBLE = {
    "line": (0, 0.3, 4.0),
    "levels": (0, 0.3, 4.0),
    "curve": (1, 0.02, 2.0),
    "product": (2, 0.005, 2.0),
    "surface": (3, 0.005, 3.0),
}
SIMPLE_LEVELS = 4.0  # The firmness of a category in a simple equation.
_ONE_PENALTY = 1e12  # So firm that every line keeps its family's variance.
_PATH_LENGTH = 20
_DF_COST = 1.4  # Keeps generalized cross-validation from its habit of overfitting (Kim and Gu).


@dataclass(frozen=True)
class Fit:
    kind: PenaltyKind
    intercept: float
    slopes: Floats
    centre: Floats
    base: float  # The leverage at the centre, for a row of weight 1.
    used: Ints  # The columns behind `root`.
    root: Floats  # Upper triangular: root @ root.T inverts their penalized cross-products.
    df: Floats  # Each column's share of the degrees of freedom.
    lambda_: float | None = None  # None where each block of columns has its own.
    penalties: Floats | None = None  # Those that the evidence set, by column.

    def leading(self, count: int) -> "Fit":
        """With the leverage of the first columns alone, and the others' average in `base`."""
        if self.penalties is None or count >= len(self.used):
            return self
        root = np.ascontiguousarray(self.root[:count, :count])
        df = count - self.penalties[:count] @ np.einsum("ij,ij->i", root, root)
        base = self.base * (1 + self.df.sum() - df)
        return replace(self, used=self.used[:count], root=root, base=float(base))


Fitter = Callable[[Moments], Fit]


def least_squares(moments: Moments) -> Fit:
    found = solve(moments)
    return _fit(
        "none", moments, found.slopes, found.kept, found.root, np.where(found.aliased, 0.0, 1.0)
    )


def by_evidence(bench: Bench, parts: Sequence[Part], emphasis: Floats | None = None) -> Fitter:
    """`emphasis` multiplies each part's prior sd in a flexible equation.

    Without it the equation is simple, with one penalty for all lines and one for each category.
    """
    flexible, owners = emphasis is not None, bench.owners(parts)
    family, start, firmness = np.array([FLEXIBLE[part.kind] for part in parts]).T
    if not flexible:
        firmness = np.array([SIMPLE_LEVELS if p.kind == "levels" else _ONE_PENALTY for p in parts])
    starts = np.ones(int(family.max()) + 1)
    starts[family.astype(np.int64)] = start
    numbering: dict[tuple[str, ...], int] = {}
    parents = [
        [numbering.setdefault(v.columns, len(numbering) + 1) for v in part.variables]
        if part.kind in ("product", "surface")
        else [0, 0]
        for part in parts
    ]
    prior = Prior(
        spread=prior_spreads(bench, parts) * (1 if emphasis is None else emphasis[owners]),
        block=owners,
        family=family.astype(np.int64),
        firmness=firmness,
        parents=np.array(parents).T,
        start=starts,
    )
    lines = np.array([part.spread is None for part in parts])[prior.block]
    return partial(_evidence, prior, None if flexible else lines)


def prior_spreads(bench: Bench, parts: Sequence[Part]) -> Floats:
    sd = bench.sd(bench.places(parts))
    # A column that is constant in the sample may still vary in the whole table.
    spreads, start = 1 / np.where(sd > 0, sd, 1e-3), 0
    for part, span in zip(parts, bench.spans(parts), strict=True):
        if part.spread is not None:
            spreads[start : start + len(span)] = part.spread
        start += len(span)
    return spreads


def _evidence(prior: Prior, lines: Mask | None, moments: Moments) -> Fit:
    found, lambda_ = weigh_evidence(moments, prior), None
    if lines is not None and lines.any():
        lambda_ = float(np.median((found.penalties * prior.spread**2)[lines]) / moments.weight)
    return as_fit(moments, found, lambda_)


def stronger(fitter: Fitter, per_row: float, moments: Moments) -> Fit:
    """Ridge with the evidence's penalties times a factor, which grows with the rows."""
    fit, factor = fitter(moments), per_row * moments.weight
    assert fit.penalties is not None
    found = ridge(moments, 1 / (fit.penalties * factor))
    return as_fit(moments, found, fit.lambda_ and fit.lambda_ * factor)


def as_fit(moments: Moments, found: Ridge, lambda_: float | None = None) -> Fit:
    used = np.arange(len(found.slopes))
    fit = _fit("ridge", moments, found.slopes, used, found.root, found.df, lambda_)
    return replace(fit, penalties=found.penalties)


def by_path(kind: PenaltyKind, l1_share: float, moments: Moments) -> Fit:
    """The lasso or elastic net, at the λ that generalized cross-validation chooses."""
    penalty, size = Penalty(l1_share), float(moments.sd[-1]) or 1.0
    # The elastic net's balance depends on the response's units, so it is set in standard ones.
    balance = l1_share * size + (1 - l1_share)
    lambdas = lambda_grid(moments, Penalty(1.0), count=_PATH_LENGTH) / size / l1_share * balance
    penalty = Penalty(l1_share * size / balance)
    path = fit_path(moments, penalty, lambdas)
    free = np.maximum(moments.weight - 1 - _DF_COST * np.count_nonzero(path.slopes, axis=1), 1e-9)
    best = int(np.argmin(path.squared_error(moments) / free**2))
    return at_penalty(kind, moments, penalty, float(lambdas[best]), path.slopes[best])


def at_penalty(
    kind: PenaltyKind,
    moments: Moments,
    penalty: Penalty,
    lambda_: float,
    slopes: Floats,
    scales: Floats | None = None,
) -> Fit:
    found = paths.at_penalty(moments, penalty, lambda_, slopes, scales)
    used, root, total = found.kept, found.root, found.rank
    df = np.zeros(len(slopes))
    df[used] = (total - 1) / max(len(used), 1)
    return _fit(kind, moments, slopes, used, root, df, lambda_)


def _fit(
    kind: PenaltyKind,
    moments: Moments,
    slopes: Floats,
    used: Ints,
    root: Floats,
    df: Floats,
    lambda_: float | None = None,
) -> Fit:
    centre = moments.mean[:-1]
    intercept = float(moments.mean[-1] - centre @ slopes)
    return Fit(kind, intercept, slopes, centre, 1 / moments.weight, used, root, df, lambda_)
