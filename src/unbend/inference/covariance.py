"""The uncertainty of least-squares coefficients: classical, robust (HC0 to HC3) or clustered.

All is worked in coordinates in which the columns are orthonormal. There the classical covariance
is σ² I, and a sandwich is its meat alone, so a badly conditioned design costs no digits.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from operator import add

import numpy as np
from scipy.special import stdtrit

from unbend.errors import UnbendError
from unbend.fitting.estimate import Estimate
from unbend.inference.equation import Equation, Rows
from unbend.inference.linear_fit import LinearFit
from unbend.passes.blocks import Block, Floats
from unbend.passes.capacity import make_room, require_memory
from unbend.passes.hashing import Keys, row_keys

# Each squared residual is divided by this power of 1 - leverage.
_POWERS = {"hc0": 0, "hc1": 0, "hc2": 1, "hc3": 2}
_NEGLIGIBLE = 1e-10


@dataclass(frozen=True)
class Covariance:
    factor: Floats  # (1 + p, rank): from coordinates to the intercept and the slopes.
    meat: Floats | float
    df: float
    blind: Floats | None = None  # Projects onto directions for which the rows show no error.
    clusters: int | None = None

    def errors(self) -> Floats:
        """Of the intercept and each slope."""
        return self._errors(self.factor)

    def error_of(self, multiples: Floats, columns: Sequence[int]) -> float:
        """Of a sum of multiples of those columns' slopes."""
        return float(self._errors(multiples[None] @ self.factor[1:][list(columns)])[0])

    def _errors(self, along: Floats) -> Floats:
        variance = np.einsum("ij,ij->i", np.dot(along, self.meat), along)
        if self.blind is not None:
            unseen = np.einsum("ij,ij->i", along @ self.blind, along)
            variance[unseen > _NEGLIGIBLE * (along**2).sum(axis=1)] = np.nan
        return np.sqrt(np.maximum(variance, 0))

    def multiple(self, level: float) -> float:
        """Of a standard error, for half a confidence interval."""
        return float(stdtrit(self.df, (1 + level) / 2))

    def wald(self, effects: Floats) -> float:
        """F for all the slopes, whose coordinates are `effects`; NaN if the meat is singular."""
        slopes = slice(self.factor.shape[1] - len(effects), None)
        values, vectors = np.linalg.eigh(np.atleast_2d(self.meat)[slopes, slopes])
        if self.blind is not None or values[0] <= _NEGLIGIBLE * values[-1]:
            return np.nan
        return float(((effects @ vectors) ** 2 / values).mean())


def classical_covariance(estimate: Estimate) -> Covariance:
    """Needs no rows. Where the family knows its dispersion, the tests are normal ones."""
    solution = estimate.solution
    intercept, kept = int(solution.base > 0), solution.kept
    factor = np.zeros((1 + len(solution.slopes), intercept + len(kept)))
    factor[1 + kept, intercept:] = solution.root
    if intercept:
        factor[0] = np.append(solution.base**0.5, -solution.centre[kept] @ solution.root)
    df = estimate.df_residual if estimate.spec.family.rules.dispersed else np.inf
    return Covariance(factor, estimate.dispersion, df)


def covariance(fit: LinearFit) -> Covariance:
    """Classical errors need no pass over the rows; the others need one."""
    equation, request = fit.equation, fit.request
    intercept = int(equation.design.intercept)
    factor = np.zeros((1 + len(equation.slopes), intercept + len(equation.kept)))
    factor[1 + equation.kept, intercept:] = equation.root
    if intercept:
        factor[0] = np.append(equation.base**0.5, -equation.centre[equation.kept] @ equation.root)
    if request.errors == "classical" or not fit.df_residual or not fit.rank:
        return Covariance(factor, fit.sigma**2, fit.df_residual)
    if request.cluster is not None:
        return _clustered(fit, factor, request.cluster)
    summarize = partial(_meat, equation, _POWERS[request.errors])
    meat, blind = fit.observations.source.map_merge(summarize, add, equation.names)
    if request.errors == "hc1":
        meat = meat * (fit.rows / fit.df_residual)
    return Covariance(factor, meat, fit.df_residual, blind if blind.any() else None)


def _basis(equation: Equation, block: Block) -> tuple[Rows, Floats]:
    """(rank, rows), weighted, with the intercept first."""
    rows, basis = equation.decompose(block)
    if equation.design.intercept:
        basis = np.vstack([np.full(len(rows), equation.base**0.5), basis])
    if equation.weights is not None:
        basis *= np.sqrt(rows.weights)
    return rows, basis


def _meat(equation: Equation, power: int, block: Block) -> Floats:
    rows, basis = _basis(equation, block)
    sizes = rows.pearson / rows.freedom ** (power / 2)
    # A row with leverage 1 has no say in the coefficients that don't rest on it.
    alone = basis[:, np.isnan(sizes)]
    basis *= np.nan_to_num(sizes)
    return np.array([basis @ basis.T, alone @ alone.T])


@dataclass(frozen=True)
class _Sums:
    """Values added up by key. Pieces are combined only as they double, so merging stays linear."""

    pieces: list[tuple[Keys, Floats]]

    @classmethod
    def of(cls, keys: Keys, values: Floats) -> "_Sums":
        order = np.argsort(keys, kind="stable")
        distinct, starts = np.unique(keys[order], return_index=True)
        return cls([(distinct, np.add.reduceat(values[order], starts))])

    def merge(self, other: "_Sums") -> "_Sums":
        both = _Sums(self.pieces + other.pieces)
        first, *rest = (len(keys) for keys, _ in both.pieces)
        return both.combined() if sum(rest) >= first else both

    def combined(self) -> "_Sums":
        size = sum(values.nbytes for _, values in self.pieces)
        require_memory(3 * size, "Adding up the clusters", "Use fewer terms, or --se hc1.")
        return _Sums.of(*map(np.concatenate, zip(*self.pieces, strict=True)))


def _clustered(fit: LinearFit, factor: Floats, column: str) -> Covariance:
    equation, kind, source = fit.equation, fit.request.errors, fit.observations.source
    power, rank = _POWERS[kind], factor.shape[1]

    def summarize(block: Block) -> _Sums:
        rows, basis = _basis(equation, block)
        # For HC2 and HC3, each cluster's share of the cross-products follows its score.
        factors = np.vstack([rows.pearson, basis]) if power else rows.pearson[None]
        values = np.einsum("in,jn->nij", factors, basis)
        return _Sums.of(row_keys(block, [column]), values)

    if power:
        source = make_room(source, rank * (rank + 1), "Use --se hc1.", matrices=0)
    names = list(dict.fromkeys([*equation.names, column]))
    sums = source.map_merge(summarize, _Sums.merge, names).combined().pieces[0][1]
    scores, count, blind = sums[:, 0], len(sums), None
    if count < 2:
        raise UnbendError(f'--cluster column "{column}" has one value; it needs at least two.')
    if power:
        # Q'(I - QQ')^-a e = (I - Q'Q)^-a Q'e, whose matrix is small whatever the cluster's size.
        shares, vectors = np.linalg.eigh(sums[:, 1:])
        free = shares < 1 - _NEGLIGIBLE
        stretch = np.where(free, np.abs(1 - shares) ** (-power / 2), 0)
        scores = np.einsum(
            "gij,gj->gi", vectors, np.einsum("gi,gij->gj", scores, vectors) * stretch
        )
        alone = vectors.transpose(0, 2, 1)[~free]
        blind = alone.T @ alone if len(alone) else None
    adjustment = 1.0 if power else count / (count - 1)
    if kind == "hc1":
        adjustment *= (fit.rows - 1) / fit.df_residual
    return Covariance(factor, adjustment * (scores.T @ scores), count - 1, blind, count)
