"""Numbers, named vectors and tables, laid out as R prints them on a screen of any width."""

import math
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from unbend.inference.anova import AnovaRow
from unbend.inference.coefficients import Coefficient
from unbend.inference.likelihood_ratio import DevianceRow
from unbend.render.document import Blocks, Preformatted, Tabular
from unbend.render.text import to_right
from unbend.terminal import width

Cell = float | None  # None is R's NA.
DIGITS = 4
_ANOVA_DIGITS = 5
_STARS = {"***": 0.001, "**": 0.01, "*": 0.05, ".": 0.1}
_LEGEND = "Signif. codes:  0 '***' 0.001 '**' 0.01 '*' 0.05 '.' 0.1 ' ' 1"


def _special(value: Cell) -> str:
    """How R spells what is no finite number; empty for one that is."""
    return {"None": "NA", "nan": "NaN", "inf": "Inf", "-inf": "-Inf"}.get(str(value), "")


def _finite(values: Iterable[Cell]) -> list[float]:
    return [value + 0.0 for value in values if value is not None and math.isfinite(value)]


def _shape(value: float, digits: int) -> tuple[int, int]:
    """The power of ten of `value` rounded to `digits`, and how many of those digits it needs."""
    mantissa, exponent = f"{abs(value):.{digits - 1}e}".split("e")
    return int(exponent), max(len(mantissa.replace(".", "").rstrip("0")), 1)


def decimals_needed(values: Iterable[float], digits: int) -> int:
    shapes = (_shape(value, digits) for value in values)
    return max([0, *(needed - exponent - 1 for exponent, needed in shapes)])


def format_together(values: Sequence[Cell], digits: int) -> list[str]:
    """One width and one notation, with at least `digits` significant digits for every value."""
    numbers = _finite(values)
    most_needed = max((_shape(value, digits)[1] for value in numbers), default=1)
    style = min(
        (f"z.{decimals_needed(numbers, digits)}f", f"z.{most_needed - 1}e"),
        key=lambda style: max((len(format(value, style)) for value in numbers), default=0),
    )
    cells = [_special(value) or format(value, style) for value in values]
    size = max(map(len, cells), default=0)
    return [cell.rjust(size) for cell in cells]


def format_alone(value: Cell, digits: int = 7) -> str:
    return format_together([value], digits)[0]


def format_general(value: Cell) -> str:
    """C's %.4g, padded as R's formatC pads it."""
    return ("NaN" if value is None else _special(value) or f"{value:.4g}").rjust(5)


def _round_all(values: Iterable[Cell], decimals: int) -> list[Cell]:
    return [None if value is None else round(value, decimals) for value in values]


def zap_small(values: Sequence[Cell], digits: int) -> list[Cell]:
    """Rounded so that the largest value keeps about `digits` digits."""
    largest = max(map(abs, _finite(values)), default=0)
    decimals = max(0, digits - math.log10(largest)) if largest else digits
    return _round_all(values, math.floor(decimals + 0.5))


def format_p_values(values: Sequence[Cell], digits: int) -> list[str]:
    """Those from 0.0001 up share one format and smaller ones another; the tiniest get a bound."""
    least = sys.float_info.epsilon
    texts: dict[Cell, str] = {}
    for low, high in (least, 1e-4), (1e-4, math.inf):
        alike = [p for p in _finite(values) if low <= p < high]
        texts.update(zip(alike, format_together(alike, digits), strict=True))
    places = max(1, digits - 2)
    room = max(map(len, texts.values()), default=0)
    if texts and places + 6 > room:
        places = max(1, room - 7)
    gap = "" if places == 1 and room <= 6 else " "
    bound = f"<{gap}{format_alone(least, places)}"
    return [_special(p) or texts.get(p, bound) for p in values]


def named_vector(names: Sequence[str], values: Sequence[Cell], gap: int) -> list[str]:
    cells = format_together(values, DIGITS)
    size = max(map(width, [*names, *cells]))
    return ["".join(to_right(text, size) + " " * gap for text in row) for row in (names, cells)]


def plain_table(
    title: str, names: Sequence[str], columns: Mapping[str, Sequence[Cell]], digits: int
) -> Tabular:
    cells = {heading: format_together(values, digits) for heading, values in columns.items()}
    return Tabular(title, {"": names, **cells}, as_r=True)


def coefficient_table(rows: Sequence[Coefficient], test: str, with_df: bool = False) -> Blocks:
    headings = "Estimate", "Std. Error", *["df"] * with_df, f"{test} value", f"Pr(>|{test}|)"
    cells = coefficient_cells(rows, DIGITS, with_df)
    return _starred(rows, dict(zip(headings, cells, strict=True)))


def coefficient_cells(
    rows: Sequence[Coefficient], digits: int, with_df: bool = False
) -> list[list[str]]:
    """R's NA marks an aliased term, and NaN what cannot be worked out for one that is not."""

    def column(name: str) -> list[Cell]:
        values = ((getattr(row, name), row.estimate) for row in rows)
        return [math.nan if v is None and estimate is not None else v for v, estimate in values]

    paired = column("estimate") + column("std_error") + column("df") * with_df
    least = min((abs(value) for value in _finite(paired) if value), default=1)
    decimals = max(1, digits - 1 - math.floor(math.log10(least)))
    cells = format_together(_round_all(paired, decimals), digits)
    # No value is shown as 0 unless it is.
    lost = [k for k, value in enumerate(paired) if any(_finite([value])) and not float(cells[k])]
    for k, cell in zip(lost, format_together([paired[k] for k in lost], digits - 1), strict=True):
        cells[k] = cell
    return [
        *(cells[k * len(rows) : (k + 1) * len(rows)] for k in range(2 + with_df)),
        format_together(_round_all(column("statistic"), digits - 1), digits),
        format_p_values(column("p_value"), digits - 1),
    ]


def anova_table(rows: Sequence[AnovaRow], sequential: bool) -> Blocks:
    """As `anova` prints it, which skips aliased terms; or as car's `Anova` does."""
    rows = [row for row in rows if row.df or not sequential]
    values = {
        "Df": zap_small([row.df for row in rows], _ANOVA_DIGITS),
        "Sum Sq": zap_small([row.sum_sq for row in rows], _ANOVA_DIGITS),
        "Mean Sq": zap_small([row.mean_sq for row in rows], _ANOVA_DIGITS),
        "F value": _round_all([row.statistic for row in rows], 4),
    }
    headings = values if sequential else ("Sum Sq", "Df", "F value")
    columns = {heading: format_together(values[heading], _ANOVA_DIGITS) for heading in headings}
    columns["Pr(>F)"] = format_p_values([row.p_value for row in rows], _ANOVA_DIGITS - 1)
    blanked = {key: [cell.replace("NA", "") for cell in cells] for key, cells in columns.items()}
    return _starred(rows, blanked)


def wald_anova_table(rows: Sequence[AnovaRow]) -> Blocks:
    """As lmerTest's `anova` prints it."""
    rows = [row for row in rows if row.df]
    names = {"Sum Sq": "sum_sq", "Mean Sq": "mean_sq", "NumDF": "df", "DenDF": "df_residual"}
    values = {
        heading: zap_small([getattr(row, name) for row in rows], _ANOVA_DIGITS)
        for heading, name in names.items()
    }
    values["F value"] = _round_all([row.statistic for row in rows], 4)
    columns = {heading: format_together(cells, _ANOVA_DIGITS) for heading, cells in values.items()}
    columns["Pr(>F)"] = format_p_values([row.p_value for row in rows], _ANOVA_DIGITS - 1)
    return _starred(rows, columns)


class NamedTest(NamedTuple):
    term: str
    df: int
    df_residual: Cell
    statistic: Cell
    p_value: Cell


def test_table(rows: Sequence[NamedTest]) -> Blocks:
    """As `ivreg` prints its diagnostic tests."""
    columns = {
        "df1": format_together([row.df for row in rows], DIGITS),
        "df2": format_together([row.df_residual for row in rows], DIGITS),
        "statistic": format_together(_round_all([row.statistic for row in rows], 3), DIGITS),
        "p-value": format_p_values([row.p_value for row in rows], DIGITS - 1),
    }
    return _starred(rows, columns)


def deviance_table(rows: Sequence[DevianceRow], sequential: bool) -> Blocks:
    """As `anova` prints it with test = "Chisq"; or as car's `Anova` does."""
    values: dict[str, list[Cell]] = {
        "Df": [row.df if row.term != "NULL" or not sequential else None for row in rows],
        "Deviance": [row.deviance for row in rows],
        "Resid. Df": [row.residual_df for row in rows],
        "Resid. Dev": [row.residual_deviance for row in rows],
    }
    if not sequential:
        values = {"LR Chisq": [row.statistic for row in rows], "Df": values["Df"]}
    columns = {
        heading: format_together(zap_small(cells, _ANOVA_DIGITS), _ANOVA_DIGITS)
        for heading, cells in values.items()
    }
    p_values = format_p_values([row.p_value for row in rows], _ANOVA_DIGITS - 1)
    columns["Pr(>Chi)" if sequential else "Pr(>Chisq)"] = p_values
    blanked = {key: [cell.replace("NA", "") for cell in cells] for key, cells in columns.items()}
    return _starred(rows, blanked)


def _starred(
    rows: Sequence[Coefficient | AnovaRow | DevianceRow | NamedTest], columns: dict[str, list[str]]
) -> Blocks:
    columns = {"": [row.term for row in rows]} | columns
    p_values = [1 if row.p_value is None else row.p_value for row in rows]
    if not any(p < 0.1 for p in p_values):
        return [Tabular("", columns, as_r=True)]
    columns[" "] = [next((s for s, limit in _STARS.items() if p <= limit), "") for p in p_values]
    return [Tabular("", columns, wordy=[" "], as_r=True), Preformatted(["---", _LEGEND])]
