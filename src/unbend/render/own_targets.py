"""Words for targets with a loss of their own: ratings, times, quantiles, counts and claims."""

import math
from collections.abc import Iterator

from unbend.findings.summary import Equation, FitSummary, HeldOutError
from unbend.inference.agreement import Figures
from unbend.model.families import Censored, Ordinal, Quantile, Tweedie
from unbend.model.likelihood import Likelihood
from unbend.render.targets import ChanceWords, TargetWords, share_text
from unbend.render.wording import at_most, capitalized, joined, percent, rounded, term_words
from unbend.tables.wording import counted
from unbend.terms.expressions import Arithmetic, Expression, Surv

DISTRIBUTIONS = {"weibull": "Weibull", "lognormal": "lognormal", "gaussian": "normal"}
_ENDINGS = {"1": "st", "2": "nd", "3": "rd"}
_MOST_LEVELS = 8
_CLEAR = 4.0  # Standard errors.
_OFTEN = 0.25  # Of the rows.


def own_words(name: str, likelihood: Likelihood, response: Expression | None) -> TargetWords:
    if isinstance(likelihood, Ordinal):
        return RatingWords(name, likelihood)
    if isinstance(likelihood, Censored):
        assert isinstance(response, Surv)
        return TimeWords(name, likelihood, response)
    if isinstance(likelihood, Quantile):
        return QuantileWords(name, likelihood)
    return AmountWords(name, likelihood)


class AmountWords(TargetWords):
    """Of the mean of counts or of claims."""

    def __init__(self, name: str, likelihood: Likelihood) -> None:
        super().__init__(name)
        tweedie = isinstance(likelihood, Tweedie)
        self.plain_rival = f"plain {'Tweedie' if tweedie else 'negative binomial'} regression"
        self.error = likelihood.rules.loss_name

    def standing(self, cv: HeldOutError, against: str) -> str:
        return f"Its {self.error} is {rounded(cv.score)}, which is {against}."


class _NoMeanWords(TargetWords):
    statistic = "z"
    has_intervals = False
    has_residual_dots = False
    has_naive_rival = False

    def introduction(self) -> str:
        return f"Predicts {self.subject}."

    def accuracy(
        self, summary: FitSummary, cv: HeldOutError, rows: str, against: str
    ) -> Iterator[str]:
        assert cv.figures is not None
        flat = summary.shape.choice == "mean"
        # With no terms, only the folds' own levels would tell rows apart.
        figures = cv.figures.replace(concordance=None) if flat else cv.figures
        yield joined(self.introduction(), *self.came_true(figures, rows))
        said = f"The {self.error} on {rows} is {rounded(cv.score)}. That is {against}"
        if cv.against_mean.upper < 1 and not flat:
            said += f", and {percent(cv.against_mean.ratio)} better than {self.constant_rival}"
        elif self.ranks_clearly(cv) and not flat:
            said += f", and not clearly better than {self.constant_rival}"
        yield f"{said}."

    def unassessed(self, summary: FitSummary) -> str:
        rows = counted(summary.rows, "row")
        return f"{self.introduction()} It was fitted to {rows}; --no-assess measured no error."


class RatingWords(_NoMeanWords, ChanceWords):
    """Of ordered levels. Changes are in the chance of the top one."""

    plain_rival = "plain ordinal regression"
    constant_rival = "the overall shares"
    unscorable = "no target, a level of it that the model never saw, or no prediction"
    # A link with the levels may be clear, though the top one is too rare to show it.
    unclear = "within noise"
    unclear_with = "goes with no clear change in"

    def __init__(self, name: str, likelihood: Ordinal) -> None:
        super().__init__(f"{name} is {likelihood.levels[-1]}")
        self.column = name
        self.levels = likelihood.levels
        self.outcome = self.subject

    def introduction(self) -> str:
        *lower, top = self.levels
        order = " < ".join([*at_most(lower, _MOST_LEVELS, "{} more", slack=1), top])
        return f"Predicts the chance of each level of {self.column}: {order}."

    def came_true(self, figures: Figures, rows: str) -> Iterator[str]:
        said = f"The median level is right for {figures.exact:.0%} of {rows}"
        yield said + (
            f", and within one for {figures.within_one:.0%}." if len(self.levels) > 3 else "."
        )

    def undoing(self, summary: FitSummary, equation: Equation) -> str:
        return "That chance is 1 / (1 + exp(-log-odds)); predict gives the other levels' too."


class TimeWords(_NoMeanWords):
    """Of a time, or any value, that may be cut off. Changes are in its median."""

    constant_rival = "one curve for all rows"
    transformable = False

    def __init__(self, name: str, likelihood: Censored, response: Surv) -> None:
        super().__init__(name)
        self.response = response
        self.timed = likelihood.link.name == "log"
        # Tobit's is the median that there would be with no limit, and may lie beyond it.
        self.subject = self.outcome = f"the median {'' if self.timed else 'uncensored '}{name}"
        self.axis = capitalized(self.subject.removeprefix("the "))
        self.error = "log loss"
        self.larger = "long" if self.timed else "much"
        # A search that may choose is measured against what `lm` fits unasked.
        self.plain_rival = f"plain {'survival' if self.timed else 'Tobit'} regression"

    def left_side(self, link: str | None) -> str:
        median = self.subject.removeprefix("the ")
        return f"log({median})" if self.timed else median

    def introduction(self) -> str:
        return f"Predicts {self.subject}.{event_coding(self.response)}"

    def came_true(self, figures: Figures, rows: str) -> Iterator[str]:
        if figures.censored:
            rows += f", of which {share_text(figures.censored)} are cut off"
        if figures.concordance is not None:
            lower = "ends first" if self.timed else "is lower"
            often = f"{figures.concordance:.0%} of the time"
            yield f"Among {rows}, it tells which of two {lower} {often} (concordance)."

    def ranks_clearly(self, cv: HeldOutError) -> bool:
        """By chance, the concordance has a standard error of about 1 / √(9 × the events)."""
        if not (cv.figures and cv.figures.concordance) or cv.scheme.columns:
            return False
        events = cv.rows * (1 - (cv.figures.censored or 0))
        return (cv.figures.concordance - 0.5) * math.sqrt(9 * events) > _CLEAR

    def cautions(self, cv: HeldOutError) -> Iterator[str]:
        if self.timed and cv.figures and (share := cv.figures.beyond or 0) > _OFTEN:
            yield (
                f"For {share:.0%} of the rows the median lies beyond every {self.name} that was"
                " seen, so its size rests on the shape of the curve. Ratios are safer, and so is"
                " predict --at with a time that was seen."
            )

    def undoing(self, summary: FitSummary, equation: Equation) -> str:
        return "For the median, undo the log." if self.timed else ""


class QuantileWords(_NoMeanWords):
    plain_rival = "plain quantile regression"
    statistic = "t"

    def __init__(self, name: str, likelihood: Quantile) -> None:
        super().__init__(name)
        self.share = likelihood.share
        self.rank = percentile(self.share)
        self.subject = self.outcome = f"the {self.rank} of {name}"
        self.axis = f"{self.rank.capitalize()} of {name}"
        self.error = "pinball loss"
        self.constant_rival = f"the overall {self.rank}"

    def left_side(self, link: str | None) -> str:
        return f"{self.rank} of {term_words(self.name)}"

    def came_true(self, figures: Figures, rows: str) -> Iterator[str]:
        below, under = (share_text(each or 0) for each in (figures.below, figures.under))
        ties = "" if below == under else f", and {under} strictly below"
        yield f"Of {rows}, {below} were at or below it{ties}."

    def undoing(self, summary: FitSummary, equation: Equation) -> str:
        return super().undoing(summary, equation).replace("the mean", f"the {self.rank}", 1)


def percentile(share: float) -> str:
    """As in "90th percentile"."""
    if share == 0.5:
        return "median"
    number = f"{100 * share:.10g}"
    ending = "th" if number in ("11", "12", "13") else _ENDINGS.get(number[-1], "th")
    return f"{number}{ending} percentile"


def event_coding(response: Surv) -> str:
    match response.event:
        case Arithmetic(operators=("-",), values=(column, _)) if column.columns:
            return f" As in R, {column.columns[0]} is 2 for an event and 1 for none."
    return ""
