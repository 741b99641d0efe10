"""The other names that R's packages, NumPy and patsy give to the same function or constant."""

import math
import re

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
