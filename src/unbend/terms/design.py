"""The design: learned variables, and the terms that multiply them into a model's columns."""

import msgspec

from unbend.passes.blocks import Block, Floats
from unbend.terms.expressions import Expression


class Numeric(msgspec.Struct, frozen=True, tag="numeric"):
    label: str
    expression: Expression


class Factor(msgspec.Struct, frozen=True, tag="factor"):
    """One indicator for each level. An unseen level gets `shares` in place of indicators."""

    label: str
    source: str | Expression  # A category column, or numbers to treat as levels.
    levels: tuple[str, ...]
    shares: tuple[float, ...]  # Of the training rows, by level.
    pooled: tuple[str, ...] = ()  # Rare levels, which count as the last of `levels`.
    missing_level: int | None = None  # Where missing cells count; None gives NaN.


class Basis(msgspec.Struct, frozen=True, tag="basis"):
    """Several columns from one number: `poly`, `ns`, or a curve that `fit` chose."""

    label: str
    expression: Expression


Variable = Numeric | Factor | Basis


class Term(msgspec.Struct, frozen=True):
    """The product of some variables; the first varies fastest, as in R."""

    variables: tuple[int, ...]
    full: tuple[int, ...] = ()  # The factors among them that keep their first level.


class Design(msgspec.Struct, frozen=True):
    intercept: bool
    variables: tuple[Variable, ...]
    terms: tuple[Term, ...]
    offset: Expression | None = None

    @property
    def columns(self) -> tuple[str, ...]:
        """The table's columns that this reads."""
        raise NotImplementedError

    @property
    def names(self) -> tuple[str, ...]:
        """R's name for each column of `matrix`. The intercept is not among them."""
        raise NotImplementedError

    @property
    def spans(self) -> tuple[range, ...]:
        """Each term's columns in `matrix`."""
        raise NotImplementedError

    def matrix(self, block: Block, spare: int = 0) -> Floats:
        """A new column-major array, with `spare` unfilled columns at the right for the response."""
        raise NotImplementedError
