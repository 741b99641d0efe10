"""The words for effects, pairs and what-ifs, and the records that carry them."""

from collections.abc import Iterator, Sequence

from unbend.effects.changes import Move
from unbend.effects.contrasts import Value
from unbend.effects.records import Amount, ColumnEffect, EffectSummary, PairEffect, Scenario
from unbend.model.model import Model
from unbend.record import Record
from unbend.render.document import Blocks, Tabular, bullets, by_column, headed
from unbend.render.targets import TargetWords
from unbend.render.text import as_text
from unbend.render.vocabulary import model_words
from unbend.render.wording import CALENDAR, date_text, joined, number_text, rounded, signed
from unbend.tables.wording import counted, listed
from unbend.terms.expressions import Surv

_SPANS = {1: "day", 7: "week", 364: "year", 365.25: "year"}
ASSOCIATION = "association, not cause"
_FEW_ROWS = 10


class Effect(Record):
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


class Pair(Record):
    columns: tuple[str, str]
    sentence: str


class WhatIfResult(Record):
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
        return as_text(_answer(self))


def worded_effect(model: Model, effect: ColumnEffect) -> Effect:
    amount = effect.amount
    contrast = effect.move.contrast()
    change = change_words(effect.move)
    return Effect(
        effect.move.column,
        change,
        amount.estimate,
        amount.lower,
        amount.upper,
        amount.percent,
        effect.size,
        f"{change} {_goes_with(model_words(model), amount, effect.varies)}.",
        contrast.change.text,
        contrast.against.text if contrast.against else None,
        effect.rows,
    )


def change_words(move: Move) -> str:
    name = move.column
    if move.kind == "factor":
        return f"{float(move.to) - 1:.0%} more {name}"
    if move.start is not None:
        return f"{name} {value_words(move)} rather than {_value(move, move.start)}"
    step = float(move.to)
    return f"{name} a {_SPANS[step]} later" if move.dated else f"{rounded(step)} more {name}"


def value_words(move: Move) -> str:
    """Where it goes to."""
    preposition = {"year": "in ", "month": "in ", "weekday": "on ", "hour": "at "}.get(
        move.kind, ""
    )
    return preposition + _value(move, move.to)


def value_text(move: Move) -> str:
    return _value(move, move.to)


def _value(move: Move, value: Value) -> str:
    if isinstance(value, str):
        return value
    if move.kind in CALENDAR:
        return CALENDAR[move.kind][int(value) - 1]
    return f"{value:02.0f}:00" if move.kind == "hour" else number_text(value, move.dated)


def _goes_with(words: TargetWords, amount: Amount, varies: bool) -> str:
    figure, limits = figures(words, amount)
    if not amount.clear:
        return joined(f"{words.unclear_with} {words.outcome}: {figure}", limits)
    said = f"goes with a change of {figure} in {words.outcome}"
    return joined(said, "on average" if varies else "", limits)


def figures(words: TargetWords, amount: Amount) -> tuple[str, str]:
    """The estimate, and its limits if it has any."""

    def figure(value: float) -> str:
        return f"{signed(value)}%" if amount.percent else signed(value * words.change_scale)

    estimate = figure(amount.estimate) + ("" if amount.percent else words.change_unit)
    if amount.lower is None or amount.upper is None:
        return estimate, ""
    return estimate, f"({figure(amount.lower)} to {figure(amount.upper)})"


def worded_pair(model: Model, pair: PairEffect) -> Pair:
    words = model_words(model)
    name = pair.move.column
    other = pair.held[0].column
    first, second = (
        f"{figures(words, amount)[0]} where {other} is {value_words(held)}"
        for amount, held in zip(pair.amounts, pair.held, strict=True)
    )
    change = change_words(pair.move)
    said = f"{name} and {other} act together: {change} goes with {first}, and {second}."
    return Pair((name, other), said)


def worded_scenario(model: Model, found: Scenario) -> WhatIfResult:
    words = model_words(model)
    change = found.contrast.change.text
    against = found.contrast.against.text if found.contrast.against else None
    numbers: tuple[float | None, float | None, float | None] = None, None, None
    said = "the table cannot tell: other columns determine this, or too few rows show it"
    if found.failure:
        said = f"this could not be worked out. {found.failure.removesuffix('.')}"
    if amount := found.amount:
        numbers = amount.estimate, amount.lower, amount.upper
        said = joined(*figures(words, amount))
        if not amount.clear:
            said = f"no {'clear change' if amount.estimate else 'change'}, {said}"
        elif found.percent_change and found.one_sided and words.has_percentages:
            said += f", or {signed(found.percent_change)}%"
    rows = counted(found.averaged, "row")
    group = _group(found)
    lead = f"Where {found.by} is {group} ({rows})"
    if group is None:
        asked = f"{change} rather than {against}" if against else change
        lead = f"With {asked}, {words.outcome} on average over {rows}"
    return WhatIfResult(
        change,
        against,
        *numbers,
        found.percent_change,
        found.rows,
        f"{lead}: {said}.",
        tuple(_cautions(model, found)),
        group,
        tuple(worded_scenario(model, each) for each in found.groups),
    )


def _group(found: Scenario) -> str | None:
    dated = found.by in found.dates
    if not isinstance(found.group, tuple):
        return date_text(float(found.group)) if found.group and dated else found.group
    ends = zip(("over", "up to"), found.group, strict=True)
    return " and ".join(
        f"{side} {number_text(end, dated)}" for side, end in ends if end is not None
    )


def _cautions(model: Model, found: Scenario) -> Iterator[str]:
    for each in found.outside:
        low, high = (number_text(end, each.column in found.dates) for end in (each.low, each.high))
        yield (
            f"This takes {each.column} outside its training range, {low} to {high}, in"
            f" {counted(each.rows, 'row')}; there the answer is a guess, whatever its limits."
        )
    if found.amount and found.rows < min(_FEW_ROWS, found.averaged / 4) and not found.outside:
        yield f"One side rests on {counted(found.rows, 'row')}."
    if found.group is None and found.averaged < model.rows:
        rows = counted(model.rows - found.averaged, "row")
        endless = ", or the median is infinite" if isinstance(model.target, Surv) else ""
        yield f"Left out {rows} in which a value is missing{endless}."


def _answer(result: WhatIfResult) -> Blocks:
    groups = (joined(each.sentence, *each.notes) for each in result.groups)
    return [result.sentence, *bullets([*groups, *result.notes])]


def scenario_blocks(
    model: Model, scenarios: Sequence[Scenario], caveat: str = ASSOCIATION
) -> Blocks:
    blocks = [b for each in scenarios for b in _answer(worded_scenario(model, each))]
    return headed(f"What if ({caveat}):", blocks)


def _remarks(model: Model, summary: EffectSummary) -> Iterator[str]:
    """The sentences that follow the effects."""
    for pair in summary.pairs:
        yield worded_pair(model, pair).sentence
    if summary.unclear:
        yield f"No clear link: {', '.join(summary.unclear)}."
    if summary.untold:
        why = "for lack of rows or since other columns determine the change"
        yield f"The table cannot tell for {listed(summary.untold)}, {why}."
    if summary.more:
        yield f"And {counted(summary.more, 'smaller column')}; --effects all prints them."


def effect_table(
    model: Model, summary: EffectSummary, level: float = 0.95, caveat: str = ASSOCIATION
) -> Blocks:
    """A row for each change. `level` is that of the limits."""
    words = model_words(model)
    rows = []
    for effect in summary.effects:
        figure, limits = figures(words, effect.amount)
        limits += "" if effect.amount.clear else f", {words.unclear}"
        rows.append((change_words(effect.move), figure, limits))
    title = f"What goes with {words.outcome}, other columns held equal ({caveat})"
    remarks = bullets(_remarks(model, summary))
    if not rows:
        return headed(title, remarks)
    heading = f"{100 * level:g}% limits" if any(limits for *_, limits in rows) else ""
    columns = by_column(("Change", "Goes with", heading), rows)
    return [Tabular(title, columns, [heading]), *remarks]
