"""Factors: which variables are one, and their levels among the complete rows."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import timedelta

from unbend.errors import UnbendError, did_you_mean
from unbend.passes.blocks import Labels, Mask
from unbend.tables.table import ColumnReading
from unbend.terms.arguments import match_arguments
from unbend.terms.compiler import EPOCH, compile_term, is_logical, level_name, listed, unwrapped
from unbend.terms.expansion import MOST_COLUMNS
from unbend.terms.learning import Learner
from unbend.terms.names import order_levels
from unbend.terms.syntax import Syntax
from unbend.terms.variables import Factor

_FACTOR_CALLS = {"factor": ("x", "levels"), "as.factor": ("x",), "relevel": ("x", "ref")}


@dataclass(frozen=True)
class Uncounted:
    """A factor whose levels are not known yet."""

    factor: Factor
    kind: str  # What the levels name: category, logical, date or number.
    declared: tuple[str, ...] = ()  # An order that the table gives.
    first: tuple[str, ...] = ()  # Levels that the formula puts first.
    only: bool = False  # Whether those must be all of them.

    def tally(self, labels: Labels, keep: Mask) -> Counter[str]:
        return self.merge(labels[keep].counts(), Counter())

    def merge(self, first: Counter[str], second: Counter[str]) -> Counter[str]:
        first.update(second)
        if len(first) > MOST_COLUMNS + 1:
            raise UnbendError(
                f"{self.factor.label} has more than {MOST_COLUMNS:,} levels, and each would be a"
                f" column; leave it out, as in y ~ . - {self.factor.label}."
            )
        return first

    def finish(self, tally: Counter[str]) -> Factor:
        if self.kind == "category":
            keys = [*(level for level in self.declared if level in tally), *order_levels(tally)]
        else:  # R gives a logical both levels, used or not.
            keys = ["0", "1"] if self.kind == "logical" else sorted(tally, key=float)
        key_of = {self._name(key): key for key in keys}
        self._check_first(key_of)
        names = list(dict.fromkeys([*(name for name in self.first if name in key_of), *key_of]))
        named_otherwise = self.kind in ("logical", "date")
        return Factor(
            self.factor.label,
            self.factor.source,
            levels=tuple(names),
            shares=tuple(tally[key_of[name]] / max(tally.total(), 1) for name in names),
            values=tuple(float(key_of[name]) for name in names) if named_otherwise else (),
        )

    def _name(self, key: str) -> str:
        if self.kind == "date":
            moment = EPOCH + timedelta(seconds=round(float(key) * 86400))
            return str(moment).removesuffix(" 00:00:00")
        return level_name(key == "1") if self.kind == "logical" else key

    def _check_first(self, found: Mapping[str, str]) -> None:
        label = self.factor.label
        if self.only and (unlisted := [name for name in found if name not in self.first]):
            raise UnbendError(f'{label} does not list the level "{unlisted[0]}"; list them all.')
        if self.first and not self.only and self.first[0] not in found:
            hint = did_you_mean(self.first[0], found)
            raise UnbendError(f'{label} has no level "{self.first[0]}".{hint}')


def is_factor(node: Syntax) -> bool:
    node = unwrapped(node)
    called = node.kind == "call" and node.value in _FACTOR_CALLS
    return called or node.kind == "category" or is_logical(node)


def compile_factor(
    node: Syntax, label: str, readings: Mapping[str, ColumnReading]
) -> Learner[Uncounted]:
    node = unwrapped(node)
    if node.kind == "category":
        return Uncounted(Factor(label, node.value, (), ()), "category", readings[node.value].levels)
    if node.kind == "call" and node.value in _FACTOR_CALLS:
        required = 2 if node.value == "relevel" else 1
        given = match_arguments(node, _FACTOR_CALLS[node.value], required)
        inner = yield from compile_factor(given.pop("x"), label, readings)
        for name, part in given.items():
            first = tuple(map(level_name, listed(part)))
            only = name == "levels" or inner.only
            inner = replace(inner, first=first + inner.first, only=only)
        return inner
    kind = "logical" if is_logical(node) else "date" if node.kind == "date" else "number"
    return Uncounted(Factor(label, (yield from compile_term(node)), (), ()), kind)
