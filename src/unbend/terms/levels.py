"""Factors: which variables are one, how a formula arranges their levels, and which are in use."""

import math
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import timedelta
from itertools import product
from typing import Any, get_args

from unbend.errors import UnbendError
from unbend.passes.blocks import Labels, Mask
from unbend.tables.names import TRUTHS
from unbend.terms.arguments import match_arguments, parameters_of
from unbend.terms.compiler import (
    EPOCH,
    FACTOR_CALLS,
    compile_expression,
    compile_term,
    is_logical,
    is_numbered_cut,
    level_name,
    listed,
    no_such_level,
    setting,
    settings_for,
    unwrapped,
)
from unbend.terms.contrasts import Coding
from unbend.terms.cut import cut
from unbend.terms.expansion import MOST_COLUMNS
from unbend.terms.expressions import Arithmetic, Choose, Constant, Expression, LevelValue
from unbend.terms.formula import columns_in
from unbend.terms.learning import Learner, count_levels
from unbend.terms.names import order_levels
from unbend.terms.syntax import Syntax, shorten
from unbend.terms.variables import Factor

Names = dict[str, str]  # In order: from each level as the source spells it, to its name.


@dataclass(frozen=True)
class Uncounted:
    """A factor whose levels in the complete rows are not known yet."""

    factor: Factor
    kind: str  # What the source holds: category, logical, date or number.
    declared: tuple[str, ...] = ()  # An order that the table gives.
    arranged: Names | None = None  # Every level, if the formula names or orders them.
    omitted: Mapping[str, str] = field(default_factory=dict)  # No complete row may have these.
    coding: Coding | None = None  # None for indicators.

    def tally(self, labels: Labels, keep: Mask) -> Counter[str]:
        return self.merge(labels[keep].counts(), Counter())

    def merge(self, first: Counter[str], second: Counter[str]) -> Counter[str]:
        first.update(second)
        _limit_levels(self.factor.label, len(first))
        return first

    def finish(self, tally: Counter[str]) -> Factor:
        if unlisted := [name for key, name in self.omitted.items() if key in tally]:
            raise UnbendError(
                f'{self.factor.label} does not list the level "{unlisted[0]}"; list them all.'
            )
        both = ("0", "1") if self.kind == "logical" else ()  # As in R, used or not.
        names = {k: name for k, name in self._names(tally).items() if k in tally or k in both}
        renamed = any(key != name for key, name in names.items())
        return Factor(
            self.factor.label,
            self.factor.source,
            levels=tuple(names.values()),
            shares=tuple(tally[key] / max(tally.total(), 1) for key in names),
            values=tuple(map(float, names)) if renamed else (),
        )

    def every_level(self) -> Learner[Names]:
        """Of all the rows, complete or not, since R numbers and labels them before it drops any."""
        if self.arranged is not None:
            return self.arranged
        found = yield from count_levels(self.factor.labels, self.factor.columns)
        _limit_levels(self.factor.label, len(found))
        return self._names(found)

    def numbered(
        self, keys: Iterable[str], numbers: Iterable[int], unseen: float = math.nan
    ) -> LevelValue:
        return LevelValue(
            self.factor.source, tuple(keys), tuple(map(float, numbers)), float(unseen)
        )

    def _names(self, found: Collection[str]) -> Names:
        if self.arranged is not None:
            return self.arranged
        if self.kind == "category":
            return {key: key for key in (*self.declared, *order_levels(found))}
        if self.kind == "logical":
            return {"0": "FALSE", "1": "TRUE"}
        return {k: _date_name(k) if self.kind == "date" else k for k in sorted(found, key=float)}


def is_factor(node: Syntax) -> bool:
    node = unwrapped(node)
    called = (node.function in FACTOR_CALLS and not is_numbered_cut(node)) or _chooses_text(node)
    return called or node.kind == "category" or is_logical(node)


def compile_factor(node: Syntax, label: str) -> Learner[Uncounted]:
    node = unwrapped(node)
    if node.kind == "category":
        return Uncounted(Factor(label, node.value, (), ()), "category", node.declared)
    if node.function in FACTOR_CALLS:
        return (yield from _CALLS[node.function](node, label))
    if _chooses_text(node):
        source, names = yield from compile_levels(node)
        if not source.columns:
            raise UnbendError(f"{label} uses no column; a term needs one.")
        return (yield from _in_text_order(_from_numbers(label, source, names)))
    kind = "logical" if is_logical(node) else "date" if node.kind == "date" else "number"
    return Uncounted(Factor(label, (yield from compile_term(node)), (), ()), kind)


def compile_levels(node: Syntax) -> Learner[tuple[Expression, list[str]]]:
    """A level, a factor, or an `ifelse` of those: each row's level from 1, and the levels."""
    number_of: dict[str, int] = {}

    def number(name: str) -> int:
        return number_of.setdefault(name, len(number_of) + 1)

    def branch(node: Syntax) -> Learner[Expression]:
        node = unwrapped(node)
        if node.function == "ifelse":
            given = match_arguments(node, ("test", "yes", "no"), required=3)
            test = yield from compile_expression(given["test"])
            return Choose(test, (yield from branch(given["yes"])), (yield from branch(given["no"])))
        if node.kind == "constant" and not is_logical(node):
            return (yield from compile_expression(node))
        if node.kind in ("text", "number", "constant"):
            return Constant(float(number(level_name((yield from listed(node))[0]))))
        inner = yield from compile_factor(node, str(node))
        names = yield from inner.every_level()
        return inner.numbered(names, map(number, names.values()))

    return (yield from branch(node)), list(number_of)


def level_numbers(node: Syntax) -> Learner[Expression | None]:
    """R's `as.integer` of a factor. None for a column whose text is itself numbers or truths."""
    inner = yield from compile_factor(node, str(node))
    keys = yield from inner.every_level()
    numerals = not node.declared and any(
        key.lstrip("+-.")[:1].isdigit() and " " not in key for key in keys
    )
    if node.kind == "category" and (numerals or keys.keys() <= TRUTHS.keys()):
        return None
    return inner.numbered(keys, range(1, len(keys) + 1))


def has_level(factor: Syntax, levels: Syntax) -> Learner[Expression]:
    """1 where the factor has one of these levels."""
    inner = yield from compile_factor(factor, str(factor))
    names = yield from inner.every_level()
    wanted = set(map(level_name, (yield from listed(levels))))
    if absent := sorted(wanted.difference(names.values())):
        raise no_such_level(str(factor), absent[0], list(names.values()))
    return inner.numbered(names, (name in wanted for name in names.values()), unseen=0)


def _factor(call: Syntax, label: str) -> Learner[Uncounted]:
    given = match_arguments(call, ("x", "levels", "labels", "ordered"), required=1)
    made = yield from compile_factor(given["x"], label)
    if "levels" in given:
        made = yield from _listing(made, given["levels"])
    if "labels" in given:
        made = yield from _labelled(made, (yield from listed(given["labels"])))
    asked = {name: part for name, part in given.items() if name == "ordered"}
    settings = yield from settings_for({"ordered": bool}, asked, call)
    ordered = settings.get("ordered", call.function == "ordered")
    return replace(made, coding="poly") if ordered else made


def _listing(inner: Uncounted, levels: Syntax) -> Learner[Uncounted]:
    wanted = list(map(level_name, (yield from listed(levels))))
    names = yield from inner.every_level()
    key_of = {name: key for key, name in names.items()}
    # One that no row has keeps its place, under a number that no row has.
    arranged = {key_of.get(name, f"-{k + 1}e300"): name for k, name in enumerate(wanted)}
    omitted = {key: name for key, name in names.items() if key not in arranged}
    return replace(inner, arranged=arranged, omitted={**inner.omitted, **omitted})


def _labelled(inner: Uncounted, labels: list[Any]) -> Learner[Uncounted]:
    """Levels with the same label become one."""
    keys, label = list((yield from inner.every_level())), inner.factor.label
    names = list(map(level_name, labels))
    if len(names) == 1:
        names = [f"{names[0]}{k + 1}" for k in range(len(keys))]
    if len(names) != len(keys):
        raise UnbendError(f"{label} has {len(keys)} levels, and needs a label for each.")
    if inner.kind != "category" and len(set(names)) == len(names):
        return replace(inner, arranged=dict(zip(keys, names, strict=True)))
    number_of = {name: k + 1 for k, name in enumerate(dict.fromkeys(names))}
    omitted = {str(-k): name for k, name in enumerate(inner.omitted.values(), 1)}
    numbers = [*map(number_of.__getitem__, names), *map(int, omitted)]
    source = inner.numbered([*keys, *inner.omitted], numbers, unseen=0)
    return replace(_from_numbers(label, source, number_of), omitted=omitted, coding=inner.coding)


def _relevel(call: Syntax, label: str) -> Learner[Uncounted]:
    given = match_arguments(call, ("x", "ref"), required=2)
    inner = yield from compile_factor(given["x"], label)
    return (yield from _with_first(inner, given["ref"], counted_from=1))


def _with_first(inner: Uncounted, reference: Syntax, counted_from: int) -> Learner[Uncounted]:
    """A number is a place in the order, or a level's name if there is no such place.

    Where places count from 0, as in patsy, a name is tried first.
    """
    names, wanted = (yield from inner.every_level()), (yield from setting(reference))
    if isinstance(wanted, list):
        raise UnbendError(f"{inner.factor.label} must name one level to come first.")
    named = [key for key, name in names.items() if name == level_name(wanted)]
    placed = [
        key
        for k, key in enumerate(names, counted_from)
        if float(k) == wanted and not isinstance(wanted, bool)
    ]
    if not (found := placed + named if counted_from else named + placed):
        raise no_such_level(inner.factor.label, level_name(wanted), list(names.values()))
    return replace(inner, arranged={found[0]: "", **names}, coding=None)


def _coded(call: Syntax, label: str) -> Learner[Uncounted]:
    """R's C(f, sum) or C(f, contr.treatment(3, base = 2)), and patsy's C(f, Treatment("a"))."""
    given = match_arguments(call, ("x", "contrast", "base", "levels"), required=1)
    made = yield from compile_factor(given.pop("x"), label)
    if "levels" in given:
        made = yield from _listing(made, given["levels"])
    if "contrast" not in given and "base" not in given:
        return made
    contrast = given.get("contrast", Syntax("text", "treatment"))
    name = str(contrast.value).removeprefix("contr.").lower()
    if contrast.value == "Treatment":
        first = match_arguments(contrast, ("reference",), required=0).get("reference")
        return (
            replace(made, coding=None)
            if first is None
            else (yield from _with_first(made, first, 0))
        )
    if name in ("treatment", "sas"):
        given |= match_arguments(contrast, ("n", "base"), required=0)
        count = len((yield from made.every_level()))
        if "base" in given or str(contrast).startswith("contr."):  # R then numbers the columns.
            made = yield from _labelled(made, list(range(1, count + 1)))
        first = given.get("base", Syntax("number", float(count if name == "sas" else 1)))
        return (yield from _with_first(made, first, counted_from=1))
    sized = contrast.words == ("",) and str(contrast.value).startswith("contr.")
    if name not in get_args(Coding) or (contrast.parts and not sized) or "base" in given:
        raise UnbendError(
            f"In {shorten(str(call))}, the contrast must be treatment, sum, helmert or poly."
        )
    return replace(made, coding=name)  # type: ignore[arg-type]


def _cut(call: Syntax, label: str) -> Learner[Uncounted]:
    parameters = parameters_of(cut) | {"ordered_result": bool}
    given = match_arguments(call, ("x", "breaks", "labels", *list(parameters)[4:]), required=2)
    x, labels = (yield from compile_term(given.pop("x"))), given.pop("labels", None)
    learned = bool(columns_in(given["breaks"]))
    breaks = yield from listed(given.pop("breaks"))
    settings = yield from settings_for(parameters, given, call)
    coding: Coding | None = "poly" if settings.pop("ordered_result", False) else None
    made = replace(
        _from_numbers(label, *(yield from cut(label, x, breaks, learned, **settings))),
        coding=coding,
    )
    return (
        made
        if labels is None or is_numbered_cut(call)
        else (yield from _labelled(made, (yield from listed(labels))))
    )


def _interaction(call: Syntax, label: str) -> Learner[Uncounted]:
    """A level for each combination; the first factor varies fastest."""
    pairs = list(zip(call.words, call.parts, strict=True))
    options = replace(
        call, parts=tuple(p for w, p in pairs if w), words=tuple(w for w, _ in pairs if w)
    )
    given = match_arguments(options, ("drop", "sep"), required=0)
    separator = level_name((yield from listed(given["sep"]))[0]) if "sep" in given else "."
    factors = []
    for part in (part for word, part in pairs if not word):
        inner = yield from compile_factor(part, label)
        factors.append((inner, (yield from inner.every_level())))
    if not factors:
        raise UnbendError(f"{label} uses no column; a term needs one.")
    cells = math.prod(len(names) for _, names in factors)
    _limit_levels(label, cells)
    places: list[Expression] = [Constant(1.0)]
    stride = 1
    for inner, names in factors:  # An unseen level makes the sum negative, and so unseen too.
        places.append(inner.numbered(names, (k * stride for k in range(len(names))), -cells - 1))
        stride *= len(names)
    crossed = product(*(names.values() for _, names in reversed(factors)))
    source = Arithmetic(tuple(places), ("+",) * len(factors))
    return _from_numbers(label, source, (separator.join(each[::-1]) for each in crossed))


def _as_character(call: Syntax, label: str) -> Learner[Uncounted]:
    inner = yield from compile_factor(match_arguments(call, ("x",), required=1)["x"], label)
    return (yield from _in_text_order(inner))


def _in_text_order(inner: Uncounted) -> Learner[Uncounted]:
    key_of = {name: key for key, name in (yield from inner.every_level()).items()}
    return replace(
        inner, arranged={key_of[name]: name for name in order_levels(key_of)}, coding=None
    )


_CALLS: dict[str, Callable[[Syntax, str], Learner[Uncounted]]] = {
    "factor": _factor,
    "ordered": _factor,
    "relevel": _relevel,
    "C": _coded,
    "cut": _cut,
    "interaction": _interaction,
    "as.character": _as_character,
}


def _from_numbers(label: str, source: Expression, names: Iterable[str]) -> Uncounted:
    """`source` numbers the levels from 1."""
    arranged = {str(k): name for k, name in enumerate(names, 1)}
    return Uncounted(Factor(label, source, (), ()), "number", arranged=arranged)


def _chooses_text(node: Syntax) -> bool:
    return node.function == "ifelse" and any(
        part.kind == "text" or _chooses_text(part) for part in node.parts[1:]
    )


def _date_name(key: str) -> str:
    return str(EPOCH + timedelta(seconds=round(float(key) * 86400))).removesuffix(" 00:00:00")


def _limit_levels(label: str, count: int) -> None:
    if count > MOST_COLUMNS + 1:
        raise UnbendError(
            f"{label} has more than {MOST_COLUMNS:,} levels, and each would be a column; leave it"
            f" out, as in y ~ . - {label}."
        )
