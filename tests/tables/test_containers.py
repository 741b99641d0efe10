"""What a workbook, a folder or another program's table means beyond its cells."""

import bz2
import json
import shutil
import subprocess
from datetime import date, datetime
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest
import xlsxwriter

import unbend
from unbend.errors import UnbendError

COLUMNS = {"x": [1.5, 2.5, 4.0], "y": [3, 5, 9]}
FRAME = pd.DataFrame(COLUMNS)


def saved_as(suffix, folder):
    """The file t.xlsx, in that format."""
    if suffix != "xlsx":
        if not (office := shutil.which("soffice")):
            pytest.skip("LibreOffice is not installed")
        profile = f"-env:UserInstallation={folder.as_uri()}/profile"
        command = [office, profile, "--headless", "--convert-to", suffix, "t.xlsx"]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return folder / f"t.{suffix}"


def days(*parts):
    return (date(*parts) - date(1970, 1, 1)).days


@pytest.mark.parametrize("index", [[5, 3, 9], ["a", "b", "c"]])
@pytest.mark.parametrize("orient", ["columns", "index", "split", "table", "records"])
def test_each_form_that_pandas_gives(load, read, orient, index):
    frame = FRAME.set_axis(index)
    found = read(frame.to_json(orient=orient)).values
    assert {name: found[name] for name in found if name != "index"} == COLUMNS
    if orient != "table":
        assert load(frame.to_dict(orient.replace("columns", "dict"))).values == COLUMNS


def test_series_are_paired_by_their_index(load):
    assert load({"x": FRAME["x"], "y": FRAME["y"][::-1]}).values == COLUMNS
    assert load({"x": FRAME["x"], "y": FRAME["y"][1:]}).values["y"] == [None, 5, 9]
    with pytest.raises(UnbendError, match="cannot be paired"):
        load({"x": FRAME["x"], "y": FRAME["y"].set_axis([0, 0, 1])})


def test_a_saved_index_is_no_column_but_is_written_back(load, tmp_path):
    FRAME.set_axis([5, 3, 9]).to_parquet(path := tmp_path / "t.parquet")
    assert load(path).values == load(pq.read_table(path)).values == COLUMNS
    assert unbend.transform(path, "log(x)")["__index_level_0__"].to_list() == [5, 3, 9]


@pytest.mark.parametrize("log", ["_delta_log/0.json", ".hoodie/a", "metadata/v1.metadata.json"])
@pytest.mark.parametrize("name", ["", "data", "data/*.parquet"])
def test_a_table_with_a_log_is_refused(load, tmp_path, log, name):
    for file in (tmp_path / log, tmp_path / "data/a.parquet"):
        file.parent.mkdir()
        FRAME.to_parquet(file)
    with pytest.raises(UnbendError, match="deleted rows"):
        load(tmp_path / name)


@pytest.mark.parametrize(
    ("part", "name"), [("000_0", ""), ("a.parquet", "**/*.parquet"), ("a.csv", "*/*/*.csv")]
)
def test_folders_name_columns(load, tmp_path, part, name):
    for year, code in [(2019, "007"), (2020, "12")]:
        (folder := tmp_path / f"run=1/year={year}/code={code}").mkdir(parents=True)
        (FRAME.to_csv if part.endswith("csv") else FRAME.to_parquet)(folder / part, index=False)
    found = load(tmp_path / "run=1" / name).values
    assert list(found) == ["x", "y", "year", "code"]
    assert (found["year"], found["code"]) == ([2019] * 3 + [2020] * 3, ["007"] * 3 + ["12"] * 3)


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (pa.array([0, 1800], pa.timestamp("s", "+05:30")), [5.5 / 24, 6 / 24]),
        (pa.array([Decimal("1.5"), None], pa.decimal256(50, 3)), [1.5, None]),
    ],
)
def test_arrow_types_that_polars_lacks(load, tmp_path, cells, values):
    pq.write_table(table := pa.table({"x": cells}), tmp_path / "t.parquet")
    assert load(tmp_path / "t.parquet").values["x"] == load(table).values["x"] == values


def test_an_ordered_category_keeps_its_order(load, tmp_path):
    frame = pd.DataFrame({"c": pd.Categorical(["hi", None, "lo"], ["lo", "mid", "hi"], True)})
    frame.to_parquet(tmp_path / "t.parquet")
    for found in (load(tmp_path / "t.parquet"), load(pa.table(frame))):
        assert found.values["c"] == ["hi", None, "lo"]
        assert found.table.columns["c"].levels == ("lo", "mid", "hi")


def test_valid_input_that_a_library_refuses(load, read):
    assert read(bz2.compress(FRAME.to_csv(index=False).encode(), 1)).values == COLUMNS
    lines = "\n".join(json.dumps({"x": x}) for x in (True, 0, 2))
    assert read(lines).values["x"] == [1, 0, 2]
    cells = [Decimal("NaN"), Decimal("1.5"), Decimal(2), Decimal("Infinity")]
    assert load({"x": cells}).values["x"] == [None, 1.5, 2, None]


def test_a_mask_survives_scikit_learn():
    from unbend.sklearn import UnbendRegressor

    x = np.ma.array(np.arange(40.0)[:, None], mask=np.arange(40) == 3)
    y, x.data[3] = 2 * x.data[:, 0].copy(), 1e6
    masked, empty = (UnbendRegressor().fit(X, y).predict(X) for X in (x, x.filled(np.nan)))
    assert masked == pytest.approx(empty)


@pytest.mark.parametrize("write", [pyreadstat.write_dta, pyreadstat.write_sav])
@pytest.mark.parametrize(
    ("cells", "labels", "values"),
    [
        ([30, -8, 41], {-8: "Refused"}, [30, None, 41]),
        ([30, -1, 999], {-1: "Verweigert", 999: "Ignoto"}, [30, None, None]),
        ([30, 41, 99], {99: "99 or older"}, [30, 41, 99]),
        ([1, 4, 7, 8], {1: "never", 7: "always", 8: "Don't know"}, [1, 4, 7, None]),
        ([-1, 0, 1], {-1: "against", 1: "for"}, [-1, 0, 1]),
        ([1, 2, 9], {1: "1995", 2: "2000", 9: "No answer"}, [1995, 2000, None]),
    ],
)
def test_labels_on_a_measure(load, tmp_path, write, cells, labels, values):
    frame = pd.DataFrame({"x": np.array(cells, float)})
    write(frame, str(tmp_path / "t"), variable_value_labels={"x": labels})
    assert load(tmp_path / "t").values["x"] == values


@pytest.mark.parametrize(
    ("style", "count", "day"),
    [
        ("%tm", 722, (2020, 3, 1)),
        ("%tq", 241, (2020, 4, 1)),
        ("%th", -1, (1959, 7, 1)),
        ("%tw", 3121, (2020, 1, 8)),
        ("%tdDD/NN/CCYY", 21916, (2020, 1, 2)),
        ("%tcCCYY-NN-DD_HH:MM", 21916 * 86_400_000, (2020, 1, 2)),
    ],
)
def test_stata_dates(load, tmp_path, style, count, day):
    frame = pd.DataFrame({"x": [count, np.nan]})
    pyreadstat.write_dta(frame, str(tmp_path / "t"), variable_format={"x": style})
    assert load(tmp_path / "t").values["x"] == [days(*day), None]


@pytest.mark.parametrize(("suffix", "date_1904"), [("xlsx", False), ("xlsx", True), ("ods", False)])
def test_a_workbooks_durations(load, tmp_path, suffix, date_1904):
    hours = [-6, 0, 89.799 / 3600, 39, 1452, 9000.5]
    with xlsxwriter.Workbook(tmp_path / "t.xlsx", {"date_1904": date_1904}) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["x", "day"])
        sheet.write_column(1, 0, np.divide(hours, 24), book.add_format({"num_format": "[h]:mm"}))
        sheet.write_column(1, 1, [datetime(1950, 1, 2)] * 6, book.add_format({"num_format": 14}))
    found = load(saved_as(suffix, tmp_path)).values
    assert found == {"x": pytest.approx(hours), "day": [days(1950, 1, 2)] * 6}


@pytest.mark.parametrize("suffix", ["xlsx", "ods"])
def test_a_merged_cell_belongs_to_each_of_its_rows(load, tmp_path, suffix):
    frame = pd.DataFrame({"site": list("aabbb"), "x": [1, 2, 1, 2, 3], "y": [5, None, 7, 8, 9]})
    frame.set_index(["site", "x"]).to_excel(tmp_path / "t.xlsx", startrow=1, startcol=2)
    found = load(saved_as(suffix, tmp_path)).values
    assert (found["site"], found["y"]) == (list("aabbb"), [5, None, 7, 8, 9])


@pytest.mark.parametrize("engine", ["openpyxl", "xlsxwriter"])
def test_a_formula_with_no_value_is_no_zero(load, tmp_path, engine):
    path = tmp_path / "t.xlsx"
    FRAME.assign(z=["=A2", "=A3", "=A4"]).to_excel(path, index=False, engine=engine)
    with pytest.raises(UnbendError, match=r'formulas in "z" .* recalculate'):
        load(path)
    FRAME.assign(z=[1, "=A3", 2]).to_excel(path, index=False, engine=engine)
    assert load(path).values["z"] == [1, None, 2]
    assert "no saved value as missing in 1 row: row 3" in load(path).notes


def test_a_far_cell_is_refused_only_in_the_sheet_that_is_read(load, tmp_path):
    book = openpyxl.Workbook()
    for row in [("x", "y"), *pl.DataFrame(COLUMNS).rows()]:
        book.active.append(row)
    book.active["XFD1048576"].number_format = "0.0"
    far = book.create_sheet("far")
    far["A1"], far["XFD1048576"] = "x", "note"
    book.save(tmp_path / "t.xlsx")
    assert load(tmp_path / "t.xlsx").values == COLUMNS
    with pytest.raises(UnbendError, match="1,048,576 rows by 16,384 columns"):
        load(tmp_path / "t.xlsx", sheet="far")
