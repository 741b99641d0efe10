"""Any fitted equation, as arrays, and what it says about each row."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from unbend.engine.estimate import Estimate
from unbend.engine.own import OwnErrors
from unbend.engine.spec import Spec
from unbend.model.distributed import Distributed
from unbend.model.model import Model
from unbend.passes.blocks import Block, Floats, Ints, Selection
from unbend.solvers.least_squares import Solution, solve
from unbend.solvers.levels import LevelLeverage
from unbend.terms.design import Design, Factor, Numeric
from unbend.terms.expressions import Column, Constant
from unbend.terms.learning import distinct
from unbend.terms.variables import Basis, Cells

_LEAST_FREEDOM = 1e-10  # 1 - leverage below this is rounding: the row is fitted exactly.


@dataclass(frozen=True)
class FittedRows:
    """On the scale of the response; with a link, they are the working response, residual and
    weights. What divides by 1 - leverage is NaN where that is 0."""

    positions: Ints
    response: Floats
    residual: Floats
    weights: Floats
    leverage: Floats
    actual: Floats  # This and the next two are not through the link.
    mean: Floats
    prior: Floats  # The weights as given.
    deviance: Floats  # The deviance residual; under a linear family, the weighted residual.

    @classmethod
    def join(cls, parts: Sequence["FittedRows"]) -> "FittedRows":
        columns = zip(*(vars(part).values() for part in parts), strict=True)
        return cls(*map(np.concatenate, columns))

    def take(self, chosen: Selection) -> "FittedRows":
        return FittedRows(*(values[chosen] for values in vars(self).values()))

    def __len__(self) -> int:
        return len(self.positions)

    @property
    def fitted(self) -> Floats:
        return self.response - self.residual

    @property
    def pearson(self) -> Floats:
        """Residuals made alike in variance by their weights."""
        return self.residual * np.sqrt(self.weights)

    @property
    def freedom(self) -> Floats:
        return np.where(self.leverage < 1 - _LEAST_FREEDOM, 1 - self.leverage, np.nan)

    @property
    def left_out(self) -> Floats:
        """Each row's residual from a least-squares fit to all the others."""
        return self.residual / self.freedom

    def standardized(self, sigma: float) -> Floats:
        return self.pearson / (sigma * np.sqrt(self.freedom))

    def studentized(self, sigma: float, df: float) -> Floats:
        """Against the sigma of a fit without that row."""
        standardized = self.standardized(sigma)
        return standardized * np.sqrt((df - 1) / np.maximum(df - standardized**2, 0))

    def cooks(self, sigma: float, rank: float) -> Floats:
        return self.standardized(sigma) ** 2 * self.leverage / (self.freedom * rank)


@dataclass(frozen=True)
class FittedEquation:
    """fitted = level + (x - centre) @ slopes + offset, and
    leverage = weight × (base + |(x - centre)[kept] @ root|²).

    With fixed effects, x is what the levels leave of each column, and they add to the rest.
    """

    spec: Spec
    level: float
    slopes: Floats
    centre: Floats
    kept: Ints
    root: Floats
    base: float
    perfect: bool = False  # The residuals are known to be 0, whatever rounding makes of them.
    tables: tuple[Floats, ...] = ()  # By code: the levels' fit to each column, and to the response.
    levels: LevelLeverage | None = None  # In place of `base`.
    model: Model | None = None  # It gives the fitted values: of a search, or with random effects.
    chances: Callable[[Block], Floats] | None = None  # A conditional logit's, for its scores.
    joint: OwnErrors | None = None  # Likewise, of the likelihood's own parameters.
    second_stage: "FittedEquation | None" = None  # With instruments: on their projections.

    @classmethod
    def of(cls, found: Estimate, leverage: bool = True) -> "FittedEquation":
        """Without `leverage`, that of absorbed levels is left out, which saves their inverse."""
        solution = found.solution
        absorption = found.absorption
        slopes = solution.slopes
        linear = found.spec.likelihood.constant_curvature
        # The response's mean has more digits than the intercept can give back.
        level = solution.intercept + solution.centre @ slopes
        level = found.moments.mean[-1] if linear and solution.base else level
        pairs = zip(absorption.tables if absorption else (), found.predictor.effects, strict=True)
        return cls(
            found.spec,
            float(level),
            slopes,
            solution.centre,
            solution.kept,
            solution.root,
            solution.base,
            linear and solution.kind == "none" and not solution.rss,
            tuple(np.column_stack([t[:, :-1], t[:, :-1] @ slopes + b]) for t, b in pairs),
            absorption.leverage if absorption and leverage else None,
            joint=found.joint,
            second_stage=cls.of(_second_stage(found), False) if found.first_stage else None,
        )

    @classmethod
    def of_random(cls, found: Estimate, model: Model) -> "FittedEquation":
        return replace(cls.of(found), model=model)

    @classmethod
    def of_search(cls, found: Estimate, model: Model) -> "FittedEquation":
        """Shrunken levels add no leverage. With curves or cells, only the lines are looked at.

        A row at the end of a curve has high leverage by design, and sways only its surroundings,
        so there every row gets the average.
        """
        design = found.spec.design
        weights = Column(model.weights) if model.weights else None  # Without a forecast's fading.
        outcome = model.outcome
        likelihood = outcome.family if isinstance(outcome, Distributed) else found.spec.likelihood
        spec = Spec(design, found.spec.response, weights, likelihood)
        whole = replace(cls.of(found, leverage=False), spec=spec, tables=(), model=model)
        if not any(isinstance(v, Basis | Cells) for v in model.design.used.values()):
            return whole
        lines, places = design.only(
            [k for k, v in design.alone.items() if isinstance(v, Numeric | Factor)]
        )
        return replace(
            whole,
            spec=replace(spec, design=lines),
            slopes=whole.slopes[places],
            centre=whole.centre[places],
            kept=whole.kept[:0],
            root=whole.root[:0, :0],
            base=found.rank * whole.base,
        )

    @property
    def design(self) -> Design:
        return self.spec.design

    @property
    def has_levels(self) -> bool:
        """Absorbed or random ones, which take more from a row the fewer rows they have."""
        return bool(self.tables or self.spec.random)

    @property
    def names(self) -> tuple[str, ...]:
        """The table's columns that this reads."""
        return distinct([self.spec.columns, self.model.design.columns if self.model else ()])

    def rows(self, block: Block) -> FittedRows:
        return self.decompose(block)[0]

    def decompose(self, block: Block) -> tuple[FittedRows, Floats]:
        """The rows, and their (kept, rows) coordinates, in which the columns are orthonormal."""
        likelihood = self.spec.likelihood
        codes = self.spec.codes(block)
        centred = self.design.matrix(block).T
        centred -= self.centre[:, None]
        level = self.level + self.spec.offset_of(block)
        for table, each in zip(self.tables, codes, strict=False):
            by_level = table.take(each, axis=0).T
            centred -= by_level[:-1]
            level = level + by_level[-1]
        fitted = self.model.fitted(block) if self.model else self.slopes @ centred + level
        if not np.array_equal(self.kept, np.arange(len(centred))):
            centred = centred.take(self.kept, axis=0)
        coordinates = own = self.root.T @ centred
        if self.second_stage:
            coordinates = self.second_stage.decompose(block)[1]
        response = actual = self.spec.response.evaluate(block)
        weights = prior = self.spec.weights_or_ones(block)
        mean = fitted
        if likelihood.linear:
            residual = np.zeros(len(fitted)) if self.perfect else response - fitted
            deviance = residual * np.sqrt(weights)
        else:
            observed = self.spec.response.observe(block)
            mean = likelihood.mean(fitted)
            response, working = likelihood.working(observed, fitted, mean)
            residual = response - fitted
            side = np.sign(actual - mean if likelihood.of_mean else residual)
            deviance = side * np.sqrt(np.abs(weights * likelihood.loss(observed, mean)))
            weights = weights * working
        base = self.levels.of(codes) if self.levels else self.base
        leverage = weights * (base + np.einsum("ij,ij->j", own, coordinates))
        if self.spec.random and self.model:
            leverage = weights * self.model.leverage.of(self.model.design, block)
        rows = FittedRows(
            block.positions, response, residual, weights, leverage, actual, mean, prior, deviance
        )
        return rows, coordinates


def _second_stage(found: Estimate) -> Estimate:
    assert found.first_stage is not None
    terms = found.first_stage.projection[:, found.solution.kept]
    return auxiliary(found, terms, np.eye(len(terms) + 1)[-1])


def auxiliary(found: Estimate, terms: Floats, target: Floats) -> Estimate:
    """Of a model with instruments: least squares among mixes of its whole design's columns.

    `terms` is (columns, terms). `target` mixes the columns and then the response, once or not at
    all. The slopes are for the columns themselves, and give the same residuals.
    """
    first = found.first_stage
    assert first is not None
    spec = found.spec
    mixes = np.column_stack([np.pad(terms, [(0, 1), (0, 0)]), target])
    inner = solve(first.moments.mixed(mixes), spec.design.intercept)
    slopes = terms @ inner.slopes - target[:-1]
    moments = first.moments.folded(target[-1:])
    every = np.arange(len(terms))
    root = terms[:, inner.kept] @ inner.root
    solution = Solution.of(
        moments, slopes, every, root, np.ones(len(terms)), intercept=bool(inner.base)
    )
    solution = replace(solution, rss=inner.rss, effects=inner.effects)
    spec = replace(spec, design=spec.whole_design, instruments=None)
    if not target[-1]:
        spec = replace(spec, design=spec.design.replace(offset=None), response=Constant(0.0))
    absorption = first.absorption and first.absorption.folded(target[-1:])
    return Estimate(spec, solution, moments, absorption, inner.rss, inner.rss)
