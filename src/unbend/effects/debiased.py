"""A searched model's answer to a contrast, corrected by one step.

Shrinking the confounders moves their effect onto the column in question. So the model's residuals
are regressed on the controls, and that regression's answer is added to the model's own
(Chernozhukov, Newey and Singh, 2022). The limits are that regression's, with robust errors.

Where rows depend on each other the model has learned some of what they share, so its residuals
understate it. There the limits come from a regression of the target itself on the controls.

In a large table the regression still uses every row, but the model's own answer is averaged over a
sample. What that sampling adds is in the limits.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import chain, groupby
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from unbend.effects.contrasts import Contrast, Period
from unbend.effects.controls import Controls, Predictors, controls_for
from unbend.effects.dependence import is_sorted, neighbours_alike, periods
from unbend.effects.estimators import EffectEstimator
from unbend.effects.facets import Facet, facets_of
from unbend.effects.records import Difference
from unbend.effects.responses import residuals_of, respond
from unbend.effects.ties import Ties
from unbend.engine.estimate import Estimate, estimate
from unbend.engine.observations import TOO_WIDE
from unbend.engine.spec import Spec
from unbend.inference.contrast_variance import Clusters, Freedom, contrast_variances
from unbend.inference.covariance import estimable
from unbend.inference.equation import FittedEquation
from unbend.model.calibrated import Calibrated
from unbend.model.explain import typical_fitted
from unbend.model.model import Model
from unbend.passes.blocks import Block, Floats, Ints
from unbend.passes.capacity import make_room
from unbend.passes.derived import with_column
from unbend.passes.moments import Moments
from unbend.passes.sample import draw_sample, in_sample
from unbend.passes.source import MemorySource, Source
from unbend.solvers.least_squares import Solution, solve
from unbend.terms.design import Design, Lookup, Variable
from unbend.terms.expressions import Column
from unbend.terms.learning import distinct
from unbend.terms.variables import Levelled

_RESIDUAL = "\0residual"
_SAMPLED_ROWS = 4000, 100_000  # A fifth of the rows, within these.
_HELD_CELLS = 2**22  # A table this small is kept with its residuals between the passes.
_LEVERAGED_ROWS = 2000  # With more, every row is taken to have the model's average leverage.
_LEAST_FREEDOM = 0.25
_ROUNDING = 0.25  # By this share, a change may miss a relation such as total = a + b.
_MOST_TIED = 100  # The largest columns, whose ties are looked at.
_SLOW = 0.9  # The correlation for which a date is cut into periods, where none shows.
_LEAST_TIMES = 24  # Fewer, such as some years, are a column like any other.
_SEASONAL = 0.05  # The share of a date's part in the predictions that a period must explain.


class Structure(NamedTuple):
    """Of the rows, as was asked or as the table shows."""

    group: str | None
    time: str | None
    memorized: bool  # Whether the model does much worse on new groups.


class SearchedEffects(EffectEstimator):
    """For `fit`. `predictors` are all that the search could use, whether or not it did."""

    def __init__(
        self,
        model: Model,
        estimate: Estimate,
        source: Source,
        predictors: Sequence[str],
        ranges: dict[str, tuple[float, float]],
        structure: Structure,
        dates: Collection[str],
    ) -> None:
        super().__init__(model, estimate, source, predictors)
        self.ranges = ranges
        self._structure = structure
        self._dates = dates
        # Where the groups have effects of their own, the controls hold them equal too.
        levelled = (v for v in model.design.used.values() if isinstance(v, Levelled))
        fitted = any(structure.group in v.columns for v in levelled)
        self._memorized = structure.memorized and not fitted

    @cached_property
    def facets(self) -> dict[str, list[Facet]]:
        """Of the largest columns, on the few rows."""
        return {name: self.facets_of(name) for name in list(self.sizes)[:_MOST_TIED]}

    def facets_of(self, name: str) -> list[Facet]:
        return list(facets_of(self.few, name, self._dates))

    @cached_property
    def ties(self) -> Ties:
        return Ties([each for own in self.facets.values() for each in own], self.sizes)

    @property
    def variables(self) -> list[Variable]:
        return [*self._controls.design.used.values(), *self._controls.absorbed]

    def differences(self, contrasts: Sequence[Contrast]) -> dict[Contrast, Difference]:
        """All share one regression, unless each has controls of its own."""
        crowded = self._controls.crowded(self.sample)
        # A model can all but reproduce few rows, or few units. Then its residuals say nothing.
        model = _without_terms(self.model) if crowded or self._memorized else self.model
        found: dict[Contrast, Difference] = {}
        for _, run in groupby(contrasts, lambda c: (c.columns, c.by) if crowded or c.by else None):
            batch = list(run)
            first = batch[0]
            controls = self._controls
            if crowded:
                controls = controls.doubly_selected(*self._standardized, first.columns)
            if first.by:
                controls = controls.split_by(first.by, first.columns)
            found |= self._corrected(model, controls, batch)
        return found

    def _corrected(
        self, model: Model, controls: Controls, contrasts: list[Contrast]
    ) -> dict[Contrast, Difference]:
        weights = Column(model.weights) if model.weights else None
        absorbed = tuple(map(_Pooled.of, controls.absorbed))
        spec = Spec(controls.design, Column(_RESIDUAL), weights, absorbed=absorbed)
        ways = {contrast: self._ways(contrast) for contrast in contrasts}
        clusters = list(dict.fromkeys(chain(*ways.values())))
        needs = [each.needs for each in contrasts] + [tuple(each.needs) for each in clusters]
        names = distinct([spec.columns, self.estimate.spec.columns, *needs])
        source = self.source.where(controls.known, controls.complete)
        every = some = _with_residuals(model, source, names, spec.design.width)
        if (share := np.clip(model.rows / 5, *_SAMPLED_ROWS) / model.rows) < 0.5:
            source = source.where(lambda block: in_sample(block.positions, share), ())
            some = _with_residuals(model, source, names, spec.design.width)

        # The model's own answer, and the regression's.
        solver = partial(_ridge, controls.ridges)
        found = estimate(spec, every, solver)
        responses = respond(model, spec, some, contrasts)
        if some is not every:
            # Rows that are left out need an exact count, and a sample may hold none that change.
            again = [c for c, each in responses.items() if each.left_out or not each.moves.any()]
            responses |= respond(model, spec, every, again)
        totals = map(np.array, zip(*responses.values(), strict=True))
        seen, left_out, gaps, squares, bases, residuals, moves, _ = totals
        rows = found.rows - left_out
        moves = moves[:, :, 1:] / np.maximum(seen, 1)[:, None, None]
        effects = [by_code[:-2] for by_code in found.predictor.effects]
        first, second = (moves @ np.hstack([found.solution.slopes, *effects])).T
        low, high = self._limits
        bases = (bases + residuals) / seen + second
        estimates = gaps / seen + first - second
        # Neither side's mean may lie beyond what the target can be.
        beyond = (bases + estimates).clip(low, high) != bases + estimates
        beyond |= bases.clip(low, high) != bases
        held = (bases + estimates).clip(low, high) - bases.clip(low, high)
        estimates = np.where(beyond, held, estimates)

        # The limits.
        by_slope, by_level = np.hsplit(moves[:, 0] - moves[:, 1], [spec.design.width])
        if found.absorption:
            by_slope, by_level = found.absorption.partial_out(by_slope, by_level)
        known = np.array([estimable(found, m, controls.ridges == 0, _ROUNDING) for m in by_slope])
        levels = sum(map(np.count_nonzero, found.level_weights))
        spare = found.rows - len(found.solution.kept) - max(levels, 1)
        # What is added where a sample stood in for all the rows.
        sampling = (squares / seen - (gaps / seen) ** 2).clip(0) * (1 / seen - 1 / rows)

        def reaches_of(fit: Estimate, clusters: list[Clusters], freedom: Freedom) -> Floats:
            variances, df = contrast_variances(
                fit, by_slope, by_level, clusters, every, freedom, self.estimate.spec.columns
            )
            multiples = stdtrit(np.minimum(df, spare), (1 + self.level) / 2)
            return multiples * np.sqrt(variances + sampling)

        (by_row,) = reaches_of(found, [], self._freedom if model is self.model else _free)
        reaches = by_row
        if clusters:
            plain = estimate(replace(spec, response=model.target), every, solver)
            by_way = reaches_of(plain, clusters, _free)[1:]
            applies = [[way in ways[contrast] for contrast in responses] for way in clusters]
            reaches = np.maximum(by_row, np.where(applies, np.nan_to_num(by_way), 0).max(axis=0))
        # Two means among the target's values differ by less than those. Wider limits say nothing.
        least, most = self.target_range
        among = (np.minimum(bases, bases + estimates) >= least) & (
            np.maximum(bases, bases + estimates) <= most
        )
        widest = np.where(among, most - least, high - low)
        known &= reaches <= widest
        figures = np.where(known, [estimates, bases.clip(low, high), reaches], np.nan).T.tolist()
        inflations = np.where(reaches > by_row, (reaches / by_row) ** 2, 1).tolist()
        answers = zip(responses, rows.tolist(), figures, widest.tolist(), inflations, strict=True)
        return {
            contrast: Difference(count, *own)._replace(widest=span, inflation=inflation)
            for contrast, count, own, span, inflation in answers
        }

    @property
    def _limits(self) -> tuple[float, float]:
        assert isinstance(self.model.outcome, Calibrated)
        return self.model.outcome.back.outer_limits

    @cached_property
    def target_range(self) -> tuple[float, float]:
        target = self.model.target.evaluate(self.sample)
        return float(target.min()), float(target.max())

    def _freedom(self, block: Block) -> Floats | float:
        """The model's residuals are too small by their leverage in it."""
        found = self.estimate
        if self.model.rows > _LEVERAGED_ROWS:
            return max(1 - found.solution.df.sum() / self.model.rows, _LEAST_FREEDOM)
        leverage = FittedEquation.of(found, leverage=False).rows(block).leverage
        # A row that the model leans on may have little leverage among the controls.
        return np.fmax(1 - leverage, _LEAST_FREEDOM) ** (2 if self.model.outcome.transformed else 1)

    def _ways(self, contrast: Contrast) -> list[Clusters]:
        """Of clustering the errors. The widest limits stand."""
        ways = list(self._runs.values())
        group = self._structure.group
        # A contrast between two groups has too few of them to vary.
        if group and not (group in contrast.columns and group in self.counts):
            ways.append(Clusters(group))
        # Even slightly like errors matter when it is the date that changes.
        dates = sorted(contrast.columns.intersection(self._dates).difference(self._runs))
        return ways + [periods(self.sample, name, _SLOW) for name in dates[:1]]

    @cached_property
    def _runs(self) -> dict[str | None, Clusters]:
        """Periods of the time, and of the rows' own order, where neighbours have like errors."""
        sample = self.sample
        residuals = residuals_of(self.model, sample)
        found: dict[str | None, float] = {}
        if not is_sorted(self.model.target.evaluate(sample)):  # That says nothing of the errors.
            found[None] = neighbours_alike(sample, None, residuals)
        if (time := self._structure.time) is not None:
            extra = self.draw([time]).columns if time not in sample.columns else {}
            sample = Block({**sample.columns, **extra}, sample.positions)
            if len(np.unique(sample.numbers(time))) >= _LEAST_TIMES:
                # A model that follows the time may have taken the likeness out of its errors.
                hidden = _SLOW if self.sizes.get(time) else 0.0
                found[time] = max(neighbours_alike(sample, time, residuals), hidden)
                if is_sorted(sample.numbers(time)):
                    found.pop(None, None)
        return {order: periods(sample, order, each) for order, each in found.items() if each}

    @cached_property
    def seasons(self) -> dict[str, list[Period]]:
        """For each date, the periods along which it moves the predictions."""

        def moving(name: str) -> list[Period]:
            share = np.nan_to_num(self.shares[name])
            facets = self.facets.get(name, ())
            return [f.cycle for f in facets if f.cycle and f.explains(share) > _SEASONAL]

        return {name: moving(name) for name in self.predictors if name in self._dates}

    @property
    def tested_pairs(self) -> list[tuple[str, str]]:
        """Those whose product is a control. For others, the limits would not cover the pair."""
        design = self._controls.design
        products = {frozenset(design.columns_of(k)) for k in range(len(design.terms))}
        return [pair for pair in self.pairs if frozenset(pair) in products]

    @cached_property
    def _controls(self) -> Controls:
        whole = len(self.sample) >= self.model.rows
        predictors = Predictors(self.sizes, self.pairs, self.counts, self.seasons, self.ties)
        return controls_for(self.model.design, self.sample, predictors, whole)

    @cached_property
    def _standardized(self) -> tuple[Floats, Floats]:
        """The controls on the sample, as (columns, rows) of z-scores, and the target."""
        rows = self.sample.where(self._controls.known(self.sample))
        matrix = np.nan_to_num(self._controls.design.matrix(rows), copy=False)
        matrix -= matrix.mean(axis=0)
        matrix /= np.maximum(matrix.std(axis=0), 1e-300)
        return matrix.T, self.model.target.evaluate(rows)


def _free(block: Block) -> float:
    return 1.0


def _without_terms(model: Model) -> Model:
    return model.replace(
        design=Design(True, (), ()),
        intercept=typical_fitted(model),
        coefficients=(),
        widening=type(model.widening)(),
        training=None,
    )


def _with_residuals(model: Model, source: Source, names: Sequence[str], width: int) -> Source:
    """The rows that have one. `names` will be read, and make a design of `width` columns."""
    read = model.design.columns + model.target.columns
    names = distinct([names, read])
    source = with_column(source, _RESIDUAL, partial(residuals_of, model), read)
    source = source.where(lambda block: np.isfinite(block.numbers(_RESIDUAL)), [_RESIDUAL])
    if source.rows * len(names) <= _HELD_CELLS:
        source = MemorySource(draw_sample(source, source.rows, names))
    return make_room(source, width, TOO_WIDE)


def _ridge(ridges: Floats, moments: Moments) -> Solution:
    """Each penalty is in rows' worth of the column's variance. An infinite one leaves it out."""
    chosen = np.append(ridges < np.inf, True)
    scatter = moments.scatter * np.outer(chosen, chosen)
    shares = np.append(np.nan_to_num(ridges, posinf=0), 0) / moments.rows
    return solve(replace(moments, scatter=scatter + np.diag(scatter.diagonal() * shares)))


class _Pooled(Lookup):
    """With one more level for all other rows, since fixed effects need every row to have one."""

    @classmethod
    def of(cls, known: Lookup) -> "_Pooled":
        return cls(known.label, known.source, (*known.levels, "\0other"), (*known.values, 0), 0)

    def codes(self, block: Block) -> Ints:
        return np.minimum(super().codes(block), len(self.levels) - 1)
