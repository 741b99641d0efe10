"""On a real cluster of worker processes. Functions for it are nested, so they travel by value."""

import os
import socket
from operator import add

import numpy as np
import pytest

from unbend.errors import UnbendError
from unbend.passes.blocks import Block
from unbend.passes.moments import Moments
from unbend.passes.source import PiecedSource, Workers

distributed = pytest.importorskip("distributed")
module = pytest.importorskip("unbend.passes.cluster")

PIECES, SIZE = 150, 200  # More pieces than come back singly, so workers merge too.


def summary(workers, before_loading=lambda piece: None):
    """The moments, the positions that started each block in order, and the processes used."""

    def load(piece, first, names):
        before_loading(piece)
        x = np.random.default_rng(piece).normal(piece, size=SIZE)
        return Block({"x": x}, first + np.arange(SIZE))

    def summarize(block):
        x = block.numbers("x")
        return Moments.of(np.column_stack([x, x**2])), [block.positions[0]], {os.getpid()}

    source = PiecedSource(range(PIECES), [SIZE] * PIECES, load, workers)
    return source.map_merge(summarize, lambda a, b: (a[0].merge(b[0]), a[1] + b[1], a[2] | b[2]))


def assert_as_one_process(found):
    moments, starts, processes = found
    assert starts == list(range(0, PIECES * SIZE, SIZE))
    np.testing.assert_allclose(moments.scatter, summary(Workers())[0].scatter, rtol=1e-13)
    assert os.getpid() not in processes


def test_workers_give_the_same_answer(address):
    assert_as_one_process(summary(module.Cluster(address)))


def test_the_current_client_is_used_unasked(address):
    with distributed.Client(address):
        assert_as_one_process(summary(module.Cluster()))


def test_bad_input_on_a_worker_keeps_its_message(address):
    def refuse(piece):
        if piece == 70:
            raise UnbendError("line 70 has too many fields")

    with pytest.raises(UnbendError, match="line 70 has too many fields"):
        summary(module.Cluster(address), refuse)


def test_pieces_reach_the_work_as_they_are(address):
    pieces = [(len, "a task, to Dask's eye"), ["x", {"y": 1}], None]
    assert module.Cluster(address).map_merge(lambda _, piece: [piece], pieces, add) == pieces


def test_another_version_on_the_workers_is_refused(address, monkeypatch):
    monkeypatch.setattr(module, "__version__", "99.0")
    with pytest.raises(UnbendError, match=r"Install unbend 99\.0 on every worker"):
        module.Cluster(address)


def test_a_worker_lost_mid_run_changes_nothing(address, tmp_path):
    died = tmp_path / "died"

    def die_once(piece):
        if piece == PIECES // 2 and not died.exists():
            died.touch()
            os._exit(1)

    assert_as_one_process(summary(module.Cluster(address), die_once))
    assert died.exists()


def test_no_scheduler_at_the_address(monkeypatch):
    monkeypatch.setattr(module, "_PATIENCE", 0.3)
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        with pytest.raises(UnbendError, match="No Dask scheduler answers"):
            module.Cluster(f"tcp://127.0.0.1:{reserved.getsockname()[1]}")


def test_a_scheduler_with_no_workers(start_cluster, monkeypatch):
    monkeypatch.setattr(module, "_PATIENCE", 2)
    with start_cluster(0) as empty, pytest.raises(UnbendError, match="has no workers"):
        module.Cluster(empty.scheduler_address)
