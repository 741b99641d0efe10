"""A searched model's own parameters, such as its scale or its thresholds, from held-out rows.

Curves and cells fit their own rows too well, so there the errors look smaller than they will be.
"""

from dataclasses import replace

import numpy as np

from unbend.engine.estimate import Estimate, as_far_as_it_goes
from unbend.engine.power import likeliest_power
from unbend.engine.quantile import hall_sheather, weighted_quantile
from unbend.engine.spec import LinearPredictor
from unbend.model.calibrated import Points
from unbend.model.families import Quantile, Tweedie
from unbend.passes.blocks import Block, Floats
from unbend.passes.source import MemorySource
from unbend.search.candidate import Candidate
from unbend.search.inputs.prepare import Inputs
from unbend.search.inputs.problem import Problem
from unbend.search.inputs.training import Training
from unbend.search.propose.simple import SimpleEquations
from unbend.search.sample import Sample
from unbend.solvers.pinball import least_pinball
from unbend.terms.design import Design
from unbend.terms.expressions import Column

_ETA = "\0eta"
_TOLERANCE = 1e-8


def with_power(problem: Problem, training: Training) -> Problem:
    """A Tweedie's power defines the loss by which every fold is judged, so it is chosen once."""
    if not isinstance(problem.likelihood, Tweedie) or problem.options.family.power is not None:
        return problem
    inputs = Inputs.of(problem, training)
    sample = Sample.of(problem, inputs)
    (form,) = inputs.forms
    means = form.back.invert(SimpleEquations(sample, inputs.predictors).deskewed(form).held_out)
    chosen = likeliest_power(problem.likelihood, form.y, means, sample.weights)
    return replace(problem, likelihood=chosen)


def recalibrated(chosen: Candidate, found: Estimate, unfitting: Floats) -> Estimate:
    """With those parameters, and the intercept that goes with them.

    `unfitting` is what holding out each row of the sample adds to its eta; NaN if it is untested.
    """
    likelihood = found.spec.likelihood
    overfits = chosen.flexible or chosen.screened or found.absorption
    if not (isinstance(likelihood, Quantile) or (overfits and len(likelihood.parameters))):
        return found
    block = chosen.sample.block
    eta = found.fitted(block)
    if not chosen.sample.splits.forward:  # Forward errors share a drift that will not last.
        eta += unfitting
    tested = ~np.isnan(eta)
    if isinstance(likelihood, Quantile):
        misses = (chosen.form.z - eta)[tested]
        if chosen.sample.splits.forward:
            misses = _as_wide_as(chosen.form.z - eta - unfitting, misses)
        shift, likelihood = _at_quantile(likelihood, misses, chosen.sample.weights[tested])
    else:
        rows = Block({**block.columns, _ETA: eta}, block.positions).where(tested)
        only_level = Design(True, (), (), Column(_ETA))
        spec = replace(found.spec, design=only_level, absorbed=(), level_penalties=(), known=())
        start = LinearPredictor(0.0, np.zeros(0))
        refitted = as_far_as_it_goes(spec, MemorySource(rows), _TOLERANCE, start=start)
        shift = refitted.solution.intercept
        likelihood = refitted.spec.likelihood
    solution = replace(found.solution, intercept=found.solution.intercept + shift)
    return replace(found, spec=replace(found.spec, likelihood=likelihood), solution=solution)


def _as_wide_as(forward: Floats, misses: Floats) -> Floats:
    """A drift may go either way next time, so it widens the misses and does not move them."""
    centre = np.median(misses)
    spread = np.abs(misses - centre).mean()
    if not spread or np.isnan(forward).all():
        return misses
    return centre + (misses - centre) * np.nanmean(np.abs(forward - centre)) / spread


def _at_quantile(likelihood: Quantile, misses: Floats, weights: Floats) -> tuple[float, Quantile]:
    """The shift to the quantile, and the loss with a sharp corner and the sparsity there."""
    share = likelihood.share
    reach = hall_sheather(share, len(misses))
    low, shift, high = (weighted_quantile(misses, weights, share + k * reach) for k in (-1, 0, 1))
    scale = likelihood.scale or 1.0
    sparsity = max((high - low) / (2 * reach), scale)
    return shift, likelihood.replace(scale=scale / 100, sparsity=sparsity, settled=True)


def quantile_lift(chosen: Candidate, share: float, held_out: Floats) -> Points | None:
    """A broken line, from a flexible model's fitted value to the quantile that came true there.

    The search rounds the loss by one width, which is too much where the errors are small.
    """
    tested = ~np.isnan(held_out)
    eta = held_out[tested]
    rules = chosen.settings.quantiles
    count = min(int(np.sqrt(len(eta) * min(share, 1 - share) / rules.knot_rows)), rules.most_knots)
    if count < 2 or chosen.sample.splits.forward or not chosen.flexible:
        return None
    knots = np.unique(np.quantile(eta, np.linspace(0.02, 0.98, count), method="nearest"))
    weights = chosen.sample.weights[tested]
    hats = np.array([np.interp(eta, knots, unit) for unit in np.eye(len(knots))])
    lifts = least_pinball(hats * weights, (chosen.form.z[tested] - eta) * weights, share)
    # The line must rise, so that rows keep their order.
    least = rules.least_slope * knots
    return Points.of(knots, np.maximum.accumulate(knots + lifts - least) + least - knots)
