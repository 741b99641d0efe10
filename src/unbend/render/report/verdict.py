"""The first section of `fit`'s report: all that a reader in a hurry needs."""

from unbend.findings.summary import FitSummary
from unbend.render.decisions import answers
from unbend.render.equation import equation_pieces, model_pieces, shorter_model
from unbend.render.held_out import headline
from unbend.render.report import ideas
from unbend.render.report.blocks import Block, Code, Facts, Fold, Section, Text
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
    blocks.append(Facts(answers(summary) | {"Cleaned": cleaned(summary, _MOST_CLEANED)}))
    pieces = model_pieces(summary, _MOST_TERMS)
    blocks += [Code(pieces, flowing=True), *notes(shorter_model(summary))]
    whole = equation_pieces(summary.equation, summary.yes_no) if summary.equation else pieces
    if whole != pieces and sum(map(len, whole)) < _MOST_CHARACTERS:
        blocks.append(Fold("The equation in full", [Code(whole, flowing=True)], printed=False))
    return Section("The verdict", ideas.VERDICT, [*blocks, *flagged_checks(fitted.diagnosis)])
