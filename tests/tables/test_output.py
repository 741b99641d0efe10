"""New columns beside untouched cells, in every format."""

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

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
        '2,010,NA,"a\nb",,gone\n3,1.50,$3,=1+1,6.0,\n'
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


@pytest.mark.parametrize("name", ["=1+1", "+A1", "-A1", "@SUM(A1)"])
def test_a_new_heading_of_csv_is_never_a_formula(load, tmp_path, name):
    table, path = load({"price": [1.0, 2.0]}).table, tmp_path / "out.csv"
    with pytest.raises(UnbendError, match="for a formula"):
        extend(table, lambda block: {name: block.numbers("price")}, output=path)
    assert not path.exists()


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
