"""A what-if, such as `tv = tv * 1.1` or `sex = 'M', age = 40`, as a change to a block of rows."""

from collections.abc import Sequence

import numpy as np

from unbend.errors import UnbendError
from unbend.options import as_names
from unbend.passes.blocks import Block, Floats, Labels
from unbend.record import Record
from unbend.tables.names import match_all
from unbend.tables.table import Table
from unbend.terms.compiler import compile_expression, compile_levels, require_levels
from unbend.terms.dates import days_of
from unbend.terms.expressions import Constant, Expression
from unbend.terms.factors import no_such_level
from unbend.terms.formula import parse_assignments
from unbend.terms.learning import distinct, learn_each, levels_of
from unbend.terms.names import quote
from unbend.terms.syntax import Syntax


class Assignment(Record):
    column: str
    value: Expression
    levels: tuple[str, ...] | None = None  # Of a category, which `value` then numbers from 1.

    # For a lag: each column that `value` reads, with the lag of it that is read in its place.
    earlier: tuple[tuple[str, str], ...] = ()

    @property
    def needs(self) -> tuple[str, ...]:
        return tuple(dict(self.earlier).get(name, name) for name in self.value.columns)

    def evaluate(self, block: Block) -> Floats | Labels:
        if self.earlier:
            block = Block({name: block.columns[lag] for name, lag in self.earlier}, block.positions)
        x = np.full(len(block), self.value.evaluate(block))
        if self.levels is None:
            return x
        return Labels(np.nan_to_num(x).astype(int) - 1, self.levels)


class WhatIf(Record):
    """Call it on a block that has the columns `needs`. It holds no rows."""

    text: str
    assignments: tuple[Assignment, ...]

    @property
    def columns(self) -> tuple[str, ...]:
        """Those that change."""
        return tuple(each.column for each in self.assignments)

    @property
    def needs(self) -> tuple[str, ...]:
        return distinct(each.needs for each in self.assignments)

    def __call__(self, block: Block) -> Block:
        """Every term sees the rows as they were, so `a = b, b = a` swaps the two."""
        changed = {each.column: each.evaluate(block) for each in self.assignments}
        return Block({**block.columns, **changed}, block.positions)


def compile_what_if(given: str | Sequence[str], table: Table) -> WhatIf:
    """Each text is one or more "COL = TERM", with commas between.

    A statistic such as mean(x) is that of `table`, and a level must be one that it has.
    """
    pairs = [pair for text in as_names(given) for pair in parse_assignments(text, table)]
    names = [column.value for column, _ in pairs]
    if twice := [name for name in names if names.count(name) > 1]:
        raise UnbendError(f'"{twice[0]}" is assigned twice; give each column one value.')
    assignments = learn_each(lambda pair: _assign(*pair), pairs, table.source)
    return WhatIf(", ".join(f"{column} = {term}" for column, term in pairs), tuple(assignments))


def lags_by_column(table: Table, predictors: Sequence[str]) -> dict[str, tuple[str, ...]]:
    """Each column's lags that are predictors."""
    found: dict[str, tuple[str, ...]] = {}
    for name, reading in table.columns.items():
        if (origin := reading.origin) and origin.steps and name in predictors:
            found[origin.term] = (*found.get(origin.term, ()), name)
    return found


def through_lags(what_if: WhatIf, table: Table, predictors: Sequence[str]) -> WhatIf:
    """A column changes in every period, so its lags change too, unless they are assigned.

    A column that is a predictor only through its lags needs no change of its own.
    """
    origins = {name: each.origin for name, each in table.columns.items() if each.origin}
    lags = {(origin.term, origin.steps): name for name, origin in origins.items() if origin.steps}

    def earlier(column: str, lag: str) -> str:
        origin = origins[lag]
        if column == origin.group:
            return column
        own = origins.get(column)
        original, before = (own.term, own.steps) if own else (column, 0)
        steps = before + origin.steps
        if (original, steps) not in lags:
            term = f"lag({quote(original)}, {steps})"
            raise UnbendError(
                f"The what-if also changes {lag}, and for that it needs {term}. End the formula"
                f' with "- {term}", which makes that column and does not fit it.'
            )
        return lags[original, steps]

    moved = lags_by_column(table, predictors)
    assignments = []
    for each in what_if.assignments:
        own = moved.get(each.column, ())
        if each.column in predictors or not own:
            assignments.append(each)
        for lag in own:
            if lag not in what_if.columns:
                read = tuple((name, earlier(name, lag)) for name in each.value.columns)
                assignments.append(each.replace(column=lag, earlier=read))
    return what_if.replace(assignments=tuple(assignments))


def _assign(column: Syntax, term: Syntax) -> Assignment:
    require_levels(term)
    if column.kind == "category":
        value, written = compile_levels(term)
        known = list(levels_of(column.value))
        places = match_all(written, known)
        for level in written:
            if level not in places:
                raise no_such_level(column.value, level, known)
        return Assignment(column.value, value, tuple(known[places[level]] for level in written))
    if column.kind == "date" and term.kind == "text":
        return Assignment(column.value, Constant(days_of(term.value)))
    return Assignment(column.value, compile_expression(term))
