"""--where, weights as a term, and lags: each against a table in which the work is already done."""

import itertools
import runpy

import numpy as np
import polars as pl
import pytest

import unbend
from unbend import UnbendError
from unbend.terms.columns import bins_of


def make_panel(firms, years):
    random, rows = np.random.default_rng(0), firms * years
    x = random.uniform(1, 9, rows)
    columns = {
        "firm": np.repeat([f"f{k}" for k in range(firms)], years),
        "year": np.tile(np.arange(2000, 2000 + years), firms),
        "x": x,
        "gap": np.where(random.random(rows) < 0.1, np.nan, random.normal(size=rows)),
        "a": random.choice(["low", "high"], rows),
        "y": 20 + x + random.normal(size=rows),
    }
    return pl.DataFrame(columns).fill_nan(None).sample(fraction=1, shuffle=True, seed=1)


SMALL, LARGE = make_panel(6, 15), make_panel(2000, 20)


def assert_same_fit(found, right):
    assert found.rows == right.rows
    for name in ("estimate", "std_error"):
        np.testing.assert_allclose(found.term_table()[name], right.term_table()[name])


@pytest.fixture(scope="module", params=["memory", "file", "dask"])
def large(request, tmp_path_factory):
    if request.param == "dask":
        dask = pytest.importorskip("dask.dataframe")
        return dask.from_pandas(LARGE.to_pandas(), npartitions=3)
    path = tmp_path_factory.mktemp("rows") / "panel.csv"
    LARGE.write_csv(path)
    return LARGE if request.param == "memory" else path


def test_where_gives_the_fit_and_the_folds_of_those_rows_alone(large):
    kept = LARGE.filter((pl.col("gap") > 0) & (pl.col("a") == "low"))
    found = unbend.lm(large, "y ~ scale(x)", where="gap > 0 & a == 'low'", folds=3)
    right = unbend.lm(kept, "y ~ scale(x)", folds=3)
    assert_same_fit(found, right)
    assert (found.rows_left_out, found.cv.rmse) == (0, pytest.approx(right.cv.rmse))
    np.testing.assert_allclose(found.row_table()["y"], kept["y"])


def test_where_in_the_other_commands():
    kept, where = SMALL.filter(pl.col("x") > 3), {"where": "x > 3"}
    assert unbend.compare(SMALL, "y ~ x", "y ~ a", **where).rows == len(kept)
    assert unbend.profile(SMALL, **where).rows == len(kept)
    found = unbend.fit(SMALL, "y ~ x + a", shape="linear", **where)
    assert found.cv.rmse == pytest.approx(unbend.fit(kept, "y ~ x + a", shape="linear").cv.rmse)


def test_messages_give_the_line_in_the_file(tmp_path):
    table = LARGE.with_columns(x=LARGE["x"].clone().scatter(30_000, 0))
    table.write_csv(tmp_path / "t.csv")
    with pytest.raises(UnbendError, match=r"line 30,?002"):
        unbend.lm(tmp_path / "t.csv", "y ~ log(x)", where="x < 2")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"where": "x > 99"}, "none of the 90 rows"),
        ({"where": "x"}, "is not a test"),
        ({"where": ""}, "needs a test"),
        ({"where": "a = 'low'"}, "is written =="),
        ({"where": "a != 'lwo'"}, 'no level "lwo". Did you mean "low"'),
        ({"where": "xx > 1"}, '--where: .* no column "xx"'),
        ({"where": "a == low"}, "Text goes in quotes"),
        ({"where": "1 < x < 3"}, "two tests with &"),
        ({"where": "1 > 0"}, "uses no column"),
        ({"where": "lag(x) > 1"}, "only in the formulas"),
        ({"weights": "1 / xx"}, 'no column "xx"'),
        ({"weights": "x - 5"}, "negative"),
        ({"weights": "minmax(x)"}, "learns from the rows"),
        ({"time": "year"}, 'same "year"; give --group'),
    ],
)
def test_a_bad_request_gets_one_message(options, message):
    with pytest.raises(UnbendError, match=message):
        unbend.lm(SMALL, "y ~ lag(x)", **options)


def test_weights_as_a_term_are_saved_with_what_they_learned(large, tmp_path):
    weighed = LARGE.with_columns(w=pl.col("x").mean() / pl.col("x"))
    found = unbend.lm(large, "y ~ . - firm", weights="mean(x) / x")
    right = unbend.lm(weighed, "y ~ year + x + gap + a", weights="w")
    assert_same_fit(found, right)
    found.save(tmp_path / "model.json")
    bounds = unbend.load(tmp_path / "model.json").predict(LARGE[:5])["upper"]
    np.testing.assert_allclose(bounds, right.predict(weighed[:5])["upper"])


def with_lags(table):
    def back(column, steps=1):
        return pl.col(column).shift(steps).over("firm", order_by="year")

    return table.with_columns(
        y1=back("y"),
        x2=back("x", 2),
        growth=pl.col("x").log() - back("x").log(),
        bend=pl.col("x") - 2 * back("x", 2) + back("x", 4),
        a1=back("a"),
    )


def test_lags_follow_time_within_groups_and_at_prediction(large, tmp_path):
    formula = "y ~ lag(y) + lag(lag(x)):gap + diff(log(x)) + diff(x, 2, differences = 2) + lag(a)"
    found = unbend.lm(large, formula, time="year", group="firm")
    right = unbend.lm(with_lags(LARGE), "y ~ y1 + x2:gap + growth + bend + a1")
    assert_same_fit(found, right)
    found.save(tmp_path / "model.json")
    predicted = unbend.load(tmp_path / "model.json").predict(SMALL)["prediction"]
    np.testing.assert_allclose(predicted, right.predict(with_lags(SMALL))["prediction"])


def test_prediction_and_exports_take_a_lag_as_a_column(tmp_path):
    result = unbend.lm(SMALL, "y ~ lag(x)")
    assert_same_fit(result, unbend.lm(SMALL.with_columns(pl.col("x").shift()), "y ~ x"))
    right = result.model.intercept + 2 * result.model.slopes[0]
    assert result.predict({"lag(x)": [2]})["prediction"][0] == pytest.approx(right)
    result.export("python", tmp_path / "exported.py")
    exported = runpy.run_path(tmp_path / "exported.py")
    assert exported["predict"]({"lag(x)": 2}) == pytest.approx(right)
    with pytest.raises(UnbendError, match='no column "x", from which the model makes lag'):
        result.predict({"z": [2]})


def test_fit_takes_lags_and_weights_and_lm_takes_its_formula():
    options = {"time": "year", "group": "firm", "weights": "1/x"}
    result = unbend.fit(SMALL, "y ~ x + lag(y) + diff(x)", shape="linear", **options)
    assert result.predict(SMALL)["prediction"].null_count() == 0
    assert unbend.lm(SMALL, result.formula, **options).rows == result.rows == 6 * 14


@pytest.mark.parametrize(("formula", "where"), [("y ~ x", "x > 3"), ("y ~ lag(x)", None)])
def test_rows_that_change_places_between_passes_are_refused(formula, where):
    dask = pytest.importorskip("dask.dataframe")
    frame, seeds = dask.from_pandas(SMALL.to_pandas(), npartitions=2), itertools.count()
    restless = frame.map_partitions(
        lambda part: part.sample(frac=1, random_state=next(seeds)), meta=frame._meta
    )
    with pytest.raises(UnbendError, match="persist"):
        unbend.lm(restless, formula, where=where)
    assert unbend.lm(restless.persist(), formula, where=where).rows > 50


def test_a_lag_does_not_take_the_heading_of_its_original():
    result = unbend.lm(SMALL.rename({"x": " x "}), "y ~ lag(x)")
    assert '"lag(x)"' in result.export("sql")


@pytest.mark.parametrize("count", [0, 1, 7, 100, 101])
def test_bins_are_those_of_a_search(count):
    breaks = np.sort(np.random.default_rng(count).normal(size=count))
    x = np.r_[np.linspace(-3, 3, 2000), breaks, np.nan, np.inf, -np.inf]
    assert np.array_equal(bins_of(x, breaks), np.searchsorted(breaks, x, side="right"))
