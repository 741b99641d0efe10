"""Printing that survives a reader who has left, as `head` does: files are still to be written."""

import os
import sys
from typing import TextIO

from unbend.render.terminal import printable


def show(result: str) -> None:
    _print(result, sys.stdout)


def tell(message: str) -> None:
    """To standard error. A message may quote the user's text, so it is made harmless."""
    _print("\n".join(map(printable, message.split("\n"))), sys.stderr)


def _print(text: str, stream: TextIO) -> None:
    try:
        print(text, file=stream, flush=True)
    except BrokenPipeError:
        discard_output(stream)


def discard_output(stream: TextIO) -> None:
    """Or Python would try again, and complain, when it flushes the stream at exit."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
