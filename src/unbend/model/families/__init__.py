"""The likelihoods that have parameters of their own, and the one that a request means."""

from unbend.errors import UnbendError
from unbend.model.families.censored import Censored
from unbend.model.families.negative_binomial import NegativeBinomial
from unbend.model.families.ordinal import Ordinal
from unbend.model.families.quantile import Quantile
from unbend.model.families.tweedie import Tweedie
from unbend.model.likelihood import FAMILIES, Likelihood, Link, likelihood_of, link_among
from unbend.options import FamilyOptions

__all__ = ["Censored", "NegativeBinomial", "Ordinal", "Quantile", "Tweedie"]

OfMean = Likelihood | NegativeBinomial | Tweedie
OfDistribution = Ordinal | Censored | Quantile
_NAMES = *FAMILIES, "negbin", "tweedie", "ordinal", "weibull", "lognormal"


def likelihood_asked(asked: FamilyOptions, censored: bool) -> Likelihood:
    """`censored` says whether the response is a Surv(). An ordinal one has no levels yet."""
    name = asked.name or ("weibull" if censored else "gaussian")
    if name not in _NAMES:
        raise UnbendError(f"--family is {name!r}; use one of {', '.join(_NAMES)}.")

    def link(*links: str) -> Link:
        return link_among(links, asked.link, f"--family {name}")

    if censored and (asked.quantile is not None or name not in Censored.names):
        raise UnbendError(
            "A Surv() response takes --family weibull, lognormal or gaussian, and no --quantile."
            " For a percentile of the time, give predict a --level and read its bounds."
        )
    if censored:
        return Censored(name, link("identity" if name == "gaussian" else "log"))
    if asked.quantile is not None:
        identity = link_among(("identity",), asked.link, "--quantile")
        return Quantile("quantile", identity, share=asked.quantile)
    match name:
        case "weibull" | "lognormal":
            raise UnbendError(
                f'--family {name} is for times to an event. Write "Surv(time, event) ~ ...", or'
                ' "Surv(time) ~ ..." if no time is cut off.'
            )
        case "ordinal":
            return Ordinal(name, link("logit"))
        case "negbin":
            return NegativeBinomial(name, link("log", "sqrt", "identity"))
        case "tweedie":
            return Tweedie(name, link("log"), power=asked.power or 1.5)
    return likelihood_of(name, asked.link)


def require_unabsorbed(likelihood: Likelihood, absorbed: bool) -> None:
    if absorbed and not likelihood.of_mean:
        raise UnbendError(
            "Effects cannot be absorbed with ordered levels, Surv() or --quantile: where a level"
            " has few rows, they would bias every slope. Write + in place of |, with factor()"
            " around a number."
        )
