"""Plain least squares on the same columns, against which `fit` is measured."""

from dataclasses import dataclass, replace

import numpy as np

from unbend.model.model import fitted_values
from unbend.passes.blocks import Block, Floats
from unbend.search.categories import category
from unbend.search.learn import Learned
from unbend.search.parts import Part, assemble
from unbend.search.shrinkage import least_squares
from unbend.terms.design import Design, Numeric

_BACKFITS = 4


@dataclass(frozen=True)
class Baseline:
    design: Design
    intercept: float
    slopes: Floats
    mean: float  # Of the target: the rival that ignores every column.

    def predict(self, block: Block) -> Floats:
        return fitted_values(self.design, self.intercept, self.slopes, block)


def fit_baseline(learned: Learned) -> Baseline:
    """Empty cells get the median, so that it sees the same rows. Nothing else helps it."""
    inputs, training = learned.inputs, learned.training
    source, survey = training.source, training.survey
    # Least squares has no use for more columns than rows.
    numbers = inputs.numbers[: survey.rows]
    parts = [Part("line", (Numeric(number.column, number.filled),)) for number in numbers]
    for name in (part.columns[0] for part in inputs.factors):
        parts.append(Part("line", (category(name, survey.levels[name], survey.rows, ()),)))
    parts += inputs.written
    target = learned.choice.mean.goal.target
    offset = None if target.link.steps else inputs.offset
    plain = learned.finisher.regression(learned.choice.mean, ())
    regression = replace(plain, design=assemble(parts, offset), response=target.target)
    moments = regression.moments(source)
    fit, mean = least_squares(moments), float(moments.mean[-1])
    if offset is not None:
        mean = float(replace(regression, design=assemble([])).moments(source).mean[-1])
    regression = replace(regression, lookups=tuple(inputs.lookups))
    for _ in range(_BACKFITS if inputs.lookups else 0):
        regression, _ = regression.with_new_effects(source, fit, [0.0] * len(inputs.lookups))
        fit = least_squares(regression.moments(source))
    return Baseline(
        assemble(parts, offset, regression.lookups),
        fit.intercept,
        np.append(fit.slopes, [1.0] * len(inputs.lookups)),
        mean,
    )
