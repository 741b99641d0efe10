"""Parts: the terms from which the search assembles its candidate equations."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from unbend.passes.blocks import Floats
from unbend.terms.design import Design, Factor, Lookup, Term, Variable
from unbend.terms.expressions import Expression
from unbend.terms.learning import distinct

Kind = Literal["line", "levels", "curve", "product", "surface"]


@dataclass(frozen=True, eq=False)
class Part:
    kind: Kind
    variables: tuple[Variable, ...]
    full: tuple[int, ...] = ()  # The places of the factors that keep their first level.
    # Each column's prior sd beside the others'. None stands for 1 over the column's own sd.
    spread: Floats | None = None
    luck: float = 0.0  # In rows' worth of squared error: what picking it from among many gave it.

    @property
    def columns(self) -> tuple[str, ...]:
        return distinct(variable.columns for variable in self.variables)

    @property
    def flexible(self) -> bool:
        return self.kind not in ("line", "levels")

    def with_reference_level(self) -> "Part":
        """As least squares needs it, and as R codes it."""
        if self.kind == "levels" and isinstance(self.variables[0], Factor):
            return Part("line", self.variables)
        return self


def assemble(
    parts: Sequence[Part], offset: Expression | None = None, lookups: Iterable[Lookup] = ()
) -> Design:
    """The lookups are the last terms."""
    parts = [*parts, *(Part("levels", (lookup,)) for lookup in lookups)]
    variables = {id(v): v for part in parts for v in part.variables}
    place = {key: i for i, key in enumerate(variables)}
    terms = []
    for part in parts:
        members = tuple(place[id(variable)] for variable in part.variables)
        terms.append(Term(members, tuple(members[i] for i in part.full)))
    return Design(True, tuple(variables.values()), tuple(terms), offset)
