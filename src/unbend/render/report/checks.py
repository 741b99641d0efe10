"""The section on checks: charts of a model's errors, each with its finding."""

from collections.abc import Iterator

import numpy as np

from unbend.findings.evidence import FitEvidence
from unbend.findings.summary import FitSummary, HeldOutError
from unbend.inference.analysis import Analysis
from unbend.inference.diagnostics import Diagnosis
from unbend.inference.equation import FittedRows
from unbend.inference.family_checks import ChanceGroups
from unbend.inference.unusual_rows import Influence
from unbend.passes.blocks import Floats
from unbend.passes.sample import thin
from unbend.render.advice import Locate
from unbend.render.charts import overlays
from unbend.render.charts.marks import (
    BLUE,
    INK,
    RED,
    Axis,
    Callout,
    Chart,
    Dots,
    Line,
    Mark,
    Panel,
    Rule,
    bars,
    ranking,
    spans,
)
from unbend.render.checks import worded_checks
from unbend.render.document import Section, bullets, folded, gallery, headed, notes
from unbend.render.equation import fitted_scale
from unbend.render.held_out import scheme_words
from unbend.render.report.agreement import agreement_charts
from unbend.render.report.data import sampling
from unbend.render.targets import share_text
from unbend.render.vocabulary import search_words, target_name
from unbend.render.wording import capitalized, compared, figure, rounded

_IDEA = (
    "A residual is what the model missed: the actual value less the fitted one. Residuals should"
    " look like noise, and a pattern in them is something that the model has not caught."
)
# The checks that have a chart, and its name.
_CHARTS = {
    "curvature": "residuals",
    "normality": "qq",
    "variance": "scale_location",
    "influence": "leverage",
}
_EXTREMES = 20  # Of each kind, drawn whether or not the sample has them.
_COOKS = 0.5


def of_fit(
    summary: FitSummary, evidence: FitEvidence, diagnosis: Diagnosis, locate: Locate
) -> Section:
    rows = "Nothing was held out (--no-assess), so this flatters: fitted rows"
    if summary.cv:
        rows = f"Rows held out in {scheme_words(summary.cv.scheme)}"
    charts = [_error(summary, summary.leading)] if summary.leading else []
    if evidence.agreement:
        charts += agreement_charts(evidence.agreement, summary.target, rows)
    if evidence.chances:
        charts += _chances(evidence.chances, search_words(summary).name, rows)
    elif diagnosis.spec.likelihood.of_mean:
        rows += ", without those set aside." if summary.rows_set_aside else "."
        charts.append(_predictions(summary.target, evidence.actual, evidence.predicted, rows))
    return _section("Checks", charts, diagnosis, fitted_scale(summary), locate, brief=True)


def of_lm(analysis: Analysis, title: str = "Checks") -> Section:
    rows = analysis.diagnosis.sampled
    predicted = rows.mean
    said = "These are the rows that it was fitted to, so this flatters."
    if analysis.loo:
        predicted = rows.response - rows.left_out
        said = f"With each row left out in turn, the RMSE is {figure(analysis.loo.rmse)}."
    charts = []
    if analysis.agreement:
        name = target_name(analysis.model)
        charts += agreement_charts(analysis.agreement, name, "This flatters: the fitted rows")
    if analysis.spec.likelihood.of_mean:
        charts.append(_predictions(analysis.response, rows.actual, predicted, said))
    return _section(title, charts, analysis.diagnosis, analysis.response, analysis.table.locate)


def _section(
    title: str,
    charts: list[Chart],
    diagnosis: Diagnosis,
    response: str,
    locate: Locate,
    brief: bool = False,
) -> Section:
    """If `brief`, the checks that found nothing are folded."""
    quiet = list[Chart]()
    findings = {finding.check: finding for finding in worded_checks(diagnosis)}
    panels = {} if diagnosis.exact else _residual_panels(diagnosis, response, locate)
    for check, panel in panels.items():
        if found := findings.pop(check, None):
            panel = panel._replace(caption=found.in_full, flagged=found.flagged)
        (quiet if brief and not panel.flagged else charts).append(Chart(_CHARTS[check], [panel]))
    shown = [each.in_full for each in findings.values() if each.flagged or not brief]
    passed = [each.in_full for each in findings.values() if brief and not each.flagged]
    others = headed("Other checks", bullets(shown))
    others += folded("The checks that raised no flag", gallery(*quiet) + bullets(passed))
    said = sampling(diagnosis.rows, len(diagnosis.sampled))
    if diagnosis.exact:
        said = "The fit is exact, so there are no residuals to check."
    elif said:
        said += " The whole table's most extreme rows are added to the residual and leverage plots."
    return Section(title, _IDEA, gallery(*charts) + notes(said) + others)


def _error(summary: FitSummary, cv: HeldOutError) -> Chart:
    words = search_words(summary)
    plain, constant = (1 / (each.ratio or 1e-9) for each in (cv.against_baseline, cv.against_mean))
    # Some folds' searches may have kept an equation, where the whole table's kept none.
    own = "The search" if summary.shape.choice == "mean" else "This model"
    error = cv.score
    rows = [
        (own, rounded(error)),
        (capitalized(words.plain_rival), rounded(error * plain)),
        (capitalized(words.constant_rival), rounded(error * constant)),
    ]
    title = f"Held-out error ({words.error})"
    said = f"{own} is {compared(cv.against_baseline, words.plain_rival)}."
    return Chart("error", [ranking(title, rows, [1, plain, constant], said, [True, False, False])])


def _predictions(target: str, actual: Floats, predicted: Floats, said: str) -> Chart:
    """`said` tells which rows they are, and whether they were held out."""
    predicted, actual = overlays.thin_pairs(predicted, actual)
    ends = [min(actual, default=0), max(actual, default=0)]
    panel = Panel(
        "Predictions against actual",
        f"Scatter plot of actual against predicted {target}.",
        [Dots(predicted, actual), Line(ends, ends)],
        Axis(f"Predicted {target}"),
        Axis("Actual"),
        f"Perfect predictions would lie on the line. {said}",
    )
    return Chart("predictions", [panel])


def _chances(groups: ChanceGroups, event: str, rows: str) -> list[Chart]:
    """Whether predicted chances come true, and how well they rank the rows."""
    predicted = 100 * groups.predicted
    observed = 100 * groups.observed
    lower, upper = groups.limits
    edges = np.append(0, groups.sizes.cumsum()) / groups.sizes.sum()
    lifts = groups.observed / (groups.observed @ np.diff(edges) or 1)
    ends = [0, max(predicted.max(), observed.max())]
    limits = spans(predicted, 100 * lower, 100 * upper, BLUE, 1)
    calibration = Panel(
        "Calibration",
        "Dots.",
        [Line(ends, ends), limits.transposed, Dots(predicted, observed, size=7)],
        Axis("Predicted chance (%)"),
        Axis("Came true (% of rows)"),
        f"{rows}, in {len(predicted)} groups by their chance that {event}. Chances that come true"
        " lie on the line, within each group's 95% limits.",
    )
    lift = Panel(
        "Lift",
        "Bars of lift.",
        [bars(100 * edges, lifts), Rule("y", 1)],
        Axis("Rows, the highest chance first (%)"),
        Axis("Times the overall rate"),
        f"In the {edges[1]:.0%} of rows with the highest chance, {event} in"
        f" {share_text(groups.observed[0])}: {lifts[0]:.1f} times the overall rate.",
    )
    return [Chart("calibration", [calibration]), Chart("lift", [lift])]


def _residual_panels(diagnosis: Diagnosis, response: str, locate: Locate) -> dict[str, Panel]:
    """By the check that each shows."""
    rows = _drawn(diagnosis)
    sampled = diagnosis.sampled
    fitted = Axis(f"Fitted {response}")
    marks = (
        Dots(rows.fitted, rows.pearson),
        Rule("y", 0),
        Line(*overlays.local_trend(sampled.fitted, sampled.pearson), guide=True),
        *_worst(rows, rows.fitted, rows.pearson, np.abs(rows.pearson), locate),
    )
    described = "Scatter plot of residuals against fitted values, with their trend."
    title = "Residuals against fitted: any bend?"
    panels = {"curvature": Panel(title, described, marks, fitted, Axis("Residual"))}
    if diagnosis.spec.likelihood.linear:
        if not diagnosis.two_valued:
            panels["normality"] = _quantiles(diagnosis)
        panels["variance"] = _spread(diagnosis, rows, fitted)
    if any(isinstance(each, Influence) for each in diagnosis.measured):
        panels["influence"] = _leverage(diagnosis, rows, locate)
    return panels


def _drawn(diagnosis: Diagnosis) -> FittedRows:
    sampled = diagnosis.sampled
    pool = diagnosis.plotted
    sizes = np.abs(pool.pearson), pool.cooks(diagnosis.sigma, diagnosis.rank)
    extremes = [pool.take(np.argsort(-size)[:_EXTREMES]) for size in sizes]
    rows = FittedRows.join([sampled.take(thin(len(sampled))), *extremes])
    return rows.take(np.unique(rows.positions, return_index=True)[1])


def _worst(rows: FittedRows, x: Floats, y: Floats, sizes: Floats, locate: Locate) -> Iterator[Mark]:
    """The row of the largest size, in red and with its place."""
    if np.isfinite(sizes).any():
        k = np.nanargmax(sizes)
        yield Dots([x[k]], [y[k]], RED, 5.5)
        yield Callout(x[k], y[k], locate(int(rows.positions[k])))


def _quantiles(diagnosis: Diagnosis) -> Panel:
    scores, ordered = overlays.normal_quantiles(diagnosis.sampled.standardized(diagnosis.sigma))
    ends = scores[[0, -1]]
    return Panel(
        "Q-Q: are the errors normal?",
        "Q-Q plot of the residuals, with the line that normal ones would follow.",
        [Dots(scores, ordered), Line(ends, ends)],
        Axis("Normal quantile"),
        Axis("Standardized residual"),
    )


def _spread(diagnosis: Diagnosis, rows: FittedRows, fitted: Axis) -> Panel:
    def sizes(some: FittedRows) -> tuple[Floats, Floats]:
        return some.fitted, np.sqrt(np.abs(some.standardized(diagnosis.sigma)))

    return Panel(
        "Scale-location: an even spread?",
        "Scatter plot of the residuals' size against fitted values, with its trend.",
        [Dots(*sizes(rows)), Line(*overlays.local_trend(*sizes(diagnosis.sampled)), guide=True)],
        fitted,
        Axis("√|standardized residual|"),
    )


def _leverage(diagnosis: Diagnosis, rows: FittedRows, locate: Locate) -> Panel:
    standardized = rows.standardized(diagnosis.sigma)
    leverage = np.where(np.isnan(standardized), np.nan, rows.leverage)
    reach = min(1.08 * np.nanmax(leverage), 1) or 1
    nodes = np.linspace(reach / 100, reach, 60)
    contour = overlays.cooks_contour(_COOKS, diagnosis.rank, nodes)
    in_range = contour.min() < np.nanmax(np.abs(standardized))
    label = f"Cook's distance {_COOKS}" if in_range else ""
    both_sides = np.r_[nodes, np.nan, nodes], np.r_[contour, np.nan, -contour]
    distances = rows.cooks(diagnosis.sigma, diagnosis.rank)
    marks = (
        Dots(leverage, standardized),
        Line(*both_sides, INK, 1, "dashed", label, guide=True),
        *_worst(rows, leverage, standardized, distances, locate),
    )
    return Panel(
        "Leverage: does one row steer the fit?",
        "Scatter plot of residuals against leverage.",
        marks,
        Axis("Leverage", limits=(0, reach)),
        Axis("Standardized residual"),
    )
