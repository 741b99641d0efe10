"""Columns taken as levels, however many, alone or crossed: absorbed effects and clusters."""

import math
from collections.abc import Iterator, Sequence

from unbend.errors import UnbendError
from unbend.passes.blocks import Floats
from unbend.passes.distinct import distinct_values
from unbend.passes.source import Source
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
