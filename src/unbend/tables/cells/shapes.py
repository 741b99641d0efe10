"""Cells grouped by shape, so that a grammar runs once for "$9,999" and not once for each price."""

import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from unbend.passes.blocks import Ints

Characters = NDArray[np.uint32]  # One row of code points for each word of a shape.

_ZEROS = "０٠۰०"  # Full-width, Arabic, Persian and Devanagari.
_PLAIN = str.maketrans(
    {chr(ord(zero) + digit): str(digit) for zero in _ZEROS for digit in range(10)}
    | dict(zip("−–‐－＋．，％（）／：’٫٬\xa0\u202f\u2009", "----+.,%()/:'.,   ", strict=True))
)
_NINES = str.maketrans("012345678", "9" * 9)
_LEADING_ZERO = re.compile(r"(?m)^([^0-9\n]*+)0")  # It tells 0,125 from 1,125.
_DIGIT = re.compile(r"\d")


def plain(text: str) -> str:
    """With digits and signs in their ASCII forms, and no digit left in a unit."""
    if not text.isascii():
        text = text.translate(_PLAIN)
    return text.replace("m2", "m²").replace("m3", "m³")


def has_digit(text: str) -> bool:
    return _DIGIT.search(text) is not None


def number_words(words: Sequence[str]) -> tuple[Ints, list[str]]:
    """Each word's index among the distinct words, and those in order of appearance."""
    index = {word: code for code, word in enumerate(dict.fromkeys(words))}
    return np.fromiter(map(index.__getitem__, words), np.int64, len(words)), list(index)


class Shapes:
    """Words of one shape differ only in their digits."""

    def __init__(self, words: Sequence[str]) -> None:
        text = "\n".join(words)
        if text.count("\n") >= len(words):
            text = "\n".join(word.replace("\n", " ") for word in words)
        text = plain(text)
        self._words = text.split("\n")
        shapes = _LEADING_ZERO.sub("\\1\x01", text).translate(_NINES).split("\n")
        self.codes, _ = number_words(shapes)  # For each word, its shape.
        self._order = np.argsort(self.codes, kind="stable")
        self._starts = np.append(0, np.cumsum(np.bincount(self.codes)))
        self.examples = [self._words[i] for i in self._order[self._starts[:-1]].tolist()]

    def members(self, shape: int) -> Ints:
        return self._order[self._starts[shape] : self._starts[shape + 1]]

    def characters(self, shape: int) -> Characters:
        members = self.members(shape).tolist()
        text = "".join(map(self._words.__getitem__, members))
        return np.frombuffer(text.encode("utf-32-le"), np.uint32).reshape(len(members), -1)


def whole_numbers(characters: Characters, span: tuple[int, int]) -> Ints:
    """The number that each word has at `span`; zero for an empty span."""
    start, end = span
    return (characters[:, start:end].astype(np.int64) - 48) @ 10 ** np.arange(end - start)[::-1]
