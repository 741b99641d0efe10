"""The one map-and-merge path. Memory, files and Dask differ only in where partitions come from."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from functools import partial, reduce
from typing import TypeVar

from unbend.passes.blocks import Block, Mask
from unbend.passes.progress import progress
from unbend.passes.threads import ordered_map, stop_if_abandoned

Summary = TypeVar("Summary")
Names = Sequence[str] | None  # The columns that a pass needs; None for all.

# Enough rows to hide Python's cost per call, and few enough for a block's matrix to stay in cache.
BLOCK_ROWS = 8192
_PARTITION_ROWS = 4 * BLOCK_ROWS


def summarize_partition(
    partition: Block,
    summarize: Callable[[Block], Summary],
    merge: Callable[[Summary, Summary], Summary],
    rows: int = BLOCK_ROWS,
) -> Summary:
    if len(partition) <= rows:
        return summarize(partition)
    return reduce(merge, map(summarize, _blocks(partition, rows)))


def _blocks(partition: Block, rows: int) -> Iterator[Block]:
    for start in range(0, len(partition), rows):
        stop_if_abandoned()
        yield partition.take(slice(start, start + rows))


class Source(ABC):
    """The rows of a table, which can be passed over any number of times."""

    local = False  # Whether a pass is nothing but a loop over `partitions`, in this process.

    @property
    @abstractmethod
    def rows(self) -> int:
        """Positions run from 0 up to this."""

    @abstractmethod
    def partitions(self, names: Names = None) -> Iterator[Callable[[], Block]]:
        """In order, a loader for each run of rows; at least one, even with no rows."""

    def map_merge(
        self,
        summarize: Callable[[Block], Summary],
        merge: Callable[[Summary, Summary], Summary],
        names: Names = None,
    ) -> Summary:
        """Summarize each block and merge the summaries in row order.

        `summarize` may run on any thread or machine and may be given an empty block. It must be
        pure, must not refer to the table, and must return something of bounded size.
        """

        def work(load: Callable[[], Block]) -> tuple[int, Summary]:
            partition = load()
            return len(partition), summarize_partition(partition, summarize, merge)

        with (
            progress(self.rows) as advance,
            closing(ordered_map(work, self.partitions(names))) as done,
        ):
            rows, total = next(done)
            advance(rows)
            for rows, summary in done:
                total = merge(total, summary)
                advance(rows)
        return total

    def where(self, keep: Callable[[Block], Mask], needs: Sequence[str]) -> "Source":
        """The rows that `keep` marks, judged on the columns `needs`. Positions are unchanged."""
        return self.mapped(lambda block: block.where(keep(block)), needs)

    def mapped(self, change: Callable[[Block], Block], needs: Sequence[str] = ()) -> "Source":
        """Each block as `change` leaves it, which must treat every row by itself."""
        return _Mapped(self, change, needs)

    def in_blocks_of(self, rows: int) -> "Source":
        """The same rows in shorter blocks, for a wide design."""
        return _Shortened(self, rows)


class MemorySource(Source):
    local = True

    def __init__(self, block: Block) -> None:
        self.block = block

    @property
    def rows(self) -> int:
        return len(self.block)

    def partitions(self, names: Names = None) -> Iterator[Callable[[], Block]]:
        block = self.block.select(names)
        if len(block) <= _PARTITION_ROWS:
            yield lambda: block
            return
        for start in range(0, len(block), _PARTITION_ROWS):
            yield partial(block.take, slice(start, start + _PARTITION_ROWS))


class _Mapped(Source):
    def __init__(self, whole: Source, change: Callable[[Block], Block], needs: Sequence[str]):
        self._whole = whole
        self._change = change
        self._needs = needs
        self.local = whole.local

    @property
    def rows(self) -> int:
        return self._whole.rows

    def _with_needs(self, names: Names) -> Names:
        return None if names is None else list(dict.fromkeys([*names, *self._needs]))

    def partitions(self, names: Names = None) -> Iterator[Callable[[], Block]]:
        def changed(load: Callable[[], Block]) -> Block:
            return self._change(load())

        return (partial(changed, load) for load in self._whole.partitions(self._with_needs(names)))

    def map_merge(
        self,
        summarize: Callable[[Block], Summary],
        merge: Callable[[Summary, Summary], Summary],
        names: Names = None,
    ) -> Summary:
        if self.local:  # Filtering whole partitions leaves full blocks, and so fewer of them.
            return super().map_merge(summarize, merge, names)
        change = self._change  # Not `self`: this function may be sent to another machine.
        return self._whole.map_merge(
            lambda block: summarize(change(block)), merge, self._with_needs(names)
        )


class _Shortened(Source):
    def __init__(self, whole: Source, block_rows: int) -> None:
        self._whole = whole
        self._block_rows = block_rows

    @property
    def rows(self) -> int:
        return self._whole.rows

    def partitions(self, names: Names = None) -> Iterator[Callable[[], Block]]:
        return self._whole.partitions(names)

    def map_merge(
        self,
        summarize: Callable[[Block], Summary],
        merge: Callable[[Summary, Summary], Summary],
        names: Names = None,
    ) -> Summary:
        shorter = partial(
            summarize_partition, summarize=summarize, merge=merge, rows=self._block_rows
        )
        return self._whole.map_merge(shorter, merge, names)
