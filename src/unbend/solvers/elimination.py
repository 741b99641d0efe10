"""The inverse of a sparse positive definite matrix, as a root that stays sparse while it can.

In each round, every unknown that has fewer links than all its neighbours is eliminated. Nested
levels go in a round or two. What is left of crossed ones is dense, and is factored as such.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy  # It imports `sparse`, which is slow, only when that is used.
from scipy.linalg.lapack import dpotrf, dtrtri

from unbend.errors import NotConverged, UnbendError
from unbend.passes.blocks import Floats
from unbend.passes.memory import require_memory
from unbend.solvers.blocks import Sparse

MOST_CROSSED = 12_000  # The time grows with the cube of this.
_FEW = 200
_DENSE = 0.1  # The share of the entries from which a matrix counts as dense.
_LEAST_ROUND = 0.02  # Of the unknowns, for a round to be worth making.
_CHUNK_CELLS = 2**20


@dataclass(frozen=True)
class InverseRoot:
    """The inverse is R R', where R is `eliminated` beside `basis @ core`."""

    eliminated: Sparse | None
    basis: Sparse | None  # None, like the last, if nothing was eliminated.
    core: Floats
    log_determinant: float  # Of the matrix itself.

    @classmethod
    def of(cls, matrix: Sparse) -> "InverseRoot":
        parts = []
        basis = None
        log_determinant = 0.0
        while (size := matrix.shape[0]) > _FEW and matrix.nnz < _DENSE * size**2:
            ties = np.random.default_rng(0).random(size)
            rank = np.diff(matrix.indptr) + ties
            alone = rank == np.minimum.reduceat(rank[matrix.indices], matrix.indptr[:-1])
            if alone.mean() < _LEAST_ROUND:
                break
            basis = scipy.sparse.eye_array(size, format="csr") if basis is None else basis
            pivots = matrix.diagonal()[alone]
            links = (matrix[alone][:, ~alone] * pivots[:, None] ** -0.5).tocsr()
            parts.append((basis[:, alone] * pivots**-0.5).tocsr())
            basis = basis[:, ~alone] - parts[-1] @ links
            matrix = (matrix[~alone][:, ~alone] - links.T @ links).tocsr()
            log_determinant += float(np.log(pivots).sum())
        core = _dense_root(matrix)
        eliminated = scipy.sparse.hstack(parts, format="csr") if parts else None
        log_determinant -= 2 * float(np.log(core.diagonal()).sum())
        return cls(eliminated, basis, core, log_determinant)

    def solve(self, columns: Floats) -> Floats:
        if self.eliminated is None or self.basis is None:
            return self.core @ (self.core.T @ columns)
        dense = self.basis @ (self.core @ (self.core.T @ (self.basis.T @ columns)))
        return dense + self.eliminated @ (self.eliminated.T @ columns)

    def products(self, mixes: Sequence[Sparse]) -> Floats:
        """(mixes, mixes, rows): for each row of these matrices, a' (the inverse) b of every two."""
        count = mixes[0].shape[0]
        found = np.zeros((len(mixes), len(mixes), count))
        if self.eliminated is not None:
            roots = [mix @ self.eliminated for mix in mixes]
            found += [[(a * b).sum(axis=1) for b in roots] for a in roots]
            mixes = [mix @ self.basis for mix in mixes]
        step = _CHUNK_CELLS // (len(mixes) * len(self.core) + 1) + 1
        for start in range(0, count, step):
            rows = slice(start, start + step)
            roots = [(mix if count <= step else mix[rows]) @ self.core for mix in mixes]
            found[..., rows] += [[np.vecdot(a, b) for b in roots] for a in roots]
        return found


def _dense_root(matrix: Sparse) -> Floats:
    size = matrix.shape[0]
    advice = "Leave out a grouping, or absorb the groupings as fixed effects, after a bar."
    if size > MOST_CROSSED:
        raise UnbendError(
            f"{size:,} random effects are crossed with those of the largest grouping, and the limit"
            f" is {MOST_CROSSED:,}. {advice}"
        )
    if not size:
        return np.zeros((0, 0))
    require_memory(32 * size**2, "Crossing the random effects", advice)
    factor, failed = dpotrf(matrix.toarray().T, lower=True, overwrite_a=True)
    if failed:
        raise NotConverged(f"The random effects leave too little of the response to fit. {advice}")
    return dtrtri(factor, lower=True, overwrite_c=True)[0].T
