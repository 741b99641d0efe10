"""Lags across gaps, against a look-up of each row's period; and what-ifs that move them."""

from datetime import date, datetime, timedelta

import numpy as np
import polars as pl
import pytest

import unbend

COUNT = 60
DAYS = [date(2021, 1, 4) + timedelta(days) for days in range(7 * COUNT)]
MONTHS = pl.date_range(date(1960, 1, 1), date(2030, 1, 1), "1mo", eager=True)
CALENDARS = {
    "years": range(1950, 2020),
    "fifth years": range(1703, 2100, 5),
    "decimal months": np.round(1990 + np.arange(COUNT) / 12, 2),
    "202312": [100 * day.year + day.month for day in MONTHS],
    "20234": [10 * day.year + day.month // 3 + 1 for day in MONTHS[::3]],
    "days": DAYS,
    "working days": [day for day in DAYS if day.weekday() < 5],
    "Sunday to Thursday": [day for day in DAYS if day.weekday() not in (4, 5)],
    "weeks": DAYS[::7],
    "weeks that shift": [day - timedelta(k % 9 == 4) for k, day in enumerate(DAYS[4::7])],
    "half months": [day.replace(day=k) for day in MONTHS for k in (1, 15)],
    "months": MONTHS,
    "month ends": MONTHS.dt.month_end(),
    "quarters": MONTHS[1::3],
    "dated years": MONTHS[::12],
    "hours": [datetime(2024, 1, 1) + timedelta(hours=k) for k in range(COUNT)],
}


def series(times):
    x, noise = np.random.default_rng(0).normal(size=(2, COUNT))
    columns = {"k": range(COUNT), "t": list(times)[:COUNT], "x": x, "y": np.roll(x, 1) + noise}
    return pl.DataFrame(columns)


def looked_up(table):
    known = dict(table.select("k", "x").iter_rows())
    lags = {f"x{back}": [known.get(k - back) for k in table["k"]] for back in (1, 3)}
    return table.hstack(pl.DataFrame(lags, dict.fromkeys(lags, pl.Float64)))


def estimates(result):
    return [result.rows, *result.term_table()["estimate"]]


@pytest.mark.parametrize("calendar", CALENDARS)
def test_a_lag_never_reaches_across_a_missing_period(calendar, tmp_path):
    whole = series(CALENDARS[calendar])
    table = whole.filter(~pl.col("k").is_in([5, 11, 12, 30, 44])).reverse()
    found = unbend.lm(table, "y ~ diff(x) + lag(x, 3)", time="t")
    right = unbend.lm(looked_up(table), "y ~ I(x - x1) + x3")
    assert estimates(found) == pytest.approx(estimates(right))
    found.save(tmp_path / "m.json")
    for new in table, whole[::3], whole[::2]:  # The last two alone would suggest a longer period.
        predicted = unbend.load(tmp_path / "m.json").predict(new)["prediction"]
        np.testing.assert_allclose(predicted, right.predict(looked_up(new))["prediction"])


@pytest.mark.parametrize("time", ["t", None])
def test_rows_that_are_removed_leave_a_gap(time):
    table = series(CALENDARS["years"])
    right = unbend.lm(looked_up(table.filter(pl.col("k") % 7 > 0)), "y ~ x1")
    found = unbend.lm(table, "y ~ lag(x)", where="k %% 7 > 0", time=time)
    assert estimates(found) == pytest.approx(estimates(right))
    emptied = table.with_columns(pl.when(pl.col("k") % 7 > 0).then(pl.col("t", "x", "y")))
    assert estimates(unbend.lm(emptied, "y ~ lag(x)", time=time)) == pytest.approx(estimates(right))
    with pytest.raises(unbend.UnbendError, match="No row has a value for lag"):
        unbend.lm(table, "y ~ lag(x)", where="k %% 2 > 0", time=time)


def test_times_with_no_period_only_order_the_rows():
    table = series(np.random.default_rng(0).exponential(size=COUNT).cumsum())
    found = unbend.lm(table.reverse(), "y ~ lag(x)", time="t")
    assert estimates(found) == pytest.approx(estimates(unbend.lm(looked_up(table), "y ~ x1")))


def test_a_what_if_changes_every_period():
    table = series(CALENDARS["years"]).with_columns(z=pl.col("k").sqrt())
    result = unbend.lm(table, "y ~ diff(x) + I(lag(x, 2)^2) - lag(z) - lag(z, 2)", time="t")
    changed = table.with_columns(x=2 * pl.col("x") + pl.col("z"))
    gaps = result.predict(changed)["prediction"] - result.predict(table)["prediction"]
    assert result.what_if("x = 2 * x + z").estimate == pytest.approx(gaps.mean())
    for effect in result.effects:
        again = result.what_if(effect.what_if, effect.against)
        assert again.estimate == pytest.approx(effect.estimate)
    lagged = unbend.lm(table, "y ~ lag(x)", time="t")
    assert lagged.what_if("x = x + 1").estimate == pytest.approx(lagged.coefficients[1].estimate)
    with pytest.raises(unbend.UnbendError, match=r'"- lag\(z, 1\)"'):
        lagged.what_if("x = z")


def test_a_what_if_of_fit_moves_the_lags():
    table = series(CALENDARS["years"])
    found = unbend.fit(table, "y ~ x + lag(x)", assess=False).what_if("x = x + 1")
    assert 0 < found.lower < 1 < found.upper
