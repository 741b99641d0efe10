"""The drivers' curves, on the first screen; and the whole ranking, in the section on the model."""

from collections.abc import Sequence

import numpy as np

from unbend.effects.drivers import Driver, DriverCurve
from unbend.effects.paths import DriverPath
from unbend.findings.summary import FitSummary
from unbend.model.model import Model
from unbend.passes.blocks import Floats
from unbend.render.charts.marks import (
    INK,
    RED,
    Axis,
    Chart,
    Dots,
    Line,
    Mark,
    Panel,
    band,
    ranking,
    spans,
)
from unbend.render.document import Blocks, bullets, drawn_of, folded, gallery, notes
from unbend.render.drivers import driver_sentence, share_words, told_elsewhere, where_words
from unbend.render.effects import value_text
from unbend.render.targets import TargetWords
from unbend.render.vocabulary import model_words
from unbend.render.wording import joined, rounded

_MOST_LEVELS = 5
_MOST_RANKED = 8


def driver_curves(summary: FitSummary, model: Model, curves: Sequence[DriverCurve]) -> Blocks:
    words = model_words(model)
    panels = [_panel(model, words, c) for c in curves if not told_elsewhere(summary, c.driver)]
    said = notes(
        f"Each shows {words.outcome}, on average, as a driver moves. The table's change is from the"
        " black dot to the red one, and the 95% limits are those of a change from the black dot."
    )
    return gallery(Chart("drivers", panels)) + said if panels else []


def _panel(model: Model, words: TargetWords, curve: DriverCurve) -> Panel:
    path = curve.path
    leader = path.leader
    changes = [each[:3] if each else [None] * 3 for each in curve.changes]
    figures = (curve.driver.found.base + np.array(changes, dtype=float).T) * words.change_scale
    if not words.has_percentages:
        figures = figures.clip(0, 100)
    target = Axis("" if words.has_percentages else "Chance (%)")
    described = driver_sentence(model, curve.driver)
    names = [value_text(leader.move(x, x)) for x in path.x.tolist()]
    if leader.levels or (len(path.x) == 2 and leader.nominal):
        return _by_level(curve, figures, names, target, described)
    y, lower, upper = figures
    marks: list[Mark] = [band(path.x, lower, upper), Line(path.x, y, width=2)]
    marks += (Dots([path.x[k]], [y[k]], c, 8) for k, c in zip(path.ends, (RED, INK), strict=True))
    x = Axis(kind="date" if leader.dated else "number")
    if leader.cycle in ("month", "weekday"):
        x = Axis(
            kind="named", names=[(at, name[:3]) for at, name in zip(path.x, names, strict=True)]
        )
    return Panel(_title(path, leader.cycle and f"by {leader.cycle}"), described, marks, x, target)


def _title(path: DriverPath, more: str | None) -> str:
    return ", ".join(filter(None, [path.leader.column, path.held and where_words(path), more]))


def _by_level(
    curve: DriverCurve, figures: Floats, names: Sequence[str], target: Axis, described: str
) -> Panel:
    """The two that are compared, and the commonest others, from the highest down."""
    path = curve.path
    known = [k for k in np.argsort(-path.shares, kind="stable") if np.isfinite(figures[0, k])]
    shown = list(dict.fromkeys([*path.ends, *known]))[:_MOST_LEVELS]
    shown.sort(key=lambda k: -figures[0, k])
    y, lower, upper = figures[:, shown]
    places = np.arange(len(shown))
    marks: list[Mark] = [spans(places, lower, upper, RED, 1.5), Dots(y, places, size=5)]
    for end, colour in zip(path.ends, (RED, INK), strict=True):
        marks.append(Dots([figures[0, end]], [shown.index(end)], colour, 8))
    rows = [(names[k], rounded(figures[0, k])) for k in shown]
    count = len(path.leader.seen)
    title = _title(path, f"{len(shown)} of {count:,} levels" if len(shown) < count else None)
    return Panel(title, described, marks, target, rows=rows)


def every_driver_blocks(model: Model, drivers: Sequence[Driver]) -> Blocks:
    used = [each for each in drivers if each.group.share]
    if not used:
        return ["In this model, no predictor has an effect to draw."]
    top = [each.group for each in used[:_MOST_RANKED]]
    rows = [
        (
            group.columns[0] + (f" and {len(group.columns) - 1} more" if group.columns[1:] else ""),
            share_words(group.share),
        )
        for group in top
    ]
    said = joined(
        "Each driver's share of what the model explains. A grey one is not clearly beyond noise.",
        drawn_of(_MOST_RANKED, len(used), "drivers"),
    )
    clear = [each.clear for each in used[:_MOST_RANKED]]
    chart = ranking("What matters most", rows, [group.share for group in top], said, clear)
    sentences = bullets(driver_sentence(model, each) for each in drivers if each.examined)
    return gallery(Chart("importance", [chart])) + folded("Each driver in words", sentences)
