"""Variance inflation, and which terms nearly determine which."""

import numpy as np
from scipy.linalg.lapack import dtrtri

from unbend.model.model import Model
from unbend.record import Record

LARGE_VIF = 10.0
_LEAST_PART = 0.25  # Of the largest standardized multiple, for a term to be named as a partner.


class Aliasing(Record):
    term: str
    makers: tuple[str, ...]  # That determine it exactly; none if it is constant.
    others: tuple[str, ...]  # That have no estimate either.
    statistic: float = np.inf


class Collinearity(Record):
    statistic: float  # The term's VIF, for each of its columns.
    term: str
    partners: tuple[str, ...]  # None unless the VIF is large, and other columns make it so.


def collinearity(
    model: Model, written: bool
) -> tuple[dict[str, float], Aliasing | Collinearity | None]:
    """Each term's VIF, and the worst case. It is worked from the coefficients' correlations."""
    design = model.design
    kept = list(model.leverage.columns)
    term_of = np.repeat(range(len(design.terms)), list(map(len, design.spans)))[kept]
    root = np.array(model.leverage.root) if kept else np.zeros((0, 0))
    root /= np.linalg.norm(root, axis=1)[:, None]
    # Columns whose inner products are the design's own, in the same scale.
    inverse = dtrtri(np.linalg.qr(root.T, mode="r"))[0] if len(root) else root
    vif = {}
    per_column = {}
    for term in np.unique(term_of).tolist():
        # Fox and Monette's (1992) GVIF, which is the VIF for a term of one column.
        sides = root[term_of == term], inverse[term_of == term]
        size = float(np.exp(sum(np.linalg.slogdet(side @ side.T)[1] for side in sides)))
        vif[design.labels[term]] = size
        per_column[term] = size ** (1 / len(sides[0]))
    if aliases := [alias for alias in model.aliases if not alias.levels]:
        first, *rest = (design.names[alias.column] for alias in aliases)
        return vif, Aliasing(first, tuple(design.names[j] for j in aliases[0].others), tuple(rest))
    if len(per_column) < 2:
        return vif, None

    def label(term: int) -> str:
        """The user never saw a search's terms, and knows only the columns."""
        return design.labels[term] if written else ":".join(design.columns_of(term))

    ranked = sorted(per_column, key=lambda term: -per_column[term])
    for term in (term for term in ranked if per_column[term] >= LARGE_VIF):
        # Its partners count most in a regression of this term on the others.
        multiples = np.abs(root[term_of == term] @ root.T).max(axis=0)
        parts = np.where(term_of == term, 0, multiples * np.linalg.norm(inverse, axis=1))
        partners = term_of[np.argsort(-parts)[: (parts > _LEAST_PART * parts.max()).sum()]]
        # Terms that are built from one column, as x and x² are, are bound to go together.
        if set(design.columns_of(term)).isdisjoint(design.columns_of(partners[0])):
            others = dict.fromkeys(name for name in map(label, partners) if name != label(term))
            return vif, Collinearity(per_column[term], label(term), tuple(others))
    return vif, Collinearity(per_column[ranked[0]], label(ranked[0]), ())
