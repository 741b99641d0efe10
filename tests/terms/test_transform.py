import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import unbend
from unbend import UnbendError

X = np.random.default_rng(0).lognormal(size=200)
ROWS = pl.DataFrame({"x": X, "signed": X - 1, "a": np.tile(["p", "q"], 100)})
LOW, Q1, MEDIAN, Q3, HIGH = np.quantile(X, [0.05, 0.25, 0.5, 0.75, 0.95])
EXPECTED = {
    "zscore(x)": stats.zscore(X, ddof=1),
    "zscore(x, ddof = 0)": stats.zscore(X),
    "minmax(x)": (X - X.min()) / np.ptp(X),
    "minmax(x, trim = 0.05)": (X - LOW) / (HIGH - LOW),
    "robust(x)": (X - MEDIAN) / (Q3 - Q1),
    "boxcox(x)": stats.boxcox(X)[0],
    "boxcox(x, -0.5)": stats.boxcox(X, -0.5),
    "boxcox(x, 0)": np.log(X),
    "yeojohnson(x)": stats.yeojohnson(X)[0],
    "yeojohnson(signed)": stats.yeojohnson(X - 1)[0],
    "yeojohnson(signed, 2)": stats.yeojohnson(X - 1, 2),
    "log(x + 1)": np.log1p(X),
    "log10(x)": np.log10(X),
    "asinh(signed)": np.arcsinh(X - 1),
    "scale(sqrt(x))": stats.zscore(np.sqrt(X), ddof=1),
    "3 - 2 / x": 3 - 2 / X,
}


@pytest.mark.parametrize("term", EXPECTED)
def test_each_term_matches_scipy_and_can_be_reapplied_and_undone(term, tmp_path):
    saved = tmp_path / "saved.json"
    made = unbend.transform(ROWS, f"new = {term}", save=saved)
    assert made.drop("new").equals(ROWS)
    np.testing.assert_allclose(made["new"], EXPECTED[term], rtol=1e-5, atol=1e-9)
    assert unbend.transform(ROWS[5], load=saved)["new"].item() == made["new"][5]
    undone = unbend.transform(made.select("new"), load=saved, invert=True)
    original = undone.columns[-1]
    np.testing.assert_allclose(undone[original], ROWS[original], rtol=1e-10)


@pytest.mark.parametrize("function", ["boxcox", "yeojohnson"])
def test_a_power_of_years_stays_finite_and_distinct(function, fixtures):
    made = unbend.transform(fixtures / "cases" / "year-power.csv", f"new = {function}(year)")
    assert made["new"].is_finite().all()
    assert made["new"].n_unique() == made["year"].n_unique() == 8


@given(
    st.sampled_from(["boxcox({})", "yeojohnson({})", "yeojohnson(0 - {})", "boxcox({}, -3)"]),
    st.integers(-2, 80),
    st.sampled_from([0.001, 0.1, 1]),
    st.booleans(),
)
def test_a_power_keeps_values_of_any_size_apart(term, exponent, spread, left_skewed):
    shape = np.sort(X.max() + 1 - X if left_skewed else X)[::10]
    rows = pl.DataFrame({"x": 10.0**exponent * (1 + spread * shape)})
    new = unbend.transform(rows, "new = " + term.format("x"))["new"].to_numpy()
    assert np.isfinite(new).all()
    assert (np.diff(-new if "0 -" in term else new) > 0).all()


def test_a_dot_stands_for_numeric_or_named_columns():
    assert unbend.transform(ROWS, "z = zscore(.)").columns[3:] == ["z_x", "z_signed"]
    assert unbend.transform(ROWS, "log(.)", columns=["X"]).columns[3:] == ["log(x)"]


def test_terms_of_several_columns():
    made = unbend.transform(ROWS, "is = a", "p = poly(x, 2, raw = TRUE)", "big = x > 1")
    assert made.row(0, named=True) | {"x": 0, "signed": 0} == {
        **{"x": 0, "signed": 0, "a": "p", "is_p": 1, "is_q": 0},
        **{"p1": X[0], "p2": X[0] ** 2, "big": float(X[0] > 1)},
    }


def test_a_constant_column_becomes_zero_not_noise(fixtures):
    terms = [f"{name} = {name}(jitter)" for name in ("zscore", "minmax", "robust")]
    made = unbend.transform(fixtures / "cases" / "constant-column.csv", *terms)
    assert not made.select("zscore", "minmax", "robust").to_numpy().any()


def test_a_cell_with_no_value_is_empty_and_counted():
    notes = []
    rows = pl.DataFrame({"x": [1.0, None, 0.0, -1.0]})
    made = unbend.transform(rows, "new = log(x)", notify=notes.append)
    assert made["new"].to_list() == [0, None, None, None]
    assert '"new" has no finite value, and is left empty, in 2 rows, from row 3.' in notes


@pytest.mark.parametrize(
    ("terms", "options", "message"),
    [
        ([], {}, "Name a new column"),
        (["x = log(x)"], {}, "already has"),
        (["b = log(x)", "b = exp(x)"], {}, "Two new columns"),
        (["log(x)"], {"columns": ["x"]}, "use it in a term"),
        (["log(x)"], {"invert": True}, "needs --load"),
        (["log(x)"], {"load": "saved.json"}, "give no term"),
    ],
)
def test_a_bad_request_is_refused(terms, options, message):
    with pytest.raises(UnbendError, match=message):
        unbend.transform(ROWS, *terms, **options)


def test_what_has_no_inverse_is_refused(tmp_path):
    made = unbend.transform(ROWS, "a2 = signed^2", "b = abs(x)", save=tmp_path / "saved.json")
    with pytest.raises(UnbendError, match="can be undone"):
        unbend.transform(made.select("a2", "b"), load=tmp_path / "saved.json", invert=True)
