"""From a candidate on the sample to a model of all the training rows."""

from dataclasses import dataclass, replace

import msgspec

from unbend.engine.build import build_model, full_design
from unbend.engine.estimate import R_TOLERANCE, Estimate
from unbend.engine.held_out import leading
from unbend.engine.parts import Part
from unbend.model.calibrated import Calibrated
from unbend.model.distributed import Distributed
from unbend.model.families import Censored, Ordinal, Quantile
from unbend.model.model import Leverage, Model
from unbend.model.widening import Widening
from unbend.passes.blocks import Floats
from unbend.search.calibrate import Calibration
from unbend.search.candidate import Candidate
from unbend.search.chances import chance_lift, chance_outcome
from unbend.search.folding import fold_means, without_means
from unbend.search.forecast.intervals import with_horizon
from unbend.search.inputs.problem import Problem
from unbend.search.inputs.training import Training
from unbend.search.own_parameters import quantile_lift, recalibrated
from unbend.search.procedure import Selected, search
from unbend.search.refit import Refit, on_sample, refit
from unbend.search.widening import for_unknowns, with_noise
from unbend.tables.table import ColumnReading
from unbend.terms.design import Design
from unbend.terms.expressions import LevelValue
from unbend.terms.variables import Levelled


@dataclass(frozen=True)
class Finished:
    selected: Selected
    candidate: Candidate
    refit: Refit
    # The same with the levels' means folded into their effects, in the order of the model's terms.
    parts: tuple[Part, ...]
    estimate: Estimate
    model: Model

    @property
    def calibrated(self) -> bool:
        """Whether chances or a quantile are corrected, so that the terms alone do not give them."""
        outcome = self.model.outcome
        if isinstance(outcome, Distributed):
            return outcome.lift is not None
        return isinstance(outcome, Calibrated) and outcome.is_chance and outcome.lift is not None


def fit_model(problem: Problem, training: Training, tolerance: float = R_TOLERANCE) -> Finished:
    selected = search(problem, training)
    return finish(selected, selected.chosen, tolerance)


def finish(selected: Selected, chosen: Candidate, tolerance: float = R_TOLERANCE) -> Finished:
    problem = selected.problem
    found = refit(selected, chosen, tolerance)
    fitted, held_out, leverage = on_sample(selected, chosen, found)
    moved = recalibrated(chosen, found.estimate, held_out - fitted)
    shift = moved.solution.intercept - found.estimate.solution.intercept
    fitted = fitted + shift
    held_out = held_out + shift
    found = replace(found, estimate=moved)
    parts, estimate = fold_means(found.parts, found.estimate)
    design = full_design(estimate)
    outcome, widening = _calibrate(selected, chosen, parts, estimate, fitted, held_out, leverage)
    terms = [*design.labels, *(written.label for written in problem.formula.offsets)]
    ranges = selected.training.survey.ranges
    model = build_model(
        estimate,
        formula=f"{chosen.form.label} ~ {' + '.join(terms) or 1}",
        readings=readings_for(problem, design),
        target=chosen.form.target,
        weights=problem.options.weights,
        ranges={name: ranges[name] for name in design.columns if name in ranges},
        outcome=outcome,
        approximate=True,
        leverage=_leverage(chosen, found, estimate),
        widening=widening,
    )
    model = with_horizon(model, selected, chosen, chosen.form.fitted_as(estimate.spec.likelihood))
    return Finished(selected, chosen, found, parts, estimate, model)


def _leverage(chosen: Candidate, unfolded: Refit, folded: Estimate) -> Leverage:
    solution = folded.solution
    if chosen.screened:  # Its held-out errors already allow for all that the estimates miss.
        return Leverage(solution.base, (), (), ())
    most = min(chosen.validation.exact_columns, chosen.settings.intervals.leverage_columns)
    kept, root, rest = leading(unfolded.estimate.solution, most)
    kept, root = without_means(unfolded.parts, kept, root)
    return Leverage(
        solution.base * (1 + rest),
        tuple(kept.tolist()),
        tuple(solution.centre[kept].tolist()),
        tuple(map(tuple, root.tolist())),
    )


def _calibrate(
    selected: Selected,
    chosen: Candidate,
    parts: tuple[Part, ...],
    estimate: Estimate,
    fitted: Floats,
    held_out: Floats,
    leverage: Floats,
) -> tuple[Calibrated | Distributed, Widening]:
    """The last three are of the sample's rows."""
    problem = selected.problem
    sample = selected.training.sample
    rows = selected.training.survey.rows
    fitted = chosen.form.back.within_link(fitted)
    held_out = chosen.form.back.within_link(held_out)
    squares = chosen.scorer.weights * (chosen.scorer.response - held_out) ** 2
    unknown, widening = for_unknowns(estimate, sample, squares)
    df = max(float(rows - estimate.solution.rank), 1.0)
    likelihood = estimate.spec.likelihood
    form = chosen.form.fitted_as(likelihood)
    # An equation that was asked for must give its prediction by itself.
    free = problem.may_curve and chosen is selected.chosen
    if isinstance(likelihood, Quantile):
        dispersion = likelihood.dispersion * chosen.sample.unit_weight
        lift = quantile_lift(chosen, likelihood.share, held_out) if free else None
        return Distributed(form.response, likelihood, form.back, dispersion, df, lift), widening
    if isinstance(likelihood, Ordinal | Censored):
        return Distributed(
            form.response, likelihood, form.back, chosen.sample.unit_weight
        ), widening
    if problem.event:
        lift = chance_lift(chosen, held_out) if free else None
        return chance_outcome(chosen.form, df, lift), widening
    calibration = Calibration(
        form,
        # Cells and screened columns fit their own rows too well to tell the errors' size.
        held_out if chosen.screened or chosen.tables else fitted,
        held_out,
        chosen.inflation ** (len(sample) / rows),
        unknown if chosen.screened else unknown + leverage,
        chosen.sample.weights,
        problem.settings.intervals,
        printable=bool(problem.options.max_terms),
    )
    if not (chosen.screened or selected.timeline):
        lines = chosen.sample.matrix([part for part in parts if not part.flexible])
        widening, noise = with_noise(widening, chosen.scorer, lines, calibration.scores)
        calibration = calibration if noise is None else calibration.with_noise(noise)
    return calibration.outcome(df), widening


def readings_for(problem: Problem, design: Design) -> list[ColumnReading]:
    """A table may declare levels that the model must not name."""
    named = {level for v in design.used.values() if isinstance(v, Levelled) for level in v.levels}
    named.update(msgspec.structs.astuple(problem.event.labels) if problem.event else ())
    named.update(problem.response.levels if isinstance(problem.response, LevelValue) else ())
    readings = (
        problem.readings[name] for name in dict.fromkeys([*design.columns, *problem.required])
    )
    return [
        each.replace(levels=tuple(filter(named.__contains__, each.levels))) for each in readings
    ]
