"""The whole procedure, from training rows to a model. Each outer fold runs all of it again."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from unbend.search.bench import Bench
from unbend.search.choose import Choice, Search
from unbend.search.finishing import Equation, Finisher
from unbend.search.holdout import plan_holdout
from unbend.search.inputs import Inputs, learn_inputs, with_pooling
from unbend.search.problem import Problem
from unbend.search.screening import MOST_SCREENED
from unbend.search.strays import without_strays
from unbend.search.targets import learn_targets
from unbend.search.training import Training
from unbend.search.trials import Judge, Margin, Trial
from unbend.search.wide import search_any_width

_LEAST_SEARCH_ROWS = 3
_TYPOS = 5
_APART = Margin(errors=0.0, rows=2.0)  # What rare levels must gain to stay unpooled.


@dataclass(frozen=True)
class Learned:
    problem: Problem
    training: Training
    inputs: Inputs
    search: Search
    choice: Choice

    @cached_property
    def finisher(self) -> Finisher:
        return Finisher(self.problem, self.training, self.search.judge, self.inputs.offset)

    @cached_property
    def equation(self) -> Equation:
        return self.finish(self.choice.chosen)

    @property
    def wide(self) -> bool:
        """Whether screening left some numeric columns out of the chosen equation."""
        chosen = self.choice.chosen
        return bool(chosen.parts) and len(chosen.bends) < len(self.inputs.numbers)

    def finish(self, trial: Trial) -> Equation:
        return self.finisher.finish(trial)


def learn(problem: Problem, training: Training) -> Learned:
    source, survey, sample = training.source, training.survey, training.sample
    targets = learn_targets(problem, source, survey, sample)
    inputs = learn_inputs(problem, source, survey, sample)
    if len(sample) < _LEAST_SEARCH_ROWS:
        inputs = Inputs(offset=inputs.offset)
    column = problem.options.weights
    weights = np.ones(len(sample)) if column is None else sample.numbers(column)
    bench = Bench(sample, weights / training.unit_weight(problem))
    judge = Judge(bench, plan_holdout(problem, sample), targets[0].y)
    search = Search(problem, inputs, judge, survey.rows)
    if len(inputs.numbers) <= MOST_SCREENED and (pooled := with_pooling(inputs, problem, survey)):
        other = Search(problem, pooled, judge, survey.rows)
        if not judge.beats(search.rough(targets), other.rough(targets), _APART):
            search, inputs = other, pooled
    search, choice = search_any_width(search, targets)
    tamed = [without_strays(number) for number in search.inputs.numbers]
    if tamed != search.inputs.numbers and problem.options.shape != "linear":
        other = search.among(tamed)
        rival = other.run(targets)
        # The median misses a mistyped row by about what the mean alone would; a real one by more.
        typos = _TYPOS * rival.mean.loss / (rival.chosen.loss + 1e-20)
        if not judge.beats(choice.chosen, rival.chosen, Margin(errors=0.5, rows=typos)):
            search, choice = other, rival
    return Learned(problem, training, inputs, search, choice)
