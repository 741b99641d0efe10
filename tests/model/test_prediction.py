import io
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import unbend
from unbend import UnbendError

FOLDER = Path(__file__).parents[1] / "data" / "cases"
CASES = [case for case in json.loads((FOLDER / "index.json").read_text()) if "predict" in case]
ADDED = ["prediction", "median", "lower", "upper", "flag"]


@pytest.fixture(scope="module")
def train():
    random = np.random.default_rng(0)
    x, z, a = random.uniform(1, 9, 90), random.uniform(0, 1, 90), np.tile(["east", "west"], 45)
    y = 5 + 3 * np.log(x) + 4 * z + 2 * (a == "east") + 0.3 * random.normal(size=90)
    return pl.DataFrame({"y": y, "x": x, "z": z, "a": a})


@pytest.fixture(scope="module")
def written(train):
    return unbend.lm(train, "y ~ log(x) + z + a")


def one_row(**cells):
    """The row, between two ordinary ones."""
    usual = {"x": "4", "z": "0.5", "a": "east"}
    return pl.DataFrame([usual, usual | cells, usual])


@pytest.mark.parametrize("case", CASES, ids=[case["name"] for case in CASES])
def test_cases_on_which_other_tools_fail(case):
    result = unbend.lm(FOLDER / f"{case['name']}.csv", case["run"][1])
    rows = result.predict(FOLDER / f"{case['name']}.new.csv").to_dicts()
    for row, wanted in zip(rows, case["predict"], strict=True):
        for key, right in wanted.items():
            if key == "flag":
                assert bool(row[key]) == right
            elif right is None:
                assert row[key] == (np.inf if key == "upper" else None)
            else:
                assert row[key] == pytest.approx(right)


@pytest.mark.parametrize(
    ("cells", "flag", "predicted"),
    [
        ({"x": "90", "z": "-1"}, "beyond the training range: x, z", True),
        ({"a": "south"}, "unseen level: a", True),
        ({"a": " East"}, None, True),
        ({"x": "0"}, "outside the term's domain: log(x); beyond the training range: x", False),
        ({"z": None}, "missing: z", False),
        ({"a": None}, "missing: a", False),
        ({"z": "oops"}, "unreadable: z", False),
    ],
)
def test_a_doubtful_row_is_flagged_and_spoils_no_other(written, cells, flag, predicted):
    found = written.predict(one_row(**cells)).select(ADDED)
    assert found["flag"].to_list() == [None, flag, None]
    assert [value is not None for value in found.row(1)[:4]] == [predicted] * 4
    assert_frame_equal(found[[0, 2]], written.predict(one_row()).select(ADDED)[[0, 2]])


@pytest.mark.parametrize(
    ("cells", "flag"),
    [
        ({"z": None}, "missing and filled in: z"),
        ({"z": "oops"}, "unreadable and filled in: z"),
        ({"x": "-5"}, "beyond the training range: x"),
        ({"a": "south"}, "unseen level: a"),
    ],
)
def test_fit_predicts_a_doubtful_row_and_says_why(train, cells, flag):
    row = unbend.fit(train, "y", assess=False).predict(one_row(**cells)).row(1, named=True)
    assert row["flag"] == flag
    assert row["lower"] <= row["prediction"] <= row["upper"] < np.inf


def test_a_row_that_breaks_an_alias_is_flagged(train):
    result = unbend.lm(train.with_columns(both=pl.col("x") + pl.col("z")), "y ~ x + z + both")
    found = result.predict(pl.DataFrame({"x": [4.0, 4], "z": [0.5, 0.5], "both": [4.5, 6]}))
    assert found["flag"].to_list() == [None, "no estimate for: both"]


def test_bounds_follow_level_interval_and_weights(train):
    result = unbend.lm(train, "y ~ z", weights="x")
    design, weights = np.column_stack([np.ones(90), train["z"]]), train["x"].to_numpy()
    leverage = np.array([1, 0.5]) @ np.linalg.solve(design.T * weights @ design, [1, 0.5])
    t = 1.6623540292  # qt(0.95, 88) in R.
    for rows, interval, extra in [
        ({"z": [0.5]}, "confidence", 0),
        ({"z": [0.5]}, "prediction", 1),
        ({"z": [0.5], "x": [4]}, "prediction", 1 / 4),
    ]:
        row = result.predict(pl.DataFrame(rows), level=0.9, interval=interval)
        reach = t * result.sigma * np.sqrt(leverage + extra)
        assert (row["upper"] - row["prediction"]).item() == pytest.approx(reach)


def test_a_row_gets_the_same_bits_wherever_it_stands(written, train):
    many = written.predict(pl.concat([train] * 400))["prediction"].to_numpy().reshape(400, 90)
    assert (many == many[0]).all()
    assert written.predict(train[7])["prediction"].item() == many[0, 7]


def test_the_callers_kind_of_table_comes_back(written, train):
    rows = train.to_pandas().set_index(pd.Index(range(500, 590)))
    found = written.predict(rows)
    assert found.index.equals(rows.index)
    assert list(found.columns) == [*rows.columns, *ADDED, "residual"]
    assert np.allclose(found["residual"], rows["y"] - found["prediction"])


def test_no_rows_give_no_predictions(written, train):
    assert written.predict(train.drop("y").clear()).shape == (0, 3 + len(ADDED))


def test_bad_requests_are_refused(written, train):
    with pytest.raises(UnbendError, match="--prefix"):
        written.predict(train.with_columns(flag=1))
    assert "new_flag" in written.predict(train.with_columns(flag=1), prefix="new_").columns
    with pytest.raises(UnbendError, match='no column "z"'):
        written.predict(train.drop("z"))
    with pytest.raises(UnbendError, match="between 0 and 1"):
        written.predict(train, level=95)


def test_every_absent_predictor_is_named(written, train):
    with pytest.raises(UnbendError, match='no columns "x" and "z", which the model needs'):
        written.predict(train.drop("x", "z"))
    with pytest.raises(UnbendError, match='Did you mean "z2"'):
        written.predict(train.rename({"z": "z2"}))


def test_a_misspelt_keyword_gets_the_nearest_of_the_functions_own(written, train):
    with pytest.raises(UnbendError, match='Did you mean "level"'):
        written.predict(train, levl=0.9)
    with pytest.raises(UnbendError, match='Did you mean "shape"'):
        unbend.fit(train, "y", shpe="simple")
    with pytest.raises(UnbendError, match='Did you mean "columns"'):
        unbend.transform(train, "zscore(.)", column="x")


def test_the_command_writes_csv_and_notes(train, tmp_path):
    train.write_csv(tmp_path / "rows.csv")
    unbend.lm(train, "log(y) ~ x").save(tmp_path / "model.json")
    command = "predict model.json rows.csv --interval confidence"
    done = subprocess.run(
        [sys.executable, "-m", "unbend", *command.split()],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        check=True,
    )
    residual = pl.read_csv(io.StringIO(done.stdout))["residual"].to_numpy()
    assert f"RMSE {np.sqrt(np.mean(residual**2)):.7g} on 90 rows" in done.stderr
    assert "describe the median" not in done.stderr


@pytest.mark.parametrize("column", ["born", "age"])
def test_a_change_that_the_absorbed_effects_leave_no_slope_for_is_flagged(tmp_path, column):
    random = np.random.default_rng(0)
    worker, firm, year = random.integers(8, size=(3, 200))
    born = random.integers(1950, 1990, 8)[worker]
    table = pl.DataFrame({"worker": worker, "firm": firm, "year": year + 2000, "born": born})
    table = table.with_columns(age=pl.col("year") - born + firm, y=random.normal(size=200))
    unbend.lm(table, f"y ~ year + {column} | worker + firm").save(tmp_path / "model.json")
    model = unbend.load(tmp_path / "model.json")
    assert model.predict(table)["flag"].is_null().all()
    flags = model.predict(table.with_columns(pl.col(column) + 1))["flag"].cast(pl.String)
    assert flags.fill_null("").str.contains(f"no estimate for: {column}").all()
