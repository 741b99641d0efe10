"""Reading every piece once, as far as that is possible.

Each piece is surveyed, and converted by the reading that its own cells suggest. The surveys are
merged to decide on the whole column, and only where that differs is a piece read again.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from operator import add

import numpy as np
import polars as pl

from unbend.passes.blocks import Block, Floats, Ints, Labels
from unbend.passes.pieces import PiecedSource, Workers
from unbend.passes.source import BLOCK_ROWS, MemorySource, Names, Source
from unbend.passes.threads import ordered_map
from unbend.tables.cells.decide import Wishes, decide
from unbend.tables.cells.findings import Findings
from unbend.tables.cells.survey import Survey
from unbend.tables.cells.typed import Column, open_column
from unbend.tables.cells.units import may_be_left_off
from unbend.tables.sheet import Piece, Rows
from unbend.tables.store import Store
from unbend.tables.table import ColumnReading


@dataclass(frozen=True)
class Account:
    """What is remembered of a piece, apart from its values."""

    lines: range | Ints
    remarks: Mapping[str, Sequence[int]]
    readings: Mapping[str, ColumnReading]
    plain: frozenset[str]
    findings: dict[str, Findings]


@dataclass(frozen=True)
class TypedRows:
    source: Source
    readings: dict[str, ColumnReading]
    surveys: dict[str, Survey]
    accounts: list[Account]


@dataclass(frozen=True)
class Reader:
    """Small enough to send to another machine."""

    wishes: Wishes
    typed: bool
    doubt_points: bool
    commas: frozenset[str]  # As `Sheet.commas`, where nothing overrules it.

    def columns(
        self, piece: Piece, as_text: Collection[str], names: Names
    ) -> tuple[Rows, dict[str, Column]]:
        rows = piece.read(as_text)
        cells = rows.columns if names is None else {name: rows.columns[name] for name in names}
        finite = _finite(cells)
        return rows, {
            name: open_column(
                column,
                self.wishes.missing.get(name, ()),
                doubt_points=self.doubt_points and name not in rows.exact,
                typed=self.typed,
                finite=name in finite,
                commas=name in self.commas,
            )
            for name, column in cells.items()
        }

    def load(
        self, readings: Mapping[str, ColumnReading], piece: Piece, start: int, names: Names
    ) -> Block:
        names = list(readings) if names is None else names
        rows, columns = self.columns(piece, _need_text(readings), names)
        values = {name: column.convert(readings[name])[0] for name, column in columns.items()}
        return Block(values, np.arange(start, start + len(rows.lines)))


_Partial = tuple[dict[str, Survey], list[Account]]


def read_pieces(
    pieces: Sequence[Piece], names: Sequence[str], reader: Reader, cluster: Workers | None
) -> TypedRows:
    """With a `cluster`, the rows stay there, and are parsed again in each pass."""
    workers, wishes = cluster or Workers(), reader.wishes
    store = Store() if len(pieces) > 1 and cluster is None else None
    alone: dict[str, Floats | Labels] | None = {} if store is None and cluster is None else None

    def convert(
        index: int, columns: Mapping[str, Column], readings: Mapping[str, ColumnReading]
    ) -> dict[str, Findings]:
        found = {}
        for name, column in columns.items():
            values, findings = column.convert(readings[name])
            if findings:
                found[name] = findings
            if store is not None:
                store.put(index, name, values)
            elif alone is not None:
                alone[name] = values
        return found

    asked = {n for n, kind in wishes.kinds.items() if kind != "number"} | _need_text(wishes.saved)
    as_text = asked | (set(names) - reader.commas if reader.doubt_points else set())

    def first(index: int, piece: Piece) -> _Partial:
        rows, columns = reader.columns(piece, as_text, names)
        surveys = {name: column.survey() for name, column in columns.items()}
        readings = decide(surveys, wishes)
        plain = frozenset(name for name, column in columns.items() if column.is_plain)
        findings = convert(index, columns, readings)
        return surveys, [Account(rows.lines, rows.remarks, readings, plain, findings)]

    surveys, accounts = workers.map_merge(first, pieces, _merge, "Reading")
    readings = decide(surveys, wishes) if len(pieces) > 1 else dict(accounts[0].readings)
    commas = any(r.kind == "number" and surveys[name].marks[","] for name, r in readings.items())
    if commas and not reader.doubt_points:
        store = None
        return read_pieces(pieces, names, replace(reader, doubt_points=True), cluster)

    stale = {
        at: wrong for at, account in enumerate(accounts) if (wrong := _stale(account, readings))
    }
    order = list(stale)

    def again(index: int, piece: Piece) -> list[dict[str, Findings]]:
        wrong = stale[order[index]]
        return [convert(order[index], reader.columns(piece, wrong, wrong)[1], readings)]

    if stale:
        redone = workers.map_merge(again, [pieces[at] for at in order], add, "Reading again")
        for at, findings in zip(order, redone, strict=True):
            kept = {n: f for n, f in accounts[at].findings.items() if n not in stale[at]}
            accounts[at] = replace(accounts[at], findings=kept | findings)

    sizes = [len(account.lines) for account in accounts]
    if store is not None:
        source = store.source(names, sizes)
    elif alone is not None:
        source = MemorySource(Block(alone, np.arange(sizes[0])))
    else:
        source = PiecedSource(pieces, sizes, partial(reader.load, readings), workers)
    return TypedRows(source, readings, surveys, accounts)


def _merge(first: _Partial, second: _Partial) -> _Partial:
    return {name: s.merge(second[0][name]) for name, s in first[0].items()}, first[1] + second[1]


def _is_plain(reading: ColumnReading) -> bool:
    """Whether plain numerals are read as they stand."""
    return reading.kind == "number" and may_be_left_off(reading.unit)


def _need_text(readings: Mapping[str, ColumnReading]) -> set[str]:
    return {name for name, r in readings.items() if not _is_plain(r) or r.decimal == ","}


def _stale(account: Account, readings: Mapping[str, ColumnReading]) -> list[str]:
    return [
        name
        for name, reading in readings.items()
        if reading != (own := account.readings[name])
        and not (name in account.plain and _is_plain(reading) and _is_plain(own))
    ]


def _finite(columns: Mapping[str, pl.Series | Floats]) -> set[str]:
    """Columns with no infinity. Slab by slab, since they may be interleaved in one matrix."""
    finite, arrays = set(), {}
    for name, cells in columns.items():
        if isinstance(cells, np.ndarray):
            arrays[name] = cells
        elif cells.dtype.is_integer():
            finite.add(name)
        elif cells.dtype == pl.Float64 and cells.n_chunks() == 1 and not cells.has_nulls():
            arrays[name] = cells.to_numpy()
    if not arrays:
        return finite
    if (matrix := _shared_matrix(list(arrays.values()))) is not None:
        slabs = np.array_split(matrix.ravel("K"), matrix.size // 2**22 + 1)
        with np.errstate(all="ignore"):
            if sum(ordered_map(lambda slab: slab @ slab, slabs)) < np.inf:
                return finite | set(arrays)
    step = BLOCK_ROWS * (16 if all(a.flags.contiguous for a in arrays.values()) else 1)

    def squares(start: int) -> list[Floats]:  # BLAS is the quickest way to touch every value.
        return [(slab := array[start : start + step]) @ slab for array in arrays.values()]

    with np.errstate(all="ignore"):
        height = len(next(iter(arrays.values())))
        totals = np.sum(list(ordered_map(squares, range(0, max(height, 1), step))), axis=0)
    return finite | {name for name, total in zip(arrays, totals, strict=True) if total < np.inf}


def _shared_matrix(columns: Sequence[Floats]) -> Floats | None:
    """The array that these columns make up, if there is one. It is quickest to scan whole."""
    base = columns[0].base
    if not isinstance(base, np.ndarray) or any(column.base is not base for column in columns):
        return None
    return base if base.dtype == np.float64 and base.size == sum(map(len, columns)) else None
