"""In the section on the model: each predictor's effect as a curve, and how much each matters."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from unbend.effects.curves import EffectCurve
from unbend.effects.records import ColumnEffect
from unbend.model.model import Model
from unbend.render.charts.marks import (
    RED,
    Area,
    Axis,
    Chart,
    Dots,
    Line,
    Mark,
    Panel,
    ranking,
    spans,
    uprights,
)
from unbend.render.charts.overlays import scatter_evenly
from unbend.render.document import Blocks, folded, gallery, headed, notes
from unbend.render.effects import worded_effect
from unbend.render.report.data import sampling
from unbend.render.targets import model_words
from unbend.render.wording import rounded
from unbend.tables.wording import counted

MOST_WORDED = 20
MOST_CURVES = 100
_OPEN = 8
_FEW_DOTS = 120  # On each of the folded curves.
_MOST_RANKED = 8


class DrawnEffects(NamedTuple):
    sizes: Mapping[str, float]  # Of the columns that move the prediction, the largest first.
    curves: Sequence[EffectCurve]
    effects: Sequence[ColumnEffect]
    dates: Sequence[str]
    level: float  # Of the bands.
    searched: bool
    sample_rows: int


def curve_blocks(model: Model, drawn: DrawnEffects) -> Blocks:
    words = model_words(model)
    # A column's first effect is its caption.
    captions = {e.move.column: worded_effect(model, e).sentence for e in reversed(drawn.effects)}
    panels = []
    for rank, curve in enumerate(drawn.curves):
        step = 1 if rank < _OPEN else len(curve.row_x) // _FEW_DOTS + 1
        some = slice(None, None, step) if words.has_residual_dots else slice(0)
        dots = Dots(curve.row_x[some], curve.row_y[some])
        caption = captions.get(curve.column, "")
        if curve.levels:
            panels.append(_by_level(curve, dots, words.axis, caption))
        else:
            x = Axis(curve.column, "date" if curve.column in drawn.dates else "number")
            panels.append(_by_number(curve, dots, x, words.axis, caption))
    if not panels:
        return []
    rest = panels[_OPEN:]
    said = "A curve is the mean prediction as one column moves while the others stay as they are."
    if drawn.searched:
        said += " A sentence is corrected for what the search shrank or missed,"
        said += " so its curve can differ."
    if any(curve.band for curve in drawn.curves):
        said += f" Its band is a {100 * drawn.level:g}% confidence interval"
        said += ", and approximate." if model.approximate else "."
    dotted = []
    if words.has_residual_dots:
        dotted = [
            "Dots are partial residuals: the curve, plus what the model missed in that row.",
            sampling(model.rows, drawn.sample_rows, lines=False),
            "A folded curve has fewer dots." if rest else "",
        ]
    count = len(drawn.sizes)
    cut = (
        f"The {MOST_CURVES} that matter most are drawn, of {count:,}."
        if count > MOST_CURVES
        else ""
    )
    blocks = gallery(Chart("effects", panels[:_OPEN]), _importance(drawn.sizes))
    blocks += folded(counted(len(rest), "more predictor"), gallery(Chart("effects", rest)))
    return headed("Each predictor's effect", blocks + notes(said, *dotted, cut))


def _by_number(curve: EffectCurve, dots: Dots, x: Axis, target: str, caption: str) -> Panel:
    marks: list[Mark] = [dots]
    if curve.band:
        lower, upper = curve.band
        dwarfs_dots = np.size(dots.y) > 0 and not upper.max() - lower.min() < 3 * np.ptp(dots.y)
        marks.append(Area(curve.x, lower, upper, RED, 0.25, guide=dwarfs_dots))
    marks.append(Line(curve.x, curve.y, width=2))
    described = (
        f"Effect curve: from the lowest {curve.column} to the highest, the predicted {target} goes"
        f" from {rounded(curve.y[0])} to {rounded(curve.y[-1])}."
    )
    return Panel(curve.column, described, marks, x, Axis(target), caption)


def _by_level(curve: EffectCurve, dots: Dots, target: str, caption: str) -> Panel:
    """The levels run down the side."""
    offsets = 0.36 * scatter_evenly(np.size(dots.x))
    marks: list[Mark] = [Dots(dots.y, np.add(dots.x, offsets))]
    if curve.band:
        marks.append(spans(curve.x, *curve.band, RED, 3))
    marks.append(uprights(curve.y, curve.x, RED, 0.24))
    rows = [(level, rounded(y, 4)) for level, y in zip(curve.levels, curve.y, strict=True)]
    if curve.other_levels:
        caption += f" {len(rows)} of its {len(rows) + curve.other_levels:,} levels."
    return Panel(
        curve.column,
        f"Predicted {target} by level.",
        marks,
        Axis(target),
        caption=caption,
        rows=rows,
        row_height=max(165 / len(rows), 34),
    )


def _importance(sizes: Mapping[str, float]) -> Chart:
    used = [name for name, size in sizes.items() if np.isfinite(size)]
    shown = used[:_MOST_RANKED]
    said = (
        "How far each moves the prediction, in standard deviations of the target."
        " Related columns can share or swap their credit."
    )
    if len(shown) < len(used):
        said += f" The largest {len(shown)} of {len(used):,}."
    rows = [(name, f"{sizes[name]:.2f}") for name in shown]
    panels = [ranking("What matters most", rows, [sizes[n] for n in shown], said)] if shown else []
    return Chart("importance", panels)
