"""Charts of a model: each predictor's effect, and how much each matters."""

from collections.abc import Mapping

import numpy as np

from unbend.effects.curves import EffectCurve
from unbend.inference.trends import scatter_evenly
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
from unbend.render.wording import rounded

_MOST_RANKED = 8


def effect(curve: EffectCurve, target: str, caption: str, dated: bool) -> Panel:
    if curve.levels:
        return _by_level(curve, target, caption)
    marks: list[Mark] = [Dots(curve.row_x, curve.row_y)]
    if curve.band:
        lower, upper = curve.band
        dwarfs_dots = len(curve.row_y) > 0 and not upper.max() - lower.min() < 3 * np.ptp(
            curve.row_y
        )
        marks.append(Area(curve.x, lower, upper, RED, 0.25, guide=dwarfs_dots))
    marks.append(Line(curve.x, curve.y, width=2))
    described = (
        f"Effect curve: from the lowest {curve.column} to the highest, the predicted {target} goes"
        f" from {rounded(curve.y[0])} to {rounded(curve.y[-1])}."
    )
    x = Axis(curve.column, "date" if dated else "number")
    return Panel(curve.column, described, marks, x, Axis(target), caption=caption)


def _by_level(curve: EffectCurve, target: str, caption: str) -> Panel:
    offsets = 0.36 * scatter_evenly(len(curve.row_x))
    marks: list[Mark] = [Dots(curve.row_y, curve.row_x + offsets)]
    marks += [spans(curve.x, *curve.band, RED, 3)] if curve.band else []
    marks.append(uprights(curve.y, curve.x, RED, 0.24))
    rows = [(level, rounded(y, 4)) for level, y in zip(curve.levels, curve.y, strict=True)]
    listed = "; ".join(f"{level}: {said}" for level, said in rows)
    if curve.other_levels:
        caption += f" {len(rows)} of its {len(rows) + curve.other_levels:,} levels."
    described = f"Predicted {target} by level. {listed}."
    x, height = Axis(target), max(165 / len(rows), 34)
    return Panel(curve.column, described, marks, x, rows=rows, row_height=height, caption=caption)


def importance(sizes: Mapping[str, float]) -> Chart:
    """`sizes` has the largest first."""
    used = {name: size for name, size in sizes.items() if np.isfinite(size) and size > 0}
    shown = list(used.items())[:_MOST_RANKED]
    if not shown:
        return Chart("importance", [])
    rows = [(name, f"{size:.2f}") for name, size in shown]
    said = (
        "How far each moves the prediction, in standard deviations of the target."
        " Related columns can share or swap their credit."
    )
    said += f" The largest {len(shown)} of {len(used):,}." * (len(shown) < len(used))
    panel = ranking(
        "What matters most", rows, [size for _, size in shown], [True] * len(rows), said
    )
    return Chart("importance", [panel])
