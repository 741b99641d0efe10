"""Counts, claims, ratings, times and a quantile. Each answer is the slopes, then their errors."""

import numpy as np

from benchmarks.speed.work import timed
from benchmarks.speed.work.data import as_table, linear
from benchmarks.speed.work.in_r import in_r

_SLOPES = 20
_THETA = 2.0
_POWER = 1.5
_SHARE = 0.9


def outcomes(rows: int, kind: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The predictors, the target, and whether it is exact and not cut off."""
    x, signal = linear(rows, _SLOPES)
    random = np.random.default_rng(1)
    eta = x @ np.linspace(0.1, -0.15, _SLOPES)
    exact = np.ones(rows)
    match kind:
        case "negbin":
            return x, 1.0 * random.poisson(random.gamma(_THETA, np.exp(1 + eta) / _THETA)), exact
        case "tweedie":
            return x, random.gamma(random.poisson(np.exp(eta / 2)), np.exp(eta / 2)), exact
        case "ordinal":
            return x, 1.0 + np.digitize(random.logistic(2 * eta), [-2, -0.5, 0.5, 2]), exact
        case "gaussian":
            return x, np.maximum(signal, 0), 1.0 * (signal > 0)
        case "quantile":
            return x, signal + np.exp(eta / 2) * random.exponential(size=rows), exact
    noise = random.weibull(1.5, rows) if kind == "weibull" else random.lognormal(0, 0.7, rows)
    ends = np.exp(3 + eta) * noise
    leaves = random.exponential(40, rows)
    return x, np.minimum(ends, leaves), 1.0 * (ends < leaves)


def unbend_lm(rows: int, kind: str):
    from unbend import lm

    x, y, exact = outcomes(rows, kind)
    table = as_table(x, y)
    formula = "y ~ ."
    if kind in ("weibull", "lognormal", "gaussian"):
        table = table.with_columns(exact=exact)
        formula = f"Surv(y, exact, type = '{'left' if kind == 'gaussian' else 'right'}') ~ ."
    special = {"quantile": {"quantile": _SHARE}, "tweedie": {"power": _POWER}}
    options = special.get(kind, {"family": kind})

    def answer(terms):
        slopes = terms[-_SLOPES:]
        return [term.estimate for term in slopes] + [term.std_error for term in slopes]

    return timed(lambda: lm(table, formula, **options).coefficients, answer)


def r(rows: int, kind: str):
    return in_r(kind, *outcomes(rows, kind))


def glum(rows: int, kind: str):
    """It cannot estimate theta, so it is told the true one."""
    from glum import GeneralizedLinearRegressor, NegativeBinomialDistribution, TweedieDistribution

    x, y, _ = outcomes(rows, kind)
    counts = kind == "negbin"
    family = NegativeBinomialDistribution(1 / _THETA) if counts else TweedieDistribution(_POWER)

    def work():
        model = GeneralizedLinearRegressor(family=family, link="log", alpha=0).fit(x, y)
        dispersion = 1.0 if counts else None
        errors = model.std_errors(x, y, robust=False, dispersion=dispersion)
        return np.r_[model.coef_, errors[1:]]

    return timed(work, list)


def statsmodels(rows: int, kind: str):
    import statsmodels.api as sm
    from statsmodels.miscmodels.ordinal_model import OrderedModel

    x, y, _ = outcomes(rows, kind)
    full = sm.add_constant(x, prepend=False)
    fits = {
        "negbin": lambda: sm.NegativeBinomial(y, full).fit(disp=False, maxiter=200),
        "tweedie": lambda: sm.GLM(y, full, sm.families.Tweedie(var_power=_POWER)).fit(),
        "ordinal": lambda: OrderedModel(y, x, distr="logit").fit(method="bfgs", disp=False),
        "quantile": lambda: sm.QuantReg(y, full).fit(_SHARE),
    }

    def work():
        fit = fits[kind]()
        return np.r_[fit.params[:_SLOPES], fit.bse[:_SLOPES]]

    return timed(work, list)


def lifelines(rows: int, kind: str):
    from lifelines import LogNormalAFTFitter, WeibullAFTFitter

    x, y, exact = outcomes(rows, kind)
    table = as_table(x, y).with_columns(exact=exact).to_pandas()
    slopes = [f"x{j}" for j in range(_SLOPES)]

    def work():
        fitter = WeibullAFTFitter() if kind == "weibull" else LogNormalAFTFitter()
        fit = fitter.fit(table, "y", "exact")
        location = "lambda_" if kind == "weibull" else "mu_"
        return np.r_[fit.params_[location][slopes], fit.standard_errors_[location][slopes]]

    return timed(work, list)
