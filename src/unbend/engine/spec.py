"""What to fit, and a linear predictor for it. Neither holds rows, so both can go to a worker."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from unbend.model.likelihood import GAUSSIAN, Likelihood
from unbend.passes.blocks import Block, Floats, Ints
from unbend.terms.design import Design, Lookup, Variable
from unbend.terms.expressions import Expression
from unbend.terms.groupings import Loadings
from unbend.terms.learning import distinct


class RandomEffects(NamedTuple):
    grouping: Lookup
    loadings: Loadings


class Instruments(NamedTuple):
    design: Design  # Of those that are not also terms of the model.
    endogenous: tuple[int, ...]  # Among the model's columns.


@dataclass(frozen=True)
class Spec:
    design: Design
    response: Expression
    weights: Expression | None = None
    likelihood: Likelihood = GAUSSIAN
    absorbed: tuple[Lookup, ...] = ()  # Only their levels count. The design needs an intercept.
    level_penalties: tuple[float, ...] = ()  # One for each of those; with none, fixed effects.
    known: tuple[Variable, ...] = ()  # Their coefficient is 1, so they add to the offset.
    # Added to each row's, so that one whose mean is next to an end of its range takes short steps.
    least_curvature: float = 0.0
    # These two are for least squares. Random effects go with neither absorbed ones nor instruments.
    random: tuple[RandomEffects, ...] = ()
    instruments: Instruments | None = None

    @cached_property
    def columns(self) -> tuple[str, ...]:
        """The table's columns that this reads."""
        weights = [self.weights] if self.weights else []
        readers = self.response, self.whole_design, *self.groupings, *self.known, *weights
        loadings = (each.loadings.columns for each in self.random)
        return distinct([*(reader.columns for reader in readers), *loadings])

    @cached_property
    def whole_design(self) -> Design:
        """With any instruments as its last columns."""
        return self.design.followed_by(self.instruments.design) if self.instruments else self.design

    @property
    def groupings(self) -> tuple[Lookup, ...]:
        return *self.absorbed, *(each.grouping for each in self.random)

    @property
    def ordinary(self) -> bool:
        """Whether it is least squares, with nothing random or instrumented."""
        return self.likelihood.constant_curvature and not (self.random or self.instruments)

    @property
    def fixed_effects(self) -> bool:
        return bool(self.absorbed) and not self.level_penalties

    def matrix(self, block: Block, spare: int = 0) -> Floats:
        """The whole design's columns, some `spare` ones, and then the response less any offset."""
        matrix = self.whole_design.matrix(block, spare=spare + 1)
        matrix[:, -1] = self.response.evaluate(block)
        if self.design.offset or self.known:
            matrix[:, -1] -= self.offset_of(block)
        return matrix

    def offset_of(self, block: Block) -> Floats | float:
        written = self.design.offset.evaluate(block) if self.design.offset else 0.0
        return sum((variable.evaluate(block)[0] for variable in self.known), written)

    def weights_of(self, block: Block) -> Floats | None:
        return None if self.weights is None else self.weights.evaluate(block)

    def weights_or_ones(self, block: Block) -> Floats:
        return np.ones(len(block)) if self.weights is None else self.weights.evaluate(block)

    def codes(self, block: Block) -> list[Ints]:
        return [variable.codes(block) for variable in self.groupings]

    def loadings(self, block: Block) -> list[Floats]:
        return [each.loadings.evaluate(block) for each in self.random]


@dataclass(frozen=True)
class LinearPredictor:
    intercept: float
    slopes: Floats
    effects: tuple[Floats, ...] = ()  # By code: each level's, then 0 for unseen and for missing.
    parameters: Floats | None = None  # The likelihood's own, if they go with this point.
    random: tuple[Floats, ...] = ()  # (loadings, codes), for each random grouping.

    def at(self, columns: Floats, codes: Sequence[Ints]) -> Floats:
        """Without the offset."""
        eta = columns @ self.slopes
        eta += self.intercept
        for effects, levels in zip(self.effects, codes, strict=False):
            eta += effects.take(levels)
        return eta

    def of(self, spec: Spec, block: Block) -> Floats:
        codes = spec.codes(block)
        eta = self.at(spec.design.matrix(block), codes) + spec.offset_of(block)
        for effects, levels, loadings in zip(
            self.random, codes, spec.loadings(block), strict=False
        ):
            eta += (effects[:, levels] * loadings).sum(axis=0)
        return eta

    def likelihood(self, spec: Spec) -> Likelihood:
        """The spec's, with this point's own parameters."""
        if self.parameters is None:
            return spec.likelihood
        return spec.likelihood.with_parameters(self.parameters)

    def blend(self, own: float, other: "LinearPredictor", theirs: float) -> "LinearPredictor":
        """`own` times this, plus `theirs` times the other."""
        parameters = None
        if self.parameters is not None and other.parameters is not None:
            parameters = own * self.parameters + theirs * other.parameters
        return LinearPredictor(
            own * self.intercept + theirs * other.intercept,
            own * self.slopes + theirs * other.slopes,
            tuple(own * a + theirs * b for a, b in zip(self.effects, other.effects, strict=True)),
            parameters,
        )
