"""Absorbed effects and families. Each answer is the estimates, then their errors."""

import numpy as np
import polars as pl

from benchmarks.speed.work import timed
from benchmarks.speed.work.data import as_table, linear

_ABSORBED = "y ~ x0 + x1 + x2 + x3 + x4 | worker + firm"
_SLOPES = 20


def panel(rows: int, movers: float | None) -> pl.DataFrame:
    """20 rows a worker. With no `movers`, each row's firm is any of 500. With them, that share of
    the workers change once, to a near neighbour among 5,000 firms, which links those weakly."""
    random, workers = np.random.default_rng(1), rows // 20
    worker = random.integers(workers, size=rows)
    firm = random.integers(max(workers // 100, 5), size=rows)
    if movers is not None:
        firms = workers // 10
        steps = random.integers(1, 4, workers) * (random.random(workers) < movers)
        firm = (worker % firms + steps[worker] * random.integers(2, size=rows)) % firms
    x, y = linear(rows, 5)
    effects = random.normal(size=workers)[worker] + random.normal(size=workers)[firm]
    return as_table(x + effects[:, None] / 2, y + effects).with_columns(worker=worker, firm=firm)


def _figures(terms) -> list[float]:
    return [term.estimate for term in terms] + [term.std_error for term in terms]


def unbend_absorbed(rows: int, movers: float | None):
    from unbend import lm

    table = panel(rows, movers)
    return timed(lambda: lm(table, _ABSORBED, cluster="worker").coefficients, _figures)


def pyfixest_absorbed(rows: int, movers: float | None):
    from pyfixest import LsmrDemeaner, feols

    table = panel(rows, movers).to_pandas()
    # With few movers its default solver gives up, so it gets the one meant for that.
    solver = {} if movers is None else {"demeaner": LsmrDemeaner()}

    def work():
        fit = feols(_ABSORBED, table, {"CRV1": "worker"}, lean=True, copy_data=False, **solver)
        return np.r_[fit.coef(), fit.se()]

    return timed(work, list)


def outcomes(rows: int, family: str) -> tuple[np.ndarray, np.ndarray]:
    (x, signal), random = linear(rows, _SLOPES), np.random.default_rng(1)
    if family == "binomial":
        return x, 1.0 * (random.logistic(size=rows) < signal / 2)
    return x, 1.0 * random.poisson(np.exp(signal / 4))


def unbend_family(rows: int, family: str):
    from unbend import lm

    table = as_table(*outcomes(rows, family))
    return timed(lambda: lm(table, "y ~ .", family=family).coefficients, _figures)


def glum_family(rows: int, family: str):
    from glum import GeneralizedLinearRegressor

    x, y = outcomes(rows, family)

    def work():
        model = GeneralizedLinearRegressor(family=family, alpha=0, robust=False).fit(x, y)
        errors = model.std_errors(x, y, robust=False, dispersion=1.0)
        return np.r_[model.intercept_, model.coef_, errors]

    return timed(work, list)


def scikit_family(rows: int, family: str):
    """It gives no errors, so the information matrix is inverted for it."""
    from sklearn.linear_model import LogisticRegression, PoissonRegressor

    x, y = outcomes(rows, family)

    def work():
        if family == "binomial":
            model = LogisticRegression(C=np.inf, solver="newton-cholesky").fit(x, y)
            weights = model.predict_proba(x).prod(axis=1)
        else:
            model = PoissonRegressor(alpha=0, solver="newton-cholesky").fit(x, y)
            weights = model.predict(x)
        scaled = np.column_stack([np.ones(rows), x]) * np.sqrt(weights)[:, None]
        errors = np.sqrt(np.linalg.inv(scaled.T @ scaled).diagonal())
        return np.r_[model.intercept_, np.ravel(model.coef_), errors]

    return timed(work, list)
