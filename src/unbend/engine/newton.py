"""A likelihood with a larger curvature, where Fisher scoring would overshoot.

That changes the steps, but not where they end.
"""

from dataclasses import replace

import numpy as np

from unbend.engine.spec import Spec
from unbend.model.likelihood import Derivatives, Likelihood, Link
from unbend.passes.blocks import Floats

_STEP = 1e-4


def bend(link: Link, eta: Floats) -> Floats:
    """The mean's second derivative by eta, over its first."""
    above, below = (link.slope(each, link.invert(each)) for each in (eta + _STEP, eta - _STEP))
    return np.log(above / below) / (2 * _STEP)


class _Steadied(Likelihood):
    """Each row has the larger of its expected and its observed curvature.

    In a probit or cloglog model, a level whose few rows are nearly separated can curve over twice
    as much as expected. Fisher scoring then swings its effect to and fro, and never settles.
    """

    def derivatives(self, y: Floats, eta: Floats, weights: Floats | None) -> Derivatives:
        found = super().derivatives(y, eta, weights)
        mean = self.mean(eta)
        of_variance = (1 - 2 * mean) * self.link.slope(eta, mean) / self.variance(mean)
        excess = found.gradient * (of_variance - bend(self.link, eta))
        return found._replace(curvature=found.curvature + np.maximum(excess, 0))


def steadied(spec: Spec) -> Spec:
    """The same object, unless Fisher scoring may swing."""
    likelihood = spec.likelihood
    swings = spec.fixed_effects and likelihood.link.name in ("probit", "cloglog")
    if not swings or isinstance(likelihood, _Steadied):
        return spec
    return replace(spec, likelihood=_Steadied(likelihood.name, likelihood.link))
