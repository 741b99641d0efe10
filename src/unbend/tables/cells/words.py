"""A column's cells as tidy words. A long column stays in polars until it becomes levels."""

from collections.abc import Collection, Sequence

import numpy as np
import polars as pl

from unbend.passes.blocks import Ints, Labels, Mask
from unbend.tables.cells.markers import SPECIAL, is_marker
from unbend.tables.cells.survey import Findings, sight
from unbend.tables.names import PADDING, tidy

_SHORT = 2000  # Up to here, Python's own work on words is quicker than several calls to polars.


class Words:
    """`codes` has each cell's index among the `distinct` words. An empty cell is the word ""."""

    def __init__(self, cells: pl.Series, missing: Sequence[str] = ()) -> None:
        self.codes, self.distinct = number_words(cells.fill_null(""))
        if not (tidied := _tidied(self.distinct)).equals(self.distinct):
            merged, self.distinct = number_words(tidied)
            self.codes = merged[self.codes]
        special = self.distinct.str.contains(SPECIAL)
        if missing:
            special |= self.distinct.is_in(missing)
        # The words that are no ordinary text: the blank, missing markers, zeros and totals.
        self.special = {self.distinct[at]: at for at in np.flatnonzero(special.to_numpy()).tolist()}
        self.markers = [word for word in self.special if is_marker(word) or word in missing]

    def among(self, special: Collection[str]) -> Mask:
        """Which of the distinct words are one of these."""
        found = np.zeros(len(self.distinct), bool)
        found[[at for word, at in self.special.items() if word in special]] = True
        return found

    def text(self, row: int) -> str:
        return self.distinct[int(self.codes[row])]

    def labels(self, markers: Sequence[str] = ()) -> tuple[Labels, Findings]:
        """Blanks and `markers` are missing."""
        kept = ~self.among(["", *markers])
        codes = np.where(kept, np.cumsum(kept) - 1, -1)[self.codes]
        labels = Labels(codes, tuple(self.distinct.filter(kept).to_list()))
        return labels, sight("marker", self.among(markers)[self.codes], self.text, markers)


def number_words(words: pl.Series) -> tuple[Ints, pl.Series]:
    """Each word's index among the distinct words, and those in order of appearance."""
    if len(words) <= _SHORT:
        code_of: dict[str, int] = {}
        codes = [code_of.setdefault(word, len(code_of)) for word in words.to_list()]
        return np.array(codes, np.int64), pl.Series(list(code_of), dtype=pl.String)
    hashes = (some.hash().to_numpy() for some in (words[:_SHORT], words))
    if all(np.diff(np.sort(some)).all() for some in hashes):  # The quickest test for no repeats.
        return np.arange(len(words)), words
    rows = words.to_frame("word").with_row_index("row")
    firsts = rows.select(pl.first("row").over("word")).to_series().to_numpy()
    is_new = firsts == np.arange(len(firsts))
    return (np.cumsum(is_new) - 1)[firsts], words.filter(is_new)


def _tidied(words: pl.Series) -> pl.Series:
    if len(words) <= _SHORT:
        return pl.Series(map(tidy, words.to_list()), dtype=pl.String)
    if words.str.len_chars().sum() == words.str.len_bytes().sum():  # All is ASCII.
        return words.str.strip_chars()
    return words.str.normalize("NFC").str.replace_all("\xa0", " ").str.strip_chars(PADDING)
