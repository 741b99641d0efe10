"""From residuals to the mean and the intervals of a model."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtr, stdtrit

from unbend.engine.cache import Cached
from unbend.engine.estimate import estimate
from unbend.engine.parts import Part, assemble
from unbend.engine.spec import LinearPredictor, Spec
from unbend.model.calibrated import BackTransform, Calibrated, Points
from unbend.model.likelihood import GAUSSIAN, Likelihood, likelihood_of
from unbend.passes.blocks import Block, Floats
from unbend.passes.cached import cached_property
from unbend.search.inputs.forms import Form
from unbend.search.settings import IntervalSettings
from unbend.solvers.evidence import ridge
from unbend.terms.design import Numeric
from unbend.terms.expressions import Column, Hold

_SCORES = np.concatenate([[-6, -4.5], np.linspace(-3.5, 3.5, 29), [4.5, 6]])
_SIZES = likelihood_of("gamma", "log")
_TOLERANCE = 1e-3


@dataclass(frozen=True)
class Calibration:
    """On the sample. `fitted` and `held_out` are linear predictors, and NaN where of no use."""

    form: Form
    fitted: Floats
    held_out: Floats
    inflation: float
    leverage: Floats
    weights: Floats
    rules: IntervalSettings
    noise: Floats | float = 1.0  # Each row's, beside others with its fitted value.
    # How many errors tell as much as one independent error. Forward ones run together, and what
    # they have in common, such as running high, will not last.
    alike: float = 1.0
    printable: bool = False  # The mean must follow from the equation by one factor or constant.
    plain_spread: Points | None = None  # As it was before `noise` was known.

    def with_noise(self, noise: Floats) -> "Calibration":
        return replace(self, noise=noise, plain_spread=self.spread)

    @cached_property
    def working(self) -> Floats | float:
        """Through a link, the working weights, by which a leverage compares with the noise."""
        form = self.form
        return (
            np.nan_to_num(form.likelihood.working(form.y, self.held_out)[1]) if form.linked else 1
        )

    @cached_property
    def _standardized(self) -> Floats:
        """Held-out errors, on the scale on which they are about alike in size."""
        form = self.form
        errors = (form.on_error_scale - form.to_error_scale(self.held_out)) * self.inflation
        return errors / np.sqrt(self.noise**2 / self.weights + self.leverage * self.working)

    @cached_property
    def _knots(self) -> Floats:
        fitted = np.sort(self.fitted[~np.isnan(self.fitted)])
        count = min(max(round(len(fitted) ** 0.25), 2), self.rules.most_knots)
        knots = fitted[(np.linspace(0.02, 0.98, count) * len(fitted)).astype(int)]
        return knots[np.append(True, np.diff(knots) > 1e-9 * np.abs(knots).max())]

    @cached_property
    def spread(self) -> Points:
        """A gamma regression of the errors' sizes, held toward a constant; scaled to their sd."""
        tested = ~np.isnan(self.held_out)
        fitted = self.held_out[tested]
        sizes = np.abs(self._standardized[tested])
        knots = self._knots
        if not (typical := sizes.mean()):
            return Points.of(knots, np.zeros_like(knots))
        sizes /= typical
        stiffness = self.alike * self.rules.stiffness[0]
        logs = _broken_line(knots, fitted, sizes + 1e-6, np.ones(len(sizes)), _SIZES, stiffness)
        # Finer points, so that straight lines between them follow the exponential.
        finer = np.interp(np.arange(3 * len(knots) - 2) / 3, np.arange(len(knots)), knots)
        shape = np.exp(np.interp(finer, knots, logs))
        typical *= np.sqrt(np.mean((sizes / np.interp(fitted, finer, shape)) ** 2))
        return Points.of(finer, typical * shape)

    @cached_property
    def scores(self) -> Floats:
        """Held-out errors over their expected size."""
        return self._standardized / np.maximum(self.spread.at(self.held_out), 1e-300)

    def outcome(self, df: float) -> Calibrated:
        form = self.form
        tested = ~np.isnan(self.held_out)
        correction = None
        if form.back.steps and self.printable:
            form = replace(form, back=_trusted_throughout(form.back))
            correction = _printable_correction(form, self.fitted, self.weights)
        elif form.back.steps:
            correction = self._smearing()
        scores = self.scores[tested]
        scores = np.append(scores, -scores) if self.alike > 1 else scores
        quantiles = _quantiles(scores, df, self.rules.student_rows * self.alike)
        outcome = Calibrated(form.response, form.back, correction, self.spread, quantiles, 1.0, df)
        if not form.linked:
            return outcome
        gradient, curvature, *_ = form.likelihood.derivatives(form.y, self.held_out, self.weights)
        dispersion = float(np.mean((gradient**2 / curvature)[tested]))
        return outcome.replace(power=0.5 if form.error_scale else 1.0, dispersion=dispersion)

    def _smearing(self) -> Points:
        """Duan's, with errors of the local size; then whatever bias is left along the way."""
        back = self.form.back
        spread = self.plain_spread or self.spread
        known = ~np.isnan(self.fitted)
        fitted = self.fitted[known]
        scores = np.sort((self.form.z[known] - fitted) / np.maximum(spread.at(fitted), 1e-300))
        scores = scores[((np.arange(100) + 0.5) / 100 * len(scores)).astype(int)]
        ends = np.clip([fitted.min(), fitted.max()], *back.trusted)
        grid = np.unique([*spread.x, *ends, *back.trusted])
        medians, first = np.unique(back.invert(grid), return_index=True)
        grid = grid[first]
        smeared = back.invert(grid[:, None] + spread.at(grid)[:, None] * scores)
        added = smeared.mean(axis=1) - medians
        sizes = smeared.std(axis=1)

        median = back.invert(fitted)
        size = np.interp(median, medians, sizes)
        size = np.maximum(size, 1e-3 * size.max() + 1e-300)
        left = (self.form.y[known] - median - np.interp(median, medians, added)) / size
        # Weighting by size makes the errors add up to 0 in the target's own units.
        weights = self.weights[known] / self.weights.mean() * size / size.mean()
        bias = _broken_line(self._knots, fitted, left, weights, GAUSSIAN, self.rules.stiffness[1])
        added += sizes * np.interp(grid, self._knots, bias)
        # At the cap itself the mean is the median, so that it stays inside its interval.
        below = medians < back.limits[1]
        return Points((*medians[below].tolist(), back.limits[1]), (*added[below].tolist(), 0.0))


def _broken_line(
    knots: Floats, x: Floats, y: Floats, weights: Floats, likelihood: Likelihood, stiffness: float
) -> Floats:
    """Its value at each knot. The rise from one to the next pays a ridge penalty."""
    place = np.interp(x, knots, np.arange(len(knots)))
    rows = Block({"place": place, "y": y, "weight": weights}, np.arange(len(x)))
    starts = np.arange(len(knots) - 1.0)
    parts = [Part("line", (Numeric("", Hold(Column("place"), k, k + 1)),)) for k in starts.tolist()]
    spec = Spec(assemble(parts), Column("y"), Column("weight"), likelihood)
    variances = np.full(len(parts), 1 / stiffness)
    flat = LinearPredictor(0.0, np.zeros(len(parts)))
    found = estimate(
        spec, Cached.of(spec, parts, rows), lambda m: ridge(m, variances), flat, _TOLERANCE
    )
    rises = found.solution.slopes
    return found.solution.intercept + starts @ rises + np.append(0, np.cumsum(rises))


def _quantiles(scores: Floats, df: float, prior_rows: float) -> Points:
    """Conformal quantiles, steadied by Student's t where rows are few and continued by it."""
    count = len(scores)
    ranks = np.arange(1, count + 1) / (count + 1)
    wanted = ndtr(_SCORES)
    reached = np.clip(wanted, ranks[0], ranks[-1])
    student = stdtrit(df, wanted)
    found = np.interp(reached, ranks, np.sort(scores)) + student - stdtrit(df, reached)
    share = count / (count + prior_rows)
    return Points.of(_SCORES, share * found + (1 - share) * student)


def _trusted_throughout(back: BackTransform) -> BackTransform:
    """With no tangents between the limits of a prediction, wherever the transform reaches them."""
    ends = limits = np.array(back.limits)
    for step in reversed(back.steps):
        ends = step.apply(ends)
    wide = back.replace(trusted=(-np.inf, np.inf), tangents=(0.0, 0.0))
    sound = np.isinf(ends) | np.isclose(wide.unheld(ends), limits, atol=1e-9 * np.ptp(limits))
    trusted = np.array([*back.trusted, *ends[sound]])
    return back.replace(trusted=(float(trusted.min()), float(trusted.max())))


def _printable_correction(form: Form, fitted: Floats, weights: Floats) -> Points:
    """A factor or a constant, whichever fits better, that makes the errors add up to about 0."""
    median = form.back.invert(fitted)
    limits = form.back.limits
    gap = weights @ (form.y - median)
    constant = Points(limits, (float(f"{gap / weights.sum():.3g}"),) * 2)
    if not (limits[0] >= 0 and weights @ median > 0):
        return constant
    share = float(f"{1 + gap / (weights @ median):.4g}") - 1
    factor = Points(limits, (share * limits[0], share * limits[1]))
    # After a root the mean is larger by a constant, and after a log by a factor.
    options = [constant, factor] if form.name == "sqrt" else [factor]
    return min(options, key=lambda each: weights @ (form.y - median - each.at(median)) ** 2)
