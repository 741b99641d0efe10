"""From the right side of a formula to its terms, in R's order."""

from collections.abc import Sequence

from unbend.errors import UnbendError
from unbend.terms.syntax import Syntax

MOST_COLUMNS = 10_000
_MOST_PRODUCTS = 300_000  # Before repeats are removed.
_TESTS = frozenset(["<", "<=", ">", ">=", "==", "!=", "&"])  # As in R, these need no I().

Members = frozenset[int]
Terms = dict[Members, None]  # A set that keeps its order.


class Expansion:
    """Variables are numbered as they first appear, after the response, which is number 0."""

    def __init__(self, response: Syntax, dot: Sequence[Syntax], right: Syntax) -> None:
        self.variables = [response]
        self.intercept = True
        self._number_of = {response.label: 0}
        self._dot = dot
        found = self._expand(right, adding=True)
        self.terms = sorted((tuple(sorted(members)) for members in found), key=len)

    def _expand(self, node: Syntax, adding: bool) -> Terms:
        """`adding` is false to the right of a minus, where 0 and 1 swap their meanings."""
        match node.kind, node.value:
            case _ if node.written:  # Such as diff(x), which only stands for x - lag(x).
                pass
            case ("group", _) | ("prefix", "+"):
                return self._expand(node.parts[0], adding)
            case "prefix", "-":
                self._expand(node.parts[0], not adding)
                return {}
            case "number", 0 | 1:
                self.intercept = bool(node.value) == adding
                return {}
            case "nothing", _:
                return {}
            case "dot", _:
                return dict.fromkeys(map(self._variable, self._dot))
            case "chain" | "prefix", _ if node.value == "!" or _TESTS.intersection(node.words):
                pass
            case "chain", _ if node.words[0] == "^":
                return _power(self._expand(node.parts[0], adding), node)
            case "chain", _:
                terms = self._expand(node.parts[0], adding)
                for word, part in zip(node.words, node.parts[1:], strict=True):
                    right = self._expand(part, adding != (word == "-"))
                    terms = _combine(terms, word, right, node)
                return terms
            case "number" | "text" | "constant" | "prefix", _:
                raise UnbendError(
                    f"{node.short} is not a term. Arithmetic goes inside I(), as in"
                    " I(2 * x); a column whose name is a number goes in `backticks`."
                )
        return {self._variable(node): None}

    def _variable(self, node: Syntax) -> Members:
        number = self._number_of.setdefault(node.label, len(self.variables))
        if number == len(self.variables):
            self.variables.append(node)
        return frozenset([number])


def too_many_columns(count: str) -> UnbendError:
    return UnbendError(
        f"The formula expands to {count} columns, and the limit is {MOST_COLUMNS:,}. Leave out"
        " some interactions, or a column with many levels."
    )


def _combine(left: Terms, word: str, right: Terms, node: Syntax) -> Terms:
    """May change `left`, so that a long sum takes linear time."""
    match word:
        case "+":
            left |= right
        case "-":
            for members in right:
                left.pop(members, None)
        case ":":
            return _products(left, right)
        case "*":
            return left | right | _products(left, right)
        case "/":
            left |= _products({frozenset().union(*left): None}, right)
        case "%in%":
            return _products(left, {frozenset().union(*right): None})
        case _:
            advice = "Such"
            if word in ("|", "||"):
                advice = "A random term is added by itself, as in y ~ x + (1 | group); other"
            raise UnbendError(
                f'"{word}" cannot join terms, in {node.short}. {advice} arithmetic goes inside I().'
            )
    return left


def _power(base: Terms, node: Syntax) -> Terms:
    exponent = node.parts[1]
    if exponent.kind != "number" or exponent.value < 1 or exponent.value % 1 != 0:
        raise UnbendError(
            f"In {node.short}, ^ crosses terms and needs a whole number from 1 up. For a"
            " power of a column, use I(), as in I(x^0.5)."
        )
    terms = base
    for _ in range(int(min(exponent.value, len(base) + 1)) - 1):
        terms = _products(base, terms)
    return terms


def _products(left: Terms, right: Terms) -> Terms:
    if len(left) * len(right) <= _MOST_PRODUCTS:
        terms = dict.fromkeys(a | b for a in left for b in right)
        if len(terms) <= MOST_COLUMNS:
            return terms
    raise too_many_columns("too many")
