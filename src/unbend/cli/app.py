"""The commands, gathered. Each imports its work only when it runs, so `--help` is quick."""

from collections import Counter
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperOption

from unbend import __version__
from unbend.cli import (
    compare,
    examples,
    explain,
    export,
    fit,
    lm,
    predict,
    profile,
    score,
    transform,
)
from unbend.errors import UnbendError

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


class _Command(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Refuses a second value for an option that takes one, which would replace the first."""
        _, _, given = self.make_parser(ctx).parse_args(list(args))
        for option, count in Counter(given).items():
            single = isinstance(option, TyperOption) and not (option.multiple or option.is_flag)
            if single and count > 1:
                raise UnbendError(f"{option.opts[0]} takes one value; give it only once.")
        return super().parse_args(ctx, args)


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
    ("explain", explain.command, "Split each prediction among the columns."),
    ("score", score.command, "Check a saved model's errors, and look for drift."),
    ("export", export.command, "Write a saved model as R, Python, SQL or Excel."),
    ("examples", examples.command, "Copy the example tables into a folder."),
):
    app.command(_name, cls=_Command, short_help=_summary)(_command)
