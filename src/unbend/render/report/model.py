"""The parts on a fitted model and its checks, which `fit`, `lm` and `compare` share."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from unbend.effects.curves import Curves, EffectCurve
from unbend.effects.find import Effects
from unbend.findings.effects import EffectSummary
from unbend.inference.coefficients import INTERCEPT, Coefficient
from unbend.inference.diagnostics import Diagnosis
from unbend.model.family import GAUSSIAN, Family
from unbend.model.model import Model
from unbend.passes.blocks import Floats
from unbend.render.charts import checks, effects, penalty
from unbend.render.charts.marks import Chart
from unbend.render.effects import effect_sentences, worded_effect, worded_scenario
from unbend.render.explanation import target_name
from unbend.render.findings import worded_checks
from unbend.render.report import ideas
from unbend.render.report.blocks import (
    SHORT_TABLE,
    Block,
    Bullets,
    Gallery,
    Section,
    Tabular,
    Text,
    folded,
)
from unbend.render.report.data import notes, sampling
from unbend.render.wording import rounded
from unbend.solvers.tuning import Tuning
from unbend.tables.table import Table
from unbend.tables.wording import counted
from unbend.terms.expressions import Column

_OPEN_CURVES, _WORDED_CURVES, _MOST_CURVES = 8, 20, 100
_FEW_DOTS = 120  # On each of the lesser curves.
_MOST_EFFECTS = 5


@dataclass(frozen=True)
class Fitted:
    """A model, whether written or searched for, with what was found about it."""

    effects: Effects
    response: str
    diagnosis: Diagnosis

    @property
    def model(self) -> Model:
        return self.effects.model

    @property
    def table(self) -> Table:
        return self.effects.table

    @property
    def target(self) -> str:
        target = self.model.target
        return target.columns[0] if isinstance(target, Column) else self.response

    @cached_property
    def predictors(self) -> list[str]:
        """Those that move the prediction, the strongest first."""
        return [name for name, size in self.effects.ranking.items() if size > 0]

    @property
    def sampling(self) -> str:
        return sampling(self.diagnosis.rows, len(self.diagnosis.sample))


def figure(value: float | None, digits: int = 4) -> str:
    """With its trailing zeros, so that a column of them reads evenly."""
    if value is None or not 1e-4 <= abs(value) < 1e15:
        return "" if value is None else rounded(value, digits)
    return f"{value:,.{max(digits - 1 - math.floor(math.log10(abs(value))), 0)}f}"


def coefficient_table(
    title: str, rows: Sequence[Coefficient], level: float = 0.95, test: str = "t"
) -> Tabular:
    """Without the columns that a penalized fit leaves empty."""
    if len(rows) > SHORT_TABLE and any(row.standardized for row in rows):
        title += ", the largest first"
        rows = sorted(rows, key=lambda row: (row.term != INTERCEPT, -abs(row.standardized or 0)))
    columns = {
        "Term": [row.term for row in rows],
        "Estimate": [figure(row.estimate, 5) or "aliased" for row in rows],
        "Std. error": [figure(row.std_error) for row in rows],
        test: ["" if row.statistic is None else _statistic(row.statistic) for row in rows],
        "p": [_p_value(row.p_value) for row in rows],
        f"Lower {100 * level:g}%": [figure(row.lower) for row in rows],
        f"Upper {100 * level:g}%": [figure(row.upper) for row in rows],
        "Standardized": ["" if r.standardized is None else f"{r.standardized:z.3f}" for r in rows],
    }
    filled = {name: cells for name, cells in columns.items() if any(cells)}
    return Tabular(title, list(filled), list(zip(*filled.values(), strict=True)))


def _statistic(t: float) -> str:
    return f"{t:z.2f}" if abs(t) < 1e4 else rounded(t)


def _p_value(p: float | None) -> str:
    return "" if p is None else "< 0.0001" if p < 1e-4 else f"{p:.2g}"


def strongest_effects(found: Effects) -> list[Block]:
    summary = found.summary(_MOST_EFFECTS, each=1)
    title = "What goes with what, other columns held equal"
    said = effect_sentences(found.model, summary)
    return [*_headed(title, said), *what_ifs(found.model, summary)]


def what_ifs(model: Model, summary: EffectSummary) -> list[Block]:
    asked = [worded_scenario(model, each) for each in summary.scenarios]
    parts = (part for each in asked for part in (each, *each.groups))
    return _headed("What if", [" ".join([part.sentence, *part.notes]) for part in parts])


def _headed(title: str, sentences: Sequence[str]) -> list[Block]:
    return [Text(title, "heading"), Bullets(sentences)] if sentences else []


def flagged_checks(diagnosis: Diagnosis) -> list[Block]:
    findings = worded_checks(diagnosis)
    count = sum(finding.flagged for finding in findings)
    said = f"{count} of {counted(len(findings), 'check')} found something to look at"
    return notes(f"{said}; see Checks.") if count else []


def effect_blocks(fitted: Fitted) -> list[Block]:
    model, names = fitted.model, fitted.predictors[:_MOST_CURVES]
    found, drawn = fitted.effects.of(names[:_WORDED_CURVES]), Curves(fitted.effects.estimator)
    sentences = {each.move.column: worded_effect(model, each).sentence for each in found[::-1]}
    levels: dict[str, list[str]] = {}
    for move in (each.move for each in found):
        levels.setdefault(move.column, []).extend(
            v for v in (move.start, move.to) if isinstance(v, str)
        )
    curves = list(filter(None, (drawn.of(name, levels.get(name, ())) for name in names)))
    curves[_OPEN_CURVES:] = (_with_dots(each, _FEW_DOTS) for each in curves[_OPEN_CURVES:])
    dotted = not model.outcome.is_chance  # The dots of a yes or a no would lie outside 0 to 1.
    curves = curves if dotted else [_with_dots(each, 0) for each in curves]
    panels = [
        effects.effect(
            curve,
            "Chance (0 to 1) of " * model.outcome.is_chance + target_name(model),
            sentences.get(curve.column, ""),
            fitted.table.columns[curve.column].kind == "date",
        )
        for curve in curves
    ]
    if not panels:
        return []
    first, rest = panels[:_OPEN_CURVES], panels[_OPEN_CURVES:]
    band = f"Its band is a {100 * fitted.effects.estimator.level:g}% confidence interval"
    return [
        Text("Each predictor's effect", "heading"),
        Gallery([Chart("effects", first), effects.importance(fitted.effects.ranking)]),
        *folded(
            counted(len(rest), "more predictor"),
            [Gallery([Chart("effects", rest)])] if rest else [],
        ),
        *notes(
            "A curve is the mean prediction as one column moves while the others stay as they are.",
            "A sentence is corrected for what the search shrank or missed, so its curve can differ."
            * (not fitted.effects.written),
            f"{band}{', and approximate' * model.approximate}." * any(c.band for c in curves),
            "Dots are partial residuals: the curve, plus what the model missed in that row."
            * dotted,
            sampling(fitted.diagnosis.rows, len(fitted.diagnosis.sample), lines=False) * dotted,
            "A folded curve has fewer dots." * (dotted and bool(rest)),
            f"The {len(names)} that matter most are drawn, of {len(fitted.predictors):,}."
            * (len(names) < len(fitted.predictors)),
        ),
    ]


def _with_dots(curve: EffectCurve, most: int) -> EffectCurve:
    some = slice(None, None, len(curve.row_x) // most + 1) if most else slice(0)
    return replace(curve, row_x=curve.row_x[some], row_y=curve.row_y[some])


def penalty_gallery(
    tunings: Mapping[str, tuple[Tuning, float | None]],
    names: Sequence[str],
    spreads: Floats,
    family: Family = GAUSSIAN,
) -> Gallery:
    """For each kind of penalty, its path and the model's own λ if it has that penalty."""
    loss = "mean squared error" if family.constant_weights else family.rules.loss_name
    errors = [penalty.errors_along(kind, *found, loss) for kind, found in tunings.items()]
    # One order for all, so that a colour means the same term in each.
    order = penalty.largest_terms([*tunings.values()][-1][0], spreads)
    paths = [penalty.paths(kind, *found, names, spreads, order) for kind, found in tunings.items()]
    return Gallery([Chart("penalty", errors, 2), Chart("paths", paths, 2)])


def checks_section(fitted: Fitted, predictions: Chart, title: str = "Checks") -> Section:
    diagnosis = fitted.diagnosis
    charts = list(checks.residual_charts(diagnosis, fitted.response, fitted.table.locate))
    others = [
        finding for finding in worded_checks(diagnosis) if finding.check not in checks.PICTURED
    ]
    said = notes(
        "The fit is exact, so there are no residuals to check." * (not charts),
        fitted.sampling,
        "The most extreme rows of the whole table are added to the residual and leverage plots."
        * bool(fitted.sampling and charts),
    )
    return Section(title, ideas.CHECKS, [Gallery([predictions, *charts], others), *said])
