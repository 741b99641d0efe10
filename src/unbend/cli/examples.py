"""`unbend examples`."""

from pathlib import Path
from typing import Annotated

import typer

from unbend.cli.streams import show
from unbend.terminal import printable


def command(
    folder: Annotated[
        Path, typer.Argument(metavar="FOLDER", help="Where they go: examples.", show_default=False)
    ] = Path("examples"),
) -> None:
    """Copy the tables that the manual and the help use into a folder, and list them.

    \b
    Example:
      unbend examples
      unbend profile examples/squad.csv
    """
    from unbend.api.example import copy_examples

    show("\n".join(printable(str(path)) for path in copy_examples(folder)))
