"""Ridge, lasso and elastic-net coefficients along a path of penalties, from cross-products.

The objective is  RSS / (2 W) + λ (α |b|₁ + (1 - α) |b|² / 2),  where W is the total weight and b
holds the coefficients of the columns divided by their scales. The response is the last column.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.linalg.lapack import dpstrf

from unbend.options import PenaltyKind
from unbend.passes.blocks import Floats, Ints
from unbend.passes.moments import Moments
from unbend.solvers.lasso import lasso_path
from unbend.solvers.least_squares import (
    Solution,
    cross_products,
    independent_columns,
    solve,
    uninformative,
)

_WIDEST_EIGEN_SPREAD = 1e3  # Of the scaled columns' spreads; beyond it small eigenvalues are lost.
_LEAST_RIDGE = 1e-12
_MOST_RIDGE = 1e300


@dataclass(frozen=True)
class Penalty:
    l1_share: float  # α: 1 for the lasso, 0 for ridge.
    unpenalized: tuple[int, ...] = ()
    intercept: bool = True

    @property
    def kind(self) -> PenaltyKind:
        return "ridge" if self.l1_share == 0 else "lasso" if self.l1_share == 1 else "enet"


@dataclass(frozen=True)
class Path:
    """Coefficients in the columns' own units, one row for each penalty."""

    lambdas: Floats  # (m,), descending.
    intercepts: Floats  # (m,)
    slopes: Floats  # (m, p)

    def squared_error(self, moments: Moments) -> Floats:
        """At each penalty, the weighted sum of squared errors on the rows behind `moments`."""
        contrast = np.column_stack([-self.slopes, np.ones(len(self.slopes))])
        spread = np.einsum("ij,ij->i", contrast @ moments.scatter, contrast)
        bias = contrast @ moments.mean - self.intercepts
        return np.maximum(spread, 0) + moments.weight * bias**2


@dataclass(frozen=True)
class _Problem:
    """The penalized columns at unit spread, less what the unpenalized ones explain."""

    rows: int
    columns: Ints
    spreads: Floats
    factors: Floats  # Scale over spread: what a unit of each coefficient is charged.
    gram: Floats
    cross: Floats
    free: Ints
    free_fit: Floats  # (free, p + 1): every column regressed on the unpenalized ones.


def _reduce(moments: Moments, penalty: Penalty, scales: Floats | None) -> _Problem:
    cross = cross_products(moments, penalty.intercept)
    totals = cross.diagonal()
    usable = ~uninformative(moments, penalty.intercept)[:-1]
    unpenalized = np.array(sorted(penalty.unpenalized), dtype=int)
    usable[unpenalized] = False
    free, root = independent_columns(moments, penalty.intercept, unpenalized)
    explained = root.T @ cross[free]
    if len(free):
        cross = cross - explained.T @ explained
        usable &= cross.diagonal()[:-1] > 1e-11 * totals[:-1]
    columns = np.flatnonzero(usable)
    spreads = np.sqrt(totals[columns] / moments.weight)
    # A column with no range or no interquartile range falls back on a scale in its own units.
    default = np.where(moments.constant[columns], spreads, moments.sd[columns])
    chosen = default if scales is None else np.where(scales[columns] > 0, scales[columns], default)
    gram = cross.take(columns, axis=0).take(columns, axis=1)
    gram /= np.outer(spreads * moments.weight, spreads)
    along = cross[-1, columns] / (spreads * moments.weight)
    factors = chosen / spreads
    return _Problem(moments.rows, columns, spreads, factors, gram, along, free, root @ explained)


def lambda_grid(
    moments: Moments, penalty: Penalty, scales: Floats | None = None, count: int = 100
) -> Floats:
    """Penalties from one that leaves nothing, or next to nothing, down to one that barely acts."""
    problem = _reduce(moments, penalty, scales)
    if not problem.cross.any():
        return np.geomspace(1, 1e-4, count)
    share = penalty.l1_share
    factors = problem.factors
    depth = 1e-4 if moments.rows > len(factors) else 1e-2
    pull = np.abs(problem.cross)
    # The lasso's penalty is in the response's units and ridge's is not, so each has its own ends.
    top = (pull / factors).max() / share if share else 1e3 / factors.min() ** 2
    lasso_end = depth * pull.max() / factors.max() / share if share else np.inf
    ridge_end = depth / 10 / factors.max() ** 2 / (1 - share) if share < 1 else np.inf
    return np.geomspace(top, min(lasso_end, ridge_end), count)


def fit_path(
    moments: Moments,
    penalty: Penalty,
    lambdas: Floats | Sequence[float],
    scales: Floats | None = None,
) -> Path:
    """Coefficients at descending `lambdas`. `scales` default to the standard deviations."""
    lambdas = np.asarray(lambdas, dtype=float)
    problem = _reduce(moments, penalty, scales)
    slopes = np.zeros((len(lambdas), len(moments.mean) - 1))
    positive = lambdas[lambdas > 0]
    if len(problem.columns) and len(positive):
        share = penalty.l1_share
        found = _elastic_net(problem, share, positive) if share else _ridge(problem, positive)
        slopes[: len(positive), problem.columns] = found / problem.spreads
    slopes[:, problem.free] = problem.free_fit[:, -1] - slopes @ problem.free_fit[:, :-1].T
    if len(positive) < len(lambdas):
        slopes[len(positive) :] = solve(moments, penalty.intercept).slopes
    intercepts = (moments.mean[-1] - slopes @ moments.mean[:-1]) * penalty.intercept
    return Path(lambdas, intercepts + 0.0, slopes + 0.0)


def _ridge(problem: _Problem, lambdas: Floats) -> Floats:
    factors = problem.factors
    if len(lambdas) < 4 or factors.max() > _WIDEST_EIGEN_SPREAD * factors.min():
        ridges = np.clip(np.outer(lambdas, factors**2), _LEAST_RIDGE, _MOST_RIDGE)
        roots = (cho_factor(problem.gram + np.diag(ridge)) for ridge in ridges)
        return np.array([cho_solve(root, problem.cross) for root in roots])
    if 2 * problem.rows < len(factors):
        # The rank is at most the rows, and a factor that stops there is far quicker to decompose.
        factor, order, rank, _ = dpstrf(problem.gram)
        thin = np.triu(factor[:rank])[:, np.argsort(order)] / factors
        vectors, roots_of_values, _ = np.linalg.svd(thin.T, full_matrices=False)
        values = roots_of_values**2
    else:
        values, vectors = np.linalg.eigh(problem.gram / np.outer(factors, factors))
    rotated = (problem.cross / factors) @ vectors
    return (rotated / (np.maximum(values, 0) + lambdas[:, None])) @ vectors.T / factors


def _elastic_net(problem: _Problem, share: float, lambdas: Floats) -> Floats:
    l1 = share * problem.factors
    l2 = (1 - share) * problem.factors**2
    # The solver works from one solution to the next, so it is led down to the first λ in halves.
    top = (np.abs(problem.cross) / l1).max()
    lead = top * 0.5 ** np.arange(1, 30)
    lead = lead[lead > lambdas[0]]
    return lasso_path(problem.gram, problem.cross, l1, l2, np.append(lead, lambdas))[len(lead) :]


def solve_at(
    penalty: Penalty, lambda_: float, weight: float, scales: Floats | None, moments: Moments
) -> Solution:
    """At a λ that is per unit of `weight`, so that working weights leave its strength as it is."""
    strength = lambda_ * (weight / moments.weight)
    slopes = fit_path(moments, penalty, [strength], scales).slopes[0]
    return replace(at_penalty(moments, penalty, strength, slopes, scales), lambda_=lambda_)


def at_penalty(
    moments: Moments, penalty: Penalty, lambda_: float, slopes: Floats, scales: Floats | None = None
) -> Solution:
    """The solution with these slopes, which are a path's at `lambda_`.

    The degrees of freedom are the trace of the smoother (Zou, Hastie and Tibshirani, 2007).
    """
    problem = _reduce(moments, penalty, scales)
    ridge = np.zeros(len(moments.mean))
    ridge[problem.columns] = (problem.factors * problem.spreads) ** 2
    ridge *= moments.weight * lambda_ * (1 - penalty.l1_share)
    # The ridge counts as one made-up row for each column.
    rows = moments.rows + np.count_nonzero(ridge)
    damped = Moments(int(rows), moments.weight, moments.mean, moments.scatter + np.diag(ridge))
    used, root = independent_columns(damped, penalty.intercept, np.flatnonzero(slopes))
    df = np.zeros(len(slopes))
    df[used] = 1 - ridge[used] * (root**2).sum(axis=1)
    return Solution.of(
        moments, slopes, used, root, df, penalty.kind, lambda_, ridge[:-1], penalty.intercept
    )
