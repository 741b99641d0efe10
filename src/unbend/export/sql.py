"""A model as one SELECT that runs unchanged on SQLite, DuckDB and PostgreSQL.

NULL stands for NaN. Two of them stop at the logarithm of 0, so such arguments are made NULL first.
"""

import json
import math
from collections import Counter
from datetime import date
from itertools import groupby
from typing import Any

import numpy as np
import polars as pl

from unbend.errors import UnbendError
from unbend.export.program import (
    ARITHMETIC,
    ATOM,
    BOTH,
    COMPARISON,
    EITHER,
    MOST_HEIGHT,
    MOST_NESTING,
    PRODUCT,
    SIGNS,
    SUM,
    Code,
    Language,
    Statement,
    Template,
    calls,
    indent,
    listing,
    reachable,
)
from unbend.export.symbols import Symbol
from unbend.export.trace import FLAG, FLAG_USAGE, introduction, trace, unseen_flag
from unbend.model.model import Model
from unbend.tables.names import PADDING
from unbend.tables.table import ColumnReading
from unbend.terms.columns import look_up

_MARGIN = "  "
_MOST_GROWTH = 2  # How much longer the query may get by repeating itself, in place of steps.
_MOST_WHENS = 100  # A longer look-up is a table, which the engine can index.
_MOST_VALUES = 5000  # In one list; SQLite does not index a much longer one.
_KEPT_BREAK = "\0"  # Stands for a line break inside quotes, which must not be indented.
_POSITIVE = "CASE WHEN {0:4} > 0 THEN {0} END"
# SQLite would cast an empty or stray text to 0, and the others can hold NaN.
_IS_NUMBER = "{0} BETWEEN CAST(-1e308 AS FLOAT8) AND CAST(1e308 AS FLOAT8)"
_HUGE = "1e308"  # Stands for infinity, which the engines write in no one way.
_FINITE = f"CASE WHEN ABS({{0}}) < {_HUGE} THEN {{0}} END"
# PostgreSQL stops where a result is too large or too small.
_EXP = "CASE WHEN {0:4} < -708 THEN 0 WHEN {0:4} < 709 THEN EXP({0}) END"
_DIGITS = "0123456789"
_ON_TEXT = {
    "text": "COALESCE(CAST({0} AS VARCHAR), '')",
    "trim": "TRIM({0}, {detail})",
    "unpoint": "CASE WHEN RTRIM({0}, '0') LIKE '%.' THEN RTRIM(RTRIM({0}, '0'), '.') ELSE {0} END",
    "unzero": f"CASE WHEN {{0}} LIKE '0%' AND LTRIM({{0}}, '{_DIGITS}') = ''"
    " THEN COALESCE(NULLIF(LTRIM({0}, '0'), ''), '0') ELSE {0} END",
    "blank_if": "CASE WHEN {0} THEN '' ELSE {1} END",
    "stray": "CAST({0} IS NULL AND LOWER(TRIM({1})) NOT IN ('', 'na', 'nan') AS INTEGER)",
    # The parts of an ISO time: 2024-02-29 13:45:00 and +01:00.
    "offset": f"LTRIM(SUBSTR(TRIM({{0}}), 11), '{_DIGITS}:. T')",
    "clock": "TRIM(SUBSTR(TRIM({0}), 1, LENGTH(TRIM({0})) - LENGTH({1})))",
    "iso": "CASE WHEN ({0} LIKE '____-__-__' OR {0} LIKE '____-__-_____:__'"
    f" OR {{0}} LIKE '____-__-_____:__:__%') AND LTRIM({{0}}, '{_DIGITS}-:. T') = ''"
    f" AND LTRIM({{1}}, '{_DIGITS}-+:Z') = '' THEN {{0}} END",
    "signed": f"CASE WHEN LTRIM({{0}}, '{_DIGITS}-+:') = '' THEN REPLACE({{0}}, ':', '')"
    " WHEN {0} = 'Z' THEN '' END",
    "ahead": "CASE WHEN {0} LIKE '-%' THEN -1 WHEN {0} <> '' THEN 1 ELSE 0 END",
    "digits": "CAST('0' || SUBSTR({0}, {detail[0]}, {detail[1]}) AS FLOAT8)",
}


class _Sql(Language):
    nan, infinity = "NULL", _HUGE
    reserved = frozenset({"t"})  # DuckDB would take t.x for a field of such a step.
    templates = (
        ARITHMETIC
        | {name: (f"{{0:4}} {sign} {{1:4}}", COMPARISON) for name, sign in SIGNS.items()}
        | calls(absolute="ABS", sinh="SINH", arcsinh="ASINH", lower="LOWER")
        | calls(sin="SIN", cos="COS", arcsin="ASIN", arctan="ATAN", floor="FLOOR")
        | {operation: (pattern, ATOM) for operation, pattern in _ON_TEXT.items()}
        | {
            "equal": ("{0:4} = {1:4}", COMPARISON),
            "isnan": ("{0:7} IS NULL", BOTH),
            "isfinite": (f"COALESCE(ABS({{0}}) < {_HUGE}, FALSE)", ATOM),
            "logical_and": ("{0:2} AND {1:2}", BOTH),
            "logical_or": ("{0:1} OR {1:1}", EITHER),
            "logical_not": ("NOT COALESCE({0}, FALSE)", BOTH),
            "where": ("CASE WHEN {0} THEN {1} ELSE {2} END", ATOM),
            "clip": ("CASE WHEN {0:4} < {1} THEN {1} WHEN {0:4} > {2} THEN {2} ELSE {0} END", ATOM),
            "minimum": ("CASE WHEN {0:4} < {1:4} THEN {0} WHEN {0:4} >= {1:4} THEN {1} END", ATOM),
            "maximum": ("CASE WHEN {0:4} > {1:4} THEN {0} WHEN {0:4} <= {1:4} THEN {1} END", ATOM),
            "log": (f"LN({_POSITIVE})", ATOM),
            "log2": (f"LN({_POSITIVE}) / LN(CAST(2 AS FLOAT8))", PRODUCT),
            "exp": (_EXP, ATOM),
            "log10": (f"LOG10({_POSITIVE})", ATOM),
            "sqrt": ("SQRT(CASE WHEN {0:4} >= 0 THEN {0} END)", ATOM),
            "log1p": (
                "CASE WHEN ABS({0}) < 1e-5 THEN {0:5} * (1 - {0:5} * (0.5 - {0:5} / 3))"
                " ELSE LN(CASE WHEN {0:4} > -1 THEN 1 + {0:5} END) END",
                ATOM,
            ),
            "expm1": (
                "CASE WHEN ABS({0}) < 1 THEN 2 * SINH({0:5} / 2) * EXP({0:5} / 2)"
                f" ELSE {_EXP} - 1 END",
                ATOM,
            ),
            "number": (f"CASE WHEN {_IS_NUMBER} THEN CAST({{0}} AS FLOAT8) END", ATOM),
            "among": ("{0:4} IN ({detail})", COMPARISON),
            "marked": ("' ' || {0}", SUM),
        }
    )

    def __init__(self) -> None:
        super().__init__()
        self.tables: list[str] = []

    def detail(self, symbol: Symbol) -> Any:
        match symbol.operation:
            case "trim":
                return _string(PADDING)
            case "among":
                return listing(map(_string, symbol.detail), _MARGIN)
            case "swap":
                return "".join(f", {_string(old)}, {_string(new)})" for old, new in symbol.detail)
        return symbol.detail

    def template(self, symbol: Symbol) -> Template:
        first, last = symbol.operands[0], symbol.operands[-1].value
        match symbol.operation:
            case "divide" if not last:
                return "{0:5} / NULLIF({1}, 0)", PRODUCT
            case "swap":
                return "REPLACE(" * len(symbol.detail) + "{0}{detail}", ATOM
            case "power":
                return f"POWER({_base(first.value, last)}, {{1}})", ATOM
            case "fill":
                finite = "{0}" if first.operation in ("number", "add", "subtract") else _FINITE
                return (finite if math.isnan(last or 0) else f"COALESCE({finite}, {{1}})"), ATOM
        return super().template(symbol)

    def number(self, value: float) -> str:
        """With an exponent: without one, DuckDB reads a decimal and SQLite may read an integer."""
        text = super().number(value)
        return text if "e" in text or math.isnan(value) else f"{text}e0"

    def define(self, label: str, code: Code) -> str:
        return _quoted(super().define(label, code), '"')

    def repeats(self, symbol: Symbol) -> list[int]:
        if symbol.operation == "lookup":  # DuckDB works out the key again for each WHEN.
            return [1 + len(symbol.detail.keys) // 10]
        return super().repeats(symbol)

    def cell(self, column: ColumnReading) -> str:
        # With no table before it, SQLite would take a misspelt name for text.
        return "t." + _quoted(column.heading or column.name, '"')

    def lookup(self, symbol: Symbol, key: Code) -> Code:
        levels = symbol.detail
        if levels.keys and not isinstance(levels.keys[0], str):
            subject, keys = f"COALESCE({key}, {_HUGE})", [_HUGE, *map(self.number, levels.keys)]
        else:
            subject, keys = key.text, list(map(_string, ["", *levels.keys]))
        pairs = zip(keys, map(self.number, [levels.missing, *levels.values]), strict=True)
        unseen = self.number(levels.unseen)
        if len(keys) <= _MOST_WHENS:
            whens = [f"WHEN {k} THEN {value}" for k, value in pairs]
            return _case(f"CASE {subject}", [*whens, f"ELSE {unseen}"])
        table = f"unbend_levels_{len(self.tables) + 1}"
        # A row with no value must differ from no row.
        rows = [f"({k}, {_HUGE if value == self.nan else value})" for k, value in pairs]
        parts = (rows[at : at + _MOST_VALUES] for at in range(0, len(rows), _MOST_VALUES))
        lists = (f"SELECT * FROM (VALUES{listing(part, _MARGIN)}) AS part" for part in parts)
        self.tables.append(f"{table}(_key, _value) AS MATERIALIZED ({' UNION ALL '.join(lists)})")
        found = f"(SELECT _value FROM {table} WHERE _key = {subject})"
        return Code(f"NULLIF(COALESCE({found}, {unseen}), {_HUGE})")

    def piecewise(self, breaks: list[str], x: Code, branches: list[Code]) -> Code:
        tests = [*(f"< {end}" for end in breaks), f">= {breaks[-1]}"]
        whens = zip(tests, branches, strict=True)
        return _case("CASE", [f"WHEN {x:4} {test} THEN {branch}" for test, branch in whens])


def _case(opening: str, lines: list[str]) -> Code:
    return Code(indent("\n".join([opening, *lines]), _MARGIN) + "\nEND")


def _base(base: float | None, exponent: float | None) -> str:
    """The base of a power, made NULL where the power has no finite value."""
    if exponent is None:
        whole = "{1:4} = FLOOR({1}) AND {0:4} < 0 OR {0:4} = 0 AND {1:4} >= 0"
        return "{0}" if base and base > 0 else f"CASE WHEN {{0:4}} > 0 OR {whole} THEN {{0}} END"
    if exponent % 1 == 0:
        return "{0}" if exponent >= 0 else "NULLIF({0}, 0)"
    return _POSITIVE if exponent < 0 else _POSITIVE.replace(">", ">=")


def _string(text: str) -> str:
    """JSON is the one way to escape a tab, say, that the engines share."""
    if text.isprintable() or _KEPT_BREAK in text:
        return _quoted(text, "'")
    return "(JSON(" + _quoted(json.dumps([text]), "'") + ") ->> 0)"


def _quoted(text: str, mark: str) -> str:
    if _KEPT_BREAK in text:
        raise UnbendError(f"SQL cannot hold the NUL character in {text!r}; export to python or r.")
    return mark + text.replace(mark, mark * 2).replace("\n", _KEPT_BREAK) + mark


def _read_date(cell: Symbol) -> Any:
    """From ISO text, since the engines share no date function."""
    make = cell.graph.make
    offset = make("offset", text := make("text", cell))
    clock = make("iso", make("clock", text, offset), offset)
    places = (1, 4), (6, 2), (9, 2), (12, 2), (15, 2), (18, 9)
    fields: list[Any] = [make("digits", clock, detail=place) for place in places]
    year, month, day, hour, minute, second = fields
    whole = _first_day(year, month) + day - 1
    real = (abs(month - 6.5) < 6) & (day > 0) & (whole < _first_day(year, month + 1))
    real &= (hour < 24) & (minute < 60) & (second < 61)
    seconds = whole * 86400 + hour * 3600 + minute * 60 + second
    # A database gives a zoned time on the session's clock, which may not be the model's.
    sign: Any = make("ahead", offset)
    if cell.detail.utc or cell.detail.zone:
        signed = make("signed", offset)
        hours, minutes = (make("digits", signed, detail=(start, 2)) for start in (2, 4))
        utc = seconds - sign * (hours * 3600 + minutes * 60)
        local = utc if cell.detail.utc else utc + _ahead_of_utc(utc, cell.detail.zone)
        seconds = np.where(sign == 0, seconds, local)
    else:
        real &= sign == 0
    return np.where(real, seconds / 86400, np.nan)


def _ahead_of_utc(utc: Any, zone: str) -> Any:
    """In seconds; NaN outside the years from 1970 to 2059, if the clocks change."""
    if zone[0] in "+-":
        return int(f"{zone[0]}1") * (int(zone[1:3]) * 3600 + int(zone[4:]) * 60)
    times = pl.datetime_range(
        date(1970, 1, 1), date(2060, 1, 1), "30m", time_zone="UTC", eager=True
    )
    instants = times.dt.epoch("s").to_numpy()
    clock = times.dt.convert_time_zone(zone).dt.replace_time_zone(None).dt.epoch("s").to_numpy()
    ahead = clock - instants
    if not len(changes := np.flatnonzero(np.diff(ahead)) + 1):
        return int(ahead[0])
    breaks = instants[[0, *changes, -1]]
    table = np.array([np.nan, ahead[0], *ahead[changes], np.nan])
    return look_up(np.searchsorted(breaks, utc, side="right"), table)


def _first_day(year: Any, month: Any) -> Any:
    early = np.where(month < 3, 1, 0)  # Years are counted from March, so a leap day comes last.
    year, month = year - early, month + 12 * early - 3
    leaps = np.floor(year / 4) - np.floor(year / 100) + np.floor(year / 400)
    return 365 * year + leaps + np.floor((153 * month + 2) / 5) - 719468


def sql_query(model: Model, table: str) -> str:
    if not all(parts := table.split(".")):
        raise UnbendError(f'--table is "{table}"; give a name, such as sales or shop.sales.')
    _refuse_twins(model)
    prediction, language = trace(model, _read_date, can_stop=False), _Sql()
    source = "FROM " + ".".join(_quoted(part, '"') for part in parts) + " AS t"
    result = language.write(prediction, in_steps=False) if _is_small(prediction) else None
    if result and result.nesting < 2 * MOST_NESTING and result.height < MOST_HEIGHT:
        value = result.laid_out(_MARGIN)
    else:
        result, language = None, _Sql()
        value = _in_stages(language, prediction)
    usage = ["The prediction is NULL where there is none. SQLite needs its math functions."]
    if (flag := unseen_flag(prediction)) is not None:
        value = f"{_in_stages(language, flag)} AS {FLAG}, {value}"
        usage.append(FLAG_USAGE)
    if result is None or flag is not None:
        source += "\nORDER BY ROW_NUMBER() OVER ()"  # Or DuckDB may shuffle the rows.
    comment = "".join(f"-- {line}\n" for line in (*introduction(model), *usage))
    tables = f"WITH {', '.join(language.tables)}\n" if language.tables else ""
    query = f"{tables}SELECT t.*, {value} AS prediction\n{source};\n"
    return comment + query.replace(_KEPT_BREAK, "\n")


def _refuse_twins(model: Model) -> None:
    """DuckDB would read the first of the two for both."""
    names = {reading.name: reading.heading or reading.name for reading in model.readings}
    counts = Counter(name.encode().lower() for name in names.values())
    for name in model.design.columns:
        if counts[names[name].encode().lower()] > 1:
            raise UnbendError(
                f'SQL cannot tell "{name}" from a column that differs only in case. Rename one'
                " and fit again, or export to python or r."
            )


def _is_small(result: Symbol) -> bool:
    """Whether one expression, with all its repeats, stays short enough to read."""
    symbols, language = reachable(result), _Sql()
    size: dict[int, int] = {}
    for symbol in symbols:
        counts = zip(symbol.operands, language.repeats(symbol), strict=True)
        size[symbol.order] = 1 + sum(size[operand.order] * count for operand, count in counts)
    untransformed = result.label == "fitted"
    plain = untransformed and all(symbol.operation != "piecewise" for symbol in symbols)
    return plain and size[result.order] <= _MOST_GROWTH * len(symbols)


def _in_stages(language: _Sql, symbol: Symbol) -> str:
    """A subquery on each row, so that no step shows among the query's columns."""
    language.steps = []
    result, tables, before = language.write(symbol), [], ""
    for stage, group in groupby(sorted(language.steps, key=_stage), _stage):
        columns = [f'{step.code.laid_out(_MARGIN)} AS "{step.name}"' for step in group]
        listed = indent("\n" + ",\n".join(["*"] * bool(before) + columns), _MARGIN)
        select = indent(f"\nSELECT{listed}{before}", _MARGIN)
        # Without MATERIALIZED, SQLite pastes each step into all its uses.
        tables.append(f"step_{stage + 1} AS MATERIALIZED ({select}\n)")
        before = f"\nFROM step_{stage + 1}"
    opening = "\nWITH " + ", ".join(tables) if tables else ""
    return "(" + indent(f"{opening}\nSELECT {result.laid_out(_MARGIN)}{before}", _MARGIN) + "\n)"


def _stage(step: Statement) -> int:
    return step.code.stage
