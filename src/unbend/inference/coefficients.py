"""The table of coefficients, for `lm` and `fit` alike."""

import msgspec
import numpy as np
from scipy.special import stdtr

from unbend.engine.build import known
from unbend.engine.estimate import Estimate
from unbend.inference.covariance import Covariance
from unbend.options import PenaltyKind
from unbend.passes.blocks import Mask
from unbend.record import Record

INTERCEPT = "(Intercept)"


class Coefficient(Record):
    """None where no value exists. `standardized` is in standard deviations of both sides."""

    term: str
    estimate: float | None
    std_error: float | None
    statistic: float | None
    p_value: float | None
    lower: float | None
    upper: float | None
    standardized: float | None


class Penalized(Record):
    kind: PenaltyKind
    lambda_: float | None = msgspec.field(name="lambda")  # None without one λ for all terms.
    df: float


def coefficients(
    estimate: Estimate,
    covariance: Covariance | None,
    level: float = 0.95,
    infinite: Mask | bool = False,
) -> tuple[Coefficient, ...]:
    """Absorbed effects are not listed, and fixed ones take the intercept with them."""
    spec = estimate.spec
    solution = estimate.solution
    absorption = estimate.absorption
    slopes = np.where(solution.aliased, np.nan, solution.slopes)
    estimates = np.where(infinite, np.nan, np.append(solution.intercept, slopes))
    errors = p_values = reach = statistics = standardized = np.full(len(estimates), np.nan)
    if covariance is not None:
        errors = np.where(np.isnan(estimates), np.nan, covariance.errors(covariance.factor))
        statistics = estimates / errors
        p_values = 2 * stdtr(covariance.df, -np.abs(statistics))
        reach = covariance.multiple(level) * errors
    if spec.likelihood.linear:
        spreads = (absorption.before if absorption else estimate.moments).sd
        standardized = np.append(np.nan, slopes * spreads[:-1] / spreads[-1])
    columns = estimates, errors, statistics, p_values, estimates - reach, estimates + reach
    rows = np.column_stack([*columns, standardized]).tolist()
    names = INTERCEPT, *spec.design.names
    every = [Coefficient(name, *map(known, row)) for name, row in zip(names, rows, strict=True)]
    return tuple(every[spec.fixed_effects or not spec.design.intercept :])
