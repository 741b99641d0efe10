"""How far a searched model's own coefficients leave a contrast uncertain, by the delta method.

The correcting regression is plainer than the model. It misses the doubt that lies in a link's steep
tail, or in a curve or a pair that it does not span. This sets a floor under its limits.
"""

from collections.abc import Sequence

import numpy as np

from unbend.effects.contrasts import Change, Contrast
from unbend.engine.estimate import Estimate
from unbend.inference.covariance import classical_covariance
from unbend.model.dual import slope_of
from unbend.model.model import Model
from unbend.passes.blocks import Block, Floats, concatenate

_MOST_CELLS = 2**21  # Of the design, for the sides that are worked out together.
_NORMAL_REACH = 1.96


def own_reaches(
    model: Model, found: Estimate, rows: Block, contrasts: Sequence[Contrast]
) -> Floats:
    """Averaged over a few `rows`. Tables of cells and absorbed levels count as known."""
    sides = list(dict.fromkeys(side for each in contrasts for side in (each.change, each.against)))
    count = max(_MOST_CELLS // (len(rows) * found.spec.design.width + 1), 1)
    batches = (sides[start : start + count] for start in range(0, len(sides), count))
    gradients = np.vstack([_gradients(model, found, rows, batch) for batch in batches])
    of = dict(zip(sides, gradients @ classical_covariance(found).factor, strict=True))
    along = np.array([of[each.change] - of[each.against] for each in contrasts])
    noise = max(found.pearson / max(found.df_residual, 1), np.nan_to_num(found.dispersion))
    return _NORMAL_REACH * np.sqrt(noise * np.vecdot(along, along))


def _gradients(
    model: Model, found: Estimate, rows: Block, sides: Sequence[Change | None]
) -> Floats:
    """Of each side's mean, by the intercept and the slopes."""
    changed = {name for side in sides if side for name in side.columns}
    moved = concatenate([(side(rows) if side else rows).select(changed) for side in sides])
    tiled = rows.take(np.tile(np.arange(len(rows)), len(sides)))
    block = Block({**tiled.columns, **moved.columns}, tiled.positions)
    slopes = np.nan_to_num(slope_of(model.outcome.mean, model.fitted(block))) / len(rows)
    matrix = found.spec.design.matrix(block, spare=1).T
    matrix[-1] = 1
    sums = np.vecdot(matrix.reshape(len(matrix), len(sides), -1), slopes.reshape(len(sides), -1))
    return np.nan_to_num(np.roll(sums, 1, axis=0).T)
