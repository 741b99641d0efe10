"""All that `fit` found, in one frozen record."""

from typing import Literal

from unbend.engine.losses import Ratio
from unbend.findings.decisions import (
    Cleaning,
    PenaltyChoice,
    ShapeChoice,
    TargetChoice,
    TransformChoice,
    YesNo,
)
from unbend.findings.forecast import Forecast
from unbend.findings.series import ManySeries
from unbend.inference.agreement import Figures
from unbend.inference.family_checks import Lift
from unbend.model.likelihood import Likelihood
from unbend.record import Record
from unbend.terms.expressions import Expression

_WORTH_SAYING = 1.15


class Scheme(Record):
    """How rows were held out. "units" are rows that share their values of `columns`."""

    kind: Literal["shuffled", "loo", "copies", "group", "time", "units"]
    folds: int
    columns: tuple[str, ...] = ()
    halved: bool = False  # Each fold was fitted to half of its training rows.


class HeldOutError(Record):
    """Of the whole procedure, pooled over the held-out rows, in the target's own units.

    For a yes/no target the ratios are of log losses, and the baseline is logistic. Where there is
    a `loss`, they are of that. A model that predicts no mean has no RMSE.
    """

    rmse: float | None
    baseline_rmse: float | None
    mean_rmse: float | None
    r_squared: float | None  # None if the held-out rows all have the same target.
    against_baseline: Ratio
    against_mean: Ratio
    coverage: float | None  # The share of rows that their 95% prediction interval held.
    mae: float | None
    median_miss: float | None  # As a share of the actual value, where all are above 0.
    rows: int
    scheme: Scheme
    log_loss: float | None = None
    baseline_log_loss: float | None = None
    mean_log_loss: float | None = None
    auc: float | None = None
    rate: float | None = None  # The share of these rows that are a yes.
    lift: Lift | None = None
    loss: float | None = None  # The likelihood's own, where the target is judged by that.
    baseline_loss: float | None = None
    mean_loss: float | None = None
    figures: Figures | None = None
    believed: "HeldOutError | None" = None  # Without the rows that were set aside, if any were.

    @property
    def shown(self) -> "HeldOutError":
        """A mistyped value would swamp the error that the verdict gives."""
        return self.believed or self

    @property
    def score(self) -> float:
        """That of which the ratios are."""
        return self.loss or self.log_loss or self.rmse or 0.0

    def over(self, other: "HeldOutError") -> float:
        return self.shown.score / (other.shown.score or 1)

    def exceeds(self, other: "HeldOutError") -> bool:
        return self.over(other) > _WORTH_SAYING


class PartSize(Record):
    """All the terms on one column, a pair or a triple."""

    columns: tuple[str, ...]  # A part of a calendar counts as one, as in "weekday(date)".
    size: float  # The sd of what it adds to the fitted value.
    curved: bool  # Of one column: whether it bends enough, beside the noise, to say so.


class EquationTerm(Record):
    label: str
    kind: Literal["number", "levels", "absorbed"]
    # Each coefficient: its column's name or its level, its value, and the digits that it needs.
    coefficients: tuple[tuple[str, float, int], ...]
    levels: int
    size: float  # For leaving out the smallest.


class Equation(Record):
    response: str
    link: str | None  # As in "log" or "logit": the equation then gives that of the mean.
    intercept: tuple[float, int]
    terms: tuple[EquationTerm, ...]
    offset: bool
    calibrated: bool = False  # Whether the chance that it gives is then corrected.


class Length(Record):
    """The best equation of at most so many terms, against the saved model."""

    max_terms: int
    against_saved: Ratio


class MeanRule(Record):
    """Undo the equation's transform or link, times `factor`, plus `constant`, within `limits`."""

    undoes: bool  # Whether there is a transform to undo.
    factor: float
    constant: float
    limits: tuple[float, float]


class Shortness(Record):
    max_terms: int
    terms: int
    mean: MeanRule
    lengths: tuple[Length, ...]  # The shortest first.
    unlimited: Ratio | None  # Of the fit without --max-terms, unless that is a forecast.
    unlimited_is_flexible: bool


class FitSummary(Record):
    target: str
    yes_no: YesNo | None
    family: str
    link: str | None  # None for least squares.
    where: str | None
    columns: int  # Those offered, the target among them.
    rows: int
    search_rows: int
    rows_set_aside: int
    named: tuple[str, ...]  # The predictors that the formula or --keep names.
    cv: HeldOutError | None
    stricter_cv: tuple[HeldOutError, ...]
    # The one of those on which the gain over plain regression or the mean proved false.
    overruling: HeldOutError | None
    against_mean: Ratio  # From `cv` if there is one, and from the search if not.
    cleaning: tuple[Cleaning, ...]
    transforms: tuple[TransformChoice, ...]
    form: TargetChoice
    penalty: PenaltyChoice
    shape: ShapeChoice
    parts: tuple[PartSize, ...]  # The largest first.
    equation: Equation | None  # None for a flexible model.
    short: Shortness | None  # With --max-terms.
    short_cost: Length | None  # What --max-terms would give in place of a flexible model.
    forecast: Forecast | None = None
    series: ManySeries | None = None  # Of a forecast of many.
    rate: float | None = None  # The share of the searched rows that are a yes.
    calibrated: bool = False  # Whether the chances are corrected after the parts are summed.
    likelihood: Likelihood | None = None  # The model's, where it is judged by that one's loss.
    response: Expression | None = None  # With such a likelihood.
    may_be_rating: bool = False  # The target has a few whole values, and was fitted as a number.

    @property
    def transformed(self) -> list[TransformChoice]:
        """The columns with a transform or a curve, the largest part first."""
        sizes = {part.columns: part.size for part in self.parts}
        changed = (each for each in self.transforms if each.choice != "none")
        return sorted(changed, key=lambda each: -sizes.get((each.column,), 0))

    @property
    def leading(self) -> HeldOutError | None:
        """The one error that the verdict gives in units."""
        found = self.overruling or self.cv
        return found.shown if found else None

    def rise(self, other: HeldOutError) -> float:
        """Its error over the leading one."""
        assert self.leading is not None
        return other.over(self.leading)

    @property
    def worse(self) -> list[HeldOutError]:
        """The stricter errors that are high enough to be worth a sentence."""
        return [each for each in self.stricter_cv if self.rise(each) > _WORTH_SAYING]

    @property
    def simple_against_flexible(self) -> Ratio | None:
        other = self.shape.other
        if other is None or self.equation is None:
            return other
        return Ratio(1 / other.ratio, 1 / other.upper, 1 / (other.lower or 1e-300), other.std_error)
