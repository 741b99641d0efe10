import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from unbend.errors import UnbendError
from unbend.passes import capacity, memory
from unbend.passes.blocks import Block
from unbend.passes.source import BLOCK_ROWS, MemorySource
from unbend.passes.threads import computing

SOURCE = MemorySource(Block({}, np.arange(50_000)))


@pytest.fixture
def one_gigabyte(monkeypatch):
    monkeypatch.setattr(memory, "free_memory", lambda: 10**9)


@pytest.mark.parametrize(("columns", "longest"), [(50, BLOCK_ROWS), (4096, 2048)])
def test_a_wide_design_gets_shorter_blocks(one_gigabyte, columns, longest):
    assert capacity.make_room(SOURCE, columns, "", matrices=0).map_merge(len, max) == longest


def test_what_cannot_fit_is_refused_with_the_way_out(one_gigabyte):
    message = r"9,000 columns on 2 threads needs about 2\d\.\d GB .* 1\.0 GB is free\. Drop some\."
    with computing(2), pytest.raises(UnbendError, match=message):
        capacity.make_room(SOURCE, 9000, "Drop some.", matrices=5)


@pytest.mark.skipif(sys.platform != "linux", reason="process limits are read on Linux only")
def test_free_memory_heeds_the_process_limit():
    script = (
        "import resource; from unbend.passes.memory import free_memory;"
        "resource.setrlimit(resource.RLIMIT_DATA, (2 * 10**9,) * 2); print(free_memory())"
    )
    assert int(subprocess.check_output([sys.executable, "-c", script])) < 2 * 10**9


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux heeds this limit")
@pytest.mark.parametrize("megabytes", [230, 270, 310, 600])
def test_under_a_tight_cap_fit_finishes_or_refuses_but_never_hangs(megabytes):
    cars = Path(__file__).parents[2] / "examples/mtcars.csv"
    command = f'ulimit -d {megabytes}000; exec "$0" -m unbend fit "$1" mpg'
    done = subprocess.run(
        ["sh", "-c", command, sys.executable, cars], capture_output=True, text=True, timeout=120
    )
    assert "Predicts mpg" in done.stdout or "Raise the limit" in done.stderr
    assert "Traceback" not in done.stderr
