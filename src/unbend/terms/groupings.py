"""Columns taken as levels, however many, alone or crossed: absorbed effects and clusters."""

import math
from collections.abc import Sequence

from unbend.errors import UnbendError
from unbend.passes.blocks import Floats
from unbend.passes.distinct import distinct_values
from unbend.passes.source import Source
from unbend.terms.expressions import Arithmetic, Column, Expression, LevelValue
from unbend.terms.learning import distinct
from unbend.terms.names import name_numbers, quote
from unbend.terms.variables import Lookup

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
    count, stride, digits = math.prod(len(part.levels) for part in parts), 1, []
    if count > _MOST_KEYS:
        label = ":".join(part.label for part in parts)
        raise UnbendError(f"{label} could have too many levels; join its columns into one first.")
    for part in parts:
        values = tuple(float(k * stride) for k in range(len(part.levels)))
        digits.append(LevelValue(part.source, part.levels, values, -float(count)))
        stride *= len(part.levels)
    return Arithmetic(tuple(digits), ("+",) * (len(digits) - 1))
