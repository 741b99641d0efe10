"""The first section of each report, which is also what a notebook shows."""

from collections.abc import Sequence
from itertools import chain

from unbend.effects.records import EffectSummary
from unbend.findings.summary import FitSummary
from unbend.inference.analysis import Analysis
from unbend.inference.comparison import NestedTest, Standing
from unbend.model.model import Model
from unbend.profiling.records import Profile
from unbend.render import comparison, lm, profile
from unbend.render.advice import Advice
from unbend.render.charts.marks import Chart, ranking
from unbend.render.checks import Finding
from unbend.render.document import (
    Beside,
    Blocks,
    Section,
    Tiles,
    bullets,
    gallery,
    headed,
    notes,
)
from unbend.render.effects import scenario_blocks
from unbend.render.report.model import WRITTEN, written_coefficients
from unbend.render.verdict import verdict
from unbend.render.wording import figure

_MOST_LISTED = 3
_MOST_BARS = 20


def of_fit(
    summary: FitSummary, model: Model, effects: EffectSummary, checks: Sequence[Finding]
) -> Section:
    """All that a reader in a hurry needs, on one screen."""
    found = verdict(summary, model, effects, _MOST_LISTED)
    blocks = [*found.lead, Beside(found.effects, found.decided + found.equation)]
    idea = (
        "Held-out error is how far predictions miss on rows that the model never saw. Lower is"
        " better."
    )
    return Section("The verdict", idea, blocks + scenario_blocks(model, effects) + _flagged(checks))


def _flagged(checks: Sequence[Finding]) -> Blocks:
    return headed("Worth a look", bullets(each.in_full for each in checks if each.flagged))


def of_lm(analysis: Analysis, with_cv: bool, effects: Blocks, checks: Sequence[Finding]) -> Section:
    blocks = [
        _tiles(analysis, with_cv),
        written_coefficients(analysis),
        *notes(*lm.remarks(analysis)),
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
