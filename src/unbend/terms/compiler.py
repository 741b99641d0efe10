"""From written terms to what computes them: expressions, factors and fixed values.

Run these through `learning.learn`, since a term such as scale(x) needs the rows.
"""

import math
import re
from collections.abc import Collection
from typing import Any

from msgspec.structs import replace

from unbend.errors import UnbendError
from unbend.tables.names import TRUTHS, same_answers
from unbend.terms.arguments import Function, Result, Vector, convert
from unbend.terms.dates import days_of
from unbend.terms.expressions import (
    COMPARISONS,
    NO_ROWS,
    OPERATORS,
    Apply,
    Arithmetic,
    Choose,
    Column,
    Constant,
    Expression,
    InLevels,
    LevelValue,
)
from unbend.terms.factors import Uncounted, from_numbers, level_name, no_such_level
from unbend.terms.learning import MOST_COUNTED, Values, levels_of
from unbend.terms.syntax import CONSTANTS, SIGNS, TRUTH_CONSTANTS, Syntax
from unbend.terms.transforms import AnyTransform
from unbend.terms.variables import Basis

_EQUALITIES = (("==",), ("!=",), ("%in%",))
_PREFIXES = {"-": ("*", -1.0), "!": ("==", 0.0)}  # As arithmetic with a number.
_NUMERAL = re.compile(r"-?[0-9]+(\.[0-9]+)?")


def gives(node: Syntax) -> Result | None:
    """What kind of thing a call makes. None if this is no call."""
    if node.function is None:
        return None
    labels = str(dict(node.keywords).get("labels"))
    if node.function == "cut" and CONSTANTS.get(labels) == 0:  # FALSE asks for numbers.
        return "number"
    return _declared(node).gives


def is_logical(node: Syntax) -> bool:
    node = node.unwrapped
    match node.kind, node.value:
        case "chain", _:
            return node.words[-1] in (*COMPARISONS, *SIGNS, "%in%")
        case "constant" | "prefix", word:
            return word in ("!", *TRUTH_CONSTANTS)
    return gives(node) == "test"


def is_factor(node: Syntax) -> bool:
    node = node.unwrapped
    named = node.kind == "category" or gives(node) == "factor"
    return named or _chooses_text(node) or is_logical(node)


def compile_call(call: Syntax) -> Any:
    """Compile each argument as the function's signature asks, and give them to it."""
    function = _declared(call)
    arguments: dict[str, Any] = {"call": call} if "call" in function.parameters else {}
    for name, part in function.match(call).items():
        parameter = function.parameters[name]
        wanted = parameter.annotation
        if wanted in (Syntax, Syntax | None):
            value: Any = part
        elif wanted is Uncounted:
            value = compile_factor(part, call.label)
        elif wanted in (Expression, Any, Values, parameter.empty):
            value = x = compile_expression(part)
            if wanted is Values:
                if not x.columns:
                    raise UnbendError(f"{call.short} needs a column to learn from.")
                value = Values(part.label, x)
        else:
            value = convert(compile_vector(part), wanted, f"In {call.short}, {name}")
        arguments[name] = value
    made = function.build(**arguments)
    if function.gives == "basis":
        return Basis(call.label, x, made)
    return Apply(x, made) if isinstance(made, AnyTransform) else made


def compile_term(node: Syntax) -> Expression:
    """Like `compile_expression`, for something that must differ from row to row."""
    expression = compile_expression(node)
    if isinstance(expression, Constant):
        raise no_column(node.short)
    return expression


def compile_expression(node: Syntax) -> Expression:
    made: Expression
    match node.kind, gives(node) or node.value:
        case "column" | "date", name:
            return Column(name)
        case "category", name:
            return _truths(name)
        case "constant", name:
            return Constant(CONSTANTS[name])
        case ("group", _) | ("prefix", "+"):
            return compile_expression(node.parts[0])
        case "number", _:
            made = Constant(node.value)
        case "prefix", sign:
            word, number = _PREFIXES[sign]
            made = Arithmetic.of(word, compile_expression(*node.parts), Constant(number))
        case "chain", _:
            made = _chain(node)
        case "call", "number" | "test":
            made = compile_call(node)
        case "call", "statistic":
            made = Constant(convert(compile_call(node), float, node.short))
        case "call", "factor" | "basis":
            raise UnbendError(f"{node.short} makes several columns, and one number is needed here.")
        case _:
            raise UnbendError(f"{node.short} stands where a number or a column is needed.")
    return _folded(made, node)


def compile_vector(node: Syntax) -> Vector:
    """The value of an argument that is the same for every row, such as c(0, median(x), Inf)."""
    match node.kind:
        case "text":
            return [node.value]
        case "constant" if node.value in TRUTH_CONSTANTS:
            return [bool(CONSTANTS[node.value])]
        case "call" if gives(node) in ("statistic", "vector"):
            return compile_call(node)
        case "group" if not node.written:
            return compile_vector(*node.parts)
        case "chain" if node.words == (":",):
            return compile_call(Syntax("call", "seq", node.parts, ("", ""), node.label))
        case "chain" if not is_logical(node) and set(node.words) <= OPERATORS.keys():
            return _vector_arithmetic(node)
    expression = compile_expression(node)
    if not isinstance(expression, Constant):
        raise UnbendError(f'The column "{node.columns[0]}" stands where a fixed value is needed.')
    return [expression.value]


def compile_factor(node: Syntax, label: str = "") -> Uncounted:
    """Numbers, dates and tests are taken as levels too."""
    label = label or node.label
    node = node.unwrapped
    if node.kind == "category":
        return Uncounted(label, node.value, node.declared, "category")
    if gives(node) == "factor":
        return replace(compile_call(node), label=label)
    if _chooses_text(node):
        source, names = compile_levels(node)
        if not source.columns:
            raise no_column(label)
        return from_numbers(label, source, names).in_text_order()
    kind = "logical" if is_logical(node) else node.kind
    return Uncounted(label, compile_term(node), (), kind)


def compile_levels(node: Syntax) -> tuple[Expression, list[str]]:
    """A level, a factor, or an `ifelse` of those: each row's level from 1, and the levels."""
    number_of: dict[str, int] = {}

    def number(name: str) -> int:
        return number_of.setdefault(name, len(number_of) + 1)

    def branch(node: Syntax) -> Expression:
        node = node.unwrapped
        if node.function == "ifelse":
            test, yes, no = _declared(node).match(node).values()
            return Choose(compile_expression(test), branch(yes), branch(no))
        if node.kind == "constant" and not is_logical(node):
            return Constant(CONSTANTS[node.value])
        if node.kind in ("text", "number", "constant"):
            name = level_name(*compile_vector(node))
            return Constant(float(number(name)))
        factor = compile_factor(node)
        names = factor.every_level()
        return factor.numbered(names, map(number, names.values()))

    return branch(node), list(number_of)


def require_levels(node: Syntax) -> None:
    """Refuse a test for a level that no row has: a misspelt one would pass, or fail, every row."""
    for test in filter(_tests_levels, node.walk()):
        column, levels = _tested_levels(test)
        known = levels_of(column)
        for level in levels if len(known) <= MOST_COUNTED else ():
            truth = isinstance(level, bool) and known.keys() <= TRUTHS.keys()
            if not truth and level_name(level) not in known:
                raise no_such_level(column, level_name(level), known)


def are_truths(levels: Collection[str]) -> bool:
    """Whether a column of text holds TRUE and FALSE, which are numbers anywhere in a formula."""
    return TRUTHS.keys() >= set(levels) and not {"0", "1"} >= set(levels)


def no_column(label: str) -> UnbendError:
    return UnbendError(f"{label} uses no column; a term needs one.")


def _declared(call: Syntax) -> Function:
    from unbend.terms.functions import declared  # Some of its functions call this compiler.

    return declared(call)


def _truths(column: str) -> Expression:
    """As in R, TRUE is 1 and FALSE is 0. No other text is a number."""
    if not are_truths(levels_of(column)):
        raise UnbendError(
            f'"{column}" holds text, and a number is needed. If it should hold numbers, give'
            f' --as "{column}=number".'
        )
    return LevelValue(column, ("FALSE", "TRUE"), (0.0, 1.0), math.nan)


def _chooses_text(node: Syntax) -> bool:
    return node.function == "ifelse" and any(
        part.kind == "text" or _chooses_text(part) for part in node.parts[1:]
    )


def _tests_levels(node: Syntax) -> bool:
    return node.words in _EQUALITIES and any(part.kind == "category" for part in node.parts)


def _tested_levels(test: Syntax) -> tuple[str, Vector]:
    column, other = test.parts if test.parts[0].kind == "category" else test.parts[::-1]
    if other.kind == "category":
        raise UnbendError(f"{test.short} compares two columns of text; name a level.")
    levels = compile_vector(other)
    if len(levels) > 1 and test.words != ("%in%",):
        raise UnbendError(f"{test.short} compares with several levels; use %in%.")
    return column.value, levels


def _has_level(test: Syntax) -> Expression:
    """1 where a column of text, or a factor, has one of the levels that the test names."""
    if not _tests_levels(test):
        factor = compile_factor(test.parts[0])
        return factor.has_level(compile_vector(test.parts[1]))
    column, levels = _tested_levels(test)
    names = list(map(level_name, levels))
    truths = [level_name(level) for level in levels if isinstance(level, bool)]
    spellings = [word for word, name in TRUTHS.items() if name in truths]
    answers = same_answers(names, levels_of(column))
    return InLevels(column, tuple(dict.fromkeys([*names, *spellings, *answers])))


def _chain(node: Syntax) -> Expression:
    first = node.parts[0]
    last = node.parts[-1]
    equality = node.words in _EQUALITIES
    if _tests_levels(node) or (equality and gives(first) == "factor"):
        found = _has_level(node)
        return Arithmetic.of("-", Constant(1.0), found) if "!=" in node.words else found
    if node.words == ("%in%",):
        x = compile_expression(first)
        numbers = convert(compile_vector(last), list[float], f"The right of {node.short}")
        if not numbers:
            raise UnbendError(f"{node.short} lists no value.")
        tests = (_folded(Arithmetic.of("==", x, Constant(number)), node) for number in numbers)
        return Arithmetic.of("|", *tests)
    words = tuple(SIGNS.get(word, word) for word in node.words)
    if unknown := [word for word in words if word not in OPERATORS]:
        raise UnbendError(f'"{unknown[0]}" is not arithmetic, in {node.short}.')
    values: list[Expression] = []
    for part in node.parts:
        if part.kind == "text" and "date" in (first.kind, last.kind):
            values.append(Constant(days_of(part.value)))
        elif part.kind == "text" and equality and _NUMERAL.fullmatch(part.value):
            values.append(Constant(float(part.value)))
        else:
            values.append(compile_expression(part))
    return Arithmetic(tuple(values), words)


def _vector_arithmetic(node: Syntax) -> Vector:
    """On one number or several, as in 0:4 / 4."""
    values = [convert(compile_vector(part), list[float], part.label) for part in node.parts]
    if len(set(map(len, values)) - {1}) > 1:
        raise UnbendError(f"{node.short} joins lists of different lengths.")
    return Arithmetic(tuple(map(Constant, values)), node.words).evaluate(NO_ROWS).tolist()


def _folded(made: Expression, node: Syntax) -> Expression:
    """A constant in place of an expression that reads no column. Only Inf and NA may be so."""
    given = [operand.value for operand in made.operands if isinstance(operand, Constant)]
    if not isinstance(made, Constant) and not 0 < len(given) == len(made.operands):
        return made
    value = float(made.evaluate(NO_ROWS))
    if not math.isfinite(value) and all(map(math.isfinite, given)):
        raise UnbendError(f"{node.short} is not a finite number.")
    return Constant(value)
