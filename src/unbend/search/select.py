"""The one criterion by which candidates are chosen."""

from collections.abc import Iterable

from unbend.search.candidate import Candidate

_DIGITS = 9  # Criteria that agree this far tie, and then the first candidate offered wins.


def select(candidates: Iterable[Candidate]) -> Candidate:
    """A form of the target stands only if it has less error than the target as it is."""
    every = list(candidates)
    plain = [each for each in every if each.form.name == "none" and not each.constant]
    standing = (
        each
        for each in every
        if each.form.name == "none"
        or all(each.loss < rival.loss for rival in plain if rival.flexible == each.flexible)
    )
    return lowest(standing)


def lowest(candidates: Iterable[Candidate]) -> Candidate:
    return min(candidates, key=lambda each: round(criterion(each), _DIGITS))


def criterion(candidate: Candidate) -> float:
    """The log of the held-out loss, plus charges that a real gain outweighs and luck does not.

    Each step in complexity pays a charge in deviance, and a margin that stays however many rows
    there are: a gain that nobody would notice is not worth a model that is harder to read.
    Under a long tail a few rows settle the loss, so the likelihood has a small say too.
    """
    rules = candidate.settings.choice
    steps = complexity(candidate)
    charge = rules.step_charge * steps
    if candidate.form.name != "none":
        charge += rules.form_charge
    margin = rules.step_margin * steps / candidate.sample.problem.metric.power
    value = candidate.misfit + margin + charge / candidate.scorer.rows
    return value + rules.likelihood_share * candidate.deviance


def complexity(candidate: Candidate) -> int:
    """Steps up from the mean: lines; ridge; the lasso, or curves and pairs; tables of cells."""
    if candidate.constant:
        return 0
    if candidate.tables:
        return 4
    if candidate.flexible:
        return 3
    return {"none": 1, "ridge": 2}.get(candidate.solution.kind, 3)
