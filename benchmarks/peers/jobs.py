"""What a peer is given, and what it gives back."""

from dataclasses import dataclass

import numpy as np
import polars as pl


@dataclass(frozen=True)
class Job:
    """Complete rows. Every other column of `train` predicts `target`, which `test` may lack."""

    train: pl.DataFrame
    test: pl.DataFrame
    target: str

    def plain(self) -> tuple[pl.DataFrame, pl.DataFrame]:
        """Both tables as every peer can take them: `x0`, `x1`, ... and, in training, `y`.

        Constant columns are left out, levels become `L0`, `L1`, ..., and an unseen level becomes
        the commonest, so that no peer fails for want of cleaning.
        """
        columns = []
        for column in self.train.drop(self.target):
            if column.n_unique() < 2:
                continue
            cells = pl.col(column.name)
            if column.dtype.is_numeric() or column.dtype.is_temporal():
                cells = cells.to_physical().cast(pl.Float64)
            else:
                counts = column.cast(pl.String).rename("level").value_counts()
                levels = counts.sort("count", "level", descending=[True, False])["level"]
                codes = {level: f"L{rank}" for rank, level in enumerate(levels)}
                cells = cells.cast(pl.String).replace_strict(codes, default="L0")
            columns.append(cells.alias(f"x{len(columns)}"))
        y = pl.col(self.target).cast(pl.Float64).alias("y")
        return self.train.select(*columns, y), self.test.select(columns)


@dataclass(frozen=True)
class Outcome:
    predictions: np.ndarray  # For the test rows; all NaN if the fit failed.
    seconds: float  # Of the fit alone, with the data in memory and the packages loaded.
    failure: str | None = None

    @classmethod
    def failed(cls, job: Job, message: str) -> "Outcome":
        return cls(np.full(len(job.test), np.nan), np.nan, message)
