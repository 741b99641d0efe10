"""A column's cells as tidy words. A long column stays in polars until it becomes levels."""

from collections.abc import Sequence
from itertools import compress

import numpy as np
import polars as pl

from unbend.passes.blocks import Ints, Labels, Mask
from unbend.tables.cells.markers import SPECIAL, TOTAL, ZEROS, is_marker
from unbend.tables.cells.shapes import SHORT, number_series, number_words
from unbend.tables.names import PADDING, tidy


def encode(cells: pl.Series) -> tuple[Ints, pl.Series]:
    """Each cell's index among the distinct tidied words. An empty cell is the word ""."""
    codes, words = number_series(cells.fill_null("") if cells.has_nulls() else cells)
    if (tidied := tidy_cells(words)).equals(words):
        return codes, words
    merged, words = number_series(tidied)
    return merged[codes], words


def tidy_cells(cells: pl.Series) -> pl.Series:
    if len(cells) <= SHORT:
        return pl.Series([tidy(cell or "") for cell in cells.to_list()], dtype=pl.String)
    cells = cells.fill_null("")
    if cells.str.len_chars().sum() == cells.str.len_bytes().sum():  # All is ASCII.
        return cells.str.strip_chars()
    return cells.str.normalize("NFC").str.replace_all("\xa0", " ").str.strip_chars(PADDING)


class SpecialWords:
    """The words that are no ordinary text: blanks, missing markers, zeros and totals."""

    def __init__(self, words: pl.Series, missing: Sequence[str]) -> None:
        plain = ~words.str.contains(r"\d(?:[^!]|$)").to_numpy()  # Only #DIV/0! has a digit.
        self.has_digits, self._among = not plain.all(), np.zeros(len(words), bool)
        if plain.any():
            self._among[plain] = words.filter(plain).str.contains(SPECIAL).to_numpy()
        if missing:
            self._among |= words.is_in(missing).to_numpy()
        places = np.flatnonzero(self._among)
        self._codes, self.names = number_words(words[places].to_list() if len(places) else [])
        self.markers = [name for name in self.names if is_marker(name) or name in missing]
        self.zeros = [name for name in self.names if name in ZEROS and name not in missing]
        self.totals = list(filter(TOTAL.fullmatch, self.names))

    def where(self, names: Sequence[str]) -> Mask:
        """Which of the words are one of `names`."""
        found = np.zeros(len(self._among), bool)
        found[self._among] = np.array([name in names for name in self.names], bool)[self._codes]
        return found

    def counts(self, of_word: Ints) -> dict[str, int]:
        sums = np.bincount(self._codes, of_word[self._among], len(self.names))
        return dict(zip(self.names, map(int, sums), strict=True))


def without_levels(codes: Ints, words: pl.Series, unwanted: Mask | None = None) -> Labels:
    """Labels in which the `unwanted` words are missing: by default, the empty one."""
    kept = (words != "").to_numpy() if unwanted is None else ~unwanted
    if kept.all():
        return Labels(codes, tuple(words.to_list()))
    levels = tuple(compress(words.to_list(), kept.tolist()))
    return Labels(np.where(kept, np.cumsum(kept) - 1, -1)[codes], levels)
