"""Warnings: a few rows that decide everything, labels read as numbers, the target in disguise."""

from collections.abc import Iterator

import numpy as np

from unbend.findings.decisions import Leak, LikelyLabel, WildRows
from unbend.passes.blocks import Floats, Labels, Mask
from unbend.passes.moments import Moments
from unbend.search.procedure import Selected
from unbend.solvers.least_squares import solve
from unbend.terms.expressions import Surv

_LEAST_WILD_ROWS = 20  # Among fewer, one row often holds half of the error.
_MOST_WILD = 5
_MOST_SCANNED = 100
# Of the search for leaks:
_LEAST_ROWS = 12
_MOST_ROWS = 5000
_NEAR_COPY = 0.998  # Squared correlation.
_EXACT = 1e-4  # The share of the variance left unexplained.
_WIDE_GAP = 5.0  # Times the gaps nearby. One that a cut happens to fall in is twice as wide.
_IN_ORDER = 0.97  # The share of rows that must keep their order, which allows for a few typos.


def wild_rows(selected: Selected) -> Iterator[WildRows]:
    smooth = selected.smooth
    losses = smooth.losses * smooth.shares
    if len(losses) < _LEAST_WILD_ROWS or smooth.loss < 1e-12 or not selected.problem.metric.squares:
        return
    worst = np.argsort(-losses)[: min(1 + len(losses) // 50, _MOST_WILD)]
    worst = worst[losses[worst] > 0.1 * losses.sum()]
    if (share := losses[worst].sum() / losses.sum()) > 0.5:
        positions = np.sort(selected.training.sample.positions[smooth.tested][worst])
        yield WildRows(tuple(map(selected.problem.locate, positions.tolist())), float(share))


def likely_labels(selected: Selected) -> Iterator[LikelyLabel]:
    """Numbers whose residuals differ by value far beyond chance, in a way that no curve follows."""
    smooth = selected.smooth
    rows = len(selected.training.sample)
    residual = smooth.residual * np.sqrt(smooth.scorer.weights / smooth.scorer.unit_weight)
    residual -= residual.mean()
    for number in list(smooth.transforms)[:_MOST_SCANNED]:
        values = number.distinct
        if number.is_date or not 5 <= values <= rows / 1.9:
            continue
        _, codes, sizes = np.unique(number.values, return_inverse=True, return_counts=True)
        means = np.bincount(codes, residual) / sizes
        between = means**2 @ sizes
        # A curve that was not fitted gives neighbouring values the same mean; a label does not.
        jumps = (np.diff(means) ** 2 / (1 / sizes[1:] + 1 / sizes[:-1])).sum()
        chance = (np.bincount(codes, residual**2) / sizes).sum()
        share = (between - chance) / (residual @ residual or np.inf)
        rough = jumps - chance > (between - chance) / 4
        if rough and share > 0.15 and between > chance * (1 + 5 * np.sqrt(2 / values)):
            yield LikelyLabel(number.column, values, float(share))


def leaks(selected: Selected) -> list[Leak]:
    """Predictors that are computed from the target, or parts that add up to it."""
    step = slice(None, None, len(selected.training.sample) // _MOST_ROWS + 1)
    sample = selected.training.sample.take(step)
    responses = np.array([form.z[step] for form in {each.form for each in selected.tried}])
    response = selected.problem.response
    ended = 1.0 * (response.observe(sample)[1] == 0) if isinstance(response, Surv) else None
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
            leak = None if _is_designed(x, y) else _copy(name, x, responses[:, present])
            leak = leak or _bands(name, x, y, ordered=True)
        if not leak and selected.problem.event and _separates(x, y):
            leak = Leak((name,), "separation")
        if not leak and ended is not None and _gives_the_event(x, present, ended):
            leak = Leak((name,), "event")
        found.append(leak)
    return [leak for leak in found if leak] or _formula(selected, step)


def _gives_the_event(x: Floats, present: Mask, ended: Floats) -> bool:
    """By its values; or by being empty, as a cause of death is for the living."""
    return _separates(present.astype(float), ended) or _separates(x, ended[present])


def _formula(selected: Selected, rows: slice) -> list[Leak]:
    """The columns of an exact fit, as they are or in logs: parts of a total, or a unit price."""
    y = selected.chosen.form.y[rows]
    for scale in np.array, np.log:
        numbers = [n for n in selected.chosen.transforms if np.isfinite(scale(n.extremes)).all()]
        if len(y) >= max(_LEAST_ROWS, 2 * len(numbers)) and np.isfinite(scale(y)).all():
            moments = Moments.of(scale(np.array([*(n.values[rows] for n in numbers), y]).T))
            if (found := solve(moments)).rss < _EXACT * moments.scatter[-1, -1]:
                sizes = np.abs(found.slopes) * moments.sd[:-1] / moments.sd[-1]
                used = [numbers[k] for k in np.flatnonzero(sizes > 0.01)]
                if used and all(_is_designed(number.values[rows], y) for number in used):
                    return []
                columns = tuple(number.column for number in used)
                return [Leak(columns, "product" if scale is np.log else "sum")]
    return []


def _is_designed(x: Floats, y: Floats) -> bool:
    """Whether `x` was set and the target then measured, as for a calibration standard.

    Then its values come in even steps or dilutions, equally often; or the targets cluster at each.
    """
    values, counts = np.unique(x, return_counts=True)
    steps = np.diff(values), np.diff(np.log(values[values > 0]))
    even = any(len(each) > 1 and np.allclose(each, each[0], rtol=0.01, atol=0) for each in steps)
    return bool(even and not np.ptp(counts) and not _is_a_line(x, y)) or _clusters(x, y)


def _is_a_line(x: Floats, y: Floats) -> bool:
    """A measurement has some noise, and a copy none."""
    return bool(np.corrcoef(x, y)[0, 1] ** 2 > 1 - 1e-12)


def _clusters(x: Floats, y: Floats) -> bool:
    """Where `x` is cut from the target, the targets run on across each cut with no wider gap."""
    order = np.argsort(y)
    gaps = np.diff(y[order])
    across = np.diff(x[order])[gaps > 0] != 0
    gaps = gaps[gaps > 0]
    if not 0 < across.sum() < 0.6 * len(across):
        return False
    nearby = np.convolve(np.pad(gaps[~across], 3, "edge"), np.ones(6) / 6, "valid")
    places = np.cumsum(~across)[across]
    return bool(np.median(gaps[across] / nearby[places]) > _WIDE_GAP)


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
        ranks = (np.sort(x) == np.arange(1, len(x) + 1)).all()
        leaks = in_order and (ranks or not _is_designed(x, y))
        return Leak((name,), "same_order") if leaks else None
    if not changes or steps[tied].any():
        return None
    sizes = np.sort(np.unique(x, return_counts=True)[1])
    if len(sizes) == changes + 1 <= len(x) / 4 and sizes[:-1].sum() >= 5 and not _clusters(x, y):
        return Leak((name,), "bands")
    return None
