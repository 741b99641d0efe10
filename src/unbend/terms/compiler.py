"""From a written term to the expression that computes it, learning from rows where it must."""

import math
import re
from collections.abc import Callable, Generator
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any, get_args

import numpy as np

from unbend.errors import UnbendError, did_you_mean
from unbend.passes.blocks import Block
from unbend.tables.names import TRUTHS
from unbend.terms.arguments import Setting, convert, match_arguments, parameters_of
from unbend.terms.expressions import (
    COMPARISONS,
    ONE_WAY,
    OPERATORS,
    Apply,
    Arithmetic,
    Choose,
    Column,
    Constant,
    DatePart,
    Expression,
    InLevels,
    IsMissing,
    LevelValue,
    OneWay,
    Part,
    Round,
)
from unbend.terms.formula import columns_in
from unbend.terms.learning import MOST_COUNTED, Learner, Values, levels_of
from unbend.terms.names import name_number
from unbend.terms.spellings import CONSTANTS, SIGNS, TRUTH_CONSTANTS, likely_meant
from unbend.terms.statistics import STATISTICS, sequence
from unbend.terms.syntax import Syntax, shorten
from unbend.terms.transforms import FUNCTIONS

EPOCH = datetime(1970, 1, 1)
FACTOR_CALLS = ("factor", "ordered", "relevel", "C", "cut", "interaction", "as.character")
_WHOLE_TERMS = (*FACTOR_CALLS, "poly", "ns", "bs")
_CASTS = ("as.numeric", "as.integer")
_EQUALITIES = (("==",), ("!=",), ("%in%",))
_NUMERAL = re.compile(r"-?[0-9]+(\.[0-9]+)?")
_NO_ROWS = Block({}, np.zeros(0, dtype=np.int64))

# Functions whose arguments are all expressions: their names, and the node that they make.
_PLAIN: dict[str, tuple[tuple[str, ...], Callable[..., Expression]]] = {
    **dict.fromkeys(("I", "offset"), (("x",), lambda x: x)),
    **{name: (("x",), lambda x, name=name: OneWay(x, name)) for name in ONE_WAY},
    **{part: (("x",), lambda x, part=part: DatePart(x, part)) for part in get_args(Part)},
    "as.logical": (("x",), lambda x: Arithmetic((x, Constant(0.0)), ("!=",))),
    "is.na": (("x",), IsMissing),
    "ifelse": (("test", "yes", "no"), Choose),
    "pmin": (("x", "y"), lambda x, y: Arithmetic((x, y), ("pmin",))),
    "pmax": (("x", "y"), lambda x, y: Arithmetic((x, y), ("pmax",))),
    "power": (("x", "y"), lambda x, y: Arithmetic((x, y), ("^",))),
    "square": (("x",), lambda x: Arithmetic((x, Constant(2.0)), ("^",))),
}


def compile_term(node: Syntax) -> Learner[Expression]:
    """Like `compile_expression`, for something that must differ from row to row."""
    expression = yield from compile_expression(node)
    if isinstance(expression, Constant):
        raise UnbendError(f"{shorten(str(node))} uses no column; a term needs one.")
    return expression


def compile_expression(node: Syntax) -> Learner[Expression]:
    made: Expression
    match node.kind, node.function or node.value:
        case "column" | "date", name:
            return Column(name)
        case "category", _:
            return (yield from _truths(node))
        case "constant", name:
            return Constant(CONSTANTS[name])
        case "number", _:
            made = Constant(node.value)
        case ("group", _) | ("prefix", "+"):
            return (yield from compile_expression(node.parts[0]))
        case "prefix", sign:
            inner = yield from compile_expression(node.parts[0])
            number, word = (-1.0, "*") if sign == "-" else (0.0, "==")
            made = Arithmetic((inner, Constant(number)), (word,))
        case "chain", _:
            made = yield from _chain(node)
        case "call", name if name in FUNCTIONS:
            made = Apply(*(yield from call_on_values(FUNCTIONS[name], node)))
        case "call", "round":
            made = Round(*(yield from call_on_values(_digits, node)))
        case "call", name if name in STATISTICS:
            found = (yield from call_on_values(STATISTICS[name], node))[1]
            made = Constant(convert(found, float, shorten(str(node))))
        case "call", "cut" if is_numbered_cut(node):
            made = yield from _cast(Syntax("call", "as.numeric", (node,), ("",)))
        case "call", "pmin" | "pmax" as name if len(node.parts) > 1 and not any(node.words):
            made = yield from _chain(replace(node, words=(name,) * (len(node.parts) - 1)))
        case "call", name if name in _CASTS:
            made = yield from _cast(node)
        case "call", name if name in _PLAIN:
            made = yield from _plain_call(node, name)
        case _:
            raise _not_a_number(node)
    return _folded(made, node)


def call_on_values(function: Callable[..., Any], call: Syntax) -> Learner[tuple[Expression, Any]]:
    """The call's first argument, and what `function` learns from it and the other arguments."""
    parameters = parameters_of(function)
    given = match_arguments(call, list(parameters), required=1)
    first = given.pop("x")
    settings = yield from settings_for(parameters, given, call)
    argument = yield from compile_expression(first)
    made = function(Values(str(first), argument.evaluate, argument.columns), **settings)
    if isinstance(made, Generator):
        if isinstance(argument, Constant):
            raise UnbendError(f"{shorten(str(call))} needs a column to learn from.")
        made = yield from made
    return argument, made


def settings_for(
    parameters: dict[str, Any], given: dict[str, Syntax], call: Syntax
) -> Learner[dict[str, Any]]:
    """Each given argument's value, as the type of its parameter."""
    settings = {}
    for name, part in given.items():
        value = yield from setting(part)
        settings[name] = convert(value, parameters[name], f"In {shorten(str(call))}, {name}")
    return settings


def setting(node: Syntax) -> Learner[Setting]:
    """The value of an argument that is the same for every row, such as c(0, median(x), Inf)."""
    if node.kind == "text":
        return node.value
    if node.kind == "constant" and node.value in TRUTH_CONSTANTS:
        return bool(CONSTANTS[node.value])
    if node.function == "c":
        items = []
        for part in node.parts:
            items += yield from listed(part)
        return items
    if node.function in STATISTICS:
        return (yield from call_on_values(STATISTICS[node.function], node))[1]
    if node.function == "seq" or (node.kind == "chain" and node.words == (":",)):
        call = node if node.function else Syntax("call", "seq", node.parts, ("", ""))
        parameters = parameters_of(sequence)
        given = match_arguments(call, list(parameters), required=2)
        return sequence(**(yield from settings_for(parameters, given, node)))
    if node.kind == "group" and not node.written:
        return (yield from setting(node.parts[0]))
    if node.kind == "chain" and not is_logical(node) and set(node.words) <= OPERATORS.keys():
        return (yield from _fixed_arithmetic(node))
    expression = yield from compile_expression(node)
    if not isinstance(expression, Constant):
        raise UnbendError(
            f'The column "{columns_in(node)[0]}" stands where a fixed value is needed.'
        )
    return expression.value


def _fixed_arithmetic(node: Syntax) -> Learner[Setting]:
    """On one number or several, as in 0:4 / 4."""
    values = []
    for part in node.parts:
        values.append(np.array(convert((yield from setting(part)), list[float], str(part))))
    if len({len(each) for each in values} - {1}) > 1:
        raise UnbendError(f"{shorten(str(node))} joins lists of different lengths.")
    result = values[0]
    with np.errstate(all="ignore"):
        for word, value in zip(node.words, values[1:], strict=True):
            result = OPERATORS[word](result, value)
    return float(result[0]) if len(result) == 1 else result.tolist()


def listed(node: Syntax) -> Learner[list[Any]]:
    value = yield from setting(node)
    return list(value) if isinstance(value, list) else [value]


def level_name(value: bool | float | str) -> str:
    if isinstance(value, bool):
        return str(value).upper()
    return value if isinstance(value, str) else name_number(value)


def unwrapped(node: Syntax) -> Syntax:
    """Without the brackets or I() around it."""
    while node.kind == "group" or (node.function, node.words) == ("I", ("",)):
        node = node.parts[0]
    return node


def is_logical(node: Syntax) -> bool:
    node = unwrapped(node)
    if node.kind == "chain":
        return node.words[-1] in (*COMPARISONS, *SIGNS, "%in%")
    if node.kind == "constant":
        return node.value in TRUTH_CONSTANTS
    return (node.kind, node.value) == ("prefix", "!") or node.function in ("is.na", "as.logical")


def is_numbered_cut(node: Syntax) -> bool:
    """With labels = FALSE, `cut` gives numbers, not levels."""
    given = (part for word, part in zip(node.words, node.parts, strict=False) if word == "labels")
    return node.function == "cut" and any(CONSTANTS.get(str(part)) == 0 for part in given)


def require_levels(node: Syntax) -> Learner[None]:
    """Refuse a test for a level that no row has: a misspelt one would pass, or fail, every row."""
    for test in filter(_tests_levels, node.walk()):
        column, levels = yield from _tested_levels(test)
        known = yield from levels_of(column)
        for level in levels if len(known) <= MOST_COUNTED else ():
            truth = isinstance(level, bool) and known.keys() <= TRUTHS.keys()
            if not truth and level_name(level) not in known:
                raise no_such_level(column, level_name(level), list(known))


def no_such_level(label: str, level: str, known: list[str]) -> UnbendError:
    some = ", ".join(f'"{each}"' for each in sorted(known)[:6]) + ", ..." * (len(known) > 6)
    hint = did_you_mean(level, known) or f" It has {some}."
    return UnbendError(f'{label} has no level "{level}".{hint}')


def days_of(text: str) -> float:
    try:
        return (datetime.fromisoformat(text) - EPOCH) / timedelta(days=1)
    except (ValueError, TypeError):
        raise UnbendError(f'"{text}" is not a date; write it as "2024-12-31".') from None


def _digits(x: Values, digits: int = 0) -> int:
    if abs(digits) > 15:
        raise UnbendError(f"The digits of round({x.label}) must be from -15 to 15.")
    return digits


def _truths(category: Syntax) -> Learner[Expression]:
    """As in R, TRUE is 1 and FALSE is 0."""
    found = (yield from levels_of(category.value)).keys()
    if not found <= TRUTHS.keys() or found <= {"0", "1"}:
        raise _not_a_number(category)
    return LevelValue(category.value, ("FALSE", "TRUE"), (0.0, 1.0), math.nan)


def _cast(call: Syntax) -> Learner[Expression]:
    from unbend.terms.levels import level_numbers  # Factors and numbers are made of each other.

    x = unwrapped(match_arguments(call, ["x"], required=1)["x"])
    if x.function == "as.character":  # R's way from a factor back to its numbers.
        while x.function in ("as.character", "factor") and len(x.parts) == 1:
            x = unwrapped(x.parts[0])
    elif (x.kind == "category" or x.function in FACTOR_CALLS) and (
        numbers := (yield from level_numbers(x))
    ):
        return numbers
    value = yield from compile_expression(x)
    return OneWay(value, "trunc") if call.function == "as.integer" and not is_logical(x) else value


def _plain_call(call: Syntax, function: str) -> Learner[Expression]:
    names, build = _PLAIN[function]
    given = match_arguments(call, names, required=len(names))
    if function == "is.na" and given["x"].kind == "category":
        return IsMissing(InLevels(given["x"].value, ()))
    if function in get_args(Part) and given["x"].kind != "date":
        raise UnbendError(f"{shorten(str(call))} needs a column of dates; see --as COL=date.")
    operands = []
    for name in names:
        operands.append((yield from compile_expression(given[name])))
    return build(*operands)


def _tests_levels(node: Syntax) -> bool:
    tests = node.kind == "chain" and node.words in _EQUALITIES
    return tests and any(part.kind == "category" for part in node.parts)


def _tested_levels(test: Syntax) -> Learner[tuple[str, list[Any]]]:
    column, other = test.parts if test.parts[0].kind == "category" else test.parts[::-1]
    if other.kind == "category":
        raise UnbendError(f"{shorten(str(test))} compares two columns of text; name a level.")
    levels = yield from listed(other)
    if len(levels) > 1 and test.words != ("%in%",):
        raise UnbendError(f"{shorten(str(test))} compares with several levels; use %in%.")
    return column.value, levels


def _chain(node: Syntax) -> Learner[Expression]:
    first, second = node.parts[0], node.parts[-1]
    if _tests_levels(node):
        column, levels = yield from _tested_levels(node)
        truths = [level_name(level) for level in levels if isinstance(level, bool)]
        spellings = [word for word, name in TRUTHS.items() if name in truths and word != name]
        test = InLevels(column, (*map(level_name, levels), *spellings))
        return Arithmetic((Constant(1.0), test), ("-",)) if node.words == ("!=",) else test
    if node.words in _EQUALITIES and first.function in FACTOR_CALLS and not is_numbered_cut(first):
        from unbend.terms.levels import has_level

        found = yield from has_level(first, second)
        return Arithmetic((Constant(1.0), found), ("-",)) if node.words == ("!=",) else found
    if node.words == ("%in%",):
        x = yield from compile_expression(first)
        right = yield from setting(second)
        numbers = convert(right, list[float], f"The right of {shorten(str(node))}")
        if not numbers:
            raise UnbendError(f"{shorten(str(node))} lists no value.")
        tests = [_folded(Arithmetic((x, Constant(number)), ("==",)), node) for number in numbers]
        return Arithmetic(tuple(tests), ("|",) * (len(tests) - 1))
    words = tuple(SIGNS.get(word, word) for word in node.words)
    if unknown := [word for word in words if word not in OPERATORS]:
        raise UnbendError(f'"{unknown[0]}" is not arithmetic, in {shorten(str(node))}.')
    values: list[Expression] = []
    for part in node.parts:
        if part.kind == "text" and "date" in (first.kind, second.kind):
            values.append(Constant(days_of(part.value)))
        elif part.kind == "text" and words in _EQUALITIES and _NUMERAL.fullmatch(part.value):
            values.append(Constant(float(part.value)))
        else:
            values.append((yield from compile_expression(part)))
    return Arithmetic(tuple(values), words)


def _folded(made: Expression, node: Syntax) -> Expression:
    """A constant in place of an expression that reads no column. Only Inf and NA may be so."""
    given = [operand.value for operand in made.operands if isinstance(operand, Constant)]
    if not isinstance(made, Constant) and not 0 < len(given) == len(made.operands):
        return made
    with np.errstate(all="ignore"):
        value = float(made.evaluate(_NO_ROWS))
    if not math.isfinite(value) and all(map(math.isfinite, given)):
        raise UnbendError(f"{shorten(str(node))} is not a finite number.")
    return Constant(value)


def _not_a_number(node: Syntax) -> UnbendError:
    text = shorten(str(node))
    if node.kind == "category":
        return UnbendError(
            f'"{node.value}" holds text, and a number is needed. If it should hold numbers, give'
            f' --as "{node.value}=number".'
        )
    if node.function in _WHOLE_TERMS:
        return UnbendError(f"{text} makes several columns, and one number is needed here.")
    if node.function == "cbind":
        return UnbendError(f"{text} can only be the response; join terms with +, as in x + I(x^2).")
    if node.function not in (None, "c", "seq"):
        known = [*FUNCTIONS, *_PLAIN, *STATISTICS, *_WHOLE_TERMS, *_CASTS, "round", "lag", "diff"]
        hint = likely_meant(node.function or "", known)
        hint = hint or f" There are {', '.join(sorted(known, key=str.lower))}."
        return UnbendError(f'There is no function "{node.value}".{hint}')
    return UnbendError(f"{text} stands where a number or a column is needed.")
