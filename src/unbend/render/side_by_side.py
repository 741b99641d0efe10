"""`compare --table`: the models' coefficients side by side, as journals print them."""

import re
from collections.abc import Callable, Sequence
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import polars as pl

from unbend.errors import UnbendError
from unbend.inference.analysis import Analysis
from unbend.inference.coefficients import Coefficient
from unbend.model.families import Quantile
from unbend.model.likelihood import Likelihood
from unbend.options import File
from unbend.render.comparison import held_out_scores, measured, score_name
from unbend.render.latex import latex_escaped
from unbend.tables.spreadsheet import write_workbook
from unbend.tables.wording import counted, listed
from unbend.terminal import printable
from unbend.terms.design import INTERCEPT

Row = list[str]
_STARS = 0.05, 0.01, 0.001


class SideBySide(NamedTuple):
    # Its heading, coefficients and measures. A row starts with a name; the heading is all names.
    parts: list[list[Row]]
    note: str


def side_by_side(models: Sequence[Analysis]) -> SideBySide:
    found = [{row.term: row for row in (*m.coefficients, *m.own_coefficients)} for m in models]
    last = {INTERCEPT, *(row.term for row in models[0].own_coefficients)}
    terms = sorted(dict.fromkeys(term for own in found for term in own), key=last.__contains__)
    coefficients = []
    for term in terms:
        estimates, errors = zip(*(_cells(own.get(term)) for own in found), strict=True)
        coefficients += [[term, *estimates], ["", *errors]]
    absorbed = [[variable.label for variable in model.spec.absorbed] for model in models]
    measures = [
        [f"{label} effects", *("Yes" if label in own else "No" for own in absorbed)]
        for label in dict.fromkeys(label for own in absorbed for label in own)
    ]
    for lines_of in _spreads, _counts:
        lines = list(map(lines_of, models))
        for name in dict.fromkeys(name for own in lines for name in own):
            measures.append([name, *(own.get(name, "") for own in lines)])
    where = models[0].table.where
    observations = f"Observations where {where}" if where else "Observations"
    measures.append([observations, *(f"{model.rows:,}" for model in models)])
    likelihood = models[0].spec.likelihood
    names = {
        "R-squared": "r_squared",
        "Adjusted R-squared": "adj_r_squared",
        "Within R-squared": "within_r_squared",
    }
    if not (likelihood.constant_curvature or likelihood.rules.robust):
        names = {"Deviance": "deviance", "Log-likelihood": "log_likelihood", "AIC": "aic"}
    if any(model.spec.random for model in models):
        names |= {"Log-likelihood": "log_likelihood", "AIC": "aic"}
    figures = measured(models, names)
    figures[f"Held-out {score_name(models[0])}"] = held_out_scores(models)
    measures += [[key, *map(_figure, values)] for key, values in figures.items() if any(values)]
    kind = "" if likelihood.constant_curvature else _family(likelihood)
    heading = [
        ["", *(f"({k + 1})" for k in range(len(models)))],
        [kind, *(model.response for model in models)],
    ]
    return SideBySide([heading, coefficients, measures], _note(models))


def _spreads(model: Analysis) -> dict[str, str]:
    lines = {}
    for each in model.random_effects:
        for k, (term, sd) in enumerate(zip(each.terms, each.sds, strict=True)):
            lines[f"SD of {term}, {each.group}"] = _figure(sd)
            for other, correlation in zip(each.terms[:k], each.correlations[k], strict=False):
                if correlation:
                    lines[f"Correlation of {other} and {term}, {each.group}"] = _figure(correlation)
    return lines


def _counts(model: Analysis) -> dict[str, str]:
    """And the other lines that only some kinds of model have."""
    lines = {"Residual SD": _figure(model.measures.sigma)} if model.random_effects else {}
    lines |= {f"Levels of {each.group}": f"{each.levels:,}" for each in model.random_effects}
    for name, test in model.instruments.first_stage.items() if model.instruments else ():
        lines[f"First-stage F, {name}"] = _figure(test.statistic)
    if found := model.covariance:
        pairs = zip(found.clustered_by, found.clusters, strict=True)
        lines |= {f"Clusters of {name}": f"{count:,}" for name, count in pairs}
    return lines


def _note(models: Sequence[Analysis]) -> str:
    first = models[0]
    request = first.request
    errors = f"Robust standard errors ({request.errors.upper()})"
    if request.cluster:
        errors = (
            f"Standard errors clustered by {listed(request.cluster)} ({request.errors.upper()})"
        )
    elif first.lags is not None:
        errors = f"Newey-West standard errors ({counted(first.lags, 'lag')})"
    elif request.errors == "classical":
        errors = "Classical standard errors"
    note = f"{errors} in parentheses. * p < 0.05, ** p < 0.01, *** p < 0.001."
    for k, model in enumerate(models, 1):
        if tests := model.instruments:
            named = (", ".join(each) for each in (tests.first_stage, tests.instruments))
            note += " ({}) is two-stage least squares: {} instrumented by {}.".format(k, *named)
    if any(model.spec.random for model in models):
        note += " Random effects by REML; log-likelihood and AIC by maximum likelihood."
    return note


def _family(likelihood: Likelihood) -> str:
    if isinstance(likelihood, Quantile):
        return f"quantile {likelihood.share:g}"
    return f"{likelihood.name}, {likelihood.link.name} link"


def _figure(value: float | None) -> str:
    """Three decimals, or more if that would show under three digits."""
    if value is None:
        return ""
    return f"{value:#.3g}" if 0 < abs(value) < 0.1 or abs(value) >= 1e12 else f"{value:,.3f}"


def _cells(row: Coefficient | None) -> tuple[str, str]:
    if row is None or row.estimate is None:
        return "NA" if row else "", ""
    stars = "*" * sum(row.p_value is not None and row.p_value < limit for limit in _STARS)
    error = "" if row.std_error is None else f"({_figure(row.std_error)})"
    return _figure(row.estimate) + stars, error


def _markdown(path: Path, table: SideBySide) -> None:
    def escaped(text: str) -> str:
        return re.sub(r"[\\`*_\[\]<>|&~^$@]|:(?=//|\w+:)|(?<=www)\.", r"\\\g<0>", printable(text))

    rows = [*chain(*table.parts)]
    lines = [f"| {' | '.join(map(escaped, row))} |" for row in rows]
    lines.insert(1, "|:--|" + ":-:|" * (len(rows[0]) - 1))
    path.write_text("\n".join([*lines, "", escaped(table.note), ""]), "utf-8", newline="\n")


def _latex(path: Path, table: SideBySide) -> None:
    def escaped(text: str) -> str:
        """The end of the row before would take a first [ or * for its own."""
        return ("{}" if text.startswith(("[", "*")) else "") + latex_escaped(text)

    def figure(text: str) -> str:
        return re.sub(r"\*+", r"$^{\g<0>}$", text.replace("-", "$-$"))

    count = len(next(chain(*table.parts)))
    lines = [rf"\begin{{tabular}}{{l{'c' * (count - 1)}}}", r"\hline"]
    for rows, cell in zip(table.parts, (escaped, figure, figure), strict=True):
        lines += [" & ".join([escaped(name), *map(cell, rest)]) + r" \\" for name, *rest in rows]
        lines.append(r"\hline")
    lines += [
        rf"\multicolumn{{{count}}}{{l}}{{\footnotesize {escaped(table.note)}}} \\",
        r"\end{tabular}",
    ]
    path.write_text("\n".join([*lines, ""]), "utf-8", newline="\n")


def _workbook(path: Path, table: SideBySide) -> None:
    titles, *rows = chain(*table.parts)
    rows.append([table.note, *[""] * (len(titles) - 1)])
    frame = pl.DataFrame(rows, dict.fromkeys(titles, pl.String), orient="row")
    write_workbook(path, [frame.select(pl.all().replace("", None))], {})


_WRITERS = {".md": _markdown, ".tex": _latex, ".xlsx": _workbook}


def table_writer(path: File) -> Callable[[Path, SideBySide], None]:
    if (suffix := Path(path).suffix.lower()) not in _WRITERS:
        raise UnbendError(f"--table is {path}; end its name in .md, .tex or .xlsx.")
    return _WRITERS[suffix]
