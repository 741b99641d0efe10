"""Further evidence for the report and the JSON, measured on the search's sample."""

from dataclasses import replace
from functools import partial

import numpy as np

from unbend.engine.parts import assemble, with_reference_levels
from unbend.findings.decisions import Alternative, ScalingError
from unbend.findings.evidence import PenaltyPaths
from unbend.options import Scaling
from unbend.passes.blocks import Floats
from unbend.passes.moments import Moments, fold_moments, merge_all
from unbend.passes.source import MemorySource
from unbend.search.candidate import Candidate
from unbend.search.inputs.numbers import Number
from unbend.search.propose.short_equations import ShortPart
from unbend.search.propose.variations import with_transform
from unbend.search.sample import inner_folds
from unbend.search.summary.choices import beside
from unbend.solvers.least_squares import Solution, solve
from unbend.solvers.paths import Penalty, lambda_grid
from unbend.solvers.tuning import Tuning, tune

_PATH_LENGTH = 40


def for_column(chosen: Candidate, number: Number) -> tuple[Alternative, ...]:
    """Each transform of this column in a simple model, with the others as they were chosen."""
    found = []
    for transform, skew in zip(number.transforms, number.skews.tolist(), strict=True):
        other = (
            chosen
            if transform == chosen.transforms[number]
            else with_transform(chosen, number, transform)
        )
        found.append(
            beside(
                other,
                chosen,
                transform.name if transform else "none",
                number.label(transform),
                skew,
            )
        )
    return tuple(found)


def by_scaling(base: Candidate) -> tuple[ScalingError, ...]:
    """The numbers' lines under each scaling, with ridge and without."""
    scorer = base.scorer
    parts = [part for part in base.parts if not part.flexible]
    if not base.transforms or any(isinstance(part, ShortPart) for part in parts):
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
    free = scorer.sample.cache.matrix(with_reference_levels(parts))

    def measured(scaling: Scaling) -> ScalingError:
        # The penalty finds its own strength, so only the scales' ratios matter.
        scales = dict(zip(lines, every[scaling] * np.median(sd / every[scaling]), strict=True))
        ridge = scorer.draft(parts, scorer.by_evidence(parts, scales=scales), base.transforms)
        solve = partial(
            _solve_scaled, free.by_column([scales.get(part, 1.0) for part in free.parts])
        )
        return ScalingError(
            scaling, scorer.draft(free.parts, solve, base.transforms).error, ridge.error
        )

    return tuple(map(measured, every))


def _solve_scaled(scales: Floats, moments: Moments) -> Solution:
    by = np.append(scales, 1)
    found = solve(
        replace(moments, mean=moments.mean / by, scatter=moments.scatter / np.outer(by, by))
    )
    root = found.root / scales[found.kept, None]
    return replace(found, slopes=found.slopes / scales, root=root, centre=found.centre * scales)


def penalty_paths(base: Candidate) -> PenaltyPaths | None:
    scorer = base.scorer
    sample = scorer.sample
    if not (
        parts := with_reference_levels([p for p in base.parts if p.role in ("line", "levels")])
    ):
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
