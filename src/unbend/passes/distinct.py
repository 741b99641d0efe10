"""The different values in a column, from one pass whose Python work follows levels, not blocks."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from unbend.passes.blocks import Block, Floats, Labels
from unbend.passes.source import Source
from unbend.record import Record

_LEAST_HELD = 2**18


class _Seen(Record):
    levels: tuple[str, ...] | None  # That `loose` are codes of; None for numbers.
    loose: list[Any]
    names: set[str]

    @classmethod
    def of(cls, cells: Floats | Labels) -> "_Seen":
        if isinstance(cells, Labels):
            return cls(cells.levels, [_unique(cells.codes)], set())
        return cls(None, [_unique(cells)], set())

    def merge(self, other: "_Seen") -> "_Seen":
        self.names.update(other.names)
        if self.levels is not other.levels:
            return _Seen(other.levels, other.loose, self.named())
        loose = self.loose + other.loose
        if sum(map(len, loose)) > 2 * len(loose[0]) + _LEAST_HELD:
            loose = [_unique(np.concatenate(loose))]
        return _Seen(self.levels, loose, self.names)

    def named(self) -> set[str]:
        codes = _unique(np.concatenate(self.loose))
        self.names.update(map((self.levels or ()).__getitem__, codes[codes >= 0].tolist()))
        return self.names


def _unique(values: Any) -> Any:
    """Sorting is several times as fast as `np.unique`, which hashes."""
    values = np.sort(values)
    return values[np.append(True, values[1:] != values[:-1])[: len(values)] & (values == values)]


def distinct_values(
    source: Source, cells: Callable[[Block], Sequence[Floats | Labels]], names: Sequence[str]
) -> list[Floats | list[str]]:
    """Sorted, for each of the columns that `cells` makes. Missing cells are left out."""
    found = source.map_merge(
        lambda block: list(map(_Seen.of, cells(block))),
        lambda first, second: list(map(_Seen.merge, first, second)),
        names,
    )
    return [
        _unique(np.concatenate(seen.loose)) if seen.levels is None else sorted(seen.named())
        for seen in found
    ]
