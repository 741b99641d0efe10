"""Columns that name rows rather than measure them.

A number is left out only if its name agrees: 1, 2, 3 may be a dose as well as a row's number.
"""

import re
from typing import NamedTuple

import numpy as np

from unbend.passes.blocks import Block, Floats, Labels
from unbend.passes.sample import draw_sample
from unbend.passes.source import MemorySource
from unbend.tables.cells.dates import days_from_numbers
from unbend.tables.cells.markers import COMPOUNDS
from unbend.tables.table import Table

_SAMPLE_ROWS = 100_000
_LEAST_GROUPS = 5
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\d_A-Z]+|\d+|#")
# Each pattern is for a name's words, in lower case with single spaces.
_UNITS = (
    "subject|patient|participant|person|individual|respondent|customer|client|user|student|employee"
    "|household|account|order|invoice|ticket|transaction|sample|case|record|item|roll"
)
_ROW_NUMBER = re.compile(
    r"#|unnamed( \d+)*|index( level 0)?|level 0|idx|instant|order|no|nr|obs(ervation)?|case|record"
    r"|(row|obs|s|sl|sr|serial|line) ?(n|no|nr|num|number|names?|index|#)|row|serial"
)
_IDENTIFIER = re.compile(
    rf"(.* )?(id|uuid|guid|identifier)|id .*|pid|rowid|({_UNITS}) ?(id|no|nr|num|number|#)"
)
_GROUP = re.compile(r"subject|patient|participant|person|individual|respondent|household|firm")
_DATE = re.compile(r"\b(date|datetime|timestamp|day|when|datum|fecha|data)$")
_LABEL = re.compile(
    r"(.* )?(zip|zipcode|postcode|plz|fips|code|phone|isbn|sku|(shirt|jersey|kit) (no|number))"
)
_NOMINAL = re.compile(
    "region|state|county|district|province|country|site|store|clinic|cent(er|re)|hospital|provider"
    "|party|race|ethnicity|religion|occupation|industry|sector|department|brand|type|origin|diet"
    "|block|plot|batch|litter|treatment|trt|marital( status)?"
)
_NUMBERED = re.compile(
    rf"({_NOMINAL.pattern}|{_UNITS}|prov|hosp|sch|school|class|child|town|dist|pers|plant|firm|prod"
    r"|product|cust|dept|team|group) ?(id|no|nr|num|number|code)"
)
_PERIOD_OR_UNIT = re.compile(
    rf"year|quarter|month|week|day|date|time|period|wave|group|unit|entity|school|city|{_UNITS}"
)
_FEW_LABELS = 5


class Role(NamedTuple):
    leave_out: bool
    reason: str  # Completes 'Left out "id": ...', as in "a row number".
    repeating_identifier: bool = False


def find_roles(table: Table) -> dict[str, Role]:
    """The columns that are not ordinary predictors; the others have no entry."""
    source = table.source
    if isinstance(source, MemorySource) and source.rows <= _SAMPLE_ROWS:
        rows = source.block
    else:
        rows = draw_sample(source, _SAMPLE_ROWS)
    roles = {}
    for position, (name, reading) in enumerate(table.columns.items()):
        words = name_words(name)
        role = None
        if reading.kind == "category":
            role = _of_category(words, rows.labels(name))
        elif reading.kind == "number" and len(rows) > 2:
            # pandas and R write their row numbers first, under no name.
            unnamed = position == 0 and _is_unnamed(table, name)
            role = _of_number(words, rows, rows.numbers(name), unnamed)
        if role:
            roles[name] = role
    return roles


def numbered_labels(table: Table) -> list[str]:
    """Columns of numbers that repeat, under the name of something that has no size."""
    patterns = _IDENTIFIER, _GROUP, _LABEL, _NOMINAL, _NUMBERED
    names = [
        name
        for name, reading in table.columns.items()
        if reading.kind == "number" and any(each.fullmatch(name_words(name)) for each in patterns)
    ]
    if not names:
        return []
    rows = draw_sample(table.source, _SAMPLE_ROWS, names)
    return [name for name in names if _may_be_labels(rows.numbers(name))]


def _may_be_labels(values: Floats) -> bool:
    present = values[~np.isnan(values)]
    distinct = np.unique(present)
    least_rows = 10 if (distinct % 1).any() else 3  # For each value.
    if not 3 <= len(distinct) <= len(present) / least_rows:
        return False
    # A count, such as of stays in hospital, is most often 0.
    return len(distinct) <= _FEW_LABELS or bool(np.mean(present == 0) < 2 / len(distinct))


def names_a_grouping(name: str) -> bool:
    """Whether the name is that of units or periods, such as firm, store_id or year."""
    patterns = _IDENTIFIER, _GROUP, _LABEL, _NOMINAL, _NUMBERED, _PERIOD_OR_UNIT
    return any(pattern.fullmatch(name_words(name)) for pattern in patterns)


def name_words(name: str) -> str:
    return " ".join(_WORD.findall(name)).lower()


def _is_unnamed(table: Table, name: str) -> bool:
    blank = table.titles.get(name) == "" and any(table.titles.values())
    return blank or name == "...1"


def _of_number(words: str, rows: Block, values: Floats, unnamed: bool) -> Role | None:
    counter = unnamed or _ROW_NUMBER.fullmatch(words)
    identifier = _IDENTIFIER.fullmatch(words)
    group = _GROUP.fullmatch(words)
    label = _LABEL.fullmatch(words)
    if _DATE.search(words) and (20_000 < np.fmin.reduce(values) <= np.fmax.reduce(values)):
        days = days_from_numbers(values[~np.isnan(values)])
        if ((days > -10_000) & (days < 30_000)).all():
            return Role(False, "a number that looks like a date (--as COL=date reads it as one)")
    if not (counter or identifier or group or label):
        offset = values[0] - rows.positions[0]
        if offset in (0, 1) and len(rows) >= 10 and (values - rows.positions == offset).all():
            return Role(False, "perhaps a row number, since it counts the rows")
        return None
    present = values[~np.isnan(values)]
    distinct = np.unique(present)
    if len(distinct) < 3:
        return None
    steps = np.diff(distinct)
    even = bool(np.allclose(steps, steps[0], rtol=1e-6, atol=0))
    if not (even or _on_a_grid(distinct, steps)):
        return None
    if counter and len(distinct) == len(values):
        years = distinct[0] >= 1800 and distinct[-1] <= 2100
        months = (
            distinct[0] > 180_000 and distinct[-1] < 210_100 and np.all((distinct - 1) % 100 < 12)
        )
        scattered = not unnamed and not even and not (np.diff(values) > 0).all()
        large = distinct[-1] > 10 * rows.positions[-1]
        if words in ("index", "no", "order") and scattered and large:
            return None  # A price index, or nitric oxide.
        return None if years or months else Role(True, "a row number")
    if (identifier or group) and len(distinct) >= 0.9 * len(present):
        return Role(True, "a row number" if even else "an identifier")
    if identifier or group or label:
        repeating = not label and len(distinct) >= _LEAST_GROUPS
        return Role(False, "a number that looks like a label", repeating)
    return None


def _on_a_grid(distinct: Floats, steps: Floats) -> bool:
    """Whole numbers, in these units or some others."""
    multiples = steps / steps.min()
    scaled = multiples.max() < 1000 and np.allclose(multiples, multiples.round(), rtol=0, atol=1e-6)
    return bool((distinct % 1 == 0).all() or (scaled and np.median(multiples) < 1.5))


def _of_category(words: str, labels: Labels) -> Role | None:
    counts = np.bincount(labels.codes + 1, minlength=1)[1:]
    present = int(counts.sum())
    if present and (held := COMPOUNDS.get(labels.levels[counts.argmax()])):
        return Role(True, f"a column of {held}, not of single values")
    alone = int(np.count_nonzero(counts == 1))
    if alone >= 3 and 2 * alone > present:
        examples = [labels.levels[code] for code in np.flatnonzero(counts == 1)[:200].tolist()]
        if sum(len(text.split()) for text in examples) > 6 * len(examples):
            return Role(True, "free text")
        if alone > 0.8 * present:
            return Role(True, "an identifier, different in nearly every row")
    named = any(each.fullmatch(words) for each in (_IDENTIFIER, _GROUP, _NUMBERED))
    if named and np.count_nonzero(counts) >= _LEAST_GROUPS:
        return Role(False, "an identifier that repeats", repeating_identifier=True)
    return None
