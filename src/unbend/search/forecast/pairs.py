"""A forecast's pairs: each series' own level and season, then the calendar and other columns."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from unbend.engine.parts import Part, Role
from unbend.search.candidate import Candidate
from unbend.search.forecast.seasons import weekend
from unbend.search.forecast.timeline import Timeline
from unbend.search.forecast.trend import shocks, steady
from unbend.search.inputs.categories import cycle, date_part
from unbend.search.inputs.numbers import Number
from unbend.search.propose.flexible import strengths_in
from unbend.search.propose.pairs import pair, side_width
from unbend.terms.design import Factor, Variable
from unbend.terms.expressions import Column
from unbend.terms.names import quote


def is_measured(number: Number, timeline: Timeline) -> bool:
    return number.column not in (timeline.column, *timeline.series)


def forecast_pairs(
    timeline: Timeline, simple: Candidate, seasons: Sequence[Part]
) -> Iterator[Part]:
    """The likeliest first, while there is room."""
    settings = simple.settings
    sample = simple.sample.block
    series: list[Variable] = []
    others: list[Variable] = []
    for each in strengths_in(simple):
        if not isinstance(each, Number):
            (series if each.columns[0] in timeline.series else others).append(each)
        elif is_measured(each, timeline):
            others.append(each.factor(simple.transforms[each]))
        elif each.column != timeline.column and each.distinct <= settings.columns.most_levels:
            for factor in cycle(quote(each.column), Column(each.column), sample):
                series.append(factor)
                yield Part("season", (factor,), (0,), np.ones(factor.width))
    others = others[: timeline.rules.most_paired]
    two = {number.column for number in simple.transforms if number.distinct == 2}
    switches = [
        v for v in others if v.columns[0] in two or (isinstance(v, Factor) and v.width == 2)
    ]

    followed = {
        part.variables[0]: part.cycles[0]
        for part in seasons
        if part.role == "levels" and date_part(part.variables[0]) != "monthday"
    }
    cycles = list(followed)
    clocks = [each for each in cycles if date_part(each) in ("hour", "clock")]
    columns, cells = timeline.rules.pair_room
    room = min(columns, cells // len(sample))

    def paired(role: Role, first: Variable, second: Variable) -> Part:
        own = followed.get(first, ""), followed.get(second, "")
        return replace(pair(role, first, second, settings.curves), cycles=own)

    wanted = [paired("trend", steady(timeline), each) for each in series]
    if series:
        count = np.clip(room // 2 // sum(map(side_width, series)), 1, timeline.rules.series_knots)
        level = shocks(timeline, int(count), closer=False)["level"]
        assert level.spread is not None
        for each in series:
            spread = np.tile(level.spread, side_width(each))
            wanted.append(replace(paired("trend", level.variables[0], each), spread=spread))
    wanted += [paired("season", a, b) for a, b in combinations(series, 2)]
    wanted += [paired("season", each, own) for own in cycles for each in series]
    if clocks and len(cycles) > 1:
        followed[days_off := weekend(timeline)] = "weekday"
        wanted.append(paired("season", clocks[0], days_off))
    wanted += [paired("season", clock, each) for clock in clocks for each in switches]
    wanted += [
        paired("product", a, b) for a, b in combinations([*others, *series], 2) if a in others
    ]
    measures = [each for each in others if each not in switches]
    wanted += [paired("product", c, v) for v in measures for c in cycles if c not in clocks]
    for part in wanted:
        assert part.spread is not None
        if len(part.spread) <= room:
            room -= len(part.spread)
            yield part
