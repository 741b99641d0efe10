"""Input that is small as a file and vast as a table, and the limits of the machine."""

import bz2
import gzip
import io
import json
import lzma
import os
import zipfile

import pytest

from unbend.errors import UnbendError
from unbend.passes import cgroups, threads
from unbend.tables import limits


def zipped(data):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("t.csv", data)
    return buffer.getvalue()


@pytest.mark.parametrize("pack", [gzip.compress, bz2.compress, lzma.compress, zipped])
def test_an_archive_may_grow_only_so_far(read, monkeypatch, pack):
    monkeypatch.setattr(limits, "_FREE_BYTES", 10**5)
    with pytest.raises(UnbendError, match="200 times"):
        read(pack(b"x,y\n" + b"1,2\n" * 10**5))
    varied = "x,y\n" + "".join(f"{n},{n * n % 997}\n" for n in range(20_000))
    assert len(read(pack(varied.encode())).values["x"]) == 20_000


def test_a_new_key_in_each_record_is_refused(read, load):
    records = [{"x": n, f"k{n}": 1} for n in range(3000)]
    for text in (json.dumps(records), "\n".join(map(json.dumps, records))):
        with pytest.raises(UnbendError, match="3,001 columns, nearly all empty"):
            read(text)
    with pytest.raises(UnbendError, match="nearly all empty"):
        load(records)
    with pytest.raises(UnbendError, match="3,660 columns"):
        read(json.dumps([{f"a{n % 60}": {f"b{n // 60}": 1}} for n in range(3600)]))


def test_headings_over_nothing(read):
    assert read("x,y" + "," * 200_000 + "\n1,2\n3,5\n").values == {"x": [1, 3], "y": [2, 5]}
    with pytest.raises(UnbendError, match="nearly all empty"):
        read(",".join(f"c{n}" for n in range(3000)) + "\n" + "1,2\n" * 3000)


def test_too_many_columns(read, monkeypatch):
    monkeypatch.setattr(limits, "MOST_TABLE_COLUMNS", 2)
    with pytest.raises(UnbendError, match="3 columns, and the limit is 2"):
        read("a,b,c\n1,2,3\n")


def test_a_forked_child_is_refused(monkeypatch):
    with threads.computing():
        child = os.getpid() + 1
    monkeypatch.setattr(os, "getpid", lambda: child)
    with pytest.raises(UnbendError, match="spawn"), threads.computing():
        pass


@pytest.mark.parametrize(
    "files",
    [
        {
            "own": "0::/job/step",
            "job/memory.max": "5000",
            "job/step/memory.max": "max",
            "job/step/cpu.max": "150000 100000",
            "cpu.max": "max 100000",
        },
        {
            "own": "4:memory:/docker/a\n3:cpu,cpuacct:/job",
            "memory/memory.limit_in_bytes": "5000",
            "cpu/cpu.cfs_quota_us": "-1",
            "cpu/cpu.cfs_period_us": "100000",
            "cpu/job/cpu.cfs_quota_us": "150000",
            "cpu/job/cpu.cfs_period_us": "100000",
        },
    ],
)
def test_a_containers_limits(tmp_path, monkeypatch, files):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    monkeypatch.setattr(cgroups, "ROOT", tmp_path)
    monkeypatch.setattr(cgroups, "MEMBERSHIP", tmp_path / "own")
    assert (cgroups.memory_limits(), cgroups.cpu_limits()) == ([5000], [2])
