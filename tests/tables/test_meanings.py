"""Labels that look like numbers, durations, zones, multipliers and limits."""

from datetime import UTC, date, datetime, timedelta, timezone

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import unbend

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
COUNTS = [str(100 + 7 * n) for n in range(30)]


@pytest.mark.parametrize("first", [4111111111111100, 9111111111111100, 10**18 + 1, 10**24])
@pytest.mark.parametrize("suffix", ["csv", "parquet", "jsonl"])
def test_long_numbers_stay_apart(tmp_path, first, suffix):
    stores = [first + n % 5 for n in range(40)]
    y = np.random.default_rng(0).normal(size=40)
    frame = pl.DataFrame({"store": pl.Series(stores, dtype=pl.Int128), "y": y})
    path = tmp_path / f"t.{suffix}"
    getattr(frame, "write_" + suffix.replace("jsonl", "ndjson"))(path)
    terms = [row.term for row in unbend.lm(path, "y ~ factor(store)").coefficients]
    assert terms[1:] == [f"factor(store){store}" for store in stores[1:5]]
    unbend.profile(path, output=tmp_path / "clean.csv")
    written = pl.read_csv(tmp_path / "clean.csv", infer_schema=False)["store"]
    assert written.to_list() == list(map(str, stores))


@pytest.mark.parametrize("late", [[str(10**18 + n) for n in range(1, 99)], ["0117"] * 99])
def test_labels_may_begin_late_in_a_file(column, in_pieces, late):
    in_pieces()
    cells = [*COUNTS * 20, *late]
    assert column(cells).values["x"] == cells


def test_nanoseconds_are_numbers_in_a_formula():
    stamps = 1_700_000_000_123_456_789 + np.arange(30) * (10**12 + 1)
    fit = unbend.lm({"at": stamps, "y": np.arange(30.0) + np.arange(30) % 2 / 1e6}, "y ~ at")
    assert fit.coefficients[1].estimate == pytest.approx(1e-12)


def test_leading_zeros_that_tell_codes_apart(column):
    cells = ["0117", "117", "042", "0042"] * 3
    assert column(cells).values["x"] == cells
    assert column(cells, kinds={"x": "number"}).values["x"] == [117, 117, 42, 42] * 3
    assert column(["01", "09", "10", "120"]).values["x"] == [1, 9, 10, 120]


@pytest.mark.parametrize("types", [("f8", "f4"), ("f4", "f8")])
@pytest.mark.parametrize("kinds", [{}, {"dose": "category"}])
def test_single_precision_is_the_same_level(types, kinds):
    dose, y = np.array([0.1, 0.3, 0.7] * 2), [1, 5, 2, 3, 7, 4]
    fit = unbend.lm({"dose": dose.astype(types[0]), "y": y}, "y ~ factor(dose)", kinds=kinds)
    assert fit.predict({"dose": dose[:3].astype(types[1])})["prediction"] == pytest.approx(
        [2, 6, 3]
    )


@pytest.mark.parametrize("make", [dict, pl.DataFrame, pd.DataFrame])
@pytest.mark.parametrize("code", ["999.9", "-3.4e38", "99999999"])
def test_a_code_matches_single_precision(load, make, code):
    found = load(make({"x": np.array([1, float(code)], np.float32)}), missing=[code])
    assert found.values["x"] == [1, None]
    assert "No cell" not in found.notes


def test_a_code_that_matches_nothing_is_named(read):
    notes = read("a,b\n1,x\n-9,y\n", missing=["-9", "-99", "b=z", "y"]).notes.splitlines()
    assert [note for note in notes if note.startswith("No cell")] == [
        'No cell holds the --missing code "-99".',
        'No cell of "b" holds the --missing code "z".',
    ]


@pytest.mark.parametrize(
    ("cells", "seconds"),
    [
        (["58:30", "1:02:04"], [3510, 3724]),
        (["12:30", "4:05", "1:02:04"], [750, 245, 3724]),
        (["7:30", "13:45:10", "18:00"], [27000, 49510, 64800]),
        (["1:29.799", "1:31", "59.8"], [89.799, 91, 59.8]),
        (["00:45:36.2", "01:02:01"], [2736.2, 3721]),
        (["-1:30", "1234:15"], [-5400, 4443300]),
        (["2h 50m", "19h", "5m", "1d 2h", "1h30"], [10200, 68400, 300, 93600, 5400]),
        (["1 hr 5 mins", "45 min", "2 hours, 1 minute"], [3900, 2700, 7260]),
        (["2h", "45min", "3m 20.5s", "1h2m3s"], [7200, 2700, 200.5, 3723]),
        (["PT1H30M", "PT45S", "P1DT2H"], [5400, 45, 93600]),
        (["1 days 02:00:00", "-1 days +23:00:00", "2 days, 0:00:01"], [93600, -3600, 172801]),
    ],
)
def test_a_duration_is_in_hours(column, cells, seconds):
    assert column(cells).values["x"] == pytest.approx(np.divide(seconds, 3600))


def test_a_new_row_keeps_the_columns_meaning(column):
    minutes, ones = column(["58:30", "1:02:04"]).readings, column(["407k", "2M"]).readings
    assert column(["45:00"], readings=minutes).values["x"] == [0.75]
    assert column(["3k"], readings=ones).values["x"] == [3000]
    assert column(["$5"], readings=column(COUNTS).readings).values["x"] == [5]


@given(st.lists(st.tuples(st.integers(0, 10**9), st.integers(-48, 56)), max_size=8))
def test_mixed_offsets_are_put_on_one_clock(load, moments):
    moments = [(0, 4), (60, 22), *moments]
    cells = [
        (EPOCH + timedelta(seconds=at)).astimezone(timezone(timedelta(minutes=15 * q))).isoformat()
        for at, q in moments
    ]
    found, right = load({"x": cells}), [at / 86400 for at, _ in moments]
    assert found.values["x"] == pytest.approx(right, abs=1e-9)
    assert load({"x": cells[:1]}, found.readings).values["x"] == [0]


def test_a_year_yet_to_come_is_named(column):
    year = (date.today().year + 1) % 100
    assert f'a century off in 1 cell: "12/25/{year}"' in column([f"12/25/{year}", "2/2/89"]).notes


@pytest.mark.parametrize("years", [[1921, 1924, 1939, 1970, 1999], [1939, 1970, 1999, 2005]])
def test_nobody_is_born_in_the_future(load, years):
    cells = [f"12/25/{year % 100:02}" for year in years]
    found, right = load({"DOB": cells}), [(date(y, 12, 25) - EPOCH.date()).days for y in years]
    assert found.values["DOB"] == right
    assert load({"DOB": cells[:1]}, found.readings).values["DOB"] == right[:1]


def test_dates_that_a_spreadsheet_half_swapped(column):
    days = [date(2023, 1, 1) + timedelta(days=5 * n) for n in range(30)]
    cells = [f"{d:%Y-%d-%m}" if d.day <= 12 else f"{d:%d/%m/%Y}" for d in days]
    right = [(day - EPOCH.date()).days for day in days]
    assert column(cells).values["x"] == right
    mixed = [f"{d:%Y-%m-%d}" if n % 2 else f"{d:%d/%m/%Y}" for n, d in enumerate(days)]
    assert column(mixed).values["x"] == right


@pytest.mark.parametrize(
    ("cells", "values", "said"),
    [
        (["407k", "29.1M", "1.2B", "950"], [407e3, 29.1e6, 1.2e9, 950], "M as millions"),
        (["950", "1.2K", "800"], [950, 1200, 800], "k as thousands"),
        ([*COUNTS, "10,000+", "<0.5", "≥ 7", "55 or more"], [10000, 0.5, 7, 55], "took the limit"),
        ([f"{n},000+" for n in COUNTS], [303000], "took the limit"),
        ([*COUNTS, "2100 - 2850", "5 to 7"], [2475, 6], "middle of the range in 2 cells"),
        ([*COUNTS, "$5.16M"], [303, None], '"$5.16M" on line 32'),
        (["$5", *COUNTS], [5, *map(float, COUNTS)], "numbers in $"),
        (["2.092", "602", "1.174"], [2.092, 602, 1.174], "--decimal comma"),
    ],
)
def test_numbers_with_more_to_them(column, cells, values, said):
    found = column(cells)
    assert found.values["x"][-len(values) :] == values
    assert said in found.notes


def test_a_long_column_reads_as_a_short_one(column):
    odd = {5: " n/a", 6: "", 7: "ask", 8: "ask", 9: "€ -", 10: "gone", 11: "\xa0€1,5 ", 12: "N/A"}
    cells = [odd.get(n % 1000, f"€{n},25") for n in range(3000)]
    found = column(cells, missing=["gone"])
    right = [{9: 0, 11: 1.5}.get(n % 1000) if n % 1000 in odd else n + 0.25 for n in range(3000)]
    assert found.values["x"] == right
    assert "9 cells marked as missing" in found.notes
    levels = column(cells, kinds={"x": "category"}).values["x"]
    assert levels[:1000] == column(cells[:1000], kinds={"x": "category"}).values["x"]


def test_a_late_point_among_decimal_commas(read, in_pieces):
    in_pieces()
    rows = [f"{n},25;1.2.2020\n" for n in range(600)]
    found = read("x;day\n" + "".join(rows) + "1.234;1.2.2020\n1,234;1.2.2020\n")
    assert found.values["x"] == [*(n + 0.25 for n in range(600)), 1234, 1.234]


@pytest.mark.parametrize("cell", [None, np.nan, "NA"])
def test_an_empty_column_is_refused_by_name(cell):
    with pytest.raises(unbend.UnbendError, match='"gap" has no value in any row'):
        unbend.lm({"y": [1, 3, 2], "x": [1, 2, 3], "gap": [cell] * 3}, "y ~ .")
