"""Running a model on a block of symbols."""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

import numpy as np

from unbend.export.levels import TextCells
from unbend.export.program import reachable
from unbend.export.symbols import Graph, Levels, Symbol, is_filled
from unbend.model.model import Model
from unbend.terminal import printable, shorten
from unbend.terms.columns import Combinable, look_up, total
from unbend.terms.compiler import EPOCH
from unbend.terms.matching import as_labels, match_levels
from unbend.terms.variables import Lookup

FLAG = "flag_unseen"
FLAG_USAGE = f"{FLAG} is 1 where a level is unseen, and so is predicted as the average one."
ReadDate = Callable[[Symbol], Symbol]  # From a cell to days since 1970.


def trace(model: Model, read_date: ReadDate | None = None, *, can_stop: bool = True) -> Symbol:
    """The symbol for `prediction`. Those worth a name in the export are labelled.

    A language that cannot stop at a cell such as "$1,200" gives that row no prediction.
    """
    block: Any = SymbolBlock(model, read_date)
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
    # Only a model that makes something of an empty cell could take such a cell for one.
    symbols = reachable(prediction)
    if can_stop or not any(s.operation == "isnan" or is_filled(s) for s in symbols):
        return prediction
    used = {symbol.order for symbol in symbols}
    strays = [stray for stray in block.strays.values() if stray.operands[0].order in used]
    if not strays:
        return prediction
    unreadable = _label(total(strays), "unreadable cells")
    return block.graph.symbol(np.where(unreadable > 0, np.nan, prediction))


def unseen_flag(prediction: Symbol) -> Symbol | None:
    """1 where a row has a level that the model does not know, and else 0. None if it has none."""
    make, found = prediction.graph.make, dict[int, Any]()
    for symbol in reachable(prediction):
        if symbol.operation == "lookup" and (levels := symbol.detail).subject:
            unknown = Levels(levels.keys, (0.0,) * len(levels.keys), 1.0, 0.0, levels.subject)
            lookup = make("lookup", *symbol.operands, detail=unknown)
            found[lookup.order] = lookup.named(f"{levels.subject} unseen")
    return prediction.graph.symbol(np.minimum(total(list(found.values())), 1)) if found else None


def introduction(model: Model) -> Iterator[str]:
    """Lines that say what an export predicts, and from what. They are safe in a comment."""
    yield f"Exported by unbend, from a model fitted to {model.rows:,} rows:"
    yield f"  {shorten(printable(model.formula), 300)}"
    yield "It gives the mean, in the target's units, with no interval."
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
    return symbol.named(label)


class SymbolBlock:
    def __init__(self, model: Model, read_date: ReadDate | None) -> None:
        self.graph, self._read_date = Graph(), read_date
        self._readings = {reading.name: reading for reading in model.readings}
        self.strays: dict[str, Symbol] = {}
        self.positions = self.graph.make("positions")

    def numbers(self, name: str) -> Symbol:
        make, reading = self.graph.make, self._readings[name]
        cell = make("cell", detail=reading)
        if reading.kind == "date":
            x: Any = (
                self._read_date(cell) if self._read_date else make("date", cell, detail=reading.utc)
            )
        else:
            x = make("number", cell)
        self.strays[name] = make("stray", x.named(name), make("text", cell))
        for code in reading.missing:
            with suppress(ValueError):  # A word, such as "unknown".
                x = np.where(_is_code(x, code, reading.kind), np.nan, x)
        return x

    def labels(self, name: str) -> TextCells:
        reading = self._readings[name]
        return TextCells(self.graph.make("text", self.graph.make("cell", detail=reading)), reading)


def _is_code(x: Any, code: str, kind: str) -> Any:
    if kind == "date":
        return x == (datetime.fromisoformat(code).replace(tzinfo=None) - EPOCH) / timedelta(days=1)
    value = float(code.replace(",", "."))
    single = float(np.float32(value))  # As a column of 4-byte numbers holds it.
    return x == value if single == value else (x == value) | (x == single)


@dataclass(frozen=True, eq=False)
class _Numbers:
    """Numbers that stand for levels."""

    symbol: Symbol


as_labels.register(Symbol, _Numbers)  # type: ignore[arg-type]


@match_levels.register(TextCells)
def _match_text(labels: Any, code_of: dict[str, int], unseen: int, missing: int) -> Any:
    return labels.match(code_of, unseen, missing)


@match_levels.register(_Numbers)
def _match_numbers(labels: Any, code_of: dict[str, int], unseen: int, missing: int) -> Any:
    x: Any = labels.symbol
    subject = next((s.label for s in reversed(reachable(x)) if s.label), "")
    keys, codes = zip(*sorted((float(key), code) for key, code in code_of.items()), strict=True)
    if all(key % 1 == 0 and abs(key) < 1e15 for key in keys) and _stays_whole(x):
        return x.graph.make("lookup", x, detail=Levels(keys, codes, unseen, missing, subject))
    # Numbers that agree to 15 digits are one level, so each level is a narrow interval. It has
    # 13 digits, since a spreadsheet could not tell the ends of a narrower one apart.
    gaps = np.diff(keys, prepend=-np.inf, append=np.inf)
    reach = np.minimum(np.abs(keys) * 1e-13 + 1e-300, np.minimum(gaps[:-1], gaps[1:]) / 2)
    breaks = np.column_stack([keys - reach, keys + reach]).ravel()
    places = np.arange(len(keys), dtype=float)
    pieces = np.append(-1, np.column_stack([places, np.full(len(keys), -1)]))
    place = look_up(np.searchsorted(breaks, x, side="right"), pieces)
    levels = Levels(tuple(places.tolist()), codes, unseen, missing, subject)
    return x.graph.make("lookup", place, detail=levels)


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
