"""Running a model on a block of symbols."""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any, NamedTuple

import numpy as np

from unbend.export.levels import TextCells
from unbend.export.symbols import Graph, Levels, Symbol, is_filled
from unbend.model.distributed import Distributed
from unbend.model.families import Censored, Quantile
from unbend.model.model import Model
from unbend.options import Kind
from unbend.tables.cells.period_codes import decode
from unbend.tables.cells.zones import OWN_CLOCKS
from unbend.tables.table import ColumnReading
from unbend.terminal import printable, shorten
from unbend.terms.columns import Combinable, total
from unbend.terms.dates import EPOCH
from unbend.terms.variables import Lookup

FLAG = "flag_unseen"
FLAG_USAGE = f"{FLAG} is 1 where a level is unseen, and so is predicted as the average one."
ReadDate = Callable[[Symbol], Symbol]  # From a cell to days since 1970.


def _read_date(cell: Symbol) -> Symbol:
    return cell.graph.make("date", cell, detail=cell.detail.utc)


class Traced(NamedTuple):
    prediction: Symbol
    chances: dict[str, Symbol]  # Of ordered levels, each by its column's name.


def trace(model: Model, read_date: ReadDate = _read_date, *, can_stop: bool = True) -> Traced:
    """The symbols that are worth a name in the export are labelled.

    A language that cannot stop at a cell such as "$1,200" gives that row no prediction.
    """
    block: Any = SymbolBlock(model, read_date)
    design: Any = model.design
    with np.errstate(all="ignore"):
        for i, columns in design.evaluate(block).items():
            variable = design.variables[i]
            if not isinstance(columns, Combinable) and not isinstance(variable, Lookup):
                for column, name in zip(columns, variable.names, strict=True):
                    label = f"{name} guarded" if name in design.columns else name
                    block.graph.symbol(column).named(label)
        fitted = block.graph.symbol(model.fitted(block)).named("fitted")
        prediction = block.graph.symbol(model.mean(block))
        block.graph.symbol(model.outcome.median(fitted)).named("median")
    for filled, label in (fitted, "sum of terms"), (prediction, "mean"):
        if filled.operands:
            filled.operands[0].named(label)
    symbols = prediction.reachable()
    used = {symbol.order for symbol in symbols}
    strays = [stray for stray in block.strays.values() if stray.operands[0].order in used]
    # Only a model that makes something of an empty cell could take such a cell for one.
    fills = any(symbol.operation == "isnan" or is_filled(symbol) for symbol in symbols)

    def guarded(value: Any) -> Symbol:
        if can_stop or not strays or not fills:
            return block.graph.symbol(value)
        unreadable = block.graph.symbol(total(strays)).named("unreadable cells")
        return block.graph.symbol(np.where(unreadable > 0, np.nan, value))

    if not isinstance(outcome := model.outcome, Distributed) or not outcome.is_chance:
        return Traced(guarded(prediction), {})
    chances = {name: guarded(chance) for name, chance in outcome.chances(fitted).items()}
    return Traced(guarded(outcome.level_number(fitted)), chances)


def unseen_flag(prediction: Symbol) -> Symbol | None:
    """1 where a row has a level that the model does not know, and else 0. None if it has none."""
    found = {}
    for symbol in prediction.reachable():
        if symbol.operation == "lookup" and (levels := symbol.detail).subject:
            unknown = Levels(levels.keys, (0.0,) * len(levels.keys), 1.0, 0.0, levels.subject)
            flag: Any = symbol.operands[0].look_up(unknown)
            found[flag.order] = flag.named(f"{levels.subject} unseen")
    return prediction.graph.apply("minimum", total(found.values()), 1) if found else None


def inputs_of(model: Model) -> dict[str, ColumnReading]:
    """The columns that an export reads."""
    readings = {reading.name: reading for reading in model.readings}
    return {name: readings[name] for name in model.design.columns}


def cell_kind(reading: ColumnReading) -> Kind:
    """What an export finds in the column's cells."""
    return "number" if reading.code else reading.kind


def introduction(model: Model) -> Iterator[str]:
    """Lines that say what an export predicts, and from what. They are safe in a comment."""
    yield f"Exported by unbend, from a model fitted to {model.rows:,} rows:"
    yield f"  {shorten(printable(model.formula), 300)}"
    yield printable(f"It gives {_predicted(model)}, with no interval.")
    if model.design.columns:
        yield "It needs clean values (plain numbers, ISO dates), and these columns:"
    for name, reading in inputs_of(model).items():
        unit = f" in {reading.unit}" if reading.unit else ""
        unit += f" written {reading.code}" if reading.code else ""
        if reading.zone == OWN_CLOCKS:
            unit += " on its own clock (a database keeps that only in text)"
        ends = [_shown(end, reading.kind) for end in model.ranges.get(name, ())]
        seen = f", from {ends[0]} to {ends[1]} in training" if ends else ""
        yield printable(f"  {name}: {reading.kind}{unit}{seen}")


def _predicted(model: Model) -> str:
    if not isinstance(outcome := model.outcome, Distributed):
        return "the mean, in the target's units"
    family = outcome.family
    if isinstance(family, Quantile):
        return f"the {family.share:g} quantile, in the target's units"
    if isinstance(family, Censored):
        return "the median, in the target's units"
    places = ", ".join(f"{k} is {level}" for k, level in enumerate(family.levels, 1))
    numbered = f" ({places})" if outcome.level_values is None else ""
    return f"the median level{numbered} and each level's chance"


def _shown(value: float, kind: str) -> str:
    dated = kind == "date" and abs(value) < 2**31  # A date is a 32-bit count of days.
    return str(np.datetime64(math.floor(value), "D")) if dated else f"{value:g}"


class SymbolBlock:
    def __init__(self, model: Model, read_date: ReadDate = _read_date) -> None:
        self.graph = Graph()
        self.positions = self.graph.make("positions")
        self.strays: dict[str, Symbol] = {}
        self._readings = inputs_of(model)
        self._read_date = read_date

    def cell(self, name: str) -> Symbol:
        return self.graph.make("cell", detail=self._readings[name])

    def numbers(self, name: str) -> Symbol:
        make = self.graph.make
        cell = self.cell(name)
        reading = cell.detail
        x: Any = self._read_date(cell) if cell_kind(reading) == "date" else make("number", cell)
        self.strays[name] = make("stray", x.named(name), make("text", cell))
        for code in reading.missing:
            with suppress(ValueError):  # A word, such as "unknown".
                x = np.where(_is_code(x, code, cell_kind(reading)), np.nan, x)
        if reading.code:
            x = self.graph.symbol(decode(x, reading.code)).named(f"{name} in days")
        return x

    def labels(self, name: str) -> TextCells:
        return TextCells(self.graph.make("text", self.cell(name)), self._readings[name])


def _is_code(x: Any, code: str, kind: str) -> Any:
    if kind == "date":
        return x == (datetime.fromisoformat(code).replace(tzinfo=None) - EPOCH) / timedelta(days=1)
    value = float(code.replace(",", "."))
    single = float(np.float32(value))  # As a column of 4-byte numbers holds it.
    return x == value if single == value else (x == value) | (x == single)
