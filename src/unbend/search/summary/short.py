"""A short equation beside longer and shorter ones, and a flexible model beside a short one."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import cached_property
from typing import Literal

import numpy as np
from msgspec.structs import replace as replace_fields

from unbend.engine.losses import Ratio
from unbend.errors import UnbendError
from unbend.findings import decisions as facts
from unbend.findings.lengths import Length, MeanRule, Shortness
from unbend.model.calibrated import Calibrated
from unbend.options import PenaltyOptions
from unbend.passes.blocks import Floats
from unbend.search.candidates.short import ShortEquations, ShortPart
from unbend.search.candidates.short_features import Feature
from unbend.search.finish import Finished
from unbend.search.inputs.numbers import Number
from unbend.search.learn import Learned, learn
from unbend.search.parts import Part
from unbend.search.score.candidate import Candidate
from unbend.search.score.scorer import masked
from unbend.search.summary.choices import Choices, beside

_SUGGESTED_TERMS = 8
_PERFECT = 1e-18  # Of the target's variance: what is left is rounding.
_MORE_TERMS = 4  # That the trade-off looks ahead.


def short_cost(learned: Learned) -> Length | None:
    """A quick search, on fewer rows and forms; None where --max-terms would be refused."""
    problem, chosen = learned.problem, learned.chosen
    if not chosen.flexible or learned.timeline or problem.options.shape != "auto":
        return None
    rows, forms = learned.offered[0].scorer.rows, [learned.offered[0].form, chosen.form]
    most_rows = problem.settings.short_rows[1]
    try:
        search = ShortEquations(problem, learned.predictors, rows, _SUGGESTED_TERMS, most_rows)
        found = search.choose(search.best(list(dict.fromkeys(forms))))
    except UnbendError:
        return None
    return Length(_SUGGESTED_TERMS, _ratio(found, chosen))


def _ratio(other: Candidate, saved: Candidate) -> Ratio:
    if max(other.loss, saved.loss) < _PERFECT:
        return Ratio(1.0, 1.0, 1.0, 0.0)
    return masked(other, saved).against(masked(saved, other))


class ShortChoices(Choices):
    """A column may be in several terms, and no penalty is tried."""

    def shortness(self) -> Shortness:
        chosen, most, other = self._learned.chosen, self._options.max_terms, self._unlimited
        assert most is not None
        return Shortness(
            most,
            len(chosen.solution.slopes),
            self._mean_rule(),
            tuple(self._lengths(most)),
            _ratio(other, chosen) if other else None,
            bool(other and other.flexible),
        )

    @cached_property
    def _unlimited(self) -> Candidate | None:
        """On the same rows. None for a forecast, whose errors are from other origins."""
        options = replace(self._options, max_terms=None, keep_rows=True, penalty=PenaltyOptions())
        found = learn(replace(self._learned.problem, options=options), self._learned.training)
        return None if found.timeline else found.chosen

    def _lengths(self, most: int) -> Iterator[Length]:
        learned, chosen = self._learned, self._learned.chosen
        problem, own = learned.problem, len(chosen.solution.slopes)
        search = ShortEquations(
            problem,
            learned.predictors,
            chosen.scorer.rows,
            own + _MORE_TERMS,
            problem.settings.short_rows[0],
        )
        for size, found in search.by_size([each.form for each in learned.offered[1:]]):
            yield Length(size, _ratio(chosen if own <= size <= most else found, chosen))

    def _mean_rule(self) -> MeanRule:
        outcome = self._finished.model.outcome
        assert isinstance(outcome, Calibrated)
        limits = np.array(outcome.back.limits)
        lifts = outcome.lift.at(limits) if outcome.lift else 0 * limits
        factor = float(f"{1 + (lifts[1] - lifts[0]) / (np.ptp(limits) or 1):.12g}")
        constant = float(lifts[0]) * (factor == 1)
        low, high = outcome.back.hold(limits + lifts).tolist()
        ends = np.sort(
            replace_fields(outcome.back, trusted=(-np.inf, np.inf)).unheld(_reach(self._finished))
            * factor
        )
        reached = bool(ends[0] + constant < low), bool(ends[1] + constant > high)
        return MeanRule(bool(outcome.back.steps), factor, constant, (low, high), reached)

    def _transform(self, number: Number) -> facts.TransformChoice:
        chosen, name = self._learned.chosen, number.column
        stability = self._stability(lambda picks: picks.transforms.get(name, "none"))
        if not (own := [each for each in _bent(chosen) if each.number is number]):
            limit: Literal["shape", "kind", "gain"] = "kind" if len(number.bends) == 1 else "gain"
            limit, label = "shape" if self._options.shape == "linear" else limit, number.label(None)
            return facts.TransformChoice(name, "none", label, limit, None, None, stability)
        without = _straightened(chosen, own).against(chosen)
        if (bend := chosen.bends[number]) is None:
            label = own[0].variable.label
            return facts.TransformChoice(name, "hinge", label, None, without, None, None)
        skews = float(number.skews[0]), float(number.skews[number.bends.index(bend)])
        return facts.TransformChoice(
            name, bend.name, number.label(bend), None, without, skews, stability
        )

    def penalty(self) -> facts.PenaltyChoice:
        chosen, solution = self._learned.chosen, self._finished.estimate.solution
        return facts.PenaltyChoice(
            self._picks.penalty,  # type: ignore[arg-type]
            False,
            solution.lambda_,
            self._learned.training.survey.rows,
            len(solution.slopes),
            int(np.count_nonzero(solution.slopes)),
            (beside(chosen, chosen, self._picks.penalty),),
            None,
        )

    def shape(self) -> facts.ShapeChoice:
        chosen, other = self._learned.chosen, self._unlimited
        straight = _straightened(chosen, bent).against(chosen) if (bent := _bent(chosen)) else None
        flexible = _ratio(other, chosen) if other and other.flexible else None
        return facts.ShapeChoice(self._picks.shape, True, straight, flexible, None)


def _reach(finished: Finished) -> Floats:
    """The least and the greatest sum of the terms, each within its values in the sample."""
    model, sample = finished.model, finished.candidate.scorer.rows.sample
    added = [*model.design.contributions(model.design.evaluate(sample), model.slopes)]
    added += [model.design.offset.evaluate(sample)] if model.design.offset else []
    return model.intercept + np.array([sum(map(end, added)) for end in (np.min, np.max)])


def _bent(chosen: Candidate) -> list[Feature]:
    """Its transforms and hinges."""
    features = (f for part in chosen.parts if isinstance(part, ShortPart) for f in part.features)
    return [each for each in features if each.bend is not None or each.kind == "hinge"]


def _straightened(chosen: Candidate, bent: Collection[Feature]) -> Candidate:
    def straight(part: Part) -> Part:
        if not isinstance(part, ShortPart):
            return part
        variables = (
            each.number.line(None).variables[0] if each.number and each in bent else each.variable
            for each in part.features
        )
        return replace(part, variables=tuple(variables))

    return chosen.scorer.candidate([*map(straight, chosen.parts)], chosen.solver, chosen.bends)
