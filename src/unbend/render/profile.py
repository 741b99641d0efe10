"""The words and tables of a profile. In a terminal, they fit 80 columns."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import partial

from unbend.profiling.records import ColumnProfile, Histogram, Profile
from unbend.profiling.tallies import MOST_LEVELS
from unbend.render.advice import Advice
from unbend.render.document import (
    Blocks,
    Bullets,
    Facts,
    Preformatted,
    Tabular,
    by_column,
    headed,
    notes,
)
from unbend.render.r_format import decimals_needed
from unbend.render.text import as_text
from unbend.render.wording import at_most
from unbend.tables.wording import counted
from unbend.terminal import WIDTH, pad, printable, shorten, width, wrap

_BARS = " ▁▂▃▄▅▆▇█"
_CELL = 8
_WIDEST_CELL = 12  # Six of these fill a line.
_WIDEST_NAME = 26
_DIGITS = 4
_LARGEST_MATRIX = 8
_LEVELS_SHOWN = 8
_HINTS_SHOWN = 8


def profile_text(profile: Profile, advice: Sequence[Advice], name: str) -> str:
    kinds = Counter(column.kind for column in profile.columns)
    parts = ", ".join(counted(number, kind) for kind, number in kinds.most_common())
    size = f"{counted(profile.rows, 'row')}, {counted(len(profile.columns), 'column')}"
    return as_text(
        [f"{name}: {size} ({parts.replace('categorys', 'categories')})"],
        cleaning_blocks(profile.cleaning),
        *column_parts(profile.columns, printed=True),
        _correlations(profile),
        [advice_topics(advice)],
        trim=True,
    )


def cleaning_blocks(sentences: Sequence[str]) -> Blocks:
    said = sentences or ["Every cell was read as it stands, and no row is a duplicate."]
    return headed("Reading and cleaning", [Bullets(said, "- ", 2)])


def advice_topics(advice: Sequence[Advice]) -> Facts:
    topics: dict[str, list[str]] = {}
    for each in advice:
        topics.setdefault(each.topic.capitalize(), []).append(each.text)
    more = "and {} more, in --json."
    shown = {topic: at_most(said, 1 + _HINTS_SHOWN, more) for topic, said in topics.items()}
    return Facts(shown, marker="- ")


def column_parts(columns: Sequence[ColumnProfile], printed: bool = False) -> Iterator[Blocks]:
    """Summaries of each kind of column. A `printed` profile has histograms made of characters."""
    margin = _margin(columns)
    if numbers := [each for each in columns if each.kind == "number"]:
        yield [_six_numbers(numbers, margin)]
        yield _shapes(numbers, margin, printed)
    room = WIDTH - margin - 2
    if levels := {each.name: [_levels(each, room)] for each in columns if each.kind == "category"}:
        yield headed("Categories", [Facts(levels, margin + 2)])
    if dates := {each.name: [_span(each, printed)] for each in columns if each.kind == "date"}:
        yield headed("Dates", [Facts(dates, margin + 2)])


def _margin(columns: Sequence[ColumnProfile]) -> int:
    sizes = (width(printable(column.name)) for column in columns)
    return max([len("Categories"), *(size for size in sizes if size <= _WIDEST_NAME)])


def _six_numbers(columns: Sequence[ColumnProfile], margin: int) -> Tabular:
    rows = [[c.name, *alike([c.min, c.q1, c.median, c.mean, c.q3, c.max])] for c in columns]
    longest = max(len(text) for row in rows for text in row[1:])
    cells = max(_CELL, min(longest, (WIDTH - margin) // 6 - 1))
    headings = "Numbers", "Min.", "1st Qu.", "Median", "Mean", "3rd Qu.", "Max."
    return Tabular("", by_column(headings, rows), layout=partial(_evenly, margin, cells))


def alike(figures: Sequence[float | None]) -> list[str]:
    """As R's summary shows them: the same decimals, enough for four digits of each."""
    values = [figure for figure in figures if figure is not None]
    if not values:
        return ["-"] * len(figures)
    largest = max(map(abs, values))
    span = max(values) - min(values)
    values = [value if abs(value) > 1e-12 * largest else 0.0 for value in values]
    decimals = decimals_needed(values, _DIGITS)
    size = largest or 1
    if 0 < span < math.inf:  # Figures far from zero must still differ from each other.
        size = span
        decimals = max(decimals, 1 - math.floor(math.log10(span)))
        decimals = min(decimals, decimals_needed(values, 15))
    # One figure near zero must not lengthen the others without end.
    decimals = min(decimals, max(5 - math.floor(math.log10(size)), 0))
    texts = [f"{value:z.{decimals}f}" for value in values]
    if max(map(len, texts)) > _WIDEST_CELL:
        return [f"{value:.{_DIGITS}g}" for value in values]
    return texts


def _shapes(columns: Sequence[ColumnProfile], margin: int, printed: bool) -> Blocks:
    table = {
        "Shape": [each.name for each in columns],
        "Missing": [f"{each.missing:,}" for each in columns],
        "SD": [_sd(each.sd) for each in columns],
        "Skew": [_two_places(each.skewness) for each in columns],
        "Outliers": [f"{each.box.outliers:,}" if each.box else "-" for each in columns],
    }
    if printed:
        table["Histogram"] = [_bars(each.sketch) for each in columns]
    blocks: Blocks = [Tabular("", table, ["Histogram"], partial(_evenly, margin, 9))]
    if any(each.box and each.box.outliers for each in columns):
        said = "Outliers lie over 1.5 interquartile ranges beyond the quartiles."
        blocks += notes(said, "All are kept." if printed else "")
    return blocks


def _sd(sd: float | None) -> str:
    if sd is None:
        return "-"
    return f"{sd:.0f}" if 1e4 <= sd < 1e9 else f"{sd:.{_DIGITS}g}"


def _two_places(value: float | None) -> str:
    return "-" if value is None else f"{value:z.2f}"


def _bars(histogram: Histogram | None) -> str:
    if histogram is None:
        return ""
    tallest = max(histogram.counts)
    return "".join(_BARS[math.ceil(8 * count / tallest)] for count in histogram.counts)


def _evenly(margin: int, cells: int, table: Tabular) -> Iterator[str]:
    """A table's lines, with its figures in columns of one width."""
    _, *headings = table.columns
    for name, *texts in [table.columns, *table.rows]:
        aligned = (
            f"  {text}" if heading in table.wordy else f" {text:>{cells}}"
            for heading, text in zip(headings, texts, strict=True)
        )
        yield from _named(name, aligned, margin)


def _named(name: str, cells: Iterable[str], margin: int) -> list[str]:
    """A name that would push its figures off the screen or out of line gets a line to itself."""
    rest = "".join(cells)
    room = WIDTH - width(rest)
    if width(printable(name)) <= margin <= room:
        return [pad(printable(name), margin) + rest]
    return [*wrap(name), " " * min(margin, room) + rest]


def _gaps(column: ColumnProfile) -> str:
    return f", {column.missing:,} missing" if column.missing else ""


def _levels(column: ColumnProfile, room: int) -> str:
    """The commonest levels that fit on a line, and at least one."""
    if column.distinct is None:
        return f"over {MOST_LEVELS:,} levels{_gaps(column)}"
    text = f"{counted(column.distinct, 'level')}{_gaps(column)}"
    for shown, level in enumerate(column.levels):
        more = f"{', ' if shown else ': '}{shorten(printable(level.name), 24)} ({level.count:,})"
        ellipsis = ", …" if shown + 1 < column.distinct else ""
        if shown == _LEVELS_SHOWN or (shown and width(text + more + ellipsis) > room):
            return f"{text}, …"
        text += more
    return text


def _span(column: ColumnProfile, printed: bool) -> str:
    span = f"{column.first} to {column.last}".replace("T", " ") if column.first else "no dates"
    return f"{span}{_gaps(column)}  {_bars(column.sketch) if printed else ''}"


def _correlations(profile: Profile) -> Blocks:
    found = profile.correlations
    count = len(found.columns)
    if 1 < count <= _LARGEST_MATRIX:
        margin = _margin(profile.columns) + 4
        lines = _named("", (f"   ({k})" for k in range(1, count)), margin)
        for k, name in enumerate(found.columns):
            cells = (f" {_two_places(r):>5}" for r in found.matrix[k][:k])
            lines += _named(f"({k + 1}) {name}", cells, margin)
        return ["Correlations (Pearson)", Preformatted(lines)]
    numbers = sum(column.min is not None for column in profile.columns if column.kind == "number")
    among = f" among the first {count:,} numbers" if count < numbers else ""
    pairs = [Facts({f"{p.r:z6.2f}": [f"{p.first} and {p.second}"]}, 8) for p in found.strongest]
    return headed(f"Strongest correlations{among} (Pearson; --json has the matrix)", pairs)
