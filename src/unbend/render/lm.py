"""The words of `unbend lm`: R's summary, then errors, effects and checks."""

from collections.abc import Iterator

import numpy as np

from unbend.inference.analysis import Analysis
from unbend.inference.anova import AnovaKind
from unbend.inference.hypotheses import SIGNIFICANT, JointTest
from unbend.model.families import Quantile
from unbend.options import Extras
from unbend.render.checks import check_blocks, worded_checks
from unbend.render.document import Blocks, Preformatted, bullets, headed
from unbend.render.families import family_remarks
from unbend.render.instruments import instrument_blocks
from unbend.render.r_distributions import distribution_summary
from unbend.render.r_format import (
    DIGITS,
    anova_table,
    deviance_table,
    format_alone,
    plain_table,
    wald_anova_table,
    zap_small,
)
from unbend.render.r_mixed import mixed_summary
from unbend.render.r_summary import penalized_summary, r_summary, term_table
from unbend.render.random_effects import level_blocks, random_remarks
from unbend.render.text import as_text
from unbend.render.wording import p_in_words, rounded
from unbend.tables.wording import counted, listed, quoted
from unbend.terminal import printable
from unbend.terms.bars import INSTRUMENTED
from unbend.terms.expressions import Column, LevelValue

_MOST_STEPS = 50
_PATH_ROWS = 12


def lm_text(analysis: Analysis, extras: Extras, *effects: Blocks) -> str:
    summary = r_summary if analysis.spec.likelihood.of_mean else distribution_summary
    if analysis.request.penalized:
        summary = penalized_summary
    if analysis.spec.random:
        summary = mixed_summary
    return as_text(
        *summary(analysis),
        remarks(analysis),
        level_blocks(analysis),
        instrument_blocks(analysis),
        wald_tests(analysis),
        _errors(analysis, extras.cv),
        steps(analysis) if extras.steps else [],
        _intervals(analysis) if extras.confint else [],
        *(_anova(analysis) if extras.anova else []),
        _path(analysis),
        *effects,
        headed("Checks:", check_blocks(worded_checks(analysis.diagnosis))),
    )


def lm_notes(analysis: Analysis) -> Iterator[str]:
    """What was read or left out, which the text does not say."""
    seen = analysis.fit.observations
    yield from (note.text for note in analysis.table.notes_on(seen.rule.columns))
    if count := seen.undefined:
        yield (
            f"Left out {counted(count, 'row')} in which a term has no value, as the log of a"
            " negative number has none."
        )
    if analysis.other_reading:
        yield analysis.other_reading
    for name in seen.rule.extras:
        if name in analysis.spec.design.columns and name not in analysis.fit.formula.named:
            yield f'As in R, the dot makes "{name}" a predictor too; "- {name}" undoes that.'


def _model_remarks(analysis: Analysis) -> Iterator[str]:
    spec = analysis.spec
    positive = analysis.fit.positive
    if where := analysis.table.where:
        yield f"Only the rows where {where} were used."
    if positive is not None and spec.likelihood.of_shares:
        yield f"This models the chance that {analysis.response} is {quoted(positive)}."
    if spec.absorbed:
        sizes = [f"{v.label} ({counted(len(v.levels), 'level')})" for v in spec.absorbed]
        said = f"Absorbed: {listed(sizes)}."
        within = analysis.measures.within_r_squared
        if within is not None and analysis.coefficients:
            said += f" Of what they leave, the terms explain {within:.1%} (within R-squared)"
            said += "; F tests only the terms." if analysis.measures.f_test else "."
        yield said
        if analysis.other_reading:
            yield f"Those are fixed effects. Instruments are written as in {INSTRUMENTED}."
    yield from random_remarks(analysis)
    if lost := analysis.determined:
        yield (
            f"The absorbed effects, with the other terms, determine {listed(lost)}, which "
            f"therefore {'has' if len(lost) == 1 else 'have'} no estimate (NA)."
        )
    yield from family_remarks(analysis)
    yield from _exact_rows(analysis)
    yield from _short_panel(analysis)
    if spec.likelihood.rules.robust:
        yield (
            "Huber's fit gives less weight to rows with large residuals. Its residual standard "
            "error and its intervals describe the bulk of the rows."
        )


def _exact_rows(analysis: Analysis) -> Iterator[str]:
    count = analysis.rows_fitted_exactly
    outcome = analysis.spec.likelihood.rules.at_end
    causes = []
    if names := analysis.separated:
        yield (
            f"{listed(names)} {'has' if len(names) == 1 else 'have'} no finite estimate (NA): the"
            f" terms pick out rows that have {outcome}, and that is what those rows are predicted"
            " to have. For a finite estimate, merge rare levels or add --penalty ridge."
        )
        causes.append("separated")
    if analysis.spec.absorbed:
        causes.append("alone in an absorbed level")
        if analysis.can_separate:
            causes.append(f"in one with {outcome}")
    if count:
        yield (
            f"The estimates, errors and degrees of freedom leave out {counted(count, 'row')} that"
            f" the model fits exactly ({', or '.join(causes or ['separated'])})."
        )


def _short_panel(analysis: Analysis) -> Iterator[str]:
    cause = "So few rows for each absorbed level would inflate the slopes"
    if conditioning := analysis.fit.informative.conditioning:
        name = conditioning.variable.label
        yield f"{cause}, so this is a conditional logit, given the successes of each {name}."
    elif analysis.correction:
        yield f"{cause}, so they are corrected for that bias (Fernandez-Val and Weidner, 2016)."


def remarks(analysis: Analysis) -> Iterator[str]:
    covariance = analysis.covariance
    request = analysis.request
    measures = analysis.measures
    yield from _model_remarks(analysis)
    if covariance is None:
        yield "A penalty biases the estimates on purpose, so they have no errors or p-values."
        return
    if measures.df_residual and 0 <= measures.deviance <= 1e-26 * measures.null_deviance:
        yield "Warning: essentially perfect fit: summary may be unreliable"
    if covariance.clusters:
        counts = " and ".join(f"{count:,}" for count in covariance.clusters)
        names = listed(covariance.clustered_by)
        said = f"clustered by {names} ({request.errors.upper()}): {counts} clusters"
        if covariance.df < np.inf:
            said += f", so the tests have {covariance.df:,} degrees of freedom"
        yield f"Standard errors are {said}."
        rows = analysis.coefficients
        lost = any(row.std_error is None and row.estimate is not None for row in rows)
        if lost and len(covariance.clusters) > 1 and covariance.blind is None:
            yield "With so few clusters, a two-way variance is below 0 (NaN); cluster one way."
    elif analysis.lags is not None:
        within = f" within each {request.folds.group}" if request.folds.group else ""
        yield (
            f"Standard errors are Newey-West's, with {counted(analysis.lags, 'lag')}, in the order "
            f"of {request.folds.time or 'the rows'}{within}."
        )
    elif request.errors != "classical":
        yield f"Standard errors are robust to unequal variance ({request.errors.upper()})."
    elif isinstance(analysis.spec.likelihood, Quantile):
        yield 'Standard errors allow for an uneven spread, as with se = "nid" in R.'
    if covariance.blind is not None and analysis.estimate.sandwich:
        yield (
            "A coefficient has no error (NA) where its rows are too few, or too many of them tie,"
            " to show how densely they lie around the quantile."
        )
    elif covariance.blind is not None:
        unit = "cluster" if covariance.clusters else "row"
        yield f"A coefficient that rests wholly on one {unit} has no robust error (NaN)."
    if measures.f_test and (beyond := measures.r_squared_beyond_offset):
        yield (
            "As in R 4.2, R-squared and F count the offset as part of the fit. Of what the offset "
            f"leaves, the terms explain {beyond:.1%}; --anova tests them."
        )


def wald_tests(analysis: Analysis) -> Blocks:
    sentences = []
    for test in analysis.tests:
        hypothesis = test.hypothesis if "=" in test.hypothesis else f"{test.hypothesis} = 0"
        outcome = "not rejected" if test.p_value >= SIGNIFICANT else "rejected"
        sentences.append(f"{hypothesis}: {outcome} at 5% ({test_figures(test)}).")
    return headed("Wald tests:", bullets(sentences))


def test_figures(test: JointTest) -> str:
    df = (
        f"{test.df:,}"
        if test.df_residual is None
        else f"{test.df:,} and {round(test.df_residual, 1):,.12g}"
    )
    return f"{test.kind} = {rounded(test.statistic, 4)} on {df} DF, {p_in_words(test.p_value)}"


def _errors(analysis: Analysis, with_cv: bool) -> Iterator[str]:
    measures = analysis.measures
    likelihood = analysis.spec.likelihood
    loo = f"   Leave-one-out RMSE: {format_alone(analysis.loo.rmse)}" if analysis.loo else ""
    if not likelihood.of_mean:
        if with_cv and (cv := analysis.cv):
            yield f"Held-out {likelihood.rules.loss_name} ({cv.scheme}): {format_alone(cv.loss)}"
        return
    yield f"MSE: {format_alone(measures.mse)}   RMSE: {format_alone(measures.rmse)}{loo}"
    if measures.aic is not None and measures.deviance and likelihood.linear:
        yield f"AIC: {format_alone(measures.aic)}   BIC: {format_alone(measures.bic)}"
    if analysis.spec.random:
        yield "MSE is what the levels' own effects leave, and AIC and BIC are by REML."
    if not isinstance(analysis.spec.response, Column | LevelValue):
        yield f"These are on the scale of {analysis.response}."
    if with_cv and (cv := analysis.cv):
        yield f"Held-out RMSE in the target's units ({cv.scheme}): {format_alone(cv.rmse)}"
        if not likelihood.constant_curvature:
            yield f"Held-out {likelihood.rules.loss_name}: {format_alone(cv.loss)}"


def steps(analysis: Analysis) -> Blocks:
    """The MSE, built up from the rows."""
    measures = analysis.measures
    if measures.mse is None or measures.rmse is None:
        return []
    rows = analysis.first_rows(_MOST_STEPS)
    errors = rows.actual - rows.mean
    errors[(np.abs(errors) <= 1e-12 * measures.rmse) | (measures.mse == 0)] = 0  # Mere rounding.
    columns = {
        "Actual": rows.actual,
        "Prediction": rows.mean,
        "Error": errors,
        "Squared error": errors**2,
    }
    summed = "Sum of the squared errors"
    if analysis.spec.weights is not None:
        columns["Weight"] = rows.prior
        summed += ", each times its weight"
    title = "The MSE, step by step (error = actual - prediction):"
    names = [analysis.table.locate(int(position)) for position in rows.positions]
    shown = {name: zap_small(values.tolist(), 7) for name, values in columns.items()}
    rest = analysis.rows + analysis.fit.observations.weightless - len(rows)
    total = format_alone(measures.mse * analysis.weight)
    count = format_alone(analysis.weight)
    return [
        plain_table(title, names, shown, 7),
        *([f"... and {rest:,} more"] if rest else []),
        f"{summed}: {total}",
        f"MSE, their mean: {total} / {count} = {format_alone(measures.mse)}",
        f"RMSE, its square root: {format_alone(measures.rmse)}",
    ]


def _intervals(analysis: Analysis) -> Blocks:
    rows = analysis.coefficients
    tail = 50 * (1 - analysis.request.level)
    limits = {
        f"{tail:.6g} %": [row.lower for row in rows],
        f"{100 - tail:.6g} %": [row.upper for row in rows],
    }
    kind = "" if analysis.spec.likelihood.linear else " (Wald)"
    return term_table(analysis, f"Confidence intervals{kind}:", limits, 7)


def _anova(analysis: Analysis) -> Iterator[Blocks]:
    response = printable(f"Response: {analysis.response}")
    if analysis.request.errors != "classical":
        response += " (these {} tests are classical, not robust)".format(
            "F" if analysis.spec.likelihood.constant_curvature else "likelihood ratio"
        )
    if (first := analysis.deviances()) and (each := analysis.deviances("II")):
        yield ["Analysis of Deviance Table"]
        yield [Preformatted([response]), *deviance_table(first, sequential=True)]
        yield ["Analysis of Deviance Table (Type II tests)"]
        yield [Preformatted([response]), *deviance_table(each, sequential=False)]
    if analysis.spec.random:
        kinds: dict[AnovaKind, str] = {"sequential": "I", "II": "II"}
        for kind, name in kinds.items():
            if rows := analysis.anova(kind):
                title = f"Type {name} Analysis of Variance Table with Satterthwaite's method"
                yield [title, *wald_anova_table(rows)]
    elif (sequential := analysis.anova()) and (second := analysis.anova("II")):
        yield ["Analysis of Variance Table"]
        yield [Preformatted([response]), *anova_table(sequential, sequential=True)]
        yield ["Anova Table (Type II tests)"]
        yield [Preformatted([response]), *anova_table(second, sequential=False)]


def _path(analysis: Analysis) -> Blocks:
    if (tuning := analysis.estimate.tuning) is None:
        return []
    marks = {tuning.choose("1se"): "1se", tuning.choose("min"): "min"}
    evenly = np.linspace(0, len(tuning.path.lambdas) - 1, _PATH_ROWS).astype(int).tolist()
    shown = sorted({*evenly, *marks})
    loss = "MSE" if analysis.spec.likelihood.constant_curvature else "loss"
    columns = {
        "Lambda": tuning.path.lambdas,
        "Non-zero": np.count_nonzero(tuning.path.slopes, axis=1),
        f"Training {loss}": tuning.training_error,
        f"Held-out {loss}": tuning.held_out_error,
        "Std. Error": tuning.standard_error,
    }
    cells = {heading: values[shown].tolist() for heading, values in columns.items()}
    title = f"Along the penalty ({len(tuning.fold_paths)} folds):"
    return [plain_table(title, [marks.get(k, "") for k in shown], cells, DIGITS)]
