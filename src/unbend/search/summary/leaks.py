"""Predictors that are the target in disguise: computed from it, or parts that add up to it."""

from collections.abc import Iterator

import numpy as np

from unbend.findings.decisions import Leak
from unbend.passes.blocks import Floats
from unbend.passes.moments import Moments
from unbend.search.procedure import Selected
from unbend.solvers.least_squares import solve

_LEAST_ROWS = 12
_MOST_ROWS = 5000
_NEAR_COPY = 0.998  # Squared correlation.
_EXACT = 1e-4  # The share of the variance left unexplained.
_IN_ORDER = 0.97  # The share of rows that must keep their order, which allows for a few typos.


def leaks(selected: Selected) -> Iterator[Leak]:
    sample = selected.training.sample
    forms = {each.form for each in selected.tried}
    step = slice(None, None, len(sample) // _MOST_ROWS + 1)
    sample = sample.take(step)
    y = selected.chosen.form.y[step]
    found = False
    left_out = {each.column for each in selected.predictors.left_out}
    for name in selected.problem.predictors:
        present = ~sample.missing(name)
        if name in left_out or present.sum() < _LEAST_ROWS:
            continue
        if selected.problem.readings[name].kind == "category":
            x = sample.labels(name).codes[present].astype(float)
            leak = _bands(name, x, y[present], ordered=False)
        else:
            x = sample.numbers(name)[present]
            responses = [f.z[step][present] for f in forms]
            leak = _copy(name, x, responses) or _bands(name, x, y[present], ordered=True)
        if leak := leak or (_tells(name, x, y[present]) if selected.problem.event else None):
            found = True
            yield leak
    if not found:
        yield from _formula(selected, step)


def _formula(selected: Selected, rows: slice) -> Iterator[Leak]:
    """The columns of an exact fit, as they are or in logs: parts of a total, or a unit price."""
    y = selected.chosen.form.y[rows]
    for scale in np.array, np.log:
        numbers = [n for n in selected.chosen.transforms if np.isfinite(scale(n.extremes)).all()]
        if len(y) >= max(_LEAST_ROWS, 2 * len(numbers)) and np.isfinite(scale(y)).all():
            moments = Moments.of(scale(np.array([*(n.values[rows] for n in numbers), y]).T))
            if (found := solve(moments)).rss < _EXACT * moments.scatter[-1, -1]:
                sizes = np.abs(found.slopes) * moments.sd[:-1] / moments.sd[-1]
                columns = tuple(numbers[k].column for k in np.flatnonzero(sizes > 0.01))
                yield Leak(columns, "product" if scale is np.log else "sum")
                return


def _copy(name: str, x: Floats, responses: list[Floats]) -> Leak | None:
    closest = np.nan_to_num(np.atleast_2d(np.corrcoef([x, *responses]))[0, 1:] ** 2).max()
    return Leak((name,), "correlation", float(closest**0.5)) if closest > _NEAR_COPY else None


def _tells(name: str, x: Floats, y: Floats) -> Leak | None:
    """Whether a threshold on `x`, or its few values, tell every yes from every no."""
    yes = x[y == 1]
    no = x[y == 0]
    if min(len(yes), len(no)) < _LEAST_ROWS:
        return None
    apart = len(np.unique(x)) <= len(x) / 10 and not np.isin(yes, no).any()
    return (
        Leak((name,), "separation")
        if apart or yes.min() > no.max() or no.min() > yes.max()
        else None
    )


def _bands(name: str, x: Floats, y: Floats, ordered: bool) -> Leak | None:
    """Whether the target alone settles `x`, as a mark settles a grade."""
    order = np.argsort(y)
    steps = np.diff(x[order])
    changes = np.count_nonzero(steps)
    moves = steps[(steps != 0) & (np.diff(y[order]) != 0)]
    if ordered and len(moves) > max(len(x) / 4, _LEAST_ROWS):
        in_order = max(np.mean(moves > 0), np.mean(moves < 0)) > _IN_ORDER
        return Leak((name,), "same_order") if in_order else None
    if not changes or steps[np.diff(y[order]) == 0].any():
        return None
    sizes = np.sort(np.unique(x, return_counts=True)[1])
    if len(sizes) == changes + 1 <= len(x) / 4 and sizes[:-1].sum() >= 5:
        return Leak((name,), "bands")
    return None
