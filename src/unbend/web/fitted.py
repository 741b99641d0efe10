"""A fitted model on the page: the row that is being tried, its predictions, and its files."""

import math
import secrets
import shutil
from dataclasses import dataclass
from pathlib import Path
from threading import Lock
from typing import Any

import polars as pl

from unbend.api.fit import FitResult
from unbend.errors import NameTaken, UnbendError
from unbend.export import Target
from unbend.model.inputs import InputColumn, input_column
from unbend.passes.threads import computing
from unbend.render.document import Blocks
from unbend.render.html import part
from unbend.render.one_row import solved_row, tried_row
from unbend.render.predictions import preview
from unbend.render.wording import date_text
from unbend.web.choices import Form, picked

DRAWING = Lock()  # matplotlib's settings are the whole process's.
_PREVIEWED = 12
_OWN = "unbend: "  # Starts the added columns, since an input may be called prediction or flag.
_EXPORTS: dict[str, Target] = {
    "model.R": "r",
    "model.py": "python",
    "model.sql": "sql",
    "model.xlsx": "excel",
}
FILES = "predictions.csv", "predictions.xlsx", "report.html", "model.json", *_EXPORTS


@dataclass(frozen=True)
class Predictions:
    name: str
    keywords: dict[str, Any]  # Of `predict`.
    path: Path  # Of the CSV.
    blocks: Blocks


class Fitted:
    def __init__(self, result: FitResult, command: str) -> None:
        self.result = result
        self.command = command
        self.stamp = secrets.token_hex(8)
        with computing():
            self.verdict = part(result._verdict().blocks)
        model = result.model
        used = result._by_importance(model.design.columns)
        self.inputs = [input_column(model, name) for name in used if name in model.design.columns]
        self._dates = {each.name for each in model.readings if each.kind == "date"}
        # Each input as it was typed.
        self.row = {each.name: self._typed(each, each.typical) for each in self.inputs}
        self.vary: list[str] = []
        self.goal = ""
        self.solution: Blocks = []
        self.predictions: Predictions | None = None

    def draw(self) -> None:
        """The verdict's charts take longer than its words, so they follow."""
        with DRAWING:
            self.verdict = part(self.result._opening().blocks)

    def is_number(self, column: InputColumn) -> bool:
        return not column.is_category and column.name not in self._dates

    def options(self, column: InputColumn) -> list[str]:
        return [self._typed(column, each) for each in column.choices]

    def _typed(self, column: InputColumn, value: Any) -> str:
        if isinstance(value, float) and column.name in self._dates:
            return date_text(value)
        if isinstance(value, float):
            return f"{value:.12g}"
        return "" if value is None else str(value).removesuffix(" 00:00:00")

    def take(self, form: Form) -> None:
        """The inputs, and what to solve for."""
        self.row = {each.name: form.get(f"x{k}", "") for k, each in enumerate(self.inputs)}
        self.vary = picked(form, "vary", [each.name for each in self.inputs])
        self.goal = form.get("goal", "").strip()
        self.solution = []

    def _frame(self) -> pl.DataFrame:
        """A browser writes numbers with a point, whatever the table's own mark."""
        cells = [pl.Series(name, [text or None], pl.String) for name, text in self.row.items()]
        kinds = (pl.Float64 if self.is_number(each) else pl.String for each in self.inputs)
        typed = [each.cast(kind, strict=False) for each, kind in zip(cells, kinds, strict=True)]
        return pl.DataFrame(typed or {" ": [1]})

    def tried(self) -> Blocks:
        frame = self._frame()
        tables = (each(frame, prefix=_OWN) for each in (self.result.predict, self.result.explain))
        return tried_row(self.result.model, *map(_own_row, tables))

    def solve(self) -> None:
        """The row takes the answer."""
        if not (self.vary and self.goal):
            raise UnbendError("Tick the columns to solve for, and give a goal.")
        said: list[str] = []
        asked: dict[str, Any] = {"vary": self.vary, "to": self.goal, "notify": said.append}
        solved = _own_row(self.result.solve(self._frame(), prefix=_OWN, **asked))
        self.solution = solved_row(self.result.model, self.vary, solved, said)
        found = [c for c in self.inputs if c.name in self.vary and solved[c.name] is not None]
        self.row |= {
            each.name: self._typed(each, _short(each, solved[each.name])) for each in found
        }
        shown = _own_row(self.result.predict(self._frame(), prefix=_OWN))["prediction"]
        if isinstance(shown, float) and not math.isclose(shown, solved["prediction"], rel_tol=1e-4):
            # Rounding has crossed a jump in the model.
            self.row |= {c.name: repr(solved[c.name]) for c in found if self._is_amount(c)}

    def _is_amount(self, column: InputColumn) -> bool:
        return self.is_number(column) and not column.choices

    def predict(self, name: str, folder: Path, **keywords: Any) -> None:
        said: list[str] = []
        path = folder / "predictions.csv"
        try:
            self.result.predict(**keywords, output=path, notify=said.append)
        except NameTaken:  # The page has no place to ask for a prefix.
            keywords["prefix"] = "new_"
            self.result.predict(**keywords, output=path, notify=said.append)
        head = pl.read_csv(path, n_rows=_PREVIEWED, infer_schema=False, glob=False)
        leading = [*self.result.model.target.columns, *(each.name for each in self.inputs)]
        self.predictions = Predictions(name, keywords, path, preview(head, leading, said))

    def write(self, name: str, folder: Path) -> Path:
        """One of `FILES`."""
        path = folder / name
        if name in _EXPORTS:
            self.result.export(_EXPORTS[name], path)
        elif name == "report.html":
            with DRAWING:
                self.result.report(path, command=self.command)
        elif name == "model.json":
            self.result.save(path)
        elif self.predictions is None:
            raise UnbendError("Give a table of rows to predict first.")
        elif name == self.predictions.path.name:
            shutil.copyfile(self.predictions.path, path)
        else:
            self.result.predict(**self.predictions.keywords, output=path)
        return path


def _short(column: InputColumn, value: Any) -> Any:
    """To a millionth of the column's range."""
    if not isinstance(value, float) or column.choices:
        return value
    digits = 6 - math.floor(math.log10(column.high - column.low))
    return min(max(round(value, digits), column.low), column.high)


def _own_row(table: pl.DataFrame) -> dict[str, Any]:
    """The added columns come last, so they take the place of any input of their name."""
    return {name.removeprefix(_OWN): cell for name, cell in table.row(0, named=True).items()}
