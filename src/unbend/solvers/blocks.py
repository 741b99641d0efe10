"""Block-diagonal matrices, with a small block for each level of a category.

Blocks are (width, width, levels). The matrix that they stand for has every level's first effect,
then every level's second, and so on.
"""

from typing import Any

import numpy as np
import scipy  # It imports `sparse`, which is slow, only when that is used.

from unbend.passes.blocks import Floats

Sparse = Any


def times(blocks: Floats, columns: Floats) -> Floats:
    """`columns` is (width × levels, m)."""
    width, _, levels = blocks.shape
    stacked = columns.reshape(width, levels, columns.shape[1])
    return np.einsum("abl,blm->alm", blocks, stacked).reshape(columns.shape)


def inverted(blocks: Floats) -> tuple[Floats, float]:
    """Of positive definite blocks, with the log of the whole determinant.

    Gauss and Jordan's steps on all levels at once are ten times as fast as LAPACK on each.
    """
    inverse = blocks.copy()
    log_determinant = 0.0
    for k in range(len(blocks)):
        pivot = inverse[k, k].copy()
        column = inverse[:, k].copy()
        log_determinant += float(np.log(pivot).sum())
        inverse[:, k] = 0
        inverse[k, k] = 1
        row = inverse[k] / pivot
        inverse -= column[:, None] * row
        inverse[k] = row
    return inverse, log_determinant


def repeated(block: Floats, levels: int) -> Floats:
    """The same block for every level."""
    return np.broadcast_to(block[..., None], (*block.shape, levels))


def as_sparse(blocks: Floats) -> Sparse:
    width, _, levels = blocks.shape
    size = width * levels
    columns = np.tile(np.arange(size).reshape(width, levels).T.ravel(), width)
    values = blocks.transpose(0, 2, 1).ravel()
    return scipy.sparse.csr_array((values, columns, width * np.arange(size + 1)), (size, size))
