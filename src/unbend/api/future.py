"""For `predict`: the rows of the next periods, and the one row that totals many."""

from collections.abc import Sequence
from numbers import Integral

import numpy as np
import polars as pl

from unbend.errors import UnbendError
from unbend.inference.total import Total
from unbend.model.horizon import SECONDS
from unbend.model.model import Model
from unbend.options import Interval
from unbend.tables.table import Table
from unbend.tables.wording import listed, quoted

_MOST_ROWS = 10_000_000


def future_rows(model: Model, ahead: int) -> pl.DataFrame:
    if isinstance(ahead, bool) or not isinstance(ahead, Integral) or ahead < 1:
        raise UnbendError(f"--ahead is {ahead!r}; give the number of periods, from 1 up.")
    if (horizon := model.horizon) is None:
        raise UnbendError(
            "--ahead needs a model that unbend fit made with --time, and with that column among its"
            " predictors. Fit it so, or give a table of the rows to predict."
        )
    if others := [n for n in model.design.columns if n not in (horizon.column, *horizon.series)]:
        raise UnbendError(
            "--ahead makes only the periods, and the model also needs"
            f" {listed([*map(quoted, others)])}. Give a table of future rows."
            f" {without(model, others)}"
        )
    series = pl.DataFrame({name: _plain(pl.Series(each)) for name, each in horizon.series.items()})
    if ahead * max(len(series), 1) > _MOST_ROWS:
        raise UnbendError(f"--ahead {ahead} would make over {_MOST_ROWS:,} rows; ask for fewer.")
    times = pl.Series(horizon.column, horizon.cadence.after(horizon.end, int(ahead)))
    if horizon.cadence.unit == "number":
        rows = _plain(times.round_sig_figs(12)).to_frame()
    elif (times % 1).abs().max():
        rows = (times * SECONDS * 1000).round().cast(pl.Int64).cast(pl.Datetime("ms")).to_frame()
    else:
        rows = times.cast(pl.Int32).cast(pl.Date).to_frame()
    return rows.join(series, how="cross", maintain_order="left_right") if horizon.series else rows


def _plain(values: pl.Series) -> pl.Series:
    whole = values.dtype == pl.Float64 and not (values.to_numpy() % 1).any()
    return values.cast(pl.Int64) if whole else values


def without(model: Model, absent: Sequence[str]) -> str:
    """The way out, where a forecast needs columns that the future does not have yet."""
    if model.horizon is None or model.horizon.column in absent:
        return ""
    made = {each.name for each in model.readings if each.origin}
    drops = " ".join(f"--drop {quoted(name)}" for name in absent)
    way = "a formula without them" if made & {*absent} else f"{drops}, or a formula without them"
    return f"If their future values are not known, fit again with {way}."


def total_row(
    model: Model, table: Table, names: Sequence[str], level: float, interval: Interval
) -> pl.DataFrame:
    with np.errstate(all="ignore"):
        found = Total.of(model, table.source, names, level, interval)
    if found.unpredicted:
        raise UnbendError(
            f"{found.unpredicted:,} of the {found.rows:,} rows have no prediction, so there is no"
            " total. Without --total, the flags say why."
        )
    lower, upper = found.bounds(model, level, interval)
    flag = "; ".join(f"{text} ({rows:,} of the rows)" for text, rows in found.flags.most_common(3))
    cells = {"prediction": found.sums[0], "lower": lower, "upper": upper, "flag": flag or None}
    return pl.DataFrame({"rows": found.rows, **cells}, schema_overrides={"flag": pl.String})
