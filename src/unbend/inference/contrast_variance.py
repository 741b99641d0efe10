"""Robust variances of weighted sums of a regression's coefficients, by row and by cluster."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from operator import add
from typing import Any

import numpy as np

from unbend.engine.absorb import fitted_by_levels
from unbend.engine.estimate import Estimate
from unbend.inference.equation import FittedEquation
from unbend.passes.blocks import Block, Floats, Ints
from unbend.passes.hashing import row_keys
from unbend.passes.source import Source
from unbend.solvers.evidence import sums
from unbend.terms.learning import distinct

_BUCKETS = 4096  # Groups that share a bucket count as one, which keeps the variance honest.
_FEW_CLUSTERS = 64  # With more, fitting takes next to nothing from their sums.
_EXACT = 1e-8  # Of 1 - leverage.
_LEAST_CLUSTER_DF = 2

Freedom = Callable[[Block], Floats | float]


@dataclass(frozen=True)
class Clusters:
    """A column's values, or its periods, within which errors may be alike."""

    column: str | None  # None for the order of the rows.
    starts: tuple[float, ...] | None = None  # Of each period but the first.

    @property
    def needs(self) -> list[str]:
        return [] if self.column is None else [self.column]

    def times(self, block: Block) -> Floats:
        return block.positions.astype(float) if self.column is None else block.numbers(self.column)

    def codes(self, block: Block) -> Ints:
        if self.starts is None:
            return (row_keys(block, self.needs) % np.uint64(_BUCKETS)).astype(int)
        return np.searchsorted(self.starts, self.times(block), side="right")


@dataclass(frozen=True)
class _ClusterSums:
    """By cluster and contrast."""

    scores: Floats
    shares: Floats  # Of the squared influences.
    fitted: dict[int, Floats] | None  # The influences in the design's coordinates, if few.

    @classmethod
    def of(cls, codes: Ints, influence: Floats, residual: Floats, basis: Floats) -> "_ClusterSums":
        scores = np.array([sums(codes, each * residual, _BUCKETS) for each in influence])
        shares = np.array([sums(codes, each**2, _BUCKETS) for each in influence])
        if len(present := np.unique(codes)) > _FEW_CLUSTERS:
            return cls(scores, shares, None)
        members = {code: np.flatnonzero(codes == code) for code in present.tolist()}
        return cls(scores, shares, {c: influence[:, at] @ basis[at] for c, at in members.items()})

    def __add__(self, other: "_ClusterSums") -> "_ClusterSums":
        fitted = None
        if self.fitted is not None and other.fitted is not None:
            fitted = other.fitted | {c: x + other.fitted.get(c, 0) for c, x in self.fitted.items()}
        few = fitted is not None and len(fitted) <= _FEW_CLUSTERS
        scores = self.scores + other.scores
        return _ClusterSums(scores, self.shares + other.shares, fitted if few else None)

    def variances(self) -> tuple[Floats, Floats]:
        """Unbiased where errors are alike and independent, after Bell and McCaffrey (2002)."""
        total = self.shares.sum(axis=1)
        if self.fitted is None:
            df = total**2 / np.vecdot(self.shares, self.shares) - 1
            seen = total * df / (df + 1)
        else:
            # The covariance of the clusters' scores, once the regression has taken its part.
            fitted = np.stack(list(self.fitted.values()), axis=1)
            own = self.shares[:, list(self.fitted), None] * np.eye(len(self.fitted))
            left = own - fitted @ fitted.transpose(0, 2, 1)
            seen = np.trace(left, axis1=1, axis2=2)
            df = seen**2 / (left**2).sum(axis=(1, 2))
        # Where the controls fit each cluster's mean, as years can, its sum shows no error.
        variance = np.vecdot(self.scores, self.scores) * total / seen
        return np.where(seen > 0.01 * total, variance, np.nan), np.maximum(df, _LEAST_CLUSTER_DF)


def contrast_variances(
    found: Estimate,
    means: Floats,
    slopes: Floats,
    levels: Floats,
    ways: Sequence[Clusters],
    source: Source,
    freedom_of: Freedom,
    names: Sequence[str],
) -> tuple[Floats, Floats]:
    """(1 + ways, sums): HC2's variances, and then those by each way of clustering.

    With them come Satterthwaite's degrees of freedom: the rows or clusters that really bear on
    each sum. `means` are the sums' weights on the mean response; `slopes` and `levels` are as
    `Absorption.partial_out` gives them. Where the response is itself a residual, `freedom_of`
    reads `names` and gives 1 less its leverage in that fit.
    """
    equation = FittedEquation.of(found, leverage=False)
    along = slopes[:, equation.kept] @ equation.root
    tables = found.absorption.by_code(levels.T) if found.absorption else ()
    sizes = found.level_weights

    def summarize(block: Block) -> list[Any]:
        rows, coordinates = equation.decompose(block)
        influence = along @ coordinates + means[:, None] * equation.base
        freedom = 1 - rows.leverage
        if codes := equation.spec.codes(block):
            influence += fitted_by_levels(tables, codes).T
            # A row's smallest level stands for them all.
            freedom -= rows.weights / np.min(list(map(np.take, sizes, codes)), axis=0)
        influence *= np.sqrt(rows.weights)
        alone = freedom < _EXACT
        freedom = np.minimum(freedom, freedom_of(block))
        score = influence * np.where(alone, 0, rows.pearson / np.sqrt(freedom))
        share = influence**2
        by_row = np.array([each.sum(axis=1) for each in (share, share * alone, score**2, share**2)])
        if not ways:
            return [by_row]
        basis = np.column_stack([np.full(len(rows), equation.base**0.5), coordinates.T])
        basis = np.ascontiguousarray(basis * np.sqrt(rows.weights)[:, None])
        by_way = (_ClusterSums.of(way.codes(block), influence, rows.pearson, basis) for way in ways)
        return [by_row, *by_way]

    names = distinct([equation.names, names, *(each.needs for each in ways)])
    rows, *clustered = source.map_merge(summarize, lambda a, b: list(map(add, a, b)), names)
    total, blind, squares, share_squares = rows
    # A row that is fitted exactly shows no error, though it has one.
    variance = np.where(blind > 0.1 * total, np.nan, squares * total / (total - blind))
    by_way = [(variance, total**2 / share_squares), *(each.variances() for each in clustered)]
    variances, df = np.stack(by_way, axis=1)
    return variances, df
