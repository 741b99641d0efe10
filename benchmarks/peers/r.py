"""The peers that run in R."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np

from benchmarks.peers.jobs import Job, Outcome

PACKAGES = {"lm": "stats", "glmnet": "glmnet", "mgcv": "mgcv", "mfp2": "mfp2", "earth": "earth"}


@cache
def has_package(name: str) -> bool:
    probe = f'quit(status = !nzchar(system.file(package = "{name}")))'
    return bool(shutil.which("Rscript")) and not subprocess.call(["Rscript", "-e", probe])


def fit_and_predict(peer: str, jobs: Sequence[Job], threads: int) -> list[Outcome]:
    with tempfile.TemporaryDirectory() as name:
        folders = [Path(name, str(index)) for index in range(len(jobs))]
        for job, folder in zip(jobs, folders, strict=True):
            folder.mkdir()
            for table, file in zip(job.plain(), ("train.csv", "test.csv"), strict=True):
                table.write_csv(folder / file)
        script = Path(__file__).with_name("peers.R")
        subprocess.run(
            ["Rscript", script, peer, PACKAGES[peer], name, str(len(jobs)), str(threads)],
            env=os.environ | {"OPENBLAS_NUM_THREADS": str(threads)},
            check=True,
        )
        return list(map(_outcome, jobs, folders))


def _outcome(job: Job, folder: Path) -> Outcome:
    if (failure := folder / "failure.txt").exists():
        return Outcome.failed(job, failure.read_text().strip())
    numbers = np.fromfile(folder / "outcome.bin")
    return Outcome(numbers[1:], float(numbers[0]))
