"""What R's `summary` prints for `lm` and `glm`, digit for digit."""

import math

import numpy as np

from unbend.inference.analysis import Analysis
from unbend.inference.measures import FTest
from unbend.render.r_numbers import (
    format_alone,
    format_general,
    format_p_values,
    format_together,
    named_vector,
    zap_small,
)
from unbend.render.r_tables import DIGITS, coefficient_table
from unbend.terminal import printable

_MOST_DF_LISTED = 5  # With so few degrees of freedom, R lists every residual.


def r_summary(analysis: Analysis) -> list[str]:
    family = analysis.spec.family
    return [
        "Call:",
        printable(_call(analysis)),
        "",
        *residual_lines(analysis),
        "",
        *_coefficients(analysis),
        "",
        *(_spread(analysis) if family.linear else _deviances(analysis)),
    ]


def _call(analysis: Analysis) -> str:
    family, weights = analysis.spec.family, analysis.request.weights
    function, arguments = "rlm" if family.rules.robust else "lm", ""
    if not family.linear:
        link = "" if family.link.name == family.rules.links[0] else f'(link = "{family.link.name}")'
        function, arguments = "glm", f", family = {_r_name(family.name)}{link}"
    arguments += "" if weights is None else f", weights = {weights}"
    return f"{function}(formula = {analysis.formula}{arguments})"


def _r_name(family: str) -> str:
    return family.replace("gamma", "Gamma")


def _deviances(analysis: Analysis) -> list[str]:
    fit, measures = analysis.fit, analysis.measures
    null, residual = format_together([measures.null_deviance, measures.deviance], DIGITS + 1)
    dfs = format_together([fit.rows - fit.spec.design.intercept, measures.df_residual], 15)
    name, dispersion = _r_name(fit.spec.family.name), format_alone(fit.estimate.dispersion, 7)
    return [
        f"(Dispersion parameter for {name} family taken to be {dispersion})",
        "",
        f"    Null deviance: {null}  on {dfs[0]}  degrees of freedom",
        f"Residual deviance: {residual}  on {dfs[1]}  degrees of freedom",
        *left_out_lines(analysis),
        f"AIC: {format_alone(measures.aic, DIGITS + 1)}",
        "",
        f"Number of Fisher Scoring iterations: {fit.estimate.iterations}",
    ]


def _spread(analysis: Analysis) -> list[str]:
    measures = analysis.measures
    sigma = math.nan if measures.sigma is None else float(f"{measures.sigma:.{DIGITS}g}")
    lines = [
        f"Residual standard error: {format_alone(sigma, 7)} on {measures.df_residual} degrees of "
        "freedom",
        *left_out_lines(analysis),
    ]
    if measures.f_test is not None or measures.within_r_squared is not None:
        r_squared, adjusted = map(_general, (measures.r_squared, measures.adj_r_squared))
        lines.append(f"Multiple R-squared:  {r_squared},\tAdjusted R-squared:  {adjusted} ")
    if measures.f_test is not None:
        lines.append(_f_line(measures.f_test, analysis.request.errors != "classical"))
    return lines


def residual_lines(analysis: Analysis) -> list[str]:
    fit = analysis.fit
    heading = "Residuals:" if fit.observations.equal_weights else "Weighted Residuals:"
    heading, gap = (heading, 1) if fit.spec.family.linear else ("Deviance Residuals: ", 2)
    if fit.estimate.df_residual > _MOST_DF_LISTED or fit.request.penalized or fit.spec.absorbed:
        quartiles = zap_small(analysis.residual_quartiles, DIGITS + 1)
        return [
            heading,
            *named_vector(["Min", "1Q", "Median", "3Q", "Max"], quartiles, DIGITS, gap),
        ]
    if not fit.estimate.df_residual and fit.spec.family.linear:
        return [
            heading,
            f"ALL {fit.estimate.rank} residuals are 0: no residual degrees of freedom!",
        ]
    rows = analysis.first_rows(fit.rows + fit.observations.weightless)
    names = [str(position + 1) for position in rows.positions]
    # Exact fits, less their rounding.
    residuals = np.where(np.isnan(rows.freedom), 0, rows.deviance)
    return [heading, *named_vector(names, residuals.tolist(), DIGITS, gap)]


def left_out_lines(analysis: Analysis) -> list[str]:
    count = analysis.rows_left_out
    return [f"  ({count} observation{'s' * (count > 1)} deleted due to missingness)"] * (count > 0)


def _coefficients(analysis: Analysis) -> list[str]:
    if not analysis.coefficients:
        return ["No Coefficients"]
    aliased = sum(row.estimate is None for row in analysis.coefficients)
    note = f" ({aliased} not defined because of singularities)" if aliased else ""
    return [f"Coefficients:{note}", *coefficient_table(analysis.coefficients, analysis.statistic)]


def _general(value: float | None) -> str:
    return format_general(math.nan if value is None else value)


def _f_line(test: FTest, robust: bool) -> str:
    p = format_p_values([test.p_value], DIGITS)[0]
    name = "Wald F-statistic" if robust else "F-statistic"
    return (
        f"{name}: {_general(test.statistic)} on {test.df} and {test.df_residual} DF,  p-value: {p}"
    )
