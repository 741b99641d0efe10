"""The words of `explain --row` and `score`."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from unbend.inference.score import Drift, Misses
from unbend.model.model import Model
from unbend.model.training import Promise
from unbend.passes.blocks import Block, Labels
from unbend.render.equation import term_words
from unbend.render.wording import date_text, rounded, signed
from unbend.tables.wording import counted, quoted
from unbend.terminal import pad, printable, shorten, titled, width, wrap
from unbend.terms.expressions import Arithmetic, Column, Constant, InLevels, LevelValue
from unbend.terms.inverse import spelt
from unbend.terms.names import name_number

_MOST_SHARES = 10
_MOST_DRIFTS = 10


def target_name(model: Model) -> str:
    """What `prediction` estimates."""
    match model.target:
        case Column(name):
            return name
        case InLevels(name, (level,)) | LevelValue(str(name), (*_, level), (0.0, *_, 1.0)):
            return f"{name} = {level}"
        case Arithmetic((Column(name), Constant(value)), ("==",)):
            return f"{name} = {name_number(value)}"
    if model.target != model.outcome.response:
        return spelt(model.target)
    written = model.formula.partition(" ~ ")[0]
    if written.startswith("cbind("):
        return model.target.columns[0]
    return term_words(written) if model.outcome.is_chance else written


def row_account(
    model: Model, row: Block, place: str, explained: Mapping[str, float], flag: str | None
) -> str:
    """`explained` has that row's columns of `explain`."""
    prediction, name = explained["prediction"], target_name(model)
    name = f"chance of {name}" if model.outcome.is_chance else name
    if np.isnan(prediction):
        return "\n".join(wrap(f"There is no prediction for {place}: {flag}."))
    shares = {column: explained[f"share_{column}"] for column in model.design.columns}
    order = sorted(filter(shares.get, shares), key=lambda column: -abs(shares[column]))
    shown = order[: _MOST_SHARES - (len(order) > _MOST_SHARES)]
    rows = [("A typical row", explained["typical"])]
    rows += [(f"{column} is {_cell(model, row, column)}", shares[column]) for column in shown]
    if rest := order[len(shown) :]:
        rows.append((f"{len(rest):,} other columns", sum(map(shares.__getitem__, rest))))
    rows.append(("Prediction", prediction))
    largest = max(abs(value) for _, value in rows) or 1
    decimals = max(3 - int(np.floor(np.log10(largest))), 0)
    style = f",.{decimals}f" if 1e-4 < largest < 1e15 else ".3e"
    signs = ["", *"+" * (len(rows) - 2), ""]
    figures = [
        format(value, f"{sign}z{style}") for sign, (_, value) in zip(signs, rows, strict=True)
    ]
    labels = [shorten(printable(label), 56) for label, _ in rows]
    left, right = max(map(width, labels)), max(map(len, figures))
    return "\n".join(
        [
            *wrap(f"For {place}, the predicted {name} is {figures[-1]}."),
            *(f"  {pad(a, left)}  {b:>{right}}" for a, b in zip(labels, figures, strict=True)),
            *(wrap(f"This row is flagged: {flag}.") if flag else []),
            "The shares show how the model reasons, not what causes what.",
        ]
    )


def _cell(model: Model, row: Block, column: str) -> str:
    values = row.columns[column]
    if row.missing(column)[0]:
        return "empty"
    if isinstance(values, Labels):
        return values.levels[values.codes[0]]
    return (
        date_text(values[0]) if _is_date(model, column) else name_number(float(f"{values[0]:.7g}"))
    )


def _is_date(model: Model, column: str) -> bool:
    return any(reading.name == column and reading.kind == "date" for reading in model.readings)


def accuracy_note(misses: Misses, level: float | None) -> str:
    """`level` is that of the prediction intervals, if there were any."""
    note = f"RMSE {misses.rmse:.7g} on {counted(misses.scored, 'row')}. {_bias(misses)}"
    if level is None:
        return note
    return f"{note} {100 * level:g}% intervals held {misses.covered / misses.scored:.0%}."


def _bias(misses: Misses) -> str:
    if abs(misses.bias) <= 1e-9 * misses.rmse:
        return "No bias."
    side = f"{rounded(abs(misses.bias))} too {'high' if misses.bias > 0 else 'low'}"
    return f"Bias: {side} on average{'' if misses.biased else ', within noise'}."


def score_text(
    model: Model, misses: Misses, promise: Promise | None, drifts: Sequence[Drift]
) -> str:
    rows = [
        ("RMSE", rounded(misses.rmse, 4), rounded(promise.rmse, 4) if promise else ""),
        (
            "MAE",
            rounded(misses.absolute / misses.scored, 4),
            rounded(promise.mae, 4) if promise and promise.mae is not None else "",
        ),
        ("Bias", signed(misses.bias * (abs(misses.bias) > 1e-9 * misses.rmse)), "0"),
    ]
    if not model.outcome.is_chance:
        held = promise.coverage if promise and promise.coverage is not None else 0.95
        rows.append(("95% intervals held", f"{misses.covered / misses.scored:.0%}", f"{held:.0%}"))
    table = [f"  {a:<18}{b:>14}{c:>14}".rstrip() for a, b, c in [("", "here", "promised"), *rows]]
    changes = [
        line
        for each in drifts[:_MOST_DRIFTS]
        for line in wrap(drift_sentence(model, each), "  ", 4)
    ]
    if len(drifts) > _MOST_DRIFTS:
        changes.append(f"  And {len(drifts) - _MOST_DRIFTS:,} more; --json has them all.")
    sections = [
        [
            *wrap(f"Predictions of {target_name(model)} for {counted(misses.scored, 'row')}:"),
            *table,
        ],
        wrap(" ".join(_remarks(misses, promise))),
        titled("Drifted since training:", changes) or ["No column has clearly drifted."],
    ]
    return "\n\n".join("\n".join(lines) for lines in sections)


def _remarks(misses: Misses, promise: Promise | None) -> Iterator[str]:
    if promise and promise.rmse:
        gap = misses.rmse / promise.rmse - 1
        compared = f"{abs(gap):.0%} {'above' if gap > 0 else 'below'}" if abs(gap) >= 0.005 else ""
        basis = "held-out rows" if promise.held_out else "the training rows, and so flatters"
        compared = f"{rounded(gap + 1, 2)} times" if gap > 2 else compared
        yield f"The RMSE is {compared or 'the same as'} the promise, which comes from {basis}."
        if gap > 0.5 and 0 < misses.wild <= misses.scored / 20:
            rows = counted(misses.wild, "row")
            yield f"The target is far outside its interval in {rows}: check for a typo or a code."
    yield _bias(misses)
    if misses.flagged:
        yield f"predict flags {misses.flagged:,} of the {misses.rows:,} rows, and says why."
    if unscored := misses.rows - misses.scored:
        yield f"Left out {counted(unscored, 'row')} with no target or no prediction."


def drift_sentence(model: Model, drift: Drift) -> str:
    before, now, dated = drift.before, drift.now, _is_date(model, drift.column)
    if drift.measure == "mean" and dated:
        return f"{drift.column} centres on {date_text(now // 1)}; it was {date_text(before // 1)}."
    if drift.measure in ("mean", "sd"):
        digits = 3 + max(int(np.log10(max(abs(now), abs(before)) / abs(now - before))), 0)
        verb = "averages" if drift.measure == "mean" else "has a standard deviation of"
        figure = rounded(now, digits) + " days" * dated
        return f"{drift.column} {verb} {figure}; it was {rounded(before, digits)}."
    state = {"missing": "empty", "other levels": "a rare or new level"}.get(drift.measure)
    state = state or quoted(drift.level or "")
    return f"{drift.column} is {state} in {now:.0%} of the rows; it was {before:.0%}."
