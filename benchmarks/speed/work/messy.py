"""Files with the same ten columns of numbers, each with something that takes more reading."""

import numpy as np
import polars as pl

from benchmarks.speed.work.data import as_table, linear


def _write(path: str, rows: int, extra: pl.Series | None = None, **style) -> None:
    table = as_table(*linear(rows, 9))
    if extra is not None:
        table = table.with_columns(extra=extra)
    table.write_csv(path, float_precision=4, **style)


def _distinct(rows: int) -> np.ndarray:
    return np.random.default_rng(1).permutation(rows)


def clean(path: str, rows: int) -> None:
    _write(path, rows)


def decimal_commas(path: str, rows: int) -> None:
    _write(path, rows, separator=";", decimal_comma=True)


def money(path: str, rows: int) -> None:
    _write(path, rows, pl.Series([f"${cents / 100:,.2f}" for cents in _distinct(rows)]))


def timestamps(path: str, rows: int) -> None:
    times = pl.from_epoch(pl.Series(1_500_000_000 + 97 * _distinct(rows)))
    _write(path, rows, times.dt.to_string("%Y-%m-%d %H:%M:%S"))


def identifiers(path: str, rows: int) -> None:
    _write(path, rows, pl.Series([f"C-{number:08}" for number in _distinct(rows)]))
