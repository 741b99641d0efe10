"""What one check found, and the wording that the checks share."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import msgspec

Check = Literal[
    "curvature", "variance", "normality", "autocorrelation", "collinearity", "outliers", "influence"
]
SIGNIFICANT = 0.05
_MOST_LISTED = 5


class Finding(msgspec.Struct, frozen=True):
    check: Check
    flagged: bool
    sentence: str
    advice: str  # The next step; empty when there is nothing to do.
    statistic: float | None
    p_value: float | None = None
    rows: tuple[str, ...] = ()  # Where the rows in question are, as in "line 26".


class Setting(NamedTuple):
    """How the model came about, which decides what advice makes sense."""

    written: bool
    shrunk: bool
    robust: bool = False


def p_in_words(p: float) -> str:
    return "p < 0.0001" if p < 1e-4 else f"p = {p:.2g}"


def listed(items: Sequence[str], or_more: bool = False) -> str:
    if len(items) > _MOST_LISTED:
        rest = len(items) - _MOST_LISTED + 1
        items = [*items[: _MOST_LISTED - 1], f"{'at least ' * or_more}{rest:,} others"]
    return items[0] if len(items) == 1 else f"{', '.join(items[:-1])} and {items[-1]}"


def rounded(value: float, digits: int = 3) -> str:
    """To a few significant digits, with thousands marked, and no exponent at everyday sizes."""
    short = float(f"{value:.{digits}g}") + 0.0
    return f"{short:,.15g}" if 1e-4 <= abs(short) < 1e15 else f"{short:.{digits}g}"
