"""Work in a thread of its own, which the page can watch and cancel."""

from collections.abc import Callable
from concurrent.futures import CancelledError
from contextlib import suppress
from threading import Event, Thread

from unbend.passes.progress import listener
from unbend.passes.threads import abandon_on


class Job:
    """`work` is given the job, to ask whether it was cancelled before it keeps a result."""

    def __init__(self, work: Callable[["Job"], None]) -> None:
        self.label = ""
        self.share = 0.0
        self.cancelled = Event()
        self.over = Event()  # It has its result, or was cancelled and is winding down.
        self.ended = Event()  # So has any work that follows the result.
        self._work = work

    def start(self) -> None:
        Thread(target=self._run, daemon=True).start()

    def cancel(self) -> None:
        self.cancelled.set()
        self.over.set()

    def _run(self) -> None:
        abandon_on(self.cancelled)
        listener.set(self._note)
        try:
            with suppress(CancelledError):
                self._work(self)
        finally:
            self.over.set()
            self.ended.set()

    def _note(self, label: str, share: float) -> None:
        self.label = label
        self.share = share
