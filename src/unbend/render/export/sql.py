"""A model as one SELECT that runs unchanged on SQLite and DuckDB.

NULL stands for NaN. DuckDB stops at the logarithm of 0, so such arguments are made NULL first.
"""

import math
import re
from itertools import groupby
from typing import Any

import numpy as np

from unbend.errors import UnbendError
from unbend.model.model import Model
from unbend.render.export.program import (
    ARITHMETIC,
    ATOM,
    BOTH,
    COMPARISON,
    EITHER,
    MOST_HEIGHT,
    MOST_NESTING,
    PRODUCT,
    SIGNS,
    Code,
    Language,
    Step,
    Template,
    calls,
    indent,
    reachable,
)
from unbend.render.export.symbols import Symbol
from unbend.render.export.trace import introduction, trace

_MARGIN = "  "
_MOST_GROWTH = 2  # How much longer the query may get by repeating itself, in place of steps.
_KEPT_BREAK = "\0"  # Stands for a line break inside quotes, which must not be indented.
_POSITIVE = "CASE WHEN {0:4} > 0 THEN {0} END"
# SQLite would cast an empty or stray text to 0, and DuckDB can hold NaN.
_IS_NUMBER = "{0} BETWEEN CAST(-1e308 AS DOUBLE) AND CAST(1e308 AS DOUBLE)"
_FINITE = "NULLIF(NULLIF({0}, 9e999), -9e999)"


class _Sql(Language):
    nan, infinity = "NULL", "9e999"
    templates = (
        ARITHMETIC
        | {name: (f"{{0:4}} {sign} {{1:4}}", COMPARISON) for name, sign in SIGNS.items()}
        | calls(absolute="ABS", exp="EXP", sinh="SINH", arcsinh="ASINH", lower="LOWER")
        | calls(sin="SIN", cos="COS", arcsin="ASIN", arctan="ATAN", floor="FLOOR")
        | {
            "equal": ("{0:4} = {1:4}", COMPARISON),
            "isnan": ("{0:7} IS NULL", BOTH),
            "isfinite": ("COALESCE(ABS({0}) < 9e999, FALSE)", ATOM),
            "logical_and": ("{0:2} AND {1:2}", BOTH),
            "logical_or": ("{0:1} OR {1:1}", EITHER),
            "logical_not": ("NOT COALESCE({0}, FALSE)", BOTH),
            "where": ("CASE WHEN {0} THEN {1} ELSE {2} END", ATOM),
            "clip": ("CASE WHEN {0:4} < {1} THEN {1} WHEN {0:4} > {2} THEN {2} ELSE {0} END", ATOM),
            "minimum": ("CASE WHEN {0:4} < {1:4} THEN {0} WHEN {0:4} >= {1:4} THEN {1} END", ATOM),
            "maximum": ("CASE WHEN {0:4} > {1:4} THEN {0} WHEN {0:4} <= {1:4} THEN {1} END", ATOM),
            "log": (f"LN({_POSITIVE})", ATOM),
            "log2": (f"LOG2({_POSITIVE})", ATOM),
            "log10": (f"LOG10({_POSITIVE})", ATOM),
            "sqrt": ("SQRT(CASE WHEN {0:4} >= 0 THEN {0} END)", ATOM),
            "log1p": (
                "CASE WHEN ABS({0}) < 1e-5 THEN {0:5} * (1 - {0:5} * (0.5 - {0:5} / 3))"
                " ELSE LN(CASE WHEN {0:4} > -1 THEN 1 + {0:5} END) END",
                ATOM,
            ),
            "expm1": (
                "CASE WHEN ABS({0}) < 1 THEN 2 * SINH({0:5} / 2) * EXP({0:5} / 2)"
                " ELSE EXP({0}) - 1 END",
                ATOM,
            ),
            "number": (f"CASE WHEN {_IS_NUMBER} THEN CAST({{0}} AS DOUBLE) END", ATOM),
            "text": ("TRIM(COALESCE(CAST({0} AS VARCHAR), ''))", ATOM),
            "stray": ("CAST({0} IS NULL AND LOWER({1}) NOT IN ('', 'na', 'nan') AS INTEGER)", ATOM),
            "iso": ("CASE WHEN {0} LIKE '____-__-__%' THEN RTRIM({0}, 'Z') END", ATOM),
            "digits": ("CAST('0' || SUBSTR({0}, {detail[0]}, {detail[1]}) AS DOUBLE)", ATOM),
        }
    )

    def template(self, symbol: Symbol) -> Template:
        first, last = symbol.operands[0], symbol.operands[-1].value
        match symbol.operation:
            case "divide" if not last:
                return "{0:5} / NULLIF({1}, 0)", PRODUCT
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

    def cell(self, column: str) -> str:
        # With no table before it, SQLite would take a misspelt name for text.
        return "t." + _quoted(column, '"')

    def lookup(self, symbol: Symbol, key: Code) -> Code:
        levels, reading = symbol.detail, symbol.operands[0].operation
        pairs = list(zip(levels.keys, levels.values, strict=True))
        if reading in ("text", "lower"):
            pairs = [("", levels.missing), *pairs, *_other_spellings(dict(pairs))]
            subject, keys = key.text, [_level(k, reading == "lower") for k, _ in pairs]
        else:
            pairs = [(math.inf, levels.missing), *pairs]
            subject, keys = f"COALESCE({key}, 9e999)", [self.number(k) for k, _ in pairs]
        whens = [f"WHEN {k} THEN {self.number(v)}" for k, (_, v) in zip(keys, pairs, strict=True)]
        return _case(f"CASE {subject}", [*whens, f"ELSE {self.number(levels.unseen)}"])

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


def _other_spellings(value_of: dict[str, float]) -> list[tuple[str, float]]:
    """A database may keep a code such as 7 as 7.0."""
    others = {f"{k}.0": v for k, v in value_of.items() if re.fullmatch(r"-?[1-9][0-9]*|0", k)}
    return [pair for pair in others.items() if pair[0] not in value_of]


def _level(level: str, lower: bool) -> str:
    if lower and not level.isascii():  # Engines differ in which letters they can lower.
        return "LOWER(" + _quoted(level, "'") + ")"
    return _quoted(level.lower() if lower else level, "'")


def _quoted(text: str, mark: str) -> str:
    if _KEPT_BREAK in text:
        raise UnbendError(f"SQL cannot hold the NUL character in {text!r}; export to python or r.")
    return mark + text.replace(mark, mark * 2).replace("\n", _KEPT_BREAK) + mark


def _read_date(cell: Symbol) -> Any:
    """From ISO text, since the two engines share no date function."""
    graph = cell.graph
    text = graph.make("iso", graph.make("text", cell))
    places = (1, 4), (6, 2), (9, 2), (12, 2), (15, 2), (18, 9)
    fields: list[Any] = [graph.make("digits", text, detail=place) for place in places]
    year, month, day, hour, minute, second = fields
    early = np.where(month < 3, 1, 0)  # Years are counted from March, so a leap day comes last.
    year, month = year - early, month + 12 * early - 3
    leaps = np.floor(year / 4) - np.floor(year / 100) + np.floor(year / 400)
    whole = 365 * year + leaps + np.floor((153 * month + 2) / 5) + day - 719469
    return (whole * 86400 + hour * 3600 + minute * 60 + second) / 86400


def sql_query(model: Model, table: str) -> str:
    if not all(parts := table.split(".")):
        raise UnbendError(f'--table is "{table}"; give a name, such as sales or shop.sales.')
    prediction, language = trace(model, _read_date, can_stop=False), _Sql()
    source = "FROM " + ".".join(_quoted(part, '"') for part in parts) + " AS t"
    result = language.write(prediction, in_steps=False) if _is_small(prediction) else None
    if result and result.nesting < 2 * MOST_NESTING and result.height < MOST_HEIGHT:
        value = result.laid_out(_MARGIN)
    else:
        last = language.write(prediction)
        value = _in_stages(language.steps, last)
        source += "\nORDER BY ROW_NUMBER() OVER ()"  # Or DuckDB may shuffle the rows.
    usage = "The prediction is NULL where there is none. SQLite needs its math functions."
    comment = "".join(f"-- {line}\n" for line in (*introduction(model), usage))
    query = f"SELECT t.*, {value} AS prediction\n{source};\n"
    return comment + query.replace(_KEPT_BREAK, "\n")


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


def _in_stages(steps: list[Step], result: Code) -> str:
    """A subquery on each row, so that no step shows among the query's columns."""
    tables, before = [], ""
    for stage, group in groupby(sorted(steps, key=_stage), _stage):
        columns = [f'{step.code.laid_out(_MARGIN)} AS "{step.name}"' for step in group]
        listed = indent("\n" + ",\n".join(["*"] * bool(before) + columns), _MARGIN)
        select = indent(f"\nSELECT{listed}{before}", _MARGIN)
        # Without MATERIALIZED, SQLite pastes each step into all its uses.
        tables.append(f"step_{stage + 1} AS MATERIALIZED ({select}\n)")
        before = f"\nFROM step_{stage + 1}"
    opening = "\nWITH " + ", ".join(tables) if tables else ""
    return "(" + indent(f"{opening}\nSELECT {result.laid_out(_MARGIN)}{before}", _MARGIN) + "\n)"


def _stage(step: Step) -> int:
    return step.code.stage
