"""Threads share out partitions, while BLAS runs on one thread inside each.

That is faster than threading BLAS on narrow matrices, and gives the same bits on any number of
threads.
"""

import os
import sys
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import cache
from itertools import chain, islice
from threading import Barrier, Event, Lock
from typing import TypeVar

import numpy as np
import scipy.linalg  # Its BLAS must be loaded before the controller looks for it.
from threadpoolctl import ThreadpoolController

from unbend.errors import UnbendError
from unbend.options import require_whole
from unbend.passes.cgroups import cpu_limits
from unbend.passes.memory import free_memory, require_memory
from unbend.ulimit import is_capped

Item = TypeVar("Item")
Result = TypeVar("Result")

_MOST_DEFAULT_THREADS = 8  # Each thread holds partitions in memory.
# Under a cap on memory: what any job needs, what a thread adds at least, and what it should have.
_LEAST_BYTES, _LEAST_THREAD_BYTES, _THREAD_BYTES = 180 * 2**20, 50 * 2**20, 350 * 2**20

_threads: ContextVar[int | None] = ContextVar("threads", default=None)
_abandoned: ContextVar[tuple[Event, ...]] = ContextVar("abandoned", default=())


class _SerialBlas:
    """The limit is the whole process's, so the last caller to leave is the one who lifts it."""

    def __init__(self) -> None:
        self._controller = ThreadpoolController()
        self._lock = Lock()
        self._callers = 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._callers:
                self._limit = self._controller.limit(limits=1, user_api="blas")
            self._callers += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._callers -= 1
            if not self._callers:
                self._limit.restore_original_limits()


_serial_blas = _SerialBlas()
_reserved = {0}  # The numbers of threads for which BLAS has its buffers.


@cache
def _usable_cores() -> int:
    """A batch job may be given only a few of the machine's."""
    if sys.platform == "linux":
        return min([len(os.sched_getaffinity(0)), *cpu_limits()])
    return os.cpu_count() or 1


@cache
def _first_process() -> int:
    """A forked child inherits this, but not the threads of polars, and would wait on them."""
    return os.getpid()


def _default_threads() -> int:
    room = max(free_memory() // _THREAD_BYTES, 1) if is_capped() else _MOST_DEFAULT_THREADS
    return min(_usable_cores(), _MOST_DEFAULT_THREADS, room)


def _reserve_buffers(threads: int) -> None:
    """OpenBLAS takes a buffer for each call that runs at once, and keeps it. If it cannot get one,
    it tries for ever and ignores Ctrl-C. So it gets them now, while they are known to fit."""
    job = f"Starting {threads} threads" if threads > 1 else "Starting"
    require_memory(_LEAST_BYTES + threads * _LEAST_THREAD_BYTES, job, "Raise the limit of ulimit.")
    square = np.eye(600)
    together = Barrier(threads)

    def multiply(_: int) -> None:
        together.wait()
        for _ in range(3):
            np.dot(square, square)

    scipy.linalg.blas.dgemm(1.0, square, square)
    list(ordered_map(multiply, range(threads)))
    _reserved.add(threads)


@contextmanager
def computing(threads: int | None = None) -> Iterator[None]:
    """The setting in which every public function computes.

    NumPy's warnings are off, because NaN and infinity are checked for where they matter.
    """
    if _first_process() != os.getpid():
        raise UnbendError(
            "This process was forked from one that had used unbend, and would hang. Start workers"
            ' with multiprocessing.get_context("spawn") or "forkserver".'
        )
    if threads is not None:
        require_whole("--threads", threads, 1)
    token = _threads.set(threads or _threads.get() or _default_threads())
    try:
        with _serial_blas, np.errstate(all="ignore"):
            if thread_count() > max(_reserved) and is_capped():
                _reserve_buffers(thread_count())
            np.setbufsize(1024)  # A column that fits NumPy's buffer is copied there to broadcast.
            yield
    finally:
        _threads.reset(token)


def thread_count() -> int:
    return _threads.get() or 1


def stop_if_abandoned() -> None:
    """Ctrl-C reaches only the main thread; the others call this between blocks to follow it."""
    if any(each.is_set() for each in _abandoned.get()):
        raise CancelledError


def abandon_on(event: Event) -> None:
    """Once it is set, this thread's work raises CancelledError at its next step."""
    _abandoned.set((*_abandoned.get(), event))


def ordered_map(
    work: Callable[[Item], Result], items: Iterable[Item], most: int | None = None
) -> Generator[Result, None, None]:
    """Like `map`, on the job's threads or at `most` so many, with only a few items in flight."""
    stop_if_abandoned()
    threads = min(thread_count(), most or thread_count())
    remaining = iter(items)
    first = list(islice(remaining, 2))
    if threads == 1 or len(first) < 2:
        yield from map(work, chain(first, remaining))
        return

    abandoned = Event()

    def run_alone(item: Item) -> Result:
        _threads.set(1)
        abandon_on(abandoned)
        return work(item)

    pending: deque[Future[Result]] = deque()
    pool = ThreadPoolExecutor(threads)
    try:
        for item in chain(first, remaining):
            pending.append(pool.submit(copy_context().run, run_alone, item))
            if len(pending) > threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        abandoned.set()
        pool.shutdown(cancel_futures=True)
