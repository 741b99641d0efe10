"""How the prediction moves with one column, in the user's own units.

The column is set to each of some values while the others stay as they are, and the fitted values
are averaged (partial dependence). A row's partial residual is the curve at its own value plus its
residual. Both are then taken back to the target's units, so under a transform they are medians.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import msgspec
import numpy as np

from unbend.inference.covariance import Covariance
from unbend.inference.diagnostics import Diagnosis
from unbend.inference.effects import Probe
from unbend.inference.equation import Equation
from unbend.inference.trends import thin
from unbend.model.classical import Classical
from unbend.model.model import Model
from unbend.passes.blocks import Block, Floats, Labels
from unbend.terms.design import Design, Factor, Lookup
from unbend.terms.expressions import Column
from unbend.terms.matching import as_labels

_GRID = 30
_MOST_LEVELS = 6


@dataclass(frozen=True)
class EffectCurve:
    column: str
    levels: tuple[str, ...]  # For a category, its commonest; `x` and `row_x` then index these.
    other_levels: int
    x: Floats
    y: Floats
    band: tuple[Floats, Floats] | None
    row_x: Floats
    row_y: Floats


def effect_curves(
    model: Model,
    diagnosis: Diagnosis,
    columns: Sequence[str],
    covariance: Covariance | None = None,
    level: float = 0.95,
) -> Iterator[EffectCurve]:
    """Bands come from `covariance` if there is one, and from the model's own if not."""
    design, sample, equation = model.design, diagnosis.sample, Equation.of(model)
    offset = design.offset.evaluate(sample).mean() if design.offset else 0.0
    average = np.append(design.matrix(sample).mean(axis=0), offset)
    for name in columns:
        terms = [k for k in range(len(design.terms)) if name in _columns_of(design, k)]
        probe = Probe(model, sample, name, terms)
        values = sample.columns[name]
        if sample.missing(name).all():
            continue
        if isinstance(values, Labels) or _few_values(probe.design, name, values):
            settings, levels, others, row_x = _by_level(values)
            x = np.arange(len(levels), dtype=np.float64)
        else:
            levels, others, row_x = (), 0, values
            settings = x = _grid(probe.design, values[np.isfinite(values)])
        rows = np.tile(average, (len(x), 1))
        own = probe.places if probe.design.offset else probe.places[:-1]
        rows[:, own] = probe.at(settings)[:, : len(own)]
        fitted = model.intercept + rows @ np.append(model.slopes, 1)
        shown = np.flatnonzero(np.isfinite(row_x))
        shown = shown[thin(len(shown))]
        partial = np.interp(row_x[shown], x, fitted) + diagnosis.sampled.residual[shown]
        band = None
        if covariance is not None:
            band = _tested_band(model, covariance, rows[:, :-1], fitted, level)
        elif np.isin(own, equation.kept).any():
            band = _own_band(model, equation, rows[:, :-1], fitted, level)
        median = model.outcome.median
        yield EffectCurve(
            name, levels, others, x, median(fitted), band, row_x[shown], median(partial)
        )


def importance(model: Model, sample: Block, response: Floats) -> dict[tuple[str, ...], float]:
    """For each column or product, the sd of what it adds to the fit over the response's sd."""
    design, matrix = model.design, model.design.matrix(sample)
    places: dict[tuple[str, ...], list[int]] = {}
    for k, span in enumerate(design.spans):
        places.setdefault(_columns_of(design, k), []).extend(span)
    sizes = {
        columns: float((matrix[:, own] @ model.slopes[own]).std() / (response.std() or 1))
        for columns, own in places.items()
    }
    return dict(sorted(sizes.items(), key=lambda item: -item[1]))


def spreads(design: Design, sample: Block) -> Floats:
    """Each column's sd, by which coefficients become comparable."""
    return design.matrix(sample).std(axis=0)


def _columns_of(design: Design, term: int) -> tuple[str, ...]:
    variables = (design.variables[i] for i in design.terms[term].variables)
    return tuple(sorted({name for variable in variables for name in variable.columns}))


def _few_values(design: Design, name: str, values: Floats) -> bool:
    as_levels = any(
        isinstance(variable, Factor | Lookup) and variable.source == Column(name)
        for variable in design.used.values()
    )
    return as_levels or len(np.unique(values[np.isfinite(values)])) <= 2


def _by_level(values: Floats | Labels) -> tuple[Floats | Labels, tuple[str, ...], int, Floats]:
    labels = values if isinstance(values, Labels) else as_labels(values)
    present = np.flatnonzero(labels.codes >= 0)
    codes, first, counts = np.unique(labels.codes[present], return_index=True, return_counts=True)
    chosen = np.argsort(-counts, kind="stable")[:_MOST_LEVELS]
    chosen = chosen if isinstance(values, Labels) else np.sort(chosen)
    place = np.full(len(labels.levels) + 1, np.nan)
    place[codes[chosen]] = np.arange(len(chosen))
    names = tuple(labels.levels[code] for code in codes[chosen])
    return values[present[first[chosen]]], names, len(codes) - len(chosen), place[labels.codes]


def _grid(design: Design, values: Floats) -> Floats:
    """Dense where the rows are. A value between two rows' might be a level that was never seen."""
    dense = np.quantile(values, np.linspace(0, 1, _GRID), method="nearest")
    if any(isinstance(v, Factor) and not isinstance(v.source, str) for v in design.used.values()):
        return np.unique(dense)
    return np.union1d(dense, np.linspace(dense[0], dense[-1], _GRID))


def _own_band(
    model: Model, equation: Equation, rows: Floats, fitted: Floats, level: float
) -> tuple[Floats, Floats]:
    spread = (rows - equation.centre)[:, equation.kept] @ equation.root
    leverage = equation.base + (spread**2).sum(axis=1)
    outcome = model.outcome
    if isinstance(outcome, Classical):  # The curve is the median.
        outcome = msgspec.structs.replace(outcome, smearing=None)
    return outcome.bounds(fitted, leverage, np.ones(len(rows)), level, "confidence")


def _tested_band(
    model: Model, covariance: Covariance, rows: Floats, fitted: Floats, level: float
) -> tuple[Floats, Floats]:
    along = covariance.factor[0] + rows[:, : len(covariance.factor) - 1] @ covariance.factor[1:]
    reach = covariance.multiple(level) * replace(covariance, factor=along).errors()
    first, second = model.outcome.median(fitted - reach), model.outcome.median(fitted + reach)
    return np.minimum(first, second), np.maximum(first, second)
