"""A yes/no column that marks the rows whose time is cut off. A plain fit of such times is wrong."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from unbend.errors import UnbendError
from unbend.passes.blocks import Floats, Labels, Mask
from unbend.passes.sample import draw_sample
from unbend.search.inputs.problem import Problem, usable_rows
from unbend.tables.table import Table
from unbend.tables.wording import quoted
from unbend.terms.matching import as_labels
from unbend.terms.names import quote
from unbend.terms.responses import AFFIRMATIVE

_TIME = re.compile(
    r"(\w*time|durat\w*|dur|tenure|spell|surv\w*|follow ?up"
    r"|(day|week|month|year|hour)s?|t|age at \w+)\d?"
)
_ENDED = re.compile(
    r"event|\w*stat(us)?|d(ead|eath|ied)|fail(ed|ure)?|churn(ed)?|ended|observed|arrest(ed)?"
    r"|relapsed?|recur(red|rence)?|delta|attrition|cancel(l?ed)?"
)
_GOING_ON = re.compile(r"censored|alive|survived|ongoing")
_EITHER = re.compile(r"(cens|censor)\d?")  # Some tables mark the event so, and some its absence.
_OUTCOMES = re.compile(r"f?status|event|cause")  # These may have a code for each way of ending.
_MOST_OUTCOMES = 4
_ANY_CODE = "With the value that marks the event in place of CODE"
_SAMPLE_ROWS = 2000
_MOST_COLUMNS = 300
_LEAST_TIED = 10  # Rows at the very longest time, to show that a study ended there.
_NEARLY_ALL = 0.98


class _Marker(NamedTuple):
    column: str
    event: str | None  # The value that seems to mean that the time is exact, if only one can.


def require_uncensored(problem: Problem, table: Table) -> None:
    """Any --family, or a formula or --keep that names the column, says that the user knows."""
    target = problem.formula.response.bare
    asked = problem.options.family
    if target is None or table.columns[target].kind != "number" or asked.name:
        return
    others = (n for n, each in table.columns.items() if each.kind != "date" and not each.origin)
    names = [name for name in others if name != target and name not in problem.kept]
    if problem.options.folds.time or not names:  # A forecast's target is an amount in each period.
        return
    sample = draw_sample(
        usable_rows(problem, table.source), _SAMPLE_ROWS, [target, *names[:_MOST_COLUMNS]]
    )
    time = sample.numbers(target)
    timed = any(map(_TIME.fullmatch, _words(target)))
    if time.min(initial=0) < 0 or len(np.unique(time)) <= 2:
        return
    found = (_marker(name, sample.columns[name], time, timed) for name in names[:_MOST_COLUMNS])
    if markers := [each for each in found if each]:
        raise _refusal(target, markers, table)


def _words(name: str) -> list[str]:
    return re.findall(r"[a-z]+\d*", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


def _marker(name: str, cells: Floats | Labels, time: Floats, timed: bool) -> _Marker | None:
    if not isinstance(cells, Labels) and len(np.unique(cells[:100])) > _MOST_OUTCOMES + 1:
        return None
    labels = cells if isinstance(cells, Labels) else as_labels(cells)
    values = sorted(labels.counts())
    if len(values) != 2:
        several = 2 < len(values) <= _MOST_OUTCOMES and not isinstance(cells, Labels)
        named = timed and _OUTCOMES.fullmatch(name.lower())
        return _Marker(name, None) if several and named else None
    rows = {value: labels.codes == labels.levels.index(value) for value in values}
    for ended, cut in values, values[::-1]:
        if _ends_with_study(time, rows[ended], rows[cut]):
            return _Marker(name, ended)
    if not timed:
        return None
    for ended, cut in values, values[::-1]:
        if _GOING_ON.fullmatch(cut.lower()):
            return _Marker(name, ended)
    no, yes = values if values[0].lower() not in AFFIRMATIVE or values[1] == "2" else values[::-1]
    if yes.lower() not in (*AFFIRMATIVE, "2"):
        return None
    words = _words(name)
    if any(map(_GOING_ON.fullmatch, words)):
        return _Marker(name, no)
    if any(map(_EITHER.fullmatch, words)):  # Rows that are cut off have lasted longer.
        return _Marker(name, min(values, key=lambda value: time[rows[value]].mean()))
    return _Marker(name, yes) if any(map(_ENDED.fullmatch, words)) else None


def _ends_with_study(time: Floats, ended: Mask, cut: Mask) -> bool:
    """Whether the rows that are `cut` all have the longest time, and the others seldom do."""
    longest = time == time.max()
    return bool(
        (longest & cut).sum() >= max(_LEAST_TIED, _NEARLY_ALL * cut.sum())
        and len(np.unique(time[ended])) > _LEAST_TIED / 2
        and longest[ended].mean() < 0.2
    )


def _formula(target: str, marker: _Marker, table: Table) -> str:
    event = quote(marker.column)
    value = marker.event or "CODE"
    if value.lower() not in AFFIRMATIVE:
        text = table.columns[marker.column].kind == "category"
        event += f" == '{value}'" if text else f" == {value}"
    return f'"Surv({quote(target)}, {event}) ~ ."'


def _refusal(target: str, markers: Sequence[_Marker], table: Table) -> UnbendError:
    """A table may have several kinds of event, and only the user knows which ends this time."""
    first = markers[0]
    columns = " or ".join(quoted(each.column) for each in markers)
    formulas = " or ".join(_formula(target, each, table) for each in markers)
    advice = f"If the event happened where it is {first.event}" if first.event else _ANY_CODE
    if len(markers) > 1:
        advice = "For the event that ends this time, and with --drop for the other outcomes"
    kept = " ".join(f"--keep {quoted(each.column)}" for each in markers)
    return UnbendError(
        f'{columns} seems to mark the rows in which "{target}" is cut off before the event, and a'
        f" plain fit would take those times for exact ones. {advice}, give the formula {formulas}."
        f" If no time is cut off, add {kept}."
    )
