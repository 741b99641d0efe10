"""A searched model's answer to a contrast, corrected by one step.

Shrinking the confounders moves their effect onto the column in question. So the model's residuals
are regressed on the controls, and that regression's answer is added to the model's own
(Chernozhukov, Newey and Singh, 2022). The limits are that regression's, with robust errors. With an
exposure, whose rows differ in size as no sum of controls can, the step is taken through the link.
So it is where the model predicts no mean, and has only working residuals.

Where rows depend on each other the model has learned some of what they share, so its residuals
understate it. There the limits come from a regression of the target itself on the controls.

In a large table the regression still uses every row, but the model's own answer is averaged over a
sample. What that sampling adds is in the limits.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import chain
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from unbend.effects.contrasts import Contrast
from unbend.effects.controls import Controls
from unbend.effects.responses import respond
from unbend.engine.estimate import Estimate, estimate
from unbend.engine.observations import TOO_WIDE
from unbend.engine.spec import Spec
from unbend.inference.contrast_variance import Clusters, Freedom, contrast_variances
from unbend.inference.covariance import estimable
from unbend.inference.trials import Trials
from unbend.model.distributed import Distributed
from unbend.model.dual import slope_of
from unbend.model.explain import typical_fitted
from unbend.model.model import Model, finite
from unbend.passes.blocks import Block, Floats, Ints
from unbend.passes.capacity import make_room
from unbend.passes.moments import Moments
from unbend.passes.sample import draw_sample, in_sample
from unbend.passes.source import MemorySource, Source
from unbend.solvers.least_squares import Solution, solve
from unbend.terms.design import Lookup
from unbend.terms.expressions import Column
from unbend.terms.learning import distinct

_RESIDUAL, _RESPONSE, _WEIGHT = _ADDED = "\0residual", "\0response", "\0weight"
_SAMPLED_ROWS = 4000, 100_000  # A fifth of the rows, within these.
_HELD_CELLS = 2**22  # A table this small is kept with its residuals between the passes.
_FLATTEST = 1e-3  # Of the typical row's slope, where a prediction is held at a limit.
_ROUNDING = 0.25  # By this share, a change may miss a relation such as total = a + b.
_LEVEL = 0.95


class Corrected(NamedTuple):
    """By contrast. A reach is NaN where the rows cannot tell."""

    rows: Ints
    estimates: Floats
    bases: Floats
    reaches: Floats
    independent_reaches: Floats  # Were the rows independent.


def correct(
    model: Model,
    trials: Trials,
    controls: Controls,
    source: Source,
    ways: Mapping[Contrast, Sequence[Clusters]],
    freedom: Freedom,
    names: Sequence[str],
) -> Corrected:
    """`ways` has each contrast with its ways of clustering. `freedom` reads `names`."""
    contrasts = list(ways)
    clusters = list(dict.fromkeys(chain(*ways.values())))
    absorbed = tuple(map(_Pooled.of, controls.absorbed))
    spec = Spec(controls.design, Column(_RESIDUAL), Column(_WEIGHT), absorbed=absorbed)
    read = [spec.columns, names, *(c.needs for c in contrasts), *(c.needs for c in clusters)]
    prepare = partial(_with_residuals, model, distinct(read), spec.design.width)
    source = source.where(controls.known, controls.complete)
    every = some = prepare(source)
    if (share := np.clip(model.rows / 5, *_SAMPLED_ROWS) / model.rows) < 0.5:
        some = prepare(source.where(lambda block: in_sample(block.positions, share), ()))

    # The model's own answer.
    curved = _has_exposure(model) or isinstance(model.outcome, Distributed)
    responses = respond(model, spec, trials, some, contrasts, curved)
    if some is not every:
        # Rows that are left out need an exact count, and a sample may hold none that change.
        again = [c for c, each in responses.items() if each.left_out or not each.moves.any()]
        responses |= respond(model, spec, trials, every, again, curved)
    totals = map(np.array, zip(*responses.values(), strict=True))
    seen, left_out, sizes, gaps, squares, bases, residuals, moves, gradients = totals
    counts = np.where(seen, sizes, 1)[:, None, None]
    means = gaps / sizes
    moves = moves / counts
    # How each side's mean follows the regression's coefficients.
    gradients = gradients / counts if curved else moves

    # The regression's.
    regression = _Regression(spec, every, controls)
    found = regression.of_residuals
    effects = [by_code[:-2] for by_code in found.predictor.effects]
    first, second = (
        gradients @ np.hstack([found.solution.intercept, found.solution.slopes, *effects])
    ).T
    # A straight model's moves are from the rows as they are, whose own fit is their mean residual.
    bases = (bases + (0 if curved else residuals)) / sizes + second

    # The limits.
    rows = found.rows - left_out
    scatter = squares[:, 1, 1] - 2 * means * squares[:, 0, 1] + means**2 * squares[:, 0, 0]
    sampling = scatter.clip(0) / sizes**2 * (1 - seen / rows)
    reaches_of = partial(regression.reaches, gradients[:, 0] - gradients[:, 1], sampling, names)
    (by_row,) = reaches_of(found, [], freedom)
    reaches = by_row = np.where(regression.can_tell(moves[:, 0] - moves[:, 1]), by_row, np.nan)
    if clusters:
        by_way = reaches_of(regression.of_target, clusters, unshrunk)[1:]
        # Periods are of our own making, so one that shows no error is no reason to give up.
        by_way[np.isnan(by_way) & [[way.starts is not None] for way in clusters]] = 0
        applies = [[way in own for own in ways.values()] for way in clusters]
        reaches = np.maximum(by_row, np.where(applies, by_way, 0).max(axis=0))
    return Corrected(rows, means + first - second, bases, reaches, by_row)


def unshrunk(block: Block) -> float:
    """The freedom of a response that no earlier fit has seen."""
    return 1.0


class _Regression:
    """A sum of its coefficients is a row of weights: on the intercept, slopes and levels."""

    def __init__(self, spec: Spec, source: Source, controls: Controls) -> None:
        self._spec = spec
        self._source = source
        self._ridges = controls.ridges
        self.of_residuals = estimate(spec, source, partial(_ridge, self._ridges))

    @cached_property
    def of_target(self) -> Estimate:
        spec = replace(self._spec, response=Column(_RESPONSE))
        return estimate(spec, self._source, partial(_ridge, self._ridges))

    def _split(self, sums: Floats) -> tuple[Floats, Floats, Floats]:
        """Into independent parts: the mean, the slopes about it, and the levels."""
        found = self.of_residuals
        mean, by_slope, by_level = np.hsplit(sums, [1, 1 + self._spec.design.width])
        by_slope = by_slope - mean * found.solution.centre
        if found.absorption is None:
            return mean[:, 0], by_slope, by_level
        return np.zeros(len(sums)), *found.absorption.partial_out(by_slope, by_level)

    def can_tell(self, moves: Floats) -> list[bool]:
        _, by_slope, _ = self._split(moves)
        return [estimable(self.of_residuals, m, self._ridges == 0, _ROUNDING) for m in by_slope]

    def reaches(
        self,
        sums: Floats,
        added: Floats,
        names: Sequence[str],
        found: Estimate,
        clusters: Sequence[Clusters],
        freedom: Freedom,
    ) -> Floats:
        """By row, and then by each way of clustering; with a variance `added`."""
        variances, df = contrast_variances(
            found, *self._split(sums), clusters, self._source, freedom, names
        )
        levels = sum(map(np.count_nonzero, found.level_weights))
        spare = found.rows - len(found.solution.kept) - max(levels, 1)
        return stdtrit(np.minimum(df, spare), (1 + _LEVEL) / 2) * np.sqrt(variances + added)


def _with_residuals(model: Model, names: Sequence[str], width: int, source: Source) -> Source:
    """The rows that have one. `names` will be read, and make a design of `width` columns."""
    read = [*model.design.columns, *model.target.columns, *filter(None, [model.weights])]
    names = distinct([names, read, _ADDED])
    source = source.mapped(partial(_working, model), read, _ADDED)
    source = source.where(lambda block: np.isfinite(block.numbers(_RESIDUAL)), [_RESIDUAL])
    if source.rows * len(names) <= _HELD_CELLS:
        source = MemorySource(draw_sample(source, source.rows, names))
    return make_room(source, width, TOO_WIDE)


def _has_exposure(model: Model) -> bool:
    return model.design.offset is not None and model.outcome.transformed


def _working(model: Model, block: Block) -> Block:
    """With the residual, the response and the weight of the step."""
    fitted = model.fitted(block)
    response = model.target.evaluate(block)
    residual = response - finite(model.outcome.mean(fitted))
    weights = block.numbers(model.weights) if model.weights else np.ones(len(block))
    if isinstance(model.outcome, Distributed):
        residual, working = model.outcome.working(block, fitted)
        known = model.design.offset.evaluate(block) if model.design.offset else 0.0
        response = fitted - known + residual
        weights = weights * working
    elif _has_exposure(model) and (offset := model.design.offset):
        (typical,) = slope_of(model.outcome.mean, np.array([typical_fitted(model)]))
        relative = np.maximum(slope_of(model.outcome.mean, fitted) / (typical or 1), _FLATTEST)
        residual = residual / (relative * (typical or 1))
        response = fitted - offset.evaluate(block) + residual
        weights = weights * relative
    added = {_RESIDUAL: residual, _RESPONSE: response, _WEIGHT: weights}
    return Block({**block.columns, **added}, block.positions)


def _ridge(ridges: Floats, moments: Moments) -> Solution:
    """Each penalty is in rows' worth of the column's variance. An infinite one leaves it out."""
    chosen = np.append(ridges < np.inf, True)
    scatter = moments.scatter * np.outer(chosen, chosen)
    shares = np.append(np.nan_to_num(ridges, posinf=0), 0) / moments.rows
    return solve(replace(moments, scatter=scatter + np.diag(scatter.diagonal() * shares)))


class _Pooled(Lookup):
    """With one more level for all other rows, since fixed effects need every row to have one."""

    @classmethod
    def of(cls, known: Lookup) -> "_Pooled":
        return cls(known.label, known.source, (*known.levels, "\0other"), (*known.values, 0), 0)

    def codes(self, block: Block) -> Ints:
        return np.minimum(super().codes(block), len(self.levels) - 1)
