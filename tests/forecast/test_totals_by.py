"""`predict --total --by`, against the total of each group's rows alone."""

import subprocess
import sys
from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import unbend

COLUMNS = ["rows", "prediction", "lower", "upper", "flag"]


def stores(periods=48):
    random = np.random.default_rng(0)
    t, store = (each.ravel() for each in np.mgrid[:periods, :4])
    x = random.normal(size=len(t))
    y = 50 + 9 * store + t / 4 + 2 * x + random.normal(size=periods).cumsum()[t]
    return pl.DataFrame(
        {
            "when": pd.date_range("2015-01-01", periods=periods, freq="MS").date[t].tolist(),
            "store": np.take(["b", "C", "a", "d"], store),
            "region": [("north", "south", "south", None)[k] for k in store],
            "x": x,
            "y": y + random.normal(size=len(t)),
            "sold": random.binomial(9, 1 / (1 + np.exp(-x))),
            "offered": 9,
        }
    )


TABLE = stores()
PAST, LATER = TABLE[:160], TABLE[160:]
MODELS = {
    "forecast": lambda: unbend.fit(PAST, "y ~ when + store + x", time="when", assess=False),
    "searched": lambda: unbend.fit(PAST, "y ~ store + x", assess=False),
    "logged": lambda: unbend.lm(PAST, "log(y) ~ x + store"),
    "absorbed": lambda: unbend.lm(PAST, "y ~ x | store"),
    "counts": lambda: unbend.lm(PAST, "sold ~ x", family="poisson"),
    "trials": lambda: unbend.lm(PAST, "cbind(sold, offered - sold) ~ x", family="binomial"),
}


@pytest.fixture(scope="module")
def line():
    return unbend.lm(PAST, "y ~ x")


@pytest.mark.parametrize("kind", MODELS)
def test_each_group_has_the_total_of_its_rows_alone(kind):
    model = MODELS[kind]()
    for by, interval in (
        (["region"], "confidence"),
        (["store"], "prediction"),
        (["when", "region"], "prediction"),
    ):
        found = model.predict(LATER, total=True, by=by, interval=interval)
        assert found.columns == [*by, *COLUMNS] and found["rows"].sum() == len(LATER)
        for key, rows in LATER.group_by(by):
            own = found.filter(
                pl.col(name).eq_missing(value) for name, value in zip(by, key, strict=True)
            )
            alone = model.predict(rows, total=True, interval=interval)
            assert_frame_equal(own.drop(by), alone, rel_tol=1e-9)


def test_groups_are_in_order_and_keep_their_kind(line):
    def groups(table, by):
        return line.predict(table, total=True, by=by)[by].to_list()

    assert groups(LATER, "store") == ["a", "b", "C", "d"]
    assert groups(LATER, "region") == ["north", "south", None]
    assert groups(LATER.reverse(), "when")[:2] == [date(2018, 5, 1), date(2018, 6, 1)]
    assert groups({"x": [0, 1, 2], "n": [10, None, 9]}, "n") == [9, 10, None]
    sizes = pl.Series(["large", "small"], dtype=pl.Enum(["small", "large"]))
    assert groups(pl.DataFrame({"x": [0, 1], "size": sizes}), "size") == ["small", "large"]


def test_groups_that_span_files_and_workers(line, address, tmp_path):
    random = np.random.default_rng(1)
    table = pl.DataFrame({"x": random.normal(size=50_000), "n": random.integers(0, 9000, 50_000)})
    table = table.with_columns(item=pl.format("item {}", "n"))
    for k, rows in enumerate(table.iter_slices(20_000)):
        rows.write_parquet(tmp_path / f"{k}.parquet")
    found = line.predict(table, total=True, by="item")
    assert_frame_equal(line.predict(tmp_path, total=True, by="item", scheduler=address), found)

    # Least squares has an exact interval for a sum.
    sums = table.group_by("item").agg(pl.len(), pl.sum("x")).join(found, on="item")
    summed, x = sums.select("len", "x").to_numpy(), np.c_[np.ones(160), PAST["x"]]
    variance = summed[:, 0] + np.sum(summed @ np.linalg.inv(x.T @ x) * summed, axis=1)
    assert len(sums) == table["n"].n_unique() and (sums["len"] == sums["rows"]).all()
    reach = (sums["upper"] - sums["prediction"]).to_numpy()
    assert reach == pytest.approx(1.9750920727 * line.sigma * np.sqrt(variance))


def test_thousands_of_series_are_told_apart():
    """If two counted as one, their errors would run together and widen the interval."""
    model = MODELS["forecast"]()
    horizon = model.model.horizon
    apart = horizon.between.replace(y=(0.0,) * len(horizon.between.x))
    model.model = model.model.replace(horizon=horizon.replace(between=apart))
    rows = pl.DataFrame({"when": date(2018, 5, 1), "x": 0, "store": [f"s{k}" for k in range(6400)]})
    total, one = (model.predict(each, total=True) for each in (rows, rows[:1]))
    widths = [(each["upper"] - each["lower"]).item() for each in (total, one)]
    assert widths[0] == pytest.approx(80 * widths[1])


def test_a_row_with_no_prediction_spoils_only_its_group(line):
    notes = []
    table = {"x": [0, None, 1], "g": ["a", "a", "b"]}
    found = line.predict(table, total=True, by="g", notify=notes.append)
    assert found["prediction"].is_null().to_list() == [True, False]
    assert found["flag"].to_list() == ["missing: x (1 of the rows)", None]
    assert "no total for 1 of the 2 groups" in notes[0]
    with pytest.raises(unbend.UnbendError, match="1 of the 3 rows have no prediction"):
        line.predict(table, total=True)


def test_no_rows(line):
    assert line.predict(LATER[:0], total=True).row(0) == (0, 0, 0, 0, None)
    assert line.predict(LATER[:0], total=True, by="store").shape == (0, 6)


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"by": "store", "total": False}, "add --total"),
        ({"by": "stor"}, 'no column "stor".*"store"'),
        ({"by": 3}, "name of a column"),
        ({"by": "rows"}, "--prefix"),
        ({"by": "code"}, '--as "code=category"'),
    ],
)
def test_bad_requests(line, asked, message):
    table = TABLE.with_columns(rows=1, code=pl.Series(["17A", *map(str, range(191))]))
    with pytest.raises(unbend.UnbendError, match=message):
        line.predict(table, **{"total": True} | asked)


def test_the_command(tmp_path):
    model = unbend.fit(PAST, "y ~ when + store", time="when", assess=False)
    model.save(tmp_path / "m.json")
    command = "-m unbend predict m.json --ahead 2 --total --by store --by when -o sums.parquet"
    subprocess.run([sys.executable, *command.split()], cwd=tmp_path, check=True)
    rows = model.predict(ahead=2).sort(pl.col("store").str.to_lowercase(), "when")
    names = ["store", "when", "prediction", "lower", "upper"]
    assert_frame_equal(pl.read_parquet(tmp_path / "sums.parquet")[names], rows[names])
