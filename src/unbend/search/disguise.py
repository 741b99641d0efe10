"""Predictors that are the target in disguise: computed from it, or parts that add up to it."""

from collections.abc import Iterator

import numpy as np

from unbend.inference.finding import listed
from unbend.passes.blocks import Floats
from unbend.passes.moments import Moments
from unbend.search.learn import Learned
from unbend.solvers.least_squares import solve

_LEAST_ROWS = 12
_NEAR_COPY = 0.998  # Squared correlation.
_EXACT = 1e-4  # The share of the variance left unexplained.
_IN_ORDER = 0.97  # The share of rows that must keep their order, which allows for a few typos.
_ADVICE = "If it is known only once the target is, leave it out with --drop."


def disguises(learned: Learned) -> Iterator[tuple[str | None, str]]:
    """Each suspect column, or None for several together, with a warning."""
    sample, targets = learned.training.sample, list(learned.choice.simples)
    y, found = targets[0].y, False
    for name in learned.problem.predictors:
        present = ~sample.missing(name)
        if name in learned.inputs.left_out or present.sum() < _LEAST_ROWS:
            continue
        if learned.problem.readings[name].kind == "category":
            sign = _bands(
                sample.labels(name).codes[present].astype(float), y[present], ordered=False
            )
        else:
            x = sample.numbers(name)[present]
            sign = _copy(x, [t.z[present] for t in targets]) or _bands(x, y[present], ordered=True)
        if sign:
            found = True
            yield name, f'"{name}" may be the target in disguise: {sign}. {_ADVICE}'
    if not found and (parts := _formula(learned, y)):
        sentence = f"The target is all but exactly a sum or product of {listed(parts)}."
        yield None, f"{sentence} If one is known only once the target is, leave it out with --drop."


def _formula(learned: Learned, y: Floats) -> list[str]:
    """The columns of an exact fit, as they are or in logs: parts of a total, or a unit price."""
    for scale in np.array, np.log:
        numbers = [n for n in learned.search.inputs.numbers if np.isfinite(scale(n.extremes)).all()]
        if len(y) >= max(_LEAST_ROWS, 2 * len(numbers)) and np.isfinite(scale(y)).all():
            moments = Moments.of(scale(np.array([*(number.values for number in numbers), y]).T))
            if (found := solve(moments)).rss < _EXACT * moments.scatter[-1, -1]:
                sizes = np.abs(found.slopes) * moments.sd[:-1] / moments.sd[-1]
                return [f'"{numbers[k].column}"' for k in np.flatnonzero(sizes > 0.01)]
    return []


def _copy(x: Floats, responses: list[Floats]) -> str | None:
    closest = np.nan_to_num(np.atleast_2d(np.corrcoef([x, *responses]))[0, 1:] ** 2).max()
    return f"their correlation is {closest**0.5:.4f}" if closest > _NEAR_COPY else None


def _bands(x: Floats, y: Floats, ordered: bool) -> str | None:
    """Whether the target alone settles `x`, as a mark settles a grade."""
    order = np.argsort(y)
    steps = np.diff(x[order])
    changes = np.count_nonzero(steps)
    moves = steps[(steps != 0) & (np.diff(y[order]) != 0)]
    if ordered and len(moves) > max(len(x) / 4, _LEAST_ROWS):
        in_order = max(np.mean(moves > 0), np.mean(moves < 0)) > _IN_ORDER
        return "they put the rows in the same order" if in_order else None
    if not changes or steps[np.diff(y[order]) == 0].any():
        return None
    sizes = np.sort(np.unique(x, return_counts=True)[1])
    if len(sizes) == changes + 1 <= len(x) / 4 and sizes[:-1].sum() >= 5:
        return "each of its values covers its own stretch of the target"
    return None
