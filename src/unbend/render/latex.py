"""A short equation as LaTeX, for amsmath. Names and levels are set as text."""

import re
from collections.abc import Iterator, Mapping

from unbend.errors import UnbendError
from unbend.findings.summary import Equation, EquationTerm, FitSummary
from unbend.render.latex_text import latex_escaped
from unbend.render.vocabulary import search_words
from unbend.render.wording import rounded
from unbend.terms.names import name_number
from unbend.terms.syntax import Syntax, parse

__all__ = ["latex_equation", "latex_escaped"]

_ARITHMETIC = {"*": r"\times", **{sign: sign for sign in "+-/"}}
_TESTS = {
    **{"==": "=", "!=": r"\ne", "<": "<", ">": ">", "<=": r"\le", ">=": r"\ge", "%in%": r"\in"},
    **dict.fromkeys(["&", "&&", "and"], r"\land"),
    **dict.fromkeys(["|", "||", "or"], r"\lor"),
}
# By function and number of arguments. Any other call is set as it was written.
_CALLS = {
    ("sqrt", 1): r"\sqrt{{{0}}}",
    ("exp", 1): r"\exp({0})",
    ("abs", 1): r"\lvert {0} \rvert",
    ("log", 1): r"\ln({0})",
    ("log", 2): r"\log_{{{1}}}({0})",
    ("log2", 1): r"\log_{{2}}({0})",
    ("log10", 1): r"\log_{{10}}({0})",
    ("pmax", 2): r"\max({0}, {1})",
    ("pmin", 2): r"\min({0}, {1})",
}
_LINE = 110  # Characters of LaTeX; about half of them show.


def latex_equation(summary: FitSummary) -> str | None:
    equation = summary.equation
    if summary.short is None or equation is None:
        return None
    left_side = search_words(summary, equation.response).left_side(equation.link)
    response = _text(left_side) if equation.link else _label(equation.response)
    if response.startswith("["):  # Or `aligned` would take it for its own option.
        response = "{}" + response
    lines = [f"{response} ={{}} & {_number(*equation.intercept)}"]
    for piece in _pieces(equation):
        if len(lines[-1] + piece) > _LINE:
            lines.append("&")
        lines[-1] += f" {piece}"
    if said := search_words(summary).undoing(summary, equation):
        lines.append(f"& {_text(said)}")
    return "\\begin{aligned}\n" + " \\\\\n".join(lines) + "\n\\end{aligned}"


def _pieces(equation: Equation) -> Iterator[str]:
    for term in equation.terms:
        if term.kind == "absorbed":
            yield f"+ {_text(f'the effect of {term.label}')}"
            continue
        for name, b, digits in term.coefficients:
            if b:
                label = _column(term, name)
                times = r" \times " if label[0].isdigit() else r"\,"
                yield f"{'-' if b < 0 else '+'} {_number(abs(b), digits)}{times}{label}"
    if equation.offset:
        yield f"+ {_text('the offset')}"


def _column(term: EquationTerm, name: str) -> str:
    if term.kind == "levels":
        return f"[{_label(term.label)} = {_text(name)}]"
    # A name such as x:size1-2 ends in a level, and only looks like arithmetic.
    return _label(name) if name == term.label else _text(name)


def _label(label: str) -> str:
    try:
        node = parse(label)
    except UnbendError:
        return _text(label)
    # Only here is a colon a product; further in, 1:3 is a sequence.
    factors = node.parts if node.kind == "chain" and set(node.words) == {":"} else [node]
    return r" \times ".join(map(_factor, factors))


def _factor(node: Syntax) -> str:
    """Safe beside a multiplication."""
    node = node.unwrapped
    loose = node.kind == "prefix" or (node.kind == "chain" and node.words not in (("^",), ("/",)))
    return f"({_spelt(node)})" if loose and not _is_test(node) else _spelt(node)


def _atom(node: Syntax) -> str:
    """Safe under a power, or after a division."""
    node = node.unwrapped
    spelt = _spelt(node)
    loose = node.kind in ("chain", "prefix") or (node.kind == "number" and "^" in spelt)
    return f"({spelt})" if loose and not _is_test(node) else spelt


def _is_test(node: Syntax) -> bool:
    """A test is set in square brackets, which stand for 1 if it holds, and 0 if not."""
    if node.kind == "chain":
        return set(node.words) <= _TESTS.keys()
    return node.kind == "prefix" and node.value == "!"


def _spelt(node: Syntax) -> str:
    match node.kind:
        case "name" | "quoted" | "text":
            return _text(node.value)
        case "number":
            return _exponent(name_number(node.value))
        case _ if node.unwrapped is not node:
            return _factor(node)
        case "call":
            return _call(node)
        case "prefix":
            operand = _factor(node.parts[0])
            return rf"[\lnot {operand}]" if node.value == "!" else node.value + operand
        case "chain" if node.words == ("^",):
            return f"{_atom(node.parts[0])}^{{{_spelt(node.parts[1].unwrapped)}}}"
        case "chain" if node.words == ("/",):
            return r"\frac" + "".join(f"{{{_spelt(part.unwrapped)}}}" for part in node.parts)
        case "chain" if _is_test(node):
            return f"[{_chain(node, _TESTS)}]"
        case "chain" if set(node.words) <= _ARITHMETIC.keys():
            return _chain(node, _ARITHMETIC)
    return f"({_text(str(node))})"


def _chain(node: Syntax, signs: Mapping[str, str]) -> str:
    spelt = _spelt(node.parts[0])
    for word, part in zip(node.words, node.parts[1:], strict=True):
        spelt += f" {signs[word]} {_atom(part) if word == '/' else _spelt(part)}"
    return spelt


def _call(node: Syntax) -> str:
    parts = [*map(_spelt, node.parts)]
    if not node.keywords:
        if template := _CALLS.get((str(node.function), len(parts))):
            return template.format(*parts)
        if node.function == "c":
            return rf"\{{{', '.join(parts)}\}}"
        if node.function == "as.numeric" and _is_test(test := node.parts[0].unwrapped):
            return _spelt(test)
    named = zip(node.words, parts, strict=True)
    arguments = (f"{_text(word)} = {part}" if word else part for word, part in named)
    return f"{_text(node.value)}({', '.join(arguments)})"


def _number(value: float, digits: int) -> str:
    return _exponent(rounded(value, digits)).replace(",", "{,}")


def _exponent(number: str) -> str:
    return re.sub(r"e(.+)", lambda found: rf" \times 10^{{{int(found[1])}}}", number)


def _text(text: str) -> str:
    return r"\text{" + latex_escaped(text) + "}"
