"""Cells grouped by shape, so that a grammar runs once for "$9,999" and not once for each price."""

import re
from collections.abc import Iterable

import numpy as np
import polars as pl
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from unbend.passes.blocks import Ints
from unbend.tables.cells.words import number_words

LONGEST = 60  # No number or date has more characters.
Characters = NDArray[np.unsignedinteger]  # One row of code points for each word of a shape.

_ZEROS = "０٠۰०"  # Full-width, Arabic, Persian and Devanagari.
_PLAIN = {chr(ord(zero) + digit): str(digit) for zero in _ZEROS for digit in range(10)} | dict(
    zip("−–‐－＋．，％（）／：’٫٬\xa0\u202f\u2009", "----+.,%()/:'.,   ", strict=True)
)
_POWER = re.compile(r"m([23])(?![0-9s]|\.[0-9])")  # Not the seconds of 5m20s.
_AS_NINES = bytes.maketrans(b"0123456789", b"9999999999")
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
        # Words too long to be a number or a date go with the empty ones.
        words = words.set(words.str.len_chars() > LONGEST, "")
        text = plain(words.str.join("\n").item())
        if text.count("\n") >= len(words):
            text = plain(words.str.replace_all("\n", " ").str.join("\n").item())
        encoding, kind = ("ascii", "u1") if text.isascii() else ("utf-32-le", "<u4")
        self._characters: Characters = np.frombuffer(f"{text}\n".encode(encoding), kind)
        self._edges = np.append(0, np.flatnonzero(self._characters == ord("\n")) + 1)
        nines = text.encode().translate(_AS_NINES).decode()
        codes, outlines = number_words(pl.Series([nines]).str.split("\n")[0])
        first_digits = np.array([outline.find("9") for outline in outlines.to_list()])
        zeros = self._characters[self._edges[:-1] + first_digits[codes]] == ord("0")
        sizes = np.bincount(keys := 2 * codes + zeros)
        # NumPy sorts narrow integers in linear time.
        self._order = np.argsort(keys.astype(np.min_scalar_type(len(sizes))), kind="stable")
        self._starts = np.append(0, np.cumsum(sizes[sizes > 0]))
        firsts = self._order[self._starts[:-1]]
        ends = zip(self._edges[firsts].tolist(), self._edges[firsts + 1].tolist(), strict=True)
        self.examples = [text[start : end - 1] for start, end in ends]

    def members(self, shape: int) -> Ints:
        return self._order[self._starts[shape] : self._starts[shape + 1]]

    def characters(self, shape: int) -> Characters:
        windows = sliding_window_view(self._characters, len(self.examples[shape]))
        return windows[self._edges[self.members(shape)]]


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
