"""A variable: one or more columns of numbers that come from the same part of a formula."""

import math
from collections.abc import Sequence
from functools import cached_property, reduce
from operator import mul
from typing import Literal

import numpy as np

from unbend.passes.blocks import Block, Floats, Ints, Labels, Mask, once
from unbend.record import Record
from unbend.terms.bases import BSpline, NaturalSpline, OrthogonalPolynomial, RawPolynomial
from unbend.terms.columns import Indicators, Pieces, bins_of, look_up
from unbend.terms.curves import Curve
from unbend.terms.expressions import Expression, cells_of
from unbend.terms.learning import distinct
from unbend.terms.matching import LevelIndex, as_labels
from unbend.terms.names import name_number

Coding = Literal["sum", "helmert", "poly"]


def contrast_matrix(coding: Coding, levels: int) -> Floats:
    """A row for each level, and one column fewer."""
    if coding == "sum":
        return np.vstack([np.eye(levels - 1), -np.ones(levels - 1)])
    if coding == "helmert":
        return (np.diag(np.arange(levels)) - np.triu(np.ones((levels, levels)), 1))[:, 1:]
    # Legendre's polynomials span the same spaces as plain powers, and lose fewer digits.
    q, r = np.linalg.qr(np.polynomial.legendre.legvander(np.linspace(-1, 1, levels), levels - 1))
    return (q * np.sign(r.diagonal()))[:, 1:]


def contrast_names(coding: Coding, width: int) -> list[str]:
    if coding == "poly":
        return [".L", ".Q", ".C", *(f"^{degree}" for degree in range(4, width + 1))][:width]
    return [str(k + 1) for k in range(width)]


class _Variable(Record, dict=True):
    label: str

    @property
    def width(self) -> int:
        return 1

    @property
    def names(self) -> tuple[str, ...]:
        if self.width == 1:
            return (self.label,)
        return tuple(f"{self.label}{k + 1}" for k in range(self.width))


class _Computed(_Variable):
    expression: Expression

    @cached_property
    def columns(self) -> tuple[str, ...]:
        """The table's columns that this reads."""
        return self.expression.columns


class Numeric(_Computed, tag="numeric"):
    def evaluate(self, block: Block) -> Sequence[Floats]:
        return (self.expression.evaluate(block),)


class Basis(_Computed, tag="basis"):
    """Several columns from one number: `poly`, `ns`, `bs`, or a curve that `fit` chose."""

    basis: RawPolynomial | OrthogonalPolynomial | NaturalSpline | BSpline | Curve

    @property
    def width(self) -> int:
        return self.basis.width

    def evaluate(self, block: Block) -> Sequence[Floats]:
        return self.basis.apply(self.expression.evaluate(block))


class Polynomials(_Variable, tag="polynomials"):
    """R's `poly` of several numbers: each column is a product of their own polynomials."""

    bases: tuple[Basis, ...]
    degrees: tuple[tuple[int, ...], ...]  # Of each column, by basis.

    def __post_init__(self) -> None:
        for each in self.degrees:
            pairs = zip(each, self.bases, strict=True)
            if not any(each) or not all(0 <= degree <= basis.width for degree, basis in pairs):
                raise ValueError("a product needs degrees that its polynomials have")

    @cached_property
    def columns(self) -> tuple[str, ...]:
        return distinct(basis.columns for basis in self.bases)

    @property
    def width(self) -> int:
        return len(self.degrees)

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self.label + ".".join(map(str, each)) for each in self.degrees)

    def evaluate(self, block: Block) -> Sequence[Floats]:
        powers = [basis.evaluate(block) for basis in self.bases]
        factors = ([powers[k][d - 1] for k, d in enumerate(each) if d] for each in self.degrees)
        return [reduce(mul, each) for each in factors]


class Levelled(_Variable):
    source: str | Expression  # A category column, or numbers to treat as levels.
    levels: tuple[str, ...]

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.source,) if isinstance(self.source, str) else self.source.columns

    @cached_property
    def _index(self) -> LevelIndex:
        return LevelIndex(self.levels)

    @property
    def code_of(self) -> dict[str, int]:
        """The code of every level seen in training."""
        return self._index.code_of

    @property
    def missing_code(self) -> int:
        return len(self.levels) + 1

    def labels(self, block: Block) -> Labels:
        cells = cells_of(self.source, block)
        return cells if isinstance(cells, Labels) else as_labels(cells)

    def codes(self, block: Block) -> Ints:
        """Indices into `levels`; then one code for unseen levels, and one for missing cells."""
        return self._index.codes(cells_of(self.source, block))

    def unseen(self, block: Block) -> Mask:
        return self.codes(block) == len(self.levels)


class Factor(Levelled, tag="factor"):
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
    def _index(self) -> LevelIndex:
        keys = tuple(map(name_number, self.values))
        return LevelIndex(keys or self.levels, self.pooled, self.missing_level)

    @property
    def missing_code(self) -> int:
        return self.width + 1 if self.missing_level is None else self.missing_level

    def evaluate(self, block: Block) -> Sequence[Floats]:
        return Indicators(self.codes(block), self.shares)


class Contrasts(Levelled, tag="contrasts"):
    """A factor in a coding other than indicators. `levels` are as the source spells them."""

    shares: tuple[float, ...]  # An unseen level gets the average of the levels.
    coding: Coding

    def __post_init__(self) -> None:
        if not 2 <= len(self.levels) == len(self.shares):
            raise ValueError("contrasts need two or more levels, and a share for each")

    @property
    def width(self) -> int:
        return len(self.levels) - 1

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self.label + name for name in contrast_names(self.coding, self.width))

    @cached_property
    def _table(self) -> Floats:
        matrix = contrast_matrix(self.coding, len(self.levels))
        by_code = np.vstack([matrix, np.array(self.shares) @ matrix, np.full(self.width, np.nan)])
        return by_code.T[:, None]

    def evaluate(self, block: Block) -> Sequence[Floats]:
        return Pieces(self._table, self.codes(block))


class Lookup(Levelled, tag="lookup"):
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


class CellAxis(Record, cache_hash=True):
    """Bin k holds the values from break k - 1 up to break k. A lookup ranks a category's levels."""

    variable: Numeric | Lookup
    breaks: tuple[float, ...]

    @property
    def columns(self) -> tuple[str, ...]:
        return self.variable.columns

    def bins(self, block: Block) -> Ints:
        return once(block, self, lambda b: bins_of(self.variable.evaluate(b)[0], self.breaks))


class Cells(_Variable, tag="cells"):
    """One column, from a table with a cell for each combination of its axes' bins."""

    axes: tuple[CellAxis, ...]
    multiples: tuple[int, ...]  # Of `unit`, by cell; the last axis varies fastest.
    unit: float

    def __post_init__(self) -> None:
        if not self.axes or len(self.multiples) != math.prod(self.shape):
            raise ValueError("a table needs one value for each cell")

    @cached_property
    def shape(self) -> tuple[int, ...]:
        return tuple(len(axis.breaks) + 1 for axis in self.axes)

    @cached_property
    def columns(self) -> tuple[str, ...]:
        return distinct(axis.columns for axis in self.axes)

    @cached_property
    def values(self) -> Floats:
        return np.array(self.multiples) * self.unit

    def evaluate(self, block: Block) -> Sequence[Floats]:
        cell = self.axes[0].bins(block)
        for axis, size in zip(self.axes[1:], self.shape[1:], strict=True):
            cell = cell * size + axis.bins(block)
        return (look_up(cell, self.values),)


class SeriesCurves(_Variable, tag="series_curves"):
    """One column, from a curve for each series and one more for any that is unseen.

    With `knots`, a curve joins its values by straight lines, and is level beyond the ends. With
    none, `place` counts the values from 0.
    """

    series: Lookup
    place: Expression
    knots: tuple[float, ...]
    values: tuple[float, ...]  # The place varies fastest.

    def __post_init__(self) -> None:
        curves = len(self.series.levels) + 1
        if not self.values or len(self.values) != curves * (len(self.knots) or self.length):
            raise ValueError("each series needs a value at each place")

    @property
    def length(self) -> int:
        return len(self.values) // (len(self.series.levels) + 1)

    @cached_property
    def columns(self) -> tuple[str, ...]:
        return distinct([self.series.columns, self.place.columns])

    @cached_property
    def _table(self) -> Floats:
        return np.array(self.values)

    def evaluate(self, block: Block) -> Sequence[Floats]:
        first = np.minimum(self.series.codes(block), len(self.series.levels)) * self.length
        place = self.place.evaluate(block)
        if self.knots:
            place = np.interp(place, self.knots, np.arange(float(self.length)))
        below = np.clip(np.floor(place), 0, self.length - 1 - bool(self.knots))
        value = look_up(first + below, self._table)
        if self.knots:
            value = value + (place - below) * (look_up(first + below + 1, self._table) - value)
        return (value,)


Variable = Numeric | Factor | Basis | Polynomials | Contrasts | Lookup | Cells | SeriesCurves
