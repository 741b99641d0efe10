"""The blocks that a result is worded in. `text` writes them for a terminal, and `html` for a page.

Every string is plain text, which the writers escape. A bare string is a paragraph.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

from unbend.render.charts.marks import Chart, Panel
from unbend.render.wording import joined
from unbend.tables.wording import counted

SHORT_TABLE = 16  # On a page, a longer table has its end folded away.
OPEN_PANELS = 9  # And so has a longer gallery.


class Text(NamedTuple):
    text: str
    kind: Literal["lead", "heading", "note", "warning"]


class Bullets(NamedTuple):
    items: Sequence[str]
    marker: str = "  "
    indent: int = 4


class Facts(NamedTuple):
    """Sentences under their topics."""

    topics: Mapping[str, Sequence[str]]


class Preformatted(NamedTuple):
    lines: Sequence[str]


class Flowing(NamedTuple):
    """Pieces between which a line may break, such as the terms of an equation."""

    pieces: Sequence[str]


class Tabular(NamedTuple):
    """The first column names the rows. The others are figures, unless `wordy` has their heading."""

    title: str
    columns: Mapping[str, Sequence[str]]
    wordy: Sequence[str] = ()
    as_r: bool = False  # In a terminal: spaced as R spaces it, however long its lines become.
    details: Sequence[str] = ()  # For each row, a remark that goes under it; it may be empty.

    @property
    def rows(self) -> list[tuple[str, ...]]:
        return list(zip(*self.columns.values(), strict=True))


# The other blocks are for a page alone.


class Tiles(NamedTuple):
    figures: Mapping[str, str]  # By their labels.


class Gallery(NamedTuple):
    charts: Sequence[Chart]


class Fold(NamedTuple):
    """Closed until the reader opens it. While it is closed, only its title is printed."""

    title: str
    blocks: Sequence["Block"]


Block = str | Text | Bullets | Facts | Preformatted | Flowing | Tabular | Tiles | Gallery | Fold
Blocks = list[Block]


class Section(NamedTuple):
    title: str
    idea: str  # In a sentence or two, for a newcomer.
    blocks: Sequence[Block]


def by_column(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> dict[str, Sequence[str]]:
    return dict(zip(headings, zip(*rows, strict=True), strict=True))


def charts_in(blocks: Iterable[Block]) -> Iterator[Chart]:
    for block in blocks:
        if isinstance(block, Gallery):
            yield from (chart for chart in block.charts if chart.panels)
        elif isinstance(block, Fold):
            yield from charts_in(block.blocks)


# Each of these gives no block if it has nothing to show.


def headed(title: str, blocks: Sequence[Block]) -> Blocks:
    return [Text(title, "heading"), *blocks] if blocks else []


def folded(title: str, blocks: Sequence[Block]) -> Blocks:
    return [Fold(title, blocks)] if blocks else []


def bullets(sentences: Iterable[str]) -> Blocks:
    items = list(sentences)
    return [Bullets(items)] if items else []


def notes(*sentences: str) -> Blocks:
    said = joined(*sentences)
    return [Text(said, "note")] if said else []


def gallery(*charts: Chart) -> Blocks:
    return [Gallery(charts)] if any(chart.panels for chart in charts) else []


def long_gallery(name: str, panels: Sequence[Panel], *others: Chart) -> Blocks:
    """The first of a chart's panels with the `others`; and the rest, folded away."""
    count = OPEN_PANELS - len(others)
    rest = folded(counted(len(panels) - count, "more chart"), gallery(Chart(name, panels[count:])))
    return gallery(Chart(name, panels[:count]), *others) + rest


def drawn_of(drawn: int, count: int, noun: str) -> str:
    """What a limit leaves out, if anything."""
    return f"Only the first {drawn} of {count:,} {noun} are drawn." if drawn < count else ""
