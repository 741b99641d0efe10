"""The Tweedie power under which held-out rows are likeliest.

Deviances of different powers do not compare, so the whole density is needed. The means hardly
depend on the power, so those of one fit serve for all.
"""

from dataclasses import replace

import numpy as np

from unbend.engine.estimate import as_far_as_it_goes
from unbend.engine.spec import Spec
from unbend.model.families import Tweedie
from unbend.passes.blocks import Block, Floats
from unbend.passes.sample import thin
from unbend.passes.source import MemorySource

POWERS = (1.1, 1.2, 1.3, 1.4, 1.5, 1.6, 1.7, 1.8, 1.9)
_FOLDS = 2
_MOST_AMOUNTS = 1000  # Above 0: only those take long.
_TOLERANCE = 1e-4


def with_likeliest_power(spec: Spec, sample: Block) -> Spec:
    """Each half of the sample is predicted from the other."""
    assert isinstance(spec.likelihood, Tweedie)
    fold = np.zeros(len(sample), dtype=int)
    fold[thin(len(sample), len(sample) // _FOLDS)] = 1
    means = np.empty(len(sample))
    for k in range(_FOLDS):
        found = as_far_as_it_goes(spec, MemorySource(sample.where(fold != k)), _TOLERANCE)
        means[fold == k] = spec.likelihood.mean(found.fitted(sample.where(fold == k)))
    y = spec.response.evaluate(sample)
    chosen = likeliest_power(spec.likelihood, y, means, spec.weights_or_ones(sample))
    return replace(spec, likelihood=chosen)


def likeliest_power(likelihood: Tweedie, y: Floats, means: Floats, weights: Floats) -> Tweedie:
    """`means` are held out, and NaN where a row was not tested."""
    # A level with only zeros, or a far row, gets a wild mean, which would decide it all.
    means = means.clip(y.mean() / 1000, y.max())
    rows = np.flatnonzero(~np.isnan(means))
    rows = rows[thin(len(rows), int(_MOST_AMOUNTS / np.mean(y > 0)))]
    tried = [likelihood.replace(power=power) for power in POWERS]
    return max(tried, key=lambda each: _best_likelihood(each, y[rows], means[rows], weights[rows]))


def _best_likelihood(likelihood: Tweedie, y: Floats, means: Floats, weights: Floats) -> float:
    """Over the dispersion: the top of a parabola through three values, moved until it holds it."""
    rough = float(weights @ likelihood.loss(y, means)) / max(int(np.count_nonzero(y)), 1) + 1e-300

    def at(log: float) -> float:
        return float(likelihood.log_density(y, means, rough * np.exp(log) / weights).sum())

    step = 0.2
    place = 0
    below, middle, above = at(-step), at(0), at(step)
    while max(below, above) > middle and abs(place) < 50:
        if above > below:
            place += 1
            below, middle, above = middle, above, at((place + 1) * step)
        else:
            place -= 1
            below, middle, above = at((place - 1) * step), below, middle
    return middle + (above - below) ** 2 / (8 * max(2 * middle - above - below, 1e-9))
