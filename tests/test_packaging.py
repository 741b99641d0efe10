import re
import tomllib
from pathlib import Path

import pytest
from typer.testing import CliRunner

import unbend
from unbend.api.example import copy_examples
from unbend.cli.app import app
from unbend.errors import EXTRAS

ROOT = Path(__file__).parent.parent
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]


def names(requirements):
    return [requirement.partition(">=")[0] for requirement in requirements]


def test_a_missing_extra_names_what_the_extra_installs():
    declared = {extra: names(needs) for extra, needs in PROJECT["optional-dependencies"].items()}
    assert declared == {extra: packages.split() for extra, packages in EXTRAS.items()}


def test_every_dependency_is_imported():
    source = "\n".join(path.read_text("utf-8") for path in (ROOT / "src").rglob("*.py"))
    imported = set(re.findall(r"^ *(?:from|import) (\w+)", source, re.M))
    needed = {name.replace("-", "_") for name in names(PROJECT["dependencies"])}
    assert needed - imported == {"tzdata"}  # `zoneinfo` loads it, on Windows.


def test_the_changelog_starts_with_this_version():
    newest = re.search(r"^## (\S+)", (ROOT / "CHANGELOG.md").read_text("utf-8"), re.M)[1]
    assert newest == PROJECT["version"] == unbend.__version__


def test_an_example_is_found_by_name(examples):
    assert unbend.example("mtcars").read_bytes() == (examples / "mtcars.csv").read_bytes()
    with pytest.raises(unbend.UnbendError, match="use one of births, concrete, mtcars, squad"):
        unbend.example("../README")


def test_the_examples_are_copied_with_their_credits(examples, tmp_path):
    folder = tmp_path / "new" / "tables"
    for _ in range(2):
        assert CliRunner().invoke(app, ["examples", str(folder)]).exit_code == 0
    copied = {path.name: path.read_bytes() for path in folder.iterdir()}
    assert copied == {path.name: path.read_bytes() for path in examples.iterdir()}


def test_no_file_is_written_over(tmp_path):
    (tmp_path / "README.md").write_text("mine")
    with pytest.raises(unbend.UnbendError, match="would be lost"):
        copy_examples(tmp_path)
    with pytest.raises(unbend.UnbendError, match="Cannot write"):
        copy_examples(tmp_path / "README.md")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
