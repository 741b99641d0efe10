"""The rule of `tables/names.py` that matches levels, in steps that every language can take.

No language but Python knows Unicode's tables, so an export spells out those few of their entries
that can lead to one of the model's levels.
"""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cache

from unbend.export.symbols import Levels, Symbol
from unbend.tables.cells.markers import LEVEL_MARKERS, NOT_MARKERS, is_level_marker
from unbend.tables.names import BLANKS, TRUTHS, decomposed, level_key, level_keys, match_all
from unbend.tables.table import ColumnReading

Swaps = tuple[tuple[str, str], ...]
_EXACT = " "  # Starts the key of a cell that must match as written. No other key has a space.


@dataclass(frozen=True, eq=False)
class TextCells:
    """Stands in for a column's `Labels`."""

    text: Symbol
    reading: ColumnReading

    def recode(self, code_of: Mapping[str, int], *, unknown: int, missing: int) -> Symbol:
        """Exactly these levels, but for a truth value, which each program spells in its own way."""
        retyped = {
            word: code
            for level, code in code_of.items()
            for word, truth in TRUTHS.items()
            if truth == TRUTHS.get(level) and not level.isdigit()
            if len(level) > 1 or len(word) > 1
        }
        exact = {**retyped, **code_of}
        return self._look_up(exact, {}, exact, Levels((), (), unknown, missing))

    def match(self, code_of: Mapping[str, int], unseen: int, missing: int) -> Symbol:
        levels = tuple(code_of)
        codes = tuple(code_of.values())
        keyed = {key: codes[at] for key, at in level_keys(levels).items()}
        alike = [level for level in levels if level_key(level) not in keyed]
        written = [*alike, *filter(is_level_marker, levels), *self._spared]
        exact = {word: codes[at] for word, at in match_all(written, levels).items()}
        empty = Levels((), (), unseen, missing, self.reading.name)
        return self._look_up(exact, keyed, written, empty)

    @property
    def _spared(self) -> tuple[str, ...]:
        """Words that look like markers of a missing value, and are not."""
        return *NOT_MARKERS, *self.reading.literal

    def _look_up(
        self,
        exact: Mapping[str, int],
        keyed: Mapping[str, int],
        written: Iterable[str],
        empty: Levels,
    ) -> Symbol:
        """A cell among `written` is looked up in `exact`, and any other by its key."""
        make = self.text.graph.make
        name = self.reading.name
        codes = [code + end for code in self.reading.missing for end in _endings(code)]
        as_written = tuple(dict.fromkeys(map(decomposed, [*written, *self._spared])))
        absent = tuple(map(decomposed, codes))
        accents, capitals = _swaps([*keyed, *map(_folded, as_written + absent)])
        text = make("trim", _swapped(self.text, (("\xa0", " "), *accents))).named(name)
        key = make("marked", text)
        if keyed:
            blanks = tuple((blank, "") for blank in BLANKS if blank != "\xa0")
            key = make("lower", _swapped(text, blanks + capitals)).named(f"{name} folded")
            bare = make("unpoint", key).named(f"{name} bare")
            nothing_left = _among(bare, "")
            key = make("where", nothing_left, make("marked", text), make("unzero", bare))
            key = key.named(f"{name} plain")
        marker = _among(make("lower", text), "", *sorted(LEVEL_MARKERS))
        key = make("blank_if", marker, key)
        key = make("where", _among(text, *as_written), make("marked", text), key)
        if absent:
            key = make("blank_if", _among(text, *absent), key)
        table = {_EXACT + decomposed(word): code for word, code in exact.items()} | dict(keyed)
        levels = replace(empty, keys=tuple(table), values=tuple(table.values()))
        return key.named(f"{name} key").look_up(levels)


def _among(text: Symbol, *words: str) -> Symbol:
    return text.graph.make("among", text, text.graph.make("words", detail=words))


def _endings(code: str) -> tuple[str, ...]:
    """A database may keep the code -9 as -9.0."""
    return ("", ".0") if code.lstrip("-").isdigit() else ("",)


def _swapped(text: Symbol, swaps: Swaps) -> Symbol:
    for pair in swaps:
        text = text.graph.make("swap", text, detail=pair)
    return text


def _folded(text: str) -> str:
    return decomposed(text.casefold())


def _swaps(keys: Collection[str]) -> tuple[Swaps, Swaps]:
    """Those that take accents apart, and those that fold letters beyond ASCII, towards `keys`."""
    text = "\n".join(keys)
    # A letter with two accents may come with either of them joined to it, and in either order.
    twice = sorted(set(re.findall("[^\u0300-\u036f][\u0300-\u036f]{2}", text)))
    text += "".join(f"\n{letter}{second}" for letter, _, second in twice)
    letters = set(text)
    near = [(c, fold) for c, fold in _changing() if letters.issuperset(fold) and fold in text]
    accents = [(c, decomposed(c)) for c, _ in near if decomposed(c) != c]
    accents += {b + a: a + b for _, a, b in twice if decomposed(b + a) == a + b}.items()
    return tuple(accents), tuple((c, fold) for c, fold in near if decomposed(c) == c)


@cache
def _changing() -> list[tuple[str, str]]:
    """Each character beyond ASCII that folding changes, and what it becomes."""
    return [(c, fold) for c in map(chr, range(0x80, 0x20000)) if (fold := _folded(c)) != c]
