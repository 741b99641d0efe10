"""Held-out rows teach the model nothing, and noise is called noise."""

import re

import numpy as np
import polars as pl
import pytest

import unbend
from unbend.options import FoldOptions
from unbend.search.settings import Settings


def messy(frame, seed=0):
    random = np.random.default_rng(seed)
    street = pl.Series(random.integers(0, 90, len(frame))).cast(pl.String) + " Street"
    age = np.where(random.random(len(frame)) < 0.1, np.nan, frame["age"])
    return frame.with_columns(street=street, age=pl.Series(age).fill_nan(None))


@pytest.mark.parametrize("sample_rows", [10_000, 200])
def test_changing_a_folds_rows_leaves_the_model_trained_without_them(homes, fit_with, sample_rows):
    """Every other row of the fold is changed, and the rest are predicted as they were."""
    frame, other = messy(homes(500)), messy(homes(500, seed=1), seed=1)
    other = other.with_columns(pl.col("area", "price") * 50, kind=pl.lit("hut"))
    settings, folds = Settings(sample_rows=sample_rows), FoldOptions(folds=2)
    before = fit_with(frame, "price", settings, folds=folds).search.assessment
    first = before.tests[0].positions
    spoiled = pl.Series(np.isin(np.arange(500), first[::2]))
    changed = pl.DataFrame([other[c].zip_with(spoiled, frame[c]) for c in frame.columns])
    after = fit_with(changed, "price", settings, folds=folds).search.assessment
    assert (after.tests[0].positions == first).all()
    same, rest = slice(1, len(first), 2), slice(len(first), None)
    np.testing.assert_allclose(after.predicted[same], before.predicted[same], rtol=1e-12)
    np.testing.assert_allclose(after.bounds[:, same], before.bounds[:, same], rtol=1e-12)
    assert not np.allclose(after.predicted[rest], before.predicted[rest])


@pytest.mark.parametrize("scheme", ["group", "time"])
def test_the_reported_error_is_that_of_refits_by_hand(homes, scheme):
    parts = 4 if scheme == "group" else 9  # By time, the last third of the rows is tested.
    frame = messy(homes(216)).with_columns(part=np.arange(216) % parts + 2001.0)
    folds, errors = (4 if scheme == "group" else 3), []
    for part in range(2001 + parts - folds, 2001 + parts):
        train = frame.filter(pl.col("part") < part if scheme == "time" else pl.col("part") != part)
        refit = unbend.fit(train, "price", folds=folds, assess=False, **{scheme: "part"})
        errors += refit.predict(frame.filter(part=part))["residual"].to_list()
    reported = unbend.fit(frame, "price", folds=folds, **{scheme: "part"}).cv
    assert reported.rmse == pytest.approx(np.mean(np.square(errors)) ** 0.5, rel=1e-7)
    assert reported.rows == len(errors)


@pytest.mark.parametrize(("rows", "columns"), [(60, 10), (60, 40), (60, 400)])
def test_noise_gains_nothing(rows, columns):
    gains = []
    for seed in range(3):
        random = np.random.default_rng(seed)
        frame = pl.DataFrame(random.lognormal(size=(rows, columns)))
        result = unbend.fit(frame.with_columns(y=random.normal(10, 1, rows)), "y", folds=3)
        gains.append(result.cv.rmse / result.cv.mean_rmse)
        assert str(result).startswith(("These columns do not predict", "The equation does not"))
    assert 0.98 < np.mean(gains) < 1.15


def test_copies_of_a_row_do_not_vouch_for_each_other():
    random = np.random.default_rng(0)
    frame = pl.DataFrame(random.normal(size=(40, 12))).with_columns(y=random.normal(size=40))
    cv = unbend.fit(pl.concat([frame] * 6), "y").cv
    assert "copies" in cv.scheme
    assert cv.rmse > 0.97 * cv.mean_rmse


def test_chance_repeats_in_discrete_data_stay_apart():
    random = np.random.default_rng(0)
    a, b = random.integers(0, 3, (2, 300))
    cv = unbend.fit(pl.DataFrame({"a": a, "b": b, "y": a * b + random.integers(0, 2, 300)}), "y").cv
    assert "shuffled" in cv.scheme
    assert cv.rmse < 0.55


def test_a_date_adds_the_forward_error():
    random = np.random.default_rng(0)
    days = np.datetime64("2020-01-01") + np.arange(400)
    frame = pl.DataFrame({"day": days, "y": 50 + random.normal(size=400).cumsum()})
    result = unbend.fit(frame, "y")
    assert result.stricter_cv[0].rmse > 1.5 * result.cv.rmse
    assert '--time "day"' in " ".join(str(result).split())


@pytest.mark.parametrize("named", [True, False])
def test_units_learned_by_heart_show_in_the_grouped_error(named):
    random = np.random.default_rng(0)
    unit = np.repeat(np.arange(60), 6)
    y = random.normal(size=60)[unit] + random.normal(0, 0.3, 360)
    frame = pl.DataFrame(random.normal(size=(60, 3))[unit]).with_columns(y=y)
    if named:
        frame = frame.with_columns(patient_id=unit + 1, year=2001 + np.arange(360) % 6)
    result = unbend.fit(frame, "y", folds=3)
    assert len(result.stricter_cv) == 1 + named
    assert result.stricter_cv[-1].r_squared < 0.1
    assert re.match(
        r"On rows with a new .* (worse|no better) than the mean alone",
        " ".join(str(result).split()),
    )


def test_ordinary_rows_get_no_stricter_error(homes):
    frame = homes(1000).with_columns(pl.col("age").round(), rooms=(pl.col("area") / 8).round())
    assert unbend.fit(frame, "price", shape="linear", folds=2).stricter_cv == ()


def test_folds_fitted_to_half_their_rows_say_so_and_score_every_row(homes, fit_with):
    whole, half = (
        fit_with(
            homes(8000), "price", Settings(sample_rows=1000, ample_rows=ample), shape="simple"
        ).cv
        for ample in (10_000, 5000)
    )
    assert "half" in half.scheme and half.rows == 8000
    assert half.rmse != whole.rmse
    assert half.rmse == pytest.approx(whole.rmse, rel=0.01)
