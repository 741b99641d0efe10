"""What bars add to a formula: absorbed effects, random effects and instruments."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from unbend.errors import UnbendError
from unbend.terms.learning import distinct
from unbend.terms.syntax import Syntax

Grouping = tuple[str, ...]  # Its crossed columns.
INSTRUMENTED = '"y ~ x | endogenous ~ instruments"'


class RandomSyntax(NamedTuple):
    loadings: Syntax
    groupings: tuple[Grouping, ...]
    correlated: bool


class Bars(NamedTuple):
    terms: Syntax  # What is left of the right side.
    absorbed: tuple[Grouping, ...] = ()
    said_levels: bool = False
    random: tuple[RandomSyntax, ...] = ()
    endogenous: Syntax | None = None
    instruments: Syntax | None = None

    @property
    def columns(self) -> tuple[str, ...]:
        """Those that stand after a bar."""
        sides = (each.columns for each in (self.endogenous, self.instruments) if each)
        return distinct([*self.absorbed, *(g for r in self.random for g in r.groupings), *sides])


def split_at_bars(formula: Syntax) -> Bars:
    _, right, *instruments = formula.parts
    terms, *after = right.parts if _joined_by(right, "|") else [right]
    if len(instruments) > min(len(after), 1) or len(after) > 1 + len(instruments):
        raise UnbendError(
            f'Cannot read the bars and ~ of "{formula.short}". Absorb effects as in "y ~ x | firm +'
            f' year", and give instruments as in {INSTRUMENTED}, with any effects between two bars.'
            ' An "or" goes inside I().'
        )
    endogenous = after.pop() if instruments else None
    absorbed = _absorbed(after[0]) if after else ()
    found: list[RandomSyntax] = []
    terms = _without_random(terms, found)
    if found and (absorbed or instruments):
        raise UnbendError(
            "Random effects cannot be combined with instruments. Absorb the grouping, or give it to"
            " --cluster."
            if instruments
            else "Random effects cannot be combined with absorbed ones. Write + in place of the"
            " outer bar, with factor() around a number."
        )
    said_levels = any(node.kind == "call" for effects in after for node in effects.walk())
    return Bars(terms, absorbed, said_levels, tuple(found), endogenous, *instruments)


def unique_groupings(groupings: Iterable[Grouping]) -> tuple[Grouping, ...]:
    """a:b is the same as b:a."""
    return tuple({frozenset(names): names for names in groupings}.values())


def _joined_by(node: Syntax, *signs: str) -> bool:
    return node.kind == "chain" and not node.written and set(node.words) <= set(signs)


def _absorbed(effects: Syntax) -> tuple[Grouping, ...]:
    if (effects.kind, effects.value) == ("number", 0):
        return ()
    groupings = []
    for effect in effects.parts if set(effects.words) == {"+"} else (effects,):
        if not (columns := _crossed(effect)):
            raise UnbendError(
                f"{effect.short} cannot be absorbed. After the bar, name columns, as in"
                f' "y ~ x | firm + state:year"; an "or" goes inside I(). If you meant an'
                f" instrument, as ivreg spells it, write {INSTRUMENTED}."
            )
        groupings.append(columns)
    return unique_groupings(groupings)


def _crossed(effect: Syntax) -> Grouping:
    """Empty if it is no crossing of columns."""
    if effect.bare:
        return (effect.value,)
    crossing = effect.kind == "chain" and effect.words[0] in (":", "^")
    as_levels = effect.function in ("factor", "C") and effect.words == ("",)
    if not (crossing or as_levels or effect.kind == "group"):
        return ()
    parts = list(map(_crossed, effect.parts))
    return distinct(parts) if all(parts) else ()


def _without_random(node: Syntax, found: list[RandomSyntax]) -> Syntax:
    """Each random term that is added goes to `found`."""
    if node.kind == "group" and not node.written:
        inner = node.parts[0]
        if not (_joined_by(inner, "|", "||") and len(inner.parts) == 2):
            return replace(node, parts=(_without_random(inner, found),))
        loadings, groups = inner.parts
        found.append(RandomSyntax(loadings, _nested(groups), inner.words == ("|",)))
        return Syntax("nothing")
    if not _joined_by(node, "+", "-"):
        return node
    signed = zip(("+", *node.words), node.parts, strict=True)
    parts = (_without_random(part, found) if sign == "+" else part for sign, part in signed)
    return replace(node, parts=tuple(parts))


def _nested(groups: Syntax) -> tuple[Grouping, ...]:
    """a/b is b within a, and then a."""
    groups = groups.parts[0] if groups.kind == "group" else groups
    parts = [_crossed(each) for each in (groups.parts if _joined_by(groups, "/") else [groups])]
    if not all(parts):
        raise UnbendError(
            f"{groups.short} is no grouping. After the bar of a random term, name a column, as in"
            " (1 | school), (1 | school/class) or (1 | school:year). Give each of two crossed"
            ' groupings its own term. An "or" goes inside I().'
        )
    return tuple(distinct(parts[k::-1]) for k in reversed(range(len(parts))))
