"""A model as a Python module that needs only the standard library."""

import keyword

from unbend.export.program import (
    BOTH,
    COMPARISON,
    CONDITIONAL,
    EITHER,
    OPERATORS,
    SUM,
    Code,
    indent,
    listing,
)
from unbend.export.script import HELPER_CALLS, SAME_NAME, Script
from unbend.export.symbols import Levels, Symbol
from unbend.export.trace import FLAG, FLAG_USAGE, introduction, trace, unseen_flag
from unbend.model.model import Model
from unbend.tables.names import PADDING

_MODULES = ("datetime", "math", "unicodedata")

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


class _Python(Script):
    nan = "nan"
    infinity = "inf"
    margin = "    "
    helpers = _HELPERS
    reserved = (*keyword.kwlist, *_HELPERS, *_MODULES, "nan", "inf", "row", "abs", "min", "max")
    functions = HELPER_CALLS | {
        **{name: f"safely(math.{name}, {{0}})" for name in SAME_NAME},
        "absolute": "abs({0})",
        "arcsinh": "math.asinh({0})",
        "arcsin": "math.asin({0})",
        "arctan": "math.atan({0})",
        "isnan": "math.isnan({0})",
        "isfinite": "math.isfinite({0})",
        "divide, perhaps by 0": "divide({0}, {1})",
        "power": "power({0}, {1})",
        "clip": "hold({0}, {1}, {2})",
        "minimum": "min({0}, {1})",
        "maximum": "max({0}, {1})",
        "date": "days({0}, utc=False)",
        "date in UTC": "days({0}, utc=True)",
        "lower": "{0}.lower()",
        "swap": "{0}.replace({1}, {2})",
        "unpoint": "unpoint({0})",
        "unzero": "unzero({0})",
        "cell": "column(row, {0})",
        "piecewise": "piecewise({0}, [{1}], [{2}])",
        "step": "{0} = {1}",
        "result": "return {0}",
        "item": "{0}: {1}",
        "results": "return {{{0}}}",
    }
    operators = OPERATORS | {
        "among": ("{0:4} in {{{1}}}", COMPARISON),
        "marked": ('" " + {0:5}', SUM),
        "blank_if": ('"" if {0:1} else {1}', CONDITIONAL),
        "logical_and": ("{0:2} and {1:2}", BOTH),
        "logical_or": ("{0:1} or {1:1}", EITHER),
        "logical_not": ("not {0:3}", BOTH),
        "where": ("{1:1} if {0:1} else {2}", CONDITIONAL),
        "minimum of unknowns": ("min({0}, {1}) if {1:4} == {1:4} else nan", CONDITIONAL),
        "maximum of unknowns": ("max({0}, {1}) if {1:4} == {1:4} else nan", CONDITIONAL),
    }

    def string(self, text: str) -> str:
        return repr(text)

    def lookup(self, levels: Levels, key: Code) -> str:
        pairs = (f"{level!r}: {self.number(value)}" for level, value in levels.items())
        table = self.name(f"{levels.subject or 'x'} levels".upper())
        self.tables.append(f"{table} = {{{listing(pairs, self.margin)}}}")
        unseen, missing = map(self.number, levels.others)
        return f"look_up({key}, {table}, unseen={unseen}, missing={missing})"

    def function(self, name: str, result: Symbol | dict[str, Symbol]) -> str:
        return indent(f"def {name}(row):\n{self.body(result)}", self.margin)


def python_module(model: Model) -> str:
    language = _Python()
    prediction, chances = trace(model)
    functions = [language.function("predict", prediction)]
    if chances:
        functions.append(language.function("chances", chances))
    if (flag := unseen_flag(prediction)) is not None:
        functions.append(f"# {FLAG_USAGE}\n{language.function(FLAG, flag)}")
    functions += language.helpers_for("".join(functions))
    code = "\n\n\n".join(functions)
    imports = "".join(f"import {name}\n" for name in _MODULES if f"{name}." in code)
    top = [
        '"""predict(row) takes a dict of cells, and gives nan where it cannot predict."""',
        # Python reads an encoding from a comment on the first two lines, so those are ours.
        "\n".join(f"# {line}" for line in introduction(model)),
        f"{imports}from math import inf, nan",
        *language.tables,
    ]
    return "\n\n".join(top) + f"\n\n\n{code}\n"
