"""A variable: one or more columns of numbers that come from the same part of a formula."""

from collections.abc import Sequence
from functools import cached_property, singledispatch
from typing import Any

import msgspec
import numpy as np

from unbend.passes.blocks import Block, Floats, Ints, Labels, Mask
from unbend.tables.names import TRUTHS, match_all
from unbend.terms.bases import NaturalSpline, OrthogonalPolynomial, RawPolynomial
from unbend.terms.columns import Indicators, look_up
from unbend.terms.curves import Curve
from unbend.terms.expressions import Expression
from unbend.terms.names import name_number


@singledispatch
def as_labels(x: Floats) -> Labels:
    """Numbers as levels. As in R, those that agree to 15 digits are one level."""
    values, codes = np.unique(x, return_inverse=True)
    codes[np.isnan(x)] = -1
    return Labels(codes, tuple(name_number(float(value)) for value in values))


@singledispatch
def match_levels(labels: Any, code_of: dict[str, int], unseen: int, missing: int) -> Ints:
    """Like `recode`, but "East " means "east" if there is no other such level."""
    codes = labels.recode(code_of, unknown=unseen, missing=missing)
    if unseen not in codes:
        return codes
    strangers = [labels.levels[k] for k in np.unique(labels.codes[codes == unseen])]
    known = list(code_of)
    respelt = {word: code_of[known[k]] for word, k in match_all(strangers, known).items()}
    if code_of.keys() <= TRUTHS.keys() - {"0", "1"}:
        truths = {TRUTHS[level]: code for level, code in code_of.items()}
        respelt |= {word: truths[TRUTHS[word]] for word in strangers if TRUTHS.get(word) in truths}
    return labels.recode(code_of | respelt, unknown=unseen, missing=missing)


class _Variable(msgspec.Struct, frozen=True, dict=True, tag_field="type"):
    label: str

    @property
    def width(self) -> int:
        return 1

    @property
    def names(self) -> tuple[str, ...]:
        if self.width == 1:
            return (self.label,)
        return tuple(f"{self.label}{k + 1}" for k in range(self.width))


class _Computed(_Variable, frozen=True):
    expression: Expression

    @cached_property
    def columns(self) -> tuple[str, ...]:
        """The table's columns that this reads."""
        return self.expression.columns


class Numeric(_Computed, frozen=True, tag="numeric"):
    def evaluate(self, block: Block) -> Sequence[Floats]:
        return (self.expression.evaluate(block),)


class Basis(_Computed, frozen=True, tag="basis"):
    """Several columns from one number: `poly`, `ns`, or a curve that `fit` chose."""

    basis: RawPolynomial | OrthogonalPolynomial | NaturalSpline | Curve

    @property
    def width(self) -> int:
        return self.basis.width

    def evaluate(self, block: Block) -> Sequence[Floats]:
        return self.basis.apply(self.expression.evaluate(block))


class Levelled(_Variable, frozen=True):
    source: str | Expression  # A category column, or numbers to treat as levels.
    levels: tuple[str, ...]

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.source,) if isinstance(self.source, str) else self.source.columns

    @cached_property
    def code_of(self) -> dict[str, int]:
        """The code of every level seen in training."""
        return {level: code for code, level in enumerate(self.levels)}

    @property
    def missing_code(self) -> int:
        return len(self.levels) + 1

    def labels(self, block: Block) -> Labels:
        if isinstance(self.source, str):
            return block.labels(self.source)
        return as_labels(self.source.evaluate(block))

    def codes(self, block: Block) -> Ints:
        """Indices into `levels`; then one code for unseen levels, and one for missing cells."""
        return match_levels(self.labels(block), self.code_of, len(self.levels), self.missing_code)

    def unseen(self, block: Block) -> Mask:
        return self.codes(block) == len(self.levels)


class Factor(Levelled, frozen=True, tag="factor"):
    """One indicator for each level. An unseen level gets `shares` in place of indicators."""

    shares: tuple[float, ...]  # Of the training rows, by level.
    pooled: tuple[str, ...] = ()  # Rare levels, which count as the last of `levels`.
    missing_level: int | None = None  # Where missing cells count: `width` for unseen, None for NaN.
    values: tuple[float, ...] = ()  # The numbers behind names such as TRUE or Jan, by level.

    def __post_init__(self) -> None:
        if len(self.shares) != self.width or len(self.values) > self.width:
            raise ValueError("a factor needs one share for each level")
        if self.missing_level is not None and not 0 <= self.missing_level <= self.width:
            raise ValueError("missing_level is not among the levels")

    @property
    def width(self) -> int:
        return len(self.levels)

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self.label + level for level in self.levels)

    @cached_property
    def code_of(self) -> dict[str, int]:
        keys = map(name_number, self.values) if self.values else self.levels
        code_of = {key: code for code, key in enumerate(keys)}
        return code_of | dict.fromkeys(self.pooled, self.width - 1)

    @property
    def missing_code(self) -> int:
        return self.width + 1 if self.missing_level is None else self.missing_level

    def evaluate(self, block: Block) -> Sequence[Floats]:
        return Indicators(self.codes(block), self.shares)


class Lookup(Levelled, frozen=True, tag="lookup"):
    """One column, with a learned number for each level."""

    values: tuple[float, ...]
    default: float  # For an unseen or missing level.

    def __post_init__(self) -> None:
        if len(self.values) != len(self.levels):
            raise ValueError("a lookup needs one value for each level")

    @cached_property
    def _table(self) -> Floats:
        return np.array([*self.values, self.default, self.default])

    def evaluate(self, block: Block) -> Sequence[Floats]:
        return (look_up(self.codes(block), self._table),)


Variable = Numeric | Factor | Basis | Lookup
