"""The commands. Each takes the keywords of the function that it calls, and adds where to write."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

import unbend
from unbend.api.calls import option_types
from unbend.api.predictor import Predictor
from unbend.cli.commands import Command, StrictCommand, for_typer
from unbend.cli.streams import show, tell
from unbend.terminal import command_line, printable

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"unbend {unbend.__version__}")
        raise typer.Exit


@app.callback()
def _unbend(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Print the version.")
    ] = False,
) -> None:
    """Linear regression that decides, on held-out evidence, whether to scale, transform or
    regularize.

    \b
    Example:
      unbend examples
      unbend fit examples/concrete.csv compressive_strength
    """


def _command(summary: str, types: dict[str, Any], name: str = "") -> Callable[[Command], None]:
    def register(run: Command) -> None:
        add = app.command(
            name or run.__name__, cls=StrictCommand, help=run.__doc__, short_help=summary
        )
        add(for_typer(run, types))

    return register


def _deliver(
    function: Callable[..., Any],
    *arguments: str,
    model: str | None = None,
    json: bool = False,
    report: str | None = None,
    **options: Any,
) -> None:
    """Print the result's notes to standard error, and the result to standard output."""
    result = function(*arguments, **options)
    for note in result.notes:
        tell(note)
    show(result.to_json() if json else str(result))
    if report is not None:
        result.report(report, command=command_line(["unbend", *sys.argv[1:]]))
    if model is not None:
        result.save(model)


_REPORTED = {"json": bool, "report": str}
_FITTED = {"model": str} | _REPORTED
_SAVED = {"saved": str}


@_command(
    "Decide on scaling, transforms and a penalty; fit; explain.", option_types(unbend.fit) | _FITTED
)
def fit(*arguments: str, **options: Any) -> None:
    """Decide on cleaning, scaling, transforms and a penalty; fit; explain.

    \b
    Example:
      unbend fit examples/concrete.csv compressive_strength --model concrete.json
    """
    _deliver(unbend.fit, *arguments, **options)


@_command("Fit exactly this formula, and print R's summary.", option_types(unbend.lm) | _FITTED)
def lm(*arguments: str, **options: Any) -> None:
    """Fit exactly this model; print R's summary, then MSE, RMSE, effects and checks.

    \b
    Example:
      unbend lm examples/mtcars.csv "mpg ~ wt + log(hp)" --se hc3
    """
    _deliver(unbend.lm, *arguments, **options)


@_command("Rank formulas by held-out error.", option_types(unbend.compare) | _REPORTED)
def compare(*arguments: str, **options: Any) -> None:
    """Rank formulas by held-out error: same rows, same folds, in the target's own units.

    \b
    Example:
      unbend compare examples/mtcars.csv "mpg ~ wt" "log(mpg) ~ log(wt)" "mpg ~ wt * hp"
    """
    _deliver(unbend.compare, *arguments, **options)


@_command(
    "Show what was read and cleaned, summaries and advice.",
    option_types(unbend.profile) | _REPORTED,
)
def profile(*arguments: str, **options: Any) -> None:
    """Show what was read and cleaned, each column's summary, and advice on scaling and transforms.

    \b
    Example:
      unbend profile examples/mtcars.csv "z = scale(wt)"
    """
    _deliver(unbend.profile, *arguments, **options)


@_command("Write the table with new columns.", option_types(unbend.transform))
def transform(*arguments: str, output: str = "-", **options: Any) -> None:
    """Write the table with new columns: scaled, transformed or computed.

    \b
    Scalers:     zscore, minmax, robust, scale
    Transforms:  log, log2, log10, log1p, sqrt, exp, asinh, boxcox, yeojohnson

    \b
    Example:
      unbend transform examples/mtcars.csv "z = zscore(wt)" "power = boxcox(hp)"
      unbend transform examples/mtcars.csv "unit = minmax(.)" --save scaling.json
    """
    unbend.transform(*arguments, output=output, notify=tell, **options)


@_command(
    "Write the table with a saved model's predictions.", _SAVED | option_types(Predictor.predict)
)
def predict(saved: str, data: str | None = None, output: str = "-", **options: Any) -> None:
    """Write the table with predictions, intervals, and a flag on each doubtful row.

    \b
    Example:
      unbend lm examples/mtcars.csv "log(mpg) ~ wt" --model cars.json
      unbend predict cars.json examples/mtcars.csv -o predicted.csv
    """
    unbend.load(saved).predict(data, output=output, notify=tell, **options)


@_command("Split each prediction among the columns.", _SAVED | option_types(Predictor.explain))
def explain(saved: str, data: str, output: str = "-", **options: Any) -> None:
    """Write the table with each prediction, a typical one, and each column's share of the gap.

    \b
    Example:
      unbend lm examples/mtcars.csv "log(mpg) ~ wt + hp" --model cars.json
      unbend explain cars.json examples/mtcars.csv --row 3
    """
    file = None if "row" in options and output == "-" else output
    if account := unbend.load(saved).explain(data, output=file, notify=tell, **options):
        show(account)


@_command("Find the values that reach a goal, or do best.", _SAVED | option_types(Predictor.solve))
def solve(saved: str, data: str | None = None, output: str = "-", **options: Any) -> None:
    """Write the table with the values of some columns that give a prediction, or the best one.

    \b
    Example:
      unbend lm examples/mtcars.csv "log(mpg) ~ wt + hp" --model cars.json
      unbend solve cars.json --vary wt --to 22
      unbend solve cars.json examples/mtcars.csv --vary wt --vary hp --to max
    """
    unbend.load(saved).solve(data, output=output, notify=tell, **options)


@_command(
    "Check a saved model's errors, and look for drift.",
    _SAVED | {"json": bool} | option_types(Predictor.score),
)
def score(saved: str, data: str, **options: Any) -> None:
    """Compare a saved model's errors with what it promised, and name the columns that drifted.

    \b
    Example:
      unbend lm examples/mtcars.csv "log(mpg) ~ wt + hp" --model cars.json
      unbend score cars.json examples/mtcars.csv
    """
    _deliver(unbend.load(saved).score, data, **options)


@_command(
    "Write a saved model as R, Python, SQL or Excel.", _SAVED | option_types(Predictor.export)
)
def export(saved: str, output: str = "-", **options: Any) -> None:
    """Write a model's prediction as code, or as a workbook, that runs without unbend.

    \b
    Example:
      unbend lm examples/mtcars.csv "log(mpg) ~ wt" --model cars.json
      unbend export cars.json --to sql --table cars
      unbend export cars.json --to excel -o cars.xlsx
    """
    if code := unbend.load(saved).export(output=None if output == "-" else output, **options):
        lines = code.removesuffix("\n").split("\n")
        # SQL has no escapes, so a level's control characters are spelled out only on a screen.
        show("\n".join(map(printable, lines) if sys.stdout.isatty() else lines))


@_command("Open a page for all of this, in your browser.", option_types(unbend.app), name="app")
def page(file: str | None = None, **options: Any) -> None:
    """Serve a page on this machine alone: drop a file, fit it, try the model and solve it.

    \b
    Example:
      unbend app examples/concrete.csv
    """
    unbend.app(file, **options)


@_command("Copy the example tables into a folder.", {"folder": str})
def examples(folder: str = "examples") -> None:
    """Copy the tables that the manual and the help use into a folder, and list them.

    \b
    Example:
      unbend examples
      unbend profile examples/squad.csv
    """
    from unbend.api.example import copy_examples

    show("\n".join(printable(str(path)) for path in copy_examples(Path(folder))))
