"""The regression that all series share: on the other columns, and on holidays."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from unbend.findings.decisions import ColumnLeftOut
from unbend.passes.blocks import Block
from unbend.passes.sample import draw_sample
from unbend.passes.source import MemorySource
from unbend.search.finish import Finished, finish
from unbend.search.forecast.timeline import Timeline
from unbend.search.inputs.forms import Form
from unbend.search.inputs.numbers import Number
from unbend.search.inputs.predictors import Predictors, learn_predictors
from unbend.search.inputs.prepare import Inputs
from unbend.search.inputs.problem import Problem
from unbend.search.inputs.survey import survey_columns
from unbend.search.inputs.training import Training
from unbend.search.procedure import Selected
from unbend.search.propose.equations import propose_equations
from unbend.search.propose.holidays import holidays
from unbend.search.propose.simple import SimpleEquations
from unbend.search.sample import Sample
from unbend.search.select import select
from unbend.search.series.controls import LevelStretches, season_controls, without_zero_levels
from unbend.search.series.layout import multiplies, usable_forms
from unbend.search.series.panel import SeriesPanel
from unbend.tables.table import ColumnReading
from unbend.terms.expressions import Expression
from unbend.terms.learning import distinct
from unbend.terms.matching import as_labels

_TOKEN_ROWS = 200  # Where there is nothing to estimate.


@dataclass(frozen=True)
class Shared:
    finished: Finished
    multiplies: bool  # Whether effects do, and each series' own parts too.
    terms: list[int]  # Those of its model that the forecast keeps.
    controls: tuple[str, ...]  # Columns that were made for it alone; the stretch comes first.


def fit_shared(panel: SeriesPanel, tolerance: float) -> Shared:
    problem = panel.problem
    training = panel.training
    timeline = panel.timeline
    grid = panel.grid
    cycles = panel.cycles
    forms = usable_forms(problem, training)
    multiplying = next(filter(multiplies, forms), None)
    linked = multiplying is not None and multiplying.linked
    problem = _without_own_columns(panel)
    daily = timeline.is_date and grid.step < 2 and any(each.name == "year" for each in cycles)
    wanted = bool(problem.formula.terms or problem.formula.offsets or daily)

    stretches = LevelStretches.of(timeline, grid)
    made = {"stretch of a series": stretches.number}
    if wanted:
        made |= season_controls(grid, cycles, own=bool(problem.formula.terms))
        share = problem.settings.series.shared_rows / training.survey.rows
        some = training.source.where(partial(stretches.drawn, share), stretches.number.columns)
        rows = draw_sample(some, some.rows, problem.names)
    else:
        rows = training.sample.where(stretches.drawn(1, training.sample))
        order = np.argsort(stretches.number.evaluate(rows), kind="stable")
        rows = rows.take(np.sort(order[:_TOKEN_ROWS]))
    if wanted and linked:
        rows = without_zero_levels(rows, forms[0].target, [*made.values()])
    problem, rows = _with_controls(problem, rows, made)
    source = MemorySource(rows)
    share = problem.settings.sample_rows / training.survey.rows if wanted else 1
    sample = rows.where(stretches.drawn(share, rows))
    if wanted and linked:
        sample = without_zero_levels(sample, forms[0].target, [*made.values()])
    drawn = Training(source, survey_columns(problem, source), sample)

    # The rows drawn may lack the zeros or the negative values that rule a form out.
    allowed = {form.name for form in forms}
    forms = [form for form in usable_forms(problem, drawn) if form.name in allowed]
    predictors = learn_predictors(problem, drawn, forms[0].y)
    predictors.filled = _filled_in_all(predictors, training)
    inputs = Inputs(drawn, forms, predictors)
    simple = SimpleEquations(Sample.of(problem, inputs), predictors)
    form = _form(simple, forms) if wanted else forms[0]
    if daily:
        predictors.written += holidays(_time(timeline, drawn), simple.deskewed(form).residual)
    finished = _searched(replace(inputs, forms=[form]), simple, tolerance)

    controls = distinct(problem.formula.absorbed)
    design = finished.model.design
    terms = [k for k in range(len(design.terms)) if design.columns_of(k)[0] not in controls]
    # With no terms, it is the table that says how the series' own parts combine.
    settled = multiplies(form) if terms or design.offset else multiplying is not None
    return Shared(finished, settled, terms, controls)


def _searched(inputs: Inputs, simple: SimpleEquations, tolerance: float) -> Finished:
    proposals = propose_equations(inputs, simple)
    chosen = select(proposals.tried)
    selected = Selected(
        simple.sample.problem,
        inputs.training,
        outliers=None,
        strays=(),
        predictors=inputs.predictors,
        chosen=chosen,
        smooth=chosen,
        constant=proposals.constant,
        tried=proposals.tried,
        timeline=None,
    )
    return finish(selected, chosen, tolerance)


def _without_own_columns(panel: SeriesPanel) -> Problem:
    """With only the terms that read some other column, and with rows held out one by one."""
    problem = panel.problem
    timeline = panel.timeline
    formula = problem.formula.select(panel.shared_terms)
    folds = replace(problem.options.folds, time=None)
    gone = [ColumnLeftOut(name, "series") for name in panel.descriptors]
    gone += [ColumnLeftOut(name, "calendar") for name in panel.calendar]
    gone = [each for each in gone if each.column not in formula.columns]
    return replace(
        problem,
        formula=replace(formula, absorbed=()),
        options=replace(problem.options, folds=folds),
        left_out=(*problem.left_out, *gone),
        carried=(*timeline.series, timeline.column),
        repeated=(),
        distinct_share=1.0,
    )


def _with_controls(
    problem: Problem, rows: Block, controls: dict[str, Expression]
) -> tuple[Problem, Block]:
    """Each becomes a category with fixed effects, under a name that no column has."""
    padding = " " * max(map(len, problem.readings))
    made = {name + padding: as_labels(each.evaluate(rows)) for name, each in controls.items()}
    problem = replace(
        problem,
        formula=replace(problem.formula, absorbed=tuple((name,) for name in made)),
        readings=problem.readings | {name: ColumnReading(name, "category") for name in made},
    )
    return problem, Block({**rows.columns, **made}, rows.positions)


def _filled_in_all(predictors: Predictors, training: Training) -> dict[str, tuple[int, float]]:
    """The empty cells are counted in the whole table."""
    survey = training.survey
    known = dict(zip(survey.numbers, survey.table[2].tolist(), strict=True))
    return {n: (survey.rows - int(known[n]), fill) for n, (_, fill) in predictors.filled.items()}


def _form(simple: SimpleEquations, forms: Sequence[Form]) -> Form:
    """Effects multiply, as series of different sizes need, unless they clearly add."""
    multiplying = next(filter(multiplies, forms), None)
    if multiplying is None or multiplying is forms[0]:
        return forms[0]
    # Holidays alone are too few rows to tell, and so are a stretch's counts where many are 0.
    if multiplying.linked or not simple.sample.problem.formula.terms:
        return multiplying
    gain = simple.sample.problem.settings.series.adding_gain
    adds = simple.deskewed(forms[0]).loss < (1 - gain) * simple.deskewed(multiplying).loss
    return forms[0] if adds else multiplying


def _time(timeline: Timeline, rows: Training) -> Number:
    times = rows.sample.numbers(timeline.column)
    ends = float(times.min()), float(times.max())
    return Number(timeline.column, timeline.end, times, ends, True, timeline.settings, (0, 0))
