"""Numbers, dates, markers and levels, as the whole column decides them."""

from datetime import date, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from unbend.errors import UnbendError
from unbend.tables.cells.shapes import Shapes
from unbend.tables.cells.words import Words
from unbend.tables.names import match
from unbend.tables.table import unreadable


def days(*parts):
    return (datetime(*parts) - datetime(1970, 1, 1)) / timedelta(days=1)


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1,5", "1,234", "-,25"], [1.5, 1.234, -0.25]),
        (["1,234", "1,234.5"], [1234, 1234.5]),
        (["1.234", "1.234,5"], [1234, 1234.5]),
        (["1.234", "1.234.567"], [1234, 1234567]),
        (["1.234", "0,125"], [1234, 0.125]),
        (["1.234", "2.500"], [1.234, 2.5]),
        (["1 234,5", "1\u202f000\xa0000"], [1234.5, 1e6]),
        (["1'234.50", "12’000.-"], [1234.5, 12000]),
        (["4,25,000", "1,00,00,000"], [425000, 1e7]),
        (["$1,200", "-$3.50", "$(4)", "($5.25)", "$-6", "7"], [1200, -3.5, -4, -5.25, -6, 7]),
        (["1.200 €", "35 €"], [1200, 35]),
        (["R$ 1.234,56", "R$ 2,00"], [1234.56, 2]),
        (["Rs. 500", "Rs 1,200"], [500, 1200]),
        (["$1.1M", "$565K", "$0"], [1.1e6, 565e3, 0]),
        (["12%", "7.5 %", "(3%)", "0"], [12, 7.5, -3, 0]),
        (["51,000 mi.", "34 mi"], [51000, 34]),
        (["1.37kg", "2 KG", "3 kgs", "4"], [1.37, 2, 3, 4]),
        (["45 m2", "60 m²"], [45, 60]),
        (["−5", "6-", "+7", " 8 "], [-5, -6, 7, 8]),
        (["１２．５", "٣٤"], [12.5, 34]),
        (["1,5E+03", "2,5e-1"], [1500, 0.25]),
        (["1.5", "2,5", "3.25"], [1.5, 2.5, 3.25]),
        (["7:30", "12:15 AM", "1:45 pm"], [7.5, 0.25, 13.75]),
        (["1", "NA", "?", "-", "#DIV/0!", "None", "", "."], [1] + [None] * 7),
    ],
)
def test_numbers_as_typed(column, cells, values):
    assert column(cells).values["x"] == values


@given(
    st.lists(st.integers(-(10**13), 10**13), min_size=1, max_size=20),
    st.sampled_from([",.", ".,", " ,", "'."]),
    st.sampled_from(["{}", "€{}", "{} kg", "{}%"]),
)
def test_any_grouping_gives_the_same_bits(load, cents, marks, pattern):
    signs = str.maketrans(",.", marks)
    cells = [pattern.format(f"{amount / 100:,.2f}".translate(signs)) for amount in cents]
    assert load({"x": cells}).values["x"] == [amount / 100 for amount in cents]


@pytest.mark.parametrize(
    "cells",
    [
        ["5 kg", "7 lb", "6 kg", "9 lb"],
        ["$5", "€7", "$6", "€9"],
        ["50%", "0.2", "30%", "0.4"],
        ["45", "60k", "80", "35k"],
        ["5 mW", "6 MW", "7 mW", "8 MW"],
        ["1st", "2nd", "3rd"],
        ["2WD", "4WD"],
        ["1.2.10", "1.3.11"],
        ["10-14", "15-19"],
        ["50-", "55-", "60-"],
        [*map(str, range(100)), "36A", "36A"],
        ["0", "1", "2"] * 10 + ["3+", "3+"],
        ["None", "Low", "High"],
        ["NA", "US", "DE", "FR"],
        ["+", "-", "+"],
        ["Na", "K", "Cl"],
        ["AA", "AA", "AA", "Aa", "aa"],
    ],
)
def test_text_that_stays_as_it_is(column, cells):
    assert column(cells).values["x"] == cells


def test_mixed_units_are_named(column):
    assert "mixes units (kg, lb)" in column(["5 kg", "7 lb", "6 kg", "9 lb"]).notes
    found = column([f"{n} kg" for n in range(30)] + ["9 lb"])
    assert found.values["x"][-2:] == [29, None]
    assert '"9 lb" on line 32' in found.notes


def test_stray_text_is_missing_and_shown(column):
    found = column(["about 3", *map(str, range(40)), "inf", "NA"])
    assert found.values["x"] == [None, *range(40), None, None]
    assert (
        '2 cells with no number, read as missing: "about 3" on line 2; "inf" on line 43'
        in found.notes
    )
    assert '"NA" on line 44' in found.notes
    assert np.flatnonzero(unreadable(found.table.source.block.numbers("x"))).tolist() == [0, 41]


def test_a_stock_phrase_may_fill_many_cells(column):
    assert column([*map(str, range(30)), *["Ask"] * 15]).values["x"] == [*range(30), *[None] * 15]


def test_much_text_names_the_way_out(column):
    cells = [*map(str, range(30)), *(f"A/{n}" for n in range(10))]
    assert '--as "x"=number' in column(cells).notes
    assert column(cells, kinds={"X": "number"}).values["x"] == [*range(30), *[None] * 10]


def test_an_ambiguous_mark_follows_the_table_or_the_option(read):
    text = "a;b\n1.234;2,5\n12.500;3\n"
    assert read(text).values["a"] == [1234, 12500]
    assert "--decimal point" in read(text).notes
    assert read(text, decimal="point").values == {"a": [1.234, 12.5], "b": [2.5, 3]}
    assert read('a,b\n"1,234",2.5\n').values["a"] == [1234]
    assert read('a,b\n"1,234",2\n', decimal="comma").values["a"] == [1.234]


def test_na_is_a_level_where_empty_cells_mean_missing(read):
    assert read("alley,x\nNA,1\nPave,\nNA,3\n").values["alley"] == ["NA", "Pave", "NA"]
    assert read("alley,x\nNA,1\nPave,NA\nNA,3\n").values["alley"] == [None, "Pave", None]
    assert read("alley,x\nNA,1\nPave,\n", missing=["NA"]).values["alley"] == [None, "Pave"]


def test_leading_zeros_are_pointed_out(column):
    cells = ["02134", "10001"]
    assert "leading zeros" in column(cells).notes
    assert column(cells, kinds={"x": "category"}).values["x"] == cells


def test_declared_codes(read):
    text = "a,b,c\n-999.0,0,none given\n0,-999,x\n"
    found = read(text, missing=["-999", "b=0", "none given"])
    assert found.values == {"a": [None, 0], "b": [None, None], "c": [None, "x"]}


def test_a_rare_spelling_joins_its_level(column):
    cells = ["Male"] * 4 + ["Male.", "male ", "Fe\xa0male", "Fe male"]
    assert column(cells).values["x"] == ["Male"] * 6 + ["Fe male"] * 2
    assert "male" in column(cells, kinds={"x": "category"}).values["x"]
    assert "kept apart" in column(["Male", "male"]).notes


def test_names_match_where_only_one_can():
    assert match("cafe\u0301  Price", ["Café price", "x"]) == "Café price"
    assert match("a", ["a", "A"]) == "a"
    assert match("ab", ["Ab", "AB"]) is None
    assert match("7.0", ["007", "12"]) == "007"


@pytest.mark.parametrize(
    "pattern",
    [
        *("%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%m-%y", "%m/%d/%y"),
        *("%d %b %Y", "%d-%b-%y", "%d%b%Y", "%B %d, %Y", "%a, %d %B %Y", "%Y%m%dT000000"),
        *(
            "%Y-%m-%d %H:%M:%S.%f",
            "%Y-%m-%dT%H:%M:%SZ",
            "%Y-%m-%dT%H:%M+02:00",
            "%m/%d/%Y %I:%M %p",
        ),
    ],
)
def test_dates_as_typed(column, pattern):
    hour = 18 if "%M" in pattern else 0
    dates = [(2024, 1, 2, hour), (1999, 12, 31, hour), (2024, 2, 29, 0)]
    found = column([datetime(*parts).strftime(pattern) for parts in dates])
    assert found.values["x"] == [days(*parts) for parts in dates]
    assert found.table.columns["x"].kind == "date"


@pytest.mark.parametrize("cell", ["2024-10", "Oct 2024", "10/2024", "2024 Q4", "1. Oktober 2024"])
def test_months_and_quarters_begin_on_their_first_day(column, cell):
    assert column([cell]).values["x"] == [days(2024, 10, 1)]


def test_the_last_row_can_decide_the_order(column):
    assert column(["01/02/2024"] * 500 + ["01/13/2024"]).values["x"][0] == days(2024, 1, 2)
    assert column(["01/02/2024"] * 500 + ["13/01/2024"]).values["x"][0] == days(2024, 2, 1)


def test_monthly_and_year_first_dates_are_recognized(column):
    months = [(year, month, 1) for year in (2020, 2021) for month in range(1, 13)]
    assert column([f"{m}/1/{y}" for y, m, _ in months]).values["x"] == [days(*m) for m in months]
    daily = [date(2024, 1, day) for day in range(1, 29)]
    assert column([f"{day:%y-%m-%d}" for day in daily]).values["x"][0] == days(2024, 1, 1)


def test_an_order_is_never_guessed(column):
    cells = ["01/02/2024", "03/04/2024"]
    assert column(cells).values["x"] == cells
    assert "--date-order" in column(cells).notes
    assert column(cells, date_order="mdy").values["x"] == [days(2024, 1, 2), days(2024, 3, 4)]
    with pytest.raises(UnbendError, match="--date-order"):
        column(cells, kinds={"x": "date"})
    assert "some have the day first" in column(["13/01/2024", "01/13/2024"] * 3).notes


def test_an_impossible_date_is_stray(column):
    found = column(["2023-02-29", "2023-02-28", "2023-03-01", "2023-03-02"])
    assert found.values["x"][0] is None
    assert '"2023-02-29" on line 2' in found.notes


@pytest.mark.parametrize("cell", ["2024", "202401", "20240101", "45292", "1704067200"])
def test_numbers_declared_as_dates(column, cell):
    assert column([cell], kinds={"x": "date"}).values["x"] == [days(2024, 1, 1)]


class TestSavedReadings:
    TRAINING = (
        "price;day;code;land;mass\n1.234,5;13/01/2024;007;NA;5 kg\n2,5;02/03/2024;A1;US;-9 kg\n"
    )

    @pytest.fixture
    def readings(self, read):
        return read(self.TRAINING + "3;04/03/2024;A1;DE;6 kg\n", missing=["-9"]).readings

    def test_one_row_reads_as_the_training_file_did(self, read, readings):
        found = read("PRICE,Day ,code,land,mass\n1.234,01/02/2024,007,NA,-9\n", readings=readings)
        assert found.values == {
            "price": [1234],
            "day": [days(2024, 2, 1)],
            "code": ["007"],
            "land": ["NA"],
            "mass": [None],
        }

    def test_new_rows_that_prove_another_style_are_read_in_it(self, read, readings):
        found = read("price,day\n2.5,01/13/2024\n1.234,01/02/2024\n", readings=readings)
        assert found.values == {"price": [2.5, 1.234], "day": [days(2024, 1, 13), days(2024, 1, 2)]}

    def test_another_unit_is_unreadable(self, read, readings):
        found = read("mass,x\n5 lb,1\n6 kg,2\n7,3\n", readings=readings)
        assert found.values["mass"] == [None, 6, 7]

    def test_an_order_that_training_never_showed_is_asked_for(self, read):
        readings = read("day,x\n2024-01-02,1\n").readings
        with pytest.raises(UnbendError, match="--date-order"):
            read("day,x\n01/02/2024,1\n", readings=readings)

    def test_numbers_in_memory_become_a_category(self, load):
        readings = load({"gear": ["3", "4", "R"]}).readings
        assert load({"gear": [3.0, np.nan]}, readings).values == {"gear": ["3", None]}


def test_long_columns_are_numbered_as_short_ones():
    cells = [f" w{number % 700}"[number % 2 :] for number in range(0, 15_000, 3)] + [None]
    words = Words(pl.Series(cells))
    wanted = [(cell or "").strip() for cell in cells]
    assert words.distinct.to_list() == list(dict.fromkeys(wanted))
    assert words.distinct[words.codes].to_list() == wanted


def test_a_shape_keeps_a_leading_zero_and_no_other_digit():
    words = ["€0,125", "€1,025", "€9,870", "", "none", "€0,999", "a\n0"]
    shapes = Shapes(pl.Series(words))
    at = {word: shape for shape, word in enumerate(shapes.examples)}
    members = {word: shapes.members(shape).tolist() for word, shape in at.items()}
    assert members == {"€1,025": [1, 2], "€0,125": [0, 5], "": [3], "none": [4], "a 0": [6]}
    assert ["".join(map(chr, row)) for row in shapes.characters(at["€1,025"])] == words[1:3]


def test_an_infinity_is_found_in_a_matrix(load):
    matrix = np.arange(12.0).reshape(4, 3)
    matrix[2, 1] = np.inf
    assert load(matrix).values["x1"] == [1, 4, None, 10]
