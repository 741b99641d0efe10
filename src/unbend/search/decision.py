"""A decision, and the wording that its reasons share."""

from typing import Literal

import msgspec

from unbend.inference.paired import Ratio

Topic = Literal["clean", "scale", "transform", "target", "regularize"]


class Decision(msgspec.Struct, frozen=True):
    topic: Topic
    column: str | None
    choice: str
    term: str | None
    reason: str
    stability: float | None = None  # The share of outer folds whose search chose the same.


def percent(ratio: float) -> str:
    """How far a ratio is from 1."""
    gap = abs(100 * (ratio - 1))
    return f"{gap:.1f}%" if gap < 2 else f"{gap:,.0f}%"


def higher(found: Ratio) -> str:
    """Completes "the error is ...", and says so when the difference is within noise."""
    if abs(found.ratio - 1) < 0.0005:
        return "the same"
    if found.ratio > 10:
        return f"{found.ratio:,.0f} times as high" if found.ratio < 1e6 else "far higher"
    words = f"{percent(found.ratio)} {'higher' if found.ratio > 1 else 'lower'}"
    return f"{words} (within noise)" if found.tie else words
