"""One outer fold: the whole search without its rows, and then the predictions for them."""

from dataclasses import dataclass
from functools import reduce

import numpy as np

from unbend.engine.resample import Predict
from unbend.inference.agreement import own_likelihood
from unbend.model.model import Leverage, Model
from unbend.passes.blocks import Block, Floats
from unbend.passes.folds import Folds
from unbend.passes.sample import in_sample
from unbend.passes.source import Source
from unbend.search.baseline import Plain, plain_regression
from unbend.search.finish import fit_model
from unbend.search.inputs.problem import Problem
from unbend.search.inputs.survey import ColumnSurvey, survey_folds
from unbend.search.inputs.training import Training
from unbend.search.picks import Picks, picks_of
from unbend.terms.expressions import Expression

_LEVEL = 0.95
FOLD_TOLERANCE = 1e-4  # Of a fold's deviance. Its model is tested, and never saved.


@dataclass(frozen=True)
class TestedFold:
    fold: int
    model: Model
    plain: Plain
    picks: Picks  # What its search chose.
    rows: Block  # Those of the sample.
    predicted: Floats  # (rows, 3): by the model, by plain regression and by the mean alone.
    bounds: Floats  # (2, rows)

    def predict(self, scale: float, block: Block) -> Floats:
        return np.column_stack([self.model.mean(block), self.plain.predict(block)]) / scale

    def own_losses(self, predict: Predict, target: Expression, block: Block) -> Floats:
        """Of each of the three, by its own likelihood."""
        own = own_likelihood(self.model)
        assert own is not None
        observed = target.observe(block)
        pairs = zip((own, *self.plain.likelihoods), predict(block).T, strict=True)
        return np.column_stack([each.held_out_loss(observed, means) for each, means in pairs])

    def recall(self, scale: float, block: Block) -> Floats:
        return self.predicted[np.searchsorted(self.rows.positions, block.positions)] / scale


class FoldTest:
    """It can be pickled wherever the training source can."""

    needs_every_row = False

    def __init__(self, problem: Problem, given: Training, folds: Folds) -> None:
        self._problem = problem
        self._given = given
        self._folds = folds
        self._assigned = folds.assign(given.sample)
        # Thin levels need every row.
        widest = max(map(len, given.survey.levels.values()), default=0)
        thin = widest > problem.settings.columns.most_levels or problem.formula.absorbed
        self.halved = given.survey.rows > problem.settings.ample_rows and not (
            thin or self.needs_every_row
        )
        self._surveys = survey_folds(problem, self.source, folds) if given.sampled else None

    @property
    def source(self) -> Source:
        """The rows that may train."""
        source = self._given.source
        if not self.halved:
            return source
        return source.where(lambda block: in_sample(block.positions, 0.5), ())

    def __call__(self, fold: int) -> TestedFold:
        model, plain, picks = self._fitted(self._training(fold))
        rows = self._given.sample.where(self._assigned == fold)
        evaluated = model.design.evaluate(rows)
        fitted = model.fitted(rows, evaluated)
        weights = self._problem.weights_of(rows)
        bounds = model.bounds(rows, evaluated, fitted, weights, _LEVEL, "prediction")
        predicted = np.column_stack([model.outcome.mean(fitted), plain.predict(rows)])
        light = model.replace(leverage=Leverage(0.0, (), (), ()))
        return TestedFold(fold, light, plain, picks, rows, predicted, np.array(bounds))

    def _fitted(self, training: Training) -> tuple[Model, Plain, Picks]:
        finished = fit_model(self._problem, training, FOLD_TOLERANCE)
        found = finished.selected
        forms = found.constant.form, found.chosen.form
        plain = plain_regression(self._problem, training, found.predictors, *forms)
        return finished.model, plain, picks_of(finished)

    def _training(self, fold: int) -> Training:
        members = self._folds.training(fold)
        sample = self._given.sample.where(np.isin(self._assigned, members))
        if self._surveys is None:
            return Training.of(self._problem, sample)
        survey = reduce(ColumnSurvey.merge, (self._surveys[k] for k in members))
        source = self._folds.rows_in(self.source, members)
        return Training(source, survey.in_order(self._problem), sample)
