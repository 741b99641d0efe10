"""Exposures, labels written as numbers, and standards are each taken for what they are."""

import numpy as np
import polars as pl
import pytest

import unbend


def claims(rows=400):
    """Those in arm B are followed for longer, but claim less often."""
    random = np.random.default_rng(0)
    b = random.random(rows) < 0.5
    years = random.uniform(0.5, 2, rows) * np.where(b, 5, 1)
    counts = random.poisson(years * np.exp(1 - 0.5 * b))
    return pl.DataFrame({"b": 1.0 * b, "years": years, "logged": np.log(years), "y": counts})


@pytest.mark.parametrize("offset", ["log(years)", "log(years / 100)", "logged"])
def test_an_exposure_multiplies(offset):
    frame = claims()
    result = unbend.fit(frame, f"y ~ b + offset({offset})", penalty="none")
    rates = frame.group_by("b").agg(rate=pl.sum("y") / pl.sum("years")).sort("b")["rate"]
    new = pl.DataFrame({"b": [0, 1, 1], "years": [1, 1, 1000]})
    predicted = result.predict(new.with_columns(logged=pl.col("years").log()))["prediction"]
    np.testing.assert_allclose(predicted, [rates[0], rates[1], 1000 * rates[1]], rtol=1e-4)
    assert all(driver.clear for driver in result.drivers)


def test_an_offset_that_adds_still_adds():
    frame = claims().with_columns(y=pl.col("years") * 100 + pl.col("y"), base=pl.col("years") * 100)
    assert unbend.fit(frame, "y ~ b + offset(base)", assess=False).link == "identity"


def test_an_exposure_of_a_negative_target_is_ambiguous():
    frame = claims().with_columns(y=pl.col("y") - 3)
    with pytest.raises(unbend.UnbendError, match="--family gaussian"):
        unbend.fit(frame, "y ~ b + offset(log(years))")
    assert unbend.fit(frame, "y ~ b + offset(log(years))", family="gaussian").link == "identity"


@pytest.mark.parametrize("link", [None, "inverse", "identity"])
def test_gamma_fits_amounts_that_grow_fast(link):
    random = np.random.default_rng(0)
    x = random.uniform(0, 6, 100)
    frame = pl.DataFrame({"x": x, "y": np.exp(x) * random.gamma(10, 0.1, 100)})
    result = unbend.fit(frame, "y", family="gamma", link=link)
    assert result.link == (link or "log")
    predicted = result.predict(pl.DataFrame({"x": [-50, 0, 6, 50]}))
    assert (predicted["prediction"] > 0).all() and predicted["upper"].is_finite().all()


def votes(name):
    random = np.random.default_rng(0)
    code = random.integers(1, 4, 300)
    return pl.DataFrame({name: code, "y": random.normal(np.array([0, 0, 10, 2])[code])})


@pytest.mark.parametrize("name", ["party", "provnum", "Store ID", "zip_code"])
def test_numbers_that_name_things_are_levels(name):
    frame = votes(name)
    result = unbend.fit(frame, "y", shape="linear", penalty="none")
    means = frame.select(pl.mean("y").over(name))["y"]
    np.testing.assert_allclose(result.predict(frame)["prediction"], means)
    assert f'--as "{name}=number"' in " ".join(str(result).split())


@pytest.mark.parametrize(
    ("name", "target", "options"),
    [
        ("dose", "y", {}),
        ("party", "y", {"kinds": {"party": "number"}}),
        ("party", "y ~ log(party)", {}),
    ],
)
def test_other_numbers_stay_amounts(name, target, options):
    result = unbend.fit(votes(name), target, shape="linear", penalty="none", **options)
    assert len(result.coefficients) == 2


def warns(x, y):
    frame = pl.DataFrame({"x": x, "y": y})
    return "in disguise" in " ".join(str(unbend.fit(frame, "y", assess=False)).split())


@pytest.mark.parametrize(
    "standards",
    [np.repeat(0.5 ** np.arange(7), 8), np.repeat([0, 1, 2, 5, 10, 20], 4), np.arange(15.0)],
)
def test_a_calibration_standard_is_no_leak(standards):
    noise = np.random.default_rng(0).normal(0, 0.001 * standards.max(), len(standards))
    assert not warns(standards, 1 + 2 * standards + noise)


@pytest.mark.parametrize("made", [lambda y: y // 10, lambda y: y.round(), lambda y: 2.54 * y])
def test_what_is_made_from_the_target_is_one(made):
    y = np.random.default_rng(0).normal(60, 15, 200)
    assert warns(made(y), y)


def test_an_exposure_is_a_driver_of_its_own():
    drivers = unbend.fit(claims(), "y ~ b + offset(log(years))").drivers
    assert [each.columns for each in drivers] == [("years",), ("b",)]


def test_fixed_effects_on_pairs_of_yes_no_rows_are_refused():
    random = np.random.default_rng(0)
    x = random.normal(size=200)
    frame = pl.DataFrame(
        {"id": np.arange(200) // 2, "x": x, "y": x + random.logistic(size=200) > 0}
    )
    with pytest.raises(unbend.UnbendError, match="Use lm with --family binomial"):
        unbend.fit(frame, "y ~ x | id")
