"""Every function that a formula can call, each declared once.

`arguments.py` says how a signature is read, and `syntax.py` has each function's other names.
"""

import math
from collections.abc import Callable
from functools import partial
from itertools import pairwise, product
from typing import Any, get_args

import numpy as np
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
from unbend.terms.expansion import MOST_COLUMNS
from unbend.terms.expressions import (
    ONE_WAY,
    Arithmetic,
    Choose,
    Column,
    Constant,
    Cut,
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
from unbend.terms.learning import Values
from unbend.terms.names import name_number
from unbend.terms.responses import surv
from unbend.terms.syntax import Syntax
from unbend.terms.variables import Coding

_MOST_STEPS = 10_000  # Of a sequence.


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
    cells = math.prod(map(len, levels))
    limit_levels(call.label, cells)
    source = Arithmetic.of("+", Constant(1.0), *crossed_digits(factors, unseen=-cells - 1))
    crossed = (level_name(separator[0]).join(each[::-1]) for each in product(*names))
    return from_numbers(call.label, source, crossed)


def _cut(
    call: Syntax,
    x: Values,
    breaks: Syntax,
    labels: Vector | None = None,
    include_lowest: bool = False,
    right: bool = True,
    dig_lab: int = 3,
    ordered_result: bool = False,
) -> Uncounted | Expression:
    """One number for `breaks` is a count of equal intervals.

    An end that was learned from the rows, and shuts none out, does not shut out new rows either.
    """
    ends = compile_vector(breaks)
    if not all(isinstance(at, float) and not math.isnan(at) for at in ends):
        raise UnbendError(f"The breaks of {call} must be numbers.")
    counted = len(ends) == 1 and 2 <= ends[0] <= MOST_COLUMNS
    extent = x.extent() if counted or breaks.columns else None
    if counted and extent:
        margin = (extent.high - extent.low) / 1000
        evenly = np.linspace(extent.low, extent.high, int(ends[0]) + 1).tolist()
        ends = [extent.low - margin, *evenly[1:-1], extent.high + margin]
    if len(ends) < 3:
        raise UnbendError(f"{call} needs a count of intervals from 2 up, or three or more breaks.")
    ends.sort()
    if twice := [a for a, b in pairwise(ends) if a == b]:
        raise UnbendError(f"{call} has the break {twice[0]:g} twice; use fewer intervals.")
    low, *inner, high = ends
    if extent and (low < extent.low or (low == extent.low and (include_lowest or not right))):
        low = -math.inf
    if extent and (high > extent.high or (high == extent.high and (include_lowest or right))):
        high = math.inf
    interval = Cut(x.expression, tuple(inner), low, high, right, include_lowest)
    names = _interval_names(ends, right, include_lowest, dig_lab)
    factor = from_numbers(call.label, interval, names)
    if gives(call) == "number":
        return factor.codes_from_1()
    return replace(factor, coding="poly" if ordered_result else None).with_labels(labels)


def _interval_names(breaks: list[float], right: bool, both_ends: bool, digits: int) -> list[str]:
    """With as many more digits as it takes to tell the breaks apart."""
    for shown in range(min(max(digits, 1), 17), 18):
        ends = [f"{at + 0.0:.{shown}g}" if math.isfinite(at) else name_number(at) for at in breaks]
        if len(set(ends)) == len(ends):
            break
    if ends[0] == "-Inf" and ends[-1] == "Inf":
        ends[-1] = " Inf"  # R pads it to the other's width.
    names = [f"({a},{b}]" if right else f"[{a},{b})" for a, b in pairwise(ends)]
    if both_ends:
        names[0] = f"[{names[0][1:]}"
        names[-1] = f"{names[-1][:-1]}]"
    return names


def _statistic(find: Callable[[Values], Any]) -> Callable[..., list[float]]:
    """It is learned from the training rows, and skips missing values whatever `na.rm` says."""

    def statistic(x: Values, *, na_rm: bool = True) -> list[float]:
        return np.ravel(find(x)).tolist()

    return statistic


def _quantile(x: Values, probs: list[float] | None = None, *, na_rm: bool = True) -> list[float]:
    probs = [0, 0.25, 0.5, 0.75, 1] if probs is None else probs
    if not probs or not all(0 <= p <= 1 for p in probs):
        raise UnbendError(f"The probs of quantile({x.label}) must be from 0 to 1.")
    return x.quantiles(*probs)


def _sequence(
    from_: float, to: float, by: float | None = None, length_out: int | None = None
) -> list[float]:
    """R's `seq`."""
    by = math.copysign(1, to - from_) if by is None else by
    steps = length_out - 1 if length_out is not None else (to - from_) / by if by else -1
    if not 0 <= steps <= _MOST_STEPS:
        raise UnbendError(
            f"A sequence must get from {from_:g} to {to:g} in {_MOST_STEPS:,} steps or fewer."
        )
    if length_out is not None:
        return np.linspace(from_, to, length_out).tolist()
    values = from_ + by * np.arange(int(steps + 1e-10) + 1)
    return values.clip(min(from_, to), max(from_, to)).tolist()


_BY_RESULT: dict[Result, dict[str, Callable[..., Any]]] = {
    "number": {
        **transforms.FUNCTIONS,
        **{name: partial(_one_way, name) for name in ONE_WAY},
        **{part: partial(_date_part, part) for part in get_args(Part)},
        "I": lambda x: x,
        "offset": lambda x: x,
        "Surv": surv,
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
    "statistic": {
        "mean": _statistic(lambda x: x.extent().mean),
        "sum": _statistic(lambda x: x.summarize(np.sum, np.add)),
        "sd": _statistic(lambda x: x.extent().sd()),
        "std": _statistic(lambda x: x.extent().sd(ddof=0)),  # NumPy's.
        "var": _statistic(lambda x: x.extent().sd() ** 2),
        "min": _statistic(lambda x: x.extent().low),
        "max": _statistic(lambda x: x.extent().high),
        "range": _statistic(lambda x: x.extent()[1:]),
        "median": _statistic(lambda x: x.quantiles(0.5)),
        "IQR": _statistic(lambda x: np.diff(x.quantiles(0.25, 0.75))),
        "quantile": _quantile,
    },
    "vector": {"c": _concatenate, "seq": _sequence},
    "factor": {
        "factor": _factor,
        "ordered": _factor,
        "relevel": _relevel,
        "C": _coded,
        "cut": _cut,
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
