"""Each is the R formula beside it, which test_against_r.py checks against R."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest

import unbend

TABLE = pl.read_csv(Path(__file__).parents[1] / "data/formulas/table.csv", null_values="NA")
TABLE = TABLE.with_columns(paid=pl.col("b") == "yes")


@pytest.mark.parametrize(
    ("python", "r"),
    [
        ("np.log(y) ~ np.sqrt(x) + numpy.abs(z)", "log(y) ~ sqrt(x) + abs(z)"),
        ("y ~ np.power(x, 2) + np.square(z) + I(w**3)", "y ~ I(x^2) + I(z^2) + I(w^3)"),
        (
            "y ~ np.where(z > 0, x, np.pi) + np.maximum(z, 0)",
            "y ~ ifelse(z > 0, x, pi) + pmax(z, 0)",
        ),
        (
            "y ~ np.ceil(x) + np.arcsinh(z) + np.round(w, 1)",
            "y ~ ceiling(x) + asinh(z) + round(w, 1)",
        ),
        ("Q('y') ~ Q(\"lot size\") + C(k)", "y ~ `lot size` + factor(k)"),
        ("y ~ center(x) + standardize(z)", "y ~ I(x - mean(x)) + zscore(z, ddof = 0)"),
        ("y ~ I(z / np.std(z))", "y ~ I(z / sd(z) * sqrt(24 / 23))"),
        ("y ~ C(a, Treatment('mid'))", "y ~ relevel(factor(a), 'mid')"),
        ("y ~ C(a, Treatment(reference=1))", "y ~ relevel(factor(a), 'low')"),
        ("y ~ C(k, Treatment(2)) + C(n, Treatment)", "y ~ factor(k) + factor(n)"),
        ("y ~ C(a, contr.treatment(3, base = 3))", "y ~ relevel(factor(a), 'mid')"),
        ("y ~ C(a, Sum) + C(n, Helmert())", "y ~ C(factor(a), sum) + C(factor(n), helmert)"),
        ("y ~ C(b, levels=['yes', 'no'])", "y ~ relevel(factor(b), 'yes')"),
        ("y ~ poly(x, 2, raw=True) + scale(z, scale=False)", "y ~ x + I(x^2) + I(z - mean(z))"),
        ("y ~ bs(x, knots=(4, 6), include_intercept=False)", "y ~ bs(x, knots = c(4, 6))"),
        ("y ~ I(x > 3 and z > 0 or n == 0)", "y ~ I(x > 3 & z > 0 | n == 0)"),
        ("paid ~ x", "I(b == 'yes') ~ x"),
        ("y ~ I(paid * x) + I(!paid)", "y ~ I((b == 'yes') * x) + I(b == 'no')"),
    ],
)
def test_it_is_the_same_model(python, r):
    found, right = (unbend.lm(TABLE[:24], formula) for formula in (python, r))
    np.testing.assert_allclose(found.model.slopes, right.model.slopes)
    np.testing.assert_allclose(*(m.predict(TABLE[24:])["prediction"] for m in (found, right)))
