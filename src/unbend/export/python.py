"""A model as a Python module that needs only the standard library."""

import keyword
from typing import Any

from unbend.export.program import (
    ARITHMETIC,
    ATOM,
    BOTH,
    COMPARISON,
    CONDITIONAL,
    EITHER,
    SIGNS,
    SUM,
    Code,
    Language,
    Template,
    calls,
    helpers_for,
    indent,
    listing,
)
from unbend.export.symbols import Symbol
from unbend.export.trace import FLAG, FLAG_USAGE, introduction, trace, unseen_flag
from unbend.model.model import Model
from unbend.tables.names import PADDING
from unbend.tables.table import ColumnReading

_MARGIN = "    "
_MODULES = ("datetime", "math", "unicodedata")
_OF_MATH = ("exp", "expm1", "log", "log1p", "log2", "log10", "sqrt", "sinh", "sin", "cos", "floor")

# Where `math` would raise an error, these give NaN or infinity, as NumPy does.
_HELPERS = {
    "number": """def number(cell):
    return nan if text(cell).strip() in ("", "NA") else float(cell)""",
    "days": """def days(cell, utc):
    if text(cell).strip() in ("", "NA"):
        return nan
    moment = datetime.datetime.fromisoformat(text(cell).strip())
    moment = moment.replace(tzinfo=None) - (utc and moment.utcoffset() or datetime.timedelta())
    return (moment - datetime.datetime(1970, 1, 1)) / datetime.timedelta(days=1)""",
    "text": """def text(cell):
    if cell is None or str(cell) == "<NA>" or cell != cell:
        return ""
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)""",
    "column": """def column(row, *names):
    def fold(name):
        return "".join(unicodedata.normalize("NFD", str(name)).casefold().split())

    found = [name for name in names if name in row][:1]
    found = found or [name for name in row.keys() if fold(name) == fold(names[-1])]
    if len(found) != 1:
        raise KeyError(names[-1])
    return row[found[0]]""",
    "trim": f"""def trim(word):
    return word.strip({PADDING!a})""",
    "swap": """def swap(word, pairs):
    for old, new in pairs:
        word = word.replace(old, new)
    return word""",
    "unpoint": """def unpoint(word):
    return word.rstrip("0").rstrip(".") if word.rstrip("0").endswith(".") else word""",
    "unzero": """def unzero(word):
    return word.lstrip("0") or "0" if word.isascii() and word.isdigit() else word""",
    "look_up": """def look_up(key, levels, unseen, missing):
    return missing if key == "" or key != key else levels.get(key, unseen)""",
    "fill": """def fill(x, value):
    return x if math.isfinite(x) else value""",
    "hold": """def hold(x, low, high):
    return low if x < low else high if x > high else x""",
    "piecewise": """def piecewise(x, breaks, pieces):
    return nan if x != x else pieces[sum(x >= start for start in breaks)]""",
    "divide": """def divide(a, b):
    return a / b if b else a * math.copysign(inf, b)""",
    "power": """def power(x, exponent):
    try:
        return math.pow(x, exponent)
    except (ValueError, OverflowError):
        if x < 0 and exponent % 1:
            return nan
        return -inf if x < 0 and exponent % 2 else inf""",
    "safely": """def safely(function, x):
    try:
        return float(function(x))
    except OverflowError:
        return math.copysign(inf, x)
    except ValueError:  # A logarithm is -inf at the edge of its domain.
        return -inf if x == (-1 if function is math.log1p else 0) else nan""",
}


class _Python(Language):
    nan, infinity = "nan", "inf"
    reserved = frozenset(
        [*keyword.kwlist, *_HELPERS, *_MODULES, "nan", "inf", "row", "abs", "min", "max"]
    )
    templates = (
        ARITHMETIC
        | {name: (f"{{0:4}} {sign} {{1:4}}", COMPARISON) for name, sign in SIGNS.items()}
        | {name: (f"safely(math.{name}, {{0}})", ATOM) for name in _OF_MATH}
        | calls(absolute="abs", arcsinh="math.asinh", isnan="math.isnan", isfinite="math.isfinite")
        | calls(arcsin="math.asin", arctan="math.atan")
        | calls(number="number", text="text")
        | calls(trim="trim", unpoint="unpoint", unzero="unzero")
        | {
            "date": ("days({0}, utc={detail})", ATOM),
            "lower": ("{0}.lower()", ATOM),
            "swap": ("swap({0}, [{detail}])", ATOM),
            "among": ("{0:4} in {{{detail}}}", COMPARISON),
            "marked": ('" " + {0:5}', SUM),
            "blank_if": ('"" if {0:1} else {1}', CONDITIONAL),
            "logical_and": ("{0:2} and {1:2}", BOTH),
            "logical_or": ("{0:1} or {1:1}", EITHER),
            "logical_not": ("not {0:3}", BOTH),
            "where": ("{1:1} if {0:1} else {2}", CONDITIONAL),
            "power": ("power({0}, {1})", ATOM),
            "fill": ("fill({0}, {1})", ATOM),
            "clip": ("hold({0}, {1}, {2})", ATOM),
            "minimum": ("min({0}, {1}) if {1:4} == {1:4} else nan", CONDITIONAL),
            "maximum": ("max({0}, {1}) if {1:4} == {1:4} else nan", CONDITIONAL),
        }
    )

    def __init__(self) -> None:
        super().__init__()
        self.tables: list[str] = []

    def template(self, symbol: Symbol) -> Template:
        last = symbol.operands[-1].value
        if symbol.operation == "divide" and not last:
            return "divide({0}, {1})", ATOM
        if symbol.operation in ("minimum", "maximum") and last is not None:
            return symbol.operation[:3] + "({0}, {1})", ATOM
        return super().template(symbol)

    def cell(self, column: ColumnReading) -> str:
        return f"column(row, {', '.join(map(repr, filter(None, [column.heading, column.name])))})"

    def detail(self, symbol: Symbol) -> Any:
        listed = isinstance(symbol.detail, tuple)
        return listing(map(ascii, symbol.detail), _MARGIN) if listed else symbol.detail

    def lookup(self, symbol: Symbol, key: Code) -> Code:
        levels = symbol.detail
        values = map(self.number, levels.values)
        pairs = (f"{k!r}: {value}" for k, value in zip(levels.keys, values, strict=True))
        table = self.name(f"{levels.subject or 'x'} levels".upper())
        self.tables.append(f"{table} = {{{listing(pairs, _MARGIN)}}}")
        others = f"unseen={self.number(levels.unseen)}, missing={self.number(levels.missing)}"
        return Code(f"look_up({key}, {table}, {others})")

    def piecewise(self, breaks: list[str], x: Code, branches: list[Code]) -> Code:
        lists = (f"[{listing(items, _MARGIN)}]" for items in (breaks, map(format, branches)))
        return Code(f"piecewise({x}, {', '.join(lists)})")


def python_module(model: Model) -> str:
    language = _Python()
    functions = [_function("predict", prediction := trace(model), language)]
    if (flag := unseen_flag(prediction)) is not None:
        functions.append(f"# {FLAG_USAGE}\n{_function(FLAG, flag, language)}")
    helpers = helpers_for("".join(functions), _HELPERS)
    used = [name for name in _MODULES if f"{name}." in "".join([*functions, *helpers])]
    imports = "".join(f"import {name}\n" for name in used)
    top = [
        '"""predict(row) takes a dict of cells, and gives nan where it cannot predict."""',
        # Python reads an encoding from a comment on the first two lines, so those are ours.
        "\n".join(f"# {line}" for line in introduction(model)),
        f"{imports}from math import inf, nan",
        *language.tables,
    ]
    return "\n\n\n".join(["\n\n".join(top), *functions, *helpers]) + "\n"


def _function(name: str, result: Symbol, language: _Python) -> str:
    language.steps = []
    code = language.write(result)
    lines = [f"{step.name} = {step.code.laid_out(_MARGIN)}" for step in language.steps]
    body = "\n".join([*lines, f"return {code.laid_out(_MARGIN)}"])
    return f"def {name}(row):\n{_MARGIN}{indent(body, _MARGIN)}"
