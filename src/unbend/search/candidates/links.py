"""Reweighted least squares on the sample, which keeps its cross-products for as long as it can."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from unbend.errors import NotConverged
from unbend.search.candidates.penalties import held_at
from unbend.search.score.candidate import Candidate
from unbend.search.score.scorer import Scorer

_SETTLED = 0.002  # The share of the deviance that another round must promise.
_DRIFT = 0.35  # Of the weights' logarithms, on average, before the cross-products are made anew.
_LONGEST_STEP = 2.0  # Of the linear predictor.
_TUNED_ROUNDS = 2  # After these the penalties stay put, so that the objective is convex.
_MOST_ROUNDS = 200


def reweighted(
    candidate: Candidate, retune: Callable[[Scorer], Candidate] | None = None
) -> Candidate:
    """From a draft to a draft."""
    form, rows, before = candidate.form, candidate.scorer.rows, np.inf
    if not form.linked:
        return candidate
    eta = candidate.scorer.eta
    for step in range(_MOST_ROUNDS):
        scorer, frozen = candidate.scorer, candidate.scorer.gram.weights
        eta = np.clip(candidate.fitted, eta - _LONGEST_STEP, eta + _LONGEST_STEP)
        response, working = form.family.working(form.y, eta)
        weights = rows.weights * working / scorer.unit_weight
        # With the old weights, this response has the new gradient.
        nudged = replace(scorer, response=eta + weights * (response - eta) / frozen, eta=eta)
        gain = _gain(candidate, nudged)
        deviance = rows.weights @ form.family.loss(form.y, form.family.mean(eta))
        floor = 1e-9 * frozen.sum() + form.binary * len(eta) / 10 / scorer.unit_weight
        drift = np.maximum(weights, frozen) @ np.abs(np.log(weights / frozen + 1e-9)) / frozen.sum()
        if gain <= _SETTLED * (deviance / scorer.unit_weight + floor) and (
            drift < _DRIFT or step > _TUNED_ROUNDS
        ):
            return candidate
        if drift >= _DRIFT or gain > before / 2:
            nudged = Scorer.at(rows, form, eta, scorer.gram.shrinker)
            if retune and step < _TUNED_ROUNDS:
                candidate = retune(nudged)
                continue
        solver = held_at(candidate.solution, scorer.unit_weight / nudged.unit_weight)
        found = nudged.draft(candidate.parts, solver, candidate.bends)
        candidate, before = replace(found, solver=candidate.solver), gain
    raise NotConverged(
        f"The fit through the {form.family.link.name} link did not converge. Try another --family."
    )


def settled(draft: Candidate, retune: Callable[[Scorer], Candidate] | None = None) -> Candidate:
    """Reweighted, and then scored."""
    found = reweighted(draft, retune)
    return found.scorer.scored(found)


def _gain(candidate: Candidate, nudged: Scorer) -> float:
    """The deviance that fitting the change in the response would remove."""
    gram, solution = nudged.gram, candidate.solution
    change = nudged.response - candidate.scorer.response
    total, (centred, _) = gram.weights @ change**2, gram.centre(change[None])
    cross = gram.moments(gram.places(candidate.parts), centred[0], 0.0).scatter[-1]
    along = cross[solution.kept] @ solution.root
    return float(total - cross[-1] + along @ along)
