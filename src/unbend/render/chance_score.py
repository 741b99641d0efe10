"""The words of `score` for a yes/no model."""

from collections.abc import Iterator

from unbend.inference.chance_score import ChanceScores, Cutoff
from unbend.inference.score import Misses
from unbend.model.training import Promise
from unbend.render.document import Blocks, Tabular, Text, by_column
from unbend.render.targets import auc_words, share_text
from unbend.render.wording import figure

_HEADINGS = ("Cut-off", "Called", "Of all", "Are yes", "Yes caught", "No called", "Right")
_KEY = (
    '"Are yes" is of the rows called (precision), "Yes caught" of all the yes (recall), "No called"'
    ' of all the no, and "Right" of all the rows.'
)


def chance_rows(found: ChanceScores, promise: Promise | None) -> list[tuple[str, str, str]]:
    """Each figure's name, its value here, and what was promised."""
    return [
        ("Log loss", figure(found.log_loss), figure(promise.log_loss if promise else None)),
        ("AUC", figure(found.auc), figure(promise.auc if promise else None)),
    ]


def chance_remarks(found: ChanceScores, misses: Misses) -> Iterator[str]:
    rows = "rows" if found.trials == misses.scored else "trials, which are counted in place of rows"
    yield (
        f"The chances average {share_text(found.mean_chance)}, and it happened in"
        f" {share_text(found.rate)} of the {rows}."
    )
    yield "AUC needs both a yes and a no." if found.auc is None else f"{auc_words(found.auc)}."


def cutoff_table(found: ChanceScores) -> Blocks:
    """Without the cut-offs that call no row, or just the rows that the next one up calls."""
    distinct = {each.called: each for each in found.cutoffs if each.called}
    if not distinct:
        return [f"No chance reaches the lowest cut-off, {found.cutoffs[0].cutoff:g}."]
    return [
        "If a row is called yes when its chance is at least the cut-off:",
        Tabular("", by_column(_HEADINGS, [*map(_cells, distinct.values())])),
        Text(_KEY, "note"),
    ]


def _cells(at: Cutoff) -> tuple[str, ...]:
    shares = at.share_called, at.precision, at.recall, at.false_positive_rate, at.accuracy
    texts = ("" if share is None else f"{share:.1%}" for share in shares)
    return f"{at.cutoff:g}", f"{at.called:,.0f}", *texts
