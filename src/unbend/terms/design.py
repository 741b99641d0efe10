"""The design: learned variables, and the terms that multiply them into a model's columns."""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property, reduce
from itertools import accumulate, pairwise, product
from operator import mul
from typing import TypeVar

import numpy as np

from unbend.passes.blocks import Block, Floats, Ints
from unbend.record import Record
from unbend.terms.columns import Combinable, combine, total
from unbend.terms.expressions import Expression
from unbend.terms.learning import distinct
from unbend.terms.variables import Basis, Factor, Levelled, Lookup, Numeric, Variable

__all__ = ["Basis", "Design", "Factor", "Lookup", "Numeric", "Term", "Variable", "code_terms"]

INTERCEPT = "(Intercept)"
Item = TypeVar("Item")
Evaluated = dict[int, Sequence[Floats]]  # Each variable's columns on one block.


class Term(Record):
    """The product of some variables; the first varies fastest, as in R."""

    variables: tuple[int, ...]
    full: tuple[int, ...] = ()  # The factors among them that keep their first level.


class Design(Record, dict=True):
    intercept: bool
    variables: tuple[Variable, ...]
    terms: tuple[Term, ...]
    offset: Expression | None = None

    @cached_property
    def used(self) -> dict[int, Variable]:
        """The variables that some term uses, by index."""
        return {i: self.variables[i] for term in self.terms for i in term.variables}

    @cached_property
    def columns(self) -> tuple[str, ...]:
        """The table's columns that this reads."""
        readers = [*self.used.values(), *([self.offset] if self.offset else [])]
        return distinct(reader.columns for reader in readers)

    def columns_of(self, term: int) -> tuple[str, ...]:
        return distinct(self.variables[i].columns for i in self.terms[term].variables)

    @cached_property
    def terms_with(self) -> dict[str, list[int]]:
        """For each of the table's columns, the terms that read it."""
        found: dict[str, list[int]] = {}
        for k in range(len(self.terms)):
            for name in self.columns_of(k):
                found.setdefault(name, []).append(k)
        return found

    @cached_property
    def alone(self) -> dict[int, Variable]:
        """For each term that is no product, its variable."""
        terms = enumerate(self.terms)
        return {k: self.variables[t.variables[0]] for k, t in terms if len(t.variables) == 1}

    @cached_property
    def crossed(self) -> tuple[int, ...]:
        """The variables that are in some product."""
        return tuple(sorted({i for t in self.terms if len(t.variables) > 1 for i in t.variables}))

    @cached_property
    def labels(self) -> tuple[str, ...]:
        """R's name for each term."""
        return tuple(":".join(self.variables[i].label for i in t.variables) for t in self.terms)

    @cached_property
    def names(self) -> tuple[str, ...]:
        """R's name for each column of `matrix`. The intercept is not among them."""
        return tuple(
            ":".join(names)
            for term in self._kept
            for names in _crossed([self.variables[i].names[kept.start :] for i, kept in term])
        )

    @cached_property
    def spans(self) -> tuple[range, ...]:
        """Each term's columns in `matrix`."""
        widths = (math.prod(len(kept) for _, kept in term) for term in self._kept)
        return tuple(range(*ends) for ends in pairwise(accumulate(widths, initial=0)))

    @property
    def width(self) -> int:
        return self.spans[-1].stop if self.terms else 0

    @cached_property
    def _kept(self) -> list[list[tuple[int, range]]]:
        """For each term, each of its variables with the columns that the term keeps."""

        def kept(term: Term, i: int) -> range:
            variable = self.variables[i]
            has_reference = isinstance(variable, Factor) and i not in term.full
            return range(1 if has_reference else 0, variable.width)

        return [[(i, kept(term, i)) for i in term.variables] for term in self.terms]

    def only(self, terms: Sequence[int]) -> tuple["Design", list[int]]:
        """A design of these terms, with no offset, and the places of its columns in this one."""
        part = Design(self.intercept, self.variables, tuple(self.terms[k] for k in terms))
        return part, [j for k in terms for j in self.spans[k]]

    def followed_by(self, other: "Design") -> "Design":
        """With the other's terms after its own. A variable that both have is kept once."""
        variables = list(self.variables)
        place = {}
        for i, variable in other.used.items():
            if variable not in variables:
                variables.append(variable)
            place[i] = variables.index(variable)
        moved = (
            Term(tuple(place[i] for i in term.variables), tuple(place[i] for i in term.full))
            for term in other.terms
        )
        return Design(self.intercept, tuple(variables), (*self.terms, *moved), self.offset)

    def codes(self, variable: int, block: Block) -> Ints:
        """Of a variable that has levels."""
        levelled = self.variables[variable]
        assert isinstance(levelled, Levelled)
        return levelled.codes(block)

    def evaluate(self, block: Block) -> Evaluated:
        return {i: each.evaluate(block) for i, each in self.used.items()}

    def matrix(self, block: Block, spare: int = 0, evaluated: Evaluated | None = None) -> Floats:
        """A new column-major array, with `spare` unfilled columns at the right for the response."""
        values = self.evaluate(block) if evaluated is None else evaluated
        matrix = np.empty((len(block), self.width + spare), order="F")
        for term, span in zip(self._kept, self.spans, strict=True):
            slots = matrix.T[span.start : span.stop]
            if len(term) == 1 and isinstance(alone := values[term[0][0]], Combinable):
                alone.write(slots)
            elif len(span) == 1:
                slots[0] = reduce(mul, [values[i][kept.start] for i, kept in term])
            else:
                for slot, factors in zip(slots, _factors(term, values), strict=True):
                    slot[:] = reduce(mul, factors)
        return matrix

    def each_column(self, evaluated: Evaluated) -> Iterator[Floats]:
        """The columns of `matrix` one by one, for arrays of any type that can be multiplied."""
        return (reduce(mul, each) for term in self._kept for each in _factors(term, evaluated))

    def contributions(self, evaluated: Evaluated, coefficients: Floats) -> Iterator[Floats]:
        """Each term's share of `matrix @ coefficients`, element by element, so it can be exported.

        Terms whose coefficients are all 0 are skipped.
        """
        for term, span in zip(self._kept, self.spans, strict=True):
            if len(span) == 1:
                if weight := coefficients[span.start]:
                    yield reduce(mul, [evaluated[i][kept.start] for i, kept in term], weight)
                continue
            weights = coefficients[span.start : span.stop]
            if not weights.any():
                continue
            # Sum along the widest variable, and loop over the columns of the others.
            weights = weights.reshape([len(kept) for _, kept in term], order="F")
            axis = int(np.argmax(weights.shape))
            i, kept = term[axis]
            along = evaluated[i]
            others = term[:axis] + term[axis + 1 :]
            lines = np.moveaxis(weights, axis, -1).reshape((-1, len(kept)), order="F")
            crossed = _factors(others, evaluated)
            lines = np.hstack([np.zeros((len(lines), kept.start)), lines])
            yield total(
                reduce(mul, columns, combine(along, line))
                for line, columns in zip(lines, crossed, strict=True)
            )


def code_terms(
    terms: Sequence[tuple[int, ...]], variables: Sequence[Variable], intercept: bool
) -> tuple[Term, ...]:
    """R's rule: a factor loses its first level where an earlier term covers the rest of its term.

    With no intercept, the first factor stands in for one.
    """
    coded = []
    owed_intercept = not intercept
    earlier: list[frozenset[int]] = [frozenset()]
    for term in terms:
        members = frozenset(term)
        full = []
        for i in term:
            if isinstance(variables[i], Factor):
                if owed_intercept or not any(map((members - {i}).issubset, earlier)):
                    full.append(i)
                owed_intercept = False
        coded.append(Term(term, tuple(full)))
        earlier.append(members)
    return tuple(coded)


def _factors(term: list[tuple[int, range]], evaluated: Evaluated) -> Iterator[tuple[Floats, ...]]:
    """For each of a term's columns, the variables' columns whose product it is."""
    return _crossed([[evaluated[i][k] for k in kept] for i, kept in term])


def _crossed(groups: Sequence[Sequence[Item]]) -> Iterator[tuple[Item, ...]]:
    """One item from each group, in every way; the first varies fastest."""
    return (items[::-1] for items in product(*groups[::-1]))
