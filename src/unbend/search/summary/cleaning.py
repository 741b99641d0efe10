"""What was left out, set aside, filled, or is worth a second look. Warnings come first."""

from collections.abc import Iterator
from operator import add

import numpy as np

from unbend.findings import decisions as facts
from unbend.findings.decisions import Cleaning
from unbend.passes.blocks import Block
from unbend.search.inputs.training import Training
from unbend.search.procedure import Selected
from unbend.search.summary.leaks import leaks
from unbend.search.summary.symptoms import likely_labels, wild_rows
from unbend.tables.suspects import duplicate_rows, likely_codes
from unbend.tables.table import Table
from unbend.terms.design import Design, Factor
from unbend.terms.expressions import Column, DatePart, IsMissing, LevelValue
from unbend.terms.names import quote
from unbend.terms.variables import Cells, Levelled, Numeric

_MOST_EXAMPLES = 20


def cleaning(
    selected: Selected, given: Training, design: Design, table: Table
) -> tuple[Cleaning, ...]:
    return (
        *leaks(selected),
        *wild_rows(selected),
        *_set_aside(selected, given),
        *_strays(selected, given),
        *_left_out(selected, given, table),
        *_gaps(selected, design),
        *_levels(selected, design),
        *_noted(selected, table),
    )


def _set_aside(selected: Selected, given: Training) -> Iterator[Cleaning]:
    if (outliers := selected.outliers) is None:
        return

    def first_few(block: Block) -> list[tuple[int, float]]:
        rows = block.take(np.flatnonzero(~outliers.inliers(block))[:_MOST_EXAMPLES])
        return list(
            zip(rows.positions.tolist(), rows.numbers(outliers.column).tolist(), strict=True)
        )

    found = given.source.map_merge(
        first_few, lambda a, b: add(a, b)[:_MOST_EXAMPLES], selected.problem.names
    )
    examples = tuple((selected.problem.locate(position), value) for position, value in found)
    count = given.survey.rows - selected.training.survey.rows
    yield facts.RowsSetAside(outliers.column, count, examples, outliers.codes)


def _strays(selected: Selected, given: Training) -> Iterator[Cleaning]:
    for strays in selected.strays:
        at = given.sample.positions[strays.among(given.sample)].tolist()
        yield facts.StrayValues(strays.column, tuple(map(selected.problem.locate, at[:2])))


def _left_out(selected: Selected, given: Training, table: Table) -> Iterator[Cleaning]:
    problem = selected.problem
    predictors = selected.predictors
    chosen = selected.chosen
    if lost := table.source.rows - given.survey.rows:
        weighted = problem.options.weights is not None
        yield facts.RowsLeftOut(lost, problem.formula.response.columns, weighted)
    yield from (*problem.left_out, *predictors.left_out)
    if (
        chosen.parts
        and not problem.options.max_terms
        and len(chosen.transforms) < len(predictors.numbers)
    ):
        yield facts.ColumnsScreened("number", len(predictors.numbers), len(chosen.transforms))
    if lost := len(predictors.screened_out):
        kept = len(predictors.factors) + len(predictors.absorbed)
        yield facts.ColumnsScreened("category", kept + lost, kept)


def _gaps(selected: Selected, design: Design) -> Iterator[Cleaning]:
    problem = selected.problem
    survey = selected.training.survey
    for name, (count, value) in selected.predictors.filled.items():
        if name in design.columns:
            marks = (v for v in design.used.values() if isinstance(v, Numeric))
            marked = any(v.expression == IsMissing(Column(name)) for v in marks)
            marker = f"is.na({quote(name)})" if marked else None
            yield facts.CellsFilled(name, problem.readings[name].kind, count, value, marker)
    own = {
        variable.source: variable.names[variable.missing_code]
        for variable in design.used.values()
        if isinstance(variable, Factor) and variable.missing_code < variable.width
    }
    for name, counts in survey.levels.items():
        if (count := survey.rows - counts.total()) and name in design.columns:
            short = bool(problem.options.max_terms)
            yield facts.CellsFilled(name, "category", count, None, own.get(name), short)


def _levels(selected: Selected, design: Design) -> Iterator[Cleaning]:
    problem = selected.problem
    used = design.used.values()
    stored = {v.source: v for v in used if isinstance(v, Levelled) and isinstance(v.source, str)}
    for name, variable in stored.items() if not problem.options.max_terms else ():
        counts = selected.training.survey.levels[name]
        if rare := [rows for level, rows in counts.items() if level not in variable.code_of]:
            yield facts.RareLevels(
                name, len(rare), sum(rare), problem.settings.columns.least_level_rows
            )
    for lookup in selected.predictors.absorbed if selected.smooth.estimate.absorption else ():
        yield facts.ManyLevels(lookup.label, len(lookup.levels), not problem.unshrunk(lookup))
    cycles = [v for v in used if isinstance(v, Levelled) and isinstance(v.source, DatePart)]
    axes = [axis.variable for v in used if isinstance(v, Cells) for axis in v.axes]
    timed = (p.variables[0] for p in selected.smooth.parts if p.role in ("trend", "season"))
    dated = [
        *(v for v in timed if v.columns == (problem.options.folds.time,)),
        *cycles,
        *(v for v in axes if isinstance(v, Numeric) and isinstance(v.expression, DatePart)),
    ]
    for name in (name for name in design.columns if problem.readings[name].kind == "date"):
        yield facts.CalendarParts(
            name, tuple(dict.fromkeys(v.label for v in dated if v.columns == (name,)))
        )


def _noted(selected: Selected, table: Table) -> Iterator[Cleaning]:
    problem = selected.problem
    left_out = {each.column for each in selected.predictors.left_out}
    used = [name for name in problem.names if name not in left_out]
    whole = {n.column for n in selected.smooth.transforms if not (n.ordered % 1).any()}
    labels = {each.column: each for each in likely_labels(selected) if each.column in whole}
    yield from labels.values()
    for name, role in problem.roles.items():
        if name in problem.predictors and name in used and name not in {*problem.kept, *labels}:
            yield facts.KeptDespiteRole(name, role.reason, problem.readings[name].kind == "number")
    event = problem.event and problem.event.happened
    if problem.event and isinstance(event, LevelValue) and len(event.levels) > 2:
        used.remove(name := event.columns[0])  # Its note would say that they were kept apart.
        for value, label in (1, problem.event.labels.positive), (0, problem.event.labels.negative):
            own = (k for k, v in zip(event.levels, event.values, strict=True) if v == value)
            if others := tuple(sorted({*own} - {label})):
                yield facts.Spellings(name, label, others)
    read = table.notes_on(used)
    if selected.outliers and selected.outliers.codes:
        used.remove(selected.outliers.column)
    used = [name for name in used if all(name != each.column for each in selected.strays)]
    yield from (facts.ReadingNote(n.column, n.text) for n in [*read, *likely_codes(table, used)])
    if duplicates := duplicate_rows(table):
        yield facts.CopiedRows(duplicates.text, bool(problem.repeated))
