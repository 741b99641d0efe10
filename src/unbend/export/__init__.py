"""A model as R, Python, SQL or Excel, made by running its own code on symbols."""

from typing import Literal

Target = Literal["r", "python", "sql", "excel"]
