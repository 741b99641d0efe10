"""Terms that the formula writes out. They stay as written; only their empty cells are filled."""

from collections.abc import Mapping, Sequence
from typing import Any

import msgspec
import numpy as np

from unbend.engine.parts import Part, assemble
from unbend.errors import UnbendError
from unbend.passes.blocks import Block
from unbend.passes.source import Source
from unbend.search.inputs.problem import Problem
from unbend.terms.columns import combine
from unbend.terms.design import Factor, Numeric, Variable, code_terms
from unbend.terms.expansion import MOST_COLUMNS, too_many_columns
from unbend.terms.expressions import Arithmetic, Column, Expression, Fill, InLevels, Node
from unbend.terms.learn import learn_expressions, learn_variables
from unbend.terms.learning import distinct


def learn_written(
    problem: Problem, source: Source, fills: Mapping[str, float]
) -> tuple[list[Part], Expression | None]:
    """The written terms, and the offset."""
    formula = problem.formula
    wanted = {t for t in formula.terms if len(t) > 1 or formula.variables[t[0]].bare is None}
    if not wanted and not formula.offsets:
        return [], None
    members = sorted({i for term in wanted for i in term})
    variables: list[Variable] = [Numeric("", Column(""))] * len(formula.variables)
    learned = learn_variables([formula.variables[i] for i in members], source)
    for i, variable in zip(members, learned, strict=True):
        if isinstance(variable, Factor):
            variable = variable.replace(missing_level=variable.width)
        variables[i] = variable if isinstance(variable, Factor) else _filled(variable, fills)
    offsets = _filled(tuple(learn_expressions(formula.offsets, source)), fills)
    offset = Arithmetic(offsets, ("+",) * (len(offsets) - 1)) if offsets else None
    checked = [
        *(variables[i] for i in members),
        # A factor counts an empty cell as the average level; a value that cut() leaves out is none.
        *(
            Numeric(v.label, _filled(v.source, fills))
            for v in learned
            if isinstance(v, Factor) and not isinstance(v.source, str)
        ),
        *([Numeric("The offset", offset)] if offset else []),
    ]
    require_defined(checked, problem, source, "or name the column alone and let fit transform it")
    parts = [
        Part(
            "line",
            tuple(variables[i] for i in term.variables),
            tuple(term.variables.index(i) for i in term.full),
        )
        for term in code_terms(formula.terms, variables, intercept=True)
        if term.variables in wanted
    ]
    if (width := assemble(parts).width) > MOST_COLUMNS:
        raise too_many_columns(f"{width:,}")
    return parts, offset


def require_defined(
    variables: Sequence[Variable], problem: Problem, source: Source, otherwise: str
) -> None:
    """Refuse a term such as log(x) where x is 0: leaving such rows out would bias the fit."""

    def first_failures(block: Block) -> list[float]:
        sums = (combine(v.evaluate(block), np.ones(v.width)) for v in variables)
        return [block.positions[~np.isfinite(x)].astype(float).min(initial=np.inf) for x in sums]

    names = distinct(variable.columns for variable in variables)
    failures = source.map_merge(first_failures, lambda a, b: list(map(min, a, b)), names)
    for variable, position in zip(variables, failures, strict=True):
        if position < np.inf:
            raise UnbendError(
                f"{variable.label} has no finite value on {problem.locate(int(position))}."
                f" Change the term, as in log(x + 1), {otherwise}."
            )


def _filled(node: Any, fills: Mapping[str, float]) -> Any:
    """The columns are filled, not the result, so a value outside a term's domain stays NaN."""
    if isinstance(node, Column):
        return Fill(node, fills[node.name])
    if isinstance(node, InLevels):
        return Fill(node, 0.0)
    if isinstance(node, tuple):
        return tuple(_filled(item, fills) for item in node)
    if isinstance(node, Node | Variable):
        fields = msgspec.structs.asdict(node)
        return type(node)(**{key: _filled(value, fills) for key, value in fields.items()})
    return node
