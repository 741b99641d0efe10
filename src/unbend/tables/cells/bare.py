"""Cells that are a numeral and nothing else. Polars casts these, however many there are."""

from collections import Counter

import numpy as np
import polars as pl

from unbend.passes.blocks import Floats, Mask

_AMBIGUOUS = r"^[-+]?[1-9][0-9]{0,2}[.,][0-9]{3}$"


class BareNumerals:
    """With `doubt_points`, either mark may be decimal. Otherwise a comma makes a cell not bare."""

    def __init__(self, cells: pl.Series, *, doubt_points: bool) -> None:
        spelled = cells.str.replace(",", ".", literal=True) if doubt_points else cells
        numbers = spelled.cast(pl.Float64, strict=False)
        none = numbers.null_count() == len(cells)
        self.as_decimals: Floats = np.full(len(cells), np.nan) if none else numbers.to_numpy()
        self.found: Mask = np.isfinite(self.as_decimals)
        self.marks = Counter[str]()  # As `Numeral.evidence` has them.
        self._ambiguous: dict[str, Mask] = {}
        self._proving: dict[str, Mask] = {}
        if none or not doubt_points:
            return
        commas = _mask(cells != spelled) & self.found
        points = _matching(cells, self.found & ~commas, r"\.")
        thousandths = 1000 * self.as_decimals
        suspects = (commas | points) & (np.abs(thousandths - np.rint(thousandths)) < 1e-6)
        ambiguous = _matching(cells, suspects & (np.abs(thousandths) >= 1000), _AMBIGUOUS)
        for mark, has in (".", points), (",", commas):
            self._proving[mark] = has & ~ambiguous
            self.marks[mark] = int(np.count_nonzero(self._proving[mark]))
            if count := int(np.count_nonzero(has & ambiguous)):
                self.marks[f"?{mark}"], self._ambiguous[mark] = count, has & ambiguous
            if self.marks[mark] and ambiguous.any():  # Only a few proofs need to be telling ones.
                few = self._proving[mark] & (self.marks[mark] <= len(cells) / 10)
                self.marks[f"!{mark}"] = int(_matching(cells, few, r"[.,][0-9]{3}$").sum())

    def with_mark(self, mark: str) -> Mask:
        """The cells that can have no other decimal mark than this."""
        return self._proving.get(mark, np.zeros(len(self.found), bool))

    @property
    def is_settled(self) -> bool:
        return not self._ambiguous

    def values(self, decimal: str) -> Floats:
        """A new array, with NaN or infinity for the other cells."""
        values = self.as_decimals.copy()
        for mark, grouped in self._ambiguous.items():
            if mark != decimal:
                values[grouped] = np.rint(1000 * values[grouped])
        return values


def _mask(truths: pl.Series) -> Mask:
    return truths.fill_null(False).to_numpy()


def _matching(cells: pl.Series, among: Mask, pattern: str) -> Mask:
    found = np.zeros(len(cells), bool)
    if among.any():
        found[among] = _mask(cells.filter(among).str.contains(pattern))
    return found
