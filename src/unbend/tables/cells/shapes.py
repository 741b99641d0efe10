"""Cells grouped by shape, so that a grammar runs once for "$9,999" and not once for each price."""

import re
from collections.abc import Sequence
from typing import AnyStr

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from unbend.passes.blocks import Ints

Characters = NDArray[np.uint32]  # One row of code points for each word of a shape.

_ZEROS = "０٠۰०"  # Full-width, Arabic, Persian and Devanagari.
_PLAIN = str.maketrans(
    {chr(ord(zero) + digit): str(digit) for zero in _ZEROS for digit in range(10)}
    | dict(zip("−–‐－＋．，％（）／：’٫٬\xa0\u202f\u2009", "----+.,%()/:'.,   ", strict=True))
)
_DIGIT = re.compile(r"\d")


def plain(text: str) -> str:
    """With digits and signs in their ASCII forms, and no digit left in a unit."""
    if not text.isascii():
        text = text.translate(_PLAIN)
    return text.replace("m2", "m²").replace("m3", "m³") if "m" in text else text


def has_digit(text: str) -> bool:
    return _DIGIT.search(text) is not None


def number_words(words: Sequence[AnyStr]) -> tuple[Ints, list[AnyStr]]:
    """Each word's index among the distinct words, and those in order of appearance."""
    index = {word: code for code, word in enumerate(dict.fromkeys(words))}
    return np.fromiter(map(index.__getitem__, words), np.int64, len(words)), list(index)


class Shapes:
    """Words of one shape differ only in their digits."""

    def __init__(self, words: Sequence[str]) -> None:
        text = "\n".join(words)
        if text.count("\n") >= len(words):
            text = "\n".join(word.replace("\n", " ") for word in words)
        text = plain(text) + "\n"
        self._characters = np.frombuffer(text.encode("utf-32-le"), np.uint32)
        self._edges = np.append(0, np.flatnonzero(self._characters == ord("\n")) + 1)
        self.codes, _ = number_words(_outlines(text))  # For each word, its shape.
        self._order = np.argsort(self.codes, kind="stable")
        self._starts = np.append(0, np.cumsum(np.bincount(self.codes)))
        firsts = self._order[self._starts[:-1]]
        ends = zip(self._edges[firsts].tolist(), self._edges[firsts + 1].tolist(), strict=True)
        self.examples = [text[start : end - 1] for start, end in ends]

    def members(self, shape: int) -> Ints:
        return self._order[self._starts[shape] : self._starts[shape + 1]]

    def characters(self, shape: int) -> Characters:
        windows = sliding_window_view(self._characters, len(self.examples[shape]))
        return windows[self._edges[self.members(shape)]]


def _outlines(text: str) -> list[bytes]:
    """Each line with nines for digits, but for a leading zero: that tells 0,125 from 1,125."""
    data = np.frombuffer(text.encode(), np.uint8).copy()
    is_digit = data - np.uint8(ord("0")) < 10
    runs = np.flatnonzero(is_digit & ~np.append(False, is_digit[:-1]))
    firsts = runs.searchsorted(np.append(0, np.flatnonzero(data == ord("\n"))))
    leading = runs[firsts[firsts < len(runs)]]
    leading = leading[data[leading] == ord("0")]
    np.putmask(data, is_digit, ord("9"))
    data[leading] = ord("0")
    return data[:-1].tobytes().split(b"\n")


def whole_numbers(characters: Characters, span: tuple[int, int]) -> Ints:
    """The number that each word has at `span`; zero for an empty span."""
    start, end = span
    return (characters[:, start:end].astype(np.int64) - 48) @ 10 ** np.arange(end - start)[::-1]
