"""Least squares on cross-products of 32 digits, for fits in which 16 are not enough.

Cross-products square the condition number, and doubling the digits pays that back: one pass
gives what a QR factorization with refinement gives in several, standard errors included.
"""

from collections.abc import Sequence

import numpy as np

from unbend.passes.blocks import Floats, Mask
from unbend.passes.moments import Moments
from unbend.solvers.doubled import Doubled, inner_products
from unbend.solvers.least_squares import EPSILON, ROUNDING, Solution, cross_products, uninformative

# A column is aliased when others leave less than this share of its spread. R's limit is 1e-7 of
# its length, which drops a term of NIST's Filip.
TOLERANCE = 1e-8
_PANEL = 48
_NOTHING = 1e-29  # Of a sum of squares: the rounding of 32 digits.


def relative_error(moments: Moments, solution: Solution) -> float:
    """About how far rounding may have moved a coefficient, a standard error or the RSS.

    A coefficient's error is measured against its size or its standard error, whichever is larger.
    """
    intercept = solution.base > 0
    kept = solution.kept
    if not solution.rss:
        return np.inf
    lengths = np.sqrt(cross_products(moments, intercept).diagonal())
    root = solution.root * lengths[kept, None]
    slopes = solution.slopes[kept] * lengths[kept]
    inflation = (root**2).sum(axis=1)
    reach = np.hypot(lengths[-1], np.linalg.norm(slopes))
    sigma = np.sqrt(solution.rss / max(moments.rows - solution.rank, 1))
    moved = reach * np.sqrt(inflation * inflation.max(initial=1))
    losses = [
        reach**2 / solution.rss,
        inflation.max(initial=1),
        (moved / np.maximum(np.abs(slopes), sigma * np.sqrt(inflation))).max(initial=1),
    ]
    # A stored value is off by a rounding of its magnitude, however little the column varies.
    offsets = np.abs(moments.mean) * np.sqrt(moments.weight) / np.maximum(lengths, 1e-300)
    losses.append(offsets[[*kept, -1]].max() * max(losses) ** 0.5)
    if intercept:
        centre = solution.centre[kept] / lengths[kept]
        error = sigma * np.sqrt(solution.base + ((centre @ root) ** 2).sum())
        lost = np.hypot(moments.mean[-1], np.linalg.norm(centre * moved))
        losses.append(lost / max(abs(solution.intercept), error))
    return EPSILON * float(max(losses))


def extended_cross_products(
    values: Sequence[Doubled | Floats], weights: Floats | None, centre: Floats
) -> Doubled:
    """Of a column of ones and the columns less `centre`. Those of several blocks add up."""
    shape = len(values[-1]), len(centre) + 1
    columns = Doubled(np.ones(shape, order="F"), np.zeros(shape, order="F"))
    root = None if weights is None else Doubled(np.sqrt(weights))
    for j, origin in enumerate(centre):  # One at a time, so that the many steps stay in cache.
        column = values[j] - Doubled(origin)
        columns[:, j + 1] = column if root is None else column * root
    if root is not None:
        columns[:, 0] = root
    return inner_products(columns)


def solve_extended(cross: Doubled, moments: Moments, intercept: bool) -> Solution:
    """`cross` is about the means of `moments` if there is an intercept, and about zero if not."""
    width = len(moments.mean) - 1
    centre = np.append(0, moments.mean * intercept)
    usable = np.append(intercept, ~uninformative(moments, intercept))
    usable[-1] = True
    columns = np.flatnonzero(usable)
    totals = cross.high.diagonal()[columns]
    scale = np.ldexp(1.0, -(np.frexp(totals)[1] // 2))
    noise = ROUNDING**2 * (totals + moments.weight * centre[columns] ** 2) * scale**2
    scaled = cross[np.ix_(columns, columns)].scaled(np.outer(scale, scale))
    rows, sound = _eliminate(scaled, noise, moments.rows)

    count = len(columns)
    pivots = rows.high.diagonal()
    recipes = rows[:, count:]
    kept = np.flatnonzero(sound)[int(intercept) :]
    lengths = np.sqrt(pivots[kept])
    root = recipes.high[np.ix_(kept, kept)].T / lengths
    rss = pivots[-1]
    contrast = recipes[-1]
    blur = 0.0
    size = (contrast.high**2).sum()
    if rss <= _NOTHING * size or sound.sum() == moments.rows:
        # A perfect fit has errors of 0, so what rounding alone could make must be 0 as well.
        rss = 0.0
        blur = EPSILON * np.sqrt(size)
        real = np.ones(count)
        real[kept] = np.abs(contrast.high[kept]) > blur * np.linalg.norm(root, axis=1)
        contrast = contrast.scaled(real)
    root *= scale[kept, None]
    contrast = contrast.scaled(scale / scale[-1])
    slopes = np.zeros(width + 2)
    aliased = np.ones(width + 2, dtype=bool)
    slopes[columns] = 0.0 - contrast.high
    aliased[columns] = ~sound
    constant = 0.0
    if intercept:
        origins = Doubled(np.append(-1, centre[columns[1:]])[:, None])
        constant = inner_products(contrast[:, None], origins).high.item()
        reach = np.hypot.reduce(centre[columns[kept]] @ root, initial=moments.weight**-0.5)
        constant = constant if abs(constant) > blur * reach / scale[-1] else 0.0
    return Solution(
        intercept=constant,
        slopes=slopes[1:-1],
        aliased=aliased[1:-1],
        kept=columns[kept] - 1,
        root=root,
        centre=centre[1:-1],
        base=1 / moments.weight if intercept else 0.0,
        df=1.0 - aliased[1:-1],
        rss=float(rss / scale[-1] ** 2),
        effects=rows.high[kept, count - 1] / lengths / scale[-1],
    )


def _eliminate(cross: Doubled, noise: Floats, most: int) -> tuple[Doubled, Mask]:
    """Gaussian elimination of [cross | I] that passes over aliased columns and the last one.

    Row j ends as the cross-products of column j's residual, then the recipe for that residual.
    """
    count = len(cross)
    rows = Doubled(np.hstack([cross.high, np.eye(count)]), np.pad(cross.low, [(0, 0), (0, count)]))
    floor = TOLERANCE**2 * cross.high.diagonal()
    sound = np.zeros(count, dtype=bool)
    for start in range(0, count, _PANEL):
        stop = min(start + _PANEL, count)
        live = slice(start, count + stop)
        if len(done := np.flatnonzero(sound)):
            shares = rows[done, start:stop] / rows[done, done][:, None]
            rows[start:stop, live] = rows[start:stop, live] - inner_products(
                shares, rows[done, live]
            )
        for j in range(start, min(stop, count - 1)):
            least = max(floor[j], noise @ rows.high[j, count:] ** 2)
            sound[j] = rows.high[j, j] > least and sound.sum() < most
            if sound[j]:
                below = slice(j + 1, stop)
                live = slice(j + 1, count + j + 1)
                shares = rows[j, below] / rows[j, j]
                rows[below, live] = rows[below, live] - shares[:, None] * rows[j, live]
    return rows, sound
