"""Random effects and instruments. Each answer is the coefficients, then their errors."""

import io
import subprocess

import numpy as np
import polars as pl

from benchmarks.speed.work import timed
from benchmarks.speed.work.data import linear
from benchmarks.speed.work.in_r import in_r

_FORMULAS = {
    "sloped": "y ~ x1 + (x1 | x2)",
    "crossed": "y ~ x1 + (1 | x2) + (1 | x3)",
    "instrumented": "y ~ x1 + x2 + x3 + x4 + x5 + x6 + x7 | x8 ~ x9 + x10",
}


def _rows(rows: int, kind: str) -> tuple[np.ndarray, np.ndarray]:
    random = np.random.default_rng(1)
    if kind == "crossed":  # lme4's InstEval: the ratings of lecturers by students.
        script = "write.csv(lme4::InstEval[c('service', 's', 'd', 'y')], row.names = FALSE)"
        try:
            text = subprocess.check_output(["Rscript", "-e", script])
        except FileNotFoundError:
            raise ModuleNotFoundError("R") from None
        ratings = pl.read_csv(io.BytesIO(text)).cast(float).to_numpy()
        return ratings[:, :-1], ratings[:, -1]
    if kind == "sloped":
        x, noise = random.normal(size=(2, rows))
        group = random.integers(rows // 20, size=rows)
        level, slope = random.multivariate_normal([1, 2], [[1, 0.2], [0.2, 0.3]], rows // 20).T
        return np.column_stack([x, group]), level[group] + slope[group] * x + noise
    x, y = linear(rows, 10)
    hidden = random.normal(size=rows)
    x[:, 7] += x[:, 8] + x[:, 9] + hidden
    return x, y + hidden


def _table(rows: int, kind: str) -> pl.DataFrame:
    x, y = _rows(rows, kind)
    return pl.DataFrame({f"x{k}": column for k, column in enumerate(x.T, 1)} | {"y": y})


def unbend_lm(rows: int, kind: str):
    from unbend import lm

    table = _table(rows, kind)
    return timed(
        lambda: lm(table, _FORMULAS[kind]).coefficients,
        lambda terms: [term.estimate for term in terms] + [term.std_error for term in terms],
    )


def r(rows: int, kind: str):
    return in_r(kind, *_rows(rows, kind))


def pyfixest(rows: int, kind: str):
    from pyfixest import feols

    table = _table(rows, kind).to_pandas()
    names = ["Intercept", *(f"x{k}" for k in range(1, 9))]
    return timed(
        lambda: feols(_FORMULAS[kind], table, vcov="iid"),
        lambda fit: [*fit.coef()[names], *fit.se()[names]],
    )
