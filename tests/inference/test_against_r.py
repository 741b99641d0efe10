"""Each statistic against R's stats, car, sandwich, lmtest and glmnet (tests/data/r)."""

import json
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import unbend
from unbend.passes.folds import plan_folds
from unbend.solvers.paths import Penalty
from unbend.solvers.tuning import tune

FOLDER = Path(__file__).parents[1] / "data" / "r"
R = json.loads((FOLDER / "statistics.json").read_text())
PLOTS = pl.read_csv(FOLDER / "plots.csv")
PENALIZED = "crop ~ rain + sun + heat + soil + fed"


def having(key):
    chosen = [r for r in R["models"] if r.get(key) is not None]
    assert chosen
    return pytest.mark.parametrize("r", chosen, ids=lambda r: f"{r['formula']} {r['rows']}")


@cache
def _fit(formula, weights, rows, **options):
    return unbend.lm(PLOTS.head(rows), formula, weights=weights, **options)


def fit(r, **options):
    return _fit(r["formula"], r["weights"], r["rows"], **options)


def column(result, name):
    return [getattr(row, name) for row in result.coefficients]


def estimated(result, name):
    return [getattr(row, name) for row in result.coefficients if row.estimate is not None]


def close(values):
    if isinstance(values, list):
        return [None if value is None else close(value) for value in values]
    return pytest.approx(values, rel=1e-8, abs=0)


def finding(result, check):
    return next(each for each in result.diagnostics if each.check == check)


@having("text")
def test_summary_text_is_the_same_to_the_character(r):
    assert "\n".join(r["text"]).rstrip() in str(fit(r))


@having("text")
def test_coefficients_and_fit(r):
    result = fit(r)
    assert result.rows == r["used"]
    assert column(result, "term") == r["terms"]
    assert column(result, "estimate") == close(r["estimates"])
    assert column(result, "std_error") == close(r["std_errors"])
    document = result.to_dict()
    for key in ("sigma", "r_squared", "adj_r_squared"):
        assert [document[key]] == close([r[key]])


@having("aic")
def test_intervals_and_information_criteria(r):
    result = fit(r, level=0.9)
    assert column(result, "lower") == close(r["lower"])
    assert column(result, "upper") == close(r["upper"])
    assert (result.aic, result.bic) == close((r["aic"], r["bic"]))


@having("standardized")
def test_standardized_coefficients(r):
    assert column(fit(r), "standardized")[1:] == close(r["standardized"][1:])


@having("second")
@pytest.mark.parametrize(("kind", "key"), [("sequential", "sequential"), ("II", "second")])
def test_anova(r, kind, key):
    found = {row["term"]: row for row in fit(r).anova_table(kind).iter_rows(named=True)}
    for row in r[key]:
        ours = [found[row["_row"]][name] for name in ("df", "sum_sq", "statistic", "p_value")]
        assert ours == close([row.get(name) for name in ("Df", "Sum Sq", "F value", "Pr(>F)")])
    assert "\n".join(r[f"{key}_text"]) in str(fit(r, anova=True))


@having("leverage")
def test_rows_and_leave_one_out(r):
    rows = fit(r).row_table()
    assert len(rows) == r["rows"]
    for ours, theirs in ("leverage",) * 2, ("studentized",) * 2, ("cooks_distance", "cooks"):
        assert rows[ours].drop_nulls().to_list() == close(r[theirs])
    assert fit(r).loo.press == close(r["press"])


@having("robust")
@pytest.mark.parametrize("kind", ["HC0", "HC1", "HC2", "HC3"])
def test_robust_and_clustered_errors(r, kind):
    assert estimated(fit(r, se=kind.lower()), "std_error") == close(r["robust"][kind])
    if right := r["clustered"][kind]:
        assert estimated(fit(r, se=kind.lower(), cluster="farm"), "std_error") == close(right)


@having("wald")
def test_robust_tests(r):
    assert fit(r, se="hc3").f_test.statistic == close(r["wald"])
    if r["rows"] == len(PLOTS):
        assert estimated(fit(r, cluster="farm"), "p_value") == close(r["cluster_p"])


@having("vif")
def test_variance_inflation(r):
    assert fit(r).vif == close(r["vif"])


@pytest.mark.parametrize(
    ("key", "check"),
    [("shapiro", "normality"), ("breusch_pagan", "variance"), ("durbin_watson", "autocorrelation")],
)
def test_residual_tests(key, check):
    chosen = [r for r in R["models"] if r.get(key)]
    assert len(chosen) > 3
    for r in chosen:
        found = finding(fit(r), check)
        assert [found.statistic, found.p_value] == pytest.approx(r[key], rel=1e-6), r["formula"]


@having("curvature")
def test_curvature(r):
    assert abs(finding(fit(r), "curvature").statistic) == pytest.approx(r["curvature"], rel=1e-6)


@having("outlier")
def test_outlier(r):
    assert finding(fit(r), "outliers").p_value == close(r["outlier"])


@pytest.mark.parametrize("r", R["penalized"])
def test_penalized_coefficients_equal_glmnets(r):
    result = unbend.lm(
        PLOTS,
        PENALIZED,
        penalty="enet",
        lambda_=r["lambda"],
        l1_ratio=r["alpha"],
        weights=r["weights"],
        unpenalized=r["free"] or (),
        scale="zscore" if r["standardize"] else "none",
    )
    assert column(result, "estimate") == pytest.approx(r["estimates"], rel=1e-7)
    assert set(column(result, "p_value") + column(result, "std_error")) == {None}


def test_both_rules_equal_cv_glmnets():
    r, fitted = R["tuned"], unbend.lm(PLOTS, PENALIZED, penalty="lasso", group="farm", folds=9).fit
    folds = plan_folds(fitted.table.source, fitted.request.folds)
    tuning = tune(fitted.observations.parts, folds, Penalty(1), lambdas=np.array(r["lambda"]))
    assert tuning.held_out_error.tolist() == close(r["cvm"])
    assert tuning.standard_error == pytest.approx(r["cvsd"], rel=1e-6)
    for rule in ("min", "1se"):
        assert r["lambda"][tuning.choose(rule)] == r[f"lambda.{rule}"]
