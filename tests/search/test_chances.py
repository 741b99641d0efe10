"""Chances that come true, and the sentences about them."""

import sqlite3
from dataclasses import replace
from functools import cache

import numpy as np
import polars as pl
import pytest
from scipy.optimize import minimize
from scipy.special import expit

import unbend
from unbend.render.targets import share_text
from unbend.search.chances import fit_correction
from unbend.search.settings import DEFAULTS, ChanceSettings

UNCALIBRATED = replace(DEFAULTS, chances=ChanceSettings(charge=np.inf))


def table(rows, seed, columns=6, floor=0.08):
    """With each row's true chance. A share of the rows are a yes whatever their columns say."""
    random = np.random.default_rng(seed)
    x = random.normal(size=(rows, columns))
    chance = floor + (1 - floor) * expit(5 * x.sum(axis=1) / columns**0.5 - 4)
    frame = pl.DataFrame(x, schema=[f"x{k}" for k in range(columns)])
    return frame.with_columns(left=np.where(random.random(rows) < chance, "yes", "no")), chance


def chances(result, frame):
    return result.predict(frame)["prediction"].to_numpy()


@cache
def floored():
    return unbend.fit(table(3000, 0)[0], "left")


@pytest.mark.parametrize("columns", [6, 25])
def test_calibrated_chances_are_nearer_the_truth(fit_with, columns):
    train = table(5000, 1, columns, floor=0.04)[0]
    new, truth = table(4000, 2, columns, floor=0.04)

    def worst_gap(settings):
        found = chances(fit_with(train, "left", settings, assess=False), new)
        return max(abs((found - truth)[g].mean()) for g in np.array_split(found.argsort(), 10))

    assert worst_gap(DEFAULTS) < min(0.05, worst_gap(UNCALIBRATED) / 1.5)


def test_true_log_odds_are_left_alone():
    fits = (unbend.fit(table(1500, seed, floor=0)[0], "left", assess=False) for seed in range(8))
    assert not any(each.search.finished.calibrated for each in fits)


@pytest.mark.parametrize(
    "options", [{"max_terms": 6}, {"shape": "simple"}, {"shape": "linear"}, {"penalty": "ridge"}]
)
def test_an_equation_that_was_asked_for_gives_the_chance(options):
    frame = table(3000, 0)[0]
    result = unbend.fit(frame, "left", assess=False, **options)
    log_odds = result.model.fitted(result.search.training.sample)
    np.testing.assert_allclose(chances(result, frame), expit(log_odds), atol=2e-6)


def test_chances_rise_and_stay_inside_0_and_1():
    assert floored().search.finished.calibrated
    mean = floored().model.outcome.mean
    assert (np.diff(mean(np.linspace(-13, 8, 5000))) > 0).all()
    everywhere = mean(np.linspace(-100, 100, 5000))
    assert (np.diff(everywhere) >= -1e-15).all() and 0 < everywhere[0] < everywhere[-1] < 1


def test_every_way_to_predict_gives_the_calibrated_chance(tmp_path):
    new = table(200, 3)[0].drop("left")
    floored().save(tmp_path / "model.json")
    model = unbend.load(tmp_path / "model.json")
    predicted = model.predict(new)
    wanted = chances(floored(), new)
    wanted = pl.Series(wanted)
    assert (predicted["prediction"] == wanted).all() and (predicted["median"] == wanted).all()
    assert (predicted["lower"] < wanted).all() and (predicted["upper"] > wanted).all()
    shares = model.explain(new).select("typical", "^share_.*$").sum_horizontal()
    np.testing.assert_allclose(shares, wanted, atol=1e-9)
    database = sqlite3.connect(":memory:")
    database.execute(f"CREATE TABLE data ({', '.join(new.columns)})")
    database.executemany("INSERT INTO data VALUES (?, ?, ?, ?, ?, ?)", new.rows())
    query = model.export("sql").rstrip().rstrip(";")
    exported = database.execute(f"SELECT prediction FROM (\n{query}\n)").fetchall()
    database.close()
    np.testing.assert_allclose(np.ravel(exported), wanted, atol=1e-9)


@pytest.mark.parametrize(
    "truth", [lambda x: 1.4 * x + 0.3, lambda x: np.abs(x + 2) - 2, np.negative]
)
def test_the_correction_is_the_bounded_optimum(truth):
    random = np.random.default_rng(0)
    x = random.uniform(-6, 5, 3000)
    y = (random.random(3000) < expit(truth(x))).astype(float)
    weights = random.uniform(0.5, 1.5, 3000)
    rules = ChanceSettings()
    knots = np.array([-10, *rules.knots, 10])

    def line(b, at):
        rises = np.append(0, np.cumsum(b[1:] * np.diff(knots)))
        return b[0] + np.interp(at, knots, rises) - np.interp(0, knots, rises)

    def objective(b):
        losses = np.logaddexp(0, (1 - 2 * y) * line(b, x))
        return weights @ losses + ((b[1:] - 1) ** 2).sum() / (2 * rules.slope_sd**2)

    bounds = [(None, None)] + [(rules.least_slope, None)] * 6
    best = minimize(objective, np.ones(7), bounds=bounds, tol=1e-13).x
    found = fit_correction(x, y, weights, knots[[0, -1]], rules)
    np.testing.assert_allclose(found.line.y, line(best, knots), atol=0.02)


def test_a_drift_in_time_is_not_taken_for_a_fault_of_the_chances():
    random = np.random.default_rng(0)
    x = random.normal(size=3000)
    late = np.arange(3000) > 2400
    y = random.random(3000) < expit(2 * x - 1 + 2 * late)
    frame = pl.DataFrame({"day": np.arange(3000) // 10, "x": x, "y": y})
    assert not unbend.fit(frame, "y ~ x", time="day", assess=False).search.finished.calibrated


def test_the_verdict_leads_with_the_rate_and_the_lift_of_the_chart():
    result = floored()
    tested = result.search.assessment
    rate = tested.actual.mean()
    top = tested.actual[np.argsort(-tested.predicted)[:300]].mean()
    cv = result.to_dict()["cv"]
    assert cv["rate"] == pytest.approx(rate)
    assert cv["lift"].pop("lowest") < rate
    assert cv["lift"] == pytest.approx({"share": 0.1, "rate": top, "ratio": top / rate})
    assert result.search.evidence.chances.observed[0] == pytest.approx(top)
    assert " ".join(str(result).split()).startswith(
        f"left is yes in {rate:.0%} of the rows. Among the tenth of held-out rows with the highest"
        f" chance it is {top:.0%}, {top / rate:.1f} times as often. The log loss"
    )


def test_a_calibrated_model_does_not_call_its_sum_the_log_odds():
    straight = unbend.fit(table(5000, 25, 25, floor=0.03)[0], "left", assess=False)
    assert straight.equation.startswith("uncalibrated log-odds(left is yes) =")
    for result in floored(), straight:
        assert "uncalibrated log-odds(left is yes)" in str(result)
        assert "The chances are then calibrated" in str(result)


def test_with_nothing_held_out_the_rate_stands_alone():
    frame = table(400, 0)[0]
    rate = (frame["left"] == "yes").mean()
    text = str(unbend.fit(frame, "left", assess=False))
    assert text.startswith(f"left is yes in {rate:.0%} of the rows. Fitted")


def test_a_rare_yes_or_no_does_not_round_away():
    shares = 0, 0.00042, 0.062, 0.27, 0.913, 0.9996, 1
    assert [*map(share_text, shares)] == ["0%", "0.042%", "6.2%", "27%", "91%", "99.960%", "100%"]


def test_the_luck_of_a_few_groups_is_not_calibrated():
    def calibrated(seed):
        random = np.random.default_rng(seed)
        site = np.arange(3000) % 6
        x = random.normal(size=3000)
        y = random.random(3000) < expit(random.normal(1.5, 1, 6)[site] * x + site % 3 - 1)
        frame = pl.DataFrame({"site": site, "x": x, "y": y})
        return unbend.fit(frame, "y ~ x", group="site", assess=False).search.finished.calibrated

    assert not any(map(calibrated, range(6)))
