"""The sizes of a run, and the files that it reads, each made once."""

import sys
from dataclasses import dataclass
from pathlib import Path

from benchmarks.speed.measure import call

UNBEND = sys.executable, "-m", "unbend"
CAP = 1_000_000_000  # Bytes of heap and stacks (RLIMIT_DATA), for tables larger than memory.
_LEAST_ROWS = 1000


@dataclass(frozen=True)
class Inputs:
    scale: float
    folder: Path
    tables: Path | None = None  # A folder of real ones; see benchmarks/folder.py.

    def rows(self, at_full_scale: int) -> int:
        return max(round(at_full_scale * self.scale), _LEAST_ROWS)

    def csv(self, rows: int) -> Path:
        return self._made("data.write_csv", f"{rows}.csv", rows)

    def parquet(self, rows: int) -> Path:
        return self._made("data.write_parquet_folder", str(rows), rows)

    def messy(self, kind: str, rows: int) -> Path:
        return self._made(f"messy.{kind}", f"{kind}.csv", rows)

    def _made(self, writer: str, name: str, rows: int) -> Path:
        if not (path := self.folder / name).exists():
            call(writer, path, rows)
        return path
