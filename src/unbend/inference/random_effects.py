"""What a model's random effects come to: their variances, and each level's effect with limits."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from unbend.engine.build import known
from unbend.engine.spec import Spec
from unbend.engine.written import WrittenFit
from unbend.passes.blocks import Floats, Ints
from unbend.record import Record
from unbend.terms.design import INTERCEPT
from unbend.terms.groupings import Loadings, level_names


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
    centred: bool  # Whether a fixed term holds the average. If not, effects are measured from 0.
    parent: str | None  # The grouping that it is written as nested in.
    widening: (
        float  # How many times as wide a typical level's limits are with the fixed terms' own.
    )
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
    dates = [name for name, column in fit.table.columns.items() if column.kind == "date"]
    follows = random.follows
    for k, (grouping, loadings) in enumerate(fit.spec.random):
        names = level_names(grouping, dates)
        outer = (g for g, _ in fit.spec.random if {*g.columns} < {*grouping.columns})
        parent = next((each.label for each in outer), None)
        own = random.covariances[k].diagonal().T
        widening = np.median(np.sqrt(1 + np.square(follows[k]).sum(axis=0) / own), axis=1)
        rows = fit.observations.level_counts[len(fit.spec.design.variables) + k][: len(names)]
        errors = np.sqrt(fit.estimate.dispersion * own.clip(0))
        slopes = tuple(name for design in loadings.terms for name in design.names)
        for j, term in enumerate(loadings.names):
            effects = random.effects[k][j] + 0.0
            reach = multiple * errors[j]
            about = slopes, _has_fixed_term(fit.spec, loadings, j), parent, float(widening[j])
            figures = effects, errors[j], effects - reach, effects + reach
            yield LevelEffects(grouping.label, term, *about, names, rows, *figures)


def _has_fixed_term(spec: Spec, loadings: Loadings, place: int) -> bool:
    design = spec.design
    if loadings.names[place] == INTERCEPT:
        return design.intercept or any(term.full for term in design.terms)
    read = [
        side.columns_of(k)
        for side in loadings.terms
        for k, span in enumerate(side.spans)
        if loadings.names[place] in side.names[span.start : span.stop]
    ]
    return any({*read[0]} == {*design.columns_of(k)} for k in range(len(design.terms)))
