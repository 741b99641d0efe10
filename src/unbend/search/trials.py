"""A trial: one candidate equation, fitted to the sample and scored in the target's own units."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from unbend.inference.paired import Ratio, paired_errors
from unbend.passes.blocks import Floats
from unbend.search.bench import Bench
from unbend.search.holdout import Holdout
from unbend.search.numbers import Bend, Number
from unbend.search.parts import Part
from unbend.search.shrinkage import Fit, Fitter
from unbend.search.targets import Target
from unbend.terms.design import Lookup

# Rows' worth of squared error that are added back to held-out errors; see `Judge._allowances`.
OPTIMISM = 0.4  # When choosing, for each penalty in use.
CAUTION = 1.0  # For intervals, for each penalty in use; half as much again for each other choice.
# Under a long tail a few rows settle the squared error, so the likelihood gets a small say.
LEAN = 0.05
_PINNED = 1e5
_AMPLE = 40  # Rows for each degree of freedom.


@dataclass(frozen=True, eq=False)
class Goal:
    """A target, less what the offset and the categories with many levels already account for."""

    target: Target
    known: Floats
    lookups: tuple[Lookup, ...] = ()
    penalties: tuple[float, ...] = ()  # Of the lookups' effects.

    @cached_property
    def response(self) -> Floats:
        return self.target.z - self.known


@dataclass(frozen=True, eq=False)
class Trial:
    goal: Goal
    parts: tuple[Part, ...]
    fitter: Fitter
    fit: Fit
    residual: Floats  # On the response's scale, like `held_out`.
    held_out: Floats
    leverage: Floats
    errors: Floats  # Held out, over the target's sd, on the tested rows; with the optimism added.
    loss: float
    deviance: float  # Of the held-out residuals under a normal law, comparable across targets.
    score: float  # The log of the loss, with a little of the deviance.
    bends: dict[Number, Bend] = field(default_factory=dict)
    caution: float = 1.0  # By how much intervals must exceed the held-out residuals.
    screened: bool = False

    @property
    def flexible(self) -> bool:
        return any(part.flexible for part in self.parts)


@dataclass(frozen=True)
class Margin:
    """A gain in held-out error must exceed each of these."""

    errors: float  # Paired standard errors.
    rows: float = 0.0  # Rows' worth of squared error.
    share: float = 0.0  # Of the RMSE.


class Judge:
    def __init__(self, bench: Bench, holdout: Holdout, y: Floats) -> None:
        self.bench, self.holdout = bench, holdout
        self.tested = holdout.tested(len(y))
        self.unit = float(y.std()) or 1.0
        self._weights = bench.weights[self.tested]

    def trial(
        self,
        goal: Goal,
        parts: Sequence[Part],
        fitter: Fitter,
        bends: dict[Number, Bend],
        held_out: Floats | None = None,
    ) -> Trial:
        """Given `held_out` residuals from elsewhere, scores those in place of its own."""
        bench, target = self.bench, goal.target
        places = bench.places(parts)
        moments = bench.moments(places, goal.response)
        fit = fitter(moments)
        residual = goal.response - moments.mean[-1] - bench.combine(places, fit.slopes)
        own, leverage = self.held_out(parts, fit, residual, self.holdout)
        if held_out is None:
            # A row that alone settles a coefficient cannot be predicted without it.
            pinned = ~np.isnan(own) & (leverage * bench.weights > _PINNED)
            held_out = np.where(pinned, goal.response - moments.mean[-1], own)
        errors = (target.y - self._mean(target, residual, held_out))[self.tested] / self.unit
        optimism, caution = self._allowances(parts, fit, bends, residual)
        errors *= optimism
        loss = float(self._weights @ errors**2 / self._weights.sum())
        deviance = self._deviance(target, held_out * optimism)
        score = float(np.log(loss + 1e-20) + LEAN * deviance / self._weights.sum())
        found = residual, held_out, leverage, errors, loss, deviance, score
        return Trial(goal, tuple(parts), fitter, fit, *found, bends, caution)

    def held_out(
        self, parts: Sequence[Part], fit: Fit, residual: Floats, holdout: Holdout
    ) -> tuple[Floats, Floats]:
        """Held-out residuals and leverages."""
        bench = self.bench
        if not holdout.splits and len(residual) > _AMPLE * fit.df.sum():
            # Curves and pairs are bounded, so with ample rows their leverage is near its average.
            fit = fit.leading(len(bench.places([part for part in parts if not part.flexible])))
        columns = bench.columns(bench.places(parts)[fit.used])
        return holdout.errors(columns, bench.root_weights, residual, fit)

    def compare(self, trial: Trial, reference: Trial) -> Ratio:
        groups = self.holdout.groups
        errors = np.column_stack([trial.errors, reference.errors])
        tested = None if groups is None else groups[self.tested]
        return paired_errors(errors, self._weights, tested).ratio(0, 1)

    def beats(self, trial: Trial, reference: Trial, margin: Margin) -> bool:
        if trial.score >= reference.score or reference.loss < 1e-20:
            return False
        found = self.compare(trial, reference)
        least = margin.errors * found.std_error, margin.rows / self.bench.weight / 2, margin.share
        return (reference.score - trial.score) / 2 > max(least)

    def rmse(self, trial: Trial) -> float:
        return self.unit * trial.loss**0.5

    def rmse_of(self, trial: Trial, held_out: Floats) -> float:
        """Of other held-out residuals for the same target; NaN marks rows that were not tested."""
        target, tested = trial.goal.target, ~np.isnan(held_out)
        errors = (target.y - self._mean(target, trial.residual, held_out))[tested] / self.unit
        return self.unit * float(np.average(errors**2, weights=self.bench.weights[tested])) ** 0.5

    def _allowances(
        self, parts: Sequence[Part], fit: Fit, bends: dict[Number, Bend], residual: Floats
    ) -> tuple[float, float]:
        """Factors on the held-out errors, for choosing and for intervals.

        Transforms and penalties were set on the very rows that are then left out, which flatters
        the errors: by some rows' worth for each choice, out of the rows that the fit left free.
        """
        in_use = np.minimum(self.bench.by_part(parts, fit.df), 1)
        flexible = np.array([part.flexible for part in parts], dtype=bool)
        # In a flexible equation lines have penalties of their own too, though firmer ones.
        tuned = in_use @ np.where(flexible, 1, 0.5) * flexible.any()
        luck = in_use @ [part.luck for part in parts]
        chosen = sum(bend is not None for bend in bends.values()) + (fit.kind != "none")
        free = max(self.bench.weight - 1 - fit.df.sum(), self.bench.weight / 10)
        # With heavy tails, the few rows that set the penalties also make most of the error.
        squares = (residual / (np.abs(residual).max() or 1)) ** 2
        tails = max(np.mean(squares**2) / (3 * squares.mean() ** 2 or 1), 1)
        rows = np.array([OPTIMISM * tuned * tails, CAUTION * (1 + tuned + 1.5 * chosen)]) + luck
        optimism, caution = np.sqrt(1 + rows / free).tolist()
        return optimism, caution

    def _mean(self, target: Target, residual: Floats, held_out: Floats) -> Floats:
        """A quick stand-in for the calibrated mean: two-point smearing, scaled to the total."""
        link, weights = target.link, self.bench.weights
        if not link.steps:
            return link.invert(target.z - held_out)
        size = np.sqrt(weights @ residual**2 / self.bench.weight)
        fitted = target.z - np.array([residual, held_out])
        seen, unseen = (link.invert(fitted + size) + link.invert(fitted - size)) / 2
        if link.limits[0] < 0:
            return unseen + weights @ (target.y - seen) / self.bench.weight
        return unseen * (weights @ target.y) / (weights @ seen or 1)

    def _deviance(self, target: Target, held_out: Floats) -> float:
        squares = self._weights @ held_out[self.tested] ** 2
        deviance = self._weights.sum() * np.log(
            squares + 1e-24 * self._weights.sum() * target.z.var() + 1e-300
        )
        if target.bend is not None:
            y = target.y[self.tested]
            step = np.maximum(np.abs(y), self.unit / 10) * 0.01
            slopes = (target.bend.apply(y + step) - target.z[self.tested]) / step
            deviance -= 2 * np.log(slopes).sum() * self._weights.mean()
        return float(deviance)
