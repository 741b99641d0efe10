"""Which rows are held out together, and which rows may train for them."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from unbend.errors import UnbendError
from unbend.options import FoldOptions
from unbend.passes.blocks import Block, Floats, Ints, Labels
from unbend.passes.hashing import Keys, row_keys, scramble
from unbend.passes.sample import draw_sample
from unbend.passes.source import Source

MOST_FOLDS = 1000  # Each fold costs a refit.
_MOST_BALANCED_GROUPS = 10_000  # With more groups, chance balances the folds well enough.
_TIME_SAMPLE = 200_000


@dataclass(frozen=True)
class Folds(ABC):
    """Rows get a number in range(count). A fold can be empty where rows were left out."""

    count: int

    @abstractmethod
    def assign(self, block: Block) -> Ints: ...

    @property
    def needs(self) -> tuple[str, ...]:
        """The columns that `assign` reads."""
        return ()

    @property
    def tested(self) -> range:
        return range(self.count)

    def training(self, tested: int) -> list[int]:
        return [k for k in range(self.count) if k != tested]

    def usable(self, sizes: Ints) -> list[int]:
        """Given each fold's rows, the folds that have some to test and some to learn from."""
        return [k for k in self.tested if sizes[k] and sizes[self.training(k)].any()]

    def rows_in(self, source: Source, members: Sequence[int]) -> Source:
        """The rows of `source` that fall in these folds."""
        wanted = np.isin(np.arange(self.count), members)
        return source.where(lambda block: wanted[self.assign(block)], self.needs)


@dataclass(frozen=True)
class Shuffled(Folds):
    """Each run of `count` rows is dealt at random, one row to each fold."""

    seed: int

    def assign(self, block: Block) -> Ints:
        deal = _deal(self.count, self.seed)
        return deal[block.positions % len(deal)]


@lru_cache(maxsize=32)
def _deal(count: int, seed: int) -> Ints:
    runs = max(20_011 // count, 1)
    keys = scramble(np.arange(runs * count, dtype=np.uint64), seed + 2)
    return keys.reshape(runs, count).argsort(axis=1).ravel()


@dataclass(frozen=True)
class Grouped(Folds):
    """Rows that agree on `columns` stay together."""

    columns: tuple[str, ...]
    seed: int
    # Sorted keys, and the fold of each; None when groups go to folds by their hash.
    dealt: tuple[Keys, Ints] | None = None

    @property
    def needs(self) -> tuple[str, ...]:
        return self.columns

    def assign(self, block: Block) -> Ints:
        keys = row_keys(block, self.columns)
        if self.dealt is None:
            return (scramble(keys, self.seed) % np.uint64(self.count)).astype(int)
        known, folds = self.dealt
        return folds[np.searchsorted(known, keys)]


@dataclass(frozen=True)
class Forward(Folds):
    """Consecutive periods; each but the first is predicted from those before it."""

    column: str
    starts: Floats  # Of every period but the first.

    @property
    def needs(self) -> tuple[str, ...]:
        return (self.column,)

    def assign(self, block: Block) -> Ints:
        times = block.numbers(self.column)
        if np.isnan(times).any():
            raise UnbendError(
                f'--time column "{self.column}" has empty cells, so those rows are neither past '
                "nor future. Fill them in or remove the rows."
            )
        return np.searchsorted(self.starts, times, side="right")

    @property
    def tested(self) -> range:
        return range(1, self.count)

    def training(self, tested: int) -> list[int]:
        return list(range(tested))


def plan_folds(source: Source, options: FoldOptions, late: float | None = None) -> Folds:
    """Folds for the rows of `source`. The options' column names must be the table's own.

    By time, they test the `late` share of the rows, or else all but the first fold's worth.
    """
    wanted = source.rows if options.folds == "loo" else options.folds
    if options.group is not None:
        folds = group_folds(source, (options.group,), wanted, options.seed)
        if folds.count < 2:
            raise UnbendError(f'--group column "{options.group}" has one group; it needs two.')
    elif options.time is not None:
        folds = _forward_folds(source, options.time, wanted, late)
    else:
        folds = Shuffled(min(wanted, source.rows), options.seed)
    if len(folds.tested) > MOST_FOLDS:
        raise UnbendError(
            f"--folds {options.folds} means {len(folds.tested):,} refits, and the limit is "
            f"{MOST_FOLDS:,}. Use --folds 10."
        )
    return folds


def group_folds(source: Source, columns: tuple[str, ...], wanted: int, seed: int) -> Folds:
    """Folds of whole groups, as equal in size as dealing the largest groups first makes them."""
    keys, sizes = source.map_merge(
        lambda block: np.unique(row_keys(block, columns), return_counts=True), _add_sizes, columns
    )
    if len(keys) > _MOST_BALANCED_GROUPS:
        return Grouped(wanted, columns, seed)
    count = min(wanted, len(keys))
    order = np.lexsort((scramble(keys, seed), -sizes))
    lap, seat = np.divmod(np.arange(len(keys)), max(count, 1))
    fold_of_key = np.empty(len(keys), dtype=int)
    fold_of_key[order] = np.where(lap % 2 == 0, seat, count - 1 - seat)
    return Grouped(count, columns, seed, (keys, fold_of_key))


def _add_sizes(first: tuple[Keys, Ints], second: tuple[Keys, Ints]) -> tuple[Keys, Ints]:
    if len(first[0]) > _MOST_BALANCED_GROUPS:
        return first
    keys, inverse = np.unique(np.concatenate([first[0], second[0]]), return_inverse=True)
    return keys, np.bincount(inverse, np.concatenate([first[1], second[1]])).astype(int)


def times_of(block: Block, column: str) -> Floats:
    if isinstance(times := block.columns[column], Labels):
        raise UnbendError(
            f'--time column "{column}" holds text. It needs dates or numbers: try '
            f"--as {column}=date."
        )
    return times


def _forward_folds(source: Source, column: str, wanted: int, late: float | None) -> Folds:
    times = times_of(draw_sample(source, _TIME_SAMPLE, [column]), column)
    times = np.sort(times[~np.isnan(times)])
    if len(times) == 0 or times[0] == times[-1]:
        raise UnbendError(f'--time column "{column}" needs at least two different times.')
    first = np.arange(1, wanted + 1) * len(times) // (wanted + 1)
    if late is not None:
        first = (len(times) * (1 - late * np.arange(wanted, 0, -1) / wanted)).astype(int)
    starts = np.unique(times[first])
    starts = starts[starts > times[0]] if starts[-1] > times[0] else times[times > times[0]][:1]
    return Forward(len(starts) + 1, column, starts)
