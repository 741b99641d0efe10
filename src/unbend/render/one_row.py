"""The words for one row: its prediction, its shares, and what it was solved for."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from unbend.model.explain import mean_name
from unbend.model.model import Model
from unbend.passes.blocks import Block, Labels
from unbend.render.document import Blocks, Tabular, Text, Tiles, by_column, notes
from unbend.render.text import as_text
from unbend.render.vocabulary import is_date, model_words
from unbend.render.wording import capitalized, number_text, rounded, signed
from unbend.tables.wording import counted

_MOST_SHARES = 10
_ROUNDING = 1e-14
_REASONING = "The shares show how the model reasons, not what causes what."
Row = Mapping[str, Any]  # Of a table that `predict`, `explain` or `solve` gave.


def row_account(
    model: Model, row: Block, place: str, explained: Mapping[str, float], flag: str | None
) -> str:
    """`explained` has that row's columns of `explain`."""
    if np.isnan(explained[mean_name(model)]):
        return as_text([f"There is no prediction for {place}: {flag}."])
    table = _shares(model, {name: _cell(model, row, name) for name in row.columns}, explained)
    return as_text(
        [
            f"For {place}, the prediction of {model_words(model).outcome} is {table.rows[-1][1]}.",
            table,
            *([f"This row is flagged: {flag}."] if flag else []),
            _REASONING,
        ]
    )


def tried_row(model: Model, predicted: Row, explained: Row) -> Blocks:
    """For a page."""
    flag = predicted["flag"]
    if explained[mean_name(model)] is None:
        return [Text(f"There is no prediction for this row: {flag}.", "warning")]
    cells = {name: _figure(explained.get(name)) for name in model.design.columns}
    return [
        Tiles(_predicted(model, predicted)),
        *([Text(f"This row is flagged: {flag}.", "warning")] if flag else []),
        _shares(model, cells, explained),
        *notes(_REASONING),
    ]


def solved_row(model: Model, varied: Sequence[str], solved: Row, said: Sequence[str]) -> Blocks:
    """For a page. `said` are the notes of `solve`."""
    figures = {name: _figure(solved[name]) for name in varied}
    if "alternative" not in solved:
        figures |= _predicted(model, solved)
    else:
        if solved["lower"] is not None:
            figures[f"95% limits on {varied[0]}"] = _limits(solved)
        if solved["alternative"] is not None:
            figures["Another answer"] = _figure(solved["alternative"])
        figures["Prediction"] = _figure(solved["prediction"])
    flags: Blocks = [Text(f"{capitalized(solved['flag'])}.", "warning")] if solved["flag"] else []
    return [Tiles(figures), *flags, *notes(*said[-1:])]


def _predicted(model: Model, row: Row) -> dict[str, str]:
    words = model_words(model)
    kind = "Median level" if model.is_ordinal else "Prediction"
    name = f"{kind} of {predicted_name(model)}"
    limits = "95% interval" if words.has_intervals or model.is_ordinal else "95% limits"
    return {name: _figure(row["prediction"]), limits: _limits(row)}


def predicted_name(model: Model) -> str:
    """What `prediction` and its bounds are of. A rating's other words are of its top level."""
    return ", ".join(model.target.columns) if model.is_ordinal else model_words(model).outcome


def _limits(row: Row) -> str:
    if row["lower"] == -np.inf and row["upper"] == np.inf:
        return "none"
    return f"{_figure(row['lower'])} to {_figure(row['upper'])}"


def _figure(cell: Any) -> str:
    if isinstance(cell, float):
        return number_text(cell, digits=4) if np.isfinite(cell) else "no limit"
    return "empty" if cell is None else str(cell)


def _shares(model: Model, cells: Mapping[str, str], explained: Row) -> Tabular:
    shares = [
        (f"{column} is {cells[column]}", share)
        for column in model.design.columns
        if abs(share := explained[f"share_{column}"] or 0) > _ROUNDING * abs(explained["typical"])
    ]
    shares.sort(key=lambda share: -abs(share[1]))
    if rest := [share for _, share in shares[_MOST_SHARES:]]:
        shares[_MOST_SHARES:] = [(counted(len(rest), "other column"), sum(rest))]
    digits = _digits_to_show(explained["typical"], shares[0][1] if shares else np.inf)
    total = model_words(model).outcome if model.is_ordinal else "prediction"
    rows = [
        ("A typical row", rounded(explained["typical"], digits)),
        *((name, signed(share, 5)) for name, share in shares),
        (capitalized(total), rounded(explained[mean_name(model)], digits)),
    ]
    return Tabular("", by_column(("", "Share"), rows))


def _digits_to_show(total: float, share: float) -> int:
    """Enough of a total to see three digits of a share that is added to it."""
    more = np.floor(np.log10(abs(total))) - np.floor(np.log10(abs(share)))
    return int(np.fmin(np.fmax(3 + more, 5), 15))


def _cell(model: Model, row: Block, column: str) -> str:
    values = row.columns[column]
    if row.missing(column)[0]:
        return "empty"
    if isinstance(values, Labels):
        return values.levels[values.codes[0]]
    return number_text(values[0], is_date(model, column))
