"""Many small regressions at once, each pulled toward the one that they share."""

import numpy as np

from unbend.passes.blocks import Floats


def partly_pooled(
    scatter: Floats, products: Floats, whole: Floats, rows: Floats, precision: Floats, prior: float
) -> Floats:
    """(groups, slopes), from each group's X'X, X'y, y'y and number of rows.

    A group counts by its `precision` in the shared slopes. Those count as `prior` in each group,
    in units of the variance that they leave there.
    """
    identity = np.eye(products.shape[1])
    summed = np.tensordot(precision, scatter, 1) + identity
    shared = np.linalg.solve(summed, precision @ products).astype(float)
    variances = residual_squares(scatter, products, whole, shared[None]) / rows
    # The small terms keep a group that is fitted exactly, or is empty, solvable.
    pull = (prior * variances + 1e-6 * whole + 1e-12)[:, None]
    penalized = scatter + pull[..., None] * identity
    return np.linalg.solve(penalized, (products + pull * shared)[..., None])[..., 0].astype(float)


def residual_squares(scatter: Floats, products: Floats, whole: Floats, slopes: Floats) -> Floats:
    explained = slopes * (2 * products - (scatter @ slopes[..., None])[..., 0])
    return np.maximum(whole - explained.sum(axis=1), 0)
