"""Tests of the residuals: curvature, unequal variance, normality and autocorrelation.

A finding is flagged only if it is both significant and large enough to matter, since with enough
rows every test rejects. A check that has too few rows gives None.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import chdtrc, ndtr, stdtr

from unbend.inference.equation import Equation, Rows
from unbend.inference.finding import SIGNIFICANT, Finding, p_in_words
from unbend.inference.shapiro import LEAST_VALUES, MOST_VALUES, shapiro_wilk
from unbend.inference.survey import Survey
from unbend.passes.blocks import Floats, Ints
from unbend.passes.moments import Moments
from unbend.solvers.least_squares import independent_columns
from unbend.terms.design import Numeric

_FITTED = "the fitted value"
_MOST_COLUMNS = 300
_LEAST_GAIN = 0.01  # The share of the residuals' squares that a bend must explain.
_LEAST_SPREAD_RATIO = 1.2
_MOST_W = 0.99
_LEAST_CORRELATION = 0.1


@dataclass(frozen=True)
class Evidence:
    """The rows on which the tests are run: all of them, or a sample."""

    equation: Equation
    survey: Survey
    rows: Rows
    matrix: Floats
    written: bool  # The user wrote the model, and can change it.
    shrunk: bool

    @cached_property
    def columns(self) -> Ints:
        """Those that the tests allow for: all, or the strongest if the rows cannot bear all."""
        strength = np.abs(self.equation.slopes) * self.matrix.std(axis=0)
        used = np.union1d(self.equation.kept, np.flatnonzero(strength))
        most = len(self.rows) // 2 if self.shrunk or self.sampled else len(self.rows)
        return np.sort(used[np.argsort(-strength[used])[: min(most, _MOST_COLUMNS)]])

    @cached_property
    def controls(self) -> Floats:
        chosen = self.matrix.T.take(self.columns, axis=0)
        partial = len(self.columns) < np.count_nonzero(self.equation.slopes)
        return (np.vstack([chosen, self.rows.fitted]) if partial else chosen).T

    @cached_property
    def basis(self) -> Floats:
        return _orthonormal(self.controls, self.rows.weights, self.equation.design.intercept)

    @property
    def sampled(self) -> bool:
        return len(self.rows) < self.survey.rows

    def scope(self, count: int) -> str:
        return f", in a sample of {count:,} rows" if count < self.survey.rows else ""


def _orthonormal(x: Floats, weights: Floats, intercept: bool) -> Floats:
    moments = Moments.of(x.copy(order="F"), weights)
    kept, root = independent_columns(moments, intercept, np.arange(x.shape[1]))
    basis = root.T @ (x - moments.mean * intercept).T[kept]
    if intercept:
        basis = np.vstack([np.full(len(x), moments.weight**-0.5), basis])
    return (basis * np.sqrt(weights)).T


def curvature(evidence: Evidence) -> Finding | None:
    """The t test of each numeric term's square, and Tukey's of the fitted value's."""
    design, rows, basis = evidence.equation.design, evidence.rows, evidence.basis
    df, allowed = len(rows) - basis.shape[1] - 1, set(evidence.columns.tolist())
    straight = {
        span.start: variable
        for term, span in zip(design.terms, design.spans, strict=True)
        if len(term.variables) == 1
        and isinstance(variable := design.variables[term.variables[0]], Numeric)
        and span.start in allowed
    }
    values = np.vstack([evidence.matrix.T[list(straight)], rows.fitted])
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
    gain, tests = min(links[best] ** 2, 1), len(np.unique(np.abs(links[testable]).round(9)))
    t = float(links[best] * np.sqrt(df / (1 - gain)))
    p = min(float(2 * tests * stdtr(df, -abs(t))), 1.0)
    variable = [*straight.values(), None][best]
    label = _FITTED if variable is None else variable.label
    figures = p_in_words(p) + (f" over {tests} tests" if tests > 1 else "")
    figures += evidence.scope(len(rows))
    if not (p < SIGNIFICANT and gain >= _LEAST_GAIN):
        verdict = "No clear bend" if p >= SIGNIFICANT else "No bend that matters"
        sentence = f"{verdict} in the residuals ({figures})."
        return Finding("curvature", False, sentence, "", t, p)
    sentence = (
        f"The residuals bend with {label}: its square would take away {gain:.0%} of the squared "
        f"error ({figures})."
    )
    if not evidence.written:
        advice = "Try --shape flexible, or write a curve for it in a formula."
    elif variable is None:
        advice = "Try a transformed response or an interaction, or let `unbend fit` look."
    elif label.strip("`") in variable.columns:
        advice = f"Add I({label}^2), or let `unbend fit` choose a transform."
    else:
        advice = "Try another transform or a spline, ns(), or let `unbend fit` choose."
    return Finding("curvature", True, sentence, advice, t, p)


def variance(evidence: Evidence) -> Finding | None:
    """Koenker's studentized Breusch-Pagan test, against the model's columns."""
    rows, equation, basis = evidence.rows, evidence.equation, evidence.basis
    if equation.weights is not None or not equation.design.intercept:
        basis = _orthonormal(evidence.controls, np.ones(len(rows)), intercept=True)
    squares = (rows.pearson / np.abs(rows.pearson).max()) ** 2
    centred, df = squares - squares.mean(), basis.shape[1] - 1
    if df < 1 or len(rows) < df + 3 or centred @ centred < 1e-20:
        return None
    statistic = float(len(rows) * ((centred @ basis) ** 2).sum() / (centred @ centred))
    p = float(chdtrc(df, statistic))
    figures = f"Breusch-Pagan {p_in_words(p)}{evidence.scope(len(rows))}"
    drivers = np.vstack([rows.fitted, evidence.matrix.T[evidence.columns]])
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
    label = equation.design.names[evidence.columns[best - 1]] if best else _FITTED
    sentence = (
        f"The residuals spread {wider:.1f} times as widely where {label} is "
        f"{'high' if ratio > 1 else 'low'} ({figures})."
    )
    if not evidence.written:
        advice = "Judge each prediction by its own interval, not by the overall RMSE."
    elif evidence.shrunk:
        advice = "Transform the response, or give --weights."
    else:
        advice = "Use robust errors (--se hc3), or transform the response."
    return Finding("variance", True, sentence, advice, statistic, p)


def normality(evidence: Evidence) -> Finding | None:
    residuals = evidence.rows.pearson[:: -(-len(evidence.rows) // MOST_VALUES)]
    if len(residuals) < LEAST_VALUES or not np.ptp(residuals):
        return None
    z = (residuals - residuals.mean()) / residuals.std()
    w, p = shapiro_wilk(z)
    figures = f"Shapiro-Wilk W = {w:.3f}, {p_in_words(p)}{evidence.scope(len(z))}"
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
    if not evidence.written:
        advice = "The intervals don't assume normal errors; check the largest ones for mistakes."
    return Finding("normality", True, f"The residuals {shape} ({figures}).", advice, w, p)


def autocorrelation(evidence: Evidence) -> Finding | None:
    """Durbin-Watson in the table's order; two-sided, normal with d's exact mean and variance."""
    survey, basis = evidence.survey, evidence.basis
    n, d = survey.rows, survey.steps / survey.rss
    mean, spread, df = 2.0, 4 / n, n - basis.shape[1]
    if df < 3:
        return None
    if not evidence.sampled:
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
        "If the rows are in order of time or group, add it to the model, or give --cluster."
        if evidence.written and not evidence.shrunk
        else "If the rows are in order of time or group, give --time or --group."
    )
    return Finding("autocorrelation", True, sentence, advice, d, p)
