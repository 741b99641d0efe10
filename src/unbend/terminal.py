"""Text for a terminal: widths as they are displayed, and users' text made harmless."""

import unicodedata

WIDTH = 80
# Control codes, line separators, and the marks that reverse the direction of what follows.
_UNSAFE = [*range(32), *range(127, 160), *range(0x2028, 0x202F), *range(0x2066, 0x206A)]
_ESCAPES = {code: ascii(chr(code))[1:-1] for code in _UNSAFE}


def printable(text: str) -> str:
    """`text` with control characters spelled out, so that a name cannot drive the terminal."""
    return text.translate(_ESCAPES)


def width(text: str) -> int:
    """In terminal cells: two for a Chinese character, none for a combining accent."""
    return len(text) if text.isascii() else sum(map(_cells, text))


def _cells(character: str) -> int:
    if unicodedata.category(character) in ("Mn", "Me", "Cf"):
        return 0
    return 2 if unicodedata.east_asian_width(character) in "WF" else 1


def pad(text: str, cells: int) -> str:
    return text + " " * (cells - width(text))


def shorten(text: str, cells: int) -> str:
    return text if width(text) <= cells else _split(text, cells - 1)[0] + "…"


def _split(text: str, cells: int) -> tuple[str, str]:
    if text.isascii():
        return text[:cells], text[cells:]
    used = 0
    for index, character in enumerate(text):
        used += _cells(character)
        if used > cells:
            return text[:index], text[index:]
    return text, ""


def wrap(text: str, first: str = "", indent: int | None = None) -> list[str]:
    """Printable lines that fit the screen. `first` starts the first; the others are indented."""
    margin = " " * (width(first) if indent is None else indent)
    lines, line, gap = [], first, ""
    for word in printable(text).split(" "):
        if gap and width(line) + 1 + width(word) > WIDTH:
            lines.append(line)
            line, gap = margin, ""
        line, rest = _split(line + gap + word, WIDTH)
        while rest:
            lines.append(line)
            line, rest = _split(margin + rest, WIDTH)
        gap = " "
    return [*lines, line]
