"""Two-stage least squares, from the cross-products of the terms and the instruments together."""

from dataclasses import dataclass, replace

import numpy as np

from unbend.engine.absorb import Absorption
from unbend.engine.spec import Spec
from unbend.errors import UnbendError
from unbend.passes.blocks import Floats, Ints
from unbend.passes.moments import Moments
from unbend.solvers.least_squares import Solution, cross_products, independent_columns, solve
from unbend.tables.wording import counted, listed

_LEAST_SHARE = 1e-12  # Of an endogenous column's variance, that the instruments must reach.


@dataclass(frozen=True)
class FirstStage:
    """Its columns are those of the whole design, and then the response."""

    moments: Moments  # After absorbing.
    absorption: Absorption | None
    exogenous: Ints  # The independent terms that need no instrument, and then the instruments.
    excluded: int  # How many of those are instruments.
    projection: Floats  # (columns, terms): what the exogenous columns make of each term.


def two_stage(
    spec: Spec, moments: Moments, absorption: Absorption | None
) -> tuple[Solution, FirstStage]:
    assert spec.instruments is not None
    intercept = spec.design.intercept
    width = spec.design.width
    cross = cross_products(moments, intercept)
    own = moments.select([*range(width), -1])
    usable = independent_columns(own, intercept, np.arange(width))[0]
    endogenous = np.intersect1d(usable, spec.instruments.endogenous)
    offered = np.setdiff1d(np.arange(len(cross) - 1), spec.instruments.endogenous)
    exogenous, root = independent_columns(moments, intercept, offered)
    excluded = int(np.count_nonzero(exogenous >= width))
    _require_enough(spec, endogenous, exogenous, excluded)
    projection = np.eye(len(cross) - 1, width)
    projection[:, endogenous] = 0
    projection[np.ix_(exogenous, endogenous)] = root @ root.T @ cross[np.ix_(exogenous, endogenous)]
    mixes = np.pad(projection, (0, 1))
    mixes[-1, -1] = 1
    second = solve(moments.mixed(mixes), intercept, usable)
    reached = second.root.diagonal() ** -2 / cross.diagonal()[second.kept]
    if len(second.kept) < len(usable) or reached.min(initial=1) < _LEAST_SHARE:
        names = listed([spec.design.names[j] for j in endogenous])
        raise UnbendError(
            f"Beyond the other terms, the instruments do not move {names}"
            f"{' separately' * (len(endogenous) > 1)}, so nothing can be estimated. Find another"
            " instrument."
        )
    # The residuals are those of the terms themselves, not of their projections.
    solution = Solution.of(own, second.slopes, usable, second.root, second.df, intercept=intercept)
    first = FirstStage(moments, absorption, exogenous, excluded, projection)
    return replace(solution, effects=second.effects), first


def _require_enough(spec: Spec, endogenous: Ints, exogenous: Ints, excluded: int) -> None:
    names = spec.whole_design.names
    others = "the other terms" + " and the absorbed effects" * bool(spec.absorbed)
    if not len(endogenous):
        raise UnbendError(
            f"Each endogenous term is constant, or {others} determine it. Leave out the repeat."
        )
    if excluded >= len(endogenous):
        return
    lost = [names[j] for j in range(spec.design.width, len(names)) if j not in exogenous]
    why = f" {listed(lost)} add{'s' * (len(lost) == 1)} nothing to {others}." if lost else ""
    raise UnbendError(
        f"Too few instruments: {excluded} for {counted(len(endogenous), 'endogenous column')}"
        f" ({listed([names[j] for j in endogenous])}).{why} Each needs one that is not also a term"
        " of the model."
    )
