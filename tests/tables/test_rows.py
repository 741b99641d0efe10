"""Which rows are data: none is dropped on weak evidence, and no summary or heading is kept."""

import json

import pandas as pd
import pytest
import xlsxwriter

import unbend
from unbend.tables.suspects import duplicate_rows

SIZES = [3, 12, 7, 9, 8, 15, 4, 11, 6, 13, 2, 10]  # Their sum is 100.
BODY = "".join(f"s{at},{size},{size % 5}.5\n" for at, size in enumerate(SIZES))
HEAD = "name,size,y\n"


@pytest.mark.parametrize(
    "text",
    [
        "title,year,y\nAlien,1979,10\nHeat,1995,25\nUp,2009,70\nJaws,1975,40\nTotal Recall,1990,86",
        "title,year,y\nAlien,1979,10\nHeat,1995,25\nUp,2009,70\nMean Girls,1994,86",
        "year,firm,y\n2019,BP,1\n2019,Shell,2\n2020,Eni,4\n2020,Total,3",
        "g,d\nGood,1990\nPoor,2000\nAverage,1995",
        "g,d\nAnn,1990\nBob,2000\nMax,2000",
        "g,d\n" + "".join(f"day {n},{2**n}\n" for n in range(15)),
        "g,d\nTotal,5\nShell,3\nBP,4\nEni,9",
        "g,d\n\na,1\n\nb,2\n\nc,5\n\nTotal,4",
        "year,sex,n\n1,M,2\n1,F,3\n1,Total,5\n2,M,4\n2,F,4\n2,Total,8",
        HEAD + "s99,<0.5,<0.1\n" + BODY,
        HEAD + "s99,ask,soon\n" + BODY,
        HEAD + "Chad,No data,No data\n" + BODY,
        HEAD + "Oslo,ask,soon\n" + BODY,
        HEAD + BODY + "Cy\n",
    ],
)
def test_real_rows_stay(read, text):
    assert read(text + "\n").table.source.rows == len(list(filter(None, text.split("\n")))) - 1


def test_a_last_title_in_a_large_file_stays(read, in_pieces):
    in_pieces()
    assert read(HEAD + BODY * 50 + "Total Recall,9,1.5\n").table.source.rows == 601
    assert read(HEAD + BODY * 50 + "Total,5000,1550\n").table.source.rows == 600


@pytest.mark.parametrize(
    "text",
    [
        HEAD + BODY + "\nMean,8.33,2.58\nSD,4.1,1.4\n",
        HEAD + BODY + "Mean,8.33,2.58\nSD,4.1,1.4\nMin,2,0.5\nMax,15,4.5\nCount,12,12\n",
        HEAD + BODY + ",,\n,8.33,\n",
        HEAD + BODY + ",,\n,,\nData from database: Indicators,,\nLast Updated: 07/25/2023,,\n",
        HEAD + BODY + "\nSource: us,,\nUpdated 2020,,\n",
        HEAD + BODY + "\nSource: us,,\n1,Provisional,\n",
        HEAD + "STRING,INT,DOUBLE\n" + BODY,
        HEAD + "Total,100,31\n" + BODY,
        HEAD + "World,100,31\n" + BODY,
        HEAD + BODY.replace("s3,", "Subtotal,22,8.5\ns3,") + "Subtotal,78,22.5\nTotal,100,31\n",
        HEAD
        + "Your name,Your size,Your y\n"
        + '"{""ImportId"":1}","{""ImportId"":2}","{""ImportId"":3}"\n'
        + BODY,
        "First region\n" + HEAD + BODY.replace("s6,", f"\nSecond region\n{HEAD}s6,"),
        "name,,,y\n" + BODY.replace(".5", ".5,1"),
    ],
)
def test_other_rows_go(read, text):
    assert list(read(text).values.values())[1] == SIZES


def test_an_exact_sum_of_many_rows_is_a_total(read):
    rows = "".join(f"c{at},{size}\n" for at, size in enumerate(SIZES))
    assert read(f"land,size\n{rows}World,100\n").values["size"] == SIZES
    assert read(f"land,size\n{rows}China,101\n").values["size"] == [*SIZES, 101]


@pytest.mark.parametrize("separator", ",\t")
@pytest.mark.parametrize(
    "names", [["Oslo", '"', '"', "Rome", '"', '"'], ['"Big deal', "b", "c", 'Pipe 12"', "e"]]
)
def test_stray_quotes_swallow_no_rows(read, names, separator):
    rows = [f"{name}{separator}{at}\n" for at, name in enumerate(names)]
    found = read(f"name{separator}y\n" + "".join(rows))
    assert found.values == {"name": names, "y": list(range(len(names)))}
    assert "lone quote" in found.notes


def test_a_cell_of_several_lines_stays_whole(read):
    found = read('place,y\n"1 High St, Flat 2\nOslo",1\nRome,2\n')
    assert (found.values["y"], found.notes) == ([1, 2], "")
    assert "stray quote" in read('a,b\n",x\n",y\nc,z\n').notes


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("g,x,d\nGood,1,2\n,,\n\nPoor,3,4\n,,\n", ["Good", None, "Poor"]),
        ("g,x,d\nPoor,ask,soon\n" + "Good,1,2\n" * 6, ["Poor"] + ["Good"] * 6),
        ("g,x,d\nGood,1,1990\nPoor,2,2000\nAverage,7,1998\n", ["Good", "Poor", "Average"]),
    ],
)
def test_results_go_beside_every_row(tmp_path, text, rows):
    (path := tmp_path / "new.csv").write_text(text)
    training = {"g": ["Good", "Poor", "Average"] * 3, "x": SIZES[:9], "y": SIZES[3:]}
    assert unbend.lm(training, "y ~ g + x").predict(path)["g"].to_list() == rows
    assert unbend.transform(path, "I(2 * x)")["g"].to_list() == rows


@pytest.mark.parametrize("parts", [(2019, 2020), ("Men", "Women")])
def test_a_merged_name_joins_those_below_it(load, tmp_path, parts):
    rows = [["Region", "Sales", None, "y"], [None, *parts], *[["a", n, n + 1, 2] for n in SIZES]]
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        for number, row in enumerate(rows):
            sheet.write_row(number, 0, row)
    found = load(tmp_path / "a.xlsx").values
    assert list(found) == ["Region", *(f"Sales {part}" for part in parts), "y"]
    assert found[f"Sales {parts[0]}"] == SIZES


def lines(pattern):
    return "".join(pattern.format(size, 2000 + at) + "\n" for at, size in enumerate(SIZES))


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("Price,Close,Open\nTicker,AAPL,AAPL\nDate,,\n" + lines("{1}-01-02,{0},1.5"), "Close"),
        (
            '"Title","GDP"\n"CDID","ABMI"\n"PreUnit",""\n"Release date","10-11-2023"\n'
            '"Important notes",""\n' + lines('"{1}","{0}"'),
            "GDP",
        ),
        ("adviser,32/60,125,256,3\n" + lines("amdahl,{1},29,8000,{0}").split("\n", 1)[1], "V5"),
        ("order\tsize\n" + lines("2,4-D\t{0}"), "size"),
        (lines("{0}\t1.5\t{1}").replace("\t2003", "\t\t2003"), "V1"),
        (
            "Heathrow\nEstimated data is marked with a * after the value.\n"
            "   yyyy  mm   size    tmin\n              degC    degC\n"
            + lines("   {1}   1 {0:6.1f}     ---").replace("7.0 ", "7.0*"),
            "size",
        ),
        (
            "% Bob's data\n@relation r\n@attribute 'the kind' {a,b}\n@ATTRIBUTE size real\n@data\n"
            + lines("'a, {1}', {0}")
            + "%\n% The end, it's\n",
            "size",
        ),
        (pd.DataFrame({"size": SIZES, "kind": "a"}).to_json(), "size"),
        (json.dumps({"size": SIZES, "again": SIZES}, indent=1), "size"),
    ],
    ids=["yfinance", "ONS", "machine", "tabs", "seeds", "weather", "ARFF", "pandas", "columns"],
)
def test_well_known_layouts(read, text, name):
    assert read(text, "data.txt").values[name] == SIZES


def test_a_tab_in_the_header_outranks_commas_in_cells(read):
    assert read("order\tresponse\n" + "2,4-D\tcancer\n" * 9).values["order"] == ["2,4-D"] * 9


def test_an_estimate_of_duplicates_is_below_the_rows(load, monkeypatch):
    monkeypatch.setattr("unbend.tables.suspects._MOST_KEYS", 2990)
    assert "2,997 duplicate" in duplicate_rows(load({"x": [1.0, 2.0, 3.0] * 1000}).table).text


WEATHER = [(1990 + n, 2.5 + n % 4, 50 + n) for n in range(12)]


@pytest.mark.parametrize(
    ("above", "row"),
    [
        ("# run 7, made up\n# year t rain\n", "{} {} {}"),
        ("#year t rain\n# yr degC mm\n", "{}  {}  {}"),
        ("# run 7, made up, by hand\n# year,t,rain\n", "{},{},{}"),
        ("Made-up station\n  year      t   rain\n         degC     mm\n", "{:6}{:7}{:7}"),
        ("A station with a long name\n  year      t   rain\n", "{:6}{:7}{:7}"),
        ("Three word title\n  year      t   rain\n", "{:6}{:7}{:7}"),
        ("% run 7\n% Columns: year, t, rain\n", "{} {} {}"),
        ("year t rain\n", "{} {} {} Provisional"),
        ("year;t;rain\n", "{};{};{};;,"),
    ],
)
def test_names_among_titles_comments_and_strays(read, above, row):
    usual = row.removesuffix(" Provisional")
    lines = [(row if at > 8 else usual).format(*cells) for at, cells in enumerate(WEATHER)]
    found = read(above + "\n".join(lines) + "\n", "data.txt").values
    assert list(found) == ["year", "t", "rain"]
    assert list(zip(*found.values(), strict=True)) == WEATHER


def test_a_title_above_aligned_cells_with_gaps(read):
    rows = "".join(f"{'New York' if y % 2 else 'Oslo':10}{t:6}{r:6}\n" for y, t, r in WEATHER)
    found = read(f"Weather in two towns\n{'town':10}     t  rain\n{rows}", "data.txt").values
    assert list(found) == ["town", "t", "rain"]
    assert (found["town"][:2], found["rain"][:2]) == (["Oslo", "New York"], [50, 51])


@pytest.mark.parametrize("names", ["t   rain", "t   mm rain"])
def test_a_comment_with_too_few_names_names_nothing(read, names):
    found = read(f"#         {names}\n" + "".join("{} {:6} {:6}\n".format(*row) for row in WEATHER))
    assert list(found.values) == ["V1", "V2", "V3"]
    assert "No comment has one name for each" in found.notes


@pytest.mark.parametrize("key", ["2020/{:02}", "Town {}"])
def test_keys_and_values_above_two_columns(read, key):
    above = "Series,Widgets\nUnit,Thousands\nFirst,2020/01\nUpdated,2022/09/02\nPeriod,Value\n"
    found = read(above + "".join(f"{key.format(n)},{100 + n}\n" for n in range(1, 13))).values
    assert (list(found), found["Value"]) == (["Period", "Value"], list(range(101, 113)))
