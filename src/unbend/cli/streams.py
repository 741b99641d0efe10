"""Printing that survives a reader who has left, as `head` does: files are still to be written."""

import errno
import os
import sys
from typing import TextIO

from unbend.terminal import printable


def show(result: str) -> None:
    _print(result, sys.stdout)


def tell(message: str) -> None:
    """To standard error. A message may quote the user's text, so it is made harmless."""
    _print("\n".join(map(printable, message.split("\n"))), sys.stderr)


def _print(text: str, stream: TextIO) -> None:
    try:
        print(text, file=stream, flush=True)
    except OSError as error:
        if not is_closed_pipe(error):
            raise
        discard_output(stream)


def is_closed_pipe(error: OSError) -> bool:
    on_windows = sys.platform == "win32" and error.errno == errno.EINVAL and not error.filename
    return on_windows or isinstance(error, BrokenPipeError)


def discard_output(stream: TextIO) -> None:
    """Or Python would try again, and complain, when it flushes the stream at exit."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
