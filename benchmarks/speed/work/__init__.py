"""What runs inside a measured process."""

from collections.abc import Callable
from time import perf_counter
from typing import Any

from benchmarks.speed.measure import Figure, fastest


def timed(work: Callable[[], Any], answer: Callable[[Any], Any] = lambda _: None) -> dict[str, Any]:
    """The seconds that `work` takes, and the `answer` drawn from its result afterwards."""

    def attempt() -> Figure:
        start = perf_counter()
        result = work()
        return Figure(perf_counter() - start, 0, answer(result))

    best = fastest(attempt)
    return {"seconds": best.seconds, "answer": best.answer}
