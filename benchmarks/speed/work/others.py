"""Jobs with no peer. Each function makes its data, and returns the work to time."""

import tempfile
from pathlib import Path

import numpy as np
import polars as pl

import unbend
from benchmarks.speed.work import timed
from benchmarks.speed.work.data import as_table, curved, linear


def measure(job: str, rows: int):
    return timed(globals()[job](rows))


def _with_categories(rows: int) -> pl.DataFrame:
    random = np.random.default_rng(1)
    few, many = random.integers(5, size=rows), random.integers(100, size=rows)
    return curved(rows).with_columns(
        y=pl.col("y") + few + np.sin(many),
        few=pl.format("f{}", pl.Series(few)),
        many=pl.format("m{}", pl.Series(many)),
    )


def _with_gaps(rows: int) -> pl.DataFrame:
    table = curved(rows)
    x = table.drop("y").to_numpy(writable=True)
    x[np.random.default_rng(1).random(x.shape) < 0.03] = np.nan
    return as_table(x, table["y"].to_numpy()).fill_nan(None)


def _lm(table, **options):
    return lambda: unbend.lm(table, "y ~ .", **options).coefficients


def profile(rows: int):
    table = _with_categories(rows)
    return lambda: str(unbend.profile(table))


def profile_5000_columns(rows: int):
    table = as_table(*linear(rows, 5000))
    return lambda: str(unbend.profile(table))


def transform(rows: int):
    table = curved(rows)
    return lambda: unbend.transform(table, "a = scale(x0)", "b = robust(x1)", "c = boxcox(x2)")


def predict_lm(rows: int):
    model, new = unbend.lm(curved(5000, seed=1), "y ~ ."), curved(rows)
    return lambda: model.predict(new)


def predict_fit(rows: int):
    model, new = unbend.fit(curved(5000, seed=1), "y", assess=False), curved(rows)
    return lambda: model.predict(new)


def lm_categories(rows: int):
    return _lm(_with_categories(rows))


def fit_categories(rows: int):
    table = _with_categories(rows)
    return lambda: unbend.fit(table, "y", assess=False)


def lm_missing_values(rows: int):
    return _lm(_with_gaps(rows))


def fit_missing_values(rows: int):
    table = _with_gaps(rows)
    return lambda: unbend.fit(table, "y", assess=False)


def lm_hc3(rows: int):
    return _lm(curved(rows), se="hc3")


def lm_clustered(rows: int):
    return _lm(curved(rows).with_columns(site=pl.int_range(rows) // 20), cluster="site")


def lm_summary(rows: int):
    table = curved(rows)
    return lambda: str(unbend.lm(table, "y ~ ."))


def compare(rows: int):
    table = curved(rows)
    return lambda: str(unbend.compare(table, "y ~ .", "y ~ . + log(x0)", "log(y) ~ ."))


def lm_from_pandas(rows: int):
    return _lm(_with_categories(rows).drop("many").to_pandas())


def lm_from_xlsx(rows: int):
    folder = tempfile.TemporaryDirectory()  # Removed when the work that refers to it is dropped.
    curved(rows).write_excel(Path(folder.name, "table.xlsx"))
    return lambda: _lm(Path(folder.name, "table.xlsx"))()
