"""A model as a workbook of live formulas. An error value stands for NaN."""

import io
import math
from typing import Any

import xlsxwriter
from xlsxwriter.utility import xl_col_to_name

from unbend.errors import UnbendError
from unbend.model.model import Model
from unbend.render.export.program import (
    ARITHMETIC,
    ATOM,
    SIGNS,
    Code,
    Language,
    Step,
    Template,
    calls,
)
from unbend.render.export.symbols import Levels, Symbol
from unbend.render.export.trace import introduction, trace
from unbend.tables.spreadsheet import write_text

_ROWS = 200
_MOST_CHARACTERS = 8192  # Excel's limits: of a formula, and of a sheet's columns.
_MOST_COLUMNS = 16_384
_MOST_PIECES = 254
_ROW = "§"  # Stands for the row's number. No text of the user's ever enters a formula.
_DAYS_TO_1970 = 25_569
_USAGE = (
    "Type or paste rows into the blue columns of the sheet Predict.",
    f"Its first {_ROWS} rows have formulas; copy them down for more.",
    "The grey columns show the working. The prediction is #N/A where there is none.",
)


class _Excel(Language):
    nan, infinity = "NA()", "1E+307"
    longest = _MOST_CHARACTERS / 4
    templates = (
        ARITHMETIC
        | {name: (f"IFERROR({{0}} {sign} {{1}}, FALSE)", ATOM) for name, sign in SIGNS.items()}
        | calls(absolute="ABS", exp="EXP", sqrt="SQRT", log="LN", log10="LOG10", floor="INT")
        | calls(sinh="SINH", arcsinh="ASINH", sin="SIN", cos="COS", arcsin="ASIN", arctan="ATAN")
        | calls(isnan="ISERROR", isfinite="ISNUMBER", logical_not="NOT")
        | {
            operation: (pattern, ATOM)
            for operation, pattern in {
                "equal": "IFERROR({0} = {1}, FALSE)",
                "logical_and": "AND({0}, {1})",
                "logical_or": "OR({0}, {1})",
                "where": "IF({0}, {1}, {2})",
                "power": "POWER({0}, {1})",
                "fill": "IFERROR({0}, {1})",
                "clip": "MIN(MAX({0}, {1}), {2})",
                "minimum": "MIN({0}, {1})",
                "maximum": "MAX({0}, {1})",
                "log2": "LOG({0}, 2)",
                "log1p": "IF(ABS({0}) < 1, 2 * ATANH({0:5} / (2 + {0:5})), LN(1 + {0:5}))",
                "expm1": "IF(ABS({0}) < 1, 2 * SINH({0:5} / 2) * EXP({0:5} / 2), EXP({0}) - 1)",
                "number": 'IF(TRIM({0}) = "", NA(), {0} + 0)',
                "date": f'IF(TRIM({{0}}) = "", NA(), {{0}} - {_DAYS_TO_1970})',
                "text": '({0} & "")',
                "stray": 'IFERROR(1 * AND(ISERROR({0}), TRIM({1}) <> "", {1} <> "NA"), 0)',
                "lower": "LOWER(TRIM({0}))",
            }.items()
        }
    )

    def __init__(self, inputs: tuple[str, ...]) -> None:
        super().__init__()
        self._place = {name: k for k, name in enumerate(inputs)}
        self.tables: list[tuple[str, Levels]] = []

    def template(self, symbol: Symbol) -> Template:
        if symbol.operation == "power" and (symbol.operands[1].value or 0) % 1:
            return "POWER(IF({0} < 0, NA(), {0}), {1})", ATOM  # It would take a cube root of -8.
        return super().template(symbol)

    def number(self, value: float) -> str:
        return super().number(value).upper()

    def cell(self, column: str) -> str:
        return xl_col_to_name(self._place[column]) + _ROW

    def define(self, label: str, code: Code) -> str:
        self.steps.append(Step(f"{label} as read" if label in self._place else label, code))
        return xl_col_to_name(len(self._place) + len(self.steps)) + _ROW

    def lookup(self, symbol: Symbol, key: Code) -> Code:
        """Not with MATCH, which takes * and ? in a level for wildcards."""
        levels, source = symbol.detail, symbol.operands[0]
        first, last = 2 * len(self.tables), max(len(levels.keys), 1) + 1
        self.tables.append((source.label or "value", levels))
        keys, values = (
            f"Levels!${c}$2:${c}${last}" for c in map(xl_col_to_name, (first, first + 1))
        )
        empty, tests = f'TRIM({key}) = ""', [f"EXACT(LOWER(TRIM({keys})), {key})"]
        if source.operation == "text":  # TRIM also joins inner spaces, so it is tried second.
            tests = [f"EXACT({keys}, {key})", f"EXACT(TRIM({keys}), TRIM({key}))"]
        elif source.operation != "lower":
            empty, tests = f"ISERROR({key})", [f"({keys} = {key})"]
        found = self.number(levels.unseen)
        for same in reversed(tests):
            value = f"INDEX({values}, SUMPRODUCT({same} * ROW({values})) - 1)"
            found = f"IF(SUMPRODUCT(1 * {same}) = 1, {value}, {found})"
        return Code(f"IF({empty}, {self.number(levels.missing)}, {found})")

    def piecewise(self, breaks: list[str], x: Code, branches: list[Code]) -> Code:
        if len(branches) > _MOST_PIECES:
            raise _too_large()
        piece = " + ".join(["1", *(f"({x} >= {start})" for start in breaks)])
        return Code(f"CHOOSE({piece}, {', '.join(map(format, branches))})")


def excel_workbook(model: Model) -> bytes:
    inputs = model.design.columns
    language = _Excel(inputs)
    result = language.write(trace(model, can_stop=False))
    steps = [Step("prediction", result), *language.steps]
    # A row with nothing in it stays blank.
    filled = f"COUNTA($A{_ROW}:${xl_col_to_name(len(inputs) - 1)}{_ROW})" if inputs else "1"
    formulas = [f'=IF({filled} = 0, "", {step.code})' for step in steps]
    longest = max(len(formula.replace(_ROW, "1048576")) for formula in formulas)
    width = max(len(inputs) + len(steps), 2 * len(language.tables))
    if longest > _MOST_CHARACTERS or width > _MOST_COLUMNS:
        raise _too_large()
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"in_memory": True}) as book:
        _write_predictions(book, model, [step.name for step in steps], formulas)
        if language.tables:
            _write_levels(book, language.tables)
        about = book.add_worksheet("About")
        for row, line in enumerate([*_USAGE, "", *introduction(model)]):
            write_text(about, row, 0, line)
    return content.getvalue()


def _write_predictions(book: Any, model: Model, names: list[str], formulas: list[str]) -> None:
    sheet, inputs = book.add_worksheet("Predict"), model.design.columns
    dates = {reading.name for reading in model.readings if reading.kind == "date"}
    sheet.set_row(0, None, book.add_format({"bold": True, "bottom": 1}))
    blue, green = (book.add_format({"bg_color": colour}) for colour in ("#DDEBF7", "#E2EFDA"))
    dated = book.add_format({"bg_color": "#DDEBF7", "num_format": "yyyy-mm-dd"})
    grey = book.add_format({"font_color": "#666666"})
    styles = [*(dated if name in dates else blue for name in inputs), green]
    sheet.freeze_panes(1, 0)
    for k, name in enumerate([*inputs, *names]):
        write_text(sheet, 0, k, name)
        style = styles[k] if k < len(styles) else grey
        sheet.set_column(k, k, min(max(len(name) + 2, 12), 40), style)
    for row in range(1, _ROWS + 1):
        for k, formula in enumerate(formulas, len(inputs)):
            sheet.write_formula(row, k, formula.replace(_ROW, str(row + 1)), None, "")


def _write_levels(book: Any, tables: list[tuple[str, Levels]]) -> None:
    sheet = book.add_worksheet("Levels")
    sheet.set_row(0, None, book.add_format({"bold": True}))
    for k, (name, levels) in enumerate(tables):
        write_text(sheet, 0, 2 * k, name)
        write_text(sheet, 0, 2 * k + 1, "value")
        for row, (key, value) in enumerate(zip(levels.keys, levels.values, strict=True), 1):
            if isinstance(key, str):
                write_text(sheet, row, 2 * k, key)
            else:
                sheet.write_number(row, 2 * k, key)
            if math.isnan(value):
                sheet.write_formula(row, 2 * k + 1, "=NA()", None, "#N/A")
            else:
                sheet.write_number(row, 2 * k + 1, value)


def _too_large() -> UnbendError:
    return UnbendError(
        "This model is too large for Excel's formulas. Export it to r, python or sql, or fit it"
        " with --shape simple."
    )
