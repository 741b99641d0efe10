"""The work of `solve`: checking what was asked, and placing the answers beside the rows."""

import math
from collections.abc import Collection
from dataclasses import replace
from numbers import Real
from typing import Any

import polars as pl

from unbend.api.future_rows import written_cells
from unbend.api.new_rows import NewRows
from unbend.errors import UnbendError, did_you_mean
from unbend.inference.agreement import own_likelihood
from unbend.model.explain import training_of
from unbend.model.families import Censored
from unbend.model.inputs import InputColumn, input_column
from unbend.model.model import Model
from unbend.options import Interval
from unbend.passes.blocks import Block, Labels
from unbend.render import solutions as words
from unbend.solving.rows import Goal, Question
from unbend.tables.names import match
from unbend.tables.renaming import renamed
from unbend.tables.table import ColumnReading, Table
from unbend.tables.wording import listed, quoted
from unbend.terms.compiler import compile_term
from unbend.terms.expressions import Expression
from unbend.terms.formula import parse_term
from unbend.terms.learning import learn

MOST_VARIED = 20


def varied_columns(model: Model, names: tuple[str, ...]) -> tuple[InputColumn, ...]:
    columns = model.design.columns
    used = f" It uses {listed([*map(quoted, columns)])}." if columns else " It uses no column."
    if not 0 < len(names) <= MOST_VARIED:
        raise UnbendError(f"Give --vary from 1 to {MOST_VARIED} columns of the model.{used}")
    varied = {}
    for name in names:
        if not isinstance(name, str) or (found := match(name, columns, are_names=True)) is None:
            hint = did_you_mean(str(name), columns) or used
            raise UnbendError(f'--vary is "{name}", and that is not an input of the model.{hint}')
        varied[found] = column = input_column(model, found)
        if not (column.low < column.high or column.choices):
            raise UnbendError(f'The model knows of no range for "{found}", so it cannot be varied.')
    return tuple(varied.values())


def goal_of(model: Model, to: Any, has_rows: bool) -> Goal:
    if isinstance(to, str) and to.strip().lower() in ("max", "min"):
        return "max" if to.strip().lower() == "max" else "min"
    if model.is_ordinal:
        raise UnbendError("For ordered levels, give --to max or --to min.")
    if to is None:
        if model.outcome.is_chance or isinstance(own_likelihood(model), Censored) or not has_rows:
            why = (
                "the prediction to reach" if has_rows else "or a table whose targets are the goals"
            )
            raise UnbendError(f"Give --to with a number, max or min: {why}.")
        return None
    try:
        goal = float(to) if isinstance(to, str | Real) else math.nan
    except ValueError:
        goal = math.nan
    if not math.isfinite(goal):
        example = 0.8 if model.outcome.is_chance else 1250.5
        raise UnbendError(f"--to is {to!r}; give max, min, or a plain number such as {example}.")
    if model.outcome.is_chance and not 0 < goal < 1:
        raise UnbendError(
            f"--to is {to!r}, and this model predicts a chance; give one such as 0.8."
        )
    return goal


def typical_row(model: Model, varied: Collection[str] = ()) -> pl.DataFrame:
    """As a table would hold it."""
    if {*model.design.columns} - {*varied}:
        training_of(model, "a typical row")
    readings = {each.name: each for each in model.readings}
    columns = (input_column(model, n) for n in model.design.columns)
    return pl.DataFrame({c.name: written_cells(c.repeated(1), readings[c.name]) for c in columns})


def solve_rows(
    rows: NewRows, varied: tuple[InputColumn, ...], goal: Goal, level: float, interval: Interval
) -> Any:
    """A varied column that the table has already is kept, as given_<column>."""
    model = rows.model
    names = [each.name for each in varied]
    if goal is None and (absent := [n for n in model.target.columns if n not in rows.names]):
        raise UnbendError(
            f"{rows.table.name} has no column {quoted(absent[0])} to take the goals from. Add it,"
            " or give --to."
        )
    readings = {each.name: each for each in model.readings}
    if isinstance(goal, str):  # The best of some days is a day, and not its last instant.
        varied = tuple(each._replace(whole=_has_days(each, readings[each.name])) for each in varied)
    question = Question(model, varied, goal, level, interval, _weights(model, rows.table, names))
    given = {n: f"given_{n}" for n in names if n in rows.table.columns and not rows.prefix}
    rows.table = renamed(rows.table, given)
    placed = {name: readings[name] for name in names}
    if question.inverts:
        placed |= dict.fromkeys(["lower", "upper", "alternative"], readings[names[0]])
    tally: list[Labels] = []  # Appending is safe from any thread.

    def compute(block: Block) -> dict[str, Any]:
        own = {name: block.columns[given.get(name, name)] for name in read}
        added = question.answer(Block(own, block.positions))
        tally.append(added["flag"])
        return added | {
            name: written_cells(added[name], each, False) for name, each in placed.items()
        }

    read = rows.names
    extended = rows.extend(compute, [given.get(name, name) for name in read])
    rows.tell(read, *words.solution_notes(question, tally, rows.prefix, read))
    return extended


def solve_typical(
    rows: NewRows, varied: tuple[InputColumn, ...], goal: Goal, level: float, interval: Interval
) -> pl.DataFrame:
    """The varied columns' own typical values are no part of the answer."""
    given = [each.name if rows.prefix else f"given_{each.name}" for each in varied]
    return solve_rows(rows, varied, goal, level, interval).drop(given)


def _has_days(column: InputColumn, reading: ColumnReading) -> bool:
    return reading.kind == "date" and column.low % 1 == column.high % 1 == 0


def _weights(model: Model, table: Table, varied: list[str]) -> Expression | None:
    """Weights such as 1/dose follow the dose."""
    origin = next((each.origin for each in model.readings if each.name == model.weights), None)
    sources: dict[str, ColumnReading] = {r.name: r for r in origin.readings} if origin else {}
    if origin is None or origin.steps or not (sources.keys() <= {*varied} and sources):
        return None
    return learn(
        compile_term, parse_term(origin.term, replace(table, columns=sources)), table.source
    )
