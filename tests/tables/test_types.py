"""The types of Parquet, Arrow, pandas and DuckDB: each is read for what it means."""

import subprocess
import sys
import uuid
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import duckdb
import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from dateutil import tz

import unbend
from unbend.errors import UnbendError

ROWS = 24
X = np.arange(ROWS) % 7.0
Y = 2 * X + np.sin(np.arange(ROWS))
SHOPS = [uuid.UUID(int=1), uuid.UUID(int=10 << 124)]
ANCHORED = ["Y", "Y-JUN", "Q", "Q-MAR", "Q-NOV", "W", "W-MON", "W-WED", "W-SAT"]


def as_days(moments):
    return ((pd.Series(moments) - pd.Timestamp(0)) / pd.Timedelta(days=1)).tolist()


@pytest.mark.filterwarnings("ignore::FutureWarning")  # Of business days.
@pytest.mark.parametrize("frequency", [*ANCHORED, "M", "2M", "D", "B", "h", "15min", "s", "ms"])
def test_a_period_is_its_start(load, tmp_path, frequency):
    periods = pd.PeriodIndex(["1955-02-07 10:30", "2020-12-31 23:00", None], freq=frequency)
    frame = pd.DataFrame({"p": periods})
    frame.to_parquet(tmp_path / "t.parquet")
    frame.to_feather(tmp_path / "t.feather")
    tables = [frame, pa.table(frame), tmp_path / "t.parquet", tmp_path / "t.feather"]
    # An older polars forgets the extension as it reads, and hands over mere numbers.
    if (read := pl.read_parquet(tmp_path / "t.parquet"))["p"].dtype != pl.Int64:
        tables.append(read)
    for table in tables:
        found = load(table).values["p"]
        assert found == pytest.approx([*as_days(periods[:2].start_time), None], abs=1e-8)


def test_periods_need_no_pandas(tmp_path):
    pd.DataFrame({"p": pd.period_range("2020-02", periods=3, freq="M")}).to_parquet(tmp_path / "t")
    command = [sys.executable, "-m", "unbend", "profile", tmp_path / "t"]
    assert "2020-02-01 to 2020-04-01" in subprocess.check_output(command, encoding="utf-8")


def test_intervals_and_uuids_are_as_duckdb_has_them(load, tmp_path):
    cells = "('3 days 90 minutes'), ('14 months'), (NULL)"
    rows = duckdb.sql(f"SELECT i::INTERVAL i, md5(i)::UUID u FROM (VALUES {cells}) t(i)")
    right = rows.select("epoch(i) / 3600 i, u::VARCHAR u").pl().to_dict(as_series=False)
    rows.write_parquet(str(tmp_path / "both"))
    rows.select("u").write_parquet(str(tmp_path / "one"))
    assert load(rows).values == load(tmp_path / "both").values == right
    assert load(tmp_path / "one").values["u"] == right["u"]


OSLO = tz.gettz("Europe/Oslo")
MEANT = {
    "uuid": (pa.array([shop.bytes for shop in SHOPS], pa.uuid()), list(map(str, SHOPS))),
    "bool8": (pa.array([1, 0], pa.int8()).cast(pa.bool8()), ["TRUE", "FALSE"]),
    "text as bytes": (pa.array([b"Oslo", "Łódź".encode()]), ["Oslo", "Łódź"]),
    "keys": (pa.array([b"\0\1", b"\xc0\x80"], pa.binary(2)), ["0x0001", "0xc080"]),
    "decimal": (pa.array([Decimal("1.25"), None]), [1.25, None]),
    "half": (pa.array(np.array([1.5, 2], np.float16)), [1.5, 2]),
    "time": (pa.array([time(1, 30), None], pa.time32("ms")), [1.5, None]),
    "duration": (pa.array([timedelta(days=-1), timedelta(0)], pa.duration("s")), [-24, 0]),
    "runs": (pa.RunEndEncodedArray.from_arrays([2], [1.5]), [1.5, 1.5]),
    "interval": (pa.array([(0, -1, 0), None], pa.month_day_nano_interval()), [-24, None]),
    "coded numbers": (pa.array([2.5, 1.0]).dictionary_encode(), [2.5, 1]),
    "bins": (pa.array(pd.interval_range(0, 2).array), ["(0, 1]", "(1, 2]"]),
    "endless": (pa.array([2**31 - 1, 3], pa.date32()), [None, 3]),
    "endless time": (pa.array([1 - 2**63, 0], pa.timestamp("us", "UTC")), [None, 0]),
}
COMPOUND = {
    "lists": pa.array([[1], None]),
    "lists of intervals": pa.array([[(0, 1, 0)], None], pa.list_(pa.month_day_nano_interval())),
    "lists of bytes": pa.array([[b"\xff"], None]),
    "views": pa.array([[1], [2]], pa.list_view(pa.int8())),
    "vectors": pa.array([[1, 2], [3, 4]], pa.list_(pa.int8(), 2)),
    "records": pa.array([{"a": 1}, None]),
    "maps": pa.array([[("a", 1)], []], pa.map_(pa.string(), pa.int8())),
    "unions": pa.UnionArray.from_sparse(pa.array([0, 0], pa.int8()), [pa.array([1, 2])]),
    "pictures": pa.array([b"\x89PNG" * 99, b"\x89GIF" * 99]),
}
IN_PANDAS = {
    "dateutil's UTC": (pd.date_range("1970-01-02", periods=2, tz=tz.tzutc()), [1, 2]),
    "zoned objects": (
        pd.Series([datetime(1970, 1, 2, tzinfo=OSLO), None], dtype=object),
        [1, None],
    ),
    "uuids": (SHOPS, list(map(str, SHOPS))),
    "bins": (pd.interval_range(0, 2), ["(0, 1]", "(1, 2]"]),
    "sparse": (pd.arrays.SparseArray([0, 1.5]), [0, 1.5]),
    "periods": (pd.Series([pd.Period("1970-02"), None], dtype=object), [31, None]),
}
if not pd.__version__.startswith("2."):  # That cannot read the zones of dateutil 4.
    IN_PANDAS["dateutil"] = pd.date_range("1970-01-02", periods=2, tz=OSLO), [1, 2]
IN_PANDAS |= {
    name: (pd.arrays.ArrowExtensionArray(MEANT[name][0]), MEANT[name][1])
    for name in ("runs", "interval", "uuid")
}


def beside_numbers(cells):
    return pa.table({"x": X, "y": Y, "odd": pa.chunked_array([cells] * (ROWS // 2))})


def in_each_form(table, folder):
    with pa.ipc.new_file(folder / "t.arrow", table.schema) as file:
        file.write(table)
    forms = [table, folder / "t.arrow"]
    if not any(word in str(table["odd"].type) for word in ("run", "day_nano", "union", "view")):
        pq.write_table(table, folder / "t.parquet", row_group_size=10)
        forms.append(folder / "t.parquet")
    return forms


def predicts_to_every_format(data, folder):
    fit = unbend.lm(data, "y ~ x")
    right = np.polyval(np.polyfit(X, Y, 1), X)
    assert np.array(fit.predict(data)["prediction"]) == pytest.approx(right)
    for suffix in ("csv", "jsonl", "parquet", "xlsx", "dta"):
        fit.predict(data, output=folder / f"out.{suffix}")
        found = unbend.profile(folder / f"out.{suffix}").column("prediction")
        assert found.mean == pytest.approx(right.mean())


@pytest.mark.parametrize("name", MEANT)
def test_a_type_is_read_for_what_it_means(load, tmp_path, name):
    cells, values = MEANT[name]
    for data in in_each_form(beside_numbers(cells), tmp_path):
        assert load(data).values["odd"] == values * (ROWS // 2)
        predicts_to_every_format(data, tmp_path)


@pytest.mark.parametrize("name", IN_PANDAS)
def test_a_pandas_type_is_read_for_what_it_means(load, tmp_path, name):
    cells, values = IN_PANDAS[name]
    odd = pd.concat([pd.Series(cells)] * (ROWS // 2), ignore_index=True)
    frame = pd.DataFrame({"x": X, "y": Y, "odd": odd})
    assert load(frame).values["odd"] == values * (ROWS // 2)
    predicts_to_every_format(frame, tmp_path)


@pytest.mark.parametrize("name", COMPOUND)
def test_a_column_with_no_single_values_is_left_out_as_that(tmp_path, name):
    for data in in_each_form(beside_numbers(COMPOUND[name]), tmp_path):
        assert "not of single values" in unbend.fit(data, "y", assess=False).to_json()
        with pytest.raises(UnbendError, match="not single values"):
            unbend.lm(data, "y ~ .")
        assert len(unbend.lm(data, "y ~ . - odd").coefficients) == 2
        predicts_to_every_format(data, tmp_path)


def test_any_arrow_stream_is_a_table(load):
    table = pa.table({"x": X, "y": Y})

    class Stream:
        def __arrow_c_stream__(self, requested_schema=None):
            return table.__arrow_c_stream__()

    fit = unbend.lm(table, "y ~ x")
    for stream in (Stream, table.to_reader, lambda: duckdb.from_arrow(table)):
        assert load(stream()).values == table.to_pydict()
        assert fit.predict(stream())["prediction"].to_list() == pytest.approx(
            np.polyval(np.polyfit(X, Y, 1), X)
        )


@pytest.mark.parametrize(
    ("cells", "written"),
    [
        ([date(1850, 3, 1), date(1900, 2, 28)], ["1850-03-01", "1900-02-28"]),
        ([date(1899, 12, 31), date(1900, 3, 1)], ["1899-12-31", datetime(1900, 3, 1)]),
        ([date(1900, 5, 1)], [datetime(1900, 5, 1)]),
        ([datetime(1905, 5, 1, 6)], [datetime(1905, 5, 1, 6)]),
        ([datetime(1850, 3, 1, 6, tzinfo=UTC)], ["1850-03-01 06:00:00"]),
        ([timedelta(days=-3), timedelta(minutes=90)], ["-P3DT0S", "PT1H30M"]),
        ([1234567890123456, 10**15], ["1234567890123456", 1e15]),
        ([Decimal("12345678901234567890")], ["12345678901234567890"]),
        ([1e308, 1e-310, 0.5], ["1e+308", "1e-310", 0.5]),
    ],
)
def test_what_a_workbook_cannot_hold_is_text_that_reads_back(load, tmp_path, cells, written):
    frame = pl.DataFrame({"odd": cells * 3}).with_columns(x=1.5)
    unbend.transform(frame, "log(x)", output=tmp_path / "t.xlsx")
    sheet = openpyxl.load_workbook(tmp_path / "t.xlsx").active
    assert [cell.value for cell in sheet["A"][1:]] == written * 3
    assert load(tmp_path / "t.xlsx").values["odd"] == load(frame).values["odd"]
