"""What kind of target this is: a number, yes or no, or one with a loss of its own."""

from dataclasses import replace

import numpy as np

from unbend.engine.losses import LOG_LOSS
from unbend.errors import UnbendError, did_you_mean
from unbend.findings.decisions import YesNo
from unbend.passes.blocks import Block
from unbend.passes.source import Source
from unbend.search.inputs.censoring import require_uncensored
from unbend.search.inputs.own_loss import with_own_loss
from unbend.search.inputs.problem import Event, Problem
from unbend.search.inputs.survey import ColumnSurvey
from unbend.tables.names import level_key, match
from unbend.tables.table import Table
from unbend.terms.expressions import Arithmetic, Constant, Expression, LevelValue
from unbend.terms.learn import learn_expressions
from unbend.terms.names import name_number, order_levels
from unbend.terms.responses import AFFIRMATIVE, NEGATIVE

_FAMILIES = (None, "binomial", "quasibinomial")  # Under which two values are an event.


def settle_target(
    problem: Problem, table: Table, source: Source, survey: ColumnSurvey, sample: Block
) -> Problem:
    name = problem.formula.response.bare
    asked = problem.options.positive
    if name is not None and len(survey.levels.get(name, "..")) == 1:
        raise _constant(name)
    ranges = [survey.ranges.get(name) for name in problem.formula.response.columns]
    if all(ends and ends[1] - ends[0] <= 1e-14 * abs(ends[1]) for ends in ranges):
        raise _constant(problem.formula.response.columns[0])
    require_uncensored(problem, table)
    if settled := with_own_loss(problem, table, source, survey, sample):
        return settled
    if name is not None and name in survey.levels:
        spellings = _two_labels(problem, table, name, survey)
        meant = (label for label, own in spellings.items() if asked and match(asked, own))
        found = _yes_and_no(
            list(spellings), asked if asked in spellings else next(meant, asked), name
        )
        no = spellings[found.negative]
        yes = spellings[found.positive][::-1]
        # In rows to be scored, a third label is then no value, and not a no.
        scores = LevelValue(name, (*no, *yes), (0.0,) * len(no) + (1.0,) * len(yes), np.nan)
        return replace(problem, event=Event(found, scores), metric=LOG_LOSS)
    response = learn_expressions([problem.formula.response], source)[0]
    values = (
        _two_values(response, source, sample) if problem.options.family.name in _FAMILIES else None
    )
    if values is None:
        if asked is not None:
            raise UnbendError("--positive is for a target with two values; leave it out.")
        return problem
    found = _yes_and_no(list(values), asked, problem.formula.response.label)
    plain = set(values.values()) == {0, 1} and found.positive == "1"
    event = Arithmetic((response, Constant(values[found.positive])), ("==",))
    return replace(problem, event=Event(found, response if plain else event), metric=LOG_LOSS)


def _two_labels(
    problem: Problem, table: Table, name: str, survey: ColumnSurvey
) -> dict[str, list[str]]:
    """Each with all its spellings, of which it is the first and the commonest."""
    counts = survey.levels[name]
    alike = dict[str, list[str]]()
    answers = all(level_key(label) in (*AFFIRMATIVE, *NEGATIVE) for label in counts)
    for label, _ in counts.most_common():
        key = str(level_key(label) in AFFIRMATIVE) if answers else level_key(label)
        alike.setdefault(key if len(counts) > 2 else label, []).append(label)
    spellings = {own[0]: own for own in alike.values()}
    if len(spellings) == 1:
        raise _constant(name)
    if len(spellings) == 2 and problem.options.family.name in _FAMILIES:
        declared = [level for level in problem.readings[name].levels if level in spellings]
        return {label: spellings[label] for label in (*declared, *order_levels(spellings))}
    if len(spellings) == 2:
        raise UnbendError(f'The target "{name}" has two labels, so leave out --family.')
    (commonest, _), *_, (rarest, rows) = counts.most_common()
    notes = "".join(f" {note.text}" for note in table.notes if note.column == name)
    raise UnbendError(
        f'The target "{name}" holds text with {len(counts):,} labels, the rarest being "{rarest}"'
        f" ({rows:,} of {counts.total():,} rows), and they have no known order.{notes} If they"
        " have one, list them from the lowest with --order. To predict one against the rest, give"
        f' "I(`{name}` == \'{commonest}\') ~ ."; if these are numbers, add --as "{name}=number".'
    )


def _two_values(response: Expression, source: Source, sample: Block) -> dict[str, float] | None:
    def first_three(values: np.ndarray) -> np.ndarray:
        return np.unique(values)[:3]

    if len(first_three(response.evaluate(sample))) > 2:
        return None
    values = source.map_merge(
        lambda block: first_three(response.evaluate(block)),
        lambda a, b: first_three(np.append(a, b)),
        response.columns,
    )
    two = len(values) == 2 and np.isfinite(values).all()
    return {name_number(value): value for value in values.tolist()} if two else None


def _yes_and_no(labels: list[str], asked: str | None, target: str) -> YesNo:
    """By default the label that says yes; otherwise the later one."""
    positive = labels[1]
    if asked is not None:
        asked = {"true": "1", "false": "0"}.get(asked.lower(), asked) if "1" in labels else asked
        if (found := match(asked, labels)) is None:
            hint = did_you_mean(asked, labels) or f' It has "{labels[0]}" and "{labels[1]}".'
            raise UnbendError(f'--positive "{asked}" is no value of "{target}".{hint}')
        positive = found
    elif labels[0].casefold() in AFFIRMATIVE and labels[1].casefold() not in AFFIRMATIVE:
        positive = labels[0]
    return YesNo(positive, labels[positive == labels[0]])


def _constant(name: str) -> UnbendError:
    return UnbendError(
        f'The target "{name}" is the same in every row, so there is nothing to predict. Choose a'
        " column that varies."
    )
