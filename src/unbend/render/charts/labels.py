"""Names that are too long for their place in a chart."""

import re

from unbend.terminal import printable, shorten, width

LEVEL = 16  # The characters on a line of a level's name, beside an axis.
LEVEL_LINES = 2
_PIECES = re.compile(r"[^ _/:\[-]*[ _/:\[-]?")  # A line may end after each.


def wrapped(text: str, cells: int, most: int) -> list[str]:
    """At most so many printable lines. Only what cannot fit them is cut."""
    text = printable(text)
    if width(text) <= cells:
        return [text]
    for pieces in _PIECES.findall(text), list(text):
        lines = _filled(pieces, cells)
        if len(lines) <= most and max(map(width, lines)) <= cells:
            return lines
    # A wide letter may leave a cell empty at the end of each line.
    return _filled(list(fitted(text, (cells - 1) * most + 1)), cells)


def _filled(pieces: list[str], cells: int) -> list[str]:
    lines = [""]
    for piece in pieces:
        if lines[-1] and width((lines[-1] + piece).rstrip()) > cells:
            lines.append("")
        lines[-1] += piece
    return [line.rstrip() for line in lines]


def fitted(text: str, cells: int) -> str:
    """Printable, and cut in the middle if too long: names often differ only at their ends."""
    text = printable(text)
    if width(text) <= cells:
        return text
    tail = shorten(text[::-1], cells * 2 // 5 + 1)[-2::-1]
    return shorten(text, cells - width(tail)) + tail
