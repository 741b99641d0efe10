"""The manual's examples run, its links lead somewhere, and its reference leaves nothing out."""

import inspect
import os
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path
from typing import get_args

import numpy as np
import pytest
from typer.main import get_command
from typer.testing import CliRunner

import unbend
from unbend.cli.app import app
from unbend.sklearn import UnbendRegressor
from unbend.terms.transforms import AnyTransform

ROOT = Path(__file__).parent.parent
DOCS = ROOT / "docs"
manual = runpy.run_path(str(DOCS / "refresh.py"))
PAGES, BLOCK = manual["PAGES"], manual["BLOCK"]
COMMANDS = get_command(app).commands


def relative(page):
    return page.relative_to(ROOT).as_posix()


def prose(page):
    return BLOCK.sub("", page.read_text("utf-8"))


def section(title):
    """Of the page on commands, up to the next heading."""
    return prose(DOCS / "commands.md").split(f"# {title}\n")[1].split("\n#")[0]


def code_words(text):
    return {word for code in re.findall("`([^`]+)`", text) for word in re.findall(r"[\w-]+", code)}


def links(page):
    return re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page))


@pytest.mark.parametrize("page", [p for p in PAGES if manual["has_examples"](p)], ids=relative)
def test_the_examples_print_what_is_pasted(page):
    text = page.read_text("utf-8")
    assert manual["refreshed"](page) == text, "Stale output: run python docs/refresh.py"
    assert all(b["body"].strip() for b in BLOCK.finditer(text) if "output" in b["head"])


def test_the_tutorial_has_the_figures_that_r_gives():
    for figure in "8.697561", "-5.3445", "-5.2293", "12.4256", "9.57335":
        assert figure in (DOCS / "tutorial.md").read_text("utf-8")


def test_a_stale_output_is_noticed(tmp_path):
    example = '```sh\nunbend lm examples/mtcars.csv "mpg ~ wt"\n```\n'
    (page := tmp_path / "page.md").write_text(f"{example}<!-- output -->\n```text\nSTALE\n```\n")
    assert "STALE" not in (text := manual["refreshed"](page))
    assert "-5.3445" in text


@pytest.mark.parametrize("command", ["", *COMMANDS])
def test_the_example_in_the_help_runs(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("uvicorn.Server.run", lambda *_: None)  # Or the page would never end.
    monkeypatch.setattr("webbrowser.open", lambda _: None)
    text = CliRunner().invoke(app, [*command.split(), "--help"]).stdout
    example = text.partition("Example:\n")[2].partition("\n\n")[0]
    assert f"unbend {command}" in example
    manual["run_commands"](f"unbend examples\n{example}")


@pytest.mark.parametrize("page", [*PAGES, ROOT / "examples/README.md"], ids=relative)
def test_links_lead_somewhere(page):
    for path, anchor in links(page):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            titles = re.findall("^#+ (.*)", prose(target), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", t.lower()).replace(" ", "-") for t in titles]


def test_the_index_lists_every_page():
    listed = {path for path, _ in links(DOCS / "README.md")}
    assert {page.name for page in DOCS.glob("*.md")} - listed == {"README.md"}


def test_the_architecture_names_real_files():
    for path in re.findall(r"`(\w+/\w*|[\w/]+\.py)`", prose(DOCS / "architecture.md")):
        assert (ROOT / "src/unbend" / path).exists() or (ROOT / path).exists(), path


def test_nothing_is_installed_by_the_name_unbend():
    for page in PAGES:
        assert not re.search(r"(install|add|uvx) [\"']?unbend", page.read_text("utf-8")), page


@pytest.mark.parametrize("command", COMMANDS)
def test_every_option_is_listed(command):
    options = {name for each in COMMANDS[command].params for name in each.opts if name[0] == "-"}
    assert options <= code_words(section(command) + section("Shared options"))


def test_every_function_and_estimator_parameter_is_listed():
    assert set(unbend.__all__) <= code_words(prose(DOCS / "python.md"))
    parameters = set(UnbendRegressor().get_params())
    assert parameters <= code_words(prose(DOCS / "scikit-learn.md"))
    own = inspect.signature(unbend.fit).parameters.keys() - {"data", "target", "reading"}
    assert own - parameters == {
        "assess",
        "weights",
        "where",
        "positive",
        "order",
        "what_if",
        "against",
        "by",
        "effects",
    }


@pytest.mark.parametrize(
    ("command", "arguments", "nested"),
    [
        ("fit", ["mpg"], lambda found: found["cv"]),
        ("lm", ["mpg ~ wt"], lambda found: found["coefficients"][0]),
        ("compare", ["mpg ~ wt", "mpg ~ hp"], lambda found: found["models"][0]["standing"]),
        ("profile", [], lambda found: found["columns"][0]),
    ],
)
def test_every_json_key_is_listed_and_is_an_attribute(command, arguments, nested):
    result = getattr(unbend, command)(unbend.example("mtcars"), *arguments)
    found = result.to_dict()
    assert {*found, *nested(found)} <= code_words(section("JSON") + section(f"JSON of {command}"))
    assert {key for key in found if not hasattr(result, key)} <= {"schema_version", "path"}


def test_every_choice_is_listed():
    columns = np.arange(1.0, 9), np.arange(9.0), np.arange(-4.0, 9)
    kinds = get_args(AnyTransform)
    bends = {bend.name for kind in kinds for x in columns for bend in kind.candidates(x)}
    source = (ROOT / "src/unbend/render/cleaning.py").read_text("utf-8")
    cleaning = set(re.findall(r'_clean\(\s*[\w.\[\]]+, "(\w+)"', source))
    assert {"log", "drop"} < bends | cleaning <= code_words(section("Decisions"))


USE_CLOGLOG = """
import numpy as np, unbend
p = np.linspace(0.01, 0.99, 99)
y = np.log(-np.log1p(-p)) + 0.01 * np.sin(1000 * p)
unbend.fit({"p": p, "y": y}, "y", shape="simple", assess=False).save("model.json")
model = unbend.load("model.json")
model.export("python", "exported.py")
from exported import predict
print(model.formula, round(predict({"p": 0.9}), 1))
print(unbend.lm({"p": p, "y": y}, "cloglog(p) ~ y").predict({"y": [0.0]})["median"].round(1))
"""


def test_adding_a_transform_as_described_takes_one_file(tmp_path):
    shutil.copytree(ROOT / "src/unbend", tmp_path / "unbend")
    cloglog = BLOCK.search((DOCS / "architecture.md").read_text("utf-8"))["body"]
    module = tmp_path / "unbend/terms/transforms.py"
    source = module.read_text("utf-8").replace(
        "AnyTransform =", f"{cloglog}\nAnyTransform = Cloglog |"
    )
    module.write_text(source + 'FUNCTIONS["cloglog"] = lambda x: Cloglog()\n', "utf-8")
    done = subprocess.run(
        [sys.executable, "-c", USE_CLOGLOG],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert done.stdout == "y ~ cloglog(p) 0.8\n[0.6]\n", done.stderr
