"""The result of `unbend.lm`, and the reading of formulas that `compare` shares."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import msgspec
import numpy as np
import polars as pl

from unbend.api.model_result import Importance, ModelResult, forwarded, records_table
from unbend.effects.columns import ColumnEffects
from unbend.effects.what_ifs import WhatIfs
from unbend.engine.request import Request
from unbend.engine.written import WrittenFit
from unbend.errors import UnbendError
from unbend.inference.analysis import Analysis, lazy
from unbend.inference.anova import AnovaKind, AnovaRow
from unbend.inference.coefficients import Coefficient, Penalized
from unbend.inference.likelihood_ratio import DevianceRow
from unbend.inference.measures import Measures
from unbend.model.families import Ordinal, Quantile
from unbend.options import EffectOptions, Extras, PenaltyRule, ReadOptions, Scaling, require_choice
from unbend.passes.blocks import Block, Floats
from unbend.passes.threads import computing
from unbend.render.document import Blocks, Section
from unbend.render.effects import (
    Effect,
    Pair,
    effect_table,
    scenario_blocks,
    worded_effect,
    worded_pair,
)
from unbend.render.instruments import caveat
from unbend.render.lm import lm_notes, lm_text
from unbend.tables.extend import extend
from unbend.tables.open import open_table
from unbend.tables.table import Table
from unbend.terminal import shorten
from unbend.terms.derived import prepare_table
from unbend.terms.expressions import Column, Expression
from unbend.terms.formula import Formula, parse_formula

_NO_ANOVA = (
    "A fit with instruments, a correction or a penalty has no analysis of variance. Without a"
    " penalty, --test tests a term."
)


def read_formulas(
    data: Any, texts: Sequence[str], where: str | None, request: Request, reading: ReadOptions
) -> tuple[list[Formula], Table, Request]:
    """Also the table, and the request in the table's own names."""
    table = open_table(data, reading, as_written=True)
    in_order = request.se == "hac"
    table, weights = prepare_table(table, texts, where, request.weights, request.folds, in_order)
    request = replace(request, weights=weights).resolve(table)
    return [parse_formula(text, table, request.not_predictors) for text in texts], table, request


class WrittenPenalty(Penalized):
    l1_ratio: float
    scale: Scaling
    rule: PenaltyRule | None  # None if lambda was given.


class LmResult(Analysis, ModelResult):
    """Its attributes carry the JSON's names."""

    _keys = (
        "rows", "rows_left_out", "rows_fitted_exactly", "formula", "family", "link", "positive",
        "absorbed", "random_effects", "instruments", "separated", "correction",
        "coefficients", "thresholds", "quantile", "se", "clusters", "lags", "level", "tests",
        *Measures.__struct_fields__,
        "residual_quartiles", "loo", "cv", "anova", "penalty", "path", "importance", "effects",
        "pairs", "what_ifs", "diagnostics", "vif",
    )  # fmt: skip

    sigma = forwarded("measures.sigma")
    f_test = forwarded("measures.f_test")
    r_squared = forwarded("measures.r_squared")
    adj_r_squared = forwarded("measures.adj_r_squared")
    within_r_squared = forwarded("measures.within_r_squared")
    r_squared_beyond_offset = forwarded("measures.r_squared_beyond_offset")
    mse = forwarded("measures.mse")
    rmse = forwarded("measures.rmse")
    log_likelihood = forwarded("measures.log_likelihood")
    aic = forwarded("measures.aic")
    bic = forwarded("measures.bic")
    deviance = forwarded("measures.deviance")
    null_deviance = forwarded("measures.null_deviance")
    dispersion = forwarded("measures.dispersion")
    theta = forwarded("measures.theta")
    theta_std_error = forwarded("measures.theta_std_error")
    power = forwarded("measures.power")
    vif: dict[str, float] = forwarded("diagnosis.vif")

    def __init__(
        self,
        fit: WrittenFit,
        threads: int | None,
        extras: Extras,
        asked: EffectOptions | None = None,
    ) -> None:
        super().__init__(fit, threads)
        self._extras = extras
        self._inputs = fit.table.inputs
        self._title = shorten(self.formula, 200)
        self.notes = tuple(lm_notes(self))
        self.family = fit.spec.likelihood.name
        self.link = fit.spec.likelihood.link.name
        self.positive = fit.positive
        self.quantile = fit.request.family.quantile
        self.thresholds = self.own_coefficients if isinstance(fit.spec.likelihood, Ordinal) else ()
        self.df_residual = fit.estimate.df_left
        if extras.steps and not fit.spec.likelihood.of_mean:
            raise UnbendError(
                "--steps builds the MSE, and this model predicts no mean; leave it out."
            )
        if extras.anova and fit.spec.instruments:
            raise UnbendError(_NO_ANOVA)
        if extras.anova and self.correction:
            raise UnbendError(
                "The slopes were corrected for the few rows of each absorbed level, so they have no"
                " likelihood ratio. In place of --anova, give --test a term."
            )
        self.absorbed = {variable.label: len(variable.levels) for variable in fit.spec.absorbed}
        self.se = fit.request.errors if self.covariance else None
        self.clusters = min(self.covariance.clusters, default=None) if self.covariance else None
        self.level = float(fit.request.level)
        self.penalty = None
        options = fit.request.penalty
        if options.kind and fit.request.penalized:
            self.penalty = WrittenPenalty(
                options.kind,
                fit.estimate.solution.lambda_,
                fit.estimate.rank,
                options.l1_share(options.kind),
                options.scale,
                options.rule if fit.estimate.tuning else None,
            )
        self._asked = asked or EffectOptions()
        if self._asked.what_if:  # At once, to refuse a bad one before anything is saved.
            self._effects = ColumnEffects(self, self._asked)

    @lazy
    def _effects(self) -> ColumnEffects:
        return ColumnEffects(self, self._asked)

    _what_ifs: WhatIfs = forwarded("_effects.what_ifs")

    @lazy
    def effects(self) -> tuple[Effect, ...]:
        return tuple(worded_effect(self.model, each) for each in self._effects.all)

    @lazy
    def pairs(self) -> tuple[Pair, ...]:
        return tuple(worded_pair(self.model, each) for each in self._effects.pairs)

    @lazy
    def importance(self) -> tuple[Importance, ...]:
        return tuple(Importance("column", (name,), size) for name, size in self._sizes.items())

    def term_table(self) -> pl.DataFrame:
        """One row for each coefficient, aliased ones included. Random effects add each one's df."""
        if self.spec.random:
            return records_table(Coefficient, self.coefficients)
        return super().term_table()

    def model_table(self) -> pl.DataFrame:
        """One row for the whole model."""
        return self._as_row(self.measures)

    def _as_row(self, measures: Measures) -> pl.DataFrame:
        test = self.f_test
        numbers = msgspec.structs.asdict(measures) | {
            "f_statistic": test and test.statistic,
            "p_value": test and test.p_value,
            "loo_rmse": self.loo and self.loo.rmse,
        }
        del numbers["f_test"]
        named = pl.DataFrame({"formula": [self.formula], "rows": [self.rows]})
        return named.hstack(pl.DataFrame([numbers], dict.fromkeys(numbers, pl.Float64)))

    def level_table(self) -> pl.DataFrame:
        """One row for each random effect of each level, the highest first.

        An estimate is the level's shrunken distance from the average, on the response's scale.
        """
        if not self.level_effects:
            raise UnbendError("Only a model with a term such as (1 | group) has levels' effects.")
        figures = "rows", "estimate", "std_error", "lower", "upper"
        return pl.concat(
            pl.DataFrame(
                {"group": each.group, "term": each.term, "level": each.levels}
                | {name: getattr(each, name) for name in figures}
            )[each.ranked]
            for each in self.level_effects
        )

    def row_table(self, prefix: str = "") -> Any:
        """The table that was fitted, with each row's fitted value, residuals and influence.

        These are on the scale of the response, and empty for rows that were left out.
        """
        rule = self.fit.observations.rule
        equation = self.equation
        found = self.estimate
        likelihood = found.spec.likelihood
        sigma = found.dispersion**0.5

        def compute(block: Block) -> dict[str, Floats]:
            rows = equation.rows(block)
            added = {
                "fitted": rows.mean,
                "residual": rows.residual,
                "leverage": rows.leverage,
                "standardized": rows.standardized(sigma),
                "studentized": rows.studentized(sigma, found.df_residual),
                "cooks_distance": rows.cooks(sigma, found.rank),
                "loo_residual": rows.left_out,
            }
            if not likelihood.linear:  # A working residual is on the link's scale.
                missed = likelihood.of_mean or isinstance(likelihood, Quantile)
                added["residual"] = rows.actual - rows.mean if missed else rows.residual
                added["standardized"] = rows.deviance / (sigma * np.sqrt(rows.freedom))
                added["studentized"] = added["loo_residual"] = np.full(len(block), np.nan)
            used = rule.usable(block)
            return {prefix + name: np.where(used, x, np.nan) for name, x in added.items()}

        with computing(self.threads):
            advice = 'Give the new columns a prefix, such as prefix="lm_".'
            return extend(self.table, compute, rule.columns, clash_advice=advice)

    def anova_table(self, kind: AnovaKind = "sequential") -> pl.DataFrame:
        """ "sequential", as R's `anova` gives it, or "II", as car's `Anova` does.

        With a family, it is an analysis of deviance, whose tests are likelihood ratios.
        """
        require_choice("kind", kind, AnovaKind)
        if (deviances := self.deviances(kind)) is not None:
            return records_table(DevianceRow, deviances)
        if (rows := self.anova(kind)) is None:
            raise UnbendError(_NO_ANOVA)
        table = records_table(AnovaRow, rows)
        return table if self.spec.random else table.drop("df_residual")

    def path_table(self) -> pl.DataFrame:
        """One row for each penalty. `coefficients` is a struct with a field for each term."""
        if (tuning := self.tuning) is None:
            raise UnbendError('Only a penalized fit has a path; give penalty="lasso", say.')
        path = tuning.path
        terms = [row.term for row in self.coefficients]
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

    def _document(self, **given: Any) -> dict[str, Any]:
        # An analysis of deviance refits the model for each term, so it waits until asked for.
        refits = self._extras.anova and not self.spec.likelihood.constant_curvature
        by_term = self.deviances if refits else self.anova
        sequential = by_term("sequential")
        tuned = self.penalty and self.penalty.rule
        return super()._document(
            cv=self.cv if self._extras.cv else None,
            anova=sequential and {"sequential": sequential, "II": by_term("II")},
            path=self.path_table().to_dicts() if tuned else None,
            **given,
        )

    def __str__(self) -> str:
        return lm_text(self, self._extras, *self._effect_parts())

    def _effect_parts(self) -> tuple[Blocks, Blocks]:
        summary = self._effects.summary(most=8)
        scenarios = scenario_blocks(self.model, self._what_ifs.asked, caveat(self))
        return effect_table(self.model, summary, self.level, caveat(self)), scenarios

    def _curve_blocks(self) -> Blocks:
        from unbend.render.report import curves

        effects = self._effects.of([*self._sizes][: curves.MOST_WORDED])
        return curves.of_lm(self._effects.estimator, effects, len(self.diagnosis.sampled))

    def _sections(self) -> Iterator[Section]:
        from unbend.render import report

        effects, what_ifs = self._effect_parts()
        yield report.opening.of_lm(self, self._extras.cv, effects + what_ifs, self.diagnostics)
        yield from report.levels.of_lm(self)
        yield from self._data_sections([self], self.notes)
        yield from report.penalty.of_lm(self)
        yield report.model.of_lm(self, self._extras, self._curve_blocks())
        yield report.checks.of_lm(self)

    def _data_sections(self, models: Sequence[Analysis], notes: Sequence[str]) -> Iterator[Section]:
        """The data, scaling and transforms of `models`, which have this one's rows."""
        from unbend.profiling.portrait import portray, written_terms
        from unbend.render import report

        terms: dict[str, Expression] = {}
        for model in models:
            terms |= written_terms(model.spec.design, model.response, model.spec.response)
        names = self._by_importance([name for m in models for name in m.spec.design.columns])
        portrait = portray(self.table, self.fit.observations.source, names, terms)
        yield report.data.of_model(portrait, notes, len(names), self.rows_left_out)
        target = self.model.target
        name = target.name if isinstance(target, Column) else self.response
        yield report.scaling.section(portrait, self.table.locate, name)
        yield from report.transforms.of_terms(portrait, name)
