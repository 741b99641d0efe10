"""Held-out rows teach the model nothing, and noise is called noise."""

import numpy as np
import polars as pl
import pytest
from unbend.search.assessment import training_without
from unbend.search.problem import pose
from unbend.search.survey import survey_folds

import unbend
from unbend.options import FitOptions
from unbend.passes.folds import plan_folds
from unbend.passes.threads import engine
from unbend.search import assessment, start
from unbend.search.learn import learn
from unbend.tables.open import open_table


def messy(frame, seed=0):
    random = np.random.default_rng(seed)
    street = pl.Series(random.integers(0, 90, len(frame))).cast(pl.String) + " Street"
    age = np.where(random.random(len(frame)) < 0.1, np.nan, frame["age"])
    return frame.with_columns(street=street, age=pl.Series(age).fill_nan(None))


@pytest.mark.parametrize("sample_rows", [10_000, 200])
def test_changing_a_folds_rows_leaves_the_model_trained_without_them(
    homes, monkeypatch, sample_rows
):
    monkeypatch.setattr(start, "SAMPLE_ROWS", sample_rows)

    def without_first_fold(frame):
        table = open_table(frame, {})
        problem, whole = start.gather(pose(table, "price", FitOptions()), table)
        folds = plan_folds(whole.source, problem.options.folds)
        surveys = survey_folds(problem, whole.source, folds) if whole.sampled else None
        training = training_without(problem, whole, folds, surveys, 0)
        held_out = folds.assign(next(table.source.partitions())()) == 0
        return learn(problem, training).equation.model, held_out

    frame, other = messy(homes(500)), messy(homes(500, seed=1), seed=1)
    other = other.with_columns(pl.col("area", "price") * 50, kind=pl.lit("hut"))
    with engine():
        model, held_out = without_first_fold(frame)
        changed = pl.DataFrame(
            [other[c].zip_with(pl.Series(held_out), frame[c]) for c in frame.columns]
        )
        assert not changed.equals(frame)
        assert without_first_fold(changed)[0] == model


@pytest.mark.parametrize("scheme", ["group", "time"])
def test_the_reported_error_is_that_of_refits_by_hand(homes, scheme):
    frame = messy(homes(240)).with_columns(part=np.arange(240) % 4 + 2001.0)
    folds, errors = (4 if scheme == "group" else 3), []
    for part in range(2001 + (scheme == "time"), 2005):
        train = frame.filter(pl.col("part") < part if scheme == "time" else pl.col("part") != part)
        # A single period cannot be split, and then the inner folds are shuffled in both.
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
        assert str(result).startswith(("These columns predict nothing", "The equation does not"))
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
    assert "no clear gain on the mean alone" in " ".join(str(result).split())


def test_ordinary_rows_get_no_stricter_error(homes):
    frame = homes(1000).with_columns(pl.col("age").round(), rooms=(pl.col("area") / 8).round())
    assert unbend.fit(frame, "price", shape="linear", folds=2).stricter_cv == ()


def test_folds_fitted_to_half_their_rows_say_so_and_score_every_row(homes, monkeypatch):
    monkeypatch.setattr(start, "SAMPLE_ROWS", 1000)
    whole = unbend.fit(homes(8000), "price", shape="simple").cv
    monkeypatch.setattr(assessment, "_AMPLE_ROWS", 5000)
    half = unbend.fit(homes(8000), "price", shape="simple").cv
    assert "half" in half.scheme and half.rows == 8000
    assert half.rmse != whole.rmse
    assert half.rmse == pytest.approx(whole.rmse, rel=0.01)
