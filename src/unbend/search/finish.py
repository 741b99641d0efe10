"""From a candidate on the sample to a model of all the training rows."""

from dataclasses import dataclass, replace

import msgspec
import numpy as np

from unbend.engine.build import build_model, full_design, known
from unbend.engine.estimate import Estimate
from unbend.model.calibrated import Calibrated
from unbend.model.model import Leverage, Model
from unbend.model.widening import Widening
from unbend.passes.blocks import Floats
from unbend.search.calibrate import Calibration
from unbend.search.folding import fold_means, without_means
from unbend.search.forecast.condense import condensed
from unbend.search.forecast.intervals import with_horizon
from unbend.search.learn import Learned
from unbend.search.parts import Part, assemble
from unbend.search.refit import Refit, level_variances, on_sample, refit, unit_weight
from unbend.search.score.candidate import Candidate
from unbend.search.score.scorer import leading
from unbend.search.widening import for_unknowns, with_noise
from unbend.solvers.least_squares import Solution
from unbend.tables.table import ColumnReading
from unbend.terms.design import Design, Term
from unbend.terms.variables import Cells, Levelled

_MOST_LEVERAGE_COLUMNS = 150  # A model stores the leverage of so many, and the average of the rest.


@dataclass(frozen=True)
class Finished:
    model: Model
    estimate: Estimate  # Of all but the tables of cells.
    parts: tuple[Part, ...]  # In the order of the design's first terms.
    candidate: Candidate


def finish(learned: Learned, chosen: Candidate | None = None) -> Finished:
    chosen, smooth = (chosen, chosen) if chosen else (learned.chosen, learned.smooth)
    problem, form, ranges = learned.problem, chosen.form, learned.training.survey.ranges
    unfolded = refit(learned, condensed(smooth))
    parts, estimate = fold_means(unfolded.parts, unfolded.estimate)
    design, solution = _with_tables(full_design(estimate), chosen.tables), estimate.solution
    ones = np.ones(design.width - len(solution.slopes))
    slopes, found = np.append(solution.slopes, ones), Refit(parts, estimate, unfolded.moved)
    outcome, widening = _calibrate(learned, chosen, smooth, found, design, slopes)
    terms = [*design.labels, *(written.label for written in problem.formula.offsets)]
    model = build_model(
        estimate,
        formula=f"{form.label} ~ {' + '.join(terms) or 1}",
        readings=_readings(learned, design),
        target=form.target,
        weights=problem.options.weights,
        ranges={name: ranges[name] for name in design.columns if name in ranges},
        outcome=outcome,
        approximate=True,
        design=design,
        coefficients=(
            *map(known, np.where(solution.aliased, np.nan, solution.slopes)),
            *ones.tolist(),
        ),
        leverage=_leverage(unfolded, solution, chosen.screened),
        widening=widening,
        aliases=(),
    )
    return Finished(with_horizon(model, learned, chosen), estimate, parts, chosen)


def _with_tables(design: Design, tables: tuple[Cells, ...]) -> Design:
    added = (Term((len(design.variables) + k,)) for k in range(len(tables)))
    return Design(True, design.variables + tables, (*design.terms, *added), design.offset)


def _leverage(unfolded: Refit, folded: Solution, screened: bool) -> Leverage:
    if screened:  # Its held-out errors already allow for all that the estimates miss.
        return Leverage(folded.base, (), (), ())
    kept, root, rest = leading(unfolded.estimate.solution, _MOST_LEVERAGE_COLUMNS)
    kept, root = without_means(unfolded.parts, kept, root)
    centre, rows = tuple(folded.centre[kept].tolist()), tuple(map(tuple, root.tolist()))
    return Leverage(folded.base * (1 + rest), tuple(kept.tolist()), centre, rows)


def _calibrate(
    learned: Learned,
    chosen: Candidate,
    smooth: Candidate,
    found: Refit,
    design: Design,
    slopes: Floats,
) -> tuple[Calibrated, Widening]:
    problem, training, scorer = learned.problem, learned.training, smooth.scorer
    sample, rows, unit = training.sample, training.survey.rows, unit_weight(learned, smooth)
    fitted, held_out, leverage = on_sample(learned, chosen, smooth, found)
    absorbed = dict(
        enumerate(level_variances(found.estimate), len(found.estimate.spec.design.variables))
    )
    squares = scorer.gram.weights * unit * (scorer.response - held_out) ** 2
    widening = for_unknowns(design, slopes, sample, squares, list(absorbed))
    calibration = Calibration(
        chosen.form,
        # Cells and screened columns fit their own rows too well to tell the errors' size.
        held_out if chosen.screened or chosen.tables else fitted,
        held_out,
        chosen.caution ** (len(sample) / rows),
        leverage * (not chosen.screened) + widening.added(design, sample),
        scorer.rows.weights * unit / scorer.unit_weight,
        problem.settings,
        printable=bool(problem.options.max_terms),
    )
    levels = {i: tuple((own + widening.levels[i]).tolist()) for i, own in absorbed.items()}
    widening = msgspec.structs.replace(widening, levels=widening.levels | levels)
    if not (chosen.screened or chosen.form.binary or learned.timeline):
        widening = with_noise(widening, smooth, found.parts, calibration.scores)
    if widening.size is not None:
        lines = assemble([part for part in found.parts if not part.flexible])
        calibration = replace(calibration, noise=widening.noise(lines, lines.evaluate(sample)))
    return calibration.outcome(max(float(rows - found.estimate.solution.rank), 1.0)), widening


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
