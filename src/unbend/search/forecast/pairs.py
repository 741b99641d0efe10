"""A forecast's pairs: of the calendar's cycles, and of those and the other columns."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations

from unbend.engine.parts import Part, Role
from unbend.search.candidate import Candidate
from unbend.search.forecast.seasons import weekend
from unbend.search.forecast.timeline import Timeline
from unbend.search.inputs.categories import date_part
from unbend.search.inputs.numbers import Number
from unbend.search.propose.flexible import strengths_in
from unbend.search.propose.pairs import pair
from unbend.terms.design import Factor, Variable


def is_measured(number: Number, timeline: Timeline) -> bool:
    return number.column not in (timeline.column, *timeline.series)


def forecast_pairs(
    timeline: Timeline, simple: Candidate, seasons: Sequence[Part]
) -> Iterator[Part]:
    """The likeliest first, while there is room."""
    settings = simple.settings
    sample = simple.sample.block
    others = [
        each.factor(simple.transforms[each]) if isinstance(each, Number) else each
        for each in strengths_in(simple)
        if not isinstance(each, Number) or is_measured(each, timeline)
    ][: timeline.rules.most_paired]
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

    wanted = list[Part]()
    if clocks and len(cycles) > 1:
        followed[days_off := weekend(timeline)] = "weekday"
        wanted.append(paired("season", clocks[0], days_off))
    wanted += [paired("season", clock, each) for clock in clocks for each in switches]
    wanted += [paired("product", a, b) for a, b in combinations(others, 2)]
    measures = [each for each in others if each not in switches]
    wanted += [paired("product", c, v) for v in measures for c in cycles if c not in clocks]
    for part in wanted:
        assert part.spread is not None
        if len(part.spread) <= room:
            room -= len(part.spread)
            yield part
