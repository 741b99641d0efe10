"""What the verdict and the report say and draw of a forecast, against refits and the truth."""

from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pytest

import unbend
from unbend.passes.threads import computing
from unbend.render.charts.marks import BLUE, RED
from unbend.render.document import charts_in


def monthly():
    random, t = np.random.default_rng(0), np.arange(120)
    y = 200 + t + 20 * np.sin(t * np.pi / 6) + random.normal(size=120).cumsum()
    when = pd.date_range("2010-01-01", periods=120, freq="MS").date
    return pl.DataFrame({"when": list(when), "y": y + random.normal(size=120)})


def daily():
    """Level, but for its weekends and two holidays."""
    when = pd.date_range("2010-01-01", "2014-12-31")
    day = when.strftime("%m-%d")
    y = 100 + 35 * (when.day_of_week > 4) - 42 * (day == "01-01") + 28 * (day == "07-04")
    return pl.DataFrame({"when": list(when.date), "y": np.random.default_rng(0).normal(y)})


def forecast(table, **options):
    return unbend.fit(table, "y", time="when", keep_rows=True, **options)


def said(result):
    return " ".join(str(result).split())


@computing()
def panels(result, name):
    charts = (chart for each in result._sections() for chart in charts_in(each.blocks))
    return {panel.title: panel for chart in charts if chart.name == name for panel in chart.panels}


@computing()
def first_screen(result):
    return [chart.name for chart in charts_in(next(result._sections()).blocks)]


@pytest.fixture(scope="module")
def by_month():
    return forecast(monthly())


@pytest.fixture(scope="module")
def by_day():
    return forecast(daily(), assess=False)


def test_one_distance_is_stated_and_flagged(by_month):
    """The five folds test the last 40 months, 8 at a time."""
    assert said(by_month).count("8 months") == 3
    assert by_month.to_dict()["forecast"]["tested"] == pytest.approx(8 * 30.4, abs=3)
    flags = by_month.predict(ahead=9)["flag"].to_list()
    assert flags == [None] * 8 + ["farther ahead than was tested: when"]


def test_a_stray_date_does_not_stretch_the_distance():
    table = monthly()
    table[119, "when"] = date(2099, 1, 1)
    assert forecast(table).predict(ahead=9)["flag"][-1] == "farther ahead than was tested: when"


def test_the_distance_tested_does_not_move_the_intervals(by_month):
    fits = by_month, forecast(monthly(), assess=False)
    for asked in {}, {"total": True}:
        ours, plain = (each.predict(ahead=40, **asked)["lower", "upper"] for each in fits)
        assert ours.to_numpy() == pytest.approx(plain.to_numpy())


def test_errors_by_distance_equal_refits_by_hand(by_month):
    table, ours, naive = monthly(), [], []
    for start in range(80, 120, 8):
        later = table[start : start + 8]
        ours.append(forecast(table[:start], assess=False).predict(later)["residual"])
        naive.append(later["y"] - table["y"][start - 12 : start - 4])
    (panel,) = panels(by_month, "distance").values()
    for line, errors in zip(panel.keyed, (ours, naive), strict=True):
        assert line.x == pytest.approx(np.arange(1, 9), abs=0.1)
        assert line.y == pytest.approx(np.sqrt(np.mean(np.square(errors), axis=0)), rel=1e-5)


def test_the_first_screen_draws_what_predict_gives(by_month):
    assert first_screen(by_month) == ["future", "distance", "forecast"]
    past, band, line = panels(by_month, "future")["What comes next"].marks
    rows = by_month.predict(ahead=8)
    assert past.y == pytest.approx(monthly()["y"][-24:].to_numpy())
    assert line.x == pytest.approx(rows["when"].cast(int).to_numpy())
    assert line.y == pytest.approx(rows["prediction"].to_numpy())
    assert band.outline[:, 1] == pytest.approx([*rows["lower"], *rows["upper"].reverse()])


def test_a_long_future_is_drawn_in_whole_weeks(by_day):
    panel = panels(by_day, "future")["What comes next"]
    past, band, line = panel.marks
    total = by_day.predict(ahead=7, total=True)
    assert "mean over 1 week" in panel.caption
    assert past.y[-1] == pytest.approx(daily()["y"][-7:].mean())
    assert band.outline[0, 1] == pytest.approx(total["lower"].item() / 7)
    assert line.y[-1] == pytest.approx(110, abs=1)


def test_no_future_is_drawn_where_it_needs_other_columns():
    table = monthly().with_columns(price=np.random.default_rng(1).normal(size=120))
    result = forecast(table.with_columns(pl.col("y") - 9 * pl.col("price")), assess=False)
    assert "future" not in result.charts
    assert "The future is not drawn, since it depends on &#34;price&#34;" in result._repr_html_()


def test_the_curve_of_the_date_does_not_follow_single_days(by_day):
    """Over a fortnight, a holiday moves the mean by 3 at most. Single days run from 58 to 163."""
    written = unbend.lm(daily(), "y ~ when + factor(weekday(when))")
    for result in by_day, written:
        curve = panels(result, "effects")["when"].marks[-1]
        assert np.ptp(curve.x) > 1750 and np.abs(curve.y - 110).max() < 4


def test_gains_and_losses_on_holidays_are_drawn_apart(by_day):
    assert "Holidays: Jan 1" in said(by_day)
    gains, losses, _ = panels(by_day, "seasons")["Holidays"].marks
    assert (gains.colour, losses.colour) == (BLUE, RED)
    assert np.nanmax(gains.x) == pytest.approx(28, abs=5)
    assert np.nanmin(losses.x) == pytest.approx(-42, abs=5)


def test_a_loss_to_the_last_season_is_said_plainly():
    """Each month is the same month last year, plus a step."""
    y = 100 + np.random.default_rng(0).normal(size=(10, 12)).cumsum(axis=0).ravel()
    result = forecast(monthly().with_columns(y=y), shape="linear")
    assert result.cv.rmse > result.forecast.backtest.naive_rmse
    assert "it loses to repeating the last year: its error is" in said(result)


@pytest.mark.parametrize(
    "when",
    [
        np.arange(9),
        pd.bdate_range("2024-01-01", periods=900),
        pd.date_range("2024-01-01", periods=2000, freq="s"),
        pd.date_range(date(1900, 1, 1), periods=20, freq="5YS"),
        np.repeat(np.arange(1990, 2020), 3),
        np.random.default_rng(0).exponential(size=500).cumsum(),
    ],
    ids=["few", "working days", "seconds", "five years", "repeated", "irregular"],
)
def test_any_calendar_is_drawn(when):
    y = np.arange(len(when)) + np.random.default_rng(0).normal(size=len(when))
    result = forecast(pd.DataFrame({"when": when, "y": y}), folds=2)
    past, *_, line = panels(result, "future")["What comes next"].marks
    assert past.x[-1] < line.x[0] and np.isfinite(line.y).all()
    assert "What comes next" in result._repr_html_()
