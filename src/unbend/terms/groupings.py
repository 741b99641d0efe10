"""Columns taken as levels, however many, alone or crossed: absorbed effects and clusters."""

import math
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from itertools import accumulate, pairwise

import numpy as np

from unbend.errors import UnbendError
from unbend.passes.blocks import Block, Floats
from unbend.passes.distinct import distinct_values
from unbend.passes.source import Source
from unbend.record import Record
from unbend.terms.dates import date_name
from unbend.terms.design import INTERCEPT, Design
from unbend.terms.expressions import Arithmetic, Column, Expression, LevelValue
from unbend.terms.learning import distinct
from unbend.terms.names import name_numbers, quote
from unbend.terms.variables import Levelled, Lookup

_MOST_KEYS = 1e13  # Beyond this, an export could not tell two keys apart.


def learn_groupings(groupings: Sequence[tuple[str, ...]], source: Source) -> list[Lookup]:
    """One pass, and another if any are crossed. Each level's value is 0."""
    if not (names := distinct(groupings)):
        return []
    values = distinct_values(source, lambda block: [block.columns[n] for n in names], names)
    found: dict[tuple[str, ...], Lookup] = {
        (name,): _lookup((name,), name if isinstance(each, list) else Column(name), each)
        for name, each in zip(names, values, strict=True)
    }
    keys = {g: _key([found[name,] for name in g]) for g in groupings if len(g) > 1}
    if keys:
        values = distinct_values(source, lambda b: [k.evaluate(b) for k in keys.values()], names)
        found |= {g: _lookup(g, keys[g], each) for g, each in zip(keys, values, strict=True)}
    return [found[grouping] for grouping in groupings]


def _lookup(columns: Sequence[str], source: str | Expression, values: Floats | list[str]) -> Lookup:
    levels = tuple(values if isinstance(values, list) else dict.fromkeys(name_numbers(values)))
    return Lookup(":".join(map(quote, columns)), source, levels, (0.0,) * len(levels), 0.0)


def _key(parts: Sequence[Lookup]) -> Expression:
    """A whole number for each combination of levels; a negative one if a level is unseen."""
    count = math.prod(len(part.levels) for part in parts)
    if count > _MOST_KEYS:
        label = ":".join(part.label for part in parts)
        raise UnbendError(f"{label} could have too many levels; join its columns into one first.")
    return Arithmetic.of("+", *crossed_digits(parts, unseen=-count))


def crossed_digits(factors: Sequence[Levelled], unseen: int) -> Iterator[LevelValue]:
    """Their sum numbers the combinations of levels from 0; the first factor varies fastest."""
    stride = 1.0
    for factor in factors:
        values = tuple(k * stride for k in range(len(factor.levels)))
        yield LevelValue(factor.source, factor.levels, values, float(unseen))
        stride *= len(factor.levels)


def level_names(grouping: Lookup, dates: Collection[str]) -> list[str]:
    """Those of crossed columns are joined by colons, as in R. `dates` are the table's."""

    def named(part: Lookup | LevelValue) -> list[str]:
        dated = part.columns[0] in dates
        return [date_name(float(level)) for level in part.levels] if dated else list(part.levels)

    source = grouping.source
    if not isinstance(source, Arithmetic):
        return named(grouping)
    keys = np.array(grouping.levels, dtype=float).astype(int)
    parts = [np.array(named(each)) for each in source.values if isinstance(each, LevelValue)]
    places = np.unravel_index(keys, [len(each) for each in parts], order="F")
    return list(map(":".join, zip(*map(np.take, parts, places), strict=True)))


class Loadings(Record, dict=True):
    """The columns whose coefficients vary from level to level: a design for each random term."""

    terms: tuple[Design, ...]

    @cached_property
    def columns(self) -> tuple[str, ...]:
        return distinct(design.columns for design in self.terms)

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(name for d in self.terms for name in (INTERCEPT, *d.names)[not d.intercept :])

    @cached_property
    def spans(self) -> list[slice]:
        """Of each term, among the names."""
        widths = (design.intercept + design.width for design in self.terms)
        return [slice(*ends) for ends in pairwise(accumulate(widths, initial=0))]

    def evaluate(self, block: Block) -> Floats:
        """(names, rows)."""
        values = np.ones((len(self.names), len(block)))
        for design, span in zip(self.terms, self.spans, strict=True):
            values[span.start + design.intercept : span.stop] = design.matrix(block).T
        return values
