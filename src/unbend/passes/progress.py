"""A bar on standard error, for a pass that turns out to be long. Only a terminal gets one.

A page can listen in its place.
"""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import partial
from threading import Lock, current_thread, main_thread
from time import monotonic

_PATIENCE = 0.7  # Seconds. A shorter pass shows nothing, and rich is never imported.
_screen = Lock()  # Held by the outermost pass: there is one bar at a time.
Listener = Callable[[str, float], None]  # Takes a pass's label, and the share of it that is done.
listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


@contextmanager
def progress(total: float, label: str) -> Iterator[Callable[[float], None]]:
    """Gives a function to call with each amount done. Only the outermost pass is shown."""
    tell = listener.get()
    with _heard(tell, total, label) if tell else _drawn(total, label) as advance:
        yield advance


@contextmanager
def _heard(tell: Listener, total: float, label: str) -> Iterator[Callable[[float], None]]:
    done = 0.0

    def advance(amount: float) -> None:
        nonlocal done
        done += amount
        tell(label, done / total)

    listener.set(None)
    try:
        tell(label, 0)
        yield advance
    finally:
        listener.set(tell)
        tell("", 0)


@contextmanager
def _drawn(total: float, label: str) -> Iterator[Callable[[float], None]]:
    """The bar is wiped when the block ends."""
    watched = sys.stderr is not None and sys.stderr.isatty() and current_thread() is main_thread()
    if not (watched and _screen.acquire(blocking=False)):
        yield lambda amount: None
        return
    started = monotonic()
    done = 0.0
    show: Callable[..., None] | None = None

    def advance(amount: float) -> None:
        nonlocal done, show
        done += amount
        if show is None and monotonic() - started >= _PATIENCE:
            show = _open_bar(cleanup, label, total)
        if show is not None:
            show(completed=done)

    with ExitStack() as cleanup:
        cleanup.callback(_screen.release)
        yield advance


def _open_bar(cleanup: ExitStack, label: str, total: float) -> Callable[..., None]:
    from rich.console import Console
    from rich.progress import Progress

    bar = Progress(
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,  # Results must not be drawn into standard error.
        redirect_stderr=False,
    )
    task = bar.add_task(label, total=total)
    cleanup.enter_context(bar)
    return partial(bar.update, task)
