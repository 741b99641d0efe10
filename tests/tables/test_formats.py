"""Workbooks, Parquet, JSON, Stata, SPSS, and the caller's own tables."""

import json
import subprocess
import sys
from datetime import UTC, date, datetime, time

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyreadstat
import pytest
import xlsxwriter

from unbend.errors import UnbendError

COLUMNS = {
    "x": [0.1234567890123456, None, 1e-12],
    "n": [1, 2, 2**62],
    "kind": ["a", None, "b"],
    "day": [date(1970, 1, 2), date(1970, 1, 3), None],
    "ok": [True, False, True],
}
VALUES = COLUMNS | {"day": [1, 2, None], "ok": ["TRUE", "FALSE", "TRUE"]}


@pytest.mark.parametrize("writer", ["write_parquet", "write_ndjson", "write_json", "write_excel"])
def test_the_bytes_tell_the_format(load, tmp_path, writer):
    getattr(pl.DataFrame(COLUMNS), writer)(tmp_path / "saved.xlsx")
    assert load((tmp_path / "saved.xlsx").rename(tmp_path / "saved")).values == VALUES


@pytest.mark.parametrize("writer", ["write_parquet", "write_ndjson", "write_json", "write_excel"])
def test_a_truncated_file_is_refused(read, tmp_path, writer):
    getattr(pl.DataFrame(COLUMNS), writer)(tmp_path / "whole.xlsx")
    with pytest.raises(UnbendError, match="truncated"):
        read((tmp_path / "whole.xlsx").read_bytes()[:-20])


def test_a_workbook_as_people_lay_it_out(load, tmp_path):
    with xlsxwriter.Workbook(tmp_path / "book.xlsx") as book:
        book.add_worksheet("About").write(0, 0, "Figures for 2024")
        sheet = book.add_worksheet("Sales")
        rows = [
            ["Sales"],
            [],
            ["zip", "sum", "at"],
            ["007", 1 / 3],
            ["A1", "?"],
            ["B2", 2],
            ["C", 3],
        ]
        for number, row in enumerate([*rows, ["Total", 16 / 3]], 1):
            sheet.write_row(number, 1, row)
        sheet.write_datetime(4, 3, time(7, 30), book.add_format({"num_format": "hh:mm"}))
    found = load(tmp_path / "book.xlsx")
    assert found.values == {
        "zip": ["007", "A1", "B2", "C"],
        "sum": [1 / 3, None, 2, 3],
        "at": [7.5, None, None, None],
    }
    assert '"?" on row 6' in found.notes
    assert 'Read the sheet "Sales"' in found.notes
    assert load(tmp_path / "book.xlsx", sheet="sales").values == found.values
    with pytest.raises(UnbendError, match='it has "About" and "Sales"'):
        load(tmp_path / "book.xlsx", sheet="Costs")


def test_json_lines_as_python_writes_them(read):
    records = [{"a": float("nan"), "b": {"c": "NaN is a word"}}, {"a": 2, "d": [1]}]
    found = read("// made by hand\n" + "\n\n".join(map(json.dumps, records)))
    assert found.values == {"a": [None, 2], "b.c": ["NaN is a word", None], "d": [None, "[List]"]}
    assert found.table.locate(1) == "line 4"


def test_deep_json_is_refused(read):
    with pytest.raises(UnbendError, match="100 levels"):
        read('{"a":' * 5000 + "1" + "}" * 5000)


@pytest.mark.parametrize("write", [pyreadstat.write_dta, pyreadstat.write_sav])
def test_value_labels_become_levels(load, tmp_path, write):
    frame = pd.DataFrame({"grade": [2.0, 1.0, np.nan], "age": [30.0, 99.0, 41.0]})
    labels = {"grade": {1: "low", 2: "high"}, "age": {99: "refused"}}
    write(frame, str(tmp_path / "survey"), variable_value_labels=labels)
    found = load(tmp_path / "survey")
    assert found.values == {"grade": ["high", "low", None], "age": [30, None, 41]}
    assert found.table.columns["grade"].levels == ("low", "high")


@pytest.mark.parametrize(
    "make",
    [
        dict,
        pl.DataFrame,
        pl.LazyFrame,
        pd.DataFrame,
        pa.table,
        lambda columns: pd.DataFrame(columns).convert_dtypes(),
        lambda columns: pd.DataFrame(columns, dtype=object),
        lambda columns: pl.DataFrame(columns).to_dicts(),
    ],
)
def test_tables_in_memory(load, make):
    assert load(make(COLUMNS)).values == VALUES


@pytest.mark.parametrize("make", [lambda x: pl.DataFrame({"x0": x}), lambda x: x[:, None]])
def test_floats_are_not_copied(load, make):
    x = np.arange(100.0)
    assert np.shares_memory(load(make(x)).table.source.block.numbers("x0"), x)


def test_pandas_floats_are_not_copied(load):
    frame = pd.DataFrame({"x": np.arange(100.0)})
    assert np.shares_memory(load(frame).table.source.block.numbers("x"), frame["x"].to_numpy())


def test_cleaning_leaves_the_callers_array_alone(load):
    matrix = np.array([[1, np.inf], [-999, 2]])
    found = load(matrix, missing=[-999])
    assert found.values == {"x0": [1, None], "x1": [None, 2]}
    assert '"inf" on row 1' in found.notes
    assert matrix.tolist() == [[1, np.inf], [-999, 2]]


def test_types_that_the_owner_declared(load):
    frame = pd.DataFrame(
        {
            "size": pd.Categorical(["NA", "S", None], ["S", "NA", "L"]),
            "gear": pd.Categorical([4, 3, 4]),
            "zip": ["02134", "10001", "94110"],
            "mixed": [1, "2.5", "n/a"],
            "when": pd.Series([datetime(1970, 1, 1, 5, tzinfo=UTC)] * 3).dt.tz_convert("Etc/GMT-1"),
            "took": pd.to_timedelta([90, 30, None], unit="min"),
            "band": pd.cut([1, 2, 3], [0, 2, 4]),
            "month": pd.period_range("1970-01", periods=3, freq="M"),
            7: np.array([200, 250, 255], np.uint8),
        }
    )
    found = load(frame)
    assert found.values == {
        "size": ["NA", "S", None],
        "gear": ["4", "3", "4"],
        "zip": ["02134", "10001", "94110"],
        "mixed": [1, 2.5, None],
        "when": [0.25] * 3,
        "took": [1.5, 0.5, None],
        "band": ["(0, 2]", "(0, 2]", "(2, 4]"],
        "month": [0, 31, 59],
        "7": [200, 250, 255],
    }
    assert found.table.columns["size"].levels == ("S", "NA", "L")


@pytest.mark.parametrize("data", [None, np.zeros(3), {}, {"a": [1], "b": [1, 2]}, {"a": []}])
def test_what_is_no_table_is_refused(load, data):
    with pytest.raises(UnbendError):
        load(data)


def test_pandas_and_arrow_are_not_imported(tmp_path):
    pl.DataFrame(COLUMNS).write_excel(tmp_path / "a.xlsx")
    script = (
        "import sys; from unbend.tables.open import open_table;"
        "open_table({'x': [1], 'k': ['a']}, {}); open_table('a.xlsx', {});"
        "assert not {'pandas', 'pyarrow'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)


def test_published_files(load, public_data):
    for entry in json.loads((public_data / "files/index.json").read_text(encoding="utf-8")):
        cells = load(public_data / "files" / entry["file"]).values[entry["target"]]
        present = [cell for cell in cells if cell is not None]
        assert (len(cells), len(present)) == (entry["rows"], entry["target_non_missing"])
        mean = entry.get("target_mean_other_reading", entry["target_mean"])
        assert np.mean(present) == pytest.approx(mean, rel=1e-12)
