"""Made-up tables, the same in every process."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

_PART_ROWS = 500_000


def linear(rows: int, columns: int, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Correlated predictors of unit variance, of which every other one matters."""
    random = np.random.default_rng(seed)
    x = random.standard_normal((columns, rows))
    x *= 0.8
    x += 0.6 * random.standard_normal(rows)
    slopes = np.linspace(1, -1, columns) * (np.arange(columns) % 2 == 0)
    return x.T, 1 + slopes @ x + random.standard_normal(rows)


def as_table(x: np.ndarray, y: np.ndarray) -> pl.DataFrame:
    return pl.DataFrame({f"x{j}": column for j, column in enumerate(x.T)} | {"y": y})


def curved(rows: int, seed: int = 0, columns: int = 10) -> pl.DataFrame:
    """Five predictors bend, three are straight, and the rest are noise."""
    random = np.random.default_rng(seed)
    skewed, even = random.lognormal(0, 0.7, (3, rows)), random.uniform(-2, 2, (columns - 3, rows))
    y = 20 + 2 * np.log(skewed[0]) + np.sqrt(skewed[1]) + 1 / (1 + skewed[2])
    y += np.sin(2 * even[0]) + even[1] ** 2 / 2 + even[2] - even[3] / 2 + even[4] / 4
    return as_table(np.vstack([skewed, even]).T, y + random.standard_normal(rows))


def _parts(rows: int) -> Iterator[pl.DataFrame]:
    for seed, start in enumerate(range(0, rows, _PART_ROWS)):
        yield as_table(*linear(min(_PART_ROWS, rows - start), 20, seed))


def write_csv(path: str, rows: int) -> None:
    with Path(path).open("wb") as file:
        for index, part in enumerate(_parts(rows)):
            part.write_csv(file, include_header=index == 0, float_precision=6)


def write_parquet_folder(path: str, rows: int) -> None:
    Path(path).mkdir()
    for index, part in enumerate(_parts(rows)):
        part.write_parquet(Path(path, f"{index:04}.parquet"))
