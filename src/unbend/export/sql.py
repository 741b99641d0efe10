"""A model as one SELECT that runs unchanged on SQLite, DuckDB and PostgreSQL.

NULL stands for NaN. Two of them stop at the logarithm of 0, so such arguments are made NULL first.
"""

import json
import math
from collections import Counter, defaultdict
from collections.abc import Sequence

from unbend.errors import UnbendError
from unbend.export.program import (
    BOTH,
    COMPARISON,
    EITHER,
    MOST_CHARACTERS,
    MOST_HEIGHT,
    MOST_NESTING,
    OPERATORS,
    PRODUCT,
    SUM,
    Code,
    Language,
    indent,
    listing,
)
from unbend.export.sql_dates import read_iso_date
from unbend.export.symbols import Levels, Symbol
from unbend.export.trace import FLAG, FLAG_USAGE, introduction, trace, unseen_flag
from unbend.model.model import Model
from unbend.tables.names import PADDING
from unbend.tables.table import ColumnReading

_MARGIN = Language.margin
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
_USAGE = (
    "It runs on PostgreSQL 12, DuckDB, and SQLite 3.38 with its math functions, or later ones.",
    "The prediction is NULL where there is none.",
)
# PostgreSQL compiles a query that it expects to be costly, which can take ten times as long as
# running it, and the other engines would refuse SET jit = off. So the steps follow a branch that
# has no rows, but from which PostgreSQL expects thousands, and LIMIT 1 then makes them look cheap.
_TEN = f"unbend_ten(k) AS MATERIALIZED (VALUES {', '.join(f'({k})' for k in range(10))})"
_NO_ROWS = """-- This branch has no rows. It keeps PostgreSQL's slow JIT compiler from starting.
SELECT NULL FROM unbend_ten a, unbend_ten b, unbend_ten c, unbend_ten d WHERE (SELECT FALSE)"""


def _string(text: str) -> str:
    """JSON is the one way to escape a tab, say, that the engines share."""
    if text.isprintable() or _KEPT_BREAK in text:
        return _quoted(text, "'")
    return "(JSON(" + _quoted(json.dumps([text]), "'") + ") ->> 0)"


def _quoted(text: str, mark: str) -> str:
    if _KEPT_BREAK in text:
        raise UnbendError(f"SQL cannot hold the NUL character in {text!r}; export to python or r.")
    return mark + text.replace(mark, mark * 2).replace("\n", _KEPT_BREAK) + mark


_FUNCTIONS = {
    "absolute": "ABS({0})",
    "floor": "FLOOR({0})",
    "sin": "SIN({0})",
    "cos": "COS({0})",
    "sinh": "SINH({0})",
    "arcsin": "ASIN({0})",
    "arctan": "ATAN({0})",
    "arcsinh": "ASINH({0})",
    "exp": _EXP,
    "expm1": "CASE WHEN ABS({0}) < 1 THEN 2 * SINH({0:5} / 2) * EXP({0:5} / 2)"
    f" ELSE {_EXP} - 1 END",
    "log": f"LN({_POSITIVE})",
    "log10": f"LOG10({_POSITIVE})",
    "log1p": "CASE WHEN ABS({0}) < 1e-5 THEN {0:5} * (1 - {0:5} * (0.5 - {0:5} / 3))"
    " ELSE LN(CASE WHEN {0:4} > -1 THEN 1 + {0:5} END) END",
    "sqrt": "SQRT(CASE WHEN {0:4} >= 0 THEN {0} END)",
    "power": "POWER({0}, {1})",
    "negative power": "POWER(NULLIF({0}, 0), {1})",
    "root": "POWER(CASE WHEN {0:4} >= 0 THEN {0} END, {1})",
    "negative root": f"POWER({_POSITIVE}, {{1}})",
    "unknown power": "POWER(CASE WHEN {0:4} > 0 OR {1:4} = FLOOR({1}) AND {0:4} < 0"
    " OR {0:4} = 0 AND {1:4} >= 0 THEN {0} END, {1})",
    "isfinite": f"COALESCE(ABS({{0}}) < {_HUGE}, FALSE)",
    "where": "CASE WHEN {0} THEN {1} ELSE {2} END",
    "clip": "CASE WHEN {0:4} < {1} THEN {1} WHEN {0:4} > {2} THEN {2} ELSE {0} END",
    "minimum": "CASE WHEN {0:4} < {1:4} THEN {0} WHEN {0:4} >= {1:4} THEN {1} END",
    "maximum": "CASE WHEN {0:4} > {1:4} THEN {0} WHEN {0:4} <= {1:4} THEN {1} END",
    "fill": f"COALESCE({_FINITE}, {{1}})",
    "fill, never infinite": "COALESCE({0}, {1})",
    "fill with NaN": _FINITE,
    "fill with NaN, never infinite": "{0}",
    "number": f"CASE WHEN {_IS_NUMBER} THEN CAST({{0}} AS FLOAT8) END",
    "lower": "LOWER({0})",
    "swap": "REPLACE({0}, {1}, {2})",
    "text": "COALESCE(CAST({0} AS VARCHAR), '')",
    "trim": f"TRIM({{0}}, {_string(PADDING)})",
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
    nan = "NULL"
    infinity = _HUGE
    reserved = ("t",)  # DuckDB would take t.x for a field of such a step.
    string = staticmethod(_string)
    functions = _FUNCTIONS
    operators = OPERATORS | {
        "equal": ("{0:4} = {1:4}", COMPARISON),
        "among": ("{0:4} IN ({1})", COMPARISON),
        "isnan": ("{0:7} IS NULL", BOTH),
        "logical_and": ("{0:2} AND {1:2}", BOTH),
        "logical_or": ("{0:1} OR {1:1}", EITHER),
        "logical_not": ("NOT COALESCE({0}, FALSE)", BOTH),
        "divide, perhaps by 0": ("{0:5} / NULLIF({1}, 0)", PRODUCT),
        "log2": (f"LN({_POSITIVE}) / LN(CAST(2 AS FLOAT8))", PRODUCT),
        "marked": ("' ' || {0}", SUM),
    }

    def number(self, value: float) -> str:
        """With an exponent: without one, DuckDB reads a decimal and SQLite may read an integer."""
        text = super().number(value)
        return text if "e" in text or math.isnan(value) else f"{text}e0"

    def define(self, label: str, code: Code) -> str:
        return f'"{super().define(label, code)}"'

    def repeats(self, symbol: Symbol) -> list[int]:
        if symbol.operation == "lookup":  # DuckDB works out the key again for each WHEN.
            return [1 + len(symbol.detail.keys) // 10]
        return super().repeats(symbol)

    def cell(self, column: ColumnReading) -> str:
        # With no table before it, SQLite would take a misspelt name for text.
        return "t." + _quoted(column.heading or column.name, '"')

    def lookup(self, levels: Levels, key: Code) -> str:
        subject = key.text if levels.of_text else f"COALESCE({key}, {_HUGE})"
        empty = "" if levels.of_text else math.inf
        pairs = [
            (self.literal(k), self.number(v)) for k, v in [(empty, levels.missing), *levels.items()]
        ]
        unseen = self.number(levels.unseen)
        if len(pairs) <= _MOST_WHENS:
            whens = [f"WHEN {k} THEN {value}" for k, value in pairs]
            return _case(f"CASE {subject}", *whens, f"ELSE {unseen}")
        table = f"unbend_levels_{len(self.tables) + 1}"
        # A row with no value must differ from no row.
        rows = [f"({k}, {_HUGE if value == self.nan else value})" for k, value in pairs]
        parts = (rows[at : at + _MOST_VALUES] for at in range(0, len(rows), _MOST_VALUES))
        lists = (f"SELECT * FROM (VALUES{listing(part, _MARGIN)}) AS part" for part in parts)
        self.tables.append(f"{table}(_key, _value) AS MATERIALIZED ({' UNION ALL '.join(lists)})")
        found = f"(SELECT _value FROM {table} WHERE _key = {subject})"
        return f"NULLIF(COALESCE({found}, {unseen}), {_HUGE})"

    def piecewise(self, breaks: Sequence[float], x: Code, branches: list[Code]) -> str:
        tests = [*(f"< {self.number(end)}" for end in breaks), f">= {self.number(breaks[-1])}"]
        whens = zip(tests, branches, strict=True)
        return _case("CASE", *(f"WHEN {x:4} {test} THEN {branch}" for test, branch in whens))

    def in_one(self, result: Symbol) -> str | None:
        """One expression, which databases work out faster than steps, if it stays short."""
        if result.label != "fitted":  # Then the whole sum would be repeated.
            return None
        code = self.write(result, in_steps=False)
        shallow = code.nesting < 2 * MOST_NESTING and code.height < MOST_HEIGHT
        if shallow and len(code.text) <= MOST_CHARACTERS:
            return code.laid_out(_MARGIN)
        self.tables.clear()
        return None

    def in_stages(self, result: Symbol) -> str:
        """A subquery on each row, so that no step shows among the query's columns."""
        self.forget_steps()
        value = self.write(result).laid_out(_MARGIN)
        stages = defaultdict(list)
        for name, code in self.steps:
            stages[code.stage + 1].append(f'{code.laid_out(_MARGIN)} AS "{name}"')
        tables = []
        before = ""
        for stage, columns in sorted(stages.items()):
            listed = indent("\n" + ",\n".join(["*", *columns] if before else columns), _MARGIN)
            select = indent(f"\nSELECT{listed}{before}", _MARGIN)
            # Without MATERIALIZED, SQLite pastes each step into all its uses.
            tables.append(f"step_{stage} AS MATERIALIZED ({select}\n)")
            before = f"\nFROM step_{stage}"
        opening = "\nWITH " + ", ".join(tables) if tables else ""
        steps = _subquery(f"{opening}\nSELECT {value}{before}")
        return _subquery(f"\n{_NO_ROWS}\nUNION ALL SELECT * FROM {steps} AS steps LIMIT 1")


def _subquery(lines: str) -> str:
    return indent(f"({lines}", _MARGIN) + "\n)"


def _case(*lines: str) -> str:
    return indent("\n".join(lines), _MARGIN) + "\nEND"


def sql_query(model: Model, table: str) -> str:
    if not all(parts := table.split(".")):
        raise UnbendError(f'--table is "{table}"; give a name, such as sales or shop.sales.')
    _refuse_twins(model)
    language = _Sql()
    prediction, chances = trace(model, read_iso_date, can_stop=False)
    source = "FROM " + ".".join(_quoted(part, '"') for part in parts) + " AS t"
    short = language.in_one(prediction)
    value = short or language.in_stages(prediction)
    for name, chance in reversed(chances.items()):
        column = _quoted(name, '"')
        value = f"{language.in_stages(chance)} AS {column}, {value}"
    usage = list(_USAGE)
    if (flag := unseen_flag(prediction)) is not None:
        value = f"{language.in_stages(flag)} AS {FLAG}, {value}"
        usage.append(FLAG_USAGE)
    if short is None or flag is not None:
        source += "\nORDER BY ROW_NUMBER() OVER ()"  # Or DuckDB may shuffle the rows.
        language.tables.append(_TEN)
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
