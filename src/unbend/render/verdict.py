"""The verdict of `fit`, on one screen: how good, what matters, and what was decided."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from unbend.effects.listing import Listing
from unbend.effects.records import Scenario
from unbend.findings.summary import FitSummary
from unbend.model.model import Model
from unbend.render import decisions
from unbend.render.checks import Finding
from unbend.render.cleaning import cleaning_decisions, cleaning_in_brief
from unbend.render.document import Blocks, Bullets, Facts, Flowing, Text, headed
from unbend.render.drivers import driver_table
from unbend.render.effects import scenario_blocks
from unbend.render.equation import about_equation, model_pieces
from unbend.render.forecast import forecast_topics
from unbend.render.held_out import headline
from unbend.render.series import is_unhelpful, series_topics
from unbend.render.text import as_text
from unbend.render.vocabulary import search_words
from unbend.render.wording import at_most

_LINES = 45
_LONGEST_LIST = 6
_LEAST_COVERAGE = 0.88
_MOST_WARNINGS = 2


class Verdict(NamedTuple):
    lead: Blocks
    drivers: Blocks
    decided: Blocks
    equation: Blocks


def verdict(summary: FitSummary, model: Model, drivers: Listing, most: int) -> Verdict:
    """With the `most` steps of cleaning, and a few more terms."""
    first, *rest = headline(summary)
    warnings = (Text(f"Warning: {text}", "warning") for text in _warnings(summary))
    cleaning = tuple(each for each in summary.cleaning if not is_unhelpful(each))  # See "Unused".
    topics = _forecast_topics(summary) | {
        "Scale?": [decisions.scale_answer(summary)],
        "Transform?": decisions.transform_answer(summary),
        "Regularize?": [decisions.penalty_answer(summary)],
        "Cleaned": cleaning_in_brief(summary.replace(cleaning=cleaning), most),
    }
    about = (Text(text, "note") for text in about_equation(summary))
    return Verdict(
        [Text(first, "lead"), *rest, *warnings],
        driver_table(summary, model, drivers),
        [Facts(topics)],
        [Flowing(model_pieces(summary, 2 * most + 2)), *about],
    )


def verdict_text(
    summary: FitSummary,
    model: Model,
    drivers: Callable[[int, int], Listing],
    scenarios: Sequence[Scenario],
    checks: Sequence[Finding],
) -> str:
    """Its lists are shortened until it fits. Only what was asked for can overrun the screen.

    `drivers` takes the most to show, and the most pairs.
    """
    flagged = [each.in_full for each in checks if each.flagged]
    more = "Not shown: {} that found something to look at; see --report or --json."
    for most in range(_LONGEST_LIST, 0, -1):
        found = at_most(flagged, most - 1, more)
        parts = [
            *verdict(summary, model, drivers(min(most + 1, 5), min(most // 3, 2)), most),
            headed("Checks", [Bullets([each], "!  ", 3) for each in found]),
        ]
        if as_text(*parts).count("\n") < _LINES:
            break
    parts.insert(2, scenario_blocks(model, scenarios))
    return as_text(*parts)


def _forecast_topics(summary: FitSummary) -> dict[str, list[str]]:
    if summary.series and summary.forecast:
        return series_topics(summary, summary.series, summary.forecast)
    return forecast_topics(summary)


def _warnings(summary: FitSummary) -> Iterator[str]:
    said = [each.reason for each in cleaning_decisions(summary) if each.choice == "warn"]
    yield from at_most(
        said, _MOST_WARNINGS, "There are {} more warnings, in --json and --report.", slack=1
    )
    cv = summary.leading
    if cv:
        yield from search_words(summary).cautions(cv)
    if cv is None or cv.coverage is None or cv.coverage >= _LEAST_COVERAGE:
        return
    beyond_chance = cv.coverage < 0.95 - 3 * (0.95 * 0.05 / cv.rows) ** 0.5
    if beyond_chance or cv.scheme.kind == "time":
        yield f"95% intervals held only {cv.coverage:.0%} of such rows, so plan on a wider range."
