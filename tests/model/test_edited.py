"""A saved file that is edited, and given a fresh checksum, is refused or else can be used."""

import json
import random
from collections import defaultdict
from contextlib import suppress
from functools import reduce
from operator import getitem
from pathlib import Path

import polars as pl
import pytest

import unbend
from unbend import UnbendError
from unbend.model.storage import _checksum

FOLDER = Path(__file__).parents[1] / "data" / "models"
SMALL = sorted(path for path in FOLDER.glob("v*/*.json") if path.stat().st_size < 40_000)
ROWS = pl.read_csv(FOLDER / "v2" / "new.csv")
NUMBERS = [0, 1, -1, 7, 10**6, 10**30, 0.5, 1e308, "inf", "-inf", "nan"]
WORDS = ["", "x", "a", "number", "category", "date"]
OTHERS = [None, True, [], {}, [0], {"type": "constant", "value": 1}]


def paths_in(part, path=()):
    for key in part if isinstance(part, dict) else range(len(part)):
        yield (*path, key)
        if isinstance(part[key], dict | list):
            yield from paths_in(part[key], (*path, key))


def edit(document, chance):
    """Each field is as likely as any other, however many numbers it holds."""
    fields = defaultdict(list)
    for path in paths_in(document):
        fields[tuple(key if isinstance(key, str) else 0 for key in path)].append(path)
    alike = chance.choice(list(fields.values()))
    *above, key = chance.choice(alike)
    parent = reduce(getitem, above, document)
    old = parent[key]
    if chance.random() < 0.15:
        del parent[key]
    elif chance.random() < 0.2:
        parent[key] = chance.choice([*OTHERS, *NUMBERS, *WORDS])
    elif isinstance(old, list):
        parent[key] = chance.choice([old[:1], old[::-1], old + old[-1:]])
    elif isinstance(old, dict):
        parent[key] = reduce(getitem, chance.choice(alike), document)
    else:
        parent[key] = chance.choice(WORDS if isinstance(old, str) else NUMBERS)


def write(document, path):
    path.write_text(json.dumps(document | {"checksum": _checksum(json.dumps(document))}))
    return path


def use(path):
    if "transforms" in path.name:
        unbend.transform(ROWS, load=path)
        return
    model = unbend.load(path)
    jobs = [
        lambda: model.predict(ROWS),
        lambda: model.predict(ahead=2),
        lambda: model.explain(ROWS, row=1),
        lambda: model.export("excel", path.with_suffix(".xlsx")),
        *(lambda to=to: model.export(to) for to in ("python", "r", "sql")),
    ]
    for job in jobs:
        with suppress(UnbendError):
            job()


@pytest.mark.parametrize("source", SMALL, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_a_random_edit_never_ends_in_a_raw_exception(source, tmp_path, monkeypatch):
    monkeypatch.setattr("unbend.export.excel._ROWS", 1)
    opened = 0
    for seed in range(20):
        document = json.loads(source.read_bytes())
        edit(document, random.Random(f"{source.name} {seed}"))
        with suppress(UnbendError):
            use(write(document, tmp_path / source.name))
            opened += 1
    assert opened  # Or only the checksum was tested.


@pytest.mark.parametrize(
    ("name", "path", "value"),
    [
        ("plain", ("design", "terms", 0, "variables", 0), 99),
        ("plain", ("leverage", "columns", 0), -1),
        ("plain", ("aliases", 0, "column"), 99),
        ("plain", ("readings", 0, "name"), "other"),
        ("plain", ("weights",), "a"),
        ("absorbed", ("leverage", "levels", 0, "variances"), [0]),
        ("link", ("outcome", "power"), 0),
        ("forecast", ("horizon", "end"), "nan"),
    ],
)
def test_parts_that_do_not_fit_together_are_refused_on_opening(name, path, value, tmp_path):
    document = json.loads((FOLDER / "v2" / f"{name}.model.json").read_bytes())
    reduce(getitem, path[:-1], document)[path[-1]] = value
    with pytest.raises(UnbendError, match=r"model\.json is damaged"):
        unbend.load(write(document, tmp_path / "model.json"))
