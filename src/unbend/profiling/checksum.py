"""Checksums by which a reader can tell that they have the same data."""

import hashlib
from collections.abc import Sequence
from operator import xor
from pathlib import Path

import numpy as np

from unbend.passes.blocks import Block
from unbend.passes.hashing import row_keys, scramble
from unbend.tables.table import Table


def files_checksum(paths: Sequence[Path], read_at: float) -> str | None:
    """SHA-256 of the files' bytes in turn; None unless all are as they were when read."""
    if not paths or not all(path.is_file() and path.stat().st_mtime <= read_at for path in paths):
        return None
    digest = hashlib.sha256()
    for path in paths:
        with path.open("rb") as file:
            hashlib.file_digest(file, lambda: digest)
    return digest.hexdigest()


def values_checksum(table: Table) -> str:
    """Of every cleaned value and its place, however the table was stored or split up."""
    names = list(table.columns)

    def summarize(block: Block) -> int:
        places = scramble(block.positions.astype(np.uint64), seed=2)
        return int(np.bitwise_xor.reduce(scramble(row_keys(block, names) ^ places)))

    return f"{table.source.map_merge(summarize, xor):016x}"
