"""The section on scaling: what it does to a column, and to the error."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from unbend.findings.decisions import ScalingError
from unbend.passes.blocks import Floats
from unbend.passes.sample import thin
from unbend.profiling import shapes
from unbend.profiling.advice import squeezes
from unbend.profiling.portrait import Portrait
from unbend.profiling.records import ColumnProfile
from unbend.render.advice import Locate, squeeze_words
from unbend.render.charts.marks import (
    AMBER,
    BLUE,
    GREY,
    HIDDEN,
    INK,
    PALE,
    RED,
    Area,
    Axis,
    Bars,
    Callout,
    Chart,
    Dots,
    Line,
    Mark,
    Panel,
    between,
    spans,
    uprights,
)
from unbend.render.charts.overlays import scatter_evenly
from unbend.render.document import Section, gallery, notes
from unbend.render.wording import rounded
from unbend.terms.transforms import Standardize

_MOST_BOXES = 6
_BOX_ROW = 37
_MOST_Z = 6
_AS_IT_IS = Standardize(0.0, 1.0)
_NAMES = {"none": "Unscaled", "zscore": "Z-scores", "minmax": "Min-max", "robust": "Robust"}


def section(
    portrait: Portrait,
    locate: Locate,
    target: str | None = None,
    answer: Sequence[str] = (),
    errors: Sequence[ScalingError] = (),
) -> Section:
    charts = []
    if drawable := portrait.drawable:
        example = next((c for c in drawable if c.name != target and not c.two_valued), drawable[0])
        charts.append(_boxes(drawable[:_MOST_BOXES], example))
        charts += _z_scores(portrait, example)
        charts.append(_min_max(portrait, locate))
    if errors:
        charts.append(_scalers(errors))
    blocks = [*answer, *gallery(*charts)]
    if portrait.sample_rows < portrait.rows:
        sample = f"the z-scores' bars from a sample of {portrait.sample_rows:,}"
        blocks += notes(f"Box plots come from all {portrait.rows:,} rows, and {sample}.")
    idea = (
        "Scaling changes a column's units, never its shape: normalizing (min-max) maps it onto 0 to"
        " 1, and standardizing (z-scores) subtracts its mean and divides by its standard deviation."
        " Neither changes the error of least squares with an intercept, but a penalty needs columns"
        " in like units."
    )
    return Section("Scaling", idea, blocks)


def _boxes(columns: Sequence[ColumnProfile], example: ColumnProfile) -> Chart:
    """From every row. The last panel shows `example` three ways, each on an axis of its own."""
    ways = {
        "As it is": _AS_IT_IS,
        "Standardized": shapes.z_score(example),
        "Normalized": shapes.min_max(example),
    }
    before = [(column, _AS_IT_IS) for column in columns]
    after = [(column, shapes.z_score(column)) for column in columns]
    same = _box_panel(
        f"{example.name}: the same shape every way", [(example, ways["Normalized"])] * 3, HIDDEN
    )._replace(
        rows=[(name, _range(example, scaling)) for name, scaling in ways.items()],
        caption="Only the numbers on the axis change. A box holds the middle half of the rows,"
        " its stroke is the median, and dots are the farthest outliers.",
    )
    panels = [
        _box_panel("Before: in their own units", before, Axis("One shared axis")),
        _box_panel("After: as z-scores", after, Axis("Z-score")),
        same,
    ]
    return Chart("boxes", panels)


def _range(column: ColumnProfile, scaling: Standardize) -> str:
    low, high = scaling.apply(np.array([column.min, column.max]))
    return between(low, high, 4 if scaling is _AS_IT_IS else 3)


def _outliers(column: ColumnProfile) -> Floats:
    box = column.box
    return np.array([outlier.value for outlier in (*box.below, *box.above)] if box else [])


def _box_panel(title: str, scaled: Sequence[tuple[ColumnProfile, Standardize]], x: Axis) -> Panel:
    fives = []
    far = []
    for column, scaling in scaled:
        low, high = (column.box.low, column.box.high) if column.box else (column.min, column.max)
        fives.append(scaling.apply(np.array([low, column.q1, column.median, column.q3, high])))
        far.append(scaling.apply(_outliers(column)))
    lows, q1, medians, q3, highs = np.transpose(fives)
    y = np.arange(len(scaled))
    marks = (
        spans(y, lows, highs, BLUE, 1),
        spans(y, q1, q3, PALE, 11),
        uprights(medians, y, BLUE, 0.15),
        Dots(np.concatenate(far), np.repeat(y, list(map(len, far))), RED, 4),
    )
    rows = [(column.name, _range(column, scaling)) for column, scaling in scaled]
    return Panel(title, "Box plots.", marks, x, rows=rows, row_height=_BOX_ROW)


def _z_scores(portrait: Portrait, column: ColumnProfile) -> Iterator[Chart]:
    values = portrait.values[column.name]
    score = shapes.z_score(column)
    z = score.apply(values)
    if (shape := shapes.shape_of(values[np.abs(z) <= _MOST_Z])) is None:
        return
    # Binned as they are, since the z-scores of whole numbers would form a comb.
    shape = replace(shape, edges=score.apply(shape.edges))
    nodes = np.linspace(-3.5, 3.5, 71)
    curve = shapes.normal_curve(nodes, shape)
    top = max(curve.max(), shape.heights.max())
    marks: list[Mark] = []
    for k, share in enumerate(("68%", "95%", "99.7%"), start=1):
        ends = np.array([-k, k], dtype=np.float64)
        height = top * (1.02 + 0.16 * k)
        marks += [
            Area(ends, np.zeros(2), np.full(2, height), AMBER, 0.11),
            Callout(0, height - 0.08 * top, share, centred=True),
        ]
    marks += [Bars(shape.edges, shape.heights), Line(nodes, curve, INK, width=1.3)]
    one, two, three = shapes.shares_within(z)
    said = (
        "A normal curve has 68%, 95% and 99.7% within 1, 2 and 3 standard deviations."
        f" This column has {one:.0%}, {two:.0%} and {three:.1%}."
    )
    if far := int((np.abs(z) > _MOST_Z).sum()):
        said += f" Not drawn: {far:,} beyond {_MOST_Z}."
    title = f"{column.name} under the normal curve"
    panel = Panel(title, "Histogram of z-scores.", marks, Axis("Z-score"), Axis("Rows"), said)
    yield Chart("zscores", [panel])


def _min_max(portrait: Portrait, locate: Locate) -> Chart:
    """Of the column whose outliers squeeze it most."""
    hint = next(iter(squeezes(portrait.drawable)), None)
    column = hint.column if hint else portrait.drawable[0]
    values = portrait.values[column.name]
    ways = {"Over the whole range": shapes.min_max(column)}
    if trimmed := shapes.trimmed_min_max(values):
        ways["Without the tails"] = trimmed
    shown = values[thin(len(values), 500)]
    if len(shown) < portrait.rows:
        shown = np.append(shown, _outliers(column))
    low, high = (column.box.low, column.box.high) if column.box else (-np.inf, np.inf)
    far = (shown < low) | (shown > high)
    offsets = 0.55 * scatter_evenly(len(shown))
    marks: list[Mark] = []
    rows = []
    for k, (name, scaling) in enumerate(ways.items()):
        x = scaling.apply(shown)
        middle = np.ptp(scaling.apply(np.array([column.q1, column.q3])))
        marks += [Dots(x[~far], k + offsets[~far]), Dots(x[far], k + offsets[far], RED, 5)]
        rows.append((name, f"middle half takes {rounded(100 * middle, 2)}%"))
    said = (
        squeeze_words(hint, portrait.rows, locate) if hint else "No outlier gets in the way here."
    )
    if trimmed:
        said += (
            f" With trim = {shapes.TRIM}, the range leaves out the tails, which fall outside it."
        )
    x_axis = Axis("Normalized value", limits=(-0.1, 1.1))
    title = f"{column.name}: outliers and min-max"
    panel = Panel(title, "Strips of dots.", marks, x_axis, rows=rows, row_height=82, caption=said)
    return Chart("minmax", [panel])


def _scalers(errors: Sequence[ScalingError]) -> Chart:
    plain, ridge = np.transpose([(e.without_penalty, e.with_ridge) for e in errors])
    base = errors[0].without_penalty or 1
    rows = [
        (_NAMES[e.scaling], f"{e.without_penalty / base:.1%}, with ridge {e.with_ridge / base:.1%}")
        for e in errors
    ]
    y = np.arange(len(errors))
    marks = (
        spans(y - 0.1, 0, plain, GREY, 7, "No penalty"),
        spans(y + 0.1, 0, ridge, BLUE, 7, "Ridge"),
    )
    x = Axis(kind="hidden", limits=(0, np.nan_to_num([*plain, *ridge], posinf=0).max() or 1))
    said = "Held-out error of the simple equation, as a share of that with no penalty."
    said += " Only under a penalty can the scaling matter."
    title = "The error under each scaler"
    panel = Panel(
        title, "Bars of held-out error.", marks, x, rows=rows, row_height=44, caption=said
    )
    return Chart("scalers", [panel])
