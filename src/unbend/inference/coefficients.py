"""The table of coefficients, for `lm` and `fit` alike."""

from collections.abc import Sequence
from itertools import pairwise

import msgspec
import numpy as np
from scipy.special import stdtr

from unbend.engine.build import known
from unbend.engine.estimate import Estimate
from unbend.engine.spec import Spec
from unbend.inference.covariance import Covariance
from unbend.model.families import Censored, Ordinal
from unbend.options import PenaltyKind
from unbend.passes.blocks import Floats, Mask
from unbend.record import Record
from unbend.terms.design import INTERCEPT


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
    df: float | None = None  # Of a t test.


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
    slopes = np.where(solution.aliased, np.nan, solution.slopes)
    estimates = np.where(infinite, np.nan, np.append(solution.intercept, slopes))
    standardized = np.full(len(estimates), np.nan)
    if spec.likelihood.linear:
        spreads = estimate.plain_moments.sd
        standardized = np.append(np.nan, slopes * spreads[:-1] / spreads[-1])
    names = INTERCEPT, *spec.design.names
    along = covariance.factor if covariance else None
    every = _tested(names, estimates, along, covariance, level, standardized)
    return every[not lists_intercept(spec) :]


def lists_intercept(spec: Spec) -> bool:
    """Fixed effects take its place, and so do thresholds."""
    replaced = spec.fixed_effects or isinstance(spec.likelihood, Ordinal)
    return spec.design.intercept and not replaced


def own_coefficients(
    estimate: Estimate, covariance: Covariance | None, level: float = 0.95
) -> tuple[Coefficient, ...]:
    """As R gives them: the thresholds between ordered levels, or the log of a censored scale."""
    likelihood = estimate.spec.likelihood
    along = None
    if isinstance(likelihood, Censored):
        names = ["Log(scale)"]
        estimates = likelihood.parameters
        along = covariance.own if covariance else None
    elif isinstance(likelihood, Ordinal):
        names = [f"{below}|{above}" for below, above in pairwise(likelihood.levels)]
        estimates = np.subtract(likelihood.cuts, estimate.solution.intercept)
        if covariance:
            along = np.tile(-covariance.factor[0], (len(names), 1))
            along[:-1] += 0 if covariance.own is None else covariance.own
    else:
        return ()
    return _tested(names, estimates, along, covariance, level, np.full(len(names), np.nan))


def _tested(
    names: Sequence[str],
    estimates: Floats,
    along: Floats | None,
    covariance: Covariance | None,
    level: float,
    standardized: Floats,
) -> tuple[Coefficient, ...]:
    errors = p_values = reach = statistics = df = np.full(len(estimates), np.nan)
    if covariance is not None and along is not None:
        errors = np.where(np.isnan(estimates), np.nan, covariance.errors(along))
        statistics = estimates / errors
        df = np.where(np.isnan(estimates), np.nan, covariance.df_of(along))
        p_values = 2 * stdtr(df, -np.abs(statistics))
        reach = covariance.multiples(along, level) * errors
    columns = estimates, errors, statistics, p_values, estimates - reach, estimates + reach
    rows = np.column_stack([*columns, standardized, np.where(df < np.inf, df, np.nan)]).tolist()
    return tuple(Coefficient(name, *map(known, row)) for name, row in zip(names, rows, strict=True))
