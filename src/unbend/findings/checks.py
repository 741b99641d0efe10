"""What each measurement of the residuals comes to, and what is left to do about it.

A fault is flagged only if it is beyond chance, given how many tests were made; large enough to
matter, since with enough rows every test rejects; and not already allowed for.
"""

from functools import partial
from typing import Literal

import msgspec

from unbend.inference.assumptions import Autocorrelation, Curvature, Normality, UnequalVariance
from unbend.inference.collinearity import LARGE_VIF, Aliasing, Collinearity
from unbend.inference.diagnostics import Diagnosis, Measurement
from unbend.inference.family_checks import (
    OVERDISPERSED,
    ExcessZeros,
    Miscalibration,
    Overdispersion,
)
from unbend.inference.residual_sample import ResidualTest
from unbend.inference.unusual_rows import LARGE_COOKS, Influence, Outliers
from unbend.terms.expressions import Column

SIGNIFICANT = 0.05  # For all of a model's tests together.
_RARE_INFLUENCE = 0.025  # On top of that; a large distance is also needed, so it is seldom spent.
_LEAST_CLUSTERS = 10
_LEAST_GAIN = 0.01
_LEAST_RATIO = 1.2  # Of spreads.
_MOST_W = 0.99
_LEAST_CORRELATION = 0.1
_LEAST_GAP = 0.02  # Between two shares of the rows.

# What allows for a fault already.
Allowance = Literal[
    "search", "held_out_errors", "robust_errors", "clusters", "hac", "folds", "huber", "penalty",
    "limits", "long_tail", "dispersion",
]  # fmt: skip
Remedy = Literal[
    "add_square", "spline", "interaction", "free_the_search", "use_robust_errors", "use_weights",
    "use_binomial", "transform", "use_fit", "use_hac", "use_hac_or_cluster", "use_cluster",
    "hold_out_apart", "use_quasi", "model_zeros", "other_link", "only_rank", "drop_redundant",
    "combine", "check_values", "refit_without", "merge_levels",
]  # fmt: skip


class Check(msgspec.Struct, frozen=True):
    measured: Measurement
    tests: int  # How many shared the chance of a false alarm.
    penalized: bool  # Whether the model was.
    outcome: Literal["unclear", "slight", "allowed_for", "flagged"]
    allowance: Allowance | None = None
    remedy: Remedy | None = None
    rows: tuple[str, ...] = ()  # At fault, as in "line 26".


def judge(diagnosis: Diagnosis) -> tuple[Check, ...]:
    tests = sum(isinstance(each, ResidualTest) for each in diagnosis.measured)
    return tuple(_judged(each, diagnosis, max(tests, 1)) for each in diagnosis.measured)


def _judged(measured: Measurement, diagnosis: Diagnosis, tests: int) -> Check:
    setting = diagnosis.setting
    check = partial(Check, measured, tests, setting.shrunk)
    if isinstance(measured, Influence):
        # The p-value assumes normal errors of one size; without them, ask for a larger distance.
        normal = setting.classical and diagnosis.spec.family.linear and not diagnosis.two_valued
        large = measured.statistic > LARGE_COOKS * (1 if normal else 2)
        if large and measured.p_value < _RARE_INFLUENCE:
            return check("flagged", remedy="refit_without", rows=measured.places)
        # A row alone in an absorbed level has no say in the slopes; a search shrinks its levels.
        if measured.alone and setting.written and not diagnosis.spec.absorbed:
            return check("flagged", remedy="merge_levels", rows=measured.alone)
        return check("unclear" if measured.statistic > LARGE_COOKS else "slight")
    level = SIGNIFICANT / tests
    if isinstance(measured, ResidualTest) and not measured.p_value < level:
        return check("unclear")
    if not _matters(measured):
        return check("slight")
    rows: tuple[str, ...] = ()
    if isinstance(measured, Outliers):
        rows = measured.places[: sum(p < level for p in measured.p_values)]
        if not setting.classical and measured.p_apart < level:
            rows = rows[: measured.apart]
    if allowance := _allowance(measured, diagnosis, level):
        return check("allowed_for", allowance, rows=rows)
    return check("flagged", remedy=_remedy(measured, diagnosis), rows=rows)


def _matters(measured: Measurement) -> bool:
    match measured:
        case Curvature():
            return measured.gain >= _LEAST_GAIN
        case UnequalVariance():
            return measured.wider >= _LEAST_RATIO or measured.gain >= _LEAST_GAIN
        case Normality():
            return measured.statistic < _MOST_W
        case Autocorrelation():
            return abs(measured.correlation) >= _LEAST_CORRELATION
        case Overdispersion():
            return measured.statistic >= OVERDISPERSED
        case ExcessZeros():
            return measured.seen >= measured.expected + _LEAST_GAP
        case Miscalibration():
            return measured.mean_gap >= _LEAST_GAP
        case Collinearity():
            return measured.statistic >= LARGE_VIF and bool(measured.partners)
    return True


def _allowance(measured: Measurement, diagnosis: Diagnosis, level: float) -> Allowance | None:
    setting = diagnosis.setting
    huber = diagnosis.spec.family.rules.robust
    apart = setting.tested_apart or bool(setting.folds.time or setting.folds.group)
    match measured:
        case Curvature() if not (setting.written or setting.straightened_by):
            return "search"
        case UnequalVariance() | Normality() if not setting.written:
            return "held_out_errors"
        case Normality() | Outliers() if huber:
            return "huber"
        case UnequalVariance() | Normality() | Overdispersion() | ExcessZeros() if (
            not setting.classical
        ):
            return "robust_errors"
        case ExcessZeros() if measured.seen < measured.if_dispersed:
            return "dispersion"
        case Outliers() if not setting.classical and measured.p_apart >= level:
            return "long_tail"
        case Autocorrelation() if setting.clustered or setting.errors == "hac":
            return "clusters" if setting.clustered else "hac"
        case Autocorrelation() if apart and (setting.shrunk or not setting.written):
            return "folds"
        case Collinearity() if setting.shrunk or not setting.written:
            return "penalty" if setting.written else "limits"
    return None


def _remedy(measured: Measurement, diagnosis: Diagnosis) -> Remedy:
    setting = diagnosis.setting
    spec = diagnosis.spec
    match measured:
        case Curvature() if not setting.written:
            return "free_the_search"
        case Curvature(term=None) if diagnosis.two_valued and spec.family.linear:
            return "use_binomial"
        case Curvature():
            if measured.bare:
                return "add_square"
            return "spline" if measured.term else "interaction"
        case UnequalVariance():
            return "use_weights" if setting.shrunk else "use_robust_errors"
        case Normality():
            skewed = measured.skewness > 0.5 and isinstance(spec.response, Column)
            return "transform" if skewed and diagnosis.plotted.actual.min() > 0 else "use_fit"
        case Autocorrelation() if setting.shrunk or not setting.written:
            return "hold_out_apart"
        case Autocorrelation() if setting.folds.time:
            return "use_hac"
        case Autocorrelation():
            many = spec.absorbed and len(spec.absorbed[0].levels) >= _LEAST_CLUSTERS
            return "use_cluster" if many or setting.folds.group else "use_hac_or_cluster"
        case Overdispersion():
            return "use_quasi"
        case ExcessZeros():
            return "model_zeros"
        case Miscalibration():
            return "other_link" if setting.written else "only_rank"
        case Aliasing():
            return "drop_redundant"
        case Collinearity():
            return "combine"
    return "check_values"
