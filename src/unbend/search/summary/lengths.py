"""A short equation beside longer and shorter ones, and a flexible model beside a short one."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np
from msgspec.structs import replace as replace_fields

from unbend.engine.losses import Ratio
from unbend.engine.parts import Part
from unbend.errors import UnbendError
from unbend.findings import decisions as facts
from unbend.findings.lengths import Length, MeanRule, Shortness
from unbend.model.calibrated import Calibrated
from unbend.options import PenaltyOptions
from unbend.passes.blocks import Floats
from unbend.search.candidate import Candidate
from unbend.search.finish import Finished
from unbend.search.inputs.numbers import Number
from unbend.search.procedure import Selected, search
from unbend.search.propose.features import Feature
from unbend.search.propose.short_equations import ShortEquations, ShortPart
from unbend.search.select import select
from unbend.search.summary.choices import Choices

_SUGGESTED_TERMS = 8
_PERFECT = 1e-18  # Of the target's variance: what is left is rounding.
_MORE_TERMS = 4  # That the trade-off looks ahead.


def short_cost(selected: Selected) -> Length | None:
    """A quick search, on fewer rows and forms; None where --max-terms would be refused."""
    problem = selected.problem
    chosen = selected.chosen
    if not chosen.flexible or selected.timeline or problem.options.shape != "auto":
        return None
    forms = list(dict.fromkeys([selected.constant.form, chosen.form]))
    most_rows = problem.settings.short.rows[1]
    try:
        equations = ShortEquations(
            chosen.scorer.sample, selected.predictors, _SUGGESTED_TERMS, most_rows
        )
        found = select(equations.best(forms))
    except UnbendError:
        return None
    return Length(_SUGGESTED_TERMS, _ratio(found, chosen))


def _ratio(other: Candidate, saved: Candidate) -> Ratio:
    if max(other.loss, saved.loss) < _PERFECT:
        return Ratio(1.0, 1.0, 1.0, 0.0)
    return other.against(saved)


class ShortChoices(Choices):
    """A column may be in several terms, and no penalty is tried."""

    def shortness(self) -> Shortness:
        chosen = self._selected.chosen
        most = self._options.max_terms
        other = self._unlimited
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
        found = search(replace(self._selected.problem, options=options), self._selected.training)
        return None if found.timeline else found.chosen

    def _lengths(self, most: int) -> Iterator[Length]:
        selected = self._selected
        chosen = self._selected.chosen
        problem = selected.problem
        own = len(chosen.solution.slopes)
        rows = problem.settings.short.rows[0]
        equations = ShortEquations(
            chosen.scorer.sample, selected.predictors, own + _MORE_TERMS, rows
        )
        for size, found in equations.by_size([each.form for each in selected.tried]):
            yield Length(size, _ratio(chosen if own <= size <= most else found, chosen))

    def _mean_rule(self) -> MeanRule:
        outcome = self._finished.model.outcome
        assert isinstance(outcome, Calibrated)
        limits = np.array(outcome.back.limits)
        corrections = outcome.lift.at(limits) if outcome.lift else 0 * limits
        factor = float(f"{1 + (corrections[1] - corrections[0]) / (np.ptp(limits) or 1):.12g}")
        constant = float(corrections[0]) * (factor == 1)
        low, high = outcome.back.hold(limits + corrections).tolist()
        ends = np.sort(
            replace_fields(outcome.back, trusted=(-np.inf, np.inf)).unheld(_reach(self._finished))
            * factor
        )
        reached = bool(ends[0] + constant < low), bool(ends[1] + constant > high)
        return MeanRule(bool(outcome.back.steps), factor, constant, (low, high), reached)

    def _transform(self, number: Number) -> facts.TransformChoice:
        found = super()._transform(number)
        if found.choice != "none" or not (hinges := self._nonlinear(number)):
            return found
        label = hinges[0].variable.label
        return facts.TransformChoice(
            number.column, "hinge", label, None, self._without(number), None, None
        )

    def _nonlinear(self, number: Number) -> list[Feature]:
        return [each for each in _nonlinear(self._selected.chosen) if each.number is number]

    def _without(self, number: Number) -> Ratio:
        chosen = self._selected.chosen
        return _straightened(chosen, self._nonlinear(number)).against(chosen)

    @property
    def _asked_penalty(self) -> bool:
        return False

    def _penalties(self) -> dict[str, Candidate | None]:
        return {self._picks.penalty: self._selected.chosen}

    def penalty(self) -> facts.PenaltyChoice:
        return replace_fields(super().penalty(), stability=None)

    def shape(self) -> facts.ShapeChoice:
        chosen = self._selected.chosen
        other = self._unlimited
        straight = (
            _straightened(chosen, changed).against(chosen)
            if (changed := _nonlinear(chosen))
            else None
        )
        flexible = _ratio(other, chosen) if other and other.flexible else None
        return facts.ShapeChoice(self._picks.shape, True, straight, flexible, None)


def _reach(finished: Finished) -> Floats:
    """The least and the greatest sum of the terms, each within its values in the sample."""
    model = finished.model
    sample = finished.candidate.scorer.sample.block
    added = [*model.design.contributions(model.design.evaluate(sample), model.slopes)]
    added += [model.design.offset.evaluate(sample)] if model.design.offset else []
    return model.intercept + np.array([sum(map(end, added)) for end in (np.min, np.max)])


def _nonlinear(chosen: Candidate) -> list[Feature]:
    """Its transforms and hinges."""
    features = (f for part in chosen.parts if isinstance(part, ShortPart) for f in part.features)
    return [each for each in features if each.transform is not None or each.kind == "hinge"]


def _straightened(chosen: Candidate, changed: Collection[Feature]) -> Candidate:
    def straight(part: Part) -> Part:
        if not isinstance(part, ShortPart):
            return part
        variables = (
            each.number.line(None).variables[0]
            if each.number and each in changed
            else each.variable
            for each in part.features
        )
        return replace(part, variables=tuple(variables))

    return chosen.scorer.draft([*map(straight, chosen.parts)], chosen.solve, chosen.transforms)
