"""A job that R does, and times, on arrays that it is handed in a file."""

import subprocess
import tempfile
from pathlib import Path

import numpy as np


def in_r(job: str, x: np.ndarray, *responses: np.ndarray):
    with tempfile.NamedTemporaryFile() as file:
        for array in (x, *responses):
            array.T.astype(float).tofile(file)
        file.flush()
        script = Path(__file__).with_name("jobs.R")
        command = ["Rscript", script, job, file.name, *map(str, x.shape)]
        try:
            seconds, *answer = map(float, subprocess.check_output(command).split())
        except FileNotFoundError:
            raise ModuleNotFoundError("R") from None
    return {"seconds": seconds, "answer": answer}
