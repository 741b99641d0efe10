"""A written model's measures of fit."""

import math
from dataclasses import replace
from operator import add
from typing import Any

import numpy as np
from scipy.special import fdtrc

from unbend.engine.build import known
from unbend.engine.estimate import Estimate, as_far_as_it_goes
from unbend.engine.random_effects import RandomFit
from unbend.engine.spec import LinearPredictor, Spec
from unbend.engine.written import WrittenFit
from unbend.inference.covariance import Covariance
from unbend.model.families import Censored, NegativeBinomial, Quantile, Tweedie
from unbend.passes.blocks import Block, Floats
from unbend.passes.moments import Moments
from unbend.passes.source import Source
from unbend.record import Record
from unbend.solvers.least_squares import cross_products
from unbend.terms.design import Design


class FTest(Record):
    statistic: float | None
    df: int
    df_residual: float
    p_value: float | None

    @classmethod
    def of(cls, statistic: float, df: int, df_residual: float) -> "FTest":
        return cls(known(statistic), df, df_residual, known(fdtrc(df, df_residual, statistic)))


class Measures(Record, kw_only=True):
    """On the scale of the response as written. None where the fit has no such thing."""

    sigma: float | None = None
    df_residual: float
    r_squared: float | None = None
    adj_r_squared: float | None = None
    mse: float | None = None
    rmse: float | None = None
    f_test: FTest | None = None  # Of the slopes; absorbed effects are not tested.
    r_squared_beyond_offset: float | None = None  # R 4.2's own counts an offset as fit.
    within_r_squared: float | None = None  # Of what absorbed effects leave.
    log_likelihood: float | None
    aic: float | None
    bic: float | None
    deviance: float
    null_deviance: float  # Of the intercept and any offset alone.
    dispersion: float | None
    theta: float | None = None  # Of a negative binomial, like the next.
    theta_std_error: float | None = None
    power: float | None = None  # Of a Tweedie.


def measures(fit: WrittenFit, covariance: Covariance | None) -> Measures:
    """Least squares needs no rows for them, unless it has an offset."""
    found = fit.estimate
    likelihood = fit.spec.likelihood
    if not likelihood.of_mean:
        return _of_distribution(fit, penalized=covariance is None)
    if found.random:
        return _with_random_effects(fit, found.random)
    deviance = found.deviance
    if likelihood.constant_curvature:
        own = _of_least_squares(fit, covariance)
        log_likelihood = math.nan
        squares = found.deviance
        null = _squares(fit.observations.sums.moments, fit.spec)
    else:
        own = {"sigma": likelihood.scale}
        squares, log_likelihood, null, total = _of_family(fit)
    if isinstance(likelihood, NegativeBinomial):  # What its fit lowers has theta's part too.
        deviance = total
        error = likelihood.theta * abs(found.own.root.item()) if found.own and covariance else None
        own |= {"theta": likelihood.theta, "theta_std_error": error}
    if isinstance(likelihood, Tweedie):
        own["power"] = likelihood.power
    if likelihood.name == "gaussian":
        spread = np.log(2 * np.pi * np.float64(squares) / fit.rows)
        log_likelihood = (fit.observations.log_weight - fit.rows * (1 + spread)) / 2
    if covariance is None or fit.uncorrected or found.first_stage:  # These are not the likeliest.
        log_likelihood = math.nan
    mse = squares / fit.observations.sums.moments.weight
    count = found.rank + likelihood.rules.dispersed + len(likelihood.parameters)
    return Measures(
        **own,
        df_residual=found.df_residual,
        mse=mse,
        rmse=math.sqrt(mse),
        log_likelihood=known(log_likelihood),
        aic=known(2 * (count - log_likelihood)),
        bic=known(np.log(fit.rows) * count - 2 * log_likelihood),
        deviance=max(deviance, 0.0),
        null_deviance=null,
        dispersion=known(found.dispersion),
    )


def _with_random_effects(fit: WrittenFit, random: RandomFit) -> Measures:
    """The errors are those left by the levels' own effects too. The likelihood is REML's."""
    found = fit.estimate
    mse = random.residual_squares / random.before.weight
    return Measures(
        sigma=math.sqrt(found.dispersion),
        df_residual=found.df_residual,
        mse=mse,
        rmse=math.sqrt(mse),
        **criteria(fit, random.restricted_deviance),
        deviance=random.residual_squares,
        null_deviance=_squares(random.before, fit.spec),
        dispersion=found.dispersion,
    )


def criteria(fit: WrittenFit, deviance: float) -> dict[str, Any]:
    """From a deviance of a model with random effects, which takes every row's weight as 1."""
    assert fit.estimate.random is not None
    deviance -= fit.observations.log_weight
    count = fit.estimate.rank + fit.estimate.random.parameters
    aic = deviance + 2 * count
    return {
        "log_likelihood": -deviance / 2,
        "aic": aic,
        "bic": deviance + count * math.log(fit.rows),
    }


def _of_distribution(fit: WrittenFit, penalized: bool) -> Measures:
    """The deviance is minus twice the log-likelihood or, of a quantile, the total pinball loss."""
    found = fit.estimate
    likelihood = fit.spec.likelihood
    source = fit.observations.source
    alone = replace(_null(fit.spec), likelihood=likelihood.restarted())
    null = as_far_as_it_goes(alone, source, None)
    deviance = found.deviance
    null_deviance = null.deviance
    log_likelihood = -deviance / 2
    if isinstance(likelihood, Quantile):  # As in `rq`, of asymmetric Laplace errors.
        deviance, null_deviance = (_total_loss(each, source) for each in (found, null))
        share = likelihood.share
        log_likelihood = fit.rows * (
            np.log(share * (1 - share) * fit.rows / np.float64(deviance)) - 1
        )
    if penalized:
        log_likelihood = math.nan
    own = len(likelihood.parameters)
    return Measures(
        sigma=likelihood.scale if isinstance(likelihood, Censored) else None,
        df_residual=found.df_left,
        log_likelihood=known(log_likelihood),
        aic=known(2 * (found.rank + own - log_likelihood)),
        bic=known(np.log(fit.rows) * (found.rank + own) - 2 * log_likelihood),
        deviance=deviance,
        null_deviance=null_deviance,
        dispersion=None,
    )


def _total_loss(found: Estimate, source: Source) -> float:
    spec = found.spec
    predictor = found.predictor

    def total(block: Block) -> float:
        losses = spec.likelihood.loss(spec.response.evaluate(block), predictor.of(spec, block))
        return float(spec.weights_or_ones(block) @ losses)

    return source.map_merge(total, add, spec.columns)


def _null(spec: Spec) -> Spec:
    design = spec.design
    return replace(spec, design=Design(design.intercept, (), (), design.offset), absorbed=())


def _squares(moments: Moments, spec: Spec) -> float:
    """Of the last column: about its mean, or about 0 with no intercept."""
    return float(cross_products(moments.select([-1]), spec.design.intercept)[0, 0])


def _of_least_squares(fit: WrittenFit, covariance: Covariance | None) -> dict[str, Any]:
    found = fit.estimate
    spec = fit.spec
    solution = fit.estimate.solution
    rss = np.float64(found.deviance)
    df = np.float64(found.df_residual)
    explained = _squares(found.moments, spec) - rss
    f_test = None
    tested = np.float64(solution.effects @ solution.effects)
    if covariance is not None and not spec.instruments:
        explained = tested
    offset_counts = bool(spec.design.offset) and not (spec.absorbed or spec.instruments)
    own = explained / (explained + rss)
    if covariance is not None and (count := len(solution.effects)):
        if offset_counts:
            fitted = fit.observations.source.map_merge(
                lambda b: Moments.of(found.fitted(b)[:, None], spec.weights_of(b)),
                Moments.merge,
                spec.columns,
            )
            explained = tested = np.float64(_squares(fitted, spec))
        chi_squared = float(tested / (rss / df))
        if covariance.blind is not None:
            chi_squared = np.nan
        elif fit.request.errors != "classical" and df:
            slopes = np.eye(covariance.factor.shape[1])[:, -count:]
            chi_squared = covariance.wald(slopes, solution.effects)
        f_test = FTest.of(chi_squared / count, count, covariance.df)
    if spec.absorbed:
        explained = _squares(fit.observations.sums.moments, spec) - rss
    unexplained = rss / (explained + rss)
    adjusted = 1 - unexplained * (fit.rows - spec.design.intercept) / df if df > 0 else np.nan
    return {
        "sigma": known(math.sqrt(found.dispersion)),
        "r_squared": known(explained / (explained + rss)),
        "adj_r_squared": known(adjusted),
        "f_test": f_test,
        "r_squared_beyond_offset": known(own) if offset_counts else None,
        "within_r_squared": known(own) if spec.absorbed else None,
    }


def _of_family(fit: WrittenFit) -> tuple[float, float, float, float]:
    """The sum of squared errors, the log-likelihood, the null deviance, and the deviance."""
    found = fit.estimate
    spec = fit.spec
    source = fit.observations.source
    moments = fit.observations.sums.moments
    design = spec.design
    likelihood = spec.likelihood
    # As in R, the null deviance is at the whole model's theta.
    null = replace(_null(spec), likelihood=likelihood.replace(settled=not likelihood.rules.robust))
    level = 0.0
    if design.intercept and (design.offset or likelihood.rules.robust):
        level = as_far_as_it_goes(null, source, None).solution.intercept
    elif design.intercept:
        level = float(likelihood.link.apply(moments.mean[-1:])[0])
    flat = LinearPredictor(level, np.zeros(0))
    predictor = found.predictor
    trials = fit.observations.rule.frames[0].trials
    spread = found.deviance / moments.weight

    def sums(block: Block) -> Floats:
        y = spec.response.evaluate(block)
        weights = spec.weights_or_ones(block)
        mean = likelihood.mean(predictor.of(spec, block))
        sizes = trials.evaluate(block) if trials else weights
        density = likelihood.rules.density
        log_likelihood = density(y, mean, weights, sizes, spread).sum() if density else np.nan
        null_losses = likelihood.weighted_loss(y, likelihood.mean(flat.of(null, block)), weights)
        deviance = weights @ likelihood.loss(y, mean)
        return np.array([weights @ (y - mean) ** 2, log_likelihood, null_losses.sum(), deviance])

    return tuple(source.map_merge(sums, add, spec.columns).tolist())
