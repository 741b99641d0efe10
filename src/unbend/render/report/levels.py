"""The section on random effects: how far levels vary, and each one ranked, with its limits."""

from collections.abc import Iterator

import numpy as np

from unbend.inference.analysis import Analysis
from unbend.inference.random_effects import LevelEffects
from unbend.passes.blocks import Ints
from unbend.render.charts.marks import (
    BLUE,
    GREY,
    INK,
    RED,
    Axis,
    Chart,
    Dots,
    Mark,
    Panel,
    Rule,
    spans,
)
from unbend.render.document import Blocks, Section, Tabular, by_column, folded, gallery, notes
from unbend.render.random_effects import effect_name, narrowness, reference, standing_out, varying
from unbend.render.wording import figure, joined, signed
from unbend.terms.design import INTERCEPT

_MOST_DRAWN = 30
_MOST_LISTED = 300
_IDEA = (
    "A random effect is a level's distance from the average, pulled toward 0 the fewer rows it has."
    " Where its limits span 0, the rows do not show that the level differs. Neighbours in the"
    " ranking seldom differ clearly from each other."
)


def of_lm(analysis: Analysis, title: str = "The levels") -> Iterator[Section]:
    if not analysis.random_effects:
        return
    level = analysis.request.level
    every = varying(analysis)
    panels = [_ranked(each, analysis.response, level) for each in every]
    blocks: Blocks = [_spreads(analysis), *gallery(Chart("levels", panels, 2))]
    blocks += notes(*narrowness(every))
    for each in every:
        blocks += folded(f"The table of {effect_name(each)}", [_listed(each, level)])
    yield Section(title, _IDEA, blocks)


def _spreads(analysis: Analysis) -> Tabular:
    rows = [
        (
            each.group,
            term,
            figure(sd),
            "" if k else f"{each.levels:,}",
            "" if k else f"{each.share:.1%}",
        )
        for each in analysis.random_effects
        for k, (term, sd) in enumerate(zip(each.terms, each.sds, strict=True))
    ]
    rest = 1 - sum(each.share for each in analysis.random_effects)
    rows.append(("Residual", "", figure(analysis.measures.sigma), "", f"{rest:.1%}"))
    headings = "Group", "Effect", "Standard deviation", "Levels", "Share of the variance"
    return Tabular("What the fixed terms leave", by_column(headings, rows), ["Effect"])


def _ends(effects: LevelEffects, most: int) -> tuple[Ints, str]:
    """The levels to show, the highest first; and what they are, if they are not all."""
    order = effects.ranked
    if len(order) <= most:
        return order, ""
    half = most // 2
    return np.append(order[:half], order[-half:]), f"The {half} highest and the {half} lowest"


def _ranked(effects: LevelEffects, response: str, level: float) -> Panel:
    order, some = _ends(effects, _MOST_DRAWN)
    shown = order[::-1]
    y = np.arange(len(shown))
    lower, upper = effects.lower[shown], effects.upper[shown]
    sides = {RED: lower > 0, BLUE: upper < 0, GREY: (lower <= 0) & (upper >= 0)}
    marks: list[Mark] = [Rule("x", 0), *([Rule("y", y.mean())] if some else [])]
    marks += (spans(y[on], lower[on], upper[on], c, 2.5) for c, on in sides.items() if on.any())
    marks.append(Dots(effects.estimate[shown], y, INK, 4.5))
    names = [(float(k), effects.levels[own]) for k, own in enumerate(shown.tolist())]
    measured = response if effects.term == INTERCEPT else "Coefficient"
    return Panel(
        effect_name(effects),
        f"Levels ranked by their effect, each with its {100 * level:g}% limits.",
        marks,
        Axis(f"{measured}, against {reference(effects)}"),
        Axis(kind="named", limits=(-1, len(shown)), names=names, every_name=True),
        joined(standing_out(effects), some and f"{some} are drawn."),
    )


def _listed(effects: LevelEffects, level: float) -> Tabular:
    order, title = _ends(effects, _MOST_LISTED)
    columns = {
        "Level": [effects.levels[k] for k in order],
        "Rows": [f"{rows:,}" for rows in effects.rows[order]],
        "Effect": list(map(signed, effects.estimate[order])),
        f"Lower {100 * level:g}%": list(map(signed, effects.lower[order])),
        f"Upper {100 * level:g}%": list(map(signed, effects.upper[order])),
    }
    return Tabular(title, columns)
