"""How a model's predictions respond to contrasts. A change redoes only the terms that it touches.

A column that is set to a constant holds a single row, which NumPy broadcasts. So what depends on
that column alone is worked out once, and not for every row.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache
from operator import add
from typing import NamedTuple

import numpy as np

from unbend.effects.contrasts import Change, Contrast, constants
from unbend.engine.observations import TOO_WIDE
from unbend.engine.spec import Spec
from unbend.inference.trials import Trials
from unbend.model.distributed import Distributed
from unbend.model.dual import slope_of
from unbend.model.model import Model
from unbend.model.touched import Touched
from unbend.passes.blocks import Block, Floats, Mask
from unbend.passes.capacity import make_room
from unbend.passes.source import Source
from unbend.terms.learning import distinct


def residuals_of(model: Model, block: Block) -> Floats:
    """In the target's own units, if the model predicts its mean; and otherwise as its scores."""
    if isinstance(model.outcome, Distributed):
        residual, weights = model.outcome.working(block, model.fitted(block))
        return residual * np.sqrt(weights)
    return model.target.evaluate(block) - model.mean(block)


class Response(NamedTuple):
    """Sums over the rows that have a prediction on both sides of a contrast, each row
    counting once for each of its trials.

    The arrays have a row for each side, and a column for each coefficient of a `Spec`: the
    intercept, the slopes, and then the absorbed levels.
    """

    rows: int
    left_out: int
    trials: float
    gap: float  # The first side's prediction less the second's.
    squares: Floats  # Of the trials and of the gaps, as (2, 2) cross-products.
    base: float  # The second side's prediction.
    residual: float  # Of the rows as they are.
    moves: Floats  # How far the side moves each coefficient's column.
    gradients: Floats  # Of the side's prediction; 0 unless asked for.

    def merge(self, other: "Response") -> "Response":
        return Response(*map(add, self, other))


def respond(
    model: Model,
    spec: Spec,
    trials: Trials,
    source: Source,
    contrasts: Sequence[Contrast],
    gradients: bool = False,
    moving: int | None = None,
) -> dict[Contrast, Response]:
    """One pass for them all. With `moving`, only so many of the model's first terms respond."""
    if not contrasts:
        return {}
    changed = {contrast.columns for contrast in contrasts}
    design = model.design.replace(terms=model.design.terms[:moving])
    touched = {each: (Touched(design, each), Touched(spec.design, each)) for each in changed}

    def summarize(block: Block, asked: Sequence[Contrast] = contrasts) -> list[Response]:
        counts = trials.evaluate(block)
        side = _sides(model, spec, block, counts, gradients)
        target = model.target.evaluate(block)

        def response(contrast: Contrast) -> Response:
            changes = contrast.change, contrast.against, None
            first, second, unchanged = (side(each, *touched[contrast.columns]) for each in changes)
            usable = first.usable & second.usable & contrast.in_group(block)
            if not usable.all():
                (part,) = summarize(block.where(usable), [contrast])
                return part._replace(left_out=len(block) - part.rows)
            gap = first.mean - second.mean
            parts = np.array([counts, counts * gap])
            return Response(
                rows=len(gap),
                left_out=0,
                trials=counts.sum(),
                gap=parts[1].sum(),
                squares=parts @ parts.T,
                base=float(counts @ second.mean),
                residual=float(counts @ (target - unchanged.mean)),
                moves=np.array([first.sums, second.sums]) - unchanged.sums,
                gradients=np.array([first.gradient, second.gradient]),
            )

        return list(map(response, asked))

    readers = model.design, model.target, trials, spec.design, *spec.absorbed
    names = distinct([*(each.columns for each in readers), *(each.needs for each in contrasts)])
    source = make_room(source, spec.design.width, TOO_WIDE, matrices=0)
    found = source.map_merge(summarize, lambda a, b: list(map(Response.merge, a, b)), names)
    return dict(zip(contrasts, found, strict=True))


class _Side(NamedTuple):
    usable: Mask
    mean: Floats
    sums: Floats  # Of each coefficient's column; 0 for the slopes that the contrast leaves alone.
    gradient: Floats | float


def _sides(
    model: Model, spec: Spec, block: Block, counts: Floats, gradients: bool
) -> Callable[..., _Side]:
    """The model on one block, ready to be asked about many changes."""
    in_model = model.design.evaluate(block)
    in_spec = spec.design.evaluate(block)
    whole = model.fitted(block, in_model)
    matrix = spec.design.matrix(block, evaluated=in_spec) if gradients else None

    @lru_cache(1)
    def without(terms: Touched) -> Floats:
        return whole - terms.fitted(model, block, in_model)

    @lru_cache(3)  # Neighbouring contrasts often share a side, such as the reference level.
    def side(change: Change | None, terms: Touched, slopes: Touched) -> _Side:
        """`terms` are the model's, and `slopes` the spec's."""
        rows = block
        fitted = whole
        evaluated = in_spec
        if change:
            rows = _changed(block, change)
            fitted = without(terms) + terms.fitted(model, rows, terms.redone(rows, in_model))
            evaluated = slopes.redone(rows, in_spec)

        def sums(weights: Floats, by_slope: Floats) -> Floats:
            total = weights.sum()
            columns = slopes.design.each_column(evaluated)
            by_slope[slopes.places] = [
                x[0] * total if len(x) == 1 else x @ weights for x in columns
            ]
            by_level = []
            for variable in spec.absorbed:
                codes = np.broadcast_to(variable.codes(rows), len(rows))
                count = len(variable.levels)
                by_level.append(np.bincount(codes, weights, count)[:count])
            return np.hstack([total, by_slope, *by_level])

        mean = model.outcome.mean(fitted)
        usable = np.isfinite(mean + fitted)
        for name in terms.columns:
            usable &= ~rows.missing(name)
        gradient: Floats | float = 0.0
        if matrix is not None:
            slope = counts * slope_of(model.outcome.mean, fitted)
            gradient = sums(slope, slope @ matrix)
        return _Side(usable, mean, sums(counts, np.zeros(spec.design.width)), gradient)

    return side


def _changed(block: Block, change: Change) -> Block:
    moved = Block({**change(block).columns, **constants(change)}, block.positions)
    for key, value in list(block.known.items()):
        if not {*key.columns} & {*change.columns}:
            moved.known[key] = value
    return moved
