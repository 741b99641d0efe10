"""Each public function gives, on a cluster, what it gives in one process."""

import json
import os
import subprocess
import sys
from functools import partial

import numpy as np
import polars as pl
import pytest

import unbend
from unbend.api.fit import FitResult
from unbend.search.settings import Settings

dd = pytest.importorskip("dask.dataframe")
distributed = pytest.importorskip("distributed")
cloudpickle = pytest.importorskip("cloudpickle")
module = pytest.importorskip("unbend.passes.cluster")

FORMULA = "log(y) ~ scale(a) + ns(b, df = 3) + g"
JOBS = {
    "lm": lambda data, **on: unbend.lm(data, FORMULA, se="hc3", **on),
    "lasso": lambda data, **on: unbend.lm(data, FORMULA, penalty="lasso", group="g", **on),
    "absorbed": lambda data, **on: unbend.lm(data, "y ~ a + b | g", cluster="g", **on),
    "random": lambda data, **on: unbend.lm(data, "y ~ a + b + (b || g)", folds=2, **on),
    "instruments": lambda data, **on: unbend.lm(
        data, "y ~ 1 | g | a ~ I(a^0.5) + b", se="hc1", **on
    ),
    "family": lambda data, **on: unbend.lm(data, "y ~ a + b | g", family="gamma", link="log", **on),
    "negbin": lambda data, **on: unbend.lm(data, "round(y^3) ~ a + g", family="negbin", **on),
    "tweedie": lambda data, **on: unbend.lm(data, "floor(y) ~ a + g", family="tweedie", **on),
    "ordinal": lambda data, **on: unbend.lm(data, "g ~ y + a", order="p,q,r,s", se="hc1", **on),
    "censored": lambda data, **on: unbend.lm(data, "Surv(y, b < 1) ~ a + g", cluster="g", **on),
    "quantile": lambda data, **on: unbend.lm(data, "y ~ a + b", quantile=0.8, **on),
    "compare": lambda data, **on: unbend.compare(data, FORMULA, "y ~ a", **on),
    "profile": lambda data, **on: unbend.profile(data, "z = robust(a)", **on),
    "fit": lambda data, **on: unbend.fit(data, "y", shape="simple", folds=2, **on),
}


def made_up(rows):
    random = np.random.default_rng(0)
    a, b = random.lognormal(size=rows), random.normal(size=rows)
    level = np.sort(random.integers(4, size=rows))  # So that no piece has every level.
    y = np.exp(0.3 * np.log(a) + np.sin(b) / 2 + level / 5 + random.normal(0, 0.2, rows))
    a[random.random(rows) < 0.02] = np.nan
    columns = {"y": y, "a": a, "b": b, "g": np.array(list("pqrs"))[level]}
    return pl.DataFrame(columns).fill_nan(None)


def in_files(table, folder, suffix):
    for index, part in enumerate(table.iter_slices(len(table) // 3 + 1)):
        getattr(part, f"write_{suffix}")(folder / f"{index}.{suffix}")
    return str(folder / f"*.{suffix}")


def numbers(document):
    if isinstance(document, dict | list):
        values = document.values() if isinstance(document, dict) else document
        return [number for value in values for number in numbers(value)]
    return [document] if isinstance(document, int | float) else []


def assert_same(document, result):
    np.testing.assert_allclose(numbers(document), numbers(result.to_dict()), rtol=1e-7, atol=1e-10)


@pytest.fixture(scope="module")
def table():
    return made_up(900)


@pytest.mark.parametrize("job", JOBS)
def test_files_read_by_the_workers(address, table, tmp_path, job):
    files = in_files(table, tmp_path, "parquet")
    assert_same(JOBS[job](files, scheduler=address).to_dict(), JOBS[job](table))


@pytest.mark.parametrize(
    ("target", "options"),
    [("y", {}), ("y", {"quantile": 0.8}), ("g", {"order": "p,q,r,s"}), ("Surv(y, b < 1)", {})],
)
def test_a_table_too_large_to_hold(address, table, tmp_path, monkeypatch, target, options):
    monkeypatch.setattr("unbend.effects.correction._HELD_CELLS", 0)
    settings = Settings(sample_rows=400)
    monkeypatch.setattr("unbend.api.fit.FitResult", partial(FitResult, settings=settings))
    job = partial(unbend.fit, target=f"{target} ~ .", folds=2, what_if="a = 2", **options)
    on_dask = job(in_files(table, tmp_path, "parquet"), scheduler=address)
    on_dask.report(tmp_path / "report.html")
    assert_same(on_dask.to_dict(), job(table))


def test_the_command_takes_a_scheduler(address, table, tmp_path):
    in_files(table, tmp_path, "csv")
    command = "-m", "unbend", "lm", "*.csv", FORMULA, "--json", "--scheduler", address
    done = subprocess.run([sys.executable, *command], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "Traceback" not in done.stderr
    assert_same(json.loads(done.stdout), unbend.lm(table, FORMULA))


def test_a_dask_dataframe_with_no_cluster(table):
    frame = dd.from_pandas(table.to_pandas(), npartitions=3)
    result = JOBS["lm"](frame)
    assert_same(result.to_dict(), JOBS["lm"](table))
    predicted = result.predict(frame)
    assert isinstance(predicted, dd.DataFrame)
    np.testing.assert_allclose(
        predicted["prediction"].compute(), result.predict(table)["prediction"], rtol=1e-12
    )


def test_a_dask_dataframe_outlives_a_worker(address, table, tmp_path):
    died, home = tmp_path / "died", os.getpid()

    def die_once(part):
        if 500 in part.index and os.getpid() != home and not died.exists():
            died.touch()
            os._exit(1)
        return part

    frame = dd.from_pandas(table.to_pandas(), npartitions=4).map_partitions(die_once)
    with distributed.Client(address):
        assert_same(JOBS["lm"](frame).to_dict(), JOBS["lm"](table))
    assert died.exists()


def test_only_summaries_travel(address, tmp_path, monkeypatch):
    sizes, map_merge = [], module.Cluster.map_merge

    def weighed(self, work, pieces, merge, *rest, **more):
        total = map_merge(self, work, pieces, merge, *rest, **more)
        sizes.append(len(cloudpickle.dumps((work, pieces, merge, total))))
        return total

    monkeypatch.setattr(module.Cluster, "map_merge", weighed)
    rows = 150_000
    files = in_files(made_up(rows), tmp_path, "parquet")
    assert unbend.lm(files, "y ~ a + b + g", scheduler=address).rows > 0.9 * rows
    assert 0 < max(sizes) < 6 * rows  # A fixed sample; one column would take eight bytes a row.
