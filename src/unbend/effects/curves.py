"""How the mean prediction moves with one column, in the user's own units.

The column is set to each of some values while the others stay as they are, and the predictions are
averaged (partial dependence). A row's dot is the curve at its own value, plus its residual.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from unbend.effects.changes import Probe, common_levels, finite_values, nearest, scattered
from unbend.effects.estimators import EffectEstimator
from unbend.effects.responses import residuals_of
from unbend.inference.covariance import classical_covariance
from unbend.passes.blocks import Floats, Labels
from unbend.passes.sample import thin
from unbend.terms.matching import as_labels

_GRID = 30
_MOST_LEVELS = 6
_ROWS = 1000  # Over which the predictions are averaged.


class EffectCurve(NamedTuple):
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
        self._estimator = estimator
        self._model = model = estimator.model
        self._sample = sample = estimator.sample
        self._residual = residuals_of(model, sample)
        self._rows = scattered(sample.where(np.isfinite(self._residual)), _ROWS)
        self._fitted = model.fitted(self._rows)
        self._average = model.design.matrix(self._rows).mean(axis=0)

    def of(self, name: str, listed: Sequence[str] = ()) -> EffectCurve | None:
        """A category shows the `listed` levels first, then its commonest."""
        model = self._model
        values = self._sample.columns[name]
        if self._sample.missing(name).all():
            return None
        probe = Probe(model, self._rows, name, _ROWS)
        if (
            isinstance(values, Labels)
            or probe.as_levels
            or len(np.unique(known := finite_values(self._sample, name))) <= 2
        ):
            settings, levels, others, row_x = _by_level(values, listed)
            x = np.arange(len(levels), dtype=float)
        else:
            levels = ()
            others = 0
            row_x = values
            settings = x = _grid(probe, known)
        fitted = self._fitted - probe.touched.fitted(model, self._rows) + probe.at(settings)
        reach = self._reach(probe, settings)

        def mean(shift: Floats | float) -> Floats:
            return np.nanmean(model.outcome.mean(fitted.T + shift), axis=0)

        y = mean(0)
        band = tuple(np.sort([mean(-reach), mean(reach)], 0)) if np.isfinite(reach).all() else None
        shown = np.flatnonzero(np.isfinite(row_x + self._residual))
        shown = shown[thin(len(shown))]
        dots = np.interp(row_x[shown], x, y) + self._residual[shown]
        return EffectCurve(name, levels, others, x, y, band, row_x[shown], dots)

    def _reach(self, probe: Probe, settings: Floats | Labels) -> Floats | float:
        """To the limits of the average fitted value; NaN for terms that have no error."""
        estimator = self._estimator
        # After a penalty or a search, the fit's own cross-products give an approximate one.
        covariance = estimator.covariance or classical_covariance(estimator.estimate)
        width = len(covariance.factor) - 1
        touched = probe.touched
        if estimator.estimate.spec.fixed_effects or max(touched.places, default=0) >= width:
            return np.nan
        rows = np.tile(self._average[:width], (len(settings), 1))
        for k, row in enumerate(rows):
            row[touched.places] = touched.design.matrix(probe.rows_at(settings[k : k + 1])).mean(0)
        along = covariance.factor[0] + rows @ covariance.factor[1:]
        return covariance.multiple(estimator.level) * covariance.errors(along)


def _by_level(
    values: Floats | Labels, listed: Sequence[str]
) -> tuple[Floats | Labels, tuple[str, ...], int, Floats]:
    """The levels to draw, as values and by name; how many others there are; each row's place."""
    labels = values if isinstance(values, Labels) else as_labels(values)
    counts = labels.counts()
    common = common_levels(counts) or [level for level, _ in counts.most_common()]
    names = sorted(common, key=lambda level: level not in listed)[:_MOST_LEVELS]
    if labels is not values:
        names.sort(key=labels.levels.index)
    places = labels.recode({level: k for k, level in enumerate(names)}, unknown=-1)
    firsts = (places == np.arange(len(names))[:, None]).argmax(axis=1)
    return (
        values[firsts],
        tuple(names),
        len(counts) - len(names),
        np.where(places < 0, np.nan, places),
    )


def _grid(probe: Probe, values: Floats) -> Floats:
    """Dense where the rows are. A value between two rows' might be a level that was never seen."""
    dense = nearest(values, np.linspace(0, 1, _GRID))
    if any(not isinstance(variable.source, str) for variable in probe.levelled):
        return np.unique(dense)
    return np.union1d(dense, np.linspace(dense[0], dense[-1], _GRID))
