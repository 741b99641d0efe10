"""How well a searched model predicts: the sentences that lead the verdict, and the JSON's `cv`."""

from collections.abc import Iterator

import msgspec

from unbend.engine.losses import Ratio
from unbend.findings.summary import FitSummary, HeldOutError, Scheme
from unbend.render.equation import yes_words
from unbend.render.forecast import against_naive
from unbend.render.ratios import change, compared, percent
from unbend.render.wording import rounded
from unbend.tables.wording import counted, listed, quoted


class AssessedError(msgspec.Struct, frozen=True):
    """Pooled over every held-out row, in the target's own units."""

    rmse: float
    baseline_rmse: float
    mean_rmse: float
    r_squared: float | None
    against_baseline: Ratio
    against_mean: Ratio
    coverage: float | None
    mae: float
    rows: int
    log_loss: float | None
    baseline_log_loss: float | None
    auc: float | None
    rmse_believed: float  # Without the rows that were set aside.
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
    names = _names(scheme)
    words = {
        "shuffled": "shuffled folds",
        "loo": "folds of one row",
        "copies": "folds that keep copies together",
        "group": f"folds of whole {names} groups",
        "time": f"folds, each predicted from earlier {names}",
        "units": f"folds that keep rows with the same {names} together",
    }
    halved = ", each fitted to half of its training rows" * scheme.halved
    return f"{scheme.folds:,} {words[scheme.kind]}{halved}"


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


def event(summary: FitSummary) -> str:
    assert summary.yes_no is not None
    return yes_words(summary.target, summary.yes_no)


def subject(summary: FitSummary) -> str:
    """What is predicted."""
    return f"the chance that {event(summary)}" if summary.yes_no else summary.target


def rivals(summary: FitSummary) -> tuple[str, str]:
    if summary.yes_no:
        return "plain logistic regression", "the overall rate"
    return "plain regression", "the mean alone"


def headline(summary: FitSummary) -> list[str]:
    """Paragraphs. Only one error is given in units."""
    leading, (_, mean), found = summary.leading, rivals(summary), []
    against_mean = leading.against_mean if leading else summary.against_mean
    if summary.shape.choice == "mean":
        found.append(f"These columns do not predict {summary.target}: no equation beat {mean}.")
    elif against_mean.upper >= 1:
        where = f"On {_rows(summary.overruling.scheme)}, the" if summary.overruling else "The"
        found.append(f"{where} model of {summary.target} is {compared(against_mean, mean)}.")
    if leading is None:
        rows = counted(summary.rows, "row")
        found.append(f"Fitted {subject(summary)} to {rows}; --no-assess measured no error.")
    else:
        found += [*_how_good(summary, leading), *against_naive(summary)]
    if summary.overruling and summary.cv:
        found.append(
            f"On shuffled rows the error is {change(summary.rise(summary.cv))}, which holds only"
            f" for values of {_names(summary.overruling.scheme)} like those fitted."
            f" {_advice(summary.overruling.scheme)}"
        )
    found += [_stricter(summary, each) for each in summary.worse]
    return found + [f"Only the rows where {summary.where} were used."] * bool(summary.where)


def _how_good(summary: FitSummary, cv: HeldOutError) -> Iterator[str]:
    rows, (plain, mean) = _rows(cv.scheme), rivals(summary)
    if summary.rows_set_aside:
        rows += f", without the {summary.rows_set_aside:,} set aside"
        plain += " that keeps them" if summary.rows_set_aside > 1 else " that keeps it"
    flat, against = summary.shape.choice == "mean", compared(cv.against_baseline, plain)
    if cv.log_loss is not None:
        lead = "Its log loss is" if flat else f"Predicts {subject(summary)} with a log loss of"
        yield f"{lead} {cv.log_loss:.3g} on {rows}."
        said = f"That is {against}"
        if cv.against_mean.upper < 1 and not flat:
            said += f", and {percent(cv.against_mean.ratio)} better than {mean}"
        if cv.auc is not None and not flat:
            often = f"{cv.auc:.{int(cv.auc > 0.99)}%} of the time"
            assert summary.yes_no is not None
            yes, no = map(quoted, msgspec.structs.astuple(summary.yes_no))
            said += f". A row of {yes} gets a higher chance than a row of {no} {often} (AUC)"
        yield f"{said}."
        return
    half = ""
    if cv.median_miss is not None and 0.001 <= cv.median_miss < 1:
        half = f"; half the misses are under {rounded(100 * cv.median_miss, 2)}%"
    lead = "Its typical miss is" if flat else f"Predicts {summary.target} with a typical miss of"
    yield f"{lead} {rounded(cv.rmse)} (RMSE on {rows}{half})."
    explained = ""
    if cv.r_squared is not None and not flat:
        explained = f" R² is {cv.r_squared:z.{2 + (cv.r_squared > 0.99)}f}."
    yield f"That is {against}.{explained} 95% intervals held {cv.coverage:.0%}."


def _stricter(summary: FitSummary, found: HeldOutError) -> str:
    strict, (plain, mean) = found.shown, rivals(summary)
    verdict = compared(strict.against_baseline, plain)
    if strict.against_mean.upper >= 1:
        verdict = compared(strict.against_mean, mean)
    size = change(summary.rise(found))
    return (
        f"On {_rows(found.scheme)} the error is {size}, which is {verdict}. {_advice(found.scheme)}"
    )
