"""A variable's columns, made only when asked for, and weighted sums of them.

A weighted sum of indicators is one look-up, and one of splines is one spline. That keeps both
predictions and exports short.
"""

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from functools import cached_property, reduce, singledispatch
from operator import add
from typing import Any

import numpy as np

from unbend.passes.blocks import Floats, Ints
from unbend.record import Record


@singledispatch
def look_up(codes: Any, table: Floats) -> Floats:
    """`table[codes]`, in a form that exports can run on symbols."""
    return table.take(codes.astype(int, copy=False))


def bins_of(x: Floats, breaks: Sequence[float] | Floats) -> Ints:
    """How many of the sorted breaks each value has reached; NaN has reached them all."""
    if type(x) is not np.ndarray or len(x) < 1000 or len(breaks) > 100:
        return np.searchsorted(breaks, x, side="right")
    # Several times as fast as a search, whose branches cannot be predicted.
    ahead = (x < np.asarray(breaks)[:, None]).view(np.uint8).sum(axis=0, dtype=np.uint8)
    return (len(breaks) - ahead).astype(int)


class Combinable(Sequence[Floats]):
    @abstractmethod
    def combine(self, weights: Floats) -> Floats:
        """The sum of the columns times `weights`."""

    @abstractmethod
    def write(self, out: Floats) -> None:
        """Put the last `len(out)` columns in the rows of `out`."""

    @cached_property
    def _made(self) -> dict[int, Floats]:
        return {}

    def __getitem__(self, index: Any) -> Any:
        if index not in self._made:
            weights = np.zeros(len(self))
            weights[index] = 1
            self._made[index] = self.combine(weights)
        return self._made[index]


class Indicators(Combinable):
    """`codes` count the levels from 0; the next two stand for an unseen and a missing level."""

    def __init__(self, codes: Ints, shares: Sequence[float]) -> None:
        self._codes = codes
        self._shares = np.array(shares)

    def __len__(self) -> int:
        return len(self._shares)

    def combine(self, weights: Floats) -> Floats:
        return look_up(self._codes, np.append(weights, [(weights * self._shares).sum(), np.nan]))

    def write(self, out: Floats) -> None:
        first = len(self) - len(out)
        codes = self._codes
        np.equal(np.arange(first, len(self))[:, None], codes, out=out)
        if codes.max(initial=0) >= len(self):
            out[:, codes == len(self)] = self._shares[first:, None]
            out[:, codes > len(self)] = np.nan


class Pieces(Combinable):
    """A polynomial on each piece: `table[column, power, piece]` multiplies `gap ** power`.

    A factor's contrasts are constant on each level, and so need no gap.
    """

    def __init__(self, table: Floats, piece: Ints, gap: Floats | float = 0.0) -> None:
        self._table = table
        self._piece = piece
        self._gap = gap

    def __len__(self) -> int:
        return len(self._table)

    def combine(self, weights: Floats) -> Floats:
        polynomial = (weights[:, None, None] * self._table).sum(axis=0)
        factors = (look_up(self._piece, row) for row in polynomial[::-1])
        return reduce(lambda higher, factor: higher * self._gap + factor, factors)

    def write(self, out: Floats) -> None:
        highest, *lower = self._table[len(self) - len(out) :].transpose(1, 0, 2)[::-1]
        out[:] = highest.take(self._piece, axis=1)
        for factors in lower:
            out *= self._gap
            out += factors.take(self._piece, axis=1)


class Piecewise(Record, dict=True):
    """A basis of piecewise polynomials."""

    knots: tuple[float, ...]  # In order, with the two boundaries.

    def __post_init__(self) -> None:
        if len(set(self.knots)) < 2 or list(self.knots) != sorted(self.knots):
            raise ValueError("a curve needs two or more knots, in order")

    @cached_property
    def _pieces(self) -> tuple[Floats, Floats]:
        """The breaks, and the table. Piece k starts at break k - 1, and piece 0 at break 0."""
        raise NotImplementedError

    @property
    def width(self) -> int:
        return len(self._pieces[1])

    def apply(self, x: Floats) -> Sequence[Floats]:
        breaks, table = self._pieces
        piece = bins_of(x, breaks)
        return Pieces(table, piece, x - look_up(piece, np.append(breaks[0], breaks)))


def combine(columns: Sequence[Floats], weights: Floats) -> Floats:
    """Added one column at a time: BLAS would round a row differently by its place in the block."""
    if isinstance(columns, Combinable):
        return columns.combine(weights)
    return total(float(w) * column for w, column in zip(weights, columns, strict=True))


def total(parts: Iterable[Floats]) -> Floats:
    return reduce(add, parts)
