"""Reading every piece once, as far as that is possible.

Each piece is surveyed, and converted by the reading that its own cells suggest. The surveys are
merged to decide on the whole column, and only where that differs is a piece read again.
"""

from collections.abc import Collection, Mapping
from operator import add
from typing import Any, NamedTuple

import numpy as np

from unbend.passes.blocks import Block, Floats
from unbend.passes.source import Names, PiecedSource, Source, Workers
from unbend.passes.threads import ordered_map
from unbend.tables.cells.decide import decide
from unbend.tables.cells.survey import Findings, Survey
from unbend.tables.cells.typed import Column, NumberColumn, open_column
from unbend.tables.cells.units import may_be_left_off
from unbend.tables.context import ReadContext
from unbend.tables.sheet import Piece, Rows, Sheet
from unbend.tables.store import Store
from unbend.tables.table import ColumnReading

_SCANNED_ROWS = 2**17  # At a time, in looking for infinities.
Readings = dict[str, ColumnReading]


class Account(NamedTuple):
    """What is remembered of a piece, apart from its values."""

    rows: Rows  # With no columns.
    readings: Readings
    findings: dict[str, Findings]


class TypedRows(NamedTuple):
    source: Source
    readings: Readings
    surveys: dict[str, Survey]
    accounts: list[Account]


_Partial = tuple[dict[str, Survey], list[Account]]


def read_pieces(
    sheet: Sheet, context: ReadContext, cluster: Workers | None, doubt_points: bool
) -> TypedRows:
    """With a `cluster`, the rows stay there, and are parsed again in each pass."""
    workers = cluster or Workers()
    pieces = sheet.pieces
    places = {name: at for at, name in enumerate(sheet.titles)}
    overruled = context.saved or context.decimal == "."
    with_commas = {n for n, at in places.items() if at in sheet.style.commas and not overruled}
    store = None if cluster else Store(list(places), len(pieces))

    # These functions may be sent to another machine, so none refers to the sheet.
    def open_piece(
        piece: Piece, names: Collection[str], as_text: Collection[str]
    ) -> tuple[Rows, dict[str, Column]]:
        rows = piece({places[name] for name in as_text})
        columns = {}
        for name in names:
            doubted = doubt_points and places[name] not in rows.exact
            missing = context.missing.get(name, ())
            cells = rows.columns[places[name]]
            columns[name] = open_column(cells, missing, doubted)
        numeric = {n: column for n, column in columns.items() if isinstance(column, NumberColumn)}
        finite = not _have_infinity([column.values for column in numeric.values()], len(rows.lines))
        for name, column in numeric.items():
            column.is_finite = finite
            column.had_commas = name in with_commas
        return rows, columns

    def convert(index: int, columns: dict[str, Column], readings: Readings) -> dict[str, Findings]:
        findings = {}
        for name, column in columns.items():
            values, findings[name] = column.convert(readings[name])
            if store:
                store.put(index, name, values)
        return findings

    asked = {name for name, kind in context.kinds.items() if kind != "number"}
    as_text = asked | (places.keys() - with_commas if doubt_points else _need_text(context.saved))

    def first(index: int, piece: Piece) -> _Partial:
        rows, columns = open_piece(piece, places, as_text)
        surveys = {name: column.survey() for name, column in columns.items()}
        readings = decide(surveys, context)
        findings = convert(index, columns, readings)
        return surveys, [Account(rows._replace(columns=[]), readings, findings)]

    surveys, accounts = workers.map_merge(first, pieces, _merge, "Reading")
    readings = decide(surveys, context) if len(pieces) > 1 else accounts[0].readings
    commas = any(r.kind == "number" and surveys[name].marks[","] for name, r in readings.items())
    if commas and not doubt_points:
        store = None  # Its memory is needed again.
        return read_pieces(sheet, context, cluster, True)

    stale = [
        (at, [name for name in places if account.readings[name] != readings[name]])
        for at, account in enumerate(accounts)
        if account.readings != readings
    ]

    def again(index: int, piece: Piece) -> list[tuple[int, dict[str, Findings]]]:
        at, names = stale[index]
        return [(at, convert(at, open_piece(piece, names, names)[1], readings))]

    if stale:
        redone = [pieces[at] for at, _ in stale]
        for at, findings in workers.map_merge(again, redone, add, "Reading again"):
            accounts[at].findings.update(findings)

    def load(piece: Piece, start: int, names: Names) -> Block:
        rows, columns = open_piece(piece, places if names is None else names, _need_text(readings))
        values = {name: column.convert(readings[name])[0] for name, column in columns.items()}
        return Block(values, np.arange(start, start + len(rows.lines)))

    sizes = [len(account.rows.lines) for account in accounts]
    source = store.finish(sizes) if store else PiecedSource(pieces, sizes, load, workers)
    return TypedRows(source, readings, surveys, accounts)


def _merge(first: _Partial, second: _Partial) -> _Partial:
    return {name: s.merge(second[0][name]) for name, s in first[0].items()}, first[1] + second[1]


def _need_text(readings: Mapping[str, ColumnReading]) -> set[str]:
    """The columns in which a plain numeral may not be read as it stands."""
    return {
        name
        for name, reading in readings.items()
        if reading.kind != "number" or reading.decimal == "," or not may_be_left_off(reading.unit)
    }


def _have_infinity(columns: list[Floats], rows: int) -> bool:
    """On all threads. A matrix whose columns these are is scanned whole, as it lies in memory."""
    arrays = {}
    for column in columns:
        array: Any = column.base
        is_matrix = isinstance(array, np.ndarray) and array.dtype == column.dtype
        if not is_matrix or array.size > rows * len(columns):
            array = column
        arrays[id(array)] = array
    parts = rows // _SCANNED_ROWS + 1

    def scan(part: int) -> bool:
        slabs = (a[len(a) * part // parts : len(a) * (part + 1) // parts] for a in arrays.values())
        return any(np.isinf(slab).any() for slab in slabs)

    return any(ordered_map(scan, range(parts)))
