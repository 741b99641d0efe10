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
from unbend.terms.syntax import Syntax


class Assignment(Record):
    column: str
    value: Expression
    levels: tuple[str, ...] | None = None  # Of a category, which `value` then numbers from 1.

    def evaluate(self, block: Block) -> Floats | Labels:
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
        """Those that change. A lag is a column of its own, and stays as it was."""
        return tuple(each.column for each in self.assignments)

    @property
    def needs(self) -> tuple[str, ...]:
        return distinct(each.value.columns for each in self.assignments)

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
