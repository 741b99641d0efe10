"""Variance inflation, and which terms nearly determine which."""

from collections.abc import Sequence

import numpy as np
from scipy.linalg.lapack import dtrtri

from unbend.inference.equation import FittedEquation
from unbend.inference.finding import Finding, Setting, listed, rounded
from unbend.model.model import Alias
from unbend.terms.learning import distinct

_MOST_VIF = 10.0
_LEAST_PART = 0.25  # Of the largest standardized multiple, for a term to be named as a partner.


class Inflation:
    """Worked from the coefficients' correlations, so it needs no rows."""

    def __init__(self, equation: FittedEquation) -> None:
        design, root = equation.design, equation.root
        self._design = design
        self._term_of = np.repeat(np.arange(len(design.terms)), [len(s) for s in design.spans])[
            equation.kept
        ]
        self._root = root / np.linalg.norm(root, axis=1)[:, None]
        self._inverse = self._root
        if len(root):  # Columns whose inner products are the design's own, in the same scale.
            self._inverse = dtrtri(np.linalg.qr(self._root.T, mode="r"))[0]
        self.by_term = {int(k): self._generalized(k) for k in np.unique(self._term_of)}

    def _generalized(self, term: int) -> float:
        """Fox and Monette's (1992) GVIF, which is the VIF for a term of one column."""
        members = self._term_of == term
        sides = self._root[members], self._inverse[members]
        return float(np.exp(sum(np.linalg.slogdet(side @ side.T)[1] for side in sides)))

    @property
    def by_label(self) -> dict[str, float]:
        return {self._design.labels[k]: value for k, value in self.by_term.items()}

    def per_column(self, term: int) -> float:
        return float(self.by_term[term] ** (1 / np.count_nonzero(self._term_of == term)))

    def partners(self, term: int) -> list[int]:
        """The terms that count most in a regression of this one on the others, largest first."""
        members = self._term_of == term
        multiples = np.abs(self._root[members] @ self._root.T).max(axis=0)
        parts = np.where(members, 0, multiples * np.linalg.norm(self._inverse, axis=1))
        order = np.argsort(-parts)[: np.count_nonzero(parts > _LEAST_PART * parts.max())]
        return list(dict.fromkeys(self._term_of[order].tolist()))

    def related(self, term: int, other: int) -> bool:
        """Whether they are built from a common column, as x and x² are."""
        return not set(self.columns(term)).isdisjoint(self.columns(other))

    def columns(self, term: int) -> tuple[str, ...]:
        design = self._design
        return distinct(design.variables[i].columns for i in design.terms[term].variables)


def collinearity(
    equation: FittedEquation, inflation: Inflation, aliases: Sequence[Alias], setting: Setting
) -> Finding | None:
    labels, names = equation.design.labels, equation.design.names
    if aliases:
        first, rest = aliases[0], [names[alias.column] for alias in aliases[1:]]
        makers = [names[column] for column in first.others]
        cause = f"is exactly determined by {listed(makers)}" if makers else "is constant"
        also = f", and {listed(rest)} cannot be estimated either" if rest else ""
        sentence = f"{names[first.column]} {cause}, so it has no estimate{also}."
        advice = "Leave out what is redundant; the fitted values will not change."
        return Finding("collinearity", True, sentence, advice, float("inf"))
    if len(inflation.by_term) < 2:
        return None
    sizes = {term: inflation.per_column(term) for term in inflation.by_term}
    if not setting.written:  # The user never saw a search's terms, and knows only the columns.
        labels = tuple(":".join(inflation.columns(k)) for k in range(len(labels)))
    ranked = sorted(sizes, key=lambda term: -sizes[term])
    after = " after the penalty" if setting.shrunk else ""
    for term in (term for term in ranked if sizes[term] >= _MOST_VIF):
        partners = inflation.partners(term)
        if not inflation.related(term, partners[0]):
            others = list(dict.fromkeys(labels[k] for k in partners if labels[k] != labels[term]))
            sentence = (
                f"{labels[term]} is nearly determined by {listed(others)} "
                f"(VIF {rounded(sizes[term])}{after}), so their separate effects are uncertain."
            )
            advice = "Predictions are unharmed; to read the effects, drop or combine some of them."
            return Finding("collinearity", True, sentence, advice, sizes[term])
    top = ranked[0]
    largest = f"largest VIF {rounded(sizes[top])}{after}, for {labels[top]}"
    sentence = f"No term is nearly determined by the others ({largest})."
    if sizes[top] >= _MOST_VIF:
        sentence = f"Only terms built from the same column overlap, as they must ({largest})."
    return Finding("collinearity", False, sentence, "", sizes[top])
