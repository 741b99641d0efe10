"""Text for a terminal: widths as they are displayed, and users' text made harmless."""

from collections.abc import Iterable

from rich.cells import cell_len, chop_cells, set_cell_size

WIDTH = 80
# Control codes, line separators, and the marks that reverse the direction of what follows.
_UNSAFE = [*range(32), *range(127, 160), *range(0x2028, 0x202F), *range(0x2066, 0x206A)]
_ESCAPES = {code: ascii(chr(code))[1:-1] for code in _UNSAFE}


def printable(text: str) -> str:
    """`text` with control characters spelled out, so that a name cannot drive the terminal."""
    return text.translate(_ESCAPES)


def width(text: str) -> int:
    """In terminal cells: two for a Chinese character, none for a combining accent."""
    return len(text) if text.isascii() else cell_len(text)


def pad(text: str, cells: int) -> str:
    return text + " " * (cells - width(text))


def shorten(text: str, cells: int) -> str:
    return text if width(text) <= cells else set_cell_size(text, cells - 1).rstrip() + "…"


def wrap(text: str, first: str = "", indent: int | None = None) -> list[str]:
    """Printable lines that fit the screen. `first` starts the first; the others are indented."""
    return fill(text.split(" "), first, width(first) if indent is None else indent)


def fill(words: Iterable[str], first: str, indent: int) -> list[str]:
    """As `wrap`. A word is broken only if it is longer than a line."""
    room = WIDTH - indent
    pieces = [piece for word in words for piece in chop_cells(printable(word), room) or [""]]
    lines = [first + pieces[0]]
    for piece in pieces[1:]:
        if width(longer := f"{lines[-1]} {piece}") <= WIDTH:
            lines[-1] = longer
        else:
            lines.append(" " * indent + piece)
    return lines
