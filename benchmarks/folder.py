"""A folder of one's own tables: NAME.csv or NAME.parquet, listed in `index.tsv`.

The index has the columns `table`, `set` and `target`.
"""

import csv
from collections.abc import Iterator
from pathlib import Path


def listed(folder: Path, which: str) -> Iterator[tuple[Path, str]]:
    """Each file of the set, and its target."""
    with (folder / "index.tsv").open(encoding="utf-8") as index:
        for row in csv.DictReader(index, delimiter="\t"):
            if row["set"] == which:
                text = folder.resolve() / f"{row['table']}.csv"
                yield text if text.exists() else text.with_suffix(".parquet"), row["target"]


def read(path: Path):
    import polars as pl  # The speed benchmark's own process must stay small.

    if path.suffix == ".parquet":
        return pl.read_parquet(path)
    return pl.read_csv(path, infer_schema_length=None, try_parse_dates=True)
