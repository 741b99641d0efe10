"""Variance inflation, and which terms nearly determine which."""

from collections.abc import Sequence

import msgspec
import numpy as np
from scipy.linalg.lapack import dtrtri

from unbend.inference.equation import FittedEquation
from unbend.model.model import Alias
from unbend.terms.learning import distinct

LARGE_VIF = 10.0
_LEAST_PART = 0.25  # Of the largest standardized multiple, for a term to be named as a partner.


class Aliasing(msgspec.Struct, frozen=True):
    term: str
    makers: tuple[str, ...]  # That determine it exactly; none if it is constant.
    others: tuple[str, ...]  # That have no estimate either.
    statistic: float = np.inf


class Collinearity(msgspec.Struct, frozen=True):
    statistic: float  # The term's VIF, for each of its columns.
    term: str
    partners: tuple[str, ...]  # None unless the VIF is large, and other columns make it so.


class Inflation:
    """Worked from the coefficients' correlations, so it needs no rows."""

    def __init__(self, equation: FittedEquation, aliases: Sequence[Alias]) -> None:
        design, root = equation.design, equation.root
        self.design, self.aliases = design, aliases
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
        return {self.design.labels[k]: value for k, value in self.by_term.items()}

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
        design = self.design
        return distinct(design.variables[i].columns for i in design.terms[term].variables)


def collinearity(inflation: Inflation, written: bool) -> Aliasing | Collinearity | None:
    labels, names, aliases = inflation.design.labels, inflation.design.names, inflation.aliases
    if aliases:
        first, *rest = (names[alias.column] for alias in aliases)
        return Aliasing(first, tuple(names[column] for column in aliases[0].others), tuple(rest))
    if len(inflation.by_term) < 2:
        return None
    sizes = {term: inflation.per_column(term) for term in inflation.by_term}
    if not written:  # The user never saw a search's terms, and knows only the columns.
        labels = tuple(":".join(inflation.columns(k)) for k in range(len(labels)))
    ranked = sorted(sizes, key=lambda term: -sizes[term])
    for term in (term for term in ranked if sizes[term] >= LARGE_VIF):
        partners = inflation.partners(term)
        if not inflation.related(term, partners[0]):
            others = dict.fromkeys(labels[k] for k in partners if labels[k] != labels[term])
            return Collinearity(sizes[term], labels[term], tuple(others))
    return Collinearity(sizes[ranked[0]], labels[ranked[0]], ())
