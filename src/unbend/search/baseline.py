"""Plain regression on the same columns, against which `fit` is measured."""

from dataclasses import dataclass

import numpy as np

from unbend.engine.estimate import as_far_as_it_goes, response_moments
from unbend.engine.spec import LinearPredictor, Spec
from unbend.model.family import GAUSSIAN, family_named
from unbend.passes.blocks import Block, Floats
from unbend.search.inputs.categories import category, effects_column
from unbend.search.inputs.training import Training
from unbend.search.learn import Learned
from unbend.search.parts import Part, assemble
from unbend.terms.design import Numeric
from unbend.terms.expressions import Column

_TOLERANCE = 1e-6
_CHEAP = 2e9  # Multiplications.


@dataclass(frozen=True)
class Plain:
    spec: Spec
    predictor: LinearPredictor
    mean: float  # Of the target: the rival that ignores every column.
    limits: tuple[float, float]

    def predict(self, block: Block) -> Floats:
        """(rows, 2): its predictions, and the mean alone."""
        predicted = self.spec.family.mean(self.predictor.of(self.spec, block))
        return np.column_stack([predicted, np.full(len(block), self.mean)]).clip(*self.limits)


def plain_regression(learned: Learned, training: Training) -> Plain:
    """Empty cells get the median, so that it sees the same rows. Nothing else helps it."""
    problem, given, survey = learned.problem, learned.predictors, training.survey
    form, weights = learned.offered[0].form, problem.options.weights
    parts = [Part("line", (Numeric(number.column, number.filled),)) for number in given.numbers]
    written = [each for each in given.absorbed if each.columns in problem.formula.absorbed]
    large = [each.columns[0] for each in given.absorbed if each not in written]
    small = [part.columns[0] for part in (*given.factors, *given.screened_out)]
    # Where two categories leave some effects undetermined, only indicators settle them as lm does.
    if len(large) > 1 and survey.rows * sum(len(survey.levels[n]) for n in large) ** 2 < _CHEAP:
        small, large = small + large, []
    for name in small:
        parts.append(Part("line", (category(name, survey.levels[name], survey.rows, ()),)))
    parts += given.written
    # Least squares has no use for more columns than rows.
    parts = [
        p for p, span in zip(parts, assemble(parts).spans, strict=True) if span.start < survey.rows
    ]
    spec = Spec(
        assemble(
            parts, None if form.back.steps or (form.linked and not form.binary) else given.offset
        ),
        form.target,
        None if weights is None else Column(weights),
        family_named("binomial") if form.binary else GAUSSIAN,
        (*written, *(effects_column(name, survey.levels[name]) for name in large)),
    )
    mean = response_moments(Spec(assemble([]), spec.response, spec.weights), training.source).mean
    limits = form.back.limits if form.binary else (-np.inf, np.inf)
    return Plain(
        spec,
        as_far_as_it_goes(spec, training.source, _TOLERANCE).predictor,
        float(mean[0]),
        limits,
    )
