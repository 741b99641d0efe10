"""How the mean prediction moves with one column, in the user's own units.

The column is set to each of some values while the others stay as they are, and the predictions are
averaged (partial dependence). A row's dot is the curve at its own value, plus its residual.
A time with seasons is set to every period in turn; of too many, a point is the mean over a stretch.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from unbend.effects.changes import Probe, common_levels, finite_values, nearest, scattered
from unbend.effects.contrasts import cycles_of
from unbend.effects.estimators import EffectEstimator
from unbend.effects.responses import residuals_of
from unbend.effects.stretches import Stretches
from unbend.inference.covariance import classical_covariance
from unbend.model.model import Model
from unbend.passes.blocks import Block, Floats, Labels
from unbend.passes.sample import thin
from unbend.terms.matching import as_labels

_GRID = 30
_MOST_TIMES = 200
_GOLDEN = (5**0.5 - 1) / 2  # Its multiples spread evenly, and fall in step with no cycle.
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
    averaged: bool  # Whether each point is the mean over a stretch of time.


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
        stretches = None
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
            seasonal = _is_seasonal(model, probe)
            settings = x = np.unique(known) if seasonal else _grid(probe, known)
            if seasonal and len(x) > _MOST_TIMES:
                stretches = _stretches(model, probe, x, len(self._rows))
                x = stretches.mean(axis=1)
        if stretches is None:
            added = probe.at(settings)
            blocks = (probe.rows_at(settings[k : k + 1]) for k in range(len(x)))
        else:
            added = probe.touched.fitted(model, self._at(probe, stretches)).reshape(len(x), -1)
            blocks = (self._at(probe, times) for times in stretches)
        fitted = self._fitted - probe.touched.fitted(model, self._rows) + added
        reach = self._reach(probe, blocks, len(x))

        def mean(shift: Floats | float) -> Floats:
            return np.nanmean(model.outcome.mean(fitted.T + shift), axis=0)

        y = mean(0)
        band = tuple(np.sort([mean(-reach), mean(reach)], 0)) if np.isfinite(reach).all() else None
        shown = np.flatnonzero(np.isfinite(row_x + self._residual))
        shown = shown[thin(len(shown))]
        dots = np.interp(row_x[shown], x, y) + self._residual[shown]
        averaged = stretches is not None
        return EffectCurve(name, levels, others, x, y, band, row_x[shown], dots, averaged)

    def _at(self, probe: Probe, times: Floats) -> Block:
        """The rows over and over, each at one of these times."""
        rows = self._rows.select(probe.touched.design.columns)
        rows = rows.take(np.arange(times.size) % len(rows))
        return Block({**rows.columns, probe.column: times.ravel()}, rows.positions)

    def _reach(self, probe: Probe, blocks: Iterable[Block], points: int) -> Floats | float:
        """To the limits of each block's average fitted value; NaN for terms that have no error."""
        estimator = self._estimator
        # After a penalty or a search, the fit's own cross-products give an approximate one.
        covariance = estimator.covariance or classical_covariance(estimator.estimate)
        width = len(covariance.factor) - 1
        touched = probe.touched
        if estimator.estimate.spec.fixed_effects or max(touched.places, default=0) >= width:
            return np.nan
        rows = np.tile(self._average[:width], (points, 1))
        for row, block in zip(rows, blocks, strict=True):
            row[touched.places] = touched.design.matrix(block).mean(0)
        along = covariance.factor[0] + rows @ covariance.factor[1:]
        return covariance.reaches(along, estimator.level)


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


def _is_seasonal(model: Model, probe: Probe) -> bool:
    """Whether the column is a time from which the model may read seasons."""
    forecast = model.horizon is not None and model.horizon.column == probe.column
    return forecast or bool(cycles_of(probe.variables, probe.column))


def _stretches(model: Model, probe: Probe, times: Floats, rows: int) -> Floats:
    """(stretches, rows): the times of each whole stretch, dealt evenly among the rows."""
    dated = any(each.name == probe.column and each.kind == "date" for each in model.readings)
    period = float(np.median(np.diff(times)))
    span = float(np.ptp(np.quantile(times, [0.01, 0.99])))  # A stray time does not count.
    cycle = max((len(variable.levels) for variable in probe.levelled), default=1)
    stretch = Stretches.over(span, period, _MOST_TIMES, dated, cycle).of(times - times[-1])
    _, starts, counts = np.unique(stretch, return_index=True, return_counts=True)
    # In a scattered order, since the rows' own order may be that of time.
    shares = (np.argsort(np.arange(rows) * _GOLDEN % 1) + 0.5) / rows
    places = starts[:, None] + (counts[:, None] * shares).astype(int)
    return times[places[1:]]  # The first may be cut short.


def _grid(probe: Probe, values: Floats) -> Floats:
    """Dense where the rows are. A value between two rows' might be a level that was never seen."""
    dense = nearest(values, np.linspace(0, 1, _GRID))
    if any(not isinstance(variable.source, str) for variable in probe.levelled):
        return np.unique(dense)
    return np.union1d(dense, np.linspace(dense[0], dense[-1], _GRID))
