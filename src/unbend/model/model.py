"""The model: everything needed to predict, and nothing that grows with the training rows."""

import msgspec

from unbend.model.calibrated import Calibrated
from unbend.model.classical import Classical
from unbend.tables.table import ColumnReading
from unbend.terms.design import Design
from unbend.terms.expressions import Expression

FORMAT_VERSION = 1


class Leverage(msgspec.Struct, frozen=True):
    """A fitted value's variance over σ²: base + |(x - centre)[columns] @ root|²."""

    base: float
    columns: tuple[int, ...]
    centre: tuple[float, ...]
    root: tuple[tuple[float, ...], ...]


class Model(msgspec.Struct, frozen=True, kw_only=True):
    format_version: int = FORMAT_VERSION
    formula: str
    rows: int
    readings: tuple[ColumnReading, ...]  # Of the predictors, the target and the weights.
    target: Expression  # What `prediction` estimates and `residual` is measured from.
    weights: str | None
    design: Design
    intercept: float
    coefficients: tuple[float | None, ...]  # By `design.names`; None where aliased.
    ranges: dict[str, tuple[float, float]]  # Of each numeric predictor in training, for flags.
    leverage: Leverage
    outcome: Classical | Calibrated  # From a fitted value to the target's units.
    approximate: bool  # Intervals follow a penalty or a search.
