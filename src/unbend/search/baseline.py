"""Plain regression on the same columns, against which `fit` is measured."""

from dataclasses import dataclass, replace

import numpy as np

from unbend.engine.estimate import as_far_as_it_goes, response_moments
from unbend.engine.parts import Part, assemble
from unbend.engine.spec import LinearPredictor, Spec
from unbend.model.likelihood import GAUSSIAN, Likelihood, likelihood_of
from unbend.passes.blocks import Block, Floats
from unbend.search.inputs.categories import category, effects_column
from unbend.search.inputs.forms import Form
from unbend.search.inputs.predictors import Predictors
from unbend.search.inputs.problem import Problem
from unbend.search.inputs.training import Training
from unbend.terms.design import Numeric

_TOLERANCE = 1e-6
_CHEAP = 2e9  # Multiplications.


@dataclass(frozen=True)
class Plain:
    spec: Spec
    predictor: LinearPredictor
    mean: float  # Of the target: the rival that ignores every column.
    limits: tuple[float, float]
    likelihoods: tuple[Likelihood, ...] = ()  # Of the two, where each is judged by its own loss.

    def predict(self, block: Block) -> Floats:
        """(rows, 2): its predictions, and the mean alone."""
        likelihood = self.spec.likelihood
        invert = likelihood.link.invert if likelihood.of_mean else likelihood.mean
        predicted = invert(self.predictor.of(self.spec, block))
        return np.column_stack([predicted, np.full(len(block), self.mean)]).clip(*self.limits)


def plain_regression(
    problem: Problem, training: Training, given: Predictors, form: Form, scale: Form
) -> Plain:
    """Empty cells get the median, so that it sees the same rows. Nothing else helps it.

    `form` is the target's plainest, and `scale` the model's, in which any offset is.
    """
    survey = training.survey
    parts = [Part("line", (Numeric(number.column, number.filled),)) for number in given.numbers]
    written = [each for each in given.absorbed if each.columns in problem.formula.absorbed]
    large = [each.columns[0] for each in given.absorbed if each not in written]
    small = [part.columns[0] for part in (*given.factors, *given.screened_out)]
    # Where two categories leave some effects undetermined, only indicators settle them as lm does.
    if len(large) > 1 and survey.rows * sum(len(survey.levels[n]) for n in large) ** 2 < _CHEAP:
        small += large
        large = []
    parts += [
        Part("line", (category(name, survey.levels[name], survey.rows, ()),)) for name in small
    ]
    parts += given.written
    # Least squares has no use for more columns than rows.
    spans = assemble(parts).spans
    parts = [part for part, span in zip(parts, spans, strict=True) if span.start < survey.rows]

    likelihood = likelihood_of("binomial") if problem.event else GAUSSIAN
    offset = None if scale.back.steps else given.offset
    if offset:
        likelihood = scale.likelihood
    if problem.likelihood:
        likelihood = form.likelihood
    absorbed = (*written, *(effects_column(name, survey.levels[name]) for name in large))
    spec = Spec(assemble(parts, offset), form.target, problem.weights, likelihood, absorbed)
    if problem.likelihood:
        # With the model's own distribution, so that only the columns tell the two apart.
        alone = replace(spec, design=assemble([]), absorbed=(), likelihood=scale.likelihood)
        found, flat = (
            as_far_as_it_goes(each, training.source, _TOLERANCE) for each in (spec, alone)
        )
        level = flat.spec.likelihood.mean(np.array([flat.solution.intercept]))
        likelihoods = found.spec.likelihood, flat.spec.likelihood
        return Plain(found.spec, found.predictor, float(level[0]), (-np.inf, np.inf), likelihoods)
    mean = response_moments(Spec(assemble([]), form.target, problem.weights), training.source).mean
    predictor = as_far_as_it_goes(spec, training.source, _TOLERANCE).predictor
    return Plain(
        spec, predictor, float(mean[0]), form.back.limits if problem.event else (-np.inf, np.inf)
    )
