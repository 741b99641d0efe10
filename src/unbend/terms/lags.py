"""`lag` and `diff`, rewritten as terms in lagged columns, which `derived.py` adds to the table.

So diff(log(y)) is log(y) - log(`lag(y)`), and every later step still sees one row at a time.
"""

from dataclasses import replace
from itertools import islice

from unbend.errors import UnbendError
from unbend.terms.arguments import match_arguments
from unbend.terms.functions import learns
from unbend.terms.names import quote
from unbend.terms.syntax import Syntax, bracketed

_MOST_PARTS = 500  # Each difference doubles them.


def rewrite_lag(call: Syntax) -> Syntax:
    """It still prints as it was written."""
    is_lag = call.function == "lag"
    given = match_arguments(call, ("x", "k", "n") if is_lag else ("x", "lag", "differences"), 1)
    x = given.pop("x")
    if inner := next(filter(learns, x.walk()), None):  # It would learn otherwise from the lag.
        name = inner.value
        raise UnbendError(f"In {call.short}, put {name} outside, as in {name}({call.value}(x)).")
    if not x.columns or any(part.kind == "dot" for part in x.walk()):
        raise UnbendError(f"{call.short} needs a column.")
    if any(part.kind != "number" or part.value % 1 != 0 for part in given.values()):
        raise UnbendError(f"In {call.short}, give one whole number of rows back, as in lag(x, 2).")
    counts = {name: int(part.value) for name, part in given.items()}
    if is_lag:
        return replace(bracketed(_earlier(x, max(counts.values(), default=1))), written=call.label)
    for _ in range(counts.get("differences", 1)):
        if next(islice(x.walk(), _MOST_PARTS, None), None):
            raise UnbendError(f"{call.short} takes too many differences; take fewer.")
        sides = bracketed(x), bracketed(_earlier(x, counts.get("lag", 1)))
        x = bracketed(Syntax("chain", None, sides, ("-",)))
    return replace(x, written=call.label)


def _earlier(node: Syntax, steps: int) -> Syntax:
    def lagged(part: Syntax) -> Syntax | None:
        if not part.bare or not steps:
            return None
        column, before = part.lag or (part.value, 0)
        total = before + steps
        name = f"lag({quote(column)}, {total})" if total > 1 else f"lag({quote(column)})"
        return replace(part, value=name, lag=(column, total), written=name)

    return node.substitute(lagged)
