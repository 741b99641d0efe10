"""The checks of a model, in words."""

from collections.abc import Callable, Sequence
from typing import Any

import msgspec

from unbend.findings.checks import SIGNIFICANT, Allowance, Check, Remedy, judge
from unbend.inference.assumptions import Autocorrelation, Curvature, Normality, UnequalVariance
from unbend.inference.collinearity import LARGE_VIF, Aliasing, Collinearity
from unbend.inference.diagnostics import Diagnosis
from unbend.inference.family_checks import ExcessZeros, Miscalibration, Overdispersion
from unbend.inference.residual_sample import ResidualTest
from unbend.inference.survey import MOST_EXTREMES
from unbend.inference.unusual_rows import Influence, Outliers
from unbend.render.document import Blocks, Bullets
from unbend.render.wording import joined, p_in_words, rounded
from unbend.tables.wording import listed
from unbend.terms.names import quote

_FITTED = "the fitted value"
_ALLOWANCES: dict[Allowance, str] = {
    "search": "The search keeps a curve only if it clearly helps on held-out rows.",
    "held_out_errors": "The intervals come from held-out errors, and allow for that.",
    "robust_errors": "The robust errors allow for that, though prediction intervals do not.",
    "clusters": "The clustered errors allow for that within a cluster.",
    "hac": "The Newey-West errors allow for that, as far as their lags reach.",
    "folds": "The error was also measured with whole periods or groups held out.",
    "huber": "Huber's fit gives less weight to the far ones.",
    "penalty": "The penalty shares the effect between them.",
    "limits": "The limits of the effects allow for that.",
    "dispersion": "The counts' wider spread would explain them.",
    "long_tail": "No clear gap sets it apart from the others, so it may be a long tail.",
}
_REMEDIES: dict[Remedy, str] = {
    "add_square": "Add I({term}^2), or let `unbend fit` choose a transform.",
    "spline": "Try another transform or a spline, ns(), or let `unbend fit` choose.",
    "interaction": "Try an interaction or {scale}, or let `unbend fit` look.",
    "free_the_search": "Leave out {option}, so that the search may use curves.",
    "use_robust_errors": "Use robust errors (--se {errors}).",
    "use_weights": "Give the noisier rows smaller --weights.",
    "use_binomial": "The response has two values, so try --family binomial.",
    "transform": "Prediction intervals assume normal errors: try the response's log, or use"
    " `unbend fit`.",
    "use_fit": "Prediction intervals assume normal errors; those of `unbend fit` do not.",
    "use_hac": "Use --se hac, which allows for that.",
    "use_hac_or_cluster": "If the rows are in order of time, use --se hac; if by group, --cluster.",
    "use_cluster": "Give --cluster the column that neighbours share, such as {group}.",
    "hold_out_apart": "If a column orders the rows by time or by group, give it as --time or"
    " --group: the held-out error may be too low.",
    "use_quasi": "Use --family quasi{family}, which allows for that.",
    "model_zeros": "Model the zeros apart, as I({response} > 0) with --family binomial.",
    "other_link": "Try a curve, an interaction or another --link.",
    "only_rank": "Use the probabilities to rank rows, and not as chances.",
    "drop_redundant": "Leave out what is redundant; the fitted values will not change.",
    "combine": "Predictions are unharmed; to read the effects, drop or combine some of them.",
    "check_values": "Check the values for mistakes, and keep those that are real.",
    "refit_without": "Check those values, and see whether the conclusions hold without them.",
    "merge_levels": "Merge rare levels, or find more rows like these.",
}


class Finding(msgspec.Struct, frozen=True):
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


def worded_checks(diagnosis: Diagnosis) -> tuple[Finding, ...]:
    return tuple(_worded(check, diagnosis) for check in judge(diagnosis))


def check_blocks(findings: Sequence[Finding]) -> Blocks:
    """Flagged ones first, marked "!"."""
    ordered = sorted(findings, key=lambda finding: not finding.flagged)
    return [Bullets([each.in_full], "!  " if each.flagged else "ok ", 3) for each in ordered]


def _worded(check: Check, diagnosis: Diagnosis) -> Finding:
    measured = check.measured
    spec = diagnosis.spec
    name, wording = _WORDINGS[type(measured)]
    sentence = wording(measured, check)
    if check.allowance:
        sentence += f" {_ALLOWANCES[check.allowance]}"
    advice = _REMEDIES[check.remedy] if check.remedy else ""
    advice = advice.format(
        term=getattr(measured, "term", ""),
        scale="a transformed response" if spec.family.linear else "another --link",
        option=diagnosis.setting.straightened_by,
        errors="hc1" if spec.absorbed else "hc3",
        group=diagnosis.setting.folds.group or (spec.absorbed and spec.absorbed[0].columns[0]),
        family=spec.family.name,
        response=quote(spec.response.columns[0]),
    )
    p = getattr(measured, "p_value", None)
    flagged = check.outcome == "flagged"
    return Finding(name, flagged, sentence, advice, measured.statistic, p, check.rows)


def _figures(found: ResidualTest, check: Check, before: str = "", after: str = "") -> str:
    text = f"{before}{p_in_words(found.p_value)}{after}"
    if check.outcome == "unclear" and found.p_value < SIGNIFICANT:
        text += f", within chance among {check.tests} checks"
    return f"({text}, in a sample of {found.sample:,} rows)" if found.sample else f"({text})"


def _unless_faulty(check: Check, faulty: str, unclear: str, slight: str) -> str:
    return {"unclear": unclear, "slight": slight}.get(check.outcome, faulty)


def _curvature(found: Curvature, check: Check) -> str:
    said = _unless_faulty(
        check,
        f"The residuals bend with {found.term or _FITTED}: its square would take away "
        f"{found.gain:.0%} of the squared error",
        "No clear bend in the residuals",
        "No bend that matters in the residuals",
    )
    over = f" over {found.terms_tried} tests" if found.terms_tried > 1 else ""
    return f"{said} {_figures(found, check, after=over)}."


def _variance(found: UnequalVariance, check: Check) -> str:
    above, below = ("high", "low") if found.level is None else (found.level, f"not {found.level}")
    where = f"{found.term or _FITTED} is {above if found.ratio > 1 else below}"
    said = _unless_faulty(
        check,
        f"The residuals spread {found.wider:.1f} times as widely where {where}"
        if 1.2 <= found.wider < 1e6
        else "The residuals' spread changes with the predictors",
        "The residuals' spread shows no clear change",
        "The residuals' spread changes too little to matter",
    )
    return f"{said} {_figures(found, check, 'Breusch-Pagan ')}."


def _normality(found: Normality, check: Check) -> str:
    skew = found.skewness
    excess = found.excess_kurtosis
    shape = f"have {'heavier' if excess > 0 else 'lighter'} tails than a normal curve"
    if 4 * skew**2 > abs(excess) or abs(skew) > 1:
        shape = f"are skewed to the {'right' if skew > 0 else 'left'}, by {abs(skew):.1f}"
    said = _unless_faulty(check, shape, "could be normal", "are close to normal")
    figures = _figures(found, check, f"Shapiro-Wilk W = {found.statistic:.3f}, ")
    return f"The residuals {said} {figures}."


def _autocorrelation(found: Autocorrelation, check: Check) -> str:
    said = _unless_faulty(
        check,
        f"Neighbouring rows have {'similar' if found.correlation > 0 else 'opposite'} residuals",
        "No clear link between the residuals of neighbouring rows",
        "No link that matters between the residuals of neighbouring rows",
    )
    return f"{said} {_figures(found, check, f'Durbin-Watson {found.statistic:.2f}, ')}."


def _dispersion(found: Overdispersion, check: Check) -> str:
    said = _unless_faulty(check, "more", "not clearly more", "not much more")
    figures = _figures(found, check, f"dispersion {rounded(found.statistic)}, ")
    return f"The counts vary {said} than the {found.family} family allows {figures}."


def _zeros(found: ExcessZeros, check: Check) -> str:
    said = _unless_faulty(check, "Too many zeros", "No clear excess of zeros", "Few extra zeros")
    shares = (
        f"{_percent(found.seen)} of the rows, where the model expects {_percent(found.expected)}"
    )
    return f"{said}: {shares} {_figures(found, check)}."


def _calibration(found: Miscalibration, check: Check) -> str:
    said = _unless_faulty(
        check,
        f"are off: where they average {_percent(found.chance)}, it happened in "
        f"{_percent(found.seen)} of the rows",
        "do not clearly differ from what happened",
        "are close to what happened",
    )
    figures = _figures(found, check, "Hosmer-Lemeshow ")
    return f"The {'held-out ' if found.held_out else ''}probabilities {said} {figures}."


def _percent(share: float) -> str:
    if 0 < share < 0.001:
        return "under 0.1%"
    return f"{share:.0%}" if 0.1 <= share <= 0.9 or share in (0, 1) else f"{share:.1%}"


def _places(rows: Sequence[str]) -> str:
    return listed(rows, or_more=len(rows) >= MOST_EXTREMES)


def _outliers(found: Outliers, check: Check) -> str:
    t = found.statistic
    rows = check.rows
    far = rounded(abs(t), 2) if abs(t) < 1e6 else "over a million"
    size = f"{far} standard deviations {'above' if t > 0 else 'below'} its fitted value"
    size += f" {_figures(found, check, after=' over all rows')}"
    if not rows:
        return f"No clear outlier: the farthest, {found.places[0]}, lies {size}."
    if check.allowance == "long_tail":
        return f"The farthest residual, on {rows[0]}, lies {size}."
    if len(rows) == 1:
        return f"There is an outlier on {rows[0]}, {size}."
    return f"There are outliers on {_places(rows)}; the first lies {size}."


def _influence(found: Influence, check: Check) -> str:
    rows = check.rows
    distance = rounded(found.statistic, 2)
    if check.remedy == "merge_levels":
        each = f"each of {_places(rows)}" if len(rows) > 1 else rows[0]
        # Under a penalty the leverage may be an estimate, and no coefficient need rest on the row.
        if check.penalized:
            return (
                f"The fit bends to match {each} (very high leverage), so a mistake would not show."
            )
        return f"A coefficient rests wholly on {each} (leverage 1), so its error cannot be checked."
    return _unless_faulty(
        check,
        f"The fit leans heavily on {listed(rows or found.places)} (Cook's distance "
        f"{'up to ' if len(rows) > 1 else ''}{distance}).",
        f"The fit leans most on {found.places[0]} (Cook's distance {distance}), which chance "
        "could explain.",
        f"No single row sways the fit (largest Cook's distance {distance}, on {found.places[0]}).",
    )


def _aliasing(found: Aliasing, check: Check) -> str:
    cause = f"is exactly determined by {listed(found.makers)}" if found.makers else "is constant"
    also = f", and {listed(found.others)} cannot be estimated either" if found.others else ""
    return f"{found.term} {cause}, so it has no estimate{also}."


def _collinearity(found: Collinearity, check: Check) -> str:
    size = f"VIF {rounded(found.statistic)}{' after the penalty' if check.penalized else ''}"
    if check.outcome != "slight":
        return (
            f"{found.term} is nearly determined by {listed(found.partners)} ({size}), so their "
            "separate effects are uncertain."
        )
    said = "No term is nearly determined by the others"
    if found.statistic >= LARGE_VIF:
        said = "Only terms built from the same column overlap, as they must"
    return f"{said} (largest {size}, for {found.term})."


# For each kind of measurement, the name of its check and what words it.
_WORDINGS: dict[type, tuple[str, Callable[[Any, Check], str]]] = {
    Curvature: ("curvature", _curvature),
    UnequalVariance: ("variance", _variance),
    Normality: ("normality", _normality),
    Autocorrelation: ("autocorrelation", _autocorrelation),
    Overdispersion: ("dispersion", _dispersion),
    ExcessZeros: ("zeros", _zeros),
    Miscalibration: ("calibration", _calibration),
    Outliers: ("outliers", _outliers),
    Influence: ("influence", _influence),
    Aliasing: ("collinearity", _aliasing),
    Collinearity: ("collinearity", _collinearity),
}
