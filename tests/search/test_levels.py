"""Categories with many levels: slopes within them, fixed effects, and names that stay private."""

from zipfile import ZipFile

import numpy as np
import polars as pl
import pytest

import unbend
from unbend.options import PenaltyOptions
from unbend.search.settings import Settings


def stores(count=300, each=20):
    """Dear stores sell more, but within a store the slope on price is -0.5."""
    random = np.random.default_rng(0)
    store, quality = random.permutation(count * each) % count, random.normal(0, 2, count)
    price = 10 + quality[store] + random.normal(0, 0.7, len(store))
    sales = 50 + 2 * quality[store] - 0.5 * price + random.normal(0, 0.5, len(store))
    return pl.DataFrame({"store": [f"s{k}" for k in store], "price": price, "sales": sales})


def assert_within_stores(result, frame):
    """Against least squares on deviations from each store's means."""
    x, y = frame.select(pl.col("price", "sales") - pl.col("price", "sales").mean().over("store"))
    right = x.dot(y) / x.dot(x)
    assert right == pytest.approx(-0.5, abs=0.05)
    low, high = (
        result.predict(frame.with_columns(pl.col("price") + step))["prediction"].mean()
        for step in (-0.5, 0.5)
    )
    assert high - low == pytest.approx(right, abs=0.02)


@pytest.mark.parametrize("shape", ["linear", "auto"])
@pytest.mark.parametrize("count", [40, 80, 81, 300])
def test_a_slope_is_the_slope_within_levels(count, shape):
    frame = stores(count)
    assert_within_stores(unbend.fit(frame, "sales", shape=shape, assess=False), frame)


@pytest.mark.parametrize("count", [60, 300])
def test_so_it_is_when_the_search_sees_a_sample(fit_with, count):
    frame = stores(count)
    result = fit_with(frame, "sales", Settings(sample_rows=len(frame) // 5), assess=False)
    assert result.search_rows < result.rows / 4
    assert_within_stores(result, frame)


def test_so_it_is_from_files_and_on_dask(address, tmp_path):
    frame = stores(each=150)  # More rows than the search takes.
    for k, part in enumerate(frame.sort("store").iter_slices(16_000)):
        part.write_csv(tmp_path / f"{k}.csv")
    here, there = (
        unbend.fit(str(tmp_path / "*.csv"), "sales", shape="linear", assess=False, scheduler=on)
        for on in (None, address)
    )
    assert there.search_rows < there.rows
    assert_within_stores(there, frame)
    np.testing.assert_allclose(*(r.predict(frame)["prediction"] for r in (here, there)), rtol=1e-7)


def panel():
    random = np.random.default_rng(0)
    firm, year = random.integers(0, 120, 900), random.integers(2001, 2009, 900)
    x, z = random.normal(size=(2, 900)) + np.sin(firm)
    y = 9 + x - z / 2 + 2 * np.sin(firm) + np.cos(year) + random.normal(size=900)
    columns = {"firm": [f"f{k}" for k in firm], "number": firm, "year": year}
    return pl.DataFrame(columns | {"a": random.choice(list("pqr"), 900), "x": x, "z": z, "y": y})


@pytest.mark.parametrize("sample_rows", [10_000, 300])
@pytest.mark.parametrize("absorbed", ["firm + year", "a:year", "number", "number + a:year"])
def test_absorbed_effects_without_a_penalty_are_those_of_lm(fit_with, absorbed, sample_rows):
    frame, formula = panel(), f"y ~ x + z | {absorbed}"
    asked = {"shape": "linear", "penalty": PenaltyOptions("none"), "assess": False}
    found = fit_with(frame, formula, Settings(sample_rows=sample_rows), **asked)
    right = unbend.lm(frame, formula)
    for mine, theirs in zip(found.coefficients, right.coefficients, strict=True):
        assert mine.term == theirs.term
        assert (mine.estimate, mine.std_error) == pytest.approx((theirs.estimate, theirs.std_error))
    np.testing.assert_allclose(*(r.predict(frame)["prediction"] for r in (found, right)), rtol=1e-3)


@pytest.mark.parametrize("declared", [False, True])
@pytest.mark.parametrize("shape", ["linear", "flexible"])
@pytest.mark.parametrize("count", [12, 150])
def test_a_rare_level_is_named_in_no_saved_model_or_export(count, shape, declared, tmp_path):
    frame, row = stores(count), pl.int_range(pl.len())
    frame = frame.with_columns(
        store=pl.when(row < 5).then(pl.format("secret{}", row // 2)).otherwise("store"),
        sales=pl.col("sales") + 5 * (row < 5),
    )
    if declared:
        frame = frame.cast({"store": pl.Enum([*frame["store"].unique().sort(), "secret unused"])})
    result = unbend.fit(frame, "sales", shape=shape, assess=False)
    result.save(tmp_path / "model.json")
    result.export("excel", tmp_path / "model.xlsx")
    with ZipFile(tmp_path / "model.xlsx") as book:
        texts = [b"".join(map(book.read, book.namelist())).decode()]
    texts += [(tmp_path / "model.json").read_text(), *map(result.export, ("python", "r", "sql"))]
    for text in texts:
        assert "s11" in text
        assert "secret" not in text
    assert result.predict(frame[:5])["flag"].is_not_null().all()


def shops(count, traits, seed=0):
    """Only the first trait matters. The shops after the first `count` are new."""
    random = np.random.default_rng(seed)
    shop = np.repeat(np.arange(count + 300), 12)
    own = random.normal(size=(traits, count + 300))[:, shop]
    price, noise = random.normal(size=(2, len(shop)))
    sales = price + 2 * own[0] + random.normal(0, 2, count + 300)[shop] + noise
    columns = {f"trait{k}": values for k, values in enumerate(own)}
    frame = pl.DataFrame(
        columns | {"price": price, "name": [f"s{k}" for k in shop], "sales": sales}
    )
    return frame[: 12 * count], frame[12 * count :]


@pytest.mark.parametrize("count, traits", [(30, 5), (60, 20), (200, 40)])
@pytest.mark.parametrize("order", [1, -1])
def test_columns_that_are_constant_within_units_predict_new_units(count, traits, order):
    old, new = shops(count, traits)
    result = unbend.fit(old.select(old.columns[::order]), "sales", assess=False)
    error = (result.predict(new)["residual"] ** 2).mean() ** 0.5
    assert error < 1.2 * 5**0.5 < new["sales"].std()
    assert "within a level of name" in " ".join(str(result).split())


def test_so_do_columns_whose_difference_is():
    old, new = (
        each.with_columns(year=pl.int_range(pl.len()) % 12).select(
            "year",
            (40 + 4 * pl.col("trait0") + pl.col("year")).alias("age"),
            "price",
            "name",
            "sales",
        )
        for each in shops(40, 1, seed=1)
    )
    result = unbend.fit(old, "sales", shape="linear", assess=False)
    assert (result.predict(new)["residual"] ** 2).mean() ** 0.5 < new["sales"].std()


def test_many_levels_are_shrunk_as_lm_shrinks_random_intercepts():
    old, _ = shops(200, 1)
    searched = unbend.fit(old, "sales ~ name", assess=False, shape="linear")
    written = unbend.lm(old, "sales ~ (1 | name)")
    first, second = (each.predict(old)["prediction"] for each in (searched, written))
    np.testing.assert_allclose(first, second, atol=1e-3)


def test_a_trait_has_limits_from_the_units_and_new_units_have_intervals_that_hold():
    held, covered = [], []
    for seed in range(30):
        old, new = shops(20, 1, seed)
        result = unbend.fit(old, "sales", shape="linear", assess=False)
        answer = result.what_if("trait0 = trait0 + 1")
        held.append(answer.lower < 2 < answer.upper)
        found = result.predict(new)
        covered.append(found["sales"].is_between(found["lower"], found["upper"]).mean())
    assert np.mean(held) > 0.85 and np.mean(covered) > 0.91
