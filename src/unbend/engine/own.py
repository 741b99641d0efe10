"""Newton's step for a likelihood's own parameters, taken together with the coefficients'.

To second order, a step d in them shifts each row's working response by z @ d, where z is the row's
cross curvature over its working weight. So the z join the least-squares problem as columns. What
they leave of the parameters' curvature and gradient is in `OwnSums`.
"""

from typing import NamedTuple

import numpy as np

from unbend.model.likelihood import Derivatives
from unbend.passes.blocks import Floats
from unbend.passes.moments import Moments
from unbend.solvers.least_squares import Solution, cross_products

_FLATTEST = 1e-13  # Of the largest curvature.
_LONGEST_STEP = 2.0  # The parameters are logs or log-odds, and far off the quadratic says little.


class OwnSums(NamedTuple):
    gradient: Floats  # (k,)
    curvature: Floats  # (k, k)
    along: Floats  # (k,): the z, times each row's gradient by eta.

    def merge(self, other: "OwnSums") -> "OwnSums":
        return OwnSums(*map(np.add, self, other))


class OwnErrors(NamedTuple):
    """What fitting the k parameters adds to the errors, in a solution's orthonormal coordinates."""

    root: Floats  # (k, k): times its transpose, their covariance.
    follows: Floats  # (rank, k): how far each coordinate falls as one of them rises.


def own_columns(found: Derivatives) -> tuple[Floats, OwnSums]:
    """The (k, rows) z, and the sums that go with them."""
    assert found.own is not None
    gradients, cross, curvature = found.own
    z = cross / found.curvature
    along = np.dot(z, found.gradient)
    return z, OwnSums(gradients.sum(axis=1) - along, curvature - np.dot(z, cross.T), along)


def own_step(sums: OwnSums, moments: Moments, held: Solution) -> tuple[Floats, OwnErrors]:
    """`moments` have the z, and `held` is the solution with the parameters as they are."""
    width = len(held.slopes)
    z = slice(width, -1)
    products = cross_products(moments, held.base > 0)
    follows = held.root.T @ products[held.kept, z]
    curvature = sums.curvature + products[z, z] - follows.T @ follows
    gradient = sums.gradient + products[z, -1] - products[z, :width] @ held.slopes
    # Far from the best fit the likelihood may curve the wrong way. The step still goes uphill.
    sizes = np.sqrt(np.abs(curvature.diagonal())) + 1e-150
    values, vectors = np.linalg.eigh(curvature / np.outer(sizes, sizes))
    root = vectors / np.sqrt(np.maximum(np.abs(values), _FLATTEST)) / sizes[:, None]
    step = root @ (gradient @ root)
    step /= max(np.abs(step).max() / _LONGEST_STEP, 1)
    if held.base:
        follows = np.vstack([moments.mean[z] / held.base**0.5, follows])
    return step, OwnErrors(root, follows)
