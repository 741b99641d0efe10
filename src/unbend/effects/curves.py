"""How the mean prediction moves with one column, in the user's own units.

The column is set to each of some values while the others stay as they are, and the predictions are
averaged (partial dependence). A row's dot is the curve at its own value, plus its residual.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from unbend.effects.changes import Probe, least_rows, scattered
from unbend.effects.contrasts import Side
from unbend.effects.estimators import EffectEstimator
from unbend.inference.trends import thin
from unbend.model.classical import Classical
from unbend.model.explain import slope_of
from unbend.model.model import Model
from unbend.passes.blocks import Floats, Labels
from unbend.terms.design import Lookup
from unbend.terms.matching import as_labels
from unbend.terms.variables import Levelled

_GRID = 30
_MOST_LEVELS = 6
_ROWS = 1000  # Over which the predictions are averaged.


@dataclass(frozen=True)
class EffectCurve:
    column: str
    levels: tuple[str, ...]  # For a category, those drawn; `x` and `row_x` then index these.
    other_levels: int
    x: Floats
    y: Floats
    band: tuple[Floats, Floats] | None
    row_x: Floats
    row_y: Floats


class Curves:
    def __init__(self, estimator: EffectEstimator) -> None:
        self._estimator, self._model, self._sample = estimator, estimator.model, estimator.sample
        model, sample = self._model, self._sample
        self._residual = model.target.evaluate(sample) - model.mean(sample)
        self._rows = scattered(sample.where(np.isfinite(self._residual)), _ROWS)
        self._evaluated = model.design.evaluate(self._rows)
        self._fitted = model.fitted(self._rows, self._evaluated)
        self._average = model.design.matrix(self._rows, evaluated=self._evaluated).mean(axis=0)

    def of(self, name: str, listed: Sequence[str] = ()) -> EffectCurve | None:
        """A category shows the `listed` levels first, then its commonest."""
        model, values = self._model, self._sample.columns[name]
        if self._sample.missing(name).all():
            return None
        probe = Probe(model, self._rows, name, _ROWS)
        if isinstance(values, Labels) or probe.as_levels or _has_two_values(values):
            settings, levels, others, row_x = _by_level(values, listed)
            x = np.arange(len(levels), dtype=np.float64)
        else:
            levels, others, row_x = (), 0, values
            settings = x = _grid(probe, values[np.isfinite(values)])
        own = probe.touched.on(Side(self._rows, frozenset(), frozenset()), self._evaluated)
        fitted = self._fitted - own.fitted(model.slopes) + probe.at(settings)
        y, band = np.nanmean(model.outcome.mean(fitted), axis=1), None
        if (reach := self._reach(probe, settings, fitted.mean(axis=1))) is not None and np.isfinite(
            reach
        ).all():
            ends = [
                np.nanmean(model.outcome.mean(fitted + r[:, None]), axis=1) for r in (-reach, reach)
            ]
            band = np.minimum(*ends), np.maximum(*ends)
        shown = np.flatnonzero(np.isfinite(row_x + self._residual))
        shown = shown[thin(len(shown))]
        dots = np.interp(row_x[shown], x, y) + self._residual[shown]
        return EffectCurve(name, levels, others, x, y, band, row_x[shown], dots)

    def _reach(self, probe: Probe, settings: Floats | Labels, fitted: Floats) -> Floats | None:
        """To the limits of the average fitted value; None if the model keeps no error for it."""
        model, covariance, places = self._model, self._estimator.covariance, probe.touched.places
        variables = model.design.used.values()
        if any(isinstance(v, Lookup) for v in (variables if covariance else probe.variables)):
            return None
        rows = np.tile(self._average, (len(settings), 1))
        for k in range(len(settings)):
            terms = probe.terms_at(settings[k : k + 1])
            rows[k, places] = terms.sums(np.full(terms.rows, 1 / terms.rows))[places]
        if covariance is not None:
            along = covariance.factor[0] + rows @ covariance.factor[1:]
            errors = replace(covariance, factor=along).errors()
            return covariance.multiple(self._estimator.level) * errors
        return _own_reach(model, rows, places, fitted, self._estimator.level)


def _own_reach(
    model: Model, rows: Floats, places: list[int], fitted: Floats, level: float
) -> Floats | None:
    leverage, outcome = model.leverage, model.outcome
    if not set(places) <= set(leverage.columns) or not places:
        return None
    spread = (rows[:, leverage.columns] - leverage.centre) @ np.array(leverage.root)
    variance = leverage.base + (spread**2).sum(axis=1)
    lower, upper = outcome.bounds(fitted, variance, np.ones(len(rows)), level, "confidence")
    bounded = outcome.mean if isinstance(outcome, Classical) else outcome.median
    return np.nan_to_num((upper - lower) / 2 / np.abs(slope_of(bounded, fitted)), posinf=0)


def _has_two_values(values: Floats) -> bool:
    return len(np.unique(values[np.isfinite(values)])) <= 2


def _by_level(
    values: Floats | Labels, listed: Sequence[str]
) -> tuple[Floats | Labels, tuple[str, ...], int, Floats]:
    labels = values if isinstance(values, Labels) else as_labels(values)
    present = np.flatnonzero(labels.codes >= 0)
    codes, first, counts = np.unique(labels.codes[present], return_index=True, return_counts=True)
    wanted = np.isin(
        codes, [labels.levels.index(level) for level in listed if level in labels.levels]
    )
    chosen = np.lexsort((-counts, ~wanted))[:_MOST_LEVELS]
    chosen = chosen[counts[chosen] >= min(least_rows(len(labels))[1], counts.max())]
    chosen = chosen if isinstance(values, Labels) else np.sort(chosen)
    place = np.full(len(labels.levels) + 1, np.nan)
    place[codes[chosen]] = np.arange(len(chosen))
    names = tuple(labels.levels[code] for code in codes[chosen])
    return values[present[first[chosen]]], names, len(codes) - len(chosen), place[labels.codes]


def _grid(probe: Probe, values: Floats) -> Floats:
    """Dense where the rows are. A value between two rows' might be a level that was never seen."""
    dense = np.quantile(values, np.linspace(0, 1, _GRID), method="nearest")
    if any(isinstance(v, Levelled) and not isinstance(v.source, str) for v in probe.variables):
        return np.unique(dense)
    return np.union1d(dense, np.linspace(dense[0], dense[-1], _GRID))
