"""A written model's way back from a fitted value to the target, and the size of its errors."""

from dataclasses import replace
from functools import partial
from operator import add

import numpy as np

from unbend.engine.build import known
from unbend.engine.estimate import Estimate, estimate
from unbend.engine.observations import ends_of
from unbend.engine.spec import LinearPredictor, Spec
from unbend.model.calibrated import BackTransform
from unbend.model.distributed import Distributed
from unbend.model.families import Censored, Ordinal, Quantile
from unbend.model.likelihood import GAUSSIAN
from unbend.model.outcomes import Classical, Generalized, Smearing, bends
from unbend.passes.blocks import Block, Floats
from unbend.passes.source import Source
from unbend.solvers.quadrature import Quadrature
from unbend.terms.inverse import Inverse, invert_response
from unbend.terms.learning import Values, learn
from unbend.terms.transforms import AnyTransform, Log, Log1p, LogBase, Power

_NODES = 32
_Spread = tuple[Quadrature, Floats]  # Of the residuals; with their `ends_of`.


def outcome_of(found: Estimate, source: Source) -> Classical | Generalized | Distributed:
    """A transformed response takes a pass, to smear its residuals."""
    spec = found.spec
    df = float(found.df_residual)
    likelihood = spec.likelihood
    if isinstance(likelihood, Quantile):
        back = _unbounded(_rising_steps(spec, source), None)
        return Distributed(spec.response, likelihood, back, found.dispersion, df)
    if isinstance(likelihood, Ordinal | Censored):
        return Distributed(spec.response, likelihood, _unbounded((), likelihood))
    if not spec.likelihood.linear:
        dispersed = spec.likelihood.rules.dispersed
        return Generalized(
            spec.response, spec.likelihood, found.dispersion, df if dispersed else None
        )
    inverse = invert_response(spec.response, source)
    smearing = _smearing(found, source, inverse) if bends(inverse) else None
    return Classical(spec.response, inverse, known(found.dispersion**0.5), df, smearing)


def _unbounded(steps: tuple[AnyTransform, ...], family: Ordinal | Censored | None) -> BackTransform:
    every = -np.inf, np.inf
    return BackTransform(steps, every if steps else (0.0, 0.0), (0.0, 0.0), every, every, family)


def _rising_steps(spec: Spec, source: Source) -> tuple[AnyTransform, ...]:
    """A quantile passes through a transform that keeps the order. Any other is not undone."""
    inverse = invert_response(spec.response, source)
    if not inverse.steps:
        return ()
    _, *ends = learn(Values.extent, Values("The response", spec.response), source)
    low, high = inverse.apply(np.array(ends))
    return inverse.steps if low < high else ()


def with_robust_spread(found: Estimate, source: Source) -> Estimate:
    """Huber's (1981, section 7.6) covariance: that of least squares, with a robust σ²."""
    spec = found.spec
    rows = found.rows
    residuals = partial(_residuals, spec, found.predictor)

    def sums(block: Block) -> Floats:
        residual, weights = residuals(block)
        trust = spec.likelihood.trust(residual * np.sqrt(weights))
        return np.array([weights @ (trust * residual) ** 2, np.count_nonzero(trust == 1)])

    squares, inside = source.map_merge(sums, add, spec.columns)
    share = inside / rows
    correction = 1 + found.rank * (1 - share) / share / (rows - 1)
    found = replace(found, pearson=float(squares * (correction / share) ** 2))
    if found.solution.kind != "none":
        return found
    plain = estimate(replace(spec, likelihood=GAUSSIAN), source)
    point = found.predictor
    solution = replace(plain.solution, intercept=point.intercept, slopes=point.slopes)
    return replace(
        found, solution=solution, moments=plain.moments, absorption=plain.absorption, point=point
    )


def _residuals(spec: Spec, predictor: LinearPredictor, block: Block) -> tuple[Floats, Floats]:
    """With their weights."""
    return spec.response.evaluate(block) - predictor.of(spec, block), spec.weights_or_ones(block)


def _smearing(found: Estimate, source: Source, inverse: Inverse) -> Smearing:
    """One shift is exact for a log and two for a square root; anything else gets a Gauss rule."""
    residuals = partial(_residuals, found.spec, found.predictor)
    names = found.spec.columns
    outer = inverse.steps[0]
    plain = not bends(Inverse(inverse.target, inverse.steps[1:]))
    if plain and isinstance(outer, Log | Log1p | LogBase):
        rate = float(np.log(outer.base)) if isinstance(outer, LogBase) else 1.0

        def sums(block: Block) -> Floats:
            residual, weights = residuals(block)
            grown = np.exp(rate * residual)
            return (
                np.array([np.ones(len(block)), grown, grown**2, (rate * residual) ** 2]) @ weights
            )

        weight, grown, squares, spread = source.map_merge(sums, add, names)
        # The factor is itself an estimate, by more than the fitted value's error allows for.
        doubt = (squares * weight / grown**2 - 1 - spread / weight) / found.rows / rate**2
        shift = float(np.log(grown / weight)) / rate
        return Smearing((shift,), (1.0,), variance=float(np.fmax(doubt, 0)))
    mirrored = plain and isinstance(outer, Power) and outer.power == 0.5
    count = 2 if mirrored else _NODES

    def summarize(block: Block) -> _Spread:
        points = Quadrature(*residuals(block))
        return points.thin(count), np.array(ends_of(points.nodes))

    def merge(a: _Spread, b: _Spread) -> _Spread:
        return a[0].join(b[0]).thin(count), np.minimum(a[1], b[1])

    (nodes, weights), ends = source.map_merge(summarize, merge, names)
    shares = weights / weights.sum()
    extremes = () if mirrored else (float(ends[0]), float(-ends[1]))
    return Smearing(tuple(nodes.tolist()), tuple(shares.tolist()), extremes, mirrored)
