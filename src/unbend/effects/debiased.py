"""A searched model's answer to a contrast, corrected by one step.

Shrinking the confounders moves their effect onto the column in question. So the model's residuals
are regressed on the controls, and that regression's answer is added to the model's own
(Chernozhukov, Newey and Singh, 2022). The limits are that regression's, with robust errors.

In a large table the regression still uses every row, but the model's own answer is averaged over a
sample. What that sampling adds is in the limits.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import groupby

import numpy as np
from scipy.special import stdtrit

from unbend.effects.contrasts import Contrast
from unbend.effects.controls import Controls, controls_for
from unbend.effects.estimators import EffectEstimator
from unbend.effects.records import Difference
from unbend.effects.responses import residuals_of, respond
from unbend.engine.estimate import Estimate, estimate
from unbend.engine.observations import TOO_WIDE
from unbend.engine.spec import Spec
from unbend.inference.covariance import estimable
from unbend.inference.sandwich import Clusters, contrast_variances
from unbend.model.explain import typical_fitted
from unbend.model.model import Model
from unbend.options import FoldOptions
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
_PERIODS = 20


class SearchedEffects(EffectEstimator):
    """For `fit`. `predictors` are all that the search could use, whether or not it did.

    The model has `memorized` the groups of `folds` if it does much worse on new ones.
    """

    def __init__(
        self,
        model: Model,
        estimate: Estimate,
        source: Source,
        predictors: Sequence[str],
        ranges: dict[str, tuple[float, float]],
        folds: FoldOptions,
        memorized: bool,
    ) -> None:
        super().__init__(model, estimate, source, predictors)
        self.ranges = ranges
        self._folds = folds
        self._dates = [reading.name for reading in model.readings if reading.kind == "date"]
        # Where the groups have effects of their own, the controls hold them equal too.
        levelled = (v for v in model.design.used.values() if isinstance(v, Levelled))
        self._memorized = memorized and not any(folds.group in v.columns for v in levelled)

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
        clusters = list(map(self._clusters, contrasts))
        names = distinct([spec.columns, *(each.needs for each in (*contrasts, *clusters) if each)])
        source = self.source.where(controls.known, controls.complete)
        every = some = _with_residuals(model, source, names, spec.design.width)
        if (share := np.clip(model.rows / 5, *_SAMPLED_ROWS) / model.rows) < 0.5:
            source = source.where(lambda block: in_sample(block.positions, share), ())
            some = _with_residuals(model, source, names, spec.design.width)

        # The model's own answer, and the regression's.
        found = estimate(spec, every, partial(_ridge, controls.ridges))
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
        estimates = gaps / seen + first - second
        bases = (bases + residuals) / seen + second

        # The limits.
        by_slope, by_level = np.hsplit(moves[:, 0] - moves[:, 1], [spec.design.width])
        if found.absorption:
            by_slope, by_level = found.absorption.partial_out(by_slope, by_level)
        known = np.array([estimable(found, move, controls.ridges == 0) for move in by_slope])
        variance, df = contrast_variances(found, by_slope, by_level, clusters, every)
        levels = sum(map(np.count_nonzero, found.level_weights))
        spare = found.rows - len(found.solution.kept) - max(levels, 1)
        if model is self.model:  # Its residuals are too small by its own coefficients.
            free = 1 - self.estimate.solution.df.sum() / model.rows
            variance *= max(spare / found.rows / max(free, 0.25), 1)
        # What is added where a sample stood in for all the rows.
        variance += (squares / seen - (gaps / seen) ** 2).clip(0) * (1 / seen - 1 / rows)
        reaches = stdtrit(np.minimum(df, spare), (1 + self.level) / 2) * np.sqrt(variance)
        figures = np.where(known & np.isfinite(reaches), [estimates, bases, reaches], np.nan)
        return dict(zip(responses, map(Difference, rows.tolist(), *figures.tolist()), strict=True))

    def _clusters(self, contrast: Contrast) -> Clusters | None:
        """Near dates have like errors, which matters most when it is the date that changes."""
        group = self._folds.group
        # A contrast between two groups has too few of them to vary.
        if group and not (group in contrast.columns and group in self.counts):
            return Clusters(group)
        time = self._folds.time or next((n for n in self._dates if n in contrast.columns), None)
        if time is None:
            return None
        times = (self.sample if time in self.sample.columns else self.draw([time])).numbers(time)
        starts = np.nanquantile(times, np.arange(1, _PERIODS) / _PERIODS, method="higher")
        return Clusters(time, tuple(np.unique(starts)))

    @cached_property
    def _controls(self) -> Controls:
        whole = len(self.sample) >= self.model.rows
        design = self.model.design
        return controls_for(
            design, self.sample, self.sizes, self.pairs, self.counts, self._dates, whole
        )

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
