"""The notes that go with `predict`."""

from collections.abc import Iterator

from unbend.inference.score import Misses
from unbend.model.calibrated import Calibrated
from unbend.model.model import Model
from unbend.options import Interval
from unbend.render.explanation import accuracy_note


def prediction_notes(
    model: Model,
    misses: Misses,
    names: list[str],
    interval: Interval,
    level: float,
    prefix: str,
    ahead: bool,
) -> Iterator[str]:
    """`names` are the columns that were read."""
    outcome = model.outcome
    if interval == "prediction":
        yield from unweighted(model, names)
    elif isinstance(outcome, Calibrated) and outcome.transformed:
        yield "The target was transformed, so the confidence bounds describe the median."
    if model.approximate and len(model.leverage.levels) > 1:
        yield "The bounds are approximate, because several effects were absorbed."
    elif model.approximate:
        yield "The bounds are approximate, because they follow a penalty or a search."
    if flagged := misses.flagged:
        lost = f", {misses.unpredicted:,} with no prediction" if misses.unpredicted else ""
        yield f'Flagged {flagged:,} of {misses.rows:,} rows{lost}; see the column "{prefix}flag".'
    if ahead and model.horizon and model.horizon.repeated:
        yield (
            "A period had several rows in training; each prediction is for one row, not their sum."
        )
    if misses.scored:
        covers = interval == "prediction" and not outcome.is_chance
        yield accuracy_note(misses, level if covers else None)


def unweighted(model: Model, names: list[str]) -> Iterator[str]:
    if model.weights and model.weights not in names:
        yield f'There is no column "{model.weights}", so the bounds are for rows of weight 1.'
