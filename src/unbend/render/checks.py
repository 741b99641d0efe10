"""The checks of a model in words, with what is left to do about each.

A fault is flagged only if it is beyond chance, given how many tests were made; large enough to
matter; and not already allowed for.
"""

from collections.abc import Callable, Sequence
from typing import Any

from unbend.inference.assumptions import Autocorrelation, Curvature, Normality, UnequalVariance
from unbend.inference.collinearity import LARGE_VIF, Aliasing, Collinearity
from unbend.inference.diagnostics import Diagnosis, Measurement
from unbend.inference.family_checks import ExcessZeros, Miscalibration, Overdispersion
from unbend.inference.hypotheses import SIGNIFICANT
from unbend.inference.residual_sample import ResidualTest
from unbend.inference.survey import MOST_EXTREMES
from unbend.inference.unusual_rows import LARGE_COOKS, Influence, Outliers
from unbend.record import Record
from unbend.render.document import Blocks, Bullets
from unbend.render.wording import joined, p_in_words, rounded
from unbend.tables.wording import listed
from unbend.terms.expressions import Column
from unbend.terms.names import quote

_RARE_INFLUENCE = 0.025  # A large distance is also needed, so this is seldom spent.
_LEAST_CLUSTERS = 10
_FITTED = "the fitted value"


class Finding(Record):
    check: str
    flagged: bool
    sentence: str
    advice: str  # The next step; empty when there is nothing to do.
    statistic: float | None
    p_value: float | None = None
    rows: tuple[str, ...] = ()  # Where the rows in question are, as in "line 26".

    @property
    def in_full(self) -> str:
        return joined(self.sentence, self.advice)


class _Allowed(str):
    """In place of advice, what allows for a fault already."""


_BY_INTERVALS = _Allowed("The intervals come from held-out errors, and allow for that.")
_BY_ROBUST = _Allowed("The robust errors allow for that, though prediction intervals do not.")
_BY_HUBER = _Allowed("Huber's fit gives less weight to the far ones.")


def worded_checks(diagnosis: Diagnosis) -> tuple[Finding, ...]:
    return tuple(_WORDINGS[type(each)](each, diagnosis) for each in diagnosis.measured)


def check_blocks(findings: Sequence[Finding]) -> Blocks:
    """Flagged ones first, marked "!"."""
    ordered = sorted(findings, key=lambda finding: not finding.flagged)
    return [Bullets([each.in_full], "!  " if each.flagged else "ok ", 3) for each in ordered]


def _finding(
    check: str, found: Measurement, sentence: str, advice: str = "", rows: tuple[str, ...] = ()
) -> Finding:
    if isinstance(advice, _Allowed):
        sentence += f" {advice}"
        advice = ""
    p_value = getattr(found, "p_value", None)
    return Finding(check, bool(advice), sentence, advice, found.statistic, p_value, rows)


def _tested(
    check: str,
    found: ResidualTest,
    diagnosis: Diagnosis,
    faulty: str,
    passed: str,
    advice: str,
    figures: str = "{}",
) -> Finding:
    """`figures` is the text around the p-value."""
    figures = _figures(found, diagnosis, figures)
    if found.p_value < diagnosis.level and found.matters:
        return _finding(check, found, f"{faulty} {figures}.", advice)
    return _finding(check, found, f"{passed} {figures}.")


def _figures(found: ResidualTest, diagnosis: Diagnosis, around: str) -> str:
    text = around.format(p_in_words(found.p_value))
    if diagnosis.level <= found.p_value < SIGNIFICANT:
        text += f", within chance among {SIGNIFICANT / diagnosis.level:.0f} checks"
    return f"({text}, in a sample of {found.sample:,} rows)" if found.sample else f"({text})"


def _curvature(found: Curvature, diagnosis: Diagnosis) -> Finding:
    setting = diagnosis.setting
    linear = diagnosis.spec.likelihood.linear
    faulty = (
        f"The residuals bend with {found.term or _FITTED}: its square would take away"
        f" {found.gain:.0%} of the squared error"
    )
    passed = "No sign of an important bend in the residuals"
    if setting.straightened_by:
        advice = f"Leave out {setting.straightened_by}, so that the search may use curves."
    elif not setting.written:
        advice = _Allowed("The search keeps a curve only if it clearly helps on held-out rows.")
    elif found.bare:
        advice = f"Add I({found.term}^2), or let `unbend fit` choose a transform."
    elif found.term:
        advice = "Try another transform or a spline, ns(), or let `unbend fit` choose."
    elif diagnosis.two_valued and linear:
        advice = "The response has two values, so try --family binomial."
    elif not diagnosis.spec.likelihood.of_mean:
        advice = "Try an interaction, or let `unbend fit` look."
    else:
        scale = "a transformed response" if linear else "another --link"
        advice = f"Try an interaction or {scale}, or let `unbend fit` look."
    figures = f"{{}} over {found.terms_tried} tests" if found.terms_tried > 1 else "{}"
    return _tested("curvature", found, diagnosis, faulty, passed, advice, figures)


def _variance(found: UnequalVariance, diagnosis: Diagnosis) -> Finding:
    setting = diagnosis.setting
    above, below = ("high", "low") if found.level is None else (found.level, f"not {found.level}")
    where = f"{found.term or _FITTED} is {above if found.ratio > 1 else below}"
    faulty = "The residuals' spread changes with the predictors"
    if 1.2 <= found.wider < 1e6:
        faulty = f"The residuals spread {found.wider:.1f} times as widely where {where}"
    passed = "No sign that the residuals' spread changes much"
    kind = "hc1" if diagnosis.spec.absorbed or diagnosis.spec.instruments else "hc3"
    advice = f"Use robust errors (--se {kind})."
    if not setting.classical:
        advice = _BY_ROBUST if setting.written else _BY_INTERVALS
    elif setting.shrunk or diagnosis.spec.random:
        advice = "Give the noisier rows smaller --weights."
    return _tested("variance", found, diagnosis, faulty, passed, advice, "Breusch-Pagan {}")


def _normality(found: Normality, diagnosis: Diagnosis) -> Finding:
    skew = found.skewness
    excess = found.excess_kurtosis
    faulty = f"The residuals have {'heavier' if excess > 0 else 'lighter'} tails than normal ones"
    if 4 * skew**2 > abs(excess) or abs(skew) > 1:
        side = "right" if skew > 0 else "left"
        faulty = f"The residuals are skewed to the {side}, by {abs(skew):.1f}"
    passed = "No sign that the residuals are far from normal"
    spec = diagnosis.spec
    advice = "Prediction intervals assume normal errors; those of `unbend fit` do not."
    if spec.likelihood.rules.robust:
        advice = _BY_HUBER
    elif not diagnosis.setting.classical:
        advice = _BY_ROBUST if diagnosis.setting.written else _BY_INTERVALS
    elif skew > 0.5 and isinstance(spec.response, Column) and diagnosis.plotted.actual.min() > 0:
        advice = "Intervals assume normal errors: try the response's log, or `unbend fit`."
    figures = f"Shapiro-Wilk W = {found.statistic:.3f}, {{}}"
    return _tested("normality", found, diagnosis, faulty, passed, advice, figures)


def _autocorrelation(found: Autocorrelation, diagnosis: Diagnosis) -> Finding:
    setting = diagnosis.setting
    folds = setting.folds
    absorbed = diagnosis.spec.absorbed
    alike = "similar" if found.correlation > 0 else "opposite"
    faulty = f"Neighbouring rows have {alike} residuals"
    passed = "No sign of an important link between the residuals of neighbouring rows"
    advice = "If the rows are in order of time, use --se hac; if by group, --cluster."
    if setting.clustered:
        advice = _Allowed("The clustered errors allow for that within a cluster.")
    elif setting.errors == "hac":
        advice = _Allowed("The Newey-West errors allow for that, as far as their lags reach.")
    elif setting.shrunk or not setting.written:
        advice = (
            "If a column orders the rows by time or by group, give it as --time or --group: the"
            " held-out error may be too low."
        )
        if setting.tested_apart or folds.time or folds.group:
            advice = _Allowed("The error was also measured with whole periods or groups held out.")
    elif folds.time:
        advice = "Use --se hac, which allows for that."
    elif folds.group or (absorbed and len(absorbed[0].levels) >= _LEAST_CLUSTERS):
        group = folds.group or absorbed[0].columns[0]
        advice = f"Give --cluster the column that neighbours share, such as {group}."
    figures = f"Durbin-Watson {found.statistic:.2f}, {{}}"
    return _tested("autocorrelation", found, diagnosis, faulty, passed, advice, figures)


def _dispersion(found: Overdispersion, diagnosis: Diagnosis) -> Finding:
    family = diagnosis.spec.likelihood.name
    faulty = f"The counts vary more than the {family} family allows"
    passed = f"No sign that the counts vary much more than the {family} family allows"
    other = " or negbin" if family == "poisson" else ""
    advice = f"Use --family quasi{family}{other}, which allows for that."
    advice = advice if diagnosis.setting.classical else _BY_ROBUST
    figures = f"dispersion {rounded(found.statistic)}, {{}}"
    return _tested("dispersion", found, diagnosis, faulty, passed, advice, figures)


def _zeros(found: ExcessZeros, diagnosis: Diagnosis) -> Finding:
    shares = f"{found.seen:.1%} of the rows, where the model expects {found.expected:.1%}"
    faulty = f"Too many zeros: {shares}"
    passed = f"No sign of many extra zeros: {shares}"
    response = quote(diagnosis.spec.response.columns[0])
    advice = f"Model the zeros apart, as I({response} > 0) with --family binomial."
    if not diagnosis.setting.classical:
        advice = _BY_ROBUST
    elif found.dispersed:
        advice = _Allowed("The counts' wider spread would explain them.")
    return _tested("zeros", found, diagnosis, faulty, passed, advice)


def _calibration(found: Miscalibration, diagnosis: Diagnosis) -> Finding:
    chances = "The held-out probabilities" if found.held_out else "The probabilities"
    faulty = (
        f"{chances} are off: where they average {found.chance:.1%}, it happened in"
        f" {found.seen:.1%} of the rows"
    )
    passed = f"{chances} show no sign of being far from what happened"
    advice = "Allow for that gap wherever a decision rests on a chance."
    if diagnosis.setting.written:
        advice = "Try a curve, an interaction or another --link."
    elif limits := diagnosis.setting.straightened_by:
        advice = f"Leave out {limits}, so that the search may use curves and calibrate them."
    return _tested("calibration", found, diagnosis, faulty, passed, advice, "Hosmer-Lemeshow {}")


def _places(rows: Sequence[str]) -> str:
    return listed(rows, or_more=len(rows) >= MOST_EXTREMES)


def _outliers(found: Outliers, diagnosis: Diagnosis) -> Finding:
    t = found.statistic
    far = rounded(abs(t), 2) if abs(t) < 1e6 else "over a million"
    size = f"{far} standard deviations {'above' if t > 0 else 'below'} its fitted value"
    size += " " + _figures(found, diagnosis, "{} over all rows")
    rows = found.places[: sum(p < diagnosis.level for p in found.p_values)]
    if not rows:
        said = f"No clear outlier: the farthest, {found.places[0]}, lies {size}."
        return _finding("outliers", found, said)
    advice = "Check the values for mistakes, and keep those that are real."
    if diagnosis.spec.likelihood.rules.robust:
        advice = _BY_HUBER
    if not diagnosis.setting.classical:
        if found.p_apart >= diagnosis.level:
            said = f"The farthest residual, on {rows[0]}, lies {size}."
            advice = _Allowed(
                "No clear gap sets it apart from the others, so it may be a long tail."
            )
            return _finding("outliers", found, said, advice, rows)
        rows = rows[: found.apart]
    said = f"There is an outlier on {rows[0]}, {size}."
    if len(rows) > 1:
        said = f"There are outliers on {_places(rows)}; the first lies {size}."
    return _finding("outliers", found, said, advice, rows)


def _influence(found: Influence, diagnosis: Diagnosis) -> Finding:
    setting = diagnosis.setting
    distance = rounded(found.statistic, 2)
    first = found.places[0]
    # The p-value assumes normal errors of one size; without them, ask for a larger distance.
    normal = setting.classical and diagnosis.spec.likelihood.linear and not diagnosis.two_valued
    if found.statistic > LARGE_COOKS * (1 if normal else 2) and found.p_value < _RARE_INFLUENCE:
        rows = found.places
        most = "up to " if len(rows) > 1 else ""
        said = f"The fit leans heavily on {listed(rows)} (Cook's distance {most}{distance})."
        advice = "Check those values, and see whether the conclusions hold without them."
        return _finding("influence", found, said, advice, rows)
    # A row alone in an absorbed level has no say in the slopes; a search shrinks its levels.
    if (rows := found.alone) and setting.written and not diagnosis.spec.absorbed:
        each = f"each of {_places(rows)}" if len(rows) > 1 else rows[0]
        said = f"A coefficient rests wholly on {each} (leverage 1), so its error cannot be checked."
        if setting.shrunk:  # The leverage may be an estimate, and no coefficient need rest on it.
            said = (
                f"The fit bends to match {each} (very high leverage), so a mistake would not show."
            )
        advice = "Merge rare levels, or find more rows like these."
        return _finding("influence", found, said, advice, rows)
    said = f"No single row sways the fit (largest Cook's distance {distance}, on {first})."
    if found.statistic > LARGE_COOKS:
        said = f"The fit leans most on {first} (Cook's distance {distance}), perhaps by chance."
    return _finding("influence", found, said)


def _aliasing(found: Aliasing, diagnosis: Diagnosis) -> Finding:
    cause = f"is exactly determined by {listed(found.makers)}" if found.makers else "is constant"
    also = f", and {listed(found.others)} cannot be estimated either" if found.others else ""
    said = f"{found.term} {cause}, so it has no estimate{also}."
    advice = "Leave out what is redundant; the fitted values will not change."
    return _finding("collinearity", found, said, advice)


def _collinearity(found: Collinearity, diagnosis: Diagnosis) -> Finding:
    setting = diagnosis.setting
    size = f"VIF {rounded(found.statistic)}{' after the penalty' if setting.shrunk else ''}"
    if not found.partners:
        said = "No term is nearly determined by the others"
        if found.statistic >= LARGE_VIF:
            said = "Only terms built from the same column overlap, as they must"
        return _finding("collinearity", found, f"{said} (largest {size}, for {found.term}).")
    said = (
        f"{found.term} is nearly determined by {listed(found.partners)} ({size}), so their "
        "separate effects are uncertain."
    )
    advice = "Predictions are unharmed; to read the effects, drop or combine some of them."
    if not setting.written:
        advice = _Allowed("The limits of the effects allow for that.")
    elif setting.shrunk:
        advice = _Allowed("The penalty shares the effect between them.")
    return _finding("collinearity", found, said, advice)


_WORDINGS: dict[type, Callable[[Any, Diagnosis], Finding]] = {
    Curvature: _curvature,
    UnequalVariance: _variance,
    Normality: _normality,
    Autocorrelation: _autocorrelation,
    Overdispersion: _dispersion,
    ExcessZeros: _zeros,
    Miscalibration: _calibration,
    Outliers: _outliers,
    Influence: _influence,
    Aliasing: _aliasing,
    Collinearity: _collinearity,
}
