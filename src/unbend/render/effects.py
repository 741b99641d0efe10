"""The words for effects, pairs and what-ifs, and the records that carry them."""

from collections.abc import Iterator

import msgspec

from unbend.effects.changes import Move, Value
from unbend.findings.effects import Amount, ColumnEffect, EffectSummary, PairEffect, Scenario
from unbend.model.model import Model
from unbend.render.explanation import target_name
from unbend.render.wording import date_text, rounded, signed
from unbend.tables.wording import counted, listed
from unbend.terminal import WIDTH, pad, printable, titled, width, wrap

_MONTHS = "January February March April May June July August September October November December"
_WEEKDAYS = "Monday Tuesday Wednesday Thursday Friday Saturday Sunday"
_SPANS = {1: "day", 7: "week", 364: "year", 365.25: "year"}
_FEW_ROWS = 10


class Effect(msgspec.Struct, frozen=True):
    column: str
    change: str  # As in "10% more lotsize".
    estimate: float  # The change in the mean target: in its units, or in percent.
    lower: float | None
    upper: float | None
    percent: bool
    size: float  # The column's, in the ranking.
    sentence: str
    what_if: str
    against: str | None
    rows: int  # The fewer of those on its two sides.


class Pair(msgspec.Struct, frozen=True):
    columns: tuple[str, str]
    sentence: str


class WhatIfResult(msgspec.Struct, frozen=True):
    """In the target's units. The figures are None where the table cannot tell."""

    what_if: str
    against: str | None
    estimate: float | None
    lower: float | None
    upper: float | None
    percent_change: float | None
    rows: int
    sentence: str
    notes: tuple[str, ...]
    group: str | None  # Its label, in one of `groups`.
    groups: tuple["WhatIfResult", ...]

    def __repr__(self) -> str:
        return "\n".join(what_if_lines(self))


def worded_effect(model: Model, effect: ColumnEffect) -> Effect:
    amount, contrast, change = effect.amount, effect.move.contrast(), change_words(effect.move)
    return Effect(
        effect.move.column,
        change,
        amount.estimate,
        amount.lower,
        amount.upper,
        amount.percent,
        effect.size,
        f"{change} {_goes_with(model, amount, effect.varies)}.",
        contrast.change.text,
        contrast.against.text if contrast.against else None,
        effect.rows,
    )


def change_words(move: Move) -> str:
    name = move.column
    if move.kind == "factor":
        return f"{float(move.to) - 1:.0%} more {name}"
    if move.start is not None:
        return f"{name} {_value(move, move.to)} rather than {_value(move, move.start, False)}"
    step = float(move.to)
    return f"{name} a {_SPANS[step]} later" if move.dated else f"{rounded(step)} more {name}"


def _value(move: Move, value: Value, first: bool = True) -> str:
    if isinstance(value, str):
        return value
    if move.kind == "month":
        return "in " * first + _MONTHS.split()[int(value) - 1]
    if move.kind == "weekday":
        return "on " * first + f"a {_WEEKDAYS.split()[int(value) - 1]}"
    if move.kind == "hour":
        return "at " * first + f"{value:02.0f}:00"
    years = all(_is_year(end) for end in (move.start, move.to) if isinstance(end, float))
    return _number(value, move.dated) if years or move.dated else rounded(value, 7)


def _is_year(value: float) -> bool:
    return 1700 <= value <= 2100 and value % 1 == 0


def _number(value: float, dated: bool = False) -> str:
    """With no comma in what may be a year."""
    return date_text(value) if dated else f"{value:.0f}" if _is_year(value) else rounded(value, 7)


def _goes_with(model: Model, amount: Amount, varies: bool) -> str:
    name, size = target_name(model), abs(amount.estimate)
    if not amount.clear:
        limits = f": {_figure(model, amount)} {_limits(model, amount)}" * (amount.lower is not None)
        return f"has no {'clear ' * bool(limits)}link with {name}{limits}"
    more = amount.estimate > 0
    if amount.percent:
        figure = f"{size:.1f}" if 1 <= size < 100 else rounded(size)
        words = f"{figure}% {'more' if more else 'less'} {name}"
    elif model.outcome.is_chance:
        side = "higher" if more else "lower"
        words = f"a chance of {name} that is {rounded(100 * size)} percentage points {side}"
    else:
        words = f"{rounded(size)} {'more' if more else 'less'} {name}"
    return f"goes with {words}{' on average' * varies} {_limits(model, amount)}".rstrip()


def _figure(model: Model, amount: Amount, value: float | None = None) -> str:
    """Of the estimate, or of one of its limits."""
    points = model.outcome.is_chance and not amount.percent
    figure = signed((amount.estimate if value is None else value) * (100 if points else 1))
    return figure + ("%" if amount.percent else " points" * (points and value is None))


def _limits(model: Model, amount: Amount) -> str:
    if amount.lower is None or amount.upper is None:
        return ""
    return f"({_figure(model, amount, amount.lower)} to {_figure(model, amount, amount.upper)})"


def worded_pair(model: Model, pair: PairEffect) -> Pair:
    name, other = pair.move.column, pair.held[0].column
    unit = "" if model.outcome.is_chance else f" {target_name(model)}"
    first, second = (
        f"{_figure(model, amount)}{unit} where {other} is {_value(held, held.to)}"
        for amount, held in zip(pair.amounts, pair.held, strict=True)
    )
    sentence = f"{name} and {other} act together: {change_words(pair.move)} goes with"
    return Pair((name, other), f"{sentence} {first}, and {second}.")


def worded_scenario(model: Model, found: Scenario) -> WhatIfResult:
    amount, change, against = found.amount, found.contrast.change, found.contrast.against
    group, name = _group(found, found.by in found.dates), target_name(model)
    if amount is None:
        figures: tuple[float | None, float | None, float | None] = None, None, None
        said = "the table cannot tell: other columns determine this, or too few rows show it"
    else:
        figures = amount.estimate, amount.lower, amount.upper
        said = f"{_figure(model, amount)} {_limits(model, amount)}".rstrip()
        if not amount.clear:
            said = f"no {'clear ' * bool(amount.estimate)}change, {said}"
        elif found.percent_change and found.one_sided and not model.outcome.is_chance:
            said += f", or {signed(found.percent_change)}%"
    if group is None:
        subject = f"the chance of {name}" if model.outcome.is_chance else f"the mean of {name}"
        lead = f"With {change.text}" + (f" rather than {against.text}" if against else "")
        sentence = f"{lead}, {subject} over {counted(found.averaged, 'row')}: {said}."
    else:
        sentence = f"Where {found.by} is {group} ({counted(found.averaged, 'row')}): {said}."
    return WhatIfResult(
        change.text,
        against.text if against else None,
        *figures,
        found.percent_change,
        found.rows,
        sentence,
        tuple(_cautions(model, found)),
        group,
        tuple(worded_scenario(model, each) for each in found.groups),
    )


def _group(found: Scenario, dated: bool) -> str | None:
    if not isinstance(found.group, tuple):
        return date_text(float(found.group)) if found.group and dated else found.group
    low, high = (None if end is None else _number(end, dated) for end in found.group)
    return " and ".join(filter(None, [low and f"over {low}", high and f"up to {high}"]))


def _cautions(model: Model, found: Scenario) -> Iterator[str]:
    for each in found.outside:
        low, high = (_number(end, each.column in found.dates) for end in (each.low, each.high))
        yield (
            f"This takes {each.column} outside its training range, {low} to {high}, in"
            f" {counted(each.rows, 'row')}; there the answer is a guess, whatever its limits."
        )
    if found.amount and found.rows < min(_FEW_ROWS, found.averaged / 4) and not found.outside:
        yield f"One side rests on {counted(found.rows, 'row')}."
    if found.group is None and found.averaged < model.rows:
        yield f"Left out {counted(model.rows - found.averaged, 'row')} in which a value is missing."


def what_if_lines(result: WhatIfResult) -> list[str]:
    parts = [f"{each.sentence} {' '.join(each.notes)}".rstrip() for each in result.groups]
    lines = wrap(result.sentence, indent=4)
    return lines + [line for text in (*parts, *result.notes) for line in wrap(text, "  ", 4)]


def remarks(model: Model, summary: EffectSummary) -> Iterator[str]:
    """The sentences that follow the effects."""
    yield from (worded_pair(model, pair).sentence for pair in summary.pairs)
    if summary.unclear:
        yield f"No clear link: {', '.join(summary.unclear)}."
    if summary.entangled:
        yield f"Too tied to other columns to tell: {', '.join(summary.entangled)}."
    if names := summary.untold:
        them = "it" if len(names) == 1 else "them"
        yield f"The table cannot tell for {listed(names)}: other columns determine {them}."
    if summary.thin:
        yield f"No two values are common enough to compare in {listed(summary.thin)}."
    averaged = max((effect.averaged for effect in summary.effects), default=model.rows)
    if averaged < model.rows:
        yield f"These use the {averaged:,} of {model.rows:,} rows with no gap in a main column."
    if summary.more:
        yield f"And {counted(summary.more, 'smaller column')}; --effects all prints them."


def effect_sentences(model: Model, summary: EffectSummary) -> list[str]:
    return [*(worded_effect(model, e).sentence for e in summary.effects), *remarks(model, summary)]


def effect_title(model: Model) -> str:
    name = ("the chance of " * model.outcome.is_chance) + target_name(model)
    return f"What goes with {name}, other columns held equal (association, not cause)"


def effect_rows(model: Model, summary: EffectSummary) -> list[tuple[str, str, str]]:
    return [
        (
            printable(change_words(effect.move)),
            _figure(model, effect.amount),
            _limits(model, effect.amount) + ", no clear link" * (not effect.amount.clear),
        )
        for effect in summary.effects
    ]


def effect_table(model: Model, summary: EffectSummary) -> list[str]:
    """For the verdict of `fit`: a title, then a line for each change."""
    rows = effect_rows(model, summary)
    middle, right = (max((len(row[k]) for row in rows), default=0) for k in (1, 2))
    room = WIDTH - middle - right - 6
    left = max((width(row[0]) for row in rows if width(row[0]) <= room), default=0)
    lines = []
    for change, figure, limits in rows:
        fits = width(change) <= left
        lines += [] if fits else wrap(change, "  ", 4)
        lines.append(f"  {pad(change if fits else '', left or 2)}  {figure:>{middle}}  {limits}")
    lines += [line for text in remarks(model, summary) for line in wrap(text, "  ", 4)]
    return titled(effect_title(model), lines)


def scenario_lines(model: Model, summary: EffectSummary) -> list[str]:
    found = (worded_scenario(model, each) for each in summary.scenarios)
    lines = [line for result in found for line in what_if_lines(result)]
    return titled("What if (association, not cause):", lines)
