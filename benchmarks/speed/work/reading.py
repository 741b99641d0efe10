"""Reading files. Each column is summed, so a reader that puts work off is still charged for it."""

from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.speed.work import timed


def unbend_sums(path: str):
    from unbend.passes.threads import computing
    from unbend.tables.open import open_table

    def work():
        with computing():
            table = open_table(path, {})
            names = [name for name in table.columns if name != "extra"]
            return table.source.map_merge(
                lambda block: np.array([block.numbers(name).sum() for name in names]), np.add
            )

    return timed(work, list)


def polars_sums(path: str):
    return timed(lambda: pl.read_csv(path).sum().row(0), list)


def normal_equations(folder: str):
    """Least squares for well-conditioned columns with the target last, with no checks at all."""

    def work():
        total = 0
        for path in sorted(Path(folder).iterdir()):
            part = pl.read_parquet(path).select(pl.lit(1.0), pl.all()).to_numpy()
            total = total + part.T @ part
        inverse = np.linalg.inv(total[:-1, :-1])
        estimates = inverse @ total[:-1, -1]
        variance = (total[-1, -1] - estimates @ total[:-1, -1]) / (total[0, 0] - len(estimates))
        return np.r_[estimates, np.sqrt(variance * inverse.diagonal())]

    return timed(work, list)
