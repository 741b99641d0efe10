"""From a written term to the expression that computes it, learning from rows where it must."""

import math
from collections.abc import Callable, Generator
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
    OneWay,
    Part,
)
from unbend.terms.formula import CONSTANTS, columns_in
from unbend.terms.learning import Learner, Values
from unbend.terms.names import name_number
from unbend.terms.syntax import Syntax, shorten
from unbend.terms.transforms import FUNCTIONS

EPOCH = datetime(1970, 1, 1)
WHOLE_TERMS = ("factor", "as.factor", "relevel", "poly", "ns", "splines::ns")
_UNCHANGED = ("I", "offset", "as.numeric")
_STATISTICS = ("mean", "sd", "min", "max", "median")
_NO_ROWS = Block({}, np.zeros(0, dtype=np.int64))

# Functions whose arguments are all expressions: their names, and the node that they make.
_PLAIN: dict[str, tuple[tuple[str, ...], Callable[..., Expression]]] = {
    **dict.fromkeys(_UNCHANGED, (("x",), lambda x: x)),
    **{name: (("x",), lambda x, name=name: OneWay(x, name)) for name in ONE_WAY},
    **{part: (("x",), lambda x, part=part: DatePart(x, part)) for part in get_args(Part)},
    "is.na": (("x",), IsMissing),
    "ifelse": (("test", "yes", "no"), Choose),
    "pmin": (("x", "y"), lambda x, y: Arithmetic((x, y), ("pmin",))),
    "pmax": (("x", "y"), lambda x, y: Arithmetic((x, y), ("pmax",))),
}


def compile_term(node: Syntax) -> Learner[Expression]:
    """Like `compile_expression`, for something that must differ from row to row."""
    expression = yield from compile_expression(node)
    if isinstance(expression, Constant):
        raise UnbendError(f"{shorten(str(node))} uses no column; a term needs one.")
    return expression


def compile_expression(node: Syntax) -> Learner[Expression]:
    made: Expression
    match node.kind, node.value:
        case "column" | "date", name:
            return Column(name)
        case "number" | "constant", value:
            made = Constant(CONSTANTS.get(value, value))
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
        case "call", name if name in _STATISTICS:
            made = Constant((yield from call_on_values(_statistic(name), node))[1])
        case "call", name if name in _PLAIN:
            made = yield from _plain_call(node)
        case _:
            raise _not_a_number(node)
    return _folded(made, node)


def call_on_values(function: Callable[..., Any], call: Syntax) -> Learner[tuple[Expression, Any]]:
    """The call's first argument, and what `function` learns from it and the other arguments."""
    parameters = parameters_of(function)
    given = match_arguments(call, list(parameters), required=1)
    first = given.pop("x")
    settings = {
        name: convert(setting(part), parameters[name], f"In {shorten(str(call))}, {name}")
        for name, part in given.items()
    }
    argument = yield from compile_expression(first)
    made = function(Values(str(first), argument.evaluate, argument.columns), **settings)
    if isinstance(made, Generator):
        if isinstance(argument, Constant):
            raise UnbendError(f"{shorten(str(call))} needs a column to learn from.")
        made = yield from made
    return argument, made


def setting(node: Syntax) -> Setting:
    """The value of an argument that is the same for every row."""
    if names := columns_in(node):
        raise UnbendError(f'The column "{names[0]}" stands where a fixed value is needed.')
    if node.kind == "text":
        return node.value
    if is_logical(node) and node.kind == "constant":
        return bool(CONSTANTS[node.value])
    if node.kind == "call" and node.value == "c":
        return [item for part in node.parts for item in listed(part)]
    if node.kind == "chain" and node.words == (":",):
        first, last = (convert(setting(end), int, f"Each end of {node}") for end in node.parts)
        if abs(last - first) <= 10_000:
            return np.linspace(first, last, abs(last - first) + 1).tolist()
    try:
        next(compile_expression(node))
    except StopIteration as finished:
        return finished.value.value
    raise AssertionError("only a column can be learned from")


def listed(node: Syntax) -> list[Any]:
    value = setting(node)
    return list(value) if isinstance(value, list) else [value]


def level_name(value: bool | float | str) -> str:
    if isinstance(value, bool):
        return str(value).upper()
    return value if isinstance(value, str) else name_number(value)


def unwrapped(node: Syntax) -> Syntax:
    """Without the brackets or I() around it."""
    while node.kind == "group" or (node.kind, node.value, node.words) == ("call", "I", ("",)):
        node = node.parts[0]
    return node


def is_logical(node: Syntax) -> bool:
    node = unwrapped(node)
    if node.kind == "chain":
        return node.words[-1] in (*COMPARISONS, "%in%")
    if node.kind == "constant":
        return node.value != "pi"
    return (node.kind, node.value) in (("prefix", "!"), ("call", "is.na"))


def _statistic(name: str) -> Callable[..., Learner[float]]:
    """Learned once, from the training rows. Missing values are skipped whatever `na.rm` says."""

    def learn(x: Values, *, na_rm: bool = True) -> Learner[float]:
        if name == "median":
            return (yield from x.quantiles(0.5))[0]
        extent = yield from x.extent()
        return {"mean": extent.mean, "sd": extent.sd(), "min": extent.low, "max": extent.high}[name]

    return learn


def _plain_call(call: Syntax) -> Learner[Expression]:
    names, build = _PLAIN[call.value]
    given = match_arguments(call, names, required=len(names))
    if call.value == "is.na" and given["x"].kind == "category":
        return IsMissing(InLevels(given["x"].value, ()))
    if call.value in get_args(Part) and given["x"].kind != "date":
        raise UnbendError(f"{shorten(str(call))} needs a column of dates; see --as COL=date.")
    operands = []
    for name in names:
        operands.append((yield from compile_expression(given[name])))
    return build(*operands)


def _chain(node: Syntax) -> Learner[Expression]:
    first, second = node.parts[0], node.parts[-1]
    if node.words == ("%in%",) and first.kind != "category":
        x = yield from compile_expression(first)
        numbers = convert(setting(second), list[float], f"The right of {shorten(str(node))}")
        if not numbers:
            raise UnbendError(f"{shorten(str(node))} lists no value.")
        tests = [_folded(Arithmetic((x, Constant(number)), ("==",)), node) for number in numbers]
        return Arithmetic(tuple(tests), ("|",) * (len(tests) - 1))
    if node.words in (("==",), ("!=",), ("%in%",)) and "category" in (first.kind, second.kind):
        column, other = (first, second) if first.kind == "category" else (second, first)
        levels = listed(other)
        if len(levels) > 1 and node.words != ("%in%",):
            raise UnbendError(f"{shorten(str(node))} compares with several levels; use %in%.")
        truths = [level_name(level) for level in levels if isinstance(level, bool)]
        spellings = [word for word, name in TRUTHS.items() if name in truths and word != name]
        test = InLevels(column.value, (*map(level_name, levels), *spellings))
        return Arithmetic((Constant(1.0), test), ("-",)) if node.words == ("!=",) else test
    if unknown := [word for word in node.words if word not in OPERATORS]:
        raise UnbendError(f'"{unknown[0]}" is not arithmetic, in {shorten(str(node))}.')
    values: list[Expression] = []
    for part in node.parts:
        if part.kind == "text" and "date" in (first.kind, second.kind):
            values.append(Constant(_days(part.value)))
        else:
            values.append((yield from compile_expression(part)))
    return Arithmetic(tuple(values), node.words)


def _days(text: str) -> float:
    try:
        return (datetime.fromisoformat(text) - EPOCH) / timedelta(days=1)
    except (ValueError, TypeError):
        raise UnbendError(f'"{text}" is not a date; write it as "2024-12-31".') from None


def _folded(made: Expression, node: Syntax) -> Expression:
    """A constant in place of an expression that reads no column."""
    if not isinstance(made, Constant) and not (
        made.operands and all(isinstance(operand, Constant) for operand in made.operands)
    ):
        return made
    with np.errstate(all="ignore"):
        value = float(made.evaluate(_NO_ROWS))
    if not math.isfinite(value):
        raise UnbendError(f"{shorten(str(node))} is not a finite number.")
    return Constant(value)


def _not_a_number(node: Syntax) -> UnbendError:
    text = shorten(str(node))
    if node.kind == "category":
        return UnbendError(
            f'"{node.value}" holds text, and a number is needed. If it should hold numbers, give'
            f' --as "{node.value}=number".'
        )
    if node.kind == "call" and node.value in WHOLE_TERMS:
        return UnbendError(f"{text} makes several columns, and one number is needed here.")
    if node.kind == "call" and node.value != "c":
        known = [*FUNCTIONS, *_PLAIN, *_STATISTICS, *WHOLE_TERMS]
        hint = did_you_mean(node.value, known) or f" There are {', '.join(sorted(known))}."
        return UnbendError(f'There is no function "{node.value}".{hint}')
    return UnbendError(f"{text} stands where a number or a column is needed.")
