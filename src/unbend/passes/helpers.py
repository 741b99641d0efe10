"""Helper processes, for work that holds Python's lock too much for threads to share it.

A helper only ever saves time. The caller works through the items itself, and a helper takes some
off it once it has started. Whatever fails in a helper is done again by the caller, which is where
any error is raised. Helpers are started afresh, and never forked; unlike `multiprocessing`'s, they
do not run the user's script again.
"""

# ruff: noqa: S301 - only what this process and its own helpers wrote is unpickled.

import atexit
import os
import pickle
import sys
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from queue import SimpleQueue
from subprocess import DEVNULL, PIPE, Popen
from threading import Thread
from typing import IO, Any, TypeVar

from unbend.passes.threads import computing, stop_if_abandoned
from unbend.ulimit import is_capped

Item = TypeVar("Item")
Result = TypeVar("Result")

_IDLE_SECONDS = 30  # After which a helper ends.
_START = f"import sys; sys.path[:] = sys.argv[2:]; from {__name__} import serve; serve(sys.argv[1])"


@dataclass
class _Batch:
    work: bytes  # Pickled once, before the caller goes on to change its caches.
    waiting: deque[tuple[Any, Future[Any]]]


_batches: SimpleQueue[_Batch] = SimpleQueue()  # A batch is in it once for each helper it may have.
_running: set[Popen[bytes]] = set()


@contextmanager
def shared(
    work: Callable[[Item], Result], items: Sequence[Item], helpers: int
) -> Iterator[Iterator[Result]]:
    """Like `map`. Up to so many helpers begin at once, and the caller joins in as it iterates."""
    tasks: list[tuple[Item, Future[Result]]] = [(item, Future()) for item in items]
    batch = _Batch(b"", deque(reversed(tasks)))
    if helpers := _start(min(helpers, len(items)), work.__module__):
        batch.work = pickle.dumps(work, pickle.HIGHEST_PROTOCOL)
    for _ in range(helpers):
        _batches.put(batch)

    def result(item: Item, future: Future[Result]) -> Result:
        stop_if_abandoned()
        return work(item) if future.cancel() or future.exception() else future.result()

    try:
        yield (result(*task) for task in tasks)
    finally:
        batch.waiting.clear()
        batch.work = b""


def _start(wanted: int, module: str) -> int:
    """How many are running, up to those wanted. Each imports `module` before it takes any work."""
    # Where Python is embedded or frozen, the executable is some other program.
    if is_capped() or not Path(sys.executable).name.lower().startswith("python"):
        return 0
    command = [sys.executable, "-c", _START, module, *map(str, sys.path)]
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    with suppress(OSError):
        while len(_running) < wanted:
            process = Popen(command, stdin=PIPE, stdout=PIPE, stderr=DEVNULL, env=environment)
            _running.add(process)
            Thread(target=_feed, args=[process], daemon=True).start()
    return min(wanted, len(_running))


def _feed(process: Popen[bytes]) -> None:
    """Hands batches to one helper, until it fails or has been idle for long."""
    assert process.stdin and process.stdout
    with suppress(Exception), process:
        try:
            pickle.load(process.stdout)  # It has started.
            while True:
                _hand_over(_batches.get(timeout=_IDLE_SECONDS), process.stdin, process.stdout)
        finally:
            _running.discard(process)
            process.kill()


def _hand_over(batch: _Batch, requests: IO[bytes], replies: IO[bytes]) -> None:
    work: bytes | None = batch.work
    with suppress(IndexError):  # No item is left.
        while True:
            item, future = batch.waiting.popleft()
            if not future.set_running_or_notify_cancel():
                continue
            try:
                _send((work, item), requests)
                future.set_result(pickle.load(replies))
            except Exception as error:
                future.set_exception(error)
                raise
            work = None  # The helper keeps it.


def _send(message: object, pipe: IO[bytes]) -> None:
    pipe.write(pickle.dumps(message, pickle.HIGHEST_PROTOCOL))
    pipe.flush()


def serve(module: str) -> None:
    """A helper's whole life. It ends at the first error, or when its pipe closes."""
    __import__(module)
    _send("started", sys.stdout.buffer)
    with computing(1):
        while True:
            pickled, item = pickle.load(sys.stdin.buffer)
            if pickled is not None:
                work = pickle.loads(pickled)
            _send(work(item), sys.stdout.buffer)


@atexit.register
def _stop() -> None:
    for process in list(_running):
        process.kill()
