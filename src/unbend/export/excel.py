"""A model as a workbook of live formulas. An error value stands for NaN."""

import io
import math
from collections.abc import Sequence
from typing import Any

import xlsxwriter
from xlsxwriter.utility import xl_col_to_name

from unbend.errors import UnbendError
from unbend.export.program import (
    ARITHMETIC,
    ATOM,
    SIGNS,
    Code,
    Language,
    Statement,
    Template,
    calls,
)
from unbend.export.symbols import Symbol
from unbend.export.trace import introduction, trace
from unbend.model.model import Model
from unbend.tables.names import PADDING
from unbend.tables.spreadsheet import SHEET_ROWS, write_text
from unbend.tables.table import ColumnReading
from unbend.terms.expressions import Column
from unbend.terms.variables import Levelled

_ROWS = 200
MOST_CHARACTERS = 8192  # Excel's limits: of a formula, and of a sheet's columns.
_MOST_COLUMNS = 16_384
_MOST_PIECES = 29  # Of one CHOOSE, in LibreOffice 7.
_MOST_FLAGS = 30  # In one formula.
_ROW = "§"  # Stands for the row's number. No text of the user's ever enters a formula.
DAYS_TO_1970 = 25_569
_USAGE = (
    "Type or paste rows into the blue columns of the sheet Predict.",
    f"Its first {_ROWS} rows have formulas; copy them down for more.",
    "The grey columns show the working. The prediction is #N/A where there is none.",
    "A row with an unseen level is flagged, and predicted at the average of the levels.",
)


class Excel(Language):
    nan, infinity = "NA()", "1E+307"
    longest = MOST_CHARACTERS / 4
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
                # Excel would read text such as 1/2 or 1,200 by the customs of its own country.
                "number": "IF(ISNUMBER({0}), {0}, NA())",
                "date": f'IF(OR(ISNUMBER({{0}}), MID({{0}}, 5, 1) = "-"),'
                f" {{0}} - {DAYS_TO_1970}, NA())",
                "text": 'IF(ISLOGICAL({0}), IF({0}, "TRUE", "FALSE"), {0} & "")',
                "stray": 'IFERROR(1 * AND(ISERROR({0}), TRIM({1}) <> "", {1} <> "NA"), 0)',
                "lower": "LOWER({0})",
                "among": "(SUMPRODUCT(1 * EXACT({detail}, {0})) > 0)",
                "unpoint": 'LEFT({0}, LEN({0}) - (RIGHT({0}) = ".") - 2 * (RIGHT({0}, 2) = ".0"))',
                "unzero": 'IF(IFERROR(TEXT({0} + 0, REPT("0", LEN({0}))) = {0}, FALSE),'
                ' TEXT({0} + 0, "0"), {0})',
                "marked": '(" " & {0})',
                "blank_if": 'IF({0}, "", {1})',
            }.items()
        }
    )

    def __init__(self, inputs: tuple[str, ...]) -> None:
        super().__init__()
        self._place = {name: k for k, name in enumerate(inputs)}
        self.lists: dict[tuple[str, tuple[Any, ...]], str] = {}  # Each one's column, in Levels.
        self._rows: dict[tuple[str, str], str] = {}
        self._unseen: dict[str, str] = {}

    def listed(self, heading: str, values: Sequence[Any]) -> str:
        """The range that holds `values`."""
        column = self.lists.setdefault((heading, tuple(values)), xl_col_to_name(len(self.lists)))
        return f"Levels!${column}$2:${column}${max(len(values), 1) + 1}"

    def detail(self, symbol: Symbol) -> Any:
        if symbol.operation == "swap":
            return "".join(f", {_string(old)}, {_string(new)})" for old, new in symbol.detail)
        return symbol.operation == "among" and self.listed("special cells", symbol.detail)

    def repeats(self, symbol: Symbol) -> list[int]:
        return [1] if symbol.operation == "trim" else super().repeats(symbol)

    def spell(self, symbol: Symbol, parts: list[Code]) -> Code:
        return (
            self._trimmed(parts[0]) if symbol.operation == "trim" else super().spell(symbol, parts)
        )

    def _trimmed(self, code: Code) -> Code:
        """TRIM knows only the space, and joins inner ones too. So it only finds the two ends."""
        text = self.define("text", code)
        swaps = "".join(f', {_string(blank)}, " ")' for blank in PADDING)
        plain = self.define("plain spaces", Code("SUBSTITUTE(" * len(PADDING) + text + swaps))
        first, last = f"LEFT(TRIM({plain}))", f"RIGHT(TRIM({plain}))"
        copies = f'LEN({plain}) - LEN(SUBSTITUTE({plain}, {last}, ""))'
        end = f"FIND(CHAR(1), SUBSTITUTE({plain}, {last}, CHAR(1), {copies}))"
        inside = f"MID(LEFT({text}, {end}), FIND({first}, {plain}), LEN({text}))"
        return Code(f'IF(TRIM({plain}) = "", "", {inside})', height=1)

    def template(self, symbol: Symbol) -> Template:
        if symbol.operation == "power" and (symbol.operands[1].value or 0) % 1:
            return "POWER(IF({0} < 0, NA(), {0}), {1})", ATOM  # It would take a cube root of -8.
        if symbol.operation == "swap":
            return "SUBSTITUTE(" * len(symbol.detail) + "{0}{detail}", ATOM
        return super().template(symbol)

    def number(self, value: float) -> str:
        return super().number(value).upper()

    def cell(self, column: ColumnReading) -> str:
        return xl_col_to_name(self._place[column.name]) + _ROW

    def define(self, label: str, code: Code) -> str:
        self.steps.append(Statement(f"{label} as read" if label in self._place else label, code))
        return xl_col_to_name(len(self._place) + 1 + len(self.steps)) + _ROW

    def lookup(self, symbol: Symbol, key: Code) -> Code:
        """Not with MATCH, which takes * and ? in a level for wildcards."""
        levels = symbol.detail
        name = levels.subject or "value"
        keys, values = self.listed(f"{name} key", levels.keys), self.listed("value", levels.values)
        empty, same = f'{key} = ""', f"EXACT({keys}, {key})"
        if levels.keys and not isinstance(levels.keys[0], str):
            empty, same = f"ISERROR({key})", f"({keys} = {key})"
        if (keys, key.text) not in self._rows:
            search = Code(f"IF({empty}, -1, SUMPRODUCT({same} * (ROW({keys}) - 1)))")
            self._rows[keys, key.text] = self.define(f"{name} row", search)
        row = self._rows[keys, key.text]
        if levels.subject:
            self._unseen[row] = self.listed("flag", [f"unseen level: {name}"])
        found = f"IF({row} = 0, {self.number(levels.unseen)}, INDEX({values}, {row}))"
        return Code(f"IF({row} < 0, {self.number(levels.missing)}, {found})")

    def piecewise(self, breaks: list[str], x: Code, branches: list[Code]) -> Code:
        def choose(start: int, options: list[Code]) -> Code:
            tests = (f"({x} >= {end})" for end in breaks[start : start + len(options) - 1])
            return Code(f"CHOOSE({' + '.join(['1', *tests])}, {', '.join(map(format, options))})")

        # Each group of pieces ends with a step that holds all the later ones.
        rest: list[Code] = []
        for start in reversed(range(0, len(branches), _MOST_PIECES)):
            code = choose(start, branches[start : start + _MOST_PIECES] + rest)
            rest = [Code(self.define("later pieces", code))] if start else []
        return code

    def flag(self) -> Statement:
        """The step that names each column with an unseen level."""
        parts = [f'IF({row} = 0, "; " & {text}, "")' for row, text in self._unseen.items()]
        while len(parts) > _MOST_FLAGS:
            parts[:_MOST_FLAGS] = [self.define("flags", Code(" & ".join(parts[:_MOST_FLAGS])))]
        return Statement("flag", Code(f"MID({' & '.join(parts)}, 3, 999)" if parts else '""'))


def _string(text: str) -> str:
    """By its characters' numbers."""
    return " & ".join(f"_xlfn.UNICHAR({ord(character)})" for character in text) or '""'


def _choices(model: Model) -> dict[str, list[Any]]:
    """The levels of each column that has some."""
    kinds, found = {reading.name: reading.kind for reading in model.readings}, dict[str, Any]()
    for variable in model.design.used.values():
        if isinstance(variable, Levelled) and isinstance(variable.source, str | Column):
            name = variable.columns[0]
            if kinds[name] != "date":
                found[name] = list(map(float if kinds[name] == "number" else str, variable.code_of))
    return found


def excel_workbook(model: Model) -> bytes:
    inputs = model.design.columns
    language = Excel(inputs)
    choices = {name: language.listed(name, levels) for name, levels in _choices(model).items()}
    result = language.write(trace(model, can_stop=False))
    steps = [Statement("prediction", result), language.flag(), *language.steps]
    # A row with nothing in it stays blank.
    filled = f"COUNTA($A{_ROW}:${xl_col_to_name(len(inputs) - 1)}{_ROW})" if inputs else "1"
    formulas = [f'=IF({filled} = 0, "", {step.code})' for step in steps]
    longest = max(len(formula.replace(_ROW, "1048576")) for formula in formulas)
    width = max(len(inputs) + len(steps), len(language.lists))
    if longest > MOST_CHARACTERS or width > _MOST_COLUMNS:
        raise _too_large()
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"in_memory": True}) as book:
        _write_predictions(book, model, [step.name for step in steps], formulas, choices)
        if language.lists:
            _write_levels(book, list(language.lists))
        about = book.add_worksheet("About")
        for row, line in enumerate([*_USAGE, "", *introduction(model)]):
            write_text(about, row, 0, line)
    return content.getvalue()


def _write_predictions(
    book: Any, model: Model, names: list[str], formulas: list[str], choices: dict[str, str]
) -> None:
    sheet, inputs = book.add_worksheet("Predict"), model.design.columns
    kinds = {reading.name: reading.kind for reading in model.readings}
    sheet.set_row(0, None, book.add_format({"bold": True, "bottom": 1}))
    # As text, a level such as 007 or 1-2 stays as it is typed.
    patterns = {"number": "General", "date": "yyyy-mm-dd", "category": "@"}
    blue = {
        k: book.add_format({"bg_color": "#DDEBF7", "num_format": p}) for k, p in patterns.items()
    }
    green, red = (
        book.add_format({"bg_color": "#E2EFDA"}),
        book.add_format({"font_color": "#C00000"}),
    )
    grey = book.add_format({"font_color": "#666666"})
    styles = [*(blue[kinds[name]] for name in inputs), green, red]
    sheet.freeze_panes(1, 0)
    for k, name in enumerate([*inputs, *names]):
        write_text(sheet, 0, k, name)
        style = styles[k] if k < len(styles) else grey
        sheet.set_column(k, k, min(max(len(name) + 2, 12), 40), style)
    for name, source in choices.items():
        rule = {"validate": "list", "source": f"={source}", "error_type": "warning"}
        rule["error_message"] = "This is not in the list of the model's levels."
        sheet.data_validation(1, inputs.index(name), SHEET_ROWS - 1, inputs.index(name), rule)
    for row in range(1, _ROWS + 1):
        for k, formula in enumerate(formulas, len(inputs)):
            sheet.write_formula(row, k, formula.replace(_ROW, str(row + 1)), None, "")


def _write_levels(book: Any, lists: list[tuple[str, tuple[Any, ...]]]) -> None:
    sheet = book.add_worksheet("Levels")
    sheet.set_row(0, None, book.add_format({"bold": True}))
    for k, (heading, values) in enumerate(lists):
        for row, value in enumerate([heading, *values]):
            if isinstance(value, str):
                write_text(sheet, row, k, value)
            elif math.isfinite(value):
                sheet.write_number(row, k, value)
            else:
                sheet.write_formula(row, k, "=NA()", None, "#N/A")


def _too_large() -> UnbendError:
    return UnbendError(
        "This model is too large for Excel's formulas. Export it to r, python or sql, or fit it"
        " with --shape simple."
    )
