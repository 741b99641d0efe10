"""From residuals to the mean and the intervals of a model."""

from dataclasses import dataclass, replace
from functools import cached_property

import msgspec
import numpy as np
from scipy.special import ndtr, stdtrit

from unbend.errors import NotConverged
from unbend.model.calibrated import BackTransform, Calibrated, Points
from unbend.passes.blocks import Floats
from unbend.search.inputs.forms import Form
from unbend.search.inputs.numbers import bend_values
from unbend.search.settings import Settings

_SCORES = np.concatenate([[-6, -4.5], np.linspace(-3.5, 3.5, 29), [4.5, 6]])
# In rows: how firmly the errors' size and the mean's correction are held level between knots.
_SPREAD_FIRMNESS, _BIAS_FIRMNESS = 8.0, 30.0
_SETTLED = 0.01
_MOST_STEPS = 500


@dataclass(frozen=True)
class Calibration:
    """On the sample. `fitted` and `held_out` are linear predictors, and NaN where of no use."""

    form: Form
    fitted: Floats
    held_out: Floats
    caution: float
    leverage: Floats
    weights: Floats
    settings: Settings
    noise: Floats | float = 1.0  # Each row's, beside others with its fitted value.
    # Forward errors run together, so it takes many to tell their size, and their lean won't last.
    alike: float = 1.0
    printable: bool = False  # The mean must follow from the equation by one factor or constant.

    @cached_property
    def errors(self) -> Floats:
        """Held out, on the scale on which they are about alike in size."""
        form, scale = self.form, self.form.error_scale
        if not form.linked:
            return (form.z - self.held_out) * self.caution
        means = bend_values(scale, form.back.invert(self.held_out))
        return (bend_values(scale, form.y) - means) * self.caution

    @cached_property
    def _standardized(self) -> Floats:
        form, leverage = self.form, self.leverage
        if form.linked:
            leverage = leverage * form.family.working(form.y, self.held_out)[1]
        return self.errors / np.sqrt(self.noise**2 / self.weights + leverage)

    @cached_property
    def _knots(self) -> Floats:
        fitted = np.sort(self.fitted[~np.isnan(self.fitted)])
        count = min(max(round(len(fitted) ** 0.25), 2), 11)
        knots = fitted[(np.linspace(0.02, 0.98, count) * len(fitted)).astype(np.int64)]
        return knots[np.append(True, np.diff(knots) > 1e-9 * np.abs(knots).max())]

    @cached_property
    def spread(self) -> Points:
        tested = ~np.isnan(self.held_out)
        return _spread(self._knots, self.held_out[tested], self._standardized[tested], self.alike)

    @cached_property
    def scores(self) -> Floats:
        """Held-out errors over their expected size."""
        return self._standardized / np.maximum(self.spread.at(self.held_out), 1e-300)

    def outcome(self, df: float) -> Calibrated:
        form, spread, lift, tested = self.form, self.spread, None, ~np.isnan(self.held_out)
        if form.back.steps and self.printable:
            form = replace(form, back=_trusted_throughout(form.back))
            lift = _plain_lift(form, self.fitted, self.weights)
        elif form.back.steps:
            plain = replace(self, noise=1.0).spread if np.ndim(self.noise) else spread
            lift = _lift(form, self._knots, plain, self.fitted, self.weights)
        scores = self.scores[tested]
        scores = np.append(scores, -scores) if self.alike > 1 else scores
        quantiles = _quantiles(scores, df, self.settings.student_rows)
        power, dispersion = None, 1.0
        if form.linked and not form.binary:
            response, working = form.family.working(form.y, self.held_out)
            dispersion = float(
                np.mean((self.weights * working * (response - self.held_out) ** 2)[tested])
            )
            power = 0.5 if form.error_scale else 1.0
        found = lift, spread, quantiles, 1.0, df, power, dispersion
        return Calibrated(form.response, form.back, *found)


def _hats(knots: Floats, fitted: Floats) -> Floats:
    """(knots, rows): each knot's share in the straight line between it and its neighbours."""
    place = np.interp(fitted, knots, np.arange(len(knots)))
    return np.maximum(1 - np.abs(place - np.arange(len(knots))[:, None]), 0)


def _smoothness(count: int) -> Floats:
    steps = np.diff(np.eye(count), axis=0)
    return steps.T @ steps


def _spread(knots: Floats, fitted: Floats, errors: Floats, alike: float) -> Points:
    """A gamma regression of the errors' sizes, held toward a constant; scaled to their sd."""
    sizes, logs = np.abs(errors), np.zeros(len(knots))
    if typical := sizes.mean():
        hats, penalty = _hats(knots, fitted), alike * _SPREAD_FIRMNESS * _smoothness(len(knots))
        for _ in range(_MOST_STEPS):
            ratios = (sizes / typical + 1e-6) * np.exp(-logs @ hats)
            # No less curvature than is there, so that a step cannot overshoot.
            information = hats * np.maximum(ratios, 0.5) @ hats.T + penalty
            step = np.linalg.solve(information, hats @ (ratios - 1) - penalty @ logs)
            logs += np.clip(step, -1, 1)
            if not np.abs(step).max() > _SETTLED:
                break
        else:
            raise NotConverged("The size of the errors did not converge. Use --shape linear.")
        # Finer points, so that straight lines between them follow the exponential.
        finer = np.interp(np.arange(3 * len(knots) - 2) / 3, np.arange(len(knots)), knots)
        knots, logs = finer, np.interp(finer, knots, logs)
        typical *= np.sqrt(np.mean((sizes / typical / np.interp(fitted, knots, np.exp(logs))) ** 2))
    return Points(tuple(knots.tolist()), tuple((typical * np.exp(logs)).tolist()))


def _quantiles(scores: Floats, df: float, prior_rows: float) -> Points:
    """Conformal quantiles, steadied by Student's t where rows are few and continued by it."""
    ordered, count = np.sort(scores), len(scores)
    ranks = np.arange(1, count + 1) / (count + 1)
    wanted = ndtr(_SCORES)
    reached = np.clip(wanted, ranks[0], ranks[-1])
    student = stdtrit(df, wanted)
    found = np.interp(reached, ranks, ordered) + student - stdtrit(df, reached)
    trust = count / (count + prior_rows)
    quantiles = trust * found + (1 - trust) * student
    return Points(tuple(_SCORES.tolist()), tuple(quantiles.tolist()))


def _lift(form: Form, knots: Floats, spread: Points, fitted: Floats, weights: Floats) -> Points:
    """Duan's smearing with errors of the local size; then whatever bias is left along the way."""
    back, known = form.back, ~np.isnan(fitted)
    fitted, weights = fitted[known], weights[known] / weights.mean()
    scores = np.sort((form.z[known] - fitted) / np.maximum(spread.at(fitted), 1e-300))
    scores = scores[((np.arange(100) + 0.5) / 100 * len(scores)).astype(np.int64)]
    grid = np.unique(
        [*spread.x, *np.clip([fitted.min(), fitted.max()], *back.trusted), *back.trusted]
    )
    grid, medians = _rising(back, grid)
    smeared = back.invert(grid[:, None] + spread.at(grid)[:, None] * scores)
    lifts, sizes = smeared.mean(axis=1) - medians, smeared.std(axis=1)
    median = back.invert(fitted)
    size = np.interp(median, medians, sizes)
    size = np.maximum(size, 1e-3 * size.max() + 1e-300)
    left = (form.y[known] - median - np.interp(median, medians, lifts)) / size
    hats = _hats(knots, fitted)
    # Weighing by size makes the errors add up to 0 in the target's own units.
    weighed = hats * (weights * size / size.mean())
    penalty = _BIAS_FIRMNESS * _smoothness(len(knots)) + 1e-6 * np.eye(len(knots))
    bias = np.linalg.solve(weighed @ hats.T + penalty, weighed @ left)
    lifts += sizes * np.interp(grid, knots, bias)
    # At the cap itself the mean is the median, so that it stays inside its interval.
    below = medians < back.limits[1]
    return Points((*medians[below].tolist(), back.limits[1]), (*lifts[below].tolist(), 0.0))


def _trusted_throughout(back: BackTransform) -> BackTransform:
    """With no tangents between the limits of a prediction, wherever the transform reaches them."""
    ends = limits = np.array(back.limits)
    for step in reversed(back.steps):
        ends = step.apply(ends)
    wide = msgspec.structs.replace(back, trusted=(-np.inf, np.inf), tangents=(0.0, 0.0))
    sound = np.isinf(ends) | np.isclose(wide.unheld(ends), limits, atol=1e-9 * np.ptp(limits))
    trusted = np.array([*back.trusted, *ends[sound]])
    return msgspec.structs.replace(back, trusted=(float(trusted.min()), float(trusted.max())))


def _plain_lift(form: Form, fitted: Floats, weights: Floats) -> Points:
    """A factor or a constant, whichever fits better, that makes the errors add up to about 0."""
    median, limits = form.back.invert(fitted), form.back.limits
    gap, total = weights @ (form.y - median), weights @ median
    constant = float(f"{gap / weights.sum():.3g}")
    lifts = [Points(limits, (constant, constant))]
    if limits[0] >= 0 and total > 0:
        share = float(f"{1 + gap / total:.4g}") - 1
        # After a root the mean is larger by a constant, and after a log by a factor.
        lifts = lifts * (form.name == "sqrt")
        lifts.append(Points(limits, (share * limits[0], share * limits[1])))
    return min(lifts, key=lambda lift: weights @ (form.y - median - lift.at(median)) ** 2)


def _rising(back: BackTransform, grid: Floats) -> tuple[Floats, Floats]:
    medians, first = np.unique(back.invert(grid), return_index=True)
    return grid[first], medians
