"""One table of several in a file, one series of several in a column, and names among prose."""

import openpyxl
import pandas as pd
import pytest

from unbend.errors import UnbendError
from unbend.tables.roles import find_roles

HEAD = "when,market,cash\n"
MONTHS = pd.period_range("2019-01", periods=24, freq="M")


def rows(keys, first=1):
    return "".join(f"{key},{n}.5,{n % 5}\n" for n, key in enumerate(keys, first))


def halves(count, first=1):
    return [n + 0.5 for n in range(first, first + count)]


MONTHLY = rows(MONTHS.strftime("%Y%m"))
TOWNS = rows(["Oslo", "Rome", "Bern", "Riga"])
YEARS = rows([2019, 2020], 90)


@pytest.mark.parametrize(
    "text",
    [
        HEAD + MONTHLY + ",,\n Yearly figures ,,\n" + HEAD + YEARS,
        HEAD + MONTHLY + "\nYearly figures\nin percent\n\n" + HEAD + YEARS + "\nCopyright by us\n",
        HEAD + MONTHLY + HEAD + YEARS,
        HEAD + YEARS + MONTHLY,
        HEAD + YEARS + rows(["2019 Q1", "2019 Q2"], 70) + rows(MONTHS.strftime("%Y %b")),
        HEAD + rows(MONTHS[:12]) + "2019,90,1\n" + rows(MONTHS[12:], 13) + "2020,91,1\n",
        HEAD + rows(["2019Q1", "2019Q2"], 70) + rows(MONTHS.strftime("%YM%m")),
    ],
)
def test_longer_periods_are_no_part_of_the_series(read, text):
    found = read(text)
    assert found.values["market"] == halves(24)
    assert "of longer periods" in found.notes


def test_stray_rows_and_amounts_do_not_hide_the_periods(read):
    keys = ["Code", "Unit", "Notes", 2019, 2020, *MONTHS]
    text = "".join(f"{1200 + 7 * at},{key},{at}.5\n" for at, key in enumerate(keys))
    assert read("price,when,x\n" + text).values["x"] == [0.5, 1.5, 2.5, *halves(24, 5)]


def test_unnamed_months_are_no_row_numbers(read):
    assert "V1" not in find_roles(read(",market,cash\n" + MONTHLY).table)


def test_months_beside_their_working_days_in_a_panel(read):
    days = pd.bdate_range("2020-01-01", "2020-02-28").strftime("%d/%m/%Y")
    text = "".join(
        f"{town},{key},1.5\n" for town in "ab" for key in [*days, "Jan 2020", "Feb 2020"]
    )
    assert read("town,when,x\n" + text).table.source.rows == 2 * len(days)


@pytest.mark.parametrize(
    "keys",
    [
        ["1999", "1999-03-02", "2001-05", "2001-05-17", "2004-01-09", "1999-11-30"],
        [2016, 2017, 2018, *MONTHS],
    ],
    ids=["events", "years until the months begin"],
)
def test_periods_that_sum_up_nothing_stay(read, keys):
    assert read(HEAD + rows(keys)).values["market"] == halves(len(keys))


@pytest.mark.parametrize(
    ("first", "between", "later"),
    [
        (MONTHLY, "\nEqual weights\n" + HEAD, rows(MONTHS.strftime("%Y%m"), 50)),
        (TOWNS, "\nBy country\n\n" + HEAD, rows(["Norway", "Italy"], 50)),
        (TOWNS, "\nBy country\nland,sum,spare\n", rows(["Norway", "Italy"], 50)),
        (TOWNS, "\nCosts by town\n" + HEAD, rows(["Oslo", "Rome"], 50)),
        (rows("ab", 24) + "c,0.5,0\n", "\nReturns by land\n" + HEAD, rows(["Norway"], 50)),
    ],
    ids=["the same months", "the same names", "other names", "the same keys", "the same sums"],
)
@pytest.mark.parametrize("workbook", [False, True])
def test_either_of_two_tables_can_be_chosen(load, tmp_path, first, between, later, workbook):
    lines = ("Returns by town\n" + HEAD + first + between + later).splitlines()
    path = tmp_path / "t"
    path.write_text("\n".join(lines) + "\n")
    if workbook:
        book = openpyxl.Workbook()
        for line in lines:
            book.active.append(line.split(","))
        book.save(path)
    second = len(lines) - later.count("\n")
    with pytest.raises(UnbendError, match=f"--header 2 to read the first, or --header {second} "):
        load(path)
    assert load(path, header=2).table.source.rows == first.count("\n")
    assert [*load(path, header=second).values.values()][1] == halves(later.count("\n"), 50)


@pytest.mark.parametrize("title", ["Returns", "Returns (continued)", "Page 2 of 2", "Source: us"])
def test_a_new_page_is_no_new_table(read, title):
    text = f"Returns\n{HEAD}{TOWNS}\n{title}\n{HEAD}{rows(['Kyiv', 'Graz'], 5)}"
    assert read(text).values["market"] == halves(6)


def test_later_months_under_another_title_go_on(read):
    text = f"Last year\n{HEAD}{rows(MONTHS[:12])}\nThis year\n{HEAD}{rows(MONTHS[12:], 13)}"
    assert read(text).values["market"] == halves(24)


@pytest.mark.parametrize(
    ("above", "separator"),
    [
        ("# Cite the station\n#\n#      level\n", " "),
        ("# raw mast readings\n#        mean   days\n", " "),
        ("# Cite the station\n", " "),
        ("# filled by hand\n", " "),
        ("# Mesures mensuelles brutes\n", " "),
        ("Readings were filled\n", " "),
        ("Monthly mast readings.\n\n", " "),
        ("# Users should cite the station, the year, and the author\n", ","),
        ("# Gaps were filled in 2001, 2004, 2009.\n", ","),
    ],
)
@pytest.mark.parametrize("named", [False, True])
def test_a_sentence_names_no_columns(read, above, separator, named):
    text = (HEAD * named + MONTHLY).replace(",", separator)
    found = read(above + text, "t.txt").values
    assert list(found) == (["when", "market", "cash"] if named else ["V1", "V2", "V3"])
    assert [*found.values()][1] == halves(24)


@pytest.mark.parametrize(
    ("above", "names"),
    [
        ("# when market cash\n# Cite the station\n", ["when", "market", "cash"]),
        ("# from to weight\n", ["from", "to", "weight"]),
        ("with or ci\n", ["with", "or", "ci"]),
        ("# Time x y\n", ["Time", "x", "y"]),
        ("Month market cash\n", ["Month", "market", "cash"]),
    ],
)
def test_names_are_no_sentence(read, above, names):
    assert list(read(above + MONTHLY.replace(",", " "), "t.txt").values) == names
