"""Threads share out partitions, while BLAS runs on one thread inside each.

That is faster than threading BLAS on narrow matrices, and gives the same bits on any number of
threads.
"""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import cache
from itertools import chain, islice
from typing import Any, TypeVar

import numpy as np
import scipy.linalg  # noqa: F401  (its BLAS must be loaded before the controller looks for it)
from threadpoolctl import ThreadpoolController

from unbend.errors import UnbendError

Item = TypeVar("Item")
Result = TypeVar("Result")

_MOST_DEFAULT_THREADS = 8  # Each thread holds partitions in memory.
_threads: ContextVar[int] = ContextVar("threads", default=1)


@cache
def _controller() -> Any:
    return ThreadpoolController()


@contextmanager
def engine(threads: int | None = None) -> Iterator[None]:
    """The setting in which every public function computes.

    NumPy's warnings are off, because NaN and infinity are checked for where they matter.
    """
    if threads is not None and threads < 1:
        raise UnbendError(f"--threads is {threads}; use a whole number from 1 up.")
    token = _threads.set(threads or min(os.cpu_count() or 1, _MOST_DEFAULT_THREADS))
    try:
        with _controller().limit(limits=1, user_api="blas"), np.errstate(all="ignore"):
            yield
    finally:
        _threads.reset(token)


def ordered_map(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Like `map`, on the engine's threads, with only a few items in flight."""
    threads, remaining = _threads.get(), iter(items)
    first = list(islice(remaining, 2))
    if threads == 1 or len(first) < 2:
        yield from map(work, chain(first, remaining))
        return

    def run_alone(item: Item) -> Result:
        _threads.set(1)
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
        pool.shutdown(cancel_futures=True)
