"""One error beside another, in words."""

from unbend.engine.losses import Ratio

_SAME = 0.0005


def percent(ratio: float) -> str:
    """How far a ratio is from 1."""
    gap = abs(100 * (ratio - 1))
    return f"{gap:.1f}%" if gap < 2 or 99 < gap < 100 else f"{gap:,.0f}%"


def change(ratio: float) -> str:
    """Completes "the error is ..."."""
    if abs(ratio - 1) < _SAME:
        return "the same"
    if ratio > 3:
        return f"{ratio:,.{int(ratio < 10)}f} times as high" if ratio < 1e6 else "far higher"
    return f"{percent(ratio)} {'higher' if ratio > 1 else 'lower'}"


def costs(without: Ratio | None, lead: str) -> str:
    """What the error would be without a choice; nothing, unless that is what speaks for it."""
    if without is None or without.ratio < 1 + _SAME:
        return ""
    return f" {lead} the error is {change(without.ratio)}{', within noise' * without.tie}."


def compared(found: Ratio, rival: str) -> str:
    """Completes "That is ...", with the 95% limits."""

    def side(ratio: float) -> str:
        return f"{percent(ratio)} {'worse' if ratio > 1 else 'better'}"

    if abs(found.ratio - 1) < _SAME:
        return f"the same as {rival}"
    if found.tie:
        limits = f" ({side(found.lower)} to {side(found.upper)})" * (found.upper < 100)
        return f"{'not clearly' if found.ratio < 1 else 'no'} better than {rival}{limits}"
    if found.upper > 100 or found.ratio < 0.001:
        return f"far {'worse' if found.ratio > 1 else 'better'} than {rival}"
    near, far = sorted((found.lower, found.upper), key=lambda ratio: abs(ratio - 1))
    return f"{side(found.ratio)} than {rival} ({percent(near)} to {percent(far)})"
