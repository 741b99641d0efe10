"""Negative binomial, Tweedie, ordinal, censored and quantile models, against R's answers."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy import stats

import unbend

FOLDER = Path(__file__).parents[1] / "data" / "r"
R = json.loads((FOLDER / "likelihoods.json").read_text())
PATIENTS = pl.read_csv(FOLDER / "patients.csv")
CLINICS = 20


def each(having="formula"):
    models = [r for r in R["models"] if r.get(having)]
    return pytest.mark.parametrize("r", models, ids=lambda r: f"{r['formula']} {[*r['options']]}")


def fitted(r, rows=PATIENTS, **more):
    return unbend.lm(rows, r["formula"], **r["options"], **more)


def column(result, name):
    return np.array([getattr(row, name) for row in result.coefficients])


def close(r, values):
    """polr's curvature is a finite difference."""
    return pytest.approx(values, rel=2e-4 if "thresholds" in r else 5e-6)


@each()
def test_estimates_and_errors(r):
    result = fitted(r)
    assert column(result, "term").tolist() == r["terms"]
    assert column(result, "estimate") == close(r, r["estimates"])
    assert column(result, "std_error") == close(r, r["classical"])
    document = result.to_dict()
    for key in ("log_likelihood", "aic", "sigma", "theta"):
        assert r.get(key) is None or document[key] == close(r, r[key]), key
    assert [row.estimate for row in result.thresholds] == close(r, r.get("thresholds", []))
    assert [row.std_error for row in result.thresholds] == close(r, r.get("threshold_errors", []))


@each("hc0")
def test_robust_and_clustered_errors(r):
    assert column(fitted(r, se="hc0"), "std_error") == close(r, r["hc0"])
    result = fitted(r, cluster="clinic")
    rows = len(PATIENTS)
    small_sample = CLINICS / (CLINICS - 1) * (rows - 1) / result.df_residual
    assert column(result, "std_error") / small_sample**0.5 == close(r, r["clustered"])


@each("last_two")
def test_a_joint_test(r):
    (test,) = fitted(r, test=", ".join(f"{term} = 0" for term in r["terms"][-2:])).tests
    as_f = r["options"]["family"] == "tweedie"
    assert test.statistic * (2 if as_f else 1) == close(r, r["last_two"])


@each()
def test_each_term_takes_away_the_deviance_that_it_does_in_r(r):
    assert fitted(r).anova_table()["deviance"][1:].to_list() == close(r, r["falls"])


@pytest.mark.parametrize("r", R["anovas"], ids=lambda r: r["family"])
def test_analysis_of_deviance(r):
    result = unbend.lm(PATIENTS, r["formula"], family=r["family"])
    for kind in ("sequential", "II"):
        found = result.anova_table(kind)["p_value"].drop_nulls().to_list()
        assert found == pytest.approx(r[kind], rel=1e-4)


@each()
def test_a_saved_model_predicts_as_r_does(r, tmp_path):
    fitted(r).save(tmp_path / "model.json")
    found = unbend.load(tmp_path / "model.json").predict(PATIENTS.head(6))
    if "chances" not in r:
        assert found["prediction"].to_list() == close(r, r["predictions"])
        return
    chances = np.array(r["chances"])
    levels = np.array(r["options"]["order"].split(","))
    assert found.select(f"chance_{level}" for level in levels).to_numpy() == close(r, chances)
    assert found["prediction"].to_list() == [*levels[(chances.cumsum(axis=1) < 0.5).sum(axis=1)]]


def test_the_chance_of_lasting_is_the_weibull_distribution_s():
    r = next(r for r in R["models"] if r["options"] == {"family": "weibull"})
    shape = 1 / r["sigma"]
    scales = np.array(r["predictions"]) / np.log(2) ** r["sigma"]
    found = fitted(r).predict(PATIENTS.head(6), at=30)["survival"].to_list()
    assert found == close(r, stats.weibull_min.sf(30, shape, scale=scales))


@pytest.mark.parametrize("family", ["weibull", "lognormal", "gaussian"])
@pytest.mark.parametrize("arm", ["a", "c"])
def test_a_level_with_no_event_leaves_the_rest_as_they_are_without_it(family, arm):
    rows = PATIENTS.with_columns(pl.col("died") * (pl.col("arm") != arm))
    formula = "Surv(time, died) ~ age + arm"
    found = unbend.lm(rows, formula, family=family, anova=True)
    rest = unbend.lm(rows.filter(pl.col("arm") != arm), formula, family=family)
    assert found.separated == (f"arm{arm}",)
    finite = [each for each in found.coefficients if each.estimate is not None]
    for key in ("estimate", "std_error"):
        assert [getattr(each, key) for each in finite] == pytest.approx(column(rest, key), 1e-5)
    assert found.sigma == pytest.approx(rest.sigma, 1e-5)
    assert found.predict(rows.filter(arm=arm), at=50)["survival"].min() > 0.999
    older, right = (each.what_if("age = 70", against="age = 30").estimate for each in (found, rest))
    assert older == pytest.approx(right, 1e-4)
    assert found.what_if(f"arm = '{arm}'", against="arm = 'b'").estimate is None
