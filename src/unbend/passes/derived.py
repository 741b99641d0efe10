"""Sources made from another: with a further column, or with only some rows, numbered afresh."""

from collections.abc import Callable, Sequence
from operator import add

import numpy as np

from unbend.errors import UnbendError
from unbend.passes.blocks import Block, Floats, Ints, Labels, Mask
from unbend.passes.hashing import row_keys
from unbend.passes.source import Source
from unbend.record import Record

_RUN = 4096  # Rows between running counts; a multiple of 8.


def with_column(
    source: Source, name: str, make: Callable[[Block], Floats | Labels], needs: Sequence[str]
) -> Source:
    """The column is made, from the columns `needs`, only in the passes that ask for it."""
    return source.mapped(
        lambda block: Block({**block.columns, name: make(block)}, block.positions), needs, [name]
    )


def in_steady_order(source: Source, names: Sequence[str]) -> Source:
    """For work that goes by position: after a shuffle, Dask may reorder the rows at each pass."""

    def marks(block: Block) -> np.ndarray:
        return row_keys(block, names).astype(np.uint8)

    def check(block: Block) -> Block:
        if (marks(block) != first[block.positions]).any():
            raise UnbendError(
                "The Dask dataframe gives its rows in a new order each time, as after a shuffle,"
                " and --where and lags need one order. Call .persist() on it first."
            )
        return block

    first = np.concatenate(source.map_merge(lambda block: [marks(block)], add, names))
    return source.mapped(check, names)


class Subset(Record):
    """Some of a table's rows. At one bit for each row, it can travel with a pass."""

    bits: np.ndarray
    before: Ints  # How many are kept before each run of rows, and then in all.

    @classmethod
    def of(cls, source: Source, keep: Callable[[Block], Mask], needs: Sequence[str]) -> "Subset":
        parts = source.map_merge(lambda block: [keep(block)], add, needs)
        marks = np.concatenate([*parts, np.zeros(-source.rows % _RUN, dtype=bool)])
        counts = np.count_nonzero(marks.reshape(-1, _RUN), axis=1)
        return cls(np.packbits(marks), np.append(0, np.cumsum(counts)))

    def __len__(self) -> int:
        return int(self.before[-1])

    def mask(self, start: int, stop: int) -> Mask:
        marks = np.unpackbits(self.bits[start // 8 : stop // 8 + 1]).view(bool)
        return marks[start % 8 :][: stop - start]

    def position(self, place: int) -> int:
        """Where the kept row with this number stands in the whole table."""
        run = int(np.searchsorted(self.before, place, side="right")) - 1
        kept = np.flatnonzero(self.mask(run * _RUN, (run + 1) * _RUN))
        return run * _RUN + int(kept[place - self.before[run]])

    def rows_of(self, source: Source) -> Source:
        """Numbered from 0, so that folds and samples are those of a table of these rows alone."""
        kept = source.mapped(self._renumber)
        kept.rows = len(self)
        return kept

    def _renumber(self, block: Block) -> Block:
        if not len(block):
            return block
        start = int(block.positions[0])
        first = self.before[start // _RUN] + self.mask(start - start % _RUN, start).sum()
        kept = block.where(self.mask(start, start + len(block)))
        return Block(kept.columns, np.arange(first, first + len(kept)))
