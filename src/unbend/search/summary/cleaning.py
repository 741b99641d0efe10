"""What was left out, set aside, filled, or is worth a second look. Warnings come first."""

from collections.abc import Iterator
from operator import add

import numpy as np

from unbend.findings import decisions as facts
from unbend.findings.decisions import Cleaning
from unbend.passes.blocks import Block
from unbend.search.inputs.training import Training
from unbend.search.learn import Learned
from unbend.search.summary.leaks import leaks
from unbend.search.summary.symptoms import likely_labels, wild_rows
from unbend.tables.suspects import duplicate_rows, likely_codes
from unbend.tables.table import Table
from unbend.terms.design import Design, Factor
from unbend.terms.expressions import DatePart, LevelValue
from unbend.terms.names import quote
from unbend.terms.variables import Cells, Levelled, Numeric

_MOST_EXAMPLES = 20


def cleaning(
    learned: Learned, given: Training, design: Design, table: Table
) -> tuple[Cleaning, ...]:
    return (
        *leaks(learned),
        *wild_rows(learned),
        *_set_aside(learned, given),
        *_strays(learned, given),
        *_left_out(learned, given, table),
        *_gaps(learned, design),
        *_levels(learned, design),
        *_noted(learned, table),
    )


def _set_aside(learned: Learned, given: Training) -> Iterator[Cleaning]:
    if (doubts := learned.doubts) is None:
        return

    def first_few(block: Block) -> list[tuple[int, float]]:
        rows = block.take(np.flatnonzero(~doubts.believed(block))[:_MOST_EXAMPLES])
        return list(zip(rows.positions.tolist(), rows.numbers(doubts.column).tolist(), strict=True))

    found = given.source.map_merge(
        first_few, lambda a, b: add(a, b)[:_MOST_EXAMPLES], learned.problem.names
    )
    examples = tuple((learned.problem.locate(position), value) for position, value in found)
    count = given.survey.rows - learned.training.survey.rows
    yield facts.RowsSetAside(doubts.column, count, examples, doubts.codes)


def _strays(learned: Learned, given: Training) -> Iterator[Cleaning]:
    for strays in learned.strays:
        at = given.sample.positions[strays.among(given.sample)].tolist()
        yield facts.StrayValues(strays.column, tuple(map(learned.problem.locate, at[:2])))


def _left_out(learned: Learned, given: Training, table: Table) -> Iterator[Cleaning]:
    problem, predictors, chosen = learned.problem, learned.predictors, learned.chosen
    if lost := table.source.rows - given.survey.rows:
        weighted = problem.options.weights is not None
        yield facts.RowsLeftOut(lost, problem.formula.response.columns, weighted)
    yield from (*problem.left_out, *predictors.left_out)
    if (
        chosen.parts
        and not problem.options.max_terms
        and len(chosen.bends) < len(predictors.numbers)
    ):
        yield facts.ColumnsScreened("number", len(predictors.numbers), len(chosen.bends))
    if lost := len(predictors.screened_out):
        kept = len(predictors.factors) + len(predictors.absorbed)
        yield facts.ColumnsScreened("category", kept + lost, kept)


def _gaps(learned: Learned, design: Design) -> Iterator[Cleaning]:
    problem, survey = learned.problem, learned.training.survey
    for name, (count, value) in learned.predictors.filled.items():
        if name in design.columns:
            gap = f"is.na({quote(name)})"
            marker = gap if any(gap in label for label in design.labels) else None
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


def _levels(learned: Learned, design: Design) -> Iterator[Cleaning]:
    problem, used = learned.problem, design.used.values()
    stored = {v.source: v for v in used if isinstance(v, Levelled) and isinstance(v.source, str)}
    for name, variable in stored.items() if not problem.options.max_terms else ():
        counts = learned.training.survey.levels[name]
        if rare := [rows for level, rows in counts.items() if level not in variable.code_of]:
            yield facts.RareLevels(name, len(rare), sum(rare), problem.settings.least_level_rows)
    for lookup in learned.predictors.absorbed if learned.smooth.scorer.gram.shrinker else ():
        yield facts.ManyLevels(lookup.label, len(lookup.levels), not problem.unshrunk(lookup))
    cycles = [v for v in used if isinstance(v, Levelled) and isinstance(v.source, DatePart)]
    axes = [axis.variable for v in used if isinstance(v, Cells) for axis in v.axes]
    timed = (p.variables[0] for p in learned.smooth.parts if p.kind in ("trend", "season"))
    dated = [
        *(v for v in timed if v.columns == (problem.options.folds.time,)),
        *cycles,
        *(v for v in axes if isinstance(v, Numeric) and isinstance(v.expression, DatePart)),
    ]
    for name in (name for name in design.columns if problem.readings[name].kind == "date"):
        yield facts.CalendarParts(
            name, tuple(dict.fromkeys(v.label for v in dated if v.columns == (name,)))
        )


def _noted(learned: Learned, table: Table) -> Iterator[Cleaning]:
    problem = learned.problem
    left_out = {each.column for each in learned.predictors.left_out}
    used = [name for name in problem.names if name not in left_out]
    whole = {n.column for n in learned.smooth.bends if not (n.ordered % 1).any()}
    labels = {each.column: each for each in likely_labels(learned) if each.column in whole}
    yield from labels.values()
    for name, role in problem.roles.items():
        if name in problem.predictors and name in used and name not in {*problem.kept, *labels}:
            yield facts.KeptDespiteRole(name, role.reason, problem.readings[name].kind == "number")
    if isinstance(event := problem.event, LevelValue) and problem.yes_no and len(event.levels) > 2:
        used.remove(name := event.columns[0])  # Its note would say that they were kept apart.
        for value, label in (1, problem.yes_no.positive), (0, problem.yes_no.negative):
            own = (k for k, v in zip(event.levels, event.values, strict=True) if v == value)
            if others := tuple(sorted({*own} - {label})):
                yield facts.Spellings(name, label, others)
    read = table.notes_on(used)
    if learned.doubts and learned.doubts.codes:
        used.remove(learned.doubts.column)
    used = [name for name in used if all(name != each.column for each in learned.strays)]
    yield from (facts.ReadingNote(n.column, n.text) for n in [*read, *likely_codes(table, used)])
    if duplicates := duplicate_rows(table):
        yield facts.CopiedRows(duplicates.text, bool(problem.repeated))
