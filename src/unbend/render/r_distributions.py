"""What R's `summary` prints for `polr`, `survreg` and `rq`."""

from collections.abc import Iterator, Mapping, Sequence

from scipy.special import chdtrc

from unbend.inference.analysis import Analysis
from unbend.inference.coefficients import Coefficient
from unbend.model.families import Censored, Ordinal, Quantile
from unbend.render import r_format as r
from unbend.render.document import Blocks, Preformatted, Tabular
from unbend.render.r_format import format_alone
from unbend.render.r_summary import left_out
from unbend.terminal import printable

_DISTRIBUTIONS = {"weibull": "Weibull", "lognormal": "Log Normal", "gaussian": "Gaussian"}


def distribution_summary(analysis: Analysis) -> list[Blocks]:
    likelihood = analysis.spec.likelihood
    if isinstance(likelihood, Ordinal):
        return _polr(analysis)
    if isinstance(likelihood, Censored):
        return _survreg(analysis, likelihood)
    assert isinstance(likelihood, Quantile)
    return _rq(analysis, likelihood)


def _call(analysis: Analysis, function: str, more: str = "") -> str:
    weights = analysis.request.weights
    arguments = [f"formula = {analysis.formula}", more, weights and f"weights = {weights}"]
    return printable(f"{function}({', '.join(filter(None, arguments))})")


def _table(title: str, rows: Sequence[Coefficient], cells: Mapping[str, list[str]]) -> Tabular:
    return Tabular(title, {"": [row.term for row in rows], **cells}, as_r=True)


def _polr(analysis: Analysis) -> list[Blocks]:
    """R formats the slopes and the thresholds together, and gives neither a p-value."""
    slopes = analysis.coefficients
    rows = *slopes, *analysis.own_coefficients
    columns = {
        "Value": [row.estimate for row in rows],
        "Std. Error": [row.std_error for row in rows],
        "t value": [row.statistic for row in rows],
    }
    first = {key: r.format_together(each[: len(slopes)], 4) for key, each in columns.items()}
    rounded = {key: [x and round(x, 4) for x in each] for key, each in columns.items()}
    together = r.format_together([x for each in rounded.values() for x in each], 7)
    second = {
        key: together[k * len(rows) + len(slopes) : (k + 1) * len(rows)]
        for k, key in enumerate(columns)
    }
    measures = analysis.measures
    ending = [f"Residual Deviance: {_two_decimals(measures.deviance)} "]
    ending += [f"AIC: {_two_decimals(measures.aic)} ", *left_out(analysis)]
    return [
        [Preformatted(["Call:", _call(analysis, "polr")])],
        [_table("Coefficients:", slopes, first) if slopes else "No coefficients"],
        [_table("Intercepts:", analysis.own_coefficients, second)],
        [Preformatted(ending)],
    ]


def _two_decimals(value: float | None) -> str:
    text = format_alone(value)
    return text if len(text.partition(".")[2]) >= 2 or value is None else f"{value:.2f}"


def _survreg(analysis: Analysis, likelihood: Censored) -> list[Blocks]:
    rows = *analysis.coefficients, *analysis.own_coefficients
    cells = dict(zip(("Value", "Std. Error", "z", "p"), r.coefficient_cells(rows, 3), strict=True))
    call = _call(analysis, "survreg", f'dist = "{likelihood.name}"')
    return [
        [Preformatted(["Call:", call]), _table("", rows, cells)],
        [Preformatted([f"Scale= {format_alone(likelihood.scale, 3)} "])],
        [Preformatted([f"{_DISTRIBUTIONS[likelihood.name]} distribution", *_ratio(analysis)])],
    ]


def _ratio(analysis: Analysis) -> Iterator[str]:
    measures = analysis.measures
    model, null = (
        format_alone(round(-each / 2, 1)) for each in (measures.deviance, measures.null_deviance)
    )
    yield f"Loglik(model)= {model}   Loglik(intercept only)= {null}"
    if df := round(analysis.estimate.rank) - analysis.spec.design.intercept:
        gain = max(measures.null_deviance - measures.deviance, 0)
        p = format_alone(float(f"{chdtrc(df, gain):.2g}"))
        yield f"\tChisq= {format_alone(round(gain, 2))} on {df} degrees of freedom, p= {p} "
    yield f"n= {analysis.rows} "
    yield from left_out(analysis)


def _rq(analysis: Analysis, likelihood: Quantile) -> list[Blocks]:
    """R rounds to five decimals. Here a figure that would lose its digits so keeps them."""
    rows = analysis.coefficients

    def cells(name: str) -> list[str]:
        values = [getattr(row, name) for row in rows]
        if name != "p_value" and any(x and abs(x) < 1e-3 for x in values):
            return r.format_together(values, 4)
        return ["NA" if x is None else f"{x:z.5f}" for x in values]

    names = {"Value": "estimate", "Std. Error": "std_error", "t value": "statistic"}
    columns = {heading: cells(name) for heading, name in (names | {"Pr(>|t|)": "p_value"}).items()}
    tau = format_alone(likelihood.share)
    return [
        [Preformatted([f"Call: {_call(analysis, 'rq', f'tau = {tau}')}"])],
        [Preformatted([f"tau: [1] {tau}"])],
        [_table("Coefficients:", rows, columns), *(Preformatted([x]) for x in left_out(analysis))],
    ]
