"""A written model's own answer to a contrast, with limits by the delta method."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from unbend.effects.contrasts import Contrast
from unbend.effects.estimators import EffectEstimator
from unbend.effects.records import Difference
from unbend.effects.responses import Response, respond
from unbend.engine.estimate import Estimate
from unbend.inference.analysis import Analysis
from unbend.inference.covariance import Covariance, estimable
from unbend.model.families import Censored
from unbend.model.recording import SAMPLE_ROWS
from unbend.passes.blocks import Floats, Labels, concatenate
from unbend.passes.source import MemorySource
from unbend.passes.threads import computing

_LARGE = 200_000  # Rows, from which a pass takes a time that is felt.


class WrittenEffects(EffectEstimator):
    """For `lm`. With no covariance, as after a penalty, there are no limits.

    In a short panel the uncorrected fit answers. Its slopes are too steep, but its levels' effects
    are too spread out, and in an average effect the two cancel (Fernández-Val, 2009).
    """

    def __init__(self, analysis: Analysis) -> None:
        fit = analysis.fit.uncorrected or analysis.fit
        # A separated row's median is infinite, where a chance or a count is only at its end.
        self._endless = isinstance(fit.spec.likelihood, Censored)
        observations = (fit.informative if self._endless else fit).observations
        with computing(analysis.threads):
            super().__init__(fit.model, fit.estimate, observations.source, ())
        self._informative = fit.informative.estimate
        self.covariance = analysis.covariance
        self._short = analysis.fit.uncorrected is not None
        if self.covariance and self._short:
            inflation = _inflation(self._informative, analysis.fit.informative.estimate)
            self.covariance = replace(self.covariance, factor=inflation * self.covariance.factor)
        if self.covariance and self.covariance.own is not None:
            # A median moves with the scale as it does with the intercept.
            factor = self.covariance.factor.copy()
            factor[0] += fit.spec.likelihood.shifts @ self.covariance.own
            self.covariance = replace(self.covariance, factor=factor)
        self.level = analysis.request.level
        self.has_limits = self.covariance is not None
        self._curved = self.has_limits and self.model.outcome.transformed
        if self.model.rows > _LARGE:  # The fit kept a sample.
            self.sample = concatenate(observations.samples)
        if self.trials.factors:  # The changes are then those that the single trials would get.
            self.sample = self.trials.spread_out(self.sample, SAMPLE_ROWS)
            columns = self.sample.select(self.predictors).columns
            self.counts = {name: x.counts() for name, x in columns.items() if isinstance(x, Labels)}

    def differences(self, contrasts: Sequence[Contrast]) -> dict[Contrast, Difference]:
        """Only those that vary from row to row take a pass."""
        spec = self.estimate.spec
        # Under a straight mean, what the two sides share cancels, the absorbed effects included.
        spec = spec if self._curved else replace(spec, absorbed=())
        ask = partial(respond, self.model, spec, self.trials, gradients=self._curved)
        responses = ask(self.source, own := list(filter(self._turns_on_levels, contrasts)))
        contrasts = [each for each in contrasts if each not in own]
        if spec.random:  # The rest are the fixed terms' effects, as in an average level.
            ask = partial(ask, moving=len(spec.design.terms))
        responses |= ask(self.source, [each for each in contrasts if not each.uniform])
        responses |= ask(
            MemorySource(self.sample.take(slice(1))), [c for c in contrasts if c.uniform]
        )
        return {each: self._difference(each, found) for each, found in responses.items()}

    def _difference(self, contrast: Contrast, found: Response) -> Difference:
        spec = self.estimate.spec
        rows = self.model.rows if contrast.uniform else found.rows
        move = (found.moves[0] - found.moves[1])[1 : 1 + spec.design.width]
        telling = self._informative if self._endless else self.estimate
        if not (found.rows and estimable(telling, move / found.trials)):
            return Difference(rows)
        plain = Difference(rows, float(found.gap / found.trials), float(found.base / found.trials))
        if not self.covariance or any(contrast.columns & {*v.columns} for v in spec.absorbed):
            return plain
        if self._turns_on_levels(contrast):
            return plain
        if not estimable(self._informative, move / found.trials):  # It moves a separated term.
            return plain
        reaches = self._reaches(found, self.covariance)
        if self._short:
            # The delta method takes as given which levels have both outcomes, which is chance too.
            # So an effect is held to be no surer than the slopes behind it.
            steepness = found.gradients[:, 0].mean() / found.trials
            along = steepness * move / found.trials @ self.covariance.factor[1:]
            least = self.covariance.reaches(along[None], self.level)
            reaches = np.maximum(reaches, least / [1, plain.base])
        return plain._replace(reach=float(reaches[0]), log_reach=float(reaches[1]))

    def _turns_on_levels(self, contrast: Contrast) -> bool:
        """Whether it is of some levels' own random effects, which the fixed errors do not cover."""
        spec = self.estimate.spec
        apart = {*contrast.by.columns} if contrast.by else set()
        return any(
            not contrast.columns <= {*spec.design.columns}
            or (apart >= {*grouping.columns} and contrast.columns & {*loadings.columns})
            for grouping, loadings in spec.random
        )

    def _reaches(self, found: Response, covariance: Covariance) -> Floats:
        """Half the interval of the sides' difference, and of the log of their ratio."""
        unit = np.diff(self.model.outcome.mean(np.arange(2.0)))
        sides = found.gradients if self._curved else unit * found.moves
        gradients, by_level = np.hsplit(sides, [len(covariance.factor)])
        mix = np.array([1, -1]) / [[found.trials] * 2, [found.base + found.gap, found.base]]
        if not (self._curved and (absorption := self.estimate.absorption)):
            return covariance.reaches(mix @ gradients @ covariance.factor, self.level)
        # The absorbed effects follow the slopes, and have noise of their own in the intercept's
        # place. The sides are mixed after solving, because they nearly cancel.
        by_slope = gradients[:, 1:] - gradients[:, :1] * self.estimate.solution.centre
        along = mix @ (by_slope - by_level @ absorption.effects[:, :-1]) @ covariance.factor[1:]
        solved = mix @ absorption.solver.solve(by_level.T).T
        noise = self.estimate.dispersion * np.vecdot(solved, mix @ by_level).clip(0)
        errors = np.sqrt(covariance.errors(along) ** 2 + noise)
        return errors * covariance.multiples(along, self.level)


def _inflation(uncorrected: Estimate, corrected: Estimate) -> float:
    """How many times as large the uncorrected slopes are, and with them their errors."""
    scatter = uncorrected.moments.scatter[:-1, :-1]
    before, after = (
        b @ scatter @ b for b in (uncorrected.solution.slopes, corrected.solution.slopes)
    )
    return float(np.sqrt(before / after)) if after else 1.0
