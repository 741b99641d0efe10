"""R's codings of a factor, besides indicators: contr.sum, contr.helmert and contr.poly."""

from typing import Literal

import numpy as np

from unbend.passes.blocks import Floats

Coding = Literal["sum", "helmert", "poly"]


def contrast_matrix(coding: Coding, levels: int) -> Floats:
    """A row for each level, and one column fewer."""
    if coding == "sum":
        return np.vstack([np.eye(levels - 1), -np.ones(levels - 1)])
    if coding == "helmert":
        return (np.diag(np.arange(levels)) - np.triu(np.ones((levels, levels)), 1))[:, 1:]
    # Legendre's polynomials span the same spaces as plain powers, and lose fewer digits.
    q, r = np.linalg.qr(np.polynomial.legendre.legvander(np.linspace(-1, 1, levels), levels - 1))
    return (q * np.sign(r.diagonal()))[:, 1:]


def contrast_names(coding: Coding, width: int) -> list[str]:
    if coding == "poly":
        return [".L", ".Q", ".C", *(f"^{degree}" for degree in range(4, width + 1))][:width]
    return [str(k + 1) for k in range(width)]
