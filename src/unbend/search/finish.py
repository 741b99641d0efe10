"""From a candidate on the sample to a model of all the training rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import msgspec
import numpy as np

from unbend.fitting.build import build_model, full_design
from unbend.fitting.estimate import Diverged, Estimate, estimate
from unbend.fitting.penalized import estimate_penalized
from unbend.fitting.spec import LinearPredictor, Spec
from unbend.model.calibrated import Calibrated
from unbend.model.model import Leverage, Model, fitted_values
from unbend.model.widening import Widening
from unbend.passes.blocks import Floats
from unbend.passes.capacity import make_room
from unbend.passes.moments import Moments
from unbend.search.calibrate import Calibration
from unbend.search.candidates.flexible import needed
from unbend.search.candidates.penalties import held_at
from unbend.search.folding import fold_means, without_means
from unbend.search.forecast.condense import condensed
from unbend.search.forecast.intervals import with_horizon
from unbend.search.learn import Learned
from unbend.search.parts import Part, assemble, with_reference_levels
from unbend.search.score.candidate import Candidate
from unbend.search.score.holdout import inner_folds
from unbend.search.score.scorer import Solver, leading
from unbend.search.widening import for_unknowns, with_noise
from unbend.solvers.least_squares import Solution
from unbend.tables.table import ColumnReading
from unbend.terms.design import Design, Term
from unbend.terms.expressions import Column
from unbend.terms.variables import Levelled

_MOST_LEVERAGE_COLUMNS = 150  # A model stores the leverage of so many, and the average of the rest.
_TOLERANCE = 1e-7
_TOO_WIDE = "Leave some columns out with --drop."


@dataclass(frozen=True)
class Finished:
    model: Model
    estimate: Estimate  # Of all but the tables of cells.
    parts: tuple[Part, ...]  # In the order of the design's first terms.
    candidate: Candidate


def finish(learned: Learned, chosen: Candidate | None = None) -> Finished:
    chosen, smooth = (chosen, chosen) if chosen else (learned.chosen, learned.smooth)
    problem, training, form = learned.problem, learned.training, chosen.form
    parts, found, refitted = _estimate(learned, condensed(smooth))
    kept, root, rest = leading(found.solution, 0 if chosen.screened else _MOST_LEVERAGE_COLUMNS)
    kept, root = without_means(parts, kept, root)
    parts, found = fold_means(parts, found)
    centre, base = (
        found.solution.centre[kept],
        found.solution.base * (1 + rest * (not chosen.screened)),
    )
    leverage = Leverage(
        base, tuple(kept.tolist()), tuple(centre.tolist()), tuple(map(tuple, root.tolist()))
    )
    design = full_design(found)
    added = (Term((len(design.variables) + k,)) for k in range(len(chosen.tables)))
    design = Design(True, design.variables + chosen.tables, (*design.terms, *added), design.offset)
    slopes = np.append(found.solution.slopes, np.ones(design.width - len(found.solution.slopes)))
    outcome, widening = _calibrate(learned, chosen, smooth, parts, found, design, slopes, refitted)
    ranges = training.survey.ranges
    terms = [*design.labels, *(written.label for written in problem.formula.offsets)]
    aliased = np.append(found.solution.aliased, [False] * len(slopes))
    model = build_model(
        found,
        formula=f"{form.label} ~ {' + '.join(terms) or 1}",
        readings=_readings(learned, design),
        target=form.target,
        weights=problem.options.weights,
        ranges={name: ranges[name] for name in design.columns if name in ranges},
        outcome=outcome,
        approximate=True,
        design=design,
        coefficients=tuple(
            None if no else b for b, no in zip(slopes.tolist(), aliased, strict=False)
        ),
        leverage=leverage,
        widening=widening,
        aliases=(),
    )
    return Finished(with_horizon(model, learned, chosen), found, parts, chosen)


def _unit(learned: Learned, candidate: Candidate) -> float:
    """The weight that the search counted as 1."""
    return learned.training.unit_weight(learned.problem) * candidate.scorer.unit_weight


def _estimate(learned: Learned, smooth: Candidate) -> tuple[tuple[Part, ...], Estimate, bool]:
    """And whether it differs from the candidate's own. The search's penalties stay."""
    problem, training, scorer = learned.problem, learned.training, smooth.scorer
    options, unit, solution = problem.options, _unit(learned, smooth), smooth.solution
    asked = options.penalty.given and solution.kind != "none" and not smooth.screened
    parts = (
        with_reference_levels(smooth.parts)
        if asked
        else needed(smooth, problem.kept, training.sampled)
    )
    shrinker, lookups = scorer.gram.shrinker, learned.predictors.absorbed
    penalties = (
        () if shrinker is None or all(map(problem.unshrunk, lookups)) else shrinker.penalties * unit
    )
    spec = Spec(
        assemble(parts, learned.predictors.offset),
        smooth.form.response,
        scorer.weighing(None if options.weights is None else Column(options.weights)),
        smooth.form.family,
        tuple(lookups) if shrinker else (),
        tuple(map(float, penalties)),
    )
    source = make_room(training.source, spec.design.width + 1, _TOO_WIDE)
    if asked:
        wanted = replace(options.penalty, kind=options.penalty.kind or solution.kind)
        return (
            tuple(parts),
            estimate_penalized(spec, source, wanted, inner_folds(problem, source)),
            True,
        )
    columns = np.isin(scorer.gram.places(smooth.parts), scorer.gram.places(parts))
    if solution.penalties is not None:
        solution = replace(solution, penalties=solution.penalties[columns])
    solver = held_at(solution, unit, options.penalty.l1_share(solution.kind))
    if smooth.blended:
        solver = partial(_with_slopes, solver, solution.slopes[columns])
    if training.sampled or shrinker or (smooth.form.linked and solution.kind == "none"):
        start = partial(LinearPredictor(solution.intercept, solution.slopes[columns]).of, spec)
        try:
            found = estimate(spec, source, solver, start, _TOLERANCE)
        except Diverged as error:  # Its guards keep the predictions finite all the same.
            if error.last is None or options.penalty.kind == "none":
                raise
            found = error.last
        return tuple(parts), found, training.sampled
    # The sample is the whole table, so the search already has its cross-products.
    own = scorer.moments(parts)
    moments = Moments(own.rows, own.weight * unit, own.mean, own.scatter * unit)
    solution = solver(moments)
    return tuple(parts), Estimate(spec, solution, moments, None, solution.rss, solution.rss), False


def _with_slopes(solver: Solver, slopes: Floats, moments: Moments) -> Solution:
    found = solver(moments)
    return Solution.of(
        moments, slopes, found.kept, found.root, found.df, "ridge", None, found.penalties
    )


def _calibrate(
    learned: Learned,
    chosen: Candidate,
    smooth: Candidate,
    parts: Sequence[Part],
    found: Estimate,
    design: Design,
    slopes: Floats,
    refitted: bool,
) -> tuple[Calibrated, Widening]:
    training, scorer, form = learned.training, smooth.scorer, smooth.form
    sample, share = training.sample, len(training.sample) / training.survey.rows
    unit, fitted, held_out = _unit(learned, smooth), chosen.fitted, chosen.held_out
    weights, leverage = scorer.rows.weights * unit / scorer.unit_weight, smooth.leverage / unit
    first, pairs = (
        len(found.spec.design.variables),
        zip(found.level_weights, found.spec.level_penalties or [0] * 99, strict=False),
    )
    doubts = {
        first + k: np.append(1 / (total + penalty + 1e-300), [0, 0])
        for k, (total, penalty) in enumerate(pairs)
    }
    if refitted:
        own = full_design(found)
        moved = (
            fitted_values(own, found.solution.intercept, slopes[: own.width], sample)
            - smooth.fitted
        )
        fitted, held_out = fitted + moved, held_out + moved * (not scorer.rows.holdout.splits)
        if not (scorer.rows.holdout.splits or smooth.screened):
            # Among all the rows, leaving one out moves its fit less than it did in the sample.
            leverage = np.full(len(sample), found.solution.rank * found.solution.base)
            leverage = leverage if training.sampled else smooth.leverage / unit
            for variable, doubt in zip(found.lookups, doubts.values(), strict=True):
                known = doubt[variable.codes(sample)] * training.sampled
                leverage = leverage + known / np.maximum(
                    1 - known * scorer.gram.weights * unit, 1e-3
                )
            residual = scorer.response - smooth.fitted - moved
            gap = residual * leverage * scorer.gram.weights * unit
            held_out = held_out - (smooth.held_out - smooth.fitted) - gap
    if (
        chosen.screened or chosen.tables
    ):  # These fit their own rows too well to tell the errors' size.
        fitted, leverage = held_out, leverage * (not chosen.screened)
    squares = scorer.gram.weights * unit * (scorer.response - held_out) ** 2
    widening = for_unknowns(design, slopes, sample, squares, list(doubts))
    leverage = leverage + widening.added(design, sample)
    calibration = Calibration(
        form, fitted, held_out, chosen.caution**share, leverage, weights, learned.problem.settings
    )
    calibration = replace(calibration, printable=bool(learned.problem.options.max_terms))
    levels = {
        i: tuple((np.array(widening.levels[i]) + doubt).tolist()) for i, doubt in doubts.items()
    }
    widening = msgspec.structs.replace(widening, levels=widening.levels | levels)
    if not (chosen.screened or form.binary or learned.timeline):
        widening = with_noise(widening, smooth, parts, calibration.scores)
    if widening.size is not None:
        lines = assemble([part for part in parts if not part.flexible])
        calibration = replace(calibration, noise=widening.noise(lines, lines.evaluate(sample)))
    return calibration.outcome(
        max(float(training.survey.rows - found.solution.rank), 1.0)
    ), widening


def _readings(learned: Learned, design: Design) -> list[ColumnReading]:
    """A table may declare levels that the model must not name."""
    problem = learned.problem
    named = {level for v in design.used.values() if isinstance(v, Levelled) for level in v.levels}
    named |= set(msgspec.structs.astuple(problem.yes_no)) if problem.yes_no else set()
    readings = (
        problem.readings[name] for name in dict.fromkeys([*design.columns, *problem.required])
    )
    return [
        msgspec.structs.replace(each, levels=tuple(filter(named.__contains__, each.levels)))
        for each in readings
    ]
