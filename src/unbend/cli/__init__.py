"""The `unbend` command: parse, call, print."""

import io
import sys

from unbend.cli.app import app
from unbend.errors import UnbendError

_BAD_INPUT = 2


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        app(prog_name="unbend")
    except UnbendError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(_BAD_INPUT)
