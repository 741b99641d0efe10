"""A simple model's equation, with enough digits to use; and a flexible model's parts."""

from collections.abc import Iterator

from unbend.findings.decisions import YesNo
from unbend.findings.summary import Equation, EquationTerm, FitSummary, PartSize
from unbend.inference.finding import rounded
from unbend.render.ratios import change
from unbend.tables.wording import counted
from unbend.terms.names import plain_label

_MOST_LEVELS = 6


def response_words(label: str, link: str | None, yes_no: YesNo | None) -> str:
    """What the terms add up to."""
    label = plain_label(label)
    if yes_no is not None:
        return f"{'log-odds' if link == 'logit' else link}({label} is {yes_no.positive})"
    return label if link in (None, "identity") else f"{link}(mean {label})"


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
            yield f"{'-' if b < 0 else '+'} {rounded(abs(b), digits)} {plain_label(name)}"


def part_pieces(summary: FitSummary, most: int) -> list[str]:
    """A flexible model as a sum of its own parts, the largest first."""
    terms = {each.column: each for each in summary.transformed}

    def name(part: PartSize) -> str:
        if (ahead := summary.forecast) and ahead.trend and part.columns == (ahead.column,):
            return f"trend({ahead.column})" + f" + seasons({ahead.column})" * ahead.seasonal
        if len(part.columns) > 1 or part.columns[0] not in terms:
            return " × ".join(part.columns)
        return (
            f"curve({part.columns[0]})" if part.columns in curved else terms[part.columns[0]].term
        )

    curved = {part.columns for part in summary.parts if part.kind == "curve" and part.notable}
    parts = [part for part in summary.parts if part.kind != "curve" and part.columns]
    found = [plain_label(name(part)) for part in parts[: most + (len(parts) == most + 1)]]
    found += [counted(len(parts) - len(found), "smaller part")] * (len(parts) > len(found))
    response = response_words(summary.form.term, summary.link, summary.yes_no)
    return [f"{response} = {found[0]}", *(f"+ {piece}" for piece in found[1:])]


def model_pieces(summary: FitSummary, most: int) -> list[str]:
    """The saved model, and never another."""
    if summary.equation is None:
        return part_pieces(summary, most)
    return equation_pieces(summary.equation, summary.yes_no, most)


def shorter_model(summary: FitSummary) -> str:
    """What an equation would cost, where the model is none."""
    simple = summary.shape.other
    if summary.equation is not None or simple is None or summary.forecast:
        return ""
    return f"--shape simple gives an equation, whose error is {change(simple.ratio)}."
