import json
from pathlib import Path

import jsonschema
import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import unbend
from unbend import UnbendError

ROOT = Path(__file__).parents[2]
SAVED = sorted((ROOT / "tests" / "data" / "models").glob("v*/*.json"))
FITS = {
    "lm": lambda rows: unbend.lm(rows, "sqrt(y) ~ ns(x, 3) + a", weights="null"),
    "fit": lambda rows: unbend.fit(rows, "y ~ x + a", shape="flexible", assess=False),
}
KINDS = FITS | {
    "cells": lambda rows: unbend.fit(with_steps(make_rows(2000)), "y", assess=False),
    "link": lambda rows: unbend.fit(rows, "y", family="gamma", link="log", assess=False),
    "yes or no": lambda rows: unbend.fit(rows, "I(y > 1) ~ x + a", assess=False),
}


def with_steps(rows):
    return rows.with_columns(pl.col("y") + 2 * (pl.col("x").floor() % 2) * (pl.col("a") == "p"))


def make_rows(count):
    random = np.random.default_rng(0)
    x = random.uniform(1, 9, count)
    y = np.exp(np.sin(x) + 0.2 * random.normal(size=count))
    return pl.DataFrame({"y": y, "x": x, "a": random.choice(list("pqr"), count), "null": x / 3})


@pytest.fixture(scope="module")
def schema():
    text = (ROOT / "docs" / "model.schema.json").read_text(encoding="utf-8")
    return jsonschema.Draft202012Validator(json.loads(text))


@pytest.fixture
def saved(tmp_path):
    unbend.lm(make_rows(30), "y ~ x").save(tmp_path / "model.json")
    return tmp_path / "model.json"


@pytest.mark.parametrize("path", SAVED, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_files_of_every_version_give_what_they_gave(path):
    name, kind, _ = path.name.split(".")
    new = path.with_name("new.csv")
    found = unbend.load(path).predict(new) if kind == "model" else unbend.transform(new, load=path)
    for expected in pl.read_csv(path.with_name(f"{name}.csv")):
        if expected.name == "flag":
            assert found["flag"].is_null().to_list() == expected.is_null().to_list()
        else:
            np.testing.assert_allclose(found[expected.name], expected.cast(float), atol=1e-10)


def test_version_1_levels_of_16_digits_are_still_matched_on_15(fixtures):
    """Release 0.1.0 saved the file, from `y ~ factor(v)` on these numbers, and predicted this."""
    rows = pl.DataFrame({"v": [1234567890123450 + 7 * k for k in range(5)]})
    found = unbend.load(fixtures / "models" / "digits.v1.json").predict(rows)
    expected = 9.980187748 + np.array([0, 2.966041791, 2.966041791, 6.455830006, 7.487045688])
    np.testing.assert_allclose(found["prediction"], expected)


def test_the_schema_describes_the_newest_files_and_no_others(schema):
    newest = [path for path in SAVED if path.parent == SAVED[-1].parent]
    for path in newest:
        document = json.loads(path.read_bytes())
        schema.validate(document)
        assert not schema.is_valid(document | {"readings": [{"name": 1}]})


@pytest.mark.parametrize("fit", KINDS.values(), ids=KINDS)
def test_a_round_trip_keeps_every_bit(fit, schema, tmp_path):
    rows, first, second = make_rows(200), tmp_path / "first.json", tmp_path / "second.json"
    result = fit(rows)
    result.save(first)
    loaded = unbend.load(first)
    assert_frame_equal(loaded.predict(rows), result.predict(rows), check_exact=True)
    loaded.save(second)
    assert first.read_bytes() == second.read_bytes()
    schema.validate(json.loads(first.read_bytes()))


@pytest.mark.parametrize("fit", FITS.values(), ids=FITS)
def test_size_does_not_grow_with_the_rows(fit, tmp_path):
    sizes = []
    for count in (3_000, 30_000):
        fit(make_rows(count)).save(tmp_path / "model.json")
        sizes.append((tmp_path / "model.json").stat().st_size)
    assert sizes[1] < 1.5 * sizes[0]


def test_a_model_of_30000_rows_with_many_cells_stays_under_2_mb(tmp_path):
    random = np.random.default_rng(0)
    x, shop = random.uniform(-1, 1, (8, 30_000)), random.integers(0, 2000, 30_000)
    y = sum(np.sin(5 * x[k] * x[k - 1] + 3 * x[k - 2]) for k in range(8)) + np.sin(shop)
    rows = pl.DataFrame(x.T).with_columns(shop=pl.format("shop {}", pl.Series(shop)), y=y)
    result = unbend.fit(rows, "y", assess=False)
    result.save(tmp_path / "model.json")
    cells = sum(len(table.values) for table in result.search.selected.chosen.tables)
    assert cells > 50_000
    assert (tmp_path / "model.json").stat().st_size < 2_000_000


def test_reformatting_is_not_altering(saved):
    before = unbend.load(saved).model
    document = json.loads(saved.read_bytes())
    saved.write_text(json.dumps(document, indent=4, sort_keys=True), "utf-8-sig", newline="\r\n")
    assert unbend.load(saved).model == before


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"intercept": 1.5}, "altered"),
        ({"checksum": None}, "altered"),
        ({"schema_version": 99}, "newer unbend"),
        ({"format": "other"}, "not a saved model"),
        ({"format": "unbend transforms"}, "transform --load"),
    ],
)
def test_an_edited_file_is_refused(saved, change, message):
    saved.write_text(json.dumps(json.loads(saved.read_bytes()) | change))
    with pytest.raises(UnbendError, match=message):
        unbend.load(saved)


def test_a_damaged_file_is_refused(saved):
    whole = saved.read_bytes()
    cut = [whole[:end] for end in range(0, len(whole) - 2, 37)]
    for content in (*cut, b"y,x\n1,2\n", b"{\xff\x00\xfe", b'{"a":' * 100_000, b"[{}]"):
        saved.write_bytes(content)
        with pytest.raises(UnbendError, match=r"model\.json"):
            unbend.load(saved)


def test_a_missing_file_is_refused(tmp_path):
    for path in (tmp_path / "none.json", tmp_path):
        with pytest.raises(UnbendError, match="Cannot read"):
            unbend.load(path)


def test_inputs_are_never_written_over(saved, tmp_path):
    make_rows(30).write_csv(data := tmp_path / "rows.csv")
    with pytest.raises(UnbendError, match="is an input"):
        unbend.lm(data, "y ~ x").save(data)
    with pytest.raises(UnbendError, match="is an input"):
        unbend.load(saved).export("r", saved)


def test_the_deepest_formula_can_be_saved_and_opened(tmp_path):
    result = unbend.lm(make_rows(30), "y ~ " + "abs(1 + " * 100 + "x" + ")" * 100)
    result.save(tmp_path / "model.json")
    assert unbend.load(tmp_path / "model.json").model == result.model
