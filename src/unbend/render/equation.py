"""A model in words: its equation, with enough digits to use; or a flexible model's parts."""

import re
from collections.abc import Iterator

from unbend.findings.summary import Equation, EquationTerm, FitSummary, PartSize, Shortness
from unbend.render.targets import TargetWords
from unbend.render.vocabulary import search_words
from unbend.render.wording import at_most, change, rounded, term_words
from unbend.tables.wording import counted, listed

_MOST_LEVELS = 6
# Quoted names and levels are matched too, so that what is inside them stays as it is.
_TOKENS = re.compile(r'"(?:\\.|[^"\\])*"|`(?:\\.|[^`\\])*`|(?<![\w.])(?:as\.numeric|I)(?=\()|:')
_PLAINER = {":": " × ", "as.numeric": "", "I": ""}


def fitted_scale(summary: FitSummary) -> str:
    """What the model's terms add up to."""
    scale = search_words(summary, summary.form.term).left_side(summary.link)
    return _uncalibrated(scale) if summary.calibrated else scale


def _uncalibrated(scale: str) -> str:
    return f"uncalibrated {scale}"


def model_pieces(summary: FitSummary, most: int) -> list[str]:
    """The saved model, and never another. A short equation is given whole."""
    if (equation := summary.equation) is None:
        return _part_pieces(summary, most)
    words = search_words(summary, equation.response)
    return equation_pieces(equation, words, None if summary.short else most)


def equation_pieces(equation: Equation, words: TargetWords, most: int | None = None) -> list[str]:
    """As in ["y = 12", "+ 3.1 log(x)"], with the `most` largest terms."""
    largest = sorted(equation.terms, key=lambda term: -term.size)[:most]
    scale = words.left_side(equation.link)
    if equation.calibrated:
        scale = _uncalibrated(scale)
    pieces = [f"{scale} = {rounded(*equation.intercept)}"]
    for term in equation.terms:
        if most is None or term in largest:
            pieces += _term_pieces(term, brief=most is not None)
    if equation.offset:
        pieces.append("+ the offset")
    if rest := len(equation.terms) - len(largest):
        pieces.append(f"+ {counted(rest, 'smaller term')}")
    return pieces


def _term_pieces(term: EquationTerm, brief: bool) -> Iterator[str]:
    if term.kind == "number":
        for name, b, digits in term.coefficients:
            # As in `wt × (am == "yes")`, where a test counts as 1 or 0.
            product = _TOKENS.sub(lambda found: _PLAINER.get(found[0], found[0]), name)
            yield f"{'-' if b < 0 else '+'} {rounded(abs(b), digits)} {product}"
    elif term.kind == "absorbed" or (brief and term.levels > _MOST_LEVELS):
        yield f"+ {term.label}[{term.levels:,} levels]"
    else:
        levels = (f"{level}: {rounded(b, digits)}" for level, b, digits in term.coefficients)
        yield f"+ {term.label}[{', '.join(levels)}]"


def _part_pieces(summary: FitSummary, most: int) -> list[str]:
    """A flexible model's own parts. They have no one coefficient each, so this is no equation."""
    terms = {each.column: each.term for each in summary.transformed}

    def name(part: PartSize) -> str:
        columns = " × ".join(part.columns)
        if (forecast := summary.forecast) and forecast.trend and columns == forecast.column:
            return f"trend({columns})"
        return f"curve({columns})" if part.curved else term_words(terms.get(columns, columns))

    names = at_most([*map(name, summary.parts)], most, "and {} more", slack=1)
    lead = f"{fitted_scale(summary)} is a sum of parts, the largest first:"
    return [lead, *(f"{each}," for each in names[:-1]), *names[-1:]]


def about_equation(summary: FitSummary) -> Iterator[str]:
    """How the model gives its predictions; and what an equation would cost, where it is none."""
    short = summary.short
    if summary.calibrated:
        what = "chances" if summary.yes_no else "predictions"
        yield f"The {what} are then calibrated, to match what happened on held-out rows."
    if cost := summary.short_cost:
        # The quick search behind this finds no better an equation than the full one would.
        size = change(cost.against_saved.ratio)
        yield f"--max-terms {cost.max_terms} gives an equation, whose error may be {size}."
    elif summary.equation and short and short.terms:
        if undoing := search_words(summary).undoing(summary, summary.equation):
            yield undoing
        yield trade_off(short)


def unlimited_name(short: Shortness) -> str:
    return "the flexible model" if short.unlimited_is_flexible else "no --max-terms"


def trade_off(short: Shortness) -> str:
    fewer = [each for each in short.lengths if each.max_terms < short.terms]
    more = [each for each in short.lengths if each.max_terms > short.max_terms]
    shown = fewer[-1:] + more[-1:]
    others = [f"{change(each.against_saved.ratio)} with {each.max_terms}" for each in shown]
    if short.unlimited:
        noise = " (within noise)" if short.unlimited.tie else ""
        others.append(f"{change(short.unlimited.ratio)} with {unlimited_name(short)}{noise}")
    spare = "; more gained nothing" if short.terms < short.max_terms else ""
    said = f"That is {counted(short.terms, 'term')}{spare}."
    return f"{said} The error is {listed(others)}." if others else said
