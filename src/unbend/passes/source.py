"""The one map-and-merge path. Memory, files and Dask differ only in where partitions come from."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from functools import partial, reduce
from typing import TypeVar

from unbend.passes.blocks import Block, Mask
from unbend.passes.threads import ordered_map

Summary = TypeVar("Summary")
Names = Sequence[str] | None  # The columns that a pass needs; None for all.

# Enough rows to hide Python's cost per call, and few enough for a block's matrix to stay in cache.
BLOCK_ROWS = 8192
_PARTITION_ROWS = 4 * BLOCK_ROWS


def summarize_partition(
    partition: Block,
    summarize: Callable[[Block], Summary],
    merge: Callable[[Summary, Summary], Summary],
) -> Summary:
    if len(partition) <= BLOCK_ROWS:
        return summarize(partition)
    starts = range(0, len(partition), BLOCK_ROWS)
    return reduce(merge, (summarize(partition.take(slice(i, i + BLOCK_ROWS))) for i in starts))


class Source(ABC):
    """The rows of a table, which can be passed over any number of times."""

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
        summaries = ordered_map(
            lambda load: summarize_partition(load(), summarize, merge), self.partitions(names)
        )
        return reduce(merge, summaries)

    def where(self, keep: Callable[[Block], Mask], needs: Sequence[str]) -> "Source":
        """The rows that `keep` marks, judged on the columns `needs`. Positions are unchanged."""
        return _Filtered(self, keep, needs)


class MemorySource(Source):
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


class _Filtered(Source):
    def __init__(self, whole: Source, keep: Callable[[Block], Mask], needs: Sequence[str]) -> None:
        self._whole, self._keep, self._needs = whole, keep, needs

    @property
    def rows(self) -> int:
        return self._whole.rows

    def _with_needs(self, names: Names) -> Names:
        return None if names is None else list(dict.fromkeys([*names, *self._needs]))

    def partitions(self, names: Names = None) -> Iterator[Callable[[], Block]]:
        def kept(load: Callable[[], Block]) -> Block:
            block = load()
            return block.where(self._keep(block))

        return (partial(kept, load) for load in self._whole.partitions(self._with_needs(names)))

    def map_merge(
        self,
        summarize: Callable[[Block], Summary],
        merge: Callable[[Summary, Summary], Summary],
        names: Names = None,
    ) -> Summary:
        keep = self._keep  # Not `self`: this function may be sent to another machine.
        return self._whole.map_merge(
            lambda block: summarize(block.where(keep(block))), merge, self._with_needs(names)
        )
