"""How a model came about, which decides the checks that suit it and the advice that is new."""

from typing import NamedTuple

from unbend.options import ErrorKind, FoldOptions


class Setting(NamedTuple):
    written: bool
    shrunk: bool
    folds: FoldOptions
    errors: ErrorKind = "classical"
    clustered: bool = False
    # The rest are of a search.
    straightened_by: str | None = None  # The option that kept curves or pairs out of it.
    tested_apart: bool = False  # It also held out whole periods or groups, unasked.
    forecast: bool = False

    @property
    def classical(self) -> bool:
        """Whether anything reported assumes errors of one size."""
        return self.written and self.errors == "classical"
