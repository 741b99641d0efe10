"""The first section of `fit`'s report: all that a reader in a hurry needs."""

from unbend.findings.effects import Effects
from unbend.inference.finding import rounded
from unbend.render.charts.marks import Chart, ranking
from unbend.render.report import ideas
from unbend.render.report.blocks import Block, Code, Facts, Fold, Section, Text, Tile, Tiles
from unbend.render.report.model import flagged_checks, strongest_effects
from unbend.render.verdict import decision_rows, headline, shown_equation
from unbend.search.assessment import CrossValidation
from unbend.search.decision import percent
from unbend.search.verdict import Verdict

_MOST_TERMS, _MOST_CHARACTERS = 12, 50_000
_MOST_PER_TOPIC = 3
_MORE_UNDER = {"Clean": "The data", "Transform": "Transforms"}


def verdict_section(verdict: Verdict, effects: Effects) -> Section:
    lead, *rest = headline(verdict)
    blocks: list[Block] = [Text(lead, "lead")]
    blocks += [Text(d.reason, "warning") for d in verdict.decisions if d.choice == "warn"]
    blocks += [_tiles(verdict.cv, verdict.shape == "mean")] if verdict.cv else []
    blocks += [Text(sentence) for sentence in rest]
    blocks += [Text("The decisions", "heading"), _decisions(verdict)]
    title, pieces = shown_equation(verdict, _MOST_TERMS)
    blocks += [Text("The equation", "heading"), *([Text(title)] if title else [])]
    blocks.append(Code(pieces, flowing=True))
    whole = shown_equation(verdict)[1]
    if whole != pieces and sum(map(len, whole)) < _MOST_CHARACTERS:
        blocks.append(Fold("The equation in full", [Code(whole, flowing=True)], printed=False))
    blocks += [*strongest_effects(effects), *flagged_checks(verdict.diagnosis)]
    return Section("The verdict", ideas.VERDICT, blocks)


def _tiles(cv: CrossValidation, mean_alone: bool) -> Tiles:
    against = cv.against_baseline
    gap = f"{percent(against.ratio)} {'lower' if against.ratio < 1 else 'higher'}"
    gap = "Far higher" if against.ratio > 10 else gap
    explained = "–" if cv.r_squared is None else f"{cv.r_squared:z.2f}"
    tiles = [
        Tile("Held-out error", rounded(cv.rmse, 4), "RMSE: the typical miss"),
        Tile("Against plain regression", "A tie" if against.tie else gap, "on the same rows"),
        Tile("Held-out R²", explained, "1 is perfect, and 0 is the mean alone"),
        Tile("95% intervals held", f"{cv.coverage:.0%}", "of the held-out values"),
    ]
    errors = {
        # Some folds' searches may have kept an equation, where the whole table's kept none.
        "The search" if mean_alone else "This model": cv.rmse,
        "Plain regression": cv.baseline_rmse,
        "The mean alone": cv.mean_rmse,
    }
    rows = [(name, rounded(error, 4)) for name, error in errors.items()]
    panel = ranking("Held-out error (RMSE)", rows, list(errors.values()), [True, False, False])
    return Tiles(tiles, Chart("error", [panel]))


def _decisions(verdict: Verdict) -> Facts:
    topics: dict[str, list[str]] = {}
    sentences: list[str] = []
    for topic, sentence in decision_rows(verdict, limit=False):
        sentences = topics.setdefault(topic, []) if topic else sentences
        sentences.append(sentence)
    for topic, section in _MORE_UNDER.items():
        if (more := len(topics.get(topic, ())) - _MOST_PER_TOPIC) > 1:
            topics[topic][_MOST_PER_TOPIC:] = [f"And {more:,} more, under {section}."]
    return Facts(topics)
