"""`lm` as its users meet it: refusals, tables, text and the command."""

import json

import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import Lasso, Ridge
from typer.testing import CliRunner

import unbend
from unbend.cli.app import app
from unbend.passes.source import Source


def run(*words):
    done = CliRunner().invoke(app, [str(word) for word in words], catch_exceptions=False)
    assert done.exit_code == 0
    return done.stdout


@pytest.mark.parametrize(
    ("rows", "formula", "options", "message"),
    [
        (32, "mpg ~ wtt", {}, 'Did you mean "wt"'),
        (32, "model ~ wt", {}, "holds text"),
        (32, "I(0 * mpg + 3) ~ wt", {}, "is constant"),
        (1, "mpg ~ wt", {}, "only one row"),
        (4, "mpg ~ wt + hp + disp + qsec", {}, "too few for 5 coefficients"),
        (32, "mpg ~ log(am)", {}, r"log\(am\) is infinite on row 4"),
        (32, "mpg ~ I(wt * 1e200)", {}, "too large"),
        (32, "mpg ~ I(wt * 1e-200)", {}, "too small"),
        (32, "mpg ~ wt", {"weights": "model"}, "must hold numbers"),
        (32, "mpg ~ wt", {"weights": "signed"}, "weight is negative or infinite on row 4"),
        (3, "mpg ~ wt", {"cluster": "am"}, "one value"),
        (32, "mpg ~ wt", {"se": "hc4"}, "--se"),
        (32, "mpg ~ wt", {"level": 95}, "--level"),
        (32, "mpg ~ wt", {"cluster": "am", "se": "classical"}, "--cluster"),
        (32, "mpg ~ wt", {"penalty": "lasso", "se": "hc3"}, "no standard errors"),
        (32, "mpg ~ wt", {"penalty": "lasso", "anova": True}, "no tests"),
        (32, "mpg ~ wt", {"penalty": "lasso", "unpenalized": "wtt"}, "not a term"),
        (32, "mpg ~ wt", {"penalty": "ridge", "lambda_": 1, "rule": "1se"}, "give one"),
        (32, "mpg ~ wt", {"unpenalized": "wt"}, "need --penalty"),
        (32, "mpg ~ 1", {"penalty": "ridge"}, "no term to penalize"),
    ],
)
def test_refusals(cars, rows, formula, options, message):
    table = cars.with_columns(signed=2 * pl.col("am") - 1).head(rows)
    with pytest.raises(unbend.UnbendError, match=message):
        unbend.lm(table, formula, **options)


def test_a_design_too_wide_for_memory_is_refused(random, monkeypatch):
    monkeypatch.setattr("unbend.passes.memory.free_memory", lambda: 2**28)
    table = pl.DataFrame({"g": np.arange(6000) // 2, "y": random.normal(size=6000)})
    with pytest.raises(unbend.UnbendError, match="memory"):
        unbend.lm(table, "y ~ factor(g)")


def test_coefficients_take_one_pass_and_the_text_a_few_more(random, monkeypatch):
    table = pl.DataFrame(random.normal(size=(40_000, 4)), ["y", "a", "b", "c"])
    passes, original = [], Source.map_merge
    monkeypatch.setattr(Source, "map_merge", lambda *a: passes.append(1) or original(*a))
    result = unbend.lm(table, "y ~ .")
    assert len(passes) == 1
    assert str(result) and result.to_json()
    assert len(passes) <= 6  # For ranges, two samples, the effects and the checks.


def test_rows_outside_a_terms_domain_are_counted(plots):
    result = unbend.lm(plots, "crop ~ log(gappy)")
    negative = (plots["gappy"] < 0).sum()
    assert result.rows == 90 - 3 - negative
    assert f"Left out {negative} rows" in result.notes[-1]


def test_tables_have_the_same_columns_whatever_was_fitted(cars):
    plain, shrunk = unbend.lm(cars, "mpg ~ wt"), unbend.lm(cars, "mpg ~ wt + hp", penalty="ridge")
    for table in ("term_table", "model_table", "row_table"):
        assert getattr(plain, table)().schema == getattr(shrunk, table)().schema
    assert plain.to_dict().keys() == shrunk.to_dict().keys()
    assert plain.model_table()["f_statistic"].item() == pytest.approx(91.37533)


@pytest.mark.parametrize("columns", [10, 70])
def test_lambda_converts_to_scikit_learns_alpha(random, columns):
    x = random.normal(size=(30, columns)) * random.uniform(0.1, 50, columns)
    y = x[:, 0] / x[:, 0].std() + random.normal(size=30)
    table, z = pl.DataFrame(x).with_columns(y=y), x / x.std(axis=0)
    for kind, peer in (
        ("lasso", lambda a: Lasso(a, tol=1e-14, max_iter=10**6)),
        ("ridge", lambda a: Ridge(30 * a)),
    ):
        result = unbend.lm(table, "y ~ .", penalty=kind)
        right = peer(result.penalty.lambda_).fit(z, y)
        found = [row.estimate for row in result.coefficients]
        assert found == pytest.approx([right.intercept_, *right.coef_ / x.std(axis=0)], abs=1e-8)


def test_the_path_holds_both_rules(cars):
    formula = "mpg ~ . - model"
    least, lean = (unbend.lm(cars, formula, penalty="lasso", rule=r) for r in ("min", "1se"))
    best = least.path_table().sort("held_out_mse").row(0, named=True)
    assert best["lambda"] == least.penalty.lambda_ < lean.penalty.lambda_
    assert best["coefficients"] == pytest.approx({r.term: r.estimate for r in least.coefficients})
    given = unbend.lm(cars, formula, penalty="lasso", lambda_=lean.penalty.lambda_)
    assert given.mse == pytest.approx(lean.mse)
    assert given.path_table()["held_out_mse"].min() == pytest.approx(best["held_out_mse"])
    assert "Pr(" not in str(least)


def test_names_cannot_drive_the_terminal(cars):
    table = cars.with_columns(kind=pl.col("am").replace_strict({0: "a\x1b[2J", 1: "b\x1b[2J"}))
    assert "\x1b" not in str(unbend.lm(table, "mpg ~ kind + wt", anova=True, confint=True))


def test_the_command_builds_the_mse_step_by_step(examples):
    text = " ".join(run("lm", examples / "mtcars.csv", "mpg ~ wt", "--steps").split())
    assert "line 2 21.0 23.282611 -2.282611 5.21031" in text
    assert "278.3219 / 32 = 8.697561" in text


def test_only_asking_for_folds_gives_held_out_error(examples):
    words = "lm", examples / "mtcars.csv", "mpg ~ wt", "--json"
    assert json.loads(run(*words))["cv"] is None
    both = json.loads(run("compare", *words[1:], "mpg ~ hp"))
    assert json.loads(run(*words, "--folds", 5))["cv"] == pytest.approx(both["models"][0]["cv"])
