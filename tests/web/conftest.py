import os
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import pytest

pytest.importorskip("starlette")
pytest.importorskip("uvicorn")


class Served(NamedTuple):
    address: str
    process: subprocess.Popen
    scratch: Path  # Where its temporary folders are.


@pytest.fixture(scope="session")
def serving(tmp_path_factory):
    """Starts the command itself, on a free port."""

    @contextmanager
    def start(*arguments):
        scratch = tmp_path_factory.mktemp("scratch")
        command = [sys.executable, "-m", "unbend", "app", "--no-open", *map(str, arguments)]
        environment = os.environ | {"TMPDIR": str(scratch)}
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        with subprocess.Popen(command, env=environment, **pipes) as process:
            try:
                yield Served(process.stdout.readline().strip(), process, scratch)
            finally:
                process.send_signal(signal.SIGINT)
                assert "Traceback" not in process.communicate(timeout=30)[1]

    return start


@pytest.fixture
def served(serving):
    with serving() as found:
        yield found
