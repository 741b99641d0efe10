"""The commands, gathered. Each imports its work only when it runs, so `--help` is quick."""

from typing import Annotated

import typer

from unbend import __version__
from unbend.cli import compare, export, fit, lm, predict, profile, transform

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
      unbend fit examples/concrete.csv compressive_strength
    """


for _module in (fit, lm, compare, profile, transform, predict, export):
    app.command(_module.__name__.rpartition(".")[2])(_module.command)
