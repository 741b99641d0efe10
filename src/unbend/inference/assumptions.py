"""Tests of the residuals: curvature, unequal variance, normality and autocorrelation.

A finding is flagged only if it is both significant and large enough to matter, since with enough
rows every test rejects. A check that has too few rows gives None.
"""

import numpy as np
from scipy.special import chdtrc, ndtr, stdtr

from unbend.inference.finding import SIGNIFICANT, Finding, p_in_words
from unbend.inference.residual_sample import ResidualSample, orthonormal
from unbend.inference.shapiro import LEAST_VALUES, MOST_VALUES, shapiro_wilk
from unbend.terms.design import Basis, Numeric

_FITTED = "the fitted value"
_LEAST_GAIN = 0.01  # The share of the residuals' squares that a bend must explain.
_LEAST_SPREAD_RATIO = 1.2
_MOST_W = 0.99
_LEAST_CORRELATION = 0.1


def curvature(sample: ResidualSample) -> Finding | None:
    """The t test of each numeric term's square, and Tukey's of the fitted value's."""
    design, rows, basis = sample.equation.design, sample.rows, sample.basis
    df = len(rows) - basis.shape[1] - 1
    curved = {c for v in design.used.values() if isinstance(v, Basis) for c in v.columns}
    straight = {
        column: variable
        for column, (variable, _) in sample.main_effects.items()
        if isinstance(variable, Numeric) and curved.isdisjoint(variable.columns)
    }
    values = np.vstack([sample.matrix.T[list(straight)], rows.fitted])
    varies = np.ptp(values, axis=1) > 1e-9 * np.abs(values).max(axis=1)
    values -= values.mean(axis=1, keepdims=True) * design.intercept
    values /= np.abs(values).max(axis=1, keepdims=True)
    squares = np.nan_to_num(values**2 * np.sqrt(rows.weights))
    new = squares - (squares @ basis) @ basis.T
    residual = rows.pearson - basis @ (rows.pearson @ basis)
    sizes = np.linalg.norm(new, axis=1)
    testable = varies & (sizes > 1e-4 * np.linalg.norm(squares, axis=1))
    if df < 1 or not testable.any():
        return None
    links = np.where(testable, new @ residual / (sizes * np.linalg.norm(residual)), 0)
    best = int(np.argmax(np.abs(links).round(9)))  # With one term, it ties with the fitted value.
    gain, tests = np.minimum(links[best] ** 2, 1), len(np.unique(np.abs(links[testable]).round(9)))
    t = float(links[best] * np.sqrt(df / (1 - gain)))
    p = min(float(2 * tests * stdtr(df, -abs(t))), 1.0)
    bent = [*straight.values(), None][best]
    label = _FITTED if bent is None else bent.label
    figures = p_in_words(p) + (f" over {tests} tests" if tests > 1 else "")
    figures += sample.scope(len(rows))
    if not (p < SIGNIFICANT and gain >= _LEAST_GAIN):
        verdict = "No clear bend" if p >= SIGNIFICANT else "No bend that matters"
        sentence = f"{verdict} in the residuals ({figures})."
        return Finding("curvature", False, sentence, "", t, p)
    sentence = (
        f"The residuals bend with {label}: its square would take away {gain:.0%} of the squared "
        f"error ({figures})."
    )
    if not sample.setting.written:
        shape = "" if curved else "--shape flexible, or "
        advice = f"Try {shape}a formula with a curve or an interaction of your own."
    elif bent is None:
        advice = "Try a transformed response or an interaction, or let `unbend fit` look."
    elif label.strip("`") in bent.columns:
        advice = f"Add I({label}^2), or let `unbend fit` choose a transform."
    else:
        advice = "Try another transform or a spline, ns(), or let `unbend fit` choose."
    return Finding("curvature", True, sentence, advice, t, p)


def variance(sample: ResidualSample) -> Finding | None:
    """Koenker's studentized Breusch-Pagan test, against the model's columns."""
    rows, equation, basis = sample.rows, sample.equation, sample.basis
    if equation.weighted or not equation.design.intercept:
        basis = orthonormal(sample.controls, np.ones(len(rows)), intercept=True)
    squares = (rows.pearson / np.abs(rows.pearson).max()) ** 2
    centred, df = squares - squares.mean(), basis.shape[1] - 1
    if df < 1 or len(rows) < df + 3 or centred @ centred < 1e-20:
        return None
    statistic = float(len(rows) * ((centred @ basis) ** 2).sum() / (centred @ centred))
    p = float(chdtrc(df, statistic))
    figures = f"Breusch-Pagan {p_in_words(p)}{sample.scope(len(rows))}"
    drivers = np.vstack([rows.fitted, sample.matrix.T[list(sample.main_effects)]])
    drivers -= drivers.mean(axis=1, keepdims=True)
    links = np.nan_to_num(np.abs(drivers @ centred) / np.linalg.norm(drivers, axis=1))
    best = 0 if links[0] >= 0.8 * links.max() else int(links.argmax())
    high = drivers[best] > 0
    ratio = np.sqrt((squares @ high) / high.sum() / ((squares @ ~high) / (~high).sum()))
    wider = float(max(ratio, 1 / ratio))
    matters = wider >= _LEAST_SPREAD_RATIO or (statistic - df) / len(rows) >= _LEAST_GAIN
    if not (p < SIGNIFICANT and matters):
        verdict = "shows no clear change" if p >= SIGNIFICANT else "changes too little to matter"
        sentence = f"The residuals' spread {verdict} ({figures})."
        return Finding("variance", False, sentence, "", statistic, p)
    where = f"{_FITTED} is {'high' if ratio > 1 else 'low'}"
    if best:
        variable, level = list(sample.main_effects.values())[best - 1]
        above, below = ("high", "low") if level is None else (level, f"not {level}")
        where = f"{variable.label} is {above if ratio > 1 else below}"
    sentence = f"The residuals spread {wider:.1f} times as widely where {where} ({figures})."
    if wider < _LEAST_SPREAD_RATIO:
        sentence = f"The residuals' spread changes with the predictors ({figures})."
    if not sample.setting.written:
        advice = "Judge each prediction by its own interval, not by the overall RMSE."
    elif sample.setting.shrunk:
        advice = "Transform the response, or give --weights."
    elif sample.setting.robust:
        advice = "The robust errors allow for that; prediction intervals don't, so try a transform."
    else:
        advice = "Use robust errors (--se hc3), or transform the response."
    return Finding("variance", True, sentence, advice, statistic, p)


def normality(sample: ResidualSample) -> Finding | None:
    residuals = sample.rows.pearson[:: -(-len(sample.rows) // MOST_VALUES)]
    if len(residuals) < LEAST_VALUES or not np.ptp(residuals):
        return None
    z = (residuals - residuals.mean()) / residuals.std()
    w, p = shapiro_wilk(z)
    figures = f"Shapiro-Wilk W = {w:.3f}, {p_in_words(p)}{sample.scope(len(z))}"
    if not (p < SIGNIFICANT and w < _MOST_W):
        verdict = "could be normal" if p >= SIGNIFICANT else "are close to normal"
        return Finding("normality", False, f"The residuals {verdict} ({figures}).", "", w, p)
    skew, excess = float((z * z * z).mean()), float(((z * z) ** 2).mean() - 3)
    if 4 * skew**2 > abs(excess) or abs(skew) > 1:
        shape = f"are skewed to the {'right' if skew > 0 else 'left'}, by {abs(skew):.1f}"
    else:
        shape = f"have {'heavier' if excess > 0 else 'lighter'} tails than a normal curve"
    advice = (
        "Prediction intervals assume normal errors: transform the response, or use `unbend fit`."
    )
    if not sample.setting.written:
        advice = "The intervals don't assume normal errors; check the largest ones for mistakes."
    return Finding("normality", True, f"The residuals {shape} ({figures}).", advice, w, p)


def autocorrelation(sample: ResidualSample) -> Finding | None:
    """Durbin-Watson in the table's order; two-sided, normal with d's exact mean and variance."""
    survey, basis = sample.survey, sample.basis
    n, d = survey.rows, survey.steps / survey.rss
    mean, spread, df = 2.0, 4 / n, n - basis.shape[1]
    if df < 3:
        return None
    if not sample.sampled:
        steps = np.diff(basis, axis=0)
        inner, bends = steps.T @ steps, np.diff(steps, axis=0, prepend=0, append=0)
        mean = (2 * (n - 1) - inner.trace()) / df
        square = 2 * (3 * n - 4) - 2 * (bends**2).sum() + (inner**2).sum()
        spread = 2 * (square - df * mean**2) / (df * (df + 2))
    p = float(2 * ndtr(-abs(d - mean) / np.sqrt(spread)))
    figures = f"Durbin-Watson {d:.2f}, {p_in_words(p)}"
    if not (p < SIGNIFICANT and abs(d - mean) / 2 >= _LEAST_CORRELATION):
        verdict = "No clear link" if p >= SIGNIFICANT else "No link that matters"
        sentence = f"{verdict} between the residuals of neighbouring rows ({figures})."
        return Finding("autocorrelation", False, sentence, "", d, p)
    link = "similar" if d < mean else "opposite"
    sentence = f"Neighbouring rows have {link} residuals ({figures})."
    advice = (
        "If the rows are sorted by time or group, model that too, or give --cluster."
        if sample.setting.written and not sample.setting.shrunk
        else "If rows are in order of time or group, trust only the error with --time or --group."
    )
    return Finding("autocorrelation", True, sentence, advice, d, p)
