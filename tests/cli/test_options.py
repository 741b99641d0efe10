"""The command's options are the Python functions' keywords."""

import inspect
import json

import pytest
from typer.main import get_command
from typer.testing import CliRunner

import unbend
from unbend.api.predictor import Predictor
from unbend.cli.app import app
from unbend.options import ReadOptions

COMMANDS = get_command(app).commands


def run(*arguments):
    done = CliRunner().invoke(app, [*map(str, arguments)], catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done.stdout


@pytest.mark.parametrize("command", sorted(COMMANDS.keys() - {"examples"}))
def test_every_keyword_is_an_option(command):
    function = getattr(Predictor, command, None) or getattr(unbend, command)
    keywords = set(inspect.signature(function).parameters)
    if "reading" in keywords:
        keywords |= ReadOptions.__annotations__.keys()
    offered = {each.name for each in COMMANDS[command].params}
    assert keywords - offered <= {"self", "reading", "notify"}
    assert offered - keywords <= {"saved", "model", "json", "report"}


@pytest.mark.parametrize(
    ("command", "argument", "flags", "keywords"),
    [
        ("lm", "mpg ~ wt", "", {}),
        ("lm", "mpg ~ wt", "--folds loo --level 0.8", {"folds": "loo", "level": 0.8}),
        (
            "lm",
            "mpg ~ wt + cyl + hp",
            "--penalty ridge --lambda 2 --as cyl=category --unpenalized wt --unpenalized hp",
            {
                "penalty": "ridge",
                "lambda_": 2.0,
                "kinds": {"cyl": "category"},
                "unpenalized": ["wt", "hp"],
            },
        ),
        (
            "fit",
            "mpg",
            "--no-assess --shape linear --drop wt --folds 3",
            {"assess": False, "shape": "linear", "drop": "wt", "folds": 3},
        ),
    ],
)
def test_flags_give_what_keywords_give(examples, command, argument, flags, keywords):
    cars = examples / "mtcars.csv"
    printed = json.loads(run(command, cars, argument, "--json", *flags.split()))
    assert printed == getattr(unbend, command)(cars, argument, **keywords).to_dict()


def test_the_language_of_an_export_may_be_in_capitals(examples, tmp_path):
    saved = tmp_path / "model.json"
    run("lm", examples / "mtcars.csv", "mpg ~ wt", "--model", saved)
    assert run("export", saved, "--to", "SQL") == unbend.load(saved).export("sql")


@pytest.mark.parametrize(("typed", "meant"), [("weight", "weights"), ("shet", "sheet")])
def test_a_mistyped_keyword_is_refused(examples, typed, meant):
    with pytest.raises(unbend.UnbendError, match=f'no option "{typed}". Did you mean "{meant}"'):
        unbend.lm(examples / "mtcars.csv", "mpg ~ wt", **{typed: "hp"})
