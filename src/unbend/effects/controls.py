"""What is held equal when a searched model's effect is corrected: columns with next to no penalty.

They are the model's own lines, a line for each column that it dropped, every level, and as much of
its curves and pairs as the rows can carry.
"""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any

import msgspec
import numpy as np

from unbend.effects.contrasts import CYCLES, Cycle, Touched
from unbend.passes.blocks import Block, Floats, Ints, Labels, Mask
from unbend.terms.design import Design, Factor, Lookup, Numeric, Term, Variable
from unbend.terms.expressions import Column, DatePart, Fill, Hold, IsMissing
from unbend.terms.learning import distinct
from unbend.terms.names import name_number
from unbend.terms.variables import Levelled

MOST_INDICATORS = 80  # A category with more levels is absorbed.
_ROWS_PER_EXTRA = 12  # For each column of a curve or pair.
_MOST_KNOTS = 4
_MOST_PAIRS, _MOST_BENT_PAIRS, _WIDEST_PAIR = 12, 2, 12
_RIDGE, _FIRM_RIDGE = 1.0, 60.0  # The second is for a line times a curve.
_WIDEST = 1500
_LENIENT = 4.0  # An F statistic. A needless predictor of the changed column costs width, not truth.
_SLIGHT = 0.05  # Of the largest column's size: a confounder below this is not worth losing rows.


@dataclass(frozen=True)
class Controls:
    design: Design
    absorbed: tuple[Lookup, ...]
    complete: tuple[str, ...]  # Only rows that have all of these are used.
    # In rows, for curves and pairs: an empty corner must leave an answer, and a useful one.
    ridges: Mapping[Term, float] = field(default_factory=dict)
    chosen: Ints | None = None  # The design's columns that a selection kept.

    @property
    def column_ridges(self) -> Floats:
        spans = zip(self.design.terms, self.design.spans, strict=True)
        ridges = np.array([self.ridges.get(term, 0.0) for term, span in spans for _ in span])
        return ridges if self.chosen is None else ridges[self.chosen]

    @property
    def names(self) -> tuple[str, ...]:
        return distinct([self.design.columns, self.complete, *(v.columns for v in self.absorbed)])

    def known(self, block: Block) -> Mask:
        rows = np.ones(len(block), dtype=bool)
        for name in self.complete:
            rows &= ~block.missing(name)
        return rows

    def crowded(self, sample: Block) -> bool:
        """Whether they would leave too few of the sample's rows to spare."""
        rows = np.count_nonzero(self.known(sample))
        levels = min(sum(len(lookup.levels) for lookup in self.absorbed), rows / 2)
        return self.design.width > min(2 * (rows - levels) / 3, _WIDEST)

    def split_by(self, by: Factor, columns: Collection[str]) -> "Controls":
        """So that each group has a level, and an effect of these columns, of its own."""
        design, place = self.design, len(self.design.variables)
        own = [t for k, t in enumerate(design.terms) if {*design.columns_of(k)} <= {*columns}]
        terms = (Term((place,)), *(Term((*term.variables, place), term.full) for term in own))
        wider = Design(True, (*design.variables, by), design.terms + terms)
        added = np.arange(design.width, wider.width)
        chosen = None if self.chosen is None else np.append(self.chosen, added)
        split = {new: self.ridges.get(old, 0.0) for old, new in zip(own, terms[1:], strict=True)}
        return replace(self, design=wider, ridges={**self.ridges, **split}, chosen=chosen)


def controls_for(
    model: Design,
    sample: Block,
    sizes: Mapping[str, float],
    pairs: Sequence[tuple[str, str]],
    counts: Mapping[str, Counter[str]],
    whole: bool,
) -> Controls:
    """`sizes` ranks every predictor, and `counts` has the levels of each category.

    Unless the sample is `whole` it lacks many of a wide category's levels, so the model's are used.
    """
    complete = _worth_losing_rows(sample, sizes)
    rows = sample.where(Controls(model, (), complete).known(sample))
    variables: list[Variable] = []
    absorbed = {v.source: v for v in model.used.values() if isinstance(v, Lookup)}
    # A short equation's indicators are look-ups too, but absorbed levels cannot split or pair.
    for name, found in counts.items():
        if len(found) <= min(MOST_INDICATORS, found.total() / _ROWS_PER_EXTRA):
            absorbed.pop(name, None)
    first, bent = {}, []
    alone = {term.variables[0] for term in model.terms if len(term.variables) == 1}
    for name in sizes:
        own = [
            model.variables[i]
            for k in model.terms_with.get(name, ())
            for i in model.terms[k].variables
        ]
        if name in counts:
            levels = tuple(level for level, count in counts[name].items() if count > 1)
            if name in absorbed or MOST_INDICATORS < len(counts[name]) <= counts[name].total() / 2:
                if whole:
                    absorbed[name] = Lookup(name, name, levels, (0.0,) * len(levels), 0.0)
            elif 0 < len(counts[name]) <= MOST_INDICATORS:
                first[name] = len(variables)
                variables.append(_factor(name, counts[name], bool(rows.missing(name).any())))
        elif not isinstance(values := rows.columns[name], Labels) and np.isfinite(values).any():
            if made := list(_for_number(name, model, alone, own, rows)):
                first[name] = len(variables)
            variables += made
            bent += [name] * any(not isinstance(v, Numeric | Levelled) for v in own)
    place = {variable.label: i for i, variable in enumerate(variables)}
    terms = [Term((i,)) for i in range(len(variables))]

    def placed(variable: Variable) -> int:
        if variable.label not in place:
            place[variable.label] = len(variables)
            variables.append(variable)
        return place[variable.label]

    # Terms that the user wrote on several columns, such as a ratio.
    for term in model.terms:
        if len(term.variables) == 1 and len((v := model.variables[term.variables[0]]).columns) > 1:
            terms += [Term((placed(v),))] if isinstance(v, Numeric | Factor) else []
    firm = len(terms)
    room = (len(rows) - 2 * sum(v.width for v in variables)) // _ROWS_PER_EXTRA
    knots = int(np.clip(room // max(2 * len(bent), 1), 1, _MOST_KNOTS))
    ramps: dict[str, list[int]] = {}
    for name in bent:
        if len(steps := _ramps(name, rows.numbers(name), knots)) <= room:
            ramps[name] = list(map(placed, steps))
            terms += [Term((i,)) for i in ramps[name]]
            room -= len(steps)
    pairs = [pair for pair in pairs[:_MOST_PAIRS] if all(name in first for name in pair)]
    products = [Term((first[a], first[b])) for a, b in pairs]
    for pair in pairs[:_MOST_BENT_PAIRS]:
        products += [Term((first[a], i)) for a, b in (pair, pair[::-1]) for i in ramps.get(b, ())]
    for product in products:
        width = Design(True, tuple(variables), (product,)).width
        if width <= min(max(room, product is products[0]), _WIDEST_PAIR):
            terms.append(product)
            room -= width
    design = Design(True, tuple(variables), tuple(terms))
    bent_pairs = products[len(pairs) :]
    ridges = {term: _FIRM_RIDGE if term in bent_pairs else _RIDGE for term in terms[firm:]}
    return Controls(design, tuple(v for v in absorbed.values() if v.levels), complete, ridges)


def _worth_losing_rows(sample: Block, sizes: Mapping[str, float]) -> tuple[str, ...]:
    """A filled cell holds nothing equal, so rows with a gap go, while half of them remain."""
    rows = np.ones(len(sample), dtype=bool)
    complete = []
    least = _SLIGHT * max(sizes.values(), default=0)
    for name, size in sizes.items():
        if size > least and (gaps := sample.missing(name)).any() and (rows & ~gaps).mean() >= 0.5:
            rows &= ~gaps
            complete.append(name)
    return tuple(complete)


def _factor(name: str, counts: Counter[str], gaps: bool) -> Factor:
    levels = [level for level, _ in counts.most_common()] + ["\0missing"] * gaps
    shares = (1 / len(levels),) * len(levels)
    return Factor(name, name, tuple(levels), shares, missing_level=len(levels) - 1)


def _for_number(
    name: str, model: Design, alone: set[int], own: list[Variable], rows: Block
) -> Iterator[Variable]:
    values = rows.numbers(name)
    known, some = values[np.isfinite(values)], rows.select([name]).take(slice(300))
    indices = (i for k in model.terms_with.get(name, ()) for i in model.terms[k].variables)
    mine = [model.variables[i] for i in dict.fromkeys(indices) if i in alone]
    mine = [v for v in mine if v.columns == (name,) and not cycles_of([v])]
    lines = [v for v in mine if isinstance(v, Numeric | Factor)]
    variety = len(np.unique(some.numbers(name)))
    # A hinge or an indicator merges values, so it cannot stand for the column.
    faithful = [
        v
        for v in lines
        if isinstance(v, Factor) or len(np.unique(v.evaluate(some)[0])) >= 0.9 * variety - 1 > 0
    ]
    yield from faithful
    if not faithful and not any(isinstance(v, Lookup) for v in mine):
        yield Numeric(f"line({name})", Fill(Column(name), float(known.mean())))
    yield from (v for v in lines if v not in faithful)
    if len(known) < len(values):
        yield Numeric(f"gap({name})", IsMissing(Column(name)))
    for cycle in cycles_of(own, name):
        numbers = tuple(map(float, CYCLES[cycle]))
        levels, shares = tuple(map(name_number, numbers)), (1 / len(numbers),) * len(numbers)
        part = DatePart(Column(name), cycle)
        yield Factor(f"{cycle}({name})", part, levels, shares, missing_level=len(numbers))


def cycles_of(variables: Sequence[Variable], column: str | None = None) -> list[Cycle]:
    """The parts of the calendar that these read from a column of dates, or from any."""

    def parts(node: Any) -> Iterator[str]:
        if isinstance(node, DatePart):
            yield from [node.part] * (column is None or column in node.columns)
        elif isinstance(node, msgspec.Struct):
            for member in msgspec.structs.astuple(node):
                yield from parts(member)
        elif isinstance(node, tuple) and node and isinstance(node[0], msgspec.Struct):
            for item in node:
                yield from parts(item)

    found = {*parts(tuple(variables))}
    # Any other part is a place in the year, such as its day, and is told by month.
    found |= {"month"} if found - {*CYCLES, "year"} else set()
    return [cycle for cycle in CYCLES if cycle in found]


def _ramps(name: str, values: Floats, count: int) -> list[Numeric]:
    """With the column's line, they make any curve that is straight between some quantiles."""
    values = values[np.isfinite(values)]
    knots = np.unique(np.quantile(values, np.linspace(0, 1, count + 2), method="nearest"))
    filled = Fill(Column(name), float(values.mean()))
    ends = pairwise(knots[1:].tolist())
    return [Numeric(f"ramp({name}, {low})", Hold(filled, low, high)) for low, high in ends]


def doubly_selected(
    controls: Controls, matrix: Floats, target: Floats, columns: Collection[str]
) -> Controls:
    """The changed columns, and the controls that predict either them or the target.

    After Belloni, Chernozhukov and Hansen (2014). `matrix` has the controls, centred.
    """
    design, rows = controls.design, len(matrix)
    touched = Touched(design, columns)
    own = [
        j for k in touched.terms if {*design.columns_of(k)} <= {*columns} for j in design.spans[k]
    ]
    barred = np.isin(np.arange(design.width), touched.places)
    kept = set(own)
    if len(own) < rows / 2:
        most = (2 * rows // 3 - len(own)) // (2 + len(own[:3]))
        chance = max(2 * np.log(design.width), _LENIENT)  # The best of so many, on noise.
        for given in [], own:
            kept |= {*_forward(matrix, target, given, barred, most, chance)}
        for j in own[:3]:
            kept |= {*_forward(matrix, matrix[:, j], [], barred, most, _LENIENT)}
    terms = [k for k, span in enumerate(design.spans) if not kept.isdisjoint(span)]
    chosen = np.flatnonzero([j in kept for k in terms for j in design.spans[k]])
    narrow = Design(True, design.variables, tuple(design.terms[k] for k in terms))
    return replace(controls, design=narrow, chosen=chosen)


def _forward(
    x: Floats, y: Floats, given: list[int], barred: Mask, most: int, threshold: float
) -> list[int]:
    """Forward selection, for as long as a column's F statistic passes the threshold."""
    lengths = np.einsum("ij,ij->j", x, x)
    left, residual, basis = lengths.copy(), y - y.mean(), np.zeros((len(x), 0))
    picked = list[int]()
    while len(picked) < len(given) + most:
        if len(picked) < len(given):
            best = given[len(picked)]
        else:
            free = ~barred & (left > 1e-8 * lengths)
            gains = np.divide((residual @ x) ** 2, left, out=np.zeros(len(left)), where=free)
            best, total = int(gains.argmax()), residual @ residual
            spare = len(x) - len(picked) - 2
            if not gains[best] * spare > threshold * max(total - gains[best], 1e-20 * (y @ y)):
                break
        picked.append(best)
        if left[best] > 1e-8 * lengths[best]:
            direction = x[:, best] - basis @ (basis.T @ x[:, best])
            direction /= np.linalg.norm(direction)
            basis = np.column_stack([basis, direction])
            left -= (direction @ x) ** 2
            residual -= direction * (direction @ residual)
    return picked
