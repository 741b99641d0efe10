"""Rows that belong together although nobody said so: copies, and repeated units."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from unbend.passes.blocks import Block
from unbend.passes.hashing import Keys, row_keys, scramble

_LEAST_VALUES = 10
_MOST_COMPARED = 15


def copies(sample: Block, names: Sequence[str]) -> int:
    """How many rows repeat another; 0 unless far beyond chance, since chance repeats are signal."""
    rows = len(sample)
    enough = max(len(sample) // 20, 3)
    if len(names) < 2 or rows - distinct_rows(sample, names[:3]) < enough:
        return 0
    repeats = rows - distinct_rows(sample, names)
    if repeats < enough:
        return 0
    by_chance = rows - _distinct_by_chance([row_keys(sample, [name]) for name in names])
    return repeats if repeats >= 10 * by_chance else 0


def hidden_units(sample: Block, names: Sequence[str]) -> tuple[str, ...]:
    """Two columns that repeat together, as a patient's age and height do from visit to visit.

    Curves and pairs can learn such units by heart, which shuffled folds would reward.
    """
    rows = len(sample)
    keys = {name: row_keys(sample, [name]) for name in names}
    counts = {name: _distinct(values) for name, values in keys.items()}
    repeating = [name for name in names if _LEAST_VALUES <= counts[name] <= rows / 1.9]
    found: dict[tuple[str, ...], int] = {(): 0}
    for a, b in combinations(sorted(repeating, key=lambda n: -counts[n])[:_MOST_COMPARED], 2):
        sizes = np.unique(scramble(keys[a]) ^ keys[b], return_counts=True)[1]
        together = len(sizes)
        if together <= rows / 1.9 and together < 0.55 * _distinct_by_chance([keys[a], keys[b]]):
            # Columns that are only correlated have many pairs of values that occur just once.
            found[a, b] = together * (np.mean(sizes == 1) < 0.15)
    return max(found, key=lambda columns: found[columns])


def distinct_rows(sample: Block, names: Sequence[str]) -> int:
    return _distinct(row_keys(sample, names))


def _distinct(keys: Keys) -> int:
    ordered = np.sort(keys)
    return 1 + int(np.count_nonzero(ordered[1:] != ordered[:-1]))


def _distinct_by_chance(columns: Sequence[Keys]) -> int:
    """With each column shuffled by itself."""
    places = np.arange(len(columns[0]), dtype=np.uint64)
    keys = np.zeros(len(places), dtype=np.uint64)
    for k, column in enumerate(columns):
        keys = scramble(keys ^ np.sort(column)[scramble(places, k).argsort()])
    return _distinct(keys)
