"""The text of `unbend compare`."""

import math
from collections.abc import Sequence

from unbend.inference.analysis import Analysis
from unbend.inference.comparison import Standing
from unbend.inference.finding import rounded
from unbend.inference.held_out import CrossValidation
from unbend.render.r_numbers import format_together, matrix
from unbend.render.terminal import wrap


def comparison_text(
    models: Sequence[Analysis],
    scores: Sequence[CrossValidation],
    standings: Sequence[Standing],
    verdict: str,
) -> str:
    first, numbers = models[0], [str(k + 1) for k in range(len(models))]
    columns = [
        ("Held-out RMSE", format_together([score.rmse for score in scores], 6)),
        ("Against the best", _left([gap(standing) for standing in standings])),
    ]
    fits = [("Coefficients", [f"{model.fit.rank:g}" for model in models])]
    alike = all(model.fit.equation.response == first.fit.equation.response for model in models)
    if alike:
        names = {"MSE": "mse", "R-squared": "r_squared", "Adjusted": "adj_r_squared"}
        for heading, name in (names | {"AIC": "aic", "BIC": "bic"}).items():
            values = [getattr(model.measures, name) for model in models]
            fits.append((heading, format_together(values, 7 if heading in names else 5)))
    rows = f"All use the same {first.rows:,} rows"
    if first.rows_left_out:
        rows += f" ({first.rows_left_out:,} left out, as incomplete for some formula)"
    lines = [*wrap(verdict), ""]
    for number, model in zip(numbers, models, strict=True):
        lines += wrap(model.formula, f"{number}  ")
    lines += ["", *matrix(numbers, columns), "", *matrix(numbers, fits), ""]
    lines += wrap(
        f"{rows}. Held-out errors ({scores[0].scheme}) are in the target's own units, and the "
        "limits are 95% intervals from paired differences."
    )
    if not alike:
        lines += wrap(
            "R-squared, AIC and BIC are not shown: these responses are on different scales, so "
            "those figures would say nothing about which model is better."
        )
    return "\n".join(line.rstrip() for line in lines)


def _left(cells: list[str]) -> list[str]:
    size = max(len("Against the best"), *map(len, cells))
    return [cell.ljust(size) for cell in cells]


def gap(standing: Standing) -> str:
    if standing.ratio is None or standing.lower is None or standing.upper is None:
        return "no finite prediction for some row"
    if standing.outcome == "best":
        return "best"
    if standing.ratio == math.inf:
        return "worse: the best is exact"
    if standing.ratio == 1:
        return "tie: the same"
    change, lower, upper = map(_percent, (standing.ratio, standing.lower, standing.upper))
    return f"{standing.outcome}: {change} ({lower} to {upper})"


def _percent(ratio: float) -> str:
    return f"{'+' * (ratio > 1)}{rounded(100 * (ratio - 1), 2 if ratio < 2 else 3)}%"
