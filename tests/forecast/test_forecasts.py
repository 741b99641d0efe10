"""Forecasts against series whose truth is known, and against refits by hand."""

import re
from datetime import date, datetime, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
from dateutil.easter import easter

import unbend
from unbend.engine.parts import assemble
from unbend.passes.blocks import Block
from unbend.terms.expressions import Column, DatePart


def rmse(a, b):
    return float(np.sqrt(np.mean((np.asarray(a) - np.asarray(b)) ** 2)))


def monthly(rows=120, seed=0, wander=1.0):
    random, t = np.random.default_rng(seed), np.arange(rows)
    y = 200 + t + 20 * np.sin(t * np.pi / 6) + wander * random.normal(size=rows).cumsum()
    when = pd.date_range("2010-01-01", periods=rows, freq="MS").date
    return pl.DataFrame({"when": list(when), "y": y + random.normal(size=rows)})


def forecast(table, **options):
    return unbend.fit(table, "y", time="when", **{"assess": False} | options)


@pytest.fixture(scope="module")
def assessed():
    return forecast(monthly(), assess=True)


def test_calendar_parts_agree_with_the_library():
    days = pd.date_range("1890-01-01", "2110-12-31", freq="5D")
    block = Block({"d": (days - pd.Timestamp(0)).days.to_numpy(float)}, np.arange(len(days)))
    from_easter = [(day - easter(day.year)).days for day in days.date]
    assert DatePart(Column("d"), "easter").evaluate(block).tolist() == from_easter
    assert DatePart(Column("d"), "monthday").evaluate(block).tolist() == days.day.tolist()


def test_trend_and_season_continue_and_intervals_widen(assessed):
    rows = assessed.predict(ahead=24)
    assert rows["when"][0] == date(2020, 1, 1) and rows["when"][-1] == date(2021, 12, 1)
    clean = forecast(monthly(wander=0)).predict(ahead=24)["prediction"]
    t = np.arange(120, 144)
    assert rmse(clean, 200 + t + 20 * np.sin(t * np.pi / 6)) < 1.5
    width = (rows["upper"] - rows["lower"]).to_numpy()
    assert width[12:].mean() > 1.1 * width[:12].mean()


def test_reported_errors_equal_refits_by_hand(assessed):
    table, ours, naive = monthly(), [], []
    for start in range(80, 120, 8):
        ours += list(forecast(table[:start]).predict(table[start : start + 8])["residual"])
        naive += list(table["y"][start : start + 8] - table["y"][start - 12 : start - 4])
    assert assessed.cv.rmse == pytest.approx(rmse(ours, 0), rel=1e-6)
    assert assessed.forecast.backtest.naive_rmse == pytest.approx(rmse(naive, 0))
    assert "repeating the last year" in " ".join(str(assessed).split())


def test_forward_scores_equal_weighted_ridge_on_the_earlier_rows():
    table = monthly().with_columns(
        pl.col("y") + (pl.col("when").dt.month() == 3) * pl.int_range(120)
    )
    selected = forecast(table).search.selected
    found, sample = selected.smooth, selected.training.sample
    assert found.scorer.recency is not None
    x = np.column_stack([assemble(found.parts).matrix(sample), np.ones(120)])
    x[:, :-1] -= x[:, :-1].mean(axis=0)
    weights, z = found.scorer.weights, found.scorer.response
    for tested in found.scorer.sample.splits.folds:
        first = tested[0]
        w = weights[:first] * weights[-1] / weights[first]
        system = x[:first].T * w @ x[:first] + np.diag([*found.solution.penalties, 0])
        slopes = np.linalg.solve(system, x[:first].T * w @ z[:first])
        assert x[tested] @ slopes == pytest.approx(found.held_out[tested], rel=1e-4)


def test_the_saved_model_is_the_candidate_that_was_scored(assessed, tmp_path):
    selected = assessed.search.selected
    assert assessed.model.fitted(selected.training.sample) == pytest.approx(selected.chosen.fitted)
    assessed.save(tmp_path / "m.json")
    assert unbend.load(tmp_path / "m.json").predict(ahead=5).equals(assessed.predict(ahead=5))


def test_rush_hours_differ_between_working_days_and_days_off():
    when = pd.date_range("2024-01-01", periods=24 * 70, freq="h")
    truth = 100 + 300 * np.where(when.day_of_week < 5, when.hour == 8, when.hour == 13)
    table = pd.DataFrame(
        {"when": when, "y": truth + np.random.default_rng(0).normal(0, 10, len(when))}
    )
    assert rmse(forecast(table[:-168]).predict(ahead=168)["prediction"], truth[-168:]) < 5


@pytest.mark.parametrize("time", ["when", None])
def test_holidays_that_move(time):
    when = pd.date_range("2010-01-01", "2016-12-31")
    thanks = (when.month == 11) & (when.day_of_week == 3) & (when.day >= 22) & (when.day <= 28)
    friday = np.isin(when.date, [easter(year) - timedelta(2) for year in range(2010, 2017)])
    truth = 100 - 40 * thanks - 30 * friday + 10 * (when.day_of_week > 4)
    table = pd.DataFrame(
        {"when": when, "y": truth + np.random.default_rng(0).normal(0, 2, len(when))}
    )
    result = unbend.fit(table[:-366], "y", time=time, assess=False, keep_rows=True)
    assert np.abs(result.predict(table[-366:])["prediction"] - truth[-366:]).max() < 6
    if time:
        assert [day.name for day in result.forecast.holidays][:2] == [
            "the 4th Thu of Nov",
            "Easter-2",
        ]


@pytest.mark.parametrize("names", [["a", "b", "c"], [7, 3, 5]])
def test_several_series_unsorted_and_with_gaps(names):
    t, random = np.arange(66), np.random.default_rng(0)
    when = list(pd.date_range("2015-01-01", periods=66, freq="MS").date)
    truth = pl.concat(
        pl.DataFrame(
            {"when": when, "store": name, "y": 100.0 * (k + 1) + (k - 1) * t + 9 * (t % 12 == 11)}
        )
        for k, name in enumerate(names)
    )
    past = truth.filter(pl.col("when") < date(2020, 1, 1)).sample(
        fraction=0.9, shuffle=True, seed=1
    )
    result = forecast(past.with_columns(pl.col("y") + random.normal(size=len(past))), assess=True)
    rows = result.predict(ahead=6).join(truth, on=["when", "store"])
    assert len(rows) == 18 and rmse(rows["prediction"], rows["y"]) < 2.5


@pytest.mark.parametrize(
    ("when", "expected"),
    [
        (pd.bdate_range("2024-01-01", "2024-03-28"), [date(2024, 3, 29), date(2024, 4, 1)]),
        (
            pd.date_range("2020-01-31", "2023-12-31", freq="ME"),
            [date(2024, 1, 31), date(2024, 2, 29)],
        ),
        (
            pd.date_range("2015-01-01", "2023-10-01", freq="QS"),
            [date(2024, 1, 1), date(2024, 4, 1)],
        ),
        (
            pd.date_range("2023-01-02", "2023-12-25", freq="7D"),
            [date(2024, 1, 1), date(2024, 1, 8)],
        ),
        (
            pd.date_range("2024-01-01", "2024-01-03 23:00", freq="30min"),
            [datetime(2024, 1, 3, 23, 30), datetime(2024, 1, 4)],
        ),
        (np.repeat(np.arange(1990, 2020), 3), [2020, 2021]),
        (np.arange(2000, 2010, 0.25), [2010, 2010.25]),
    ],
)
def test_the_next_periods(when, expected):
    y = np.arange(len(when)) + np.random.default_rng(0).normal(size=len(when))
    rows = forecast(pd.DataFrame({"when": when, "y": y})).predict(ahead=2)
    assert rows["when"].to_list() == expected


def test_intervals_of_rows_and_of_totals_hold():
    rows, totals = [], []
    for seed in range(25):
        table = monthly(96, seed, wander=2)
        result, later = forecast(table[:84]), table[84:]
        found, total = (
            result.predict(later),
            result.predict(ahead=12, total=True).row(0, named=True),
        )
        rows.append(found["y"].is_between(found["lower"], found["upper"]).mean())
        totals.append(total["lower"] <= later["y"].sum() <= total["upper"])
        assert total["prediction"] == pytest.approx(found["prediction"].sum())
        assert total["upper"] <= found["upper"].sum() + 1e-6
    assert np.mean(rows) > 0.88 and np.mean(totals) > 0.87


def test_a_total_of_least_squares_is_exact():
    cars = pl.read_csv(unbend.example("mtcars"))
    result, x = unbend.lm(cars, "mpg ~ wt"), np.column_stack([np.ones(32), cars["wt"]])
    summed = x[:10].sum(axis=0)
    reach = 2.0422724563 * result.sigma * np.sqrt(10 + summed @ np.linalg.solve(x.T @ x, summed))
    total = result.predict(cars[:10], total=True).row(0, named=True)
    assert total["upper"] - total["prediction"] == pytest.approx(reach)


def test_short_coverage_is_a_warning():
    shocks = np.append(np.zeros(80), np.repeat(10 * (-4.0) ** np.arange(5), 8))
    result = forecast(monthly().with_columns(pl.col("y") + shocks), assess=True, keep_rows=True)
    assert "Warning: 95% intervals held only" in str(result)


def test_future_rows_that_lack_a_predictor():
    table = monthly().with_columns(price=np.random.default_rng(1).normal(size=120))
    result = forecast(table.with_columns(pl.col("y") - 9 * pl.col("price")))
    for asked in {"ahead": 3}, {"data": table.select("when")}:
        with pytest.raises(unbend.UnbendError, match=r'"price".*fit again with --drop'):
            result.predict(**asked)


@pytest.mark.parametrize(
    "asked", [{}, {"ahead": 0}, {"ahead": 1.5}, {"ahead": 2, "data": monthly()}]
)
def test_bad_requests(assessed, asked):
    with pytest.raises(unbend.UnbendError, match="--ahead"):
        assessed.predict(**asked)


def test_the_report_draws_the_forecast(assessed):
    assert {"forecast", "seasons"} <= set(assessed.charts)


def test_a_sampled_panel_keeps_its_period_and_every_series():
    day, store, item = (each.ravel() for each in np.mgrid[:400, :20, :15])
    y = 50 + store + 2 * item + day / 20 + np.random.default_rng(0).normal(size=len(day))
    table = pl.DataFrame({"when": day, "store": store, "item": item, "y": y})
    result = forecast(table.with_columns(pl.format("s{}", "store"), pl.format("i{}", "item")))
    total = result.predict(ahead=2, total=True).row(0, named=True)
    assert result.search_rows < len(table) and total["rows"] == 600
    assert total["prediction"] == pytest.approx(600 * (50 + 9.5 + 14 + 400.5 / 20), rel=0.002)


def test_a_yearly_peak_is_not_set_aside():
    table = monthly(60).with_columns(pl.col("y") * (1 + 9 * (pl.col("when").dt.month() == 12)))
    assert forecast(table).predict(ahead=12)["prediction"][-1] > 2000


@pytest.mark.parametrize("recurs", [True, False])
def test_another_column_makes_a_season_only_if_it_recurs(recurs):
    random = np.random.default_rng(0)
    months = pl.date_range(pl.date(2005, 1, 1), pl.date(2024, 12, 1), "1mo", eager=True)
    x = random.normal(size=240)
    if recurs:
        x += 8 * np.cos(2 * np.pi * np.arange(240) / 12)
    else:
        x[-12:] -= np.linspace(0, 8, 12)
    rows = pl.DataFrame({"month": months, "x": x, "y": 100 + x + random.normal(0, 2, 240)})
    said = str(unbend.fit(rows, "y", time="month"))
    low, high = re.search(r"Over the year, from (\S+) .* to (\S+) ", said).groups()
    assert float(high) - float(low) == pytest.approx(16 * recurs, abs=3)
