"""Parts: the terms from which the search assembles its candidate equations."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from unbend.passes.blocks import Floats
from unbend.terms.design import Design, Term, Variable
from unbend.terms.expressions import Expression
from unbend.terms.learning import distinct

# "means" is another column's mean within each level, toward which the levels shrink.
PartKind = Literal[
    "line", "levels", "means", "curve", "product", "surface", "trend", "season", "holiday"
]


@dataclass(frozen=True, eq=False)
class Part:
    kind: PartKind
    variables: tuple[Variable, ...]
    full: tuple[int, ...] = ()  # The places of the factors that keep their first level.
    # Each column's prior sd beside the others'. None stands for 1 over the column's own sd.
    spread: Floats | None = None
    optimism: float = 0.0  # In rows' worth of squared error, from picking it among many.

    @property
    def columns(self) -> tuple[str, ...]:
        return distinct(variable.columns for variable in self.variables)

    @property
    def flexible(self) -> bool:
        return self.kind not in ("line", "levels", "means")


def with_reference_levels(parts: Sequence[Part]) -> list[Part]:
    """As least squares needs them, and as R codes them. Free levels need no means to shrink to."""
    coded = {part.columns for part in parts if part.kind == "levels"}
    return [
        Part("line", part.variables) if part.kind == "levels" else part
        for part in parts
        if not (part.kind == "means" and part.columns in coded)
    ]


def assemble(parts: Sequence[Part], offset: Expression | None = None) -> Design:
    variables = {id(v): v for part in parts for v in part.variables}
    place = {key: i for i, key in enumerate(variables)}
    terms = []
    for part in parts:
        members = tuple(place[id(variable)] for variable in part.variables)
        terms.append(Term(members, tuple(members[i] for i in part.full)))
    return Design(True, tuple(variables.values()), tuple(terms), offset)
