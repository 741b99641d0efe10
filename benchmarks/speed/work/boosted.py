"""The default `fit`, and the six fits that would give boosted trees a model and its error."""

import os
from functools import partial
from pathlib import Path

from benchmarks import folder
from benchmarks.speed.measure import Figure, fastest
from benchmarks.speed.work import timed


def unbend_fit(path: str, target: str):
    from unbend import fit

    table = folder.read(Path(path))
    return timed(lambda: str(fit(table, target)))


def lightgbm_fits(path: str, target: str):
    """Only the fits are timed, and not the coding of the table."""
    import numpy as np

    from benchmarks.peers import Job, fit_and_predict

    table = folder.read(Path(path))
    fold = np.arange(len(table)) % 5
    jobs = [Job(table.filter(fold != k), table.head(1), target) for k in range(6)]

    def attempt(threads: int) -> Figure:
        outcomes = fit_and_predict("lightgbm", jobs, threads)
        return Figure(sum(outcome.seconds for outcome in outcomes), 0)

    # Its threads spin while they wait, so on a small table or a busy machine one can be faster.
    tries = (fastest(partial(attempt, threads)) for threads in {1, os.cpu_count() or 1})
    return {"seconds": min(each.seconds for each in tries), "answer": None}
