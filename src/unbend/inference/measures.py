"""A written model's measures of fit."""

import math
from dataclasses import replace
from functools import partial
from operator import add
from typing import Any

import msgspec
import numpy as np
from scipy.special import fdtrc

from unbend.engine.build import known
from unbend.engine.estimate import as_far_as_it_goes
from unbend.engine.spec import LinearPredictor, Spec
from unbend.engine.written import WrittenFit
from unbend.inference.covariance import Covariance
from unbend.passes.blocks import Block, Floats
from unbend.passes.moments import Moments
from unbend.solvers.least_squares import cross_products
from unbend.terms.design import Design
from unbend.terms.expressions import Expression


class FTest(msgspec.Struct, frozen=True):
    statistic: float | None
    df: int
    df_residual: float
    p_value: float | None

    @classmethod
    def of(cls, statistic: float, df: int, df_residual: float) -> "FTest":
        return cls(known(statistic), df, df_residual, known(fdtrc(df, df_residual, statistic)))


class Measures(msgspec.Struct, frozen=True, kw_only=True):
    """On the scale of the response as written. None where the fit has no such thing."""

    sigma: float | None = None
    df_residual: float
    r_squared: float | None = None
    adj_r_squared: float | None = None
    mse: float
    rmse: float
    f_test: FTest | None = None  # Of the slopes; absorbed effects are not tested.
    r_squared_beyond_offset: float | None = None  # R 4.2's own counts an offset as fit.
    within_r_squared: float | None = None  # Of what absorbed effects leave.
    log_likelihood: float | None
    aic: float | None
    bic: float | None
    deviance: float
    null_deviance: float  # Of the intercept and any offset alone.
    dispersion: float | None


def measures(fit: WrittenFit, covariance: Covariance | None) -> Measures:
    """Least squares needs no rows for them, unless it has an offset."""
    found, family = fit.estimate, fit.spec.family
    if family.constant_weights:
        own, likelihood = _of_least_squares(fit, covariance), math.nan
        squares, null = found.deviance, _squares(fit.observations.sums.moments, fit.spec)
    else:
        own = {"sigma": family.scale}
        squares, likelihood, null = _of_family(fit)
    if family.name == "gaussian":
        spread = np.log(2 * np.pi * np.float64(squares) / fit.rows)
        likelihood = (fit.observations.log_weight - fit.rows * (1 + spread)) / 2
    likelihood = math.nan if covariance is None else likelihood
    mse, count = squares / fit.observations.sums.moments.weight, found.rank + family.rules.dispersed
    return Measures(
        **own,
        df_residual=found.df_residual,
        mse=mse,
        rmse=math.sqrt(mse),
        log_likelihood=known(likelihood),
        aic=known(2 * (count - likelihood)),
        bic=known(np.log(fit.rows) * count - 2 * likelihood),
        deviance=max(found.deviance, 0.0),
        null_deviance=null,
        dispersion=known(found.dispersion),
    )


def _squares(moments: Moments, spec: Spec) -> float:
    """Of the last column: about its mean, or about 0 with no intercept."""
    return float(cross_products(moments.select([-1]), spec.design.intercept)[0, 0])


def _of_least_squares(fit: WrittenFit, covariance: Covariance | None) -> dict[str, Any]:
    found, spec, solution = fit.estimate, fit.spec, fit.estimate.solution
    rss, df = np.float64(found.deviance), np.float64(found.df_residual)
    explained, f_test = _squares(found.moments, spec) - rss, None
    if covariance is not None:
        explained = np.float64(solution.effects @ solution.effects)
    own = explained / (explained + rss)
    if covariance is not None and (count := len(solution.effects)):
        if spec.design.offset and not spec.absorbed:
            summarize = partial(_fitted_moments, spec, found.predictor)
            fitted = fit.observations.source.map_merge(summarize, Moments.merge, spec.columns)
            explained = np.float64(_squares(fitted, spec))
        robust = fit.request.errors != "classical" and df
        statistic = covariance.wald(solution.effects) if robust else explained / count / (rss / df)
        f_test = FTest.of(statistic, count, covariance.df)
    if spec.absorbed:
        explained = _squares(fit.observations.sums.moments, spec) - rss
    unexplained = rss / (explained + rss)
    adjusted = 1 - unexplained * (fit.rows - spec.design.intercept) / df if df > 0 else np.nan
    return {
        "sigma": known(math.sqrt(found.dispersion)),
        "r_squared": known(explained / (explained + rss)),
        "adj_r_squared": known(adjusted),
        "f_test": f_test,
        "r_squared_beyond_offset": known(own) if spec.design.offset and not spec.absorbed else None,
        "within_r_squared": known(own) if spec.absorbed else None,
    }


def _fitted_moments(spec: Spec, predictor: LinearPredictor, block: Block) -> Moments:
    return Moments.of(predictor.of(spec, block)[:, None], spec.weights_of(block))


def _of_family(fit: WrittenFit) -> tuple[float, float, float]:
    """The sum of squared errors, the log-likelihood, and the null deviance."""
    found, spec, source = fit.estimate, fit.spec, fit.observations.source
    moments, design = fit.observations.sums.moments, spec.design
    null = replace(spec, design=Design(design.intercept, (), (), design.offset), absorbed=())
    level = 0.0
    if design.intercept and (design.offset or spec.family.rules.robust):
        level = as_far_as_it_goes(null, source, None).solution.intercept
    elif design.intercept:
        level = float(spec.family.link.apply(moments.mean[-1:])[0])
    trials, spread = fit.observations.rule.frames[0].trials, found.deviance / moments.weight
    flat = LinearPredictor(level, np.zeros(0))
    summarize = partial(_family_sums, spec, found.predictor, null, flat, trials, spread)
    return tuple(source.map_merge(summarize, add, spec.columns).tolist())


def _family_sums(
    spec: Spec,
    predictor: LinearPredictor,
    null: Spec,
    flat: LinearPredictor,
    trials: Expression | None,
    spread: float,
    block: Block,
) -> Floats:
    family, y, weights = spec.family, spec.response.evaluate(block), spec.weights_or_ones(block)
    mean, density = family.mean(predictor.of(spec, block)), family.rules.density
    sizes = trials.evaluate(block) if trials else weights
    likelihood = density(y, mean, weights, sizes, spread).sum() if density else np.nan
    null_losses = family.weighted_loss(y, family.mean(flat.of(null, block)), weights)
    return np.array([weights @ (y - mean) ** 2, likelihood, null_losses.sum()])
