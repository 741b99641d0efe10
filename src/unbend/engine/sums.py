"""One pass: the cross-products of a least-squares step, and its sums by level."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from unbend.engine.spec import LinearPredictor, Spec
from unbend.passes.blocks import Block, Floats, Ints
from unbend.passes.keyed import KeyedSums
from unbend.passes.moments import Moments
from unbend.passes.source import Source
from unbend.solvers.levels import CrossTabulation

Eta = Callable[[Block], Floats]


class Weighed(NamedTuple):
    """A block as a least-squares problem, with the response last in `matrix`."""

    matrix: Floats
    weights: Floats | None
    codes: list[Ints]
    deviance: float = 0.0
    pearson: float = 0.0


@dataclass(frozen=True)
class ScoringStep:
    """The least-squares problem that stands for `spec` near `point`; with none, at the start."""

    spec: Spec
    point: LinearPredictor | Eta | None = None

    def weigh(self, block: Block) -> Weighed:
        spec = self.spec
        likelihood = self.spec.likelihood
        point = self.point
        matrix = spec.matrix(block)
        prior = spec.weights_of(block)
        codes = spec.codes(block)
        if likelihood.linear and likelihood.scale is None:
            return Weighed(matrix, prior, codes)
        y = spec.response.evaluate(block)
        offset = spec.offset_of(block)
        if isinstance(point, LinearPredictor):
            eta = point.at(matrix[:, :-1], codes) + offset
        else:
            eta = (
                likelihood.start(y, 1.0 if prior is None else prior)
                if point is None
                else point(block)
            )
        gradient, curvature, deviance = likelihood.derivatives(y, eta, prior)
        residual = gradient / curvature
        matrix[:, -1] = eta + residual - offset
        return Weighed(matrix, curvature, codes, deviance, float(gradient @ residual))

    def gather(self, source: Source) -> "Sums":
        return source.map_merge(self._sums, Sums.merge, self.spec.columns)

    def _sums(self, block: Block) -> "Sums":
        return Sums.of(self.spec, self.weigh(block))


@dataclass(frozen=True)
class Sums:
    moments: Moments
    deviance: float  # This and Pearson's χ² are at the step's point.
    pearson: float
    crosstab: CrossTabulation | None = None
    by_level: tuple[KeyedSums, ...] = ()

    @classmethod
    def of(cls, spec: Spec, weighed: Weighed) -> "Sums":
        """The matrix is overwritten."""
        matrix, weights, codes, deviance, pearson = weighed
        if not spec.absorbed:
            return cls(Moments.of(matrix, weights), deviance, pearson)
        sizes = [len(variable.levels) for variable in spec.absorbed]
        values = matrix.T.copy() if weights is None else matrix.T * weights
        by_level = tuple(KeyedSums.of(c, n, values) for c, n in zip(codes, sizes, strict=True))
        crosstab = CrossTabulation.of(codes, sizes, weights)
        return cls(Moments.of(matrix, weights), deviance, pearson, crosstab, by_level)

    def merge(self, other: "Sums") -> "Sums":
        return Sums(
            self.moments.merge(other.moments),
            self.deviance + other.deviance,
            self.pearson + other.pearson,
            self.crosstab and other.crosstab and self.crosstab.merge(other.crosstab),
            tuple(map(KeyedSums.merge, self.by_level, other.by_level)),
        )

    @property
    def finite(self) -> bool:
        return bool(np.isfinite(self.deviance) and np.isfinite(self.moments.scatter).all())
