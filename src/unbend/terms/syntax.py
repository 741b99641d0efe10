"""A formula's text as a tree, with R's precedence, and that tree as R would print it."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from types import SimpleNamespace
from typing import Any

from unbend.errors import UnbendError
from unbend.terms.names import ESCAPES, enclose, name_number, quote

COLUMN_KINDS = {"number": "column", "category": "category", "date": "date"}
_MOST_DEPTH = 100
_MOST_HEIGHT = 2 * _MOST_DEPTH + 10  # Chains of operators count too, or recursion could run out.
_TIGHT = ("/", "^", ":", "%%", "%/%")
_CHAINS = ("formula", "either", "both", "comparison", "sum", "product", "special", "interaction")

_GRAMMAR = r"""
?formula: either (TILDE either)*
?either: both (OR both)*
?both: negation (AND negation)*
?negation: comparison | NOT negation -> prefix
?comparison: sum (COMPARE sum)?
?sum: product (SIGN product)*
?product: special (TIMES special)*
?special: interaction (SPECIAL interaction)*
?interaction: signed (COLON signed)*
?signed: atom | atom POWER signed -> power | SIGN signed -> prefix
?atom: NUMBER -> number | NAME -> name | QUOTED -> quoted | TEXT -> text
     | "(" either ")" -> group
     | "(" either ("," either)+ ")" -> values
     | "[" either ("," either)* "]" -> values
     | (NAME | QUALIFIED) "(" (argument ("," argument)*)? ")" -> call
argument: either | NAME "=" either
assignments: atom "=" either ("," atom "=" either)*

TILDE: "~"
OR: /\|\|?|or\b/
AND: /&&?|and\b/
NOT: "!"
COMPARE: /[<>=!]=|[<>]/
SIGN: /[-+]/
POWER.2: /\^|\*\*/
TIMES: /[*\/]/
SPECIAL: /%(in|\/)?%/
COLON: ":"
NUMBER.2: /([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?L?/
NAME: /[^\s0-9~|&!<>=+\-*\/^%:(),`"'\\\[\]{}$@#;?][^\s~|&!<>=+\-*\/^%:(),`"'\\\[\]{}$@#;?]*/
QUALIFIED.2: /[A-Za-z]+::[\w.]+/
QUOTED: /`(\\.|[^`\\])+`/s
TEXT: /"(\\.|[^"\\])*"|'(\\.|[^'\\])*'/s
%ignore /\s+/
"""


TRUTH_CONSTANTS = {"TRUE": 1.0, "T": 1.0, "True": 1.0, "FALSE": 0.0, "F": 0.0, "False": 0.0}
CONSTANTS = TRUTH_CONSTANTS | {
    **dict.fromkeys(["pi", "np.pi"], math.pi),
    **dict.fromkeys(["Inf", "np.inf"], math.inf),
    **dict.fromkeys(["NA", "np.nan"], math.nan),
}
SIGNS = {"&&": "&", "and": "&", "||": "|", "or": "|"}
_PACKAGE = re.compile(r"^(np\.|numpy\.|\w+::)")
_SYNONYMS = {
    "L": "lag",
    "d": "diff",
    "absolute": "abs",
    "arccos": "acos",
    "arcsin": "asin",
    "arcsinh": "asinh",
    "arctan": "atan",
    "arctanh": "atanh",
    "arccosh": "acosh",
    "as.double": "as.numeric",
    "as.factor": "factor",
    "as.ordered": "ordered",
    "ceil": "ceiling",
    "droplevels": "factor",
    "if_else": "ifelse",
    "isnan": "is.na",
    "ln": "log",
    "logb": "log",
    "logit": "qlogis",
    "maximum": "pmax",
    "minimum": "pmin",
    "polym": "poly",
    "where": "ifelse",
}


def usual_name(function: str) -> str:
    bare = _PACKAGE.sub("", function)
    return _SYNONYMS.get(bare, bare)


@dataclass(frozen=True)
class Syntax:
    """`kind` says what `value` holds:

    number, text, name, quoted (a name in backticks): itself. prefix: the operator. call: the
    function, with a keyword or "" in `words` for each part. chain: nothing, with the operators
    between the parts in `words`. group: nothing. Once a table is known, names become constant,
    dot, or the column's kind (category, date, or column for numbers). nothing marks the place of
    a random term that was taken out.
    """

    kind: str
    value: Any = None
    parts: tuple[Syntax, ...] = ()
    words: tuple[str, ...] = ()
    written: str = ""  # How it prints, if it stands for something else.
    depth: int = field(default=0, compare=False)  # Of brackets and signs, as the user counts it.
    height: int = field(default=0, compare=False)
    lag: tuple[str, int] | None = None  # Of a lagged column: the original, and the rows back.
    declared: tuple[str, ...] = ()  # Of a category: the order that the table gives its levels.

    @property
    def function(self) -> str | None:
        """A call's function by its usual name, whichever spelling was written."""
        return usual_name(self.value) if self.kind == "call" else None

    @property
    def keywords(self) -> list[tuple[str, Syntax]]:
        return [(word, part) for word, part in zip(self.words, self.parts, strict=True) if word]

    @property
    def positional(self) -> list[Syntax]:
        return [part for word, part in zip(self.words, self.parts, strict=True) if not word]

    @property
    def bare(self) -> str | None:
        """The column's name, if this is nothing but a column."""
        return self.value if self.kind in COLUMN_KINDS.values() else None

    @cached_property
    def columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(node.value for node in self.walk() if node.bare))

    @cached_property
    def label(self) -> str:
        return str(self)

    @property
    def short(self) -> str:
        """For a message."""
        return shorten(self.label)

    @property
    def unwrapped(self) -> Syntax:
        """Without the brackets or I() around it."""
        wrapped = self.kind == "group" or (self.function, self.words) == ("I", ("",))
        return self.parts[0].unwrapped if wrapped else self

    def __str__(self) -> str:
        if self.written:
            return self.written
        parts = list(map(Syntax.__str__, self.parts))
        match self.kind:
            case "number":
                return name_number(self.value)
            case "text":
                return enclose(self.value, '"')
            case "constant" | "dot":
                return self.value
            case "nothing":
                return "(...)"
            case "prefix":
                return self.value + parts[0]
            case "group":
                return f"({parts[0]})"
            case "call":
                named = (f"{k} = {p}" if k else p for k, p in zip(self.words, parts, strict=True))
                return f"{self.value}({', '.join(named)})"
            case "chain":
                signs = (word if word in _TIGHT else f" {word} " for word in self.words)
                return parts[0] + "".join(map(str.__add__, signs, parts[1:]))
        return quote(self.value)

    def walk(self) -> Iterator[Syntax]:
        """This and everything inside it, in the order written."""
        waiting = [self]
        while waiting:
            yield (node := waiting.pop())
            waiting.extend(reversed(node.parts))

    def substitute(self, rule: Callable[[Syntax], Syntax | None]) -> Syntax:
        """With what `rule` gives in place of each outermost node for which it gives anything."""
        return rule(self) or replace(self, parts=tuple([p.substitute(rule) for p in self.parts]))


def parse(text: str, start: str = "formula") -> Syntax:
    """With the start "assignments", the parts are each column and then its value."""
    from lark import UnexpectedInput

    try:
        return _parser().parse(text, start)
    except UnexpectedInput as error:
        ended = getattr(getattr(error, "token", None), "type", None) == "$END"
        at = len(text) if ended else error.pos_in_stream or 0
        raise UnbendError(f'Cannot read "{shorten(text)}": {_explain(text, at)}') from None


def bracketed(node: Syntax) -> Syntax:
    """Safe to print beside any operator."""
    return Syntax("group", None, (node,)) if node.kind in ("chain", "prefix") else node


def shorten(text: str) -> str:
    return text if len(text) <= 80 else f"{text[:50]} ... {text[-25:]}"


def _explain(text: str, at: int) -> str:
    if at == len(text):
        if text.count("(") > text.count(")"):
            return 'a "(" is never closed.'
        return "it ends where a term should follow."
    if text[at] in "`\"'":
        return f"the {text[at]} at character {at + 1} is out of place or never closed."
    if text[at] in "<>":
        return f'"{text[at]}" at character {at + 1} is out of place. Join two tests with &.'
    if text[at] == "=":
        return f'"=" at character {at + 1} is out of place. A test for equality is written ==.'
    return (
        f'"{text[at : at + 20]}" at character {at + 1} is out of place. Join terms with +, and'
        " put a name that has spaces or signs in `backticks`."
    )


def _node(kind: str, value: Any, parts: list[Syntax], words: Iterable[str] = ()) -> Syntax:
    nests = value is not None or kind == "group" or words == ["^"]
    depth = nests + max((part.depth for part in parts), default=0)
    height = 1 + max((part.height for part in parts), default=0)
    if depth > _MOST_DEPTH or height > _MOST_HEIGHT:
        raise UnbendError(f"The formula nests more than {_MOST_DEPTH} levels deep; flatten it.")
    return Syntax(kind, value, tuple(parts), tuple(map(str, words)), depth=depth, height=height)


def _unescape(token: str) -> str:
    meanings = {letter: character for character, letter in ESCAPES.items()}
    return re.sub(r"\\(.)", lambda found: meanings.get(found[1], found[1]), token[1:-1], flags=re.S)


@cache
def _parser() -> Any:
    from lark import Lark  # With the grammar it takes 50 ms, which a bare target does without.

    def chain(items: list[Any]) -> Syntax:
        return _node("chain", None, items[::2], items[1::2])

    def call(items: list[Any]) -> Syntax:
        name, *given = items
        return _node("call", str(name), [g[1] for g in given], [g[0] for g in given])

    # Built as it is parsed, so that no depth of nesting needs recursion before it is refused.
    builder = SimpleNamespace(
        **dict.fromkeys(_CHAINS, chain),
        power=lambda items: _node("chain", None, items[::2], ["^"]),
        prefix=lambda items: _node("prefix", str(items[0]), items[1:]),
        group=lambda items: _node("group", None, items),
        call=call,
        values=lambda items: _node("call", "c", items, [""] * len(items)),
        assignments=lambda items: _node("assignments", None, items),
        argument=lambda items: ["", *items][-2:],
        number=lambda items: Syntax("number", float(items[0].removesuffix("L"))),
        name=lambda items: Syntax("name", str(items[0])),
        quoted=lambda items: Syntax("quoted", _unescape(items[0])),
        text=lambda items: Syntax("text", _unescape(items[0])),
    )
    return Lark(_GRAMMAR, start=["formula", "assignments"], parser="lalr", transformer=builder)
