"""What a fitted or loaded model can do: predict, explain, score, save itself, and export."""

from collections.abc import Callable, Sequence
from functools import reduce
from numbers import Integral
from operator import add
from typing import Any, Unpack

from unbend.api.future import future_rows, total_row, without
from unbend.api.keywords import known_keywords
from unbend.api.score import ScoreResult
from unbend.errors import UnbendError, did_you_mean
from unbend.export import Target
from unbend.inference.score import Misses, drift, measure
from unbend.model import storage
from unbend.model.explain import explain_block, training_of
from unbend.model.model import Model
from unbend.model.prediction import predict_block
from unbend.model.storage import File
from unbend.options import Interval, ReadOptions, require_choice, require_level
from unbend.passes.blocks import Block, concatenate
from unbend.passes.threads import computing
from unbend.render.explanation import row_account
from unbend.render.predictions import prediction_notes, unweighted
from unbend.tables.extend import Compute, extend
from unbend.tables.inputs import Input
from unbend.tables.table import Table
from unbend.tables.wording import listed, quoted
from unbend.tables.writers import write_table
from unbend.terms.derived import open_new_rows


class Predictor:
    model: Model
    _inputs: tuple[Input, ...] = ()  # The files behind the model, which are never written over.

    @known_keywords
    def predict(
        self,
        data: Any = None,
        *,
        ahead: int | None = None,
        total: bool = False,
        level: float = 0.95,
        interval: Interval = "prediction",
        prefix: str = "",
        output: File | None = None,
        notify: Callable[[str], None] | None = None,
        **reading: Unpack[ReadOptions],
    ) -> Any:
        """`data` with `prediction` (the mean), `median`, `lower`, `upper` and `flag` added, and
        `residual` if it has the target. For a forecast, `ahead` periods can stand in for `data`.
        With `total`, one row instead: the sum of the predictions, with its own interval.

        Returns the kind of table that it was given, or writes the file `output`. Confidence
        bounds are for `prediction` (for `median`, if `fit` transformed the target); after a penalty
        or a search they are approximate. `notify=print` shows such notes, the errors and the flags.
        """
        require_choice("--interval", interval, Interval)
        require_level(level)
        if (data is None) == (ahead is None):
            raise UnbendError(
                "Give either a table of rows to predict or, for a forecast, --ahead N."
            )
        data = data if ahead is None else future_rows(self.model, ahead)
        model, tally = self.model, list[Misses]()  # Appending is safe from any thread.

        def compute(block: Block) -> dict[str, Any]:
            added = predict_block(model, block, level, interval)
            if notify:
                tally.append(Misses.of(added))
            return {prefix + name: values for name, values in added.items()}

        with computing(reading.get("threads")):
            table, names = _open(model, data, reading)
            extended: Any
            if total:
                extended = total_row(model, table, names, level, interval).rename(
                    lambda name: prefix + name
                )
                if output is not None:
                    write_table(output, iter([extended]), [*table.inputs, *self._inputs])
                    extended = None
            else:
                extended = self._extend(table, compute, names, output)
        if notify:
            misses = reduce(Misses.merge, tally, Misses())
            notes = prediction_notes(model, misses, names, interval, level, prefix, bool(ahead))
            for note in (*_read(table, names), *notes):
                notify(note)
        return extended

    @known_keywords
    def explain(
        self,
        data: Any,
        *,
        row: int | None = None,
        prefix: str = "",
        output: File | None = None,
        notify: Callable[[str], None] | None = None,
        **reading: Unpack[ReadOptions],
    ) -> Any:
        """`data` with `prediction`, `typical`, and `share_<column>` for each predictor.

        `typical` and the shares add up to `prediction`. Returns or writes a table as `predict`
        does. With `row`, counted from 1, returns that row's account in words.
        """
        model, averages = self.model, training_of(self.model, "explain").averages
        if row is not None and output is not None:
            raise UnbendError("--row prints one row's account, and --output writes all; give one.")

        def compute(block: Block) -> dict[str, Any]:
            return {prefix + name: x for name, x in explain_block(model, averages, block).items()}

        with computing(reading.get("threads")):
            table, _ = _open(model, data, reading)
            names = model.design.columns
            for note in _read(table, names) if notify else ():
                notify(note)  # type: ignore[misc]
            if row is None:
                return self._extend(table, compute, names, output)
            block = _one_row(table, row, names)
            shares = {n: float(x[0]) for n, x in explain_block(model, averages, block).items()}
            flags = predict_block(model, block)["flag"].counts()
            return row_account(model, block, f"row {row:,}", shares, next(iter(flags), None))

    @known_keywords
    def score(self, data: Any, **reading: Unpack[ReadOptions]) -> ScoreResult:
        """The errors on rows that have the target, beside the model's promise; and any drift."""
        model, training = self.model, training_of(self.model, "score")
        with computing(reading.get("threads")):
            table, names = _open(model, data, reading)
            if absent := [name for name in model.target.columns if name not in names]:
                raise UnbendError(
                    f"{table.name} has no column {quoted(absent[0])}, so there is nothing to score"
                    " against. Add it, or use predict."
                )
            misses, sums = measure(model, training, table.source, names)
        if not misses.scored:
            raise UnbendError(
                f"No row of {table.name} has both a target and a prediction; predict's flags say"
                " why a prediction is missing."
            )
        notes = [*_read(table, names), *unweighted(model, names)]
        return ScoreResult(model, misses, drift(training, sums, misses.rows), notes)

    def _extend(
        self, table: Table, compute: Compute, names: Sequence[str], output: File | None
    ) -> Any:
        advice = "Give the new columns a --prefix, such as --prefix new_."
        return extend(
            table, compute, names, output=output, protect=self._inputs, clash_advice=advice
        )

    def save(self, path: File) -> None:
        """Write the model as JSON, for `unbend.load`, `unbend predict` and `unbend export`."""
        storage.save(self.model, path, self._inputs)

    def export(self, to: Target, output: File | None = None, *, table: str = "data") -> str | None:
        """The prediction as "r", "python" or "sql" (over `table`), or as an "excel" workbook.

        Returns the code, or writes the file `output`, which a workbook needs.
        """
        from unbend.api.export import export

        return export(self.model, to, output, table, self._inputs)


def _open(model: Model, data: Any, reading: ReadOptions) -> tuple[Table, list[str]]:
    """The table, and the columns to read: the predictors, and any target and weights."""
    table = open_new_rows(data, reading, model.readings, model.design.columns)
    optional = [*model.target.columns, *([model.weights] if model.weights else [])]
    names = [*_predictors(model, table), *(name for name in optional if name in table.columns)]
    return table, list(dict.fromkeys(names))


def _predictors(model: Model, table: Table) -> list[str]:
    """Names all that are absent at once, so that one correction is enough."""
    needed = model.design.columns
    if absent := [name for name in needed if table.find(name) is None]:
        spare = table.columns.keys() - {table.find(each.name) for each in model.readings}
        raise UnbendError(
            f"{table.name} has no column{'s' * (len(absent) > 1)}"
            f" {listed([quoted(name) for name in absent])}, which the model needs."
            + (
                did_you_mean(absent[0], sorted(spare))
                or f" Add or rename columns to match. {without(model, absent)}".rstrip()
            )
        )
    return [table.resolve(name) for name in needed]


def _one_row(table: Table, row: int, names: Sequence[str]) -> Block:
    source = table.source
    if not (isinstance(row, Integral) and 1 <= row <= source.rows):
        raise UnbendError(f"--row is {row!r}, and {table.name} has rows 1 to {source.rows:,}.")
    return concatenate(source.map_merge(lambda b: [b.where(b.positions == row - 1)], add, names))


def _read(table: Table, names: Sequence[str]) -> list[str]:
    return [note.text for note in table.notes_on(names)]
