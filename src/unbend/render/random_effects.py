"""Random effects in words: where the variance lies, and which levels stand out."""

from collections.abc import Iterator, Sequence

from unbend.inference.analysis import Analysis
from unbend.inference.random_effects import LevelEffects, RandomGroup
from unbend.render.document import Blocks, bullets, headed
from unbend.render.wording import signed
from unbend.tables.wording import listed
from unbend.terms.design import INTERCEPT

_FEW_LEVELS = 5
_WIDER = 1.25


def random_remarks(analysis: Analysis) -> Iterator[str]:
    groups = analysis.random_effects
    if any(each.share for each in groups):
        yield _shares(groups, analysis.response)
    if any(each.terms != (INTERCEPT,) and any(each.sds) for each in groups):
        yield "The effects and what-ifs are those of the fixed terms, as in an average level."
    for each in groups:
        zero = [term for term, sd in zip(each.terms, each.sds, strict=True) if not sd]
        if len(zero) == len(each.terms):
            yield (
                f"The variance of {each.group} is estimated as zero (a singular fit): its levels"
                " differ no more than chance would make them, so none gets an effect of its own."
            )
        elif zero:
            yield (
                f"The variance of {listed(zero)} between the levels of {each.group} is estimated as"
                " zero (a singular fit): in that they differ no more than chance would make them."
            )
        elif each.singular:
            yield (
                f"One random effect of {each.group} follows exactly from the rest (a singular fit):"
                " the rows do not show that they vary separately. Try fewer random slopes."
            )
        if each.levels < _FEW_LEVELS:
            yield (
                f"{each.group} has only {each.levels} levels, so its variance is a rough guess."
                " With so few, a fixed term is the usual choice."
            )


def _shares(groups: Sequence[RandomGroup], response: str) -> str:
    def percent(share: float) -> str:
        return "under 1%" if 0 < share < 0.005 else "over 99%" if share >= 0.995 else f"{share:.0%}"

    first, *others = groups
    parts = [f"{percent(first.share)} lies between the levels of {first.group}"]
    parts += [f"{percent(each.share)} between those of {each.group}" for each in others]
    rest = percent(1 - sum(each.share for each in groups))
    sloped = any(each.terms != (INTERCEPT,) for each in groups)
    return (
        f"Of the variance in {response} that the fixed terms leave, {', '.join(parts)}, and {rest}"
        f" from row to row within them{', on average over the rows' * sloped}."
    )


def effect_name(effects: LevelEffects) -> str:
    if effects.term != INTERCEPT:
        return f"{effects.group}, coefficient of {effects.term}"
    at_zero = f"{listed(effects.slopes or [''])} {'is' if len(effects.slopes) == 1 else 'are'} 0"
    return f"{effects.group}, where {at_zero}" if effects.slopes else effects.group


def reference(effects: LevelEffects) -> str:
    if effects.parent:
        return f"their {effects.parent}"
    return "the average" if effects.centred else "0"


def standing_out(effects: LevelEffects) -> str:
    above = int((effects.lower > 0).sum())
    below = int((effects.upper < 0).sum())
    count = f"{len(effects.levels):,} levels"
    if not above + below:
        return f"None of the {count} is clearly apart from {reference(effects)}."
    return (
        f"Of {count}, {f'{above:,}' if above else 'none'} {'are' if above > 1 else 'is'} clearly"
        f" above {reference(effects)} and {f'{below:,}' if below else 'none'} clearly below."
    )


def figures_of(effects: LevelEffects, level: int) -> str:
    lower, upper = (signed(ends[level]) for ends in (effects.lower, effects.upper))
    return f"{signed(effects.estimate[level])} ({lower} to {upper})"


def varying(analysis: Analysis) -> list[LevelEffects]:
    """Those whose variance is not 0."""
    return [each for each in analysis.level_effects if each.std_error.any()]


def level_blocks(analysis: Analysis) -> Blocks:
    def said(effects: LevelEffects) -> str:
        highest, lowest = (
            f"{effects.levels[k]}, {figures_of(effects, k)}"
            for k in (int(effects.estimate.argmax()), int(effects.estimate.argmin()))
        )
        return (
            f"{effect_name(effects)}: {standing_out(effects)} Highest: {highest}. Lowest: {lowest}."
        )

    title = (
        f"Each level's effect on {analysis.response}, shrunken, with"
        f" {100 * analysis.request.level:g}% limits (--levels writes them all):"
    )
    every = varying(analysis)
    return headed(title, bullets([*map(said, every), *narrowness(every)]))


def narrowness(every: Sequence[LevelEffects]) -> Iterator[str]:
    if (most := max((each.widening for each in every), default=1)) >= _WIDER:
        yield (
            "As in lme4, these limits take the fixed terms as known. Allowing for their errors"
            f" would make some {most:.1f} times as wide."
        )
