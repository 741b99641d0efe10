"""What a short equation is made of. A term is one feature, or the product of two."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np

from unbend.engine.stepwise import least
from unbend.options import Shape
from unbend.passes.blocks import Block, Floats, Ints
from unbend.passes.cached import cached_property
from unbend.search.inputs.numbers import Number, OptionalTransform, transformed
from unbend.search.settings import ShortSettings
from unbend.terms.design import Factor, Lookup, Numeric
from unbend.terms.expressions import Arithmetic, Constant, Expression, IsMissing
from unbend.terms.names import enclose, name_number, quote

_FAR = 300.0  # In sd from 0. Beyond it, a factor is all but a constant.


@dataclass(frozen=True, eq=False)
class Feature:
    kind: Literal["line", "hinge", "indicator"]
    column: str
    values: Floats  # On the rows searched.
    charge: float  # For its complexity, in deviance.
    make: Callable[[], Numeric | Lookup]  # Few features are ever chosen, so this waits.
    number: Number | None = None
    transform: OptionalTransform = None

    @cached_property
    def variable(self) -> Numeric | Lookup:
        return self.make()


Product = tuple[Feature, ...]  # Of one feature or two.


def number_features(number: Number, rows: Ints, shape: Shape) -> Iterator[Feature]:
    """The column as it is comes first."""
    rules = number.settings.short
    x = number.values[rows]
    name = number.column
    yield Feature("line", name, x, 0.0, partial(_line, number, None), number)
    if shape == "linear" or len(number.transforms) == 1:
        return
    for transform in number.transforms[1:]:
        charge = rules.transform_charges[transform != number.deskewing]
        values = transformed(transform, x)
        yield Feature(
            "line", name, values, charge, partial(_line, number, transform), number, transform
        )
    if shape == "simple":
        return
    for knot in _knots(number.ordered, rules.knots[len(x) >= rules.knot_rows]):
        for rising in True, False:
            values = np.maximum(x - knot if rising else knot - x, 0)
            make = partial(_hinge, number, knot, rising)
            yield Feature("hinge", name, values, rules.hinge_charge, make, number)
    if number.distinct <= rules.few_values:
        for value in np.unique(x)[:-1].tolist():
            if float(f"{value:g}") == value:
                make = partial(_above, number, value)
                yield Feature("indicator", name, 1.0 * (x > value), rules.hinge_charge, make)


def gap_feature(variable: Numeric, sample: Block) -> Feature:
    assert isinstance(variable.expression, IsMissing)
    own = Numeric(f"as.numeric({variable.label})", variable.expression)
    return Feature("indicator", own.columns[0], own.evaluate(sample)[0], 0.0, lambda: own)


def _line(number: Number, transform: OptionalTransform) -> Numeric:
    variable = number.line(transform).variables[0]
    assert isinstance(variable, Numeric)
    return variable


def _hinge(number: Number, knot: float, rising: bool) -> Numeric:
    line = _line(number, None)
    sides: tuple[Expression, ...] = line.expression, Constant(knot), Constant(0.0)
    text = f"{line.label} {'-' if knot > 0 else '+'} {name_number(abs(knot))}"
    if not rising:
        sides = (sides[1], sides[0], sides[2])
        text = f"{name_number(knot)} - {line.label}"
    text = line.label if rising and not knot else text
    return Numeric(f"pmax({text}, 0)", Arithmetic(sides, ("-", "pmax")))


def _above(number: Number, value: float) -> Numeric:
    test = Arithmetic((number.filled, Constant(value)), (">",))
    return Numeric(f"as.numeric({quote(number.column)} > {name_number(value)})", test)


def _knots(ordered: Floats, count: int) -> list[float]:
    """The roundest number near each of some evenly spaced quantiles."""
    shares = (np.arange(1, count + 1)[:, None] + [-0.4, 0, 0.4]) / (count + 1)
    knots = set()
    for low, middle, high in ordered[(shares * len(ordered)).astype(int)].tolist():
        slack = (high - low or ordered[-1] - ordered[0]) / 100
        digits = -math.ceil(math.log10(max(abs(middle), slack)))
        while not (
            near := [
                knot
                for knot in (
                    round(middle, digits),
                    round(round(2 * middle, digits) / 2, digits + 1),
                )
                if low - slack <= knot <= high + slack
            ]
        ):
            digits += 1
        knots.add(near[0] + 0.0)
    return sorted(knot for knot in knots if ordered[0] < knot < ordered[-1])


class Category:
    """Its indicators, each of one level or of several. Any other cell counts as 0."""

    def __init__(self, variable: Factor | Lookup, sample: Block, rules: ShortSettings) -> None:
        self._variable = variable
        self._most = rules.most_levels
        self.column = variable.columns[0]
        # An empty cell has no name by which an equation could test for it.
        self._size = len(variable.levels) - (variable.missing_code < len(variable.levels))
        self._codes = np.minimum(variable.codes(sample), self._size)
        self._made: dict[tuple[int, ...], Feature] = {}

    def singles(self) -> list[Feature]:
        """The commonest come last, and of two levels the first."""
        counts = np.bincount(self._codes, minlength=self._size + 1)[:-1]
        order = np.argsort(counts[::-1], kind="stable")[-self._most :]
        return [self._indicator((self._size - 1 - k,)) for k in order.tolist()]

    def group(self, residual: Floats, weights: Floats) -> tuple[float, Feature] | None:
        """The highest or the lowest levels by their mean residual, and the squares explained."""
        if self._size < 4:
            return None
        sums, totals = (
            np.bincount(self._codes, each, self._size + 1) for each in (residual * weights, weights)
        )
        sums -= totals * sums.sum() / totals.sum()
        means = sums[:-1] / (totals[:-1] + weights.mean())
        order = np.argsort(np.round(means / (np.abs(means).max() or 1), 9), kind="stable")
        ends = np.array([order, order[::-1]])[:, : min(self._size // 2, self._most)]
        inside = totals[ends].cumsum(axis=1)
        room = inside * (1 - inside / totals.sum())
        gains = sums[ends].cumsum(axis=1) ** 2 / np.where(room > 1e-9, room, np.inf)
        noise = residual**2 @ weights / len(residual)
        net = gains - noise * self._charges[: ends.shape[1]]
        side, last = np.unravel_index(least(-net.ravel())[0], net.shape)
        members = set(ends[side, : last + 1].tolist())
        # Half of the levels and the other half are one term: it is written with the first level.
        if 2 * len(members) == self._size and 0 not in members and not totals[-1]:
            members = set(range(self._size)) - members
        return net[side, last], self._indicator(tuple(sorted(members)))

    @cached_property
    def _charges(self) -> Floats:
        """By the number of levels in the group, from the number of such groups."""
        sizes = range(1, min(self._size, self._most) + 1)
        ways = [math.log(math.comb(self._size, size) / (1 + (self._size == 2))) for size in sizes]
        return np.array(ways)

    def _indicator(self, members: tuple[int, ...]) -> Feature:
        if members not in self._made:
            table = np.zeros(self._size + 1)
            table[list(members)] = 1
            charge = self._charges[len(members) - 1]
            make = partial(self._lookup, members)
            self._made[members] = Feature(
                "indicator", self.column, table[self._codes], charge, make
            )
        return self._made[members]

    def _lookup(self, members: Sequence[int]) -> Lookup:
        """It knows the other levels too, so that an unseen one is flagged."""
        variable = self._variable
        keys = tuple(variable.code_of)[: self._size]
        named = [
            enclose(keys[k], '"') if isinstance(variable.source, str) else keys[k] for k in members
        ]
        test = f"== {named[0]}" if len(named) == 1 else f"%in% c({', '.join(named)})"
        values = tuple(float(k in members) for k in range(self._size))
        return Lookup(f"as.numeric({variable.label} {test})", variable.source, keys, values, 0.0)


@dataclass(frozen=True)
class Pool:
    """What may enter, on the rows searched."""

    features: Sequence[Feature]
    categories: Sequence[Category]
    written: Floats  # (columns, rows): these always stay.
    kept: tuple[str, ...]  # Each of these columns stays in some term.
    multiplied: frozenset[str]  # The columns that may be in products.
    rules: ShortSettings

    @cached_property
    def lines(self) -> dict[str, Feature]:
        """Each column's first feature."""
        return {each.column: each for each in reversed(self.features)}

    @cached_property
    def owners(self) -> np.ndarray:
        return np.array([each.column for each in self.features])

    @cached_property
    def _scaled(self) -> tuple[Floats, Floats]:
        values = np.array([each.values for each in self.features])
        size = np.abs(values).max(axis=1)
        values /= np.where(size > 0, size, 1)[:, None]
        mean = values.mean(axis=1)
        far = mean**2 > _FAR**2 * (
            np.einsum("ij,ij->i", values, values) / values.shape[1] - mean**2
        )
        values[far] -= mean[far, None]
        wanted = [each.column in self.multiplied for each in self.features]
        return values, ~far & (size > 1e-60) & (size < 1e60) & wanted

    @cached_property
    def powers(self) -> tuple[Floats, Floats, Floats]:
        """(features, rows): the values, scaled; their squares; and their fourth powers."""
        values = self._scaled[0]
        return values, (squares := values * values), squares * squares

    @cached_property
    def barred(self) -> frozenset[Feature]:
        """From products."""
        return frozenset(f for f, ok in zip(self.features, self._scaled[1], strict=True) if not ok)

    def charge(self, term: Product) -> float:
        own = sum(each.charge for each in term)
        return self.entry + (own if len(term) == 1 else self.pairing + own * self.rules.in_product)

    @cached_property
    def entry(self) -> float:
        """The more columns there are, the better the best useless one looks."""
        return self.rules.entry * math.log(max(len(self.lines) / self.rules.free_columns, 1))

    @cached_property
    def pairing(self) -> float:
        base, growth = self.rules.product_charge
        return base + growth * math.log(len(self.lines))

    def charges(self, parent: Feature | None) -> Floats:
        """Of each feature times the parent; infinite where there is no such term."""
        if parent is None:
            return self._own + self.entry
        allowed = self._scaled[1] & (self.owners != parent.column)
        return np.where(
            allowed,
            (self._own + parent.charge) * self.rules.in_product + self.entry + self.pairing,
            np.inf,
        )

    @cached_property
    def _own(self) -> Floats:
        return np.array([each.charge for each in self.features])

    @cached_property
    def pairs(self) -> tuple[list[Feature], Floats]:
        """The lines that may be multiplied, and their z-scores."""
        lines = [each for each in self.lines.values() if each not in self.barred]
        scores = self.powers[0][[self.features.index(each) for each in lines]]
        scores -= scores.mean(axis=1, keepdims=True)
        return lines, np.clip(scores / (scores.std(axis=1, keepdims=True) + 1e-300), -3, 3)
