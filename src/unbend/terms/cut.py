"""R's `cut`: a number's interval, as a level."""

import math
from itertools import pairwise

import numpy as np

from unbend.errors import UnbendError
from unbend.terms.expansion import MOST_COLUMNS
from unbend.terms.expressions import Cut, Expression
from unbend.terms.learning import Learner, Values
from unbend.terms.names import name_number


def cut(
    label: str,
    x: Expression,
    breaks: list[float],
    learned: bool,
    include_lowest: bool = False,
    right: bool = True,
    dig_lab: int = 3,
) -> Learner[tuple[Cut, list[str]]]:
    """Also gives each interval's name. One number for `breaks` is a count of equal intervals.

    An end that was learned from the rows, and shuts none out, does not shut out new rows either.
    """
    if not all(isinstance(at, float) and not math.isnan(at) for at in breaks):
        raise UnbendError(f"The breaks of {label} must be numbers.")
    counted = len(breaks) == 1 and 2 <= breaks[0] <= MOST_COLUMNS
    extent = None
    if counted or learned:
        extent = yield from Values(label, x.evaluate, x.columns).extent()
    if counted and extent:
        margin = (extent.high - extent.low) / 1000
        evenly = np.linspace(extent.low, extent.high, int(breaks[0]) + 1).tolist()
        breaks = [extent.low - margin, *evenly[1:-1], extent.high + margin]
    if len(breaks) < 3:
        raise UnbendError(f"{label} needs a count of intervals from 2 up, or three or more breaks.")
    breaks = sorted(breaks)
    if twice := [a for a, b in pairwise(breaks) if a == b]:
        raise UnbendError(f"{label} has the break {twice[0]:g} twice; use fewer intervals.")
    low, high = breaks[0], breaks[-1]
    if extent and (low < extent.low or (low == extent.low and (include_lowest or not right))):
        low = -math.inf
    if extent and (high > extent.high or (high == extent.high and (include_lowest or right))):
        high = math.inf
    made = Cut(x, tuple(breaks[1:-1]), low, high, right, include_lowest)
    return made, _interval_names(breaks, right, include_lowest, dig_lab)


def _interval_names(breaks: list[float], right: bool, both_ends: bool, digits: int) -> list[str]:
    """With as many more digits as it takes to tell the breaks apart."""
    tries = (
        [f"{at + 0.0:.{shown}g}" if math.isfinite(at) else name_number(at) for at in breaks]
        for shown in range(min(max(digits, 1), 17), 18)
    )
    ends = next(ends for ends in tries if len(set(ends)) == len(ends))
    if ends[0] == "-Inf" and ends[-1] == "Inf":
        ends[-1] = " Inf"  # R pads it to the other's width.
    names = [f"({a},{b}]" if right else f"[{a},{b})" for a, b in pairwise(ends)]
    if both_ends:
        names[0], names[-1] = f"[{names[0][1:]}", f"{names[-1][:-1]}]"
    return names
