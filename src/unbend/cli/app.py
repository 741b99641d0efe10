"""The commands, gathered. Each imports its work only when it runs, so `--help` is quick."""

from typing import Annotated

import typer

from unbend import __version__
from unbend.cli import compare, examples, export, fit, lm, predict, profile, transform

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"unbend {__version__}")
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


for _name, _command, _summary in (
    ("fit", fit.command, "Decide on scaling, transforms and a penalty; fit; explain."),
    ("lm", lm.command, "Fit exactly this formula, and print R's summary."),
    ("compare", compare.command, "Rank formulas by held-out error."),
    ("profile", profile.command, "Show what was read and cleaned, summaries and advice."),
    ("transform", transform.command, "Write the table with new columns."),
    ("predict", predict.command, "Write the table with a saved model's predictions."),
    ("export", export.command, "Write a saved model as R, Python, SQL or Excel."),
    ("examples", examples.command, "Copy the example tables into a folder."),
):
    app.command(_name, short_help=_summary)(_command)
