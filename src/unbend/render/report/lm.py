"""The report of `lm`, and the parts of it that `compare` shows for each model."""

from collections.abc import Iterator, Sequence

from unbend.effects.find import Effects
from unbend.inference.analysis import Analysis
from unbend.profiling.portrait import Portrait, portray, written_terms
from unbend.render.charts import checks
from unbend.render.charts.columns import before_and_after
from unbend.render.hypotheses import wald_sentences
from unbend.render.lm import Extras, lm_text, remarks
from unbend.render.report import data, ideas, model
from unbend.render.report.blocks import (
    Block,
    Fold,
    Preformatted,
    Report,
    Section,
    Tabular,
    Text,
    Tile,
    Tiles,
)
from unbend.render.report.call import Call
from unbend.render.report.model import Fitted, figure
from unbend.render.report.repeat import repeat_section, subtitle
from unbend.render.wording import rounded
from unbend.tables.wording import counted
from unbend.terminal import shorten
from unbend.terms.expressions import Expression

_MOST_STEPS, _MOST_LINES = 50, 500
_PENALTIES = {"enet": "Elastic net"}


def lm_report(
    analysis: Analysis, effects: Effects, extras: Extras, cleaning: Sequence[str], call: Call
) -> Report:
    sections = _sections(analysis, effects, extras, cleaning, call)
    return Report(shorten(analysis.formula, 200), subtitle(analysis.table, analysis.rows), sections)


def _sections(
    analysis: Analysis, effects: Effects, extras: Extras, cleaning: Sequence[str], call: Call
) -> Iterator[Section]:
    yield _result(analysis, effects, extras)
    fitted = as_fitted(analysis, effects)
    yield from data_sections([analysis], fitted, cleaning)
    if tuning := analysis.tuning:
        kind, design = analysis.request.penalty.kind or "", analysis.spec.design
        tunings = {
            _PENALTIES.get(kind, kind.capitalize()): (tuning, analysis.estimate.solution.lambda_)
        }
        sizes = analysis.fit.observations.sums.moments.sd[:-1]
        gallery = model.penalty_gallery(tunings, design.names, sizes, analysis.spec.family)
        yield Section("Regularization", ideas.REGULARIZATION, [gallery])
    blocks = [*model.effect_blocks(fitted), *steps(analysis), full_summary(analysis, extras)]
    yield Section("The model", ideas.MODEL, blocks)
    yield checks_section(analysis, fitted)
    yield repeat_section(call, analysis.table)


def as_fitted(analysis: Analysis, effects: Effects) -> Fitted:
    return Fitted(effects, analysis.response, analysis.diagnosis)


def _result(analysis: Analysis, effects: Effects, extras: Extras) -> Section:
    measures, response = analysis.measures, analysis.response
    adjusted = measures.adj_r_squared
    tiles = [
        Tile("R²", figure(measures.r_squared), f"adjusted, {figure(adjusted)}" if adjusted else ""),
        Tile("RMSE", figure(measures.rmse), f"MSE {figure(measures.mse, 7)}, in {response}"),
    ]
    if analysis.loo:
        tiles.append(Tile("Leave-one-out RMSE", figure(analysis.loo.rmse), "each row held out"))
    if not analysis.spec.family.constant_weights:
        null = f"from {figure(measures.null_deviance, 5)} with no terms"
        tiles[0] = Tile("Deviance", figure(measures.deviance, 5), null)
    if analysis.request.penalized:
        kind, found = analysis.request.penalty.kind, analysis.estimate
        tiles.append(
            Tile("Penalty λ", figure(found.solution.lambda_), f"{kind}, {found.rank:.3g} df")
        )
    if extras.cv and (cv := analysis.cv) and cv.rmse is not None:
        tiles.append(Tile("Held-out RMSE", figure(cv.rmse), f"the target's units, {cv.scheme}"))
    elif measures.sigma is not None:
        df = f"on {rounded(measures.df_residual, 10 if analysis.covariance else 4)} df"
        tiles.append(Tile("Residual standard error", figure(measures.sigma), df))
    blocks = [
        Tiles(tiles),
        coefficients(analysis),
        *data.notes(*remarks(analysis), *wald_sentences(analysis)),
        *model.strongest_effects(effects),
        *model.flagged_checks(analysis.diagnosis),
    ]
    return Section("The fit", ideas.WRITTEN, blocks)


def coefficients(analysis: Analysis) -> Tabular:
    level = analysis.request.level
    return model.coefficient_table("Coefficients", analysis.coefficients, level, analysis.statistic)


def data_sections(
    analyses: Sequence[Analysis], fitted: Fitted, cleaning: Sequence[str]
) -> Iterator[Section]:
    """The data, scaling and transforms of models that share their rows."""
    first, terms = analyses[0], dict[str, Expression]()
    for analysis in analyses:
        spec, label = analysis.spec, analysis.response
        terms |= written_terms(spec.design, label, spec.response)
    read = (name for analysis in analyses for name in analysis.spec.design.columns)
    names = list(dict.fromkeys([*fitted.model.target.columns, *fitted.predictors, *read]))
    portrait = portray(first.table, first.fit.observations.source, names, terms)
    if count := first.rows_left_out:
        cleaning = [f"Left out {counted(count, 'incomplete row')}.", *cleaning]
    yield data.data_section(portrait, cleaning, len(names))
    yield data.scaling_section(portrait, first.table.locate, target=fitted.target)
    if blocks := _changes(portrait, fitted.target):
        yield Section("Transforms", ideas.TRANSFORMS, blocks)


def _changes(portrait: Portrait, target: str) -> list[Block]:
    drawable, changes = [column.name for column in portrait.drawable], []
    for change in list(portrait.written_changes())[: data.MOST_CHANGES]:
        own = change.column == target
        name = next((name for name in drawable if (name != target) == own), None)
        other = None if name is None else (name, portrait.values[name])
        changes.append((change, list(before_and_after(change, other, own))))
    said = data.notes(data.sampling(portrait.rows, portrait.sample_rows))
    return [*data.change_blocks(changes), *said] if changes else []


def steps(analysis: Analysis) -> list[Block]:
    """The MSE, built up from the rows."""
    fit, measures, rows = analysis.fit, analysis.measures, analysis.first_rows(_MOST_STEPS)
    columns = {
        "Actual": rows.actual,
        "Prediction": rows.mean,
        "Error": rows.actual - rows.mean,
        "Squared error": (rows.actual - rows.mean) ** 2,
    }
    columns |= {"Weight": rows.prior} if fit.spec.weights else {}
    cells = [
        [fit.table.locate(int(position)), *(figure(values[k], 6) for values in columns.values())]
        for k, position in enumerate(rows.positions)
    ]
    weight = analysis.weight
    total, count = figure(measures.mse * weight, 7), rounded(weight, 10)
    said = (
        f"The squared errors of all {analysis.rows:,} rows"
        f"{', each times its weight,' * bool(fit.spec.weights)} add up to {total}. Their mean is"
        f" the MSE: {total} / {count} = {figure(measures.mse, 7)}. Its square root is the RMSE,"
        f" {figure(measures.rmse, 7)}."
    )
    title = "The MSE, step by step" + f" (the first {len(rows)} rows)" * (len(rows) < analysis.rows)
    return [Tabular(title, ["Row", *columns], cells), Text(said)]


def full_summary(analysis: Analysis, extras: Extras) -> Fold:
    lines = lm_text(analysis, extras).split("\n")
    if len(lines) > _MOST_LINES:
        lines[_MOST_LINES:] = [f"... and {len(lines) - _MOST_LINES:,} more lines"]
    return Fold("The full summary, as printed", [Preformatted(lines)])


def checks_section(analysis: Analysis, fitted: Fitted, title: str = "Checks") -> Section:
    rows = analysis.diagnosis.sampled
    if analysis.loo:
        name, predicted = "Held-out predictions against actual", rows.response - rows.left_out
        said = f"With each row left out in turn, the RMSE is {figure(analysis.loo.rmse)}."
    else:
        name, predicted = "Fitted against actual", rows.mean
        said = "These are the rows that it was fitted to, so this flatters."
    chart = checks.predictions(name, fitted.response, rows.actual, predicted, said)
    return model.checks_section(fitted, chart, title)
