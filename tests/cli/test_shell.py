"""What every command shares, seen from outside the process."""

import errno
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from unbend.cli.streams import is_closed_pipe

UNBEND = sys.executable, "-m", "unbend"
posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and pipes")


def run(*arguments, **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "encoding": "utf-8"} | options
    return subprocess.run([*UNBEND, *arguments], **options)


@pytest.fixture
def cars(examples, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Path(shutil.copy(examples / "mtcars.csv", "cars.csv"))


def test_help_loads_nothing_heavy():
    done = run("--help", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in loaded
    assert not loaded & {"numpy", "polars", "scipy", "rich.console", "msgspec"}
    assert "profile" in done.stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["nowhere.csv"], "nowhere.csv"),
        (["cars.csv", "--threads", "0"], "--threads is 0"),
        (["cars.csv", "--as", "number"], "should be COL=number"),
        (["cars.csv", "x = `\x1b[2J`"], "\\x1b[2J"),
        (["cars.csv", "--report", "no/page.html"], "the folder no does not exist"),
        (["cars.csv", "--report", "./cars.csv"], "is an input"),
        (["c*.csv", "--report", "cars.csv"], "is an input"),
        (["cars.csv", "--report", "a.csv", "-o", "a.csv"], "named for two outputs"),
        (["cars.csv", "-o", "a.csv", "--output=b.csv"], "--output takes one value"),
        (["cars.csv", "-o", "-"], "Standard output is taken"),
    ],
)
def test_bad_input_gets_one_message_and_touches_nothing(cars, arguments, message):
    before = cars.read_bytes()
    done = run("profile", *arguments)
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr
    assert len(done.stderr.splitlines()) == 1
    assert [path.read_bytes() for path in Path().iterdir()] == [before]


def test_redirected_input_is_not_written_over(cars):
    before = cars.read_bytes()
    with cars.open() as source:
        done = run("lm", "-", "mpg ~ wt", "--model", cars, stdin=source)
    assert "is an input" in done.stderr
    assert cars.read_bytes() == before


def test_windows_names_a_closed_pipe_otherwise(monkeypatch):
    error = OSError(errno.EINVAL, "Invalid argument")
    for platform, closed in ("win32", True), ("linux", False):
        monkeypatch.setattr("unbend.cli.streams.sys", SimpleNamespace(platform=platform))
        assert is_closed_pipe(error) == closed


@posix
@pytest.mark.parametrize("suffix", ["csv.gz", "parquet", "xlsx", "jsonl", "dta", "sav"])
def test_a_file_that_runs_out_of_room_is_refused_and_removed(cars, suffix):
    import resource

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500))

    done = run("transform", cars, "z = log(wt)", "-o", f"out.{suffix}", preexec_fn=limit)
    assert done.returncode == 2
    assert done.stderr.startswith("Error: Cannot write")
    assert len(done.stderr.splitlines()) == 1
    assert list(Path().iterdir()) == [cars]


@posix
@pytest.mark.parametrize(
    ("arguments", "written"),
    [
        (["lm", "cars.csv", "mpg ~ wt", "--model", "model.json"], ["model.json"]),
        (["transform", "cars.csv", "z = scale(wt)"], []),
    ],
)
def test_a_closed_pipe_is_quiet_and_loses_no_file(cars, arguments, written):
    reader, writer = os.pipe()
    os.close(reader)
    done = run(*arguments, stdout=writer)
    os.close(writer)
    assert "Error" not in done.stderr
    assert "pipe" not in done.stderr.lower()
    assert all(Path(name).exists() for name in written)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_full_disk_is_put_in_words(cars):
    with Path("/dev/full").open("w") as full:
        done = run("profile", cars, stdout=full)
    assert done.returncode == 1
    assert "No space left" in done.stderr
    assert "Traceback" not in done.stderr


# A command that stalls half-way through writing, so that the signal's moment is certain.
STALLING = """
import signal, time
from unbend.cli import main
from unbend.cli.app import app
from unbend.tables.write import atomic_path

@app.command()
def stall():
    with atomic_path("cars.csv") as draft:
        draft.write_text("half")
        print("writing", flush=True)
        time.sleep(60)

signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job inherits "ignore".
main()
"""


@posix
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_leaves_the_old_file_and_no_draft(cars, number):
    before = cars.read_bytes()
    command = sys.executable, "-c", STALLING, "stall"
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.readline()
        process.send_signal(number)
        _, errors = process.communicate(timeout=30)
    assert (process.returncode, errors) == (128 + number, b"")
    assert [path.read_bytes() for path in Path().iterdir()] == [before]
