"""A model as an R function that needs no package."""

import re

from unbend.export.program import BOTH, COMPARISON, EITHER, OPERATORS, SIGNED, Code, indent, listing
from unbend.export.script import HELPER_CALLS, SAME_NAME, Script
from unbend.export.symbols import Levels, Symbol
from unbend.export.trace import FLAG, FLAG_USAGE, introduction, trace, unseen_flag
from unbend.model.model import Model
from unbend.tables.names import BLANKS, PADDING

_KEYWORDS = "if else repeat while function for in next break TRUE FALSE NULL Inf NaN NA NA_real_"
_FUNCTION = """{name} <- local({{
  # Inside the function, R would spend seconds compiling these steps, to no gain.
  steps <- quote({{
    {body}
  }})
  function(data) suppressWarnings(eval(steps))
}})
"""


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
    "look_up": """look_up <- function(key, levels, values, unseen, missing) {
  value <- c(values, unseen)[match(key, levels, nomatch = length(levels) + 1)]
  replace(value, is.na(key) | key == "", missing)
}""",
    "fill": "fill <- function(x, value) replace(x, !is.finite(x), value)",
    "pick": "pick <- function(test, yes, no) ifelse(test %in% TRUE, yes, no)",
    "piecewise": """piecewise <- function(x, breaks, pieces) {
  do.call(cbind, c(list(x), pieces))[cbind(seq_along(x), findInterval(x, breaks) + 2)]
}""",
}


class _R(Script):
    nan = "NA_real_"
    infinity = "Inf"
    helpers = _HELPERS
    reserved = (*_KEYWORDS.split(), "NA_integer_", *_HELPERS, "data")
    string = staticmethod(_string)
    functions = HELPER_CALLS | {
        **{name: f"{name}({{0}})" for name in SAME_NAME},
        "absolute": "abs({0})",
        "arcsinh": "asinh({0})",
        "arcsin": "asin({0})",
        "arctan": "atan({0})",
        "isnan": "is.na({0})",
        "isfinite": "is.finite({0})",
        "where": "pick({0}, {1}, {2})",
        "clip": "pmin(pmax({0}, {1}), {2})",
        "minimum": "pmin({0}, {1})",
        "maximum": "pmax({0}, {1})",
        "date": "days({0}, utc = FALSE)",
        "date in UTC": "days({0}, utc = TRUE)",
        "lower": "tolower({0})",
        "swap": "gsub({1}, {2}, {0}, fixed = TRUE)",
        "unpoint": 'sub("[.]+0*$", "", {0})',
        "unzero": 'sub("^0+([0-9]+)$", "\\\\1", {0})',
        "marked": 'paste0(" ", {0})',
        "blank_if": 'ifelse({0}, "", {1})',
        "cell": "column({0})",
        "piecewise": "piecewise({0}, c({1}), list({2}))",
        "step": "{0} <- {1}",
        "result": "prediction <- {0}\nrep_len(prediction, nrow(data))",
        "item": "{0}, rep_len({1}, nrow(data))",
        "results": "parts <- list({0})\n"
        "list2DF(setNames(parts[c(FALSE, TRUE)], parts[c(TRUE, FALSE)]))",
    }
    operators = OPERATORS | {
        "among": ("{0:7} %in% c({1})", COMPARISON),
        "logical_and": ("{0:2} & {1:2}", BOTH),
        "logical_or": ("{0:1} | {1:1}", EITHER),
        "logical_not": ("!{0:7} %in% TRUE", BOTH),
        "power": ("{0:7}^{1:7}", SIGNED),
    }

    def lookup(self, levels: Levels, key: Code) -> str:
        unseen, missing = map(self.number, levels.others)
        arguments = [
            key.text,
            f"c({self.vector(levels.keys)})",
            f"c({self.vector(levels.values)})",
            f"unseen = {unseen}, missing = {missing}",
        ]
        return f"look_up({listing(arguments, self.margin)})"

    def function(self, name: str, result: Symbol | dict[str, Symbol]) -> str:
        body = self.body(result)
        body = "\n".join([*self.helpers_for(body), "", body]).strip()
        body = indent(body, 2 * self.margin).replace("\n    \n", "\n\n")
        return _FUNCTION.format(name=name, body=body)


def r_script(model: Model) -> str:
    usage = "predict_unbend(data) gives a number for each row, or NA where it cannot predict."
    script = "".join(f"# {line}\n" for line in (*introduction(model), usage))
    prediction, chances = trace(model)
    script += _R().function("predict_unbend", prediction)
    if chances:
        script += f"\n{_R().function('chances_unbend', chances)}"
    if (flag := unseen_flag(prediction)) is not None:
        script += f"\n# {FLAG_USAGE}\n{_R().function(FLAG, flag)}"
    return script
