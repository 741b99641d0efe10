"""How a model's predictions respond to contrasts. A change redoes only the terms that it touches.

A column that is set to a constant holds a single row, which NumPy broadcasts. So what depends on
that column alone is worked out once, and not for every row.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from operator import add
from typing import Any, NamedTuple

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


class Touched:
    """The terms of a design, and its offset, that read any of some columns."""

    def __init__(self, whole: Design, columns: frozenset[str]) -> None:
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

    def sums(self, evaluated: Evaluated, weights: Floats) -> list[Any]:
        """Of the columns at `places`."""
        total = weights.sum()
        columns = self.design.each_column(evaluated)
        return [x[0] * total if len(x) == 1 else x @ weights for x in columns]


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
    responder = _Responder(model, spec, touched, gradients)
    needs = (contrast.needs for contrast in contrasts)
    return make_room(source, spec.design.width, TOO_WIDE, matrices=0).map_merge(
        lambda block: responder.on(block, contrasts),
        lambda first, second: {c: each.merge(second[c]) for c, each in first.items()},
        distinct([model.design.columns, model.target.columns, spec.columns, *needs]),
    )


class _Side(NamedTuple):
    usable: Mask
    mean: Floats
    sums: Floats  # Of the columns that the contrast touches; 0 for the other slopes.
    gradient: Floats | float


@dataclass(frozen=True)
class _Responder:
    model: Model
    spec: Spec
    touched: dict[frozenset[str], tuple[Touched, Touched]]  # In the model, and in the spec.
    gradients: bool

    def on(self, block: Block, contrasts: Sequence[Contrast]) -> dict[Contrast, Response]:
        model = self.model
        in_model = model.design.evaluate(block)
        in_spec = self.spec.design.evaluate(block)
        fitted = model.fitted(block, in_model)
        residual = (model.target.evaluate(block) - model.outcome.mean(fitted)).sum()
        matrix: Any = self.gradients and self.spec.design.matrix(block, evaluated=in_spec)

        def sides(columns: frozenset[str], changes: set[Change]) -> dict[Change | None, _Side]:
            terms, controls = self.touched[columns]
            rest = fitted - terms.fitted(model, block, in_model)

            def side(moved: Block, eta: Floats, evaluated: Evaluated) -> _Side:
                mean = model.outcome.mean(eta)
                usable = np.isfinite(mean + eta)
                for name in columns:
                    usable &= ~moved.missing(name)
                sums = self._sums(moved, controls, evaluated, np.ones(len(block)))
                if not self.gradients:
                    return _Side(usable, mean, sums, 0.0)
                slope = slope_of(model.outcome.mean, eta)
                gradient = self._sums(moved, controls, evaluated, slope, slope @ matrix)
                return _Side(usable, mean, sums, gradient)

            found: dict[Change | None, _Side] = {None: side(block, fitted, in_spec)}
            for change in changes:
                moved = _changed(block, change)
                eta = rest + terms.fitted(model, moved, terms.redone(moved, in_model))
                found[change] = side(moved, eta, controls.redone(moved, in_spec))
            return found

        responses = {}
        for columns, run in groupby(contrasts, lambda each: each.columns):
            alike = list(run)  # These often share a side, such as the reference level.
            known = sides(columns, {change for each in alike for change in each.changes})
            for contrast in alike:
                first, second = known[contrast.change], known[contrast.against]
                usable = first.usable & second.usable & contrast.in_group(block)
                if not usable.all():
                    part = self.on(block.where(usable), [contrast])[contrast]
                    responses[contrast] = part._replace(left_out=len(block) - part.rows)
                    continue
                gap = first.mean - second.mean
                totals = gap.sum(), float(gap @ gap), second.mean.sum(), residual
                moves = np.array([first.sums, second.sums]) - known[None].sums
                gradients = np.array([first.gradient, second.gradient])
                responses[contrast] = Response(len(block), 0, *totals, moves, gradients)
        return responses

    def _sums(
        self,
        block: Block,
        touched: Touched,
        evaluated: Evaluated,
        weights: Floats,
        untouched: Floats | float = 0.0,
    ) -> Floats:
        """Of each coefficient's column."""
        slopes = np.zeros(self.spec.design.width) + untouched
        slopes[touched.places] = touched.sums(evaluated, weights)
        by_level = []
        for variable in self.spec.absorbed:
            codes = np.broadcast_to(variable.codes(block), len(block))
            count = len(variable.levels)
            by_level.append(np.bincount(codes, weights, count)[:count])
        return np.hstack([weights.sum(), slopes, *by_level])


def _changed(block: Block, change: Change) -> Block:
    moved = Block({**change(block).columns, **constants(change)}, block.positions)
    for key, value in list(block.known.items()):
        if not {*key.columns} & {*change.columns}:
            moved.known[key] = value
    return moved
