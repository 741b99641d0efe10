"""A yes/no column knows its values however new rows, or a database, spell them."""

import sqlite3

import duckdb
import numpy as np
import polars as pl
import pytest

import unbend

SPELLINGS = [
    (True, False),
    ("TRUE", "FALSE"),
    ("T", "F"),
    ("Yes", "No"),
    ("y", "n"),
    (1, 0),
    (1.0, 0.0),
]
MODELS = {
    "fit": lambda table: unbend.fit(table, "y", assess=False),
    "lm": lambda table: unbend.lm(table, "y ~ member"),
    "test": lambda table: unbend.lm(table, f"y ~ I(member == {table['member'][2]!r})"),
}


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("trained", SPELLINGS[:5], ids=str)
def test_with_a_few_empty_cells(model, trained):
    member = np.arange(100) % 2 == 0
    cells = [None if at % 19 == 0 else trained[at % 2] for at in range(100)]
    noise = np.random.default_rng(0).normal(0, 0.1, 100)
    result = MODELS[model](pl.DataFrame({"member": cells, "y": 10 * member + noise}))
    query = result.export("sql")
    for spelling in SPELLINGS:
        data = pl.DataFrame({"member": [*spelling, None]})
        predicted = result.predict(data)["prediction"].to_list()
        assert predicted[:2] == pytest.approx([10, 0], abs=0.5)
        lite = sqlite3.connect(":memory:")
        lite.execute("CREATE TABLE data (member)")
        lite.executemany("INSERT INTO data VALUES (?)", data.rows())
        for found in (lite.execute(query), duckdb.connect().register("data", data).execute(query)):
            at = [column[0] for column in found.description].index("prediction")
            assert [row[at] for row in found.fetchall()] == pytest.approx(predicted)


def test_a_column_called_y_is_not_the_one_called_t():
    result = unbend.lm({"t": [1, 2, 3, 4], "y": [2, 4, 5, 9]}, "y ~ t")
    with pytest.raises(unbend.UnbendError, match='no column "t"'):
        result.predict({"n": [1], "y": [2]})


def test_one_is_no_yes_among_other_answers():
    table = pl.DataFrame({"said": ["yes", "no", "maybe"] * 4, "y": np.arange(12.0)})
    flags = unbend.lm(table, "y ~ said").predict({"said": ["1", "yes"]})["flag"]
    assert "unseen" in flags[0] and not flags[1]
