"""Blocks as text for a terminal."""

from collections.abc import Iterable, Iterator, Sequence

from unbend.render.document import Block, Bullets, Facts, Flowing, Preformatted, Tabular, Text
from unbend.terminal import WIDTH, pad, printable, width, wrap


def as_text(*parts: Iterable[Block], trim: bool = False) -> str:
    """With an empty line between parts. Only `trim` takes off the spaces that end R's lines."""
    lines = (map(str.rstrip, lines_of(part)) if trim else lines_of(part) for part in parts)
    return "\n\n".join(filter(None, map("\n".join, lines)))


def lines_of(blocks: Iterable[Block]) -> Iterator[str]:
    for block in blocks:
        match block:
            case str():
                yield from wrap(block)
            case Text():
                yield from wrap(block.text, indent=block.indent)
            case Bullets(items, marker, indent):
                for item in items:
                    yield from wrap(item, marker, indent)
            case Facts():
                yield from _facts(block)
            case Preformatted(lines):
                yield from lines
            case Flowing(pieces):
                yield from _flowing(pieces)
            case Tabular():
                if block.title:
                    yield from wrap(block.title)
                yield from (block.layout or aligned)(block)


def _facts(facts: Facts) -> Iterator[str]:
    for topic, (first, *rest) in facts.topics.items():
        label = printable(topic)
        if width(label) + 2 > facts.margin:
            yield from wrap(topic)
            label = ""
        yield from wrap(first, pad(label, facts.margin))
        for sentence in rest:
            yield from wrap(sentence, " " * facts.margin + facts.marker)


def _flowing(pieces: Sequence[str]) -> list[str]:
    lines = wrap(pieces[0], indent=4)
    for piece in pieces[1:]:
        longer = f"{lines[-1]} {printable(piece)}"
        if width(longer) <= WIDTH:
            lines[-1] = longer
        else:
            lines += wrap(piece, " " * 4, 6)
    return lines


def aligned(table: Tabular) -> Iterable[str]:
    """As R prints a matrix: names and words to the left, and figures to the right."""
    columns: list[list[str]] = []
    for heading, cells in table.columns.items():
        texts = [*map(printable, [heading, *cells])]
        size = max(map(width, texts))
        justify = pad if heading in table.wordy or not columns else to_right
        columns.append([justify(text, size) for text in texts])
    return map(" ".join, zip(*columns, strict=True))


def to_right(text: str, cells: int) -> str:
    return " " * (cells - width(text)) + text
