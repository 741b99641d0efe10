"""A `Gram` whose cross-products are cached, so that trying another equation costs little.

The cache holds sums of products that are not centred, with the intercept as the first column.
Absorbed levels are taken out of them exactly.
"""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace

import numpy as np

from unbend.engine.absorb import Absorption
from unbend.engine.columns import ColumnCache, Matrix, View
from unbend.engine.estimate import Estimate, Point, Solve, least_squares_step
from unbend.engine.levels import ShrunkenLevels
from unbend.engine.own import own_columns
from unbend.engine.parts import Part
from unbend.engine.spec import LinearPredictor, Spec
from unbend.engine.sums import Sums
from unbend.passes.blocks import Block, Floats, Ints
from unbend.passes.cached import cached_property
from unbend.passes.moments import Moments
from unbend.solvers.least_squares import Solution

_CHUNK_CELLS = 2**18


class CrossProducts:
    """Of a cache's columns, under one set of weights. Each pair is multiplied once."""

    def __init__(
        self, cache: ColumnCache, weights: Floats, levels: ShrunkenLevels | None = None
    ) -> None:
        self.cache = cache
        self.weights = weights
        self.levels = levels
        self.plain = self.within = np.zeros((0, 0))  # Before and after the levels are absorbed.
        self.level_sums = self.level_effects = np.zeros(
            (levels.indicators.shape[1] if levels else 0, 0)
        )
        self._known = np.zeros(0, dtype=int)  # The cache's places, by slot.

    def reweighted(self, weights: Floats) -> "CrossProducts":
        weights = np.maximum(weights, 1e-10 * weights.mean())  # A working response divides by them.
        return CrossProducts(
            self.cache, weights, self.levels and replace(self.levels, weights=weights)
        )

    def slots(self, view: View) -> Ints:
        """Where its columns are in this object's arrays."""
        slot_of = np.full(len(self.cache.centres), -1)
        slot_of[self._known] = np.arange(len(self._known))
        if len(new := np.unique(view.places[slot_of[view.places] < 0])):
            slot_of[new] = len(self._known) + np.arange(len(new))
            self._add(new)
        return slot_of[view.places]

    def _add(self, places: Ints) -> None:
        new = View(self.cache, places)
        known = View(self.cache, self._known)
        own = np.zeros((len(places),) * 2)
        links = np.zeros((len(self._known), len(places)))
        # A few rows at a time stay in the processor's cache. Sums by level need them all at once.
        size = len(self.weights) if self.levels else _CHUNK_CELLS // len(places) + 1
        for start in range(0, len(self.weights), size):
            rows = slice(start, start + size)
            values = new.values(rows)
            if self._roots is not None:
                values *= self._roots[rows]
            own += np.dot(values, values.T)
            if self._roots is not None:
                values *= self._roots[rows]
            links += known.times(values.T, rows)
        self._known = np.append(self._known, places)
        self.plain = _bordered(self.plain, links, own)
        if self.levels is None:
            self.within = self.plain
            return
        sums = self.levels.sums(values)
        effects = self.levels.solver.solve(sums)
        own = own - sums.T @ effects
        self.within = _bordered(self.within, links - self.level_sums.T @ effects, (own + own.T) / 2)
        self.level_sums = np.hstack([self.level_sums, sums])
        self.level_effects = np.hstack([self.level_effects, effects])

    @cached_property
    def _roots(self) -> Floats | None:
        return None if (self.weights == 1).all() else np.sqrt(self.weights)

    def sd(self, matrix: Matrix) -> Floats:
        """Of the parts' columns, within the levels."""
        ones, *slots = self.slots(matrix)
        explained = self.within[ones, slots] ** 2 / self.within[ones, ones]
        return np.sqrt(
            np.maximum(self.within.diagonal()[slots] - explained, 0) / self.weights.sum()
        )

    def partialled(self, view: View, matrix: Matrix, solution: Solution) -> Floats:
        """The cross-products of what a fit of `matrix`, with this penalty, leaves of the view."""
        self.slots(matrix)
        scratch = copy(self)  # So that later columns need not be multiplied by these.
        slots = scratch.slots(view)
        rows = scratch.within.take(slots, axis=1)
        ones, *others = self.slots(matrix)
        shift = self.within[ones, others] / self.within[ones, ones]
        centred = rows[others] - np.outer(shift, rows[ones])
        explained = np.vstack(
            [rows[ones] / self.within[ones, ones] ** 0.5, solution.root.T @ centred[solution.kept]]
        )
        return rows[slots] - explained.T @ explained

    def values_within(self, view: View, rows: Ints | slice = slice(None)) -> Floats:
        """A new (columns, rows) array, less what the levels account for."""
        values = view.values(rows)
        if self.levels is not None:
            slots = self.slots(view)
            values -= (self.levels.indicators[rows] @ self.level_effects[:, slots]).T
        return values

    def moments(self, matrix: Matrix, responses: Floats) -> tuple[Moments, Absorption | None]:
        """Of the parts' columns and then the (m, rows) responses; and what the levels leave."""
        slots = self.slots(matrix)
        count = len(responses)
        centre = responses @ self.weights / self.weights.sum()
        responses = responses - centre[:, None]
        weighted = self.weights * responses
        products = np.column_stack([matrix.times(each) for each in weighted])
        cross = np.vstack([products, responses @ weighted.T])
        centres = np.append(matrix.centres, centre)

        def centred(products: Floats, cross: Floats) -> tuple[Moments, Floats]:
            chosen = products.take(slots[1:], axis=0).take(slots[1:], axis=1)
            scatter = _bordered(chosen, cross[1:-count], cross[-count:])
            totals = np.append(products[slots[0], slots[1:]], cross[0])
            shift = totals / products[slots[0], slots[0]]
            scatter -= totals[:, None] * shift
            return Moments(
                len(self.weights), float(self.weights.sum()), centres + shift, scatter
            ), shift

        before, plain_shift = centred(self.plain, cross)
        if self.levels is None:
            return before, None
        sums = np.hstack([self.level_sums.take(slots, axis=1), self.levels.sums(weighted)])
        effects = np.hstack(
            [self.level_effects.take(slots, axis=1), self.levels.solver.solve(sums[:, -count:])]
        )
        within, shift = centred(self.within, cross - effects.T @ sums[:, -count:])
        sums = sums[:, 1:] - sums[:, :1] * plain_shift
        effects = effects[:, 1:] - effects[:, :1] * shift
        return before, Absorption(before, within, self.levels.solver, sums, effects)


def _bordered(corner: Floats, links: Floats, own: Floats) -> Floats:
    size = len(corner)
    whole = np.empty((size + len(own),) * 2)
    whole[:size, :size] = corner
    whole[:size, size:] = links
    whole[size:, :size] = links.T
    whole[size:, size:] = own
    return whole


@dataclass
class Cached:
    """One equation on the sample. It keeps its last step's weights and working response."""

    matrix: Matrix
    products: CrossProducts
    y: Floats
    prior: Floats  # The rows' own weights.
    offset: Floats | float = 0.0
    # The mean change in the logs of the working weights, up to which the old ones still serve.
    most_drift: float = 1e-6

    def __post_init__(self) -> None:
        self.response = self.y

    @classmethod
    def of(cls, spec: Spec, parts: Sequence[Part], block: Block) -> "Cached":
        """For one fit, with a cache of its own. `parts` are those of the spec's design."""
        cache = ColumnCache(block)
        weights = spec.weights_or_ones(block)
        return cls(
            cache.matrix(parts),
            CrossProducts(cache, weights),
            spec.response.observe(block),
            weights,
        )

    def step(
        self, spec: Spec, point: Point, solve: Solve | None, ceiling: float, exact: bool
    ) -> Estimate | None:
        if spec.likelihood.constant_curvature:
            return self.solved(spec, solve)
        assert point is not None
        eta = (
            self.eta(point)
            if isinstance(point, LinearPredictor)
            else point(self.matrix.cache.sample)
        )
        found = spec.likelihood.derivatives(self.y, eta, self.prior)
        gradient, curvature, deviance, _ = found
        if not (np.isfinite(deviance) and deviance <= ceiling):
            return None
        if exact or _drift(curvature, self.products.weights) > self.most_drift:
            self.products = self.products.reweighted(curvature)
        # Whatever the weights, this response has the right gradient.
        residual = gradient / self.products.weights
        self.response = eta + residual
        pearson = float(gradient @ residual)
        if not (found.own and isinstance(point, LinearPredictor)):
            return self.solved(spec, solve, deviance, pearson)
        z, own = own_columns(found)
        responses = np.vstack([z, self.response - self.offset])
        moments, absorption = self.products.moments(self.matrix, responses)
        step = least_squares_step(
            spec, Sums(moments, deviance, pearson, own=own), absorption, solve
        )
        self.response -= (step.spec.likelihood.parameters - spec.likelihood.parameters) @ z
        return step

    def solved(
        self, spec: Spec, solve: Solve | None, deviance: float = 0.0, pearson: float = 0.0
    ) -> Estimate:
        """Least squares on the working response as it stands."""
        response = self.response - self.offset
        moments, absorption = self.products.moments(self.matrix, response[None])
        return least_squares_step(spec, Sums(moments, deviance, pearson), absorption, solve)

    def eta(self, point: LinearPredictor) -> Floats:
        level = point.intercept + self.matrix.centres @ point.slopes
        eta = self.matrix.combine(np.append(level, point.slopes)) + self.offset
        if self.products.levels:
            for effects, codes in zip(point.effects, self.products.levels.codes, strict=False):
                eta += effects.take(codes)
        return eta

    def residual_size(self, spec: Spec, point: LinearPredictor, share: float) -> float:
        sizes = np.abs(self.y - self.eta(point))
        if spec.likelihood.linear:
            sizes *= np.sqrt(self.prior)
        place = int(share * (len(sizes) - 1))
        return float(np.partition(sizes, place)[place])

    def response_mean(self, spec: Spec) -> float:
        return float(self.prior @ np.atleast_2d(self.y)[0] / self.prior.sum())


def _drift(new: Floats, old: Floats) -> float:
    return float(np.maximum(new, old) @ np.abs(np.log(new / old + 1e-9)) / old.sum())
