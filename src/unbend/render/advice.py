"""A profile's advice on scaling, transforms and penalties, in words."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Literal

from unbend.profiling import advice as hints
from unbend.profiling.records import ColumnProfile, Profile
from unbend.record import Record
from unbend.render.wording import rounded
from unbend.tables.wording import counted

Locate = Callable[[int], str]  # Puts a row's position in words.
Topic = Literal["scale", "normalize", "standardize", "transform", "regularize"]
_MOST_SQUEEZED = 3
_COLLINEAR = 0.9
_ROWS_PER_TERM = 10


class Advice(Record):
    topic: Topic
    column: str | None
    text: str


def advise(profile: Profile, terms: Mapping[str, str], locate: Locate) -> Iterator[Advice]:
    """Of the columns that `terms` spells for a formula. Each topic starts with a general word."""
    own = [column for column in profile.columns if column.name in terms]
    columns = hints.varying(own)
    if not columns:
        return
    yield Advice("scale", None, _scale(columns))
    squeezes = hints.squeezes(columns)
    term = terms[(squeezes[0].column if squeezes else columns[0]).name]
    said = f", as in minmax({term}). No outlier gets in its way."
    if squeezes:
        said = (
            f". Outliers squeeze the other values together; minmax({term}, trim = 0.05) takes the"
            " range without the tails."
        )
    yield Advice("normalize", None, f"Normalizing maps a column onto 0 to 1{said}")
    for each in squeezes[:_MOST_SQUEEZED]:
        yield Advice("normalize", each.column.name, squeeze_words(each, profile.rows, locate))
    said = (
        f"Standardizing subtracts the mean and divides by the sd, as in zscore({term}). It changes"
        f" the units, not the shape; robust({term}) uses the median and IQR, which outliers do not"
        " move."
    )
    yield Advice("standardize", None, said)
    skewed = hints.skewed(columns)
    said = "These columns are skewed." if skewed else "No column has a skew beyond 1."
    said += (
        " Predictors need not be normal, so skew is only a hint: unbend fit tries transforms and"
        " keeps those that lower held-out error."
    )
    yield Advice("transform", None, said)
    for column in skewed:
        yield Advice("transform", column.name, _transform(column, terms[column.name]))
    yield Advice("regularize", None, _regularize(profile, own))


def _scale(columns: Sequence[ColumnProfile]) -> str:
    said = (
        "No scaling changes the error of least squares with an intercept. It matters once there "
        "is a penalty, so lm and fit then scale the columns for you."
    )
    narrow = min(columns, key=hints.span)
    wide = max(columns, key=hints.span)
    ratio = hints.span(wide) / hints.span(narrow)
    if not 2 <= ratio < math.inf:
        return said
    times = rounded(ratio, 2)
    return f'The range of "{wide.name}" is {times} times that of "{narrow.name}". {said}'


def squeeze_words(squeeze: hints.Squeeze, rows: int, locate: Locate) -> str:
    others = rows - squeeze.column.missing - squeeze.outliers
    said = f"{squeeze.outliers:,} outliers squeeze the other {others:,} values"
    if culprit := squeeze.culprit:
        where = f"{rounded(culprit.value, 7)}, {locate(culprit.position)}"
        said = f"one value ({where}) squeezes the other {others:,}"
    share = f"{squeeze.share:.0%}" if squeeze.share >= 0.01 else "under 1%"
    return f'"{squeeze.column.name}": {said} into {share} of the range.'


def _transform(column: ColumnProfile, term: str) -> str:
    skew = f"{column.skewness:.1f}"
    if best := hints.suggested_transform(column):
        return f"{best.term} takes the skew from {skew} to {best.skewness:z.1f}."
    if column.q1 == column.q3:
        return f'"{column.name}" (skew {skew}) is mostly one value, which no curve spreads.'
    return f"yeojohnson({term}) estimates a power for a skew of {skew}."


def _regularize(profile: Profile, columns: Sequence[ColumnProfile]) -> str:
    categories = (each for each in columns if each.kind == "category" and each.role is None)
    indicators = sum((each.distinct or 1) - 1 for each in categories)
    count = len(hints.varying(columns)) - 1 + indicators  # One of the numbers will be the target.
    terms = counted(count, "term")
    reasons = []
    if profile.rows < _ROWS_PER_TERM * count:
        reasons.append(f"using every column makes {terms} for only {profile.rows:,} rows")
    for pair in profile.correlations.strongest[:1]:
        if abs(pair.r) >= _COLLINEAR:
            reasons.append(f'"{pair.first}" and "{pair.second}" move together (r = {pair.r:.2f})')
    verdict = f"It may not be needed: {profile.rows:,} rows are plenty for {terms}."
    if reasons:
        verdict = f"It may help here: {', and '.join(reasons)}."
    return (
        "Regularizing (ridge, lasso) leaves the data alone and shrinks the coefficients, so that "
        f"a model with many terms stops fitting noise. {verdict}"
    )
