"""What Python and R share: a function of named steps, and the helpers that those call."""

import re
from collections.abc import Iterable
from typing import ClassVar

from unbend.export.program import Code, Language, Table, listing
from unbend.export.symbols import Symbol
from unbend.tables.table import ColumnReading

# NumPy, R and the module `math` agree on these names.
SAME_NAME = ("exp", "expm1", "log", "log1p", "log2", "log10", "sqrt", "sinh", "sin", "cos", "floor")
HELPER_CALLS = {
    "number": "number({0})",
    "text": "text({0})",
    "trim": "trim({0})",
    "fill": "fill({0}, {1})",
}


class Script(Language):
    """Its `functions` also spell a cell, a piecewise function, a step, and one result or more."""

    helpers: ClassVar[Table]  # Each may call only those that follow it.

    def cell(self, column: ColumnReading) -> str:
        names = filter(None, [column.heading, column.name])
        return self.functions["cell"].format(self.vector(names))

    def piecewise(self, breaks: Iterable[float], x: Code, branches: list[Code]) -> str:
        pieces = listing(map(format, branches), self.margin)
        return self.functions["piecewise"].format(x, self.vector(breaks), pieces)

    def body(self, result: Symbol | dict[str, Symbol]) -> str:
        """The lines that work out `result`, and give it."""
        if isinstance(result, Symbol):
            ending = self.functions["result"].format(self.write(result).laid_out(self.margin))
        else:
            item = self.functions["item"]
            items = [item.format(self.string(k), self.write(v)) for k, v in result.items()]
            ending = self.functions["results"].format(listing(items, self.margin))
        step = self.functions["step"]
        lines = [step.format(name, code.laid_out(self.margin)) for name, code in self.steps]
        self.forget_steps()
        return "\n".join([*lines, ending])

    def helpers_for(self, code: str) -> list[str]:
        needed: list[str] = []
        for name, helper in self.helpers.items():
            if re.search(rf"\b{name}\(", "".join([code, *needed])):
                needed.append(helper)
        return needed
