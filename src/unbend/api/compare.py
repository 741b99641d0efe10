"""The result of `unbend.compare`."""

from collections.abc import Iterator, Sequence
from typing import Any

import polars as pl

from unbend.api.lm import LmResult
from unbend.api.model_result import records_table
from unbend.api.result import Call, Result
from unbend.engine.written import WrittenFit
from unbend.inference.comparison import Standing, standings
from unbend.inference.cross_validation import cross_validate
from unbend.inference.nested import nested_tests
from unbend.options import Extras, File
from unbend.render.comparison import comparison_parts, comparison_verdict
from unbend.render.document import Section
from unbend.render.side_by_side import side_by_side, table_writer
from unbend.render.text import as_text
from unbend.tables.write import atomic_path
from unbend.terms.learning import distinct


class CompareResult(Result):
    """`models` and `standings` are in the order of the formulas."""

    _keys = "rows", "verdict", "tests", "models"

    def __init__(self, fits: Sequence[WrittenFit], threads: int | None) -> None:
        held_out = cross_validate(fits)
        self._scores = held_out.by_model
        self.table = fits[0].table
        self.rows = fits[0].rows
        self._title = f"{len(fits)} models of {fits[0].spec.response.columns[0]}"
        self.models = tuple(LmResult(fit, threads, Extras(cv=True)) for fit in fits)
        for model, score in zip(self.models, self._scores, strict=True):
            model.cv = score
        self.standings = standings(held_out.losses)
        self.verdict = comparison_verdict(self.models, self.standings)
        self.tests = tuple(nested_tests(self.models))
        self.notes = tuple(distinct(model.notes for model in self.models))

    def write_table(self, path: File) -> None:
        """The coefficients side by side, as Markdown (.md), LaTeX (.tex) or Excel (.xlsx)."""
        write = table_writer(path)
        with atomic_path(path, self.table.inputs) as draft:
            write(draft, side_by_side(self.models))

    def model_table(self) -> pl.DataFrame:
        """One row for each formula. Only `cv_rmse` and what follows it compare across responses."""
        table = pl.concat(model._as_row(model.comparable) for model in self.models)
        return table.with_columns(
            pl.Series("cv_rmse", [score.rmse for score in self._scores], pl.Float64),
            pl.Series("cv_loss", [score.loss for score in self._scores], pl.Float64),
            *records_table(Standing, self.standings),
        )

    def _record(self, call: Call) -> None:
        super()._record(call)
        for k, model in enumerate(self.models):
            model._record(call._replace(text=f"{call.text}.models[{k}]"))

    def _document(self, **given: Any) -> dict[str, Any]:
        pairs = zip(self.models, self.standings, strict=True)
        models = [model._document(standing=standing) for model, standing in pairs]
        return super()._document(models=models, **given)

    def __str__(self) -> str:
        return as_text(*comparison_parts(self.models, self.standings, self.tests))

    def _sections(self) -> Iterator[Section]:
        from unbend.render import report

        models = self.models
        order = sorted(range(len(models)), key=lambda k: self.standings[k].rank)
        yield report.opening.of_compare(models, self.standings, self.tests, order)
        best = models[order[0]]
        yield from best._data_sections(models, self.notes)
        yield report.model.of_compare(models, order)
        yield report.model.of_best(order[0] + 1, best._curve_blocks())
        yield from report.levels.of_lm(best, f"Levels in model {order[0] + 1}")
        yield report.checks.of_lm(best, f"Checks of model {order[0] + 1}")
