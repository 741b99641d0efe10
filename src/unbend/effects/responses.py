"""How a model's predictions respond to contrasts. A change redoes only the terms that it touches.

A column that is set to a constant holds a single row, which NumPy broadcasts. So what depends on
that column alone is worked out once, and not for every row.
"""

from collections.abc import Sequence
from itertools import groupby
from operator import add
from typing import NamedTuple

import numpy as np

from unbend.effects.contrasts import Change, Contrast, constants
from unbend.engine.observations import TOO_WIDE
from unbend.engine.spec import Spec
from unbend.model.explain import slope_of
from unbend.model.model import Model, fitted_values
from unbend.passes.blocks import Block, Floats, Mask
from unbend.passes.capacity import make_room
from unbend.passes.source import Source
from unbend.terms.design import Design, Evaluated
from unbend.terms.learning import distinct


def residuals_of(model: Model, block: Block) -> Floats:
    """In the target's own units."""
    return model.target.evaluate(block) - model.mean(block)


class Touched:
    """The terms of a design, and its offset, that read any of some columns."""

    def __init__(self, whole: Design, columns: frozenset[str]) -> None:
        self.columns = columns
        self.terms = sorted({k for name in columns for k in whole.terms_with.get(name, ())})
        self.places = [j for k in self.terms for j in whole.spans[k]]
        offset = whole.offset if whole.offset and columns & {*whole.offset.columns} else None
        terms = tuple(whole.terms[k] for k in self.terms)
        self.design = Design(False, whole.variables, terms, offset)
        self._readers = {i: v for i, v in self.design.used.items() if columns & {*v.columns}}

    def redone(self, block: Block, before: Evaluated) -> Evaluated:
        """The variables on a changed block, given those on the rows as they were."""
        return before | {i: variable.evaluate(block) for i, variable in self._readers.items()}

    def fitted(self, model: Model, block: Block, evaluated: Evaluated | None = None) -> Floats:
        """What these terms add to each row's fitted value."""
        return fitted_values(self.design, 0, model.slopes[self.places], block, evaluated)


class Response(NamedTuple):
    """Sums over the rows that have a prediction on both sides of a contrast.

    The arrays have a row for each side, and a column for each coefficient of a `Spec`: the
    intercept, the slopes, and then the absorbed levels.
    """

    rows: int
    left_out: int
    gap: float  # The first side's prediction less the second's.
    squares: float  # Of those gaps.
    base: float  # The second side's prediction.
    residual: float  # Of the rows as they are.
    moves: Floats  # How far the side moves each coefficient's column.
    gradients: Floats  # Of the side's prediction; 0 unless asked for.

    def merge(self, other: "Response") -> "Response":
        return Response(*map(add, self, other))


def respond(
    model: Model, spec: Spec, source: Source, contrasts: Sequence[Contrast], gradients: bool = False
) -> dict[Contrast, Response]:
    """One pass for them all."""
    if not contrasts:
        return {}
    changed = {contrast.columns for contrast in contrasts}
    touched = {each: (Touched(model.design, each), Touched(spec.design, each)) for each in changed}

    def summarize(block: Block, asked: Sequence[Contrast] = contrasts) -> list[Response]:
        rows = _Rows(model, spec, block, gradients)
        responses = []
        for columns, run in groupby(asked, lambda each: each.columns):
            alike = list(run)  # These often share a side, such as the reference level.
            sides = rows.sides(*touched[columns], {c for each in alike for c in each.changes})
            for contrast in alike:
                first = sides[contrast.change]
                second = sides[contrast.against]
                usable = first.usable & second.usable & contrast.in_group(block)
                if usable.all():
                    responses.append(rows.between(first, second, sides[None]))
                else:
                    (part,) = summarize(block.where(usable), [contrast])
                    responses.append(part._replace(left_out=len(block) - part.rows))
        return responses

    readers = model.design, model.target, spec.design, *spec.absorbed
    names = distinct([*(each.columns for each in readers), *(each.needs for each in contrasts)])
    source = make_room(source, spec.design.width, TOO_WIDE, matrices=0)
    found = source.map_merge(summarize, lambda a, b: list(map(Response.merge, a, b)), names)
    return dict(zip(contrasts, found, strict=True))


class _Side(NamedTuple):
    usable: Mask
    mean: Floats
    sums: Floats  # Of each coefficient's column; 0 for the slopes that the contrast leaves alone.
    gradient: Floats | float


class _Rows:
    """The model on one block, ready to be asked about many contrasts."""

    def __init__(self, model: Model, spec: Spec, block: Block, gradients: bool) -> None:
        self._model = model
        self._spec = spec
        self._block = block
        self._in_model = model.design.evaluate(block)
        self._in_spec = spec.design.evaluate(block)
        self._fitted = model.fitted(block, self._in_model)
        self._target = model.target.evaluate(block).sum()
        self._matrix = spec.design.matrix(block, evaluated=self._in_spec) if gradients else None

    def sides(
        self, terms: Touched, slopes: Touched, changes: set[Change]
    ) -> dict[Change | None, _Side]:
        """Under each change, and under none. `terms` are the model's, and `slopes` the spec's."""
        model = self._model
        rest = self._fitted - terms.fitted(model, self._block, self._in_model)
        found: dict[Change | None, _Side] = {}
        found[None] = self._side(self._block, self._fitted, slopes, self._in_spec)
        for change in changes:
            block = _changed(self._block, change)
            fitted = rest + terms.fitted(model, block, terms.redone(block, self._in_model))
            found[change] = self._side(block, fitted, slopes, slopes.redone(block, self._in_spec))
        return found

    def between(self, first: _Side, second: _Side, unchanged: _Side) -> Response:
        gap = first.mean - second.mean
        return Response(
            rows=len(gap),
            left_out=0,
            gap=gap.sum(),
            squares=float(gap @ gap),
            base=second.mean.sum(),
            residual=self._target - unchanged.mean.sum(),
            moves=np.array([first.sums, second.sums]) - unchanged.sums,
            gradients=np.array([first.gradient, second.gradient]),
        )

    def _side(self, block: Block, fitted: Floats, touched: Touched, evaluated: Evaluated) -> _Side:
        def sums(weights: Floats, by_slope: Floats) -> Floats:
            total = weights.sum()
            columns = touched.design.each_column(evaluated)
            by_slope[touched.places] = [
                x[0] * total if len(x) == 1 else x @ weights for x in columns
            ]
            by_level = []
            for variable in self._spec.absorbed:
                codes = np.broadcast_to(variable.codes(block), len(block))
                count = len(variable.levels)
                by_level.append(np.bincount(codes, weights, count)[:count])
            return np.hstack([total, by_slope, *by_level])

        mean = self._model.outcome.mean(fitted)
        usable = np.isfinite(mean + fitted)
        for name in touched.columns:
            usable &= ~block.missing(name)
        gradient: Floats | float = 0.0
        if self._matrix is not None:
            slope = slope_of(self._model.outcome.mean, fitted)
            gradient = sums(slope, slope @ self._matrix)
        plain = sums(np.ones(len(block)), np.zeros(self._spec.design.width))
        return _Side(usable, mean, plain, gradient)


def _changed(block: Block, change: Change) -> Block:
    moved = Block({**change(block).columns, **constants(change)}, block.positions)
    for key, value in list(block.known.items()):
        if not {*key.columns} & {*change.columns}:
            moved.known[key] = value
    return moved
