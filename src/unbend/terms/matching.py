"""From a column's cells to the codes of known levels, in a form that exports can run too."""

from functools import singledispatch
from typing import Any

import numpy as np

from unbend.passes.blocks import Floats, Ints, Labels
from unbend.tables.names import match_all
from unbend.terms.names import name_number


@singledispatch
def as_labels(x: Floats) -> Labels:
    """Numbers as levels. As in R, those that agree to 15 digits are one level."""
    values, codes = np.unique(x, return_inverse=True)
    codes[np.isnan(x)] = -1
    return Labels(codes, tuple(name_number(float(value)) for value in values))


@singledispatch
def match_levels(labels: Any, code_of: dict[str, int], unseen: int, missing: int) -> Ints:
    """Like `recode`, but "East " means "east" if there is no other such level."""
    codes = labels.recode(code_of, unknown=unseen, missing=missing)
    if unseen not in codes:
        return codes
    strangers = [labels.levels[k] for k in np.unique(labels.codes[codes == unseen])]
    known = list(code_of)
    respelt = {word: code_of[known[k]] for word, k in match_all(strangers, known).items()}
    return labels.recode(code_of | respelt, unknown=unseen, missing=missing)
