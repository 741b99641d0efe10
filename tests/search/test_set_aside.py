"""Targets that no model can believe are set aside; real ones stay."""

import numpy as np
import polars as pl
import pytest

import unbend
from unbend.search.settings import Settings


def pay(rows=400, seed=0):
    random = np.random.default_rng(seed)
    x, z = random.normal(size=(2, rows))
    return pl.DataFrame({"x": x, "z": z, "y": 50 + 8 * x + 4 * z + random.normal(0, 3, rows)})


def spoiled(frame, rows, value):
    return frame.with_columns(
        y=pl.when(pl.int_range(pl.len()).is_in(rows)).then(value).otherwise("y")
    )


def error(result):
    return (result.predict(pay(2000, seed=9))["residual"] ** 2).mean() ** 0.5


def reasons(result):
    return [each.reason for each in result.decisions if each.choice == "set_aside"]


@pytest.mark.parametrize(
    ("rows", "value"),
    [
        ([6], pl.col("y") * 100),
        ([6], pl.col("y") * -1000),
        (range(6, 400, 33), pl.col("y") * 10),
        (range(6, 400, 20), -999),
        ([k for k in range(6, 406) if k % 20 in (6, 7, 8)], -999),
    ],
    ids=["x100", "x-1000", "x10 in 3%", "-999 in 5%", "-999 in 15%"],
)
def test_the_model_is_that_of_the_other_rows(rows, value):
    result = unbend.fit(spoiled(pay(), list(rows), value), "y", assess=False)
    right = unbend.fit(pay().filter(~pl.int_range(400).is_in(rows)), "y", assess=False)
    assert (result.rows, result.rows_set_aside) == (400 - len(rows), len(rows))
    np.testing.assert_allclose(*(r.predict(pay())["prediction"] for r in (result, right)))
    assert reasons(result)[0].startswith("Set aside row 7 (")


def test_the_error_is_given_with_and_without_them():
    cv = unbend.fit(spoiled(pay(), [6], 5000), "y").to_dict()["cv"]
    assert cv["rmse"] == pytest.approx(4950 / 400**0.5, rel=0.01)
    assert cv["rmse_believed"] == pytest.approx(3, rel=0.1)


@pytest.mark.parametrize("value", [5000, -999])
def test_keep_rows_overrules(value):
    frame = spoiled(pay(), [6, 7, 8], value)
    result = unbend.fit(frame, "y", keep_rows=True, shape="linear", penalty="none", assess=False)
    assert (result.rows, result.rows_set_aside, reasons(result)) == (400, 0, [])
    right = np.linalg.lstsq(np.column_stack([np.ones(400), frame["x", "z"]]), frame["y"])[0]
    np.testing.assert_allclose([row.estimate for row in result.coefficients], right)


@pytest.mark.parametrize(
    "law",
    [
        lambda random, x: np.exp(x + random.normal(0, 1.2, len(x))),
        lambda random, x: np.exp(x / 2) * (1 + random.pareto(2, len(x))),
        lambda random, x: random.negative_binomial(0.4, 1 / (1 + 3 * np.exp(x))),
        lambda random, x: (
            (random.random(len(x)) < 0.15) * np.exp(6 + x + random.normal(size=len(x)))
        ),
    ],
    ids=["lognormal", "pareto", "negative binomial", "mostly zeros"],
)
def test_a_real_long_tail_stays(law):
    lost = []
    for seed in range(10):
        random = np.random.default_rng(seed)
        x = random.normal(size=500)
        frame = pl.DataFrame({"x": x, "y": law(random, x)})
        lost.append(unbend.fit(frame, "y", shape="linear", assess=False).rows_set_aside)
    assert np.count_nonzero(lost) <= 1, lost


@pytest.mark.parametrize(
    "curve", [lambda x: np.exp(2 * x), lambda x: x**4, lambda x: x**3, lambda x: 1 / (0.02 + x**2)]
)
@pytest.mark.parametrize("seed", range(3))
def test_a_curve_that_a_line_misses_loses_no_row(curve, seed):
    random = np.random.default_rng(seed)
    x = random.normal(size=300)
    frame = pl.DataFrame({"x": x, "y": curve(x) + random.normal(0, 0.1, 300)})
    assert unbend.fit(frame, "y", shape="linear", assess=False).rows_set_aside == 0


@pytest.mark.parametrize(
    ("rows", "value"),
    [([6], 5000), ([1234], 5000), ([7, 2500, 3999], -999), (range(0, 4000, 20), -999)],
)
def test_rows_outside_the_searchs_sample_are_set_aside_too(fit_with, rows, value):
    frame = spoiled(pay(4000), list(rows), value)
    result = fit_with(frame, "y", Settings(sample_rows=300), assess=False)
    assert result.rows_set_aside == len(rows)
    assert error(result) < 3.1


def test_on_dask_the_same_rows_are_set_aside_and_named(address, tmp_path):
    frame = spoiled(pay(45_000), [6, 44_000], pl.col("y") * 100)
    for k, part in enumerate(frame.iter_slices(15_000)):
        part.write_csv(tmp_path / f"{k}.csv")
    here, there = (
        unbend.fit(str(tmp_path / "*.csv"), "y", shape="linear", folds=2, scheduler=on)
        for on in (None, address)
    )
    assert there.search_rows < there.rows == 44_998
    assert reasons(there) == reasons(here)
    assert "line 8" in reasons(there)[0] and "line 14,002" in reasons(there)[0].replace(
        "14002", "14,002"
    )
    assert there.to_dict()["cv"]["rmse_believed"] == pytest.approx(3, rel=0.02)


@pytest.mark.parametrize("rows", [2, 6])
def test_a_small_level_whose_targets_are_all_high_is_believed(rows):
    random = np.random.default_rng(0)
    x, kind = random.normal(size=200), ["palace"] * rows + ["flat", "house"] * (100 - rows // 2)
    y = (100 + 10 * x + random.normal(0, 5, 200)) * np.where(np.arange(200) < rows, 40, 1)
    frame = pl.DataFrame({"x": x, "kind": kind, "y": y})
    assert unbend.fit(frame, "y", assess=False).rows_set_aside == 0


def test_the_largest_of_a_long_tail_stay_though_no_column_explains_them():
    random = np.random.default_rng(0)
    y = np.append(
        np.exp(7 + np.minimum(0.45 * random.standard_t(5, 200), 1.3)), [6600, 11200, 14800]
    )
    frame = pl.DataFrame({"x": random.normal(size=203), "y": y})
    assert unbend.fit(frame, "y", assess=False).rows_set_aside == 0


def test_rows_beyond_a_gap_stay_if_a_column_tells_them_apart():
    frame = pay().with_columns(y=pl.col("y") * pl.when(pl.col("z") > 2.2).then(50).otherwise(1))
    assert unbend.fit(frame, "y", assess=False).rows_set_aside == 0
    assert unbend.fit(spoiled(frame, [6], 1e6), "y", assess=False).rows_set_aside == 1


@pytest.mark.parametrize(("code", "rows"), [(-200, [3, 4, 5, 6]), (-999, [6]), (9999, [6, 70])])
def test_a_code_goes_though_the_predictors_have_it_too(code, rows):
    coded = pl.when(pl.int_range(400).is_in(rows)).then(code)
    frame = pay().with_columns(**{name: coded.otherwise(name) for name in "xzy"})
    assert unbend.fit(frame, "y", assess=False).rows_set_aside == len(rows)
