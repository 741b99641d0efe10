"""Figures for each distinct key, where the keys are not known before the pass."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from unbend.passes.blocks import Floats, Ints
from unbend.passes.hashing import Keys


class ByKey(NamedTuple):
    keys: Keys  # (entries, parts of a key)
    values: Floats  # (entries, figures)

    @classmethod
    def joined(cls, pieces: Sequence["ByKey"], combine: np.ufunc = np.add) -> "ByKey":
        """One entry for each key, in the keys' order."""
        keys = np.concatenate([each.keys for each in pieces])
        values = np.concatenate([each.values for each in pieces])
        order, starts = _runs(keys)
        return cls(keys[order[starts]], combine.reduceat(values[order], starts))


def _runs(keys: Keys) -> tuple[Ints, Ints]:
    """The order that sorts the keys, and where each new key starts in it."""
    order = np.lexsort(keys.T[::-1])
    ordered = keys[order]
    new = np.ones(len(keys), dtype=bool)
    new[1:] = (ordered[1:] != ordered[:-1]).any(axis=1)
    return order, np.flatnonzero(new)
