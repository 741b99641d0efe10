"""Weighted means and centred cross-products, which merge without loss of precision."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np

from unbend.passes.blocks import Floats, Ints, Mask

_ROUNDING = 8 * np.finfo(np.float64).eps
_HEAD_ROWS = 1024


@dataclass(frozen=True)
class Moments:
    rows: int
    weight: float
    mean: Floats  # (p,)
    scatter: Floats  # (p, p): the weighted sum of (x - mean)(x - mean)ᵀ.

    @classmethod
    def of(cls, matrix: Floats, weights: Floats | None = None, crossed: bool = True) -> "Moments":
        """The moments of the columns of `matrix`, which is overwritten to save a copy.

        Unless `crossed`, only the diagonal of `scatter` is worked out.
        """
        rows, width = matrix.shape
        total = float(rows if weights is None else weights.sum())
        if total == 0:
            return cls(0, 0.0, np.zeros(width), np.zeros((width, width)))
        root = np.ones(rows) if weights is None else np.sqrt(weights)
        sizes = root if weights is None else weights
        # Rows with a share s of the weight have a mean within 1/√s standard deviations of it all.
        head = sizes[:_HEAD_ROWS] if sizes[:_HEAD_ROWS].sum() > total / 10 else sizes
        rough = head @ matrix[: len(head)] / head.sum()
        matrix -= rough
        if weights is not None:
            matrix *= root[:, None]
        # What the first mean missed. Without it even a constant column would seem to vary.
        rest = np.dot(root, matrix) / total
        # This calls BLAS syrk. Unlike `@`, `dot` frees Python's lock however small its result is.
        scatter = np.dot(matrix.T, matrix) if crossed else np.diag(np.vecdot(matrix.T, matrix.T))
        scatter -= np.outer(total * rest, rest)
        return cls(rows, total, rough + rest, scatter)

    def merge(self, other: "Moments") -> "Moments":
        """The pairwise update of Chan, Golub and LeVeque (1979)."""
        if not self.rows or not other.rows:
            return self if self.rows else other
        weight = self.weight + other.weight
        gap = other.mean - self.mean
        scatter = np.outer(gap * (self.weight * other.weight / weight), gap)
        scatter += self.scatter
        scatter += other.scatter
        mean = self.mean + gap * (other.weight / weight)
        return Moments(self.rows + other.rows, weight, mean, scatter)

    def select(self, columns: Sequence[int] | Ints) -> "Moments":
        scatter = self.scatter.take(columns, axis=0).take(columns, axis=1)
        return Moments(self.rows, self.weight, self.mean.take(columns), scatter)

    def mixed(self, mixes: Floats) -> "Moments":
        """Of the matrix times `mixes`."""
        return Moments(self.rows, self.weight, self.mean @ mixes, mixes.T @ self.scatter @ mixes)

    def folded(self, multiples: Floats) -> "Moments":
        """With the last columns replaced by one: the sum of these multiples of them."""
        scatter = fold_columns(fold_columns(self.scatter, multiples).T, multiples)
        return Moments(self.rows, self.weight, fold_columns(self.mean, multiples), scatter)

    @property
    def sd(self) -> Floats:
        """With the total weight as divisor: n, where there are no weights."""
        return np.sqrt(np.maximum(self.scatter.diagonal(), 0) / self.weight)

    @property
    def constant(self) -> Mask:
        """Columns that vary only by the rounding of their own magnitude."""
        return self.sd <= _ROUNDING * np.abs(self.mean)


def fold_columns(values: Floats, multiples: Floats) -> Floats:
    first, last = np.split(values, [-len(multiples)], axis=-1)
    return np.concatenate([first, last @ multiples[:, None]], axis=-1)


def merge_all(parts: Iterable[Moments]) -> Moments:
    return reduce(Moments.merge, parts)


def fold_moments(matrix: Floats, weights: Floats | None, fold: Ints, count: int) -> list[Moments]:
    """The moments of each fold's rows. `matrix` is left as it is."""
    by_column = matrix.T
    members = (np.flatnonzero(fold == k) for k in range(count))
    return [
        Moments.of(by_column.take(rows, axis=1).T, None if weights is None else weights[rows])
        for rows in members
    ]


def merge_folds(first: Sequence[Moments], second: Sequence[Moments]) -> list[Moments]:
    return [a.merge(b) for a, b in zip(first, second, strict=True)]
