"""Learning a formula's design from rows: scales, knots and levels.

As in R, `scale`, `poly` and `ns` see every row, and levels come from the complete rows alone.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations_with_replacement
from typing import Any

import numpy as np

from unbend.errors import UnbendError
from unbend.passes.blocks import Block, Mask
from unbend.passes.source import Source
from unbend.terms.bases import bs, ns, poly
from unbend.terms.compiler import call_on_values, compile_term
from unbend.terms.design import Design, Term, code_terms
from unbend.terms.expansion import MOST_COLUMNS, too_many_columns
from unbend.terms.expressions import Arithmetic, Expression
from unbend.terms.formula import Formula, Written, columns_in
from unbend.terms.learning import Learner, distinct, learn_together
from unbend.terms.levels import Uncounted, compile_factor, is_factor
from unbend.terms.syntax import Syntax
from unbend.terms.variables import (
    Basis,
    Cells,
    Contrasts,
    Factor,
    Levelled,
    Numeric,
    Polynomials,
    Variable,
)

_BASES: dict[str, Callable[..., Any]] = {"poly": poly, "ns": ns, "bs": bs}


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
        sources = [*_sources(self.design.used.values()), self.response, *offset, *self.removed]
        return _complete(sources, block)


def learn_design(
    formula: Formula,
    source: Source,
    levels_from: Source | None = None,
    coded: Expression | None = None,
) -> Frame:
    """`levels_from` is for rows left out by more than the formula, such as a missing weight.

    `coded` stands for a response of labels.
    """
    if len(formula.terms) > MOST_COLUMNS:
        raise too_many_columns(f"{len(formula.terms):,} or more")
    numbers = formula.offsets if coded else (formula.response, *formula.offsets)
    learners: list[Learner[Any]] = [compile_term(written.syntax) for written in numbers]
    learners += map(_compile_variable, formula.variables)
    learned = learn_together(learners, source)
    response, *offsets = ([coded] if coded else []) + learned[: len(numbers)]
    pending = learned[len(numbers) :]
    removed = distinct([formula.removed, *formula.absorbed])
    also = [response, *offsets, *removed]
    variables = _count_levels(pending, also, levels_from or source)
    for variable in variables:
        if isinstance(variable, Factor) and variable.width < 2:
            raise _too_few_levels(variable)
    offset = Arithmetic(tuple(offsets), ("+",) * (len(offsets) - 1)) if offsets else None
    terms = code_terms(formula.terms, variables, formula.intercept)
    design = Design(formula.intercept, *_with_contrasts(pending, variables, terms), offset)
    if design.width > MOST_COLUMNS:
        raise too_many_columns(f"{design.width:,}")
    trials = learn_expressions([formula.trials], source)[0] if formula.trials else None
    return Frame(design, response, removed, trials)


def learn_expressions(writtens: Sequence[Written], source: Source) -> list[Expression]:
    """For terms that must each be one column of numbers; TRUE and FALSE become 1 and 0."""
    return learn_together([compile_term(written.syntax) for written in writtens], source)


def learn_variables(writtens: Sequence[Written], source: Source) -> list[Variable]:
    """Each variable by itself: one that is missing in a row does not hide another's level.

    A factor gets indicators, whatever contrasts it asks for.
    """
    pending = learn_together([_compile_variable(written) for written in writtens], source)
    return _count_levels(pending, None, source)


def _compile_variable(written: Written) -> Learner[Variable | Uncounted]:
    node, label = written.syntax, written.label
    if is_factor(node):
        return (yield from compile_factor(node, label))
    if node.function == "poly" and len(calls := _one_poly_each(node)) > 1:
        return (yield from _polynomials(calls, label))
    if node.function in _BASES:
        return (yield from _basis(node, label))
    return Numeric(label, (yield from compile_term(node)))


def _basis(call: Syntax, label: str) -> Learner[Basis]:
    expression, basis = yield from call_on_values(_BASES[call.function or ""], call)
    if not expression.columns:
        raise UnbendError(f"{label} uses no column; a term needs one.")
    return Basis(label, expression, basis)


def _one_poly_each(call: Syntax) -> list[Syntax]:
    """From poly(a, b, degree = 2) or poly(cbind(a, b), 2), to that of a and that of b."""
    numbers: list[Syntax] = []
    words, settings = [""], []
    for word, part in zip(call.words, call.parts, strict=True):
        if not word and columns_in(part):
            numbers += part.parts if part.function == "cbind" else [part]
        else:
            words.append(word)
            settings.append(part)
    return [replace(call, parts=(x, *settings), words=tuple(words)) for x in numbers]


def _polynomials(calls: Sequence[Syntax], label: str) -> Learner[Polynomials]:
    bases = []
    for call in calls:
        bases.append((yield from _basis(call, label)))
    count, degree = len(bases), bases[0].width
    if (width := math.comb(count + degree, degree) - 1) > MOST_COLUMNS:
        raise too_many_columns(f"{width:,}")
    # Each product draws `degree` times from the numbers and 1. In R's order, the first is fastest.
    draws = combinations_with_replacement(range(count + 1), degree)
    degrees = sorted((tuple(map(d.count, range(count))) for d in draws), key=lambda d: d[::-1])
    return Polynomials(label, tuple(bases), tuple(degrees[1:]))


def _with_contrasts(
    pending: Sequence[Variable | Uncounted], counted: Sequence[Variable], terms: Sequence[Term]
) -> tuple[tuple[Variable, ...], tuple[Term, ...]]:
    """As in R, a term that keeps all of a factor's levels has indicators, whatever its coding."""
    variables, place_of = list(counted), {}
    for i, (asked, factor) in enumerate(zip(pending, counted, strict=True)):
        if isinstance(asked, Uncounted) and asked.coding and isinstance(factor, Factor):
            levels = tuple(factor.code_of)
            variables[i] = Contrasts(
                factor.label, factor.source, levels, factor.shares, asked.coding
            )
            if any(i in term.full for term in terms):
                place_of[i] = len(variables)
                variables.append(factor)

    def recoded(term: Term) -> Term:
        full = {i: place_of.get(i, i) for i in term.full}
        return Term(tuple(full.get(i, i) for i in term.variables), tuple(full.values()))

    return tuple(variables), tuple(map(recoded, terms))


def _sources(variables: Iterable[Variable | Uncounted]) -> Iterator[str | Expression]:
    for variable in variables:
        if isinstance(variable, Uncounted):
            yield variable.factor.source
        elif isinstance(variable, Polynomials):
            yield from _sources(variable.bases)
        elif not isinstance(variable, Cells):
            yield variable.source if isinstance(variable, Levelled) else variable.expression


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
    needed = [] if also is None else [*_sources(pending), *also]

    def summarize(block: Block) -> list[Counter[str]]:
        complete = _complete(needed, block)
        labels = ((each, each.factor.labels(block)) for each in factors)
        return [each.tally(found, complete & (found.codes >= 0)) for each, found in labels]

    def merge(first: list[Counter[str]], second: list[Counter[str]]) -> list[Counter[str]]:
        return list(map(Uncounted.merge, factors, first, second))

    read = [*needed, *_sources(factors)]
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
