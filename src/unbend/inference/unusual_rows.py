"""Outliers and influential rows, named by their place in the file."""

from collections.abc import Callable

import numpy as np
from scipy.special import stdtr

from unbend.inference.equation import FittedRows
from unbend.inference.finding import SIGNIFICANT, Finding, listed, p_in_words, rounded
from unbend.inference.survey import MOST_EXTREMES, ResidualSurvey
from unbend.passes.blocks import Floats

Locate = Callable[[int], str]
_MOST_COOKS = 0.5


def outliers(survey: ResidualSurvey, sigma: float, df: float, locate: Locate) -> Finding | None:
    """Studentized residuals, with Bonferroni's allowance for looking at every row."""
    rows = survey.extremes
    if df < 2:
        return None
    t = np.nan_to_num(rows.studentized(sigma, df), posinf=np.inf, neginf=-np.inf)
    p = np.minimum(2 * survey.rows * stdtr(df - 1, -np.abs(t)), 1)
    count, worst = min(int((p < SIGNIFICANT).sum()), MOST_EXTREMES), int(np.abs(t).argmax())
    places = _places(rows, np.abs(t), max(count, 1), locate)
    far = rounded(abs(t[worst]), 2) if abs(t[worst]) < 1e6 else "over a million"
    size = f"{far} standard deviations {'above' if t[worst] > 0 else 'below'}"
    figures = f"{size} its fitted value ({p_in_words(p[worst])} over all rows)"
    statistic, least = float(t[worst]), float(p[worst])
    if not count:
        sentence = f"No outlier: the farthest, {places[0]}, lies {figures}."
        return Finding("outliers", False, sentence, "", statistic, least)
    sentence = f"There is an outlier on {places[0]}, {figures}."
    if count > 1:
        sentence = (
            f"There are outliers on {listed(places, count == MOST_EXTREMES)}; the first lies "
            f"{figures}."
        )
    advice = "Check the values for mistakes, and keep those that are real."
    return Finding("outliers", True, sentence, advice, statistic, least, places)


def influence(
    survey: ResidualSurvey, sigma: float, rank: float, locate: Locate, shrunk: bool
) -> Finding | None:
    rows = survey.extremes
    if rank < 0.5:
        return None
    cooks, alone = np.nan_to_num(rows.cooks(sigma, rank)), np.isnan(rows.freedom)
    count, largest = int((cooks > _MOST_COOKS).sum()), float(cooks.max())
    places = _places(rows, cooks, max(count, 1), locate)
    exact = tuple(locate(int(position)) for position in np.sort(rows.positions[alone]))
    clauses = []
    if count:
        distance = f"Cook's distance {'up to ' * (count > 1)}{rounded(largest, 2)}"
        clauses.append(f"the fit leans heavily on {listed(places)} ({distance})")
    if exact:
        where = listed(exact, len(exact) >= MOST_EXTREMES)
        each = f"{'each of ' * (len(exact) > 1)}{where}"
        # Under a penalty the leverage may be an estimate, and no coefficient need rest on the row.
        if shrunk:
            clauses.append(f"the fit bends to match {each} (very high leverage)")
            clauses[-1] += ", so a mistake there would not show"
        else:
            clauses.append(f"a coefficient rests wholly on {each} (leverage 1)")
            clauses[-1] += ", so its error cannot be checked"
    if not clauses:
        sentence = (
            f"No single row sways the fit (largest Cook's distance {rounded(largest, 2)}, on "
            f"{places[0]})."
        )
        return Finding("influence", False, sentence, "", largest)
    sentence = ", and ".join(clauses)
    advice = (
        "Check those values, and see whether the conclusions hold without them."
        if count
        else "Merge rare levels, or find more rows like these."
    )
    named = (*places[:count], *exact)
    return Finding(
        "influence", True, f"{sentence[0].upper()}{sentence[1:]}.", advice, largest, None, named
    )


def _places(rows: FittedRows, sizes: Floats, count: int, locate: Locate) -> tuple[str, ...]:
    order = np.lexsort((rows.positions, -sizes))[:count]
    return tuple(locate(int(position)) for position in rows.positions[order])
