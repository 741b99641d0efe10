"""The first section of `fit`'s report: all that a reader in a hurry needs, on one screen."""

from unbend.findings.effects import EffectSummary
from unbend.findings.summary import FitSummary, HeldOutError
from unbend.model.model import Model
from unbend.render.charts.marks import Chart, ranking
from unbend.render.effects import effect_rows, effect_title, remarks
from unbend.render.equation import about_equation, equation_pieces, model_pieces
from unbend.render.forecast import besides_time
from unbend.render.held_out import headline, rivals
from unbend.render.ratios import change
from unbend.render.report import ideas
from unbend.render.report.blocks import (
    Beside,
    Block,
    Facts,
    Fold,
    Preformatted,
    Section,
    Tabular,
    Text,
)
from unbend.render.report.data import notes
from unbend.render.report.model import Fitted, flagged_checks, what_ifs
from unbend.render.verdict import topics, warnings
from unbend.render.wording import rounded

_MOST_TERMS, _MOST_CHARACTERS = 8, 50_000
_MOST_CLEANED = 2


def verdict_section(summary: FitSummary, effects: EffectSummary, fitted: Fitted) -> Section:
    lead, *rest = headline(summary)
    blocks: list[Block] = [Text(lead, "lead"), *([Text(" ".join(rest))] if rest else [])]
    blocks += [Text(warning, "warning") for warning in warnings(summary)]
    decided = Facts(topics(summary, _MOST_CLEANED))
    pieces = model_pieces(summary, _MOST_TERMS)
    right: list[Block] = [
        decided,
        Preformatted(pieces, flowing=True),
        *notes(*about_equation(summary)),
    ]
    blocks.append(Beside(_effects(fitted.model, besides_time(summary, effects)), right))
    whole = equation_pieces(summary.equation, summary.yes_no) if summary.equation else pieces
    if whole != pieces and sum(map(len, whole)) < _MOST_CHARACTERS:
        blocks.append(Fold("The equation in full", [Preformatted(whole, flowing=True)]))
    blocks += [*what_ifs(fitted.model, effects), *flagged_checks(fitted.diagnosis)]
    return Section("The verdict", ideas.VERDICT, blocks)


def _effects(model: Model, effects: EffectSummary) -> list[Block]:
    rows, title = effect_rows(model, effects), effect_title(model)
    table = Tabular(title, ("Change", "Goes with", "95% limits"), rows)
    return [table if rows else Text(title, "heading"), *notes(*remarks(model, effects))]


def error_chart(summary: FitSummary, cv: HeldOutError) -> Chart:
    sizes = [1.0, *(1 / (each.ratio or 1e-9) for each in (cv.against_baseline, cv.against_mean))]
    unit = "log loss" if summary.yes_no else f"RMSE, in units of {summary.target}"
    # Some folds' searches may have kept an equation, where the whole table's kept none.
    own = "The search" if summary.shape.choice == "mean" else "This model"
    rows = [(own, rounded(cv.log_loss or cv.rmse))]
    rows += zip(map(str.capitalize, rivals(summary)), map(change, sizes[1:]), strict=True)
    return Chart("error", [ranking(f"Held-out error ({unit})", rows, sizes, [True, False, False])])
