"""What was left out, set aside, filled, or is worth a second look. Warnings come first."""

from collections.abc import Iterator, Sequence

import numpy as np

from unbend.effects.contrasts import cycles_of
from unbend.findings import decisions as facts
from unbend.findings.decisions import Cleaning
from unbend.passes.blocks import Block
from unbend.search.finish import Finished
from unbend.search.inputs.outliers import OutlierRule
from unbend.search.inputs.problem import Problem
from unbend.search.inputs.training import Training
from unbend.search.procedure import Selected
from unbend.search.summary.symptoms import leaks, likely_labels, wild_rows
from unbend.tables.suspects import duplicate_rows, likely_codes
from unbend.tables.table import Table
from unbend.terms.design import Design, Factor
from unbend.terms.expressions import IsMissing, LevelValue
from unbend.terms.names import quote
from unbend.terms.variables import Cells, Levelled, Numeric

_MOST_EXAMPLES = 20
_TIMED = "trend", "season", "holiday"


def cleaning(
    finished: Finished, given: Training, table: Table, mended: Sequence[Cleaning]
) -> Iterator[Cleaning]:
    selected = finished.selected
    problem = selected.problem
    predictors = selected.predictors
    design = finished.model.design
    yield from mended
    yield from leaks(selected)
    yield from wild_rows(selected)

    if selected.outliers:
        yield set_aside(selected.outliers, problem, given, selected.training)
    for strays in selected.strays:
        at = given.sample.positions[strays.among(given.sample)].tolist()
        yield facts.StrayValues(strays.column, tuple(map(problem.locate, at[:2])))
    if lost := table.source.rows - given.survey.rows - _filtered_out(mended):
        yield facts.RowsLeftOut(
            lost, problem.formula.response.columns, bool(problem.options.weights)
        )

    yield from problem.left_out
    yield from predictors.left_out
    kept = len(selected.chosen.transforms)
    if selected.chosen.parts and not problem.options.max_terms and kept < len(predictors.numbers):
        yield facts.ColumnsScreened("number", len(predictors.numbers), kept)
    if lost := len(predictors.screened_out):
        kept = len(predictors.factors) + len(predictors.absorbed)
        yield facts.ColumnsScreened("category", kept + lost, kept)

    for name in design.columns:
        yield from _of_column(name, selected, design)
    for lookup in predictors.absorbed if selected.smooth.estimate.absorption else ():
        yield facts.ManyLevels(lookup.label, len(lookup.levels), not problem.unshrunk(lookup))
    yield from _noted(selected, table)
    tallied = any(isinstance(each, facts.Tallied) for each in mended)
    if not tallied and (duplicates := duplicate_rows(table)):
        yield facts.CopiedRows(duplicates.text, bool(problem.repeated))


def _filtered_out(mended: Sequence[Cleaning]) -> int:
    """The rows with stray times. The table still counts them, unless it was made anew."""
    if any(isinstance(each, facts.AbsentPeriods) and each.added for each in mended):
        return 0
    return sum(len(each.places) for each in mended if isinstance(each, facts.StrayTimes))


def set_aside(outliers: OutlierRule, problem: Problem, given: Training, kept: Training) -> Cleaning:
    def first_few(block: Block) -> list[tuple[int, float]]:
        rows = block.take(np.flatnonzero(~outliers.inliers(block))[:_MOST_EXAMPLES])
        return list(
            zip(rows.positions.tolist(), rows.numbers(outliers.column).tolist(), strict=True)
        )

    found = given.source.map_merge(first_few, lambda a, b: (a + b)[:_MOST_EXAMPLES], problem.names)
    examples = tuple((problem.locate(position), value) for position, value in found)
    count = given.survey.rows - kept.survey.rows
    return facts.RowsSetAside(outliers.column, count, examples, outliers.codes)


def _of_column(name: str, selected: Selected, design: Design) -> Iterator[Cleaning]:
    """Its empty cells, its rare levels, or its calendar."""
    problem = selected.problem
    survey = selected.training.survey
    kind = problem.readings[name].kind
    short = bool(problem.options.max_terms)
    own = [v for v in design.used.values() if v.columns == (name,)]
    if filled := selected.predictors.filled.get(name):
        marked = any(isinstance(v, Numeric) and isinstance(v.expression, IsMissing) for v in own)
        yield facts.CellsFilled(name, kind, *filled, f"is.na({quote(name)})" if marked else None)
    if kind == "date":
        added: list[str] = [*cycles_of([v for v in own if isinstance(v, Levelled | Cells)], name)]
        added += [p.role for p in selected.smooth.parts if p.role in _TIMED and name in p.columns]
        yield facts.CalendarParts(name, tuple(f"{each}({name})" for each in dict.fromkeys(added)))
    if (counts := survey.levels.get(name)) is None:
        return
    stored = next((v for v in own if isinstance(v, Levelled) and v.source == name), None)
    if count := survey.rows - counts.total():
        level = None
        if isinstance(stored, Factor) and stored.missing_code < stored.width:
            level = stored.names[stored.missing_code]
        yield facts.CellsFilled(name, kind, count, None, level, short)
    if stored and not short and (rare := counts.keys() - stored.code_of):
        yield facts.RareLevels(name, len(rare), problem.settings.columns.least_level_rows)


def _noted(selected: Selected, table: Table) -> Iterator[Cleaning]:
    problem = selected.problem
    usable = selected.usable
    read = (name for name in problem.names if name in table.columns)
    used = [name for name in read if name in usable or name not in problem.predictors]
    whole = {n.column for n in selected.smooth.transforms if not (n.ordered % 1).any()}
    labels = {each.column: each for each in likely_labels(selected) if each.column in whole}
    yield from labels.values()
    for name, role in problem.roles.items():
        if name in usable and name not in {*problem.kept, *labels}:
            yield facts.KeptDespiteRole(name, role.reason, problem.readings[name].kind == "number")
    event = problem.event and problem.event.happened
    if problem.event and isinstance(event, LevelValue) and len(event.levels) > 2:
        used.remove(name := event.columns[0])  # Its note would say that they were kept apart.
        for value, label in (1, problem.event.labels.positive), (0, problem.event.labels.negative):
            own = (k for k, v in zip(event.levels, event.values, strict=True) if v == value)
            if others := tuple(sorted({*own} - {label})):
                yield facts.Spellings(name, label, others)
    notes = table.notes_on(used)
    if selected.outliers and selected.outliers.codes:
        used.remove(selected.outliers.column)
    used = [name for name in used if all(name != each.column for each in selected.strays)]
    yield from (facts.ReadingNote(n.column, n.text) for n in [*notes, *likely_codes(table, used)])
