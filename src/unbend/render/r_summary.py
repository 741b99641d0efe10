"""What R's `summary(lm(...))` prints, digit for digit."""

import math

import numpy as np

from unbend.inference.analysis import Analysis
from unbend.inference.summary import FTest
from unbend.render.r_numbers import (
    format_alone,
    format_general,
    format_p_values,
    named_vector,
    zap_small,
)
from unbend.render.r_tables import DIGITS, coefficient_table
from unbend.render.terminal import printable

_MOST_DF_LISTED = 5  # With so few degrees of freedom, R lists every residual.


def r_summary(analysis: Analysis) -> list[str]:
    measures, weights = analysis.measures, analysis.fit.request.weights
    weighted = "" if weights is None else f", weights = {weights}"
    subset = "" if (where := analysis.table.where) is None else f", subset = {where}"
    sigma = math.nan if measures.sigma is None else float(f"{measures.sigma:.{DIGITS}g}")
    lines = [
        "Call:",
        printable(f"lm(formula = {analysis.formula}{subset}{weighted})"),
        "",
        *residual_lines(analysis),
        "",
        *_coefficients(analysis),
        "",
        f"Residual standard error: {format_alone(sigma, 7)} on {measures.df_residual} degrees of "
        "freedom",
        *left_out_lines(analysis),
    ]
    if measures.f_test is not None:
        r_squared, adjusted = map(_general, (measures.r_squared, measures.adj_r_squared))
        lines.append(f"Multiple R-squared:  {r_squared},\tAdjusted R-squared:  {adjusted} ")
        lines.append(_f_line(measures.f_test, analysis.fit.request.errors != "classical"))
    return lines


def residual_lines(analysis: Analysis) -> list[str]:
    fit = analysis.fit
    heading = "Residuals:" if fit.observations.equal_weights else "Weighted Residuals:"
    if fit.df_residual > _MOST_DF_LISTED or fit.request.penalized:
        quartiles = zap_small(analysis.residual_quartiles, DIGITS + 1)
        return [heading, *named_vector(["Min", "1Q", "Median", "3Q", "Max"], quartiles, DIGITS)]
    if not fit.df_residual:
        return [heading, f"ALL {fit.rank} residuals are 0: no residual degrees of freedom!"]
    rows = analysis.first_rows(fit.rows + fit.observations.weightless)
    names = [str(position + 1) for position in rows.positions]
    residuals = np.where(
        np.isnan(rows.freedom), 0, rows.pearson
    )  # Exact fits, less their rounding.
    return [heading, *named_vector(names, residuals.tolist(), DIGITS)]


def left_out_lines(analysis: Analysis) -> list[str]:
    count = analysis.rows_left_out
    return [f"  ({count} observation{'s' * (count > 1)} deleted due to missingness)"] * (count > 0)


def _coefficients(analysis: Analysis) -> list[str]:
    if not analysis.coefficients:
        return ["No Coefficients"]
    aliased = sum(row.estimate is None for row in analysis.coefficients)
    note = f" ({aliased} not defined because of singularities)" if aliased else ""
    return [f"Coefficients:{note}", *coefficient_table(analysis.coefficients)]


def _general(value: float | None) -> str:
    return format_general(math.nan if value is None else value)


def _f_line(test: FTest, robust: bool) -> str:
    p = format_p_values([test.p_value], DIGITS)[0]
    name = "Wald F-statistic" if robust else "F-statistic"
    return (
        f"{name}: {_general(test.statistic)} on {test.df} and {test.df_residual} DF,  p-value: {p}"
    )
