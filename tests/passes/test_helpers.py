import os
import pickle
import subprocess
import sys
import time
from datetime import date, timedelta
from functools import partial
from operator import call

import numpy as np
import polars as pl
import pytest

import unbend
from unbend.passes import helpers
from unbend.passes.helpers import shared
from unbend.search import assess


def wait_for(path):
    while not path.exists():
        time.sleep(0.01)


def test_a_helper_takes_items_from_the_end_and_the_order_is_kept(tmp_path):
    reached = tmp_path / "reached"
    with shared(call, [partial(abs, -3), reached.touch, os.getpid], 1) as results:
        wait_for(reached)
        first, _, last = results
    assert first == 3
    assert last != os.getpid()


def test_what_fails_in_a_helper_is_done_again_and_raises_here(tmp_path):
    reached = tmp_path / "reached"
    with shared(call, [partial(abs, -3), partial(int, "x"), reached.touch], 1) as results:
        wait_for(reached)
        assert next(results) == 3
        with pytest.raises(ValueError, match="invalid literal"):
            next(results)


def test_a_helper_that_was_killed_loses_nothing(tmp_path):
    reached = tmp_path / "reached"
    with shared(call, [reached.touch], 1):
        wait_for(reached)
    for process in list(helpers._running):
        process.kill()
    with shared(abs, range(-5, 0), 1) as results:
        assert list(results) == [5, 4, 3, 2, 1]


def test_a_script_with_no_main_guard_runs_once_and_ends_quietly(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "import os, pathlib, operator\n"
        "from unbend.passes.helpers import shared\n"
        "print('ran')\n"
        "with shared(operator.call, [pathlib.Path('reached').touch], 1):\n"
        "    while not os.path.exists('reached'): pass\n"
    )
    command = [sys.executable, "-W", "error", script]
    done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, check=True)
    assert (done.stdout, done.stderr) == ("ran\n", "")


@pytest.mark.parametrize(
    ("target", "options"),
    [
        ("y", {}),
        ("won", {"group": "shop"}),
        ("log(y) ~ log(a) * b + shop", {"weights": "w"}),
        ("y", {"time": "day"}),
        ("y", {"max_terms": 3}),
    ],
)
def test_a_fold_gives_the_same_digits_after_crossing_a_pipe(monkeypatch, target, options):
    random = np.random.default_rng(0)
    a, b, w = random.lognormal(size=(3, 400))
    frame = pl.DataFrame(
        {
            "a": a,
            "b": b,
            "w": w,
            "shop": [f"s{k}" for k in random.integers(90, size=400)],
            "day": [date(2020, 1, 1) + timedelta(k) for k in range(400)],
            "y": a * b**0.5 * random.lognormal(0, 0.2, 400),
            "won": random.random(400) < a / (1 + a),
        }
    )
    here = unbend.fit(frame, target, **options).to_dict()["cv"]

    def copied(value):
        return pickle.loads(pickle.dumps(value))  # noqa: S301

    def elsewhere(work, items, _):
        return shared(lambda item: copied(copied(work)(item)), items, 0)

    monkeypatch.setattr(assess, "shared", elsewhere)
    assert unbend.fit(frame, target, **options).to_dict()["cv"] == here
