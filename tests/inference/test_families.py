"""Families and absorbed effects, against R's answers in tests/data/r/families.json."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy import stats

import unbend
from unbend.engine import estimate

FOLDER = Path(__file__).parents[1] / "data" / "r"
R = json.loads((FOLDER / "families.json").read_text())
CLINICS = pl.read_csv(FOLDER / "clinics.csv")


def each(key):
    return pytest.mark.parametrize("r", R[key], ids=lambda r: r.get("formula", key))


def fitted(r, **more):
    options = {key: r[key] for key in ("family", "link", "weights")}
    return unbend.lm(CLINICS, r["formula"], **options, **more)


def column(result, name):
    return [getattr(row, name) for row in result.coefficients if row.estimate is not None]


def close(values):
    return None if values is None else pytest.approx(values, rel=2e-6)


@each("models")
def test_estimates_and_measures(r):
    result = fitted(r)
    assert column(result, "term") == r["terms"]
    assert column(result, "estimate") == close(r["estimates"])
    assert column(result, "std_error") == close(r["classical"])
    assert column(result, "p_value") == pytest.approx(r["p_values"], rel=1e-3)
    document = result.to_dict()
    for key in ("deviance", "df_residual", "aic", "r_squared"):
        assert document[key] == close(r[key]), key
    assert r["null_deviance"] is None or result.null_deviance == close(r["null_deviance"])
    rows = result.row_table().drop_nulls("fitted").head(6)
    assert rows["leverage"].to_list() == close(r["leverage"])
    assert rows["cooks_distance"].to_list() == close(r["cooks"])


@each("models")
def test_robust_and_clustered_errors(r):
    for kind in ("hc1", "hc3"):
        assert column(fitted(r, se=kind), "std_error") == close(r[kind])
    if "town" not in r["formula"] or "clinic" not in r["formula"]:  # fixest counts every level.
        assert column(fitted(r, cluster="days"), "std_error") == close(r["clustered"])
    if "|" not in r["formula"]:
        assert column(fitted(r, cluster=["clinic", "days"]), "std_error") == close(r["two_way"])


@pytest.mark.parametrize("r", [r for r in R["models"] if r["text"]], ids=lambda r: r["formula"])
def test_the_summary_is_rs(r):
    """R stops sooner, which moves the last digit of an error now and then."""
    ours = [line.split() for line in str(fitted(r)).splitlines()]
    ours = ours[ours.index(["Deviance", "Residuals:"]) + 1 :]
    for mine, theirs in zip(ours, map(str.split, r["text"]), strict=False):
        for word, right in zip(mine, theirs, strict=True):
            if word != right:
                assert float(word.strip(")")) == pytest.approx(float(right.strip(")")), rel=1e-2)
                assert len(word) == len(right)


@each("models")
def test_a_saved_model_predicts_with_rs_bounds(r, tmp_path):
    result = fitted(r)
    result.save(tmp_path / "model.json")
    model, rows = unbend.load(tmp_path / "model.json"), CLINICS
    rows = (rows.drop_nulls("gappy") if "gappy" in r["formula"] else rows).head(6)
    found, plain = model.predict(rows, interval="confidence"), model.predict(rows)
    assert found["prediction"].to_list() == close(r["fitted"])
    assert (plain["lower"] <= plain["prediction"]).all()
    assert (plain["prediction"] <= plain["upper"]).all()
    family = result.fit.spec.likelihood
    ends = family.link.apply(found["lower", "upper"].to_numpy())
    multiple = stats.t.ppf(0.975, r["df_residual"] if family.rules.dispersed else np.inf)
    half = np.abs(ends[:, 1] - ends[:, 0]) / 2 / multiple
    assert half == pytest.approx(r["se"], rel=0.2 if len(result.absorbed) > 1 else 1e-5)


@each("huber")
def test_huber_is_rlm(r):
    result = unbend.lm(CLINICS, r["formula"], family="huber", weights=r["weights"])
    assert column(result, "estimate") == close(r["estimates"])
    assert result.sigma == close(r["sigma"])
    assert column(result, "std_error") == close(r["classical"])


@each("lasso")
def test_the_lasso_is_glmnets(r):
    formula = f"{'cured' if r['family'] == 'binomial' else 'visits'} ~ age + dose + arm"
    options = {"family": r["family"], "weights": "w", "penalty": "lasso", "lambda_": r["lambda"]}
    result = unbend.lm(CLINICS, formula, **options)
    assert column(result, "estimate") == pytest.approx(r["estimates"], rel=1e-5, abs=1e-9)


def test_effects_nested_in_a_cluster_are_not_counted():
    absorbed = unbend.lm(CLINICS, "score ~ age | clinic + year", cluster="town")
    written = unbend.lm(CLINICS, "score ~ age + factor(clinic) + factor(year)", cluster="town")
    ratio = absorbed.coefficients[0].std_error / written.coefficients[1].std_error
    assert ratio**2 == pytest.approx(written.df_residual / (240 - 2 - 5))


def test_a_slope_that_the_effects_determine_has_no_number():
    table = CLINICS.with_columns(
        size=pl.col("clinic") ** 0.5, old=pl.col("year") - pl.col("clinic")
    )
    result = unbend.lm(table, "score ~ size + age + year + old | clinic")
    assert [row.estimate is None for row in result.coefficients] == [True, False, False, True]
    assert "determine size and old" in " ".join(str(result).split())
    with pytest.raises(unbend.UnbendError, match="determine size"):
        unbend.lm(table, "score ~ size | clinic + year")


def test_a_slope_keeps_its_digits_beside_large_effects():
    shifted = CLINICS.with_columns(pl.col("age", "score") + pl.col("clinic").sin() * 1e6)
    plain, far = (unbend.lm(t, "score ~ age | clinic + year") for t in (CLINICS, shifted))
    assert column(far, "std_error") == pytest.approx(column(plain, "std_error"), rel=1e-8)
    assert column(far, "estimate") == pytest.approx(column(plain, "estimate"), rel=1e-8)


def test_columns_whose_level_sums_cancel_are_solved():
    left = unbend.lm(CLINICS, "age ~ 1 | clinic + year").row_table()["residual"]
    table = CLINICS.with_columns(left=left, far=pl.col("age") + 1e9)
    slopes = [
        unbend.lm(table, f"score ~ {x} | clinic + year + arm").coefficients[0].estimate
        for x in ("age", "left", "far")
    ]
    assert slopes[1:] == close([slopes[0]] * 2)


def test_levels_with_only_zeros_leave_the_slopes_alone():
    empty = pl.col("clinic") < 104
    table = CLINICS.with_columns(visits=pl.when(empty).then(0).otherwise("visits"))
    formula = "visits ~ age + dose | clinic + year"
    every, others = (unbend.lm(t, formula, family="poisson") for t in (table, table.filter(~empty)))
    assert column(every, "estimate") == close(column(others, "estimate"))
    assert column(every, "std_error") == close(column(others, "std_error"))
    assert every.predict(table.filter(empty))["prediction"].max() < 1e-6


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("I(age > 50) ~ age + dose", {"family": "binomial"}, "separation: age picks"),
        ("I(arm == 'a') ~ arm + age", {"family": "binomial", "link": "probit"}, "separation"),
        ("I(visits - 1) ~ age", {"family": "poisson"}, "counts from 0 up.* row [0-9]"),
        ("visits ~ age", {"family": "gamma"}, "amounts above 0"),
        ("visits ~ age", {"family": "binomial"}, "numbers from 0 to 1"),
        ("arm ~ age", {"family": "binomial"}, "3 labels"),
        ("cured ~ age", {}, "--family binomial"),
        ("cbind(good, days - good) ~ age", {}, "needs --family binomial"),
        ("visits ~ age", {"family": "poison"}, "use one of"),
        ("visits ~ age", {"family": "poisson", "link": "logit"}, "use log or"),
        ("I(age + (days == 5) * dose) ~ age", {"family": "huber"}, "exactly"),
        ("score ~ age | clinic", {"cluster": "town", "se": "hc3"}, "use --se hc1"),
    ],
)
def test_refusals(formula, options, message):
    with pytest.raises(unbend.UnbendError, match=message):
        unbend.lm(CLINICS, formula, **options)


def test_no_convergence_is_refused(monkeypatch):
    monkeypatch.setattr(estimate, "_MOST_STEPS", 3)
    with pytest.raises(unbend.UnbendError, match="did not converge"):
        unbend.lm(CLINICS, "cost ~ age", family="gamma")


def test_a_far_row_is_no_separation_and_ridge_mends_a_real_one():
    table = CLINICS.with_columns(age=pl.when(pl.int_range(240) == 0).then(1e6).otherwise("age"))
    table[0, "cured"] = "yes"
    far, rest = (unbend.lm(t, "cured ~ age", family="binomial") for t in (table, table[1:]))
    assert column(far, "estimate") == pytest.approx(column(rest, "estimate"), rel=1e-3)
    mended = unbend.lm(CLINICS, "I(age > 50) ~ age + dose", family="binomial", penalty="ridge")
    assert 0 < mended.coefficients[1].estimate < 100


def test_a_large_table_starts_from_a_sample_and_still_sees_a_rare_separation(random):
    x = random.normal(size=400_000)
    table = pl.DataFrame({"x": x, "y": 1.0 * (random.logistic(size=len(x)) < x)})
    result = unbend.lm(table, "y ~ x", family="binomial")
    residual = result.predict(table)["residual"].to_numpy()
    assert [residual.mean(), residual @ x / len(x)] == pytest.approx([0, 0], abs=1e-8)
    rare = table.with_columns(rare=(pl.col("y").cum_sum() == 1) & (pl.col("y") == 1))
    assert unbend.lm(rare, "y ~ x + rare", family="binomial").separated == ("rareTRUE",)


@pytest.mark.parametrize("family", ["poisson", "quasipoisson", "gamma"])
def test_intervals_hold_new_rows(family, random):
    x = random.normal(size=6000)
    mean = np.exp(3 + x / 2)
    spread = {"poisson": mean, "quasipoisson": random.gamma(mean / 3, 3)}
    y = random.poisson(spread[family]) if family in spread else random.gamma(3, mean / 3)
    table = pl.DataFrame({"x": x, "y": y})
    found = unbend.lm(table[:1000], "y ~ x", family=family, link="log").predict(table[1000:])
    assert 0.935 < found["y"].is_between(found["lower"], found["upper"]).mean() < 0.975


@pytest.mark.parametrize("right", ["age + dose", "age | town"])
def test_compare_ranks_by_the_deviance_of_refits(right):
    table, options = CLINICS.with_columns(part=pl.int_range(240) % 3), {"family": "poisson"}
    formulas = [f"visits ~ offset(log(days)) + {terms}" for terms in (right, "1")]
    result = unbend.compare(table, formulas, group="part", **options)
    losses = []
    for (part,), rows in table.group_by("part"):
        refit = unbend.lm(table.filter(pl.col("part") != part), formulas[0], **options)
        y, mean = rows["visits"].to_numpy(), refit.predict(rows)["prediction"].to_numpy()
        losses += list(2 * (stats.poisson.logpmf(y, y) - stats.poisson.logpmf(y, mean)))
    assert result.models[0].cv.loss == pytest.approx(np.mean(losses))
    assert result.standings[1].ratio == pytest.approx(result.models[1].cv.loss / np.mean(losses))
    assert "Held-out mean deviance" in str(result)


def test_leaving_one_out_allows_for_absorbed_effects():
    absorbed = unbend.lm(CLINICS, "score ~ age | clinic + arm")
    written = unbend.lm(CLINICS, "score ~ age + factor(clinic) + arm")
    assert absorbed.loo.press == pytest.approx(written.loo.press)
    assert absorbed.adj_r_squared == pytest.approx(written.adj_r_squared)


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("cured ~ age + arm", {"family": "binomial", "folds": 3, "steps": True, "confint": True}),
        ("cbind(good, days - good) ~ age + arm", {"family": "binomial", "penalty": "lasso"}),
        ("visits ~ age + offset(log(days)) | town:arm", {"family": "poisson", "cluster": "days"}),
        ("log(cost) ~ age + dose | clinic + year", {"anova": True, "folds": "loo"}),
        ("score ~ age + dose + gappy | clinic", {"penalty": "enet"}),
        ("score ~ 1 | clinic", {}),
        ("log(cost) ~ age", {"family": "huber", "se": "hc1", "folds": 3}),
        ("score ~ age + dose", {"family": "huber", "penalty": "ridge", "lambda_": 0.1}),
    ],
)
def test_every_output_is_written(formula, options, tmp_path):
    result = unbend.lm(CLINICS, formula, **options)
    result.report(tmp_path / "report.html")
    assert "nan" not in str(result).split() and len(result.model_table()) == 1
    assert result.to_dict()["family"] == options.get("family", "gaussian")
    assert result.predict(CLINICS.drop_nulls())["prediction"].is_finite().all()


@pytest.mark.parametrize("formula", ["y ~ x", "log(y) ~ x + g", "y ~ x | g"])
def test_the_model_does_not_follow_the_callers_arrays(formula, random, tmp_path):
    columns = {"x": random.normal(size=70_000), "y": random.lognormal(size=70_000)}
    columns["g"] = random.integers(5, size=70_000) * 1.0
    unbend.lm(columns, formula).save(tmp_path / "before.json")
    result = unbend.lm(columns, formula)
    for values in columns.values():
        values += 7
    result.save(tmp_path / "after.json")
    assert (tmp_path / "after.json").read_bytes() == (tmp_path / "before.json").read_bytes()


@pytest.mark.parametrize("undo", [np.exp, np.square])
def test_confidence_bounds_hold_the_true_mean(undo):
    formula, held = {np.exp: "log(y) ~ x", np.square: "sqrt(y) ~ x"}[undo], 0
    mean = {np.exp: np.exp(5.5), np.square: 26}[undo]
    for seed in range(150):
        x, noise = np.random.default_rng(seed).normal(size=(2, 200))
        result = unbend.lm({"x": x, "y": undo(5 + x / 3 + noise)}, formula)
        row = pl.DataFrame(result.predict({"x": [0.0]}, interval="confidence")).row(0, named=True)
        assert row["lower"] < row["prediction"] < row["upper"]
        held += row["lower"] < mean < row["upper"]
    assert 0.9 <= held / 150 <= 0.99


@pytest.mark.parametrize("penalty", ["lasso", "ridge"])
@pytest.mark.parametrize("lambda_", [0, 0.1])
def test_a_penalty_bears_columns_of_any_size(penalty, lambda_, tmp_path):
    options = {"penalty": penalty, "lambda_": lambda_}
    table = CLINICS.with_columns(pl.col("age") * 1e100, pl.col("dose") * 1e-100)
    far, plain = (unbend.lm(t, "score ~ age + dose", **options) for t in (table, CLINICS))
    far.report(tmp_path / "report.html")
    assert far.to_dict()["mse"] == pytest.approx(plain.mse)
    unscaled = unbend.lm(table, "score ~ age + dose", scale="none", **options)
    assert unscaled.path_table()["held_out_mse"].is_finite().all()
