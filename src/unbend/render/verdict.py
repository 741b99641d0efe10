"""The verdict of `fit`, on one screen: how good, what matters, and what was decided."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from unbend.effects.records import EffectSummary
from unbend.findings.summary import FitSummary
from unbend.model.model import Model
from unbend.render import decisions
from unbend.render.checks import Finding, check_blocks
from unbend.render.cleaning import cleaning_decisions, cleaning_in_brief
from unbend.render.document import Blocks, Bullets, Facts, Flowing, Text, headed
from unbend.render.effects import effect_table, scenario_blocks
from unbend.render.equation import about_equation, model_pieces
from unbend.render.forecast import forecast_topics
from unbend.render.held_out import headline
from unbend.render.text import as_text
from unbend.render.wording import at_most
from unbend.tables.wording import counted

_LINES = 45
_LEAST_COVERAGE = 0.88
_MOST_WARNINGS = 2
EFFECT_LENGTHS = (5, 2), (5, 1), (3, 1)  # The most columns, and the most lines for one.
# Until the verdict fits: which of those, and the most steps of cleaning, terms and checks.
_ALLOWANCES = (0, 6, 12, 7), (0, 4, 12, 2), (0, 3, 8, 1), (1, 3, 8, 1), (1, 2, 5, 0), (2, 1, 3, 0)


class Verdict(NamedTuple):
    lead: Blocks
    effects: Blocks
    decided: Blocks
    equation: Blocks


def verdict(
    summary: FitSummary, model: Model, effects: EffectSummary, most_steps: int, most_terms: int
) -> Verdict:
    first, *rest = headline(summary)
    warnings = (Text(f"Warning: {text}", "warning") for text in _warnings(summary))
    topics = forecast_topics(summary) | {
        "Scale?": [decisions.scale_answer(summary)],
        "Transform?": decisions.transform_answer(summary),
        "Regularize?": [decisions.penalty_answer(summary)],
        "Cleaned": cleaning_in_brief(summary, most_steps),
    }
    about = (Text(text, "note") for text in about_equation(summary))
    return Verdict(
        [Text(first, "lead"), *rest, *warnings],
        effect_table(model, _besides_time(summary, effects)),
        [Facts(topics)],
        [Flowing(model_pieces(summary, most_terms)), *about],
    )


def verdict_text(
    summary: FitSummary, model: Model, effects: Sequence[EffectSummary], checks: Sequence[Finding]
) -> str:
    """`effects` has each of EFFECT_LENGTHS. Only what was asked for can overrun the screen."""
    flagged = [each for each in checks if each.flagged]
    for length, steps, terms, findings in _ALLOWANCES:
        parts = [
            *verdict(summary, model, effects[length], steps, terms),
            _checks(flagged, findings),
        ]
        if as_text(*parts).count("\n") < _LINES:
            break
    parts.insert(2, scenario_blocks(model, effects[0]))
    return as_text(*parts)


def _checks(flagged: Sequence[Finding], most: int) -> Blocks:
    blocks = check_blocks(flagged[:most])
    if rest := len(flagged[most:]):
        left = counted(rest, "more check" if most else "check")
        said = f"{left} found something to look at; see --report or --json."
        blocks.append(Bullets([said], "!  ", 3))
    return headed("Checks", blocks)


def _besides_time(summary: FitSummary, effects: EffectSummary) -> EffectSummary:
    """The time's effects average over all the past, where Trend and Seasons tell of the present."""
    if not (summary.forecast and summary.forecast.trend):
        return effects
    time = summary.forecast.column

    def others(names: Sequence[str]) -> tuple[str, ...]:
        return tuple(name for name in names if name != time)

    return replace(
        effects,
        effects=tuple(each for each in effects.effects if each.move.column != time),
        unclear=others(effects.unclear),
        entangled=others(effects.entangled),
        untold=others(effects.untold),
    )


def _warnings(summary: FitSummary) -> Iterator[str]:
    said = [each.reason for each in cleaning_decisions(summary) if each.choice == "warn"]
    yield from at_most(said, _MOST_WARNINGS, "There are {} more warnings, in --json and --report.")
    cv = summary.leading
    if cv is None or cv.coverage is None or cv.coverage >= _LEAST_COVERAGE:
        return
    beyond_chance = cv.coverage < 0.95 - 3 * (0.95 * 0.05 / cv.rows) ** 0.5
    if beyond_chance or cv.scheme.kind == "time":
        yield f"95% intervals held only {cv.coverage:.0%} of such rows, so plan on a wider range."
