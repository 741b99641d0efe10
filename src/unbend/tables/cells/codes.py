"""Whole numbers that are labels: as floats, 0117 would be 117, and long ones would be rounded."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from unbend.passes.blocks import Floats

EXACT_BELOW = 2**53
_TRIED = 200
_PADDED = r"^0[0-9]+$"


@dataclass(frozen=True)
class Spelling:
    """What a column's whole numbers would lose as floats."""

    long: int = 0  # How many would lose digits.
    tied: int = 0  # How many of those would equal another.
    padded: int = 0  # How many have leading zeros.
    widest: int = 0  # The most digits that one of those has.
    narrowest: float = np.inf  # The fewest digits that any number but 0 has.

    def merge(self, other: "Spelling") -> "Spelling":
        return Spelling(
            self.long + other.long,
            self.tied + other.tied,
            self.padded + other.padded,
            max(self.widest, other.widest),
            min(self.narrowest, other.narrowest),
        )


def survey_spelling(cells: pl.Series, values: Floats) -> Spelling:
    """`cells` are integers or text, and `values` the same as floats, with NaN for other text."""
    some = values[:: len(values) // _TRIED + 1]
    if (some > np.floor(some)).any():
        return Spelling()
    large = np.abs(values) >= EXACT_BELOW
    long = tied = 0
    if large.any() and any(map(_is_rounded, (texts := cells.filter(large)).cast(str)[:_TRIED])):
        long, distinct = len(texts), len(np.unique(values[large]))
        tied = long if distinct < texts.n_unique() else long - distinct
    if cells.dtype != pl.String:
        return Spelling(long, tied)
    digits = cells.filter(values > 0)
    widths = digits.str.len_bytes().to_numpy()
    padded = widths[digits.str.contains(_PADDED).to_numpy()]
    narrowest = int(widths.min()) if len(widths) else np.inf
    return Spelling(long, tied, len(padded), int(padded.max(initial=0)), narrowest)


def _is_rounded(text: str) -> bool:
    """One that ends in 000 was rounded before it came here, as a measure is."""
    whole = text.removeprefix("-").isdecimal() and len(text) < 300
    return whole and not text.endswith("000") and int(text) != int(float(text))
