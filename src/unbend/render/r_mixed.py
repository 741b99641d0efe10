"""What `summary` prints for lmerTest's `lmer`."""

import re
from collections.abc import Iterator, Sequence
from itertools import zip_longest

import numpy as np

from unbend.inference.analysis import Analysis
from unbend.render import r_format as r
from unbend.render.document import Blocks, Preformatted
from unbend.render.r_format import DIGITS, format_alone
from unbend.render.r_summary import left_out, quartile_lines
from unbend.render.text import to_right
from unbend.terminal import pad, printable, width

_MOST_CORRELATED = 12  # With more coefficients, R leaves their correlations out too.


def mixed_summary(analysis: Analysis) -> list[Blocks]:
    measures = analysis.measures
    sigma = analysis.estimate.dispersion**0.5
    opening = [
        "Linear mixed model fit by REML. t-tests use Satterthwaite's method",
        f"Formula: {analysis.formula}",
        *([f"Weights: {analysis.request.weights}"] if analysis.request.weights else []),
    ]
    criterion = format_alone(round(-2 * (measures.log_likelihood or 0), 1))
    groups = "; ".join(f"{each.group}, {each.levels}" for each in analysis.random_effects)
    counts = printable(f"Number of obs: {analysis.rows}, groups:  {groups}")
    rows = analysis.coefficients
    fixed = ["Fixed effects:", *r.coefficient_table(rows, "t", with_df=True)] if rows else []
    quartiles = quartile_lines([each / sigma for each in analysis.residual_quartiles], 1)
    return [
        [Preformatted(list(map(printable, opening)))],
        [f"REML criterion at convergence: {criterion}"],
        [Preformatted(["Scaled residuals: ", *quartiles])],
        [
            Preformatted(
                ["Random effects:", *_variances(analysis, sigma), counts, *left_out(analysis)]
            )
        ],
        fixed,
        [Preformatted([*_correlations(analysis)])],
    ]


def _variances(analysis: Analysis, sigma: float) -> Iterator[str]:
    """Each random term is a group of lines, and a grouping's later terms are numbered."""
    groups: list[str] = []
    names: list[str] = []
    sds: list[float] = []
    correlations: list[Sequence[str]] = []
    for found, (_, loadings) in zip(analysis.random_effects, analysis.spec.random, strict=True):
        for k, span in enumerate(loadings.spans):
            own = np.array(found.correlations, dtype=float)[span, span].round(2)
            cells = [f"{value:z.2f}".replace("nan", "NaN") for value in own.ravel()]
            size = max(map(len, cells))
            rows = np.reshape([cell.rjust(size) for cell in cells], own.shape).tolist()
            correlations += [row[:j] for j, row in enumerate(rows)]
            groups += [f"{found.group}.{k}" if k else found.group, *[""] * (len(own) - 1)]
            names += found.terms[span]
            sds += found.sds[span]
    sds.append(sigma)
    columns = [
        ["Groups", *groups, "Residual"],
        ["Name", *names, ""],
        ["Variance", *r.format_together([sd**2 for sd in sds], DIGITS)],
        ["Std.Dev.", *r.format_together(sds, DIGITS)],
    ]
    for j, column in enumerate(zip_longest(*correlations, fillvalue="")):
        columns.append(["" if j else "Corr", *column, ""])
    return _to_the_left([[""] * len(columns[0]), *columns])


def _to_the_left(columns: Sequence[Sequence[str]]) -> Iterator[str]:
    columns = [list(map(printable, column)) for column in columns]
    sizes = [max(map(width, column)) for column in columns]
    return (" ".join(map(pad, row, sizes)) for row in zip(*columns, strict=True))


def _correlations(analysis: Analysis) -> Iterator[str]:
    names = [row.term for row in analysis.coefficients if row.estimate is not None]
    if not (1 < len(names) <= _MOST_CORRELATED and analysis.covariance):
        return
    factor = analysis.covariance.factor[analysis.covariance.factor.any(axis=1)]
    factor = factor / np.linalg.norm(factor, axis=1, keepdims=True)
    cells = [[f"{value:z.3f}" for value in row] for row in (factor @ factor.T).tolist()]
    size = max(len(cell) for row in cells for cell in row)
    columns = [["", *_abbreviated(names, 11)[1:]]]
    for j, heading in enumerate(_abbreviated(names, 6)[:-1]):
        columns.append([heading, *[""] * j, *(to_right(row[j], size) for row in cells[j + 1 :])])
    yield "Correlation of Fixed Effects:"
    yield from _to_the_left(columns)


def _abbreviated(names: Sequence[str], most: int) -> list[str]:
    """From the end, as in R: small vowels go, then small letters, then anything but the first."""

    def shortened(name: str, length: int) -> str:
        for kind in "[aeiou]", "[a-z]", r"\S":
            for found in reversed(list(re.finditer(rf"(?<=\S){kind}", name))):
                if len(name.replace(" ", "")) > length:
                    name = name[: found.start()] + name[found.end() :]
        return name.replace(" ", "") if len(name) > length else name

    lengths = [most] * len(names)
    while True:
        short = list(map(shortened, names, lengths))
        pairs = zip(names, short, strict=True)
        if not any(alike := [each != name and short.count(each) > 1 for name, each in pairs]):
            return short
        lengths = [length + longer for length, longer in zip(lengths, alike, strict=True)]
