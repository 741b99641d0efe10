"""What a fitted or loaded model can do: predict, save itself, and export."""

import math
from collections.abc import Callable, Iterator
from typing import Any, Unpack

import numpy as np

from unbend.api.keywords import known_keywords
from unbend.errors import UnbendError, did_you_mean
from unbend.model import storage
from unbend.model.model import Model
from unbend.model.prediction import predict_block
from unbend.model.storage import File
from unbend.options import Interval, ReadOptions, require_choice, require_level
from unbend.passes.blocks import Block
from unbend.passes.threads import engine
from unbend.render.export import Target
from unbend.tables.extend import extend
from unbend.tables.inputs import Input
from unbend.tables.table import Table
from unbend.tables.wording import counted, listed, quoted
from unbend.terms.derived import open_new_rows


class Predictor:
    model: Model
    _inputs: tuple[Input, ...] = ()  # The files behind the model, which are never written over.

    @known_keywords
    def predict(
        self,
        data: Any,
        *,
        level: float = 0.95,
        interval: Interval = "prediction",
        prefix: str = "",
        output: File | None = None,
        notify: Callable[[str], None] | None = None,
        **reading: Unpack[ReadOptions],
    ) -> Any:
        """`data` with `prediction` (the mean), `median`, `lower`, `upper` and `flag` added, and
        `residual` if it has the target.

        Returns the kind of table that it was given, or writes the file `output`. With a
        transformed target, confidence bounds describe `median`; after a penalty or a search they
        are approximate. `notify=print` shows such notes, with the RMSE and the count of flags.
        """
        require_choice("--interval", interval, Interval)
        require_level(level)
        model, tally = self.model, _Tally()

        def compute(block: Block) -> dict[str, Any]:
            added = predict_block(model, block, level, interval)
            if notify:
                tally.add(added)
            return {prefix + name: values for name, values in added.items()}

        with engine(reading.get("threads")):
            table = open_new_rows(data, reading, model.readings, model.design.columns)
            optional = [*model.target.columns, *([model.weights] if model.weights else [])]
            names = _predictors(model, table)
            names += [name for name in optional if name in table.columns]
            extended = extend(
                table,
                compute,
                list(dict.fromkeys(names)),
                output=output,
                protect=self._inputs,
                clash_advice="Give the new columns a --prefix, such as --prefix new_.",
            )
        if notify:
            read = [note.text for note in table.notes if note.column in (None, *names)]
            for note in (*read, *_caveats(model, interval, names), *tally.notes(prefix)):
                notify(note)
        return extended

    def save(self, path: File) -> None:
        """Write the model as JSON, for `unbend.load`, `unbend predict` and `unbend export`."""
        storage.save(self.model, path, self._inputs)

    def export(self, to: Target, output: File | None = None, *, table: str = "data") -> str | None:
        """The prediction as "r", "python" or "sql" (over `table`), or as an "excel" workbook.

        Returns the code, or writes the file `output`, which a workbook needs.
        """
        from unbend.api.export import export

        return export(self.model, to, output, table, self._inputs)


def _predictors(model: Model, table: Table) -> list[str]:
    """Names all that are absent at once, so that one correction is enough."""
    needed = model.design.columns
    if absent := [name for name in needed if table.find(name) is None]:
        spare = table.columns.keys() - {table.find(each.name) for each in model.readings}
        raise UnbendError(
            f"{table.name} has no column{'s' * (len(absent) > 1)}"
            f" {listed([quoted(name) for name in absent])}, which the model needs."
            + (did_you_mean(absent[0], sorted(spare)) or " Add or rename columns to match.")
        )
    return [table.resolve(name) for name in needed]


class _Tally:
    """Counts for each block. Appending to a list is safe from any thread."""

    def __init__(self) -> None:
        self._blocks: list[tuple[int, int, int, int, float]] = []

    def add(self, added: dict[str, Any]) -> None:
        prediction, residual = added["prediction"], added.get("residual", np.zeros(0))
        residual = residual[~np.isnan(residual)]
        flagged, empty = int((added["flag"].codes >= 0).sum()), int(np.isnan(prediction).sum())
        norm = float(np.hypot.reduce(residual, initial=0.0))
        self._blocks.append((len(prediction), flagged, empty, len(residual), norm))

    def notes(self, prefix: str) -> Iterator[str]:
        rows, flagged, empty, scored = (sum(block[k] for block in self._blocks) for k in range(4))
        if flagged:
            lost = f", {empty:,} with no prediction" if empty else ""
            yield f'Flagged {flagged:,} of {rows:,} rows{lost}; see the column "{prefix}flag".'
        if scored:
            rmse = math.hypot(*(block[-1] for block in self._blocks)) / math.sqrt(scored)
            yield f"RMSE {rmse:.7g} on {counted(int(scored), 'row')}."


def _caveats(model: Model, interval: Interval, names: list[str]) -> Iterator[str]:
    if model.weights and model.weights not in names and interval == "prediction":
        yield f'There is no column "{model.weights}", so the bounds are for rows of weight 1.'
    if interval == "confidence" and model.outcome.transformed:
        yield "The target was transformed, so the confidence bounds describe the median."
    if model.approximate:
        yield "The bounds are approximate, because they follow a penalty or a search."
