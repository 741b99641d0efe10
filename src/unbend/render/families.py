"""What `lm` says of a likelihood with parameters of its own, so that its figures can be read."""

from collections.abc import Iterator

from unbend.inference.analysis import Analysis
from unbend.model.families import Censored, NegativeBinomial, Ordinal, Quantile, Tweedie
from unbend.model.likelihood import Likelihood
from unbend.render.own_targets import event_coding
from unbend.render.wording import rounded
from unbend.terms.expressions import Surv

_UNSURE = 2.0  # Theta's standard error, over theta.


def family_words(likelihood: Likelihood) -> str:
    if isinstance(likelihood, Quantile):
        return f"quantile {likelihood.share:g}"
    return f"{likelihood.name} with the {likelihood.link.name} link"


def family_remarks(analysis: Analysis) -> Iterator[str]:
    measures = analysis.measures
    match analysis.spec.likelihood:
        case Ordinal(levels=levels):
            yield (
                f"The levels run {' < '.join(levels)}. A coefficient is the change in the log-odds"
                " of being above any one of them."
            )
        case Censored() as likelihood:
            yield from _censoring(analysis, likelihood)
        case Quantile():
            if measures.null_deviance:
                yield (
                    f"The mean pinball loss is {rounded(measures.deviance / analysis.weight, 4)},"
                    f" which is {1 - measures.deviance / measures.null_deviance:.1%} less than with"
                    " no terms."
                )
        case NegativeBinomial(theta=theta) if (measures.theta_std_error or 0) > _UNSURE * theta:
            yield (
                "The counts show no sign of varying more than Poisson's, so theta has no upper"
                " limit; --family poisson fits as well."
            )
        case Tweedie(power=power) if analysis.request.family.power is None:
            yield (
                f"Held-out rows were likeliest under the power {power:g}, of those from 1.1 to 1.9;"
                " --power sets it."
            )


def _censoring(analysis: Analysis, likelihood: Censored) -> Iterator[str]:
    response = analysis.spec.response
    assert isinstance(response, Surv) and analysis.agreement
    share = analysis.agreement.figures.censored
    about = "" if len(analysis.agreement.means) == analysis.rows else "About "
    side = "at most" if response.left else "more than"
    said = f"{about}{share:.0%} of the values are cut off: the true one is {side} the one given."
    yield (said if share else "No value is cut off.") + event_coding(response)
    if likelihood.link.name == "log":
        yield (
            "A coefficient is the change in the log of the time, so one above 0 means a longer time"
            " and a lower risk: the opposite sign to a Cox model's."
        )
