"""Every function that a formula can call, each declared once.

`arguments.py` says how a signature is read, and `syntax.py` has each function's other names.
"""

from collections.abc import Callable
from functools import partial
from itertools import product
from math import prod
from typing import Any, get_args

from msgspec.structs import replace

from unbend.errors import UnbendError, did_you_mean
from unbend.tables.names import TRUTHS
from unbend.terms import transforms
from unbend.terms.arguments import Function, Result, Vector, match_arguments, match_keywords
from unbend.terms.bases import bs, ns, poly
from unbend.terms.compiler import (
    compile_expression,
    compile_factor,
    compile_vector,
    gives,
    is_logical,
    no_column,
)
from unbend.terms.cut import cut
from unbend.terms.expressions import (
    ONE_WAY,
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
    Round,
)
from unbend.terms.factors import Uncounted, from_numbers, level_name, limit_levels
from unbend.terms.groupings import crossed_digits
from unbend.terms.statistics import STATISTICS, sequence
from unbend.terms.syntax import Syntax
from unbend.terms.variables import Coding


def declared(call: Syntax) -> Function:
    if call.function in FUNCTIONS:
        return FUNCTIONS[call.function]
    if call.function == "cbind":
        raise UnbendError(
            f"{call.short} can only be the response; join terms with +, as in x + I(x^2)."
        )
    known = sorted([*FUNCTIONS, "lag", "diff"], key=str.lower)  # `formula.py` rewrites those two.
    hint = did_you_mean(str(call.function), known)
    raise UnbendError(f'There is no function "{call.value}".{hint} There are {", ".join(known)}.')


def learns(node: Syntax) -> bool:
    return node.function in FUNCTIONS and declared(node).learns


def _one_way(function: str, x: Expression) -> Expression:
    return OneWay(x, function)


def _date_part(part: Part, call: Syntax, x: Syntax) -> Expression:
    if x.kind != "date":
        raise UnbendError(f"{call.short} needs a column of dates; see --as COL=date.")
    return DatePart(Column(x.value), part)


def _round(call: Syntax, x: Expression, digits: int = 0) -> Expression:
    if abs(digits) > 15:
        raise UnbendError(f"The digits of {call.short} must be from -15 to 15.")
    return Round(x, digits)


def _is_missing(x: Syntax) -> Expression:
    if x.kind == "category":
        return IsMissing(InLevels(x.value, ()))
    return IsMissing(compile_expression(x))


def _extreme(call: Syntax) -> Expression:
    """`pmin` or `pmax`, of two numbers or more."""
    if call.keywords or len(call.parts) < 2:
        match_arguments(call, ("x", "y"), required=2)
    words = (str(call.function),) * (len(call.parts) - 1)
    return compile_expression(Syntax("chain", None, call.parts, words, call.label))


def _as_number(call: Syntax, x: Syntax) -> Expression:
    """A factor gives its levels' numbers, unless its text is itself numbers or truths."""
    x = x.unwrapped
    if x.function == "as.character":  # R's way from a factor back to its numbers.
        while x.function in ("as.character", "factor") and len(x.parts) == 1:
            x = x.parts[0].unwrapped
    elif x.kind == "category" or gives(x) == "factor":
        codes = compile_factor(x).codes_from_1()
        numerals = not x.declared and any(
            key.lstrip("+-.")[:1].isdigit() and " " not in key for key in codes.levels
        )
        if x.function or not (numerals or TRUTHS.keys() >= set(codes.levels)):
            return codes
    value = compile_expression(x)
    return OneWay(value, "trunc") if call.function == "as.integer" and not is_logical(x) else value


def _concatenate(call: Syntax) -> Vector:
    return [value for part in call.parts for value in compile_vector(part)]


def _factor(
    call: Syntax,
    x: Uncounted,
    levels: Vector | None = None,
    labels: Vector | None = None,
    ordered: bool | None = None,
) -> Uncounted:
    x = x.with_levels(levels).with_labels(labels)
    ordered = call.function == "ordered" if ordered is None else ordered
    return replace(x, coding="poly") if ordered else x


def _relevel(x: Uncounted, ref: Vector) -> Uncounted:
    return x.with_first(ref)


def _as_character(x: Uncounted) -> Uncounted:
    return x.in_text_order()


def _coded(
    call: Syntax,
    x: Uncounted,
    contrast: Syntax | None = None,
    base: Vector | None = None,
    levels: Vector | None = None,
) -> Uncounted:
    """R's C(f, sum) or C(f, contr.treatment(3, base = 2)), and patsy's C(f, Treatment("a"))."""
    x = x.with_levels(levels)
    if contrast is None and base is None:
        return x
    contrast = contrast or Syntax("text", "treatment")
    name = str(contrast.value).removeprefix("contr.").lower()
    if contrast.value == "Treatment":
        if first := match_arguments(contrast, ["reference"]).get("reference"):
            return x.with_first(compile_vector(first), counted_from=0)
        return replace(x, coding=None)
    if name in ("treatment", "sas"):
        if first := match_arguments(contrast, ("n", "base")).get("base"):
            base = compile_vector(first)
        count = len(x.every_level())
        if base or contrast.label.startswith("contr."):  # R then numbers the columns.
            x = x.with_labels(list(range(1, count + 1)))
        return x.with_first(base or [count if name == "sas" else 1])
    sized = contrast.words == ("",) and str(contrast.value).startswith("contr.")
    if name not in get_args(Coding) or (contrast.parts and not sized) or base:
        raise UnbendError(f"In {call.short}, the contrast must be treatment, sum, helmert or poly.")
    return replace(x, coding=name)


def _interaction(call: Syntax) -> Uncounted:
    """A level for each combination; the first factor varies fastest."""
    options = match_keywords(call, ("drop", "sep"))
    separator = compile_vector(options["sep"]) if "sep" in options else ["."]
    if not call.positional:
        raise no_column(call.label)
    factors = [compile_factor(part, call.label) for part in call.positional]
    levels = [factor.every_level() for factor in factors]
    factors = [replace(each, levels=tuple(own)) for each, own in zip(factors, levels, strict=True)]
    names = [each.values() for each in reversed(levels)]
    cells = prod(map(len, levels))
    limit_levels(call.label, cells)
    source = Arithmetic.of("+", Constant(1.0), *crossed_digits(factors, unseen=-cells - 1))
    crossed = (level_name(separator[0]).join(each[::-1]) for each in product(*names))
    return from_numbers(call.label, source, crossed)


_BY_RESULT: dict[Result, dict[str, Callable[..., Any]]] = {
    "number": {
        **transforms.FUNCTIONS,
        **{name: partial(_one_way, name) for name in ONE_WAY},
        **{part: partial(_date_part, part) for part in get_args(Part)},
        "I": lambda x: x,
        "offset": lambda x: x,
        "ifelse": lambda test, yes, no: Choose(test, yes, no),
        "power": lambda x, y: Arithmetic.of("^", x, y),
        "square": lambda x: Arithmetic.of("^", x, Constant(2.0)),
        "pmin": _extreme,
        "pmax": _extreme,
        "round": _round,
        "as.numeric": _as_number,
        "as.integer": _as_number,
    },
    "test": {"is.na": _is_missing, "as.logical": lambda x: Arithmetic.of("!=", x, Constant(0.0))},
    "statistic": STATISTICS,
    "vector": {"c": _concatenate, "seq": sequence},
    "factor": {
        "factor": _factor,
        "ordered": _factor,
        "relevel": _relevel,
        "C": _coded,
        "cut": cut,
        "interaction": _interaction,
        "as.character": _as_character,
    },
    "basis": {"poly": poly, "ns": ns, "bs": bs},
}
FUNCTIONS = {
    name: Function(result, build)
    for result, builders in _BY_RESULT.items()
    for name, build in builders.items()
}
