"""Charts of a model's errors, each with its finding."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from unbend.inference import trends
from unbend.inference.diagnostics import Diagnosis
from unbend.inference.equation import FittedRows
from unbend.passes.blocks import Floats
from unbend.render.charts.marks import INK, RED, Axis, Callout, Chart, Dots, Line, Mark, Panel, Rule
from unbend.render.findings import worded_checks

Locate = Callable[[int], str]
PICTURED = "curvature", "normality", "variance", "influence"
_EXTREMES = 20  # Of each kind, drawn whether or not the sample has them.
_COOKS = 0.5


def predictions(title: str, target: str, actual: Floats, predicted: Floats, said: str) -> Chart:
    predicted, actual = trends.thin_pairs(predicted, actual)
    if not len(actual):
        return Chart("predictions", [])
    ends = np.array([actual.min(), actual.max()])
    marks = Dots(predicted, actual), Line(ends, ends)
    described = f"Scatter plot of actual against predicted {target}. {said}"
    x, y = Axis(f"Predicted {target}"), Axis("Actual")
    said = f"Perfect predictions would lie on the line. {said}"
    return Chart("predictions", [Panel(title, described, marks, x, y, caption=said)])


def residual_charts(diagnosis: Diagnosis, response: str, locate: Locate) -> Iterator[Chart]:
    """None where the residuals could not be tested, as after a perfect fit."""
    findings = {finding.check: finding for finding in worded_checks(diagnosis)}
    if diagnosis.exact:
        return
    rows, fitted = _drawn(diagnosis), Axis(f"Fitted {response}")
    panels = {"curvature": ("residuals", _residuals(diagnosis, rows, fitted, locate))}
    if diagnosis.spec.family.linear and not diagnosis.two_valued:
        panels["normality"] = "qq", _quantiles(diagnosis)
    if diagnosis.spec.family.linear:
        panels["variance"] = "scale_location", _spread(diagnosis, rows, fitted)
    if "influence" in findings:
        panels["influence"] = "leverage", _leverage(diagnosis, rows, locate)
    for check, (name, panel) in panels.items():
        found = findings.get(check)
        if found is None and np.ptp(rows.fitted) <= 1e-9 * diagnosis.sigma:
            continue  # The mean alone: every dot would stand in one column.
        said = f"{found.sentence} {found.advice}".strip() if found else "No test applies here."
        described, flagged = f"{panel.description} {said}", bool(found and found.flagged)
        yield Chart(name, [replace(panel, description=described, caption=said, flagged=flagged)])


def _drawn(diagnosis: Diagnosis) -> FittedRows:
    sampled, pool = diagnosis.sampled, diagnosis.plotted
    sizes = np.abs(pool.pearson), pool.cooks(diagnosis.sigma, diagnosis.rank)
    extremes = [pool.take(np.argsort(-size)[:_EXTREMES]) for size in sizes]
    rows = FittedRows.join([sampled.take(trends.thin(len(sampled))), *extremes])
    return rows.take(np.unique(rows.positions, return_index=True)[1])


def _named(rows: FittedRows, x: Floats, y: Floats, sizes: Floats, locate: Locate) -> list[Mark]:
    if not np.isfinite(sizes).any():
        return []
    worst = int(np.nanargmax(sizes))
    where = locate(int(rows.positions[worst]))
    return [Dots(x[[worst]], y[[worst]], RED, 5.5), Callout(x[worst], y[worst], where)]


def _residuals(diagnosis: Diagnosis, rows: FittedRows, fitted: Axis, locate: Locate) -> Panel:
    sampled = diagnosis.sampled
    marks: list[Mark] = [
        Dots(rows.fitted, rows.pearson),
        Rule("y", 0),
        Line(*trends.local_trend(sampled.fitted, sampled.pearson), guide=True),
        *_named(rows, rows.fitted, rows.pearson, np.abs(rows.pearson), locate),
    ]
    described = "Scatter plot of residuals against fitted values, with their trend."
    return Panel("Residuals against fitted: any bend?", described, marks, fitted, Axis("Residual"))


def _quantiles(diagnosis: Diagnosis) -> Panel:
    values = diagnosis.sampled.standardized(diagnosis.sigma)
    scores, ordered = trends.normal_quantiles(values)
    ends = scores[[0, -1]]
    marks = Dots(scores, ordered), Line(ends, trends.quartile_line(values, ends), guide=True)
    described = "Q-Q plot of the residuals, with the line that normal ones would follow."
    x, y = Axis("Normal quantile"), Axis("Standardized residual")
    return Panel("Q-Q: are the errors normal?", described, marks, x, y)


def _spread(diagnosis: Diagnosis, rows: FittedRows, fitted: Axis) -> Panel:
    def sizes(some: FittedRows) -> tuple[Floats, Floats]:
        return some.fitted, np.sqrt(np.abs(some.standardized(diagnosis.sigma)))

    marks = Dots(*sizes(rows)), Line(*trends.local_trend(*sizes(diagnosis.sampled)), guide=True)
    described = "Scatter plot of the residuals' size against fitted values, with its trend."
    y = Axis("√|standardized residual|")
    return Panel("Scale-location: an even spread?", described, marks, fitted, y)


def _leverage(diagnosis: Diagnosis, rows: FittedRows, locate: Locate) -> Panel:
    sigma, rank = diagnosis.sigma, diagnosis.rank
    standardized = rows.standardized(sigma)
    leverage = np.where(np.isnan(standardized), np.nan, rows.leverage)
    reach = min(1.08 * float(np.nanmax(leverage)), 1) or 1
    nodes = np.linspace(reach / 100, reach, 60)
    contour = trends.cooks_contour(_COOKS, rank, nodes)
    x, y = np.concatenate([nodes, [np.nan], nodes]), np.concatenate([contour, [np.nan], -contour])
    within = contour.min() < 1.1 * np.nanmax(np.abs(standardized))
    label = f"Cook's distance {_COOKS}" + ": off the chart" * (not within)
    marks: list[Mark] = [
        Dots(leverage, standardized),
        Line(x, y, INK, width=1, dashes="dashed", label=label, guide=True),
        *_named(rows, leverage, standardized, rows.cooks(sigma, rank), locate),
    ]
    described = "Scatter plot of residuals against leverage, with a contour of Cook's distance."
    across, up = Axis("Leverage", limits=(0, reach)), Axis("Standardized residual")
    return Panel("Leverage: does one row steer the fit?", described, marks, across, up)
