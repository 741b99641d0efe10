"""Responses that are more than a number: a time that may be cut off, and ordered levels."""

import math
from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np
from msgspec.structs import replace

from unbend.errors import UnbendError
from unbend.passes.blocks import Floats
from unbend.tables.names import level_key, match
from unbend.tables.wording import listed, quoted
from unbend.terms.arguments import Vector
from unbend.terms.compiler import compile_expression, compile_factor, compile_term
from unbend.terms.expressions import Arithmetic, Constant, Expression, LevelValue, Surv
from unbend.terms.factors import Uncounted
from unbend.terms.learning import Values, levels_of
from unbend.terms.names import name_number
from unbend.terms.syntax import Syntax

AFFIRMATIVE = ("yes", "y", "true", "t", "1", "ja")
NEGATIVE = ("no", "n", "false", "f", "0", "nein")
MOST_ORDERED = 100  # Levels: each has a threshold, and a column in `predict`.
# Labels whose words give their order. Those joined by "/" share a place.
_SCALES = (
    "none, very low, low, medium/med/mid/middle/moderate/normal, high, very high",
    "very small, small, medium, large, very large",
    "none, mild, moderate, severe, very severe",
    "very poor/very bad, poor/bad, fair/average/ok, good, very good, excellent",
    "never, rarely/seldom, sometimes/occasionally, often/frequently, very often/usually, always",
    "strongly disagree, disagree, somewhat disagree, neutral/neither agree nor disagree,"
    " somewhat agree, agree, strongly agree",
    "very dissatisfied, dissatisfied, somewhat dissatisfied, neutral, somewhat satisfied,"
    " satisfied, very satisfied",
    "very unlikely, unlikely, somewhat unlikely, neutral, somewhat likely, likely, very likely",
)


def surv(
    call: Syntax,
    time: Syntax,
    event: Syntax | None = None,
    time2: Syntax | None = None,
    type: Vector | None = None,
) -> Expression:
    """R's `Surv`, cut off on the right or on the left."""
    if time2 is not None or type not in (None, ["right"], ["left"]):
        raise UnbendError(
            f"{call.short} must be Surv(time, event), with type = 'left' where the true value is"
            " at most the one given. Intervals and late entry are not supported."
        )
    if time.kind == "date":
        raise UnbendError(
            f"{time.short} holds dates, and Surv() needs a length of time. Subtract the start, as"
            " in Surv(end - start, event)."
        )
    happened = Constant(1.0) if event is None else _event(event)
    return Surv(compile_term(time), happened, left=type == ["left"])


def _event(written: Syntax) -> Expression:
    """1 where it happened. As in R, of the values 1 and 2 it is 2."""
    label = written.short
    if written.kind == "category":
        answers = {level: level_key(level) for level in levels_of(written.value)}
        if not set(answers.values()) <= {*AFFIRMATIVE, *NEGATIVE}:
            raise _no_event(label, list(map(quoted, sorted(answers))))
        said = tuple(float(answer in AFFIRMATIVE) for answer in answers.values())
        event: Expression = LevelValue(written.value, tuple(answers), said, math.nan)
    else:
        event = compile_expression(written)
    if not event.columns:
        raise UnbendError(f"The event {label} uses no column; if none is cut off, leave it out.")
    values = Values(label, event).summarize(_first_few, lambda a, b: _first_few(np.append(a, b)))
    if values.tolist() == [1, 2]:
        return Arithmetic.of("-", event, Constant(1.0))
    if not set(values) <= {0, 1}:
        raise _no_event(label, list(map(name_number, values.tolist())))
    if 1 not in values:
        raise UnbendError(
            f"The event {label} happens in no row, so every time is cut off and none can be"
            " predicted. It should be yes, or 1, where the time is exact."
        )
    return event


def _first_few(values: Floats) -> Floats:
    return np.unique(values)[:6]


def _no_event(label: str, values: Sequence[str]) -> UnbendError:
    return UnbendError(
        f"The event in Surv() must be yes or no, or 1 or 0, and {label} has {listed(values)}."
        f" Say which value means that it happened, as in Surv(time, {label} == {values[-1]})."
    )


def rating(written: Syntax, order: Sequence[str]) -> tuple[LevelValue, tuple[str, ...]]:
    """Each row's place among the levels that occur, from 0; and those levels, the lowest first."""
    factor = compile_factor(written)
    names = factor.every_level()
    if order:
        factor = _in_order(factor, order)
    elif factor.kind == "category" and not (factor.levels or factor.arranged):
        if not (order := order_of_words(names)):
            raise UnbendError(
                f"{written.short} holds text, so the order of its levels is not known. Give --order"
                " with all of them, from the lowest to the highest, and commas between. It has"
                f" {listed([quoted(name) for name in names])}."
            )
        factor = _in_order(factor, order)
    counted = factor.counted()
    levels = counted.levels
    if not 2 <= len(levels) <= MOST_ORDERED:
        raise UnbendError(
            f"--family ordinal needs from 2 to {MOST_ORDERED} levels, and {written.short} has"
            f" {len(levels):,} in the rows that can be used. For an amount, leave out --family."
        )
    return factor.numbered(counted.code_of, range(len(levels))), levels


def _in_order(factor: Uncounted, order: Sequence[str]) -> Uncounted:
    """Case and spaces are overlooked. A level that is listed need not occur."""
    names = factor.every_level()
    key_of = {name: key for key, name in names.items()}
    wanted = [name for each in order if (name := match(each, key_of)) is not None]
    if twice := [name for name, count in Counter(wanted).items() if count > 1]:
        raise UnbendError(f"--order lists {quoted(twice[0])} twice; give each level once.")
    if unlisted := [quoted(name) for name in key_of if name not in wanted]:
        raise UnbendError(
            f"{factor.label} has {listed(unlisted)}, which --order does not list. List every level,"
            " from the lowest to the highest; or mark one that has no place as --missing."
        )
    return replace(factor, arranged={key_of[name]: name for name in wanted})


def order_of_words(labels: Collection[str]) -> list[str]:
    """The lowest first, if they all have different places on one usual scale; or else none."""
    words = [" ".join(label.casefold().replace("_", " ").split()) for label in labels]
    for scale in _SCALES:
        places = {w: k for k, each in enumerate(scale.split(", ")) for w in each.split("/")}
        found = [places.get(word, -1) for word in words]
        if -1 not in found and len(set(found)) == len(found):
            return [label for _, label in sorted(zip(found, labels, strict=True))]
    return []
