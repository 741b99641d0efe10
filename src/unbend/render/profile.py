"""The text of a profile, for a terminal 80 columns wide."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby

from unbend.profiling.levels import MOST_LEVELS
from unbend.profiling.records import ColumnProfile, Correlations, Histogram, Profile
from unbend.render.advice import Advice
from unbend.tables.wording import counted
from unbend.terminal import WIDTH, pad, printable, shorten, width, wrap

_BARS = "▁▂▃▄▅▆▇█"
_CELL = 8
_WIDEST_CELL = 12  # Six of these fill a line.
_WIDEST_NAME = 26
_DIGITS = 4
_LARGEST_MATRIX = 8
_LEVELS_SHOWN = 8
_HINTS_SHOWN = 8

Row = tuple[str, str]  # A name, and the rest of its line.


def profile_text(profile: Profile, advice: Sequence[Advice], name: str) -> str:
    numbers, categories, dates = (
        [column for column in profile.columns if column.kind == kind]
        for kind in ("number", "category", "date")
    )
    names = (width(printable(column.name)) for column in profile.columns)
    margin = max([len("Categories"), *(cells for cells in names if cells <= _WIDEST_NAME)])
    sections = [
        _heading(profile, name),
        _cleaning(profile.cleaning),
        _summaries(numbers, margin),
        _shapes(numbers, margin),
        _categories(categories, margin),
        _dates(dates, margin),
        _correlations(profile.correlations, sum(c.min is not None for c in numbers), margin),
        _advice(advice),
    ]
    texts = ("\n".join(line.rstrip() for line in section) for section in sections)
    return "\n\n".join(text for text in texts if text)


def _heading(profile: Profile, name: str) -> list[str]:
    kinds = Counter(column.kind for column in profile.columns)
    parts = ", ".join(counted(number, kind) for kind, number in kinds.most_common())
    parts = parts.replace("categorys", "categories")
    size = f"{counted(profile.rows, 'row')}, {counted(len(profile.columns), 'column')}"
    return wrap(f"{name}: {size} ({parts})")


def _cleaning(sentences: Sequence[str]) -> Iterator[str]:
    yield "Reading and cleaning"
    for sentence in sentences or ["Every cell was read as it stands, and no row is a duplicate."]:
        yield from wrap(sentence, "- ")


def _table(rows: Sequence[Row], margin: int) -> Iterator[str]:
    """A name that would push its figures off the screen or out of line gets a line to itself."""
    for name, rest in rows:
        if width(printable(name)) <= margin and margin + width(rest) <= WIDTH:
            yield pad(printable(name), margin) + rest
        else:
            yield from wrap(name)
            yield " " * min(margin, WIDTH - width(rest)) + rest


def _cells(texts: Sequence[str], cells: int = _CELL) -> str:
    return "".join(f" {text:>{cells}}" for text in texts)


def _summaries(columns: Sequence[ColumnProfile], margin: int) -> Iterator[str]:
    if not columns:
        return
    texts = [alike([c.min, c.q1, c.median, c.mean, c.q3, c.max]) for c in columns]
    room = (WIDTH - margin) // 6 - 1
    cells = max(_CELL, *(min(len(text), room) for row in texts for text in row))
    header = ["Min.", "1st Qu.", "Median", "Mean", "3rd Qu.", "Max."]
    rows = [(c.name, _cells(row, cells)) for c, row in zip(columns, texts, strict=True)]
    yield from _table([("Numbers", _cells(header, cells)), *rows], margin)


def alike(figures: Sequence[float | None]) -> list[str]:
    """As R's summary shows them: the same decimals, enough for four digits of each."""
    values = [figure for figure in figures if figure is not None]
    if not values:
        return ["-"] * len(figures)
    largest, span = max(map(abs, values)), max(values) - min(values)
    values = [value if abs(value) > 1e-12 * largest else 0.0 for value in values]
    decimals = max(map(_decimals, values))
    if 0 < span < math.inf:  # Figures far from zero must still differ from each other.
        decimals = max(decimals, 1 - math.floor(math.log10(span)))
        decimals = min(decimals, max(_decimals(value, 15) for value in values))
    # One figure near zero must not lengthen the others without end.
    size = span if 0 < span < math.inf else largest or 1
    decimals = min(decimals, max(5 - math.floor(math.log10(size)), 0))
    texts = [f"{value:z.{decimals}f}" for value in values]
    if max(map(len, texts)) > _WIDEST_CELL:
        return [f"{value:.{_DIGITS}g}" for value in values]
    return texts


def _decimals(value: float, digits: int = _DIGITS) -> int:
    mantissa, exponent = f"{abs(value):.{digits - 1}e}".split("e")
    return max(len(mantissa.rstrip("0")) - 2 - int(exponent), 0)


def _shapes(columns: Sequence[ColumnProfile], margin: int) -> Iterator[str]:
    if not columns:
        return
    rows = [("Shape", _cells(["Missing", "SD", "Skew", "Outliers"], 9) + "  Histogram")]
    for column in columns:
        sd, skew = column.sd, column.skewness
        figures = [
            f"{column.missing:,}",
            "-" if sd is None else f"{sd:.0f}" if 1e4 <= sd < 1e9 else f"{sd:.{_DIGITS}g}",
            "-" if skew is None else f"{skew:z.2f}",
            f"{column.box.outliers:,}" if column.box else "-",
        ]
        rows.append((column.name, f"{_cells(figures, 9)}  {_bars(column.sketch)}"))
    yield from _table(rows, margin)
    if any(column.box and column.box.outliers for column in columns):
        yield "Outliers lie over 1.5 interquartile ranges beyond the quartiles. All are kept."


def _bars(histogram: Histogram | None) -> str:
    if histogram is None:
        return ""
    tallest = max(histogram.counts)
    heights = (math.ceil(count / tallest * len(_BARS)) for count in histogram.counts)
    return "".join(_BARS[height - 1] if height else " " for height in heights)


def _described(rows: Sequence[Row], margin: int) -> Iterator[str]:
    for name, sentence in rows:
        if fits := width(printable(name)) <= margin:
            name = printable(name)
        else:
            yield from wrap(name)
        yield from wrap(sentence, pad(name if fits else "", margin + 2))


def _gaps(column: ColumnProfile) -> str:
    return f", {column.missing:,} missing" if column.missing else ""


def _categories(columns: Sequence[ColumnProfile], margin: int) -> Iterator[str]:
    if columns:
        yield "Categories"
        room = WIDTH - margin - 2
        yield from _described([(column.name, _levels(column, room)) for column in columns], margin)


def _levels(column: ColumnProfile, room: int) -> str:
    """The commonest levels that fit on a line, and at least one."""
    if column.distinct is None:
        return f"over {MOST_LEVELS:,} levels{_gaps(column)}"
    text = f"{counted(column.distinct, 'level')}{_gaps(column)}"
    for shown, level in enumerate(column.levels):
        more = f"{', ' if shown else ': '}{shorten(printable(level.name), 24)} ({level.count:,})"
        ellipsis = ", …" if shown + 1 < column.distinct else ""
        if shown == _LEVELS_SHOWN or (shown and width(text + more + ellipsis) > room):
            return text + ", …"
        text += more
    return text


def _dates(columns: Sequence[ColumnProfile], margin: int) -> Iterator[str]:
    if columns:
        yield "Dates"
        spans = (f"{c.first} to {c.last}" if c.first else "no dates" for c in columns)
        rows = [
            (column.name, f"{span.replace('T', ' ')}{_gaps(column)}  {_bars(column.sketch)}")
            for column, span in zip(columns, spans, strict=True)
        ]
        yield from _described(rows, margin)


def _correlations(found: Correlations, numbers: int, margin: int) -> Iterator[str]:
    count = len(found.columns)
    if 1 < count <= _LARGEST_MATRIX:
        yield "Correlations (Pearson)"
        rows = [("", _cells([f"({index})" for index in range(1, count)], 5))]
        for index, (name, row) in enumerate(zip(found.columns, found.matrix, strict=True)):
            figures = ["-" if r is None else f"{r:z.2f}" for r in row[:index]]
            rows.append((f"({index + 1}) {name}", _cells(figures, 5)))
        yield from _table(rows, margin + 4)
    elif found.strongest:
        among = f" among the first {count:,} numbers" if count < numbers else ""
        yield f"Strongest correlations{among} (Pearson; --json has the matrix)"
        for pair in found.strongest:
            yield from wrap(f"{pair.first} and {pair.second}", f"{pair.r:z6.2f}  ")


def _advice(every: Sequence[Advice]) -> Iterator[str]:
    for topic, group in groupby(every, lambda advice: advice.topic):
        general, *hints = group
        yield from wrap(general.text, pad(topic.capitalize(), 13))
        for hint in hints[:_HINTS_SHOWN]:
            yield from wrap(hint.text, " " * 13 + "- ")
        if len(hints) > _HINTS_SHOWN:
            yield " " * 13 + f"- and {len(hints) - _HINTS_SHOWN:,} more, in --json."
