"""A model applied to a table: the work of `predict`, `explain` and `score`."""

import math
from collections.abc import Sequence
from functools import partial, reduce
from numbers import Integral, Real
from operator import add
from typing import Any

import polars as pl

from unbend.api.future_rows import without_columns
from unbend.api.predictor import Predictor
from unbend.api.result import Printed
from unbend.api.totals import grouping, totals_table
from unbend.errors import UnbendError, did_you_mean
from unbend.inference.agreement import own_likelihood
from unbend.inference.score import Misses, drift, measure
from unbend.inference.total import totals
from unbend.inference.trials import Trials
from unbend.model.distributed import Distributed
from unbend.model.explain import explain_block
from unbend.model.families import Censored
from unbend.model.model import Model
from unbend.model.prediction import predict_block
from unbend.model.training import TrainingSummary
from unbend.options import File, Interval, Names, Notify, ReadOptions
from unbend.passes.blocks import Block, concatenate
from unbend.render import predictions as words
from unbend.render.one_row import row_account
from unbend.render.vocabulary import model_words
from unbend.tables.extend import Compute, extend
from unbend.tables.wording import listed, quoted
from unbend.tables.writers import check_table_output, write_table
from unbend.terms.derived import open_new_rows


class NewRows:
    """A table that has the model's predictors, and where what is added to it is to go."""

    def __init__(
        self,
        predictor: Predictor,
        data: Any,
        reading: ReadOptions,
        prefix: str = "",
        output: File | None = None,
        notify: Notify = None,
        optional: Sequence[str] = (),
    ) -> None:
        """The table may lack the `optional` predictors."""
        needed = [name for name in predictor.model.design.columns if name not in optional]
        self.model = model = predictor.model
        self._inputs = predictor._inputs
        self.prefix = prefix
        self._output = output
        self._notify = notify
        self.table = table = open_new_rows(data, reading, model.readings, needed)
        # All that are absent are named at once, so that one correction is enough.
        if absent := [name for name in needed if table.find(name) is None]:
            spare = table.columns.keys() - {table.find(each.name) for each in model.readings}
            way_out = f" Add or rename columns to match. {without_columns(model, absent)}".rstrip()
            raise UnbendError(
                f"{table.name} has no column{'s' if len(absent) > 1 else ''}"
                f" {listed([*map(quoted, absent)])}, which the model needs."
                f"{did_you_mean(absent[0], sorted(spare)) or way_out}"
            )
        present = (
            name
            for name in (*optional, *model.target.columns, model.weights or "")
            if name in table.columns
        )
        # The columns to read: the predictors, and any target and weights.
        self.names = list(dict.fromkeys([*map(table.resolve, needed), *present]))

    def predict(
        self,
        level: float,
        interval: Interval,
        total: bool,
        by: Names,
        ahead: bool,
        at: float | None,
    ) -> Any:
        model = self.model
        _require_sense(model, total, at)
        groups = grouping(self.table, by, model.design.columns)
        notify = self._notify
        tally: list[Misses] = []  # Appending is safe from any thread.

        def compute(block: Block) -> dict[str, Any]:
            added = predict_block(model, block, level, interval, at)
            if notify:
                tally.append(Misses.of(added, Trials.of(model).evaluate(block)))
            return added

        extended = (
            self._total(groups, level, interval) if total else self.extend(compute, self.names)
        )
        misses = reduce(Misses.merge, tally, Misses())
        notes = words.prediction_notes(
            model, misses, self.names, interval, level, self.prefix, ahead
        )
        self.tell([*self.names, *groups], *notes)
        return extended

    def _total(self, by: list[str], level: float, interval: Interval) -> pl.DataFrame | None:
        table = self.table
        found = totals(self.model, table.source, self.names, by, level, interval)
        rows = totals_table(found, table, self.prefix)
        if self._notify and (lost := int((found.unpredicted > 0).sum())):
            self._notify(words.missing_totals(lost, len(rows), self.prefix))
        if self._output is None:
            return rows
        protect = [*table.inputs, *self._inputs]
        check_table_output(self._output, protect, len(rows))
        write_table(self._output, iter([rows]), protect)
        return None

    def explain(self, row: int | None) -> Any:
        model = self.model
        names = model.design.columns
        explain = partial(explain_block, model)
        self.tell(names)
        if row is None:
            return self.extend(explain, names)
        source = self.table.source
        if not (isinstance(row, Integral) and 1 <= row <= source.rows):
            name = self.table.name
            raise UnbendError(f"--row is {row!r}, and {name} has rows 1 to {source.rows:,}.")
        block = concatenate(
            source.map_merge(lambda b: [b.where(b.positions == row - 1)], add, names)
        )
        shares = {name: float(values[0]) for name, values in explain(block).items()}
        flags = predict_block(model, block)["flag"].counts()
        return row_account(model, block, f"row {row:,}", shares, next(iter(flags), None))

    def extend(self, compute: Compute, names: Sequence[str]) -> Any:
        prefix = self.prefix  # A cluster is sent this alone, and not the table.
        return extend(
            self.table,
            lambda block: {prefix + name: values for name, values in compute(block).items()},
            names,
            output=self._output,
            protect=self._inputs,
            clash_advice="Give the new columns a --prefix, such as --prefix new_.",
        )

    def reading_notes(self, names: Sequence[str]) -> list[str]:
        return [note.text for note in self.table.notes_on(names)]

    def tell(self, names: Sequence[str], *notes: str) -> None:
        if self._notify:
            for note in (*self.reading_notes(names), *notes):
                self._notify(note)


def _require_sense(model: Model, total: bool, at: float | None) -> None:
    if total and isinstance(model.outcome, Distributed):
        raise UnbendError(
            "Medians, levels and quantiles do not add up, so this model has no --total. For a"
            " total, fit the mean."
        )
    if at is None:
        return
    if not isinstance(likelihood := own_likelihood(model), Censored):
        raise UnbendError("--at is for a model of Surv(time, event); leave it out.")
    if not (
        isinstance(at, Real) and math.isfinite(at) and (at >= 0 or likelihood.link.name != "log")
    ):
        raise UnbendError(f"--at is {at!r}; use a time from 0 up, in the target's units.")


class ScoreResult(Printed):
    """Its attributes carry the JSON's names."""

    _keys = (
        "rows", "rows_flagged", "rows_left_out", "rmse", "mae", "bias", "coverage", "promised",
        "drift", "rate", "log_loss", "auc", "cutoffs", "loss", "figures",
    )  # fmt: skip

    def __init__(self, new: NewRows, training: TrainingSummary) -> None:
        model = new.model
        if absent := [name for name in model.target.columns if name not in new.names]:
            raise UnbendError(
                f"{new.table.name} has no column {quoted(absent[0])}, so there is nothing to score"
                " against. Add it, or use predict."
            )
        misses, sums, tally, own = measure(model, training, new.table.source, new.names)
        scored = own.rows if own else misses.scored
        if not scored:
            raise UnbendError(
                f"No row of {new.table.name} has both a target and a prediction; predict's flags"
                " say why a prediction is missing."
            )
        self.rows = scored
        self.rows_flagged = misses.flagged
        self.rows_left_out = misses.rows - scored
        self.rmse = misses.rmse if misses.scored else None
        self.mae = misses.absolute / misses.scored if misses.scored else None
        self.bias = misses.bias if misses.scored else None
        self.loss = own.loss if own else None
        self.figures = own.figures if own else None
        self.coverage = misses.covered / misses.scored if model_words(model).has_intervals else None
        chances = tally.scores() if tally else None
        self.rate = chances.rate if chances else None
        self.log_loss = chances.log_loss if chances else None
        self.auc = chances.auc if chances else None
        self.cutoffs = chances.cutoffs if chances else ()
        self.promised = training.promise
        self.drift = tuple(words.worded_drift(model, d) for d in drift(training, sums, misses.rows))
        self.notes = *new.reading_notes(new.names), *words.unweighted(model, new.names)
        self._text = words.score_text(model, misses, tally, own, self.promised, self.drift)

    def __str__(self) -> str:
        return self._text
