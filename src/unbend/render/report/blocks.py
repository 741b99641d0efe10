"""What a report is made of. Every string is text, and is escaped when the page is written."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from unbend.render.charts.marks import Chart
from unbend.render.findings import Finding

SHORT_TABLE, MOST_TABLE_ROWS = 16, 300  # Past the first, rows are folded; past the second, cut.


@dataclass(frozen=True)
class Text:
    text: str
    kind: Literal["plain", "lead", "heading", "note", "warning"] = "plain"


@dataclass(frozen=True)
class Bullets:
    items: Sequence[str]


@dataclass(frozen=True)
class Tile:
    label: str
    figure: str
    note: str


@dataclass(frozen=True)
class Tiles:
    tiles: Sequence[Tile]
    beside: Chart | None = None


@dataclass(frozen=True)
class Facts:
    """Sentences under their topics."""

    topics: dict[str, list[str]]


@dataclass(frozen=True)
class Preformatted:
    """Lines of aligned text; or, `flowing`, pieces between which a line may break."""

    pieces: Sequence[str]
    flowing: bool = False


@dataclass(frozen=True)
class Tabular:
    """The first cell of a row names it. The others are figures, unless `wordy` lists them."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    wordy: Sequence[int] = ()


@dataclass(frozen=True)
class Gallery:
    charts: Sequence[Chart]
    findings: Sequence[Finding] = ()  # Those that have no picture.


@dataclass(frozen=True)
class Fold:
    """Closed until the reader opens it. Paper cannot be clicked, so it opens there."""

    title: str
    blocks: Sequence["Block"]


@dataclass(frozen=True)
class Beside:
    """Two columns, where the screen is wide enough."""

    left: Sequence["Block"]
    right: Sequence["Block"]


Block = Text | Bullets | Tiles | Facts | Preformatted | Tabular | Gallery | Fold | Beside


@dataclass(frozen=True)
class Section:
    title: str
    idea: str  # In a sentence or two, for a newcomer.
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Report:
    title: str
    subtitle: str
    sections: Iterator[Section]  # Each is worked out when it is reached.


def charts_in(blocks: Iterable[Block]) -> Iterator[Chart]:
    for block in blocks:
        match block:
            case Gallery():
                yield from (chart for chart in block.charts if chart.panels)
            case Tiles(beside=Chart() as chart):
                yield chart
            case Fold():
                yield from charts_in(block.blocks)


def folded(title: str, blocks: Sequence[Block]) -> list[Block]:
    return [Fold(title, blocks)] if blocks else []


def bullets(sentences: Sequence[str], shown: int = 8) -> list[Block]:
    """A long list has its end folded away."""
    if len(sentences) < 2:
        return [Text(sentence) for sentence in sentences]
    if len(sentences) <= shown + 2:
        return [Bullets(sentences)]
    rest = list(sentences[shown:])
    if len(rest) > MOST_TABLE_ROWS:
        rest[MOST_TABLE_ROWS:] = [f"And {len(rest) - MOST_TABLE_ROWS:,} more, in --json."]
    return [Bullets(sentences[:shown]), Fold(f"{len(sentences) - shown:,} more", [Bullets(rest)])]
