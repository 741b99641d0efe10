"""The section on the data as it is: summaries, histograms, scatter plots and the pair panel."""

from collections.abc import Iterator, Sequence
from itertools import chain, product

import numpy as np

from unbend.passes.blocks import Floats
from unbend.passes.sample import MOST_POINTS
from unbend.profiling.portrait import Portrait
from unbend.profiling.records import ColumnProfile
from unbend.profiling.shapes import correlation, shape_of
from unbend.render.charts.marks import BLUE, Axis, Chart, Dots, Line, Panel, bars, ranking
from unbend.render.charts.overlays import straight_line, thin_pairs
from unbend.render.document import (
    Blocks,
    Section,
    drawn_of,
    folded,
    gallery,
    headed,
    long_gallery,
    notes,
)
from unbend.render.profile import summary_parts
from unbend.render.wording import between
from unbend.tables.wording import counted

AS_IT_STANDS = "Every cell was read as it stands."
_MOST_PAIRED = 6
_MOST_LEVELS = 6
_MOST_COLUMNS = 36


def of_model(
    portrait: Portrait, cleaning: Sequence[str], columns: int, incomplete: int = 0
) -> Section:
    """`columns` is how many the model has, of which the portrait may hold only the first."""
    if incomplete:
        cleaning = [f"Left out {counted(incomplete, 'incomplete row')}.", *cleaning]
    cleaning = cleaning or [AS_IT_STANDS]
    # The cleaning, then the six numbers; or with no numbers, the first kind of column.
    parts = [*summary_parts(cleaning, portrait.columns)]
    blocks = [*chain(*parts[:2])]
    blocks += folded("More on each column: gaps, skew, outliers and levels", [*chain(*parts[2:])])
    described = sum(subject.expression is None for subject in portrait.subjects.values())
    if described < columns:
        blocks += notes(f"These are the {described} that matter most, of {columns:,} columns.")
    paired = portrait.drawable[:_MOST_PAIRED]
    paired.sort(key=lambda column: column is portrait.columns[0])  # Last, the target runs upward.
    blocks += headed("The columns that matter most, and the target", _pairs(portrait, paired))
    idea = (
        "Cleaning comes first, since no model can mend a misread column. The six numbers show where"
        " each column's values lie, and the pair panel shows how columns move together."
    )
    return Section("The data", idea, blocks)


def of_profile(portrait: Portrait) -> Section:
    columns = [column for column in portrait.columns if column.role is None]
    blocks = long_gallery("histograms", [*_distributions(portrait, columns[:_MOST_COLUMNS])])
    cut = drawn_of(_MOST_COLUMNS, len(columns), "columns")
    blocks += notes(cut, sampling(portrait.rows, portrait.sample_rows))
    # With no target to go by, those in the strongest correlations are paired.
    pairs = portrait.correlations.strongest[: _MOST_PAIRED // 2]
    strongest = {name for pair in pairs for name in (pair.first, pair.second)}
    paired = sorted(portrait.drawable, key=lambda c: c.name not in strongest)[:_MOST_PAIRED]
    blocks += headed("How the columns move together", _pairs(portrait, paired))
    idea = (
        "A histogram shows where a column's values lie, and a long tail on one side is skew. The"
        " pair panel shows how columns move together."
    )
    return Section("The data", idea, blocks)


def sampling(rows: int, sample_rows: int) -> str:
    """What the pictures leave out, if anything."""
    if rows <= MOST_POINTS:
        return ""
    said = f"Dots are a sample of {min(MOST_POINTS, sample_rows):,} of the {rows:,} rows"
    if sample_rows < rows:
        said += f"; any bars and straight lines come from a sample of {sample_rows:,}"
    return f"{said}."


def histogram(title: str, name: str, values: Floats) -> Panel:
    if (shape := shape_of(values)) is None:
        return Panel(title, f"{name} has one value in these rows.", [], Axis(name), Axis("Rows"))
    marks = bars(shape.edges, shape.heights), Line(shape.nodes, shape.density, BLUE)
    described = f"Histogram of {name}, with its density."
    return Panel(title, described, marks, Axis(name), Axis("Rows"), f"Skew {shape.skewness:z.1f}.")


def scatter(title: str, x_name: str, x: Floats, y_name: str, y: Floats) -> Panel:
    marks = Dots(*thin_pairs(x, y)), Line(*straight_line(x, y), guide=True)
    r = correlation(x, y)
    said = "" if r is None else f"Correlation {r:z.2f}."
    described = f"Scatter plot of {y_name} against {x_name}, with the fitted line."
    return Panel(title, described, marks, Axis(x_name), Axis(y_name), said)


def _pairs(portrait: Portrait, columns: Sequence[ColumnProfile]) -> Blocks:
    if len(columns) < 2:
        return []
    values = portrait.values
    names = [column.name for column in columns]

    def cell(y: str, x: str) -> Panel:
        if y == x:
            extent = between(np.nanmin(values[x]), np.nanmax(values[x]))
            return histogram(x, x, values[x])._replace(caption=extent)
        if names.index(y) > names.index(x):
            return scatter("", x, values[x], y, values[y])
        r = portrait.correlation(x, y)
        said = "–" if r is None else f"{r:z.2f}".replace("-", "−")
        return Panel(said, f"Correlation of {y} and {x}: {said}.", [], flagged=abs(r or 0) >= 0.5)

    panels = [cell(y, x) for y, x in product(names, names)]
    return gallery(Chart("pairs", panels, len(names), matrix=True)) + notes(
        "On the diagonal, each column's histogram and density. Below it, scatter plots with fitted"
        " lines: the column named above runs across, and the one named to the right runs up. Above"
        " it, Pearson correlations.",
        sampling(portrait.rows, portrait.sample_rows),
    )


def _distributions(portrait: Portrait, columns: Sequence[ColumnProfile]) -> Iterator[Panel]:
    """Of the columns, of any kind, that have something to show."""
    for column in columns:
        name = column.name
        if levels := column.levels[:_MOST_LEVELS]:
            present = portrait.rows - column.missing
            rows = [(each.name, f"{each.count:,} ({each.count / present:.1%})") for each in levels]
            caption = drawn_of(len(levels), column.distinct or 0, "levels")
            yield ranking(name, rows, [each.count for each in levels], caption)
        elif column.kind == "date" and column.histogram and column.first != column.last:
            marks = [bars(column.histogram.edges, column.histogram.counts)]
            said = f"{column.first} to {column.last}.".replace("T", " ")
            yield Panel(name, "Histogram:", marks, Axis(name, "date"), Axis("Rows"), said)
        elif portrait.can_draw(column):
            yield histogram(name, name, portrait.values[name])
