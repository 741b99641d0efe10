"""The rows that `predict --ahead` makes: each series at each of the next periods."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import polars as pl

from unbend.errors import UnbendError
from unbend.model.cadence import SECONDS
from unbend.model.horizon import Horizon
from unbend.model.model import Model
from unbend.options import require_whole
from unbend.passes.blocks import Floats, Labels
from unbend.tables.cells.period_codes import encode
from unbend.tables.cells.zones import is_named
from unbend.tables.extend import are_whole, as_cells
from unbend.tables.table import ColumnReading
from unbend.tables.wording import listed, quoted

_MOST_FUTURE_ROWS = 10_000_000
_HOUR = 3600


def future_rows(model: Model, ahead: int) -> pl.DataFrame:
    require_whole("--ahead", ahead, 1)
    if (horizon := model.horizon) is None:
        raise UnbendError(
            "--ahead needs a model that unbend fit made with --time, and with that column among its"
            " predictors. Fit it so, or give a table of the rows to predict."
        )
    if others := [n for n in model.design.columns if n not in (horizon.column, *horizon.series)]:
        raise UnbendError(
            "--ahead makes only the periods, and the model also needs"
            f" {listed([*map(quoted, others)])}. Give a table of future rows."
            f" {without_columns(model, others)}"
        )
    readings = {each.name: each for each in model.readings}
    series = pl.DataFrame({n: _cells(x, readings.get(n)) for n, x in horizon.series.items()})
    if ahead * max(len(series), 1) > _MOST_FUTURE_ROWS:
        raise UnbendError(
            f"--ahead {ahead} would make over {_MOST_FUTURE_ROWS:,} rows; ask for fewer."
        )
    # A model that is only a mean has no reading of its time.
    plain = ColumnReading(horizon.column, "number" if horizon.cadence.unit == "number" else "date")
    reading = readings.get(horizon.column, plain)
    rows = _times(horizon, reading, int(ahead)).to_frame(horizon.column)
    return rows.join(series, how="cross", maintain_order="left_right") if horizon.series else rows


def _times(horizon: Horizon, reading: ColumnReading, count: int) -> pl.Series:
    """As numbers if the table wrote them so, and with its zone if that is known."""
    times = horizon.cadence.after(horizon.end, count)
    if reading.code or reading.kind != "date":
        times = encode(times, reading.code) if reading.code else times
        times = pl.Series(times).round_sig_figs(12).to_numpy()
        return as_cells(times, False, are_whole(times))
    zone = "UTC" if reading.utc else reading.zone
    if is_named(zone):
        with suppress(pl.exceptions.ComputeError):  # No rules go by that name here.
            return _zoned(horizon, zone, count)
    return as_cells(times, True, are_whole(times))


def _zoned(horizon: Horizon, zone: str, count: int) -> pl.Series:
    """Once a year the clocks skip an hour, and once they repeat one."""
    cadence = horizon.cadence
    per_hour = int(_HOUR / (cadence.length * SECONDS) + 1e-9)
    spare = per_hour * (count // 24 + 1)  # For those that are skipped.
    clock = as_cells(cadence.after(horizon.end, count + spare), True, False)
    first = clock.dt.replace_time_zone(zone, ambiguous="earliest", non_existent="null")
    if per_hour:
        again = clock.dt.replace_time_zone(zone, ambiguous="latest", non_existent="null")
        return pl.concat([first, again]).drop_nulls().unique().sort().head(count)
    later = clock.dt.offset_by("1h").dt.replace_time_zone(
        zone, ambiguous="earliest", non_existent="null"
    )
    return first.fill_null(later)


def _cells(levels: Sequence[Any], reading: ColumnReading | None) -> pl.Series:
    values = pl.Series(levels)
    if values.dtype != pl.Float64:
        return values
    numbers = values.to_numpy()
    return as_cells(numbers, bool(reading and reading.kind == "date"), are_whole(numbers))


def written_cells(values: Floats | Labels, reading: ColumnReading, tidy: bool = True) -> pl.Series:
    """As a table would hold them. If `tidy`, whole numbers and whole days stay whole."""
    if isinstance(values, Labels):
        return pl.Series([*values.levels, None], dtype=pl.String).gather(values.codes)
    dated = reading.kind == "date"
    if dated:
        values = np.where(np.isinf(values), np.nan, values)
    if dated and reading.code and tidy:
        values = encode(values, reading.code)
        dated = False
    return as_cells(values, dated, tidy and are_whole(values))


def without_columns(model: Model, absent: Sequence[str]) -> str:
    """The way out, where a forecast needs columns that the future does not have yet."""
    if model.horizon is None or model.horizon.column in absent:
        return ""
    return "If their future values are not known, fit again with --drop or a formula without them."
