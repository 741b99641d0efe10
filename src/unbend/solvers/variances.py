"""How far levels are shrunk: the covariances of their effects, by restricted likelihood (REML).

The effects of a category are its `root` times independent ones that are as variable as the noise,
as in Bates, Mächler, Bolker and Walker (2015). Only sums by level are needed. MacKay's (1992) fixed
point comes near in a few steps, which is enough to predict; `solvers/likeliest.py` goes on from it.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag

from unbend.errors import NotConverged
from unbend.passes.blocks import Floats
from unbend.passes.cached import cached_property
from unbend.solvers.crosstab import CrossTabulation
from unbend.solvers.least_squares import Solution, inverse_root
from unbend.solvers.levels import LevelSolver

Ratios = Sequence[Floats]  # For each term, its effects' covariance over the noise's variance.
_LEAST_RATIO = 1e-11  # Added to each, so that the gradient exists at 0.
_SETTLED = 0.05  # Of the criterion, on which 1 is a standard error.
_MOST_STEPS = 500


class Correlated(NamedTuple):
    """A term: those of a category's effects that may be correlated with each other."""

    category: int
    effects: slice


@dataclass(frozen=True)
class LevelProblem:
    """The fixed columns are orthonormal, and the response is what they leave.

    So are each term's loadings, in an average level: a ratio of 1 then shrinks effects by half.
    """

    crosstab: CrossTabulation
    sums: Floats  # (effects, columns + 1): of the fixed columns, and then of the response.
    squares: float  # Of the response.
    rows: float
    free: float  # How many of the fixed columns have no prior.
    terms: tuple[Correlated, ...]
    units: tuple[Floats, ...]  # For each category, what makes its loadings orthonormal.
    restricted: bool = True  # If not, the likelihood is the full one.
    dispersion: float | None = None  # The noise's variance, if that is known.
    direct: bool = True

    @classmethod
    def of(
        cls, crosstab: CrossTabulation, totals: Floats, plain: Solution, rows: float,
        terms: Sequence[Correlated],
    ) -> "LevelProblem":  # fmt: skip
        """`plain` is the fit without levels. `totals` are the sums by level of 1, and then of its
        columns and response about its centre. Its ridge, if it has one, is the slopes' prior."""
        ones, columns, response = np.hsplit(totals, [1, totals.shape[1] - 1])
        intercept = [ones * plain.base**0.5] if plain.base else []
        left = response - columns @ plain.slopes[:, None]
        sums = np.asfortranarray(np.hstack([*intercept, columns[:, plain.kept] @ plain.root, left]))
        ridge = 0.0 if plain.penalties is None else plain.penalties[plain.kept]
        squares = plain.rss + float(np.sum(ridge * plain.slopes[plain.kept] ** 2))
        free = plain.rank if plain.penalties is None else 1  # A slope with a prior uses no row.
        units = [np.zeros((width, width)) for width in crosstab.widths]
        for category, effects in terms:
            average = crosstab.blocks[category][effects, effects].mean(axis=2)
            # A fold's rows may leave a loading constant.
            average += np.diag(1e-13 * average.diagonal() + (average.diagonal() == 0))
            units[category][effects, effects] = inverse_root(average)
        return cls(crosstab, sums, squares, rows, free, tuple(terms), tuple(units))

    @property
    def df(self) -> float:
        return max(self.rows - self.restricted * self.free, 1)

    def by_category(self, roots: Ratios) -> list[Floats]:
        """From the terms' roots, each category's, in the units of its own loadings."""
        return [
            unit
            @ block_diag(*(r for r, t in zip(roots, self.terms, strict=True) if t.category == k))
            for k, unit in enumerate(self.units)
        ]

    def at(self, ratios: Ratios) -> "Shrinkage":
        ratios = list(ratios)
        floors = [_LEAST_RATIO * np.eye(len(each)) for each in ratios]
        own = [_root(each) for each in map(np.add, ratios, floors)]
        roots = self.by_category(own)
        solver = LevelSolver(self.crosstab.mixed(roots), [1.0] * len(roots), self.direct)
        sums = mixed_by_level(self.crosstab, [root.T for root in roots], self.sums)
        effects = solver.solve(sums)
        cross = np.diag(np.append(np.ones(sums.shape[1] - 1), self.squares)) - sums.T @ effects
        fixed = inverse_root(cross[:-1, :-1])
        if len(fixed) < len(cross) - 1:
            raise NotConverged("The levels' effects leave no room for the other terms.")
        contrast = np.append(-fixed @ (fixed.T @ cross[:-1, -1]), 1)
        squares = max(float(contrast @ cross @ contrast), 1e-14 * self.squares + 1e-300)
        return Shrinkage(self, ratios, own, solver, effects, fixed, contrast, squares)


@dataclass(frozen=True)
class Shrinkage:
    """The fit under one set of ratios."""

    problem: LevelProblem
    ratios: list[Floats]
    term_roots: list[Floats]
    solver: LevelSolver
    effects: Floats  # The levels' fit to each column of the sums, as independent effects.
    fixed_root: Floats  # Times its transpose: the fixed coefficients' covariance over the noise's.
    contrast: Floats  # Minus those coefficients, and then 1.
    squares: float  # Of the residuals, with the effects' penalty.

    @property
    def noise(self) -> float:
        return self.problem.dispersion or self.squares / self.problem.df

    @cached_property
    def criterion(self) -> float:
        """Minus twice the log-likelihood, for orthonormal columns and rows of weight 1."""
        problem = self.problem
        of_fixed = -2 * float(np.log(self.fixed_root.diagonal()).sum()) * problem.restricted
        of_noise = problem.df * math.log(2 * math.pi * self.noise) + self.squares / self.noise
        return self.solver.log_determinant + of_fixed + of_noise

    @cached_property
    def balance(self) -> list[tuple[Floats, Floats]]:
        """For each term: the degrees of freedom that its effects use, and their squares over the
        noise. At the likeliest ratios the two are equal."""
        problem = self.problem
        crosstab = problem.crosstab
        fixed = np.pad(self.fixed_root @ self.fixed_root.T * problem.restricted, (0, 1))
        found = []
        for k, (width, size) in enumerate(zip(crosstab.widths, crosstab.sizes, strict=True)):
            effects = self.effects[crosstab.spans[k]].T.reshape(-1, size)
            products = np.dot(effects, effects.T).reshape(-1, width, len(fixed), width)
            used = size * np.eye(width) - self.solver.covariances(k).sum(axis=2)
            used -= np.einsum("iajb,ij->ab", products, fixed)
            squares = np.einsum("iajb,i,j->ab", products, self.contrast, self.contrast)
            found.append(np.array([used, squares / self.noise]))
        return [tuple(found[k][:, effects, effects]) for k, effects in problem.terms]


def mixed_by_level(crosstab: CrossTabulation, mixes: Sequence[Floats], values: Floats) -> Floats:
    """(effects, m) values, with those of each level multiplied by its category's matrix."""
    mixed = np.empty(values.shape, order="F")
    for mix, size, span in zip(mixes, crosstab.sizes, crosstab.spans, strict=True):
        shape = values.shape[1], len(mix), size
        np.matmul(mix, values[span].T.reshape(shape), out=mixed[span].T.reshape(shape))
    return mixed


def nearly_likeliest(
    problem: LevelProblem, ratios: Ratios, most: float, held: Sequence[bool] = ()
) -> Shrinkage:
    """From these `ratios`, until the criterion settles. The `held` terms keep theirs."""
    point = problem.at(ratios)
    held = held or [False] * len(ratios)
    for _ in range(_MOST_STEPS):
        steps = zip(point.ratios, point.term_roots, point.balance, held, strict=True)
        moved = [old if keep else _balanced(root, *both, most) for old, root, both, keep in steps]
        before, point = point, problem.at(moved)
        if not point.criterion < before.criterion - _SETTLED:
            return point if point.criterion < before.criterion else before
    raise NotConverged("The levels' shrinkage did not converge. Leave a category out.")


def _balanced(root: Floats, used: Floats, squares: Floats, most: float) -> Floats:
    """For a single effect: the ratio, times its squares over its degrees of freedom."""
    values, vectors = np.linalg.eigh(used)
    scaled = root @ (vectors * np.maximum(values, _LEAST_RATIO) ** -0.5) @ vectors.T
    values, vectors = np.linalg.eigh(scaled @ squares @ scaled.T)
    return (vectors * values.clip(0, most)) @ vectors.T


def _root(ratio: Floats) -> Floats:
    """Its columns are the principal axes."""
    values, vectors = np.linalg.eigh(ratio)
    return vectors * np.sqrt(np.maximum(values, _LEAST_RATIO**2))
