"""Text for a terminal: widths as they are displayed, and users' text made harmless."""

import os
import re
import shlex
import sys
from collections.abc import Iterable

from rich.cells import cell_len, chop_cells, set_cell_size

WIDTH = 80
# Control codes, line separators, and the marks that reverse the direction of what follows.
_UNSAFE = [*range(32), *range(127, 160), *range(0x2028, 0x202F), *range(0x2066, 0x206A)]
_ESCAPES = {code: ascii(chr(code))[1:-1] for code in _UNSAFE}
_SPELLED = {"−": "-", "…": "...", "±": "+/-", "×": "x", "²": "^2", "λ": "lambda", "≤": "<="}
_SPELLED |= {"≥": ">=", "·": "_"} | dict(zip("▁▂▃▄▅▆▇█", ".:-=+*#@", strict=True))
# What a POSIX shell changes even between double quotes. cmd.exe knows no other quotes.
_EXPANDED = re.compile(r"`|\$(?![ /)]|$)|!(?![= ])|\\[\\$\n]")


def printable(text: str) -> str:
    """`text` with control characters spelled out, so that a name cannot drive the terminal."""
    return text.translate(_ESCAPES)


def _can_print(text: str) -> bool:
    """On Windows, output that goes to a file or a pipe has only the letters of a code page."""
    try:
        text.encode(getattr(sys.stdout, "encoding", None) or "utf-8")
    except UnicodeEncodeError:
        return False
    return True


def encodable(text: str) -> str:
    """With each character that standard output lacks spelled in ASCII."""
    if _can_print(text):
        return text
    lacking = (character for character in set(text) if not _can_print(character))
    return text.translate({ord(c): _SPELLED.get(c, ascii(c)[1:-1]) for c in lacking})


def command_line(words: Iterable[str]) -> str:
    """Quoted so that both cmd.exe and a POSIX shell give back these words, if any spelling does."""
    return " ".join(map(_quoted_word, words))


def _quoted_word(word: str) -> str:
    if re.fullmatch(r"[\w@%+=:,./-]+", word):
        return word
    # Both double the backslashes before a quote, and escape a quote with one more.
    escaped = re.sub(r'(\\*)("|$)', r"\1\1\2", word)
    # cmd.exe takes even an escaped quote for the end of the quoting.
    exposed = re.search(r"[&|<>^]", "".join(word.split('"')[1::2]))
    if os.name == "nt":
        return '"{}"'.format(escaped.replace('"', '""' if exposed else '\\"'))
    if _EXPANDED.search(word) or word.count('"') % 2:
        return shlex.quote(word)
    return '"{}"'.format(escaped.replace('"', '\\"'))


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
