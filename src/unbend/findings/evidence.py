"""What the report of `fit` draws, beyond the summary. Arrays are of the search's sample."""

from dataclasses import dataclass

from unbend.findings.decisions import Alternative, ScalingError
from unbend.findings.forecast import ForecastCurves
from unbend.inference.coefficients import Coefficient
from unbend.passes.blocks import Floats
from unbend.solvers.tuning import Tuning


@dataclass(frozen=True)
class Transformed:
    column: str
    term: str
    before: Floats
    after: Floats


@dataclass(frozen=True)
class PenaltyPaths:
    """Of the model's lines and levels, on z-scores and on the scale of the response."""

    terms: tuple[str, ...]
    spreads: Floats
    by_kind: dict[str, Tuning]


@dataclass(frozen=True)
class FitEvidence:
    target: Transformed  # As it is on both sides, if it was not transformed.
    numbers: dict[str, Transformed]  # Likewise, by column.
    transforms_tried: dict[str, tuple[Alternative, ...]]
    scalings: tuple[ScalingError, ...]
    paths: PenaltyPaths | None
    coefficients: tuple[Coefficient, ...]
    actual: Floats
    predicted: Floats  # Held out, unless nothing was.
    forecast: ForecastCurves | None
