"""Converted columns, kept so that a file is parsed once: in memory at first, then on disk."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import accumulate
from threading import Lock
from typing import Any

import msgspec
import numpy as np

from unbend.passes.blocks import Block, Floats, Labels, concatenate
from unbend.passes.source import BLOCK_ROWS, MemorySource, Names, Source
from unbend.tables.scratch import Scratch
from unbend.ulimit import is_capped

MEMORY_BYTES = 170 * 2**20
_JOINED_BYTES = 32 * 2**20  # A table this small is copied once more, into whole columns.
_PARTITION_CELLS = 2**22
_LEVEL_BYTES = 70


class Store(Source):
    """Blocks begin at the same rows as in memory, whatever the pieces were, so sums agree."""

    local = True

    def __init__(self, names: Sequence[str], pieces: int) -> None:
        self._names = names
        self._is_whole = pieces == 1  # Then it was in memory already, and is never spilled.
        # By piece and name, a function that gives a slice of the column.
        self._columns: dict[tuple[int, str], Callable[[slice], Floats | Labels]] = {}
        self._scratch = Scratch(in_memory=1)
        self._lock = Lock()
        self._bytes = 0
        self._room = min(MEMORY_BYTES, _JOINED_BYTES) if is_capped() else MEMORY_BYTES

    def put(self, piece: int, name: str, values: Floats | Labels) -> None:
        with self._lock:
            self._bytes += 8 * len(values) + _LEVEL_BYTES * len(getattr(values, "levels", ()))
            fits = self._is_whole or self._bytes <= self._room
        self._columns[piece, name] = values.__getitem__ if fits else _spill(self._scratch, values)

    def finish(self, sizes: Sequence[int]) -> Source:
        """`sizes` has each piece's rows."""
        self._starts = [0, *accumulate(sizes)]
        self.rows = self._starts[-1]
        if self._is_whole or self._bytes <= min(_JOINED_BYTES, self._room):
            return MemorySource(self._load(0, self.rows, self._names))
        return self

    def partitions(self, names: Names = None) -> Iterator[Callable[[], Block]]:
        names = self._names if names is None else names
        step = BLOCK_ROWS
        while step * len(names) > _PARTITION_CELLS and step > 512:
            step //= 2
        for start in range(0, max(self.rows, 1), step):
            yield partial(self._load, start, min(start + step, self.rows), names)

    def _load(self, start: int, stop: int, names: Sequence[str]) -> Block:
        starts = self._starts
        first = bisect_right(starts, start, hi=len(starts) - 1) - 1
        blocks = []
        for piece in range(first, bisect_left(starts, stop, first + 1)):
            low = max(start, starts[piece])
            high = min(stop, starts[piece + 1])
            rows = slice(low - starts[piece], high - starts[piece])
            columns = {name: self._columns[piece, name](rows) for name in names}
            blocks.append(Block(columns, np.arange(low, high)))
        return concatenate(blocks)


def _spill(scratch: Scratch, values: Floats | Labels) -> Callable[[slice], Floats | Labels]:
    """Write the column out. The function that reads it back holds none of its values."""
    array = np.ascontiguousarray(values.codes if isinstance(values, Labels) else values)
    kind = array.dtype
    start = scratch.append(array.view(np.uint8))
    levels = msgspec.msgpack.encode(values.levels) if isinstance(values, Labels) else b""
    levels_at = scratch.append(levels), len(levels)

    def read(rows: slice) -> Floats | Labels:
        data = scratch.read(start + 8 * rows.start, 8 * (rows.stop - rows.start))
        found: Any = np.frombuffer(data, kind)
        if kind == np.float64:
            return found
        return Labels(found, tuple(msgspec.msgpack.decode(scratch.read(*levels_at))))

    return read
