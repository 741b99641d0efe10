"""The result of `unbend.fit`."""

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from unbend.api.model_result import Importance, ModelResult, forwarded
from unbend.effects.drivers import Driver
from unbend.effects.listing import Listing, every_driver, listing
from unbend.engine.losses import Ratio
from unbend.findings.decisions import Alternative, ModelShape, ScalingError
from unbend.findings.forecast import Forecast
from unbend.findings.series import ManySeries
from unbend.findings.summary import Length, Shortness
from unbend.inference.agreement import own_likelihood
from unbend.inference.analysis import lazy
from unbend.inference.coefficients import Coefficient, own_coefficients
from unbend.model.families import Censored, NegativeBinomial, Quantile, Tweedie
from unbend.options import EffectOptions, FitOptions
from unbend.passes.threads import computing
from unbend.record import Record
from unbend.render.checks import Finding
from unbend.render.cleaning import Decision, cleaning_decisions
from unbend.render.decisions import decisions, scale_answer
from unbend.render.document import Blocks, Section
from unbend.render.drivers import WordedDriver, as_effect, worded_driver
from unbend.render.effects import Effect, Pair, worded_pair
from unbend.render.equation import equation_pieces
from unbend.render.held_out import AssessedError, worded_error
from unbend.render.latex import latex_equation
from unbend.render.verdict import verdict_text
from unbend.render.vocabulary import search_words
from unbend.search.run import run_search
from unbend.search.settings import DEFAULTS, Settings
from unbend.search.summary.estimator import drivers_of
from unbend.search.summary.series import SeriesRun
from unbend.tables.table import Table

if TYPE_CHECKING:
    from unbend.export.cell import CellFormula


class Alternatives(Record):
    """Held-out errors inside the search: good for comparing, but `cv` is the honest figure."""

    scalings: tuple[ScalingError, ...]
    transforms: dict[str, tuple[Alternative, ...]]  # Of each column that a simple model transforms.
    targets: tuple[Alternative, ...]
    penalties: tuple[Alternative, ...]


class FitResult(ModelResult):
    """Its attributes carry the JSON's names."""

    _keys = (
        "rows", "rows_set_aside", "search_rows", "shape", "family", "link", "positive", "formula",
        "quantile", "thresholds", "sigma", "theta", "power",
        "equation", "simple_equation", "simple_against_flexible", "coefficients", "p_values",
        "penalty", "cv", "stricter_cv", "forecast", "series", "decisions", "alternatives",
        "diagnostics", "short", "short_cost", "latex", "spreadsheet", "drivers", "importance",
        "effects", "pairs", "what_ifs",
    )  # fmt: skip

    shape: ModelShape = forwarded("search.picks.shape")
    family: str = forwarded("search.summary.family")
    rows_set_aside: int = forwarded("search.summary.rows_set_aside")
    simple_against_flexible: Ratio | None = forwarded("search.summary.simple_against_flexible")
    # With `max_terms`: how the equation gives the mean, and the error at other lengths.
    short: Shortness | None = forwarded("search.summary.short")
    # For a flexible model, about what `max_terms` would cost.
    short_cost: Length | None = forwarded("search.summary.short_cost")
    coefficients = forwarded("search.coefficients")
    diagnosis = forwarded("search.diagnosis")

    def __init__(
        self,
        table: Table,
        target: str,
        options: FitOptions,
        effects: EffectOptions | None = None,
        threads: int | None = None,
        settings: Settings = DEFAULTS,
    ) -> None:
        self.threads = threads
        self.search = run = run_search(table, target, options, threads, settings)
        self.table = run.table
        self._inputs = table.inputs
        self.model = run.model
        self.rows = run.model.rows
        self.formula = run.model.formula
        self.search_rows = len(run.fitted_to[1].sample)
        self.penalty = run.penalty
        # Not from the summary, which a fit that is only to predict need not work out.
        problem = run.selected.problem
        # The value of a yes/no target whose probability is predicted.
        self.positive = problem.event.labels.positive if problem.event else None
        own = own_likelihood(self.model)
        self.quantile = own.share if isinstance(own, Quantile) else None
        self.sigma = own.scale if isinstance(own, Censored) else None
        self.theta = own.theta if isinstance(own, NegativeBinomial) else None
        self.power = own.power if isinstance(own, Tweedie) else None
        effects = effects or EffectOptions()
        self._drivers = drivers_of(run, effects)
        self._what_ifs = self._drivers.what_ifs
        self._named = problem.predictors if effects.effects == "all" else problem.kept

    @lazy
    def _every_driver(self) -> list[Driver]:
        return every_driver(self._drivers, self._named)

    def _listing(self, most: int, pairs: int = 2) -> Listing:
        with computing(self.threads):
            return listing(self._drivers, self._named, most, pairs)

    @lazy
    def drivers(self) -> tuple[WordedDriver, ...]:
        """Groups of columns that move together, the largest first, each with one change."""
        return tuple(worded_driver(self.model, each) for each in self._every_driver)

    @lazy
    def effects(self) -> tuple[Effect, ...]:
        """The drivers' changes, where they could be worked out."""
        told = {each.path: each for each in self._every_driver if each.path and each.amount}
        counts = self._drivers.fewer_rows([*told])
        return tuple(map(partial(as_effect, self.model), told.values(), counts))

    @lazy
    def pairs(self) -> tuple[Pair, ...]:
        return tuple(worded_pair(self.model, each) for each in self._drivers.pairs)

    @lazy
    def importance(self) -> tuple[Importance, ...]:
        """Each column that the model uses has the size of its driver."""
        used = self._sizes
        sized = ((name, group.size) for group in self._drivers.groups for name in group.columns)
        return tuple(Importance("column", (name,), size) for name, size in sized if name in used)

    @property
    def link(self) -> str:
        return self.search.summary.link or "identity"

    @property
    def thresholds(self) -> tuple[Coefficient, ...]:
        """Between ordered levels. They take the place of the intercept."""
        if not self.model.is_ordinal:
            return ()
        return own_coefficients(self.search.finished.estimate, None)

    @property
    def cv(self) -> AssessedError | None:
        assessment = self.search.assessment
        return worded_error(assessment.cv, asked=True) if assessment else None

    @property
    def stricter_cv(self) -> tuple[AssessedError, ...]:
        return tuple(worded_error(each, asked=False) for each in self.search.stricter)

    @property
    def forecast(self) -> Forecast | None:
        """With `time`: the trend, the seasons, and the error beside the same period last time."""
        return self.search.summary.forecast if self.model.horizon else None

    @property
    def series(self) -> ManySeries | None:
        """With `time` and many series: how many, and how the typical and the worst did."""
        return self.search.summary.series if isinstance(self.search, SeriesRun) else None

    @property
    def diagnostics(self) -> tuple[Finding, ...]:
        """Many series have none: the checks would be of the shared regression alone."""
        return () if isinstance(self.search, SeriesRun) else super().diagnostics

    @lazy
    def decisions(self) -> tuple[Decision, ...]:
        return decisions(self.search.summary)

    @property
    def alternatives(self) -> Alternatives:
        run = self.search
        found = self.search.summary
        return Alternatives(
            run.scalings, run.transforms_tried, found.form.tried, found.penalty.tried
        )

    @property
    def equation(self) -> str | None:
        """None for a flexible model, which has `simple_equation` and `export` in its place."""
        return None if self.shape == "flexible" else self.simple_equation

    @property
    def simple_equation(self) -> str:
        if isinstance(self.search, SeriesRun):  # No short equation holds a path for each.
            return self.formula
        equation = self.search.simple_equation
        words = search_words(self.search.summary, equation.response)
        return " ".join(equation_pieces(equation, words))

    @property
    def latex(self) -> str | None:
        """With `max_terms`, the equation."""
        return latex_equation(self.search.summary)

    @property
    def spreadsheet(self) -> "CellFormula | None":
        """With `max_terms`, one formula that predicts row 2 of the table as it was given."""
        if (short := self.short) is None:
            return None
        from unbend.export.cell import cell_formula

        return cell_formula(self.model, short.mean, list(self.table.columns))

    @property
    def p_values(self) -> str | None:
        """What to make of them, where there are any."""
        tested = any(row.p_value is not None for row in self.coefficients)
        return "after a search, so too small" if tested else None

    @lazy
    def _title(self) -> str:
        return f"What predicts {self.search.summary.target}"

    def _verdict(self, curves: bool = False, forecast: Blocks | None = None) -> Section:
        """The report's first section. Without its charts, it takes no more work than the text."""
        from unbend.render.report.opening import MOST_DRIVERS, of_fit

        found = self._listing(MOST_DRIVERS)
        clear = [each for each in found.shown if each.clear][:MOST_DRIVERS]
        drawn = self._drivers.curves(clear) if curves else []
        asked = self._what_ifs.asked
        summary = self.search.summary
        return of_fit(summary, self.model, found, drawn, asked, self.diagnostics, forecast or [])

    def _sections(self) -> Iterator[Section]:
        from unbend.profiling.portrait import portray
        from unbend.render import report
        from unbend.render.report import curves as column_curves
        from unbend.render.report.drivers import every_driver_blocks

        run = self.search
        summary = run.summary
        locate = self.table.locate
        if isinstance(run, SeriesRun):
            evidence = run.outlook.evidence()
            yield self._verdict(True, report.series.leading(summary, evidence))
            yield report.series.of_fit(summary, evidence, run.outlook.curves())
        else:
            drawn = run.evidence.forecast
            yield self._verdict(True, report.forecast.leading(summary, drawn))
            yield from report.forecast.of_fit(summary, drawn)
        problem, rows = run.fitted_to
        portrait = portray(self.table, rows.source, self._by_importance(problem.predictors))
        cleaning = [each.reason for each in cleaning_decisions(summary)]
        yield report.data.of_model(portrait, cleaning, summary.columns)
        if isinstance(run, SeriesRun):
            if self.coefficients:
                drivers = every_driver_blocks(self.model, self._every_driver)
                yield report.model.of_shared(summary, self.coefficients, drivers)
            return
        answer = [scale_answer(summary)]
        yield report.scaling.section(
            portrait, locate, summary.target, answer, run.evidence.scalings
        )
        yield report.transforms.of_fit(summary, run.evidence, [*self._sizes])
        yield report.penalty.of_fit(summary, run.evidence.paths)
        parts = every_driver_blocks(self.model, self._every_driver)
        parts += column_curves.of_fit(self._drivers.estimator, len(self.diagnosis.sampled))
        yield report.model.of_fit(summary, run.evidence, self.spreadsheet, parts)
        yield report.checks.of_fit(summary, run.evidence, self.diagnosis, locate)

    def __str__(self) -> str:
        return verdict_text(
            self.search.summary, self.model, self._listing, self._what_ifs.asked, self.diagnostics
        )
