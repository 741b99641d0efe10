"""The answers to the three questions, each with the criterion that decided it."""

from unbend.engine.losses import Ratio
from unbend.findings.decisions import Alternative, TransformChoice
from unbend.findings.summary import FitSummary
from unbend.render import series
from unbend.render.cleaning import Decision, cleaning_decisions
from unbend.render.own_targets import DISTRIBUTIONS
from unbend.render.vocabulary import search_words
from unbend.render.wording import SAME, at_most, change, costs, percent, term_words
from unbend.tables.wording import counted, listed

Rival = tuple[str, Ratio | None]  # A name, and its error against the chosen one; None for that one.
_SCALINGS = {"zscore": "z-scores", "minmax": "min-max", "robust": "medians and quartiles"}
_NAMES = {
    "none": "no penalty",
    "enet": "elastic net",
    "mean": "the mean alone",
    "sqrt": "square root",
}
_STRAIGHT = {
    "shape": "as --shape linear asks",
    "kind": "since dates, and columns of two values, take no transform",
    "gain": "since no transform gained more than chance would",
}
_LINKS = {
    "log_link": "The target is fitted through a log link, so effects multiply.",
    "logit_link": "The target is fitted through a logit link, so it stays between 0 and 1.",
}
_FORM_LIMITS = {
    "written": "is as you wrote it",
    "shape": "is left as it is, as --shape linear asks",
    "units": "is left as it is, since --lambda and offsets are in its units",
    "two_values": "is left as it is: it has only two values",
    "yes_no": "has two values, so it is fitted on the {scale}",
    "exposure": "is fitted through a log link, so that the exposure in the offset multiplies it",
    "family": "is fitted through the {link} link, as you asked",
    "ordinal": "has ordered levels, so it is fitted by proportional odds",
    "censored": "is fitted as {distribution}, as you asked",
    "negbin": "is fitted as negative binomial ({theta}), through the {link} link",
    "tweedie": "is fitted through a log link; held-out rows were likeliest at the power {power:g}",
}


def decisions(summary: FitSummary) -> tuple[Decision, ...]:
    form = summary.form
    penalty = summary.penalty
    transforms = [
        Decision("transform", t.column, t.choice, t.term, column_answer(summary, t), t.stability)
        for t in summary.transforms
    ]
    no_numbers = f"The model has no numeric column{' but those written' if summary.named else ''}."
    return (
        *cleaning_decisions(summary),
        Decision(
            "scale",
            None,
            "size" if summary.series else penalty.scaling or "none",
            None,
            scale_answer(summary),
        ),
        *(transforms or [Decision("transform", None, "none", None, no_numbers)]),
        Decision("target", form.column, form.choice, form.term, _form(summary), form.stability),
        Decision(
            "regularize",
            None,
            "pooled" if summary.series else penalty.choice,
            None,
            penalty_answer(summary),
            penalty.stability,
        ),
    )


def name_of(choice: str) -> str:
    return _NAMES.get(choice, choice.replace("_", " "))


def scale_answer(summary: FitSummary) -> str:
    scale = summary.penalty.scaling
    if summary.series:
        return series.SCALE
    if summary.shape.choice == "mean":
        return "No. The model uses no column."
    if scale is None:
        return "No. Without a penalty, scaling changes no prediction."
    if scale == "none":
        return "No, as you asked: the penalty then depends on each column's units."
    why = "as you asked" if scale != "zscore" else "so that units do not sway the penalty"
    return f"Yes: {_SCALINGS[scale]}, {why}."


def transform_answer(summary: FitSummary) -> list[str]:
    """What was changed comes first: the target, or the predictors."""
    if summary.shape.choice == "mean":
        return ["No. No transform makes these columns predict."]
    target = _form(summary)
    if summary.may_be_rating:
        target += " If it is a rating, --family ordinal gives the chance of each mark."
    if summary.series:
        terms = [term_words(each.term) for each in summary.transformed]
        found = at_most(terms, 3, "{} more", slack=1)
        return [f"Yes: {listed(found)}.", target] if found else [target]
    if found := nonlinear_parts(summary):
        gain = costs(summary.shape.straight, "With straight lines alone")
        return [f"Yes: {listed(found)}.{gain}", target]
    changed = summary.form.choice != "none" and search_words(summary).transformable
    limits = {each.limit for each in summary.transforms}
    why = next((f", {_STRAIGHT[limit]}" for limit in ("shape", "gain") if limit in limits), "")
    return [f"{'Yes' if changed else 'No'}. {target}", f"No predictor was transformed{why}."]


def nonlinear_parts(summary: FitSummary) -> list[str]:
    terms = [term_words(each.term) for each in summary.transformed if each.choice != "curve"]
    found = at_most(terms, 2, "{} more transforms", slack=1)
    if summary.shape.choice != "flexible":
        return found
    if any(part.curved for part in summary.parts):
        found.append("curves")
    if any(len(part.columns) > 1 for part in summary.parts):
        found.append("columns that act together")
    if summary.forecast and summary.forecast.trend:
        found.append("a level that moves")
    return found or ["slight curves"]


def column_answer(summary: FitSummary, found: TransformChoice) -> str:
    if found.limit is not None:
        return f"Left as it is, {_STRAIGHT[found.limit]}."
    together = costs(summary.shape.straight, "With no transform, curve or pair at all")
    if found.choice == "hinge":
        return f"{found.column} gets a hinge, {found.term}.{costs(found.without, 'Without it')}"
    if found.skewness is None:
        return f"{found.column} gets a curve.{together}"
    before, after = found.skewness
    said = f"{found.column} -> {term_words(found.term)}. Skew {before:z.1f} -> {after:z.1f}."
    return said + (together if found.without is None else costs(found.without, "Without it"))


def _theta_words(theta: float) -> str:
    return f"theta {theta:.3g}" if theta < 1000 else "it varies no more than a Poisson count"


def _form(summary: FitSummary) -> str:
    if summary.series:
        return series.form_words(summary.series)
    form = summary.form
    link = form.choice.removesuffix("_link")
    if form.limit is not None:
        scale = "log-odds" if link == "logit" else f"{link} scale"
        return f"The target {_FORM_LIMITS[form.limit]}.".format(
            link=link,
            scale=scale,
            distribution=DISTRIBUTIONS.get(form.choice),
            theta=_theta_words(getattr(summary.likelihood, "theta", 0)),
            power=getattr(summary.likelihood, "power", None),
        )
    if form.choice in DISTRIBUTIONS:
        said = f"The times are fitted as {DISTRIBUTIONS[form.choice]}."
        others = (each for each in form.tried if each.choice != form.choice)
        return said + "".join(
            costs(e.against_chosen, f"As {DISTRIBUTIONS[e.choice]}") for e in others
        )
    if form.choice == "none":
        gain = _passed_over(form.tried)
        why = f"the best other form gains only {gain}" if gain else "no other form clearly gained"
        return f"The target is left as it is: {why}."
    said = _LINKS.get(form.choice, f"The target is fitted as {term_words(form.term)}.")
    plain = _left_plain(form.tried)
    gain = costs(plain, "Without that")
    gain = gain or costs(form.among_simple, "Among simple equations, without that")
    if gain or (plain or form.among_simple) is None:
        return said + gain
    return f"{said} That is a near tie on error."


def against_chosen(found: Ratio) -> str:
    """Completes "the error is ...", as `costs` does, for a gain too."""
    noise = found.tie and abs(found.ratio - 1) >= SAME
    return change(found.ratio) + (", within noise" if noise else "")


def penalty_answer(summary: FitSummary) -> str:
    if summary.series:
        return series.penalty_words(summary.series)
    penalty = summary.penalty
    size = f"{counted(penalty.rows, 'row')} for {counted(penalty.terms, 'term')}"
    name = name_of(penalty.choice)
    if penalty.choice == "mean":
        return "Yes, all the way: no term gained more than chance would."
    if penalty.choice == "none" and summary.short:
        return "No. --max-terms picks a few terms in place of a penalty."
    if penalty.choice == "none":
        gain = _passed_over(penalty.tried)
        why = (
            f"the best penalty gains only {gain}"
            if gain
            else "no penalty gains more than chance would"
        )
        return "No, as you asked." if penalty.asked else f"No. With {size}, {why}."
    does = "which shrinks the terms toward 0"
    if summary.shape.choice == "flexible":
        does = "which keeps curves smooth and weak terms small"
    elif penalty.choice != "ridge" and penalty.kept < penalty.terms:
        does = f"which keeps {penalty.kept:,} of {counted(penalty.terms, 'term')}"
    if penalty.asked:
        strength = "" if penalty.lambda_ is None else f" (λ = {penalty.lambda_:.3g})"
        return f"Yes, as you asked: {name}{strength}, {does}."
    gain = " Without it, the rows cannot settle some terms."
    for unit in [*penalty.traits.values()][:1]:
        traits = [name for name, own in penalty.traits.items() if own == unit]
        gain = (
            f" {listed(traits)} {'is' if len(traits) == 1 else 'are'} (nearly) constant within"
            f" a level of {unit}, so without it a new level could be predicted wildly."
        )
    if summary.shape.choice == "flexible":
        gain = ""
    if unpenalized := _left_plain(penalty.tried):
        gain = costs(unpenalized, "Without it")
    return f"Yes: {name}, {does}.{gain}"


def _passed_over(tried: tuple[Alternative, ...]) -> str:
    """The best gain, if one was beyond noise and still too small to be chosen."""
    ratios = [each.against_chosen for each in tried]
    clear = any(each.ratio <= 1 - SAME and not each.tie for each in ratios)
    return percent(min(each.ratio for each in ratios)) if clear else ""


def _left_plain(tried: tuple[Alternative, ...]) -> Ratio | None:
    return next((each.against_chosen for each in tried if each.choice == "none"), None)
