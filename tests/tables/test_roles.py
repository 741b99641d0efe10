"""Identifiers, free text, duplicate rows and likely codes."""

import numpy as np
import pytest

from unbend.tables import suspects
from unbend.tables.roles import find_roles
from unbend.tables.suspects import duplicate_rows, likely_codes

COUNT = np.arange(1, 61)
SHUFFLED = np.random.default_rng(0).permutation(COUNT)
NOISE = np.random.default_rng(1).normal(size=60)


def role(load, name, values):
    return find_roles(load({name: values, "y": np.zeros(len(values))}).table).get(name or "V1")


@pytest.mark.parametrize("unit", [1, 1000, 0.001])
@pytest.mark.parametrize(
    ("name", "values", "left_out"),
    [
        ("id", COUNT, True),
        ("Unnamed: 0", SHUFFLED, True),
        ("", SHUFFLED, True),
        ("Serial No.", COUNT, True),
        ("PassengerId", COUNT, True),
        ("x", COUNT, False),
        ("year", COUNT + 1960, False),
        ("No_of_rooms", SHUFFLED, False),
        ("price index", SHUFFLED, False),
        ("acid", COUNT, False),
        ("ID", 5 + NOISE, False),
        ("store_id", COUNT % 6, False),
    ],
)
def test_numbers_are_left_out_whatever_their_units(load, name, values, left_out, unit):
    found = role(load, name, values * unit)
    assert bool(found and found.leave_out) == left_out


def test_years_as_row_names_are_kept(load):
    assert role(load, "", COUNT + 1946) is None


@pytest.mark.parametrize(
    ("name", "values", "reason", "left_out", "repeating"),
    [
        ("zip", 10_000 + COUNT % 9, "looks like a label", False, False),
        ("store_id", COUNT % 6, "looks like a label", False, True),
        ("date", 45_000 + SHUFFLED, "looks like a date", False, False),
        ("subject", [f"s{n % 6}" for n in COUNT], "repeats", False, True),
        ("name", [f"n{n}" for n in COUNT], "identifier", True, False),
        ("review", [f"it was just as good as number {n}" for n in COUNT], "free text", True, False),
    ],
)
def test_roles(load, name, values, reason, left_out, repeating):
    found = role(load, name, values)
    assert reason in found.reason
    assert (found.leave_out, found.repeating_identifier) == (left_out, repeating)


def test_thousands_of_repeating_levels_are_a_predictor(load):
    towns = np.random.default_rng(0).integers(3000, size=6000)
    assert role(load, "town", [f"t{town}" for town in towns]) is None


def test_duplicates_are_counted_and_placed(read):
    found = duplicate_rows(read("x,k\n1,a\n,b\n1,c\nNA,b\n1,a\n").table)
    assert "Kept 2 duplicate rows: line 5 repeats line 3" in found.text
    assert duplicate_rows(read("x,k\n1,a\n1,b\n").table) is None


def test_rows_of_a_wide_table_that_differ_in_one_column_are_no_duplicates(load):
    for column in range(40):
        matrix = np.zeros((3, 40))
        matrix[1, column] = 1
        assert duplicate_rows(load(matrix[:2]).table) is None
        note = duplicate_rows(load(matrix).table)
        assert note.text == "Kept 1 duplicate row: row 3 repeats row 1."


def test_duplicates_are_estimated_from_a_share(load, monkeypatch):
    rows = np.random.default_rng(0).integers(20, size=(8000, 3))
    count = len(rows) - len(np.unique(rows, axis=0))
    assert f"Kept {count:,} duplicate" in duplicate_rows(load(rows).table).text
    monkeypatch.setattr(suspects, "_MOST_KEYS", 2000)
    _, about, estimate, *_ = duplicate_rows(load(rows).table).text.split()
    assert about == "about"
    assert int(estimate.replace(",", "")) == pytest.approx(count, rel=0.15)


@pytest.mark.parametrize(
    ("values", "code"),
    [
        ([*NOISE, -999], "-999"),
        ([*COUNT, 999, 999], "999"),
        ([*COUNT, -1, -1], "-1"),
        ([*NOISE, -99.9], "-99.9"),
        ([*range(100)], None),
        ([-1, 0, 1] * 5, None),
        ([*range(-9, 10)], None),
    ],
)
def test_likely_codes(load, values, code):
    notes = likely_codes(load({"x": np.array(values, float)}).table)
    assert [f'--missing "x={code}"' in note.text for note in notes] == [True] * bool(code)
