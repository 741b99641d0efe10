"""The one place that chooses."""

import math
from collections.abc import Iterable

from unbend.search.score.candidate import Candidate
from unbend.search.settings import Settings


def select(candidates: Iterable[Candidate], settings: Settings) -> Candidate:
    """The simplest of those that tie with the best. Among equals, the first one offered."""
    every = list(candidates)
    offered = [each for each in every if not _outdone(each, every)]
    best = min(offered, key=lambda each: score(each, settings))
    tied = [each for each in offered if each is best or _ties(each, best, settings)]
    return min(tied, key=lambda each: (_complexity(each), score(each, settings)))


def score(candidate: Candidate, settings: Settings) -> float:
    """The log of the held-out loss. Under a long tail a few rows settle that, so the likelihood
    gets a small say."""
    form = candidate.form
    charge = settings.equation_charge * (not candidate.constant)
    charge += settings.form_charge * (form.name != "none" and not form.binary)
    charge += settings.flexible_charge * candidate.flexible
    charge += settings.lasso_charge * (candidate.solution.kind == "lasso")
    lean = settings.likelihood_share * candidate.deviance
    return math.log(candidate.loss) + lean + charge / candidate.scorer.gram.weight


def _outdone(candidate: Candidate, rivals: list[Candidate]) -> bool:
    """A form of the target stands only if it has less error than the target as it is."""
    return candidate.form.name != "none" and any(
        each.form.name == "none"
        and each.flexible == candidate.flexible
        and not each.constant
        and each.loss <= candidate.loss
        for each in rivals
    )


def _ties(candidate: Candidate, best: Candidate, settings: Settings) -> bool:
    if _complexity(candidate) >= _complexity(best):
        return False
    gap = (score(candidate, settings) - score(best, settings)) / 2
    noise = candidate.against(best).std_error / (1 + candidate.form.binary)
    return gap <= max(
        min(settings.tie_errors * noise, 0.05), settings.tie_share / (1 + 2 * candidate.form.binary)
    )


def _complexity(candidate: Candidate) -> tuple[int, ...]:
    kind = candidate.solution.kind
    return (
        not candidate.constant,
        bool(candidate.tables),
        candidate.flexible,
        ("none", "ridge", "lasso", "enet").index(kind),
    )


def promising(simples: list[Candidate], settings: Settings) -> list[Candidate]:
    """The forms that are worth curves and pairs: the plainest and the best few or, where each
    would cost much, the best alone. Lines that explain little cannot tell which that is."""
    ranked = sorted(simples, key=lambda each: score(each, settings))
    costly = len(ranked[0].fitted) * len(ranked[0].solution.slopes) > settings.costly_cells
    if costly and ranked[0].loss < settings.telling_loss:
        return [select(simples, settings)]
    return [
        each for each in simples if each is simples[0] or each in ranked[: settings.flexed_forms]
    ]


def earned(candidate: Candidate, without: Candidate) -> bool:
    """Whether a choice stands: the held-out error must be higher without it, and not barely."""
    settings, rows = candidate.scorer.rows.settings, candidate.scorer.gram.weight
    return rows * math.log(without.loss / candidate.loss) > settings.earning_charge


def trust(flexible: Candidate, simple: Candidate, settings: Settings) -> float:
    """The flexible equation's share in an average with the simple one: 0.4, if it only ties."""
    gain = flexible.scorer.gram.weight * math.log(simple.loss / flexible.loss)
    return 1 - 0.6 * math.exp(-max(gain, 0) / settings.blend_rows)
