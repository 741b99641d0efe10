"""A number computed from a row. Like transforms, expressions work element by element."""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import cached_property
from typing import Any, Literal

import numpy as np

from unbend.passes.blocks import Block, Floats, Labels, once
from unbend.record import Record
from unbend.terms.columns import look_up
from unbend.terms.dates import date_part, modulo
from unbend.terms.learning import distinct
from unbend.terms.matching import LevelIndex
from unbend.terms.transforms import AnyTransform, Arcsine, LogOdds

Part = Literal["year", "month", "weekday", "hour", "yearday", "monthday", "clock", "easter"]
Binary = Callable[[Floats, Floats], Floats]


def _comparison(holds: Callable[[Any, Any], Any]) -> Binary:
    """1 or 0; NaN if either side is missing."""
    return lambda a, b: _unless_missing(a, b, 1.0 * holds(a, b))


def _unless_missing(a: Floats, b: Floats, value: Any) -> Floats:
    return np.where(np.isnan(a) | np.isnan(b), np.nan, value)


COMPARISONS: dict[str, Binary] = {
    "<": _comparison(operator.lt),
    "<=": _comparison(operator.le),
    ">": _comparison(operator.gt),
    ">=": _comparison(operator.ge),
    "==": _comparison(operator.eq),
    "!=": _comparison(operator.ne),
    # As in R, one decisive side settles these even if the other is missing.
    "&": lambda a, b: np.where((a == 0) | (b == 0), 0.0, _unless_missing(a, b, 1.0)),
    "|": lambda a, b: np.where((abs(a) > 0) | (abs(b) > 0), 1.0, _unless_missing(a, b, 0.0)),
}
OPERATORS: dict[str, Binary] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "^": operator.pow,
    "%/%": lambda a, b: np.floor(a / b),
    "%%": modulo,
    "pmin": np.minimum,
    "pmax": np.maximum,
    **COMPARISONS,
}
ONE_WAY: dict[str, Callable[[Floats], Floats]] = {
    "abs": np.abs,
    "floor": np.floor,
    "ceiling": lambda x: 0.0 - np.floor(-x),
    "trunc": lambda x: np.sign(x) * np.floor(np.abs(x)),
    "sign": np.sign,
    "sin": np.sin,
    "cos": np.cos,
    "tan": lambda x: np.sin(x) / np.cos(x),
    "acos": lambda x: np.pi / 2 - Arcsine().apply(x),
    "atan": np.arctan,
    "sinh": np.sinh,
    "cosh": lambda x: (np.exp(x) + np.exp(-x)) / 2,
    "tanh": lambda x: np.sign(x) * (2 / (1 + np.exp(-2 * np.abs(x))) - 1),
    "acosh": lambda x: np.log(x + np.sqrt(x - 1) * np.sqrt(x + 1)),
    "atanh": lambda x: (np.log1p(x) - np.log1p(-x)) / 2,
    "expm1": np.expm1,
    "plogis": LogOdds().invert,
}


NO_ROWS = Block({}, np.zeros(0, dtype=int))  # Enough for what reads no column.
_STEPS = frozenset([*COMPARISONS, "%/%", "%%"])


class _FloatBlock(Block):
    def numbers(self, name: str) -> Floats:
        return np.asarray(super().numbers(name))


def in_floats(block: Block) -> Block:
    """For what jumps, such as floor(100 * x). A fit that works to 32 digits must land on the same
    side of each jump as prediction does, with 16.
    """
    if type(block) is not Block:
        return block
    floats = _FloatBlock(block.columns, block.positions)
    object.__setattr__(floats, "known", block.known)
    return floats


def cells_of(source: str | Expression, block: Block) -> Floats | Labels:
    """What levels are read from: a category column, or numbers."""
    return block.labels(source) if isinstance(source, str) else source.evaluate(in_floats(block))


class Node(Record):
    def evaluate(self, block: Block) -> Floats:
        """May be the block's own array: never write to it."""
        raise NotImplementedError

    def observe(self, block: Block) -> Floats:
        """As a response: all that a likelihood needs to know. The last axis runs over the rows."""
        return self.evaluate(block)

    @property
    def operands(self) -> tuple[Expression, ...]:
        return ()

    @property
    def columns(self) -> tuple[str, ...]:
        """The table's columns that this reads."""
        return distinct([operand.columns for operand in self.operands])


class Column(Node, tag="column"):
    name: str

    def evaluate(self, block: Block) -> Floats:
        return block.numbers(self.name)

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.name,)


class InLevels(Node, tag="in_levels"):
    """1 where a category column has one of these levels."""

    name: str
    levels: tuple[str, ...]

    def evaluate(self, block: Block) -> Floats:
        codes = block.labels(self.name).recode(dict.fromkeys(self.levels, 1), unknown=0, missing=2)
        return look_up(codes, np.array([0.0, 1.0, np.nan]))

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.name,)


class Constant(Node, tag="constant"):
    """Only ever an operand beside a column, so one number can stand for every row."""

    value: float

    def evaluate(self, block: Block) -> Any:
        return np.float64(self.value)


class LevelValue(Node, dict=True, tag="level_value"):
    """A number for each level of a category column, or of numbers taken as levels."""

    source: str | Expression
    levels: tuple[str, ...]
    values: tuple[float, ...]
    unseen: float

    def __post_init__(self) -> None:
        if len(self.values) != len(self.levels):
            raise ValueError("each level needs one value")

    @cached_property
    def _tables(self) -> tuple[LevelIndex, Floats]:
        return LevelIndex(self.levels), np.array([*self.values, self.unseen, np.nan])

    def evaluate(self, block: Block) -> Floats:
        index, values = self._tables
        return look_up(index.codes(cells_of(self.source, block)), values)

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.source,) if isinstance(self.source, str) else self.source.columns


class Arithmetic(Node, tag="arithmetic"):
    """Worked from left to right. It is flat, so that a long sum needs no recursion."""

    values: tuple[Expression, ...]
    operators: tuple[str, ...]

    def __post_init__(self) -> None:
        if len(self.values) != len(self.operators) + 1 or set(self.operators) - set(OPERATORS):
            raise ValueError("arithmetic needs a known operator between each two values")

    @classmethod
    def of(cls, operator: str, *values: Expression) -> Arithmetic:
        """With the same operator between each two."""
        return cls(values, (operator,) * (len(values) - 1))

    def evaluate(self, block: Block) -> Floats:
        block = block if _STEPS.isdisjoint(self.operators) else in_floats(block)
        result = self.values[0].evaluate(block)
        for name, value in zip(self.operators, self.values[1:], strict=True):
            result = OPERATORS[name](result, value.evaluate(block))
        return result

    @property
    def operands(self) -> tuple[Expression, ...]:
        return self.values


class Choose(Node, tag="choose"):
    """R's `ifelse`."""

    test: Expression
    yes: Expression
    no: Expression

    def evaluate(self, block: Block) -> Floats:
        test, yes, no = (operand.evaluate(in_floats(block)) for operand in self.operands)
        return np.where(np.isnan(test), np.nan, np.where(test == 0, no, yes))

    @property
    def operands(self) -> tuple[Expression, ...]:
        return self.test, self.yes, self.no


class Surv(Node, tag="surv"):
    """A time that is cut off where `event` is 0: the true one is later or, if `left`, earlier."""

    time: Expression
    event: Expression
    left: bool = False

    def evaluate(self, block: Block) -> Floats:
        return np.where(np.isnan(self.event.evaluate(block)), np.nan, self.time.evaluate(block))

    def observe(self, block: Block) -> Floats:
        """The times, and on which side of each the true one lies: 1, -1, or 0 if it is exact."""
        time = self.time.evaluate(block)
        side = (1 - self.event.evaluate(block)) * (-1 if self.left else 1)
        return np.array([time, np.broadcast_to(side, time.shape)])

    @property
    def operands(self) -> tuple[Expression, ...]:
        return self.time, self.event


class Unary(Node):
    argument: Expression

    @property
    def operands(self) -> tuple[Expression, ...]:
        return (self.argument,)


class Apply(Unary, tag="apply"):
    transform: AnyTransform

    def evaluate(self, block: Block) -> Floats:
        return self.transform.apply(self.argument.evaluate(block))


class OneWay(Unary, tag="one_way"):
    """A function that has no inverse."""

    function: str

    def __post_init__(self) -> None:
        if self.function not in ONE_WAY:
            raise ValueError(f"{self.function!r} is no known function")

    def evaluate(self, block: Block) -> Floats:
        return ONE_WAY[self.function](self.argument.evaluate(in_floats(block)))


class Round(Unary, tag="round"):
    """To the nearer of the two numbers with so many decimals; at a tie, to the even one."""

    digits: int

    def evaluate(self, block: Block) -> Floats:
        x = self.argument.evaluate(in_floats(block))
        scale = 10.0 ** abs(self.digits)
        steps = np.floor(x * scale if self.digits >= 0 else x / scale)
        down, up = (n / scale if self.digits >= 0 else n * scale for n in (steps, steps + 1))
        tied_and_odd = (up - x == x - down) & (np.floor(steps / 2) < steps / 2)
        return np.where((up - x < x - down) | tied_and_odd, up, down)


class Cut(Unary, tag="cut"):
    """The number, from 1, of the interval that holds the value; NaN if none does."""

    breaks: tuple[float, ...]  # Between the intervals.
    low: float
    high: float
    right: bool  # Whether an interval has its upper end, and not its lower.
    both_ends: bool  # Whether `low` and `high` both count as inside.

    def evaluate(self, block: Block) -> Floats:
        x = self.argument.evaluate(in_floats(block))
        passed = (np.where(x > at if self.right else x >= at, 1.0, 0.0) for at in self.breaks)
        inside = np.isfinite(x)
        if self.low > -np.inf:
            inside = inside & (x >= self.low if self.both_ends or not self.right else x > self.low)
        if self.high < np.inf:
            inside = inside & (x <= self.high if self.both_ends or self.right else x < self.high)
        return np.where(inside, sum(passed, 1.0), np.nan)


class Fill(Unary, tag="fill"):
    value: float

    def evaluate(self, block: Block) -> Floats:
        x = self.argument.evaluate(block)
        known = np.isfinite(x)
        return x if type(x) is np.ndarray and known.all() else np.where(known, x, self.value)


class IsMissing(Unary, tag="is_missing"):
    def evaluate(self, block: Block) -> Floats:
        return np.where(np.isfinite(self.argument.evaluate(block)), 0.0, 1.0)


class Hold(Unary, tag="hold"):
    """Keeps a value between two limits."""

    low: float
    high: float

    def evaluate(self, block: Block) -> Floats:
        return np.clip(self.argument.evaluate(block), self.low, self.high)


class DatePart(Unary, tag="date_part"):
    """Of days since 1970. Months run from 1 to 12, and weekdays from 1 (Monday) to 7.

    The clock is in hours, to the whole minute. "easter" counts days from that year's Easter Sunday.
    """

    part: Part

    def evaluate(self, block: Block) -> Floats:
        floats = in_floats(block)
        return once(floats, self, lambda rows: date_part(self.argument.evaluate(rows), self.part))


Expression = (
    Column
    | InLevels
    | LevelValue
    | Constant
    | Arithmetic
    | Choose
    | Surv
    | Apply
    | OneWay
    | Round
    | Cut
    | Fill
    | IsMissing
    | Hold
    | DatePart
)
