"""Undoing a written response, such as log(y + 1), to reach the target in its own units."""

import msgspec
import numpy as np

from unbend.passes.blocks import Floats
from unbend.passes.source import Source
from unbend.tables.wording import listed
from unbend.terms.expressions import Apply, Arithmetic, Column, Constant, Expression, OneWay
from unbend.terms.learning import Learner, Values, learn
from unbend.terms.names import name_number, quote
from unbend.terms.transforms import AnyTransform, Power, Standardize

_NEGATE = Standardize(0.0, -1.0)


class Inverse(msgspec.Struct, frozen=True):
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
    return learn(learn_inverse(response), source)


def learn_inverse(response: Expression) -> Learner[Inverse]:
    target, steps = response, list[AnyTransform]()
    while peeled := _peel(target):
        inner, outer = peeled
        last = outer[-1] if outer else None
        if isinstance(last, Power) and last.power % 1 == 0 and not last.signed:
            extent = yield from Values("The response", inner.evaluate, inner.columns).extent()
            if extent.low < 0 < extent.high:
                break
            if extent.low < 0:
                outer = [*outer[:-1], *[_NEGATE] * int(last.power % 2), last, _NEGATE]
        target, steps = inner, steps + outer
    return Inverse(target, tuple(steps))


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
            text = _enclosed(first)
            for k, (word, part) in enumerate(zip(words, rest, strict=True)):
                text = f"({text})" if k and word != words[k - 1] else text
                text += f" {word} {_enclosed(part)}"
            return text
    return f"the untransformed response from {listed(target.columns)}"


def _enclosed(part: Expression) -> str:
    return f"({spelt(part)})" if isinstance(part, Arithmetic) else spelt(part)


def _peel(expression: Expression) -> tuple[Expression, list[AnyTransform]] | None:
    """What lies inside the outermost operation, and that operation, if it can be undone."""
    if isinstance(expression, Apply):
        return expression.argument, [expression.transform]
    if not isinstance(expression, Arithmetic) or not expression.operators:
        return None
    *firsts, right = expression.values
    *words, word = expression.operators
    left = Arithmetic(tuple(firsts), tuple(words)) if words else firsts[0]
    if isinstance(right, Constant):
        steps = _with_constant_after(word, right.value)
        return (left, steps) if steps else None
    if all(isinstance(value, Constant) for value in firsts):
        steps = _with_constant_before(float(left.evaluate(None)), word)  # type: ignore[arg-type]
        return (right, steps) if steps else None
    return None


def _with_constant_after(word: str, number: float) -> list[AnyTransform]:
    match word:
        case "+" | "-":
            return [Standardize(-number if word == "+" else number, 1.0)]
        case "*" | "/" if number:
            return [Standardize(0.0, 1 / number if word == "*" else number)]
        case "^" if number:
            return [Power(number)]
    return []


def _with_constant_before(number: float, word: str) -> list[AnyTransform]:
    match word:
        case "+" | "*":
            return _with_constant_after(word, number)
        case "-":
            return [Standardize(number, -1.0)]
        case "/" if number:
            return [*([] if number == 1 else _with_constant_after("*", number)), Power(-1.0)]
    return []
