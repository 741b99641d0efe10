"""Converted columns, kept so that a file is parsed once: in memory at first, then on disk."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate
from threading import Lock

import msgspec
import numpy as np

from unbend.passes.blocks import Block, Floats, Labels, concatenate
from unbend.passes.source import BLOCK_ROWS, MemorySource, Names, Source
from unbend.tables.scratch import Scratch

MEMORY_BYTES = 170 * 2**20
_JOINED_BYTES = 32 * 2**20  # A table this small is copied once more, into whole columns.
_PARTITION_CELLS = 2**22
_LEVEL_BYTES = 70


@dataclass(frozen=True)
class _Spilled:
    start: int
    levels: tuple[int, int] | None  # Where a category's levels are, and their size.


class Store:
    def __init__(self) -> None:
        self._columns: dict[tuple[int, str], Floats | Labels | _Spilled] = {}
        self._scratch, self._lock, self._bytes = Scratch(in_memory=1), Lock(), 0

    def put(self, piece: int, name: str, values: Floats | Labels) -> None:
        levels = values.levels if isinstance(values, Labels) else None
        with self._lock:
            self._bytes += 8 * len(values) + _LEVEL_BYTES * len(levels or ())
            fits = self._bytes <= MEMORY_BYTES
        if fits:
            self._columns[piece, name] = values
            return
        array = np.ascontiguousarray(values.codes if isinstance(values, Labels) else values)
        start, where = self._scratch.append(array.view(np.uint8)), None
        if levels is not None:
            packed = msgspec.msgpack.encode(levels)
            where = self._scratch.append(packed), len(packed)
        self._columns[piece, name] = _Spilled(start, where)

    def get(self, piece: int, name: str, rows: slice) -> Floats | Labels:
        kept = self._columns[piece, name]
        if not isinstance(kept, _Spilled):
            return kept[rows]
        data = self._scratch.read(kept.start + 8 * rows.start, 8 * (rows.stop - rows.start))
        if kept.levels is None:
            return np.frombuffer(data, np.float64)
        levels = msgspec.msgpack.decode(self._scratch.read(*kept.levels), type=tuple[str, ...])
        return Labels(np.frombuffer(data, np.int64), levels)

    def source(self, names: Sequence[str], sizes: Sequence[int]) -> Source:
        stored = _StoredSource(self, names, sizes)
        if self._bytes <= min(_JOINED_BYTES, MEMORY_BYTES):
            return MemorySource(stored.load(0, stored.rows, None))
        return stored


class _StoredSource(Source):
    """Blocks begin at the same rows as in memory, whatever the pieces were, so sums agree."""

    local = True

    def __init__(self, store: Store, names: Sequence[str], sizes: Sequence[int]) -> None:
        self._store, self._names, self._starts = store, names, [0, *accumulate(sizes)]

    @property
    def rows(self) -> int:
        return self._starts[-1]

    def partitions(self, names: Names = None) -> Iterator[Callable[[], Block]]:
        step = 4 * BLOCK_ROWS
        while step * len(self._names if names is None else names) > _PARTITION_CELLS and step > 512:
            step //= 2
        for start in range(0, max(self.rows, 1), step):
            yield partial(self.load, start, min(start + step, self.rows), names)

    def load(self, start: int, stop: int, names: Names) -> Block:
        starts, blocks = self._starts, []
        first = min(bisect_right(starts, start), len(starts) - 1) - 1
        for piece in range(first, max(bisect_left(starts, stop), first + 1)):
            low, high = max(start, starts[piece]), min(stop, starts[piece + 1])
            rows = slice(low - starts[piece], high - starts[piece])
            wanted = self._names if names is None else names
            columns = {name: self._store.get(piece, name, rows) for name in wanted}
            blocks.append(Block(columns, np.arange(low, high)))
        return concatenate(blocks)
