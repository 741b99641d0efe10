"""The one map-and-merge path. Memory, files and Dask differ only in where partitions come from."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from copy import copy
from functools import partial, reduce
from itertools import accumulate
from typing import Any, TypeVar

from unbend.passes.blocks import Block, Mask
from unbend.passes.progress import progress
from unbend.passes.threads import ordered_map, stop_if_abandoned

Summary = TypeVar("Summary")
Summarize = Callable[[Block], Summary]
Merge = Callable[[Summary, Summary], Summary]
Names = Sequence[str] | None  # The columns that a pass needs; None for all.
Loaders = Iterator[Callable[[], Block]]
Change = Callable[[Block], Block]
Piece = Any  # Says where some rows are. It may be sent to another machine, so it holds none.

# Each NumPy call must take back Python's lock, so in shorter blocks threads wait for each other.
BLOCK_ROWS = 32_768


def summarize_partition(
    partition: Block, summarize: Summarize[Summary], merge: Merge[Summary], rows: int
) -> Summary:
    """In blocks of so many rows."""

    def of_block(start: int) -> Summary:
        stop_if_abandoned()
        return summarize(partition.take(slice(start, start + rows)))

    if len(partition) <= rows:
        return summarize(partition)
    return reduce(merge, map(of_block, range(0, len(partition), rows)))


class Workers:
    """Who loads and summarizes pieces: this process's threads, unless a subclass says otherwise."""

    def map_merge(
        self,
        work: Callable[[int, Piece], Summary],
        pieces: Sequence[Piece],
        merge: Merge[Summary],
        label: str = "Passing over rows",
    ) -> Summary:
        """Merge `work(index, piece)` of one or more pieces, in order."""
        with (
            progress(len(pieces), label) as advance,
            closing(ordered_map(lambda pair: work(*pair), enumerate(pieces))) as summaries,
        ):
            total = next(summaries)
            for summary in summaries:
                advance(1)
                total = merge(total, summary)
        return total

    def fetch(self, piece: Piece) -> Piece:
        """The piece as `work` would receive it, in this process."""
        return piece


class Source(ABC):
    """The rows of a table, which can be passed over any number of times."""

    rows: int  # Positions run from 0 up to this.
    local = False  # Whether a pass is nothing but a loop over `partitions`, in this process.
    block_rows = BLOCK_ROWS

    @abstractmethod
    def partitions(self, names: Names = None) -> Loaders:
        """In order, a loader for each run of rows; at least one, even with no rows."""

    def map_merge(
        self, summarize: Summarize[Summary], merge: Merge[Summary], names: Names = None
    ) -> Summary:
        """Summarize each block and merge the summaries in row order.

        `summarize` may run on any thread or machine and may be given an empty block. It must be
        pure, must not refer to the table, and must return something of bounded size.
        """
        return Workers().map_merge(
            lambda _, load: summarize_partition(load(), summarize, merge, self.block_rows),
            list(self.partitions(names)),
            merge,
        )

    def where(self, keep: Callable[[Block], Mask], needs: Sequence[str]) -> "Source":
        """The rows that `keep` marks, judged on the columns `needs`. Positions are unchanged."""
        return self.mapped(lambda block: block.where(keep(block)), needs)

    def mapped(
        self, change: Change, needs: Sequence[str] = (), adds: Sequence[str] = ()
    ) -> "Source":
        """Each block as `change` leaves it, which must treat every row by itself.

        A change that only `adds` columns is skipped in the passes that ask for none of them.
        """
        return _Mapped(self, change, needs, adds)

    def in_blocks_of(self, rows: int) -> "Source":
        """The same rows in shorter blocks, for a wide design."""
        shortened = copy(self)
        shortened.block_rows = min(rows, self.block_rows)
        shortened.local = False  # So that a later change is given short blocks too.
        return shortened


class MemorySource(Source):
    local = True

    def __init__(self, block: Block) -> None:
        self.block = block
        self.rows = len(block)

    def partitions(self, names: Names = None) -> Loaders:
        block = self.block.select(names)
        if self.rows <= BLOCK_ROWS:
            yield lambda: block
            return
        for start in range(0, self.rows, BLOCK_ROWS):
            yield partial(block.take, slice(start, start + BLOCK_ROWS))


class PiecedSource(Source):
    """Parts of files, or Dask's partitions, which are loaded where they are needed.

    `load(piece, first_position, names)` gives a piece's rows; `sizes` says how many each has.
    """

    def __init__(
        self,
        pieces: Sequence[Piece],
        sizes: Sequence[int],
        load: Callable[[Piece, int, Names], Block],
        workers: Workers,
    ) -> None:
        self._pieces = pieces
        self._load = load
        self._workers = workers
        *self._starts, self.rows = accumulate(sizes, initial=0)

    def partitions(self, names: Names = None) -> Loaders:
        def load(piece: Piece, start: int) -> Block:
            return self._load(self._workers.fetch(piece), start, names)

        return map(partial(partial, load), self._pieces, self._starts)

    def map_merge(
        self, summarize: Summarize[Summary], merge: Merge[Summary], names: Names = None
    ) -> Summary:
        # `work` may be sent to another machine, so it must not refer to `self`.
        load = self._load
        starts = self._starts
        rows = self.block_rows

        def work(index: int, piece: Piece) -> Summary:
            return summarize_partition(load(piece, starts[index], names), summarize, merge, rows)

        return self._workers.map_merge(work, self._pieces, merge)


class _Mapped(Source):
    def __init__(self, whole: Source, change: Change, needs: Sequence[str], adds: Sequence[str]):
        self._whole = whole
        self._change = change
        self._needs = needs
        self._adds = adds
        self.rows = whole.rows
        self.local = whole.local
        self.block_rows = whole.block_rows

    def _plan(self, names: Names) -> tuple[Change, Names]:
        """What to do to each block of the whole, and the columns to read of it."""
        if names is None:
            return self._change, None
        if self._adds and set(self._adds).isdisjoint(names):
            return lambda block: block, names
        read = dict.fromkeys([*names, *self._needs])
        return self._change, [name for name in read if name not in self._adds]

    def partitions(self, names: Names = None) -> Loaders:
        change, read = self._plan(names)
        return (partial(lambda load: change(load()), each) for each in self._whole.partitions(read))

    def map_merge(
        self, summarize: Summarize[Summary], merge: Merge[Summary], names: Names = None
    ) -> Summary:
        if self.local:  # Filtering whole partitions leaves full blocks, and so fewer of them.
            return super().map_merge(summarize, merge, names)
        change, read = self._plan(names)
        whole = self._whole.in_blocks_of(self.block_rows)
        return whole.map_merge(lambda block: summarize(change(block)), merge, read)
