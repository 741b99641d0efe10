"""Inputs of the kinds on which other tools have gone wrong (tests/data/cases/index.json).

scale-leak is in tests/solvers/test_paths.py.
"""

import json
import math
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import unbend

FOLDER = Path(__file__).parents[1] / "data" / "cases"
CASES = [case for case in json.loads((FOLDER / "index.json").read_text()) if "run" in case]


def same(found, right):
    if right is None:
        return found is None or found == math.inf
    return found == pytest.approx(right, rel=1e-8)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_case(case, tmp_path):
    _, formula, *words = case["run"]
    options = {flag[2:]: value for flag, value in zip(words[::2], words[1::2], strict=True)}
    if "lambda" in options:
        options["lambda_"] = float(options.pop("lambda"))
    result = unbend.lm(FOLDER / f"{case['name']}.csv", formula, **options)
    document = result.to_dict()
    by_term = {row["term"]: row for row in document["coefficients"]}
    pairs = [(document[key], right) for key, right in case.get("expect", {}).items()]
    for key in ("estimate", "std_error"):
        pairs += [(by_term[term][key], right) for term, right in case.get(f"{key}s", {}).items()]
    if "predict" in case:
        result.save(tmp_path / "model.json")
        rows = unbend.load(tmp_path / "model.json").predict(FOLDER / f"{case['name']}.new.csv")
        rows = rows.with_columns(pl.col("flag").cast(pl.String).fill_null("") != "")
        for row, wanted in zip(rows.iter_rows(named=True), case["predict"], strict=True):
            pairs += [(row[key], right) for key, right in wanted.items()]
    assert pairs
    assert [pair for pair in pairs if not same(*pair)] == []


@pytest.mark.parametrize("function", ["boxcox", "yeojohnson"])
def test_year_power(function):
    result = unbend.lm(FOLDER / "year-power.csv", f"y ~ {function}(year)")
    assert result.row_table()["fitted"].n_unique() == 8
    assert 0.8295 < result.r_squared < 0.87


def test_fold_r2():
    table = pl.read_csv(FOLDER / "fold-r2.csv").with_columns(part=np.arange(30) // 6)
    result = unbend.lm(table, "y ~ x", folds="loo")
    assert (result.loo.press, result.loo.rmse) == pytest.approx((61.77435634, 1.434972199))
    assert (result.loo.r_squared, result.cv.r_squared) == pytest.approx((0.8935422819,) * 2)
    assert unbend.lm(table, "y ~ x", group="part").cv.r_squared == pytest.approx(0.889096998)


def test_a_row_with_leverage_one_is_named_and_has_no_influence_measure():
    result = unbend.lm(FOLDER / "leverage-one.csv", "y ~ site + x", se="hc3")
    row = result.row_table().row(24, named=True)
    assert (row["leverage"], row["cooks_distance"]) == (pytest.approx(1), None)
    assert result.loo is None
    assert "line 26" in next(f for f in result.diagnostics if f.check == "influence").rows


def test_a_row_that_breaks_an_alias_is_flagged():
    result = unbend.lm(FOLDER / "aliased-total.csv", "y ~ indoor + outdoor + total")
    table = pl.read_csv(FOLDER / "aliased-total.csv")
    middle = table.select(pl.all().mean())
    rows = pl.concat([middle, middle.with_columns(pl.col("total") + 1)])
    assert [bool(flag) for flag in result.predict(rows)["flag"]] == [False, True]
