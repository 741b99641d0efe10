"""The decisions on cleaning: what was left out, filled, pooled or is worth a second look."""

from collections.abc import Iterator

from unbend.inference.finding import listed
from unbend.search.categories import RARE
from unbend.search.decision import Decision
from unbend.search.disguise import disguises
from unbend.search.learn import Learned
from unbend.search.symptoms import likely_labels, wild_rows
from unbend.tables.suspects import duplicate_rows, likely_codes
from unbend.tables.table import Table
from unbend.tables.wording import counted
from unbend.terms.design import Factor
from unbend.terms.names import quote


def cleaning(learned: Learned, table: Table) -> list[Decision]:
    warnings = [_clean(column, "warn", text) for column, text in disguises(learned)]
    if wild := wild_rows(learned):
        warnings.append(_clean(None, "warn", wild))
    found = [
        *warnings,
        *_strays(learned),
        *_left_out(learned, table),
        *_gaps(learned),
        *_levels(learned),
        *_noted(learned, table),
    ]
    rows = counted(learned.training.survey.rows, "row")
    return found or [_clean(None, "none", f"Nothing to do: all {rows} and every column were used.")]


def _clean(column: str | None, choice: str, reason: str, term: str | None = None) -> Decision:
    return Decision("clean", column, choice, term, reason)


def _left_out(learned: Learned, table: Table) -> Iterator[Decision]:
    problem = learned.problem
    if lost := table.source.rows - learned.training.survey.rows:
        names = listed([f'"{name}"' for name in problem.formula.response.columns])
        weightless = ", or no weight" if problem.options.weights else ""
        reason = f"Left out {counted(lost, 'row')} with no value for {names}{weightless}."
        yield _clean(problem.required[0], "drop_rows", reason)
    for name, why in (problem.left_out | learned.inputs.left_out).items():
        yield _clean(name, "drop", f'Left out "{name}": {why}.')
    if learned.wide:
        kept, given = len(learned.choice.chosen.bends), len(learned.inputs.numbers)
        reason = f"Screened {given:,} numeric columns down to {kept:,}, afresh in every fold."
        yield _clean(None, "screen", reason)


def _gaps(learned: Learned) -> Iterator[Decision]:
    problem, survey, design = (
        learned.problem,
        learned.training.survey,
        learned.equation.model.design,
    )
    for name, (count, value) in learned.inputs.filled.items():
        if name in design.columns:
            marker = f"is.na({quote(name)})"
            marked = marker in design.labels
            median = "date" if problem.readings[name].kind == "date" else f"({value:.6g})"
            reason = f'Filled {counted(count, "empty cell")} of "{name}" with the median {median}'
            reason += ", and marked them: being empty says something." if marked else "."
            yield _clean(
                name, "fill_and_mark" if marked else "fill", reason, marker if marked else None
            )
    own = {
        variable.source
        for variable in design.used.values()
        if isinstance(variable, Factor) and variable.missing_level != variable.width
    }
    for name, counts in survey.levels.items():
        if (count := survey.rows - counts.total()) and name in design.columns:
            level = "a level of their own" if name in own else "the average level"
            reason = f'Counted {counted(count, "empty cell")} of "{name}" as {level}.'
            yield _clean(name, "fill_and_mark" if name in own else "fill", reason)


def _strays(learned: Learned) -> Iterator[Decision]:
    sample, locate = learned.training.sample, learned.problem.locate
    for number in learned.choice.chosen.bends:
        if number.believed and number.column in learned.equation.model.design.columns:
            name, (low, high) = number.column, number.extremes
            given = sample.numbers(name)
            at = sample.positions[(given < low) | (given > high)].tolist()
            where = f", as on {listed([locate(k) for k in at[:2]])}" if at else ""
            reason = f'Counted stray values of "{name}" as empty{where}: they lie far outside all'
            yield _clean(name, "stray", f"{reason} the rest, and the fit is no worse without them.")


def _levels(learned: Learned) -> Iterator[Decision]:
    for part in learned.inputs.factors:
        factor, name = part.variables[0], part.columns[0]
        if isinstance(factor, Factor) and factor.pooled:
            reason = (
                f'Pooled {len(factor.pooled):,} levels of "{name}" with under {RARE} rows each.'
            )
            yield _clean(name, "pool", reason, factor.names[-1])
    for lookup in learned.choice.chosen.goal.lookups:
        name = lookup.columns[0]
        reason = f'Gave each of the {len(lookup.levels):,} levels of "{name}" an effect,'
        yield _clean(name, "shrink", f"{reason} shrunk toward 0 where it rests on few rows.")
    design = learned.equation.model.design
    for name in (name for name in design.columns if learned.problem.readings[name].kind == "date"):
        factors = (v for v in design.used.values() if isinstance(v, Factor))
        cycles = [factor.label for factor in factors if factor.columns == (name,)]
        added = f", and added {listed(cycles)}" if cycles else ""
        yield _clean(name, "calendar", f'Counted "{name}" in days since 1970{added}.')


def _noted(learned: Learned, table: Table) -> Iterator[Decision]:
    problem = learned.problem
    used = [name for name in problem.names if name not in learned.inputs.left_out]
    labels = dict(likely_labels(learned))
    for name, role in problem.roles.items():
        if name in problem.predictors and name in used and name not in problem.kept:
            number = problem.readings[name].kind == "number" and "label" in role.reason
            way = f' If it is one, add --as "{name}=category".' * number
            labels.setdefault(name, f'Kept "{name}": {role.reason}.{way}')
    yield from (_clean(name, "note", text) for name, text in labels.items())
    read = [note for note in table.notes if note.column is None or note.column in used]
    for note in [*read, *likely_codes(table, used)]:
        yield _clean(note.column, "note", note.text)
    if duplicates := duplicate_rows(table):
        together = " Copies stay in one fold." if problem.repeated else ""
        yield _clean(None, "note", duplicates.note.text + together)
