"""A table read in pieces, and spilled to disk, equals the same table read whole."""

import gzip

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest

from unbend.errors import UnbendError
from unbend.passes.source import MemorySource
from unbend.passes.threads import computing
from unbend.tables.extend import extend
from unbend.tables.formats.lines import Lines

ROWS = 600


def late(early, last):
    return [early(row) for row in range(ROWS - 1)] + [last]


LATE = {
    "a late fraction": late(str, "2.6"),
    "a late marker": late(str, "NA"),
    "late text": [f"{row % 3:03}" if row < 400 else "none of these" for row in range(ROWS)],
    "a late decimal comma": late(lambda row: f"1.{row:03}", '"2,5"'),
    "a late order": late(lambda row: f"01/{row % 12 + 1:02}/2020", "01/13/2020"),
    "a late accent": late(lambda row: "abc"[row % 3], "é"),
    "a late slip": late(lambda row: "Male", "male"),
    "late percentages": [str(row) if row < 50 or row > 590 else f"{row}%" for row in range(ROWS)],
    "a late value": late(lambda row: "", "word"),
    "quoted line breaks": [f'"line\n{row % 7}\n"' for row in range(ROWS)],
    "inch marks": [f'{row % 7}" pipe' for row in range(ROWS)],
}


def text(cells):
    return "Title\n\nx,y\n" + "".join(f"{cell},{row}\n" for row, cell in enumerate(cells))


@pytest.mark.parametrize("case", LATE)
@pytest.mark.parametrize("encode", [str.encode, lambda t: gzip.compress(t.encode("cp1252"))])
def test_pieces_agree_with_the_whole(read, in_pieces, case, encode):
    content = encode(text(LATE[case]) + f"Total,{sum(range(ROWS))}\n")
    whole = read(content)
    in_pieces()
    with computing(threads=2):
        pieces = read(content)
    assert not isinstance(pieces.table.source, MemorySource)
    assert pieces.table.source.rows == ROWS
    assert (pieces.values, pieces.readings) == (whole.values, whole.readings)
    assert pieces.notes == whole.notes
    assert pieces.table.locate(ROWS - 1) == whole.table.locate(ROWS - 1)


def test_a_clean_file_is_parsed_once(read, in_pieces, monkeypatch):
    starts, parse = [], Lines.read
    monkeypatch.setattr(Lines, "read", lambda s, t: starts.append(s.span.start) or parse(s, t))
    in_pieces()
    read(text("abc"[row % 3] for row in range(5 * ROWS)))
    assert len(starts) == len(set(starts)) > 5


def test_an_error_gives_its_line_in_the_file(read, in_pieces):
    in_pieces()
    with pytest.raises(UnbendError, match=f"Line {ROWS + 3} of data.csv has 3 fields"):
        read(text(late(str, "1,2")))


def test_a_late_json_field(read, in_pieces):
    in_pieces()
    found = read("\n".join(late(lambda row: f'{{"a": {row}}}', '{"b": 0.5, "a": "?"}')))
    assert found.values == {"a": [*range(ROWS - 1), None], "b": [None] * (ROWS - 1) + [0.5]}


def test_many_files_are_one_table(load, tmp_path):
    (tmp_path / "part-9.csv").write_text("x,y\n1,a\n2,b\n")
    (tmp_path / "part-10.csv").write_text("Y;X\nc;?\n")
    (tmp_path / "part-11.csv").write_text("x,y\n")
    found = load(tmp_path / "part-*.csv")
    assert found.values == {"x": [1, 2, None], "y": ["a", "b", "c"]}
    assert found.table.locate(2) == f"line 2 of {tmp_path / 'part-10.csv'}"
    assert extend(found.table, lambda block: {"z": block.numbers("x")})["y"].to_list() == list(
        "abc"
    )
    (tmp_path / "part-12.csv").write_text("x\n5\n")
    with pytest.raises(UnbendError, match=r'"y" that .*part-12\.csv lacks'):
        load(tmp_path / "part-*.csv")


def test_a_partitioned_parquet_folder(load, in_pieces, tmp_path):
    frame = pl.DataFrame({"x": np.arange(ROWS) / 7, "site": ["a b"] * 400 + ["c"] * 200})
    pd.DataFrame(frame.to_dict(as_series=False)).to_parquet(
        tmp_path / "all", partition_cols=["site"]
    )
    (tmp_path / "all/_SUCCESS").touch()
    in_pieces()
    assert load(tmp_path / "all").values == frame.to_dict(as_series=False)


def test_a_dask_dataframe_is_read_whole_and_extended_lazily(load):
    frame = pd.DataFrame({"X": LATE["a late order"], "y": np.arange(ROWS) / 3})
    readings = load(frame.rename(columns=str.lower)).readings
    found = load(dd.from_pandas(frame, npartitions=3), readings)
    assert found.values == load(frame, readings).values
    assert found.table.locate(450) == "row 451"
    extended = extend(found.table, lambda block: {"day": block.numbers("x")})
    assert extended.compute()["day"].tolist() == found.values["x"]
