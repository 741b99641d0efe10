"""A model as an R function that needs no package."""

import re
from itertools import chain
from typing import Any

from unbend.export.program import (
    ARITHMETIC,
    ATOM,
    BOTH,
    COMPARISON,
    EITHER,
    SIGNED,
    SIGNS,
    Code,
    Language,
    calls,
    helpers_for,
    indent,
    listing,
)
from unbend.export.symbols import Symbol
from unbend.export.trace import FLAG, FLAG_USAGE, introduction, trace, unseen_flag
from unbend.model.model import Model
from unbend.tables.names import BLANKS, PADDING
from unbend.tables.table import ColumnReading

_MARGIN = "  "
_SAME_NAME = (
    "exp",
    "expm1",
    "log",
    "log1p",
    "log2",
    "log10",
    "sqrt",
    "sinh",
    "sin",
    "cos",
    "floor",
)
_KEYWORDS = "if else repeat while function for in next break TRUE FALSE NULL Inf NaN NA NA_real_"


def _string(text: str) -> str:
    """In ASCII, so that it reads the same in every locale."""
    escaped = re.sub(r'["\\]', r"\\\g<0>", text)
    return '"' + re.sub(r"[^ -~]", lambda found: f"\\U{{{ord(found[0]):x}}}", escaped) + '"'


_HELPERS = {
    "number": """number <- function(x) {
  if (is.numeric(x) || is.logical(x)) return(as.numeric(x))
  value <- as.numeric(x <- trimws(text(x)))
  unread <- is.na(value) & !x %in% c("", "NA", "NaN")
  if (any(unread)) stop("Not a plain number: ", x[unread][1])
  value
}""",
    "days": """days <- function(x, utc) {
  if (inherits(x, "POSIXt")) x <- format(x, "%F %H:%M:%OS6%z")
  x <- sub("T", " ", trimws(text(x)))
  offset <- gsub(":", "", sub("^.{10}[0-9:. ]*|^.{0,9}$", "", x))
  x <- trimws(sub("^(.{10}[0-9:. ]*)[-+Z][0-9:]*$", "\\\\1", x))
  ahead <- as.numeric(substr(paste0(offset, "00"), 1, 5))
  ahead <- ifelse(utc & !is.na(ahead), (ahead - 40 * trunc(ahead / 100)) / 1440, 0)
  filled <- paste0(x, substring("0000-00-00 00:00:00", nchar(x) + 1))
  value <- as.numeric(as.POSIXct(filled, "UTC", format = "%Y-%m-%d %H:%M:%OS")) / 86400
  unread <- !x %in% c("", "NA") & (is.na(value) | !grepl("^[0-9]{4}-", x))
  if (any(unread)) stop("Not an ISO date: ", x[unread][1])
  replace(value - ahead, x == "", NA)
}""",
    "column": f"""column <- function(...) {{
  fold <- function(x) tolower(gsub({_string(f"[{BLANKS}]")}, "", text(x)))
  at <- c(match(c(...), text(names(data))), match(make.names(c(...)), names(data)))
  near <- which(fold(names(data)) %in% fold(c(...)))
  at <- c(at[!is.na(at)], if (length(near) == 1) near)
  if (!length(at)) stop("The data has no column ", ..1)
  data[[at[1]]]
}}""",
    "text": """text <- function(x) {
  words <- if (is.numeric(x)) sprintf("%.15g", x) else as.character(x)
  words[is.na(x)] <- ""
  unmarked <- Encoding(words) == "unknown" & validUTF8(words)
  if (any(unmarked)) Encoding(words)[unmarked] <- "UTF-8"
  enc2utf8(words)
}""",
    "trim": f"trim <- function(x) trimws(x, whitespace = {_string(f'[{PADDING}]')})",
    "swap": """swap <- function(x, pairs) {
  for (k in seq(1, length(pairs), 2)) x <- gsub(pairs[k], pairs[k + 1], x, fixed = TRUE)
  x
}""",
    "look_up": """look_up <- function(key, levels, values, unseen, missing) {
  value <- c(values, unseen)[match(key, levels, nomatch = length(levels) + 1)]
  replace(value, is.na(key) | key == "", missing)
}""",
    "fill": "fill <- function(x, value) replace(x, !is.finite(x), value)",
    "pick": "pick <- function(test, yes, no) ifelse(test %in% TRUE, yes, no)",
    "piecewise": """piecewise <- function(x, breaks, ...) {
  cbind(x, ...)[cbind(seq_along(x), findInterval(x, breaks) + 2)]
}""",
}


class _R(Language):
    nan, infinity = "NA_real_", "Inf"
    reserved = frozenset([*_KEYWORDS.split(), "NA_integer_", *_HELPERS, "data"])
    templates = (
        ARITHMETIC
        | {name: (f"{{0:4}} {sign} {{1:4}}", COMPARISON) for name, sign in SIGNS.items()}
        | calls(**{name: name for name in _SAME_NAME})
        | calls(absolute="abs", arcsinh="asinh", isnan="is.na", isfinite="is.finite")
        | calls(arcsin="asin", arctan="atan")
        | calls(number="number", text="text", lower="tolower", trim="trim")
        | {
            "date": ("days({0}, utc = {detail})", ATOM),
            "swap": ("swap({0}, {detail})", ATOM),
            "among": ("{0:7} %in% {detail}", COMPARISON),
            "unpoint": ('sub("[.]+0*$", "", {0})', ATOM),
            "unzero": ('sub("^0+([0-9]+)$", "\\\\1", {0})', ATOM),
            "marked": ('paste0(" ", {0})', ATOM),
            "blank_if": ('ifelse({0}, "", {1})', ATOM),
            "logical_and": ("{0:2} & {1:2}", BOTH),
            "logical_or": ("{0:1} | {1:1}", EITHER),
            "logical_not": ("!{0:7} %in% TRUE", BOTH),
            "where": ("pick({0}, {1}, {2})", ATOM),
            "power": ("{0:7}^{1:7}", SIGNED),
            "fill": ("fill({0}, {1})", ATOM),
            "clip": ("pmin(pmax({0}, {1}), {2})", ATOM),
            "minimum": ("pmin({0}, {1})", ATOM),
            "maximum": ("pmax({0}, {1})", ATOM),
        }
    )

    def cell(self, column: ColumnReading) -> str:
        return f"column({', '.join(map(_string, filter(None, [column.heading, column.name])))})"

    def detail(self, symbol: Symbol) -> Any:
        if not isinstance(texts := symbol.detail, tuple):
            return str(texts).upper()
        return _vector(list(map(_string, chain(*texts) if symbol.operation == "swap" else texts)))

    def lookup(self, symbol: Symbol, key: Code) -> Code:
        levels = symbol.detail
        keys = _vector([_string(k) if isinstance(k, str) else self.number(k) for k in levels.keys])
        arguments = [
            key.text,
            keys,
            _vector(list(map(self.number, levels.values))),
            f"unseen = {self.number(levels.unseen)}, missing = {self.number(levels.missing)}",
        ]
        return Code(f"look_up({listing(arguments, _MARGIN)})")

    def piecewise(self, breaks: list[str], x: Code, branches: list[Code]) -> Code:
        arguments = [x.text, _vector(breaks), *map(format, branches)]
        return Code(f"piecewise({listing(arguments, _MARGIN)})")


def _vector(items: list[str]) -> str:
    return f"c({listing(items, _MARGIN)})"


def r_script(model: Model) -> str:
    usage = "predict_unbend(data) gives a number for each row, or NA where it cannot predict."
    script = "".join(f"# {line}\n" for line in (*introduction(model), usage))
    script += _function("predict_unbend", prediction := trace(model))
    if (flag := unseen_flag(prediction)) is not None:
        script += f"\n# {FLAG_USAGE}\n{_function(FLAG, flag)}"
    return script


def _function(name: str, symbol: Symbol) -> str:
    language = _R()
    result = language.write(symbol)
    lines = [f"{step.name} <- {step.code.laid_out(_MARGIN)}" for step in language.steps]
    lines += [f"prediction <- {result.laid_out(_MARGIN)}", "rep_len(prediction, nrow(data))"]
    helpers = helpers_for("".join(lines), _HELPERS)
    body = indent("\n".join([*helpers, "", *lines]).strip(), _MARGIN).replace("\n  \n", "\n\n")
    return f"{name} <- function(data) suppressWarnings({{\n  {body}\n}})\n"
