"""In the section on the model: each predictor's curve, the others held as they are."""

from collections.abc import Mapping, Sequence

import numpy as np

from unbend.effects.curves import Curves, EffectCurve
from unbend.effects.estimators import EffectEstimator
from unbend.effects.records import ColumnEffect
from unbend.render.charts.marks import (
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
    uprights,
)
from unbend.render.charts.overlays import scatter_evenly
from unbend.render.document import (
    OPEN_PANELS,
    Blocks,
    drawn_of,
    folded,
    headed,
    long_gallery,
    notes,
)
from unbend.render.effects import worded_effect
from unbend.render.report.data import sampling
from unbend.render.vocabulary import is_date, model_words
from unbend.render.wording import joined, rounded

MOST_WORDED = 20
_MOST_CURVES = 100
_FEW_DOTS = 120  # On each of the folded curves.
_MOST_RANKED = 8


def of_lm(estimator: EffectEstimator, effects: Sequence[ColumnEffect], sample_rows: int) -> Blocks:
    """A column's first effect is its caption."""
    model = estimator.model
    captions = {e.move.column: worded_effect(model, e).sentence for e in reversed(effects)}
    named: dict[str, list[str]] = {}
    for move in (each.move for each in effects):
        levels = (end for end in (move.start, move.to) if isinstance(end, str))
        named.setdefault(move.column, []).extend(levels)
    blocks = _curves(estimator, captions, named, sample_rows, _importance(estimator.sizes))
    return headed("Each predictor's effect", blocks) or ["No predictor has an effect to draw."]


def of_fit(estimator: EffectEstimator, sample_rows: int) -> Blocks:
    """The saved model's own parts. They have no sentence, since a driver is more than a column."""
    said = (
        "These are the saved model's own parts. Columns that move together can share or swap them,"
        " and no row may have one without the other, so read the drivers for what goes with what."
    )
    blocks = _curves(estimator, {}, {}, sample_rows)
    return folded("Each column's part in the model", [said, *blocks]) if blocks else []


def _curves(
    estimator: EffectEstimator,
    captions: Mapping[str, str],
    named: Mapping[str, Sequence[str]],
    sample_rows: int,
    *others: Chart,
) -> Blocks:
    """The `named` levels of a column are drawn first."""
    model = estimator.model
    words = model_words(model)
    names = [name for name, size in estimator.sizes.items() if size > 0]
    traced = Curves(estimator)
    found = (traced.of(name, named.get(name, ())) for name in names[:_MOST_CURVES])
    if not (curves := [each for each in found if each]):
        return []
    panels = []
    for rank, curve in enumerate(curves):
        step = 1 if rank < OPEN_PANELS - 1 else len(curve.row_x) // _FEW_DOTS + 1
        some = slice(None, None, step) if words.has_residual_dots else slice(0)
        dots = Dots(curve.row_x[some], curve.row_y[some])
        caption = captions.get(curve.column, "")
        if curve.averaged:
            caption = joined(caption, "Each point of the curve is the mean over a stretch of time.")
        if curve.levels:
            panels.append(_by_level(curve, dots, words.axis, caption))
        else:
            x = Axis(curve.column, "date" if is_date(model, curve.column) else "number")
            panels.append(_by_number(curve, dots, x, words.axis, caption))
    said = [
        "A curve is the mean prediction as one column moves while the others stay as they are.",
        drawn_of(_MOST_CURVES, len(names), "predictors"),
    ]
    if any(curve.band for curve in curves):
        kind = "an approximate" if model.approximate else "a"
        said.append(
            f"Where there is a band, it is {kind} {100 * estimator.level:g}% confidence interval."
        )
    if words.has_residual_dots:
        said += [
            "Dots are partial residuals: the curve, plus what the model missed in that row. Any"
            " folded curve has fewer.",
            sampling(model.rows, sample_rows),
        ]
    return long_gallery("effects", panels, *others) + notes(*said)


def _by_number(curve: EffectCurve, dots: Dots, x: Axis, target: str, caption: str) -> Panel:
    marks: list[Mark] = [dots]
    if curve.band:
        lower, upper = curve.band
        dwarfs_dots = np.size(dots.y) > 0 and not upper.max() - lower.min() < 3 * np.ptp(dots.y)
        marks.append(band(curve.x, lower, upper, guide=dwarfs_dots))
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
    caption = joined(caption, drawn_of(len(rows), len(rows) + curve.other_levels, "levels"))
    return Panel(
        curve.column,
        f"Predicted {target} by level.",
        marks,
        Axis(target),
        caption=caption,
        rows=rows,
    )


def _importance(sizes: Mapping[str, float]) -> Chart:
    sizes = {name: size for name, size in sizes.items() if size > 0}
    shown = [name for name, size in sizes.items() if np.isfinite(size)][:_MOST_RANKED]
    said = joined(
        "How far each moves the prediction, in standard deviations of the target. Related columns"
        " can share or swap their credit.",
        drawn_of(_MOST_RANKED, len(sizes), "columns"),
    )
    rows = [(name, f"{sizes[name]:.2f}") for name in shown]
    panels = [ranking("What matters most", rows, [sizes[n] for n in shown], said)] if shown else []
    return Chart("importance", panels)
