"""What R's `summary` prints for `lm`, `glm` and `ivreg`; and the like for a penalty."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from unbend.inference.analysis import Analysis
from unbend.model.families import NegativeBinomial, Tweedie
from unbend.render import r_format as r
from unbend.render.decisions import name_of
from unbend.render.document import Blocks, Preformatted
from unbend.render.families import family_words
from unbend.render.instruments import diagnostic_table
from unbend.render.r_format import DIGITS, format_alone
from unbend.terminal import printable

_MOST_DF_LISTED = 5  # With so few degrees of freedom, R lists every residual.
_RULES = {
    "min": "which has the least cross-validated error",
    "1se": "the largest within one standard error of the least cross-validated error",
}
_SCALES = {
    "zscore": "z-scores",
    "minmax": "columns scaled by their range",
    "robust": "columns scaled by their interquartile range",
    "none": "unscaled columns",
}


def r_summary(analysis: Analysis) -> list[Blocks]:
    rows = analysis.coefficients
    coefficients: Blocks = ["No Coefficients"]
    if rows:
        infinite = len(analysis.separated)
        aliased = sum(row.estimate is None for row in rows) - infinite
        note = f" ({aliased} not defined because of singularities)" if aliased else ""
        note += f" ({infinite} not finite because of separation)" if infinite else ""
        coefficients = [f"Coefficients:{note}", *r.coefficient_table(rows, analysis.statistic)]
    ending = _spread(analysis) if analysis.spec.likelihood.linear else _deviances(analysis)
    return [
        [Preformatted(["Call:", printable(_call(analysis))])],
        _residuals(analysis),
        coefficients,
        diagnostic_table(analysis.instruments) if analysis.instruments else [],
        [Preformatted([*ending])],
    ]


def penalized_summary(analysis: Analysis) -> list[Blocks]:
    options = analysis.request.penalty
    rows = analysis.coefficients
    own = analysis.own_coefficients
    measures = analysis.measures
    found = analysis.estimate
    likelihood = analysis.spec.likelihood
    name = name_of(str(options.kind)).capitalize()
    if options.kind == "enet":
        name += f" (l1 ratio {options.l1_share('enet'):g})"
    fit = f"R-squared: {format_alone(measures.r_squared, DIGITS)}"
    if not likelihood.constant_curvature:
        name += f", {family_words(likelihood)}"
        null = format_alone(measures.null_deviance, DIGITS + 1)
        fit = f"Deviance: {format_alone(measures.deviance, DIGITS + 1)} (null: {null})"
    fit += f" on {analysis.rows} rows, with {found.rank:.4g} effective degrees of freedom"
    chosen = _RULES[options.rule] if found.tuning else "as given"
    strength = f"Lambda {found.solution.lambda_:.6g}, {chosen}, on {_SCALES[options.scale]}."
    if options.unpenalized:
        strength += f" Not penalized: {', '.join(options.unpenalized)}."
    zeros = sum(row.estimate == 0 for row in rows)
    title = f"Coefficients, in original units{f' ({zeros} shrunk to 0)' if zeros else ''}:"
    return [
        [f"{name}: {analysis.formula}", strength],
        _residuals(analysis) if likelihood.of_mean else [],
        term_table(analysis, title, {"Estimate": [row.estimate for row in rows]}, DIGITS),
        [
            r.plain_table(
                "", [row.term for row in own], {"Estimate": [row.estimate for row in own]}, DIGITS
            )
        ]
        if own
        else [],
        [Preformatted([fit, *left_out(analysis)])],
    ]


def term_table(
    analysis: Analysis, title: str, columns: dict[str, list[r.Cell]], digits: int
) -> Blocks:
    """A row for each coefficient, which ends in the standardized one where there is no link."""
    rows = analysis.coefficients
    if analysis.spec.likelihood.linear:
        columns["Standardized"] = [row.standardized for row in rows]
    return [r.plain_table(title, [row.term for row in rows], columns, digits)]


def _call(analysis: Analysis) -> str:
    likelihood = analysis.spec.likelihood
    function = "rlm" if likelihood.rules.robust else "ivreg" if analysis.spec.instruments else "lm"
    arguments = f"formula = {analysis.formula}"
    default_link = likelihood.link.name == likelihood.rules.links[0]
    if isinstance(likelihood, NegativeBinomial):
        function = "glm.nb"
        arguments += "" if default_link else f", link = {likelihood.link.name}"
    elif isinstance(likelihood, Tweedie):
        function = "glm"
        arguments += f", family = tweedie({likelihood.power:g}, 0)"
    elif not likelihood.linear:
        function = "glm"
        arguments += f", family = {_family_name(analysis)}"
        if not default_link:
            arguments += f'(link = "{likelihood.link.name}")'
    if analysis.request.weights is not None:
        arguments += f", weights = {analysis.request.weights}"
    return f"{function}({arguments})"


def _family_name(analysis: Analysis) -> str:
    likelihood = analysis.spec.likelihood
    if isinstance(likelihood, NegativeBinomial):
        return f"Negative Binomial({format_alone(round(likelihood.theta, 4))})"
    return {"gamma": "Gamma", "tweedie": "Tweedie"}.get(likelihood.name, likelihood.name)


def _deviances(analysis: Analysis) -> Iterator[str]:
    fit = analysis.fit
    measures = analysis.measures
    null, residual = r.format_together([measures.null_deviance, measures.deviance], DIGITS + 1)
    dfs = r.format_together([fit.rows - fit.spec.design.intercept, measures.df_residual], 15)
    dispersion = format_alone(fit.estimate.dispersion)
    yield f"(Dispersion parameter for {_family_name(analysis)} family taken to be {dispersion})"
    yield ""
    yield f"    Null deviance: {null}  on {dfs[0]}  degrees of freedom"
    yield f"Residual deviance: {residual}  on {dfs[1]}  degrees of freedom"
    yield from left_out(analysis)
    yield f"AIC: {format_alone(measures.aic, DIGITS + 1)}"
    yield ""
    yield f"Number of Fisher Scoring iterations: {fit.estimate.iterations}"
    if measures.theta is not None and (error := measures.theta_std_error) is not None:
        decimals = max(2 - math.floor(math.log10(error)), 0)
        yield ""
        yield f"              Theta:  {measures.theta:.{decimals}f} "
        yield f"          Std. Err.:  {error:.{decimals}f} "
        yield ""
        yield f" 2 x log-likelihood:  {2 * (measures.log_likelihood or 0):.{decimals}f} "


def _spread(analysis: Analysis) -> Iterator[str]:
    measures = analysis.measures
    test = measures.f_test
    sigma = math.nan if measures.sigma is None else float(f"{measures.sigma:.{DIGITS}g}")
    yield (
        f"Residual standard error: {format_alone(sigma)} on {measures.df_residual} degrees of "
        "freedom"
    )
    yield from left_out(analysis)
    if test or measures.within_r_squared is not None:
        yield (
            f"Multiple R-squared:  {r.format_general(measures.r_squared)},\t"
            f"Adjusted R-squared:  {r.format_general(measures.adj_r_squared)} "
        )
    if test:
        name = "F-statistic" if analysis.request.errors == "classical" else "Wald F-statistic"
        name = "Wald test" if analysis.spec.instruments else name
        p = r.format_p_values([test.p_value], DIGITS)[0]
        yield (
            f"{name}: {r.format_general(test.statistic)} on {test.df} and {test.df_residual} DF,"
            f"  p-value: {p}"
        )


def _residuals(analysis: Analysis) -> Blocks:
    fit = analysis.fit
    linear = fit.spec.likelihood.linear
    gap = 1 if linear else 2
    if fit.estimate.df_residual > _MOST_DF_LISTED or fit.request.penalized or fit.spec.absorbed:
        lines = quartile_lines(analysis.residual_quartiles, gap)
    elif linear and not fit.estimate.df_residual:
        lines = [f"ALL {fit.estimate.rank} residuals are 0: no residual degrees of freedom!"]
    else:
        rows = analysis.first_rows(fit.rows + fit.observations.weightless)
        names = [str(position + 1) for position in rows.positions]
        # Exact fits, less their rounding.
        residuals = np.where(np.isnan(rows.freedom), 0, rows.deviance)
        lines = r.named_vector(names, residuals.tolist(), gap)
    heading = "Residuals:" if fit.observations.equal_weights else "Weighted Residuals:"
    return [Preformatted([heading if linear else "Deviance Residuals: ", *lines])]


def quartile_lines(quartiles: Sequence[float], gap: int) -> list[str]:
    names = "Min", "1Q", "Median", "3Q", "Max"
    return r.named_vector(names, r.zap_small(quartiles, DIGITS + 1), gap)


def left_out(analysis: Analysis) -> Iterator[str]:
    if count := analysis.rows_left_out:
        yield f"  ({count} observation{'s' if count > 1 else ''} deleted due to missingness)"
