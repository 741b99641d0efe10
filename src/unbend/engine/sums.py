"""One pass: the cross-products of a least-squares step, and its sums by level."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from unbend.engine.own import OwnSums, own_columns
from unbend.engine.spec import LinearPredictor, Spec
from unbend.passes.blocks import Block, Floats, Ints
from unbend.passes.keyed import KeyedSums
from unbend.passes.moments import Moments
from unbend.passes.source import Source
from unbend.solvers.crosstab import CrossTabulation

Eta = Callable[[Block], Floats]


class Weighed(NamedTuple):
    """A block as a least-squares problem, with the response last in `matrix`.

    Before it comes a column for each of the likelihood's own parameters that is being fitted.
    """

    matrix: Floats
    weights: Floats | None
    codes: list[Ints]
    deviance: float = 0.0
    pearson: float = 0.0
    own: OwnSums | None = None
    loadings: Sequence[Floats] = ()  # Of each random grouping.


@dataclass(frozen=True)
class ScoringStep:
    """The least-squares problem that stands for `spec` near `point`; with none, at the start."""

    spec: Spec
    point: LinearPredictor | Eta | None = None

    def weigh(self, block: Block) -> Weighed:
        spec = self.spec
        likelihood = self.spec.likelihood
        point = self.point
        width = spec.design.width
        moving = isinstance(point, LinearPredictor) and not likelihood.settled
        matrix = spec.matrix(block, len(likelihood.parameters) if moving else 0)
        prior = spec.weights_of(block)
        codes = spec.codes(block)
        if likelihood.linear and likelihood.scale is None:
            return Weighed(matrix, prior, codes, loadings=spec.loadings(block))
        y = spec.response.observe(block)
        offset = spec.offset_of(block)
        if isinstance(point, LinearPredictor):
            eta = point.at(matrix[:, :width], codes) + offset
        else:
            eta = (
                likelihood.start(y, 1.0 if prior is None else prior)
                if point is None
                else point(block)
            )
        found = likelihood.derivatives(y, eta, prior)
        gradient, curvature, deviance, _ = found
        if spec.least_curvature:
            curvature = curvature + spec.least_curvature * (1.0 if prior is None else prior)
        own = None
        if moving and found.own:
            matrix.T[width:-1], own = own_columns(found)
        residual = gradient / curvature
        matrix[:, -1] = eta + residual - offset
        return Weighed(matrix, curvature, codes, deviance, float(gradient @ residual), own)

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
    own: OwnSums | None = None

    @classmethod
    def of(cls, spec: Spec, weighed: Weighed) -> "Sums":
        """The matrix is overwritten."""
        matrix, weights, codes, deviance, pearson, own, loadings = weighed
        if not spec.groupings:
            return cls(Moments.of(matrix, weights), deviance, pearson, own=own)
        sizes = [len(variable.levels) for variable in spec.groupings]
        values = matrix.T.copy() if weights is None else matrix.T * weights
        summed = [values] * len(codes)
        if loadings:  # Of the intercept too, and each of them times each loading.
            values = np.vstack([np.ones(len(matrix)) if weights is None else weights, values])
            summed = [np.vstack([values * each for each in own]) for own in loadings]
        by_level = tuple(map(KeyedSums.of, codes, sizes, summed))
        crosstab = CrossTabulation.of(codes, sizes, weights, loadings)
        return cls(Moments.of(matrix, weights), deviance, pearson, crosstab, by_level, own)

    def merge(self, other: "Sums") -> "Sums":
        return Sums(
            self.moments.merge(other.moments),
            self.deviance + other.deviance,
            self.pearson + other.pearson,
            self.crosstab and other.crosstab and self.crosstab.merge(other.crosstab),
            tuple(map(KeyedSums.merge, self.by_level, other.by_level)),
            self.own and other.own and self.own.merge(other.own),
        )

    @property
    def finite(self) -> bool:
        return bool(np.isfinite(self.deviance) and np.isfinite(self.moments.scatter).all())
