"""Charts of what else the search tried. Each has the ratios that the answer's sentence has."""

from collections.abc import Sequence

from unbend.findings.decisions import Alternative
from unbend.findings.summary import FitSummary
from unbend.render.charts.marks import Panel, ranking
from unbend.render.decisions import Rival, against_chosen, name_of, nonlinear_parts
from unbend.render.own_targets import DISTRIBUTIONS
from unbend.render.wording import SAME, term_words


def of_shape(summary: FitSummary) -> list[Panel]:
    straight = summary.shape.straight
    if straight is None or not nonlinear_parts(summary):
        return []
    errors = [("This model", None), ("With straight lines alone", straight)]
    said = "Held-out error, with the target in the same form."
    return _bars("What the predictors' shapes gain", errors, said)


def of_target(summary: FitSummary) -> list[Panel]:
    form = summary.form
    title = "The error of each form of the target"
    said = "Held-out error, always measured on the target as it is."
    if form.among_simple is None:
        return alternatives(title, form.tried, said, form.stability)
    # The target as it is got no curves, so only simple equations can be set side by side.
    chosen = next(_name(each) for each in form.tried if each.chosen)
    errors = [(form.column, form.among_simple), (chosen, None)]
    return _bars(f"{title}, among simple equations", errors, said, form.stability)


def of_penalty(summary: FitSummary) -> list[Panel]:
    penalty = summary.penalty
    said = "Held-out error of the model's own terms, beside the mean alone."
    if penalty.choice == "mean":
        said = "Held-out error of the best simple equation, beside the mean alone."
    elif all(each.choice != "none" for each in penalty.tried):
        said += " They were not tested without a penalty."
    return alternatives("The error of each penalty tried", penalty.tried, said, penalty.stability)


def alternatives(
    title: str, tried: Sequence[Alternative], caption: str, stability: float | None = None
) -> list[Panel]:
    errors = [(_name(each), None if each.chosen else each.against_chosen) for each in tried]
    return _bars(title, errors, caption, stability)


def _name(tried: Alternative) -> str:
    if tried.choice in DISTRIBUTIONS:
        return DISTRIBUTIONS[tried.choice].capitalize()
    if tried.term and not tried.choice.endswith("_link"):
        return term_words(tried.term)
    return name_of(tried.choice).capitalize()


def _bars(
    title: str, errors: Sequence[Rival], caption: str, stability: float | None = None
) -> list[Panel]:
    """None, unless there is something to compare."""
    if len(errors) < 2:
        return []
    rows = [(name, against_chosen(found) if found else "chosen") for name, found in errors]
    sizes = [found.ratio if found else 1 for _, found in errors]
    if min(sizes) <= 1 - SAME:
        caption += " A less simple choice must gain enough, so the least error need not win."
    if stability is not None:
        caption += f" The search made this choice in {stability:.0%} of the folds."
    return [ranking(title, rows, sizes, caption, [found is None for _, found in errors])]
