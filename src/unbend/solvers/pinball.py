"""The least pinball loss of rows in memory, by Portnoy and Koenker's (1997) interior point method.

The dual problem gives each row a rank score between 0 and 1: 1 above the fit, 0 below, and anything
on it. Mehrotra's steps close the gap between the two problems.
"""

import numpy as np

from unbend.errors import NotConverged
from unbend.passes.blocks import Floats

_MOST_STEPS = 1000  # It takes about 15 at the median, and 150 far out in a long tail.
_TOLERANCE = 1e-12  # Of the gap, against the loss at the start.
_INSIDE = 0.9995  # Of the way to the nearest bound.
_STEADYING = 1e-15  # Of the largest cross-product: the best fit need not be unique.


def least_pinball(x: Floats, y: Floats, share: float) -> Floats:
    """The coefficients of the (p, rows) columns `x`. It is quickest where they are near 0."""
    slopes = np.zeros(len(x))
    if not (size := float(np.abs(y).sum())) or not len(x):
        return slopes
    typical = float(np.median(np.abs(y))) or size / len(y)
    score = np.full(len(y), 1 - share)
    room = 1 - score
    above = np.maximum(y, 0) + typical / 10
    below = above - y
    for _ in range(_MOST_STEPS):
        gap = float(room @ above + score @ below)
        if gap <= _TOLERANCE * typical * len(y):
            return slopes
        weights = 1 / (above / room + below / score)
        rooted = x * np.sqrt(weights)
        products = np.dot(rooted, rooted.T)
        products += np.eye(len(x)) * _STEADYING * products.diagonal().max()

        # First straight for the solution; then for the central path, by how far that got.
        lift_above = -above
        lift_below = -below
        for corrected in (False, True):
            wanted = lift_below - lift_above
            move = np.linalg.solve(products, np.dot(x, weights * wanted))
            d_score = weights * (wanted - np.dot(move, x))
            d_above = lift_above + above * d_score / room
            d_below = lift_below - below * d_score / score
            dual = _longest(d_score / score, -d_score / room)
            primal = _longest(d_above / above, d_below / below)
            if not corrected:
                reached = (room - dual * d_score) @ (above + primal * d_above)
                reached += (score + dual * d_score) @ (below + primal * d_below)
                barrier = (reached / gap) ** 3 * gap / (2 * len(y))
                lift_above = (barrier + d_score * d_above) / room - above
                lift_below = (barrier - d_score * d_below) / score - below
        score += dual * d_score
        room -= dual * d_score
        above += primal * d_above
        below += primal * d_below
        slopes += primal * move
    raise NotConverged(
        f"The quantile fit did not converge in {_MOST_STEPS} steps. Use fewer terms, or a"
        " --quantile nearer to 0.5."
    )


def _longest(*changes: Floats) -> float:
    """The share of a step that keeps values above 0, given its changes as shares of them."""
    return _INSIDE / max(_INSIDE, *(-float(each.min()) for each in changes))
