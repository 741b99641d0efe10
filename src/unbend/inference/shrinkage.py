"""A written model under a ridge, lasso or elastic-net penalty."""

from dataclasses import dataclass

from unbend.errors import UnbendError, did_you_mean
from unbend.inference.equation import Equation
from unbend.inference.observations import Observations
from unbend.options import PenaltyOptions
from unbend.passes.folds import Folds
from unbend.solvers.paths import Penalty, at_penalty, fit_path
from unbend.solvers.tuning import Scales, Tuning, learn_scales, tune
from unbend.tables.names import match
from unbend.terms.design import Design


@dataclass(frozen=True)
class Shrinkage:
    equation: Equation
    intercept: float
    rss: float
    df: float
    lambda_: float
    l1_share: float
    tuning: Tuning | None  # None if the penalty was given.


def shrink(observations: Observations, options: PenaltyOptions, folds: Folds | None) -> Shrinkage:
    """With `folds`, those of the observations' parts, the penalty is chosen by them."""
    layout, moments = observations.layout, observations.moments
    design = layout.frame.design
    penalty, scales = _penalty(design, options), _scales(observations, options, folds)
    if folds:
        tuning = tune(observations.parts, folds, penalty, scales)
        path, at = tuning.path, tuning.choose(options.rule)
    else:
        tuning, at = None, 0
        path = fit_path(moments, penalty, [options.lambda_ or 0.0], scales.get(None))
    lambda_, slopes = float(path.lambdas[at]), path.slopes[at]
    found = at_penalty(moments, penalty, lambda_, slopes, scales.get(None))
    kept, root, df = found.kept, found.root, found.rank
    centre, base = moments.mean * design.intercept, design.intercept / moments.weight
    response = layout.frame.response
    equation = Equation(
        design, response, layout.weights, centre[-1], slopes, centre[:-1], kept, root, base
    )
    rss = float(path.squared_error(moments)[at])
    intercept = float(path.intercepts[at])
    return Shrinkage(equation, intercept, rss, df, lambda_, penalty.l1_share, tuning)


def trace_path(observations: Observations, options: PenaltyOptions, folds: Folds) -> Tuning:
    penalty = _penalty(observations.layout.frame.design, options)
    return tune(observations.parts, folds, penalty, _scales(observations, options, folds))


def _scales(observations: Observations, options: PenaltyOptions, folds: Folds | None) -> Scales:
    design, source = observations.layout.frame.design, observations.source
    return learn_scales(options.scale, source, design.matrix, design.width, design.columns, folds)


def _penalty(design: Design, options: PenaltyOptions) -> Penalty:
    columns = {name: range(j, j + 1) for j, name in enumerate(design.names)}
    columns |= dict(zip(design.labels, design.spans, strict=True))
    free: set[int] = set()
    for term in options.unpenalized:
        found = match(term, columns) or match(f"`{term}`", columns)
        if found is None:
            hint = did_you_mean(term, columns)
            raise UnbendError(f'--unpenalized "{term}" is not a term of the formula.{hint}')
        free.update(columns[found])
    return Penalty(options.l1_share(options.kind or "none"), tuple(free), design.intercept)
