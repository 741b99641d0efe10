"""A column of times that are written as numbers, such as 202312, read as dates."""

import re
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from unbend.passes.blocks import Block, Floats, Labels
from unbend.tables.cells.period_codes import CODES, PeriodCode, decode, encode, first_day
from unbend.tables.table import ColumnReading, Note, Table

_YEARS = 1700, 2200  # Other leading digits are more likely those of a count.
_MOST_TIMES = 200_000  # That are looked at.
_WEEKLY = re.compile(r"(?i)week|wk|woche|semaine|semana")


def with_dated_time(table: Table, name: str, as_numbers: bool) -> Table:
    """The table as it is, unless every cell of that column keeps to one code.

    If its cells are needed `as_numbers`, there is only a note.
    """
    reading = table.columns[name]
    if reading.kind == "date":
        return table
    times = table.source.map_merge(
        lambda block: np.unique(_numbers(block, name)),
        lambda a, b: np.union1d(a, b)[:_MOST_TIMES],
        [name],
    )
    times = times[~np.isnan(times)]
    weekly = reading.kind == "category" or bool(_WEEKLY.search(name))
    if not np.isfinite(times).all() or (code := _find_code(times, weekly)) is None:
        return table
    if as_numbers:
        note = (
            f'"{name}" looks like periods written {code}, but a term computes with it, so it'
            " follows no calendar. Put that term in a column of its own."
        )
        return replace(table, notes=(*table.notes, Note(name, note)))
    start = np.datetime64(int(np.floor(decode(times[-1], code))), "D")
    note = (
        f'"{name}": read as periods written {code}, the last of which starts on {start}.'
        f' --as "{name}={reading.kind}" takes them as they are.'
    )
    dated = ColumnReading(name, "date", missing=reading.missing, heading=reading.heading, code=code)
    return replace(
        table,
        source=table.source.mapped(partial(_decoded, name, code)),
        columns=table.columns | {name: dated},
        notes=(*table.notes, Note(name, note)),
    )


def _numbers(block: Block, name: str) -> Floats:
    """The week 2023-52 is no month, and so arrives as a label. Any other label is infinite."""
    column = block.columns[name]
    if not isinstance(column, Labels):
        return column
    levels = pl.Series(column.levels, dtype=pl.String)
    digits = levels.str.extract(r"^(\d{4}[-/]\d\d)$").str.replace(r"\D", "")
    numbers = digits.cast(pl.Float64, strict=False).fill_null(np.inf).to_numpy()
    return np.append(numbers, np.nan)[column.codes]


def _find_code(times: Floats, weekly: bool) -> PeriodCode | None:
    """`weekly` is whether the column's name says so: 202301 to 202312 may be weeks."""
    if len(times) < 2:
        return None
    first, last = (first_day(year, 1) for year in _YEARS)
    misses = {}
    for code in CODES:
        if weekly and not code.endswith(("ww", "uu", "dd")):
            continue
        days = decode(times, code)
        if ((days >= first) & (days < last)).all() and _is_likely(times, code):
            misses[code] = np.count_nonzero(~np.isclose(encode(days, code), times, 0, 1e-3))
    return min(misses, key=misses.__getitem__, default=None)


def _is_likely(times: Floats, code: PeriodCode) -> bool:
    """Some numbers only happen to fit a code."""
    if code in ("yyyymm", "yyyymmdd", "yyyymmddhh"):
        return True
    digits = code[4:]
    years, parts = np.divmod(times, 1 if "." in digits else 10 ** len(digits))
    if np.ptp(parts) < 1e-3:  # A count in tens.
        return False
    if code == "yyyy.ww":  # Not 2023.25 and 2023.5, which are shares of a year.
        return bool(np.median(np.diff(times)) < 0.015)
    if not (np.diff(years) == 0).any():  # The seasons 2011-12 and 2012-13.
        return False
    # Only the turn of a year shows how many parts it has.
    return digits[-1] not in "stq" or bool(np.ptp(years))


def _decoded(name: str, code: PeriodCode, block: Block) -> Block:
    if name not in block.columns:
        return block
    return Block({**block.columns, name: decode(_numbers(block, name), code)}, block.positions)
