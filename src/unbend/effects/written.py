"""A written model's own answer to a contrast, with limits by the delta method."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from unbend.effects.contrasts import Contrast, Difference
from unbend.effects.responses import Response, respond
from unbend.inference.analysis import Analysis
from unbend.inference.covariance import estimable
from unbend.passes.blocks import Floats
from unbend.passes.source import Source


def written_differences(
    analysis: Analysis, source: Source, contrasts: Sequence[Contrast]
) -> dict[Contrast, Difference]:
    """With no covariance, as after a penalty, they have no limits."""
    model, spec = analysis.model, analysis.spec
    curved = model.outcome.transformed and analysis.covariance is not None
    # Under a straight mean, what the two sides share cancels, the absorbed effects included.
    followed = spec if curved else replace(spec, absorbed=())
    responses = respond(model, followed, source, contrasts, gradients=curved)
    absorbed = {name for variable in spec.absorbed for name in variable.columns}
    differences = {}
    for contrast, found in responses.items():
        move = (found.moves[0] - found.moves[1])[1 : 1 + spec.design.width]
        differences[contrast] = Difference(found.rows)
        if found.rows and estimable(analysis.estimate, move / found.rows):
            reaches = () if absorbed & contrast.columns else _reaches(analysis, found, curved)
            means = found.gap / found.rows, found.base / found.rows
            differences[contrast] = Difference(found.rows, *map(float, [*means, *reaches]))
    return differences


def _reaches(analysis: Analysis, found: Response, curved: bool) -> Floats | tuple[()]:
    """From the difference of the two sides to its limits, and likewise from their log ratio."""
    covariance, absorption = analysis.covariance, analysis.estimate.absorption
    if covariance is None:
        return ()
    unit = np.diff(analysis.model.outcome.mean(np.arange(2.0)))
    sides = found.gradients if curved else unit * found.moves
    gradients, by_level = np.hsplit(sides, [len(covariance.factor)])
    mix = np.array([1, -1]) / [[found.rows] * 2, [found.base + found.gap, found.base]]
    along = mix @ gradients @ covariance.factor
    noise = 0.0
    if curved and absorption:
        # The absorbed effects follow the slopes, and have noise of their own in the intercept's
        # place. The sides are mixed after solving, because they nearly cancel.
        along -= mix @ by_level @ absorption.effects[:, :-1] @ covariance.factor[1:]
        along[:, 0] = 0
        solved = mix @ absorption.solver.solve(by_level.T).T
        noise = analysis.estimate.dispersion * np.vecdot(solved, mix @ by_level).clip(0)
    errors = np.sqrt(covariance.errors(along) ** 2 + noise)
    return covariance.multiple(analysis.request.level) * errors
