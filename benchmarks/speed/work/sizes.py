"""`fit` with no assessment, on a table of a given size."""

import numpy as np
import polars as pl

import unbend
from benchmarks.speed.work import timed
from benchmarks.speed.work.data import curved


def measure(rows: int, columns: int = 10, categories: int = 0, levels: int = 0):
    table, random = curved(rows, columns=columns), np.random.default_rng(1)
    codes = random.integers(max(levels, 1), size=(categories, rows))
    effects = sum(random.normal(size=levels)[each] for each in codes[:5])
    labels = {f"g{k}": pl.format("l{}", pl.Series(each)) for k, each in enumerate(codes)}
    table = table.with_columns(pl.col("y") + effects, **labels)
    return timed(lambda: unbend.fit(table, "y", assess=False))
