"""The vocabulary of a number, and of a yes or no. Other files ask it, and never test for a kind.

A new kind overrides what differs in `TargetWords`, and has a line in `vocabulary.py`.
"""

import math
from collections.abc import Iterator

from unbend.findings.summary import Equation, FitSummary, HeldOutError
from unbend.inference.agreement import Figures
from unbend.inference.family_checks import Lift
from unbend.render.wording import percent, rounded, term_words
from unbend.tables.wording import counted, listed

_USUAL = 2 / 3


class TargetWords:
    """Of a number."""

    plain_rival = "plain regression"
    unscorable = "no target or no prediction"
    unclear = "no clear link"
    unclear_with = "has no clear link with"
    constant_rival = "the mean alone"
    statistic = "t"  # Of a searched model's coefficients.
    change_scale = 1  # A change in the mean is written times this,
    change_unit = ""  # with this after it.
    has_intervals = True  # For a new row.
    has_percentages = True  # Whether a change in the mean is also given as one.
    has_residual_dots = True
    has_naive_rival = True  # Whether a forecast is compared with repeating the past.
    transformable = True
    larger = "much"  # Completes "twice as ...".

    def __init__(self, name: str) -> None:
        self.name = name
        self.subject = name  # Completes "Predicts ...".
        self.outcome = name  # Completes "What goes with ...".
        self.axis = name
        self.error = f"RMSE, in units of {name}"

    def left_side(self, link: str | None) -> str:
        """What the terms of an equation add up to."""
        label = term_words(self.name)
        return label if link in (None, "identity") else f"{link}(mean {label})"

    def accuracy(
        self, summary: FitSummary, cv: HeldOutError, rows: str, against: str
    ) -> Iterator[str]:
        """The held-out error on `rows`; then how it stands `against` the plain rival."""
        flat = summary.shape.choice == "mean"
        if cv.median_miss is not None and 0.001 <= cv.median_miss < 1:
            rows += f"; half the misses are under {rounded(100 * cv.median_miss, 2)}%"
        lead = "Its typical miss is" if flat else f"Predicts {self.subject} with a typical miss of"
        yield f"{lead} {rounded(cv.rmse or 0)} (RMSE on {rows})."
        said = self.standing(cv, against)
        if cv.r_squared is not None and not flat:
            said += f" R² is {cv.r_squared:z.{3 if cv.r_squared > 0.99 else 2}f}."
        yield f"{said} 95% intervals held {cv.coverage:.0%}."

    def standing(self, cv: HeldOutError, against: str) -> str:
        return f"That is {against}."

    def came_true(self, figures: Figures, rows: str) -> Iterator[str]:
        """What else shows how the predictions did on these `rows`."""
        yield from ()

    def ranks_clearly(self, cv: HeldOutError) -> bool:
        """Whether the order of the predictions shows their worth, where their error does not."""
        return False

    def cautions(self, cv: HeldOutError) -> Iterator[str]:
        yield from ()

    def unassessed(self, summary: FitSummary) -> str:
        """In place of `accuracy`, where no rows were held out."""
        rows = counted(summary.rows, "row")
        return f"Fitted {self.subject} to {rows}; --no-assess measured no error."

    def undoing(self, summary: FitSummary, equation: Equation) -> str:
        """How a short equation gives the mean."""
        assert summary.short
        rule = summary.short.mean
        steps = []
        if equation.link not in (None, "identity"):
            steps.append(f"undo the {equation.link}")
        elif summary.form.choice == "sqrt":
            steps.append("square that (0 if it is negative)")
        elif rule.undoes:
            steps.append("undo the transform")
        if rule.factor != 1:
            steps.append(f"multiply by {rounded(rule.factor, 12)}")
        if rule.constant:
            verb = "add" if rule.constant > 0 else "subtract"
            steps.append(f"{verb} {rounded(abs(rule.constant))}")
        low, high = (rounded(end, 4) for end in rule.limits)
        steps.append(f"keep the result between {low} and {high}")
        return f"For the mean, {listed(steps)}."


class ChanceWords(TargetWords):
    """Of a yes or a no. Its name is the event, as in "status is left"."""

    plain_rival = "plain logistic regression"
    constant_rival = "the overall rate"
    statistic = "z"
    change_scale = 100
    change_unit = " points"
    has_intervals = False
    has_percentages = False
    has_residual_dots = False  # They would lie outside 0 to 1.
    has_naive_rival = False
    transformable = False

    def __init__(self, name: str) -> None:
        self.name = name
        self.subject = f"the chance that {name}"
        self.outcome = f"the chance of {name}"
        self.axis = f"Chance (0 to 1) of {name}"
        self.error = "log loss"

    def left_side(self, link: str | None) -> str:
        return f"{'log-odds' if link == 'logit' else link}({self.name})"

    def accuracy(
        self, summary: FitSummary, cv: HeldOutError, rows: str, against: str
    ) -> Iterator[str]:
        flat = summary.shape.choice == "mean"
        assert cv.rate is not None
        # Forward in time only the later rows are tested, and their rate may not be the table's.
        lead = self._rate(cv.rate, rows if cv.scheme.columns else "rows")
        if cv.lift and not flat:
            lead += f" {_lift(cv.lift, 'them' if cv.scheme.columns else rows)}"
        yield lead
        said = f"The log loss on {rows} is {cv.log_loss:.3g}. That is {against}"
        if cv.against_mean.upper < 1 and not flat:
            said += f", and {percent(cv.against_mean.ratio)} better than {self.constant_rival}"
        if cv.auc is not None and not flat:
            said += f". {auc_words(cv.auc)}"
        yield f"{said}."

    def unassessed(self, summary: FitSummary) -> str:
        said = super().unassessed(summary)
        return said if summary.rate is None else f"{self._rate(summary.rate, 'rows')} {said}"

    def _rate(self, rate: float, rows: str) -> str:
        return f"{self.name} in {share_text(rate)} of the {rows}."

    def undoing(self, summary: FitSummary, equation: Equation) -> str:
        if equation.link == "logit":
            return "The probability is 1 / (1 + exp(-log-odds))."
        return f"Undo the {equation.link} for the probability."


def share_text(share: float) -> str:
    """A percentage, with the digits that keep a rare yes or a rare no from rounding away."""
    rarer = min(share, 1 - share)
    decimals = 0
    if rarer > 1e-9 and not 0.0995 <= share <= 0.99:
        decimals = 1 - math.floor(math.log10(100 * rarer))
    return f"{share:.{decimals}%}"


def auc_words(auc: float) -> str:
    return f"A yes gets a higher chance than a no {auc:.{int(auc > 0.99)}%} of the time (AUC)"


def _lift(lift: Lift, rows: str) -> str:
    part = "tenth" if round(lift.share, 2) == 0.1 else share_text(lift.share)
    said = f"Among the {part} of {rows} with the highest chance it is {share_text(lift.rate)},"
    if lift.rate > _USUAL * lift.ratio:  # What nearly always happens cannot be much likelier.
        return f"{said} and among those with the lowest {share_text(lift.lowest)}."
    return f"{said} {lift.ratio:.1f} times as often."
