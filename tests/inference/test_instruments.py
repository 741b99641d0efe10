"""Two-stage least squares, against the answers of AER's ivreg."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import unbend

FOLDER = Path(__file__).parents[1] / "data" / "r"
R = json.loads((FOLDER / "bars.json").read_text())["instrumented"]
PUPILS = pl.read_csv(FOLDER / "pupils.csv")
ERRORS = {"hac": {"se": "hac", "lags": 3}, "cluster": {"cluster": "table"}}
each = pytest.mark.parametrize("r", R, ids=lambda r: f"{r['formula']} {r['weights']}")


def fitted(r, kind="classical"):
    return unbend.lm(PUPILS, r["formula"], weights=r["weights"], **ERRORS.get(kind, {"se": kind}))


def said(result):
    return " ".join(str(result).split())


@each
@pytest.mark.parametrize("kind", R[0]["errors"])
def test_estimates_and_errors(r, kind):
    result = fitted(r, kind)
    table = result.term_table()
    first = bool(result.absorbed)  # They take the intercept's place.
    assert table["term"].to_list() == r["terms"][first:]
    assert table["estimate"].to_list() == pytest.approx(r["estimates"][first:], rel=1e-8)
    slack = 0.005 if r["weights"] and kind in ("hc2", "hc3") else 1e-8  # AER's leverage has none.
    assert table["std_error"].to_list() == pytest.approx(r["errors"][kind][first:], rel=slack)


@each
def test_measures(r):
    result = fitted(r)
    assert (result.sigma, result.r_squared) == pytest.approx((r["sigma"], r["r_squared"]))
    assert result.absorbed or result.f_test.statistic == pytest.approx(r["wald"])
    assert result.log_likelihood is result.aic is result.loo is None


@each
@pytest.mark.parametrize("kind", ["classical", "hc1"])
def test_diagnostic_tests(r, kind):
    result = fitted(r, kind)
    tests = result.instruments
    *theirs, sargan = r["diagnostics"][kind]
    every = *tests.first_stage.values(), tests.wu_hausman
    ours = [(test.df, test.df_residual, test.statistic, test.p_value) for test in every]
    assert np.array(ours) == pytest.approx(np.array(theirs), rel=1e-6)
    assert (tests.sargan is None) == (sargan[0] == 0)
    if tests.sargan and "0 +" not in r["formula"]:  # With no intercept, AER's is below 0.
        spare = 1 - sum(count - 1 for count in result.absorbed.values()) / result.rows
        assert tests.sargan.statistic == pytest.approx(sargan[2] * spare)


def test_absorbed_effects_are_as_their_indicators_even_with_lone_rows():
    rows = PUPILS.with_columns(unit=pl.int_range(400) ** 2 // 700)
    absorbed = unbend.lm(rows, "pay ~ hours | unit + marker | tutor ~ near + grant")
    written = unbend.lm(rows, "pay ~ hours + factor(unit) + factor(marker) | tutor ~ near + grant")
    assert absorbed.rows_fitted_exactly
    ours, theirs = absorbed.coefficients[-1], written.coefficients[-1]
    assert (ours.estimate, ours.std_error) == pytest.approx((theirs.estimate, theirs.std_error))
    first, second = (each.instruments.first_stage["tutor"] for each in (absorbed, written))
    assert first.statistic == pytest.approx(second.statistic)


def test_the_first_stage_has_the_models_own_errors():
    options = {"cluster": ["school", "marker"]}
    result = unbend.lm(PUPILS, "pay ~ hours | table | tutor ~ near + grant", **options)
    first = unbend.lm(PUPILS, "tutor ~ hours + near + grant | table", test="near, grant", **options)
    ours = result.instruments.first_stage["tutor"]
    assert (ours.statistic, ours.p_value) == pytest.approx(
        (first.tests[0].statistic, first.tests[0].p_value)
    )


def test_an_offset_is_taken_from_the_response():
    ours = unbend.lm(PUPILS, "pay ~ offset(hours) | tutor ~ near + grant", se="hc1")
    theirs = unbend.lm(PUPILS, "I(pay - hours) ~ 1 | tutor ~ near + grant", se="hc1")
    assert ours.term_table()["std_error"].to_list() == pytest.approx(
        theirs.term_table()["std_error"]
    )
    tests = (each.instruments for each in (ours, theirs))
    first, second = ((t.first_stage["tutor"].statistic, t.wu_hausman.statistic) for t in tests)
    assert first == pytest.approx(second)


def test_a_saved_model_needs_no_instruments(tmp_path):
    result = unbend.lm(PUPILS, "pay ~ hours | tutor ~ near + lottery")
    result.save(tmp_path / "m.json")
    found = unbend.load(tmp_path / "m.json").predict(PUPILS.select("hours", "tutor"))
    slopes = result.term_table()["estimate"].to_numpy()
    wanted = slopes[0] + PUPILS.select("hours", "tutor").to_numpy() @ slopes[1:]
    assert found["prediction"].to_numpy() == pytest.approx(wanted)


@pytest.mark.parametrize(
    "formula, words",
    [
        ("pay ~ hours + books | tutor ~ near", "They move tutor clearly"),
        ("pay ~ hours + books | tutor ~ near", "the rows cannot test"),
        ("pay ~ hours + books | tutor ~ near", "a cause only for tutor"),
        ("pay ~ hours + books | school | tutor ~ near + grant", "a clearly different answer"),
        ("pay ~ hours | tutor ~ w", "Warning: they are weak for tutor"),
        ("pay ~ 1 | tutor ~ near + hours", "Warning: they disagree"),
        ("pay ~ 1 | tutor + I(tutor + w / 9) ~ near + grant", "hardly move"),
    ],
)
def test_the_tests_in_words(formula, words):
    assert words in said(unbend.lm(PUPILS, formula))


@pytest.mark.parametrize(
    "formula, options, message",
    [
        ("pay ~ hours | tutor + books ~ near", {}, "Too few instruments: 1 for 2"),
        ("pay ~ hours | tutor ~ hours", {}, "Too few instruments: 0 for 1"),
        ("pay ~ hours | track ~ near", {}, "Too few instruments: 1 for 2"),
        ("pay ~ hours | school | tutor ~ size", {}, "size adds nothing to the other terms and"),
        ("pay ~ hours | school | size ~ near", {}, "absorbed effects determine it"),
        ("pay ~ 1 | tutor + I(2 * tutor + odd) ~ near + grant", {}, "do not move"),
        ("pay ~ tutor | tutor ~ near", {}, "on both sides of the bar"),
        ("pay ~ hours | tutor ~ tutor + near", {}, "instrument for itself"),
        ("pay ~ hours | tutor ~ pay", {}, "in the response"),
        ("pay ~ tutor ~ near", {}, "endogenous ~ instruments"),
        ("pay ~ hours | tutor | near", {}, "endogenous ~ instruments"),
        ("pay ~ tutor | log(w)", {}, "as ivreg spells it"),
        ("pay ~ tutor + hours | w + hours", {}, r'two ways.*"pay ~ hours \| tutor ~ w"'),
        ("pay ~ tutor | near", {}, r'two ways.*"pay ~ 1 \| tutor ~ near"'),
        ("w ~ hours | tutor ~ near", {"family": "poisson"}, "not with --family poisson"),
        ("pay ~ hours | tutor ~ near", {"penalty": "lasso"}, "leave out --penalty"),
        ("pay ~ hours | tutor ~ near", {"anova": True}, "no analysis of variance"),
    ],
)
def test_what_cannot_be_fitted_is_refused(formula, options, message):
    odd = unbend.lm(PUPILS, "books ~ near + grant").row_table()["residual"]
    with pytest.raises(unbend.UnbendError, match=message):
        unbend.lm(PUPILS.with_columns(odd=odd), formula, **options)


def test_whole_numbers_after_the_bar_are_absorbed_and_both_readings_are_named():
    result = unbend.lm(PUPILS, "pay ~ tutor | w")
    assert result.absorbed == {"w": 4}
    assert '"pay ~ 1 | tutor ~ w"' in result.notes[0] and "Instruments are" in said(result)
    for plain in "tutor | factor(w)", "tutor | school", "tutor + hours | w", "tutor | factor(near)":
        assert not unbend.lm(PUPILS, f"pay ~ {plain}").notes


def test_compare_has_the_errors_that_were_asked_for(tmp_path):
    formulas = "pay ~ tutor", "pay ~ tutor + hours + track", "pay ~ hours | tutor ~ near"
    rows = PUPILS.with_columns(pl.when(pl.col("w") > 1).then("school"))
    result = unbend.compare(rows, formulas, cluster="school", table=tmp_path / "t.md")
    for model, formula in zip(result.models, formulas, strict=True):
        assert model.coefficients == unbend.lm(rows, formula, cluster="school").coefficients
    (test,) = result.tests
    (wanted,) = unbend.lm(rows, formulas[1], cluster="school", test="hours, track").tests
    assert (test.larger, test.p_value) == (2, pytest.approx(wanted.p_value))
    text = (tmp_path / "t.md").read_text()
    assert "clustered by school (HC1)" in text and "First-stage F, tutor" in text
    assert "tutor instrumented by near" in text
