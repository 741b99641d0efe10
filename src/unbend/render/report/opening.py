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
    Flowing,
    Fold,
    Section,
    Tiles,
    gallery,
    headed,
    notes,
)
from unbend.render.effects import scenario_blocks
from unbend.render.equation import model_pieces
from unbend.render.report.model import WRITTEN, written_coefficients
from unbend.render.verdict import verdict
from unbend.render.wording import figure
from unbend.tables.wording import counted

_MOST_CLEANED = 2
_MOST_TERMS = 8
_MOST_CHARACTERS = 50_000  # Of an equation in full.
_MOST_BARS = 20


def of_fit(
    summary: FitSummary, model: Model, effects: EffectSummary, checks: Sequence[Finding]
) -> Section:
    """All that a reader in a hurry needs, on one screen."""
    found = verdict(summary, model, effects, _MOST_CLEANED, _MOST_TERMS)
    blocks = [*found.lead, Beside(found.effects, found.decided + found.equation)]
    whole = model_pieces(summary)
    cut = summary.equation and whole != model_pieces(summary, _MOST_TERMS)
    if cut and sum(map(len, whole)) < _MOST_CHARACTERS:
        blocks.append(Fold("The equation in full", [Flowing(whole)]))
    idea = (
        "Held-out error is how far predictions miss on rows that the model never saw. Lower is"
        " better."
    )
    return Section("The verdict", idea, blocks + scenario_blocks(model, effects) + _flagged(checks))


def _flagged(checks: Sequence[Finding]) -> Blocks:
    count = sum(each.flagged for each in checks)
    said = f"{count} of {counted(len(checks), 'check')} found something to look at; see Checks."
    return notes(said) if count else []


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
    measures = analysis.measures
    tiles = {}
    if analysis.spec.family.constant_weights:
        adjusted = f"adjusted, {figure(measures.adj_r_squared)}" if measures.adj_r_squared else ""
        tiles["R²"] = figure(measures.r_squared), adjusted
    else:
        null = f"from {figure(measures.null_deviance, 5)} with no terms"
        tiles["Deviance"] = figure(measures.deviance, 5), null
    tiles["RMSE"] = figure(measures.rmse), f"MSE {figure(measures.mse, 7)}, in {analysis.response}"
    if analysis.loo:
        tiles["Leave-one-out RMSE"] = figure(analysis.loo.rmse), "each row held out"
    if analysis.request.penalized:
        said = f"{analysis.request.penalty.kind}, {analysis.estimate.rank:.3g} df"
        tiles["Penalty λ"] = figure(analysis.estimate.solution.lambda_), said
    if with_cv and (cv := analysis.cv) and cv.rmse is not None:
        tiles["Held-out RMSE"] = figure(cv.rmse), f"the target's units, {cv.scheme}"
    elif measures.sigma is not None:
        df = f"on {figure(measures.df_residual, 10 if analysis.covariance else 4)} df"
        tiles["Residual standard error"] = figure(measures.sigma), df
    return Tiles(tiles)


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
