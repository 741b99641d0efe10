"""The answers to the three questions, each with the criterion that decided it."""

from collections.abc import Sequence

from unbend.findings.decisions import Alternative, TransformChoice
from unbend.findings.summary import FitSummary
from unbend.render.cleaning import Decision, worded_cleaning
from unbend.render.equation import term_words
from unbend.render.ratios import costs
from unbend.tables.wording import counted, listed

SCALINGS = {"zscore": "z-scores", "minmax": "min-max", "robust": "medians and quartiles"}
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
_FORM_LIMITS = {
    "written": "is as you wrote it",
    "shape": "is left as it is, as --shape linear asks",
    "units": "is left as it is, since --lambda and offsets are in its units",
    "two_values": "is left as it is: it has only two values",
}
_MOST_NAMED = 3


def decisions(summary: FitSummary) -> tuple[Decision, ...]:
    form, penalty = summary.form, summary.penalty
    transforms = [
        Decision("transform", t.column, t.choice, t.term, _transform(summary, t), t.stability)
        for t in summary.transforms
    ]
    return (
        *cleaning_decisions(summary),
        Decision("scale", None, summary.scale.choice, None, scale_answer(summary)),
        *(transforms or [Decision("transform", None, "none", None, _no_numbers(summary))]),
        Decision("target", form.column, form.choice, form.term, _form(summary), form.stability),
        Decision(
            "regularize", None, penalty.choice, None, penalty_answer(summary), penalty.stability
        ),
    )


def cleaning_decisions(summary: FitSummary) -> list[Decision]:
    said = f"Nothing to do: all {counted(summary.rows, 'row')} and every column were used."
    return [*map(worded_cleaning, summary.cleaning)] or [
        Decision("clean", None, "none", None, said)
    ]


def answers(summary: FitSummary) -> dict[str, list[str]]:
    """Under each question, a yes or a no and then the reasons."""
    return {
        "Scale?": [scale_answer(summary)],
        "Transform?": transform_answer(summary),
        "Regularize?": [penalty_answer(summary)],
    }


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
    return f"Yes: {SCALINGS[scale.choice]}, {why}."


def transform_answer(summary: FitSummary) -> list[str]:
    """What was changed comes first: the target, or the predictors."""
    shape, form = summary.shape, summary.form
    if shape.choice == "mean":
        return ["No. No transform makes these columns predict."]
    bent, target = _bent(summary), _form(summary)
    changed = form.choice != "none" and summary.yes_no is None
    if bent:
        return [f"Yes: {bent}", *([target] if changed or form.limit is None else [])]
    limits = {each.limit for each in summary.transforms}
    if "shape" in limits and not changed:
        return ["No, as --shape linear asks."]
    straight = "No predictor gains more from one than chance would." * ("gain" in limits)
    if changed:
        return [f"Yes. {target} {straight}".rstrip()]
    tried = ["a predictor"] * bool(straight) + ["the target"] * (form.limit is None)
    said = f"No: transforming {' or '.join(tried)} gained no more than chance would."
    return [(said if tried else "No: no predictor can take one.") + f" {target}" * bool(form.limit)]


def _bent(summary: FitSummary) -> str:
    """A flexible model's transforms, curves and pairs were chosen, and are measured, together."""
    shape, changed = summary.shape, summary.transformed
    named = [term_words(each.term) for each in changed if each.choice != "curve"]
    if shape.choice != "flexible":
        if not named:
            return ""
        alone = len(named) == 1
        without = changed[0].without if alone else shape.straight
        gain = costs(without, "Without it" if alone else "Without them")
        slight = "That barely lowers the error." if alone else "Each helps, given the others."
        return f"{listed(named)}.{gain or f' {slight}'}"
    found = [*_first(named, "more transform"), *["curves"] * any(p.curved for p in summary.parts)]
    found += ["columns that act together"] * any(len(p.columns) > 1 for p in summary.parts)
    found += ["a level that moves"] * bool(summary.forecast and summary.forecast.trend)
    gain = costs(shape.straight, "With straight lines alone")
    gain = gain or costs(shape.other, "With the best simple equation")
    asked = ", as --shape flexible asks" * shape.asked
    *most, last = found or ["slight curves"]
    return " and ".join(filter(None, [", ".join(most), last])) + f"{asked}.{gain}"


def _first(names: Sequence[str], noun: str) -> list[str]:
    if len(names) <= _MOST_NAMED:
        return list(names)
    return [*names[: _MOST_NAMED - 1], counted(len(names) - _MOST_NAMED + 1, noun)]


def _no_numbers(summary: FitSummary) -> str:
    return "The model has no numeric column" + " but those written" * bool(summary.named) + "."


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
    if form.limit == "yes_no":
        scale = "log-odds" if link == "logit" else f"{link} scale"
        return f"The target has two values, so it is fitted on the {scale}."
    if form.limit == "family":
        return f"The target is fitted through the {link} link, as you asked."
    if form.limit is not None:
        return f"The target {_FORM_LIMITS[form.limit]}."
    if form.choice == "none":
        return "The target is left as it is: no other form clearly gained."
    said = f"The target is fitted as {term_words(form.term)}."
    if form.choice == "log_link":
        said = "The target is fitted through a log link, so effects multiply."
    elif form.choice == "logit_link":
        said = "The target is fitted through a logit link, so it stays between 0 and 1."
    plain = next((each.against_chosen for each in form.tried if each.choice == "none"), None)
    gain = costs(plain, "Without that")
    gain = gain or costs(form.among_simple, "Among simple equations, without that")
    if gain or (plain or form.among_simple) is None:
        return said + gain
    evener = ", but it makes the misses more even in size" * form.evener
    return f"{said} That is a near tie on error{evener}."


def penalty_answer(summary: FitSummary) -> str:
    penalty = summary.penalty
    size = f"{counted(penalty.rows, 'row')} for {counted(penalty.terms, 'term')}"
    tried = {each.choice: each.against_chosen for each in penalty.tried}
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
    gain = costs(tried.get("none"), "Without it")
    if "none" not in tried:
        gain = " Without it, some terms have too few rows to settle them."
    return f"Yes: {name}, {does}.{gain}"


def _no_gain(summary: FitSummary) -> str:
    others = [each for each in summary.penalty.tried if each.choice in ("ridge", "lasso", "enet")]
    if not others:
        return "there is nothing for a penalty to steady"
    gains = any(each.against_chosen.ratio < 0.999 for each in others)
    verb = "gains" if len(others) == 1 else "gain"
    size = "too little to count on" if gains else "nothing"
    return f"{listed([*map(name_of, others)])} {verb} {size}"
