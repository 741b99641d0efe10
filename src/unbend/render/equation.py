"""A simple model's equation, with enough digits to use; and a flexible model's parts."""

from collections.abc import Iterator

from unbend.findings.decisions import YesNo
from unbend.findings.summary import Equation, EquationTerm, FitSummary, PartSize
from unbend.render.ratios import change
from unbend.render.short import cost_words, product_words, short_lines
from unbend.render.wording import rounded
from unbend.tables.wording import counted

_MOST_LEVELS = 6


def term_words(label: str) -> str:
    """Standing alone, I(1/x) is just 1/x."""
    return label[2:-1] if label.startswith("I(") and label.endswith(")") else label


def yes_words(label: str, yes_no: YesNo) -> str:
    """A target that is a test says what it means itself."""
    test = label.startswith("I(") and {yes_no.positive, yes_no.negative} == {"0", "1"}
    if test:
        return term_words(label) + " is false" * (yes_no.positive == "0")
    return f"{label} is {yes_no.positive}"


def response_words(label: str, link: str | None, yes_no: YesNo | None) -> str:
    """What the terms add up to."""
    if yes_no is not None:
        return f"{'log-odds' if link == 'logit' else link}({yes_words(label, yes_no)})"
    label = term_words(label)
    return label if link in (None, "identity") else f"{link}(mean {label})"


def fitted_scale(summary: FitSummary) -> str:
    return response_words(summary.form.term, summary.link, summary.yes_no)


def equation_pieces(equation: Equation, yes_no: YesNo | None, most: int | None = None) -> list[str]:
    """As in ["y = 12", "+ 3.1 log(x)"], with the `most` largest terms."""
    largest = sorted(equation.terms, key=lambda term: -term.size)[:most]
    shown = [term for term in equation.terms if most is None or term in largest]
    response = response_words(equation.response, equation.link, yes_no)
    found = [f"{response} = {rounded(*equation.intercept)}"]
    found += [piece for term in shown for piece in _pieces(term, most is not None)]
    found += ["+ the offset"] * equation.offset
    rest = len(equation.terms) - len(shown)
    return [*found, f"+ {counted(rest, 'smaller term')}"] if rest else found


def _pieces(term: EquationTerm, brief: bool) -> Iterator[str]:
    if term.kind == "absorbed" or (term.kind == "levels" and brief and term.levels > _MOST_LEVELS):
        yield f"+ {term.label}[{term.levels:,} levels]"
    elif term.kind == "levels":
        levels = (f"{level}: {rounded(b, digits)}" for level, b, digits in term.coefficients)
        yield f"+ {term.label}[{', '.join(levels)}]"
    else:
        for name, b, digits in term.coefficients:
            yield f"{'-' if b < 0 else '+'} {rounded(abs(b), digits)} {product_words(name)}"


def part_pieces(summary: FitSummary, most: int) -> list[str]:
    """A flexible model's own parts. They have no one coefficient each, so this is no equation."""
    terms = {each.column: each.term for each in summary.transformed}

    def name(part: PartSize) -> str:
        joined = " × ".join(part.columns)
        if (ahead := summary.forecast) and ahead.trend and joined == ahead.column:
            return f"trend({joined})"
        return f"curve({joined})" if part.curved else term_words(terms.get(joined, joined))

    parts = summary.parts
    found = [*map(name, parts[: most + (len(parts) == most + 1)])]
    found += [f"and {len(parts) - len(found):,} more"] * (len(parts) > len(found))
    response = fitted_scale(summary)
    return [
        f"{response} is a sum of parts, the largest first:",
        *(f"{each}," for each in found[:-1]),
        *found[-1:],
    ]


def model_pieces(summary: FitSummary, most: int) -> list[str]:
    """The saved model, and never another."""
    if summary.equation is None:
        return part_pieces(summary, most)
    return equation_pieces(summary.equation, summary.yes_no, None if summary.short else most)


def about_equation(summary: FitSummary) -> list[str]:
    """How to use a short equation; or what one would cost, where the model is none."""
    simple = summary.shape.other
    if summary.short_cost is not None:
        return [cost_words(summary.short_cost)]
    if summary.equation is not None or simple is None or summary.forecast:
        return short_lines(summary)
    noise = ", within noise" * simple.tie
    return [f"--shape simple gives an equation, whose error is {change(simple.ratio)}{noise}."]
