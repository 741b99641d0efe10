"""The first section of `fit`'s report: all that a reader in a hurry needs."""

from unbend.findings.summary import FitSummary, HeldOutError
from unbend.inference.finding import rounded
from unbend.render.charts.marks import Chart, ranking
from unbend.render.decisions import answers
from unbend.render.equation import equation_pieces, model_pieces, shorter_model
from unbend.render.forecast import forecast_topics
from unbend.render.held_out import headline, rivals
from unbend.render.ratios import change
from unbend.render.report import ideas
from unbend.render.report.blocks import Block, Code, Facts, Fold, Gallery, Section, Text
from unbend.render.report.data import notes
from unbend.render.report.model import Fitted, flagged_checks, strongest_effects
from unbend.render.verdict import cleaned, scope, warnings

_MOST_TERMS, _MOST_CHARACTERS = 12, 50_000
_MOST_CLEANED = 3


def verdict_section(summary: FitSummary, fitted: Fitted) -> Section:
    lead, *rest = headline(summary)
    blocks: list[Block] = [Text(lead, "lead"), Text(" ".join([*rest, *scope(summary)]))]
    blocks += [Text(warning, "warning") for warning in warnings(summary)]
    blocks += strongest_effects(fitted.effects)
    blocks.append(
        Facts(
            forecast_topics(summary)
            | answers(summary)
            | {"Cleaned": cleaned(summary, _MOST_CLEANED)}
        )
    )
    pieces = model_pieces(summary, _MOST_TERMS)
    blocks += [Code(pieces, flowing=True), *notes(shorter_model(summary))]
    whole = equation_pieces(summary.equation, summary.yes_no) if summary.equation else pieces
    if whole != pieces and sum(map(len, whole)) < _MOST_CHARACTERS:
        blocks.append(Fold("The equation in full", [Code(whole, flowing=True)], printed=False))
    blocks += [Gallery([_errors(summary, summary.cv.shown)])] if summary.cv else []
    return Section("The verdict", ideas.VERDICT, [*blocks, *flagged_checks(fitted.diagnosis)])


def _errors(summary: FitSummary, cv: HeldOutError) -> Chart:
    sizes = [1.0, *(1 / (each.ratio or 1e-9) for each in (cv.against_baseline, cv.against_mean))]
    unit = "log loss" if summary.yes_no else f"RMSE, in units of {summary.target}"
    # Some folds' searches may have kept an equation, where the whole table's kept none.
    own = "The search" if summary.shape.choice == "mean" else "This model"
    rows = [(own, rounded(cv.log_loss or cv.rmse))]
    rows += zip(map(str.capitalize, rivals(summary)), map(change, sizes[1:]), strict=True)
    return Chart("error", [ranking(f"Held-out error ({unit})", rows, sizes, [True, False, False])])
