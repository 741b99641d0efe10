"""The section on transforms: each column before and after, and the errors of the other forms."""

from collections.abc import Iterator, Sequence
from itertools import chain, islice

from unbend.findings.decisions import TransformChoice
from unbend.findings.evidence import FitEvidence, Transformed
from unbend.findings.summary import FitSummary
from unbend.passes.blocks import Floats
from unbend.profiling.portrait import Portrait
from unbend.render.charts.marks import Chart, Panel
from unbend.render.decisions import column_answer, transform_answer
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
from unbend.render.report import choices
from unbend.render.report.data import histogram, sampling, scatter
from unbend.tables.wording import counted

_IDEA = (
    "Unlike scaling, a transform such as the log changes a column's shape, so a bent relation can"
    " become a straight one. Columns need not be normal: skew is only a hint, and held-out error"
    " decides."
)
_OPEN = 3
_MOST_DRAWN = 10


def of_fit(summary: FitSummary, evidence: FitEvidence, ranked: Sequence[str]) -> Section:
    """`ranked` has the predictors, the strongest first."""
    target = evidence.target
    form = summary.form
    numbers = evidence.numbers
    transformed = [each for each in summary.transformed if each.skewness]
    if summary.shape.choice == "flexible":
        # Curves do the bending there, so the transforms that show most come first.
        transformed.sort(key=_skew_removed, reverse=True)
    drawn = []
    for each in transformed[:_MOST_DRAWN]:
        tried = evidence.transforms_tried.get(each.column, ())
        said = f"{column_answer(summary, each)} The other columns are as they were chosen."
        errors = choices.alternatives("The error of each form tried", tried, said)
        against = target.term, target.after
        drawn.append(_before_and_after(numbers[each.column], against, more=errors))
    if form.choice != "none" and summary.link is None:
        strongest = next(((name, numbers[name].before) for name in ranked if name in numbers), None)
        drawn.append(_before_and_after(target, strongest, is_target=True))
    blocks = bullets(transform_answer(summary))
    blocks += gallery(
        Chart("shapes", choices.of_shape(summary)), Chart("target", choices.of_target(summary))
    )
    if drawn:
        cut = drawn_of(_MOST_DRAWN, len(transformed), "transforms")
        blocks += _first_open(drawn, 1) + notes(sampling(summary.rows, summary.search_rows), cut)
    return Section("Transforms", _IDEA, blocks)


def _skew_removed(choice: TransformChoice) -> float:
    before, after = choice.skewness or (0, 0)
    return abs(before) - abs(after)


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
        yield Section("Transforms", _IDEA, _first_open(drawn, _OPEN) + sampled)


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
            panels.append(scatter(f"{title}, against {other[0]}", *other, name, values))
        elif other:
            panels.append(scatter(f"{title}, against the target", name, values, *other))
    panels += more
    chart = Chart("transforms", panels, len(panels))
    return headed(f"{found.column} → {found.term}", gallery(chart))


def _first_open(drawn: Sequence[Blocks], count: int) -> Blocks:
    rest = drawn[count:]
    return [*chain(*drawn[:count]), *folded(counted(len(rest), "more transform"), [*chain(*rest)])]
