"""What answers contrasts on a model's rows, and what a sample of them says of the columns."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import combinations

import numpy as np

from unbend.effects.changes import scattered
from unbend.effects.contrasts import Contrast
from unbend.effects.controls import MOST_INDICATORS
from unbend.effects.records import Difference
from unbend.engine.estimate import Estimate
from unbend.inference.covariance import Covariance
from unbend.inference.trials import Trials
from unbend.model.explain import explain_block, term_contributions
from unbend.model.model import Model
from unbend.model.recording import SAMPLE_ROWS
from unbend.passes.blocks import Block, Floats, Labels
from unbend.passes.sample import draw_sample
from unbend.passes.source import Source
from unbend.terms.design import Variable
from unbend.terms.learning import distinct, learn_each, levels_of

_MOST_CELLS = 2**22  # Of the sample.
_RANKED_ROWS = 4000


class EffectEstimator(ABC):
    """`source` has the rows that were fitted, and `predictors` the columns held equal."""

    covariance: Covariance | None = None
    level = 0.95
    has_limits = True
    copies: Mapping[str, str] = {}  # Predictors that only repeat another, with that one.
    held: tuple[str, ...] = ()  # Predictors that no contrast may change.

    def __init__(
        self, model: Model, estimate: Estimate, source: Source, predictors: Sequence[str]
    ) -> None:
        self.model = model
        self.estimate = estimate
        self.source = source
        self.ranges = model.ranges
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
        weights = [self.model.weights] if self.model.weights else []
        return self.draw(distinct([self.predictors, self.model.target.columns, weights]))

    @cached_property
    def trials(self) -> Trials:
        return Trials.of(self.model, self.sample)

    def typical_rows(self, rows: Block, most: int) -> Block:
        """Some of them, over which a plain mean counts each trial once."""
        return self.trials.spread_out(rows, most) if self.trials.factors else scattered(rows, most)

    @cached_property
    def few(self) -> Block:
        return self.typical_rows(self.sample, _RANKED_ROWS)

    @cached_property
    def spread(self) -> float:
        """The target's sd, or 1 if it has none."""
        return _sd(self.model.target.evaluate(self.few)) or 1

    @cached_property
    def shares(self) -> dict[str, Floats]:
        """What `explain` credits to each predictor on the few rows, over the target's sd."""
        shares = explain_block(self.model, self.few)
        none = np.zeros(len(self.few))
        return {name: shares.get(f"share_{name}", none) / self.spread for name in self.predictors}

    @cached_property
    def sizes(self) -> dict[str, float]:
        """The sd of each of those, the largest first."""
        sizes = {name: _sd(share) for name, share in self.shares.items()}
        return dict(sorted(sizes.items(), key=lambda item: -item[1]))

    @cached_property
    def pairs(self) -> list[tuple[str, str]]:
        """Columns that share a term, by how far their terms move the fitted value."""
        sums: dict[tuple[str, str], Floats] = {}
        design = self.model.design
        for k, part in term_contributions(self.model, design.evaluate(self.few)):
            for pair in combinations(sorted(design.columns_of(k)), 2):
                sums[pair] = sums.get(pair, 0) + part
        return sorted(sums, key=lambda pair: -_sd(sums[pair]))

    @cached_property
    def counts(self) -> dict[str, Counter[str]]:
        """Of each category's levels: in all rows if the levels are few, else in the sample."""
        columns = self.sample.select(self.predictors).columns
        counts = {name: x.counts() for name, x in columns.items() if isinstance(x, Labels)}
        if len(self.sample) < self.model.rows:
            narrow = [name for name, found in counts.items() if len(found) <= MOST_INDICATORS]
            counts |= zip(narrow, learn_each(levels_of, narrow, self.source), strict=True)
        return counts


def _sd(values: Floats) -> float:
    known = np.isfinite(values)
    return float(values.std(where=known)) if known.any() else 0.0
