"""The whole procedure, from training rows to a model. Each outer fold runs all of it again."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from unbend.model.model import Leverage, Model
from unbend.passes.blocks import Block, Floats
from unbend.passes.moments import Moments
from unbend.passes.source import Source
from unbend.search.bench import Bench
from unbend.search.calibration import calibrate
from unbend.search.choose import Choice, Search
from unbend.search.holdout import Holdout, inner_folds, plan_holdout
from unbend.search.inputs import Inputs, learn_inputs
from unbend.search.parts import Part, assemble
from unbend.search.problem import Problem
from unbend.search.regression import Regression, fit_as_asked
from unbend.search.shrinkage import Fit, as_fit
from unbend.search.survey import Survey
from unbend.search.targets import learn_targets
from unbend.search.trials import Judge, Trial
from unbend.search.wide import is_wide, search_wide
from unbend.solvers.evidence import ridge

_LEAST_SEARCH_ROWS = 3
_NEGLIGIBLE_DF = 0.02


@dataclass(frozen=True)
class Training:
    """Some rows: all of them as a source, their survey, and the sample on which to search."""

    source: Source
    survey: Survey
    sample: Block

    @property
    def sampled(self) -> bool:
        return len(self.sample) < self.survey.rows


@dataclass(frozen=True)
class Equation:
    """A trial, finished on all the training rows."""

    model: Model
    trial: Trial
    parts: tuple[Part, ...]  # In the order of the design's terms, before any lookups.
    fit: Fit
    moments: Moments


@dataclass(frozen=True)
class Learned:
    problem: Problem
    training: Training
    inputs: Inputs
    search: Search
    choice: Choice
    wide: bool

    @cached_property
    def equation(self) -> Equation:
        return self.finish(self.choice.chosen)

    @property
    def unit_weight(self) -> float:
        return unit_weight(self.problem, self.training.survey)

    def regression(self, trial: Trial, parts: tuple[Part, ...]) -> Regression:
        design, goal = assemble(parts, self.inputs.offset), trial.goal
        weights, names = self.problem.options.weights, self.problem.names
        return Regression(
            design, goal.target.response, goal.lookups, weights, self.unit_weight, names
        )

    def finish(self, trial: Trial) -> Equation:
        problem, training, bench = self.problem, self.training, self.search.judge.bench
        penalty, parts, fit = problem.options.penalty, trial.parts, trial.fit
        asked = penalty.given and fit.kind != "none" and not trial.flexible and not self.wide
        if asked:
            parts = tuple(part.with_reference_level() for part in parts)
        regression = self.regression(trial, trial.parts)
        residual, held_out, leverage = trial.residual, trial.held_out, trial.leverage
        if not (asked or training.sampled or regression.lookups):
            moments = bench.moments(bench.places(parts), trial.goal.response)
        else:
            regression, levels = regression.with_new_effects(training.source, fit)
            regression = replace(regression, design=assemble(parts, self.inputs.offset))
            if asked:
                folds = inner_folds(problem, training.source)
                kind = penalty.kind or fit.kind
                moments, fit = fit_as_asked(regression, training.source, folds, kind, penalty)
            else:
                moments = regression.moments(training.source)
                fit = trial.fitter(moments)
            residual, own, leverage = _residuals(regression, fit, bench, parts, levels)
            # Leaving rows out one by one would flatter groups and times, and screened columns.
            held_out = held_out if self.search.judge.holdout.splits or trial.screened else own
        optimism = trial.optimism ** (len(training.sample) / training.survey.rows)
        df = max(moments.rows - 1 - fit.df.sum(), 1)
        found = residual, held_out * optimism, leverage * (not trial.screened), bench.weights
        outcome = calibrate(trial.goal.target, *found, self.unit_weight, float(df))
        if trial.flexible:
            parts, moments, fit = _pruned(parts, moments, fit)
        lookups = [Part("levels", (lookup,)) for lookup in regression.lookups]
        design = assemble([*parts, *lookups], self.inputs.offset)
        aliased = fit.df == 0 if fit.kind == "none" else np.zeros(len(fit.slopes), dtype=bool)
        slopes = [None if no else b for b, no in zip(fit.slopes.tolist(), aliased, strict=True)]
        read = dict.fromkeys([*design.columns, *problem.required])
        ranges = training.survey.ranges
        offsets = [written.label for written in problem.formula.offsets]
        used = np.zeros(0, dtype=np.int64) if trial.screened else fit.used
        model = Model(
            formula=f"{trial.goal.target.label} ~ {' + '.join([*design.labels, *offsets]) or 1}",
            rows=training.survey.rows,
            readings=tuple(problem.readings[name] for name in read),
            target=trial.goal.target.target,
            weights=problem.options.weights,
            design=design,
            intercept=fit.intercept,
            coefficients=(*slopes, *[1.0] * len(lookups)),
            ranges={name: ranges[name] for name in design.columns if name in ranges},
            leverage=Leverage(
                1 / fit.weight,
                tuple(used.tolist()),
                tuple(fit.centre[used].tolist()),
                tuple(map(tuple, fit.root[: len(used)].tolist())),
            ),
            outcome=outcome,
            approximate=True,
        )
        return Equation(model, trial, parts, fit, moments)


def learn(problem: Problem, training: Training) -> Learned:
    source, survey, sample = training.source, training.survey, training.sample
    targets = learn_targets(problem, source, survey, sample)
    inputs = learn_inputs(problem, source, survey, sample)
    if len(sample) < _LEAST_SEARCH_ROWS:
        inputs = Inputs(offset=inputs.offset)
    column = problem.options.weights
    weights = np.ones(len(sample)) if column is None else sample.numbers(column)
    bench = Bench(sample, weights / unit_weight(problem, survey))
    judge = Judge(bench, plan_holdout(problem, sample), targets[0].y)
    if wide := is_wide(inputs, len(sample)):
        search, choice = search_wide(problem, inputs, judge, targets, survey.rows)
    else:
        search = Search(problem, inputs, judge, survey.rows)
        choice = search.run(targets)
    return Learned(problem, training, inputs, search, choice, wide)


def unit_weight(problem: Problem, survey: Survey) -> float:
    """Weights are scaled to add up to the number of independent rows."""
    return survey.weight / survey.rows / problem.distinct_share


def _residuals(
    regression: Regression, fit: Fit, bench: Bench, parts: tuple[Part, ...], levels: list[Floats]
) -> tuple[Floats, Floats, Floats]:
    """The final fit's residuals on the sample: as they are, left out, and the leverages."""
    sample, places = bench.sample, bench.places(parts)
    residual = regression.residual(sample, fit.intercept, fit.slopes)
    columns = bench.columns(places[fit.used])
    held_out, leverage = Holdout().errors(columns, bench.root_weights, residual, fit)
    for lookup, by_level in zip(regression.lookups, levels, strict=True):
        held_out /= np.maximum(1 - by_level[lookup.codes(sample)] * bench.weights, 1e-3)
    return residual, held_out, leverage


def _pruned(
    parts: tuple[Part, ...], moments: Moments, fit: Fit
) -> tuple[tuple[Part, ...], Moments, Fit]:
    """Without the curves and pairs that their penalties have all but removed."""
    assert fit.penalties is not None
    kept = [
        (part, span)
        for part, span in zip(parts, assemble(parts).spans, strict=True)
        if not part.flexible or fit.df[span.start : span.stop].sum() > _NEGLIGIBLE_DF
    ]
    columns = [k for _, span in kept for k in span]
    moments = moments.select([*columns, len(fit.slopes)])
    found = ridge(moments, 1 / fit.penalties[columns])
    return tuple(part for part, _ in kept), moments, as_fit(moments, found)
