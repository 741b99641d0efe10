"""The curves of a flexible model: tables of points, joined by straight lines."""

from functools import cached_property

import numpy as np

from unbend.passes.blocks import Floats
from unbend.terms.columns import Piecewise


class Curve(Piecewise, tag="curve"):
    """Column k is `values[k][j]` at `knots[j]`, and level beyond the outer knots."""

    values: tuple[tuple[float, ...], ...]

    def __post_init__(self) -> None:
        super().__post_init__()
        if set(map(len, self.values)) != {len(self.knots)} or len({*self.knots}) < len(self.knots):
            raise ValueError("a curve needs different knots, and a value at each")

    @cached_property
    def _pieces(self) -> tuple[Floats, Floats]:
        knots = np.array(self.knots)
        values = np.array(self.values)
        table = np.zeros((len(values), 2, len(knots) + 1))
        table[:, 0, 0] = values[:, 0]
        table[:, 0, 1:] = values
        table[:, 1, 1:-1] = np.diff(values) / np.diff(knots)
        return knots, table
