"""Where errors are larger: at filled cells, at thin or unseen levels, and along predictors."""

from collections.abc import Sequence

import msgspec
import numpy as np

from unbend.model.calibrated import Points
from unbend.model.widening import Widening
from unbend.passes.blocks import Floats
from unbend.passes.moments import Moments
from unbend.search.bench import Bench
from unbend.search.holdout import Holdout
from unbend.search.parts import Part
from unbend.search.shrinkage import by_evidence
from unbend.terms.design import Design, Factor

_LEAST_GAIN = 12.0  # In deviance, for the predictors to say anything of the noise.
_LEAST_NOISE = 0.1


def for_unknowns(
    bench: Bench,
    design: Design,
    parts: Sequence[Part],
    moments: Moments,
    slopes: Floats,
    lookups: Sequence[Floats],
    held_out: Floats,
) -> Widening:
    """A filled cell or an unseen level misses by about as much as its column moves the equation.

    `lookups` holds the variances of the levels' effects, for the design's last terms.
    """
    members: dict[str, list[int]] = {}
    for part, span in zip(parts, design.spans, strict=False):
        if len(part.columns) == 1:
            members.setdefault(part.columns[0], []).extend(span)
    variances = {
        name: max(float(slopes[k] @ moments.scatter[np.ix_(k, k)] @ slopes[k]), 0) / moments.weight
        for name, k in members.items()
    }
    factors = {i: v for i, v in design.used.items() if isinstance(v, Factor)}
    coded = {factor.source for factor in factors.values()}
    gaps = {name: variance for name, variance in variances.items() if name not in coded}
    noise = _noise_variance(bench, gaps, held_out)
    levels = {
        i: (*[0.0] * factor.width, *[variances.get(factor.source, 0) / noise] * 2)
        for i, factor in factors.items()
        if isinstance(factor.source, str)
    }
    for term, by_code in zip(design.terms[len(parts) :], lookups, strict=True):
        levels[term.variables[0]] = tuple(by_code.tolist())
    return Widening({name: variance / noise for name, variance in gaps.items()}, levels)


def _noise_variance(bench: Bench, gaps: dict[str, float], held_out: Floats) -> float:
    """What is left of the squared error once the filled cells have had their part."""
    tested, added = ~np.isnan(held_out), np.zeros(len(held_out))
    for name, variance in gaps.items():
        added += variance * bench.sample.missing(name)
    squares, added = (held_out**2 * bench.weights)[tested], (added * bench.weights)[tested]
    noise = total = squares.mean() + 1e-20 * sum(gaps.values()) + 1e-300
    for _ in range(8 if added.any() else 0):
        noise = max(noise * np.mean(squares / (noise + added)), 1e-4 * total)
    return float(noise)


def with_noise(widening: Widening, bench: Bench, parts: Sequence[Part], scores: Floats) -> Widening:
    """A ridge regression of the errors' sizes on the lines and levels, if it holds up left out.

    `scores` are held-out errors over their size so far; NaN where untested.
    """
    lines = [part for part in parts if not part.flexible]
    if not lines or not (typical := np.nanmean(np.abs(scores))):
        return widening
    sizes = np.minimum(np.where(np.isnan(scores), 1, np.abs(scores) / typical), 15)
    places = bench.places(lines)
    moments = bench.moments(places, sizes)
    fit = by_evidence(bench, lines)(moments)
    fitted = moments.mean[-1] + bench.combine(places, fit.slopes)
    left, _ = Holdout().errors(bench.columns(places), bench.root_weights, sizes - fitted, fit)
    if not bench.weight * np.log(moments.scatter[-1, -1] / (bench.weights @ left**2)) > _LEAST_GAIN:
        return widening
    # Sizes seldom run straight, so each slice of the rows is given its own average.
    slices = np.array_split(np.argsort(fitted, kind="stable"), min(max(len(sizes) // 60, 2), 10))
    at, level = np.array([(fitted[rows].mean(), sizes[rows].mean()) for rows in slices]).T
    at, first = np.unique(np.round(at, 9), return_index=True)
    level = np.maximum(np.add.reduceat(level, first) / np.diff([*first, len(level)]), _LEAST_NOISE)
    size = Points(tuple((at - fit.intercept).tolist()), tuple(level.tolist()))
    return msgspec.structs.replace(widening, slopes=tuple(fit.slopes.tolist()), size=size)
