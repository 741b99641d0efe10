"""Each measurement is a process of its own.

This one stays small, with no NumPy, because a child's peak memory starts at its parent's.
"""

import json
import os
import re
import resource
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from time import perf_counter
from typing import Any

ROOT = Path(__file__).parents[2]
_NOT_INSTALLED = re.compile(r"ModuleNotFoundError(?!.*unbend)|there is no package called")
_REPEATS = 7
_ENOUGH = 4  # Seconds.
METHOD = (
    f"Each time is the fastest of {_REPEATS} runs, or of fewer once they add up to {_ENOUGH} s."
)
# The cap counts address space. By default polars' allocator keeps that of the memory that it has
# given back, and would be charged for it.
_UNMAP_FREED = {"_RJEM_MALLOC_CONF": "retain:false"}


class Absent(Exception):
    """The peer is not installed."""


class Failed(Exception):
    """The process ended in an error."""


@dataclass(frozen=True)
class Figure:
    seconds: float
    megabytes: float  # The peak resident size of the process, with its data and libraries.
    answer: Any = None


Measurement = Callable[[], Figure]


def fastest(attempt: Callable[[], Figure]) -> Figure:
    figures = [attempt()]
    while len(figures) < _REPEATS and sum(figure.seconds for figure in figures) < _ENOUGH:
        figures.append(attempt())
    return min(figures, key=lambda figure: figure.seconds)


def _run(command: Sequence[object], cap: int | None = None) -> Figure:
    def limit() -> None:
        if cap is not None:
            resource.setrlimit(resource.RLIMIT_DATA, (cap, cap))

    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as err:
        start = perf_counter()
        try:
            process = subprocess.Popen(
                list(map(str, command)),
                stdout=out,
                stderr=err,
                cwd=ROOT,
                env=os.environ | (_UNMAP_FREED if cap else {}),
                preexec_fn=limit,
            )
        except FileNotFoundError:
            raise Absent from None
        _, status, usage = os.wait4(process.pid, 0)
        seconds = perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        out.seek(0)
        err.seek(0)
        if process.returncode:
            message = err.read().strip()
            if _NOT_INSTALLED.search(message):
                raise Absent
            last_line = message.rpartition("\n")[2]
            raise Failed(f"exit {process.returncode}: {last_line}")
        unit = 1 if sys.platform == "darwin" else 1024
        return Figure(seconds, usage.ru_maxrss * unit / 1e6, out.read())


def whole_process(
    *command: object, answer: Callable[[str], Any] = lambda _: None, cap: int | None = None
) -> Measurement:
    """From start to exit. `answer` reads the output; `cap` limits the heap, in bytes."""

    def measure() -> Figure:
        figure = fastest(partial(_run, command, cap))
        return Figure(figure.seconds, figure.megabytes, answer(figure.answer))

    return measure


def call(function: str, *arguments: object) -> Figure:
    """Run `module.function` of the `work` package in a new process; its value is the answer."""
    figure = _run(
        [
            sys.executable,
            "-m",
            "benchmarks.speed.work",
            function,
            json.dumps(arguments, default=str),
        ]
    )
    return Figure(figure.seconds, figure.megabytes, json.loads(figure.answer.splitlines()[-1]))


def in_process(function: str, *arguments: object) -> Measurement:
    """As timed by the function itself, which leaves out imports and making the data."""

    def measure() -> Figure:
        process = call(function, *arguments)
        return Figure(process.answer["seconds"], process.megabytes, process.answer["answer"])

    return measure
