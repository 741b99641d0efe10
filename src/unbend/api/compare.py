"""`unbend.compare`: several formulas on the same rows and folds."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal, Unpack

import polars as pl

from unbend.api.lm import LmResult
from unbend.api.result import Result, recorded
from unbend.engine.request import Request
from unbend.engine.written import WrittenFit
from unbend.errors import UnbendError
from unbend.inference.comparison import fit_on_common_rows, standings
from unbend.inference.cross_validation import cross_validate
from unbend.inference.nesting import nested_tests
from unbend.model.family import family_named
from unbend.options import FoldOptions, ReadOptions, as_names
from unbend.passes.threads import computing
from unbend.render.comparison import comparison_text, comparison_verdict
from unbend.render.lm import Extras
from unbend.render.report.call import Call
from unbend.render.side_by_side import side_by_side, table_writer
from unbend.tables.open import open_table
from unbend.tables.write import atomic_path
from unbend.terms.derived import prepare_table
from unbend.terms.formula import parse_formula

if TYPE_CHECKING:
    from unbend.render.report.blocks import Report


@recorded
def compare(
    data: Any,
    *formulas: str | Sequence[str],
    where: str | None = None,
    weights: str | None = None,
    family: str = "gaussian",
    link: str | None = None,
    folds: int | Literal["loo"] = 5,
    seed: int = 0,
    group: str | None = None,
    time: str | None = None,
    table: str | os.PathLike[str] | None = None,
    **reading: Unpack[ReadOptions],
) -> "CompareResult":
    """Fit each formula to the rows that all can use, and rank them by held-out error.

    The formulas share one target, which each may transform; errors are in its own units. With
    a `family` they are its loss, such as the deviance. `table` names a file for `write_table`.
    """
    texts = [text for each in formulas for text in as_names(each)]
    if len(texts) < 2:
        raise UnbendError("compare needs two formulas or more; for one, use lm with --folds.")
    options = FoldOptions(folds=folds, seed=seed, group=group, time=time)
    if table is not None:
        table_writer(table)  # A wrong ending is refused before the work.
    with computing(reading.get("threads")):
        rows = open_table(data, reading, as_written=True)
        rows, weights = prepare_table(rows, texts, where, weights, options)
        request = Request(
            weights=weights, family=family_named(family, link), folds=options
        ).resolve(rows)
        parsed = [parse_formula(text, rows, request.not_predictors) for text in texts]
        result = CompareResult(fit_on_common_rows(parsed, rows, request), reading.get("threads"))
    if table is not None:
        result.write_table(table)
    return result


class CompareResult(Result):
    """`models` and `standings` are in the order of the formulas."""

    def __init__(self, fits: Sequence[WrittenFit], threads: int | None) -> None:
        held_out = cross_validate(fits)
        self._scores, self.rows = held_out.by_model, fits[0].rows
        self.models = tuple(LmResult(fit, threads, Extras(cv=True)) for fit in fits)
        for model, score in zip(self.models, self._scores, strict=True):
            model.cv = score
        self._inputs, self.standings = fits[0].table.inputs, standings(held_out.losses)
        self.verdict = comparison_verdict(self.models, self.standings)
        self.tests = tuple(nested_tests(fits))

    def write_table(self, path: str | os.PathLike[str]) -> None:
        """The coefficients side by side, as Markdown (.md), LaTeX (.tex) or Excel (.xlsx)."""
        write = table_writer(path)
        with atomic_path(path, self._inputs) as draft:
            write(draft, side_by_side(self.models))

    def model_table(self) -> pl.DataFrame:
        """One row for each formula. Only `cv_rmse` and what follows it compare across responses."""
        table = pl.concat(model.model_table() for model in self.models)
        numbers = ("ratio", "lower", "upper", "difference")
        return table.with_columns(
            pl.Series("cv_rmse", [score.rmse for score in self._scores], pl.Float64),
            pl.Series("cv_loss", [score.loss for score in self._scores], pl.Float64),
            pl.Series("rank", [standing.rank for standing in self.standings]),
            pl.Series("outcome", [standing.outcome for standing in self.standings]),
            *(pl.Series(n, [getattr(s, n) for s in self.standings], pl.Float64) for n in numbers),
        )

    @property
    def notes(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(note for model in self.models for note in model.notes))

    def _record(self, call: Call) -> None:
        super()._record(call)
        for k, model in enumerate(self.models):
            model._record(replace(call, text=f"{call.text}.models[{k}]"))

    def _report(self, call: Call) -> "Report":
        from unbend.render.report.compare import compare_report

        return compare_report(
            self.models, self.standings, self.verdict, self.tests, self.notes, call
        )

    def _document(self) -> dict[str, Any]:
        pairs = zip(self.models, self.standings, strict=True)
        models = [model._document() | {"standing": standing} for model, standing in pairs]
        return {"rows": self.rows, "verdict": self.verdict, "tests": self.tests, "models": models}

    def __str__(self) -> str:
        return comparison_text(self.models, self._scores, self.standings, self.verdict, self.tests)
