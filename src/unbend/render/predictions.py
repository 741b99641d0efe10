"""The words of `predict` and `score`."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl
from msgspec.structs import asdict

from unbend.inference.agreement import own_likelihood
from unbend.inference.chance_score import ChanceScores, ChanceTally
from unbend.inference.score import Drift, Misses, OwnScore
from unbend.model.calibrated import Calibrated
from unbend.model.distributed import Distributed
from unbend.model.families import Quantile
from unbend.model.model import Model
from unbend.model.training import Promise
from unbend.options import Interval
from unbend.render.chance_score import chance_remarks, chance_rows, cutoff_table
from unbend.render.document import Blocks, Tabular, bullets, by_column, headed
from unbend.render.targets import TargetWords
from unbend.render.text import as_text
from unbend.render.vocabulary import is_date, model_words
from unbend.render.wording import (
    at_most,
    capitalized,
    change,
    date_text,
    figure,
    joined,
    rounded,
    signed,
)
from unbend.tables.wording import counted, quoted

_MOST_DRIFTS = 10
_PREVIEW_COLUMNS = 4


class WordedDrift(Drift):
    sentence: str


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
    if isinstance(own_likelihood(model), Quantile):
        yield f"The bounds are limits on {model_words(model).subject}, and not on single rows."
    elif interval == "prediction":
        yield from unweighted(model, names)
    elif isinstance(model.outcome, Calibrated) and model.outcome.transformed:
        yield "The target was transformed, so the confidence bounds describe the median."
    if model.approximate:
        yield "The bounds are approximate: they follow a penalty, a search or absorbed effects."
    if misses.flagged:
        yield flagged_note(misses.flagged, misses.rows, prefix, misses.unpredicted)
    if ahead and model.horizon and model.horizon.repeated:
        yield (
            "A period had several rows in training; each prediction is for one row, not their sum."
        )
    if misses.scored:
        said = f"RMSE {misses.rmse:.7g} on {counted(misses.scored, 'row')}. {_bias_words(misses)}"
        if interval == "prediction" and model_words(model).has_intervals:
            said += f" {100 * level:g}% intervals held {misses.covered / misses.scored:.0%}."
        yield said


def missing_totals(lost: int, groups: int, prefix: str) -> str:
    return (
        f"There is no total for {lost:,} of the {groups:,} groups, where a row has no prediction;"
        f' see the column "{prefix}flag".'
    )


def flagged_note(flagged: int, rows: int, prefix: str, unpredicted: int = 0) -> str:
    lost = f", {unpredicted:,} with no prediction" if unpredicted else ""
    return f'Flagged {flagged:,} of {rows:,} rows{lost}; see the column "{prefix}flag".'


def unweighted(model: Model, names: list[str]) -> Iterator[str]:
    if model.weights and model.weights not in names and not isinstance(model.outcome, Distributed):
        yield f'There is no column "{model.weights}", so the bounds are for rows of weight 1.'


def _bias(misses: Misses) -> float:
    """Less its rounding error."""
    return misses.bias if abs(misses.bias) > 1e-9 * misses.rmse else 0


def _bias_words(misses: Misses) -> str:
    if not _bias(misses):
        return "No bias."
    side = f"{rounded(abs(misses.bias))} too {'high' if misses.bias > 0 else 'low'}"
    return f"Bias: {side} on average{'' if misses.biased else ', within noise'}."


def score_text(
    model: Model,
    misses: Misses,
    tally: ChanceTally | None,
    own: OwnScore | None,
    promise: Promise | None,
    drifts: Sequence[WordedDrift],
) -> str:
    words = model_words(model)
    sentences = [each.sentence for each in drifts]
    changes = bullets(at_most(sentences, _MOST_DRIFTS, "And {} more; --json has them all."))
    drifted = headed("Drifted since training:", changes) or ["No column has clearly drifted."]
    if own and not misses.scored:
        return as_text(
            *_without_mean(words, misses._replace(scored=own.rows), own, promise), drifted
        )
    chances = tally.scores() if tally else None
    rmse, mae, coverage = (getattr(promise, name, None) for name in ("rmse", "mae", "coverage"))
    rows = [
        ("RMSE", figure(misses.rmse), figure(rmse)),
        ("MAE", figure(misses.absolute / misses.scored), figure(mae)),
        ("Bias", signed(_bias(misses)), "0"),
    ]
    if words.has_intervals:
        promised = "95%" if coverage is None else f"{coverage:.0%}"
        rows.append(("95% intervals held", f"{misses.covered / misses.scored:.0%}", promised))
    if chances:
        rows = [*chance_rows(chances, promise), rows[0]]
    if own:
        rows.insert(0, _own_loss(words, own, promise))
    table = Tabular("", by_column(("", "here", "promised"), rows))
    return as_text(
        [f"Predictions of {words.name} for {counted(misses.scored, 'row')}:", table],
        [joined(*_remarks(misses, chances, promise), *_omissions(misses, tally, words.unscorable))],
        cutoff_table(chances) if chances else [],
        drifted,
    )


def _own_loss(words: TargetWords, own: OwnScore, promise: Promise | None) -> tuple[str, str, str]:
    return capitalized(words.error), figure(own.loss), figure(promise.loss if promise else None)


def _without_mean(
    words: TargetWords, misses: Misses, own: OwnScore, promise: Promise | None
) -> list[Blocks]:
    table = Tabular("", by_column(("", "here", "promised"), [_own_loss(words, own, promise)]))
    remarks = list(words.came_true(own.figures, "these rows"))
    if promise and promise.loss:
        remarks.append(_against_promise(promise, words.error, own.loss / promise.loss))
    return [
        [f"Predictions of {words.subject} for {counted(own.rows, 'row')}:", table],
        [joined(*remarks, *_omissions(misses, None, words.unscorable))],
    ]


def _against_promise(promise: Promise, error: str, ratio: float) -> str:
    basis = "held-out rows" if promise.held_out else "the training rows, and so flatters"
    return f"The promise comes from {basis}. Here the {error} is {change(ratio)}."


def _remarks(
    misses: Misses, chances: ChanceScores | None, promise: Promise | None
) -> Iterator[str]:
    if chances:
        yield from chance_remarks(chances, misses)
    if promise and promise.rmse:
        error = "RMSE"
        ratio = misses.rmse / promise.rmse
        if chances and promise.log_loss:
            error = "log loss"
            ratio = chances.log_loss / promise.log_loss
        yield _against_promise(promise, error, ratio)
        # A chance's interval is not for a row's target, which always lies outside it.
        if not chances and ratio > 1.5 and 0 < misses.wild <= misses.scored / 20:
            rows = counted(misses.wild, "row")
            yield f"The target is far outside its interval in {rows}: check for a typo or a code."
    if not chances:
        yield _bias_words(misses)


def _omissions(misses: Misses, tally: ChanceTally | None, unscorable: str) -> Iterator[str]:
    if tally and tally.misfits:
        rows = counted(tally.misfits, "row")
        yield f"There is no log loss or AUC, since the target is neither yes nor no in {rows}."
    if misses.flagged:
        yield f"predict flags {misses.flagged:,} of the {misses.rows:,} rows, and says why."
    if unscored := misses.rows - misses.scored:
        yield f"Left out {counted(unscored, 'row')} with {unscorable}."


def worded_drift(model: Model, drift: Drift) -> WordedDrift:
    return WordedDrift(**asdict(drift), sentence=_drift_sentence(model, drift))


def _drift_sentence(model: Model, drift: Drift) -> str:
    before = drift.before
    now = drift.now
    dated = is_date(model, drift.column)
    if drift.measure == "mean" and dated:
        return f"{drift.column} centres on {date_text(now // 1)}; it was {date_text(before // 1)}."
    if drift.measure in ("mean", "sd"):
        alike = np.log10(max(abs(now), abs(before)) / np.abs(now - before))
        digits = 3 + int(np.fmin(np.fmax(alike, 0), 12))
        verb = "averages" if drift.measure == "mean" else "has a standard deviation of"
        unit = " days" if dated else ""
        figures = f"{rounded(now, digits)}{unit}; it was {rounded(before, digits)}"
        return f"{drift.column} {verb} {figures}."
    states = {"missing": "empty", "other levels": "a rare or new level"}
    state = states.get(drift.measure, quoted(drift.level or ""))
    return f"{drift.column} is {state} in {now:.0%} of the rows; it was {before:.0%}."


def preview(head: pl.DataFrame, leading: Sequence[str], said: Sequence[str]) -> Blocks:
    """The first rows that `predict` wrote, as text; with the first few of the `leading` columns."""
    start = max(k for k, name in enumerate(head.columns) if name.endswith("prediction"))
    added = [name for name in head.columns[start:] if not name.endswith("median")]
    given = [name for name in leading if name in head.columns][:_PREVIEW_COLUMNS]
    columns = {}
    for name in dict.fromkeys([head.columns[0], *given, *added]):
        numbers = head[name].cast(pl.Float64, strict=False)
        pairs = zip(head[name].fill_null(""), numbers, strict=True)
        columns[name] = [text if x is None or len(text) < 9 else rounded(x, 6) for text, x in pairs]
    return [*said, Tabular("The first rows", columns, ["flag"])]
