"""How predictions of ordered levels, censored times, a quantile, counts or claims came true.

All is worked out on rows in memory: those of a sample, where the table is large.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from msgspec.structs import astuple
from scipy.special import logit

from unbend.engine.build import known
from unbend.model.calibrated import Calibrated
from unbend.model.families import Censored, NegativeBinomial, Ordinal, Quantile, Tweedie
from unbend.model.likelihood import Likelihood
from unbend.model.model import Model
from unbend.model.outcomes import Classical
from unbend.passes.blocks import Block, Floats, Ints, Mask
from unbend.passes.sample import thin
from unbend.record import Record

OWN_LOSS = Ordinal, Censored, Quantile, NegativeBinomial, Tweedie  # These are not judged by RMSE.
_MOST_PAIRED = 5000  # Rows, each of which is compared with every other.
_GROUP_ROWS = 40
_MOST_GROUPS = 10
_RISK_GROUPS = 3
_CURVE_POINTS = 60
_MOST_COUNTS = 30


class Figures(Record, omit_defaults=True):
    """Those that the kind of target has. All but the first are shares of the rows."""

    # Of two rows whose order is known, how often the prediction has it right.
    concordance: float | None = None
    exact: float | None = None  # The median level is the row's own.
    within_one: float | None = None
    censored: float | None = None
    beyond: float | None = None  # The median lies beyond every value that was seen.
    below: float | None = None  # At or below the predicted quantile, like `under` without ties.
    under: float | None = None


class Groups(NamedTuple):
    """Rows in groups by their prediction, the lowest first. The last axis runs over the groups."""

    rows: Ints
    prediction: Floats  # The mean of each group's.
    expected: Floats
    seen: Floats


class SurvivalCurves(NamedTuple):
    """Of the rows whose predicted median is in one range."""

    rows: int
    times: Floats
    predicted: Floats
    steps: Floats  # The times at which Kaplan and Meier's estimate is given.
    kaplan_meier: Floats


class Agreement(NamedTuple):
    likelihood: Likelihood
    observed: Floats
    means: Floats
    weights: Floats

    @classmethod
    def of_model(
        cls, model: Model, block: Block, means: Floats | None = None
    ) -> "Agreement | None":
        """On the rows that have a target and a prediction; None for a model judged by its RMSE.

        `means` stand in for the model's own, as held-out ones do.
        """
        if (likelihood := own_likelihood(model)) is None:
            return None
        means = model.mean(block) if means is None else means
        weights = np.ones(len(block))
        if model.weights and model.weights in block.columns:
            weights = block.numbers(model.weights)
        target = model.target.evaluate(block)
        rows = np.isfinite(means + target) & likelihood.rules.allows(target) & (weights > 0)
        return cls(likelihood, model.target.observe(block)[..., rows], means[rows], weights[rows])

    @property
    def losses(self) -> Floats:
        return self.likelihood.held_out_loss(self.observed, self.means)

    def _share(self, marked: Mask) -> float:
        return float(np.average(marked, weights=self.weights))

    @property
    def figures(self) -> Figures:
        y = self.observed
        match self.likelihood:
            case Ordinal() as ordinal:
                misses = np.abs(ordinal.median_level(logit(self.means)) - y)
                return Figures(
                    concordance(y, np.ones(len(y), dtype=bool), self.means, self.weights),
                    exact=self._share(misses == 0),
                    within_one=self._share(misses <= 1),
                )
            case Censored():
                time, side = y
                way = -1 if (side < 0).any() else 1
                order = concordance(way * time, side == 0, way * self.means, self.weights)
                beyond = self._share(way * self.means > (way * time).max())
                return Figures(order, censored=self._share(side != 0), beyond=beyond)
            case Quantile():
                slack = 1e-9 * np.abs(y).mean()
                return Figures(
                    below=self._share(y <= self.means + slack),
                    under=self._share(y < self.means - slack),
                )
        return Figures()

    def _groups(self, most: int) -> Ints:
        """Rows with the same prediction stay together."""
        count = np.clip(len(self.means) // _GROUP_ROWS, 2, most)
        edges = np.quantile(self.means, np.arange(1, count) / count)
        return np.unique(np.searchsorted(edges, self.means), return_inverse=True)[1]

    @property
    def groups(self) -> Groups:
        """Of each level's share; of the share at or below a quantile; or else of the mean."""
        y = self.observed
        expected = self.means
        seen = y
        if isinstance(ordinal := self.likelihood, Ordinal):
            expected = np.array(ordinal.chances(logit(self.means)))
            seen = (y == np.arange(len(ordinal.levels))[:, None]).astype(float)
        elif isinstance(self.likelihood, Quantile):
            expected = np.full(len(y), self.likelihood.share)
            seen = (y <= self.means).astype(float)
        groups = self._groups(_MOST_GROUPS)
        shares = np.where(groups[:, None] == np.arange(groups.max() + 1), self.weights[:, None], 0)
        shares /= shares.sum(axis=0)
        return Groups(np.bincount(groups), self.means @ shares, expected @ shares, seen @ shares)

    @property
    def counts(self) -> tuple[Floats, Floats]:
        """For each count from 0 up, the share of rows that should have it, and that do."""
        values = np.arange(min(np.quantile(self.observed, 0.98), _MOST_COUNTS) + 1).round()
        loss = self.likelihood.held_out_loss
        chances = (np.exp(-loss(np.full(len(self.means), k), self.means)) for k in values)
        seen = (self.observed == k for k in values)
        return np.array([*map(self._share, chances)]), np.array([*map(self._share, seen)])

    @property
    def survival_curves(self) -> list[SurvivalCurves]:
        """The shortest medians first. Values that are cut off on the left are counted down."""
        likelihood = self.likelihood
        assert isinstance(likelihood, Censored)
        time, side = self.observed
        groups = self._groups(_RISK_GROUPS)
        start = 0 if likelihood.link.name == "log" else time.min()
        grid = np.linspace(start, np.quantile(time, 0.99), _CURVE_POINTS)
        curves = []
        for rows in groups == np.arange(groups.max() + 1)[:, None]:
            weights = self.weights[rows]
            chances = likelihood.survival(grid[:, None], self.means[rows]) @ weights / weights.sum()
            if (side < 0).any():
                steps, earlier = kaplan_meier(-time[rows], side[rows] == 0, weights)
                steps = -steps[::-1]
                estimate = 1 - np.append(1, earlier[:-1])[::-1]
            else:
                steps, estimate = kaplan_meier(time[rows], side[rows] == 0, weights)
            curves.append(SurvivalCurves(int(rows.sum()), grid, chances, steps, estimate))
        return curves


def pooled_figures(folds: Iterable[Agreement | None]) -> Figures:
    """Each fold's rows are judged by its own model, and compared only with each other."""
    found = [
        (astuple(each.figures), each.weights.sum()) for each in folds if each and len(each.means)
    ]
    values = np.array([figures for figures, _ in found], dtype=float)
    weights = np.array([weight for _, weight in found])
    means = weights @ np.nan_to_num(values) / (weights @ ~np.isnan(values))
    return Figures(*map(known, means.tolist()))


def own_likelihood(model: Model) -> Likelihood | None:
    """That by whose loss the model is judged, unless it is by its RMSE or as a yes or no."""
    outcome = model.outcome
    if isinstance(outcome, Classical):
        return None
    likelihood = outcome.back.family if isinstance(outcome, Calibrated) else outcome.family
    return likelihood if isinstance(likelihood, OWN_LOSS) else None


def kaplan_meier(time: Floats, ended: Mask, weights: Floats) -> tuple[Floats, Floats]:
    """The distinct times, and the share that lasts past each."""
    steps, place = np.unique(time, return_inverse=True)
    at_risk = np.cumsum(np.bincount(place, weights)[::-1])[::-1]
    return steps, np.cumprod(1 - np.bincount(place, weights * ended) / at_risk, dtype=float)


def concordance(value: Floats, exact: Mask, predicted: Floats, weights: Floats) -> float | None:
    """Harrell's. A row that is not `exact` has a larger value than the one given."""
    rows = thin(len(value), _MOST_PAIRED)
    value, predicted, weights = (x[rows] for x in (value, predicted, weights))
    exact = exact[rows]
    pairs = agreed = 0.0
    for some in np.array_split(np.flatnonzero(exact), len(rows) // 200 + 1):
        own = value[some, None]
        later = (value > own) | ((value == own) & ~exact)
        pairs += weights[some] @ later @ weights
        agreed += weights[some] @ (later * np.sign(predicted - predicted[some, None])) @ weights
    return float(1 + agreed / pairs) / 2 if pairs else None
