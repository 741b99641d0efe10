"""A fit under a ridge, lasso or elastic-net penalty, whose strength is given or cross-validated.

With a family, the objective has deviance / (2 W) in place of RSS / (2 W), as glmnet's does.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from operator import add

import numpy as np

from unbend.engine.estimate import Estimate, Separated, Solve, as_far_as_it_goes, estimate, solved
from unbend.engine.spec import LinearPredictor, Spec
from unbend.engine.sums import ScoringStep
from unbend.errors import NotConverged, UnbendError, did_you_mean
from unbend.model.likelihood import GAUSSIAN
from unbend.options import PenaltyOptions
from unbend.passes.blocks import Block, Floats
from unbend.passes.folds import Folds
from unbend.passes.moments import Moments, fold_moments, merge_all, merge_folds
from unbend.passes.source import Source
from unbend.solvers.least_squares import Solution, cross_products
from unbend.solvers.paths import Path, Penalty, lambda_grid, solve_at
from unbend.solvers.tuning import Scales, Tuning, learn_scales, tune
from unbend.tables.names import match
from unbend.terms.design import Design
from unbend.terms.learning import distinct

_REFITTED_LAMBDAS = 40  # Where each costs passes over the rows.
_TOLERANCE = 1e-16
_PATH_TOLERANCE = 1e-5


def estimate_penalized(
    spec: Spec,
    source: Source,
    options: PenaltyOptions,
    folds: Folds | None,
    parts: Sequence[Moments] | None = None,
) -> Estimate:
    """`folds` choose λ unless it is given. `parts`, their moments, save a pass if known."""
    chosen_by = folds if options.lambda_ is None else None
    fits = _Fits.of(spec, source, options, chosen_by, parts)
    tuning = None if chosen_by is None else fits.tune(chosen_by)
    lambda_ = options.lambda_ or 0.0
    if tuning is not None:
        lambda_ = float(tuning.path.lambdas[tuning.choose(options.rule)])
    return replace(fits.at(lambda_), tuning=tuning)


def trace_path(spec: Spec, source: Source, options: PenaltyOptions, folds: Folds) -> Tuning:
    return _Fits.of(spec, source, options, folds).tune(folds)


def penalty_of(design: Design, options: PenaltyOptions) -> Penalty:
    """`--unpenalized` names a term as written or, failing that, a column under any transform."""
    spans = {name: [j] for j, name in enumerate(design.names)}
    spans |= {label: list(span) for label, span in zip(design.labels, design.spans, strict=True)}
    by_column: dict[str, list[int]] = {}
    for term, span in zip(design.terms, design.spans, strict=True):
        if len(read := distinct(design.variables[i].columns for i in term.variables)) == 1:
            by_column.setdefault(read[0], []).extend(span)
    free: set[int] = set()
    for name in options.unpenalized:
        if found := match(name, spans) or match(f"`{name}`", spans):
            free.update(spans[found])
        elif found := match(name, by_column):
            free.update(by_column[found])
        else:
            hint = did_you_mean(name, [*spans, *by_column])
            raise UnbendError(f'--unpenalized "{name}" is not a term of the formula.{hint}')
    return Penalty(options.l1_share(options.kind or "none"), tuple(free), design.intercept)


@dataclass(frozen=True)
class _Fits:
    """One set of rows, ready to be fitted at any λ."""

    spec: Spec
    source: Source
    penalty: Penalty
    scales: Scales
    plain: Estimate  # Least squares, for its cross-products.
    parts: Sequence[Moments] | None  # By fold, where cross-products alone can cross-validate.

    @classmethod
    def of(
        cls,
        spec: Spec,
        source: Source,
        options: PenaltyOptions,
        folds: Folds | None,
        parts: Sequence[Moments] | None = None,
    ) -> "_Fits":
        design = spec.design
        penalty = penalty_of(spec.design, options)
        scales = learn_scales(
            options.scale, source, design.matrix, design.width, design.columns, folds
        )
        if spec.absorbed or not spec.likelihood.constant_curvature:
            return cls(spec, source, penalty, scales, _unsolved(spec, source), None)
        parts = parts or moments_by_fold(spec, source, folds)
        whole = merge_all(parts)
        plain = Estimate(spec, _zero(whole), whole, None, 0.0, 0.0)
        return cls(spec, source, penalty, scales, plain, parts)

    def at(
        self, lambda_: float, start: Estimate | None = None, tolerance: float = _TOLERANCE
    ) -> Estimate:
        solve = self._solve(lambda_)
        if not self.spec.likelihood.constant_curvature:
            return estimate(self.spec, self.source, solve, start, tolerance)
        solution = solve(self.plain.moments)
        return replace(self.plain, solution=solution, deviance=solution.rss, pearson=solution.rss)

    def _solve(self, lambda_: float) -> Solve:
        return partial(solve_at, self.penalty, lambda_, self.plain.moments.weight, self._scales)

    @property
    def _scales(self) -> Floats:
        moments = self.plain.moments
        spreads = np.sqrt(np.abs(cross_products(moments, False).diagonal()) / moments.weight)
        default = np.where(moments.constant, spreads, moments.sd)[:-1]
        given = self.scales.get(None)
        return default if given is None else np.where(given > 0, given, default)

    def tune(self, folds: Folds) -> Tuning:
        if self.parts is not None:
            return tune(self.parts, folds, self.penalty, self.scales)
        # With every penalized slope at 0, the working cross-products show where the path begins.
        empty = as_far_as_it_goes(self.spec, self.source, _TOLERANCE, self._solve(1e30))
        lambdas = lambda_grid(empty.moments, self.penalty, self._scales, _REFITTED_LAMBDAS)
        whole = list(self._along(lambdas * empty.moments.weight / self.plain.moments.weight))
        lambdas = np.array([each.solution.lambda_ for each in whole])
        paths = {}
        for fold in folds.tested:
            training = folds.rows_in(self.source, folds.training(fold))
            if 0 < (plain := _unsolved(self.spec, training)).rows < self.plain.rows:
                scales: Scales = {None: self.scales[fold]} if self.scales else {}
                fits = replace(self, source=training, plain=plain, scales=scales)
                paths[fold] = [each.predictor for each in fits._along(lambdas)]
        lambdas = lambdas[: min([len(whole), *map(len, paths.values())])]
        spec = whole[-1].spec
        count = len(lambdas)

        def losses(path: list[LinearPredictor], rows: Source) -> Floats:
            return rows.map_merge(partial(_losses, spec, path[:count]), add, spec.columns)

        fitted = [each.predictor for each in whole]
        held = {k: losses(path, folds.rows_in(self.source, [k])) for k, path in paths.items()}
        held = {k: sums for k, sums in held.items() if sums[-1]}
        own = losses(fitted, self.source)
        return Tuning.of(
            _path(lambdas, fitted),
            own[:-1] / own[-1],
            {fold: _path(lambdas, paths[fold]) for fold in held},
            np.array([sums[:-1] for sums in held.values()]),
            np.array([sums[-1] for sums in held.values()]),
        )

    def _along(self, lambdas: Floats) -> Iterator[Estimate]:
        """Each from the one before. The path ends where a penalty is too weak to converge."""
        found = None
        for lambda_ in lambdas.tolist():
            try:
                found = self.at(lambda_, found, _PATH_TOLERANCE)
            except NotConverged as error:
                if found is not None:
                    return
                if not isinstance(error, Separated):
                    raise
                # The rows are all alike, or nothing is left for the penalized terms to explain.
                yield from [error.last] * len(lambdas)
                return
            yield found


def _zero(moments: Moments) -> Solution:
    none = np.zeros(len(moments.mean) - 1)
    return Solution.of(moments, none, np.flatnonzero(none), np.zeros((0, 0)), none)


def _unsolved(spec: Spec, source: Source) -> Estimate:
    step = ScoringStep(replace(spec, likelihood=GAUSSIAN))
    sums = step.gather(source)
    if not sums.moments.rows:
        return Estimate(spec, _zero(replace(sums.moments, weight=1)), sums.moments, None, 0.0, 0.0)
    return solved(step, sums, source, _zero)


def moments_by_fold(spec: Spec, source: Source, folds: Folds | None) -> list[Moments]:
    names = distinct([spec.columns, folds.needs if folds else ()])
    return source.map_merge(partial(_by_fold, spec, folds), merge_folds, names)


def _by_fold(spec: Spec, folds: Folds | None, block: Block) -> list[Moments]:
    matrix = spec.matrix(block)
    weights = spec.weights_of(block)
    if folds is None:
        return [Moments.of(matrix, weights)]
    return fold_moments(matrix, weights, folds.assign(block), folds.count)


def _losses(spec: Spec, path: Sequence[LinearPredictor], block: Block) -> Floats:
    """The total loss at each point of the path, and last the total weight."""
    design = spec.design
    y = spec.response.observe(block)
    columns = design.matrix(block)
    codes = spec.codes(block)
    weights = spec.weights_or_ones(block)
    offset = spec.offset_of(block)

    def total(point: LinearPredictor) -> float:
        likelihood = point.likelihood(spec)
        mean = likelihood.mean(point.at(columns, codes) + offset)
        if likelihood.rules.robust:
            return float(likelihood.weighted_loss(y, mean, weights).sum())
        return float(weights @ likelihood.held_out_loss(y, mean))

    totals = np.array([*map(total, path), weights.sum()])
    return np.where(np.isnan(totals), np.inf, totals)


def _path(lambdas: Floats, points: Sequence[LinearPredictor]) -> Path:
    points = points[: len(lambdas)]
    return Path(
        lambdas, np.array([p.intercept for p in points]), np.array([p.slopes for p in points])
    )
