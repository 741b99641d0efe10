"""A log that omits its zeros, against the same table with them written out."""

import numpy as np
import pandas as pd
import pytest

import unbend

DAYS = pd.date_range("2022-01-01", periods=400)


def sales(times=DAYS, share=0.3, seed=0):
    random = np.random.default_rng(seed)
    y = (random.random(len(times)) < share) * (1 + random.poisson(3, len(times)))
    y[[0, -1]] = 2
    return pd.DataFrame({"when": times, "y": y})


def forecast(table, target="y", **options):
    return unbend.fit(table, target, time="when", assess=False, **options)


def said(result, choice):
    return " ".join(each.reason for each in result.decisions if each.choice == choice)


@pytest.mark.parametrize(
    "times, share",
    [
        (DAYS, 0.3),
        (DAYS, 0.08),
        (pd.bdate_range("2022", periods=300), 0.5),
        (pd.date_range("2020", periods=150, freq="W"), 0.6),
        (pd.date_range("2015", periods=90, freq="ME"), 0.5),
        (np.arange(1, 101), 0.4),
    ],
)
def test_a_log_is_forecast_as_if_its_zeros_were_written(times, share):
    whole = sales(times, share)
    result = forecast(whole[whole.y > 0])
    assert result.rows == len(whole)
    assert f"{sum(whole.y == 0)} of the {len(whole)} periods" in said(result, "add_rows")
    ours, theirs = result.predict(ahead=20), forecast(whole).predict(ahead=20)
    assert ours["when"].equals(theirs["when"])
    assert ours["prediction"].sum() == pytest.approx(theirs["prediction"].sum(), rel=0.01)


def test_each_series_runs_from_its_first_row_until_it_stops():
    spans = {"a": DAYS, "late": DAYS[200:], "stopped": DAYS[:250], "quiet": DAYS[:-3]}
    parts = [
        sales(days, 0.5, seed).assign(item=name, brand=name[0] < "m")
        for seed, (name, days) in enumerate(spans.items())
    ]
    log = pd.concat(parts).query("y > 0")
    assert forecast(log).rows == 400 + 200 + 250 + 400
    assert {*forecast(log, drop="brand").predict(ahead=1)["item"]} == {"a", "late", "quiet"}


def test_an_empty_target_stays_unknown():
    log = sales().query("y > 0").astype({"y": float})
    log.iloc[5, 1] = np.nan
    assert forecast(log).rows == 399


def test_a_doubtful_log_gets_a_warning_whose_way_out_works():
    log = sales().query("y > 0")
    priced = log.assign(price=np.random.default_rng(1).uniform(1, 2, len(log)))
    assert '"price" with --drop' in said(forecast(priced), "warn")
    assert forecast(priced, drop="price").rows == 400
    for result in (
        forecast(log.assign(y=log.y + 100)),
        forecast(log, "log(y) ~ when"),
        forecast(log, keep_rows=True),
        forecast(log, where="y > 1"),
    ):
        assert result.rows <= len(log) and "have no row" in said(result, "warn")


def test_measurements_with_gaps_are_left_alone():
    random = np.random.default_rng(0)
    counts = 1 + random.poisson(3, 400)
    kept = random.random(400) < 0.7
    for name, values, rows in (
        ("y", 100 + random.normal(size=400).cumsum(), kept),
        ("y", np.rint(15 + 8 * np.sin(np.arange(400) / 58) + random.normal(size=400)), kept),
        ("wind_speed", counts, kept),
        ("y", counts, (DAYS.day_of_week < 5) & (random.random(400) < 0.96)),
        ("y", counts, (DAYS.month != 6) & (DAYS.month != 7)),
        ("y", counts, np.arange(400) % 3 == 0),
    ):
        assert forecast(pd.DataFrame({"when": DAYS, name: values})[rows], name).rows == rows.sum()
