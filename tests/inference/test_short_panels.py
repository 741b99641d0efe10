"""Yes/no models with few rows for each absorbed level, against R's clogit and the true slope."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy.special import expit, ndtr

import unbend

FOLDER = Path(__file__).parents[1] / "data" / "r"
R = json.loads((FOLDER / "conditional.json").read_text())
CLINICS = pl.read_csv(FOLDER / "clinics.csv").with_columns(
    pair=pl.int_range(240) // 2, unit=pl.int_range(240).sqrt().mul(3).floor()
)
CLINICS = CLINICS.with_columns(n=1 + pl.col("days") % 5 + 90 * (pl.col("pair") == 3))
CLINICS = CLINICS.with_columns(s=(pl.col("n") * pl.col("good") / pl.col("days")).round())
CHANCES = {"logit": expit, "probit": ndtr, "cloglog": lambda eta: -np.expm1(-np.exp(eta))}


def panel(random, link, units, periods):
    unit = np.repeat(np.arange(units), periods)
    effect = random.normal(0, 0.7, units)[unit]
    x = random.normal(effect / 2)
    eta = effect + 0.7 * x
    y = random.random(len(x)) < CHANCES[link](eta)
    return pl.DataFrame({"unit": unit, "x": x, "y": y, "eta": eta})


@pytest.mark.parametrize("r", R, ids=lambda r: r["formula"])
def test_a_logit_equals_clogit(r):
    result = unbend.lm(CLINICS, r["formula"], family="binomial")
    assert result.correction == "conditional"
    assert result.term_table()["estimate"].to_list() == pytest.approx(r["estimates"], rel=1e-6)
    assert result.term_table()["std_error"].to_list() == pytest.approx(r["errors"], rel=1e-6)
    assert result.model.slopes[: len(r["estimates"])] == pytest.approx(r["estimates"], rel=1e-6)


def test_robust_errors_of_pairs_are_those_of_their_differences(random):
    table = panel(random, "logit", 300, 2)
    steps = table.group_by("unit").agg(pl.col("x", "y").cast(float).diff().last())
    steps = steps.filter(pl.col("y") != 0)
    right = unbend.lm(steps, "I(y > 0) ~ 0 + x", family="binomial", se="hc0", cluster="unit")
    found = unbend.lm(table, "y ~ x | unit", family="binomial", se="hc0")
    assert found.coefficients[0].std_error == pytest.approx(right.coefficients[0].std_error)


@pytest.mark.parametrize(("link", "periods"), [("logit", 2), ("probit", 5), ("cloglog", 5)])
def test_the_slope_and_the_average_effect_are_near_the_truth(link, periods, random):
    table = panel(random, link, 16_000 // periods, periods)
    result = unbend.lm(table, "y ~ x | unit", family="binomial", link=link)
    assert result.coefficients[0].estimate == pytest.approx(0.7, rel=0.08)
    eta = table["eta"].to_numpy()
    effect = (CHANCES[link](eta + 0.07) - CHANCES[link](eta)).mean()
    assert result.what_if("x = x + 0.1").estimate == pytest.approx(effect, rel=0.2)


@pytest.mark.parametrize(
    ("options", "message"),
    [({"link": "probit"}, "use --link logit"), ({"weights": "x^2"}, "what the weights mean")],
)
def test_what_cannot_be_corrected_is_refused(options, message, random):
    with pytest.raises(unbend.UnbendError, match=message):
        unbend.lm(panel(random, "logit", 200, 2), "y ~ x | unit", family="binomial", **options)
