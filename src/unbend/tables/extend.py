"""Every input row, with its cells intact, plus new columns."""

import os
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import polars as pl
from numpy.typing import NDArray

from unbend.errors import UnbendError
from unbend.passes.blocks import Block, Labels
from unbend.passes.source import Names
from unbend.tables.table import Table
from unbend.tables.write import atomic_path

NewColumns = Mapping[str, NDArray[Any] | Labels]


def extend(
    table: Table,
    compute: Callable[[Block], NewColumns],
    names: Names = None,
    *,
    output: str | os.PathLike[str] | None = None,
    protect: Sequence[Path] = (),
    clash_advice: str = "Choose another name.",
) -> Any:
    """Add the columns that `compute` makes from each block of the columns `names`.

    With no `output`, returns the caller's kind of table (polars, for a file). Otherwise writes
    that file, or CSV to standard output for "-". NaN is written as an empty cell. Text is an
    array of strings or, faster, `Labels`. `compute` may run on any thread.
    """
    parts = []
    for load in table.source.partitions(names):
        new = compute(load())
        parts.append(
            pl.DataFrame(
                [
                    pl.Series(k, [v.levels[c] if c >= 0 else None for c in v.codes], pl.String)
                    if isinstance(v, Labels)
                    else pl.Series(k, v, nan_to_null=True)
                    for k, v in new.items()
                ]
            )
        )
    added = pl.concat(parts)
    for name in added.columns:
        if name in table.columns:
            raise UnbendError(f'{table.name} already has a column "{name}". {clash_advice}')
    assert table.cells
    whole = pl.concat(table.cells(True)).hstack(added)
    if output is None:
        return whole
    if output == "-":
        sys.stdout.write(whole.write_csv())
        return None
    with atomic_path(output, [*table.paths, *protect]) as draft:
        whole.write_csv(draft)
    return None
