"""What a run of `fit` found on many series. Its search was of the regression that they share."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from operator import add

import numpy as np

from unbend.effects.changes import scattered
from unbend.findings import decisions as facts
from unbend.findings.summary import FitSummary, PartSize
from unbend.inference.analysis import lazy
from unbend.inference.coefficients import Coefficient
from unbend.model.explain import term_contributions
from unbend.model.model import Model
from unbend.model.recording import with_training
from unbend.passes.blocks import Block, Floats
from unbend.search.inputs.problem import Problem
from unbend.search.inputs.training import Training
from unbend.search.series.backtest import Backtests
from unbend.search.series.build import SeriesFit
from unbend.search.series.outlook import SeriesOutlook
from unbend.search.summary.cleaning import set_aside
from unbend.search.summary.found import SearchRun
from unbend.terms.names import quote
from unbend.terms.variables import SeriesCurves

_MEASURED_ROWS = 3000


@dataclass(kw_only=True)
class SeriesRun(SearchRun):
    fit: SeriesFit
    backtests: Backtests | None

    def __post_init__(self) -> None:
        super().__post_init__()
        self.picks = self.fit.picks

    @property
    def fitted_to(self) -> tuple[Problem, Training]:
        return self.fit.problem, self.fit.training

    @lazy
    def effects_model(self) -> Model:
        """The shared regression, whose slopes the saved model has."""
        return with_training(self.finished.model, self.training.source, self.training.sample)

    @lazy
    def outlook(self) -> SeriesOutlook:  # type: ignore[override]
        return SeriesOutlook(self.fit, self.backtests)

    @lazy
    def summary(self) -> FitSummary:
        shared = self.summarized()
        rows = self.model.rows
        multiplies = self.fit.shared.multiplies
        form = shared.form.replace(
            choice=self.picks.form, term=shared.target, limit="series", tried=(), among_simple=None
        )
        return shared.replace(
            link="log" if multiplies else None,
            columns=len({*self.model.target.columns, *self.fit.problem.predictors}),
            rows=rows,
            search_rows=rows,
            rows_set_aside=self.given.survey.rows - rows,
            cleaning=tuple(self._cleaning(shared)),
            form=form,
            penalty=shared.penalty.replace(tried=()),
            shape=shared.shape.replace(straight=None, other=None),
            parts=self._parts(shared),
            short_cost=None,
            series=self.outlook.series(),
        )

    def _cleaning(self, shared: FitSummary) -> Iterator[facts.Cleaning]:
        """Without what was done only to the controls."""
        fit = self.fit
        if fit.outliers:
            yield set_aside(fit.outliers, fit.problem, self.given, fit.training)
        yield from self._unnamed()
        for fact in shared.cleaning:
            of_control = getattr(fact, "column", "") in [*map(quote, fit.shared.controls)]
            if not (of_control or isinstance(fact, facts.WildRows | facts.CalendarParts)):
                yield fact

    def _unnamed(self) -> Iterator[facts.RowsOfNoSeries]:
        training = self.fit.training
        for name in self.fit.timeline.series:
            if training.sample.missing(name).any():
                count = training.source.map_merge(partial(_count_missing, name), add, [name])
                yield facts.RowsOfNoSeries(name, count)

    def _parts(self, shared: FitSummary) -> tuple[PartSize, ...]:
        design = self.model.design
        rows = scattered(self.fit.training.sample, _MEASURED_ROWS)
        series = self.fit.timeline.series
        holidays = (self.fit.timeline.column,)
        sums: dict[tuple[str, ...], Floats] = {}
        for k, added in term_contributions(self.model, design.evaluate(rows)):
            key = design.columns_of(k)
            if isinstance(own := design.alone.get(k), SeriesCurves):
                key = own.label.removesuffix(f":{own.series.label}"), *series
            elif key == holidays:
                key = (f"holidays({key[0]})",)
            sums[key] = sums.get(key, 0) + added
        curved = {part.columns for part in shared.parts if part.curved}
        parts = (PartSize(key, float(np.nanstd(x)), key in curved) for key, x in sums.items())
        return tuple(sorted(parts, key=lambda part: -part.size))

    @lazy
    def coefficients(self) -> tuple[Coefficient, ...]:
        """Of the shared terms. Rows near in time are alike, so plain errors would flatter."""
        names = set(self.model.design.names)
        rows = self.estimated(with_errors=False)
        return tuple(row for row in rows if row.term in names)

    @lazy
    def scalings(self) -> tuple[facts.ScalingError, ...]:
        return ()


def _count_missing(name: str, block: Block) -> int:
    return int(block.missing(name).sum())
