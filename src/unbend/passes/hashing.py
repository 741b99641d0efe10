"""Hashes that are the same in every process and release, for sampling and for folds."""

from collections.abc import Iterable
from hashlib import blake2b

import numpy as np
from numpy.typing import NDArray

from unbend.passes.blocks import Block, Labels

Keys = NDArray[np.uint64]

_MOST_KNOWN = 16
# The blocks of a partition share one tuple of levels. It is kept, so that its id stays its own.
_known: dict[int, tuple[tuple[str, ...], Keys]] = {}


def scramble(keys: Keys, seed: int = 0) -> Keys:
    """The output function of SplitMix64 (Steele, Lea and Flood, 2014)."""
    z = keys + np.uint64((seed + 1) * 0x9E3779B97F4A7C15 % 2**64)
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB):
        z ^= z >> np.uint64(shift)
        z *= np.uint64(factor)
    return z ^ (z >> np.uint64(31))


def row_keys(block: Block, names: Iterable[str]) -> Keys:
    """One key for each row; rows that agree on these columns get the same key."""
    keys = np.zeros(len(block), dtype=np.uint64)
    for name in names:
        column = block.columns[name]
        if isinstance(column, Labels):
            bits = _label_keys(column)
        else:
            # Adding zero turns -0.0 into 0.0, and NaN has many bit patterns.
            values = column + 0.0
            values[np.isnan(values)] = np.nan
            bits = values.view(np.uint64)
        keys = scramble(keys ^ bits)
    return keys


def _label_keys(labels: Labels) -> Keys:
    """0 for a missing cell. Each level is hashed once, when it is first met."""
    if (kept := _known.get(id(labels.levels))) is None:
        if len(_known) >= _MOST_KNOWN:
            _known.clear()
        kept = labels.levels, np.zeros(len(labels.levels) + 1, dtype=np.uint64)
        _known[id(labels.levels)] = kept
    keys = kept[1]
    new = np.unique(labels.codes[(keys[labels.codes] == 0) & (labels.codes >= 0)])
    keys[new] = np.array([_text_key(labels.levels[code]) for code in new.tolist()], np.uint64)
    return keys[labels.codes]


def _text_key(text: str) -> int:
    return int.from_bytes(blake2b(text.encode(), digest_size=8).digest(), "little")
