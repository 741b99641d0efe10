"""The answers to the three questions, each with the criterion that decided it."""

from unbend.engine.losses import Ratio
from unbend.findings.decisions import Alternative, TransformChoice
from unbend.findings.summary import FitSummary
from unbend.render.cleaning import Decision, cleaning_decisions
from unbend.render.targets import search_words
from unbend.render.wording import at_most, costs, joined, term_words
from unbend.tables.wording import counted, listed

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
    "family": "is fitted through the {link} link, as you asked",
}


def decisions(summary: FitSummary) -> tuple[Decision, ...]:
    form = summary.form
    penalty = summary.penalty
    transforms = [
        Decision("transform", t.column, t.choice, t.term, _transform(summary, t), t.stability)
        for t in summary.transforms
    ]
    no_numbers = f"The model has no numeric column{' but those written' if summary.named else ''}."
    return (
        *cleaning_decisions(summary),
        Decision("scale", None, summary.scale.choice, None, scale_answer(summary)),
        *(transforms or [Decision("transform", None, "none", None, no_numbers)]),
        Decision("target", form.column, form.choice, form.term, _form(summary), form.stability),
        Decision(
            "regularize", None, penalty.choice, None, penalty_answer(summary), penalty.stability
        ),
    )


def name_of(tried: Alternative) -> str:
    if tried.choice.endswith("_link"):
        return f"a {tried.choice.replace('_', ' ')}"
    return _NAMES.get(tried.choice, tried.choice)


def scale_answer(summary: FitSummary) -> str:
    scale = summary.scale
    if summary.shape.choice == "mean":
        return "No. The model uses no column."
    if not scale.penalized:
        return "No. Without a penalty, scaling changes no prediction."
    if scale.choice == "none":
        return "No, as you asked: the penalty then depends on each column's units."
    why = "as you asked" if scale.asked else "so that units do not sway the penalty"
    return f"Yes: {_SCALINGS[scale.choice]}, {why}."


def transform_answer(summary: FitSummary) -> list[str]:
    """What was changed comes first: the target, or the predictors."""
    form = summary.form
    if summary.shape.choice == "mean":
        return ["No. No transform makes these columns predict."]
    target = _form(summary)
    changed = form.choice != "none" and search_words(summary).transformable
    describe = _flexible_terms if summary.shape.choice == "flexible" else _simple_terms
    if terms := describe(summary):
        return [f"Yes: {terms}", target] if changed or form.limit is None else [f"Yes: {terms}"]
    limits = {each.limit for each in summary.transforms}
    if changed:
        straight = "No predictor gains more from one than chance would." if "gain" in limits else ""
        return [joined("Yes.", target, straight)]
    if "shape" in limits:
        return ["No, as --shape linear asks."]
    if form.limit is None:
        tried = "a predictor or the target" if "gain" in limits else "the target"
        return [f"No: transforming {tried} gained no more than chance would."]
    if "gain" in limits:
        return [f"No: transforming a predictor gained no more than chance would. {target}"]
    return [f"No: no predictor can take one. {target}"]


def _transformed(summary: FitSummary) -> list[str]:
    return [term_words(each.term) for each in summary.transformed if each.choice != "curve"]


def _simple_terms(summary: FitSummary) -> str:
    """Empty if no predictor is transformed."""
    names = _transformed(summary)
    if len(names) == 1:
        gain = costs(summary.transformed[0].without, "Without it")
        return f"{names[0]}.{gain or ' That barely lowers the error.'}"
    gain = costs(summary.shape.straight, "Without them")
    return f"{listed(names)}.{gain or ' Each helps, given the others.'}" if names else ""


def _flexible_terms(summary: FitSummary) -> str:
    """A flexible model's transforms, curves and pairs were chosen, and are measured, together."""
    shape = summary.shape
    found = at_most(_transformed(summary), 2, "{} more transforms", slack=1)
    if any(part.curved for part in summary.parts):
        found.append("curves")
    if any(len(part.columns) > 1 for part in summary.parts):
        found.append("columns that act together")
    if summary.forecast and summary.forecast.trend:
        found.append("a level that moves")
    gain = costs(shape.straight, "With straight lines alone")
    gain = gain or costs(shape.other, "With the best simple equation")
    asked = ", as --shape flexible asks" if shape.asked else ""
    *most, last = found or ["slight curves"]
    named = f"{', '.join(most)} and {last}" if most else last
    return f"{named}{asked}.{gain}"


def _transform(summary: FitSummary, found: TransformChoice) -> str:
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


def _form(summary: FitSummary) -> str:
    form = summary.form
    link = form.choice.removesuffix("_link")
    if form.limit is not None:
        scale = "log-odds" if link == "logit" else f"{link} scale"
        return f"The target {_FORM_LIMITS[form.limit]}.".format(link=link, scale=scale)
    if form.choice == "none":
        return "The target is left as it is: no other form clearly gained."
    said = _LINKS.get(form.choice, f"The target is fitted as {term_words(form.term)}.")
    plain = _left_plain(form.tried)
    gain = costs(plain, "Without that")
    gain = gain or costs(form.among_simple, "Among simple equations, without that")
    if gain or (plain or form.among_simple) is None:
        return said + gain
    return f"{said} That is a near tie on error."


def penalty_answer(summary: FitSummary) -> str:
    penalty = summary.penalty
    size = f"{counted(penalty.rows, 'row')} for {counted(penalty.terms, 'term')}"
    name = _NAMES.get(penalty.choice, penalty.choice)
    if penalty.choice == "mean":
        return "Yes, all the way: no term gained more than chance would."
    if penalty.choice == "none" and summary.short:
        return "No. --max-terms picks a few terms in place of a penalty."
    if penalty.choice == "none":
        return "No, as you asked." if penalty.asked else f"No. With {size}, {_no_gain(summary)}."
    does = "which shrinks the terms toward 0"
    if summary.shape.choice == "flexible":
        does = "which keeps curves smooth and weak terms small"
    elif penalty.choice != "ridge" and penalty.kept < penalty.terms:
        does = f"which keeps {penalty.kept:,} of {counted(penalty.terms, 'term')}"
    if penalty.asked:
        strength = "" if penalty.lambda_ is None else f" (λ = {penalty.lambda_:.3g})"
        return f"Yes, as you asked: {name}{strength}, {does}."
    gain = " Without it, some terms have too few rows to settle them."
    if unpenalized := _left_plain(penalty.tried):
        gain = costs(unpenalized, "Without it")
    return f"Yes: {name}, {does}.{gain}"


def _left_plain(tried: tuple[Alternative, ...]) -> Ratio | None:
    return next((each.against_chosen for each in tried if each.choice == "none"), None)


def _no_gain(summary: FitSummary) -> str:
    others = [each for each in summary.penalty.tried if each.choice in ("ridge", "lasso", "enet")]
    if not others:
        return "there is nothing for a penalty to steady"
    gains = any(each.against_chosen.ratio < 0.999 for each in others)
    verb = "gains" if len(others) == 1 else "gain"
    size = "too little to count on" if gains else "nothing"
    return f"{listed([*map(name_of, others)])} {verb} {size}"
