"""The two ways to answer a contrast: as the model was written, or corrected after a search."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import combinations

import msgspec
import numpy as np

from unbend.effects.changes import scattered
from unbend.effects.contrasts import Contrast, Difference
from unbend.effects.controls import MOST_INDICATORS, Controls, controls_for
from unbend.effects.debiased import debiased_differences
from unbend.effects.support import level_counts
from unbend.effects.written import written_differences
from unbend.inference.analysis import Analysis
from unbend.inference.covariance import Covariance
from unbend.inference.sandwich import Clusters
from unbend.model.explain import column_shares, term_contributions, training_of
from unbend.model.model import Model
from unbend.model.recording import SAMPLE_ROWS
from unbend.options import FoldOptions
from unbend.passes.blocks import Block, Floats, Labels, concatenate
from unbend.passes.moments import Moments
from unbend.passes.sample import draw_sample
from unbend.passes.source import MemorySource, Source
from unbend.solvers.least_squares import independent_columns
from unbend.terms.design import Design, Variable
from unbend.terms.learning import distinct
from unbend.terms.variables import Levelled

_MOST_CELLS = 2**22  # Of the sample.
_PAIR_ROWS = 2000
_MOST_NUMBERS = 300
_PERIODS = 20
_LARGE = 200_000  # Rows, from which a pass takes a time that is felt.


class EffectEstimator(ABC):
    """`source` has the rows that were fitted, and `predictors` the columns held equal."""

    covariance: Covariance | None = None
    level = 0.95
    has_limits = True

    def __init__(self, model: Model, source: Source, predictors: Sequence[str]) -> None:
        self.model = model
        self.source = source
        self.predictors = distinct([predictors, model.design.columns])

    @abstractmethod
    def differences(self, contrasts: Sequence[Contrast]) -> dict[Contrast, Difference]:
        """Each is the same whichever others are asked for with it."""

    @property
    def variables(self) -> list[Variable]:
        """Those that the answers rest on. A contrast cannot tell of levels that they lack."""
        return list(self.model.design.used.values())

    def draw(self, names: Sequence[str]) -> Block:
        rows = int(np.clip(_MOST_CELLS // max(len(self.predictors), 1), 2000, SAMPLE_ROWS))
        share = self.source.rows / self.model.rows  # The source counts rows that it skips.
        return draw_sample(self.source, int(np.ceil(rows * share)), names)

    @cached_property
    def sample(self) -> Block:
        return self.draw(distinct([self.predictors, self.model.target.columns]))

    @cached_property
    def sizes(self) -> dict[str, float]:
        """The sd of each column's share of the predictions, over the target's; largest first."""
        averages = training_of(self.model, "a ranking").averages
        shares = column_shares(self.model, averages, self.sample)[2]
        spread = _sd(self.model.target.evaluate(self.sample)) or 1
        sizes = {n: _sd(shares[n]) / spread if n in shares else 0.0 for n in self.predictors}
        return dict(sorted(sizes.items(), key=lambda item: -item[1]))

    @cached_property
    def pairs(self) -> list[tuple[str, str]]:
        """Columns that share a term, by how far their terms move the fitted value."""
        design = self.model.design
        evaluated = design.evaluate(scattered(self.sample, _PAIR_ROWS))
        sums: dict[tuple[str, str], Floats] = {}
        for k, part in term_contributions(self.model, evaluated):
            for pair in combinations(sorted(design.columns_of(k)), 2):
                sums[pair] = sums.get(pair, 0) + part
        return sorted(sums, key=lambda pair: -_sd(sums[pair]))

    @cached_property
    def leeways(self) -> dict[str, float]:
        """How far each number varies, as an sd, where the other numbers are held equal."""
        rows = scattered(self.sample, _PAIR_ROWS)
        numbers = (name for name, x in rows.columns.items() if not isinstance(x, Labels))
        names = [n for n in numbers if n in self.sizes and np.isfinite(rows.numbers(n)).any()]
        if not 1 < len(names) <= min(len(rows) / 2, _MOST_NUMBERS):
            return {}
        x = np.column_stack([rows.numbers(name) for name in names])
        known = np.isfinite(x)
        moments = Moments.of(np.where(known, x - x.mean(axis=0, where=known), 0))
        squares = moments.scatter.diagonal()
        eased = replace(moments, scatter=moments.scatter + np.diag(1e-10 * squares))
        kept, root = independent_columns(eased, True, np.arange(len(names)))
        left = 1 / np.vecdot(root, root)
        # A column that the others determine has no leeway, and no change of it can be told.
        free = ((j, rss) for j, rss in zip(kept, left, strict=True) if rss > 1e-7 * squares[j])
        return {names[j]: float(rss / (len(rows) - len(names))) ** 0.5 for j, rss in free}

    @cached_property
    def counts(self) -> dict[str, Counter[str]]:
        """Of each category's levels: in all rows if the levels are few, else in the sample."""
        columns = ((name, self.sample.columns[name]) for name in self.predictors)
        counts = {name: x.counts() for name, x in columns if isinstance(x, Labels)}
        if len(self.sample) < self.model.rows:
            narrow = [name for name, found in counts.items() if len(found) <= MOST_INDICATORS]
            counts |= level_counts(self.source, narrow)
        return counts


def _sd(values: Floats) -> float:
    values = values[np.isfinite(values)]
    return float(values.std()) if len(values) else 0.0


class WrittenEffects(EffectEstimator):
    """For `lm`. With no covariance, as after a penalty, there are no limits."""

    def __init__(self, analysis: Analysis) -> None:
        observations = analysis.fit.observations
        super().__init__(analysis.model, observations.source, ())
        self.covariance = analysis.covariance
        self.level = analysis.request.level
        self.has_limits = self.covariance is not None
        self._analysis = analysis
        if self.model.rows > _LARGE:  # The fit kept a sample, which saves a pass.
            self.sample = concatenate(observations.samples)

    def differences(self, contrasts: Sequence[Contrast]) -> dict[Contrast, Difference]:
        """Only those that vary from row to row take a pass."""
        few = MemorySource(self.sample.take(slice(2)))
        uniform = written_differences(self._analysis, few, [c for c in contrasts if c.uniform])
        found = {c: each._replace(rows=self.model.rows) for c, each in uniform.items()}
        varied = [contrast for contrast in contrasts if not contrast.uniform]
        return found | written_differences(self._analysis, self.source, varied)


class SearchedEffects(EffectEstimator):
    """For `fit`. `predictors` are all that the search could use, whether or not it did.

    `model_df` is the model's effective number of coefficients. It has `memorized` the groups if it
    does much worse on new ones.
    """

    def __init__(
        self,
        model: Model,
        source: Source,
        predictors: Sequence[str],
        folds: FoldOptions,
        model_df: float = 0.0,
        memorized: bool = False,
    ) -> None:
        super().__init__(model, source, predictors)
        self._folds = folds
        self._model_df = model_df
        # Where the groups have effects of their own, the controls hold them equal too.
        levelled = (v for v in model.design.used.values() if isinstance(v, Levelled))
        self._memorized = memorized and not any(folds.group in v.columns for v in levelled)

    def differences(self, contrasts: Sequence[Contrast]) -> dict[Contrast, Difference]:
        crowded = self._controls.crowded(self.sample)
        model = self.model
        model_df = self._model_df
        if crowded or self._memorized:
            # A model can all but reproduce few rows, or few units. Then its residuals say nothing.
            model = _without_terms(model)
            model_df = 0.0
        # All share one regression, unless each has controls of its own.
        batches: dict[object, list[Contrast]] = {}
        for each in contrasts:
            key = (each.columns, each.by) if crowded or each.by else None
            batches.setdefault(key, []).append(each)
        found: dict[Contrast, Difference] = {}
        for batch in batches.values():
            controls = self._controls
            first = batch[0]
            if crowded:
                controls = controls.doubly_selected(*self._centred, first.columns)
            if first.by:
                controls = controls.split_by(first.by, first.columns)
            clusters = list(map(self._clusters, batch))
            found |= debiased_differences(
                model, self.source, batch, clusters, controls, self.level, model_df
            )
        return found

    @property
    def variables(self) -> list[Variable]:
        return [*self._controls.design.used.values(), *self._controls.absorbed]

    def _clusters(self, contrast: Contrast) -> Clusters | None:
        """Near dates have like errors, which matters most when it is the date that changes."""
        group = self._folds.group
        # A contrast between two groups has too few of them to vary.
        if group and not (group in contrast.columns and group in self.counts):
            return Clusters(group)
        dates = (r.name for r in self.model.readings if r.kind == "date")
        time = self._folds.time or next((n for n in dates if n in contrast.columns), None)
        if time is None:
            return None
        times = (self.sample if time in self.sample.columns else self.draw([time])).numbers(time)
        starts = np.nanquantile(times, np.arange(1, _PERIODS) / _PERIODS, method="higher")
        return Clusters(time, tuple(np.unique(starts)))

    @cached_property
    def _controls(self) -> Controls:
        whole = len(self.sample) >= self.model.rows
        design = self.model.design
        return controls_for(design, self.sample, self.sizes, self.pairs, self.counts, whole)

    @cached_property
    def _centred(self) -> tuple[Floats, Floats]:
        """The controls on the sample, as (columns, rows), and the target."""
        rows = self.sample.where(self._controls.known(self.sample))
        matrix = np.nan_to_num(self._controls.design.matrix(rows), copy=False)
        matrix -= matrix.mean(axis=0)
        return matrix.T, self.model.target.evaluate(rows)


def _without_terms(model: Model) -> Model:
    typical = model.intercept + sum(training_of(model, "an effect").averages.terms)
    return msgspec.structs.replace(
        model,
        design=Design(True, (), ()),
        intercept=typical,
        coefficients=(),
        widening=type(model.widening)(),
        training=None,
    )
