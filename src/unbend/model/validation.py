"""Whether the parts of a file that was opened fit together.

A checksum catches damage, but a program that edits the file can write a new one. Types are checked
as the file is decoded, and each record checks its own lengths. What is left is here: references
from one part to another, and numbers with which nothing can be computed.
"""

import math
from collections.abc import Iterator, Sequence
from typing import Any

from msgspec import Struct
from msgspec.structs import astuple

from unbend.model.cadence import Cadence
from unbend.model.calibrated import Calibrated
from unbend.model.distributed import Distributed
from unbend.model.families import Censored, NegativeBinomial, Ordinal, Quantile
from unbend.model.horizon import Horizon
from unbend.model.model import Model
from unbend.model.outcomes import Classical, Generalized
from unbend.model.training import NumberSummary, TrainingSummary
from unbend.model.transforms import Definition, Transforms
from unbend.model.widening import Widening
from unbend.tables.table import ColumnReading, Origin
from unbend.terms.bases import OrthogonalPolynomial, RawPolynomial
from unbend.terms.design import Design
from unbend.terms.expansion import MOST_COLUMNS
from unbend.terms.expressions import Column, InLevels, LevelValue, Round, Surv
from unbend.terms.transforms import LogBase, Power
from unbend.terms.variables import Basis, Cells, Levelled, Numeric

_LARGEST_WHOLE = 2**63  # That NumPy holds as an integer.


def validate(saved: Struct) -> None:
    """Raises ValueError, as decoding does."""
    for record in _records(saved):
        if not _is_sound(record):
            raise ValueError(f"its {type(record).__name__} holds an impossible value")
    if isinstance(saved, Model):
        design = saved.design
        numeric = [name for name in design.columns if name in saved.ranges]
        columns = [Column(name) for name in (*numeric, saved.weights) if name is not None]
        users = *design.used.values(), design.offset, saved.target, saved.training, *columns
        _require_readings(saved.readings, (*users, saved.leverage.random))
    elif isinstance(saved, Transforms):
        _require_readings(saved.readings, saved.definitions)


def _records(root: Any) -> Iterator[Struct]:
    """Each record in `root`, before those that it holds."""
    waiting = [root]
    while waiting:
        part = waiting.pop()
        if isinstance(part, Struct):
            yield part
            waiting += astuple(part)
        elif isinstance(part, dict):
            waiting += part.values()
        elif isinstance(part, tuple) and part and not isinstance(part[0], str | int | float):
            waiting += part


def _is_sound(record: Struct) -> bool:
    match record:
        case Model():
            return _places_exist(record) and _random_fits(record)
        case Design(terms=terms, variables=variables):
            return all(t.variables and _within(t.variables, len(variables)) for t in terms)
        case Definition(variable=variable):
            return variable.width > 0
        case Numeric() | Basis():
            return bool(record.columns)
        case Levelled(source=source, code_of=keys) | LevelValue(source=source, levels=keys):
            return isinstance(source, str) or (bool(source.columns) and all(map(_is_number, keys)))
        case RawPolynomial(width=width):
            return 0 < width <= MOST_COLUMNS
        case OrthogonalPolynomial(centres=centres, norms=norms):
            return bool(centres) and all(norms)
        case Cells(multiples=multiples):
            return max(map(abs, multiples)) < _LARGEST_WHOLE
        case Round(digits=digits):
            return abs(digits) <= 15
        case LogBase(base=base):
            return base > 0 and base != 1
        case Power(power=power):
            return power != 0
        case Calibrated(dispersion=dispersion, power=power):
            return not dispersion < 0 and power != 0
        case Classical(sigma=float(sigma)):
            return not math.isinf(sigma * sigma)
        case Generalized(dispersion=dispersion):
            return not dispersion < 0
        case Distributed(family=family, response=response, dispersion=dispersion):
            levelled = isinstance(response, LevelValue) or not isinstance(family, Ordinal)
            censored = isinstance(response, Surv) == isinstance(family, Censored)
            return family.ready and levelled and censored and not dispersion < 0
        case Censored(unit=scale, window=window):
            return scale > 0 and window > 0
        case NegativeBinomial(theta=theta):
            return theta > 0
        case Quantile(share=share):
            return 0 < share < 1
        case TrainingSummary(rows=rows):
            return rows > 0
        case NumberSummary(missing=missing):
            return 0 <= missing <= 1
        case Horizon(end=end):
            return abs(end) < _LARGEST_WHOLE
        case Cadence(step=step, slots=slots):
            return step < _LARGEST_WHOLE and _within(slots, _LARGEST_WHOLE)
        case Origin(steps=steps) if steps:
            named = {record.term, record.group} - {None}
            return steps > 0 and named <= {reading.name for reading in record.readings}
    return True


def _within(places: Sequence[int], count: int) -> bool:
    return all(0 <= place < count for place in places)


def _is_number(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True


def _places_exist(model: Model) -> bool:
    """The columns and levels of the design to which the aliases and the leverage refer."""
    leverage = model.leverage
    aliased = [j for alias in model.aliases for j in (alias.column, *alias.others)]
    return _within([*leverage.columns, *aliased], model.design.width) and all(
        Widening(levels={each.variable: each.variances}).fits(model.design)
        and len(each.centres) == len(leverage.columns)
        and all(len(centres) == len(each.variances) - 2 for centres in each.centres)
        for each in leverage.levels
    )


def _random_fits(model: Model) -> bool:
    """Whether each array of a random grouping has the size that its levels and loadings need."""
    leverage = model.leverage
    errors = bool(leverage.base) + max(map(len, leverage.root), default=0)
    widths = [len(each.loadings.names) for each in leverage.random]
    for k, each in enumerate(leverage.random):
        grouping = model.design.used.get(each.variable)
        if not isinstance(grouping, Levelled) or not (size := widths[k] * len(grouping.levels)):
            return False
        wanted = [widths[k] ** 2, *(size * n for n in (widths[k], errors, *widths[k + 1 :]))]
        sizes = map(len, (each.prior, each.covariances, each.follows, *each.shared))
        if [*sizes] != wanted or not {*each.loadings.columns} <= {*model.design.columns}:
            return False
    return not leverage.random or leverage.base >= 0


def _require_readings(readings: Sequence[ColumnReading], users: tuple[Any, ...]) -> None:
    """Each column must be read in one way, and that the way in which it is used."""
    read = {
        (record.name, record.kind == "category")
        for record in _records(tuple(readings))
        if isinstance(record, ColumnReading)
    }
    names = {reading.name for reading in readings}
    for record in _records(users):
        for name, as_category in _uses(record):
            if name not in names or (name, not as_category) in read:
                kind = "a category" if as_category else "numbers"
                raise ValueError(f'it uses "{name}" as {kind}, and does not read it so')


def _uses(record: Struct) -> list[tuple[str, bool]]:
    """The columns that the record itself names, and whether it takes each for a category."""
    match record:
        case Column(name=name):
            return [(name, False)]
        case InLevels(name=name) | Levelled(source=str(name)) | LevelValue(source=str(name)):
            return [(name, True)]
        case TrainingSummary(numbers=numbers, categories=categories):
            return [(name, False) for name in numbers] + [(name, True) for name in categories]
    return []
