"""A written model's table of coefficients and its measures of fit."""

import math

import msgspec
import numpy as np
from scipy.special import fdtrc, stdtr

from unbend.fitting.build import known
from unbend.inference.coefficients import INTERCEPT, Coefficient, Penalized
from unbend.inference.covariance import Covariance
from unbend.inference.linear_fit import LinearFit
from unbend.passes.blocks import Block
from unbend.passes.moments import Moments
from unbend.solvers.least_squares import Solution, cross_products

__all__ = ["INTERCEPT", "Coefficient", "Penalized", "known"]


class FTest(msgspec.Struct, frozen=True):
    statistic: float | None
    df: int
    df_residual: float
    p_value: float | None

    @classmethod
    def of(cls, statistic: float, df: int, df_residual: float) -> "FTest":
        return cls(known(statistic), df, df_residual, known(fdtrc(df, df_residual, statistic)))


class Measures(msgspec.Struct, frozen=True):
    """On the scale of the response as written."""

    sigma: float | None
    df_residual: float
    r_squared: float | None
    adj_r_squared: float | None
    mse: float
    rmse: float
    f_test: FTest | None
    r_squared_beyond_offset: float | None  # R 4.2's own counts an offset as part of the fit.
    log_likelihood: float | None
    aic: float | None
    bic: float | None


def coefficients(fit: LinearFit, covariance: Covariance | None) -> tuple[Coefficient, ...]:
    design, spreads = fit.equation.design, fit.observations.moments.sd
    slopes = np.where(fit.aliased, np.nan, fit.equation.slopes)
    estimates = np.append(fit.method.intercept, slopes)
    errors = p_values = reach = statistics = np.full(len(estimates), np.nan)
    if covariance is not None:
        errors = np.where(np.isnan(estimates), np.nan, covariance.errors())
        statistics = estimates / errors
        p_values = 2 * stdtr(covariance.df, -np.abs(statistics))
        reach = covariance.multiple(fit.request.level) * errors
    standardized = np.append(np.nan, slopes * spreads[:-1] / spreads[-1])
    columns = estimates, errors, statistics, p_values, estimates - reach, estimates + reach
    rows = np.column_stack([*columns, standardized]).tolist()
    names = INTERCEPT, *design.names
    every = [Coefficient(name, *map(known, row)) for name, row in zip(names, rows, strict=True)]
    return tuple(every[not design.intercept :])


def measures(fit: LinearFit, covariance: Covariance | None) -> Measures:
    design, method, rows = fit.equation.design, fit.method, fit.rows
    rss, df = np.float64(method.rss), np.float64(fit.df_residual)
    explained, f_test, likelihood = fit.total_squares - method.rss, None, np.nan
    if isinstance(method, Solution):
        explained = float(method.effects @ method.effects)
    beyond_offset = explained / (explained + rss) if design.offset else np.nan
    if isinstance(method, Solution) and covariance is not None:
        if count := len(method.effects):
            explained = _fitted_squares(fit) if design.offset else explained
            robust = fit.request.errors != "classical" and df
            statistic = (
                covariance.wald(method.effects) if robust else explained / count / (rss / df)
            )
            f_test = FTest.of(statistic, count, covariance.df)
        spread = np.log(2 * np.pi * rss / rows)
        likelihood = (fit.observations.log_weight - rows * (1 + spread)) / 2
    unexplained = rss / (explained + rss)
    mse = float(rss / fit.observations.moments.weight)
    adjusted = 1 - unexplained * (rows - design.intercept) / df if df > 0 else np.nan
    return Measures(
        sigma=known(fit.sigma),
        df_residual=fit.df_residual,
        r_squared=known(explained / (explained + rss)),
        adj_r_squared=known(adjusted),
        mse=mse,
        rmse=math.sqrt(mse),
        f_test=f_test,
        r_squared_beyond_offset=known(beyond_offset),
        log_likelihood=known(likelihood),
        aic=known(2 * (fit.rank + 1 - likelihood)),
        bic=known(np.log(rows) * (fit.rank + 1) - 2 * likelihood),
    )


def _fitted_squares(fit: LinearFit) -> float:
    equation, layout = fit.equation, fit.observations.layout

    def summarize(block: Block) -> Moments:
        return Moments.of(equation.fitted(block)[:, None], layout.weights_of(block))

    moments = fit.observations.source.map_merge(summarize, Moments.merge, equation.names)
    return float(cross_products(moments, equation.design.intercept)[0, 0])
