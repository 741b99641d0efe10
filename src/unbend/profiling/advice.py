"""What the summaries suggest. These are hints: only held-out error, in `fit`, can decide."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence

from unbend.profiling.records import Advice, Box, ColumnProfile, Correlations
from unbend.tables.wording import counted

_SKEWED = 1.0
_WORTHWHILE = 0.7  # A transform is suggested if it leaves at most this share of the skew.
_SQUEEZED = 0.5
_MOST_SQUEEZED_NAMED = 3
_COLLINEAR = 0.9
_ROWS_PER_TERM = 10


def advise(
    rows: int,
    columns: Sequence[ColumnProfile],
    correlations: Correlations,
    terms: Mapping[str, str],
    locate: Callable[[int], str],
) -> tuple[Advice, ...]:
    """`terms` spells each column's name for a formula; `locate` puts a row's position in words."""
    usable = [column for column in columns if column.role is None]
    varying = [column for column in usable if column.sd]
    if not varying:
        return ()
    return (
        *_scale(varying),
        *_normalize(varying, rows, terms, locate),
        _standardize(varying, terms),
        *_transform(varying, terms),
        _regularize(rows, usable, correlations),
    )


def _span(column: ColumnProfile) -> float:
    assert column.min is not None and column.max is not None
    return column.max - column.min


def _figure(value: float) -> str:
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e12 else f"{value:.4g}"


def _scale(columns: Sequence[ColumnProfile]) -> Iterator[Advice]:
    text = (
        "No scaling changes the error of least squares with an intercept. It matters once there "
        "is a penalty, so lm and fit then scale the columns for you."
    )
    narrow, wide = min(columns, key=_span), max(columns, key=_span)
    if 2 <= (ratio := _span(wide) / _span(narrow)) < math.inf:
        text = (
            f'The range of "{wide.name}" is {_figure(float(f"{ratio:.2g}"))} times that of '
            f'"{narrow.name}". {text}'
        )
    yield Advice("scale", None, text)


def _normalize(
    columns: Sequence[ColumnProfile],
    rows: int,
    terms: Mapping[str, str],
    locate: Callable[[int], str],
) -> Iterator[Advice]:
    meaning = "Normalizing maps a column onto 0 to 1"
    squeezed = sorted(
        (
            (*_squeeze(column, column.box, rows, locate), column.name)
            for column in columns
            if column.box and column.box.outliers
        ),
        key=lambda found: found[0],
    )
    if not squeezed:
        example = f"minmax({terms[columns[0].name]})"
        yield Advice("normalize", None, f"{meaning}, as in {example}. No outlier gets in its way.")
        return
    trimmed = f"minmax({terms[squeezed[0][2]]}, trim = 0.05)"
    yield Advice(
        "normalize",
        None,
        f"{meaning}. Outliers squeeze the other values together; {trimmed} takes the range "
        "without the tails.",
    )
    for rank, (share, culprit, name) in enumerate(squeezed[:_MOST_SQUEEZED_NAMED]):
        if rank == 0 or share < _SQUEEZED:
            percent = f"{share:.0%}" if share >= 0.01 else "under 1%"
            yield Advice("normalize", name, f'"{name}": {culprit} {percent} of the range.')


def _squeeze(
    column: ColumnProfile, box: Box, rows: int, locate: Callable[[int], str]
) -> tuple[float, str]:
    """The share of the range left to the other values, and the words for what squeezes them."""
    lows = [*(outlier.value for outlier in box.below), box.low]
    highs = [*(outlier.value for outlier in box.above), box.high]
    without_one = [(highs[0] - lows[1], box.below[0])] if box.below else []
    without_one += [(highs[1] - lows[0], box.above[0])] if box.above else []
    rest, farthest = min(without_one, key=lambda option: option[0])
    present, span = rows - column.missing, _span(column)
    if box.outliers == 1 or rest / span < _SQUEEZED:
        where = f"{_figure(farthest.value)}, {locate(farthest.position)}"
        return rest / span, f"one value ({where}) squeezes the other {present - 1:,} into"
    others = present - box.outliers
    words = f"{box.outliers:,} outliers squeeze the other {others:,} values into"
    return (box.high - box.low) / span, words


def _standardize(columns: Sequence[ColumnProfile], terms: Mapping[str, str]) -> Advice:
    column = max(columns, key=lambda column: (not column.two_valued, abs(_farthest_z(column))))
    term = terms[column.name]
    return Advice(
        "standardize",
        None,
        f"Standardizing subtracts the mean and divides by the sd, as in zscore({term}), whose "
        f"farthest value is {_farthest_z(column):.1f}. It changes the units, not the shape; "
        f"robust({term}) uses the median and IQR, which outliers do not move.",
    )


def _farthest_z(column: ColumnProfile) -> float:
    assert column.sd and column.mean is not None
    ends = (end for end in (column.max, column.min) if end is not None)
    return max(((end - column.mean) / column.sd for end in ends), key=abs)


def _transform(columns: Sequence[ColumnProfile], terms: Mapping[str, str]) -> Iterator[Advice]:
    # No transform changes the shape of a column with two values.
    skews = [(c.skewness, c) for c in columns if c.skewness is not None and not c.two_valued]
    skewed = [(skew, column) for skew, column in skews if abs(skew) > _SKEWED]
    found = "These columns are skewed." if skewed else "No column has a skew beyond 1."
    yield Advice(
        "transform",
        None,
        f"{found} Predictors need not be normal, so skew is only a hint: unbend fit tries "
        "transforms and keeps those that lower held-out error.",
    )
    for skew, column in sorted(skewed, key=lambda pair: -abs(pair[0])):
        best = min(column.trials, key=lambda trial: abs(trial.skewness), default=None)
        if best and abs(best.skewness) <= _WORTHWHILE * abs(skew):
            hint = f"{best.term} takes the skew from {skew:.1f} to {best.skewness:z.1f}."
        elif column.q1 == column.q3:
            hint = f'"{column.name}" (skew {skew:.1f}) is mostly one value, which no curve spreads.'
        else:
            hint = f"yeojohnson({terms[column.name]}) estimates a power for a skew of {skew:.1f}."
        yield Advice("transform", column.name, hint)


def _regularize(rows: int, columns: Sequence[ColumnProfile], correlations: Correlations) -> Advice:
    levels = (column.distinct or 1 for column in columns if column.kind == "category")
    # One of the numbers will be the target.
    terms = sum(bool(column.sd) for column in columns) - 1 + sum(count - 1 for count in levels)
    per_term = rows / terms if terms else math.inf
    reasons = []
    if per_term < _ROWS_PER_TERM:
        reasons.append(f"using every column makes {counted(terms, 'term')} for only {rows:,} rows")
    if correlations.strongest and abs((pair := correlations.strongest[0]).r) >= _COLLINEAR:
        reasons.append(f'"{pair.first}" and "{pair.second}" move together (r = {pair.r:.2f})')
    verdict = (
        f"It may help here: {', and '.join(reasons)}."
        if reasons
        else f"It may not be needed: {rows:,} rows are plenty for {counted(terms, 'term')}."
    )
    return Advice(
        "regularize",
        None,
        "Regularizing (ridge, lasso) leaves the data alone and shrinks the coefficients, so that "
        f"a model with many terms stops fitting noise. {verdict}",
    )
