import numpy as np
import polars as pl
import pytest

import unbend


def flagged(table, formula="y ~ x + z", **options):
    return {
        f.check: f
        for f in unbend.lm(pl.DataFrame(table), formula, **options).diagnostics
        if f.flagged
    }


@pytest.fixture
def clean(random):
    x, z, e = random.normal(size=(3, 300))
    return {"x": x, "z": z, "y": x + z + e}


def found(result):
    return {finding.check: finding for finding in result.diagnostics}


def correct_table(random, family, rows):
    x, z, e = random.normal(size=(3, rows))
    eta, firm = 0.6 * x + 0.4 * z, np.arange(rows) // 3
    y = {
        "gaussian": eta + e,
        "binomial": 1.0 * (random.logistic(size=rows) < eta),
        "poisson": random.poisson(np.exp(eta)),
    }
    return pl.DataFrame({"x": x, "z": z, "firm": firm, "y": y[family]})


@pytest.mark.parametrize(
    ("formula", "family", "rows"),
    [
        ("y ~ x + z", "gaussian", 20),
        ("y ~ x + z", "gaussian", 400),
        ("y ~ x + z | firm", "gaussian", 150),
        ("y ~ x + z", "binomial", 200),
        ("y ~ x + z", "poisson", 100),
    ],
)
def test_at_most_one_correct_model_in_ten_is_flagged(random, formula, family, rows):
    tables = (correct_table(random, family, rows) for _ in range(60))
    assert sum(bool(flagged(table, formula, family=family)) for table in tables) <= 6


def test_at_most_one_correct_search_in_ten_is_flagged(random):
    tables = (correct_table(random, family, 100) for family in ["gaussian", "poisson"] * 10)
    results = (unbend.fit(table.drop("firm"), "y", assess=False) for table in tables)
    assert sum(any(f.flagged for f in result.diagnostics) for result in results) <= 2


def test_a_penalty_on_a_wide_table_invents_no_bend_or_outlier(random):
    checks = []
    for x in random.normal(size=(40, 40, 80)):
        table = pl.DataFrame(x).with_columns(y=x[:, :4].sum(axis=1) + random.normal(size=40))
        checks += flagged(table, "y ~ .", penalty="ridge", lambda_=0.3)
    assert max(checks.count("curvature"), checks.count("outliers")) <= 6


def test_a_fault_too_small_to_matter_is_not_flagged(random):
    x, e = random.normal(size=(2, 40_000))
    table = pl.DataFrame({"x": x, "y": x + 0.04 * x**2 + e})
    curvature = unbend.lm(table, "y ~ x").diagnostics[0]
    assert curvature.p_value < 0.001
    assert not curvature.flagged


def test_curvature_names_the_column_and_goes_with_its_advice(clean):
    clean["y"] += clean["z"] ** 2
    assert "Add I(z^2)" in flagged(clean)["curvature"].advice
    assert "curvature" not in flagged(clean, "y ~ x + z + I(z^2)")


def test_unequal_variance_names_the_column(clean, random):
    clean["y"] = clean["x"] + random.normal(size=300) * np.exp(-clean["z"] / 2)
    assert "where z is low" in flagged(clean)["variance"].sentence
    robust = found(unbend.lm(pl.DataFrame(clean), "y ~ x + z", se="hc3"))["variance"]
    assert (robust.flagged, robust.advice) == (False, "")
    assert "robust errors allow for that" in robust.sentence
    assert "variance" not in flagged(clean | {"w": np.exp(clean["z"])}, weights="w")


def test_unequal_variance_names_the_level(clean, random):
    g = random.choice(["a", "b", "c"], 300)
    clean |= {"g": g, "y": clean["x"] + random.normal(size=300) * np.where(g == "c", 3, 1)}
    assert "where g is c" in flagged(clean, "y ~ x + g")["variance"].sentence


def test_skewed_and_autocorrelated_residuals(clean, random):
    skewed = flagged(clean | {"y": -random.exponential(size=300)})
    assert "skewed to the left" in skewed["normality"].sentence
    drifting = flagged(clean | {"y": random.normal(size=300).cumsum()})
    assert "similar residuals" in drifting["autocorrelation"].sentence


def test_collinearity_names_only_the_columns_involved(clean, random):
    clean |= {"u": clean["x"] - clean["z"] + random.normal(size=300) / 10, "v": random.random(300)}
    sentence = flagged(clean, "y ~ v + x + z + u")["collinearity"].sentence
    assert sentence.startswith(
        ("u is nearly determined by x and z", "u is nearly determined by z and x")
    )
    exact = flagged(clean, "y ~ v + x + z + I(x + z)")["collinearity"].sentence
    assert exact.startswith("I(x + z) is exactly determined by x and z")
    assert "collinearity" not in flagged(clean | {"x": clean["x"] + 50}, "y ~ x + I(x^2) + z")


def test_unusual_rows_are_named_by_their_line_in_the_file(clean, tmp_path):
    clean["z"][3], clean["y"][40] = np.nan, 15
    clean["x"][99] = 30
    pl.DataFrame(clean).fill_nan(None).write_csv(tmp_path / "rows.csv")
    found = {f.check: f for f in unbend.lm(tmp_path / "rows.csv", "y ~ x + z").diagnostics}
    assert set(found["outliers"].rows) == {"line 42", "line 101"}
    assert found["influence"].rows == ("line 101",)


def test_a_row_alone_in_its_level_is_named_with_or_without_a_penalty(clean):
    table, formula = clean | {"g": ["rare", *["usual"] * 299]}, "y ~ x + z + g"
    assert "rests wholly on row 1 (leverage 1)" in flagged(table, formula)["influence"].sentence
    shrunk = flagged(table, formula, penalty="ridge", lambda_=0.01, unpenalized="g")
    assert "row 1 (very high leverage)" in shrunk["influence"].sentence


def test_advice_on_linked_residuals_is_not_what_was_already_done(clean, random):
    drift = np.convolve(random.normal(size=300), np.ones(4), "same")
    clean |= {"y": clean["x"] + drift, "t": np.arange(300), "firm": np.arange(300) // 10}
    assert flagged(clean, time="t")["autocorrelation"].advice.startswith("Use --se hac")
    assert "such as firm" in flagged(clean, "y ~ x | firm")["autocorrelation"].advice
    for options in {"se": "hac"}, {"cluster": "firm"}, {"penalty": "ridge", "time": "t"}:
        assert "autocorrelation" not in flagged(clean, **options)
    grouped = unbend.fit(pl.DataFrame(clean).drop("t"), "y", group="firm", assess=False)
    assert not found(grouped)["autocorrelation"].flagged
    assert "autocorrelation" not in flagged(pl.DataFrame(clean).sort("y"))


def test_counts_are_checked_for_spread_and_zeros(clean, random):
    clean["y"] = random.poisson(np.exp(1.5 + clean["x"] / 2)) * (random.random(300) < 0.7)
    faults = flagged(clean, family="poisson")
    quasi = unbend.lm(pl.DataFrame(clean), "y ~ x + z", family="quasipoisson")
    assert faults["dispersion"].statistic == pytest.approx(quasi.dispersion)
    assert "quasipoisson" in faults["dispersion"].advice
    assert f"{np.mean(clean['y'] == 0):.1%} of the rows" in faults["zeros"].sentence
    assert not found(quasi).keys() & {"dispersion", "zeros", "normality", "outliers"}
    assert not flagged(clean, family="poisson", se="hc1")


def test_yes_or_no_is_checked_for_calibration_and_never_for_outliers(random):
    x, z = random.normal(size=(2, 2000))
    y = 1.0 * (random.random(2000) < np.where(x > 0, 0.8, 0.2))
    table = pl.DataFrame({"x": x, "z": z, "y": y})
    logistic = unbend.lm(table, "y ~ x + z", family="binomial")
    rows = logistic.row_table().sort("fitted")
    seen, expected = (rows[c].to_numpy().reshape(10, -1).sum(axis=1) for c in ("y", "fitted"))
    calibration = found(logistic)["calibration"]
    assert calibration.flagged
    assert calibration.statistic == pytest.approx(
        ((seen - expected) ** 2 / expected / (1 - expected / 200)).sum()
    )
    for result in logistic, unbend.lm(table, "y ~ x"), unbend.fit(table[:300], "y"):
        assert not found(result).keys() & {"normality", "outliers"}
    assert "held-out" in found(result)["calibration"].sentence


def test_a_search_is_not_flagged_for_what_it_allows_for(clean, random):
    clean["y"] = (
        clean["x"] + np.sin(2 * clean["z"]) + random.standard_t(3, 300) * np.exp(clean["x"] / 3) / 3
    )
    table = pl.DataFrame(clean)
    assert not any(f.flagged for f in unbend.fit(table, "y", assess=False).diagnostics)
    table = table.with_columns(pl.col("y") + pl.col("z") ** 2)
    straight = found(unbend.fit(table, "y ~ x + z", shape="linear", assess=False))
    assert straight["curvature"].advice.startswith("Leave out --shape linear")


def test_a_search_names_a_row_that_stands_apart(clean):
    clean["y"][7] += 14
    result = unbend.fit(pl.DataFrame(clean), "y", keep_rows=True, assess=False)
    assert found(result)["outliers"].flagged
    assert found(result)["outliers"].rows == ("row 8",)
