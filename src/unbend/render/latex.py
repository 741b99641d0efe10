"""A short equation as LaTeX, for amsmath. Names and levels are set as text."""

import re
from collections.abc import Iterator

from unbend.errors import UnbendError
from unbend.findings.summary import Equation, FitSummary
from unbend.render.targets import search_words
from unbend.render.wording import rounded
from unbend.terminal import printable
from unbend.terms.names import name_number
from unbend.terms.syntax import Syntax, parse

_SPECIAL = {
    **{sign: f"\\{sign}" for sign in "#$%&_{}"},
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
}
_SIGNS = {
    **dict.fromkeys(":*", r"\times"),
    **{"==": "=", "!=": r"\ne", "<=": r"\le", ">=": r"\ge", "%in%": r"\in"},
    **{sign: sign for sign in "+-/<>"},
}
_CALLS = {
    "I": "%s",
    "sqrt": r"\sqrt{%s}",
    "log": r"\ln(%s)",
    "pmax": r"\max(%s)",
    "pmin": r"\min(%s)",
    "c": r"\{%s\}",
    "as.numeric": "[%s]",
}
_LINE = 110  # Characters of LaTeX; about half of them show.


def latex_equation(summary: FitSummary) -> str | None:
    equation = summary.equation
    if summary.short is None or equation is None:
        return None
    left_side = search_words(summary, equation.response).left_side(equation.link)
    response = _text(left_side) if equation.link else _label(equation.response)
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
        for name, b, digits in term.coefficients:
            label = (
                f"[{_label(term.label)} = {_text(name)}]" if term.kind == "levels" else _label(name)
            )
            if b:
                yield rf"{'-' if b < 0 else '+'} {_number(abs(b), digits)}\,{label}"
    if equation.offset:
        yield f"+ {_text('the offset')}"


def _label(label: str) -> str:
    try:
        return _spelt(parse(label))
    except UnbendError:  # As in poly(x, 2)1, which names a column and is no term.
        return _text(label)


def _spelt(node: Syntax) -> str:
    parts = [*map(_spelt, node.parts)]
    match node.kind:
        case "number":
            return _exponent(name_number(node.value))
        case "group":
            return f"({parts[0]})"
        case "call" if node.value == "I" and node.parts[0].kind == "chain":
            return parts[0] if node.parts[0].words in (("^",), ("/",)) else f"({parts[0]})"
        case "call" if not any(node.words):
            template = _CALLS.get(node.value, _text(node.value).replace("%", "%%") + "(%s)")
            return template % ", ".join(parts)
        case "prefix" if node.value == "-":
            return f"-{parts[0]}"
        case "chain" if node.words == ("^",):
            return f"{parts[0]}^{{{parts[1]}}}"
        case "chain" if node.words == ("/",):
            return rf"\frac{{{parts[0]}}}{{{parts[1]}}}"
        case "chain" if set(node.words) <= _SIGNS.keys():
            rest = zip(node.words, parts[1:], strict=True)
            return parts[0] + "".join(f" {_SIGNS[word]} {part}" for word, part in rest)
    return _text(node.value if node.kind in ("name", "quoted", "text") else str(node))


def _number(value: float, digits: int) -> str:
    return _exponent(rounded(value, digits)).replace(",", "{,}")


def _exponent(number: str) -> str:
    return re.sub(r"e(.+)", lambda found: rf" \times 10^{{{int(found[1])}}}", number)


def _text(text: str) -> str:
    return r"\text{" + latex_escaped(text) + "}"


def latex_escaped(text: str) -> str:
    return "".join(_SPECIAL.get(c, c) for c in printable(text))
