"""Names, order and values of the design, against R's model.matrix."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import unbend
from unbend.passes.blocks import concatenate
from unbend.tables.open import open_table
from unbend.terms.formula import parse_formula
from unbend.terms.learn import learn_design

FOLDER = Path(__file__).parents[1] / "data" / "formulas"
CASES = list(map(json.loads, (FOLDER / "matrices.jsonl").read_text("utf-8").splitlines()))
# R learns these again from the new rows, so that a prediction depends on its neighbours.
RELEARNED_BY_R = (
    "I(scale(",
    "mean(",
    "sum(",
    "var(",
    "polym(",
    "> quantile(",
    "as.integer(factor(",
)


@pytest.fixture(scope="module")
def tables():
    frame = pl.read_csv(FOLDER / "table.csv", null_values="NA", schema_overrides={"g": pl.String})
    train = open_table(frame[:24], {})
    return train, open_table(frame[24:], {}, list(train.columns.values()))


def rows_of(table):
    return concatenate([load() for load in table.source.partitions()])


def digest(matrix):
    return np.sqrt(np.arange(1, len(matrix) + 1)) @ matrix


@pytest.mark.parametrize("case", CASES, ids=[case["formula"] for case in CASES])
@np.errstate(all="ignore")
def test_design_is_the_one_r_builds(case, tables):
    train, new = tables
    frame = learn_design(parse_formula(case["formula"], train), train.source)
    design, first = frame.design, int(frame.design.intercept)
    assert list(design.labels) == case["labels"]
    assert ["(Intercept)"] * first + list(design.names) == case["names"]

    block = rows_of(train)
    block = block.where(frame.complete(block))
    assert len(block) == case["rows"]
    matrix = design.matrix(block)
    assert digest(matrix) == pytest.approx(case["matrix"][first:], rel=1e-10, abs=1e-10)
    offset = design.offset.evaluate(block) if design.offset else 0
    assert [digest(frame.response.evaluate(block) - offset)] == pytest.approx(case["response"])

    weights = np.cos(np.arange(design.width))
    summed = sum(design.contributions(design.evaluate(block), weights), np.zeros(len(block)))
    assert summed == pytest.approx(matrix @ weights)

    assert design.matrix(block.take(slice(2, 4))) == pytest.approx(matrix[2:4])

    if case["new"] is not None and not any(call in case["formula"] for call in RELEARNED_BY_R):
        matrix = design.matrix(rows_of(new))
        found = digest(matrix[~np.isnan(matrix).any(axis=1)])
        assert found == pytest.approx(case["new"][first:], rel=1e-10, abs=1e-10)


def test_a_saved_model_predicts_alike(tmp_path):
    formula = (
        "y ~ cut(z, c(-Inf, 0, Inf)) + bs(x) + polym(x, w, degree = 2) + ordered(k) + round(w, 1)"
        " + interaction(a, b) + ifelse(z > 9, NA, z) + as.integer(factor(n))"
    )
    result = unbend.lm(FOLDER / "table.csv", formula)
    result.save(tmp_path / "model.json")
    loaded = unbend.load(tmp_path / "model.json")
    assert loaded.predict(FOLDER / "table.csv").equals(result.predict(FOLDER / "table.csv"))


@pytest.mark.parametrize(
    "term", ["floor(100 * x)", "round(x / 10, 2)", "I((100 * x) %% 1 > 0)", "I((100 * x) %/% 1)"]
)
def test_the_precise_fit_rounds_as_prediction_does(term):
    """100 * 0.29 is 29 in 32 digits, and just below it in 16."""
    x = np.arange(1, 60) / 100
    table = {"x": x, "y": np.sin(50 * x), "near": 1e4 + x + 1e-3 * np.cos(99 * x)}
    made = unbend.transform(table, f"step = {term}")
    found, right = (unbend.lm(made, f"y ~ x + near + {each}") for each in (term, "step"))
    assert found.model.slopes == pytest.approx(right.model.slopes)


@pytest.mark.parametrize("breaks", ["3", "quantile(x), include.lowest = TRUE"])
def test_the_learned_ends_of_cut_take_in_new_rows(breaks):
    result = unbend.lm(FOLDER / "table.csv", f"y ~ cut(x, {breaks})")
    found = result.predict({"x": [-5, 1.5, 8.5, 50]})["prediction"]
    assert (found[0], found[3]) == (found[1], found[2])
