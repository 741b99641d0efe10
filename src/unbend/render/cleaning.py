"""The words for what `fit` left out, set aside, filled or noticed."""

from collections.abc import Sequence
from typing import Literal, assert_never

from unbend.findings import decisions as facts
from unbend.findings.summary import FitSummary
from unbend.record import Record
from unbend.render.wording import at_most, rounded
from unbend.tables.wording import counted, listed, quoted

_CAUSES = {
    "asked": "as --drop asks",
    "groups": "which makes the groups",
    "weights": "which holds the weights",
    "constant": "which is constant",
    "empty": "which is empty",
    "forward": "since forecasts of the last rows were better with no other column",
    "series": "which never changes within a series, and so is part of its level",
    "calendar": "which restates the date, and so is part of the trend and the seasons",
    "rare_levels": "which has no two levels common enough to store without --keep",
}
_SIGNS = {
    "same_order": "they put the rows in the same order",
    "bands": "each of its values covers one band of the target",
    "sum": "it is all but exactly their sum",
    "product": "it is all but exactly their product",
    "separation": "it tells every yes from every no",
    "event": "it tells the rows that are cut off from all the others",
}
# In the verdict, what changes the rows comes first.
_ORDER = (
    "add_rows", "set_aside", "drop_rows", "stray", "drop", "screen", "fill", "fill_and_mark",
    "note", "pool", "shrink", "calendar",
)  # fmt: skip
# There, many like steps share a sentence.
_TOGETHER = {
    "drop": "Left out {}; --json says why.",
    "fill": "Filled empty cells in {}.",
    "fill_and_mark": "Filled and marked empty cells in {}.",
    "pool": "Counted rare levels as average, in {}; --keep stores them.",
    "shrink": "Gave an effect to each of the many levels of {}.",
}


class Decision(Record):
    topic: Literal["clean", "scale", "transform", "target", "regularize"]
    column: str | None
    choice: str
    term: str | None
    reason: str
    stability: float | None = None  # The share of outer folds whose search chose the same.


def _clean(column: str | None, choice: str, reason: str, term: str | None = None) -> Decision:
    return Decision("clean", column, choice, term, reason)


def cleaning_decisions(summary: FitSummary) -> list[Decision]:
    said = f"Nothing to do: all {counted(summary.rows, 'row')} and every column were used."
    return [*map(worded_cleaning, summary.cleaning)] or [_clean(None, "none", said)]


def worded_cleaning(fact: facts.Cleaning) -> Decision:
    match fact:
        case facts.RowsLeftOut(count, columns, weighted):
            either = " or ".join(map(quoted, columns))
            said = f"Left out {counted(count, 'row')} with no value for {either}"
            said += ", or no weight." if weighted else "."
            return _clean(columns[0], "drop_rows", said)
        case facts.AbsentPeriods(name):
            return _clean(name, "add_rows" if fact.added else "warn", _absent(fact))
        case facts.Tallied(name, rows, cases):
            said = f"Took {quoted(name)} for a count of cases, so {rows:,} rows became {cases:,}."
            return _clean(name, "add_rows", said)
        case facts.StrayTimes(name, places):
            said = f"Set aside {listed(places)}, where {quoted(name)} is long after the rest."
            return _clean(name, "set_aside", f"{said} If that is right, add --keep-rows.")
        case facts.RowsOfNoSeries(name, count):
            said = f"{quoted(name)} is empty, or marked as missing, in {counted(count, 'row')}."
            said += " They belong to no series, so --ahead and its totals lack them. Name them."
            return _clean(name, "warn", said)
        case facts.Spellings(name, label, others):
            said = f"Counted {_names(others)} as {quoted(label)} in {quoted(name)}."
            return _clean(name, "note", said)
        case facts.RowsSetAside(name):
            return _clean(name, "set_aside", _set_aside(fact))
        case facts.ColumnLeftOut(name, cause, detail):
            why = f"a copy of {quoted(detail)}" if cause == "copy" else _CAUSES.get(cause, detail)
            return _clean(name, "drop", f"Left out {quoted(name)}, {why}.")
        case facts.ColumnsScreened(kind, given, kept):
            kinds = "numeric columns" if kind == "number" else "categories"
            return _clean(None, "screen", f"Kept the {kept:,} strongest of {given:,} {kinds}.")
        case facts.CellsFilled(name, marker=marker):
            return _clean(name, "fill_and_mark" if marker else "fill", _filled(fact), marker)
        case facts.StrayValues(name, places):
            where = f", as on {listed(places)}" if places else ""
            said = f"Counted values of {quoted(name)} far outside all the rest as empty{where}."
            return _clean(name, "stray", said)
        case facts.RareLevels(name, levels, least):
            said = f"Counted {counted(levels, 'level')} of {quoted(name)} with under {least} rows"
            return _clean(name, "pool", f"{said} as the average level; --keep stores them.")
        case facts.ManyLevels(name, levels, shrunk):
            how = ", shrunk where rows are few" if shrunk else ""
            said = f"Gave each of {levels:,} levels of {quoted(name)} an effect{how}."
            return _clean(name, "shrink", said)
        case facts.CalendarParts(name, parts):
            added = f", and added {listed(parts)}" if parts else ""
            return _clean(name, "calendar", f"Counted {quoted(name)} in days since 1970{added}.")
        case facts.Leak(columns):
            return _clean(columns[0] if len(columns) == 1 else None, "warn", _leak(fact))
        case facts.WildRows():
            return _clean(None, "warn", _wild(fact))
        case facts.LikelyLabel(name, values, share):
            said = f"{quoted(name)} may be a label: its {values:,} values account for {share:.0%}"
            return _clean(name, "note", f"{said} of the squared error.{_as_category(name)}")
        case facts.KeptDespiteRole(name, role, number):
            way = _as_category(name) if number and "label" in role else ""
            return _clean(name, "note", f"Kept {quoted(name)}: {role}.{way}")
        case facts.ReadingNote(column, text):
            return _clean(column, "note", text)
        case facts.CopiedRows(text, together):
            return _clean(None, "note", f"{text} Copies stay in one fold." if together else text)
    assert_never(fact)


def _names(names: Sequence[str]) -> str:
    return listed([*map(quoted, names)])


def _as_category(name: str) -> str:
    return f' If it is one, add --as "{name}=category".'


def _absent(fact: facts.AbsentPeriods) -> str:
    target = quoted(fact.target)
    absent = f"{fact.count:,} of the {fact.periods:,} periods of {quoted(fact.column)} have no row"
    if fact.added:
        return (
            f"{absent}, and {target} is never 0, as in a log that omits periods with none. Added"
            " those rows, with a 0. If they are unknown instead, add --keep-rows."
        )
    way = "add those rows, with a 0"
    if fact.unknown:
        way += f", or leave out {_names(fact.unknown)} with --drop and fit will add them"
    return (
        f"{absent}, and {target} is never 0. They were taken as unknown. If no row means none,"
        f" forecasts and totals are too high: {way}."
    )


def _set_aside(fact: facts.RowsSetAside) -> str:
    rows = [f"{place} ({rounded(value, 10)})" for place, value in fact.examples]
    why = f"{quoted(fact.column)} is far from any prediction, and may be mistyped"
    if fact.codes:
        codes = listed([f"{code:g}" for code in fact.codes])
        why = f"{codes} in {quoted(fact.column)} looks like a code for no value"
        why += ", and any other value may be mistyped"
    return f"Set aside {listed(rows, fact.count)}: {why}. --keep-rows keeps such rows."


def _filled(fact: facts.CellsFilled) -> str:
    cells = f"{counted(fact.count, 'empty cell')} of {quoted(fact.column)}"
    if fact.untested:
        return f"Counted {cells} as none of the levels that the equation names."
    if fact.median is None:
        level = "a level of their own" if fact.marker else "the average level"
        return f"Counted {cells} as {level}."
    median = "date" if fact.kind == "date" else f"({fact.median:.6g})"
    return f"Filled {cells} with the median {median}{', and marked them' if fact.marker else ''}."


def _leak(fact: facts.Leak) -> str:
    names = _names(fact.columns) if fact.columns else "other columns"
    sign = _SIGNS.get(fact.sign) or f"their correlation is {fact.correlation:.4f}"
    return (
        f"{names} may be the target in disguise: {sign}. Leave out with --drop any column that is"
        " known only once the target is."
    )


def _wild(fact: facts.WildRows) -> str:
    return (
        f"Every figure here hangs on {listed(fact.places)}, with {fact.share:.0%} of the squared"
        " error. Check for a mistyped value, or a level too rare to store without --keep."
    )


def cleaning_in_brief(summary: FitSummary, most: int) -> list[str]:
    """Without those that the verdict gives as warnings."""
    steps = [*map(worded_cleaning, summary.cleaning)]
    said = []
    for choice in _ORDER:
        alike = [each for each in steps if each.choice == choice]
        if len(alike) > 2 and choice in _TOGETHER:
            said.append(_TOGETHER[choice].format(_names([each.column or "" for each in alike])))
        else:
            said += [each.reason for each in alike]
    if summary.search_rows < summary.rows:
        sample = f"{summary.search_rows:,} of the {summary.rows:,} rows"
        said.append(f"Made its choices on a sample: {sample}.")
    said = at_most(said, most, "And {} more, in the JSON and under The data in the report.", 1)
    return said or [f"Nothing. All {counted(summary.rows, 'row')} were used as they are."]
