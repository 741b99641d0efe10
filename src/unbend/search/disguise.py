"""Predictors that are the target in disguise: computed from it, or parts that add up to it."""

from collections.abc import Iterator

import numpy as np

from unbend.inference.finding import listed
from unbend.passes.blocks import Floats
from unbend.search.learn import Learned
from unbend.search.picks import shares

_LEAST_ROWS = 12
_NEAR_COPY = 0.998  # Squared correlation.
_EXACT = 1e-6  # The share of the variance left unexplained.
_ADVICE = "If it is known only once the target is, leave it out with --drop."


def disguises(learned: Learned) -> Iterator[tuple[str | None, str]]:
    """Each suspect column, or None for several together, with a warning."""
    sample, targets = learned.training.sample, list(learned.choice.simples)
    y, found = targets[0].y, False
    for name in learned.problem.predictors:
        present = ~sample.missing(name)
        if name in learned.inputs.left_out or present.sum() < max(_LEAST_ROWS, len(y) / 2):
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
    simple, judge = learned.choice.simple, learned.search.judge
    if not found and len(y) >= _LEAST_ROWS and simple.loss < _EXACT * (y.std() / judge.unit) ** 2:
        parts = [
            f'"{s.columns[0]}"'
            for s in shares(learned.equation)
            if s.size > 1e-3 and s.kind == "column"
        ]
        if parts:
            sentence = f"The target is all but exactly a formula of {listed(parts)}."
            yield (
                None,
                f"{sentence} If one is known only once the target is, leave it out with --drop.",
            )


def _copy(x: Floats, responses: list[Floats]) -> str | None:
    closest = np.nan_to_num(np.atleast_2d(np.corrcoef([x, *responses]))[0, 1:] ** 2).max()
    return f"their correlation is {closest**0.5:.4f}" if closest > _NEAR_COPY else None


def _bands(x: Floats, y: Floats, ordered: bool) -> str | None:
    """Whether the target alone settles `x`, as a mark settles a grade."""
    order = np.argsort(y)
    steps = np.diff(x[order])
    changes = np.count_nonzero(steps)
    if not changes or steps[np.diff(y[order]) == 0].any():
        return None
    if ordered and changes > len(x) / 4:
        return (
            "they put the rows in the same order"
            if len(np.unique(np.sign(steps[steps != 0]))) == 1
            else None
        )
    sizes = np.sort(np.unique(x, return_counts=True)[1])
    if len(sizes) == changes + 1 <= len(x) / 4 and sizes[:-1].sum() >= 5:
        return "each of its values covers its own stretch of the target"
    return None
