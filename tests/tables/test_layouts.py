"""One table, saved in many ways, always reads the same."""

import bz2
import gzip
import io
import lzma
import sys
import zipfile

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from unbend.errors import UnbendError

HEAD = "name,size,price,kind\n"
BODY = "Åsa,3,10.5,a\nBob,12,20.25,b\nZoë,7,7.75,a\nDan,9,0.5,b\nEve,8,99,a\n"
CLEAN = HEAD + BODY
VALUES = {
    "name": ["Åsa", "Bob", "Zoë", "Dan", "Eve"],
    "size": [3, 12, 7, 9, 8],
    "price": [10.5, 20.25, 7.75, 0.5, 99],
    "kind": ["a", "b", "a", "b", "a"],
}


def each_line(pattern, text=CLEAN):
    return "".join(pattern.format(line) + "\n" for line in text.splitlines())


def zipped(**files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return buffer.getvalue()


SAME = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "semicolons, decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "single spaces": CLEAN.replace(",", " "),
    "aligned": "".join("".join(f"{c:>8}" for c in r.split(",")) + "\n" for r in CLEAN.split()),
    "space after comma": CLEAN.replace(",", ", "),
    "all quoted": each_line('"{}"').replace(",", '","'),
    "quoted after a space": each_line('"{}"').replace(",", '", "'),
    "whole lines quoted": each_line('"{}"'),
    "markdown": each_line("| {} |", HEAD + "---,---,---,---\n" + BODY).replace(",", " | "),
    "code fence": f"```csv\n{CLEAN}```\n",
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "cr cr lf": CLEAN.replace("\n", "\r\r\n"),
    "one stray cr": CLEAN.replace("b\nZ", "b\rZ"),
    "no last line end": CLEAN.rstrip(),
    "dos end of file": CLEAN + "\x1a",
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 without bom": CLEAN.encode("utf-16-be"),
    "windows": CLEAN.encode("cp1252"),
    "windows, cr": CLEAN.replace("\n", "\r").encode("cp1252"),
    "decomposed accents": CLEAN.replace("Å", "A\u030a"),
    "nul padding": CLEAN.replace("Bob", "Bob\0\0"),
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "zip": zipped(table=CLEAN),
    "title": "Prices, by size\n\n" + CLEAN,
    "padded title": "Prices,,,\n,,,\n" + CLEAN,
    "details": "Station,Oslo\nHeight,94\nYear,2020\n" + CLEAN,
    "comments": "# a, b, c, d\n" + "# made by a tool, at noon\n" * 80 + CLEAN,
    "commented header": "# " + CLEAN,
    "comment among rows": CLEAN.replace("Dan", "# checked\n# a, b, c, d, e\nDan"),
    "group row": "Who,,What,\n" + CLEAN,
    "full group row": "Who,What,What,What\n" + CLEAN,
    "units row": HEAD + ",cm,$,\n" + BODY,
    "bracketed units": HEAD + "[-],[furlong],[guinea],[-]\n" + BODY,
    "dashes for units": HEAD + ",-,-,\n" + BODY,
    "blank rows": "\n" + CLEAN.replace("Dan", "\n,,,\n  \nDan") + ",,,\n\n",
    "trailing columns": each_line("{},,"),
    "trailing separator in rows": HEAD + each_line("{},", BODY),
    "trailing separator in header": HEAD.replace("\n", ",\n") + BODY,
    "padded names": " name , size,price ,kind\n" + BODY,
    "header again": CLEAN.replace("Dan", HEAD + "Dan"),
    "total": CLEAN + "Total,39,138,\n",
    "total, mean and source": CLEAN + "\nTOTAL:,39,138,\nAverage,7.8,27.6,\n\nSource: us, 2020\n",
    "total in Finnish": CLEAN + "Yhteensä,39,138,\n",
    "total with no label": CLEAN + ",,138,\n",
    "row count": CLEAN + "(5 rows)\n",
}


@pytest.mark.parametrize("way", SAME)
def test_reads_as_the_clean_file(read, way):
    assert read(SAME[way], "data.txt").values == VALUES


def test_a_clean_file_has_no_notes(read):
    assert read(CLEAN).notes == ""


@pytest.mark.parametrize(
    ("way", "said"),
    [
        ("windows", "--encoding"),
        ("title", "above line 3"),
        ("units row", "Skipped line 2"),
        ("total", "1 row of totals: line 7"),
        ("header again", "names again: line 5"),
        ("trailing columns", "2 columns with no name"),
    ],
)
def test_says_what_it_skipped(read, way, said):
    assert said in read(SAME[way]).notes


def test_standard_input(load, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(SAME["gzip"])))
    assert load("-").values == VALUES


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
def test_signs_survive_in_a_tiny_file(read, encoding):
    assert read("t °C\n€5\n€6\n".encode(encoding)).values == {"t °C": [5, 6]}


def test_another_encoding_is_an_option(read):
    found = read("名前,x\n東京,1\n".encode("shift_jis"), encoding="shift_jis")
    assert found.values == {"名前": ["東京"], "x": [1]}


def test_lines_are_counted_through_quoted_breaks(read):
    found = read('Title\n\nnote,x\n"a\nb, ""c""",1\n\n5" pipe,2\nd,?\n')
    assert found.values == {"note": ['a\nb, "c"', '5" pipe', "d"], "x": [1, 2, None]}
    assert [found.table.locate(row) for row in range(3)] == ["line 4", "line 7", "line 8"]


def test_backslashes(read):
    assert read('a,b\n"x \\"y\\", z",1\n').values["a"] == ['x "y", z']
    assert read('a,b\n"C:\\",1\n').values["a"] == ["C:\\"]


def test_a_firm_called_total_is_data(read):
    found = read("firm,sales,staff\nShell,30,8\nBP,25,7\nEni,9,3\nTotal,20,10\n")
    assert found.values["firm"][-1] == "Total"
    assert "may be totals" in found.notes


def test_a_small_table_may_add_up_by_accident(read):
    assert read("x,y\n1,2\n2,4\n3,6\n4,8\n10,20\n").values["x"] == [1, 2, 3, 4, 10]


def test_a_total_of_formatted_numbers_under_years(read):
    found = read('year,sales\n2020,"$1,000"\n2021,"$2,500"\n2022,$500\nTotal,"$4,000"\n')
    assert found.values == {"year": [2020, 2021, 2022], "sales": [1000, 2500, 500]}


def test_a_last_row_with_only_a_name_is_data(read):
    assert read(CLEAN + "Fay,,,\n").values["name"][-1] == "Fay"


@pytest.mark.parametrize(
    "text",
    [
        '"a" "b"\n"Mazda RX4" 1 2\n"Fiat 128" 3 4\n"Valiant" 5 6\n',
        '"a","b"\n"Mazda RX4",1,2\n"Fiat 128",3,4\n"Valiant",5,6\n',
        '"","a","b"\n"Mazda RX4",1,2\n"Fiat 128",3,4\n"Valiant",5,6\n',
        "a\tb\nMazda RX4\t1\t2\nFiat 128\t3\t4\nValiant\t5\t6\n",
        "          a b\nMazda RX4 1 2\nFiat 128  3 4\nValiant   5 6\n",
    ],
)
def test_row_names_from_r(read, text):
    names = ["Mazda RX4", "Fiat 128", "Valiant"]
    assert read(text, "r.txt").values == {"V1": names, "a": [1, 3, 5], "b": [2, 4, 6]}


def test_aligned_cells_may_be_empty_or_hold_spaces(read):
    text = "city        mean temp  rain\nNew York         12.5    30\nOslo                     41\n"
    assert read(text + "Rome             15.5     7\n", "a.txt").values == {
        "city": ["New York", "Oslo", "Rome"],
        "mean temp": [12.5, None, 15.5],
        "rain": [30, 41, 7],
    }


def test_spaces_then_a_tab_and_a_quoted_name(read):
    text = '18.0   8   307.0\t"chevy malibu"\n15.0   6   ?\t"buick 320"\n16.5   4   97.0\t"amc"\n'
    found = read(text, "cars.data")
    assert found.values["V3"] == [307, None, 97]
    assert found.values["V4"] == ["chevy malibu", "buick 320", "amc"]


def test_numbers_inside_cells_do_not_make_spaces_the_separator(read):
    found = read("the week\tbarrels\n1991 W06\t6.6\n1991 W07\t6.4\n", "a.txt")
    assert found.values == {"the week": [7704, 7711], "barrels": [6.6, 6.4]}


def test_no_header(read):
    found = read(BODY)
    assert list(found.values.values()) == list(VALUES.values())
    assert "--header 1" in found.notes
    assert list(read(BODY, header=1).values) == ["Åsa", "3", "10.5", "a"]
    assert read(CLEAN, header=0).values["V1"][0] == "name"


@pytest.mark.parametrize(
    "head", ["land,2019,2020", "0,1,2", ",5,7", "land,1/22/20,1/23/20", "a,3 month,6 month"]
)
def test_names_that_are_numbers_or_dates(read, head):
    assert read(f"{head}\nx,4.5,7\ny,3,8\nz,6,1\n").table.source.rows == 3


def test_a_statistics_office_layout(read):
    rows = "".join(f'"Land {i}","L{i}","{i}.5","",\n' for i in range(6))
    found = read(
        f'"Source","WDI",\n\n"Updated","2024-01-01",\n\n"Name","Code","1960","1961",\n{rows}'
    )
    assert list(found.values) == ["Name", "Code", "1960", "1961"]
    assert found.table.source.rows == 6


def test_repeated_and_broken_names(read):
    assert list(read('x,x,x_2,"a\nb"\n1,2,3,4\n').values) == ["x", "x_3", "x_2", "a b"]


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("x\n1,5\n2,25\n", [1.5, 2.25]),
        ("x\n1,5\n2,25\nNA\n", [1.5, 2.25, None]),
        ("x\n1\n\n3\n\n", [1, None, 3]),
        ("x\nNew York\nSan Jose\n", ["New York", "San Jose"]),
        ("x\nMazda 3\nBMW 320\n", ["Mazda 3", "BMW 320"]),
        ("wind speed\n5 mph\n7 mph\n", [5, 7]),
        ("x\n2\n", [2]),
    ],
)
def test_one_column(read, text, values):
    assert list(read(text).values.values()) == [values]


def test_short_rows_are_named(read):
    found = read(CLEAN.replace("7.75,a", "7.75"))
    assert found.values["kind"][2] is None
    assert "too few fields: line 4" in found.notes


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("7.75", "7,75"), "Line 4 of data.csv has 5 fields"),
        ("x,y\n1,5,20\n2,5,31\n1,7,12\n", "Line 2 of data.csv has 3 fields"),
        (CLEAN + "\nwho,age,pay,team\nAl,30,5,x\n", "second table, from line 8"),
        (CLEAN[:-6], "Line 6 .* truncated"),
        (CLEAN.replace("Dan", '"Dan'), "Line 5 .* never closed"),
        ("a b c\n1 2 3\n4 5\n6 7 8\n", "Line 3 .* too few fields"),
        (SAME["gzip"][:-12], "damaged or truncated"),
        (SAME["zip"][:-30], "damaged or truncated"),
        (zipped(a=CLEAN, b=CLEAN), 'holds "a" and "b"'),
        (SAME["utf-16"][:-1], "truncated|--encoding"),
        (bytes(range(256)) * 9, "binary|--encoding"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\x01\x02\x08\x06", "binary"),
        ("<!DOCTYPE html>\n<html>", "web page"),
        ("", "is empty"),
        ("\n \n", "is empty"),
        (HEAD, "no rows"),
    ],
    # An archive holds the time at which it was made, and a test's name must not change.
    ids=lambda value: "bytes" if isinstance(value, bytes) else None,
)
def test_refusals(read, content, message):
    with pytest.raises(UnbendError, match=message):
        read(content, separator="space" if content[:3] == "a b" else None)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"encoding": "klingon"}, "--encoding"),
        ({"separator": "::"}, "--separator"),
        ({"header": 99}, "--header"),
        ({"decimal": "dash"}, "--decimal"),
        ({"date_order": "ydm"}, "--date-order"),
        ({"sheet": "one"}, "--sheet"),
        ({"kinds": {"prise": "number"}}, 'Did you mean "price"'),
        ({"kinds": {"price": "money"}}, "number, category, date"),
        ({"kinds": {"name": "number"}}, "no cell"),
        ({"mising": ["?"]}, 'Did you mean "missing"'),
    ],
)
def test_bad_options(read, options, message):
    with pytest.raises(UnbendError, match=message):
        read(CLEAN, **options)


def test_a_missing_file_suggests_its_neighbour(read, load, tmp_path):
    read(CLEAN, "prices [1].csv")
    with pytest.raises(UnbendError, match=r'does not exist. Did you mean "prices \[1\].csv"'):
        load(tmp_path / "prices.csv")


PARTS = [*',,,;\t| "\n\n\n\r#.-(%$é\0', "1", "20", "x", "NA", "Total", "1/2/2020", "{", "1,234"]


@settings(max_examples=400, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.sampled_from(PARTS), max_size=40).map("".join))
def test_any_text_is_read_or_refused(read, text):
    try:
        found = read(text, "any.txt")
    except UnbendError as error:
        assert "any.txt" in str(error)
    else:
        assert {len(values) for values in found.values.values()} <= {found.table.source.rows}
