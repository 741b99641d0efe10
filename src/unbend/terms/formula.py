"""A formula, read against a table: its response, variables and terms. Nothing is learned yet."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import NamedTuple

from unbend.errors import UnbendError
from unbend.tables.table import Table
from unbend.terms.arguments import match_arguments
from unbend.terms.bars import INSTRUMENTED, RandomSyntax, split_at_bars, unique_groupings
from unbend.terms.expansion import Expansion
from unbend.terms.functions import learns
from unbend.terms.learning import distinct
from unbend.terms.names import quote
from unbend.terms.syntax import COLUMN_KINDS, CONSTANTS, Syntax, bracketed, parse, shorten

_DEFINITION = re.compile(r"\s*(`[^`]+`|[^=`]*[^=`<>!\s])\s*=(?!=)(.*)", re.S)
_MOST_PARTS = 500  # Of a differenced term; each difference doubles them.


class RandomTerm(NamedTuple):
    grouping: tuple[str, ...]  # Its crossed columns.
    loadings: "Formula"  # The intercept and slopes that vary by level, and may be correlated.


@dataclass(frozen=True)
class Formula:
    text: str  # As R prints it.
    response: Syntax
    variables: tuple[Syntax, ...]
    terms: tuple[tuple[int, ...], ...]  # Indices into `variables`.
    intercept: bool
    offsets: tuple[Syntax, ...]
    named: tuple[str, ...]  # The predictors' columns that are written out, not reached by `.`.
    removed: tuple[str, ...]  # Columns only in terms taken away. R needs them complete too.
    absorbed: tuple[tuple[str, ...], ...] = ()  # After the bar: each effect's crossed columns.
    trials: Syntax | None = None  # With cbind(s, f): s + f, and the response is s / (s + f).
    said_levels: bool = False  # An absorbed effect is written as only levels can be: factor(a).
    random: tuple[RandomTerm, ...] = ()
    exogenous: "Formula | None" = None  # With instruments: those, and the terms that need none.

    @property
    def sides(self) -> tuple["Formula", ...]:
        """The lists of terms that get no coefficients of their own."""
        return (self.exogenous,) if self.exogenous else tuple(t.loadings for t in self.random)

    @property
    def groupings(self) -> tuple[tuple[str, ...], ...]:
        """Those that are absorbed or random."""
        return unique_groupings([*self.absorbed, *(term.grouping for term in self.random)])

    @property
    def labels(self) -> set[frozenset[str]]:
        """Of each term's variables."""
        return {frozenset(self.variables[i].label for i in term) for term in self.terms}

    @property
    def columns(self) -> tuple[str, ...]:
        """Every column that the formula involves, the response's first."""
        parts = self.response, *self.variables, *self.offsets
        sides = (side.columns for side in self.sides)
        return distinct([*(part.columns for part in parts), self.removed, *self.groupings, *sides])

    @property
    def censored(self) -> bool:
        return self.response.function == "Surv"

    def select(self, terms: Iterable[int]) -> "Formula":
        """With only these of `terms`, and the variables that they use. `text` is unchanged."""
        kept = [self.terms[k] for k in terms]
        place = {i: new for new, i in enumerate(sorted({i for term in kept for i in term}))}
        return replace(
            self,
            variables=tuple(self.variables[i] for i in place),
            terms=tuple(tuple(place[i] for i in term) for term in kept),
        )


def parse_formula(text: str, table: Table, exclude: Collection[str] = ()) -> Formula:
    """`.` stands for every column but the response's and those in `exclude`."""
    if not isinstance(text, str) or "~" not in text or text.lstrip().startswith("~"):
        raise UnbendError(
            f'"{shorten(str(text))}" is not a formula. Write the response, then ~, then the'
            ' terms, as in "y ~ x + log(z)".'
        )
    syntax = _read(text, table)
    if syntax.words[:1] != ("~",):
        raise UnbendError(f'"{shorten(text)}" needs a ~ between the response and the terms.')
    return _formula(syntax, table, exclude)


def parse_target(text: str, table: Table, exclude: Collection[str] = ()) -> Formula:
    """A formula, or a column to predict from all the others."""
    if "~" in text and text not in table.columns:
        return parse_formula(text, table, exclude)
    sides = column_syntax(table.resolve(text), table), Syntax("dot", ".")
    return _formula(Syntax("chain", None, sides, ("~",)), table, exclude)


def parse_term(text: str, table: Table) -> Syntax:
    """One variable, in which `+` and the like are arithmetic."""
    syntax = _read(text, table)
    if syntax.words[:1] == ("~",):
        raise UnbendError(f'"{shorten(text)}" is a formula; leave out the ~ and what precedes it.')
    return syntax


def parse_assignments(text: str, table: Table) -> list[tuple[Syntax, Syntax]]:
    """Read "COL = TERM, COL = TERM" as each column with its term."""
    if not isinstance(text, str) or not _DEFINITION.fullmatch(text):
        raise UnbendError(f'"{shorten(str(text))}" should be COL = TERM, as in "tv = tv * 1.1".')
    parts = _read(text, table, "assignments").parts
    for column in parts[::2]:
        if not column.bare:
            raise UnbendError(f"{column.short} is no column of {table.name}; assign to one.")
    return list(zip(parts[::2], parts[1::2], strict=True))


def lags_in(text: str, table: Table) -> dict[str, tuple[str, int]]:
    """The name of each lagged column that the text calls for, its original, and the rows back."""
    return {node.value: node.lag for node in _resolved(text, table).walk() if node.lag}


def parse_definition(text: str, table: Table) -> tuple[str, Syntax]:
    """Read "NAME = TERM". With no name, the term names itself."""
    found = _DEFINITION.fullmatch(text)
    if found and (found[1][0] == "`" or found[1].count("(") == found[1].count(")")):
        return found[1].strip("`"), parse_term(found[2].strip(), table)
    term = parse_term(text, table)
    return term.label, term


def _formula(syntax: Syntax, table: Table, exclude: Collection[str]) -> Formula:
    response, trials = _proportion(syntax.parts[0])
    if inner := [n for n in syntax.walk() if n.function == "Surv" and n is not response]:
        raise UnbendError(f"{inner[0].short} can only be the whole response, on the left of the ~.")
    bars = split_at_bars(syntax)
    if both := [name for name in bars.columns if name in response.columns]:
        raise UnbendError(f'"{both[0]}" is in the response, so it cannot follow the bar.')
    skipped = {*response.columns, *exclude, *bars.columns}
    own = (name for name, reading in table.columns.items() if reading.origin is None)
    dot = [column_syntax(name, table) for name in own if name not in skipped]
    expand = partial(_expanded, response, dot)
    formula = expand(bars.terms)
    if bars.endogenous and bars.instruments:
        formula = _instrumented(formula, expand, bars.terms, bars.endogenous, bars.instruments)
    random = (each for term in bars.random for each in _random_terms(term, expand(term.loadings)))
    return replace(
        formula,
        text=syntax.label,
        absorbed=bars.absorbed,
        said_levels=bars.said_levels,
        trials=trials,
        random=tuple(random),
    )


def _expanded(response: Syntax, dot: Sequence[Syntax], *sides: Syntax) -> Formula:
    """Of the sum of these `sides`, which have no bars."""
    right = Syntax("chain", None, sides, ("+",) * (len(sides) - 1)) if sides[1:] else sides[0]
    expansion = Expansion(response, dot, right)
    variables = tuple(expansion.variables)
    offsets = {i: each for i, each in enumerate(variables) if each.function == "offset"}
    terms = tuple(t for t in expansion.terms if t != (0,) and offsets.keys().isdisjoint(t))
    used = set(distinct(variables[i].columns for i in {0, *offsets}.union(*terms)))
    formula = Formula(
        text=right.label,
        response=response,
        variables=variables,
        terms=terms,
        intercept=expansion.intercept,
        offsets=tuple(offsets.values()),
        named=tuple(name for name in right.columns if name in used),
        removed=tuple(name for name in distinct(v.columns for v in variables) if name not in used),
    )
    return formula.select(range(len(terms)))


def _instrumented(exogenous: Formula, expand: Callable[..., Formula], *sides: Syntax) -> Formula:
    """`sides` are the exogenous terms, the endogenous ones and the instruments."""
    terms, endogenous, instruments = sides
    lists = [expand(each) for each in (endogenous, instruments)]
    if any(each.offsets or not each.intercept for each in lists) or not lists[0].terms:
        raise UnbendError(
            f"After the bar come terms alone, and at least one, as in {INSTRUMENTED}."
        )
    for label in lists[0].labels & exogenous.labels:
        raise UnbendError(
            f"{':'.join(sorted(label))} is on both sides of the bar. An endogenous term goes only"
            f" after it, as in {INSTRUMENTED}."
        )
    for label in lists[0].labels & lists[1].labels:
        raise UnbendError(f"{':'.join(sorted(label))} cannot be an instrument for itself.")
    return replace(expand(terms, endogenous), exogenous=expand(terms, instruments))


def _random_terms(written: RandomSyntax, loadings: Formula) -> Iterator[RandomTerm]:
    """As in lme4, || makes a term of the intercept and of each slope."""
    if loadings.offsets or not (loadings.intercept or loadings.terms):
        raise UnbendError(
            f"Before the bar, a random term takes 1 or columns, and not {written.loadings.short}:"
            " write (1 | group), or (x | group)."
        )
    parts = [loadings]
    if not written.correlated:
        slopes = (loadings.select([k]) for k in range(len(loadings.terms)))
        parts = [loadings.select([])] * loadings.intercept
        parts += [replace(each, intercept=False) for each in slopes]
    return (RandomTerm(grouping, each) for grouping in written.groupings for each in parts)


def _proportion(response: Syntax) -> tuple[Syntax, Syntax | None]:
    """cbind(successes, failures) as the share of successes, and the number of trials."""
    if response.function != "cbind":
        return response, None
    if len(response.parts) != 2:
        raise UnbendError(
            f"{response.short} must be cbind(successes, failures). For several responses,"
            " fit each by itself."
        )
    successes, failures = map(bracketed, response.parts)
    trials = Syntax("chain", None, (successes, failures), ("+",))
    return Syntax("chain", None, (successes, bracketed(trials)), ("/",)), trials


def _read(text: str, table: Table, start: str = "formula") -> Syntax:
    syntax = _resolved(text, table, start)
    if any(node.lag and node.value not in table.columns for node in syntax.walk()):
        raise UnbendError("lag and diff work only in the formulas of lm, compare and fit.")
    return syntax


def _resolved(text: str, table: Table, start: str = "formula") -> Syntax:
    try:
        return _resolve(parse(text, start), table)
    except UnbendError as error:
        unquoted = [
            c for c in table.columns if quote(c) != c and c in text and quote(c) not in text
        ]
        if not unquoted or len(longest := max(unquoted, key=len)) < 2:
            raise
        raise UnbendError(f'{error} Write the column "{longest}" as {quote(longest)}.') from None


def _resolve(node: Syntax, table: Table) -> Syntax:
    """Replace each name with the table's own."""
    if node.kind == "name" and node.value == ".":
        return Syntax("dot", ".")
    if node.kind == "name" and node.value in CONSTANTS and node.value not in table.columns:
        return Syntax("constant", node.value)
    if node.function == "Q" and [part.kind for part in node.parts] == ["text"]:
        node = Syntax("quoted", node.parts[0].value)
    if node.kind == "quoted" and node.value.startswith("lag(") and not table.find(node.value):
        return _resolve(parse(node.value), table)  # As `fit` prints it.
    if node.kind in ("name", "quoted"):
        return column_syntax(table.resolve(node.value), table)
    parts = [
        Syntax("text", part.value, written=part.value)  # The name of a contrast, as in C(f, sum).
        if k and node.function == "C" and part.kind == "name"
        else _resolve(part, table)
        for k, part in enumerate(node.parts)
    ]
    node = replace(node, parts=tuple(parts))
    return _rewrite_lag(node) if node.function in ("lag", "diff") else node


def column_syntax(name: str, table: Table) -> Syntax:
    reading = table.columns[name]
    return Syntax(COLUMN_KINDS[reading.kind], name, declared=reading.levels)


def _rewrite_lag(call: Syntax) -> Syntax:
    """`lag` or `diff` as a term in lagged columns, which `derived.py` adds to the table.

    So diff(log(y)) is log(y) - log(`lag(y)`), and every later step still sees one row at a time.
    It prints as it was written.
    """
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
