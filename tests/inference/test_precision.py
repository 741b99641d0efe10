import json
from fractions import Fraction

import mpmath
import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import unbend
from unbend.engine import precision
from unbend.solvers.doubled import Doubled, as_typed, inner_products

NIST = ["norris", "pontius", "noint1", "noint2", "filip", "longley"]
NIST += [f"wampler{k}" for k in range(1, 6)]


def estimates(result):
    return [row.estimate for row in result.coefficients]


@pytest.mark.parametrize("name", NIST)
def test_nist_to_13_digits(public_data, name):
    right = json.loads((public_data / "nist/certified.json").read_text())[name]
    result = unbend.lm(public_data / f"nist/{name}.csv", right["formula"])
    found = [*estimates(result), result.sigma, result.r_squared]
    certified = map(float, [*right["estimates"], right["residual_sd"], right["r_squared"]])
    assert found == pytest.approx(list(certified), rel=1e-13, abs=0)
    errors = [row.std_error for row in result.coefficients]
    assert errors == pytest.approx(list(map(float, right["std_errors"])), rel=1e-12, abs=0)


@pytest.mark.parametrize(("weighted", "intercept"), [(False, True), (True, True), (True, False)])
def test_a_polynomial_in_years_equals_80_digit_arithmetic(random, weighted, intercept):
    year, y = random.integers(1950, 2021, 60), random.normal(size=60).round(3)
    w = random.integers(1, 4, 60) ** 2 if weighted else np.ones(60, dtype=int)
    formula = f"y ~ {int(intercept)} + poly(year, 4, raw = TRUE)"
    result = unbend.lm(pl.DataFrame({"year": year, "y": y, "w": w}), formula, weights="w")
    with mpmath.workdps(80):
        x = mpmath.matrix([[int(t) ** k for k in range(not intercept, 5)] for t in year])
        weighted_x = x.T * mpmath.diag(w.tolist())
        right = mpmath.lu_solve(weighted_x * x, weighted_x * mpmath.matrix(list(map(str, y))))
    assert estimates(result) == pytest.approx([float(b) for b in right], rel=1e-13, abs=0)


def test_a_large_table_pays_for_more_digits_only_when_it_needs_them(random, monkeypatch):
    x = random.normal(5, 1, (70_000, 3))
    table = pl.DataFrame(x, ["a", "b", "c"]).with_columns(y=x[:, 0] + random.normal(size=70_000))
    calls, solve = [], precision.solve_extended
    monkeypatch.setattr(precision, "solve_extended", lambda *a: calls.append(1) or solve(*a))
    assert estimates(unbend.lm(table, "y ~ a + b + I(a - b)"))[-1] is None
    assert not calls
    nearly = estimates(unbend.lm(table, "y ~ a + b + I(a - b + c / 3e6)"))[-1]
    assert calls
    assert nearly == pytest.approx(3e6 * estimates(unbend.lm(table, "y ~ a + b + c"))[-1], rel=1e-9)


def test_a_perfect_fit_finds_no_effect_in_rounding(random):
    x, z = random.normal(size=(2, 40))
    result = unbend.lm(pl.DataFrame({"x": x, "z": z, "y": 0.1 * x}), "y ~ x + z")
    assert estimates(result) == [0, pytest.approx(0.1, rel=1e-15), 0]
    assert (result.sigma, result.r_squared) == (0, 1)
    assert "essentially perfect fit" in str(result)


@given(st.integers(0, 10_000))
def test_inner_products_keep_30_digits(seed):
    random = np.random.default_rng(seed)
    x = random.normal(size=(20, 2)) * 10.0 ** random.integers(-30, 30, 2)
    found = inner_products(Doubled(x))
    right = sum(Fraction(a) * Fraction(b) for a, b in x)
    error = Fraction(found.high[0, 1]) + Fraction(found.low[0, 1]) - right
    assert abs(error) < 1e-30 * np.linalg.norm(x, axis=0).prod()


@given(st.decimals(-(10**6), 10**6, places=7))
def test_numbers_are_read_back_as_typed(decimal):
    found = as_typed(np.array([float(decimal)]))
    error = Fraction(found.high[0]) + Fraction(found.low[0]) - Fraction(decimal)
    assert abs(error) <= abs(Fraction(decimal)) / 10**30
