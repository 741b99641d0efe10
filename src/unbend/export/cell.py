"""A short equation as one spreadsheet formula, which gives `prediction` for the row beside it."""

import re
import sys
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from unbend.export.excel import DAYS_TO_1970, Excel
from unbend.export.program import MOST_CHARACTERS, Code
from unbend.export.symbols import Levels, Symbol
from unbend.export.trace import SymbolBlock
from unbend.findings.summary import MeanRule
from unbend.model.calibrated import BackTransform, Calibrated
from unbend.model.distributed import Distributed
from unbend.model.model import Model
from unbend.record import Record
from unbend.terms.transforms import LogOdds, Power


class CellFormula(Record):
    formula: str  # As English Excel takes it: with its names, commas and decimal points.
    cells: dict[str, str]  # Where it expects each column.


def cell_formula(model: Model, rule: MeanRule, columns: Sequence[str]) -> CellFormula | None:
    """For row 2 of a sheet with these `columns`. None if one cell cannot hold it."""
    language = _OneCell(columns, row="2")
    cells = {name: language.cells[name] for name in model.design.columns}
    block: Any = _SheetRow(model)
    assert isinstance(model.outcome, Calibrated | Distributed)
    with np.errstate(all="ignore"):
        median = _undone(model.outcome.back, block.graph.symbol(model.fitted(block)))
        mean = np.clip(rule.factor * median + rule.constant, *rule.limits)
    formula = f"={language.write(block.graph.symbol(mean), in_steps=False)}"
    return CellFormula(formula, cells) if len(formula) <= MOST_CHARACTERS else None


def _undone(back: BackTransform, value: Any) -> Any:
    """In ways that name `value` once, since a formula must spell it out each time."""
    if back.family is not None:
        logit = back.family.link.name == "logit"
        return LogOdds().invert(value) if logit else back.family.mean(value)
    value = np.clip(value, *back.trusted) if back.steps else value
    for step in back.steps:
        root = step == Power(0.5) and back.trusted[0] >= 0
        value = value**2 if root else step.invert(value)
    return value


class _Words(Record):
    """Stands in for a column's `Labels`."""

    cell: Symbol

    def recode(self, code_of: Mapping[str, int], unknown: int, missing: int) -> Symbol:
        return self.cell.look_up(Levels(tuple(code_of), tuple(code_of.values()), unknown, missing))

    match = recode  # The formula itself overlooks case and spaces.


class _SheetRow(SymbolBlock):
    def labels(self, name: str) -> Any:
        return _Words(self.cell(name))


class _OneCell(Excel):
    most_pieces = sys.maxsize
    functions = Excel.functions | {
        "number": 'IF({0} = "", NA(), {0} + 0)',
        "date": f'IF({{0}} = "", NA(), {{0}} - {DAYS_TO_1970})',
        "fill with NaN": "{0}",
        "fill with NaN, never infinite": "{0}",
    }

    def spell(self, symbol: Symbol, parts: list[Code]) -> Code:
        """Only an empty cell is filled: text that is no number stays an error."""
        if symbol.operation == "fill" and symbol.operands[0].operation in ("number", "date"):
            return Code(parts[0].text.replace("NA()", parts[1].text))
        return super().spell(symbol, parts)

    def lookup(self, levels: Levels, key: Code) -> str:
        tests: dict[float, list[str]] = {}
        for level, value in levels.items():
            if value != levels.unseen:
                same = (
                    _is(key, level, levels.keys)
                    if levels.of_text
                    else f"{key:4} = {self.number(level)}"
                )
                tests.setdefault(value, []).append(same)
        code, missing = map(self.number, levels.others)
        for value, own in tests.items():
            test = own[0] if len(own) == 1 else f"OR({', '.join(own)})"
            code = f"IF({test}, {self.number(value)}, {code})"
        if not levels.of_text:
            return f"IFERROR({code}, {missing})"
        return code if levels.missing == levels.unseen else f'IF({key} = "", {missing}, {code})'


def _is(cell: Code, level: str, levels: Sequence[str]) -> str:
    """Case counts only where it tells two levels apart, as in `predict`."""
    if [each.lower() for each in levels].count(level.lower()) > 1:
        return f"EXACT({cell}, {_quoted(level)})"
    same = f"EXACT(LOWER(TRIM({cell})), LOWER(TRIM({_quoted(level)})))"
    if level.isascii() and level == " ".join(level.split()):
        same = f"LOWER(TRIM({cell})) = {_quoted(level.lower())}"
    if level.lower() in ("true", "false"):  # A spreadsheet makes a truth value of these words.
        return f"IF(ISLOGICAL({cell}), {cell} = {level.upper()}(), {same})"
    return same


def _quoted(text: str) -> str:
    escaped = text.replace('"', '""')
    return '"' + re.sub(r"[\x00-\x1f]", lambda c: f'" & CHAR({ord(c[0])}) & "', escaped) + '"'
