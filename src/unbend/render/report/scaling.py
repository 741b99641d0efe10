"""The section on scaling: what it does to a column, and to the error."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from unbend.findings.decisions import ScalingError
from unbend.passes.sample import thin
from unbend.profiling import shapes
from unbend.profiling.advice import squeezes
from unbend.profiling.portrait import Portrait
from unbend.profiling.records import ColumnProfile
from unbend.render.advice import Locate, squeeze_words
from unbend.render.charts.marks import (
    AMBER,
    BLUE,
    HIDDEN,
    INK,
    PALE,
    RED,
    Axis,
    Callout,
    Chart,
    Dots,
    Line,
    Mark,
    Panel,
    bars,
    ranking,
    spans,
    uprights,
)
from unbend.render.charts.overlays import scatter_evenly
from unbend.render.document import Section, folded, gallery, notes
from unbend.render.wording import between, rounded
from unbend.terms.transforms import Standardize

Scaler = Callable[[ColumnProfile], Standardize]
_MOST_BOXES = 6
_MOST_Z = 6
_MOST_DOTS = 500
_NAMES = {"none": "Unscaled", "zscore": "Z-scores", "minmax": "Min-max", "robust": "Robust"}


def section(
    portrait: Portrait,
    locate: Locate,
    target: str | None = None,
    answer: Sequence[str] = (),
    errors: Sequence[ScalingError] = (),
) -> Section:
    """With an `answer`, only the charts that show it are open."""
    boxes = list[Panel]()
    charts = []
    if drawable := portrait.drawable:
        example = next((c for c in drawable if c.name != target and not c.two_valued), drawable[0])
        boxes = _boxes(drawable[:_MOST_BOXES], example)
        charts = [*_z_scores(portrait, example), _min_max(portrait, locate)]
    if answer and errors:
        blocks = [*answer, *gallery(_scalers(errors), Chart("boxes", boxes[-1:]))]
        more = gallery(Chart("boxes", boxes[:-1]), *charts)
        blocks += folded("Box plots before and after, z-scores, and outliers under min-max", more)
    elif answer:
        blocks = [*answer, *gallery(Chart("boxes", boxes))]
        blocks += folded("Z-scores, and outliers under min-max", gallery(*charts))
    else:
        blocks = gallery(Chart("boxes", boxes), *charts)
    if portrait.rows > _MOST_DOTS:
        blocks += notes("Box plots come from every row. The other dots and bars may be a sample.")
    idea = (
        "Scaling changes a column's units, never its shape: normalizing (min-max) maps it onto 0 to"
        " 1, and standardizing (z-scores) subtracts its mean and divides by its standard deviation."
        " Neither changes the error of least squares with an intercept, but a penalty needs columns"
        " in like units."
    )
    return Section("Scaling", idea, blocks)


def _boxes(columns: Sequence[ColumnProfile], example: ColumnProfile) -> list[Panel]:
    """From every row. The last panel shows `example` three ways, each on an axis of its own."""
    ways = {"As it is": _as_it_is, "Standardized": shapes.z_score, "Normalized": shapes.min_max}
    same = _box_panel(f"{example.name}: the same shape every way", [example] * 3, _as_it_is, HIDDEN)
    said = (
        "Only the numbers on the axis change. A box holds the middle half of the rows, and its"
        " stroke is the median."
    )
    if example.box and example.box.below + example.box.above:
        said += " Dots are the farthest outliers."
    rows = [(name, _range(example, scaler)) for name, scaler in ways.items()]
    return [
        _box_panel("Before: in their own units", columns, _as_it_is, Axis("One shared axis")),
        _box_panel("After: as z-scores", columns, shapes.z_score, Axis("Z-score")),
        same._replace(rows=rows, caption=said),
    ]


def _as_it_is(column: ColumnProfile) -> Standardize:
    return Standardize(0, 1)


def _range(column: ColumnProfile, scaler: Scaler) -> str:
    return between(*scaler(column).apply(np.array([column.min, column.max])))


def _box_panel(title: str, columns: Sequence[ColumnProfile], scaler: Scaler, x: Axis) -> Panel:
    fives = []
    outliers = []
    for y, column in enumerate(columns):
        values = [column.min, column.max]
        if box := column.box:
            values = [box.low, box.high, *(outlier.value for outlier in box.below + box.above)]
        scaled = scaler(column).apply(np.array([column.q1, column.median, column.q3, *values]))
        fives.append(scaled[:5])
        outliers += [(value, y) for value in scaled[5:]]
    q1, median, q3, low, high = np.transpose(fives)
    places = range(len(columns))
    marks = (
        spans(places, low, high, BLUE, 1),
        spans(places, q1, q3, PALE, 11),
        uprights(median, places, BLUE, 0.15),
        Dots([x for x, _ in outliers], [y for _, y in outliers], RED, 4),
    )
    rows = [(column.name, _range(column, scaler)) for column in columns]
    return Panel(title, "Box plots.", marks, x, rows=rows)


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
        height = top * (1.02 + 0.16 * k)
        marks += [
            bars([-k, k], [height], AMBER, 0.11),
            Callout(-k, height - 0.08 * top, share),
        ]
    marks += [bars(shape.edges, shape.heights), Line(nodes, curve, INK, width=1.3)]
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
        ways[f"With trim = {shapes.TRIM}"] = trimmed
    shown = values[thin(len(values), _MOST_DOTS)]
    if len(shown) < portrait.rows:  # The sample may have missed what sets the range.
        shown = np.r_[shown, column.min, column.max]
    offsets = 0.36 * scatter_evenly(len(shown))
    marks = []
    rows = []
    for y, (name, scaling) in enumerate(ways.items()):
        middle = np.ptp(scaling.apply(np.array([column.q1, column.q3])))
        marks.append(Dots(scaling.apply(shown), y + offsets))
        rows.append((name, f"middle half takes {rounded(100 * middle, 2)}%"))
    said = (
        squeeze_words(hint, portrait.rows, locate) if hint else "No outlier gets in the way here."
    )
    if trimmed:
        said += " A trim takes the range without the tails, which then fall outside it."
    x_axis = Axis("Normalized value", limits=(-0.1, 1.1))
    title = f"{column.name}: outliers and min-max"
    panel = Panel(title, "Strips of dots.", marks, x_axis, rows=rows, caption=said)
    return Chart("minmax", [panel])


def _scalers(errors: Sequence[ScalingError]) -> Chart:
    plain = errors[0].without_penalty or 1
    sizes = {}
    for each in errors:
        sizes[_NAMES[each.scaling]] = each.without_penalty / plain
        sizes[f"{_NAMES[each.scaling]}, with ridge"] = each.with_ridge / plain
    rows = [(name, f"{size:.1%}") for name, size in sizes.items()]
    said = (
        "Held-out error of an equation with only the model's lines and levels, as a share of that"
        " with no penalty. Only under a penalty can the scaling matter."
    )
    with_ridge = [False, True] * len(errors)
    panel = ranking("The error under each scaler", rows, [*sizes.values()], said, with_ridge)
    return Chart("scalers", [panel])
