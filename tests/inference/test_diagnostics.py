import numpy as np
import polars as pl
import pytest

import unbend
from unbend.inference.diagnostics import diagnose
from unbend.options import ReadOptions
from unbend.passes.threads import engine
from unbend.tables.open import open_table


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


def test_clean_data_seldom_raise_a_flag(random):
    runs = [dict(zip("xzy", random.normal(size=(3, 80)), strict=True)) for _ in range(100)]
    checks = [check for run in runs for check in flagged(run)]
    assert max(map(checks.count, checks)) <= 11


def test_a_penalty_on_a_wide_table_invents_no_bend_or_outlier(random):
    checks = []
    for x in random.normal(size=(40, 40, 80)):
        table = pl.DataFrame(x).with_columns(y=x[:, :4].sum(axis=1) + random.normal(size=40))
        checks += flagged(table, "y ~ .", penalty="ridge", lambda_=0.3)
    assert max(checks.count("curvature"), checks.count("outliers")) <= 6


def test_a_fault_too_small_to_matter_is_not_flagged(random):
    x, e = random.normal(size=(2, 10_000))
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
    assert "--se" not in flagged(clean, se="hc3")["variance"].advice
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


def test_a_model_alone_gives_the_same_findings(plots):
    result = unbend.lm(plots, "log(crop) ~ rain + soil * sun + gappy", weights="w0")
    with engine():
        diagnosis = diagnose(result.model, result.table)
    assert [f.sentence for f in diagnosis.findings] == [f.sentence for f in result.diagnostics]
    assert (diagnosis.rows, diagnosis.sigma) == (result.rows, pytest.approx(result.sigma))


def test_a_searched_model_has_findings_and_effects(random):
    x, z = random.lognormal(size=(2, 400))
    y = np.exp(1 + 0.5 * np.log(x) + random.normal(size=400) / 10)
    y[7] *= 3
    frame = pl.DataFrame({"x": x, "z": z, "y": y})
    result = unbend.fit(frame, "y", shape="simple", assess=False, keep_rows=True)
    with engine():
        diagnosis = diagnose(result.model, open_table(frame, ReadOptions()))
    largest = result.effects[0]
    assert "row 8" in next(f for f in diagnosis.findings if f.check == "outliers").rows
    assert (largest.column, largest.estimate > 0) == ("x", True)
