"""`unbend.lm`: fit exactly the model that a formula writes."""

from dataclasses import replace
from functools import cached_property
from operator import attrgetter
from typing import TYPE_CHECKING, Any, Literal, Unpack

import msgspec
import numpy as np
import polars as pl

from unbend.api.effects import Explained
from unbend.api.predictor import Predictor
from unbend.api.result import Result, recorded
from unbend.api.tidy import records_table
from unbend.effects.find import Effects, written_effects
from unbend.engine.request import Request
from unbend.engine.written import WrittenFit, fit_formula
from unbend.errors import UnbendError
from unbend.inference.analysis import Analysis
from unbend.inference.anova import AnovaKind, AnovaRow
from unbend.inference.coefficients import Coefficient, Penalized
from unbend.model.family import family_named
from unbend.options import (
    EffectOptions,
    ErrorKind,
    FoldOptions,
    Listing,
    Names,
    PenaltyKind,
    PenaltyOptions,
    PenaltyRule,
    ReadOptions,
    Scaling,
    as_names,
    require_choice,
)
from unbend.passes.blocks import Block, Floats
from unbend.passes.threads import computing
from unbend.render.findings import Finding, worded_checks
from unbend.render.lm import Extras, lm_notes, lm_text
from unbend.render.report.call import Call
from unbend.tables.extend import extend
from unbend.tables.open import open_table
from unbend.terms.derived import prepare_table
from unbend.terms.formula import parse_formula

if TYPE_CHECKING:
    from unbend.render.report.blocks import Report


@recorded
def lm(
    data: Any,
    formula: str,
    *,
    where: str | None = None,
    weights: str | None = None,
    family: str = "gaussian",
    link: str | None = None,
    se: ErrorKind | None = None,
    cluster: Names = None,
    lags: int | None = None,
    test: Names = (),
    level: float = 0.95,
    penalty: PenaltyKind | None = None,
    lambda_: float | None = None,
    l1_ratio: float | None = None,
    rule: PenaltyRule = "min",
    scale: Scaling = "zscore",
    unpenalized: Names = (),
    folds: int | Literal["loo"] | None = None,
    seed: int = 0,
    group: str | None = None,
    time: str | None = None,
    steps: bool = False,
    anova: bool = False,
    confint: bool = False,
    what_if: Names = (),
    against: str | None = None,
    by: str | None = None,
    effects: Listing = "top",
    **reading: Unpack[ReadOptions],
) -> "LmResult":
    """Fit `formula` to the complete rows of `data`, as R's `lm` does, or with a `family` its `glm`.

    Each `test` is a hypothesis, such as "a = b, c = 0". `se="hac"` takes `lags`.
    `se` is "classical", or "hc1" with a `cluster`. A `penalty` with no `lambda_` is chosen by
    cross-validation over `folds` (5). With no penalty, `folds`, `group` or `time` adds the held-out
    error to the text, as `steps`, `anova` and `confint` add their sections.

    The coefficients and the model are fixed now. What needs the rows again, such as the
    diagnostics, is worked out when first asked for, so leave `data` unchanged until then.
    """
    request = Request(
        weights=weights,
        se=se,
        cluster=as_names(cluster),
        lags=lags,
        tests=as_names(test),
        family=family_named(family, link),
        level=level,
        penalty=PenaltyOptions(
            penalty or "none", lambda_, l1_ratio, rule, scale, as_names(unpenalized)
        ),
        folds=FoldOptions(folds=5 if folds is None else folds, seed=seed, group=group, time=time),
    )
    if request.penalized and (anova or confint):
        raise UnbendError(
            "A penalized fit has no tests or intervals; leave out --anova and --confint."
        )
    if anova and not request.family.constant_weights:
        raise UnbendError("--anova is for least squares; with --family, use unbend compare.")
    extras = Extras(steps, anova, confint, cv=(folds, group, time) != (None, None, None))
    asked = EffectOptions(as_names(what_if), against, by, effects)
    with computing(reading.get("threads")):
        table = open_table(data, reading, as_written=True)
        table, weights = prepare_table(table, [formula], where, weights, request.folds, se == "hac")
        request = replace(request, weights=weights).resolve(table)
        parsed = parse_formula(formula, table, request.not_predictors)
        return LmResult(fit_formula(parsed, table, request), reading.get("threads"), extras, asked)


class WrittenPenalty(Penalized, frozen=True):
    l1_ratio: float
    scale: Scaling
    rule: PenaltyRule | None  # None if lambda was given.


class LmResult(Analysis, Result, Predictor, Explained):
    """Its attributes carry the JSON's names."""

    sigma = property(attrgetter("measures.sigma"))
    f_test = property(attrgetter("measures.f_test"))
    r_squared = property(attrgetter("measures.r_squared"))
    adj_r_squared = property(attrgetter("measures.adj_r_squared"))
    within_r_squared = property(attrgetter("measures.within_r_squared"))
    r_squared_beyond_offset = property(attrgetter("measures.r_squared_beyond_offset"))
    mse = property(attrgetter("measures.mse"))
    rmse = property(attrgetter("measures.rmse"))
    log_likelihood = property(attrgetter("measures.log_likelihood"))
    aic = property(attrgetter("measures.aic"))
    bic = property(attrgetter("measures.bic"))
    deviance = property(attrgetter("measures.deviance"))
    null_deviance = property(attrgetter("measures.null_deviance"))
    dispersion = property(attrgetter("measures.dispersion"))

    def __init__(
        self,
        fit: WrittenFit,
        threads: int | None,
        extras: Extras,
        asked: EffectOptions | None = None,
    ) -> None:
        super().__init__(fit, threads)
        self._extras, self._inputs = extras, fit.table.inputs
        found, options, covariance = fit.estimate, fit.request.penalty, self.covariance
        self.family, self.link = fit.spec.family.name, fit.spec.family.link.name
        self.positive, self.df_residual = fit.positive, found.df_residual
        self.absorbed = {variable.label: len(variable.levels) for variable in fit.spec.absorbed}
        self.se = None if covariance is None else fit.request.errors
        self.clusters = min(covariance.clusters, default=None) if covariance else None
        self.level = float(fit.request.level)
        self.penalty = None
        if fit.request.penalized:
            kind, rule = options.kind or "none", options.rule if found.tuning else None
            self.penalty = WrittenPenalty(
                kind,
                found.solution.lambda_,
                found.rank,
                options.l1_share(kind),
                options.scale,
                rule,
            )
        self._asked = asked
        if asked and asked.what_if:  # At once, to refuse a bad one before anything is saved.
            self._effects = written_effects(self, asked)

    @cached_property
    def _effects(self) -> Effects:  # type: ignore[override]
        return written_effects(self, self._asked)

    @property
    def diagnostics(self) -> tuple[Finding, ...]:
        return worded_checks(self.diagnosis)

    @property
    def vif(self) -> dict[str, float]:
        return self.diagnosis.vif

    def term_table(self) -> pl.DataFrame:
        """One row for each coefficient, aliased ones included."""
        return records_table(Coefficient, self.coefficients)

    def model_table(self) -> pl.DataFrame:
        """One row for the whole model."""
        test = self.f_test
        numbers = msgspec.structs.asdict(self.measures) | {
            "f_statistic": test and test.statistic,
            "p_value": test and test.p_value,
            "loo_rmse": self.loo and self.loo.rmse,
        }
        del numbers["f_test"]
        named = pl.DataFrame({"formula": [self.formula], "rows": [self.rows]})
        return named.hstack(pl.DataFrame([numbers], dict.fromkeys(numbers, pl.Float64)))

    def row_table(self, prefix: str = "") -> Any:
        """The table that was fitted, with each row's fitted value, residuals and influence.

        These are on the scale of the response, and empty for rows that were left out.
        """
        fit, rule = self.fit, self.fit.observations.rule
        equation, sigma = self.equation, fit.estimate.dispersion**0.5
        df, rank, linear = fit.estimate.df_residual, fit.estimate.rank, fit.spec.family.linear

        def compute(block: Block) -> dict[str, Floats]:
            rows, used = equation.rows(block), rule.usable(block)
            added = {
                "fitted": rows.mean,
                "residual": rows.residual if linear else rows.actual - rows.mean,
                "leverage": rows.leverage,
                "standardized": rows.standardized(sigma),
                "studentized": rows.studentized(sigma, df),
                "cooks_distance": rows.cooks(sigma, rank),
                "loo_residual": rows.left_out,
            }
            if not linear:  # A working residual is on the link's scale.
                added["standardized"] = rows.deviance / (sigma * np.sqrt(rows.freedom))
                added["studentized"] = added["loo_residual"] = np.full(len(block), np.nan)
            return {prefix + name: np.where(used, x, np.nan) for name, x in added.items()}

        with computing(self.threads):
            advice = 'Give the new columns a prefix, such as prefix="lm_".'
            return extend(self.table, compute, rule.columns, clash_advice=advice)

    def anova_table(self, kind: AnovaKind = "sequential") -> pl.DataFrame:
        """ "sequential", as R's `anova` gives it, or "II", as car's `Anova` does."""
        require_choice("kind", kind, AnovaKind)
        if (rows := self.anova(kind)) is None:
            raise UnbendError("A fit with a penalty or a family has no analysis of variance.")
        return records_table(AnovaRow, rows)

    def path_table(self) -> pl.DataFrame:
        """One row for each penalty. `coefficients` is a struct with a field for each term."""
        if (tuning := self.tuning) is None:
            raise UnbendError('Only a penalized fit has a path; give penalty="lasso", say.')
        path, terms = tuning.path, [row.term for row in self.coefficients]
        values = np.column_stack([path.intercepts, path.slopes])
        values = values[:, values.shape[1] - len(terms) :]
        return pl.DataFrame(
            {
                "lambda": path.lambdas,
                "nonzero": np.count_nonzero(path.slopes, axis=1),
                "training_mse": tuning.training_error,
                "held_out_mse": tuning.held_out_error,
                "std_error": tuning.standard_error,
                "coefficients": pl.DataFrame(dict(zip(terms, values.T, strict=True))).to_struct(),
            }
        )

    @property
    def notes(self) -> tuple[str, ...]:
        return tuple(lm_notes(self))

    def _report(self, call: Call) -> "Report":
        from unbend.render.report.lm import lm_report

        return lm_report(self, self._effects, self._extras, self.notes, call)

    def _document(self) -> dict[str, Any]:
        tuned, sequential = self.penalty and self.penalty.rule, self.anova()
        return {
            "rows": self.rows,
            "rows_left_out": self.rows_left_out,
            "formula": self.formula,
            "family": self.family,
            "link": self.link,
            "positive": self.positive,
            "absorbed": self.absorbed,
            "coefficients": self.coefficients,
            "se": self.se,
            "clusters": self.clusters,
            "lags": self.lags,
            "level": self.level,
            "tests": self.tests,
            **msgspec.structs.asdict(self.measures),
            "residual_quartiles": self.residual_quartiles,
            "loo": self.loo,
            "cv": self.cv if self._extras.cv else None,
            "anova": sequential and {"sequential": sequential, "II": self.anova("II")},
            "penalty": self.penalty,
            "path": self.path_table().to_dicts() if tuned else None,
            **self._effects_document(),
            "diagnostics": self.diagnostics,
            "vif": self.vif,
        }

    def __str__(self) -> str:
        return lm_text(self, self._extras, self._effects)
