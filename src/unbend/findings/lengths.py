"""What a short equation gives, and what it gives up. Ratios are to the saved model's error."""

from unbend.engine.losses import Ratio
from unbend.findings.fact import Fact


class Length(Fact):
    """The best equation of at most so many terms."""

    max_terms: int
    against_saved: Ratio


class MeanRule(Fact):
    """Undo the equation's transform or link, times `factor`, plus `constant`, within `limits`."""

    undoes: bool  # Whether there is a transform to undo.
    factor: float
    constant: float
    limits: tuple[float, float]
    reached: tuple[bool, bool]  # Whether the terms can pass each, within their training values.


class Shortness(Fact):
    max_terms: int
    terms: int
    mean: MeanRule
    lengths: tuple[Length, ...]  # The shortest first.
    unlimited: Ratio | None  # Of the fit without --max-terms, unless that is a forecast.
    unlimited_is_flexible: bool
