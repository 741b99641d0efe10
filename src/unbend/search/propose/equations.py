"""The usual proposals: for each form of the target a simple equation, and then richer ones."""

from dataclasses import dataclass

from unbend.search.candidate import Candidate
from unbend.search.forecast.timeline import Timeline
from unbend.search.inputs.predictors import Predictors
from unbend.search.inputs.prepare import Inputs
from unbend.search.propose.flexible import FlexibleEquations
from unbend.search.propose.simple import SimpleEquations
from unbend.search.propose.variations import (
    rival_penalties,
    unpenalized,
    with_stronger_penalty,
)
from unbend.search.select import lowest, select


@dataclass(frozen=True)
class Proposals:
    predictors: Predictors
    constant: Candidate
    tried: list[Candidate]  # The verdict compares the winner with these.
    eligible: list[Candidate]
    timeline: Timeline | None = None

    @classmethod
    def of(cls, inputs: Inputs, simple: SimpleEquations, tried: list[Candidate]) -> "Proposals":
        """All are eligible, and the mean alone too, unless the user asked for more."""
        problem = simple.sample.problem
        constant = simple.constant(inputs.forms[0])
        eligible = tried
        if problem.options.shape == "flexible":
            eligible = [each for each in tried if each.flexible] or tried
        if not problem.kept and problem.options.penalty.kind is None:
            eligible = [constant, *eligible]
        return cls(inputs.predictors, constant, tried, eligible)


def propose_equations(inputs: Inputs, simple: SimpleEquations) -> Proposals:
    return Proposals.of(inputs, simple, equations(inputs, simple))


def equations(inputs: Inputs, simple: SimpleEquations) -> list[Candidate]:
    problem = simple.sample.problem
    asked = problem.options.penalty.kind
    simples = _with_best_checked(simple.for_forms(inputs.forms))
    ridge = select(simples)
    flexibles = _flexible(inputs, simples) if problem.may_curve else []
    if asked == "none":
        return [unpenalized(each) or each for each in simples]
    # No other penalty can gain more than the estimates' own variance costs.
    gain = ridge.scorer.rows * (ridge.misfit - select([ridge, *flexibles]).misfit)
    others = []
    if asked is None and gain < 2 * len(ridge.solution.slopes):
        others = [*rival_penalties(ridge, problem.kept).values()]
    return [*simples, *flexibles, *filter(None, others)]


def _flexible(inputs: Inputs, simples: list[Candidate]) -> list[Candidate]:
    maker = FlexibleEquations(inputs.training.survey.rows, simples[0].settings.curves)
    simple_of = {maker.extended(each): each for each in _promising(simples)}
    best = select(simple_of)
    richest = select([best, *maker.with_surfaces(best, simple_of[best])])
    found = [richest if each is best else each for each in simple_of]
    return _with_best_checked([each for each in found if each.flexible])


def _promising(simples: list[Candidate]) -> list[Candidate]:
    """The forms that are worth curves and pairs: the best and the plainest.

    Where each costs much, the best alone; but lines that explain little cannot tell which that is.
    """
    best = lowest(simples)
    settled = best.costly and best.loss < best.settings.curves.telling_loss
    return [best] if settled or best is simples[0] else [simples[0], best]


def _with_best_checked(candidates: list[Candidate]) -> list[Candidate]:
    """Ridge is set as if rows were independent, so groups and times may want more of it."""
    if not candidates or not candidates[0].sample.splits.folds:
        return candidates
    best = select(candidates)
    stronger = with_stronger_penalty(
        best, best.settings.penalties.stronger, best.settings.choice.least_gain
    )
    return [stronger if each is best else each for each in candidates]
