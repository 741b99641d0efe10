"""What the report of `fit` draws, beyond the summary. Arrays are of the search's sample."""

from typing import NamedTuple

import numpy as np

from unbend.findings.decisions import Alternative, ScalingError
from unbend.findings.forecast import ForecastCurves
from unbend.inference.agreement import Agreement
from unbend.inference.coefficients import Coefficient
from unbend.inference.family_checks import ChanceGroups
from unbend.passes.blocks import Floats, Ints
from unbend.solvers.tuning import Tuning


class Transformed(NamedTuple):
    """A column before and after a transform, on the same rows."""

    column: str
    term: str
    before: Floats
    after: Floats


class PenaltyPaths(NamedTuple):
    """Of the model's lines and levels, on z-scores and on the scale of the response."""

    terms: tuple[str, ...]
    spreads: Floats
    by_kind: dict[str, Tuning]


class GridSide(NamedTuple):
    """Its bins are `levels`, single `values`, or the bands between `edges`."""

    column: str
    kind: str  # "number", "category", "date", or a part of the calendar.
    levels: tuple[str, ...] = ()
    values: tuple[float, ...] = ()
    edges: tuple[float, ...] = ()
    partial: bool = False  # Rarer levels are not shown.

    @property
    def size(self) -> int:
        return len(self.levels or self.values or self.edges[1:])


class PartGrid(NamedTuple):
    """What a part adds to the mean prediction, in the target's own units."""

    sides: tuple[GridSide, ...]
    values: Floats  # By cell; NaN where no row lies.
    rows: Ints  # In each cell.

    @property
    def size(self) -> float:
        """The root mean square of what a row's cell adds."""
        return float(np.sqrt(np.nansum(self.rows * self.values**2) / max(self.rows.sum(), 1)))

    @property
    def peak(self) -> float:
        return float(np.abs(np.nan_to_num(self.values)).max())


class FitEvidence(NamedTuple):
    target: Transformed  # As it is on both sides, if it was not transformed.
    numbers: dict[str, Transformed]  # Likewise, by column.
    transforms_tried: dict[str, tuple[Alternative, ...]]
    scalings: tuple[ScalingError, ...]
    paths: PenaltyPaths | None
    coefficients: tuple[Coefficient, ...]
    actual: Floats
    predicted: Floats  # Held out, unless nothing was.
    forecast: ForecastCurves | None
    chances: ChanceGroups | None
    grids: tuple[PartGrid, ...]  # The largest first.
    gridded: int  # How many parts could have one.
    agreement: Agreement | None = None  # Of the same rows as `predicted`.
