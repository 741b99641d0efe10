"""New columns beside untouched cells, in every format."""

import csv
from datetime import datetime

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyreadstat
import pytest

import unbend
from unbend.errors import UnbendError
from unbend.passes.blocks import Labels
from unbend.tables.extend import extend, write_cleaned

MESSY = ',code,price,note\n1,007,"$1,200", padded \n2,010,NA,"a\nb"\n3,1.50,$3,=1+1\n'


def doubled(block):
    price = block.numbers("price")
    return {"twice": 2 * price, "flag": Labels(np.where(np.isnan(price), 0, -1), ("gone",))}


def test_standard_output_keeps_every_cell(read, capsysbinary):
    extend(read(MESSY).table, doubled, output="-")
    assert capsysbinary.readouterr().out.decode() == (
        ',code,price,note,twice,flag\n1,007,"$1,200", padded ,2400.0,\n'
        '2,010,NA,"a\nb",,gone\n3,1.50,$3, =1+1,6.0,\n'
    )


@pytest.mark.parametrize(
    "suffix", ["csv", "tsv", "csv.gz", "parquet", "xlsx", "jsonl", "dta", "sav"]
)
def test_every_format_reads_back(read, load, tmp_path, suffix):
    found = read(MESSY.replace(",code", "row,code"))
    extend(found.table, doubled, output=tmp_path / f"out.v1.{suffix}")
    back = load(tmp_path / f"out.v1.{suffix}").values
    assert back == found.values | {"twice": [2400, None, 6], "flag": [None, "gone", None]}


def test_typed_output_has_numbers_where_nothing_is_lost(read):
    table = read("n,x,code,long,price\n1,1.5,007,12345678901234567890,1\n2,,8,1,NA\n").table
    assert extend(table, doubled).rows()[0][:5] == (1, 1.5, "007", "12345678901234567890", "1")


def test_a_name_is_never_a_pattern(read):
    table = read('^a$,*,price\n1,"x\ny",1\n\n2,5" z,2\n').table
    assert extend(table, doubled).row(1) == (2, '5" z', 2, 4, None)


def test_text_is_never_a_formula(load, tmp_path):
    texts = ["=1+1", "{=SUM(A1)}", "+1+1", "@x", "http://a.example", "<r><t>x</t></r>"]
    table = load({"=name": texts, "price": [np.inf] * 6, "id": [2**60 + 1] * 6}).table
    extend(table, doubled, output=tmp_path / "out.xlsx")
    sheet = openpyxl.load_workbook(tmp_path / "out.xlsx").active
    assert [(c.value, c.data_type) for c in sheet["A"]] == [(t, "s") for t in ["=name", *texts]]
    assert (sheet["B2"].value, sheet["C2"].value) == ("inf", str(2**60 + 1))


@pytest.mark.parametrize("kind", [pl.String, pl.Categorical])
def test_csv_holds_no_formula_and_keeps_its_amounts(load, tmp_path, kind):
    live = ["=1+1", "@SUM(1)", "+A1", "-1+1", "+1-555-0100", "\t=1", "-2+cmd|x"]
    amounts = ["-5", "-1e-05", "+3.5%", "-$1,200", "-1.234,5 €", "--", "a=b"]
    table = load({"=name": pl.Series([*live, *amounts, None], dtype=kind)}).table
    extend(table, lambda block: {"@new": block.positions}, output=tmp_path / "out.csv")
    with (tmp_path / "out.csv").open(encoding="utf-8") as file:
        heading, *rows = csv.reader(file)
    assert heading == [" =name", " @new"]
    assert [row[0] for row in rows] == [*(f" {text}" for text in live), *amounts, ""]


def test_cleaning_lays_no_formula_bare(load, tmp_path):
    cells, path = [" =1+1", "\u200b@x", "+A1", "+", "-5", "a", "b"], tmp_path / "out.csv"
    before = load({" =name": cells})
    write_cleaned(before.table, path)
    assert path.read_text().splitlines() == [" =name", " =1+1", " @x", " +A1", *cells[3:]]
    assert load(path, header=1, separator=",").values == before.values


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_a_large_file_streams_in_order(read, load, in_pieces, tmp_path, suffix):
    in_pieces()
    prices = [*range(2000), 0.5]
    table = read("price,k\n" + "".join(f"{price},a\n" for price in prices)).table
    extend(table, doubled, output=tmp_path / f"out.{suffix}")
    back = load(tmp_path / f"out.{suffix}").values
    assert (back["price"], back["twice"]) == (prices, [2 * price for price in prices])


def test_pandas_keeps_its_index_and_categories(load):
    frame = pd.DataFrame(
        {"price": [1.0, 2], "k": pd.Categorical(["b", "a"], ["b", "a"])}, ["r", "r"]
    )
    before = frame.copy()
    extended = extend(load(frame).table, doubled)
    pd.testing.assert_frame_equal(extended[["price", "k"]], before)
    pd.testing.assert_frame_equal(frame, before)
    assert extended["twice"].tolist() == [2, 4]


@pytest.mark.parametrize("make", [dict, pl.DataFrame, pl.LazyFrame, pa.table])
def test_the_callers_kind_of_table_comes_back(load, make):
    given = make({"price": [1, 2]})
    extended = extend(load(given).table, doubled)
    assert type(extended) is type(given)
    assert load(extended).values["twice"] == [2, 4]
    assert list(load(given).values) == ["price"]


def test_no_rows_in_gives_no_rows_out(read, capsys):
    table = read("price,k\n", readings=read(MESSY).readings).table
    extend(table, doubled, output="-")
    assert capsys.readouterr().out == "price,k,twice,flag\n"


def test_refusals_lose_nothing(read, in_pieces, tmp_path):
    table = read(MESSY).table
    (tmp_path / "link.csv").symlink_to(tmp_path / "data.csv")
    for name, message in [
        ("link.csv", "is an input"),
        ("a.xls", r"\.xlsx"),
        ("no/a.csv", "folder"),
    ]:
        with pytest.raises(UnbendError, match=message):
            extend(table, doubled, output=tmp_path / name)
    with pytest.raises(UnbendError, match='already has a column "note"'):
        extend(table, lambda block: {"note": block.numbers("price")})
    assert (tmp_path / "data.csv").read_text() == MESSY


def test_a_failure_leaves_the_old_file(load, tmp_path):
    def fails_late(block):
        if block.positions[0]:
            raise KeyboardInterrupt
        return doubled(block)

    (tmp_path / "out.csv").write_text("old")
    with pytest.raises(KeyboardInterrupt):
        extend(load({"price": np.zeros(40_000)}).table, fails_late, output=tmp_path / "out.csv")
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("out.csv", "old")]


def test_the_cleaned_table(read, tmp_path):
    text = "Title\n\n price ;day;at;k\n1,5 €;13.01.2024;2024-01-01 06:30; a\n?;;2024-01-02;N/A\n"
    write_cleaned(read(text).table, tmp_path / "clean.csv", doubled)
    assert (tmp_path / "clean.csv").read_text() == (
        "price,day,at,k,twice,flag\n1.5,2024-01-13,2024-01-01T06:30:00.000,a,3.0,\n"
        ",,2024-01-02T00:00:00.000,,,gone\n"
    )


@pytest.fixture
def line(tmp_path, monkeypatch):
    """A table in two files and a folder, in the working folder."""
    monkeypatch.chdir(tmp_path)
    frame = pl.DataFrame({"x": np.arange(40.0), "k": np.arange(40) % 8}).with_columns(
        y=2 * pl.col("x") + pl.col("k") / 100
    )
    (tmp_path / "parts").mkdir()
    for name in "abc":
        frame.write_csv(f"{name}.csv")
        frame.write_parquet(f"parts/{name}.parquet")
    return frame


def test_an_input_is_known_wherever_it_goes(line, tmp_path, monkeypatch):
    result = unbend.lm("a.csv", "y ~ x")
    monkeypatch.chdir("parts")
    result.save("a.csv")  # Another file, of the same name.
    (tmp_path / "hard.csv").hardlink_to(tmp_path / "a.csv")
    for name in "../a.csv", "../hard.csv":
        with pytest.raises(UnbendError, match="is an input"):
            result.save(name)
    with pytest.raises(UnbendError, match="is an input"):
        result.save((tmp_path / "a.csv").rename(tmp_path / "moved.csv"))


def test_nothing_lands_in_an_input_folder(line):
    with pytest.raises(UnbendError, match="inside the input folder"):
        unbend.lm(line, "y ~ x").predict("parts", output="parts/new.parquet")


@pytest.mark.parametrize(
    ("scan", "name"),
    [
        (lambda dd: pl.scan_csv("*.csv").head(3), "c.csv"),
        (lambda dd: pl.scan_parquet("parts").map_batches(lambda part: part), "parts/b.parquet"),
        (lambda dd: dd.read_csv("*.csv"), "c.csv"),
        (lambda dd: dd.read_parquet("parts").query("x > 3"), "parts/b.parquet"),
    ],
)
def test_the_files_behind_a_lazy_table_are_inputs(line, scan, name):
    result, lazy = unbend.lm(line, "y ~ x"), scan(pytest.importorskip("dask.dataframe"))
    with pytest.raises(UnbendError, match="is an input"):
        result.predict(lazy, output=name)
    for _ in range(2):
        result.predict(lazy, output="out.tsv")


@pytest.mark.parametrize("name", ["out.csv", "out.parquet"])
def test_rows_that_dask_reorders_keep_their_predictions(line, name):
    dd, random = pytest.importorskip("dask.dataframe"), np.random.default_rng(0)
    frame = dd.from_pandas(line.to_pandas(), npartitions=4)
    shuffled = frame.map_partitions(lambda part: part.sample(frac=1, random_state=random))
    result, notes = unbend.lm(line.head(35), "y ~ x"), []
    result.predict(shuffled, output=name, notify=notes.append)
    assert notes[0].startswith("Flagged 5 of 40 rows")
    result.predict(shuffled).to_parquet("predicted")  # Only the last partition has a flag.
    written = pl.read_csv(name) if name.endswith("csv") else pl.read_parquet(name)
    for out in written, pl.read_parquet("predicted"):
        np.testing.assert_allclose(out["prediction"], 2 * out["x"], atol=0.1)
        assert out["flag"].count() == 5


def test_rows_that_dask_reorders_keep_their_lags(line):
    dd, result = pytest.importorskip("dask.dataframe"), unbend.lm(line, "y ~ lag(x)", time="x")
    frame = dd.from_pandas(line.to_pandas(), npartitions=4)
    result.predict(frame.map_partitions(lambda part: part.sample(frac=1)), output="out.csv")
    found = pl.read_csv("out.csv").sort("x")["prediction"]
    np.testing.assert_allclose(found, result.predict(line)["prediction"])


@pytest.mark.parametrize("source", ["sav", "dta"])
@pytest.mark.parametrize("target", ["sav", "dta"])
def test_labels_and_missing_codes_are_kept(load, tmp_path, source, target):
    refused = {"sav": 99, "dta": "a"}[source]
    frame = pd.DataFrame({"price": [1.0, 2, 3], "sex": [1, 2, 1], "age": [30, refused, 50]})
    labels = {"sex": {1: "man", 2: "woman"}, "age": {refused: "Refused"}}
    codes = {{"sav": "missing_ranges", "dta": "missing_user_values"}[source]: {"age": [refused]}}
    old, new = tmp_path / f"in.{source}", tmp_path / f"out.{target}"
    getattr(pyreadstat, f"write_{source}")(
        frame, old, column_labels={"age": "Age in years"}, variable_value_labels=labels, **codes
    )
    extend(load(old).table, doubled, output=new)
    back, meta = getattr(pyreadstat, f"read_{target}")(new, user_missing=True)
    assert (back["sex"].tolist(), back["twice"].tolist()) == ([1, 2, 1], [2, 4, 6])
    assert meta.variable_value_labels["sex"] == labels["sex"]
    assert meta.column_names_to_labels["age"] == "Age in years"
    assert load(new).values["age"] == [30, None, 50]
    if source == target:
        assert (back["age"][1], meta.variable_value_labels) == (refused, labels)


@pytest.mark.parametrize("suffix", ["sav", "dta"])
def test_stata_and_spss_keep_the_clock_and_every_digit(load, tmp_path, suffix):
    at = pl.Series([datetime(2024, 7, 1, 9)]).dt.replace_time_zone("Asia/Tokyo")
    table = load({"price": [1.0], "at": at, "id": [2**60 + 1]}).table
    extend(table, doubled, output=tmp_path / f"out.{suffix}")
    back, _ = getattr(pyreadstat, f"read_{suffix}")(tmp_path / f"out.{suffix}")
    assert (back["at"][0], back["id"][0]) == (datetime(2024, 7, 1, 9), str(2**60 + 1))
