"""Names, counts and lists, as every message and sentence writes them."""

from collections.abc import Sequence

_LONGEST = 60
_MOST_LISTED = 5


def quoted(text: str) -> str:
    """On one line, and cut short if it is long."""
    text = " ".join(text.splitlines())
    return f'"{text}"' if len(text) <= _LONGEST else f'"{text[: _LONGEST - 3]}..."'


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(items: Sequence[str], total: int | None = None, or_more: bool = False) -> str:
    """The first few of `total` items, as in "a, b and 7 more"."""
    shown = list(items[:_MOST_LISTED])
    if rest := (len(items) if total is None else total) - len(shown):
        shown.append(f"at least {rest:,} more" if or_more else f"{rest:,} more")
    return " and ".join(filter(None, [", ".join(shown[:-1]), shown[-1]]))
