"""The `unbend` command: parse, call, print."""

import gc
import io
import os
import signal
import sys
from typing import NoReturn

from unbend.cli.streams import discard_output, is_closed_pipe, tell
from unbend.errors import OUT_OF_MEMORY, UnbendError
from unbend.ulimit import is_capped

_FAILED = 1
_BAD_INPUT = 2
_SIGNALLED = 128  # Plus the signal's number, as shells report it.


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    # The engine runs BLAS on one thread, so a pool of them would only slow the start.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    if is_capped():  # Or polars keeps address space that it no longer uses.
        os.environ.setdefault("_RJEM_MALLOC_CONF", "retain:false")
    # Importing makes many objects and no garbage; at the usual threshold, looking costs a tenth.
    gc.set_threshold(20_000, 100)
    # By default these end the process at once, which would leave a draft file behind.
    for name in ("SIGTERM", "SIGHUP"):
        if (number := getattr(signal, name, None)) and signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, lambda number, _: sys.exit(_SIGNALLED + number))
    try:
        _run()
    except UnbendError as error:
        _stop(str(error), _BAD_INPUT)
    except MemoryError:
        _stop(OUT_OF_MEMORY, _FAILED)
    except KeyboardInterrupt:
        sys.exit(_SIGNALLED + signal.SIGINT)
    except OSError as error:  # A full disk behind standard output, say.
        discard_output(sys.stdout)
        if not is_closed_pipe(error):
            _stop(str(error), _FAILED)
    finally:
        gc.freeze()  # Spares the last collection at exit, which is a fifth of a short run.


def _run() -> None:
    from unbend.cli.app import app

    try:
        # On Windows, Typer would expand * and % even inside quotes, as in "y ~ a*b".
        app(prog_name="unbend", windows_expand_args=False)
    finally:
        sys.stdout.flush()  # Now, while a failure can still be put in words.


def _stop(message: str, status: int) -> NoReturn:
    tell(f"Error: {message}")
    sys.exit(status)
