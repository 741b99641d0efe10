"""Undoing a written response, such as log(y + 1), to reach the target in its own units."""

import numpy as np

from unbend.passes.blocks import Floats
from unbend.passes.source import Source
from unbend.record import Record
from unbend.tables.wording import listed
from unbend.terms.expressions import (
    NO_ROWS,
    Apply,
    Arithmetic,
    Column,
    Constant,
    Expression,
    OneWay,
)
from unbend.terms.learning import Values, learn
from unbend.terms.names import name_number, quote
from unbend.terms.transforms import AnyTransform, Power, Standardize

_NEGATE = Standardize(0.0, -1.0)


class Inverse(Record):
    """The response is `target` put through `steps`, from the last to the first.

    `target` is what remains when nothing more can be undone: y for log(y), y / x for log(y / x).
    """

    target: Expression
    steps: tuple[AnyTransform, ...] = ()

    def apply(self, z: Floats) -> Floats:
        """NaN where no value of the target gives the response `z`."""
        for step in self.steps:
            z = step.invert(z)
        return z

    def limit(self, z: Floats) -> Floats:
        """Like `apply`, but past the edge it stays there: 0 for sqrt(y), infinity for 1/y."""
        for step in self.steps:
            inverted = step.invert(z)
            if not np.isnan(step.edge):
                inverted = np.where(np.isnan(inverted) & ~np.isnan(z), step.edge, inverted)
            z = inverted
        return z


def invert_response(response: Expression, source: Source) -> Inverse:
    """Only a power such as y^2 or 1/y needs a pass, to learn on which side of 0 its base lies."""
    return learn(learn_inverse, response, source)


def learn_inverse(response: Expression) -> Inverse:
    inverse = Inverse(response)
    while True:
        inner, steps = _peel(inverse.target)
        match steps:
            case []:
                return inverse
            case [*outer, Power(power) as last] if power % 1 == 0 and not last.signed:
                extent = Values("The response", inner).extent()
                if extent.low < 0 < extent.high:
                    return inverse
                if extent.low < 0:
                    steps = [*outer, _NEGATE, last, _NEGATE] if power % 2 else [*steps, _NEGATE]
        inverse = Inverse(inner, (*inverse.steps, *steps))


def spelt(target: Expression) -> str:
    """What is left of a response once it is undone, as in "y / x"."""
    match target:
        case Column(name):
            return quote(name)
        case Constant(value):
            return name_number(value)
        case Apply(argument, transform):
            return transform.label(_enclosed(argument))
        case OneWay(argument, function):
            return f"{function}({spelt(argument)})"
        case Arithmetic((first, *rest), words) if not {"pmin", "pmax"} & {*words}:
            others = (f" {word} {_enclosed(part)}" for word, part in zip(words, rest, strict=True))
            return _enclosed(first) + "".join(others)
    return f"the untransformed response from {listed(target.columns)}"


def _enclosed(part: Expression) -> str:
    return f"({spelt(part)})" if isinstance(part, Arithmetic) else spelt(part)


def _peel(expression: Expression) -> tuple[Expression, list[AnyTransform]]:
    """What lies inside the outermost operation, and that as steps; none if it cannot be undone."""
    match expression:
        case Apply(argument, transform):
            return argument, [transform]
        case Arithmetic((*firsts, right), (*words, word)):
            left = Arithmetic(tuple(firsts), tuple(words)) if words else firsts[0]
            if isinstance(right, Constant):
                return left, _as_steps(None, word, right.value)
            if not left.columns:
                return right, _as_steps(float(left.evaluate(NO_ROWS)), word, None)
    return expression, []


def _as_steps(left: float | None, word: str, right: float | None) -> list[AnyTransform]:
    """Arithmetic between a number and the target, for which None stands."""
    number = left or right or 0.0
    match left, word:
        case _, "+":
            return [Standardize(-number, 1.0)]
        case _, "-":
            return [Standardize(number, 1.0 if left is None else -1.0)]
        case _ if not number:
            return []
        case _, "*":
            return [Standardize(0.0, 1 / number)]
        case None, "/":
            return [Standardize(0.0, number)]
        case None, "^":
            return [Power(number)]
        case 1, "/":
            return [Power(-1.0)]
        case _, "/":
            return [Standardize(0.0, 1 / number), Power(-1.0)]
    return []
