"""All that the search works on, with and without the rows and values that may be mistyped."""

from dataclasses import dataclass, replace
from functools import partial

from unbend.search.forecast.recurring import recurs
from unbend.search.inputs.forms import Form, learn_forms
from unbend.search.inputs.outliers import OutlierRule, learn_outliers
from unbend.search.inputs.predictors import Predictors, learn_predictors
from unbend.search.inputs.problem import Problem
from unbend.search.inputs.strays import Strays, mended, strays_of
from unbend.search.inputs.training import LEAST_ROWS, Training

_LEAST_SEARCH_ROWS = 3


@dataclass(frozen=True)
class Inputs:
    training: Training  # Without the rows that were set aside, and with any strays mended.
    forms: list[Form]
    predictors: Predictors
    outliers: OutlierRule | None = None  # None if no row was set aside.
    strays: tuple[Strays, ...] = ()

    @classmethod
    def of(cls, problem: Problem, training: Training) -> "Inputs":
        forms = learn_forms(problem, training)
        return cls(training, forms, learn_predictors(problem, training, forms[0].y))


def prepare(problem: Problem, training: Training) -> Inputs:
    inputs = Inputs.of(problem, training)
    if len(training.sample) < _LEAST_SEARCH_ROWS:
        return Inputs(training, inputs.forms[:1], Predictors(offset=inputs.predictors.offset))
    outliers = learn_outliers(problem, training, inputs.predictors)
    if outliers and outliers.fits and recurs(problem, training, outliers.unsurprising):
        outliers = OutlierRule(outliers.column, outliers.codes) if outliers.codes else None
    if outliers:
        kept = training.mapped(problem, lambda block: block.where(outliers.inliers(block)))
        low, high = kept.survey.ranges.get(outliers.column, (0, 0))
        if LEAST_ROWS <= kept.survey.rows < training.survey.rows and low < high:
            return replace(Inputs.of(problem, kept), outliers=outliers)
    return inputs


def without_strays(problem: Problem, inputs: Inputs) -> Inputs | None:
    """None if there are none, or if the columns must stay as they are."""
    strays = tuple(filter(None, map(strays_of, inputs.predictors.numbers)))
    if not strays or problem.options.shape == "linear":
        return None
    training = inputs.training.mapped(problem, partial(mended, strays))
    predictors = learn_predictors(problem, training, inputs.forms[0].y)
    return replace(inputs, training=training, predictors=predictors, strays=strays)
