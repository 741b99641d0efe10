"""Tables of coefficients and of variance, laid out as R prints them."""

import math
from collections.abc import Sequence

from unbend.inference.anova import AnovaRow
from unbend.inference.coefficients import Coefficient
from unbend.render.r_numbers import (
    Cell,
    finite,
    format_p_values,
    format_together,
    matrix,
    round_all,
    zap_small,
)
from unbend.terminal import printable

DIGITS = 4
_ANOVA_DIGITS = 5
_STARS = (0.001, "***"), (0.01, "**"), (0.05, "*"), (0.1, ".")
_LEGEND = "Signif. codes:  0 '***' 0.001 '**' 0.01 '*' 0.05 '.' 0.1 ' ' 1"
Columns = list[tuple[str, list[str]]]


def coefficient_table(rows: Sequence[Coefficient], test: str = "t") -> list[str]:
    """R's NA marks an aliased term, and NaN what cannot be worked out for one that is not."""

    def column(name: str) -> list[Cell]:
        values = ((getattr(row, name), row.estimate) for row in rows)
        return [math.nan if v is None and estimate is not None else v for v, estimate in values]

    paired, statistics = column("estimate") + column("std_error"), column("statistic")
    least = min((abs(value) for value in finite(paired) if value), default=1)
    decimals = max(1, DIGITS - 1 - math.floor(math.log10(least)))
    cells = format_together(round_all(paired, decimals), DIGITS)
    cells = _never_falsely_zero(cells, paired, DIGITS)
    cells += format_together(round_all(statistics, DIGITS - 1), DIGITS)
    headings, count = ("Estimate", "Std. Error", f"{test} value"), len(rows)
    columns = [(text, cells[k * count : (k + 1) * count]) for k, text in enumerate(headings)]
    p_values = column("p_value")
    columns.append((f"Pr(>|{test}|)", format_p_values(p_values, DIGITS - 1)))
    return _starred([row.term for row in rows], columns, p_values)


def anova_table(rows: Sequence[AnovaRow], sequential: bool) -> list[str]:
    """As `anova` prints it, which skips aliased terms; or as car's `Anova` does."""
    rows = [row for row in rows if row.df or not sequential]
    values: dict[str, list[Cell]] = {
        "Df": [row.df for row in rows],
        "Sum Sq": [row.sum_sq for row in rows],
        "Mean Sq": [row.mean_sq for row in rows],
        "F value": [row.statistic for row in rows],
    }
    columns = []
    for heading in values if sequential else ("Sum Sq", "Df", "F value"):
        exact = values[heading]
        shown = round_all(exact, 4) if heading == "F value" else zap_small(exact, _ANOVA_DIGITS)
        columns.append((heading, format_together(shown, _ANOVA_DIGITS)))
    p_values = [row.p_value for row in rows]
    columns.append(("Pr(>F)", format_p_values(p_values, _ANOVA_DIGITS - 1)))
    blanked = [(text, [cell.replace("NA", "") for cell in cells]) for text, cells in columns]
    return _starred([row.term for row in rows], blanked, p_values)


def plain_table(names: Sequence[str], columns: dict[str, list[Cell]], digits: int) -> list[str]:
    cells = [(heading, format_together(values, digits)) for heading, values in columns.items()]
    return matrix([printable(name) for name in names], cells)


def _never_falsely_zero(cells: list[str], values: Sequence[Cell], digits: int) -> list[str]:
    lost = [k for k, value in enumerate(values) if any(finite([value])) and not float(cells[k])]
    mended = dict(zip(lost, format_together([values[k] for k in lost], digits - 1), strict=True))
    return [mended.get(k, cell) for k, cell in enumerate(cells)]


def _starred(names: Sequence[str], columns: Columns, p_values: Sequence[Cell]) -> list[str]:
    names = [printable(name) for name in names]
    if not any(p < 0.1 for p in finite(p_values)):
        return matrix(names, columns)
    stars = [next((s for limit, s in _STARS if p is not None and p <= limit), "") for p in p_values]
    padded = [star.ljust(max(map(len, stars))) for star in stars]
    return [*matrix(names, [*columns, ("", padded)]), "---", _LEGEND]
