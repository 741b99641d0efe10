"""The words for a short equation: how it gives the mean, and what its length costs."""

import re

from unbend.findings.short import Length, MeanRule, Shortness
from unbend.findings.summary import Equation, FitSummary
from unbend.render.ratios import change
from unbend.render.wording import rounded
from unbend.tables.wording import counted, listed
from unbend.terms.names import plain_label

_TOKENS = re.compile(r'"(?:\\.|[^"\\])*"|`(?:\\.|[^`\\])*`|(?<![\w.])(?:as\.numeric|I)(?=\()|:')


def product_words(label: str) -> str:
    """As in `wt × (am == "yes")`, where a test counts as 1 or 0. Names and levels stay as is."""
    plain = {":": " × ", "as.numeric": "", "I": ""}
    return _TOKENS.sub(lambda found: plain.get(found[0], found[0]), label)


def mean_words(summary: FitSummary, equation: Equation, rule: MeanRule) -> str:
    """Empty where the equation gives the mean as it stands."""
    if summary.yes_no is not None:
        logit = "The probability is 1 / (1 + exp(-log-odds))."
        return (
            logit if equation.link == "logit" else f"Undo the {equation.link} for the probability."
        )
    steps = []
    if equation.link not in (None, "identity"):
        steps.append(f"undo the {equation.link}")
    elif summary.form.choice == "sqrt":
        steps.append("square that (0 if it is negative)")
    elif rule.undoes and summary.form.limit == "written":
        steps.append("undo the transform")
    elif rule.undoes:
        steps.append(f"solve {plain_label(equation.response)} for {summary.target}")
    if rule.factor != 1:
        steps.append(f"multiply by {rounded(rule.factor, 12)}")
    if rule.constant:
        steps.append(f"{'add' if rule.constant > 0 else 'subtract'} {rounded(abs(rule.constant))}")
    return f"For the mean, {' and '.join(steps)}." if steps else ""


def short_lines(summary: FitSummary) -> list[str]:
    """What follows a short equation."""
    if (short := summary.short) is None or summary.equation is None or not short.terms:
        return []
    sides = zip(("below", "above"), short.mean.limits, short.mean.reached, strict=True)
    held = [
        f"A result {side} {rounded(limit, 4)} counts as {rounded(limit, 4)}."
        for side, limit, reached in sides
        if reached and summary.yes_no is None
    ]
    said = " ".join([mean_words(summary, summary.equation, short.mean), *held]).strip()
    return [*filter(None, [said]), trade_off(short)]


def unlimited_name(short: Shortness) -> str:
    return "the flexible model" if short.unlimited_is_flexible else "no --max-terms"


def trade_off(short: Shortness) -> str:
    fewer = [each for each in short.lengths if each.max_terms < short.terms]
    more = [each for each in short.lengths if each.max_terms > short.max_terms]
    # The longest is named by the fewest terms that do as well.
    more = [each for each in more if each.against_saved.ratio == more[-1].against_saved.ratio]
    gains = short.terms == short.max_terms and more and more[0].against_saved.ratio < 1
    shown = fewer[(len(fewer) - 1) // 2 :][:1] + (more[:1] if gains else [])
    others = [f"{change(each.against_saved.ratio)} with {each.max_terms}" for each in shown]
    if unlimited := short.unlimited:
        noise = " (within noise)" * (unlimited.tie and change(unlimited.ratio)[0].isdigit())
        others.append(f"{change(unlimited.ratio)} with {unlimited_name(short)}{noise}")
    spare = "; more gained nothing" * (short.terms < short.max_terms)
    said = f"That is {counted(short.terms, 'term')}{spare}."
    return f"{said} The error is {listed(others)}." if others else said


def cost_words(cost: Length) -> str:
    words = change(cost.against_saved.ratio)
    # The quick search behind this finds no better an equation than the full one, and often worse.
    about = "up to about " if cost.against_saved.ratio > 1.05 else "about "
    about *= words != "far higher"
    return f"--max-terms {cost.max_terms} gives an equation, whose error is {about}{words}."
