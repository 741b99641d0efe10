"""A factor while it is learned: how a formula arranges its levels, and which are in use."""

import math
from collections import Counter
from collections.abc import Collection, Iterable
from typing import Self

from msgspec import field
from msgspec.structs import replace

from unbend.errors import UnbendError, did_you_mean
from unbend.tables.cells.markers import COMPOUNDS
from unbend.tables.wording import listed
from unbend.terms.arguments import Vector
from unbend.terms.dates import date_name
from unbend.terms.expansion import MOST_COLUMNS
from unbend.terms.expressions import Expression, LevelValue
from unbend.terms.learning import summarize_rows
from unbend.terms.names import name_number, order_levels
from unbend.terms.variables import Coding, Factor, Levelled

Names = dict[str, str]  # In order: from each level's key, as the source spells it, to its name.


class Uncounted(Levelled):
    """A factor whose levels in the complete rows are not known yet.

    Its `levels` are only those whose order the table declares.
    """

    kind: str  # What the source holds: "category", "logical", "date", or else numbers.
    arranged: Names | None = None  # Every level, if the formula names or orders them.
    omitted: Names = field(default_factory=dict)  # No complete row may have these.
    coding: Coding | None = None  # None for indicators.

    def counted(self) -> Factor:
        """With only the levels that these rows have."""
        counts = self._counts()
        if counts and (held := COMPOUNDS.get(counts.most_common(1)[0][0])):
            raise UnbendError(
                f"{self.label} holds {held}, not single values; leave it out, as in"
                f" y ~ . - {self.label}."
            )
        if unlisted := [name for key, name in self.omitted.items() if key in counts]:
            raise UnbendError(
                f'{self.label} does not list the level "{unlisted[0]}"; list them all.'
            )
        if self.kind == "logical":  # As in R, FALSE and TRUE stay, used or not.
            counts.update({"0": 0, "1": 0})
        names = {key: name for key, name in self._names(counts).items() if key in counts}
        rows = max(counts.total(), 1)
        shares = tuple(counts[key] / rows for key in names)
        levels = tuple(names.values())
        values = () if levels == tuple(names) else tuple(map(float, names))
        return Factor(self.label, self.source, levels, shares, values=values)

    def every_level(self) -> Names:
        """Of all the rows, complete or not, since R numbers and labels them before it drops any."""
        return self._names(self._counts()) if self.arranged is None else self.arranged

    def numbered(
        self, keys: Iterable[str], numbers: Iterable[int], unseen: float = math.nan
    ) -> LevelValue:
        return LevelValue(self.source, tuple(keys), tuple(map(float, numbers)), float(unseen))

    def codes_from_1(self) -> LevelValue:
        """R's `as.integer` of a factor."""
        keys = self.every_level()
        return self.numbered(keys, range(1, len(keys) + 1))

    def has_level(self, levels: Vector) -> Expression:
        names = self.every_level()
        wanted = set(map(level_name, levels))
        if absent := wanted.difference(names.values()):
            raise no_such_level(self.label, min(absent), names.values())
        return self.numbered(names, (name in wanted for name in names.values()), unseen=0)

    def with_levels(self, levels: Vector | None) -> Self:
        """These levels, in this order."""
        if levels is None:
            return self
        names = self.every_level()
        key_of = {name: key for key, name in names.items()}
        # One that no row has keeps its place, under a number that no row has.
        wanted = enumerate(map(level_name, levels), 1)
        arranged = {key_of.get(name, f"-{k}e300"): name for k, name in wanted}
        omitted = {key: name for key, name in names.items() if key not in arranged}
        return replace(self, arranged=arranged, omitted=self.omitted | omitted)

    def with_labels(self, labels: Vector | None) -> "Uncounted":
        """Levels with the same label become one."""
        if labels is None:
            return self
        keys = self.every_level()
        names = list(map(level_name, labels))
        if len(names) == 1:
            names = [f"{names[0]}{k + 1}" for k in range(len(keys))]
        if len(names) != len(keys):
            raise UnbendError(f"{self.label} has {len(keys)} levels, and needs a label for each.")
        if self.kind != "category" and len(set(names)) == len(names):
            return replace(self, arranged=dict(zip(keys, names, strict=True)))
        number_of = {name: k for k, name in enumerate(dict.fromkeys(names), 1)}
        omitted = {str(-k): name for k, name in enumerate(self.omitted.values(), 1)}
        numbers = [*map(number_of.__getitem__, names), *map(int, omitted)]
        source = self.numbered([*keys, *self.omitted], numbers, unseen=0)
        merged = from_numbers(self.label, source, number_of)
        return replace(merged, omitted=omitted, coding=self.coding)

    def with_first(self, reference: Vector, counted_from: int = 1) -> Self:
        """A number is a place in the order, or a level's name if there is no such place.

        Where places count from 0, as in patsy, a name is tried first.
        """
        names = self.every_level()
        if len(reference) != 1:
            raise UnbendError(f"{self.label} must name one level to come first.")
        wanted = level_name(*reference)
        named = [key for key, name in names.items() if name == wanted]
        places = {str(k): key for k, key in enumerate(names, counted_from)}
        placed = [places[wanted]] if wanted in places and not isinstance(reference[0], str) else []
        if not (found := placed + named if counted_from else named + placed):
            raise no_such_level(self.label, wanted, names.values())
        return replace(self, arranged={found[0]: ""} | names, coding=None)

    def in_text_order(self) -> Self:
        key_of = {name: key for key, name in self.every_level().items()}
        arranged = {key_of[name]: name for name in order_levels(key_of)}
        return replace(self, arranged=arranged, coding=None)

    def _counts(self) -> Counter[str]:
        def merge(first: Counter[str], second: Counter[str]) -> Counter[str]:
            limit_levels(self.label, len(first))  # Without waiting for the end of a long table.
            first.update(second)
            return first

        counts = summarize_rows(lambda block: self.labels(block).counts(), merge, self.columns)
        limit_levels(self.label, len(counts))
        return counts

    def _names(self, found: Collection[str]) -> Names:
        if self.arranged is not None:
            return self.arranged
        if self.kind == "category":
            return {key: key for key in (*self.levels, *order_levels(found))}
        if self.kind == "logical":
            return {"0": "FALSE", "1": "TRUE"}
        keys = sorted(found, key=float)
        return {key: date_name(float(key)) if self.kind == "date" else key for key in keys}


def from_numbers(label: str, source: Expression, names: Iterable[str]) -> Uncounted:
    """`source` numbers the levels from 1."""
    return Uncounted(label, source, (), "number", {str(k): name for k, name in enumerate(names, 1)})


def level_name(value: bool | float | str) -> str:
    if isinstance(value, bool):
        return str(value).upper()
    return value if isinstance(value, str) else name_number(value)


def no_such_level(label: str, level: str, known: Collection[str]) -> UnbendError:
    hint = did_you_mean(level, known) or f" It has {listed(sorted(known) or ['none'])}."
    return UnbendError(f'{label} has no level "{level}".{hint}')


def limit_levels(label: str, count: int) -> None:
    if count > MOST_COLUMNS + 1:
        raise UnbendError(
            f"{label} has more than {MOST_COLUMNS:,} levels, and each would be a column; leave it"
            f" out, as in y ~ . - {label}."
        )
