"""A part of an equation: one term, with the role that it plays and the shape of its penalty."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from unbend.passes.blocks import Floats
from unbend.passes.cached import cached_property
from unbend.terms.design import Design, Term, Variable
from unbend.terms.expressions import Expression
from unbend.terms.learning import distinct

# "means" is another column's mean within each level, toward which the levels shrink.
Role = Literal[
    "line", "levels", "means", "curve", "product", "surface", "trend", "season", "holiday"
]


@dataclass(frozen=True, eq=False)
class Part:
    role: Role
    variables: tuple[Variable, ...]
    full: tuple[int, ...] = ()  # The places of the factors that keep their first level.
    # Each column's prior sd beside the others'. None stands for 1 over the column's own sd.
    spread: Floats | None = None
    optimism: float = 0.0  # In rows' worth of squared error, from picking it among many.
    # By variable, the cycle that it follows where no one part of a date says so: "weekday" for
    # an indicator of weekends.
    cycles: tuple[str, ...] = ()
    name: str = ""  # Of a holiday.

    @cached_property
    def columns(self) -> tuple[str, ...]:
        return distinct(variable.columns for variable in self.variables)

    @cached_property
    def flexible(self) -> bool:
        return self.role not in ("line", "levels", "means")

    @cached_property
    def with_reference_level(self) -> "Part":
        return Part("line", self.variables) if self.role == "levels" else self


def with_reference_levels(parts: Sequence[Part]) -> list[Part]:
    """As least squares needs them, and as R codes them. Free levels need no means to shrink to."""
    coded = {part.columns for part in parts if part.role == "levels"}
    return [
        part.with_reference_level
        for part in parts
        if not (part.role == "means" and part.columns in coded)
    ]


def assemble(parts: Sequence[Part], offset: Expression | None = None) -> Design:
    variables = {id(v): v for part in parts for v in part.variables}
    place = {key: i for i, key in enumerate(variables)}
    terms = []
    for part in parts:
        members = tuple([place[id(variable)] for variable in part.variables])
        terms.append(Term(members, tuple([members[i] for i in part.full])))
    return Design(True, tuple(variables.values()), tuple(terms), offset)
