"""The words for what `fit` left out, set aside, filled or noticed."""

from typing import Literal, assert_never

import msgspec

from unbend.findings import decisions as facts
from unbend.render.wording import rounded
from unbend.tables.wording import counted, listed, quoted

_CAUSES = {
    "asked": "as --drop asks",
    "groups": "which makes the groups",
    "weights": "which holds the weights",
    "constant": "which is constant",
    "empty": "which is empty",
    "rare_levels": "which has no two levels common enough to store without --keep",
}
_SIGNS = {
    "same_order": "they put the rows in the same order",
    "bands": "each of its values covers one band of the target",
    "separation": "it tells every yes from every no",
}


class Decision(msgspec.Struct, frozen=True):
    topic: Literal["clean", "scale", "transform", "target", "regularize"]
    column: str | None
    choice: str
    term: str | None
    reason: str
    stability: float | None = None  # The share of outer folds whose search chose the same.


def _clean(column: str | None, choice: str, reason: str, term: str | None = None) -> Decision:
    return Decision("clean", column, choice, term, reason)


def worded_cleaning(fact: facts.Cleaning) -> Decision:
    match fact:
        case facts.RowsLeftOut(count, columns, weighted):
            lack = f"no value for {listed([*map(quoted, columns)])}{', or no weight' * weighted}"
            return _clean(columns[0], "drop_rows", f"Left out {counted(count, 'row')} with {lack}.")
        case facts.Spellings(name, label, others):
            said = f"Counted {listed([*map(quoted, others)])} as {quoted(label)} in {quoted(name)}."
            return _clean(name, "note", said)
        case facts.RowsSetAside():
            return _clean(fact.column, "set_aside", _set_aside(fact))
        case facts.ColumnLeftOut(name):
            return _clean(name, "drop", f"Left out {quoted(name)}, {why_left_out(fact)}.")
        case facts.ColumnsScreened(kind, given, kept):
            kinds = "numeric columns" if kind == "number" else "categories"
            return _clean(None, "screen", f"Kept the {kept:,} strongest of {given:,} {kinds}.")
        case facts.CellsFilled(column=name, marker=marker):
            return _clean(name, "fill_and_mark" if marker else "fill", _filled(fact), marker)
        case facts.StrayValues(name, places):
            where = f", as on {listed(places)}" if places else ""
            said = f"Counted values of {quoted(name)} far outside all the rest as empty{where}."
            return _clean(name, "stray", said)
        case facts.RareLevels(name, levels, _, least):
            said = f"Counted {counted(levels, 'level')} of {quoted(name)} with under {least} rows"
            return _clean(name, "pool", f"{said} as the average level; --keep stores them.")
        case facts.ManyLevels(name, levels, shrunk):
            said = f"Gave each of {levels:,} levels of {quoted(name)} an effect"
            return _clean(name, "shrink", said + ", shrunk where rows are few" * shrunk + ".")
        case facts.CalendarParts(name, parts):
            added = f", and added {listed(parts)}" if parts else ""
            return _clean(name, "calendar", f"Counted {quoted(name)} in days since 1970{added}.")
        case facts.Leak(columns):
            return _clean(columns[0] if len(columns) == 1 else None, "warn", _leak(fact))
        case facts.WildRows(places, share, rare):
            verb, them = ("makes", "it") if len(places) == 1 else ("make", "them")
            said = f"{listed(places)} alone {verb} {share:.0%} of the squared error, so every"
            said += f" figure here hangs on {them}. Check for a mistyped value"
            said += (
                f", or try --keep {quoted(rare)}, whose level there is too rare to store."
                if rare
                else "."
            )
            return _clean(None, "warn", said[0].upper() + said[1:])
        case facts.LikelyLabel(name, values, share):
            said = f"{quoted(name)} may be a label: its {values:,} values account for {share:.0%}"
            return _clean(name, "note", f"{said} of the squared error.{_as_category(name)}")
        case facts.KeptDespiteRole(name, role, number):
            way = _as_category(name) * (number and "label" in role)
            return _clean(name, "note", f"Kept {quoted(name)}: {role}.{way}")
        case facts.ReadingNote(column, text):
            return _clean(column, "note", text)
        case facts.CopiedRows(text, together):
            return _clean(None, "note", text + " Copies stay in one fold." * together)
    assert_never(fact)


def why_left_out(fact: facts.ColumnLeftOut) -> str:
    if fact.cause == "copy":
        return f"a copy of {quoted(fact.detail)}"
    return _CAUSES.get(fact.cause, fact.detail)


def _as_category(name: str) -> str:
    return f' If it is one, add --as "{name}=category".'


def _set_aside(fact: facts.RowsSetAside) -> str:
    rows = [f"{place} ({rounded(value, 10)})" for place, value in fact.examples]
    why = f"{quoted(fact.column)} is far from any prediction, and may be mistyped"
    if fact.codes:
        codes = listed([f"{code:g}" for code in fact.codes])
        why = f"{codes} in {quoted(fact.column)} looks like a code for no value"
        why += ", and the others may be mistyped" * any(
            v not in fact.codes for _, v in fact.examples
        )
    them = "it" if fact.count == 1 else "them"
    return f"Set aside {listed(rows, fact.count)}: {why}. --keep-rows keeps {them}."


def _filled(fact: facts.CellsFilled) -> str:
    cells = f"{counted(fact.count, 'empty cell')} of {quoted(fact.column)}"
    if fact.untested:
        return f"Counted {cells} as none of the levels that the equation names."
    if fact.median is None:
        return (
            f"Counted {cells} as {'a level of their own' if fact.marker else 'the average level'}."
        )
    median = "date" if fact.kind == "date" else f"({fact.median:.6g})"
    return f"Filled {cells} with the median {median}{', and marked them' * bool(fact.marker)}."


def _leak(fact: facts.Leak) -> str:
    names = listed([*map(quoted, fact.columns)] or ["other columns"])
    if fact.sign in ("sum", "product"):
        said = f"The target is all but exactly a {fact.sign} of {names}."
        return f"{said} Leave out with --drop any that is known only once the target is."
    sign = _SIGNS.get(fact.sign) or f"their correlation is {fact.correlation:.4f}"
    advice = "If it is known only once the target is, leave it out with --drop."
    return f"{names} may be the target in disguise: {sign}. {advice}"
