"""What a fitted or loaded model can do: predict, explain, solve, score, save itself, and export.

As in `functions`, the keywords declare the command's options, so imports wait until needed.
"""

from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from unbend.api.calls import public
from unbend.errors import UnbendError
from unbend.export import Target
from unbend.options import (
    File,
    Interval,
    Names,
    Notify,
    ReadOptions,
    as_names,
    require_choice,
    require_level,
)
from unbend.terminal import encodable

if TYPE_CHECKING:
    from unbend.api.new_rows import ScoreResult
    from unbend.model.model import Model
    from unbend.tables.inputs import Input


class Predictor:
    model: "Model"
    _inputs: tuple["Input", ...]  # The files behind the model, which are never written over.

    @public
    def predict(
        self,
        data: Any = None,
        *,
        ahead: int | None = None,
        total: bool = False,
        by: Names = None,
        level: float = 0.95,
        interval: Interval = "prediction",
        at: float | None = None,
        prefix: str = "",
        output: File | None = None,
        notify: Notify = None,
        **reading: Unpack[ReadOptions],
    ) -> Any:
        """`data` with `prediction` (the mean), `median`, `lower`, `upper` and `flag` added, and
        `residual` if it has the target. For a forecast, `ahead` periods can stand in for `data`.
        With `total`, one row instead: the sum of the predictions, with its own interval;
        or, with `by`, such a row for each value of that column, or of those columns.

        Of ordered levels, `prediction` is the median one, and each has a `chance_<level>`. Of a
        Surv() it is the median time, and `at` adds `survival`, the chance of lasting past that.

        Returns the kind of table that it was given, or writes the file `output`. Confidence
        bounds are for `prediction` (for `median`, if `fit` transformed the target); after a penalty
        or a search they are approximate. `notify=print` shows such notes, the errors and the flags.
        """
        from unbend.api.future_rows import future_rows
        from unbend.api.new_rows import NewRows

        require_choice("--interval", interval, Interval)
        require_level(level)
        if (data is None) == (ahead is None):
            raise UnbendError(
                "Give either a table of rows to predict or, for a forecast, --ahead N."
            )
        if by is not None and not total:
            raise UnbendError("--by splits a total among groups of rows, so add --total.")
        if ahead is not None:
            data = future_rows(self.model, ahead)
        rows = NewRows(self, data, reading, prefix, output, notify)
        return rows.predict(level, interval, total, by, bool(ahead), at)

    @public
    def explain(
        self,
        data: Any,
        *,
        row: int | None = None,
        prefix: str = "",
        output: File | None = None,
        notify: Notify = None,
        **reading: Unpack[ReadOptions],
    ) -> Any:
        """`data` with `prediction`, `typical`, and `share_<column>` for each predictor.

        `typical` and the shares add up to `prediction`. Returns or writes a table as `predict`
        does. With `row`, counted from 1, returns that row's account in words.
        """
        from unbend.api.new_rows import NewRows
        from unbend.model.explain import training_of

        training_of(self.model, "explain")
        if row is not None and output is not None:
            raise UnbendError("--row prints one row's account, and --output writes all; give one.")
        return NewRows(self, data, reading, prefix, output, notify).explain(row)

    @public
    def solve(
        self,
        data: Any = None,
        *,
        vary: Names = (),
        to: float | str | None = None,
        level: float = 0.95,
        interval: Interval = "prediction",
        prefix: str = "",
        output: File | None = None,
        notify: Notify = None,
        **reading: Unpack[ReadOptions],
    ) -> Any:
        """`data` with the values of the columns `vary` whose prediction is `to`.

        `to` is a number, "max" or "min". With none, each row's own target is its goal. The other
        columns are the row's, or with no `data` typical ones. Values stay in their training range.
        `prediction`, `lower`, `upper` and `flag` are added too. The limits are on the varied column
        if one number is solved for a value, and otherwise on the prediction. `flag` says when the
        goal is out of reach, or has more than one answer. Returns or writes as `predict` does.
        """
        from unbend.api.new_rows import NewRows
        from unbend.api.solve import goal_of, solve_rows, solve_typical, typical_row, varied_columns
        from unbend.tables.writers import write_table

        require_choice("--interval", interval, Interval)
        require_level(level)
        varied = varied_columns(self.model, as_names(vary))
        goal = goal_of(self.model, to, data is not None)
        names = tuple(each.name for each in varied)
        if data is not None:
            rows = NewRows(self, data, reading, prefix, output, notify, names)
            return solve_rows(rows, varied, goal, level, interval)
        rows = NewRows(self, typical_row(self.model, names), {}, prefix, None, notify, names)
        found = solve_typical(rows, varied, goal, level, interval)
        if output is None:
            return found
        write_table(output, [found], self._inputs)
        return None

    @public
    def score(self, data: Any, **reading: Unpack[ReadOptions]) -> "ScoreResult":
        """The errors on rows that have the target, beside the model's promise; and any drift.

        A yes/no model also gets its `log_loss`, its `auc`, and a table of `cutoffs`.
        """
        from unbend.api.new_rows import NewRows, ScoreResult
        from unbend.model.explain import training_of

        training = training_of(self.model, "score")
        return ScoreResult(NewRows(self, data, reading), training)

    def save(self, path: File) -> None:
        """Write the model as JSON, for `unbend.load`, `unbend predict` and `unbend export`."""
        from unbend.model import storage

        storage.save(self.model, path, self._inputs)

    def export(self, to: Target, output: File | None = None, *, table: str = "data") -> str | None:
        """The prediction as "r", "python" or "sql" (over `table`), or as an "excel" workbook.

        Returns the code, or writes the file `output`, which a workbook needs.
        """
        from unbend.export import python, r, sql
        from unbend.tables.write import atomic_path

        require_choice("--to", to, Target)
        if to == "excel":
            from unbend.export.excel import excel_workbook

            if output is None or Path(output).suffix.lower() != ".xlsx":
                raise UnbendError("A workbook needs a file that ends in .xlsx: give -o model.xlsx.")
            content = excel_workbook(self.model)
        else:
            writer = r.r_script if to == "r" else python.python_module
            code = sql.sql_query(self.model, table) if to == "sql" else writer(self.model)
            if output is None:
                return code
            content = code.encode()
        with atomic_path(output, self._inputs) as draft:
            draft.write_bytes(content)
        return None


class LoadedModel(Predictor):
    """A model alone, without the rows or the findings of its fit."""

    def __init__(self, model: "Model", inputs: tuple["Input", ...] = ()) -> None:
        self.model = model
        self._inputs = inputs
        self.formula = model.formula
        self.rows = model.rows

    def __repr__(self) -> str:
        return encodable(f"<unbend model of {self.rows:,} rows: {self.formula!r}>")
