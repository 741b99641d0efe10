"""The words of `solve`."""

from collections.abc import Iterator, Sequence

from unbend.passes.blocks import Labels
from unbend.render.one_row import predicted_name
from unbend.render.predictions import flagged_note, unweighted
from unbend.solving.rows import Question

CAUTION = "This is what the model associates with the goal. Changing a column may not cause it."


def solution_notes(
    question: Question, flags: Sequence[Labels], prefix: str, read: list[str]
) -> Iterator[str]:
    """`read` are the table's columns that were used."""
    model = question.model
    bounded = question.varied[0].name if question.inverts else predicted_name(model)
    yield f"{prefix}lower and {prefix}upper are {100 * question.level:g}% limits on {bounded}."
    if question.interval == "prediction" and not question.weights:
        yield from unweighted(model, [*read, *(each.name for each in question.varied)])
    if flagged := sum(int((each.codes >= 0).sum()) for each in flags):
        yield flagged_note(flagged, sum(map(len, flags)), prefix)
    if question.goal is not None:
        yield CAUTION
