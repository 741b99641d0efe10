"""The drivers of made-up tables whose truth is known."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

import unbend
from unbend.effects.values import roundest
from unbend.errors import NotConverged


def fit(table, **options):
    return unbend.fit(table, "y", assess=False, **options)


def noise(random, rows, count=3):
    return {f"noise{k}": random.normal(size=rows) for k in range(count)}


def value(text, name):
    return float(dict(each.split(" = ") for each in text.split(", "))[name])


def words(result):
    return " ".join(str(result).split())


def holds(driver, truth, slack=1.5):
    return abs(driver.estimate - truth) <= slack * (driver.upper - driver.lower) / 2


@pytest.mark.parametrize("seed", range(3))
def test_a_step_in_the_top_tenth_comes_first(seed):
    random = np.random.default_rng(seed)
    x, other = random.uniform(0, 100, (2, 2000))
    y = 5 * (x > 90) + other / 50 + random.normal(size=2000)
    first = fit(pl.DataFrame({"other": other, "x": x, "y": y, **noise(random, 2000)})).drivers[0]
    assert (first.columns, first.clear, first.shape) == (("x",), True, "step")
    assert value(first.against, "x") < 90 < value(first.what_if, "x")
    assert first.estimate == pytest.approx(5, abs=0.6)


@pytest.mark.parametrize("jitter", [0, 0.02, 0.4])
def test_two_copies_of_a_strong_column_are_one_driver_and_come_first(jitter):
    random = np.random.default_rng(1)
    a, other, apart, error = random.normal(size=(4, 300))
    columns = {"other": other, "a": a, "twin": 10 * (a + jitter * apart), **noise(random, 300)}
    result = fit(pl.DataFrame({**columns, "y": 2 * a + 1.3 * other + error}))
    first = result.drivers[0]
    assert (set(first.columns), first.clear) == ({"a", "twin"}, True)
    step, twins = (value(first.what_if, n) - value(first.against, n) for n in ("a", "twin"))
    assert twins == pytest.approx(10 * step, rel=0.2)
    assert holds(first, 2 * step)


def test_a_total_and_its_parts_move_together():
    random = np.random.default_rng(2)
    parts = random.gamma(4, size=(3, 500))
    table = pl.DataFrame(parts.T, schema=list("abc")).with_columns(total=parts.sum(axis=0))
    (only,) = fit(table.with_columns(y=pl.col("total") + random.normal(size=500))).drivers
    for side in only.what_if, only.against:
        assert sum(value(side, n) for n in "abc") == pytest.approx(value(side, "total"), rel=0.03)
    assert holds(only, value(only.what_if, "total") - value(only.against, "total"))


def test_a_follower_with_two_clumps_is_not_set_between_them():
    random = np.random.default_rng(3)
    day = random.uniform(0, 360, 3000)
    heat = 15 - 12 * np.cos(np.radians(day)) + random.normal(size=3000)
    y = np.minimum(heat, 15) + random.normal(0, 0.3, 3000)
    (only,) = fit(pl.DataFrame({"heat": heat, "day": day, "y": y})).drivers
    for side in only.what_if, only.against:
        usual = 15 - 12 * np.cos(np.radians(value(side, "day")))
        assert value(side, "heat") == pytest.approx(usual, abs=2.5)


def test_shares_are_those_of_the_variance_and_the_other_keys_agree():
    random = np.random.default_rng(4)
    a, b, error = random.normal(size=(3, 3000))
    columns = {"b": b, "a": a, "twin": a + random.normal(0, 0.1, 3000), **noise(random, 3000)}
    result = fit(pl.DataFrame({**columns, "y": 2 * a + b + error}))
    drivers = result.drivers
    assert sorted(name for each in drivers for name in each.columns) == sorted(columns)
    assert [each.share for each in drivers] == pytest.approx([0.8, 0.2, 0, 0, 0], abs=0.03)
    assert sum(each.share for each in drivers) == pytest.approx(1)
    assert [each.clear for each in drivers] == [True, True, False, False, False]
    assert [(e.column, e.estimate) for e in result.effects] == [
        (each.columns[0], each.estimate) for each in drivers
    ]
    assert [each.columns[0] for each in result.importance][:3] == ["a", "twin", "b"]
    for each in drivers:
        assert result.what_if(each.what_if, each.against).estimate == pytest.approx(each.estimate)


def test_no_clear_link_is_said_just_where_leaving_one_out_gains_by_dropping_it():
    random = np.random.default_rng(5)
    x = random.normal(size=(400, 12))
    y = x @ np.linspace(0, 0.2, 12) + random.normal(size=400)
    table = pl.DataFrame(x).with_columns(y=y)
    whole = unbend.lm(table, "y ~ .").loo.rmse
    said = []
    for driver in fit(table, shape="linear", penalty="none").drivers:
        ratio = unbend.lm(table.drop(driver.columns), "y ~ .").loo.rmse / whole
        if abs(ratio - 1) > 5e-4:
            said.append("no clear link" in driver.sentence)
            assert said[-1] == (ratio < 1)
    assert set(said) == {True, False}


def test_noise_is_seldom_clear():
    clear = []
    for seed in range(12):
        random = np.random.default_rng(seed)
        a, b = random.normal(size=(2, 400))
        y = np.sin(2 * a) + a * b + np.exp(b / 2) * random.normal(size=400)
        drivers = fit(pl.DataFrame({"a": a, "b": b, "y": y, **noise(random, 400, 5)})).drivers
        clear += [each.clear for each in drivers if each.columns[0].startswith("noise")]
    assert len(clear) == 60 and sum(clear) <= 3


def test_a_peak_and_an_elasticity_are_told():
    random = np.random.default_rng(6)
    size, heat = random.lognormal(5, 0.7, 1500), random.uniform(0, 40, 1500)
    y = size**0.8 * np.exp(-(((heat - 25) / 25) ** 2)) * random.lognormal(0, 0.1, 1500)
    first, second = fit(pl.DataFrame({"size": size, "heat": heat, "y": y})).drivers
    assert first.elasticity == pytest.approx(0.8, abs=0.05) and first.shape is None
    growth = value(first.what_if, "size") / value(first.against, "size")
    assert first.ratio == pytest.approx(growth**0.8, rel=0.05)
    assert second.shape == "peak" and second.elasticity is None
    assert float(second.sentence.removesuffix(".").split()[-1]) == pytest.approx(25, abs=3)


@pytest.mark.parametrize("options", [{}, {"time": "day"}])
def test_a_seasonal_price_is_told_by_its_months(options):
    random = np.random.default_rng(7)
    days = [date(2018, 1, 1) + timedelta(k) for k in range(1461)]
    wave = np.cos(2 * np.pi * (np.arange(1461) - 196) / 365.25)
    table = pl.DataFrame({"day": days, "y": 100 + 30 * wave + random.normal(0, 3, 1461)})
    (only,) = fit(table, **options).drivers
    assert (only.what_if, only.against) == ("month(day) = 7", "month(day) = 1")
    assert only.shape == "season" and only.estimate == pytest.approx(59, abs=2)


def test_a_trend_is_told_between_whole_years():
    random = np.random.default_rng(8)
    days = [date(2015, 1, 1) + timedelta(k) for k in range(1826)]
    y = np.arange(1826) / 36.525 + np.sin(np.arange(1826) / 58.13) + random.normal(size=1826)
    (only,) = fit(pl.DataFrame({"day": days, "y": y})).drivers
    assert (only.what_if, only.against) == ("year(day) = 2019", "year(day) = 2015")
    assert only.estimate == pytest.approx(40, abs=0.5)


def test_a_driver_that_averages_out_is_shown_where_it_matters():
    random = np.random.default_rng(9)
    side, x = random.choice([-1, 1], 1000), random.normal(size=1000)
    y = 3 * side + side * x + random.normal(0, 0.3, 1000)
    second = fit(pl.DataFrame({"side": side, "x": x, "y": y})).drivers[1]
    held = value(second.what_if, "side")
    assert second.clear and held == value(second.against, "side")
    assert holds(second, held * (value(second.what_if, "x") - value(second.against, "x")), 3)


def test_a_chance_never_moves_by_more_than_it_can():
    random = np.random.default_rng(10)
    a, other = random.normal(size=(2, 500))
    y = random.random(500) < 1 / (1 + np.exp(-2 * a))
    table = pl.DataFrame({"a": a, "twin": a + other / 1000, "y": y})
    result = fit(table, max_terms=8)
    (only,) = result.drivers
    assert 0 <= only.base < only.base + only.estimate <= 1
    assert "twin" not in words(result) or "twin" in result.equation
    assert result.what_if("a = 1", "a = -1").estimate is None


def test_an_effect_that_fails_costs_nothing_else(monkeypatch, tmp_path):
    def fail(*_):
        raise NotConverged("The levels did not settle.")

    monkeypatch.setattr("unbend.effects.debiased.correct", fail)
    random = np.random.default_rng(11)
    x = random.normal(size=100)
    result = fit(pl.DataFrame({"x": x, "y": x + random.normal(size=100)}), what_if="x = x + 1")
    result.save(tmp_path / "model.json")
    result.report(tmp_path / "report.html")
    assert result.drivers[0].clear and result.drivers[0].estimate is None
    assert words(result).count("could not be worked out. The levels did not settle.") == 2


def test_a_curve_passes_through_its_sentence():
    random = np.random.default_rng(12)
    x = random.uniform(0, 3, 400)
    result = fit(pl.DataFrame({"x": x, "y": x**2 + random.normal(size=400)}))
    (only,) = result.drivers
    curve = max(result.plot("drivers").axes[0].lines, key=lambda line: len(line.get_xdata()))
    drawn = dict(zip(*curve.get_data(), strict=True))
    assert drawn[value(only.against, "x")] == pytest.approx(only.base)
    assert drawn[value(only.what_if, "x")] == pytest.approx(only.base + only.estimate)


def test_the_roundest_number_is_in_range_and_none_there_has_fewer_digits():
    random = np.random.default_rng(13)
    for low, width in random.integers(1, [5000, 300], (200, 2)).tolist():
        found = roundest(low + width / 2, low, low + width)
        digits = [len(str(each).rstrip("0")) for each in (int(found), *range(low, low + width + 1))]
        assert low <= found <= low + width and digits[0] <= min(digits) + (found % 5 == 0)
