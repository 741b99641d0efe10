"""Fitting a chosen equation to all the training rows, through map-and-merge passes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from unbend.errors import UnbendError, did_you_mean
from unbend.model.model import fitted_values
from unbend.options import PenaltyKind, PenaltyOptions
from unbend.passes.blocks import Block, Floats
from unbend.passes.capacity import make_room
from unbend.passes.folds import Folds
from unbend.passes.moments import Moments, fold_moments, merge_all, merge_folds
from unbend.passes.source import Source
from unbend.search.effects import LevelSums, with_effects
from unbend.search.shrinkage import Fit, at_penalty
from unbend.solvers.paths import Penalty, fit_path
from unbend.solvers.tuning import learn_scales, tune
from unbend.terms.design import Design, Lookup
from unbend.terms.expressions import Expression

_TOO_WIDE = "Leave some columns out with --drop."


@dataclass(frozen=True)
class Regression:
    """What a pass needs to know. It holds no rows, so it can travel to other machines."""

    design: Design
    response: Expression
    lookups: tuple[Lookup, ...]  # Taken off the response, like the offset.
    weights: str | None
    unit_weight: float
    names: tuple[str, ...]

    def weights_of(self, block: Block) -> Floats:
        given = np.ones(len(block)) if self.weights is None else block.numbers(self.weights)
        return given / self.unit_weight

    def remainder(self, block: Block) -> Floats:
        return self.response.evaluate(block) - sum(k.evaluate(block)[0] for k in self.lookups)

    def residual(self, block: Block, intercept: float, slopes: Floats) -> Floats:
        return self.remainder(block) - fitted_values(self.design, intercept, slopes, block)

    def matrix(self, block: Block) -> tuple[Floats, Floats | None]:
        """The design with the response last, and the weights unless all are 1."""
        matrix = self.design.matrix(block, spare=1)
        offset = self.design.offset.evaluate(block) if self.design.offset else 0.0
        matrix[:, -1] = self.remainder(block) - offset
        plain = self.weights is None and self.unit_weight == 1
        return matrix, None if plain else self.weights_of(block)

    def moments(self, source: Source) -> Moments:
        source = make_room(source, self.design.width + 1, _TOO_WIDE)
        return source.map_merge(lambda b: Moments.of(*self.matrix(b)), Moments.merge, self.names)

    def moments_by_fold(self, source: Source, folds: Folds) -> list[Moments]:
        def summarize(block: Block) -> list[Moments]:
            return fold_moments(*self.matrix(block), folds.assign(block), folds.count)

        source = make_room(source, self.design.width + 1, _TOO_WIDE, folds.count)
        return source.map_merge(summarize, merge_folds, self.names)

    def with_new_effects(
        self, source: Source, fit: Fit, penalties: Sequence[float] = ()
    ) -> tuple["Regression", list[Floats]]:
        """One round of backfitting. Also the variance of each code's effect, over σ²."""
        regression, leverages = self, []
        for k, lookup in enumerate(self.lookups):
            sums = regression._level_sums(source, k, fit.intercept, fit.slopes)
            penalty = penalties[k] if penalties else sums.penalty
            lookups = list(regression.lookups)
            lookups[k] = with_effects(lookup, sums.effects(penalty))
            regression = replace(regression, lookups=tuple(lookups))
            leverages.append(1 / (np.append(sums.weight[:-2], [0, 0]) + penalty))
        return regression, leverages

    def _level_sums(self, source: Source, k: int, intercept: float, slopes: Floats) -> LevelSums:
        lookup = self.lookups[k]

        def summarize(block: Block) -> LevelSums:
            residual = self.residual(block, intercept, slopes) + lookup.evaluate(block)[0]
            return LevelSums.of(lookup, lookup.codes(block), residual, self.weights_of(block))

        return source.map_merge(summarize, LevelSums.merge, self.names)


def fit_as_asked(
    regression: Regression, source: Source, folds: Folds, kind: PenaltyKind, options: PenaltyOptions
) -> tuple[Moments, Fit]:
    """With the user's scaling and rule, and with λ from cross-validation unless it is given."""
    design = regression.design
    penalty = Penalty(options.l1_share(kind), _unpenalized(design, options.unpenalized))
    split = folds if options.lambda_ is None else None
    scales = learn_scales(
        options.scale, source, design.matrix, design.width, regression.names, split
    )
    if options.lambda_ is None:
        parts = regression.moments_by_fold(source, folds)
        moments, tuning = merge_all(parts), tune(parts, folds, penalty, scales)
        best = tuning.choose(options.rule)
        lambda_, slopes = float(tuning.path.lambdas[best]), tuning.path.slopes[best]
    else:
        moments, lambda_ = regression.moments(source), options.lambda_
        slopes = fit_path(moments, penalty, [lambda_], scales.get(None)).slopes[0]
    return moments, at_penalty(kind, moments, penalty, lambda_, slopes, scales.get(None))


def _unpenalized(design: Design, wanted: Sequence[str]) -> tuple[int, ...]:
    """A term can be named as it is written, or by its column, whatever transform that got."""
    found: dict[str, range] = {}
    for term, label, span in zip(design.terms, design.labels, design.spans, strict=True):
        found[label.replace(" ", "")] = span
        if len(term.variables) == 1:
            found.setdefault(design.variables[term.variables[0]].columns[0].replace(" ", ""), span)
    for name in wanted:
        if name.replace(" ", "") not in found:
            raise UnbendError(f'--unpenalized "{name}" is no term.{did_you_mean(name, found)}')
    return tuple(sorted({k for name in wanted for k in found[name.replace(" ", "")]}))
