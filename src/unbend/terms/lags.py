"""`lag` and `diff`, rewritten as terms in lagged columns, which `derived.py` adds to the table.

So diff(log(y)) is log(y) - log(`lag(y)`), and every later step still sees one row at a time.
"""

from dataclasses import replace
from itertools import islice

from unbend.errors import UnbendError
from unbend.terms.arguments import match_arguments
from unbend.terms.names import quote
from unbend.terms.syntax import COLUMN_KINDS, Syntax, bracketed, shorten

# These learn from all the rows, so they would differ between a column and its lag.
_LEARNING = frozenset(
    {"scale", "center", "standardize", "zscore", "minmax", "robust", "boxcox", "yeojohnson"}
    | {"poly", "ns", "bs", "cut", "mean", "sd", "std", "var", "median", "min", "max", "sum"}
    | {"quantile", "range", "IQR"}
)
_MOST_PARTS = 500  # Each difference doubles them.


def learning_calls(node: Syntax) -> list[Syntax]:
    return [part for part in node.walk() if part.function in _LEARNING]


def rewrite_lag(call: Syntax) -> Syntax:
    """It still prints as it was written."""
    text, is_lag = shorten(str(call)), call.function == "lag"
    given = match_arguments(call, ("x", "k", "n") if is_lag else ("x", "lag", "differences"), 1)
    x = given.pop("x")
    if learning := learning_calls(x):
        name = learning[0].value
        raise UnbendError(f"In {text}, put {name} outside, as in {name}({call.value}(x)).")
    kinds = {part.kind for part in x.walk()}
    if "dot" in kinds or kinds.isdisjoint(COLUMN_KINDS.values()):
        raise UnbendError(f"{text} needs a column.")
    if any(part.kind != "number" or part.value % 1 != 0 for part in given.values()):
        raise UnbendError(f"In {text}, give one whole number of rows back, as in lag(x, 2).")
    counts = {name: int(part.value) for name, part in given.items()}
    if is_lag:
        return replace(bracketed(_earlier(x, max(counts.values(), default=1))), written=str(call))
    for _ in range(counts.get("differences", 1)):
        if next(islice(x.walk(), _MOST_PARTS, None), None):
            raise UnbendError(f"{text} takes too many differences; take fewer.")
        sides = bracketed(x), bracketed(_earlier(x, counts.get("lag", 1)))
        x = bracketed(Syntax("chain", None, sides, ("-",)))
    return replace(x, written=str(call))


def _earlier(node: Syntax, steps: int) -> Syntax:
    if node.kind in COLUMN_KINDS.values() and steps:
        column, before = node.lag or (node.value, 0)
        total = before + steps
        name = f"lag({quote(column)}{f', {total}' if total > 1 else ''})"
        return replace(node, value=name, lag=(column, total), written=name)
    return replace(node, parts=tuple(_earlier(part, steps) for part in node.parts))
