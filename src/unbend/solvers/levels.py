"""The effects of categories with many levels: (Z'WZ + diag(penalties)) b = sums.

Z holds the indicators and is never made. The category with most levels is eliminated exactly. The
rest is solved by conjugate gradients, with a factorization as the preconditioner where that is
cheap or where they prove slow, as they do when few rows link the levels. Penalized levels can also
be solved directly, which gives the determinant and the effects' exact covariances.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import scipy  # It imports `sparse`, which is slow, only when that is used.
from scipy.linalg import cho_factor, cho_solve

from unbend.errors import NotConverged
from unbend.passes.blocks import Floats, Ints, Mask
from unbend.passes.cached import cached_property
from unbend.solvers.blocks import Sparse, as_sparse, inverted, times
from unbend.solvers.crosstab import CrossTabulation
from unbend.solvers.elimination import InverseRoot

TOLERANCE = 1e-11  # Of the residual, against the sums.
_PATIENCE = 300  # Steps before a factorization is worth its cost; and as many again after it.
_DAMPING = 1e-10  # Makes a singular system factorable. Only the preconditioner has it.
_SMALL_WORK = 2e6
_FEW_LEVELS = 300
_MOST_DENSE = 3000
_MOST_PROBES = 512


class LevelSolver:
    """Set up once for many solves. With no penalties it gives one of the many exact solutions."""

    def __init__(
        self, crosstab: CrossTabulation, penalties: Sequence[float] = (), direct: bool = False
    ) -> None:
        """`direct` needs penalties."""
        self.crosstab = crosstab
        (first, *others) = crosstab.order
        sizes = crosstab.sizes
        spans = crosstab.spans
        pairs = crosstab.pairs
        counts = np.multiply(sizes, crosstab.widths)
        diagonal = crosstab.weights + (np.repeat(penalties, counts) if len(penalties) else 0)
        self._diagonal = np.where(diagonal > 0, diagonal, 1.0)
        self._first = spans[first]
        places = np.arange(counts.sum())
        self._rest = np.concatenate([places[:0], *(places[spans[k]] for k in others)])
        self._own = [each.copy() for each in crosstab.blocks]
        for own, span in zip(self._own, spans, strict=True):
            own[np.diag_indices(len(own))] = self._diagonal[span].reshape(own.shape[1:])
        self._inverse, self._log_first = inverted(self._own[first])
        self._root: InverseRoot | None = None
        self._factor: Callable[[Floats], Floats] | None = None
        if not len(self._rest):
            return

        def block(j: int, k: int) -> Sparse:
            if j == k:
                return as_sparse(self._own[j])
            return pairs[j, k] if (j, k) in pairs else pairs[k, j].T

        self._links = scipy.sparse.hstack([pairs[first, k] for k in others], format="csr")
        self._among = scipy.sparse.block_array(
            [[block(j, k) for k in others] for j in others]
        ).tocsr()
        work = float((np.diff(self._links.indptr).astype(float) ** 2).sum())
        self._explicit = work <= _SMALL_WORK + 4 * self._links.nnz
        if direct:
            self._root = InverseRoot.of(self._schur)

    def solve(self, sums: Floats, squares: Floats | float = 0.0) -> Floats:
        """(levels, m) effects, from as many columns of weighted sums by level.

        Sums that have cancelled to rounding need `squares`, those of the columns behind them.
        """
        effects = np.empty_like(sums, dtype=float)
        first = times(self._inverse, sums[self._first])
        if len(self._rest):
            first = np.ascontiguousarray(first)
            sizes = np.einsum("ij,ij->j", sums / self._diagonal[:, None], sums) + squares
            rest = self._solve_rest(sums[self._rest] - self._links.T @ first, sizes)
            first -= times(self._inverse, self._links @ rest)
            effects[self._rest] = rest
        effects[self._first] = first
        return effects

    @cached_property
    def _shares(self) -> Sparse:
        """How far each effect of the first category falls when one of the others rises."""
        return as_sparse(self._inverse) @ self._links

    @cached_property
    def _schur(self) -> Sparse:
        """The system for the other categories, once the first is eliminated."""
        return (self._among - self._links.T.tocsr() @ self._shares).tocsr()

    def _times(self, x: Floats) -> Floats:
        if self._explicit:
            return self._schur @ x
        return self._among @ x - self._links.T @ times(self._inverse, self._links @ x)

    def _factorize(self) -> Callable[[Floats], Floats]:
        """A level that the others determine, as a nested one is, has a pivot that is all damping.

        It is pinned, or the factor would magnify the rounding in the sums until it swamped them.
        """
        self._explicit = True
        diagonal = self._diagonal[self._rest]

        def damped(shares: Floats | float) -> tuple[Callable[[Floats], Floats], Floats]:
            return _factored(self._schur + scipy.sparse.diags_array(shares * diagonal))

        determined = damped(2 * _DAMPING)[1] > 1.99 * damped(_DAMPING)[1]
        return damped(np.where(determined, 1.0, _DAMPING))[0]

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_factor": None}

    def _solve_rest(self, sums: Floats, sizes: Floats) -> Floats:
        if self._root:
            return self._root.solve(sums)
        if self._factor is None and self._explicit and len(self._rest) <= _FEW_LEVELS:
            self._factor = self._factorize()
        found = np.zeros_like(sums)
        limits = TOLERANCE**2 * sizes
        if self._descend(found, sums.copy(), limits):
            return found
        self._factor = self._factor or self._factorize()
        if self._descend(found, sums - self._times(found), limits):
            return found
        raise NotConverged(
            "The effects of the categories did not converge: too few rows link their levels, or "
            "their weights differ too much. Absorb fewer categories, or merge rare levels."
        )

    def _descend(self, found: Floats, residual: Floats, limits: Floats) -> bool:
        """Conjugate gradients on every column at once, in place. Whether they converged."""
        diagonal = self._diagonal[self._rest, None]
        direction = np.zeros_like(found)
        before = np.ones(len(limits))
        for _ in range(_PATIENCE):
            scaled = residual / diagonal
            if not (live := ~(_dots(residual, scaled) <= limits)).any():
                return True
            eased = self._factor(residual) if self._factor else scaled
            size = np.where(live, _dots(residual, eased), 1.0)
            direction = (eased + size / before * direction) * live
            moved = self._times(direction)
            before = size
            curvature = _dots(direction, moved)
            step = size / np.where(curvature > 0, curvature, np.inf)
            found += step * direction
            residual -= step * moved
        return False

    def times(self, effects: Floats) -> Floats:
        """The system's matrix times (levels, m) effects."""
        spans = self.crosstab.spans
        own = zip(self._own, spans, strict=True)
        product = np.concatenate([times(blocks, effects[span]) for blocks, span in own])
        for (j, k), table in self.crosstab.pairs.items():
            product[spans[j]] += table @ effects[spans[k]]
            product[spans[k]] += table.T @ effects[spans[j]]
        return product

    @property
    def log_determinant(self) -> float:
        """Unless the solver is direct, as if no two categories shared a row."""
        if self._root:
            return self._log_first + self._root.log_determinant
        return self._log_first + sum(inverted(self._own[k])[1] for k in self.crosstab.order[1:])

    def covariances(self, category: int) -> Floats:
        """The inverse's block for each level; on the same terms as the determinant."""
        is_first = category == self.crosstab.order[0]
        if self._root is None:
            return self._inverse if is_first else inverted(self._own[category])[0]
        return self._root.products(self._in_rest(category)) + (self._inverse if is_first else 0)

    def covariances_with(self, category: int, other: int, partners: Sparse) -> Floats:
        """Between each level's effects and its `partners`' mix of those of a later category."""
        assert self._root
        own = self._in_rest(category)
        mixed = [partners @ each for each in self._in_rest(other)]
        return self._root.products(own + mixed)[: len(own), len(own) :]

    def _in_rest(self, category: int) -> list[Sparse]:
        """For each of its loadings, how the levels' effects follow those of the reduced system."""
        span = self.crosstab.spans[category]
        size = self.crosstab.sizes[category]
        starts = range(0, span.stop - span.start, size)
        if span == self._first:
            return [-self._shares[start : start + size] for start in starts]
        place = int(np.argmax(self._rest == span.start))
        shape = size, len(self._rest)
        return [scipy.sparse.eye_array(*shape, k=place + start, format="csr") for start in starts]

    @cached_property
    def rank(self) -> int:
        """Of the indicators, where there is no penalty and every row has every category.

        Each group of levels that no row links to the others loses one. Three categories can lose
        more, and those show as the directions in which solving fails to restore random effects.
        """
        crosstab = self.crosstab
        free = crosstab.weights > 0
        for k in crosstab.order[1:]:
            groups = [_leaders(table) for (_, j), table in crosstab.pairs.items() if j == k]
            free[crosstab.spans[k]] &= ~max(groups, key=np.count_nonzero)
        return int(free.sum()) - (self._hidden(free) if len(crosstab.sizes) > 2 else 0)

    def _hidden(self, free: Mask) -> int:
        """The null directions among the `free` levels, the others being pinned at 0."""
        crosstab = self.crosstab
        generator = np.random.default_rng(0)
        tables = tuple(
            (table.sign() * free[crosstab.spans[j], None] * free[crosstab.spans[k]]).tocsr() * table
            for (j, k), table in crosstab.pairs.items()
        )
        pinned = LevelSolver(replace(crosstab.settled, tables=tables))
        lost = np.zeros((len(free), 0))
        count = 2
        while lost.shape[1] < _MOST_PROBES:
            probes = generator.standard_normal((len(free), count))
            lost = np.hstack([lost, probes - pinned.solve(pinned.times(probes))])
            found = int(np.count_nonzero(np.linalg.svd(lost, compute_uv=False) > 1e-3))
            if found < (count := lost.shape[1]):
                return found
        raise NotConverged(
            "The absorbed categories overlap in too many ways to count their degrees of freedom. "
            "Leave out one that the others nearly determine."
        )

    @property
    def exact_leverage(self) -> bool:
        return len(self._rest) <= _MOST_DENSE

    def leverage(self) -> "LevelLeverage":
        """With too many levels outside the largest category, as if all were evenly crossed."""
        starts = [span.start for span in self.crosstab.spans]
        own = 1 / self._diagonal
        if not len(self._rest) or not self.exact_leverage:
            own[self._rest] -= 1 / self._diagonal[self._first].sum()
            return LevelLeverage(starts, self.crosstab.order, own)
        scale = np.outer(*[self._diagonal[self._rest] ** -0.5] * 2)
        values, vectors = np.linalg.eigh(self._schur.toarray() * scale)
        real = values > _DAMPING
        inverse = (vectors[:, real] / values[real]) @ vectors[:, real].T * scale
        shares = self._shares.sorted_indices()
        rows = np.repeat(np.arange(shares.shape[0]), np.diff(shares.indptr))
        crossed = np.empty(shares.nnz)
        step = 2**21 // len(inverse) + 1
        for start in range(0, shares.shape[0], step):
            part = slice(*shares.indptr[[start, min(start + step, shares.shape[0])]])
            dense = shares[start : start + step] @ inverse
            crossed[part] = dense[rows[part] - start, shares.indices[part]]
        own[self._first] += np.bincount(rows, crossed * shares.data, shares.shape[0])
        own[self._rest] = 0
        place = np.zeros(len(own), dtype=int)
        place[self._rest] = np.arange(len(self._rest))
        pairs = rows * len(inverse) + shares.indices, crossed
        return LevelLeverage(starts, self.crosstab.order, own, (place, inverse, *pairs))


@dataclass(frozen=True)
class LevelLeverage:
    """z'(Z'WZ)⁻z, for the indicators z of rows that were fitted."""

    starts: list[int]
    order: list[int]
    own: Floats
    # Each level's place in the reduced system; its inverse; and a cross term for each pair's key.
    joint: tuple[Ints, Floats, Ints, Floats] | None = None

    def of(self, codes: Sequence[Ints]) -> Floats:
        levels = [codes[k] + self.starts[k] for k in self.order]
        total: Floats = np.sum([self.own.take(each, mode="clip") for each in levels], axis=0)
        if self.joint is not None:
            place, inverse, keys, crossed = self.joint
            others = [place.take(each, mode="clip") for each in levels[1:]]
            for other in others:
                at = np.searchsorted(keys, codes[self.order[0]] * len(inverse) + other)
                total += sum(inverse[other, each] for each in others)
                total -= 2 * crossed.take(at, mode="clip")
        return total


def _factored(matrix: Sparse) -> tuple[Callable[[Floats], Floats], Floats]:
    """What solves a positive definite system, and the pivot of each of its rows."""
    if matrix.shape[0] <= _FEW_LEVELS:
        root = cho_factor(matrix.toarray(), check_finite=False)
        return partial(cho_solve, root, check_finite=False), root[0].diagonal() ** 2
    from scipy.sparse.linalg import splu

    options = {"SymmetricMode": True}
    factor = splu(matrix.tocsc(), "MMD_AT_PLUS_A", diag_pivot_thresh=0, options=options)
    return factor.solve, factor.U.diagonal()[factor.perm_c]


def _dots(a: Floats, b: Floats) -> Floats:
    return np.einsum("ij,ij->j", a, b)


def _leaders(table: Sparse) -> Mask:
    """Of the columns' levels, one from each group that the rows' levels link together."""
    from scipy.sparse.csgraph import connected_components

    # Joining each row's first column to its others links the same columns, in a smaller graph.
    counts = np.diff(table.indptr)
    size = table.shape[1]
    firsts = np.repeat(table.indices[table.indptr[:-1][counts > 0]], counts[counts > 0])
    if size <= _MOST_DENSE:
        joined = np.zeros((size, size), dtype=bool)
        joined[firsts, table.indices] = True
        graph = scipy.sparse.csr_array(joined)
    else:
        graph = scipy.sparse.csr_array((table.data, (firsts, table.indices)), shape=(size, size))
    groups = connected_components(graph, directed=False)[1]
    return np.isin(np.arange(size), np.unique(groups, return_index=True)[1])
