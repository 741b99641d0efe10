"""Running a model on a block of symbols."""

import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import numpy as np

from unbend.model.calibrated import Calibrated
from unbend.model.model import Model
from unbend.render.export.program import reachable
from unbend.render.export.symbols import Graph, Levels, Symbol
from unbend.render.terminal import printable, shorten
from unbend.tables.names import TRUTHS
from unbend.tables.table import ColumnReading
from unbend.terms.columns import Combinable, look_up, total
from unbend.terms.compiler import EPOCH
from unbend.terms.matching import as_labels, match_levels
from unbend.terms.variables import Lookup

ReadDate = Callable[[Symbol], Symbol]  # From a cell to days since 1970.


def trace(model: Model, read_date: ReadDate | None = None, *, can_stop: bool = True) -> Symbol:
    """The symbol for `prediction`. Those worth a name in the export are labelled.

    A language that cannot stop at a cell such as "$1,200" gives that row no prediction.
    """
    block: Any = _Block(model, read_date)
    with np.errstate(all="ignore"):
        for i, columns in model.design.evaluate(block).items():
            variable = model.design.variables[i]
            if not isinstance(columns, Combinable) and not isinstance(variable, Lookup):
                for column, name in zip(columns, variable.names, strict=True):
                    _label(column, f"{name} guarded" if name in model.design.columns else name)
        fitted: Any = model.fitted(block)
        prediction = block.graph.symbol(model.mean(block))
        median = model.outcome.median(fitted)
    for symbol, label in (fitted, "fitted"), (median, "median"):
        _label(symbol, label)
    for guarded, label in (fitted, "sum of terms"), (prediction, "mean"):
        if guarded.operands:
            _label(guarded.operands[0], label)
    # Only `fit` fills cells in, and so could take such a cell for an empty one.
    if can_stop or not isinstance(model.outcome, Calibrated):
        return prediction
    used = {symbol.order for symbol in reachable(prediction)}
    strays = [stray for stray in block.strays.values() if stray.operands[0].order in used]
    if not strays:
        return prediction
    unreadable = _label(total(strays), "unreadable cells")
    return block.graph.symbol(np.where(unreadable > 0, np.nan, prediction))


def introduction(model: Model) -> Iterator[str]:
    """Lines that say what an export predicts, and from what. They are safe in a comment."""
    yield f"Exported by unbend, from a model fitted to {model.rows:,} rows:"
    yield f"  {shorten(printable(model.formula), 300)}"
    yield "It gives the mean, in the target's units, with no interval and no flag."
    if model.design.columns:
        yield "It needs clean values (plain numbers, ISO dates), and these columns:"
    readings = {reading.name: reading for reading in model.readings}
    for name in model.design.columns:
        kind, unit = readings[name].kind, readings[name].unit
        ends = [_shown(end, kind) for end in model.ranges.get(name, ())]
        seen = f", from {ends[0]} to {ends[1]} in training" if ends else ""
        yield printable(f"  {name}: {kind}{f' in {unit}' if unit else ''}{seen}")


def _shown(value: float, kind: str) -> str:
    dated = kind == "date" and math.isfinite(value)
    return str((EPOCH + timedelta(days=value)).date()) if dated else f"{value:g}"


def _label(symbol: Any, label: str) -> Any:
    symbol.label = symbol.label or label
    return symbol


class _Block:
    def __init__(self, model: Model, read_date: ReadDate | None) -> None:
        self.graph, self._read_date = Graph(), read_date
        self._readings = {reading.name: reading for reading in model.readings}
        self.strays: dict[str, Symbol] = {}
        self.positions = self.graph.make("positions")

    def numbers(self, name: str) -> Symbol:
        cell, reading = self.graph.make("cell", detail=name), self._readings[name]
        if reading.kind == "date":
            x: Any = self._read_date(cell) if self._read_date else self.graph.make("date", cell)
        else:
            x = self.graph.make("number", cell)
        self.strays[name] = self.graph.make("stray", _label(x, name), self.graph.make("text", cell))
        for code in reading.missing if reading.kind == "number" else ():
            with suppress(ValueError):  # A word, such as "unknown".
                x = np.where(x == float(code.replace(",", ".")), np.nan, x)
        return x

    def labels(self, name: str) -> "_Text":
        text = self.graph.make("text", self.graph.make("cell", detail=name))
        return _Text(text, self._readings[name])


@dataclass(frozen=True, eq=False)
class _Text:
    symbol: Symbol
    reading: ColumnReading

    def recode(self, code_of: Mapping[str, int], *, unknown: int, missing: int) -> Symbol:
        return self.look_up(code_of, unknown, missing, any_case=False)

    def look_up(
        self, code_of: Mapping[str, int], unseen: int, missing: int, *, any_case: bool
    ) -> Symbol:
        if code_of and code_of.keys() <= TRUTHS.keys() - {"0", "1"}:
            truths = {TRUTHS[level]: code for level, code in code_of.items()}
            short = {
                w: truths[name] for w, name in TRUTHS.items() if len(w) == 1 and name in truths
            }
            code_of, any_case = {**truths, **short}, True
        graph, reading = self.symbol.graph, self.reading
        is_level = "NA" in reading.literal or "na" in map(str.lower, code_of)
        markers = reading.missing if is_level else (*reading.missing, "NA")
        code_of = {**code_of, **dict.fromkeys(markers, missing)}
        clear = len({" ".join(level.split()).casefold() for level in code_of}) == len(code_of)
        text = graph.make("lower", self.symbol) if any_case and clear else self.symbol
        levels = Levels(tuple(code_of), tuple(code_of.values()), unseen, missing)
        return graph.make("lookup", _label(text, reading.name), detail=levels)


@dataclass(frozen=True, eq=False)
class _Numbers:
    """Numbers that stand for levels."""

    symbol: Symbol


as_labels.register(Symbol, _Numbers)  # type: ignore[arg-type]


@match_levels.register(_Text)
def _match_text(labels: Any, code_of: dict[str, int], unseen: int, missing: int) -> Any:
    return labels.look_up(code_of, unseen, missing, any_case=True)


@match_levels.register(_Numbers)
def _match_numbers(labels: Any, code_of: dict[str, int], unseen: int, missing: int) -> Any:
    x: Any = labels.symbol
    keys, codes = zip(*sorted((float(key), code) for key, code in code_of.items()), strict=True)
    if all(key % 1 == 0 and abs(key) < 1e15 for key in keys) and _stays_whole(x):
        return x.graph.make("lookup", x, detail=Levels(keys, codes, unseen, missing))
    # Numbers that agree to 15 digits are one level, so each level is a narrow interval. It has
    # 13 digits, since a spreadsheet could not tell the ends of a narrower one apart.
    gaps = np.diff(keys, prepend=-np.inf, append=np.inf)
    reach = np.minimum(np.abs(keys) * 1e-13 + 1e-300, np.minimum(gaps[:-1], gaps[1:]) / 2)
    breaks = np.column_stack([keys - reach, keys + reach]).ravel()
    pieces = [unseen, *(piece for code in codes for piece in (code, unseen))]
    found = look_up(np.searchsorted(breaks, x, side="right"), np.array(pieces))
    return np.where(np.isnan(x), missing, found)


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
