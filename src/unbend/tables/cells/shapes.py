"""Cells grouped by shape, so that a grammar runs once for "$9,999" and not once for each price."""

import re
from collections.abc import Iterable, Sequence
from typing import AnyStr

import numpy as np
import polars as pl
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from unbend.passes.blocks import Ints

SHORT = 2000  # Up to here, Python's own work on words is quicker than two calls to polars.
Characters = NDArray[np.unsignedinteger]  # One row of code points for each word of a shape.

_ZEROS = "０٠۰०"  # Full-width, Arabic, Persian and Devanagari.
_PLAIN = {chr(ord(zero) + digit): str(digit) for zero in _ZEROS for digit in range(10)} | dict(
    zip("−–‐－＋．，％（）／：’٫٬\xa0\u202f\u2009", "----+.,%()/:'.,   ", strict=True)
)
_NINES = bytes.maketrans(b"012345678", b"9" * 9)
_DIGIT = re.compile(r"\d")


def plain(text: str) -> str:
    """With digits and signs in their ASCII forms, and no digit left in a unit."""
    if not text.isascii():
        for sign, usual in _PLAIN.items():  # Many times quicker than `translate` on a long text.
            text = text.replace(sign, usual)
    return text.replace("m2", "m²").replace("m3", "m³") if "m" in text else text


def has_digit(text: str) -> bool:
    return _DIGIT.search(text) is not None


def number_words(words: Sequence[AnyStr]) -> tuple[Ints, list[AnyStr]]:
    """Each word's index among the distinct words, and those in order of appearance."""
    index = {word: code for code, word in enumerate(dict.fromkeys(words))}
    return np.fromiter(map(index.__getitem__, words), np.int64, len(words)), list(index)


def number_series(words: pl.Series) -> tuple[Ints, pl.Series]:
    """`number_words` for a Series with no nulls."""
    if len(words) <= SHORT:
        codes, distinct = number_words(words.to_list())
        return codes, pl.Series(distinct, dtype=pl.String)
    hashes = words.hash().to_numpy()
    if len(np.unique(hashes[:SHORT])) == SHORT and np.diff(np.sort(hashes)).all():
        return np.arange(len(words)), words
    rows = words.to_frame("word").with_row_index("row")
    firsts = rows.select(pl.first("row").over("word")).to_series().to_numpy()
    is_new = firsts == np.arange(len(firsts))
    return (np.cumsum(is_new) - 1)[firsts], words.filter(is_new)


class Shapes:
    """Words of one shape differ only in their digits. A leading zero tells 0,125 from 1,125."""

    def __init__(self, words: pl.Series) -> None:
        text = words.str.join("\n").item()
        if text.count("\n") >= len(words):
            text = words.str.replace_all("\n", " ", literal=True).str.join("\n").item()
        text = plain(text) + "\n"
        data = text.encode()
        self._characters: Characters = np.frombuffer(data, np.uint8)
        if not text.isascii():
            self._characters = np.frombuffer(text.encode("utf-32-le"), np.uint32)
        self._edges = np.append(0, np.flatnonzero(self._characters == ord("\n")) + 1)
        nines = pl.Series([data.translate(_NINES)[:-1].decode()])
        codes, outlines = number_series(nines.str.split("\n")[0])
        first_digits = np.array([outline.find("9") for outline in outlines.to_list()])
        zeros = self._characters[self._edges[:-1] + first_digits[codes]] == ord("0")
        sizes = np.bincount(keys := 2 * codes + zeros)
        # NumPy sorts narrow integers in linear time.
        self._order = np.argsort(keys.astype(np.min_scalar_type(len(sizes))), kind="stable")
        self._starts = np.append(0, np.cumsum(sizes[sizes > 0]))
        firsts = self._order[self._starts[:-1]]
        ends = zip(self._edges[firsts].tolist(), self._edges[firsts + 1].tolist(), strict=True)
        self.examples = [text[start : end - 1] for start, end in ends]
        self._gathered: dict[int, Characters] = {}

    def members(self, shape: int) -> Ints:
        return self._order[self._starts[shape] : self._starts[shape + 1]]

    def characters(self, shape: int) -> Characters:
        if shape not in self._gathered:
            windows = sliding_window_view(self._characters, len(self.examples[shape]))
            self._gathered[shape] = windows[self._edges[self.members(shape)]]
        return self._gathered[shape]


def whole_numbers(characters: Characters, span: tuple[int, int]) -> Ints:
    """The number that each word has at `span`; zero for an empty span."""
    return read_digits(characters, range(*span))


def read_digits(characters: Characters, places: Iterable[int]) -> Ints:
    numbers, zeros = np.zeros(len(characters), np.int64), 0
    for place in places:
        numbers *= 10
        numbers += characters[:, place]
        zeros = 10 * zeros + ord("0")
    numbers -= zeros
    return numbers
