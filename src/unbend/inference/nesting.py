"""Which written models lie within others, and the F or likelihood-ratio test between them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import msgspec
import numpy as np
from scipy.special import chdtrc

from unbend.engine.estimate import Estimate, estimate
from unbend.engine.spec import LinearPredictor, Spec
from unbend.engine.written import WrittenFit
from unbend.inference.family_checks import OVERDISPERSED
from unbend.inference.hypotheses import JointTest, joint_test
from unbend.model.family import GAUSSIAN
from unbend.passes.blocks import Block, Floats
from unbend.passes.derived import with_column
from unbend.solvers.least_squares import cross_products
from unbend.terms.expressions import Column
from unbend.terms.learning import distinct

_PROBE = "\0probe"
_ROUNDING = 1e-11  # The share of a sum of squares that may be left of an exact fit.


class NestedTest(JointTest, frozen=True):
    """Models are numbered from 1, in the order given."""

    smaller: int
    larger: int
    overdispersion: float | None  # The larger's, where it is enough to make the test too bold.


def nested_tests(fits: Sequence[WrittenFit]) -> Iterator[NestedTest]:
    """Each model against the largest of those within it. All have the same rows and family."""
    rules = fits[0].spec.family.rules
    by_size = sorted(range(len(fits)), key=lambda k: -fits[k].estimate.rank)
    for larger, fit in enumerate(fits):
        large = fit.estimate
        if rules.robust or not (large.df_residual > 0 and large.dispersion > 0):
            continue
        smaller = next((k for k in by_size if _within(fits[k], fit)), None)
        if smaller is not None:
            small = fits[smaller].estimate
            test = joint_test(
                max(small.deviance - large.deviance, 0) / large.dispersion,
                round(large.rank - small.rank),
                large.df_residual if rules.dispersed else np.inf,
            )
            yield NestedTest(
                **msgspec.structs.asdict(test),
                smaller=smaller + 1,
                larger=larger + 1,
                overdispersion=_overdispersion(large),
            )


def _overdispersion(found: Estimate) -> float | None:
    family = found.spec.family
    ratio = found.pearson / found.df_residual
    counts = not family.rules.dispersed and not (family.of_shares and found.spec.weights is None)
    clear = ratio >= OVERDISPERSED and chdtrc(found.df_residual, found.pearson) < 0.05
    return ratio if counts and clear else None


def _within(small: WrittenFit, large: WrittenFit) -> bool:
    """By the columns' values, not their names: x lies within poly(x, 2), and within factor(x)."""
    inner = small.spec
    outer = large.spec
    if (
        small.estimate.rank >= large.estimate.rank
        or (inner.response, inner.weights) != (outer.response, outer.weights)
        or small.estimate.deviance < large.estimate.deviance * (1 - 1e-6)
    ):
        return False
    predictor = _at_random(small.estimate)

    def mix(block: Block) -> Floats:
        return predictor.at(inner.design.matrix(block), inner.codes(block))

    def offsets_gap(block: Block) -> Floats:
        offsets = inner.design.offset, outer.design.offset
        first, second = (each.evaluate(block) if each else 0 for each in offsets)
        return np.subtract(first, second)

    probes = [mix] if inner.design.offset == outer.design.offset else [offsets_gap, mix]
    return all(_can_fit(large, probe, inner) for probe in probes)


def _at_random(found: Estimate) -> LinearPredictor:
    """A mix of all the model's directions. What can fit it exactly can fit each of them."""
    random = np.random.default_rng(0)
    solution = found.solution
    slopes = np.zeros(len(solution.slopes))
    slopes[solution.kept] = solution.root @ random.uniform(1, 2, len(solution.kept))
    slopes *= found.moments.weight**0.5
    effects = tuple(random.normal(size=len(each)) for each in found.predictor.effects)
    intercept = found.spec.design.intercept - float(solution.centre @ slopes)
    return LinearPredictor(intercept, slopes, effects)


def _can_fit(fit: WrittenFit, values: Callable[[Block], Floats], inner: Spec) -> bool:
    names = distinct([fit.spec.columns, inner.columns])
    design = msgspec.structs.replace(fit.spec.design, offset=None)
    spec = replace(fit.spec, design=design, response=Column(_PROBE), family=GAUSSIAN)
    found = estimate(spec, with_column(fit.observations.source, _PROBE, values, names))
    moments = found.absorption.before if found.absorption else found.moments
    total = cross_products(moments, design.intercept)[-1, -1]
    return bool(found.deviance <= _ROUNDING * total or (moments.constant[-1] and design.intercept))
