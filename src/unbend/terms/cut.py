"""R's `cut`: a number's interval, as a level."""

import math
from itertools import pairwise

import numpy as np
from msgspec.structs import replace

from unbend.errors import UnbendError
from unbend.terms.arguments import Operand, Vector
from unbend.terms.compiler import compile_vector, gives
from unbend.terms.expansion import MOST_COLUMNS
from unbend.terms.expressions import Cut, Expression
from unbend.terms.factors import Uncounted, from_numbers
from unbend.terms.names import name_number
from unbend.terms.syntax import Syntax


def cut(
    call: Syntax,
    x: Operand,
    breaks: Syntax,
    labels: Vector | None = None,
    include_lowest: bool = False,
    right: bool = True,
    dig_lab: int = 3,
    ordered_result: bool = False,
) -> Uncounted | Expression:
    """One number for `breaks` is a count of equal intervals.

    An end that was learned from the rows, and shuts none out, does not shut out new rows either.
    """
    ends = compile_vector(breaks)
    if not all(isinstance(at, float) and not math.isnan(at) for at in ends):
        raise UnbendError(f"The breaks of {call} must be numbers.")
    counted = len(ends) == 1 and 2 <= ends[0] <= MOST_COLUMNS
    extent = x.extent() if counted or breaks.columns else None
    if counted and extent:
        margin = (extent.high - extent.low) / 1000
        evenly = np.linspace(extent.low, extent.high, int(ends[0]) + 1).tolist()
        ends = [extent.low - margin, *evenly[1:-1], extent.high + margin]
    if len(ends) < 3:
        raise UnbendError(f"{call} needs a count of intervals from 2 up, or three or more breaks.")
    ends.sort()
    if twice := [a for a, b in pairwise(ends) if a == b]:
        raise UnbendError(f"{call} has the break {twice[0]:g} twice; use fewer intervals.")
    low, *inner, high = ends
    if extent and (low < extent.low or (low == extent.low and (include_lowest or not right))):
        low = -math.inf
    if extent and (high > extent.high or (high == extent.high and (include_lowest or right))):
        high = math.inf
    interval = Cut(x.expression, tuple(inner), low, high, right, include_lowest)
    names = _interval_names(ends, right, include_lowest, dig_lab)
    factor = from_numbers(call.label, interval, names)
    if gives(call) == "number":
        return factor.codes_from_1()
    return replace(factor, coding="poly" if ordered_result else None).with_labels(labels)


def _interval_names(breaks: list[float], right: bool, both_ends: bool, digits: int) -> list[str]:
    """With as many more digits as it takes to tell the breaks apart."""
    for shown in range(min(max(digits, 1), 17), 18):
        ends = [f"{at + 0.0:.{shown}g}" if math.isfinite(at) else name_number(at) for at in breaks]
        if len(set(ends)) == len(ends):
            break
    if ends[0] == "-Inf" and ends[-1] == "Inf":
        ends[-1] = " Inf"  # R pads it to the other's width.
    names = [f"({a},{b}]" if right else f"[{a},{b})" for a, b in pairwise(ends)]
    if both_ends:
        names[0] = f"[{names[0][1:]}"
        names[-1] = f"{names[-1][:-1]}]"
    return names
