"""From a column's cells to the codes of known levels, in a form that exports can run too."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import count
from typing import Any

import numpy as np
import polars as pl

from unbend.passes.blocks import Floats, Ints, Labels
from unbend.tables.names import match_all
from unbend.terms.names import name_numbers

_MOST_KEPT = 8  # Recodings: about one for each thread.


def numbered(levels: Iterable[str]) -> dict[str, int]:
    return dict(zip(levels, count()))


def as_labels(x: Floats) -> Labels:
    """Numbers as levels. As in R, those that agree to 15 digits are one level."""
    values, codes = np.unique(x, return_inverse=True)
    codes[np.isnan(x)] = -1
    return Labels(codes, tuple(name_numbers(values)))


def match_levels(labels: Labels, code_of: dict[str, int], unseen: int, missing: int) -> Ints:
    """Like `recode`, but "East " means "east" if there is no other such level."""
    if unknown := set(labels.levels).difference(code_of):
        known = list(code_of)
        code_of = code_of | {w: code_of[known[k]] for w, k in match_all(unknown, known).items()}
    return labels.recode(code_of, unknown=unseen, missing=missing)


class LevelIndex:
    """`match_levels` for many blocks, with no Python work for each level in each of them.

    Codes count the levels from 0. The next stands for an unseen level and, unless it is given, the
    one after that for a missing cell.
    """

    def __init__(
        self, levels: Sequence[str], pooled: Sequence[str] = (), missing: int | None = None
    ):
        self.code_of = numbered(levels) | dict.fromkeys(pooled, len(levels) - 1)
        self._known = self.code_of, len(levels), len(levels) + 1 if missing is None else missing
        self._recodings: dict[int, tuple[tuple[str, ...], Ints]] = {}

    def codes(self, cells: Any) -> Ints:
        if isinstance(cells, Labels):
            return self._recoding(cells.levels).take(cells.codes)
        if hasattr(cells, "match"):  # An export's symbols.
            return cells.match(*self._known)
        return self._of_numbers(np.asarray(cells))

    def _recoding(self, levels: tuple[str, ...]) -> Ints:
        """The blocks of a partition share one tuple. It is kept, so that its id stays its own."""
        if (kept := self._recodings.get(id(levels))) is None:
            every = Labels(np.append(np.arange(len(levels)), -1), levels)
            kept = levels, match_levels(every, *self._known)
            if len(self._recodings) > _MOST_KEPT:
                self._recodings.clear()
            self._recodings[id(levels)] = kept
        return kept[1]

    def _of_numbers(self, x: Floats) -> Ints:
        keys, codes, whole = self._numbers
        at = (x - keys[0]).astype(int) if whole else np.searchsorted(keys, x)
        found = codes.take(at, mode="clip")
        missed = keys.take(at, mode="clip") != x
        if missed.any():
            found[missed] = match_levels(as_labels(x[missed]), *self._known)
        return found

    @cached_property
    def _numbers(self) -> tuple[Floats, Ints, bool]:
        """The levels' values in order, their codes, and whether those are every whole number."""
        code_of, unseen, _ = self._known
        keys = pl.Series(list(code_of), dtype=pl.String).cast(pl.Float64, strict=False).to_numpy()
        order = np.argsort(keys)[: np.count_nonzero(~np.isnan(keys))]
        keys = keys[order]
        codes = np.fromiter(code_of.values(), np.int64)[order]
        whole = len(keys) and np.abs(keys).max() < 1e15 and not (keys % 1).any()
        if whole and keys[-1] - keys[0] < 16 * len(keys) + 1000:
            every = np.arange(keys[0], keys[-1] + 1)
            table = np.full(len(every), unseen)
            table[np.searchsorted(every, keys)] = codes
            return every, table, True
        return np.append(keys, np.nan), np.append(codes, unseen), False
