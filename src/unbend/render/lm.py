"""The text of `unbend lm`: R's summary, then errors, effects and checks."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from unbend.inference.analysis import Analysis
from unbend.inference.finding import rounded
from unbend.inference.shrinkage import Shrinkage
from unbend.render.findings import effect_lines, finding_lines
from unbend.render.r_numbers import Cell, format_alone, zap_small
from unbend.render.r_summary import left_out_lines, r_summary, residual_lines
from unbend.render.r_tables import DIGITS, anova_table, plain_table
from unbend.render.terminal import printable, titled, wrap
from unbend.terms.expressions import Column

_MOST_STEPS = 50
_PATH_ROWS = 12
_SCALES = {
    "zscore": "z-scores",
    "minmax": "columns scaled by their range",
    "robust": "columns scaled by their interquartile range",
    "none": "unscaled columns",
}


@dataclass(frozen=True)
class Extras:
    """The sections that are shown only when asked for."""

    steps: bool = False
    anova: bool = False
    confint: bool = False
    cv: bool = False


def lm_text(analysis: Analysis, extras: Extras) -> str:
    method = analysis.fit.method
    sections = [
        _penalized(analysis, method) if isinstance(method, Shrinkage) else r_summary(analysis),
        [line for sentence in remarks(analysis) for line in wrap(sentence)],
        _errors(analysis, extras.cv),
        _steps(analysis) if extras.steps else [],
        _intervals(analysis) if extras.confint else [],
        *(_anova(analysis) if extras.anova else []),
        _path(method) if isinstance(method, Shrinkage) else [],
        _effects(analysis),
        titled("Checks:", finding_lines(analysis.diagnosis.findings)),
    ]
    return "\n\n".join("\n".join(lines) for lines in sections if lines)


def _number(value: Cell) -> str:
    return format_alone(value, 7)


def _penalized(analysis: Analysis, method: Shrinkage) -> list[str]:
    options, rows, measures = analysis.fit.request.penalty, analysis.coefficients, analysis.measures
    name = {"ridge": "Ridge", "lasso": "Lasso"}.get(options.kind or "")
    name = name or f"Elastic net (l1 ratio {method.l1_share:g})"
    chosen = {
        "min": "which has the least cross-validated error",
        "1se": "the largest within one standard error of the least cross-validated error",
    }[options.rule]
    free = f" Not penalized: {', '.join(options.unpenalized)}." if options.unpenalized else ""
    zeros = sum(row.estimate == 0 for row in rows)
    columns = {
        "Estimate": [row.estimate for row in rows],
        "Standardized": [row.standardized for row in rows],
    }
    return [
        *wrap(f"{name}: {analysis.formula}", indent=2),
        *wrap(
            f"Lambda {method.lambda_:.6g}, {chosen if method.tuning else 'as given'}, on "
            f"{_SCALES[options.scale]}.{free}"
        ),
        "",
        *residual_lines(analysis),
        "",
        f"Coefficients, in original units{f' ({zeros} shrunk to 0)' if zeros else ''}:",
        *plain_table([row.term for row in rows], columns, DIGITS),
        "",
        f"R-squared: {format_alone(measures.r_squared, DIGITS)} on {analysis.rows} rows, with "
        f"{method.df:.4g} effective degrees of freedom",
        *left_out_lines(analysis),
    ]


def remarks(analysis: Analysis) -> Iterator[str]:
    fit, covariance, request = analysis.fit, analysis.covariance, analysis.fit.request
    if covariance is None:
        yield "A penalty biases the estimates on purpose, so they have no errors or p-values."
        return
    if fit.df_residual and fit.method.rss <= 1e-26 * fit.total_squares:
        yield "Warning: essentially perfect fit: summary may be unreliable"
    if covariance.clusters is not None:
        yield (
            f"Standard errors are clustered by {request.cluster} ({request.errors.upper()}): "
            f"{covariance.clusters:,} clusters, so the tests have {covariance.df:,} degrees of "
            "freedom."
        )
    elif request.errors != "classical":
        yield f"Standard errors are robust to unequal variance ({request.errors.upper()})."
    if covariance.blind is not None:
        unit = "row" if covariance.clusters is None else "cluster"
        yield f"A coefficient that rests wholly on one {unit} has no robust error (NaN)."
    if analysis.measures.f_test and (beyond := analysis.measures.r_squared_beyond_offset):
        yield (
            "As in R 4.2, R-squared and F count the offset as part of the fit. Of what the offset "
            f"leaves, the terms explain {beyond:.1%}; --anova tests them."
        )


def _errors(analysis: Analysis, with_cv: bool) -> list[str]:
    measures, fit = analysis.measures, analysis.fit
    lines = [f"MSE: {_number(measures.mse)}   RMSE: {_number(measures.rmse)}"]
    if analysis.loo is not None:
        lines[0] += f"   Leave-one-out RMSE: {_number(analysis.loo.rmse)}"
    if measures.aic is not None and fit.method.rss:
        lines.append(f"AIC: {_number(measures.aic)}   BIC: {_number(measures.bic)}")
    if not isinstance(fit.equation.response, Column):
        lines += wrap(f"These are on the scale of {fit.formula.response.label}.")
    if with_cv and (cv := analysis.cv) is not None:
        lines += wrap(f"Held-out RMSE in the target's units ({cv.scheme}): {_number(cv.rmse)}")
    return lines


def _steps(analysis: Analysis) -> list[str]:
    fit, measures, rows = analysis.fit, analysis.measures, analysis.first_rows(_MOST_STEPS)
    weighted = fit.request.weights is not None
    columns = {
        "Actual": rows.response,
        "Prediction": rows.fitted,
        "Error": np.where(np.abs(rows.residual) > 1e-12 * measures.rmse, rows.residual, 0),
    }
    columns["Squared error"] = columns["Error"] ** 2
    if weighted:
        columns["Weight"] = rows.weights
    names = [fit.table.locate(int(position)) for position in rows.positions]
    shown = {name: zap_small(values.tolist(), 7) for name, values in columns.items()}
    lines = plain_table(names, shown, 7)
    if rest := fit.rows + fit.observations.weightless - len(rows):
        lines.append(f"... and {rest:,} more")
    total, count = _number(fit.method.rss), _number(fit.observations.moments.weight)
    return [
        "The MSE, step by step (error = actual - prediction):",
        *lines,
        f"Sum of the squared errors{', each times its weight' * weighted}: {total}",
        f"MSE, their mean: {total} / {count} = {_number(measures.mse)}",
        f"RMSE, its square root: {_number(measures.rmse)}",
    ]


def _intervals(analysis: Analysis) -> list[str]:
    rows, tail = analysis.coefficients, 50 * (1 - analysis.fit.request.level)
    columns = {
        f"{tail:.6g} %": [row.lower for row in rows],
        f"{100 - tail:.6g} %": [row.upper for row in rows],
        "Standardized": [row.standardized for row in rows],
    }
    return ["Confidence intervals:", *plain_table([row.term for row in rows], columns, 7)]


def _anova(analysis: Analysis) -> Iterator[list[str]]:
    response = printable(f"Response: {analysis.fit.formula.response.label}")
    if analysis.fit.request.errors != "classical":
        response += " (these F tests are classical, not robust)"
    if (sequential := analysis.anova()) and (second := analysis.anova("II")):
        yield ["Analysis of Variance Table", "", response, *anova_table(sequential, True)]
        yield ["Anova Table (Type II tests)", "", response, *anova_table(second, False)]


def _path(method: Shrinkage) -> list[str]:
    if (tuning := method.tuning) is None:
        return []
    marks = {tuning.choose("1se"): "1se", tuning.choose("min"): "min"}
    evenly = np.linspace(0, len(tuning.path.lambdas) - 1, _PATH_ROWS).astype(int).tolist()
    shown = sorted({*evenly, *marks})
    columns: dict[str, list[Cell]] = {
        "Lambda": tuning.path.lambdas[shown].tolist(),
        "Non-zero": np.count_nonzero(tuning.path.slopes[shown], axis=1).tolist(),
        "Training MSE": tuning.training_error[shown].tolist(),
        "Held-out MSE": tuning.held_out_error[shown].tolist(),
        "Std. Error": tuning.standard_error[shown].tolist(),
    }
    title = f"Along the penalty ({len(tuning.fold_paths)} folds):"
    return [title, *plain_table([marks.get(k, "") for k in shown], columns, DIGITS)]


def _effects(analysis: Analysis) -> list[str]:
    title = "Effects, with the other columns held fixed (association, not cause"
    if any(effect.lower is not None for effect in analysis.effects):
        title += f"; {rounded(100 * analysis.fit.request.level, 6)}% limits"
    return titled(f"{title}):", effect_lines(analysis.effects))
