"""Each series' season: from its recent turns of a cycle, and from the other series'.

Arrays are (periods, series), with NaN where a series has no row. Each series is about 1 in size.
"""

from typing import NamedTuple

import numpy as np

from unbend.passes.blocks import Floats, Ints
from unbend.search.settings import SeriesSettings
from unbend.solvers.pooling import partly_pooled, residual_squares
from unbend.terms.columns import total

FULL = 0.75  # The share of a cycle that must have rows, for their mean to be its level.
TINY = 1e-12


class Phases(NamedTuple):
    """Where each period falls in one cycle."""

    places: Ints
    width: int  # Of places.
    length: int  # Of one turn, in periods.

    def take(self, periods: slice) -> "Phases":
        return Phases(self.places[periods], self.width, self.length)


class Seasons(NamedTuple):
    past: Floats  # (periods, series). No turn has a say in its own, so errors from it are honest.
    future: Floats  # (places, series)


def seasons_of(z: Floats, phases: Phases, rules: SeriesSettings) -> Seasons:
    turns = np.cumsum(np.diff(phases.places, prepend=0) < 0, dtype=int)
    detrended = _by_turn(z - _moving_mean(z, phases.length), turns, phases)
    known = ~np.isnan(detrended)
    values = np.where(known, detrended, 0)
    counts = known.sum(axis=(0, 1))
    if not counts.any():
        return Seasons(np.zeros_like(z), np.zeros((phases.width, z.shape[1]), z.dtype))
    values = _clipped(values, known, rules.season_clip)
    spread = np.sqrt(_sums(values, values) / np.maximum(counts, 1))
    # A series too short to show a season is taken to have a typical one.
    spread = np.where(counts > 0, spread, np.median(spread[counts > 0])).astype(z.dtype)

    present = known.astype(z.dtype)
    fits = [_borrowed(values, present, spread, memory, rules) for memory in rules.memories]
    weights = weigh(np.array([error for _, error in fits]), counts, rules).astype(z.dtype)
    season = total(weight * each for weight, (each, _) in zip(weights, fits, strict=True))
    season -= season.mean(axis=1, keepdims=True)
    return Seasons(season[turns, phases.places], season[-1])


def weigh(errors: Floats, rows: Floats | Ints, rules: SeriesSettings) -> Floats:
    """(rivals, series): weights that follow a series' own errors as far as its rows warrant."""
    logs = np.log(errors + TINY)
    own = -rules.sharpness * np.minimum(rows, rules.most_evidence) * (logs - logs.min(axis=0))
    telling = own[:, own.any(axis=0)]
    scores = own + (np.median(telling, axis=1, keepdims=True) if telling.size else 0)
    weights = np.exp(scores - scores.max(axis=0))
    return weights / weights.sum(axis=0)


def _moving_mean(z: Floats, length: int) -> Floats:
    """Over one turn, centred. Where that has too few rows, the nearest that has enough stands."""
    known = ~np.isnan(z)
    sums, counts = (_moving_sum(each, length) for each in (np.where(known, z, 0), known))
    periods = np.arange(len(z), dtype=np.int32)[:, None]
    after_first = periods - length // 2 >= known.argmax(axis=0)
    before_last = periods + length // 2 < len(z) - known[::-1].argmax(axis=0)
    full = (counts >= FULL * length) & after_first & before_last
    latest = np.maximum.accumulate(np.where(full, periods, 0), axis=0)
    nearest = np.maximum(latest, full.argmax(axis=0))
    means = np.where(full, sums / np.maximum(counts, 1), np.nan).astype(z.dtype)
    return np.take_along_axis(means, nearest, axis=0)


def _moving_sum(values: Floats, length: int) -> Floats:
    """An even length has no middle, so the periods at its two ends count half."""
    half = length // 2
    totals = np.cumsum(np.pad(values, [(half + 1, half), (0, 0)]), axis=0, dtype=float)
    whole = totals[2 * half + 1 :] - totals[: -2 * half - 1]
    return whole if length % 2 else (whole + totals[2 * half : -1] - totals[1 : -2 * half]) / 2


def _by_turn(values: Floats, turns: Ints, phases: Phases) -> Floats:
    """(turns, places, series): the mean of the periods at each place."""
    cells = turns * phases.width + phases.places
    starts = np.flatnonzero(np.diff(cells, prepend=-1))
    if len(starts) < len(cells):
        known = ~np.isnan(values)
        counts = np.add.reduceat(known, starts, dtype=values.dtype)
        values = np.add.reduceat(np.where(known, values, 0), starts) / counts
    found = np.full(((turns[-1] + 1) * phases.width, values.shape[1]), np.nan, values.dtype)
    found[cells[starts]] = values
    return found.reshape(-1, phases.width, values.shape[1])


def _clipped(values: Floats, known: Floats, sds: float) -> Floats:
    """So that one wild period does not come round again."""
    ordered = np.sort(np.where(known, values, np.inf), axis=0)
    rows = known.sum(axis=0, keepdims=True)
    middle = (np.take_along_axis(ordered, at, axis=0) for at in ((rows - 1) // 2, rows // 2))
    usual = np.where(rows > 0, sum(middle) / 2, 0)
    gaps = (values - usual) * known
    reach = sds * np.sqrt(_sums(gaps, gaps) / np.maximum(known.sum(axis=(0, 1)), 1))
    return (usual + np.clip(gaps, -reach, reach)).astype(values.dtype) * known


def _borrowed(
    values: Floats, present: Floats, spread: Floats, memory: float, rules: SeriesSettings
) -> tuple[Floats, Floats]:
    """The season for each turn and for one more; and each series' root mean squared error.

    It is so much of the season that all series share, and so much of what is the series' own.
    """
    turns = len(values)
    apart = np.abs(np.arange(turns + 1)[:, None] - np.arange(turns))
    kernel = np.where(apart > 0, memory ** (apart - 1.0), 0).astype(values.dtype)
    sums, weights = (np.tensordot(kernel, each, 1) for each in (values, present))
    shares = (1 / np.maximum(spread, TINY) * (spread > 0)).astype(values.dtype)
    common = (sums @ shares / (weights.sum(axis=2) + TINY))[..., None] * spread
    own = (sums - weights * common) / (weights + 0.5)

    terms = [common[:-1] * present, own[:-1] * present]
    scatter = np.array([[_sums(a, b) for a in terms] for b in terms], float).T
    products = np.array([_sums(term, values) for term in terms], float).T
    whole = _sums(values, values)
    rows = np.maximum(present.sum(axis=(0, 1)), 1)
    precision = shares.astype(float) ** 2
    slopes = partly_pooled(scatter, products, whole, rows, precision, rules.season_prior)
    slopes = np.maximum(slopes, 0)
    first, second = slopes.T.astype(values.dtype)
    error = np.sqrt(residual_squares(scatter, products, whole, slopes) / rows)
    return first * common + second * own, error


def _sums(first: Floats, second: Floats) -> Floats:
    """Of their products, by series."""
    return np.einsum("tps,tps->s", first, second)
