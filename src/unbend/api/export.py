"""A model's prediction, in another language."""

from collections.abc import Sequence
from pathlib import Path

from unbend.errors import UnbendError
from unbend.export import Target
from unbend.export.python import python_module
from unbend.export.r import r_script
from unbend.export.sql import sql_query
from unbend.model.model import Model
from unbend.model.storage import File
from unbend.options import require_choice
from unbend.tables.inputs import Input
from unbend.tables.write import atomic_path


def export(
    model: Model, to: Target, output: File | None, table: str, protect: Sequence[Input]
) -> str | None:
    require_choice("--to", to, Target)
    if to == "excel":
        from unbend.export.excel import excel_workbook

        if output is None or Path(output).suffix.lower() != ".xlsx":
            raise UnbendError("A workbook needs a file that ends in .xlsx: give -o model.xlsx.")
        content = excel_workbook(model)
    else:
        writer = r_script if to == "r" else python_module
        code = sql_query(model, table) if to == "sql" else writer(model)
        if output is None:
            return code
        content = code.encode()
    with atomic_path(output, protect) as draft:
        draft.write_bytes(content)
    return None
