"""No number is rescaled, and no level merged, on weak evidence."""

import json
from datetime import date

import pandas as pd
import pytest
import xlsxwriter

import unbend

MIXED = {"x": ["1,5", "2,5", "3,5"], "y": [1.234, 2.345, 3.456], "z": [1.234, "12,5", 3.456]}
MEANT = MIXED | {"x": [1.5, 2.5, 3.5], "z": [1.234, 12.5, 3.456]}


def workbook(path, columns, style=None):
    with xlsxwriter.Workbook(path) as book:
        sheet, shown = book.add_worksheet(), book.add_format({"num_format": style or "General"})
        for at, (name, cells) in enumerate(columns.items()):
            sheet.write_column(0, at, [name, *cells], shown)
    return path


def test_a_stored_number_has_one_reading(load, read, tmp_path):
    records = pd.DataFrame(MIXED).to_dict("records")
    assert load(workbook(tmp_path / "a.xlsx", MIXED)).values == MEANT
    assert load(pd.DataFrame(MIXED)).values == MEANT
    assert read("\n".join(map(json.dumps, records))).values == MEANT
    assert read(json.dumps(records)).values == MEANT


def test_stored_text_has_two(load, read, tmp_path):
    text, meant = {"x": ["1,5", "2,5"], "y": ["1.234", 7]}, {"x": [1.5, 2.5], "y": [1234, 7]}
    assert load(workbook(tmp_path / "a.xlsx", text)).values == meant
    assert load(text).values == meant
    assert read(pd.DataFrame(text).to_json(orient="records")).values == meant


@pytest.mark.parametrize(
    ("usual", "odd", "other", "value"),
    [
        ("$44,536", "$12,50", "1", 44536),
        ("44,536", "12,50", "1", 44536),
        ("48.123", "12,5", "1.5", 48.123),
        ("48.123", "12,5", "1", 48.123),
        ("44.536 €", "12.50 €", "1,5", 44536),
    ],
)
def test_one_slip_rescales_nothing(read, usual, odd, other, value):
    found = read("x\ty\n" + f"{usual}\t{other}\n" * 99 + f"{odd}\t{other}\n")
    assert found.values["x"][0] == value
    assert f'"{odd}" on line 101' in found.notes
    assert "--decimal" in found.notes


@pytest.mark.parametrize(
    ("usual", "odd", "value"), [("4,536", "0,512", 4.536), ("4.536", "1.234.567", 4536)]
)
def test_one_cell_of_the_same_style_is_proof(column, usual, odd, value):
    assert column([usual] * 99 + [odd]).values["x"][0] == value


def test_a_slip_in_another_column_rescales_nothing(read):
    assert read("x\ty\n" + "48.123\t1\n" * 99 + "48.123\t2,5\n").values["x"][0] == 48.123


def test_a_models_mark_is_not_overruled_by_one_cell_nor_in_silence(column):
    readings = column(["1,234", "2,345.5"]).readings
    assert column(["1,234", "1,500", "1,50"], readings=readings).values["x"] == [1234, 1500, 1.5]
    assert "--decimal point" in column(["1,234", "1,5", "2,5"], readings=readings).notes


@pytest.mark.parametrize(
    ("text", "value", "doubt"),
    [
        ("x;y\n$ 458.688;1\n", 458688, True),
        ("x,y\n$3.459,1\n", 3.459, True),
        ("x;y\n£458,688 pcm;1\n", 458688, False),
    ],
)
def test_a_currency_settles_only_a_comma(read, text, value, doubt):
    found = read(text)
    assert (found.values["x"], "--decimal" in found.notes) == ([value], doubt)


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        ([" $1,200.00 ", " $-   "], [1200, 0]),
        (["12,50 €", " -   € "], [12.5, 0]),
        (["26.7 p", "7.2 e", "5.1 bp", "3", ": c"], [26.7, 7.2, 5.1, 3, None]),
        (["26.7[1]", "7.2[a][b]", "5.1*", "3"], [26.7, 7.2, 5.1, 3]),
        (["Rs.4,500/-", "Rs.20/-"], [4500, 20]),
        (["$1,200/mo", "$950/mo"], [1200, 950]),
        ([*map(str, range(20)), "T"], [*range(20), None]),  # A trace of rain is not TRUE.
        (["%12,5", "%3"], [12.5, 3]),
        (["8.53D+02", "1.0D-01"], [853, 0.1]),
        (["'123", "'4.5"], [123, 4.5]),
    ],
)
def test_more_ways_to_write_a_number(column, cells, values):
    assert column(cells).values["x"] == values


def test_an_error_cell_is_counted_and_kept(load, tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_column(0, 0, ["x", 1, 2, 3])
        sheet.write_column(0, 1, ["y", 4, None, 5])
        sheet.write_formula(2, 1, "=1/0", None, "#DIV/0!")
    assert load(path).values["y"] == [4, None, 5]
    assert '"#DIV/0!" on row 3' in load(path).notes
    assert unbend.transform(path, "log(x)")["y"][1] == "#DIV/0!"


def test_a_duration_may_pass_a_day(load, tmp_path):
    path = workbook(tmp_path / "a.xlsx", {"x": [1.625, 0.625, 2], "y": ["a"] * 3}, "[h]:mm")
    assert load(path).values["x"] == [39, 15, 48]


def test_a_doubtful_century_is_named(column):
    found = column(["25/11/63", "5/11/70"])
    assert found.values["x"][0] == (date(1963, 11, 25) - date(1970, 1, 1)).days
    assert 'a century off in 1 cell: "25/11/63"' in found.notes


def test_seasons_are_not_months(column):
    seasons = [f"{year}-{year - 1999:02}" for year in range(2000, 2013)]
    assert column(seasons).values["x"] == seasons
    assert column(["2011-11", "2011-12"]).table.columns["x"].kind == "date"


def test_quotes_tell_what_na_is(read):
    text = '"g","y"\n"{}",1\n"{}",2\n{},3\n'
    assert read(text.format("AA", "AB", "NA")).values["g"] == ["AA", "AB", None]
    assert read(text.format("EMEA", "APAC", '"NA"')).values["g"] == ["EMEA", "APAC", "NA"]


def terms(cells, formula="y ~ g"):
    data = {"g": cells, "y": [n * n % 7 for n in range(len(cells))]}
    fit = unbend.lm(data, formula)
    return fit, [row["term"] for row in fit.to_dict()["coefficients"]][1:]


def test_lm_keeps_every_level():
    assert terms(["low"] + ["Low", "High"] * 9)[1] == ["glow", "gLow"]
    assert terms(["4", "6", "8"] * 50 + ["rotary"])[1] == ["g6", "g8", "grotary"]


@pytest.mark.parametrize("cells", [["T", "F"], ["True", "False"], [True, False]])
@pytest.mark.parametrize("term", ["g", "I(g == TRUE)"])
def test_truth_values_in_any_spelling(cells, term):
    fit, names = terms(cells * 3, f"y ~ {term}")
    assert names == [f"{term}TRUE"]
    for new in cells, [1, 0], ["T", "F"]:
        assert fit.predict({"g": new})["prediction"] == pytest.approx([2, 7 / 3])
