"""Further evidence for the report and the JSON, measured on the search's sample."""

from collections.abc import Iterator

import numpy as np

from unbend.engine.parts import assemble, with_reference_levels
from unbend.findings.decisions import Alternative, ScalingError
from unbend.findings.evidence import PenaltyPaths
from unbend.options import Scaling
from unbend.passes.blocks import Floats
from unbend.passes.moments import fold_moments, merge_all
from unbend.passes.source import MemorySource
from unbend.search.candidate import Candidate
from unbend.search.inputs.numbers import Number
from unbend.search.procedure import Selected
from unbend.search.propose.variations import with_transform
from unbend.search.sample import inner_folds
from unbend.search.summary.choices import beside
from unbend.solvers.paths import Penalty, lambda_grid
from unbend.solvers.tuning import Tuning, tune

_PATH_LENGTH = 40


def by_transform(chosen: Candidate, number: Number) -> Iterator[Alternative]:
    """Each transform of this column in a simple model, with the others as they were chosen."""
    for transform, skew in zip(number.transforms, number.skews.tolist(), strict=True):
        same = transform == chosen.transforms[number]
        other = chosen if same else with_transform(chosen, number, transform)
        name = transform.name if transform else "none"
        yield beside(other, chosen, name, number.label(transform), skew)


def by_scaling(selected: Selected) -> tuple[ScalingError, ...]:
    """The numbers' lines with ridge under each scaling. With no penalty, none matters."""
    base = selected.with_terms
    scorer = base.scorer
    parts = [part for part in base.parts if not part.flexible]
    if not base.transforms or selected.problem.options.max_terms:
        return ()
    lines = [number.line(transform) for number, transform in base.transforms.items()]
    x = scorer.sample.cache.matrix(lines).values()[1:]
    sd = x.std(axis=1)
    spans = np.diff(np.quantile(x, [0.25, 0.75], axis=1), axis=0)[0]
    every: dict[Scaling, Floats] = {
        "zscore": sd,
        "minmax": np.ptp(x, axis=1),
        "robust": np.where(spans > 0, spans, sd),
        "none": np.ones(len(sd)),
    }
    unpenalized = scorer.draft(with_reference_levels(parts), None, base.transforms)

    def measured(scaling: Scaling) -> ScalingError:
        # The penalty finds its own strength, so only the scales' ratios matter.
        scales = dict(zip(lines, every[scaling] * np.median(sd / every[scaling]), strict=True))
        ridge = scorer.draft(parts, scorer.by_evidence(parts, scales=scales), base.transforms)
        return ScalingError(scaling, unpenalized.error, ridge.error)

    return tuple(map(measured, every))


def penalty_paths(selected: Selected) -> PenaltyPaths | None:
    base = selected.with_terms
    scorer = base.scorer
    sample = scorer.sample
    parts = with_reference_levels([p for p in base.parts if p.role in ("line", "levels")])
    if not parts:
        return None
    matrix = sample.cache.matrix(parts)
    columns = np.vstack(
        [scorer.products.values_within(matrix)[1:], scorer.draft([], None, {}).residual]
    )
    folds = inner_folds(sample.problem, MemorySource(sample.block))
    weights = scorer.weights / scorer.unit_weight
    moments = fold_moments(columns.T, weights, folds.assign(sample.block), folds.count)

    def along(penalty: Penalty) -> Tuning:
        lambdas = lambda_grid(merge_all(moments), penalty, count=_PATH_LENGTH)
        return tune(moments, folds, penalty, {}, lambdas)

    tunings = {"ridge": along(Penalty(0.0)), "lasso": along(Penalty(1.0))}
    return PenaltyPaths(assemble(parts).names, scorer.products.sd(matrix), tunings)
