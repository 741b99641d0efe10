"""Charts of the data as it is: histograms, scatter plots and the pair panel."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from unbend.inference.trends import correlation, straight_line, thin_pairs
from unbend.passes.blocks import Floats
from unbend.profiling.portrait import Change, Portrait
from unbend.profiling.records import ColumnProfile
from unbend.profiling.shapes import shape_of
from unbend.render.charts.marks import BLUE, Axis, Bars, Chart, Dots, Line, Panel, between, ranking

MOST_PAIRED = 6
_MOST_LEVELS = 6


def histogram(title: str, name: str, values: Floats) -> Panel:
    if (shape := shape_of(values)) is None:
        return Panel(title, f"{name} has one value in these rows.", [], Axis(name), Axis("Rows"))
    marks = Bars(shape.edges, shape.heights), Line(shape.nodes, shape.density, BLUE)
    skew = f"Skew {shape.skewness:z.1f}."
    described = f"Histogram of {name}, with its density. {skew}"
    return Panel(title, described, marks, Axis(name), Axis("Rows"), caption=skew)


def scatter(title: str, x_name: str, x: Floats, y_name: str, y: Floats) -> Panel:
    marks = Dots(*thin_pairs(x, y)), Line(*straight_line(x, y), guide=True)
    r = correlation(x, y)
    said = "" if r is None else f"Correlation {r:z.2f}."
    described = f"Scatter plot of {y_name} against {x_name}, with the fitted line. {said}"
    return Panel(title, described, marks, Axis(x_name), Axis(y_name), caption=said)


def pairs(portrait: Portrait, columns: Sequence[ColumnProfile]) -> Chart:
    """Histograms on the diagonal, scatter plots below it, and exact correlations above."""

    values = {column.name: portrait.values[column.name] for column in columns}
    ends = {name: (float(np.nanmin(x)), float(np.nanmax(x))) for name, x in values.items()}

    def shared(name: str) -> Axis:
        low, high = ends[name]
        margin = 0.06 * (high - low)
        return Axis(name, limits=(low - margin, high + margin) if margin else None)

    def cell(row: int, across: int) -> Panel:
        y, x = columns[row], columns[across]
        if row == across:
            return replace(
                histogram(x.name, x.name, values[x.name]), caption=between(*ends[x.name])
            )
        if row > across:
            panel = scatter("", x.name, values[x.name], y.name, values[y.name])
            return replace(panel, x=shared(x.name), y=shared(y.name))
        r = portrait.correlation(x.name, y.name)
        said, strong = "–" if r is None else f"{r:z.2f}".replace("-", "−"), abs(r or 0) >= 0.5
        return Panel(said, f"Correlation of {y.name} and {x.name}: {said}.", [], flagged=strong)

    places = range(len(columns))
    return Chart("pairs", [cell(r, c) for r in places for c in places], len(columns), matrix=True)


def distribution(portrait: Portrait, column: ColumnProfile) -> Panel | None:
    """Of any kind of column that has something to show."""
    if column.levels:
        levels, present = column.levels[:_MOST_LEVELS], portrait.rows - column.missing
        rows = [(level.name, f"{level.count:,} ({level.count / present:.1%})") for level in levels]
        more = (column.distinct or 0) > len(levels)
        caption = f"The commonest of {column.distinct:,} levels." if more else ""
        sizes = [level.count for level in levels]
        return ranking(column.name, rows, sizes, [True] * len(rows), caption)
    if column.kind == "date" and column.histogram and column.first != column.last:
        bars = Bars(np.array(column.histogram.edges), np.array(column.histogram.counts, float))
        said = f"{column.first} to {column.last}.".replace("T", " ")
        x = Axis(column.name, "date")
        return Panel(column.name, f"Histogram: {said}", [bars], x, Axis("Rows"), caption=said)
    if portrait.can_draw(column):
        return histogram(column.name, column.name, portrait.values[column.name])
    return None


def before_and_after(
    change: Change, other: tuple[str, Floats] | None, is_target: bool = False
) -> Iterator[Panel]:
    """Histograms; then, given an `other` column's name and values, scatter plots against it."""
    sides = ("Before", change.column, change.before), ("After", change.term, change.after)
    for title, name, values in sides:
        yield histogram(title, name, values)
    for title, name, values in sides if other else ():
        assert other is not None
        if is_target:
            yield scatter(f"{title}, against the strongest predictor", *other, name, values)
        else:
            yield scatter(f"{title}, against the target", name, values, *other)
