"""Periods written as codes, rules for dates, and clocks that change, against pandas' calendars."""

import runpy
import sqlite3
from contextlib import closing
from datetime import date

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pytest

import unbend


def forecast(times, y=None, target="y", **options):
    noise = np.random.default_rng(0).normal(size=len(times))
    table = pd.DataFrame({"when": times, "y": noise + (100 if y is None else np.asarray(y))})
    return unbend.fit(table, target, time="when", assess=False, **options)


def check_exports(result, rows, folder):
    """`rows` is a polars frame. DuckDB guesses its types from the file."""
    expected = pytest.approx(result.predict(rows)["prediction"].to_list(), rel=1e-9)
    result.export("python", folder / "model.py")
    assert [*map(runpy.run_path(str(folder / "model.py"))["predict"], rows.to_dicts())] == expected
    rows.write_csv(folder / "rows.csv")
    query = result.export("sql")
    with duckdb.connect() as connection:
        connection.read_csv(folder / "rows.csv").create("data")
        assert [row[-1] for row in connection.execute(query).fetchall()] == expected
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.execute('CREATE TABLE data ("when")')
        connection.executemany("INSERT INTO data VALUES (?)", rows.rows())
        assert [row[-1] for row in connection.execute(query)] == expected


# Each has pandas' step, the periods in a season, and how a date is spelled.
NUMBERS = {
    "month": ("MS", 12, lambda d: int(f"{d:%Y%m}")),
    "month after a point": ("MS", 12, lambda d: float(f"{d:%Y.%m}")),
    "quarter": ("QS", 4, lambda d: 10 * d.year + d.quarter),
    "padded quarter": ("QS", 4, lambda d: 100 * d.year + d.quarter),
    "half": ("2QS", 2, lambda d: 10 * d.year + 1 + d.month // 7),
    "week": ("W-MON", 1, lambda d: int(f"{d:%G%V}")),
    "day": ("D", 7, lambda d: int(f"{d:%Y%m%d}")),
    "day of the year": ("D", 7, lambda d: int(f"{d:%Y%j}")),
    "hour": ("h", 24, lambda d: int(f"{d:%Y%m%d%H}")),
}
TEXTS = {
    "2023Q4": ("QS", 4, lambda d: f"{d.year}Q{d.quarter}"),
    "4Q2023": ("QS", 4, lambda d: f"{d.quarter}Q{d.year}"),
    "2023-H2": ("2QS", 2, lambda d: f"{d.year}-H{1 + d.month // 7}"),
    "2023M1": ("MS", 12, lambda d: f"{d.year}M{d.month}"),
    "2023-W52": ("W-MON", 1, lambda d: f"{d:%G-W%V}"),
    "2023W52": ("W-MON", 1, lambda d: f"{d:%GW%V}"),
    "2023-52": ("W-MON", 1, lambda d: f"{d:%G-%V}"),
}


@pytest.mark.parametrize("name", NUMBERS | TEXTS)
def test_a_code_follows_its_calendar_and_has_its_season(name, tmp_path):
    step, season, spell = (NUMBERS | TEXTS)[name]
    past = pd.date_range(end="2020-12-31 23:00", periods=120, freq=step, normalize=step != "h")
    dates = pd.date_range(past[0], periods=150, freq=step)
    times = [*map(spell, dates)]
    truth = 100 + 30 * (np.arange(150) % season == 0)
    forecast(times[:120], truth[:120]).save(tmp_path / "model.json")
    model = unbend.load(tmp_path / "model.json")
    rows = pl.DataFrame({"when": times[120:]})
    given = model.predict(rows)["prediction"].to_list()
    assert given == pytest.approx(truth[120:], abs=3)
    ahead = model.predict(ahead=30)
    assert ahead["prediction"].to_list() == pytest.approx(given)
    if name in NUMBERS:
        assert ahead["when"].to_list() == times[120:]
        check_exports(model, rows, tmp_path)


def test_weeks_that_start_on_sunday_have_their_own_long_years():
    weeks = [100 * year + k for year in (2013, 2014, 2015) for k in range(1, 53 + (year == 2014))]
    assert forecast(weeks).predict(ahead=1)["when"][0] == 201601


@pytest.mark.parametrize("first, step", [(1990, 1), (100_001, 1), (20_001, 10), (1990, 0.25)])
def test_years_and_counts_stay_numbers(first, step):
    result = forecast(first + step * np.arange(40))
    assert result.predict(ahead=1)["when"][0] == first + 40 * step


MONTHS = [int(f"{d:%Y%m}") for d in pd.date_range("2020-01", "2023-12", freq="MS")]


def test_a_code_is_a_number_where_the_request_needs_one():
    assert forecast(MONTHS, where="when >= 202101").rows == 36
    assert forecast(MONTHS, kinds={"when": "number"}).predict(ahead=1)["when"][0] > 202312
    assert "no calendar" in str(forecast(MONTHS, target="y ~ when + I(when > 202106)").decisions)


def test_a_code_has_lags_and_a_false_one_is_flagged():
    result = forecast(MONTHS, target="y ~ when + lag(y)")
    rows = pl.DataFrame({"when": [202312, 202401, 202413], "y": 100.0})
    assert result.rows == 47 and "yyyymm" in str(result.decisions)
    flags = result.predict(rows)["flag"]
    assert flags[1] is None and "when" in flags[2]


def every(*steps):
    ranges = (pd.date_range("2019-01-01", "2026-12-31", freq=step) for step in steps)
    return pd.DatetimeIndex(sorted({day for each in ranges for day in each}))


RULES = {
    **{
        step: every(step)
        for step in ("SME", "SMS", "SMS-16", "BME", "BMS", "QE", "BQE", "2W-FRI", "28D", "30D", "B")
    },
    "third Wednesday": every("WOM-3WED"),
    "last Friday": every(pd.offsets.LastWeekOfMonth(weekday=4)),
    "first and third Monday": every("WOM-1MON", "WOM-3MON"),
    "third Friday of a quarter": every("WOM-3FRI")[2::3],
    "Monday and Thursday": every("W-MON", "W-THU"),
    "third working day": every("BMS") + pd.offsets.BDay(2),
    "pay days": every("SME").map(pd.offsets.BDay().rollback),
    "the 1st, or the working day before": every("MS").map(pd.offsets.BDay().rollback),
}


@pytest.mark.parametrize("name", RULES)
def test_dates_ahead_keep_the_rule(name):
    dates = RULES[name]
    past, future = dates[dates < "2024"], dates[dates >= "2024"]
    past = past.delete([3, 7])
    assert forecast(past).predict(ahead=len(future))["when"].to_list() == [*future.date]


def test_a_holiday_does_not_break_the_rule():
    dates = pd.date_range("2020", "2024-01-31", freq="BMS")
    moved = [day + pd.offsets.BDay(int(day.day_of_year == 1)) for day in dates]
    assert forecast(moved).predict(ahead=2)["when"].to_list() == [date(2024, k, 1) for k in (2, 3)]


@pytest.mark.parametrize("name", ["SME", "SMS", "pay days", "first and third Monday"])
def test_twice_a_month_has_a_season_within_the_month(name, tmp_path):
    truth = 100 + 50 * (np.arange(96) % 2)
    result = forecast(RULES[name][:72], truth[:72])
    ahead = result.predict(ahead=24)
    assert ahead["prediction"].to_list() == pytest.approx(truth[72:], abs=2)
    check_exports(result, ahead.select(pl.col("when").cast(pl.String)), tmp_path)


@pytest.mark.parametrize("as_text", [True, False])
@pytest.mark.parametrize(
    "zone, end", [("Europe/Berlin", "2024-03-29"), ("America/Denver", "2023-11-03")]
)
def test_a_peak_stays_on_the_local_clock(zone, end, as_text, tmp_path):
    first = pd.Timestamp(end, tz=zone) - pd.Timedelta(days=250)
    times = pd.date_range(first, periods=24 * 255, freq="h")
    truth = 100 + 50 * (times.hour == 18)
    texts = [time.isoformat() for time in times]
    result = forecast((texts if as_text else times)[:-120], truth[:-120])
    ahead = result.predict(ahead=120)
    assert [time.isoformat() for time in ahead["when"]] == texts[-120:]
    assert ahead["prediction"].to_list() == pytest.approx(truth[-120:], abs=2)
    check_exports(result, pl.DataFrame({"when": texts[-120:]}), tmp_path)

    notes = []
    result.predict(pl.DataFrame({"when": ["2024-05-01T16:00Z"]}), notify=notes.append)
    assert any(zone in note for note in notes)


def test_offsets_of_no_known_place_stay_on_their_own_clock():
    days = pd.date_range("2024-01-01", periods=70)
    texts = [f"{day:%F}T00:00+0{1 + (day.month > 1)}:00" for day in days]
    assert forecast(texts).predict(ahead=1)["when"][0] == date(2024, 3, 11)


def test_a_lag_passes_the_hour_that_comes_twice():
    times = pd.date_range("2023-10-25", periods=200, freq="h", tz="Europe/Berlin")
    assert forecast([t.isoformat() for t in times], target="y ~ when + lag(y)").rows == 199
