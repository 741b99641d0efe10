"""The section on transforms: each column before and after, and the errors of the other forms."""

from collections.abc import Iterator, Sequence
from itertools import chain, islice

from unbend.findings.decisions import Alternative
from unbend.findings.evidence import FitEvidence, Transformed
from unbend.findings.summary import FitSummary
from unbend.passes.blocks import Floats
from unbend.profiling.portrait import Portrait
from unbend.render.charts.marks import Chart, Panel, ranking
from unbend.render.decisions import name_of, transform_answer
from unbend.render.document import (
    Blocks,
    Section,
    bullets,
    drawn_of,
    folded,
    gallery,
    headed,
    notes,
)
from unbend.render.report.data import histogram, sampling, scatter
from unbend.render.wording import change, term_words
from unbend.tables.wording import counted

_IDEA = (
    "Unlike scaling, a transform such as the log changes a column's shape, so a bent relation can"
    " become a straight one. Columns need not be normal: skew is only a hint, and held-out error"
    " decides."
)
_FORMS = "The error of each form tried"
_OPEN = 3
_MOST_DRAWN = 10


def of_fit(summary: FitSummary, evidence: FitEvidence, ranked: Sequence[str]) -> Section:
    """`ranked` has the predictors, the strongest first."""
    target = evidence.target
    form = summary.form
    numbers = evidence.numbers
    transformed = [numbers[each.column] for each in summary.transformed if each.skewness]
    drawn = []
    for number in transformed[:_MOST_DRAWN]:
        tried = evidence.transforms_tried.get(number.column, ())
        said = "Held-out error, with the other columns as they were chosen."
        errors = alternatives(_FORMS, tried, said)
        drawn.append(_before_and_after(number, (target.term, target.after), more=errors))
    said = "Held-out error, always measured on the target as it is."
    errors = alternatives(_FORMS, form.tried, said, form.stability)
    if form.choice != "none" and summary.link is None:
        strongest = next(((name, numbers[name].before) for name in ranked if name in numbers), None)
        drawn.insert(0, _before_and_after(target, strongest, is_target=True, more=errors))
        errors = []
    blocks = bullets(transform_answer(summary))
    blocks += _first_open(drawn) + headed("The target", gallery(Chart("target", errors)))
    if drawn:
        cut = drawn_of(_MOST_DRAWN, len(transformed), "transforms")
        blocks += notes(sampling(summary.rows, summary.search_rows), cut)
    return Section("Transforms", _IDEA, blocks)


def of_terms(portrait: Portrait, target: str | None = None) -> Iterator[Section]:
    """Those that were written; and with no target, as in a profile, those that are suggested."""
    suggested = portrait.suggested_changes() if target is None else ()
    changes = {each.term: each for each in chain(portrait.written_changes(), suggested)}
    drawn = []
    for each in islice(changes.values(), _MOST_DRAWN):
        is_target = each.column == target
        # The target is drawn against the first predictor, and a predictor against the target.
        others = (c.name for c in portrait.drawable if (c.name != target) == is_target)
        other = next(((name, portrait.values[name]) for name in others), None)
        drawn.append(_before_and_after(each, other, is_target))
    if drawn:
        sampled = notes(sampling(portrait.rows, portrait.sample_rows))
        yield Section("Transforms", _IDEA, _first_open(drawn) + sampled)


def _before_and_after(
    found: Transformed,
    other: tuple[str, Floats] | None,
    is_target: bool = False,
    more: Sequence[Panel] = (),
) -> Blocks:
    """Histograms; then, given an `other` column's name and values, scatter plots against it."""
    sides = ("Before", found.column, found.before), ("After", found.term, found.after)
    panels = [histogram(*side) for side in sides]
    for title, name, values in sides:
        if other and is_target:
            panels.append(
                scatter(f"{title}, against the strongest predictor", *other, name, values)
            )
        elif other:
            panels.append(scatter(f"{title}, against the target", name, values, *other))
    panels += more
    chart = Chart("transforms", panels, len(panels))
    return headed(f"{found.column} → {found.term}", gallery(chart))


def _first_open(drawn: Sequence[Blocks]) -> Blocks:
    rest = drawn[_OPEN:]
    return [*chain(*drawn[:_OPEN]), *folded(counted(len(rest), "more transform"), [*chain(*rest)])]


def alternatives(
    title: str, tried: Sequence[Alternative], caption: str, stability: float | None = None
) -> list[Panel]:
    """Their errors as bars, if there was more than one."""
    if len(tried) < 2:
        return []
    rows = []
    for each in tried:
        name = name_of(each.choice).capitalize()
        if each.term and not each.choice.endswith("_link"):
            name = term_words(each.term)
        rows.append((name, "chosen" if each.chosen else change(each.against_chosen.ratio)))
    caption += " A choice must gain more than chance would, so the least need not win."
    if stability is not None:
        caption += f" The search chose the same in {stability:.0%} of the folds."
    return [ranking(title, rows, [t.rmse for t in tried], caption, [t.chosen for t in tried])]
