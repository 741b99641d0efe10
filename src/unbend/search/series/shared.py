"""The regression that all series share: on the other columns, and on holidays.

Each short stretch of each series has a fixed effect, and the cycles have effects too. So a slope
compares rows that are near in time, and owes nothing to the series' sizes, trends or seasons.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from unbend.findings.decisions import ColumnLeftOut
from unbend.passes.blocks import Block, Floats, Mask
from unbend.passes.hashing import scramble
from unbend.passes.sample import draw_sample
from unbend.passes.source import MemorySource
from unbend.search.finish import Finished, finish
from unbend.search.forecast.timeline import Timeline
from unbend.search.inputs.forms import Form
from unbend.search.inputs.numbers import Number
from unbend.search.inputs.predictors import Predictors, learn_predictors
from unbend.search.inputs.prepare import Inputs
from unbend.search.inputs.problem import Problem
from unbend.search.inputs.repeats import distinct_rows
from unbend.search.inputs.survey import survey_columns
from unbend.search.inputs.training import Training
from unbend.search.procedure import Selected
from unbend.search.propose.equations import propose_equations
from unbend.search.propose.holidays import holidays
from unbend.search.propose.simple import SimpleEquations
from unbend.search.propose.variations import without_idle_transforms
from unbend.search.sample import Sample
from unbend.search.select import select
from unbend.search.series.grid import Grid
from unbend.search.series.layout import OwnCycle, multiplies, usable_forms
from unbend.tables.table import ColumnReading
from unbend.terms.expressions import Arithmetic, Column, Constant, Expression, LevelValue
from unbend.terms.learning import distinct
from unbend.terms.matching import as_labels

_LEAST_DAYS = 28  # Of a stretch of dates, so that a holiday has ordinary days beside it.
_TOKEN_ROWS = 200  # Where there is nothing to estimate.


@dataclass(frozen=True)
class Shared:
    finished: Finished
    multiplies: bool  # Whether effects do, and each series' own parts too.
    terms: list[int]  # Those of its model that the forecast keeps.
    controls: tuple[str, ...]  # Columns that were made for it alone; the stretch comes first.
    descriptors: tuple[str, ...]  # Columns that never change within a series.


def fit_shared(
    problem: Problem,
    training: Training,
    timeline: Timeline,
    grid: Grid,
    cycles: Sequence[OwnCycle],
    tolerance: float,
) -> Shared:
    may_multiply = any(map(multiplies, usable_forms(problem, training)))
    descriptors = _descriptors(problem, training, timeline)
    problem = _without(problem, timeline, descriptors)
    daily = timeline.is_date and grid.step < 2 and any(each.name == "year" for each in cycles)
    wanted = bool(problem.formula.terms or problem.formula.offsets or daily)

    stretch = _stretch(timeline, grid)
    rows = _whole_stretches(problem, training, stretch) if wanted else _token(training, stretch)
    places = {f"place in the {each.name}": each.place for each in cycles if wanted}
    problem, rows = _with_controls(problem, rows, {"stretch of a series": stretch, **places})
    share = problem.settings.sample_rows / len(rows)
    source = MemorySource(rows)
    drawn = Training(source, survey_columns(problem, source), rows.where(_in(stretch, share, rows)))

    forms = usable_forms(problem, drawn)
    forms = forms if may_multiply else forms[:1]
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
    settled = multiplies(form) if terms or design.offset else may_multiply
    return Shared(finished, settled, terms, controls, descriptors)


def _searched(inputs: Inputs, simple: SimpleEquations, tolerance: float) -> Finished:
    proposals = propose_equations(inputs, simple)
    chosen = select(proposals.tried)
    if not chosen.flexible:
        chosen = without_idle_transforms(chosen)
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


def _descriptors(problem: Problem, training: Training, timeline: Timeline) -> tuple[str, ...]:
    others = [n for n in problem.predictors if n not in (timeline.column, *timeline.series)]
    samples = training.sample, timeline.latest
    counts = [distinct_rows(rows, timeline.series) for rows in samples] if others else []
    return tuple(
        name
        for name in others
        if counts == [distinct_rows(rows, [*timeline.series, name]) for rows in samples]
    )


def _without(problem: Problem, timeline: Timeline, descriptors: Sequence[str]) -> Problem:
    """With only the terms that read some other column, and with rows held out one by one."""
    own = {timeline.column, *timeline.series, *descriptors}
    formula = problem.formula
    formula = formula.select(
        k
        for k, term in enumerate(formula.terms)
        if not all(own.issuperset(formula.variables[i].columns) for i in term)
    )
    folds = replace(problem.options.folds, time=None)
    gone = (name for name in descriptors if name not in formula.columns)
    return replace(
        problem,
        formula=replace(formula, absorbed=()),
        options=replace(problem.options, folds=folds, shape="auto"),
        left_out=(*problem.left_out, *(ColumnLeftOut(name, "series") for name in gone)),
        carried=(*timeline.series, timeline.column),
        repeated=(),
        distinct_share=1.0,
    )


def _stretch(timeline: Timeline, grid: Grid) -> Expression:
    """A number for each. They are staggered, or a price that changes each January would be lost."""
    periods = timeline.settings.series.stretch
    if timeline.is_date:
        periods = max(periods, round(_LEAST_DAYS / grid.step))
    count = int((timeline.end - timeline.times[0]) / grid.step / periods) + 3
    codes = np.arange(len(grid.series.levels))
    starts = codes * count + (codes % periods + 0.5) / periods
    series = LevelValue(grid.series.source, grid.series.levels, tuple(starts.tolist()), np.nan)
    ago = Arithmetic(
        (Constant(timeline.end), Column(timeline.column), Constant(grid.step * periods)), ("-", "/")
    )
    return Arithmetic((series, ago, Constant(1.0)), ("+", "%/%"))


def _whole_stretches(problem: Problem, training: Training, stretch: Expression) -> Block:
    """Rows drawn one by one would leave most of them alone in their stretch."""
    share = problem.settings.series.shared_rows / training.survey.rows
    source = training.source.where(partial(_in, stretch, share), stretch.columns)
    return draw_sample(source, source.rows, problem.names)


def _in(stretch: Expression, share: float, block: Block) -> Mask:
    """Whether each row's stretch is among a share of them that is drawn as if at random."""
    numbers = stretch.evaluate(block)
    return np.isfinite(numbers) & (_chance(numbers) <= share)


def _chance(numbers: Floats) -> Floats:
    return scramble(np.nan_to_num(numbers).astype(np.int64).view(np.uint64)) / 2.0**64


def _token(training: Training, stretch: Expression) -> Block:
    numbers = stretch.evaluate(training.sample)
    return training.sample.take(np.sort(np.argsort(numbers, kind="stable")[:_TOKEN_ROWS]))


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
    if not simple.sample.problem.formula.terms:  # Holidays alone are too few rows to tell.
        return multiplying
    gain = simple.sample.problem.settings.series.adding_gain
    adds = simple.deskewed(forms[0]).loss < (1 - gain) * simple.deskewed(multiplying).loss
    return forms[0] if adds else multiplying


def _time(timeline: Timeline, rows: Training) -> Number:
    times = rows.sample.numbers(timeline.column)
    ends = float(times.min()), float(times.max())
    return Number(timeline.column, timeline.end, times, ends, True, timeline.settings, (0, 0))
