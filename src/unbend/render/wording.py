"""Numbers, dates and ratios of errors, as every sentence writes them."""

from collections.abc import Sequence

import numpy as np

from unbend.engine.losses import Ratio
from unbend.model.cadence import SECONDS

SAME = 0.0005  # A ratio this near to 1 is no change.
CALENDAR = {
    "month": (
        "January", "February", "March", "April", "May", "June", "July", "August", "September",
        "October", "November", "December",
    ),
    "weekday": ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"),
}  # fmt: skip


def joined(*sentences: str) -> str:
    """Those that are not empty."""
    return " ".join(filter(None, sentences))


def at_most(items: Sequence[str], most: int, more: str, slack: int = 0) -> list[str]:
    """The first `most`, then `more` with the rest's count at its {}; or all, within `slack`."""
    rest = len(items) - most
    return [*items[:most], more.format(f"{rest:,}")] if rest > slack else list(items)


def p_in_words(p: float) -> str:
    return "p < 0.0001" if p < 1e-4 else f"p = {p:.2g}"


def rounded(value: float, digits: int = 3) -> str:
    """To a few significant digits, with thousands marked, and no exponent at everyday sizes."""
    short = float(f"{value:.{digits}g}") + 0.0
    return f"{short:,.15g}" if 1e-4 <= abs(short) < 1e15 else f"{short:.{digits}g}"


def figure(value: float | None, digits: int = 4) -> str:
    """For a table's cell, which is empty where there is none."""
    return "" if value is None else rounded(value, digits)


def signed(value: float, digits: int = 3) -> str:
    return ("+" if value > 0 else "") + rounded(value, digits)


def number_text(value: float, dated: bool = False, digits: int = 7) -> str:
    """A value of a column. A number of four digits may be a year, so it gets no comma."""
    if dated:
        return date_text(value)
    text = rounded(value, digits)
    return text.replace(",", "") if abs(value) < 1e4 else text


def between(low: float, high: float) -> str:
    return " to ".join(number_text(end, digits=4) for end in (low, high)).replace("-", "−")


def date_text(days: float) -> str:
    written = str(np.datetime64(round(days * SECONDS), "s"))
    return written.replace("T", " ").removesuffix(" 00:00:00")


def percent(ratio: float) -> str:
    """How far a ratio is from 1."""
    gap = abs(100 * (ratio - 1))
    return f"{gap:.1f}%" if gap < 2 or 99 < gap < 100 else f"{gap:,.0f}%"


def change(ratio: float) -> str:
    """Completes "the error is ..."."""
    if abs(ratio - 1) < SAME:
        return "the same"
    if ratio > 3:
        return f"{ratio:,.{int(ratio < 10)}f} times as high" if ratio < 1e6 else "far higher"
    return f"{percent(ratio)} {'higher' if ratio > 1 else 'lower'}"


def costs(without: Ratio | None, lead: str) -> str:
    """What the error would be without a choice; nothing, unless that is what speaks for it."""
    if without is None or without.ratio < 1 + SAME:
        return ""
    noise = ", within noise" if without.tie else ""
    return f" {lead} the error is {change(without.ratio)}{noise}."


def compared(found: Ratio, rival: str) -> str:
    """Completes "That is ...", with the 95% limits."""

    def side(ratio: float) -> str:
        return f"{percent(ratio)} {'worse' if ratio > 1 else 'better'}"

    if abs(found.ratio - 1) < SAME:
        return f"the same as {rival}"
    if found.tie:
        limits = f" ({side(found.lower)} to {side(found.upper)})" if found.upper < 100 else ""
        return f"{'not clearly' if found.ratio < 1 else 'no'} better than {rival}{limits}"
    if found.upper > 100 or found.ratio < 0.001:
        return f"far {'worse' if found.ratio > 1 else 'better'} than {rival}"
    near, far = sorted((found.lower, found.upper), key=lambda ratio: abs(ratio - 1))
    return f"{side(found.ratio)} than {rival} ({percent(near)} to {percent(far)})"


def term_words(label: str) -> str:
    """Standing alone, I(1/x) is just 1/x."""
    return label[2:-1] if label.startswith("I(") and label.endswith(")") else label


def capitalized(text: str) -> str:
    """Unlike `str.capitalize`, it leaves the other letters as they are."""
    return text[:1].upper() + text[1:]
