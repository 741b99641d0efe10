"""Learning a formula's design from rows: scales, knots and levels.

As in R, `scale`, `poly` and `ns` see every row, and levels come from the complete rows alone.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from unbend.errors import UnbendError
from unbend.passes.blocks import Block, Mask
from unbend.passes.source import Source
from unbend.terms.bases import ns, poly
from unbend.terms.compiler import call_on_values, compile_term
from unbend.terms.design import Design, code_terms
from unbend.terms.expansion import MOST_COLUMNS, too_many_columns
from unbend.terms.expressions import Arithmetic, Expression
from unbend.terms.formula import Formula, Written
from unbend.terms.learning import Learner, distinct, learn_together
from unbend.terms.levels import Uncounted, compile_factor, is_factor
from unbend.terms.variables import Basis, Factor, Levelled, Numeric, Variable

_BASES: dict[str, Callable[..., Any]] = {"poly": poly, "ns": ns, "splines::ns": ns}


@dataclass(frozen=True)
class Frame:
    """All that a formula takes from a table."""

    design: Design
    response: Expression
    removed: tuple[str, ...]  # Columns that no term uses, but that must be complete.
    trials: Expression | None = None  # For a response written as cbind(successes, failures).

    @property
    def columns(self) -> tuple[str, ...]:
        return distinct([self.response.columns, self.design.columns, self.removed])

    def complete(self, block: Block) -> Mask:
        """The rows that R keeps: those with no NaN. Infinities stay."""
        offset = [self.design.offset] if self.design.offset else []
        sources = [*map(_source, self.design.used.values()), self.response, *offset, *self.removed]
        return _complete(sources, block)


def learn_design(formula: Formula, source: Source, levels_from: Source | None = None) -> Frame:
    """`levels_from` is for rows left out by more than the formula, such as a missing weight."""
    if len(formula.terms) > MOST_COLUMNS:
        raise too_many_columns(f"{len(formula.terms):,} or more")
    numbers = formula.response, *formula.offsets
    learners: list[Learner[Any]] = [compile_term(written.syntax) for written in numbers]
    learners += map(_compile_variable, formula.variables)
    learned = learn_together(learners, source)
    (response, *offsets), pending = learned[: len(numbers)], learned[len(numbers) :]
    removed = distinct([formula.removed, *formula.absorbed])
    also = [response, *offsets, *removed]
    variables = _count_levels(pending, also, levels_from or source)
    for variable in variables:
        if isinstance(variable, Factor) and variable.width < 2:
            raise _too_few_levels(variable)
    offset = Arithmetic(tuple(offsets), ("+",) * (len(offsets) - 1)) if offsets else None
    terms = code_terms(formula.terms, variables, formula.intercept)
    design = Design(formula.intercept, tuple(variables), terms, offset)
    if design.width > MOST_COLUMNS:
        raise too_many_columns(f"{design.width:,}")
    trials = learn_expressions([formula.trials], source)[0] if formula.trials else None
    return Frame(design, response, removed, trials)


def learn_expressions(writtens: Sequence[Written], source: Source) -> list[Expression]:
    """For terms that must each be one column of numbers; TRUE and FALSE become 1 and 0."""
    return learn_together([compile_term(written.syntax) for written in writtens], source)


def learn_variables(writtens: Sequence[Written], source: Source) -> list[Variable]:
    """Each variable by itself: one that is missing in a row does not hide another's level."""
    pending = learn_together([_compile_variable(written) for written in writtens], source)
    return _count_levels(pending, None, source)


def _compile_variable(written: Written) -> Learner[Variable | Uncounted]:
    node, label = written.syntax, written.label
    if is_factor(node):
        return (yield from compile_factor(node, label, written.readings))
    if node.kind == "call" and node.value in _BASES:
        expression, basis = yield from call_on_values(_BASES[node.value], node)
        if not expression.columns:
            raise UnbendError(f"{label} uses no column; a term needs one.")
        return Basis(label, expression, basis)
    return Numeric(label, (yield from compile_term(node)))


def _source(variable: Variable | Uncounted) -> str | Expression:
    if isinstance(variable, Uncounted):
        return variable.factor.source
    return variable.source if isinstance(variable, Levelled) else variable.expression


def _complete(sources: Sequence[str | Expression], block: Block) -> Mask:
    missing = np.zeros(len(block), dtype=bool)
    for each in sources:
        missing |= block.missing(each) if isinstance(each, str) else np.isnan(each.evaluate(block))
    return ~missing


def _count_levels(
    pending: Sequence[Variable | Uncounted],
    also: Sequence[str | Expression] | None,
    source: Source,
) -> list[Variable]:
    """On rows where all the variables and `also` are present; with None, wherever each is."""
    factors = [each for each in pending if isinstance(each, Uncounted)]
    needed = [] if also is None else [*map(_source, pending), *also]

    def summarize(block: Block) -> list[Counter[str]]:
        complete = _complete(needed, block)
        labels = ((each, each.factor.labels(block)) for each in factors)
        return [each.tally(found, complete & (found.codes >= 0)) for each, found in labels]

    def merge(first: list[Counter[str]], second: list[Counter[str]]) -> list[Counter[str]]:
        return list(map(Uncounted.merge, factors, first, second))

    read = [*needed, *map(_source, factors)]
    names = distinct((each,) if isinstance(each, str) else each.columns for each in read)
    tallies = iter(source.map_merge(summarize, merge, names) if factors else ())
    return [v.finish(next(tallies)) if isinstance(v, Uncounted) else v for v in pending]


def _too_few_levels(factor: Factor) -> UnbendError:
    if not factor.levels:
        return UnbendError("No row has a value for every term; leave out the emptiest column.")
    return UnbendError(
        f'{factor.label} is "{factor.levels[0]}" in every complete row, so it can explain nothing;'
        " leave it out of the formula."
    )
