"""`--test`: equations among coefficients, read as the rows of R b = q."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise

import numpy as np

from unbend.errors import UnbendError, did_you_mean
from unbend.passes.blocks import Floats
from unbend.tables.names import match_all
from unbend.tables.wording import listed, quoted
from unbend.terms.syntax import Syntax, parse

_BREAKS = "+-*/=,() <>!^&|;"  # What may follow a name.
_SIGN = re.compile(r"==|[-+*/=,()]")
_UNKNOWN = re.compile(r"(\([^()]*\)|[^-+*/=,<>!^&|;])+")
_NUMBER = re.compile(r"(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
_FORM = 'Write sums of coefficients and numbers, as in "a = b, 2 * c + d = 1".'
_LONGEST = 20_000
_WHOLE_TERM = re.compile(r" ?`([\d ]*)`( = 0)? ?")
_NUMBER_THEN_NAME = re.compile(r"([\d.]) `")


def restrictions(text: str, names: Sequence[str], terms: Mapping[str, Sequence[int]]) -> Floats:
    """Each row, times the coefficients and then 1, is 0 under the hypothesis.

    A side that stands alone equals 0, and so may all the coefficients of one of `terms`.
    """
    if len(text) > _LONGEST:
        raise UnbendError("it is too long. To test all of a term's coefficients, name the term.")
    meanings = {name: f"`{' '.join(map(str, own))}`" for name, own in terms.items()}
    meanings |= {name: f"`{k}`" for k, name in enumerate(names)}
    meanings = {":".join(name.split(":")[::-1]): own for name, own in meanings.items()} | meanings
    rows = []
    for equation in " ".join(_tokens(text.strip(), meanings, names)).split(","):
        if term := _WHOLE_TERM.fullmatch(equation):
            rows += [_unit(int(k), len(names)) for k in term[1].split()]
        else:
            sides = equation.split("=") if "=" in equation else [equation, "0"]
            values = [_side(side, names) for side in sides]
            rows += [left - right for left, right in pairwise(values)]
    if not np.isfinite(rows).all():
        raise UnbendError("it divides by 0, or holds a number that is too large.")
    if not all(row[:-1].any() for row in rows):
        raise UnbendError(f"an equation says nothing about any coefficient. {_FORM}")
    return np.array(rows)


def _tokens(text: str, meanings: Mapping[str, str], names: Sequence[str]) -> Iterator[str]:
    """Signs, numbers, and in place of each name the places of its coefficients, as in `2 3`.

    A name may hold any sign, so the longest that fits is taken.
    """
    reach = 2 * max(map(len, meanings), default=0)
    known = list(meanings)
    while text := text.lstrip():
        ends = (k for k in range(min(reach, len(text)), 0, -1) if text[k : k + 1] in _BREAKS)
        pieces = (text[:k] for k in ends if not _NUMBER.fullmatch(text[:k].strip()))
        if found := match_all(pieces, known):
            word = max(found, key=len)
            yield meanings[known[found[word]]]
        elif plain := _NUMBER.match(text) or _SIGN.match(text):
            word = plain[0]
            yield word.replace("==", "=")
        elif unknown := _UNKNOWN.match(text):
            word = unknown[0].strip()
            hint = did_you_mean(word, names) or f" It has {listed(names or ['none'])}."
            raise UnbendError(f"the model has no coefficient {quoted(word)}.{hint}")
        else:
            raise UnbendError(f'"{text[0]}" is out of place; only equalities are tested. {_FORM}')
        text = text[len(word) :]


def _unit(place: int, count: int) -> Floats:
    return np.eye(1, count + 1, place)[0]


def _side(text: str, names: Sequence[str]) -> Floats:
    """The multiple of each coefficient, and then the constant."""
    try:
        node = parse(_NUMBER_THEN_NAME.sub(r"\1 * `", text))  # "2 a" is "2 * a".
    except UnbendError:
        raise UnbendError(f"it cannot be read. {_FORM}") from None
    return _linear(node, names)


def _linear(node: Syntax, names: Sequence[str]) -> Floats:
    parts = [_linear(part, names) for part in node.parts]
    match node.kind:
        case "number":
            return node.value * _unit(len(names), len(names))
        case "quoted" if " " in node.value:
            own = listed([names[int(k)] for k in node.value.split()])
            raise UnbendError(f"a term of several coefficients can only equal 0. Name one: {own}.")
        case "quoted":
            return _unit(int(node.value), len(names))
        case "prefix" if node.value == "-":
            return -parts[0]
    total = parts[0]
    for sign, part in zip(node.words, parts[1:], strict=True):
        if sign in "+-":
            total = total + part if sign == "+" else total - part
        elif sign in "*/" and not part[:-1].any():
            total = total * part[-1] if sign == "*" else total / part[-1]
        elif sign == "*" and not total[:-1].any():
            total = total[-1] * part
        else:
            raise UnbendError(f"it is not linear in the coefficients. {_FORM}")
    return total
