"""The text of `unbend compare`."""

import math
from collections.abc import Sequence

from unbend.inference.analysis import Analysis
from unbend.inference.comparison import Standing
from unbend.inference.cross_validation import CrossValidation
from unbend.inference.nesting import NestedTest
from unbend.render.hypotheses import nested_sentences
from unbend.render.r_numbers import format_together, matrix
from unbend.render.wording import rounded, signed
from unbend.tables.wording import listed
from unbend.terminal import wrap


def comparison_text(
    models: Sequence[Analysis],
    scores: Sequence[CrossValidation],
    standings: Sequence[Standing],
    verdict: str,
    nested: Sequence[NestedTest],
) -> str:
    first, numbers = models[0], [str(k + 1) for k in range(len(models))]
    against, *gaps = _left(["Against the best", *map(gap, standings)])
    columns = [
        (f"Held-out {score_name(first)}", format_together([s.score for s in scores], 6)),
        (against, gaps),
    ]
    fits = [("Coefficients", [f"{model.estimate.rank:g}" for model in models])]
    alike = all(model.spec.response == first.spec.response for model in models)
    if alike:
        for heading, values in measure_columns(models).items():
            fits.append((heading, format_together(values, 5 if heading in ("AIC", "BIC") else 7)))
    rows = f"All use the same {first.rows:,} rows"
    rows += f", where {first.table.where}" * bool(first.table.where)
    if first.rows_left_out:
        rows += f" ({first.rows_left_out:,} left out, as incomplete for some formula)"
    lines = [*wrap(verdict), ""]
    for number, model in zip(numbers, models, strict=True):
        lines += wrap(model.formula, f"{number}  ")
    lines += ["", *matrix(numbers, columns), "", *matrix(numbers, fits), ""]
    if tests := [line for text in nested_sentences(nested) for line in wrap(text, "  ", 4)]:
        lines += ["Nested models, with classical errors:", *tests, ""]
    units = "are in the target's own units"
    if not first.spec.family.constant_weights:
        units = f"are the {score_name(first)} of --family {first.spec.family.name}"
    lines += wrap(
        f"{rows}. Held-out errors ({scores[0].scheme}) {units}, and the limits are 95% intervals "
        "from paired differences."
    )
    if not alike:
        lines += wrap(
            "R-squared, AIC and BIC are not shown: these responses are on different scales, so "
            "those figures would say nothing about which model is better."
        )
    return "\n".join(line.rstrip() for line in lines)


def score_name(model: Analysis) -> str:
    family = model.spec.family
    return "RMSE" if family.constant_weights else family.rules.loss_name


def measure_columns(models: Sequence[Analysis]) -> dict[str, list[float | None]]:
    """Those that the family has."""
    names = {"MSE": "mse", "R-squared": "r_squared", "Adjusted": "adj_r_squared"}
    if not (family := models[0].spec.family).constant_weights:
        # Each robust fit measures its loss on a scale of its own.
        names = {"MSE": "mse"} | ({} if family.rules.robust else {"Deviance": "deviance"})
    names |= {"AIC": "aic", "BIC": "bic"}
    found = {key: [getattr(m.measures, name) for m in models] for key, name in names.items()}
    return {key: values for key, values in found.items() if any(x is not None for x in values)}


def comparison_verdict(models: Sequence[Analysis], found: Sequence[Standing]) -> str:
    """Models are numbered from 1, in the order given."""
    leaders = [k for k, standing in enumerate(found) if standing.outcome in ("best", "tie")]
    if not leaders:
        return "No model could predict every held-out row, so none can be ranked."
    if len(leaders) == 1:
        ratios = [s.ratio for s in found if s.outcome == "worse" and s.ratio is not None]
        if not ratios:
            return f"Only model {leaders[0] + 1} could predict every held-out row."
        lower = rounded(100 * (1 - 1 / min(ratios)), 2)
        return (
            f"Model {leaders[0] + 1} is best: its held-out error is {lower}% lower than the next."
        )
    tie = f"Models {listed([str(k + 1) for k in leaders])} tie"
    if all(found[k].ratio == 1 for k in leaders):
        return f"{tie}: their held-out errors are the same."
    sizes = [models[k].estimate.rank for k in leaders]
    sentence = f"{tie}: the difference in held-out error is within noise."
    if sizes.count(min(sizes)) == 1:
        sentence += f" Model {leaders[sizes.index(min(sizes))] + 1} is the simplest of them."
    return sentence


def _left(cells: list[str]) -> list[str]:
    size = max(map(len, cells))
    return [cell.ljust(size) for cell in cells]


def gap(standing: Standing) -> str:
    if standing.ratio is None or standing.lower is None or standing.upper is None:
        return "no finite prediction for some row"
    if standing.outcome == "best":
        return "best"
    if standing.ratio == math.inf:
        return "worse: the best is exact"
    if standing.ratio == 1:
        return "tie: the same"
    change, lower, upper = map(_percent, (standing.ratio, standing.lower, standing.upper))
    return f"{standing.outcome}: {change} ({lower} to {upper})"


def _percent(ratio: float) -> str:
    return f"{signed(100 * (ratio - 1), 2 if ratio < 2 else 3)}%"
