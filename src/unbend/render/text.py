"""Blocks as text for a terminal."""

import math
from collections.abc import Iterable, Iterator
from itertools import chain, zip_longest

from unbend.render.document import Block, Bullets, Facts, Flowing, Preformatted, Tabular, Text
from unbend.terminal import WIDTH, encodable, fill, pad, printable, width, wrap

_WIDEST_TOPIC = 26


def as_text(*parts: Iterable[Block]) -> str:
    """With an empty line between parts, and only characters that can be printed."""
    texts = ("\n".join(_lines(part)) for part in parts)
    return encodable("\n\n".join(filter(None, texts)))


def _lines(blocks: Iterable[Block]) -> Iterator[str]:
    for block in blocks:
        match block:
            case str(text) | Text(text):
                yield from wrap(text)
            case Bullets(items, marker, indent):
                for item in items:
                    yield from wrap(item, marker, indent)
            case Facts():
                yield from _facts(block)
            case Preformatted(lines):
                yield from lines
            case Flowing(pieces):
                words = (p.split(" ") if width(p) > WIDTH - 4 else [p] for p in pieces)
                yield from fill(chain(*words), "", 4)
            case Tabular():
                if block.title:
                    yield from wrap(block.title)
                yield from _table(block)


def _facts(facts: Facts) -> Iterator[str]:
    margin = _widest(facts.topics, _WIDEST_TOPIC) + 2
    for topic, (first, *rest) in facts.topics.items():
        *above, label = _margin(topic, margin - 2)
        yield from above
        yield from wrap(first, f"{label}  ")
        for sentence in rest:
            yield from wrap(sentence, " " * margin)


def _table(table: Tabular) -> Iterator[str]:
    """Names and words to the left, and figures to the right."""
    (corner, names), *others = table.columns.items()
    gap = " " if table.as_r else "  "
    columns = []
    for heading, cells in others:
        size = _widest([heading, *cells])
        justify = pad if heading in table.wordy else to_right
        columns.append([gap + justify(printable(text), size) for text in (heading, *cells)])
    rows = [*map("".join, zip(*columns, strict=True))]
    names = [corner, *names]
    left = _widest(names, math.inf if table.as_r else WIDTH - width(rows[0]))
    for name, row, detail in zip_longest(names, rows, ["", *table.details]):
        *above, label = _margin(name, left)
        yield from above
        yield label + row if table.as_r else (label + row).rstrip()
        if detail:
            yield from wrap(detail, "    ")


def _widest(texts: Iterable[str], room: float = math.inf) -> int:
    """Of those that fit the room."""
    sizes = (width(printable(text)) for text in texts)
    return max((size for size in sizes if size <= room), default=0)


def _margin(name: str, cells: int) -> list[str]:
    """The last line fills the margin. A name that is too long for it has lines of its own."""
    name = printable(name)
    return [pad(name, cells)] if width(name) <= cells else [*wrap(name), " " * cells]


def to_right(text: str, cells: int) -> str:
    return " " * (cells - width(text)) + text
