"""The first section of each report, which is also what a notebook shows."""

from collections.abc import Sequence
from itertools import chain

from unbend.effects.drivers import DriverCurve
from unbend.effects.listing import Listing
from unbend.effects.records import Scenario
from unbend.findings.summary import FitSummary
from unbend.inference.analysis import Analysis
from unbend.inference.comparison import Standing
from unbend.inference.nested import NestedTest
from unbend.model.model import Model
from unbend.profiling.records import Profile
from unbend.render import comparison, lm, profile
from unbend.render.advice import Advice
from unbend.render.charts.marks import Chart, ranking
from unbend.render.checks import Finding
from unbend.render.document import (
    Blocks,
    Section,
    Text,
    Tiles,
    bullets,
    gallery,
    headed,
    notes,
)
from unbend.render.effects import scenario_blocks
from unbend.render.instruments import instrument_blocks
from unbend.render.report.drivers import driver_curves
from unbend.render.report.model import WRITTEN, written_coefficients
from unbend.render.verdict import verdict
from unbend.render.wording import figure

MOST_DRIVERS = 5
_MOST_LISTED = 3
_MOST_BARS = 20


def of_fit(
    summary: FitSummary,
    model: Model,
    drivers: Listing,
    curves: Sequence[DriverCurve],
    scenarios: Sequence[Scenario],
    checks: Sequence[Finding],
    forecast: Blocks,
) -> Section:
    """How good the model is, any warning, any `forecast`, and the drivers with their curves."""
    found = verdict(summary, model, drivers, _MOST_LISTED)
    flagged = [each for each in checks if each.flagged]
    # Chances that are off change how every figure below may be used.
    urgent = [each for each in flagged if each.check == "calibration"]
    warnings = (Text(f"Warning: {each.in_full}", "warning") for each in urgent)
    table, remarks = found.drivers[:1], found.drivers[1:]
    blocks = [*found.lead, *warnings, *forecast]
    blocks += [*table, *driver_curves(summary, model, curves), *remarks]
    blocks += scenario_blocks(model, scenarios) + found.decided + found.equation
    blocks += _flagged([each for each in flagged if each not in urgent])
    idea = (
        "Held-out error is how far predictions miss on rows that the model never saw. A driver is a"
        " column with any that move with it."
    )
    return Section("The verdict", idea, blocks)


def _flagged(checks: Sequence[Finding]) -> Blocks:
    return headed("Worth a look", bullets(each.in_full for each in checks if each.flagged))


def of_lm(analysis: Analysis, with_cv: bool, effects: Blocks, checks: Sequence[Finding]) -> Section:
    blocks = [
        _tiles(analysis, with_cv),
        written_coefficients(analysis),
        *notes(*lm.remarks(analysis)),
        *instrument_blocks(analysis),
        *lm.wald_tests(analysis),
        *effects,
        *_flagged(checks),
    ]
    return Section("The fit", WRITTEN, blocks)


def _tiles(analysis: Analysis, with_cv: bool) -> Tiles:
    """Those that this kind of fit has."""
    measures = analysis.measures
    figures = {
        "R²": measures.r_squared,
        "Adjusted R²": measures.adj_r_squared,
        "Deviance": None if analysis.spec.likelihood.constant_curvature else measures.deviance,
        "MSE": measures.mse,
        "RMSE": measures.rmse,
        "Leave-one-out RMSE": analysis.loo.rmse if analysis.loo else None,
        "Held-out RMSE": analysis.cv.rmse if with_cv and analysis.cv else None,
        "Penalty λ": analysis.estimate.solution.lambda_ or None,
    }
    return Tiles({label: figure(value) for label, value in figures.items() if value is not None})


def of_compare(
    models: Sequence[Analysis],
    standings: Sequence[Standing],
    nested: Sequence[NestedTest],
    order: Sequence[int],
) -> Section:
    """What is printed, with a chart after its first part. `order` has the best model first."""
    scores = comparison.held_out_scores(models)
    shown = order[:_MOST_BARS]
    panel = ranking(
        f"Held-out error ({comparison.score_name(models[0])})",
        [(f"{k + 1}. {models[k].formula}", figure(scores[k]) or "failed") for k in shown],
        [scores[k] or 0 for k in shown],
        "Blue marks the best, and those that tie with it.",
        [standings[k].outcome in ("best", "tie") for k in shown],
    )
    idea = (
        "Each formula predicts rows that it was not fitted to, on the same folds and on one scale."
        " Lower is better, and a gap that chance could explain is a tie."
    )
    lead, *rest = comparison.comparison_parts(models, standings, nested)
    chart = gallery(Chart("error", [panel], 2))
    return Section("The verdict", idea, [*chain(lead, chart, *rest)])


def of_profile(found: Profile, advice: Sequence[Advice]) -> Section:
    blocks = [*chain(*profile.summary_parts(found.cleaning, found.columns))]
    if advice:
        blocks += headed("Advice", [profile.advice_topics(advice)])
    idea = (
        "Clean first; then decide, each on its own, whether to normalize, standardize, transform or"
        " regularize. These are hints from the columns alone: unbend fit tests them on held-out"
        " rows."
    )
    return Section("The summary", idea, blocks)
