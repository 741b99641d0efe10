"""Least squares with as many digits as the data need: 16 as a rule, and 32 where those fail."""

from functools import partial
from operator import add
from typing import Any

import numpy as np

from unbend.engine.observations import TOO_WIDE
from unbend.engine.spec import Spec
from unbend.passes.blocks import Block, Floats, Labels
from unbend.passes.capacity import make_room
from unbend.passes.moments import Moments
from unbend.passes.source import Source
from unbend.solvers.doubled import Doubled, as_typed
from unbend.solvers.extended import (
    TOLERANCE,
    extended_cross_products,
    relative_error,
    solve_extended,
)
from unbend.solvers.least_squares import Solution, cross_products, recipes, solve, uninformative

# The error that is put up with: next to none where the second pass takes only milliseconds.
_STRICT = 2e-14
_LENIENT = 1e-9
_SMALL_JOB = 2e6
_DOUBLED_MATRICES = 6
_DOUBLED_COPIES = 8  # Of a block's matrix.


def least_squares(spec: Spec, source: Source, moments: Moments, strict: bool = True) -> Solution:
    intercept = spec.design.intercept
    width = len(moments.mean)
    solution = solve(moments, intercept)
    small = strict and (moments.rows + 20 * width) * (width + 10) * 10 <= _SMALL_JOB
    precise = relative_error(moments, solution) <= (_STRICT if small else _LENIENT)
    if precise and _truly_aliased(spec, source, moments, solution):
        return solution
    make_room(source, width, TOO_WIDE, _DOUBLED_MATRICES)
    source = make_room(source, _DOUBLED_COPIES * width, TOO_WIDE, matrices=0)
    summarize = partial(_cross_products, spec, moments.mean * intercept)
    cross = source.map_merge(summarize, add, spec.columns)
    # Splitting a number near the largest float overflows.
    return solve_extended(cross, moments, intercept) if np.isfinite(cross).all() else solution


def _truly_aliased(spec: Spec, source: Source, moments: Moments, solution: Solution) -> bool:
    """Cross-products cannot tell a millionth of a column's spread from nothing; its rows can."""
    intercept = solution.base > 0
    doubtful = solution.aliased & ~uninformative(moments, intercept)[:-1]
    if not doubtful.any():
        return True
    contrasts = np.zeros((len(moments.mean), doubtful.sum()))
    contrasts[solution.kept] = recipes(moments, solution)[:, doubtful[solution.aliased]]
    contrasts[np.flatnonzero(doubtful), np.arange(doubtful.sum())] = -1
    centre = moments.mean * intercept

    def remainders(block: Block) -> Floats:
        return spec.weights_or_ones(block) @ ((spec.matrix(block) - centre) @ contrasts) ** 2

    left = source.map_merge(remainders, add, spec.columns)
    totals = cross_products(moments, intercept).diagonal()[:-1]
    return bool((left <= TOLERANCE**2 * totals[doubtful]).all())


def _cross_products(spec: Spec, centre: Floats, block: Block) -> Doubled:
    """Terms are worked out from the decimals as typed, so x¹⁰ is not rounded to 16 digits."""
    columns: dict[str, Any] = {
        name: column if isinstance(column, Labels) else as_typed(column)
        for name, column in block.columns.items()
    }
    exact = Block(columns, block.positions)
    design = spec.design
    response = spec.response.evaluate(exact)
    if design.offset:
        response = response - design.offset.evaluate(exact)
    values = [*design.each_column(design.evaluate(exact)), response]
    return extended_cross_products(values, spec.weights_of(block), centre)
