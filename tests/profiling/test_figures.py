import json

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import unbend
from unbend.errors import UnbendError

FIGURES = "min", "q1", "median", "mean", "q3", "max", "sd", "skewness"


def obvious(x):
    x = x[~np.isnan(x)]
    low, q1, median, q3, high = np.quantile(x, [0, 0.25, 0.5, 0.75, 1])
    centred = x - x.mean()
    skew = np.mean(centred**3) / np.mean(centred**2) ** 1.5
    return [low, q1, median, x.mean(), q3, high, x.std(ddof=1), skew]


def figures(column):
    return [getattr(column, key) for key in FIGURES]


def profile_of(x):
    return unbend.profile(pl.DataFrame({"x": np.array(x, dtype=float)})).column("x")


@pytest.mark.parametrize("name", ["mtcars", "concrete", "squad"])
def test_the_examples_as_r_summarizes_them(examples, fixtures, name):
    found = unbend.profile(examples / f"{name}.csv")
    for right in pl.read_csv(fixtures / "profile/figures.csv").filter(table=name).to_dicts():
        column = found.column(right["column"])
        np.testing.assert_allclose(figures(column), [right[key] for key in FIGURES], rtol=1e-12)
        assert column.box.outliers == right["outliers"]
    right = pl.read_csv(fixtures / "profile/correlations.csv").filter(table=name)["r"]
    np.testing.assert_allclose(np.ravel(found.correlations.matrix), right, atol=1e-13)


def test_many_blocks_with_gaps():
    random = np.random.default_rng(0)
    a = random.lognormal(size=70_000)
    b = np.log(a) + random.normal(size=len(a))
    a[random.random(len(a)) < 0.1], b[:33_000] = np.nan, np.nan
    levels = random.choice(["u", "v", "w"], len(a), p=[0.2, 0.5, 0.3])
    found = unbend.profile(pl.DataFrame({"a": a, "b": b, "g": levels}))
    for name, x in (("a", a), ("b", b)):
        column = found.column(name)
        np.testing.assert_allclose(figures(column), obvious(x), rtol=1e-9)
        assert column.missing == np.isnan(x).sum()
        counts, _ = np.histogram(x[~np.isnan(x)], len(column.histogram.counts))
        assert list(column.histogram.counts) == counts.tolist()
        assert column.box.above[0].position == np.nanargmax(x)
        assert column.box.high == x[x <= column.q3 + 1.5 * (column.q3 - column.q1)].max()
    both = ~np.isnan(a + b)
    assert found.correlations.matrix[0][1] == pytest.approx(np.corrcoef(a[both], b[both])[0, 1])
    counted = [(level.name, level.count) for level in found.column("g").levels]
    assert counted == [(name, (levels == name).sum()) for name in "vwu"]
    assert found.column("a").trials[0].skewness == pytest.approx(obvious(np.log(a))[-1])


@given(st.lists(st.floats(allow_infinity=False, allow_nan=False), min_size=1, max_size=30))
def test_any_finite_numbers_are_described(values):
    found = unbend.profile(pl.DataFrame({"x": values}))
    column = found.column("x")
    assert (column.min, column.max) == (min(values), max(values))
    assert sum(column.histogram.counts) == sum(column.sketch.counts) == len(values)
    assert "nan" not in str(found).split()


@pytest.mark.parametrize(("unit", "origin"), [(1e-200, 0), (1e200, 0), (1, 1e12)])
def test_units_and_origin_cost_no_digits(unit, origin):
    x = np.array([1.0, 2, 2, 3, 5, 8, 40])
    column = profile_of(x * unit + origin)
    np.testing.assert_allclose([column.sd / unit, column.skewness], obvious(x)[-2:], rtol=1e-12)


def test_what_does_not_exist_is_null():
    table = pl.DataFrame({"same": [0.1] * 3, "once": [None, 2.0, None], "x": [1.0, 4, 2]})
    document = json.loads(unbend.profile(table).to_json())
    same, once, _ = document["columns"]
    assert document["schema_version"] == 1
    assert (same["mean"], same["sd"], same["skewness"]) == (0.1, 0, None)
    assert (once["missing"], once["median"], once["sd"]) == (2, 2, None)
    assert document["correlations"]["matrix"][2] == [None, None, 1]


def test_a_term_is_summarized_as_a_column(examples):
    found = unbend.profile(examples / "mtcars.csv", "z = scale(wt)", "l = log(am)")
    right = [-1.7418, -0.65, 0.1101, 0, 0.4014, 2.2553, 1]
    np.testing.assert_allclose(figures(found.column("z"))[:7], right, atol=5e-5)
    assert found.column("l").missing == 19
    assert any('"l" is infinite or undefined in 19 rows' in line for line in found.cleaning)


@pytest.mark.parametrize(
    ("terms", "message"),
    [
        (["wt = log(wt)"], 'already a column "wt"'),
        (["a = wt", "a = hp"], 'already a column "a"'),
        (["a = log(wtt)"], 'Did you mean "wt"'),
    ],
)
def test_a_bad_term_is_refused(examples, terms, message):
    with pytest.raises(UnbendError, match=message):
        unbend.profile(examples / "mtcars.csv", *terms)


def test_five_thousand_columns():
    x = np.random.default_rng(0).normal(size=(20, 5000))
    found = unbend.profile(pl.DataFrame(x))
    np.testing.assert_allclose([column.sd for column in found.columns], x.std(axis=0, ddof=1))
    assert "among the first 500 numbers" in str(found)
