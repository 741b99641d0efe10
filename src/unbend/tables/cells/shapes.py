"""Cells grouped by shape, so that a grammar runs once for "$9,999" and not once for each price."""

import re
from collections.abc import Iterable

import numpy as np
import polars as pl
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from unbend.passes.blocks import Ints

LONGEST = 60  # No number or date has more characters.
Characters = NDArray[np.unsignedinteger]  # One row of code points for each word of a shape.

_ZEROS = "０٠۰०"  # Full-width, Arabic, Persian and Devanagari.
_PLAIN = {chr(ord(zero) + digit): str(digit) for zero in _ZEROS for digit in range(10)} | dict(
    zip("−–‐－＋．，％（）／：’٫٬\xa0\u202f\u2009", "----+.,%()/:'.,   ", strict=True)
)
_POWER = re.compile(r"m([23])(?![0-9s]|\.[0-9])")  # Not the seconds of 5m20s.
_DIGIT = re.compile(r"\d")


def plain(text: str) -> str:
    """With digits and signs in their ASCII forms, and no digit left in a unit."""
    if not text.isascii():
        for sign, usual in _PLAIN.items():  # Many times quicker than `translate` on a long text.
            text = text.replace(sign, usual)
    return _POWER.sub(lambda found: f"m{'²³'[found[1] == '3']}", text) if "m" in text else text


def has_digit(text: str) -> bool:
    return _DIGIT.search(text) is not None


class Shapes:
    """Words of one shape differ only in their digits. A leading zero tells 0,125 from 1,125."""

    def __init__(self, words: pl.Series) -> None:
        text = self._join(words)
        if len(self._edges) > len(words) + 1:
            text = self._join(words.str.replace_all("\n", " ", literal=True))
        codes, first_digits = _number_outlines(self._characters, self._edges)
        zeros = self._characters[self._edges[:-1] + first_digits[codes]] == ord("0")
        sizes = np.bincount(keys := 2 * codes + zeros)
        # NumPy sorts narrow integers in linear time.
        self._order = np.argsort(keys.astype(np.min_scalar_type(len(sizes))), kind="stable")
        self._starts = np.append(0, np.cumsum(sizes[sizes > 0]))
        firsts = self._order[self._starts[:-1]]
        ends = zip(self._edges[firsts].tolist(), self._edges[firsts + 1].tolist(), strict=True)
        self.examples = [text[start : end - 1] for start, end in ends]

    def _join(self, words: pl.Series) -> str:
        text: str = plain(words.str.join("\n").item()).replace("\0", "?") + "\n"
        encoding, kind = ("ascii", "u1") if text.isascii() else ("utf-32-le", "<u4")
        self._characters: Characters = np.frombuffer(text.encode(encoding), kind)
        self._edges = np.append(0, np.flatnonzero(self._characters == ord("\n")) + 1)
        return text

    def members(self, shape: int) -> Ints:
        return self._order[self._starts[shape] : self._starts[shape + 1]]

    def characters(self, shape: int) -> Characters:
        windows = sliding_window_view(self._characters, len(self.examples[shape]))
        return windows[self._edges[self.members(shape)]]


def _number_outlines(characters: Characters, edges: Ints) -> tuple[Ints, Ints]:
    """A code for each word's outline, and where each outline has its first digit.

    Code 0 is for the empty words, and for those too long to be a number or a date.
    """
    outlines = characters * (characters - np.uint8(ord("0")) > 9)
    lengths = np.minimum(np.diff(edges) - 1, LONGEST + 1)
    codes = np.zeros(len(lengths), np.int64)
    first_digits = [0]
    for length in (np.flatnonzero(np.bincount(lengths)[1 : LONGEST + 1]) + 1).tolist():
        members = np.flatnonzero(lengths == length)
        own = sliding_window_view(outlines, length)[edges[members]]
        keys = own.view(f"S{own[0].nbytes}").ravel()
        # Words of one length mostly have one outline, and only the others need Python.
        others = np.flatnonzero(keys != keys[0])
        rest = keys[others].tolist()
        code_of = {key: code for code, key in enumerate(dict.fromkeys(rest), 1)}
        found = np.fromiter(map(code_of.get, rest), np.int64)
        codes[members] = len(first_digits)
        codes[members[others]] += found
        firsts = np.append(0, others[np.unique(found, return_index=True)[1]])
        first_digits += (own[firsts] == 0).argmax(axis=1).tolist()
    return codes, np.array(first_digits)


def read_digits(characters: Characters, places: Iterable[int]) -> Ints:
    """The whole number that each word has at these places; zero for none."""
    numbers = np.zeros(len(characters), np.int64)
    zeros = 0
    for place in places:
        numbers *= 10
        numbers += characters[:, place]
        zeros = 10 * zeros + ord("0")
    numbers -= zeros
    return numbers
