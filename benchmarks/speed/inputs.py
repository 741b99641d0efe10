"""The sizes of a run, and the files that it reads, each made once."""

import sys
from dataclasses import dataclass
from pathlib import Path

from benchmarks.speed.measure import call

UNBEND = sys.executable, "-m", "unbend"
# Bytes of heap for work on tables larger than memory. The system counts address space that is
# reserved but never touched, about 0.4 GB, so the resident peak is judged separately.
CAP = 1_500_000_000
_LEAST_ROWS = 1000


@dataclass(frozen=True)
class Inputs:
    scale: float
    folder: Path

    def rows(self, at_full_scale: int) -> int:
        return max(round(at_full_scale * self.scale), _LEAST_ROWS)

    def csv(self, rows: int) -> Path:
        return self._made("data.write_csv", f"{rows}.csv", rows)

    def parquet(self, rows: int) -> Path:
        return self._made("data.write_parquet_folder", str(rows), rows)

    def _made(self, writer: str, name: str, rows: int) -> Path:
        if not (path := self.folder / name).exists():
            call(writer, path, rows)
        return path
