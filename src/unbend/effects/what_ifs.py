"""Answers what-ifs, for a written model or a searched one."""

import math
from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

from unbend.effects.contrasts import Change, Contrast, parse_change
from unbend.effects.estimators import EffectEstimator
from unbend.effects.records import Amount, Difference, Scenario
from unbend.effects.support import excursion, fewer_rows, grouping, require_known_levels
from unbend.errors import UnbendError, did_you_mean
from unbend.options import EffectOptions
from unbend.passes.threads import computing
from unbend.tables.table import Table
from unbend.terms.assignments import lags_by_column, through_lags
from unbend.terms.expressions import Column
from unbend.terms.variables import Levelled

Answer = tuple[Difference, int]  # With the fewer of the rows on its two sides.


class WhatIfs:
    """`way_in` tells how to make a column a predictor."""

    def __init__(
        self,
        estimator: EffectEstimator,
        table: Table,
        options: EffectOptions,
        threads: int | None,
        way_in: str,
    ) -> None:
        self.estimator = estimator
        self.table = table
        self.model = estimator.model
        self.way_in = way_in
        self.dates = frozenset(n for n, column in table.columns.items() if column.kind == "date")
        levelled = (v for v in self.model.design.used.values() if isinstance(v, Levelled))
        self.as_levels = {v.source.name for v in levelled if isinstance(v.source, Column)}
        self.lags = lags_by_column(table, estimator.predictors)
        with computing(threads):  # At once, so that a bad one is refused before anything is saved.
            self.asked = [self.what_if(c, options.against, options.by) for c in options.what_if]

    def what_if(
        self, change: str | Sequence[str], against: str | Sequence[str] | None, by: str | None
    ) -> Scenario:
        table = self.table
        source = self.estimator.source
        other = None if against is None else self._change(against)
        contrast = Contrast(self._change(change), other)
        self._require_predictors(contrast)
        require_known_levels(source, contrast, self.estimator.variables)
        groups: dict[Contrast, Any] = {}  # A level, or the ends of a band.
        if by is not None:
            if (by := table.resolve(by)) in self.model.target.columns:
                raise UnbendError(f'--by column "{by}" is the target; choose another.')
            factor, breaks = grouping(source, self.estimator.draw([by]), by)
            labels = pairwise([None, *breaks, None]) if breaks else factor.levels
            groups = {replace(contrast, by=factor, group=k): v for k, v in enumerate(labels)}
        answers = self.ask([contrast, *groups])
        if not answers[contrast][0].rows:
            raise UnbendError(
                f'The model has no prediction for any row under "{contrast.change.text}": a value'
                " is missing, or outside a term's domain. Choose another value."
            )
        positive = not (self.model.target.evaluate(self.estimator.sample) < 0).any()

        def scenario(part: Contrast) -> Scenario:
            found, rows = answers[part]
            known = math.isfinite(found.estimate)
            amount = Amount.of(found) if known else None
            percent = 100 * found.estimate / abs(found.base) if known and found.base else None
            group = groups.get(part)
            return Scenario(
                part,
                amount,
                percent,
                rows,
                found.rows,
                positive,
                self.dates,
                by,
                group,
                found.failure,
            )

        ranges = self.estimator.ranges
        assigned = {name for each in contrast.changes for name in each.what_if.columns}
        numbers = sorted(assigned.intersection(ranges))
        excursions = (excursion(source, contrast, name, *ranges[name]) for name in numbers)
        return scenario(contrast)._replace(
            outside=[each for each in excursions if each.rows],
            groups=[each for each in map(scenario, groups) if each.averaged],
        )

    def _change(self, given: str | Sequence[str]) -> Change:
        change = parse_change(given, self.table)
        what_if = through_lags(change.what_if, self.table, self.estimator.predictors)
        return replace(change, what_if=what_if)

    def _require_predictors(self, contrast: Contrast) -> None:
        predictors = [name for name in self.estimator.predictors if name not in self.estimator.held]
        for name, original in self.estimator.copies.items():
            if name in contrast.columns and original not in contrast.columns:
                raise UnbendError(f'"{name}" was left out as a copy of "{original}"; change that.')
        for name in sorted(contrast.columns.difference(predictors)):
            if name in self.model.target.columns:
                raise UnbendError(f'A what-if changes a predictor, and "{name}" is the target.')
            raise UnbendError(
                f'A what-if changes a predictor, and "{name}" is not one of the predictors.'
                + (did_you_mean(name, predictors) or f" {self.way_in}")
            )

    def ask(
        self, contrasts: Sequence[Contrast], uncounted: Collection[Contrast] = ()
    ) -> dict[Contrast, Answer]:
        """A model that was fitted is never lost because its effects cannot be worked out."""
        try:
            found = self.estimator.differences(contrasts) if contrasts else {}
        except (UnbendError, MemoryError) as error:
            failure = str(error) if isinstance(error, UnbendError) else "Memory ran out."
            found = dict.fromkeys(contrasts, Difference(self.model.rows, failure=failure))
        counted = [contrast for contrast in contrasts if contrast not in uncounted]
        sides = fewer_rows(self.estimator.source, counted, self.as_levels)
        return {c: (each, min(each.rows, sides.get(c, each.rows))) for c, each in found.items()}
