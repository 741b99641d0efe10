"""Testing a model against a smaller one that lies within it."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import product
from typing import Literal

import msgspec
import numpy as np
from scipy.special import chdtrc

from unbend.engine.estimate import Estimate, estimate
from unbend.engine.spec import LinearPredictor
from unbend.errors import UnbendError
from unbend.inference.analysis import Analysis
from unbend.inference.family_checks import OVERDISPERSED
from unbend.inference.hypotheses import JointTest, joint_test, tested_jointly
from unbend.inference.likelihood_ratio import ratio_dispersion
from unbend.model.likelihood import GAUSSIAN
from unbend.passes.derived import with_column
from unbend.terms.expressions import Column
from unbend.terms.learning import distinct

_PROBE = "\0probe"
_ROUNDING = 1e-11  # The share of a sum of squares that may be left of an exact fit.


Method = Literal["classical", "wald", "maximum likelihood"]


class NestedTest(JointTest):
    """Models are numbered from 1, in the order given."""

    smaller: int
    larger: int
    overdispersion: float | None  # The larger's, where it is enough to make the test too bold.
    method: Method


def nested_tests(models: Sequence[Analysis]) -> Iterator[NestedTest]:
    """Each model against the largest of those within it. All have the same rows and family."""
    by_size = sorted(range(len(models)), key=lambda k: -parameters(models[k]))
    for larger, model in enumerate(models):
        large = model.estimate
        if model.fit.uncorrected or not (large.df_residual > 0 and large.dispersion > 0):
            continue
        for smaller in (k for k in by_size if parameters(models[k]) < parameters(model)):
            method, test = _tested(models[smaller], model)
            if test:
                yield NestedTest(
                    **msgspec.structs.asdict(test),
                    smaller=smaller + 1,
                    larger=larger + 1,
                    overdispersion=None if method == "wald" else _overdispersion(large),
                    method=method,
                )
                break


def parameters(model: Analysis) -> float:
    """Its coefficients, with the variances and correlations of any random effects."""
    random = model.estimate.random
    return model.estimate.rank + (random.parameters - 1 if random else 0)


def _tested(small: Analysis, large: Analysis) -> tuple[Method, JointTest | None]:
    """No test, unless the one lies within the other."""
    if small.spec.random or large.spec.random:
        return "maximum likelihood", _by_full_likelihood(small, large)
    if large.request.errors != "classical" or small.spec.instruments or large.spec.instruments:
        return "wald", _by_wald(small, large)
    rules = large.spec.likelihood.rules
    gain = small.estimate.deviance - large.estimate.deviance
    if rules.robust or gain < -1e-6 * abs(large.estimate.deviance) or not _within(small, large):
        return "classical", None
    return "classical", joint_test(
        max(gain, 0) / ratio_dispersion(large.fit),
        round(large.estimate.rank - small.estimate.rank),
        large.estimate.df_residual if rules.dispersed else np.inf,
    )


def _by_full_likelihood(small: Analysis, large: Analysis) -> JointTest | None:
    """REML's likelihoods do not compare across fixed terms, so both are refitted, as by lme4."""
    unfit = any(each.spec.instruments or each.spec.absorbed for each in (small, large))
    if unfit or not (_covariances(small) <= _covariances(large) and _within(small, large)):
        return None
    first, second = (each.comparable.log_likelihood or math.nan for each in (small, large))
    df = round(parameters(large) - parameters(small))
    return joint_test(max(2 * (second - first), 0), df, np.inf)


def _covariances(model: Analysis) -> set[tuple[frozenset[str], str, str]]:
    """Each that is estimated: its grouping, and its two effects."""
    return {
        (frozenset(grouping.columns), first, second)
        for grouping, loadings in model.spec.random
        for span in loadings.spans
        for first, second in product(loadings.names[span], repeat=2)
    }


def _by_wald(small: Analysis, large: Analysis) -> JointTest | None:
    """On the larger's own errors: that the coefficients which the smaller lacks are 0."""
    inner, outer = (
        {row.term: row.estimate for row in each.coefficients if row.estimate is not None}
        for each in (small, large)
    )
    settings = [
        (s.response, s.design.offset, s.design.intercept, {v.label for v in s.absorbed})
        for s in (small.spec, large.spec)
    ]
    alike = settings[0] == settings[1] and _endogenous(small) == _endogenous(large) & inner.keys()
    if not (alike and inner.keys() < outer.keys() and large.covariance):
        return None
    added = [name for name in outer if name not in inner]
    along = large.covariance.factor[[1 + large.spec.design.names.index(name) for name in added]]
    with suppress(UnbendError):  # As with too few clusters to test so much.
        return tested_jointly(np.array([outer[name] for name in added]), along, large.covariance)
    return None


def _endogenous(model: Analysis) -> set[str]:
    spec = model.spec
    return (
        {spec.design.names[j] for j in spec.instruments.endogenous} if spec.instruments else set()
    )


def _overdispersion(found: Estimate) -> float | None:
    likelihood = found.spec.likelihood
    ratio = found.pearson / found.df_residual
    counts = likelihood.fixes_variance and not (likelihood.of_shares and found.spec.weights is None)
    clear = ratio >= OVERDISPERSED and chdtrc(found.df_residual, found.pearson) < 0.05
    return ratio if counts and clear else None


def _within(small: Analysis, large: Analysis) -> bool:
    """By the columns' values, not their names: x lies within poly(x, 2), and within factor(x)."""
    inner = small.spec
    outer = large.spec
    if (inner.response, inner.weights) != (outer.response, outer.weights):
        return False
    size = small.estimate.moments.sd[-1]  # Any offset is in these units.
    probe = partial(_at_random(small.estimate, size).of, inner)
    names = distinct([outer.columns, inner.columns])
    spec = replace(outer, response=Column(_PROBE), likelihood=GAUSSIAN, random=())
    found = estimate(spec, with_column(large.fit.observations.source, _PROBE, probe, names))
    return bool(found.deviance <= _ROUNDING * found.moments.weight * size**2)


def _at_random(found: Estimate, size: float) -> LinearPredictor:
    """A mix of all the model's directions. What can fit it exactly can fit each of them."""
    random = np.random.default_rng(0)
    solution = found.solution
    slopes = np.zeros(len(solution.slopes))
    slopes[solution.kept] = solution.root @ random.uniform(1, 2, len(solution.kept))
    slopes *= size * found.moments.weight**0.5
    effects = tuple(random.normal(0, size, len(each)) for each in found.predictor.effects)
    intercept = size * found.spec.design.intercept - float(solution.centre @ slopes)
    return LinearPredictor(intercept, slopes, effects)
