"""Least squares and the lasso, with the data in memory in the form that each tool likes."""

import numpy as np

from benchmarks.speed.work import timed
from benchmarks.speed.work.data import as_table, linear
from benchmarks.speed.work.in_r import in_r


def cross_product(rows: int, columns: int):
    x, _ = linear(rows, columns)
    return timed(lambda: x.T @ x)


def unbend_lm(rows: int, columns: int, kind: str = "polars"):
    from unbend import lm

    table, formula = as_table(*linear(rows, columns)), "y ~ ."
    if kind == "pandas":
        table = table.to_pandas()
    elif kind == "NumPy":  # Row by row, which is NumPy's default and the slower for unbend.
        table, formula = table.to_numpy(order="c"), f"x{columns} ~ ."
    threads = 1 if kind.endswith("one thread") else None
    return timed(
        lambda: lm(table, formula, threads=threads).coefficients,
        lambda terms: [t.estimate for t in terms] + [t.std_error for t in terms],
    )


def glum_lm(rows: int, columns: int):
    from glum import GeneralizedLinearRegressor

    x, y = linear(rows, columns)

    def work():
        model = GeneralizedLinearRegressor(family="normal", alpha=0, robust=False).fit(x, y)
        # glum's errors carry a small-sample factor that the classical ones do not.
        errors = model.std_errors(x, y, robust=False) * np.sqrt((rows - columns - 1) / rows)
        return np.r_[model.intercept_, model.coef_, errors]

    return timed(work, list)


def statsmodels_lm(rows: int, columns: int):
    import statsmodels.api as sm

    x, y = linear(rows, columns)
    x = sm.add_constant(x)

    def work():
        fit = sm.OLS(y, x).fit()
        return np.r_[fit.params, fit.bse]

    return timed(work, list)


def unbend_lasso(rows: int, columns: int):
    from unbend import lm

    table = as_table(*linear(rows, columns))
    return timed(
        lambda: lm(table, "y ~ .", penalty="lasso", folds=10).coefficients,
        lambda terms: [term.estimate for term in terms],
    )


def scikit_lasso(rows: int, columns: int):
    from sklearn.linear_model import LassoCV

    x, y = linear(rows, columns)
    return timed(lambda: LassoCV(cv=10).fit(x, y), lambda fit: [fit.intercept_, *fit.coef_])


def r_lm(rows: int, columns: int):
    return in_r("lm", *linear(rows, columns))


def r_lasso(rows: int, columns: int):
    return in_r("lasso", *linear(rows, columns))
