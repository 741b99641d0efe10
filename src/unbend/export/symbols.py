"""Stand-ins for NumPy arrays that record what is done to them.

Running the model's element-by-element code on these gives a graph of operations, which each
language then spells. So a transform needs no export code of its own.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from unbend.terms.columns import look_up

_TESTS = frozenset(
    {"less", "less_equal", "greater", "greater_equal", "equal", "isnan", "isfinite", "among"}
    | {"logical_and", "logical_or", "logical_not"}
)
_ARITHMETIC = ("add", "subtract", "multiply", "divide")
_NO_LIMIT = {"minimum": math.inf, "maximum": -math.inf}


@dataclass(frozen=True)
class Levels:
    """What a look-up gives for each key, for any other key, and for a missing cell."""

    keys: tuple[Any, ...]  # All text, or all numbers.
    values: tuple[float, ...]
    unseen: float
    missing: float
    subject: str = ""  # What to name in a flag, if any other key is an unseen level.

    @property
    def of_text(self) -> bool:
        return not self.keys or isinstance(self.keys[0], str)

    @property
    def others(self) -> tuple[float, float]:
        return self.unseen, self.missing

    def items(self) -> Iterator[tuple[Any, float]]:
        return zip(self.keys, self.values, strict=True)


class Symbol(NDArrayOperatorsMixin):
    """One number for each row. `operation` is the name of a NumPy function, or one of:

    constant, cell (`detail` is the value, or the column's reading); number, date, text (ways to
    read a cell; a date's `detail` is whether to move it to UTC); fill (where the first is not
    finite, the second); lookup (`detail` is Levels); piecewise (of x, then a branch for each piece;
    `detail` is the breaks; NaN where x is); stray (of a cell's number and its text: 1 where it is
    neither empty nor readable, else 0).

    These work on text: trim, lower; swap (`detail` is the old and the new); words (`detail` lists
    them); among (of text and words); unpoint, unzero (7.0 and 007 become 7); marked (a space in
    front); blank_if.
    """

    def __init__(self, graph: Graph, operation: str, operands: Sequence[Symbol], detail: Any):
        self.graph = graph
        self.operation = operation
        self.operands = operands
        self.detail = detail
        self.order = len(graph.symbols)  # Operands always come earlier.
        self.label: str | None = None

    @property
    def value(self) -> float | None:
        return self.detail if self.operation == "constant" else None

    def named(self, label: str) -> Symbol:
        """Worth a step of its own in the export. The first label stays."""
        self.label = self.label or label
        return self

    def reachable(self) -> list[Symbol]:
        """This and all that it depends on, operands first."""
        found = {}
        waiting = [self]
        while waiting:
            if (symbol := waiting.pop()).order not in found:
                found[symbol.order] = symbol
                waiting += symbol.operands
        return [found[order] for order in sorted(found)]

    def look_up(self, levels: Levels) -> Symbol:
        return self.graph.make("lookup", self, detail=levels)

    def match(self, code_of: Mapping[str, int], unseen: int, missing: int) -> Symbol:
        """The codes of these numbers, taken as levels."""
        if not code_of:
            return _where(self.graph, self.graph.apply("isnan", self), missing, unseen)
        subject = next((each.label for each in reversed(self.reachable()) if each.label), "")
        keys, codes = zip(*sorted((float(key), code) for key, code in code_of.items()), strict=True)
        levels = Levels(keys, codes, unseen, missing, subject)
        if all(key % 1 == 0 and abs(key) < 1e15 for key in keys) and _stays_whole(self):
            return self.look_up(levels)
        # Numbers that agree to 15 digits are one level, so each level is a narrow interval. It has
        # 13 digits, since a spreadsheet could not tell the ends of a narrower one apart.
        gaps = np.diff(keys, prepend=-np.inf, append=np.inf)
        reach = np.minimum(np.abs(keys) * 1e-13 + 1e-300, np.minimum(gaps[:-1], gaps[1:]) / 2)
        breaks = np.column_stack([keys - reach, keys + reach]).ravel()
        places = tuple(map(float, range(len(keys))))
        pieces = [piece for place in places for piece in (place, -1)]
        place = _piecewise(self, breaks, -1, *pieces)
        return place.look_up(replace(levels, keys=places))

    def __bool__(self) -> bool:
        raise TypeError("code that is exported must not branch on a row's values")

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **_: Any) -> Any:
        """`out` is ignored, so that `x += y` gives a new symbol."""
        if method != "__call__":
            return NotImplemented
        rewrite = _REWRITES.get(ufunc.__name__)
        return rewrite(*inputs) if rewrite else self.graph.apply(ufunc.__name__, *inputs)

    def __array_function__(self, function: Any, _: Any, given: Any, keywords: Any) -> Any:
        stand_in = _FUNCTIONS.get(function.__name__)
        return stand_in(self.graph, *given, **keywords) if stand_in else NotImplemented


class Graph:
    """Gives the same symbol for the same computation, so that nothing is written twice."""

    def __init__(self) -> None:
        self.symbols: dict[Any, Symbol] = {}

    def make(self, operation: str, *operands: Any, detail: Any = None) -> Any:
        parts = list(map(self.symbol, operands))
        key = operation, repr(detail), *(part.order for part in parts)
        if key not in self.symbols:
            self.symbols[key] = Symbol(self, operation, parts, detail)
        return self.symbols[key]

    def symbol(self, x: Any) -> Symbol:
        return x if isinstance(x, Symbol) else self.make("constant", detail=float(x) + 0.0)

    def number(self, x: Any) -> Symbol:
        """True and false become 1 and 0."""
        symbol = self.symbol(x)
        return self.make("where", symbol, 1, 0) if symbol.operation in _TESTS else symbol

    def apply(self, operation: str, *inputs: Any) -> Symbol:
        parts = list(map(self.symbol if operation.startswith("logical") else self.number, inputs))
        values = [part.value for part in parts]
        if None not in values:
            return self.symbol(getattr(np, operation)(*values))
        simpler = self._simplify(operation, parts)
        return self.make(operation, *parts) if simpler is None else simpler

    def _simplify(self, operation: str, parts: list[Symbol]) -> Symbol | None:
        """Only in ways that change no bit of a finite result."""
        a = parts[0]
        b = parts[-1]
        match operation, a.value, b.value:
            case ("add" | "subtract", _, 0) | ("multiply" | "divide" | "power", _, 1):
                return a
            case ("add", 0, _) | ("multiply", 1, _):
                return b
            case "multiply" | "divide", _, -1:
                return -a
            case ("isnan" | "isfinite", _, _) if is_filled(a):
                return self.symbol(operation == "isfinite")
            case ("logical_and" | "logical_or", x, y) if (x, y) != (None, None):
                known, other = (x, b) if y is None else (y, a)
                return self.symbol(known) if bool(known) == (operation == "logical_or") else other
            case "minimum" | "maximum", _, limit if limit == _NO_LIMIT[operation]:
                return a
            case "minimum", _, float(high) if a.operation == "maximum":
                if (low := a.operands[1].value) is not None and low <= high:
                    return self.make("clip", *a.operands, b)
        return self._by_piece(operation, a, b) if operation in _ARITHMETIC else None

    def _by_piece(self, operation: str, a: Symbol, b: Symbol) -> Symbol | None:
        """Arithmetic on pieces of one x is done inside each piece, which keeps a spline whole."""
        if b.operation != "piecewise":
            return None
        x, *rights = b.operands
        if a is x:
            lefts: Sequence[Symbol] = [x] * len(rights)
        elif a.operation == "piecewise" and a.operands[0] is x and a.detail == b.detail:
            lefts = a.operands[1:]
        else:
            return None
        branches = [
            left if operation == "multiply" and left.value == 0 else self.apply(operation, left, r)
            for left, r in zip(lefts, rights, strict=True)
        ]
        return _piecewise(x, b.detail, *branches)


def is_filled(x: Symbol) -> bool:
    return x.operation == "fill" and math.isfinite(x.operands[1].detail)


def _piecewise(x: Symbol, breaks: Any, *branches: Any) -> Symbol:
    return x.graph.make("piecewise", x, *branches, detail=tuple(map(float, breaks)))


def _stays_whole(x: Symbol) -> bool:
    """Whether x is reached from whole cells by steps that cannot round."""
    waiting = [x]
    while waiting:
        symbol = waiting.pop()
        if symbol.operation in ("add", "subtract", "multiply", "fill", "clip"):
            waiting += symbol.operands
        elif symbol.operation == "where":
            waiting += symbol.operands[1:]
        elif symbol.operation not in ("number", "date", "floor", "lookup") and (
            symbol.value is None or symbol.value % 1 > 0
        ):
            return False
    return True


def _where(graph: Graph, test: Any, yes: Any, no: Any) -> Symbol:
    test = graph.symbol(test)
    yes = graph.number(yes)
    no = graph.number(no)
    if test.value is not None or yes is no:
        return yes if test.value else no
    if test.operation == "isfinite" and test.operands[0] is yes and no.value is not None:
        repeated = yes.operation == "fill" and yes.operands[1] is no
        return yes if repeated else graph.make("fill", yes, no)
    return graph.make("where", test, yes, no)


@look_up.register(Symbol)
def _look_up(index: Any, table: Any) -> Any:
    def at(code: Any) -> float:
        return float(table[int(code)])

    graph = index.graph
    if index.operation == "lookup":
        old = index.detail
        new = Levels(
            old.keys, tuple(map(at, old.values)), at(old.unseen), at(old.missing), old.subject
        )
        return index.operands[0].look_up(new)
    if index.value is not None:
        return graph.symbol(at(index.value))
    if index.operation not in ("piecewise", "where"):  # Worked out, as for a table of cells.
        keys = tuple(map(float, range(len(table))))
        return index.look_up(Levels(keys, tuple(map(at, keys)), math.nan, math.nan))
    first, *codes = index.operands
    taken = (_look_up(code, table) for code in codes)
    return graph.make(index.operation, first, *taken, detail=index.detail)


def _searchsorted(_: Graph, breaks: Any, x: Symbol, *, side: str) -> Symbol:
    assert side == "right"
    return _piecewise(x, breaks, *range(len(breaks) + 1))


def _interp(_: Graph, x: Symbol, at: Any, values: Any) -> Symbol:
    slopes = np.nan_to_num(np.diff(values) / np.diff(at))
    lines = [s * (x - a) + v if s else v for s, a, v in zip(slopes, at, values, strict=False)]
    return _piecewise(x, at, values[0], *lines, values[-1])


def _ndtr(x: Any) -> Any:
    """The normal distribution function, which SQL lacks, to 13 digits even in the tails.

    With z = |x|/√2 and t = 2/(2 + z), erfc(z) is t exp(-z²) times a smooth function of t.
    """
    from scipy.special import erfcx

    smooth = np.polynomial.Chebyshev.interpolate(lambda u: erfcx(4 / (u + 1) - 2) * 2 / (u + 1), 24)
    z = np.minimum(abs(x), 37) / math.sqrt(2)
    t = 2 / (2 + z)
    factors = np.polynomial.chebyshev.cheb2poly(smooth.coef)[::-1]
    tail = t * np.exp(-z * z) * reduce(lambda high, c: high * (2 * t - 1) + c, factors) / 2
    return np.where(x < 0, tail, 1 - tail)


_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "where": _where,
    "searchsorted": _searchsorted,
    "interp": _interp,
    "clip": lambda _, x, low, high: np.minimum(np.maximum(x, low), high),
    "full_like": lambda graph, _, value, dtype=None: graph.symbol(value),
}
# Functions that are written in terms of others, so that no language needs to spell them.
_REWRITES: dict[str, Callable[..., Any]] = {
    "bitwise_and": np.logical_and,
    "bitwise_or": np.logical_or,
    "invert": np.logical_not,
    "not_equal": lambda a, b: ~(a == b),
    "ndtr": _ndtr,
    "square": lambda x: x**2,
    "sign": lambda x: np.where(x > 0, 1, np.where(x < 0, -1, x)),
}
