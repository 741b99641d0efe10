"""Finding the curves. The answer is the error on rows that the fit never saw."""

import os
from itertools import islice

import numpy as np

from benchmarks import peers
from benchmarks.speed.work import data, timed

_TEST_ROWS = 20_000
_OPTIONS = {
    "unbend": {"assess": False},
    "unbend, assessed": {},
    "unbend, short": {"assess": False, "max_terms": 8},
}


def curved(tool: str, rows: int, columns: int = 10):
    job = peers.Job(data.curved(rows, 0, columns), data.curved(_TEST_ROWS, 1, columns), "y")
    return _measure(tool, [job], os.cpu_count() or 1)


def suite(tool: str, count: int):
    from benchmarks.accuracy import tables

    jobs = []
    for _, table, target in islice(tables.suite(), count):
        held_out = np.arange(len(table)) % 5 == 0
        jobs.append(peers.Job(table.filter(~held_out), table.filter(held_out), target))
    return _measure(tool, jobs, threads=1)


def _measure(tool: str, jobs: list[peers.Job], threads: int):
    if tool in peers.PEERS:
        outcomes = _peer(tool, jobs, threads)
    else:
        outcomes = [_unbend(job, threads, _OPTIONS[tool]) for job in jobs]
    errors = [
        np.sqrt(np.mean((outcome.predictions - job.test[job.target].to_numpy()) ** 2))
        for outcome, job in zip(outcomes, jobs, strict=True)
    ]
    seconds = np.exp(np.nanmean(np.log([outcome.seconds for outcome in outcomes])))
    return {"seconds": seconds, "answer": errors}


def _peer(name: str, jobs: list[peers.Job], threads: int) -> list[peers.Outcome]:
    if not peers.installed(name):
        raise ModuleNotFoundError(name)
    # The quick peers get three tries, as unbend does, so that warming up is not held against them.
    tries = 1 if name in ("mfp2", "sk_grid", "earth") else 3
    outcomes = peers.fit_and_predict(name, jobs * tries, threads)
    if all(outcome.failure for outcome in outcomes):
        raise RuntimeError(outcomes[0].failure)
    return [min(outcomes[i :: len(jobs)], key=lambda o: o.seconds) for i in range(len(jobs))]


def _unbend(job: peers.Job, threads: int, options: dict) -> peers.Outcome:
    from unbend import fit

    found = timed(
        lambda: fit(job.train, job.target, threads=threads, **options),
        lambda result: result.predict(job.test.drop(job.target))["prediction"].to_numpy(),
    )
    return peers.Outcome(found["answer"], found["seconds"])
