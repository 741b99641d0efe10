"""A forecast's record on the outer folds: how far ahead it was tested, and how it did there."""

import numpy as np

from unbend.effects.stretches import Stretches
from unbend.engine.losses import PairedLosses
from unbend.findings.forecast import Backtest
from unbend.model.horizon import Horizon
from unbend.model.model import Model
from unbend.passes.blocks import Floats, Mask, concatenate
from unbend.search.assess import Assessment
from unbend.search.forecast.naive import Naive
from unbend.search.procedure import Selected

_SPELLS = 15  # Errors run together, so only so many stretches of time count as independent.
_MOST_DISTANCES = 16


def as_tested(model: Model, selected: Selected, found: Assessment) -> Model:
    """Flags start where the quoted errors end, though the intervals were set on longer paths."""
    if (horizon := model.horizon) is None:
        return model
    distances = _distances(selected, found, horizon)[_kept(selected, found)]
    tested = float(distances.max(initial=horizon.cadence.length))
    growth = float(horizon.added(np.array(tested)))  # So that the intervals stay as they are.
    return model.replace(horizon=horizon.replace(tested=tested, growth=growth))


class ForwardErrors:
    """The forecast's and its naive rival's, on the sample's tested rows."""

    def __init__(
        self, selected: Selected, found: Assessment, naive: Naive, horizon: Horizon
    ) -> None:
        self._horizon = horizon
        self._naive = naive
        column = horizon.column
        guesses = [
            naive.predict(selected.training.source, origin, test)
            for origin, test in zip(_origins(selected, found, column), found.tests, strict=True)
        ]
        errors = found.actual[:, None] - np.column_stack([found.predicted, np.concatenate(guesses)])
        kept = _kept(selected, found)
        rows = concatenate(found.tests).where(kept)
        self._unit = selected.chosen.sample.scale
        self._squares = (errors[kept] / self._unit) ** 2
        self._weights = selected.problem.weights_of(rows)
        self._times = rows.numbers(column)
        self._distances = _distances(selected, found, horizon)[kept]

    def overall(self) -> Backtest:
        periods = np.unique(self._times, return_inverse=True)[1]
        spells = (periods * _SPELLS // (periods.max() + 1)).astype(np.uint64)
        losses = PairedLosses.of(self._squares, self._weights, spells)
        return Backtest(self._naive.cycle, float(losses.rmse[1] * self._unit), losses.ratio(0, 1))

    def by_distance(self) -> Floats:
        """For each range of distances: the farthest, the forecast's RMSE, and the rival's."""
        horizon = self._horizon
        dated = self._naive.timeline.is_date
        stretches = Stretches.over(
            horizon.tested, horizon.cadence.length, _MOST_DISTANCES, dated, 1
        )
        place = np.unique(stretches.of(self._distances), return_inverse=True)[1]
        farthest = np.zeros(place.max() + 1)
        np.maximum.at(farthest, place, self._distances)
        sums = [np.bincount(place, self._weights * squares) for squares in self._squares.T]
        rmse = self._unit * np.sqrt(sums / np.bincount(place, self._weights))
        return np.vstack([farthest, rmse])


def _kept(selected: Selected, found: Assessment) -> Mask:
    """The quoted errors leave out the rows that were set aside."""
    rows = concatenate(found.tests)
    return selected.outliers.inliers(rows) if selected.outliers else np.full(len(rows), True)


def _origins(selected: Selected, found: Assessment, column: str) -> Floats:
    """The last time before each fold."""
    times = np.unique(selected.training.sample.numbers(column))
    starts = [test.numbers(column).min(initial=np.inf) for test in found.tests]
    return times[np.maximum(np.searchsorted(times, starts) - 1, 0)]


def _distances(selected: Selected, found: Assessment, horizon: Horizon) -> Floats:
    """A stray date, which the model does not take for its end, tests no farther than that end."""
    origins = np.repeat(_origins(selected, found, horizon.column), [*map(len, found.tests)])
    return np.minimum(concatenate(found.tests).numbers(horizon.column), horizon.end) - origins
