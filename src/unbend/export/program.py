"""From a graph of symbols to named steps in some language."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import ClassVar

from unbend.export.symbols import Levels, Symbol
from unbend.record import Record
from unbend.tables.table import ColumnReading

# How tightly code binds. In a template, {0:5} brackets its operand unless it binds at 5 or more.
CONDITIONAL, EITHER, BOTH, COMPARISON, SUM, PRODUCT, SIGNED, ATOM = range(8)
Table = Mapping[str, str]
OPERATORS = {
    "add": ("{0:4} + {1:5}", SUM),
    "subtract": ("{0:4} - {1:5}", SUM),
    "multiply": ("{0:5} * {1:6}", PRODUCT),
    "divide": ("{0:5} / {1:6}", PRODUCT),
    "negative": ("-{0:7}", SIGNED),
    "less": ("{0:4} < {1:4}", COMPARISON),
    "less_equal": ("{0:4} <= {1:4}", COMPARISON),
    "greater": ("{0:4} > {1:4}", COMPARISON),
    "greater_equal": ("{0:4} >= {1:4}", COMPARISON),
    "equal": ("{0:4} == {1:4}", COMPARISON),
}

# Every language limits how deep an expression may be; the parser of older SQLite most of all.
MOST_NESTING = 12
MOST_HEIGHT = 100
MOST_CHARACTERS = 8192  # Of an expression with no steps: Excel allows no more in a formula.
_LINE = 84
_TABLES = ("lookup", "piecewise")
_ROLES = {"piecewise": "curve", "lookup": "value", "clip": "held"}  # In the names of steps.
_SUMS = ("add", "subtract")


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


class Code(Record):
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


class Language:
    """Two tables of templates spell the operations, by name or by `_special_case`."""

    functions: ClassVar[Table]  # These never need brackets.
    operators = OPERATORS
    reserved: ClassVar[Iterable[str]] = ()
    longest = math.inf  # Code of more characters becomes a step.
    margin = "  "
    nan: str
    infinity: str

    def __init__(self) -> None:
        self.steps: list[tuple[str, Code]] = []
        self._named: dict[int, Code] = {}  # The steps, by their symbols' order.
        self.tables: list[str] = []  # Definitions that must come before the steps.
        self._taken = {*map(str.lower, self.reserved), "prediction"}

    def string(self, text: str) -> str:
        raise NotImplementedError

    def cell(self, column: ColumnReading) -> str:
        raise NotImplementedError

    def lookup(self, levels: Levels, key: Code) -> str:
        raise NotImplementedError

    def piecewise(self, breaks: Sequence[float], x: Code, branches: list[Code]) -> str:
        raise NotImplementedError

    def number(self, value: float) -> str:
        if math.isnan(value):
            return self.nan
        return repr(float(value)).removesuffix(".0").replace("inf", self.infinity)

    def literal(self, value: str | float) -> str:
        return self.string(value) if isinstance(value, str) else self.number(value)

    def vector(self, values: Iterable[str | float]) -> str:
        return listing(map(self.literal, values), self.margin)

    def template(self, symbol: Symbol) -> tuple[str, int]:
        """With how tightly it binds."""
        name = _special_case(symbol)
        if name not in self.functions and name not in self.operators:
            name = symbol.operation
        return (self.functions[name], ATOM) if name in self.functions else self.operators[name]

    def name(self, label: str) -> str:
        """A new identifier, of plain letters whatever `label` holds."""
        letters = unicodedata.normalize("NFKD", label).encode("ascii", "ignore").decode()
        word = "_".join(re.findall(r"[A-Za-z0-9]+", letters))[:48]
        name = word = word if word[:1].isalpha() else f"x{word}"
        count = 1
        while name.lower() in self._taken:
            count += 1
            name = f"{word}_{count}"
        self._taken.add(name.lower())
        return name

    def define(self, label: str, code: Code) -> str:
        """Add a step, and give the code that refers to it."""
        name = self.name(label)
        self.steps.append((name, code))
        return name

    def forget_steps(self) -> None:
        """Until this is called, results that are written share their steps."""
        self.steps.clear()
        self._named.clear()

    def repeats(self, symbol: Symbol) -> list[int]:
        """How often each operand appears in the code for `symbol`."""
        places = range(len(symbol.operands))
        if symbol.operation in _TABLES or not places:
            return [1 if k else 2 for k in places]
        return [self.template(symbol)[0].count(f"{{{k}") for k in places]

    def write(self, result: Symbol, *, in_steps: bool = True) -> Code:
        """The code for `result`, after `steps` for whatever is labelled, shared or too deep.

        Without steps, repeats multiply, so it gives up with some code beyond `MOST_CHARACTERS`.
        """
        symbols = result.reachable()
        uses: Counter[int] = Counter()
        for symbol in symbols:
            for operand, count in zip(symbol.operands, self.repeats(symbol), strict=True):
                uses[operand.order] += count
        codes: dict[int, Code] = {}
        subjects: dict[int, str] = {}  # The column or term that each symbol is about.
        for symbol in symbols:
            parts = [codes[operand.order] for operand in symbol.operands]
            code = self._named.get(symbol.order) or self.spell(symbol, parts)
            if not in_steps and len(code.text) > MOST_CHARACTERS:
                return code
            about = {subjects[operand.order] for operand in symbol.operands} - {""}
            subject = "sum" if len(about) > 1 else min(about, default="")
            if symbol.operation == "lookup":
                subject = symbol.detail.subject or subject
            subjects[symbol.order] = symbol.label or subject
            shared = uses[symbol.order] > 1
            deep = code.nesting >= MOST_NESTING or code.height >= MOST_HEIGHT
            wordy = len(code.text) > (_LINE // 2 if symbol.operation == "where" else self.longest)
            wanted = symbol.label or symbol.operation in _TABLES or shared or deep or wordy
            if in_steps and wanted and code.height and symbol is not result:
                name = self.define(
                    symbol.label or f"{subject} {_ROLES.get(symbol.operation, 'part')}", code
                )
                code = self._named[symbol.order] = Code(name, stage=code.stage + 1)
            codes[symbol.order] = code
        return codes[result.order]

    def spell(self, symbol: Symbol, parts: list[Code]) -> Code:
        detail = symbol.detail
        binding = ATOM
        match symbol.operation:
            case "constant":
                return Code(self.number(detail), SIGNED if detail < 0 else ATOM)
            case "cell":
                return Code(self.cell(detail))
            case "words":
                return Code(self.vector(detail))
            case "swap":
                text = self.functions["swap"].format(parts[0], *map(self.string, detail))
            case "lookup":
                text = self.lookup(detail, parts[0])
            case "piecewise":
                text = self.piecewise(detail, parts[0], parts[1:])
            case _:
                pattern, binding = self.template(symbol)
                if pattern == "{0}":
                    return parts[0]
                text = pattern.format(*parts, detail=detail)
        first = parts[0]
        flat = binding in (SUM, PRODUCT) and first.binding >= binding
        addends: tuple[str, ...] = ()
        if symbol.operation in _SUMS:
            left = f"{first:{SUM}}"
            last = re.sub(r"^- -", "+ ", re.sub(r"^\+ -", "- ", text[len(left) + 1 :]))
            text = f"{left} {last}"
            addends = (*(first.addends or [left]), last)
        return Code(
            text,
            binding,
            stage=max(part.stage for part in parts),
            nesting=max(part.nesting + (k > 0 or not flat) for k, part in enumerate(parts)),
            height=1 + max(part.height for part in parts),
            addends=addends,
        )


def _special_case(symbol: Symbol) -> str:
    """What is known of the operands, where that settles how a language must guard an operation."""
    first = symbol.operands[0]
    last = symbol.operands[-1].value
    match symbol.operation, last:
        case "date", _ if symbol.detail:
            return "date in UTC"
        case "divide", None | 0:
            return "divide, perhaps by 0"
        case "minimum" | "maximum" as extreme, None:
            return f"{extreme} of unknowns"
        case "power", None if (first.value or 0) <= 0:
            return "unknown power"
        case "power", float(power) if power % 1:
            return "root" if power > 0 else "negative root"
        case "power", float(power) if power < 0:
            return "negative power"
        case "fill", float(value):
            fill = "fill with NaN" if math.isnan(value) else "fill"
            return f"{fill}, never infinite" if first.operation in ("number", *_SUMS) else fill
    return symbol.operation
