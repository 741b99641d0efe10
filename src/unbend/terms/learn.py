"""Learning a formula's design from rows: scales, knots and levels.

As in R, `scale`, `poly` and `ns` see every row, and levels come from the complete rows alone.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import accumulate, combinations_with_replacement, pairwise

import numpy as np

from unbend.errors import UnbendError
from unbend.passes.blocks import Block, Mask
from unbend.passes.source import Source
from unbend.record import Record
from unbend.terms.compiler import compile_call, compile_factor, compile_term, gives, is_factor
from unbend.terms.design import Design, Term, code_terms
from unbend.terms.expansion import MOST_COLUMNS, too_many_columns
from unbend.terms.expressions import Arithmetic, Expression
from unbend.terms.factors import Uncounted
from unbend.terms.formula import Formula
from unbend.terms.learning import distinct, learn, learn_each
from unbend.terms.syntax import Syntax
from unbend.terms.variables import (
    Cells,
    Contrasts,
    Factor,
    Levelled,
    Numeric,
    Polynomials,
    SeriesCurves,
    Variable,
)

Pending = Variable | Uncounted


class Frame(Record):
    """All that a formula takes from a table."""

    design: Design
    response: Expression
    columns: tuple[str, ...]
    removed: tuple[str, ...]  # Columns that no term uses, but that must be complete.
    required: tuple[str | Expression, ...]  # What a complete row has a value for.
    trials: Expression | None  # For a response written as cbind(successes, failures).
    sides: tuple[Design, ...] = ()  # As the formula lists them.

    def complete(self, block: Block) -> Mask:
        """The rows that R keeps: those with no NaN. Infinities stay."""
        return _complete(self.required, block)


def learn_design(
    formula: Formula,
    source: Source,
    levels_from: Source | None = None,
    coded: Expression | None = None,
) -> Frame:
    """`levels_from` is for rows left out by more than the formula, such as a missing weight.

    `coded` stands for a response of labels.
    """
    response = coded or learn(compile_term, formula.response, source)
    offsets = learn_expressions(formula.offsets, source)
    lists = formula, *formula.sides
    written = [variable for each in lists for variable in each.variables]
    pending = learn_each(_compile_variable, written, source)
    removed = distinct([formula.removed, *formula.groupings])
    required = *_sources(pending), response, *offsets, *removed
    complete = (levels_from or source).where(partial(_complete, required), formula.columns)
    variables = learn_each(_counted, pending, complete)
    for variable in variables:
        if isinstance(variable, Factor) and variable.width < 2:
            raise _too_few_levels(variable)
    offset = Arithmetic.of("+", *offsets) if offsets else None
    ends = pairwise(accumulate((len(each.variables) for each in lists), initial=0))
    design, *sides = (
        _design(each, pending[start:stop], variables[start:stop])
        for each, (start, stop) in zip(lists, ends, strict=True)
    )
    trials = learn(compile_term, formula.trials, source) if formula.trials else None
    design = design.replace(offset=offset)
    return Frame(design, response, formula.columns, removed, required, trials, tuple(sides))


def _design(formula: Formula, pending: Sequence[Pending], variables: Sequence[Variable]) -> Design:
    terms = code_terms(formula.terms, variables, formula.intercept)
    design = Design(formula.intercept, *_with_contrasts(pending, variables, terms))
    if design.width > MOST_COLUMNS:
        raise too_many_columns(f"{design.width:,}")
    return design


def learn_expressions(terms: Sequence[Syntax], source: Source) -> list[Expression]:
    """For terms that must each be one column of numbers; TRUE and FALSE become 1 and 0."""
    return learn_each(compile_term, terms, source)


def learn_variables(terms: Sequence[Syntax], source: Source) -> list[Variable]:
    """Each variable by itself: one that is missing in a row does not hide another's level.

    A factor gets indicators, whatever contrasts it asks for.
    """
    return learn_each(learn_variable, terms, source)


def learn_variable(term: Syntax) -> Variable:
    return _counted(_compile_variable(term))


def _compile_variable(term: Syntax) -> Pending:
    if is_factor(term):
        return compile_factor(term)
    if term.function == "poly" and len(calls := _one_poly_each(term)) > 1:
        return _polynomials(calls, term.label)
    if gives(term) == "basis":
        return compile_call(term)
    return Numeric(term.label, compile_term(term))


def _counted(variable: Pending) -> Variable:
    return variable.counted() if isinstance(variable, Uncounted) else variable


def _one_poly_each(call: Syntax) -> list[Syntax]:
    """From poly(a, b, degree = 2) or poly(cbind(a, b), 2), to that of a and that of b."""
    numbers: list[Syntax] = []
    words = [""]
    settings = []
    for word, part in zip(call.words, call.parts, strict=True):
        if not word and part.columns:
            numbers += part.parts if part.function == "cbind" else [part]
        else:
            words.append(word)
            settings.append(part)
    return [
        replace(call, parts=(x, *settings), words=tuple(words), written=call.label) for x in numbers
    ]


def _polynomials(calls: Sequence[Syntax], label: str) -> Polynomials:
    bases = tuple(map(compile_call, calls))
    count = len(bases)
    degree = bases[0].width
    if (width := math.comb(count + degree, degree) - 1) > MOST_COLUMNS:
        raise too_many_columns(f"{width:,}")
    # Each product draws `degree` times from the numbers and 1. In R's order, the first is fastest.
    draws = combinations_with_replacement(range(count + 1), degree)
    degrees = sorted((tuple(map(d.count, range(count))) for d in draws), key=lambda d: d[::-1])
    return Polynomials(label, bases, tuple(degrees[1:]))


def _with_contrasts(
    pending: Sequence[Pending], counted: Sequence[Variable], terms: Sequence[Term]
) -> tuple[tuple[Variable, ...], tuple[Term, ...]]:
    """As in R, a term that keeps all of a factor's levels has indicators, whatever its coding."""
    variables = list(counted)
    place_of = {}
    for i, (asked, factor) in enumerate(zip(pending, counted, strict=True)):
        if isinstance(asked, Uncounted) and asked.coding and isinstance(factor, Factor):
            keys = tuple(factor.code_of)
            variables[i] = Contrasts(factor.label, factor.source, keys, factor.shares, asked.coding)
            if any(i in term.full for term in terms):
                place_of[i] = len(variables)
                variables.append(factor)

    def recoded(term: Term) -> Term:
        full = {i: place_of.get(i, i) for i in term.full}
        return Term(tuple(full.get(i, i) for i in term.variables), tuple(full.values()))

    return tuple(variables), tuple(map(recoded, terms))


def _sources(variables: Iterable[Pending]) -> Iterator[str | Expression]:
    for variable in variables:
        if isinstance(variable, Polynomials):
            yield from _sources(variable.bases)
        elif not isinstance(variable, Cells | SeriesCurves):
            yield variable.source if isinstance(variable, Levelled) else variable.expression


def _complete(sources: Sequence[str | Expression], block: Block) -> Mask:
    missing = np.zeros(len(block), dtype=bool)
    for each in sources:
        missing |= block.missing(each) if isinstance(each, str) else np.isnan(each.evaluate(block))
    return ~missing


def _too_few_levels(factor: Factor) -> UnbendError:
    if not factor.levels:
        return UnbendError("No row has a value for every term; leave out the emptiest column.")
    return UnbendError(
        f'{factor.label} is "{factor.levels[0]}" in every complete row, so it can explain nothing;'
        " leave it out of the formula."
    )
