"""Series that fall, start or end, and tables that name and date them in odd ways."""

from datetime import date

import numpy as np
import polars as pl
import pytest

import unbend

MONTHS = np.arange(84)[:, None]
PAST = pl.col("t") < 72


def monthly(means, noise=0.05):
    """`means` is (months, series)."""
    t, k = (each.ravel() for each in np.indices(means.shape))
    errors = np.random.default_rng(0).normal(0, noise, len(t))
    return pl.DataFrame(
        {
            "when": (np.datetime64("2015-01") + t).astype("datetime64[D]"),
            "item": [f"item {each}" for each in k],
            "t": t,
            "k": k,
            "mean": means.ravel(),
            "y": means.ravel() * np.exp(errors),
        }
    )


def seasonal(peaks=(11,) * 30):
    return 100 * np.exp(0.5 * np.cos((MONTHS - np.array(peaks)) * np.pi / 6))


def forecast(table, *columns, **options):
    table = table.select("when", *(columns or ["item"]), "y")
    return unbend.fit(table, "y", time="when", assess=False, **options)


def next_year(truth, known=True):
    return forecast(truth.filter(PAST, known)).predict(truth.filter(~PAST))


def worst_miss(rows):
    return (rows["prediction"] / rows["mean"]).log().abs().max()


def test_the_season_of_a_falling_series_falls_with_it():
    means = seasonal()
    means[:, :1] *= np.exp(-0.05 * MONTHS)
    assert worst_miss(next_year(monthly(means)).filter(k=0)) < 0.2


def test_a_series_launched_in_its_peak_is_not_sized_by_it():
    late = (pl.col("k") > 0) | (pl.col("t") >= 70)
    assert worst_miss(next_year(monthly(seasonal()), late).filter(k=0)) < 0.1


def test_a_borrowed_season_is_as_unsure_as_the_seasons_differ():
    late = (pl.col("k") > 0) | (pl.col("t") >= 70)
    rows = next_year(monthly(seasonal(9 + np.arange(30) % 5)), late).filter(k=0)
    assert worst_miss(rows) > 0.3
    assert rows.select(pl.col("y").is_between("lower", "upper").mean()).item() > 0.9


def test_withdrawn_products_do_not_widen_the_intervals_of_the_others():
    means = seasonal()
    for k in range(8):
        means[40 + 3 * k :, k] = 0
    rows = next_year(monthly(means)).filter(pl.col("mean") > 0)
    assert (rows["lower"] / rows["mean"]).mean() > 0.85
    assert rows.select(pl.col("y").is_between("lower", "upper").mean()).item() > 0.9


def test_a_trend_is_told_when_only_one_period_was_tested():
    years = np.arange(10)[:, None]
    table = monthly(100 * 1.1**years * np.arange(1, 9), 0.005).with_columns(when=2000 + pl.col("t"))
    assert "the level rises in 8," in " ".join(str(forecast(table)).split())


@pytest.mark.parametrize("weekday", [0, 6])
@pytest.mark.parametrize("rule", ["week 51", "holds Christmas", "before Christmas"])
def test_a_weekly_peak_comes_in_its_week(rule, weekday):
    when = pl.col("when")
    peak = {
        "week 51": when.dt.week() == 51,
        "holds Christmas": (when.dt.month() == 12) & when.dt.day().is_between(19, 25),
        "before Christmas": (when.dt.month() == 12) & when.dt.day().is_between(12, 18),
    }[rule]
    table = monthly(np.full((52 * 9 + 20, 6), 100.0))
    table = table.with_columns(when=date(2015, 1, 5 + weekday) + pl.duration(weeks="t"))
    table = table.with_columns(pl.col("mean", "y") * (1 + 2 * peak))
    for year in 2022, 2023:  # By then the peak has fallen on each of its seven dates.
        rows = forecast(table.filter(when.dt.year() < year)).predict(table)
        assert worst_miss(rows.filter(when.dt.year() == year)) < 0.2


def test_a_name_is_preferred_to_a_date_or_a_measure_that_tells_the_series_apart():
    table = monthly(seasonal()).with_columns(
        opened=date(2001, 1, 1) + pl.duration(days=40 * pl.col("k")), area=10.5 + pl.col("k")
    )
    result = forecast(table, "opened", "area", "item")
    assert 'one for each "item"' in str(result)
    assert result.predict(ahead=1)["flag"].null_count() == 30


@pytest.mark.parametrize(
    "name", [date(2001, 1, 1) + pl.duration(days=40 * pl.col("k")), (pl.col("k") + 11) / 10]
)
def test_dates_and_decimals_can_name_series(name):
    table = monthly(seasonal() * np.arange(1, 31)).with_columns(item=name)
    rows = forecast(table.filter(PAST)).predict(ahead=12).join(table, on=["when", "item"])
    assert len(rows) == 360 and worst_miss(rows) < 0.15


def test_columns_that_restate_the_date_do_not_block_the_periods_ahead():
    dates = pl.col("when").dt
    table = monthly(seasonal() * 1.01**MONTHS).filter(PAST)
    parts = {"year": dates.year(), "month": dates.strftime("%b"), "quarter": dates.quarter()}
    result = forecast(table.with_columns(**parts), "item", *parts)
    assert result.predict(ahead=3).equals(forecast(table).predict(ahead=3))


def test_rows_with_no_name_are_told_of_and_flagged():
    table = monthly(seasonal()).with_columns(item=pl.when(pl.col("k") > 0).then("item"))
    result = forecast(table.filter(PAST))
    assert "in 72 rows. They belong to no series" in " ".join(str(result).split())
    rows = result.predict(table.filter(~PAST))
    assert rows["flag"].is_not_null().equals(rows["item"].is_null())


@pytest.mark.parametrize("count", [1, 30])
@pytest.mark.parametrize("typed", [date(2022, 12, 1), date(2200, 1, 1)])
def test_a_mistyped_year_does_not_move_the_start_of_the_forecast(count, typed):
    table = monthly(seasonal((11,) * count)).filter(PAST)
    table[50, "when"] = typed
    result = forecast(table)
    assert result.predict(ahead=1)["when"][0] == date(2021, 1, 1)
    said = " ".join(str(result).split())
    assert "Set aside row 51" in said and "Left out 1 row" not in said
    assert forecast(table, keep_rows=True).predict(ahead=1)["when"][0] > typed
