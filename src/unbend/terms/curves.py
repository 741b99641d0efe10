"""The curves of a flexible model: tables of points, joined by straight lines."""

from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise

import msgspec
import numpy as np

from unbend.passes.blocks import Floats
from unbend.terms.columns import Pieces


class Curve(msgspec.Struct, frozen=True, dict=True, tag="curve"):
    """Column k is `values[k][j]` at `knots[j]`, and level beyond the outer knots."""

    knots: tuple[float, ...]
    values: tuple[tuple[float, ...], ...]

    def __post_init__(self) -> None:
        if len(self.knots) < 2 or any(a >= b for a, b in pairwise(self.knots)):
            raise ValueError("a curve needs two or more knots, in order")
        if {len(column) for column in self.values} != {len(self.knots)}:
            raise ValueError("a curve needs a value at each knot")

    @property
    def width(self) -> int:
        return len(self.values)

    def apply(self, x: Floats) -> Sequence[Floats]:
        return Pieces(x, *self._pieces)

    @cached_property
    def _pieces(self) -> tuple[Floats, Floats]:
        knots, values = np.array(self.knots), np.array(self.values)
        table = np.zeros((self.width, 2, len(knots) + 1))
        table[:, 0, 0], table[:, 0, 1:] = values[:, 0], values
        table[:, 1, 1:-1] = np.diff(values) / np.diff(knots)
        return knots, table
