"""A short equation beside longer and shorter ones, and a flexible model beside a short one."""

from dataclasses import replace

import numpy as np

from unbend.engine.losses import Ratio
from unbend.errors import UnbendError
from unbend.findings.summary import Length, MeanRule, Shortness
from unbend.model.calibrated import Calibrated
from unbend.model.distributed import Distributed
from unbend.model.model import Model
from unbend.options import PenaltyOptions
from unbend.search.candidate import Candidate
from unbend.search.finish import Finished
from unbend.search.procedure import Selected, search
from unbend.search.propose.short_equations import ShortEquations

_SUGGESTED_TERMS = 8
_PERFECT = 1e-18  # Of the target's variance: what is left is rounding.
_MORE_TERMS = 4  # That the trade-off looks ahead.


def short_cost(selected: Selected) -> Length | None:
    """A quick search, on fewer rows and one form; None where --max-terms would be refused."""
    problem = selected.problem
    chosen = selected.chosen
    if not chosen.flexible or selected.timeline or problem.options.shape != "auto":
        return None
    rows = problem.settings.short.rows[1]
    try:
        equations = ShortEquations(chosen.sample, selected.predictors, _SUGGESTED_TERMS, rows)
        (found,) = equations.best([chosen.form])
    except UnbendError:
        return None
    return Length(_SUGGESTED_TERMS, _ratio(found, chosen))


def without_limit(selected: Selected) -> Candidate | None:
    """The winner without --max-terms. None for a forecast, whose errors are from other origins."""
    problem = selected.problem
    if not problem.options.max_terms:
        return None
    options = replace(problem.options, max_terms=None, keep_rows=True, penalty=PenaltyOptions())
    found = search(replace(problem, options=options), selected.training)
    return None if found.timeline else found.chosen


def shortness(finished: Finished, unlimited: Candidate | None) -> Shortness | None:
    selected = finished.selected
    chosen = selected.chosen
    if not (most := selected.problem.options.max_terms):
        return None
    own = len(chosen.solution.slopes)
    rows = selected.problem.settings.short.rows[0]
    equations = ShortEquations(chosen.sample, selected.predictors, own + _MORE_TERMS, rows)
    lengths = tuple(
        Length(size, _ratio(chosen if own <= size <= most else found, chosen))
        for size, found in equations.by_size([each.form for each in selected.tried])
    )
    ratio = _ratio(unlimited, chosen) if unlimited else None
    flexible = bool(unlimited and unlimited.flexible)
    return Shortness(most, own, _mean_rule(finished.model), lengths, ratio, flexible)


def _ratio(other: Candidate, saved: Candidate) -> Ratio:
    return (saved if max(other.loss, saved.loss) < _PERFECT else other).against(saved)


def _mean_rule(model: Model) -> MeanRule:
    outcome = model.outcome
    assert isinstance(outcome, Calibrated | Distributed)
    limits = np.array(outcome.back.limits)
    corrections = outcome.lift.at(limits) if outcome.lift else 0 * limits
    factor = float(f"{1 + (corrections[1] - corrections[0]) / (np.ptp(limits) or 1):.12g}")
    constant = float(corrections[0]) if factor == 1 else 0.0
    low, high = outcome.back.hold(limits + corrections).tolist()
    return MeanRule(bool(outcome.back.steps), factor, constant, (low, high))
