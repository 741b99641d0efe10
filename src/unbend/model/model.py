"""The model: everything needed to predict, and nothing that grows with the training rows."""

from functools import cached_property

import msgspec
import numpy as np
from scipy.special import stdtrit

from unbend.model.calibrated import Calibrated
from unbend.model.distributed import Distributed
from unbend.model.horizon import Horizon
from unbend.model.outcomes import Classical, Generalized
from unbend.model.random_spread import RandomSpread
from unbend.model.series_errors import SeriesErrors
from unbend.model.training import TrainingSummary
from unbend.model.widening import Widening
from unbend.options import Interval
from unbend.passes.blocks import Block, Floats, Mask
from unbend.record import Record
from unbend.tables.table import ColumnReading
from unbend.terms.design import Design, Evaluated
from unbend.terms.expressions import Expression

Outcome = Classical | Calibrated | Generalized | Distributed


class LevelSpread(Record, dict=True):
    """How one variable's fixed effects change the leverage."""

    variable: int
    variances: tuple[float, ...]  # What each of its codes adds.
    centres: tuple[tuple[float, ...], ...]  # By column: how far each level moves the centre.

    @cached_property
    def arrays(self) -> tuple[Floats, Floats]:
        centres = np.reshape(self.centres, (len(self.centres), len(self.variances) - 2))
        return np.array(self.variances), np.pad(centres, [(0, 0), (0, 2)])


class Leverage(Record, dict=True):
    """A fitted value's variance over σ²: base + |(x[columns] - centre) @ root|²."""

    base: float
    columns: tuple[int, ...]
    centre: tuple[float, ...]
    root: tuple[tuple[float, ...], ...]
    levels: tuple[LevelSpread, ...] = ()
    random: tuple[RandomSpread, ...] = ()  # The grouping with most levels first.

    def __post_init__(self) -> None:
        lengths = {len(self.columns), len(self.centre), len(self.root)}
        if len(lengths) > 1 or len(set(map(len, self.root))) > 1:
            raise ValueError("leverage needs a centre and a row of the root for each column")

    @cached_property
    def _arrays(self) -> tuple[Floats, Floats]:
        return np.array(self.centre), np.array(self.root)

    def of(self, design: Design, block: Block, evaluated: Evaluated | None = None) -> Floats:
        base, spread = self.roots(design, block, evaluated)
        return base + np.einsum("ij,ij->j", spread, spread)

    def roots(
        self, design: Design, block: Block, evaluated: Evaluated | None = None
    ) -> tuple[Floats, Floats]:
        """Each row's base, and its (m, rows) share in each independent error of the slopes."""
        base = np.full(len(block), self.base)
        if not (self.columns or self.levels or self.random):
            return base, np.zeros((0, len(block)))
        centre, root = self._arrays
        x = design.matrix(block, evaluated=evaluated).T
        if self.columns != tuple(range(len(x))):
            x = x[list(self.columns)]
        x -= centre[:, None]
        for each in self.levels:
            variances, centres = each.arrays
            codes = design.codes(each.variable, block)
            base = base + variances[codes]
            x = x - centres[:, codes]
        spread = root.T @ x if self.columns else x
        return self._with_random(design, block, spread) if self.random else (base, spread)

    def _with_random(self, design: Design, block: Block, spread: Floats) -> tuple[Floats, Floats]:
        """The effects follow the intercept too, so its error joins those of the slopes."""
        if self.base:
            spread = np.vstack([np.full(len(block), self.base**0.5), spread])
        codes = [design.codes(each.variable, block) for each in self.random]
        loadings = [each.loadings.evaluate(block) for each in self.random]
        base = np.zeros(len(block))
        for k, each in enumerate(self.random):
            own, follows, *shared = (table.take(codes[k], axis=2) for table in each.by_code)
            base += _between(loadings[k], own, loadings[k])
            spread = spread - np.einsum("ear,ar->er", follows, loadings[k])
            for j, covariances in enumerate(shared, k + 1):
                seen = codes[j] < self.random[j].levels
                base += 2 * seen * _between(loadings[k], covariances, loadings[j])
        return np.maximum(base, 0), spread

    def for_few_levels(self, design: Design, block: Block, level: float, df: float) -> Floats:
        """What an unseen level adds, since its variance rests on the levels and not on the rows."""
        added = np.zeros(len(block))
        for each in self.random:
            own, usual = stdtrit([min(each.levels - 1, df), df], (1 + level) / 2)
            unseen = design.codes(each.variable, block) >= each.levels
            loadings = each.loadings.evaluate(block)
            variance = _between(loadings, each.by_code[0][..., -1:], loadings)
            added += unseen * variance * ((own / usual) ** 2 - 1)
        return added


def _between(left: Floats, covariances: Floats, right: Floats) -> Floats:
    """For each row, which is the last axis of all three."""
    return np.einsum("ar,abr,br->r", left, covariances, right)


class Alias(Record, omit_defaults=True):
    """In training, x[column] was constant + x[others] @ weights, to within `tolerance`."""

    column: int
    constant: float
    others: tuple[int, ...]
    weights: tuple[float, ...]
    tolerance: float
    # By absorbed variable: what each of its codes adds.
    levels: dict[int, tuple[float, ...]] = {}  # noqa: RUF012

    def __post_init__(self) -> None:
        if len(self.others) != len(self.weights):
            raise ValueError("an alias needs a weight for each other column")

    def broken(self, design: Design, block: Block, matrix: Floats) -> Mask:
        expected = self.constant + matrix[:, list(self.others)] @ np.array(self.weights)
        for i, added in self.levels.items():
            expected += np.take(added, design.codes(i, block))
        return np.abs(matrix[:, self.column] - expected) > self.tolerance


class Model(Record, kw_only=True, dict=True):
    formula: str
    rows: int
    readings: tuple[ColumnReading, ...]  # Of the predictors, the target and the weights.
    target: Expression  # What `prediction` estimates and `residual` is measured from.
    weights: str | None
    design: Design
    intercept: float
    coefficients: tuple[float | None, ...]  # By `design.names`; None where aliased.
    ranges: dict[str, tuple[float, float]]  # Of each numeric predictor in training, for flags.
    aliases: tuple[Alias, ...] = ()
    leverage: Leverage
    widening: Widening = msgspec.field(default_factory=Widening)
    outcome: Outcome  # From a fitted value to the target's units.
    approximate: bool  # Intervals follow a penalty or a search.
    training: TrainingSummary | None = None  # A model of format 1 has none.
    horizon: Horizon | None = None  # Of a forecast.
    series_errors: SeriesErrors | None = None  # Of a forecast of many series, for its intervals.

    def __post_init__(self) -> None:
        if len(self.coefficients) != self.design.width:
            raise ValueError("a model needs one coefficient for each column of its design")
        by_level = (Widening(levels=alias.levels) for alias in self.aliases)
        if not all(each.fits(self.design) for each in (self.widening, *by_level)):
            raise ValueError("the model names columns or levels that the design lacks")
        if self.training and not self.training.fits(self.design):
            raise ValueError("the training summary is not of this design")

    @cached_property
    def slopes(self) -> Floats:
        """The coefficients, with 0 where aliased."""
        return np.array([value or 0.0 for value in self.coefficients])

    @property
    def is_ordinal(self) -> bool:
        """It then predicts a level, and its mean is the chance of the top one."""
        return isinstance(self.outcome, Distributed) and self.outcome.is_chance

    def fitted(self, block: Block, evaluated: Evaluated | None = None) -> Floats:
        """On the scale of the response; NaN where a term has no finite value."""
        return fitted_values(self.design, self.intercept, self.slopes, block, evaluated)

    def mean(self, block: Block) -> Floats:
        """In the target's own units; NaN where there is none."""
        return finite(self.outcome.mean(self.fitted(block)))

    def bounds(
        self,
        block: Block,
        evaluated: Evaluated,
        fitted: Floats,
        weights: Floats,
        level: float,
        interval: Interval,
    ) -> tuple[Floats, Floats]:
        if self.series_errors and self.horizon:
            ahead = self.horizon.since_end(block)
            return self.series_errors.bounds(
                block, ahead, self.outcome.mean(fitted), level, interval
            )
        leverage = self.leverage.of(self.design, block, evaluated)
        leverage = leverage + self.widening.added(self.design, block)
        if isinstance(self.outcome, Classical):
            leverage += self.leverage.for_few_levels(self.design, block, level, self.outcome.df)
        if self.horizon:
            leverage = leverage + self.horizon.added(self.horizon.distance(block))
        weights = weights / self.widening.noise(self.design, evaluated) ** 2
        return self.outcome.bounds(fitted, leverage, weights, level, interval)


def fitted_values(
    design: Design,
    intercept: float,
    coefficients: Floats,
    block: Block,
    evaluated: Evaluated | None = None,
) -> Floats:
    fitted = np.full_like(block.positions, intercept, dtype=float)
    values = design.evaluate(block) if evaluated is None else evaluated
    for part in design.contributions(values, coefficients):
        fitted += part
    if design.offset:
        fitted += design.offset.evaluate(block)
    return finite(fitted)


def finite(values: Floats) -> Floats:
    return np.where(np.isfinite(values), values, np.nan)
