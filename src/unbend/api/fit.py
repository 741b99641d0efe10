"""`unbend.fit`: decide on cleaning, scaling, transforms and a penalty; fit; explain."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal, Unpack

import polars as pl

from unbend.api.effects import Explained
from unbend.api.predictor import Predictor
from unbend.api.result import Result, recorded
from unbend.api.tidy import records_table
from unbend.findings.effects import Effects
from unbend.inference.effect_estimators import SearchedEffects
from unbend.inference.finding import Finding
from unbend.inference.summary import Coefficient
from unbend.options import (
    EffectOptions,
    FitOptions,
    FoldOptions,
    Listing,
    Names,
    PenaltyKind,
    PenaltyOptions,
    PenaltyRule,
    ReadOptions,
    Scaling,
    Shape,
    as_names,
)
from unbend.passes.threads import engine
from unbend.render.equation import equation_pieces
from unbend.render.report.call import Call
from unbend.render.verdict import verdict_text
from unbend.search.verdict import Verdict
from unbend.tables.open import open_table
from unbend.terms.derived import prepare_table, with_history

if TYPE_CHECKING:
    from unbend.render.report.blocks import Report


@recorded
def fit(
    data: Any,
    target: str,
    *,
    shape: Shape = "auto",
    assess: bool = True,
    keep: Names = (),
    drop: Names = (),
    where: str | None = None,
    weights: str | None = None,
    penalty: PenaltyKind | None = None,
    lambda_: float | None = None,
    l1_ratio: float | None = None,
    rule: PenaltyRule = "min",
    scale: Scaling = "zscore",
    unpenalized: Names = (),
    folds: int | Literal["loo"] = 5,
    seed: int = 0,
    group: str | None = None,
    time: str | None = None,
    what_if: Names = (),
    against: str | None = None,
    by: str | None = None,
    effects: Listing = "top",
    **reading: Unpack[ReadOptions],
) -> "FitResult":
    """Find the best equation for `target`: a column, or a formula that names the predictors.

    `shape` limits how far the equation may bend. With `assess`, the whole search is repeated
    without each of `folds` folds, for an honest error in `result.cv`; `group` keeps groups whole
    and `time` trains only on the past. With no `penalty`, the search decides.

    The decisions' reasons and the diagnostics are worked out when first asked for, so leave `data`
    unchanged until then.
    """
    options = FitOptions(
        shape=shape,
        assess=assess,
        keep=as_names(keep),
        drop=as_names(drop),
        weights=weights,
        folds=FoldOptions(folds=folds, seed=seed, group=group, time=time),
        penalty=PenaltyOptions(penalty, lambda_, l1_ratio, rule, scale, as_names(unpenalized)),
    )
    asked = EffectOptions(as_names(what_if), against, by, effects)
    with engine(reading.get("threads")):
        table = open_table(data, reading)
        table, weights = prepare_table(table, [target], where, weights, options.folds)
        table = with_history(table)
        result = FitResult(table, target, replace(options, weights=weights), reading.get("threads"))
    result._effects = searched_effects(result, asked)
    result._inputs = result.table.inputs
    return result


def searched_effects(result: Verdict, asked: EffectOptions) -> Effects:
    learned = result.learned
    problem, left_out = learned.problem, learned.inputs.left_out
    predictors = [name for name in problem.predictors if name not in left_out]
    source, df = learned.training.source, result.penalty.df
    estimator = SearchedEffects(result.model, source, predictors, problem.options.folds, df)
    return Effects(estimator, result.table, problem.kept, asked, result.threads)


class FitResult(Verdict, Result, Predictor, Explained):
    """Its attributes carry the JSON's names."""

    @property
    def diagnostics(self) -> tuple[Finding, ...]:
        return self.diagnosis.findings

    @property
    def equation(self) -> str | None:
        """None for a flexible model, which has `simple_equation` and `export` in its place."""
        return None if self.shape == "flexible" else self.simple_equation

    @property
    def simple_equation(self) -> str:
        return " ".join(equation_pieces(self.simple or self.learned.equation))

    def term_table(self) -> pl.DataFrame:
        """One row for each coefficient. Errors and p-values ignore the search, so they flatter."""
        return records_table(Coefficient, self.coefficients)

    def _report(self, call: Call) -> "Report":
        from unbend.render.report.fit import fit_report

        return fit_report(self, self._effects, call)

    def _document(self) -> dict[str, Any]:
        return {
            "rows": self.rows,
            "search_rows": self.search_rows,
            "shape": self.shape,
            "formula": self.formula,
            "equation": self.equation,
            "simple_equation": self.simple_equation,
            "simple_against_flexible": self.simple_against_flexible,
            "coefficients": self.coefficients,
            "p_values": self.p_values,
            "penalty": self.penalty,
            "cv": self.cv,
            "stricter_cv": self.stricter_cv,
            "decisions": self.decisions,
            "alternatives": self.alternatives,
            **self._effects_document(),
            "diagnostics": self.diagnostics,
        }

    def __str__(self) -> str:
        return verdict_text(self, self._effects.summary())
