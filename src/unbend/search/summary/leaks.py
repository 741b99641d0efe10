"""Predictors that are the target in disguise: computed from it, or parts that add up to it."""

import numpy as np

from unbend.findings.decisions import Leak
from unbend.passes.blocks import Floats, Labels
from unbend.passes.moments import Moments
from unbend.search.procedure import Selected
from unbend.solvers.least_squares import solve

_LEAST_ROWS = 12
_MOST_ROWS = 5000
_NEAR_COPY = 0.998  # Squared correlation.
_EXACT = 1e-4  # The share of the variance left unexplained.
_IN_ORDER = 0.97  # The share of rows that must keep their order, which allows for a few typos.


def leaks(selected: Selected) -> list[Leak]:
    step = slice(None, None, len(selected.training.sample) // _MOST_ROWS + 1)
    sample = selected.training.sample.take(step)
    responses = np.array([form.z[step] for form in {each.form for each in selected.tried}])
    found = []
    for name in selected.usable:
        present = ~sample.missing(name)
        if present.sum() < _LEAST_ROWS:
            continue
        values = sample.columns[name][present]
        y = selected.chosen.form.y[step][present]
        if isinstance(values, Labels):
            x = values.codes.astype(float)
            leak = _bands(name, x, y, ordered=False)
        else:
            x = values
            leak = _copy(name, x, responses[:, present]) or _bands(name, x, y, ordered=True)
        if not leak and selected.problem.event and _separates(x, y):
            leak = Leak((name,), "separation")
        found.append(leak)
    return [leak for leak in found if leak] or _formula(selected, step)


def _formula(selected: Selected, rows: slice) -> list[Leak]:
    """The columns of an exact fit, as they are or in logs: parts of a total, or a unit price."""
    y = selected.chosen.form.y[rows]
    for scale in np.array, np.log:
        numbers = [n for n in selected.chosen.transforms if np.isfinite(scale(n.extremes)).all()]
        if len(y) >= max(_LEAST_ROWS, 2 * len(numbers)) and np.isfinite(scale(y)).all():
            moments = Moments.of(scale(np.array([*(n.values[rows] for n in numbers), y]).T))
            if (found := solve(moments)).rss < _EXACT * moments.scatter[-1, -1]:
                sizes = np.abs(found.slopes) * moments.sd[:-1] / moments.sd[-1]
                columns = tuple(numbers[k].column for k in np.flatnonzero(sizes > 0.01))
                return [Leak(columns, "product" if scale is np.log else "sum")]
    return []


def _copy(name: str, x: Floats, responses: Floats) -> Leak | None:
    closest = np.nan_to_num(np.corrcoef(x, responses)[0, 1:] ** 2).max()
    return Leak((name,), "correlation", float(closest**0.5)) if closest > _NEAR_COPY else None


def _separates(x: Floats, y: Floats) -> bool:
    """Whether a threshold on `x`, or its few values, tell every yes from every no."""
    yes = x[y == 1]
    no = x[y == 0]
    if min(len(yes), len(no)) < _LEAST_ROWS:
        return False
    apart = len(np.unique(x)) <= len(x) / 10 and not np.isin(yes, no).any()
    return bool(apart or yes.min() > no.max() or no.min() > yes.max())


def _bands(name: str, x: Floats, y: Floats, ordered: bool) -> Leak | None:
    """Whether the target alone settles `x`, as a mark settles a grade."""
    order = np.argsort(y)
    steps = np.diff(x[order])
    changes = np.count_nonzero(steps)
    tied = np.diff(y[order]) == 0
    moves = steps[(steps != 0) & ~tied]
    if ordered and len(moves) > max(len(x) / 4, _LEAST_ROWS):
        in_order = max(np.mean(moves > 0), np.mean(moves < 0)) > _IN_ORDER
        return Leak((name,), "same_order") if in_order else None
    if not changes or steps[tied].any():
        return None
    sizes = np.sort(np.unique(x, return_counts=True)[1])
    if len(sizes) == changes + 1 <= len(x) / 4 and sizes[:-1].sum() >= 5:
        return Leak((name,), "bands")
    return None
