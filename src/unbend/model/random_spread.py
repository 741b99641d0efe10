"""How far the random effects of one grouping may be from their estimates."""

from functools import cached_property

import numpy as np

from unbend.passes.blocks import Floats
from unbend.record import Record
from unbend.terms.groupings import Loadings


class RandomSpread(Record, dict=True):
    """Covariances are over σ². Each array is flat, with the levels varying fastest."""

    variable: int  # Of the design, whose levels these are.
    loadings: Loadings
    prior: tuple[float, ...]  # (loadings, loadings): of an unseen level's effects.
    covariances: tuple[float, ...]  # (loadings, loadings, levels), given the fixed coefficients.
    follows: tuple[float, ...]  # (errors, loadings, levels): the fall with each error of those.
    # For each later grouping, (loadings, its loadings, levels): with the levels that share rows.
    shared: tuple[tuple[float, ...], ...]

    @cached_property
    def by_code(self) -> list[Floats]:
        """`covariances`, `follows` and then each of `shared`; with codes for unseen and missing."""
        width = len(self.loadings.names)
        levels = len(self.covariances) // width**2
        shapes = [(width, width), (-1, width), *[(width, -1)] * len(self.shared)]
        flat = self.covariances, self.follows, *self.shared
        tables = [
            np.pad(np.reshape(values, (*shape, levels)), [(0, 0), (0, 0), (0, 2)])
            for values, shape in zip(flat, shapes, strict=True)
        ]
        tables[0][..., levels:] = np.reshape(self.prior, (width, width, 1))
        return tables

    @property
    def levels(self) -> int:
        return self.by_code[0].shape[2] - 2
