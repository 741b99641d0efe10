"""From a graph of symbols to named steps in some language."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

from unbend.export.symbols import Symbol
from unbend.tables.table import ColumnReading

# How tightly code binds. In a template, {0:5} brackets its operand unless it binds at 5 or more.
CONDITIONAL, EITHER, BOTH, COMPARISON, SUM, PRODUCT, SIGNED, ATOM = range(8)
Template = tuple[str, int]

ARITHMETIC: dict[str, Template] = {
    "add": ("{0:4} + {1:5}", SUM),
    "subtract": ("{0:4} - {1:5}", SUM),
    "multiply": ("{0:5} * {1:6}", PRODUCT),
    "divide": ("{0:5} / {1:6}", PRODUCT),
    "negative": ("-{0:7}", SIGNED),
}
SIGNS = {"less": "<", "less_equal": "<=", "greater": ">", "greater_equal": ">=", "equal": "=="}

# Every language limits how deep an expression may be; the parser of older SQLite most of all.
MOST_NESTING = 12
MOST_HEIGHT = 100
_LINE = 84
_TABLES = ("lookup", "piecewise")


def calls(**names: str) -> dict[str, Template]:
    """Templates for functions of one argument."""
    return {operation: (f"{name}({{0}})", ATOM) for operation, name in names.items()}


def helpers_for(code: str, helpers: Mapping[str, str]) -> list[str]:
    """The definitions that `code` needs. Each may call only those that follow it."""
    needed: list[str] = []
    for name, helper in helpers.items():
        if re.search(rf"\b{name}\(", "".join([code, *needed])):
            needed.append(helper)
    return needed


def indent(text: str, margin: str) -> str:
    """Every line but the first."""
    return text.replace("\n", "\n" + margin)


def listing(items: Iterable[str], margin: str) -> str:
    """The inside of a pair of brackets: on one line if it is short."""
    lines: list[str] = []
    for item in items:
        if lines and len(lines[-1]) + len(item) < _LINE - 16:
            lines[-1] += f", {item}"
        else:
            lines.append(item)
    if len(lines) < 2 and "\n" not in "".join(lines):
        return "".join(lines)
    return indent("\n" + ",\n".join(lines), margin) + "\n"


@dataclass(frozen=True)
class Code:
    text: str
    binding: int = ATOM
    stage: int = 0  # The longest chain of steps that must come first.
    nesting: int = 0
    height: int = 0
    addends: tuple[str, ...] = ()  # Of a sum, each with its sign.

    def __format__(self, least_binding: str) -> str:
        return f"({self.text})" if self.binding < int(least_binding or 0) else self.text

    def laid_out(self, margin: str) -> str:
        """A long sum gets a line for each term."""
        if len(self.text) <= _LINE or len(self.addends) < 2:
            return self.text
        return "(" + indent("\n" + "\n".join(self.addends), margin) + "\n)"


@dataclass(frozen=True)
class Statement:
    name: str
    code: Code


class Language:
    templates: ClassVar[Mapping[str, Template]]
    reserved: ClassVar[frozenset[str]] = frozenset()
    longest: ClassVar[float] = math.inf  # Code of more characters becomes a step.
    nan: ClassVar[str]
    infinity: ClassVar[str]

    def __init__(self) -> None:
        self.steps: list[Statement] = []
        self._taken = {*map(str.lower, self.reserved), "prediction"}

    def cell(self, column: ColumnReading) -> str:
        raise NotImplementedError

    def lookup(self, symbol: Symbol, key: Code) -> Code:
        raise NotImplementedError

    def piecewise(self, breaks: list[str], x: Code, branches: list[Code]) -> Code:
        raise NotImplementedError

    def template(self, symbol: Symbol) -> Template:
        return self.templates[symbol.operation]

    def detail(self, symbol: Symbol) -> Any:
        """What a template's {detail} stands for."""
        raise NotImplementedError

    def number(self, value: float) -> str:
        if math.isfinite(value):
            return repr(float(value)).removesuffix(".0")
        return self.nan if math.isnan(value) else "-" * (value < 0) + self.infinity

    def name(self, label: str) -> str:
        """A new identifier, of plain letters whatever `label` holds."""
        letters = unicodedata.normalize("NFKD", label).encode("ascii", "ignore").decode()
        word = "_".join(re.findall(r"[A-Za-z0-9]+", letters))[:48]
        name = word = word if word[:1].isalpha() else f"x{word}"
        count = 1
        while name.lower() in self._taken:
            name = f"{word}_{(count := count + 1)}"
        self._taken.add(name.lower())
        return name

    def define(self, label: str, code: Code) -> str:
        """Add a step, and give the code that refers to it."""
        self.steps.append(Statement(self.name(label), code))
        return self.steps[-1].name

    def repeats(self, symbol: Symbol) -> list[int]:
        """How often each operand appears in the code for `symbol`."""
        if symbol.operation in _TABLES or not symbol.operands:
            return [2, *[1] * len(symbol.operands)][: len(symbol.operands)]
        return [self.template(symbol)[0].count(f"{{{k}") for k in range(len(symbol.operands))]

    def write(self, result: Symbol, *, in_steps: bool = True) -> Code:
        """The code for `result`, after `steps` for whatever is labelled, shared or too deep."""
        symbols = reachable(result)
        uses: Counter[int] = Counter()
        for symbol in reversed(symbols):
            copies = uses[symbol.order] if _is_short(symbol) else 1
            for operand, count in zip(symbol.operands, self.repeats(symbol), strict=True):
                uses[operand.order] += count * max(copies, 1)
        codes: dict[int, Code] = {}
        subjects: dict[int, str] = {}
        for symbol in symbols:
            code = self.spell(symbol, [codes[operand.order] for operand in symbol.operands])
            about = {subjects[operand.order] for operand in symbol.operands} - {""}
            subject = symbol.label or (min(about) if len(about) == 1 else "sum" if about else "")
            if symbol.operation == "lookup":
                subject = symbol.label or symbol.detail.subject or subject
            subjects[symbol.order] = subject
            shared = uses[symbol.order] > 1 and not _is_short(symbol)
            deep = code.nesting >= MOST_NESTING or code.height >= MOST_HEIGHT
            wordy = len(code.text) > (_LINE // 2 if symbol.operation == "where" else self.longest)
            wanted = symbol.label or symbol.operation in _TABLES or shared or deep or wordy
            if in_steps and wanted and code.height and symbol is not result:
                name = self.define(symbol.label or f"{subject} {_role(symbol)}", code)
                code = Code(name, stage=code.stage + 1)
            codes[symbol.order] = code
        return codes[result.order]

    def spell(self, symbol: Symbol, parts: list[Code]) -> Code:
        match symbol.operation:
            case "constant":
                return Code(self.number(symbol.detail), SIGNED if symbol.detail < 0 else ATOM)
            case "cell":
                return Code(self.cell(symbol.detail))
            case "lookup":
                made = self.lookup(symbol, parts[0])
            case "piecewise":
                made = self.piecewise(list(map(self.number, symbol.detail)), parts[0], parts[1:])
            case _:
                pattern, binding = self.template(symbol)
                if pattern == "{0}":
                    return parts[0]
                made = Code(pattern.format(*parts, detail=self.detail(symbol)), binding)
        flat = made.binding in (SUM, PRODUCT) and parts[0].binding >= made.binding
        addends: tuple[str, ...] = ()
        if symbol.operation in ("add", "subtract"):
            first = format(parts[0], str(SUM))
            addends = (*(parts[0].addends or [first]), made.text[len(first) + 1 :])
        return Code(
            made.text,
            made.binding,
            stage=max(part.stage for part in parts),
            nesting=max(part.nesting + (k > 0 or not flat) for k, part in enumerate(parts)),
            height=1 + max(part.height for part in parts),
            addends=addends,
        )


def reachable(result: Symbol) -> list[Symbol]:
    """What `result` depends on, operands first."""
    found, waiting = {}, [result]
    while waiting:
        if (symbol := waiting.pop()).order not in found:
            found[symbol.order] = symbol
            waiting += symbol.operands
    return [found[order] for order in sorted(found)]


def _role(symbol: Symbol) -> str:
    if symbol.operation != "lookup":
        return {"piecewise": "curve", "clip": "held"}.get(symbol.operation, "part")
    values = symbol.detail.values
    indicator = 1 in values and not any(value % 1 > 0 or abs(value) > 1 for value in values)
    return f"is {str(symbol.detail.keys[values.index(1)]).strip()}" if indicator else "effect"


def _is_short(symbol: Symbol) -> bool:
    """Such as x - 2, which is clearer repeated than named. Then x itself must be a name."""
    if symbol.operation not in ("add", "subtract") or symbol.operands[1].value is None:
        return False
    return symbol.operands[0].operation not in ("add", "subtract") or bool(symbol.operands[0].label)
