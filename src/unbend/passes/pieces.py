"""A table in pieces that are loaded where they are needed: parts of files, or Dask's partitions."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from functools import partial, reduce
from itertools import accumulate
from typing import Any

from unbend.passes.blocks import Block
from unbend.passes.progress import progress
from unbend.passes.source import Names, Source, Summary, summarize_partition
from unbend.passes.threads import ordered_map

Piece = Any  # Says where some rows are. It may be sent to another machine, so it holds none.


class Workers:
    """Who loads and summarizes pieces: this process's threads, unless a subclass says otherwise."""

    def map_merge(
        self,
        work: Callable[[int, Piece], Summary],
        pieces: Sequence[Piece],
        merge: Callable[[Summary, Summary], Summary],
        label: str = "Passing over rows",
    ) -> Summary:
        """Merge `work(index, piece)` of one or more pieces, in order."""
        with (
            progress(len(pieces), label) as advance,
            closing(ordered_map(lambda pair: work(*pair), enumerate(pieces))) as summaries,
        ):

            def add(total: Summary, summary: Summary) -> Summary:
                advance(1)
                return merge(total, summary)

            return reduce(add, summaries)

    def fetch(self, piece: Piece) -> Piece:
        """The piece as `work` would receive it, in this process."""
        return piece


class PiecedSource(Source):
    """`load(piece, first_position, names)` gives a piece's rows; `sizes` says how many each has."""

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
        self._starts = [0, *accumulate(sizes)]

    @property
    def rows(self) -> int:
        return self._starts[-1]

    def partitions(self, names: Names = None) -> Iterator[Callable[[], Block]]:
        def load(piece: Piece, start: int) -> Block:
            return self._load(self._workers.fetch(piece), start, names)

        return map(partial(partial, load), self._pieces, self._starts)

    def map_merge(
        self,
        summarize: Callable[[Block], Summary],
        merge: Callable[[Summary, Summary], Summary],
        names: Names = None,
    ) -> Summary:
        load, starts = self._load, self._starts  # Not `self`: `work` may travel.

        def work(index: int, piece: Piece) -> Summary:
            return summarize_partition(load(piece, starts[index], names), summarize, merge)

        return self._workers.map_merge(work, self._pieces, merge)
