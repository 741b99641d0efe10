"""A searched model's answer to a contrast, corrected by one step.

Shrinking the confounders moves their effect onto the column in question. So the model's residuals
are regressed on the controls, and that regression's answer is added to the model's own
(Chernozhukov, Newey and Singh, 2022). The limits are that regression's, with robust errors.

In a large table the regression still uses every row, but a sample gives the variance and the
model's own answer. What that sampling adds is in the limits.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.special import stdtrit

from unbend.effects.contrasts import Contrast, Difference
from unbend.effects.controls import Controls
from unbend.effects.responses import respond
from unbend.engine.estimate import estimate
from unbend.engine.observations import TOO_WIDE
from unbend.engine.spec import Spec
from unbend.inference.covariance import estimable
from unbend.inference.sandwich import Clusters, contrast_variances
from unbend.model.model import Model
from unbend.passes.blocks import Block, Floats, Ints
from unbend.passes.capacity import make_room
from unbend.passes.derived import with_column
from unbend.passes.moments import Moments
from unbend.passes.sample import draw_sample, in_sample
from unbend.passes.source import MemorySource, Source
from unbend.solvers.least_squares import Solution, solve
from unbend.terms.design import Lookup
from unbend.terms.expressions import Column
from unbend.terms.learning import distinct

_RESIDUAL = "\0residual"
_SAMPLED_ROWS = 100_000
_HELD_CELLS = 2**22  # A table this small is kept with its residuals between the passes.
_STEADY = 1000  # A sample gives a contrast's variance if so many of its rows bear on it.


def debiased_differences(
    model: Model,
    source: Source,
    contrasts: Sequence[Contrast],
    clusters: Sequence[Clusters | None],
    controls: Controls,
    level: float,
    model_df: float,
) -> dict[Contrast, Difference]:
    """Each contrast has its `clusters`. `model_df` counts the model's coefficients."""
    weights = Column(model.weights) if model.weights else None
    absorbed = tuple(map(_Pooled.of, controls.absorbed))
    spec = Spec(controls.design, Column(_RESIDUAL), weights, absorbed=absorbed)
    read = [*model.design.columns, *model.target.columns]
    needs = (each.needs for each in (*contrasts, *clusters) if each)
    names = distinct([read, spec.columns, *needs])

    def with_residuals(rows: Source) -> Source:
        rows = rows.where(controls.known, controls.complete)
        rows = with_column(rows, _RESIDUAL, partial(_residuals, model), read)
        rows = rows.where(lambda block: np.isfinite(block.numbers(_RESIDUAL)), [_RESIDUAL])
        if rows.rows * len(names) <= _HELD_CELLS:
            rows = MemorySource(draw_sample(rows, rows.rows, names))
        return make_room(rows, spec.design.width, TOO_WIDE)

    every = some = with_residuals(source)
    if (share := _SAMPLED_ROWS / model.rows) < 0.5:
        some = with_residuals(source.where(lambda block: in_sample(block.positions, share), ()))
    found = estimate(spec, every, partial(_ridge, controls.ridges))
    responses = respond(model, spec, some, contrasts)
    if some is not every:  # A contrast that leaves rows out needs an exact count of them.
        responses |= respond(model, spec, every, [c for c in contrasts if responses[c].left_out])
    totals = zip(*(responses[each] for each in contrasts), strict=True)
    seen, left_out, gaps, squares, bases, residuals, moves, _ = map(np.array, totals)
    rows = found.rows - left_out
    sampling = (squares / seen - (gaps / seen) ** 2).clip(0) * (1 / seen - 1 / rows)
    moves = moves[:, :, 1:] / np.maximum(seen, 1)[:, None, None]
    effects = [by_code[:-2] for by_code in found.predictor.effects]
    corrections = moves @ np.hstack([found.solution.slopes, *effects])
    estimates = gaps / seen + corrections[:, 0] - corrections[:, 1]
    bases = (bases + residuals) / seen + corrections[:, 1]

    by_slope, by_level = np.hsplit(moves[:, 0] - moves[:, 1], [spec.design.width])
    if found.absorption:
        by_slope, by_level = found.absorption.partial_out(by_slope, by_level)
    known = np.array([estimable(found, move, controls.ridges == 0) for move in by_slope])
    variances = partial(contrast_variances, found, by_slope, by_level, clusters)
    variance, df = variances(some)
    if some is not every:
        variance /= share
        if (thin := known & (~(df > _STEADY) | list(map(bool, clusters)))).any():
            variance, df = np.where(thin, variances(every), (variance, df))
    # The model's residuals are too small by its coefficients, which may outnumber the controls.
    levels = sum(map(np.count_nonzero, found.level_weights))
    spare = found.rows - len(found.solution.kept) - max(levels, 1)
    variance *= max(spare / found.rows / max(1 - model_df / model.rows, 0.25), 1)
    reaches = stdtrit(np.minimum(df, spare), (1 + level) / 2) * np.sqrt(variance + sampling)
    figures = np.column_stack([estimates, bases, reaches])
    figures[~known | np.isnan(reaches)] = np.nan
    return dict(zip(contrasts, map(Difference, rows.tolist(), *figures.T.tolist()), strict=True))


def _residuals(model: Model, block: Block) -> Floats:
    return model.target.evaluate(block) - model.mean(block)


def _ridge(ridges: Floats, moments: Moments) -> Solution:
    """Each penalty is in rows' worth of the column's variance. An infinite one leaves it out."""
    chosen = np.append(ridges < np.inf, True)
    scatter = moments.scatter * np.outer(chosen, chosen)
    shares = np.append(np.nan_to_num(ridges, posinf=0), 0) / moments.rows
    return solve(replace(moments, scatter=scatter + np.diag(scatter.diagonal() * shares)))


class _Pooled(Lookup, frozen=True):
    """With one more level for all other rows, since fixed effects need every row to have one."""

    @classmethod
    def of(cls, known: Lookup) -> "_Pooled":
        return cls(known.label, known.source, (*known.levels, "\0other"), (*known.values, 0), 0)

    def codes(self, block: Block) -> Ints:
        return np.minimum(super().codes(block), len(self.levels) - 1)
