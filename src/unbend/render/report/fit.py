"""The report of `fit`: the verdict, and then the evidence for each decision."""

from collections.abc import Iterator, Sequence

from unbend.findings.effects import Effects
from unbend.inference.effect_curves import spreads
from unbend.inference.finding import rounded
from unbend.profiling.portrait import Change, portray
from unbend.render.charts import checks
from unbend.render.charts.columns import before_and_after
from unbend.render.charts.marks import Chart, Panel, ranking
from unbend.render.report import data, ideas, model
from unbend.render.report.blocks import Block, Fold, Gallery, Report, Section, Text, bullets
from unbend.render.report.call import Call
from unbend.render.report.data import notes
from unbend.render.report.model import Fitted
from unbend.render.report.repeat import repeat_section, subtitle
from unbend.render.report.verdict import verdict_section
from unbend.search.alternatives import Alternative
from unbend.search.coefficients import coefficients
from unbend.search.parts import assemble
from unbend.search.verdict import Verdict

_PENALTIES = {"none": "No penalty", "enet": "Elastic net", "mean": "The mean alone"}
_INNER = "These errors come from inside the search: good for comparing, but they flatter a little."


def fit_report(verdict: Verdict, effects: Effects, call: Call) -> Report:
    fitted = Fitted(effects, verdict.learned.choice.chosen.goal.target.label, verdict.diagnosis)
    sections = _sections(verdict, fitted, call)
    return Report(f"What predicts {fitted.target}", subtitle(verdict.table, verdict.rows), sections)


def _sections(verdict: Verdict, fitted: Fitted, call: Call) -> Iterator[Section]:
    yield verdict_section(verdict, fitted.effects)
    problem, target = verdict.learned.problem, fitted.model.target.columns
    names = list(dict.fromkeys([*target, *fitted.predictors, *problem.predictors]))
    portrait = portray(verdict.table, verdict.learned.training.source, names)
    yield data.data_section(portrait, _reasons(verdict, "clean"), len(names))
    errors = verdict.alternatives.scalings
    yield data.scaling_section(portrait, _reasons(verdict, "scale"), errors, fitted.target)
    yield _transforms(verdict, fitted)
    yield _regularization(verdict)
    yield _model(verdict, fitted)
    yield model.checks_section(fitted, _predictions(verdict, fitted))
    yield repeat_section(call, verdict.table)


def _reasons(verdict: Verdict, topic: str) -> list[str]:
    return [decision.reason for decision in verdict.decisions if decision.topic == topic]


def _alternatives(title: str, tried: Sequence[Alternative], caption: str) -> Panel:
    def said(each: Alternative) -> str:
        ratio = each.against_chosen.ratio
        gap = f"{ratio - 1:+z.1%}" if ratio < 10 else "far higher"
        return f"{rounded(each.rmse, 4)} ({'chosen' if each.chosen else gap})".replace("-", "−")

    rows = [(t.term or _PENALTIES.get(t.choice, t.choice.capitalize()), said(t)) for t in tried]
    if any(each.against_chosen.ratio < 0.9995 for each in tried):
        caption += " A form must gain more than chance would, so the least need not win."
    return ranking(title, rows, [t.rmse for t in tried], [t.chosen for t in tried], caption)


def _transforms(verdict: Verdict, fitted: Fitted) -> Section:
    chosen, tried = verdict.learned.choice.chosen, verdict.alternatives
    target, title = chosen.goal.target, "The error of each form tried"
    numbers = {number.column: number for number in chosen.bends}
    bent = sorted(tried.transforms, key=lambda name: -tried.transforms[name][0].rmse)
    changes = []
    for name in bent[: data.MOST_CHANGES]:
        number = numbers[name]
        bend = chosen.bends[number]
        assert bend is not None
        change = Change(name, number.label(bend), number.values, bend.apply(number.values))
        said = "Held-out RMSE of the simple equation, with the other columns as they were chosen."
        errors = _alternatives(title, tried.transforms[name], said)
        changes.append((change, [*before_and_after(change, (target.label, target.z)), errors]))
    errors = _alternatives(title, tried.targets, "Held-out RMSE, always in the target's own units.")
    if target.bend is not None:
        change = Change(fitted.target, target.label, target.y, target.z)
        strongest = next((numbers[name] for name in fitted.predictors if name in numbers), None)
        other = None if strongest is None else (strongest.column, strongest.values)
        changes.insert(0, (change, [*before_and_after(change, other, is_target=True), errors]))
    decided = {
        each.column: each.reason
        for each in verdict.decisions
        if each.topic == "transform" and each.choice != "none"
    }
    reasons = list((dict.fromkeys(bent, "") | decided).values()) or ["No predictor is transformed."]
    blocks = bullets([*(f"Target. {said}" for said in _reasons(verdict, "target")), *reasons])
    blocks += data.change_blocks(changes)
    if target.bend is None and len(tried.targets) > 1:
        blocks += [
            Text("The target, left as it is", "heading"),
            Gallery([Chart("target", [errors])]),
        ]
    blocks += notes(
        _INNER * bool(changes or len(tried.targets) > 1),
        data.sampling(verdict.rows, verdict.search_rows) * bool(changes),
        f"The {data.MOST_CHANGES} transforms that matter most are drawn, of {len(bent):,}."
        * (len(bent) > data.MOST_CHANGES),
    )
    return Section("Transforms", ideas.TRANSFORMS, blocks)


def _regularization(verdict: Verdict) -> Section:
    learned, (names, paths) = verdict.learned, verdict.penalty_paths
    blocks = bullets(_reasons(verdict, "regularize"))
    if paths:
        simple, fit = learned.choice.simple, learned.equation.fit
        design = assemble([part.with_reference_level() for part in simple.parts])
        sizes = spreads(design, learned.training.sample)
        # The paths are on z-scores of the simple equation: only then is the model's λ on them.
        alike = not verdict.simple and learned.problem.options.penalty.scale == "zscore"
        tunings = {
            kind.capitalize(): (tuning, fit.lambda_ if alike and fit.kind == kind else None)
            for kind, tuning in paths.items()
        }
        blocks.append(model.penalty_gallery(tunings, names, sizes))
        blocks += notes(
            f"For the simple equation, on the scale of {simple.goal.target.label}.",
            f"From a sample of {verdict.search_rows:,} rows."
            * (verdict.search_rows < verdict.rows),
            "Its columns were screened on these same rows, so the held-out curves flatter it."
            * learned.wide,
        )
    return Section("Regularization", ideas.REGULARIZATION, blocks)


def _model(verdict: Verdict, fitted: Fitted) -> Section:
    own, blocks = model.coefficient_table("Coefficients", verdict.coefficients), list[Block]()
    if verdict.shape == "mean":
        blocks.append(Text("The model is the mean alone, so no predictor has an effect to draw."))
    blocks += model.effect_blocks(fitted)
    rows = verdict.coefficients
    if verdict.simple is None:
        blocks.append(own)
    else:
        rows = coefficients(verdict.simple)
        blocks.append(model.coefficient_table("Coefficients of the simple equation", rows))
    blocks += notes(
        "Errors and p-values ignore the search that chose these terms, so they flatter them."
        if any(row.p_value is not None for row in rows)
        else "A penalty biases the estimates on purpose, so they have no errors or p-values.",
        "A standardized coefficient counts both sides in standard deviations." * (len(rows) > 1),
    )
    if verdict.simple is not None:
        title = f"The flexible model's own {len(own.rows):,} coefficients"
        blocks.append(Fold(title, [own], printed=False))
    return Section("The model", ideas.MODEL, blocks)


def _predictions(verdict: Verdict, fitted: Fitted) -> Chart:
    if found := verdict.assessment:
        said = f"Held out, the RMSE is {rounded(found.cv.rmse, 4)}."
        title = "Held-out predictions against actual"
        return checks.predictions(title, fitted.target, found.actual, found.predicted, said)
    sample, said = verdict.diagnosis.sample, "Nothing was held out (--no-assess), so this flatters."
    actual, predicted = verdict.model.target.evaluate(sample), verdict.model.mean(sample)
    return checks.predictions("Fitted against actual", fitted.target, actual, predicted, said)
