"""A model as a workbook of live formulas. An error value stands for NaN."""

import io
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import xlsxwriter
from xlsxwriter.utility import xl_col_to_name

from unbend.errors import UnbendError
from unbend.export.program import MOST_CHARACTERS, Code, Language, Table
from unbend.export.symbols import Levels, Symbol
from unbend.export.trace import cell_kind, inputs_of, introduction, trace
from unbend.model.model import Model
from unbend.tables.names import PADDING
from unbend.tables.spreadsheet import SHEET_ROWS, write_text
from unbend.tables.table import ColumnReading
from unbend.terms.expressions import Column
from unbend.terms.variables import Levelled

_ROWS = 200
_MOST_COLUMNS = 16_384  # Of a sheet.
_MOST_FLAGS = 30  # In one formula.
_ROW = "§"  # Stands for the row's number. No text of the user's ever enters a formula.
DAYS_TO_1970 = 25_569
_USAGE = (
    "Type or paste rows into the blue columns of the sheet Predict.",
    f"Its first {_ROWS} rows have formulas; copy them down for more.",
    "The grey columns show the working. The prediction is #N/A where there is none.",
    "A row with an unseen level is flagged, and predicted at the average of the levels.",
)
# As text, a level such as 007 or 1-2 stays as it is typed.
_NUMBER_FORMATS = {"number": "General", "date": "yyyy-mm-dd", "category": "@"}
# Of the results, the flag and the working: green, red and grey.
_STYLES = {"bg_color": "#E2EFDA"}, {"font_color": "#C00000"}, {"font_color": "#666666"}
_LIST = {
    "validate": "list",
    "error_type": "warning",
    "error_message": "This is not in the list of the model's levels.",
}
_FUNCTIONS = {
    "absolute": "ABS({0})",
    "floor": "INT({0})",
    "sin": "SIN({0})",
    "cos": "COS({0})",
    "sinh": "SINH({0})",
    "arcsin": "ASIN({0})",
    "arctan": "ATAN({0})",
    "arcsinh": "ASINH({0})",
    "exp": "EXP({0})",
    "expm1": "IF(ABS({0}) < 1, 2 * SINH({0:5} / 2) * EXP({0:5} / 2), EXP({0}) - 1)",
    "log": "LN({0})",
    "log2": "LOG({0}, 2)",
    "log10": "LOG10({0})",
    "log1p": "IF(ABS({0}) < 1, 2 * ATANH({0:5} / (2 + {0:5})), LN(1 + {0:5}))",
    "sqrt": "SQRT({0})",
    "power": "POWER({0}, {1})",
    # It would take a cube root of -8.
    "root": "POWER(IF({0} < 0, NA(), {0}), {1})",
    "negative root": "POWER(IF({0} < 0, NA(), {0}), {1})",
    "less": "IFERROR({0} < {1}, FALSE)",
    "less_equal": "IFERROR({0} <= {1}, FALSE)",
    "greater": "IFERROR({0} > {1}, FALSE)",
    "greater_equal": "IFERROR({0} >= {1}, FALSE)",
    "equal": "IFERROR({0} = {1}, FALSE)",
    "isnan": "ISERROR({0})",
    "isfinite": "ISNUMBER({0})",
    "logical_and": "AND({0}, {1})",
    "logical_or": "OR({0}, {1})",
    "logical_not": "NOT({0})",
    "where": "IF({0}, {1}, {2})",
    "fill": "IFERROR({0}, {1})",
    "clip": "MIN(MAX({0}, {1}), {2})",
    "minimum": "MIN({0}, {1})",
    "maximum": "MAX({0}, {1})",
    # Excel would read text such as 1/2 or 1,200 by the customs of its own country.
    "number": "IF(ISNUMBER({0}), {0}, NA())",
    "date": f'IF(OR(ISNUMBER({{0}}), MID({{0}}, 5, 1) = "-"), {{0}} - {DAYS_TO_1970}, NA())',
    "text": 'IF(ISLOGICAL({0}), IF({0}, "TRUE", "FALSE"), {0} & "")',
    "stray": 'IFERROR(1 * AND(ISERROR({0}), TRIM({1}) <> "", {1} <> "NA"), 0)',
    "trim": "{0}",  # It takes steps of its own, in `spell`.
    "lower": "LOWER({0})",
    "swap": "SUBSTITUTE({0}, {1}, {2})",
    "among": "(SUMPRODUCT(1 * EXACT({1}, {0})) > 0)",
    "unpoint": 'LEFT({0}, LEN({0}) - (RIGHT({0}) = ".") - 2 * (RIGHT({0}, 2) = ".0"))',
    "unzero": 'IF(IFERROR(TEXT({0} + 0, REPT("0", LEN({0}))) = {0}, FALSE),'
    ' TEXT({0} + 0, "0"), {0})',
    "marked": '(" " & {0})',
    "blank_if": 'IF({0}, "", {1})',
}


class Excel(Language):
    nan = "NA()"
    infinity = "1E+307"
    longest = MOST_CHARACTERS / 4
    most_pieces = 29  # Of one CHOOSE, in LibreOffice 7.
    functions = _FUNCTIONS

    def __init__(self, inputs: Sequence[str], row: str = _ROW, results: int = 1) -> None:
        """`inputs` are the sheet's first columns; then come the results, and the flag."""
        super().__init__()
        self.cells = {name: xl_col_to_name(k) + row for k, name in enumerate(inputs)}
        self.lists: dict[tuple[str, tuple[Any, ...]], str] = {}  # Each one's column, in Levels.
        self._results = results
        self._rows: dict[tuple[str, str], str] = {}
        self._unseen: dict[str, str] = {}

    def listed(self, heading: str, values: Iterable[Any]) -> str:
        """The range that holds `values`."""
        values = tuple(values)
        column = self.lists.setdefault((heading, values), xl_col_to_name(len(self.lists)))
        return f"Levels!${column}$2:${column}${max(len(values), 1) + 1}"

    def vector(self, values: Iterable[Any]) -> str:
        return self.listed("special cells", values)

    def string(self, text: str) -> str:
        """By its characters' numbers."""
        return " & ".join(f"_xlfn.UNICHAR({ord(character)})" for character in text) or '""'

    def number(self, value: float) -> str:
        return super().number(value).upper()

    def cell(self, column: ColumnReading) -> str:
        return self.cells[column.name]

    def define(self, label: str, code: Code) -> str:
        self.steps.append((f"{label} as read" if label in self.cells else label, code))
        return xl_col_to_name(len(self.cells) + self._results + len(self.steps)) + _ROW

    def spell(self, symbol: Symbol, parts: list[Code]) -> Code:
        code = super().spell(symbol, parts)
        return self._trimmed(code) if symbol.operation == "trim" else code

    def _trimmed(self, code: Code) -> Code:
        """TRIM knows only the space, and joins inner ones too. So it only finds the two ends."""
        spaced = text = self.define("text", code)
        for blank in PADDING:
            spaced = f'SUBSTITUTE({spaced}, {self.string(blank)}, " ")'
        plain = self.define("plain spaces", Code(spaced))
        last = f"RIGHT(TRIM({plain}))"
        copies = f'LEN({plain}) - LEN(SUBSTITUTE({plain}, {last}, ""))'
        end = f"FIND(CHAR(1), SUBSTITUTE({plain}, {last}, CHAR(1), {copies}))"
        inside = f"MID(LEFT({text}, {end}), FIND(LEFT(TRIM({plain})), {plain}), LEN({text}))"
        return Code(f'IF(TRIM({plain}) = "", "", {inside})', height=1)

    def lookup(self, levels: Levels, key: Code) -> str:
        """Not with MATCH, which takes * and ? in a level for wildcards."""
        name = levels.subject or "value"
        keys = self.listed(f"{name} key", levels.keys)
        values = self.listed("value", levels.values)
        empty = f'{key} = ""' if levels.of_text else f"ISERROR({key})"
        same = f"EXACT({keys}, {key})" if levels.of_text else f"({keys} = {key})"
        if (keys, key.text) not in self._rows:
            search = Code(f"IF({empty}, -1, SUMPRODUCT({same} * (ROW({keys}) - 1)))")
            self._rows[keys, key.text] = self.define(f"{name} row", search)
        row = self._rows[keys, key.text]
        if levels.subject:
            self._unseen[row] = self.listed("flag", [f"unseen level: {name}"])
        unseen, missing = map(self.number, levels.others)
        return f"IF({row} < 0, {missing}, IF({row} = 0, {unseen}, INDEX({values}, {row})))"

    def piecewise(self, breaks: Sequence[float], x: Code, branches: list[Code]) -> str:
        most = self.most_pieces
        options = [branch.text for branch in branches[:most]]
        if later := branches[most:]:
            rest = Code(self.piecewise(breaks[most:], x, later))
            options.append(self.define("later pieces", rest))
        tests = (f"({x} >= {self.number(end)})" for end in breaks[:most])
        return f"CHOOSE({' + '.join(['1', *tests])}, {', '.join(options)})"

    def flag(self) -> Code:
        """Names each column with an unseen level."""
        parts = [f'IF({row} = 0, "; " & {text}, "")' for row, text in self._unseen.items()]
        while len(parts) > _MOST_FLAGS:
            parts[:_MOST_FLAGS] = [self.define("flags", Code(" & ".join(parts[:_MOST_FLAGS])))]
        return Code(f"MID({' & '.join(parts)}, 3, 999)" if parts else '""')


def excel_workbook(model: Model) -> bytes:
    kinds = {name: cell_kind(reading) for name, reading in inputs_of(model).items()}
    prediction, chances = trace(model, can_stop=False)
    language = Excel(list(kinds), results=1 + len(chances))
    choices = {name: language.listed(name, levels) for name, levels in _choices(model, kinds)}
    results = {
        name: language.write(each) for name, each in [("prediction", prediction), *chances.items()]
    }
    steps = [*results.items(), ("flag", language.flag()), *language.steps]
    # A row with nothing in it stays blank.
    filled = f"COUNTA($A{_ROW}:${xl_col_to_name(len(kinds) - 1)}{_ROW})" if kinds else "1"
    formulas = [(name, f'=IF({filled} = 0, "", {code})') for name, code in steps]
    longest = max(len(formula.replace(_ROW, str(SHEET_ROWS))) for _, formula in formulas)
    width = max(len(kinds) + len(steps), len(language.lists))
    if longest > MOST_CHARACTERS or width > _MOST_COLUMNS:
        raise UnbendError(
            "This model is too large for Excel's formulas. Export it to r, python or sql, or fit it"
            " with --shape simple."
        )
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"in_memory": True}) as book:
        _write_predictions(book, kinds, choices, formulas, len(results))
        if language.lists:
            _write_levels(book, language.lists)
        about = book.add_worksheet("About")
        for row, line in enumerate([*_USAGE, "", *introduction(model)]):
            write_text(about, row, 0, line)
    return content.getvalue()


def _choices(model: Model, kinds: Table) -> Iterator[tuple[str, Iterable[Any]]]:
    """The levels of each column that has some."""
    for variable in model.design.used.values():
        if isinstance(variable, Levelled) and isinstance(variable.source, str | Column):
            (name,) = variable.columns
            if kinds[name] != "date":
                yield name, map(float if kinds[name] == "number" else str, variable.code_of)


def _write_predictions(
    book: Any, kinds: Table, choices: Table, formulas: list[tuple[str, str]], results: int
) -> None:
    sheet = book.add_worksheet("Predict")
    sheet.set_row(0, None, book.add_format({"bold": True, "bottom": 1}))
    sheet.freeze_panes(1, 0)

    def head(column: int, name: str, **style: str) -> None:
        write_text(sheet, 0, column, name)
        sheet.set_column(column, column, min(max(len(name) + 2, 12), 40), book.add_format(style))

    for k, (name, kind) in enumerate(kinds.items()):
        head(k, name, bg_color="#DDEBF7", num_format=_NUMBER_FORMATS[kind])
        if name in choices:
            sheet.data_validation(1, k, SHEET_ROWS - 1, k, {**_LIST, "source": f"={choices[name]}"})
    for k, (name, formula) in enumerate(formulas):
        column = len(kinds) + k
        head(column, name, **_STYLES[(k >= results) + (k > results)])
        for row in range(1, _ROWS + 1):
            sheet.write_formula(row, column, formula.replace(_ROW, str(row + 1)), None, "")


def _write_levels(book: Any, lists: Iterable[tuple[str, tuple[Any, ...]]]) -> None:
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
