"""A few weighted points that stand for many (Golub and Welsch, 1969)."""

from typing import NamedTuple

import numpy as np

from unbend.passes.blocks import Floats

_MOST_REORTHOGONALIZED = 1024  # With more points, Lanczos ends before rounding has any effect.


class Quadrature(NamedTuple):
    nodes: Floats
    weights: Floats

    def join(self, other: "Quadrature") -> "Quadrature":
        return Quadrature(*map(np.append, self, other))

    def thin(self, count: int) -> "Quadrature":
        """At most `count` points with the same sums of every power below 2 × `count`."""
        if len(self.nodes) <= count:
            return self
        total = self.weights.sum()
        nothing = 1e-12 * np.abs(self.nodes).max()
        vectors = [np.sqrt(self.weights / total)]
        diagonal = []
        beside = list[float]()
        while True:
            step = self.nodes * vectors[-1]
            diagonal.append(step @ vectors[-1])
            for vector in vectors if len(step) <= _MOST_REORTHOGONALIZED else vectors[-2:]:
                step -= (step @ vector) * vector
            length = float(np.linalg.norm(step))
            if len(diagonal) == count or length <= nothing:
                break
            beside.append(length)
            vectors.append(step / length)
        nodes, rotation = np.linalg.eigh(np.diag(diagonal) + np.diag(beside, -1))
        return Quadrature(nodes, total * rotation[0] ** 2)
