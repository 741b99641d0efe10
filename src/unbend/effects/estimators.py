"""The two ways to answer a contrast: as the model was written, or corrected after a search."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from unbend.effects.changes import scattered
from unbend.effects.contrasts import Contrast, Difference, Touched
from unbend.effects.controls import (
    MOST_INDICATORS,
    Controls,
    controls_for,
    doubly_selected,
)
from unbend.effects.debiased import Clusters, debiased_differences
from unbend.effects.ranking import column_sizes, ranked_pairs
from unbend.effects.support import level_counts
from unbend.effects.written import written_differences
from unbend.inference.covariance import Covariance
from unbend.model.model import Model
from unbend.model.recording import SAMPLE_ROWS
from unbend.options import FoldOptions
from unbend.passes.blocks import Block, Floats, Labels
from unbend.passes.sample import draw_sample
from unbend.passes.source import Source
from unbend.terms.expressions import Expression
from unbend.terms.learning import distinct
from unbend.terms.variables import Levelled

_MOST_CELLS = 2**22  # Of the sample.
_PAIR_ROWS = 2000
_MOST_NUMBERS = 300


class EffectEstimator(ABC):
    """`source` has the rows that were fitted, and `predictors` the columns held equal."""

    covariance: Covariance | None = None
    level = 0.95
    has_limits = True

    def __init__(self, model: Model, source: Source, predictors: Sequence[str]) -> None:
        self.model, self.source = model, source
        self.predictors = distinct([predictors, model.design.columns])

    @abstractmethod
    def differences(self, contrasts: Sequence[Contrast]) -> list[Difference]:
        """Each is the same whichever others are asked for with it."""

    @abstractmethod
    def known_levels(self, columns: frozenset[str]) -> list[Levelled]:
        """Of these columns. A contrast cannot tell of other levels."""

    def draw(self, names: Sequence[str]) -> Block:
        rows = int(np.clip(_MOST_CELLS // max(len(self.predictors), 1), 2000, SAMPLE_ROWS))
        share = self.source.rows / self.model.rows  # The source counts rows that it skips.
        return draw_sample(self.source, int(np.ceil(rows * share)), names)

    @cached_property
    def sample(self) -> Block:
        return self.draw(distinct([self.predictors, self.model.target.columns]))

    @cached_property
    def sizes(self) -> dict[str, float]:
        return column_sizes(self.model, self.sample, self.predictors)

    @cached_property
    def pairs(self) -> list[tuple[str, str]]:
        return ranked_pairs(self.model, scattered(self.sample, _PAIR_ROWS))

    @cached_property
    def leeways(self) -> dict[str, float]:
        """How far each number varies, as an sd, where the other numbers are held equal."""
        rows = scattered(self.sample, _PAIR_ROWS)
        names = [name for name in self.sizes if name not in self.counts]
        names = [name for name in names if np.isfinite(rows.numbers(name)).any()]
        if not 1 < len(names) <= min(len(rows) / 2, _MOST_NUMBERS):
            return {}
        x = np.column_stack([rows.numbers(name) for name in names])
        x = np.where(np.isfinite(x), x, np.nan)
        x = np.nan_to_num(x - np.nanmean(x, axis=0))
        sd = x.std(axis=0)
        z = x / np.where(sd > 0, sd, 1)
        inflation = np.linalg.inv(z.T @ z / len(z) + 1e-10 * np.eye(len(names))).diagonal()
        free = sd / np.sqrt(inflation * (1 - len(names) / len(z)))
        # A column that the others determine has no leeway, and no change of it can be told.
        return {n: float(s) for n, s, k in zip(names, free, inflation, strict=True) if k < 1e7}

    @cached_property
    def counts(self) -> dict[str, Counter[str]]:
        """Of each category's levels: in all rows if the levels are few, else in the sample."""
        columns = ((name, self.sample.columns[name]) for name in self.predictors)
        counts = {name: x.counts() for name, x in columns if isinstance(x, Labels)}
        if len(self.sample) < self.model.rows:
            narrow = [name for name, found in counts.items() if len(found) <= MOST_INDICATORS]
            counts |= level_counts(self.source, narrow)
        return counts


class WrittenEffects(EffectEstimator):
    """For `lm`. With no covariance, as after a penalty, there are no limits."""

    def __init__(
        self,
        model: Model,
        source: Source,
        covariance: Covariance | None,
        level: float = 0.95,
        weights: Expression | None = None,
    ) -> None:
        super().__init__(model, source, ())
        self.covariance, self.level, self.has_limits = covariance, level, covariance is not None
        self._weights = weights  # With any trials of cbind.

    def differences(self, contrasts: Sequence[Contrast]) -> list[Difference]:
        return written_differences(
            self.model, self.source, contrasts, self.covariance, self.level, self._weights
        )

    def known_levels(self, columns: frozenset[str]) -> list[Levelled]:
        variables = Touched(self.model.design, columns).variables.values()
        return [variable for variable in variables if isinstance(variable, Levelled)]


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
        self._folds, self._model_df = folds, model_df
        self._memorized = memorized

    def differences(self, contrasts: Sequence[Contrast]) -> list[Difference]:
        # All share one factorization, unless each has controls of its own.
        crowded, batches = self._controls.crowded(self.sample), dict[object, list[int]]()
        for k, each in enumerate(contrasts):
            own = crowded or each.by is not None
            key = (each.columns, each.by) if own else None
            batches.setdefault((key, self._alike_for(each)), []).append(k)
        found: dict[int, Difference] = {}
        for members in batches.values():
            chosen = [contrasts[k] for k in members]
            controls = self._controls_for(chosen[0])
            answers = debiased_differences(
                self.model,
                self.source,
                chosen,
                controls,
                self._clusters(self._alike_for(chosen[0])),
                self.level,
                self._model_df,
                # Where the groups have effects of their own, the controls hold them equal too.
                self._memorized and self._folds.group not in self._with_effects,
            )
            found.update(zip(members, answers, strict=True))
        return [found[k] for k in range(len(contrasts))]

    def known_levels(self, columns: frozenset[str]) -> list[Levelled]:
        variables = [*self._controls.design.used.values(), *self._controls.absorbed]
        return [v for v in variables if isinstance(v, Levelled) and columns & {*v.columns}]

    @cached_property
    def _with_effects(self) -> set[str]:
        used = self.model.design.used.values()
        return {name for v in used if isinstance(v, Levelled) for name in v.columns}

    def _alike_for(self, contrast: Contrast) -> FoldOptions:
        """Near dates have like errors, which matters most when it is the date that changes."""
        folds = self._folds
        if folds.group in contrast.columns and folds.group in self.counts:
            folds = replace(folds, group=None)  # Two groups are too few to vary.
        dates = (r.name for r in self.model.readings if r.kind == "date")
        changed = next((name for name in dates if name in contrast.columns), None)
        return replace(folds, time=folds.time or changed)

    def _clusters(self, folds: FoldOptions) -> Clusters | None:
        return Clusters.of(folds, self.draw([folds.time]) if folds.time else self.sample)

    @cached_property
    def _controls(self) -> Controls:
        whole = len(self.sample) >= self.model.rows
        return controls_for(
            self.model.design, self.sample, self.sizes, self.pairs, self.counts, whole
        )

    def _controls_for(self, contrast: Contrast) -> Controls:
        controls, columns = self._controls, contrast.columns
        if controls.crowded(self.sample):
            controls = doubly_selected(controls, *self._centred, columns)
        return controls if contrast.by is None else controls.split_by(contrast.by, columns)

    @cached_property
    def _centred(self) -> tuple[Floats, Floats]:
        rows = self.sample.where(self._controls.known(self.sample))
        matrix = np.nan_to_num(self._controls.design.matrix(rows), copy=False)
        matrix -= matrix.mean(axis=0)
        return matrix, self.model.target.evaluate(rows)
