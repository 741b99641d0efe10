"""The words of `unbend compare`."""

import math
from collections.abc import Iterator, Mapping, Sequence

from unbend.inference.analysis import Analysis
from unbend.inference.comparison import Standing
from unbend.inference.hypotheses import SIGNIFICANT
from unbend.inference.nested import NestedTest, parameters
from unbend.render.document import Blocks, Facts, Tabular, Text, bullets, headed, notes
from unbend.render.lm import test_figures
from unbend.render.r_format import format_together
from unbend.render.wording import rounded, signed
from unbend.tables.wording import listed


def comparison_parts(
    models: Sequence[Analysis], standings: Sequence[Standing], nested: Sequence[NestedTest]
) -> list[Blocks]:
    first = models[0]
    likelihood = first.spec.likelihood
    numbers = [str(k + 1) for k in range(len(models))]
    formulas = {number: [model.formula] for number, model in zip(numbers, models, strict=True)}
    errors = {
        "": numbers,
        f"Held-out {score_name(first)}": format_together(held_out_scores(models), 6),
        "Against the best": [*map(_gap, standings)],
    }
    fits = {"": numbers, "Coefficients": [f"{model.estimate.rank:g}" for model in models]}
    if any(model.spec.random for model in models):
        fits["Variances"] = [f"{parameters(m) - m.estimate.rank:g}" for m in models]
    rows = f"All use the same {first.rows:,} rows"
    if first.table.where:
        rows += f", where {first.table.where}"
    if first.rows_left_out:
        rows += f" ({first.rows_left_out:,} left out, as incomplete for some formula)"
    names = {"MSE": "mse", "R-squared": "r_squared", "Adjusted": "adj_r_squared"}
    units = "are in the target's own units"
    if any(model.spec.random for model in models):
        names = {"MSE": "mse"}
    if not likelihood.constant_curvature:
        # Each robust fit measures its loss on a scale of its own.
        names = (
            {"MSE": "mse"} if likelihood.rules.robust else {"MSE": "mse", "Deviance": "deviance"}
        )
        option = (
            f"--quantile {share:g}"
            if (share := first.request.family.quantile)
            else f"--family {likelihood.name}"
        )
        units = f"are the {score_name(first)} of {option}"
    assert first.cv
    remarks = notes(
        f"{rows}. Held-out errors ({first.cv.scheme}) {units}, and the limits are 95% intervals "
        "from paired differences."
    )
    if all(model.spec.response == first.spec.response for model in models):
        for heading, values in measured(models, names | {"AIC": "aic", "BIC": "bic"}).items():
            if set(values) != {None}:
                fits[heading] = format_together(values, 5 if heading in ("AIC", "BIC") else 7)
    else:
        remarks += notes(
            "R-squared, AIC and BIC are not shown: these responses are on different scales, so "
            "those figures would say nothing about which model is better."
        )
    classical = all(test.method == "classical" for test in nested)
    return [
        [Text(comparison_verdict(models, standings), "lead")],
        [Facts(formulas)],
        [Tabular("", errors, ["Against the best"])],
        [Tabular("", fits)],
        headed(
            f"Nested models{', with classical errors' * classical}:", bullets(map(_nested, nested))
        ),
        remarks + notes(*_cautions(models)),
    ]


def _cautions(models: Sequence[Analysis]) -> Iterator[str]:
    if any(model.spec.random for model in models):
        yield (
            "With random effects, the tests, AIC and BIC come from refits by maximum likelihood,"
            " and a test of a variance is cautious. Variances counts correlations too."
        )
        if models[0].request.folds.group is None:
            yield "The held-out rows are of levels already seen; --group tests new ones."
    if any(model.spec.instruments for model in models):
        yield (
            "Instruments trade prediction for a causal effect, so held-out error cannot say whether"
            " to use them."
        )


def score_name(model: Analysis) -> str:
    likelihood = model.spec.likelihood
    return "RMSE" if likelihood.constant_curvature else likelihood.rules.loss_name


def held_out_scores(models: Sequence[Analysis]) -> list[float | None]:
    return [model.cv.score if model.cv else None for model in models]


def measured(models: Sequence[Analysis], names: Mapping[str, str]) -> dict[str, list[float | None]]:
    """Under each heading of `names`, every model's measure of that name."""
    return {key: [getattr(m.comparable, name) for m in models] for key, name in names.items()}


def comparison_verdict(models: Sequence[Analysis], found: Sequence[Standing]) -> str:
    """Models are numbered from 1, in the order given."""
    leaders = [k for k, standing in enumerate(found) if standing.outcome in ("best", "tie")]
    if not leaders:
        return "No model could predict every held-out row, so none can be ranked."
    if len(leaders) == 1:
        best = leaders[0] + 1
        ratios = [s.ratio for s in found if s.outcome == "worse" and s.ratio is not None]
        if not ratios:
            return f"Only model {best} could predict every held-out row."
        lower = rounded(100 * (1 - 1 / min(ratios)), 2)
        wins = "predicts best" if any(model.spec.instruments for model in models) else "is best"
        return f"Model {best} {wins}: its held-out error is {lower}% lower than the next."
    tie = f"Models {listed([str(k + 1) for k in leaders])} tie"
    if all(found[k].ratio == 1 for k in leaders):
        return f"{tie}: their held-out errors are the same."
    sizes = [parameters(models[k]) for k in leaders]
    sentence = f"{tie}: the difference in held-out error is within noise."
    if sizes.count(min(sizes)) == 1:
        sentence += f" Model {leaders[sizes.index(min(sizes))] + 1} is the simplest of them."
    return sentence


def _gap(standing: Standing) -> str:
    ratios = standing.ratio, standing.lower, standing.upper
    if standing.outcome == "failed":
        return "no finite prediction for some row"
    if standing.outcome == "best" or standing.ratio in (1, math.inf):
        return standing.outcome
    gap, lower, upper = (signed(100 * (ratio or 0) - 100, 2) for ratio in ratios)
    return f"{standing.outcome}: {gap}% ({lower}% to {upper}%)"


def _nested(test: NestedTest) -> str:
    said = f"Model {test.larger} contains model {test.smaller}"
    name = "" if test.kind == "F" else "likelihood ratio: "
    if test.method == "wald":
        name = "Wald test with its own errors: "
    figures = f"({name}{test_figures(test)})"
    if test.overdispersion:
        return (
            f"{said} {figures}. But the counts vary {rounded(test.overdispersion)} times as much as"
            " the family allows, so that p is too small; use the quasi family."
        )
    better = "not clearly better" if test.p_value >= SIGNIFICANT else "clearly better"
    return f"{said}, and its fit is {better} {figures}."
