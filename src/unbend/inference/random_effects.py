"""What a model's random effects come to: their variances, and each level's effect with limits."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from unbend.engine.build import known
from unbend.engine.written import WrittenFit
from unbend.passes.blocks import Floats, Ints
from unbend.record import Record
from unbend.terms.groupings import level_names


class RandomGroup(Record):
    """On the scale of the response as written."""

    group: str
    levels: int
    terms: tuple[str, ...]
    sds: tuple[float, ...]
    correlations: tuple[tuple[float | None, ...], ...]  # None beside an sd of 0.
    share: float  # Of the variance that the fixed terms leave, on average over the rows.
    singular: bool  # An sd is 0, or one effect follows wholly from the others.


class LevelEffects(NamedTuple):
    """Of one grouping and term: each level's distance from the average, and the rows behind it."""

    group: str
    term: str
    slopes: tuple[str, ...]  # Those of its grouping, at whose 0 an intercept is taken.
    levels: list[str]
    rows: Ints
    estimate: Floats
    std_error: Floats
    lower: Floats
    upper: Floats

    @property
    def ranked(self) -> Ints:
        """The highest first."""
        return np.argsort(-self.estimate, kind="stable")


def random_groups(fit: WrittenFit) -> tuple[RandomGroup, ...]:
    if (random := fit.estimate.random) is None:
        return ()
    ratios = random.ratios
    blocks = random.problem.crosstab.blocks
    sums = [np.vdot(ratio, each.sum(axis=2)) for ratio, each in zip(ratios, blocks, strict=True)]
    groups = []
    for k, (grouping, loadings) in enumerate(fit.spec.random):
        sizes = np.sqrt(ratios[k].diagonal())
        correlations = (ratios[k] / np.outer(sizes, sizes)).clip(-1, 1)
        groups.append(
            RandomGroup(
                grouping.label,
                len(grouping.levels),
                loadings.names,
                tuple((sizes * fit.estimate.dispersion**0.5).tolist()),
                tuple(tuple(map(known, row)) for row in correlations.tolist()),
                float(sums[k] / (sum(sums) + fit.rows)),
                not random.found.roots[k].any(axis=0).all(),
            )
        )
    return tuple(groups)


def level_effects(fit: WrittenFit) -> Iterator[LevelEffects]:
    """As lme4's `ranef`, whose errors take the fixed coefficients and the variances as known."""
    if (random := fit.estimate.random) is None:
        return
    multiple = ndtri((1 + fit.request.level) / 2)
    for k, (grouping, loadings) in enumerate(fit.spec.random):
        names = level_names(grouping)
        rows = fit.observations.level_counts[len(fit.spec.design.variables) + k][: len(names)]
        errors = np.sqrt(fit.estimate.dispersion * random.covariances[k].diagonal().T.clip(0))
        slopes = tuple(name for design in loadings.terms for name in design.names)
        for term, effects, error in zip(loadings.names, random.effects[k], errors, strict=True):
            limits = effects - multiple * error, effects + multiple * error
            yield LevelEffects(
                grouping.label, term, slopes, names, rows, effects + 0.0, error, *limits
            )
