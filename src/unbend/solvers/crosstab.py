"""Z'WZ, where Z has a column for each effect of each level of some categories.

A level has one effect, whose column is its indicator; or several, such as an intercept and a slope,
whose columns are its indicator times each of the category's loadings.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import NamedTuple

import numpy as np
import scipy  # It imports `sparse`, which is slow, only when that is used.

from unbend.passes.blocks import Floats, Ints
from unbend.passes.cached import cached_property
from unbend.solvers.blocks import Sparse, as_sparse, repeated


class _LooseRows(NamedTuple):
    codes: Sequence[Ints]
    weights: Floats
    loadings: Sequence[Floats]


@dataclass(frozen=True)
class CrossTabulation:
    """The weight of each level, and of each pair of levels that share a row.

    Rows wait in `loose` until they outnumber what is already added up, so merging stays linear.
    """

    sizes: tuple[int, ...]
    widths: tuple[int, ...]  # How many effects a level has.
    loose: tuple[_LooseRows, ...] = ()
    totals: Floats | float = 0.0  # The categories' blocks, end to end.
    tables: tuple[Sparse, ...] = ()  # For each two categories; one with more levels has the rows.

    @classmethod
    def of(
        cls,
        codes: Sequence[Ints],
        sizes: Sequence[int],
        weights: Floats | None = None,
        loadings: Sequence[Floats] = (),
    ) -> "CrossTabulation":
        """A code from its category's size up means that the row has no effect there.

        Any `loadings` are (width, rows), for each category.
        """
        weights = np.ones(len(codes[0])) if weights is None else weights
        widths = tuple(map(len, loadings)) or (1,) * len(sizes)
        return cls(tuple(sizes), widths, (_LooseRows(codes, weights, loadings),))

    def merge(self, other: "CrossTabulation") -> "CrossTabulation":
        tables = self.tables or other.tables
        if self.tables and other.tables:
            tables = tuple(a + b for a, b in zip(self.tables, other.tables, strict=True))
        totals = self.totals + other.totals if np.ndim(other.totals) else self.totals
        both = replace(self, loose=self.loose + other.loose, totals=totals, tables=tables)
        held = 2**20 + sum(self.sizes) + sum(table.nnz for table in tables)
        return both.settled if sum(len(rows.weights) for rows in both.loose) > held else both

    @property
    def order(self) -> list[int]:
        """The categories, that with most levels first."""
        return sorted(range(len(self.sizes)), key=lambda k: -self.sizes[k])

    @cached_property
    def settled(self) -> "CrossTabulation":
        if not self.loose:
            return self
        sizes = self.sizes
        by_block = list(zip(*self.loose, strict=True))
        codes = [
            np.concatenate(each, dtype=np.int32).clip(max=size)
            for each, size in zip(zip(*by_block[0], strict=True), sizes, strict=True)
        ]
        weights = np.concatenate(by_block[1])
        loadings = [np.hstack(each) for each in zip(*by_block[2], strict=True)]

        def products(j: int, k: int) -> list[list[Floats]]:
            if not loadings:
                return [[weights]]
            return [[each * other for other in loadings[k]] for each in loadings[j] * weights]

        def added(j: int, k: int, values: Floats) -> Sparse:
            shape = sizes[j] + 1, sizes[k] + 1
            found = scipy.sparse.csr_array((values, (codes[j], codes[k])), shape=shape)
            found.resize(sizes[j], sizes[k])
            return found

        def table(j: int, k: int) -> Sparse:
            grid = [[added(j, k, each) for each in row] for row in products(j, k)]
            return scipy.sparse.block_array(grid, format="csr") if loadings else grid[0][0]

        totals = [
            np.bincount(codes[k], each, size + 1)[:size]
            for k, size in enumerate(sizes)
            for row in products(k, k)
            for each in row
        ]
        tables = tuple(table(j, k) for j, k in combinations(self.order, 2))
        new = replace(self, loose=(), totals=np.concatenate(totals).astype(float), tables=tables)
        return new.merge(replace(self, loose=()))

    @cached_property
    def blocks(self) -> list[Floats]:
        """For each category, its own part of Z'WZ."""
        shapes = list(zip(self.widths, self.widths, self.sizes, strict=True))
        parts = np.split(np.asarray(self.settled.totals), np.prod(shapes, axis=1).cumsum()[:-1])
        return [part.reshape(shape) for part, shape in zip(parts, shapes, strict=True)]

    @cached_property
    def weights(self) -> Floats:
        """The diagonal: with no loadings, each level's total. All categories are end to end."""
        return np.concatenate([each.diagonal().T.ravel() for each in self.blocks])

    @cached_property
    def spans(self) -> list[slice]:
        """Of each category's effects."""
        ends = np.cumsum([0, *np.multiply(self.sizes, self.widths)]).tolist()
        return list(map(slice, ends, ends[1:]))

    @cached_property
    def pairs(self) -> dict[tuple[int, int], Sparse]:
        return dict(zip(combinations(self.order, 2), self.settled.tables, strict=True))

    def square(self, effects: Floats) -> float:
        """The weighted sum over the rows of their summed effects, squared. With no loadings."""
        parts = [effects[span] for span in self.spans]
        crossed = sum(parts[j] @ (table @ parts[k]) for (j, k), table in self.pairs.items())
        return float(self.weights @ effects**2 + 2 * crossed)

    def mixed(self, mixes: Sequence[Floats]) -> "CrossTabulation":
        """As if each category's loadings had been multiplied by its square matrix of `mixes`."""

        def table(j: int, k: int) -> Sparse:
            if mixes[j].size == mixes[k].size == 1:
                return self.pairs[j, k] * (mixes[j].item() * mixes[k].item())
            left = as_sparse(repeated(mixes[j].T, self.sizes[j]))
            return left @ self.pairs[j, k] @ as_sparse(repeated(mixes[k], self.sizes[k]))

        totals = [
            (np.kron(mix, mix).T @ blocks.reshape(mix.size, -1)).ravel()
            for mix, blocks in zip(mixes, self.blocks, strict=True)
        ]
        tables = tuple(table(j, k) for j, k in self.pairs)
        return replace(self, loose=(), totals=np.concatenate(totals), tables=tables)
