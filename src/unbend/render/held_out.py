"""How well a searched model predicts: the sentences that lead the verdict, and the JSON's `cv`."""

from collections.abc import Iterator

from unbend.engine.losses import Ratio
from unbend.findings.summary import FitSummary, HeldOutError, Scheme
from unbend.inference.agreement import Figures
from unbend.inference.family_checks import Lift
from unbend.record import Record
from unbend.render.forecast import against_naive
from unbend.render.series import series_headline
from unbend.render.vocabulary import search_words
from unbend.render.wording import change, compared
from unbend.tables.wording import listed, quoted

_SCHEMES = {
    "shuffled": "shuffled folds",
    "loo": "folds of one row",
    "copies": "folds that keep copies together",
    "group": "folds of whole {} groups",
    "time": "folds, each predicted from earlier {}",
    "units": "folds that keep rows with the same {} together",
}


class AssessedError(Record):
    """Pooled over every held-out row, in the target's own units."""

    rmse: float | None
    baseline_rmse: float | None
    mean_rmse: float | None
    r_squared: float | None
    against_baseline: Ratio
    against_mean: Ratio
    coverage: float | None
    mae: float | None
    rows: int
    log_loss: float | None
    baseline_log_loss: float | None
    auc: float | None
    rate: float | None
    lift: Lift | None
    loss: float | None  # A likelihood's own, where the target is judged by that.
    baseline_loss: float | None
    mean_loss: float | None
    figures: Figures | None
    rmse_believed: float | None  # Without the rows that were set aside.
    folds: int
    scheme: str
    advice: str | None  # How to ask for these folds, if they were not asked for.


def worded_error(found: HeldOutError, asked: bool) -> AssessedError:
    shared = set(AssessedError.__struct_fields__) & set(found.__struct_fields__) - {"scheme"}
    return AssessedError(
        **{name: getattr(found, name) for name in shared},
        rmse_believed=found.shown.rmse,
        folds=found.scheme.folds,
        scheme=scheme_words(found.scheme),
        advice=None if asked else _advice(found.scheme),
    )


def scheme_words(scheme: Scheme) -> str:
    said = f"{scheme.folds:,} {_SCHEMES[scheme.kind]}".format(_names(scheme))
    return f"{said}, each fitted to half of its training rows" if scheme.halved else said


def _names(scheme: Scheme) -> str:
    return listed([*map(quoted, scheme.columns)] or [""])


def _advice(scheme: Scheme) -> str:
    if scheme.kind == "time":
        return f"To predict the future, add --time {_names(scheme)}."
    if len(scheme.columns) == 1:
        return f"To predict new groups, add --group {_names(scheme)}."
    return "If such rows are one unit and you will predict new units, give --group their name."


def _rows(scheme: Scheme) -> str:
    """Completes "on ..."."""
    if scheme.kind == "time":
        return f"rows later in {_names(scheme)}"
    return f"rows with a new {_names(scheme)}" if scheme.columns else "held-out rows"


def headline(summary: FitSummary) -> Iterator[str]:
    """Paragraphs. Only one error is given in units."""
    if summary.series and summary.forecast:
        yield from series_headline(summary, summary.series, summary.forecast)
    else:
        yield from _accuracy(summary)
    if summary.where:
        yield f"Only the rows where {summary.where} were used."


def _accuracy(summary: FitSummary) -> Iterator[str]:
    words = search_words(summary)
    leading = summary.leading
    overruling = summary.overruling
    against_mean = (leading or summary).against_mean
    mean = words.constant_rival
    if summary.shape.choice == "mean":
        yield f"These columns do not predict {summary.target}: no equation beat {mean}."
    elif against_mean.upper >= 1 and not (leading and words.ranks_clearly(leading)):
        where = f"On {_rows(overruling.scheme)}, the" if overruling else "The"
        yield f"{where} model of {summary.target} is {compared(against_mean, mean)}."
    if leading is None:
        yield words.unassessed(summary)
    else:
        rows = _rows(leading.scheme)
        plain = words.plain_rival
        if summary.rows_set_aside:
            rows += f", without the {summary.rows_set_aside:,} set aside"
            plain += " that keeps every row"
        yield from words.accuracy(summary, leading, rows, compared(leading.against_baseline, plain))
        yield from against_naive(summary)
    if overruling and summary.cv:
        yield (
            f"On shuffled rows the error is {change(summary.rise(summary.cv))}, which holds only"
            f" for values of {_names(overruling.scheme)} like those fitted."
            f" {_advice(overruling.scheme)}"
        )
    for stricter in summary.worse:
        verdict = compared(stricter.shown.against_baseline, words.plain_rival)
        if stricter.shown.against_mean.upper >= 1:
            verdict = compared(stricter.shown.against_mean, mean)
        yield (
            f"On {_rows(stricter.scheme)} the error is {change(summary.rise(stricter))}, which is"
            f" {verdict}. {_advice(stricter.scheme)}"
        )
