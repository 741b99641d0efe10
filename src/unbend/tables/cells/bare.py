"""Bare numbers: stored as such, or a numeral and nothing else, which polars casts at once."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import polars as pl

from unbend.passes.blocks import Floats, Mask
from unbend.tables.cells.survey import Survey, min_max

EXACT_BELOW = 2**53
_TRIED = 200
_AMBIGUOUS = r"^[-+]?[1-9][0-9]{0,2}[.,][0-9]{3}$"


class BareNumerals:
    """With `doubt_points`, either mark may be decimal. Otherwise a comma makes a cell not bare."""

    def __init__(self, cells: pl.Series, doubt_points: bool) -> None:
        spelled = cells.str.replace(",", ".", literal=True) if doubt_points else cells
        self.as_decimals: Floats = spelled.cast(pl.Float64, strict=False).to_numpy()
        self.found: Mask = np.isfinite(self.as_decimals)
        self.marks = Counter[str]()  # As `Survey.marks`.
        self.ambiguous: dict[str, Mask] = {}  # By mark, the cells such as 1,234.
        self.proving: dict[str, Mask] = {}  # By mark, the cells in which it can only be decimal.
        if not (doubt_points and self.found.any()):
            return
        commas = cells.ne_missing(spelled).to_numpy() & self.found
        points = _matching(cells, self.found & ~commas, r"\.")
        thousandths = np.abs(1000 * self.as_decimals)
        suspects = (np.abs(thousandths - np.rint(thousandths)) < 1e-6) & (thousandths >= 1000)
        ambiguous = _matching(cells, suspects & (commas | points), _AMBIGUOUS)
        for mark, has_mark in (".", points), (",", commas):
            self.ambiguous[mark] = has_mark & ambiguous
            self.proving[mark] = has_mark & ~ambiguous
            self.marks[f"?{mark}"] = int(self.ambiguous[mark].sum())
            self.marks[mark] = int(self.proving[mark].sum())
            # Proofs need to be telling ones only where they are few.
            if ambiguous.any() and self.marks[mark] <= len(cells) / 10:
                telling = _matching(cells, self.proving[mark], r"[.,][0-9]{3}$")
                self.marks[f"!{mark}"] = int(telling.sum())

    def values(self, decimal: str) -> Floats:
        """A new array, with NaN or infinity for the other cells."""
        values = self.as_decimals.copy()
        for mark, grouped in self.ambiguous.items():
            if mark != decimal:
                values[grouped] = np.rint(1000 * values[grouped])
        return values


def _matching(cells: pl.Series, among: Mask, pattern: str) -> Mask:
    found = among.copy()
    found[among] = cells.filter(among).str.contains(pattern).to_numpy()
    return found


def sample_numbers(values: Floats) -> set[float]:
    return {value for value in values[:: len(values) // 50 + 1].tolist() if value == value}


def survey_digits(survey: Survey, cells: pl.Series, values: Floats) -> None:
    """Note what whole numbers lose as floats. `values` are `cells`, with NaN for other text."""
    some = values[:: len(values) // _TRIED + 1]
    if (some > np.floor(some)).any():
        return
    if (large := np.abs(values) >= EXACT_BELOW).any():
        long = cells.filter(large)
        if any(map(_is_rounded, long[:_TRIED].cast(str))):
            distinct = len(np.unique(values[large]))
            survey.long = len(long)
            survey.tied = len(long) if distinct < long.n_unique() else len(long) - distinct
    if cells.dtype == pl.String:
        digits = cells.filter(values > 0)
        widths = digits.str.len_bytes().to_numpy()
        padded = widths[digits.str.contains(r"^0[0-9]+$").to_numpy()]
        survey.codes = int(cells.str.contains(r"^[0-9]+$").sum())
        survey.widths = min_max(widths, len(widths))
        survey.padded = min_max(padded, len(padded))


def _is_rounded(text: str) -> bool:
    """One that ends in 000 was rounded before it came here, as a measure is."""
    whole = text.removeprefix("-").isdecimal() and len(text) < 300
    return whole and not text.endswith("000") and int(text) != int(float(text))


def declared_missing(
    values: Floats, codes: Sequence[str], single: bool = False
) -> tuple[Mask, list[str]]:
    """Where a number equals a declared code, however either is written; and the codes found.

    A fraction may have been through single precision, and any code may if `single`.
    """
    marked: Any = False
    found = []
    for code in codes:
        with suppress(ValueError):  # It is a word.
            number = float(code.replace(",", "."))
            rounded = float(np.float32(number)) if single or number % 1 else number
            if (same := np.isin(values, [number, rounded])).any():
                marked = marked | same
                found.append(code)
    return marked, found
