"""The text of `unbend lm`: R's summary, then errors, effects and checks."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from unbend.effects.find import Effects
from unbend.inference.analysis import Analysis
from unbend.render.effects import effect_sentences, scenario_lines
from unbend.render.findings import finding_lines, worded_checks
from unbend.render.hypotheses import wald_sentences
from unbend.render.r_numbers import Cell, format_alone, zap_small
from unbend.render.r_summary import left_out_lines, r_summary, residual_lines
from unbend.render.r_tables import DIGITS, anova_table, plain_table
from unbend.render.wording import rounded
from unbend.tables.wording import counted, listed, quoted
from unbend.terminal import printable, titled, wrap
from unbend.terms.expressions import Column, LevelValue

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


def lm_text(analysis: Analysis, extras: Extras, effects: Effects | None = None) -> str:
    sections = [
        _penalized(analysis) if analysis.request.penalized else r_summary(analysis),
        [line for sentence in remarks(analysis) for line in wrap(sentence)],
        titled(
            "Wald tests:",
            [line for each in wald_sentences(analysis) for line in wrap(each, "  ", 4)],
        ),
        _errors(analysis, extras.cv),
        _steps(analysis) if extras.steps else [],
        _intervals(analysis) if extras.confint else [],
        *(_anova(analysis) if extras.anova else []),
        _path(analysis),
        *(_effects(effects) if effects else []),
        titled("Checks:", finding_lines(worded_checks(analysis.diagnosis))),
    ]
    return "\n\n".join("\n".join(lines) for lines in sections if lines)


def lm_notes(analysis: Analysis) -> Iterator[str]:
    """What was read or left out, which the text does not say."""
    seen = analysis.fit.observations
    yield from (note.text for note in analysis.table.notes_on(seen.rule.columns))
    if count := seen.undefined:
        yield (
            f"Left out {counted(count, 'row')} in which a term has no value, as the log of a"
            " negative number has none."
        )
    for name in seen.rule.extras:
        if name in analysis.spec.design.columns and name not in analysis.fit.formula.named:
            yield f'As in R, the dot makes "{name}" a predictor too; "- {name}" undoes that.'


def _number(value: Cell) -> str:
    return format_alone(value, 7)


def _penalized(analysis: Analysis) -> list[str]:
    options, rows, measures = analysis.request.penalty, analysis.coefficients, analysis.measures
    name = {"ridge": "Ridge", "lasso": "Lasso"}.get(options.kind or "")
    name = name or f"Elastic net (l1 ratio {options.l1_share('enet'):g})"
    found, family = analysis.estimate, analysis.spec.family
    name += "" if family.constant_weights else f", {family.name} with the {family.link.name} link"
    fit = f"R-squared: {format_alone(measures.r_squared, DIGITS)}"
    if not family.constant_weights:
        sizes = (format_alone(x, DIGITS + 1) for x in (measures.deviance, measures.null_deviance))
        fit = "Deviance: {} (null: {})".format(*sizes)
    chosen = {
        "min": "which has the least cross-validated error",
        "1se": "the largest within one standard error of the least cross-validated error",
    }[options.rule]
    free = f" Not penalized: {', '.join(options.unpenalized)}." if options.unpenalized else ""
    zeros = sum(row.estimate == 0 for row in rows)
    columns = {"Estimate": [row.estimate for row in rows], **_standardized(analysis)}
    return [
        *wrap(f"{name}: {analysis.formula}", indent=2),
        *wrap(
            f"Lambda {found.solution.lambda_:.6g}, {chosen if found.tuning else 'as given'}, on "
            f"{_SCALES[options.scale]}.{free}"
        ),
        "",
        *residual_lines(analysis),
        "",
        f"Coefficients, in original units{f' ({zeros} shrunk to 0)' if zeros else ''}:",
        *plain_table([row.term for row in rows], columns, DIGITS),
        "",
        f"{fit} on {analysis.rows} rows, with {found.rank:.4g} effective degrees of freedom",
        *left_out_lines(analysis),
    ]


def _standardized(analysis: Analysis) -> dict[str, list[Cell]]:
    linear = analysis.spec.family.linear
    return {"Standardized": [row.standardized for row in analysis.coefficients]} if linear else {}


def _model_remarks(analysis: Analysis) -> Iterator[str]:
    fit, within = analysis.fit, analysis.measures.within_r_squared
    if where := analysis.table.where:
        yield f"Only the rows where {where} were used."
    if fit.positive is not None and fit.spec.family.of_shares:
        yield f"This models the chance that {fit.formula.response.label} is {quoted(fit.positive)}."
    if fit.spec.absorbed:
        sizes = [f"{v.label} ({counted(len(v.levels), 'level')})" for v in fit.spec.absorbed]
        said = f"Absorbed: {listed(sizes)}."
        if within is not None and analysis.coefficients:
            said += f" Of what they leave, the terms explain {within:.1%} (within R-squared)"
            said += "; F tests only the terms." if analysis.measures.f_test else "."
        yield said
    if lost := analysis.determined:
        yield (
            f"The absorbed effects, with the other terms, determine {listed(lost)}, which "
            f"therefore ha{'s' if len(lost) == 1 else 've'} no estimate (NA)."
        )
    if fit.spec.family.rules.robust:
        yield (
            "Huber's fit gives less weight to rows with large residuals. Its residual standard "
            "error and its intervals describe the bulk of the rows."
        )


def remarks(analysis: Analysis) -> Iterator[str]:
    covariance, request = analysis.covariance, analysis.request
    yield from _model_remarks(analysis)
    if covariance is None:
        yield "A penalty biases the estimates on purpose, so they have no errors or p-values."
        return
    measures = analysis.measures
    if measures.df_residual and measures.deviance <= 1e-26 * measures.null_deviance:
        yield "Warning: essentially perfect fit: summary may be unreliable"
    if covariance.clusters:
        counts = " and ".join(f"{count:,}" for count in covariance.clusters)
        tests = f", so the tests have {covariance.df:,} degrees of freedom" * (
            covariance.df < np.inf
        )
        yield (
            f"Standard errors are clustered by {listed(request.cluster)} "
            f"({request.errors.upper()}): {counts} clusters{tests}."
        )
        rows = analysis.coefficients
        lost = any(row.std_error is None and row.estimate is not None for row in rows)
        if lost and len(covariance.clusters) > 1 and covariance.blind is None:
            yield "With so few clusters, a two-way variance is below 0 (NaN); cluster one way."
    elif analysis.lags is not None:
        time, group = request.folds.time, request.folds.group
        yield (
            f"Standard errors are Newey-West's, with {counted(analysis.lags, 'lag')}, in the order "
            f"of {time or 'the rows'}{f' within each {group}' if group else ''}."
        )
    elif request.errors != "classical":
        yield f"Standard errors are robust to unequal variance ({request.errors.upper()})."
    if covariance.blind is not None:
        unit = "cluster" if covariance.clusters else "row"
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
    if measures.aic is not None and measures.deviance and fit.spec.family.linear:
        lines.append(f"AIC: {_number(measures.aic)}   BIC: {_number(measures.bic)}")
    if not isinstance(fit.spec.response, Column | LevelValue):
        lines += wrap(f"These are on the scale of {fit.formula.response.label}.")
    if with_cv and (cv := analysis.cv) is not None:
        lines += wrap(f"Held-out RMSE in the target's units ({cv.scheme}): {_number(cv.rmse)}")
        if not fit.spec.family.constant_weights:
            lines.append(f"Held-out {fit.spec.family.rules.loss_name}: {_number(cv.loss)}")
    return lines


def _steps(analysis: Analysis) -> list[str]:
    fit, measures, rows = analysis.fit, analysis.measures, analysis.first_rows(_MOST_STEPS)
    weighted, errors = fit.spec.weights is not None, rows.actual - rows.mean
    columns = {
        "Actual": rows.actual,
        "Prediction": rows.mean,
        "Error": np.where(np.abs(errors) > 1e-12 * measures.rmse, errors, 0) * bool(measures.mse),
    }
    columns["Squared error"] = columns["Error"] ** 2
    if weighted:
        columns["Weight"] = rows.prior
    names = [fit.table.locate(int(position)) for position in rows.positions]
    shown = {name: zap_small(values.tolist(), 7) for name, values in columns.items()}
    lines = plain_table(names, shown, 7)
    if rest := fit.rows + fit.observations.weightless - len(rows):
        lines.append(f"... and {rest:,} more")
    weight = analysis.weight
    total, count = _number(measures.mse * weight), _number(weight)
    return [
        "The MSE, step by step (error = actual - prediction):",
        *lines,
        f"Sum of the squared errors{', each times its weight' * weighted}: {total}",
        f"MSE, their mean: {total} / {count} = {_number(measures.mse)}",
        f"RMSE, its square root: {_number(measures.rmse)}",
    ]


def _intervals(analysis: Analysis) -> list[str]:
    rows, tail = analysis.coefficients, 50 * (1 - analysis.request.level)
    columns = {
        f"{tail:.6g} %": [row.lower for row in rows],
        f"{100 - tail:.6g} %": [row.upper for row in rows],
        **_standardized(analysis),
    }
    title = "Confidence intervals" + " (Wald)" * (not analysis.spec.family.linear)
    return [f"{title}:", *plain_table([row.term for row in rows], columns, 7)]


def _anova(analysis: Analysis) -> Iterator[list[str]]:
    response = printable(f"Response: {analysis.response}")
    if analysis.request.errors != "classical":
        response += " (these F tests are classical, not robust)"
    if (sequential := analysis.anova()) and (second := analysis.anova("II")):
        yield ["Analysis of Variance Table", "", response, *anova_table(sequential, True)]
        yield ["Anova Table (Type II tests)", "", response, *anova_table(second, False)]


def _path(analysis: Analysis) -> list[str]:
    if (tuning := analysis.estimate.tuning) is None:
        return []
    marks = {tuning.choose("1se"): "1se", tuning.choose("min"): "min"}
    evenly = np.linspace(0, len(tuning.path.lambdas) - 1, _PATH_ROWS).astype(int).tolist()
    shown = sorted({*evenly, *marks})
    loss = "MSE" if analysis.spec.family.constant_weights else "loss"
    columns: dict[str, list[Cell]] = {
        "Lambda": tuning.path.lambdas[shown].tolist(),
        "Non-zero": np.count_nonzero(tuning.path.slopes[shown], axis=1).tolist(),
        f"Training {loss}": tuning.training_error[shown].tolist(),
        f"Held-out {loss}": tuning.held_out_error[shown].tolist(),
        "Std. Error": tuning.standard_error[shown].tolist(),
    }
    title = f"Along the penalty ({len(tuning.fold_paths)} folds):"
    return [title, *plain_table([marks.get(k, "") for k in shown], columns, DIGITS)]


def _effects(effects: Effects) -> list[list[str]]:
    model, summary = effects.model, effects.summary(most=8)
    title = "Effects, with the other columns held fixed (association, not cause"
    if effects.estimator.has_limits:
        title += f"; {rounded(100 * effects.estimator.level, 6)}% limits"
    lines = [line for text in effect_sentences(model, summary) for line in wrap(text, "  ", 4)]
    return [titled(f"{title}):", lines), scenario_lines(model, summary)]
