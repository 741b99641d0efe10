"""Pearson correlations, each from the rows that have both of its columns."""

import math
from collections.abc import Sequence

import numpy as np

from unbend.passes.blocks import Floats
from unbend.profiling.records import CorrelatedPair, Correlations

MOST_CORRELATED = 500  # Columns: the matrix grows with the square.
_STRONGEST_KEPT = 10
_ROUNDING = 1e-12


def pair_sums(centred: Floats) -> Floats:
    """For columns x and y, over the rows that have both: n, Σx, Σx² and Σxy. Blocks' sums add.

    `centred` is (k, rows), roughly centred and NaN where missing. It is overwritten.
    """
    sums = np.empty((4, len(centred), len(centred)))
    missing = np.isnan(centred)
    if gaps := missing.any():
        centred[missing] = 0
    sums[3] = centred @ centred.T
    if gaps:
        present = (~missing).astype(np.float64)
        sums[:3] = [rows @ present.T for rows in (present, centred, centred**2)]
    else:
        sums[0] = centred.shape[1]
        sums[1] = centred.sum(axis=1)[:, None]
        sums[2] = sums[3].diagonal()[:, None]
    return sums


def correlate(columns: Sequence[str], sums: Floats, ranked: Sequence[bool]) -> Correlations:
    """Only pairs of `ranked` columns can be named among the strongest."""
    n, total, squares, products = sums
    spread = squares - total**2 / n
    root = np.sqrt(np.where(spread > _ROUNDING * squares, spread, np.nan))
    r = np.clip((products - total * total.T / n) / (root * root.T), -1, 1)
    np.fill_diagonal(r, np.where(np.isnan(r.diagonal()), np.nan, 1))
    # Any two rows lie on a line.
    eligible = np.outer(ranked, ranked).astype(bool)
    first, second = np.nonzero(np.triu(eligible & (n > 2) & ~np.isnan(r), k=1))
    order = np.argsort(-np.abs(r[first, second]), kind="stable")[:_STRONGEST_KEPT]
    return Correlations(
        columns=tuple(columns),
        matrix=tuple(tuple(None if math.isnan(v) else v for v in row) for row in r.tolist()),
        strongest=tuple(
            CorrelatedPair(columns[i], columns[j], float(r[i, j]))
            for i, j in zip(first[order], second[order], strict=True)
        ),
    )
