"""Answers contrasts for a searched model: chooses its controls and clusters, and corrects it."""

from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

import numpy as np

from unbend.effects.changes import Move
from unbend.effects.contrasts import Contrast, Period
from unbend.effects.controls import ColumnFacts, Controls, controls_for
from unbend.effects.correction import correct, unshrunk
from unbend.effects.dependence import is_nearly_sorted, is_sorted, neighbours_alike, periods
from unbend.effects.estimators import EffectEstimator
from unbend.effects.facets import Facet, facets_of
from unbend.effects.posterior import own_reaches
from unbend.effects.records import Difference
from unbend.effects.responses import residuals_of
from unbend.effects.ties import Ties
from unbend.engine.estimate import Estimate
from unbend.inference.contrast_variance import Clusters, Freedom
from unbend.inference.equation import FittedEquation
from unbend.model.calibrated import Calibrated
from unbend.model.distributed import Distributed
from unbend.model.explain import typical_fitted
from unbend.model.model import Model
from unbend.passes.blocks import Block, Floats
from unbend.passes.hashing import row_keys
from unbend.passes.source import Source
from unbend.terms.design import Design, Variable
from unbend.terms.learning import distinct
from unbend.terms.variables import Basis, Levelled

_LEVERAGED_ROWS = 2000  # With more, every row is taken to have the model's average leverage.
_LEAST_FREEDOM = 0.25
_MOST_TIED = 100  # The largest columns, whose ties are looked at.
_SLOW = 0.9  # The correlation for which a date is cut into periods, where none shows.
_LEAST_TIMES = 24  # Fewer, such as some years, are a column like any other.
_GRADIENT_ROWS = 200
_FEW_GROUPS = 30
_SEASONAL = 0.05  # The share of a date's part in the predictions that a period must explain.


class Structure(NamedTuple):
    """Of the rows, as was asked or as the table shows."""

    group: str | None
    time: str | None
    memorized: bool  # Whether the model does much worse on new groups.
    freedom: float  # The share of the errors' variance that its tables of cells leave in residuals.
    held: tuple[str, ...] = ()  # Columns that are only held equal, and so are no drivers.
    traits: Mapping[str, str] = {}  # Columns that a category's levels fix, with that category.


class SearchedEffects(EffectEstimator):
    """For `fit`. `predictors` are all that the search could use, whether or not it did."""

    def __init__(
        self,
        model: Model,
        estimate: Estimate,
        source: Source,
        predictors: Sequence[str],
        copies: Mapping[str, str],
        ranges: dict[str, tuple[float, float]],
        structure: Structure,
        dates: Collection[str],
    ) -> None:
        super().__init__(model, estimate, source, predictors)
        self.copies = copies
        self.ranges = ranges
        self._structure = structure
        self.held = structure.held
        self._dates = dates
        # Where the groups have effects of their own, the controls hold them equal too.
        levelled = (v for v in model.design.used.values() if isinstance(v, Levelled))
        fitted = any(structure.group in v.columns for v in levelled)
        self._groups_vary = structure.group is not None and not fitted

    @cached_property
    def _few_groups(self) -> int:
        """How many there are, if they are few and have no effects of their own; or else 0."""
        if (group := self._structure.group) is None or not self._groups_vary:
            return 0
        count = len(np.unique(row_keys(self.draw([group]), [group])))
        return count if count <= _FEW_GROUPS else 0

    @property
    def _memorized(self) -> bool:
        """Whether the model's curves may owe their shape to what single groups happen to share."""
        return self._groups_vary and (self._structure.memorized or self._few_groups > 0)

    @cached_property
    def facets(self) -> dict[str, list[Facet]]:
        """Of the largest columns, on the few rows."""
        names = [name for name in self.sizes if name not in self.held]
        return {name: self.facets_of(name) for name in names[:_MOST_TIED]}

    def shift(self, name: str) -> Move | None:
        """A step or a factor that shows the column better than two values would."""
        return None

    def facets_of(self, name: str) -> list[Facet]:
        return list(facets_of(self.few, name, self._dates))

    @cached_property
    def ties(self) -> Ties:
        """An exposure is tied to nothing, so that the other drivers compare rates."""
        offset = self.model.design.offset
        free = (own for name, own in self.facets.items() if not (offset and name in offset.columns))
        return Ties([each for own in free for each in own], self.sizes)

    @property
    def variables(self) -> list[Variable]:
        return [*self._controls.design.used.values(), *self._controls.absorbed]

    def differences(self, contrasts: Sequence[Contrast]) -> dict[Contrast, Difference]:
        """All share one regression, unless each has controls of its own."""
        crowded = self._controls.crowded(self.sample)
        # A model can all but reproduce few rows, or few units. Then its residuals say nothing.
        model = _without_terms(self.model) if crowded or self._memorized else self.model
        found: dict[Contrast, Difference] = {}

        def own_controls(each: Contrast) -> object:
            return (each.columns, each.by) if crowded or each.by else None, self._unit_of(each)

        for _, run in groupby(contrasts, own_controls):
            batch = list(run)
            first = batch[0]
            controls = self._controls
            if crowded:
                controls = controls.doubly_selected(*self._standardized, first.columns)
            if first.by:
                controls = controls.split_by(first.by, first.columns)
            if unit := self._unit_of(first):
                found |= self._corrected(_without_terms(self.model), controls.without(unit), batch)
            else:
                found |= self._corrected(model, controls, batch)
        return found

    def _unit_of(self, contrast: Contrast) -> str | None:
        """A trait's effect is a comparison among units, so those cannot be held equal."""
        return self._structure.traits.get(contrast.change.columns[0])

    def _corrected(
        self, model: Model, controls: Controls, contrasts: list[Contrast]
    ) -> dict[Contrast, Difference]:
        ways = {contrast: self._ways(contrast) for contrast in contrasts}
        freedom = self._freedom if model is self.model else unshrunk
        names = self.estimate.spec.columns
        found = correct(model, self.trials, controls, self.source, ways, freedom, names)
        if model is self.model and self._bends and contrasts[0].by is None:
            floor = own_reaches(model, self.estimate, self._rows_for(contrasts), contrasts)
            found = found._replace(
                reaches=np.maximum(found.reaches, floor),
                independent_reaches=np.maximum(found.independent_reaches, floor),
            )
        return dict(zip(ways, map(self._within_bounds, *(x.tolist() for x in found)), strict=True))

    @property
    def _bends(self) -> bool:
        """Whether the model's mean is more than a sum of lines and levels."""
        design = self.estimate.spec.design
        curved = any(isinstance(each, Basis) for each in design.used.values())
        return self.model.outcome.transformed or curved or bool(design.crossed)

    def _rows_for(self, contrasts: Sequence[Contrast]) -> Block:
        needs = (each.needs for each in contrasts)
        names = distinct([self.model.design.columns, self.trials.columns, *needs])
        sample = self.sample if set(names) <= set(self.sample.columns) else self.draw(names)
        return self.typical_rows(sample.select(names), _GRADIENT_ROWS)

    def _within_bounds(
        self, rows: int, estimate: float, base: float, reach: float, independent_reach: float
    ) -> Difference:
        """Neither side's mean may lie beyond what the target can be."""
        assert isinstance(self.model.outcome, Calibrated | Distributed)
        low, high = self.model.outcome.back.outer_limits
        sides = base, base + estimate
        if not low <= min(sides) <= max(sides) <= high:
            base, changed = np.clip(sides, low, high).tolist()
            estimate = changed - base
        # Two means among the target's values differ by less than those do.
        least, most = self.target_range
        widest = most - least if least <= min(sides) <= max(sides) <= most else high - low
        if not reach <= widest:  # Such limits would say nothing.
            return Difference(rows)
        inflation = (reach / independent_reach) ** 2 if independent_reach else 1.0
        return Difference(rows, estimate, base, reach, widest=widest, inflation=inflation)

    @cached_property
    def target_range(self) -> tuple[float, float]:
        target = self.model.target.evaluate(self.sample)
        return float(target.min()), float(target.max())

    @property
    def _freedom(self) -> Freedom:
        """The model's residuals are too small by their leverage in it.

        This goes to the workers, so it must not refer to the source.
        """
        average = self.estimate.solution.df.sum() / self.model.rows
        few = self.model.rows <= _LEVERAGED_ROWS
        equation = FittedEquation.of(self.estimate, leverage=False) if few else None
        most = self._structure.freedom

        def freedom(block: Block) -> Floats | float:
            leverage = equation.rows(block).leverage if equation else average
            return np.fmax(np.fmin(1 - leverage, most), _LEAST_FREEDOM)

        return freedom

    def _ways(self, contrast: Contrast) -> list[Clusters]:
        """Of clustering the errors. The widest limits stand."""
        ways = list(self._runs.values())
        group = self._structure.group
        # A contrast between two groups has too few of them to vary.
        if group and not (group in contrast.columns and group in self.counts):
            ways.append(Clusters(group))
        if (unit := self._unit_of(contrast)) and Clusters(unit) not in ways:
            ways.append(Clusters(unit))
        # Even slightly like errors matter when it is the date that changes.
        dates = sorted(contrast.columns.intersection(self._dates).difference(self._runs))
        return ways + [periods(self.sample, name, _SLOW) for name in dates[:1]]

    @cached_property
    def _runs(self) -> dict[str | None, Clusters]:
        """Periods of the time, and of the rows' own order, where neighbours have like errors."""
        sample = self.sample
        residuals = residuals_of(self.model, sample)
        found: dict[str | None, float] = {}
        if not is_nearly_sorted(
            self.model.target.evaluate(sample)
        ):  # That says nothing of the errors.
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
        straight = {n for n, own in self.facets.items() if len(own[0].seen) <= self._few_groups}
        sizes = {name: size for name, size in self.sizes.items() if name not in self.copies}
        predictors = ColumnFacts(sizes, self.pairs, self.counts, self.seasons, self.ties, straight)
        return controls_for(self.model.design, self.sample, predictors, whole)

    @cached_property
    def _standardized(self) -> tuple[Floats, Floats]:
        """The controls on the sample, as (columns, rows) of z-scores, and the target."""
        rows = self.sample.where(self._controls.known(self.sample))
        matrix = np.nan_to_num(self._controls.design.matrix(rows), copy=False)
        matrix -= matrix.mean(axis=0)
        matrix /= np.maximum(matrix.std(axis=0), 1e-300)
        return matrix.T, self.model.target.evaluate(rows)


def _without_terms(model: Model) -> Model:
    return model.replace(
        design=Design(True, (), ()),
        intercept=typical_fitted(model),
        coefficients=(),
        widening=type(model.widening)(),
        training=None,
    )
