"""A block: some rows of a cleaned table, as NumPy columns."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Mask = NDArray[np.bool_]
Selection = slice | Ints | Mask
Value = TypeVar("Value")


@dataclass(frozen=True)
class Labels:
    """A category column. `levels` are in no set order, and some may be unused."""

    codes: Ints  # Index into `levels`; -1 where the cell is missing.
    levels: tuple[str, ...]

    def __getitem__(self, rows: Selection) -> "Labels":
        return Labels(self.codes[rows], self.levels)

    def __len__(self) -> int:
        return len(self.codes)

    def sizes(self) -> Ints:
        """The rows of each of `levels`."""
        return np.bincount(self.codes + 1, minlength=len(self.levels) + 1)[1:]

    def counts(self) -> Counter[str]:
        """The rows of each level in use."""
        return named_counts(self.levels, np.bincount(self.codes + 1)[1:])

    def recode(self, code_of: Mapping[str, int], *, unknown: int, missing: int = -1) -> Ints:
        """Each row's code in another numbering of the levels."""
        lookup = [code_of.get(level, unknown) for level in self.levels]
        return np.array([*lookup, missing], dtype=int)[self.codes]


def named_counts(levels: Sequence[str], sizes: Ints) -> Counter[str]:
    used = np.flatnonzero(sizes)
    counts: Counter[str] = Counter()
    for code, size in zip(used.tolist(), sizes[used].tolist(), strict=True):
        counts[levels[code]] += size
    return counts


@dataclass(frozen=True)
class Block:
    """Numbers are float64 with NaN for missing; dates are days since 1970, likewise.

    The arrays may be views of the caller's table: never write to them.
    """

    columns: Mapping[str, Floats | Labels]
    positions: Ints  # Each row's place in the whole table, from 0.
    known: dict[Any, Any] = field(default_factory=dict, init=False, repr=False, compare=False)

    def __len__(self) -> int:
        return len(self.positions)

    def numbers(self, name: str) -> Floats:
        column = self.columns[name]
        assert not isinstance(column, Labels), name
        return column

    def labels(self, name: str) -> Labels:
        column = self.columns[name]
        assert isinstance(column, Labels), name
        return column

    def missing(self, name: str) -> Mask:
        column = self.columns[name]
        return column.codes < 0 if isinstance(column, Labels) else np.isnan(column)

    def take(self, rows: Selection) -> "Block":
        taken = {name: column[rows] for name, column in self.columns.items()}
        return Block(taken, self.positions[rows])

    def where(self, keep: Mask) -> "Block":
        """Like `take`, but copies nothing when every row is kept."""
        return self if keep.all() else self.take(np.flatnonzero(keep))

    def select(self, names: Iterable[str] | None) -> "Block":
        if names is None:
            return self
        return Block({name: self.columns[name] for name in names}, self.positions)


def once(block: Block, key: Any, compute: Callable[[Block], Value]) -> Value:
    """For what many terms share. `key.columns` are those that it reads."""
    if not isinstance(block, Block):  # An export's symbols are shared already.
        return compute(block)
    if (value := block.known.get(key)) is None:
        value = block.known[key] = compute(block)
    return value


def concatenate(blocks: Sequence[Block]) -> Block:
    if len(blocks) == 1:
        return blocks[0]
    columns = {name: _join(blocks, name) for name in blocks[0].columns}
    return Block(columns, np.concatenate([block.positions for block in blocks]))


def _join(blocks: Sequence[Block], name: str) -> Floats | Labels:
    if not isinstance(blocks[0].columns[name], Labels):
        return np.concatenate([block.numbers(name) for block in blocks])
    parts = [block.labels(name) for block in blocks]
    # Neighbours from one partition share their levels, and are joined with no work for each level.
    runs = ([*run] for _, run in groupby(parts, lambda part: id(part.levels)))
    code_of: dict[str, int] = {}
    codes = []
    for run in runs:
        part = Labels(np.concatenate([each.codes for each in run]), run[0].levels)
        # Only the levels in use are visited: a block may carry millions that it does not use.
        used, inverse = np.unique(part.codes, return_inverse=True)
        new = [-1 if c < 0 else code_of.setdefault(part.levels[c], len(code_of)) for c in used]
        codes.append(np.array(new, dtype=int)[inverse])
    return Labels(np.concatenate(codes), tuple(code_of))
