"""`unbend.fit`: decide on cleaning, scaling, transforms and a penalty; fit; explain."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal, Unpack

import msgspec
import polars as pl

from unbend.api.effects import Explained
from unbend.api.predictor import Predictor
from unbend.api.result import Result, recorded
from unbend.api.tidy import records_table
from unbend.effects.debiased import SearchedEffects
from unbend.effects.find import Effects
from unbend.engine.losses import Ratio
from unbend.findings.decisions import Alternative, ModelShape, ScalingError
from unbend.findings.forecast import Forecast
from unbend.findings.short import Length, Shortness
from unbend.inference.analysis import lazy
from unbend.inference.coefficients import Coefficient, Penalized
from unbend.inference.diagnostics import Diagnosis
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
from unbend.passes.threads import computing
from unbend.render.cleaning import Decision
from unbend.render.decisions import decisions
from unbend.render.equation import equation_pieces, fitted_scale
from unbend.render.findings import Finding, worded_checks
from unbend.render.held_out import AssessedError, worded_error
from unbend.render.latex import latex_equation
from unbend.render.report.call import Call
from unbend.render.verdict import EFFECT_LENGTHS, verdict_text
from unbend.search.run import SearchRun
from unbend.search.settings import DEFAULTS, Settings
from unbend.tables.open import open_table
from unbend.tables.table import Table
from unbend.terms.derived import prepare_table, with_history
from unbend.terms.names import name_number

if TYPE_CHECKING:
    from unbend.export.cell import CellFormula
    from unbend.render.report.blocks import Report

_KEYS = (
    *("rows", "rows_set_aside", "search_rows", "shape", "family", "link", "positive", "formula"),
    *("equation", "simple_equation", "simple_against_flexible", "coefficients", "p_values"),
    *("penalty", "cv", "stricter_cv", "forecast", "decisions", "alternatives", "diagnostics"),
    *("short", "short_cost", "latex", "spreadsheet"),
)


@recorded
def fit(
    data: Any,
    target: str,
    *,
    shape: Shape = "auto",
    max_terms: int | None = None,
    assess: bool = True,
    keep: Names = (),
    drop: Names = (),
    where: str | None = None,
    weights: str | None = None,
    family: str | None = None,
    link: str | None = None,
    positive: str | float | None = None,
    keep_rows: bool = False,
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

    `shape` limits how far the equation may bend, and `max_terms` how many coefficients it has
    besides the intercept. With `assess`, the whole search is repeated
    without each of `folds` folds, for an honest error in `result.cv`; `group` keeps groups whole
    and `time` trains only on the past. With no `penalty`, the search decides. A target with
    two values gets the probability of `positive`. `family` and `link` overrule the search, and
    `keep_rows` keeps targets that look mistyped.

    The decisions' reasons and the diagnostics are worked out when first asked for, so leave `data`
    unchanged until then.
    """
    options = FitOptions(
        shape=shape,
        max_terms=max_terms,
        assess=assess,
        keep=as_names(keep),
        drop=as_names(drop),
        weights=weights,
        family=family,
        link=link,
        positive=None if positive is None else _label(positive),
        keep_rows=keep_rows,
        folds=FoldOptions(folds=folds, seed=seed, group=group, time=time),
        penalty=PenaltyOptions(penalty, lambda_, l1_ratio, rule, scale, as_names(unpenalized)),
    )
    asked = EffectOptions(as_names(what_if), against, by, effects)
    with computing(threads := reading.get("threads")):
        table = open_table(data, reading)
        table, weights = prepare_table(table, [target], where, weights, options.folds)
        table = with_history(table)
        return FitResult(table, target, replace(options, weights=weights), asked, threads)


def _label(value: str | float) -> str:
    return value if isinstance(value, str) else name_number(float(value))


class Alternatives(msgspec.Struct, frozen=True):
    """Held-out errors inside the search: good for comparing, but `cv` is the honest figure."""

    scalings: tuple[ScalingError, ...]
    transforms: dict[str, tuple[Alternative, ...]]  # Of each column that a simple model transforms.
    targets: tuple[Alternative, ...]
    penalties: tuple[Alternative, ...]


class FitResult(Result, Predictor, Explained):
    """Its attributes carry the JSON's names."""

    def __init__(
        self,
        table: Table,
        target: str,
        options: FitOptions,
        effects: EffectOptions | None = None,
        threads: int | None = None,
        settings: Settings = DEFAULTS,
    ) -> None:
        self.table, self.threads, self._inputs = table, threads, table.inputs
        self.search = run = SearchRun(table, target, options, threads, settings)
        self.model, self.rows, self.formula = run.model, run.model.rows, run.model.formula
        self.search_rows, problem = len(run.training.sample), run.learned.problem
        self.penalty: Penalized = run.penalty
        estimator = SearchedEffects(
            run.model,
            run.training.source,
            run.predictors,
            run.dependence,
            run.penalty.df,
            run.memorized,
        )
        self._effects = Effects(estimator, table, problem.kept, effects, threads)

    @property
    def shape(self) -> ModelShape:
        return self.search.picks.shape

    @property
    def family(self) -> str:
        return self.search.summary.family

    @property
    def link(self) -> str:
        return self.search.summary.link or "identity"

    @property
    def positive(self) -> str | None:
        """The value of a yes/no target whose probability is predicted."""
        yes_no = self.search.learned.problem.yes_no
        return yes_no.positive if yes_no else None

    @property
    def rows_set_aside(self) -> int:
        return self.search.summary.rows_set_aside

    @property
    def cv(self) -> AssessedError | None:
        assessment = self.search.assessment
        return worded_error(assessment.cv, asked=True) if assessment else None

    @property
    def stricter_cv(self) -> tuple[AssessedError, ...]:
        return tuple(worded_error(each, asked=False) for each in self.search.stricter)

    @property
    def forecast(self) -> Forecast | None:
        """With `time`: the trend, the seasons, and the error beside the same period last time."""
        return self.search.summary.forecast if self.model.horizon else None

    @lazy
    def decisions(self) -> tuple[Decision, ...]:
        return decisions(self.search.summary)

    @property
    def alternatives(self) -> Alternatives:
        run, found = self.search, self.search.summary
        return Alternatives(
            run.scalings, run.transforms_tried, found.form.tried, found.penalty.tried
        )

    @property
    def equation(self) -> str | None:
        """None for a flexible model, which has `simple_equation` and `export` in its place."""
        return None if self.shape == "flexible" else self.simple_equation

    @property
    def simple_equation(self) -> str:
        run = self.search
        return " ".join(equation_pieces(run.simple_equation, run.learned.problem.yes_no))

    @property
    def simple_against_flexible(self) -> Ratio | None:
        return self.search.summary.simple_against_flexible

    @property
    def short(self) -> Shortness | None:
        """With `max_terms`: how the equation gives the mean, and the error at other lengths."""
        return self.search.summary.short

    @property
    def short_cost(self) -> Length | None:
        """For a flexible model, about what `max_terms` would cost."""
        return self.search.summary.short_cost

    @property
    def latex(self) -> str | None:
        """With `max_terms`, the equation."""
        return latex_equation(self.search.summary)

    @property
    def spreadsheet(self) -> "CellFormula | None":
        """With `max_terms`, one formula that predicts row 2 of the table as it was given."""
        if (short := self.short) is None:
            return None
        from unbend.export.cell import cell_formula

        return cell_formula(self.model, short.mean, list(self.table.columns))

    @property
    def coefficients(self) -> tuple[Coefficient, ...]:
        return self.search.coefficients

    @property
    def p_values(self) -> str | None:
        """What to make of them, where there are any."""
        tested = any(row.p_value is not None for row in self.coefficients)
        return "after a search, so too small" if tested else None

    def term_table(self) -> pl.DataFrame:
        """One row for each coefficient. Errors and p-values ignore the search, so they flatter."""
        return records_table(Coefficient, self.coefficients)

    @property
    def diagnosis(self) -> Diagnosis:
        return self.search.diagnosis

    @property
    def diagnostics(self) -> tuple[Finding, ...]:
        return worded_checks(self.diagnosis)

    def _report(self, call: Call) -> "Report":
        from unbend.profiling.portrait import portray
        from unbend.render.report.fit import fit_report
        from unbend.render.report.model import Fitted

        run = self.search
        fitted = Fitted(self._effects, fitted_scale(run.summary), self.diagnosis)
        names = [*self.model.target.columns, *fitted.predictors, *run.learned.problem.predictors]
        portrait = portray(self.table, run.training.source, list(dict.fromkeys(names)))
        return fit_report(
            run.summary, self._effects.summary(), run.evidence, fitted, portrait, call
        )

    def _document(self) -> dict[str, Any]:
        return {key: getattr(self, key) for key in _KEYS} | self._effects_document()

    def __str__(self) -> str:
        effects = [self._effects.summary(*length) for length in EFFECT_LENGTHS]
        return verdict_text(self.search.summary, self.model, effects, self.diagnostics)
