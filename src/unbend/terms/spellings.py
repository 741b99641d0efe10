"""The other names that R's packages, NumPy and patsy give to the same function or constant."""

import math
import re
from collections.abc import Iterable
from difflib import SequenceMatcher

TRUTH_CONSTANTS = {"TRUE": 1.0, "T": 1.0, "True": 1.0, "FALSE": 0.0, "F": 0.0, "False": 0.0}
CONSTANTS = TRUTH_CONSTANTS | {
    **dict.fromkeys(["pi", "np.pi"], math.pi),
    **dict.fromkeys(["Inf", "np.inf"], math.inf),
    **dict.fromkeys(["NA", "np.nan"], math.nan),
}
SIGNS = {"&&": "&", "and": "&", "||": "|", "or": "|"}
_PACKAGE = re.compile(r"^(np\.|numpy\.|\w+::)")
_SYNONYMS = {
    "L": "lag",
    "d": "diff",
    "absolute": "abs",
    "arccos": "acos",
    "arcsin": "asin",
    "arcsinh": "asinh",
    "arctan": "atan",
    "arctanh": "atanh",
    "arccosh": "acosh",
    "as.double": "as.numeric",
    "as.factor": "factor",
    "as.ordered": "ordered",
    "ceil": "ceiling",
    "droplevels": "factor",
    "if_else": "ifelse",
    "isnan": "is.na",
    "ln": "log",
    "logb": "log",
    "logit": "qlogis",
    "maximum": "pmax",
    "minimum": "pmin",
    "polym": "poly",
    "where": "ifelse",
}


def usual_name(function: str) -> str:
    bare = _PACKAGE.sub("", function)
    return _SYNONYMS.get(bare, bare)


def likely_meant(word: str, choices: Iterable[str]) -> str:
    """A suggestion, with a leading space, only for what looks like a slip of the fingers.

    Among short names one changed letter is another word: lag is no slip for log.
    """

    def likeness(choice: str) -> float:
        typed = word.casefold()
        meant = choice.casefold()
        swapped = len(typed) > 2 and sorted(typed) == sorted(meant)
        if typed == meant or swapped:
            return 1.0
        near = len(typed) > 2 and abs(len(typed) - len(meant)) < 2 and typed[0] == meant[0]
        return SequenceMatcher(None, typed, meant).ratio() if near else 0.0

    best = max(choices, key=likeness, default="")
    return f' Did you mean "{best}"?' if best and likeness(best) >= 0.8 else ""
