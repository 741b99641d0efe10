"""The words and tables of a profile."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence

from unbend.profiling.records import ColumnProfile, Histogram, Profile
from unbend.profiling.tallies import MOST_LEVELS
from unbend.render.advice import Advice
from unbend.render.document import (
    Blocks,
    Bullets,
    Facts,
    Tabular,
    bullets,
    by_column,
    headed,
    notes,
)
from unbend.render.r_format import decimals_needed
from unbend.render.text import as_text
from unbend.render.wording import at_most, figure
from unbend.tables.wording import counted, listed
from unbend.terminal import shorten

_SIX_NUMBERS = "Numbers", "Min.", "1st Qu.", "Median", "Mean", "3rd Qu.", "Max."
_SHAPE = "Shape", "Missing", "SD", "Skew", "Outliers", "Histogram"
_BARS = "·▁▂▃▄▅▆▇█"
_WIDEST_CELL = 11  # Six of these fill a line.
_DIGITS = 4
_HINTS_SHOWN = 8


def profile_text(profile: Profile, advice: Sequence[Advice], name: str) -> str:
    kinds = Counter(column.kind for column in profile.columns)
    parts = ", ".join(counted(number, kind) for kind, number in kinds.most_common())
    size = f"{counted(profile.rows, 'row')}, {counted(len(profile.columns), 'column')}"
    return as_text(
        [f"{name}: {size} ({parts.replace('categorys', 'categories')})"],
        *summary_parts(profile.cleaning, profile.columns),
        _correlations(profile),
        [advice_topics(advice)],
    )


def advice_topics(advice: Sequence[Advice]) -> Facts:
    topics: dict[str, list[str]] = {}
    for each in advice:
        topics.setdefault(each.topic.capitalize(), []).append(each.text)
    more = "and {} more, in --json."
    return Facts({topic: at_most(said, 1 + _HINTS_SHOWN, more) for topic, said in topics.items()})


def summary_parts(cleaning: Sequence[str], columns: Sequence[ColumnProfile]) -> Iterator[Blocks]:
    """What was cleaned, and then each kind of column."""
    said = cleaning or ["Every cell was read as it stands, and no row is a duplicate."]
    yield cleaning_blocks(said)
    yield from column_parts(columns)


def cleaning_blocks(said: Sequence[str]) -> Blocks:
    return headed("Reading and cleaning", [Bullets(said, "- ", 2)])


def column_parts(columns: Sequence[ColumnProfile]) -> Iterator[Blocks]:
    if numbers := [each for each in columns if each.kind == "number"]:
        rows = ([c.name, *_alike([c.min, c.q1, c.median, c.mean, c.q3, c.max])] for c in numbers)
        yield [Tabular("", by_column(_SIX_NUMBERS, rows))]
        yield [
            Tabular("", by_column(_SHAPE, map(_shape, numbers)), ["Histogram"]),
            *notes("Outliers lie over 1.5 interquartile ranges beyond the quartiles."),
        ]
    if levels := {each.name: [_levels(each)] for each in columns if each.kind == "category"}:
        yield headed("Categories", [Facts(levels)])
    if dates := {each.name: [_span(each)] for each in columns if each.kind == "date"}:
        yield headed("Dates", [Facts(dates)])


def _alike(figures: Sequence[float | None]) -> list[str]:
    """As R's summary shows them: the same decimals, enough for four digits of each."""
    values = [value for value in figures if value is not None]
    if not values:
        return ["-"] * len(figures)
    span = max(values) - min(values)
    # A mean of 0 is seldom exact.
    decimals = decimals_needed([v for v in values if abs(v) > 1e-12 * span], _DIGITS)
    if 0 < span < math.inf:
        # Figures far from zero must still differ, and one near zero must not lengthen the others.
        fewest = 1 - math.floor(math.log10(span))
        decimals = min(max(decimals, fewest), max(fewest + 4, 0))
        decimals = min(decimals, decimals_needed(values, 15))
    texts = [f"{value:z.{decimals}f}" for value in values]
    if max(map(len, texts)) > _WIDEST_CELL:
        return [f"{value:.{_DIGITS}g}" for value in values]
    return texts


def _shape(column: ColumnProfile) -> list[str]:
    return [
        column.name,
        f"{column.missing:,}",
        figure(column.sd) or "-",
        _two_places(column.skewness),
        f"{column.box.outliers:,}" if column.box else "-",
        _bars(column.sketch),
    ]


def _two_places(value: float | None) -> str:
    return "-" if value is None else f"{value:z.2f}"


def _bars(histogram: Histogram | None) -> str:
    counts = histogram.counts if histogram else ()
    return "".join(_BARS[math.ceil(8 * count / max(counts))] for count in counts)


def _gaps(column: ColumnProfile) -> str:
    return f", {column.missing:,} missing" if column.missing else ""


def _levels(column: ColumnProfile) -> str:
    if column.distinct is None:
        return f"over {MOST_LEVELS:,} levels{_gaps(column)}"
    said = f"{counted(column.distinct, 'level')}{_gaps(column)}"
    commonest = [f"{shorten(level.name, 24)} ({level.count:,})" for level in column.levels]
    return f"{said}: {listed(commonest, column.distinct)}" if commonest else said


def _span(column: ColumnProfile) -> str:
    span = f"{column.first} to {column.last}".replace("T", " ") if column.first else "no dates"
    return f"{span}{_gaps(column)}  {_bars(column.sketch)}"


def _correlations(profile: Profile) -> Blocks:
    found = profile.correlations
    count = len(found.columns)
    numbers = sum(column.min is not None for column in profile.columns if column.kind == "number")
    among = f" among the first {count:,} numbers" if count < numbers else ""
    pairs = bullets(f"{p.r:+.2f}  {p.first} and {p.second}" for p in found.strongest)
    return headed(f"Strongest correlations{among} (Pearson; --json has the matrix)", pairs)
