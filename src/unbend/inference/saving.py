"""From a fitted formula to the model that predicts and can be saved."""

from functools import partial
from operator import add

import numpy as np

from unbend.inference.equation import Equation
from unbend.inference.linear_fit import LinearFit
from unbend.inference.summary import known
from unbend.model.classical import Classical, Smearing, bends
from unbend.model.model import Alias, Leverage, Model
from unbend.passes.blocks import Block, Floats
from unbend.passes.source import Source
from unbend.solvers.least_squares import Solution, recipes
from unbend.solvers.quadrature import Points
from unbend.terms.inverse import Inverse, invert_response
from unbend.terms.transforms import Log, Log1p, LogBase, Power

_NODES = 32


def build_model(fit: LinearFit, for_prediction: bool = True) -> Model:
    """Prediction needs a pass for the ranges, and one to smear a transformed response."""
    equation, source, readings = fit.equation, fit.observations.source, fit.table.columns
    outcome = classical(equation, source, fit.sigma, fit.df_residual, smear=for_prediction)
    slopes = np.where(fit.aliased, np.nan, equation.slopes)
    numeric = [name for name in equation.design.columns if readings[name].kind != "category"]
    return Model(
        formula=fit.formula.text,
        rows=fit.rows,
        readings=tuple(readings[name] for name in equation.names),
        target=outcome.inverse.target,
        weights=equation.weights,
        design=equation.design,
        intercept=fit.method.intercept,
        coefficients=tuple(map(known, slopes.tolist())),
        ranges=_ranges(source, numeric if for_prediction else []),
        aliases=aliases(fit),
        leverage=_leverage(equation) if for_prediction else Leverage(0.0, (), (), ()),
        outcome=outcome,
        approximate=fit.request.penalized,
    )


def classical(
    equation: Equation, source: Source, sigma: float = np.nan, df: float = 0, smear: bool = True
) -> Classical:
    inverse = invert_response(equation.response, source)
    smearing = _smearing(equation, source, inverse) if smear and bends(inverse) else None
    return Classical(equation.response, inverse, known(sigma), float(df), smearing)


def aliases(fit: LinearFit) -> tuple[Alias, ...]:
    solution, moments = fit.method, fit.observations.moments
    if not isinstance(solution, Solution) or not solution.aliased.any():
        return ()
    found, spreads = [], moments.sd
    columns = np.flatnonzero(solution.aliased)
    for column, recipe in zip(columns, recipes(moments, solution).T, strict=True):
        others, weights = solution.kept[recipe != 0], recipe[recipe != 0]
        constant = float(solution.centre[column] - solution.centre[others] @ weights)
        size = abs(moments.mean[column]) + np.abs(moments.mean[others]) @ np.abs(weights)
        tolerance = float(1e-5 * spreads[column] + 1e-10 * size)
        recipe_of = tuple(others.tolist()), tuple(weights.tolist())
        found.append(Alias(int(column), constant, *recipe_of, tolerance))
    return tuple(found)


def _leverage(equation: Equation) -> Leverage:
    kept, root = equation.kept, tuple(map(tuple, equation.root.tolist()))
    centre = tuple(equation.centre[kept].tolist())
    return Leverage(float(equation.base), tuple(kept.tolist()), centre, root)


def _ranges(source: Source, names: list[str]) -> dict[str, tuple[float, float]]:
    def extremes(block: Block) -> Floats:
        columns = map(block.numbers, names)
        low, high = (
            partial(np.fmin.reduce, initial=np.inf),
            partial(np.fmax.reduce, initial=-np.inf),
        )
        return np.array([(low(x), -high(x)) for x in columns])

    ends = (
        source.map_merge(extremes, lambda a, b: np.minimum(a, b), names).tolist() if names else []
    )
    return {name: (low, -high) for name, (low, high) in zip(names, ends, strict=True)}


def _smearing(equation: Equation, source: Source, inverse: Inverse) -> Smearing:
    """One shift is exact for a log and two for a square root; anything else gets a Gauss rule."""
    outer = inverse.steps[0]
    plain = not bends(Inverse(inverse.target, inverse.steps[1:]))
    if plain and isinstance(outer, Log | Log1p | LogBase):
        rate = float(np.log(outer.base)) if isinstance(outer, LogBase) else 1.0

        def sums(block: Block) -> Floats:
            residual, weights = equation.residuals(block)
            return np.array([weights @ np.exp(rate * residual), weights.sum()])

        grown, weight = source.map_merge(sums, add, equation.names)
        return Smearing((float(np.log(grown / weight)) / rate,), (1.0,))
    mirrored = plain and isinstance(outer, Power) and outer.power == 0.5
    count = 2 if mirrored else _NODES

    def summarize(block: Block) -> tuple[Points, Floats]:
        points = Points(*equation.residuals(block))
        ends = [points.nodes.min(initial=np.inf), -points.nodes.max(initial=-np.inf)]
        return points.thin(count), np.array(ends)

    def merge(a: tuple[Points, Floats], b: tuple[Points, Floats]) -> tuple[Points, Floats]:
        return a[0].join(b[0]).thin(count), np.minimum(a[1], b[1])

    (nodes, weights), ends = source.map_merge(summarize, merge, equation.names)
    order = np.argsort(nodes)
    shifts, shares = nodes[order].tolist(), (weights[order] / weights.sum()).tolist()
    extremes = () if mirrored else (float(ends[0]), float(-ends[1]))
    return Smearing(tuple(shifts), tuple(shares), extremes, mirrored)
