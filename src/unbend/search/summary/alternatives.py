"""Further evidence for the report and the JSON, measured on the search's sample."""

from dataclasses import replace
from typing import get_args

import numpy as np

from unbend.findings.decisions import Alternative, ScalingError
from unbend.findings.evidence import PenaltyPaths
from unbend.options import Scaling
from unbend.passes.blocks import Floats
from unbend.passes.moments import Moments, fold_moments, merge_all
from unbend.passes.source import MemorySource
from unbend.search.candidates.penalties import by_evidence
from unbend.search.candidates.short import ShortPart
from unbend.search.candidates.simple import with_bend
from unbend.search.inputs.numbers import Number
from unbend.search.learn import Learned
from unbend.search.parts import Part, assemble, with_reference_levels
from unbend.search.score.candidate import Candidate
from unbend.search.score.holdout import inner_folds
from unbend.search.summary.choices import beside
from unbend.solvers.least_squares import Solution, solve
from unbend.solvers.paths import Penalty, lambda_grid
from unbend.solvers.tuning import Tuning, tune

_PATH_LENGTH = 40


def for_column(chosen: Candidate, number: Number) -> tuple[Alternative, ...]:
    """Each transform of this column in a simple model, with the others as they were chosen."""
    found = []
    for bend, skew in zip(number.bends, number.skews.tolist(), strict=True):
        other = chosen if bend == chosen.bends[number] else with_bend(chosen, number, bend)
        found.append(beside(other, chosen, bend.name if bend else "none", number.label(bend), skew))
    return tuple(found)


def by_scaling(base: Candidate) -> tuple[ScalingError, ...]:
    """The numbers' lines under each scaling, with ridge and without."""
    scorer, parts = base.scorer, [part for part in base.parts if not part.flexible]
    if not base.bends or any(isinstance(part, ShortPart) for part in parts):
        return ()
    lines = [number.line(bend) for number, bend in base.bends.items()]
    x, free = assemble(lines).matrix(scorer.rows.sample), with_reference_levels(parts)
    sd, ranges = x.std(axis=0), np.ptp(x, axis=0)
    spans = np.diff(np.quantile(x, [0.25, 0.75], axis=0), axis=0)[0]
    every = {
        "zscore": sd,
        "minmax": ranges,
        "robust": np.where(spans > 0, spans, sd),
        "none": sd * 0 + 1,
    }

    def measured(scaling: Scaling) -> ScalingError:
        # The penalty finds its own strength, so only the scales' ratios matter.
        scales = dict(zip(lines, every[scaling] * np.median(sd / every[scaling]), strict=True))
        solver = by_evidence(scorer, parts, scales=scales)
        ridge = scorer.candidate(parts, solver, base.bends)
        by = np.array([scales.get(free[k], 1.0) for k in scorer.gram.owners(free)])
        plain = scorer.candidate(free, lambda moments: _solve_scaled(moments, by), base.bends)
        return ScalingError(scaling, plain.error, ridge.error)

    return tuple(map(measured, get_args(Scaling)))


def _solve_scaled(moments: Moments, scales: Floats) -> Solution:
    by = np.append(scales, 1)
    found = solve(
        replace(moments, mean=moments.mean / by, scatter=moments.scatter / np.outer(by, by))
    )
    root = np.asfortranarray(found.root / scales[found.kept, None])
    return replace(found, slopes=found.slopes / scales, root=root, centre=found.centre * scales)


def penalty_paths(learned: Learned, base: Candidate) -> PenaltyPaths | None:
    gram, sample = base.scorer.gram, learned.training.sample
    parts: list[Part] = with_reference_levels(
        [p for p in base.parts if p.kind in ("line", "levels")]
    )
    if not parts:
        return None
    folds, places = inner_folds(learned.problem, MemorySource(sample)), gram.places(parts)
    columns = np.vstack([gram.columns(places), base.scorer.centred[0]])[:, : len(sample)]
    moments = fold_moments(
        (columns / gram.root_weights).T, gram.weights, folds.assign(sample), folds.count
    )

    def along(penalty: Penalty) -> Tuning:
        lambdas = lambda_grid(merge_all(moments), penalty, count=_PATH_LENGTH)
        return tune(moments, folds, penalty, {}, lambdas)

    tunings = {"ridge": along(Penalty(0.0)), "lasso": along(Penalty(1.0))}
    return PenaltyPaths(assemble(parts).names, gram.sd(places), tunings)
