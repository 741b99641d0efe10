"""What is held equal when a searched model's effect is corrected: columns with next to no penalty.

They are the model's own lines, a line for each column that it dropped, every level, and as much of
its curves and pairs as the rows can carry.
"""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from unbend.effects.changes import finite_values, nearest
from unbend.effects.contrasts import CYCLES, Cycle, Period, cycles_of, even_factor
from unbend.effects.ties import Ties
from unbend.engine.stepwise import forward_selection
from unbend.model.touched import Touched
from unbend.passes.blocks import Block, Floats, Mask
from unbend.terms.design import Design, Factor, Lookup, Numeric, Term, Variable
from unbend.terms.expressions import Column, DatePart, Expression, Fill, Hold, IsMissing
from unbend.terms.variables import Levelled

MOST_INDICATORS = 80  # A category with more levels is absorbed.
_ROWS_PER_EXTRA = 12  # For each column of a curve or pair.
_MOST_KNOTS = 8, 3  # For the largest curves, and for the rest.
_LARGEST_CURVES = 6
_MOST_PAIRS = 12
_MOST_CURVED_PAIRS = 2
_WIDEST_PAIR = 12
_WIDEST = 1500
_MOST_SCREENED = 400  # Controls that may predict a changed column: the most correlated with it.
_RIDGE = 1.0  # For curves and pairs: an empty corner must leave an answer, and a useful one.
_FIRM_RIDGE = 60.0  # For a line times a curve.
# About an F statistic. A needless predictor of the changed column costs width, not truth.
_LENIENT = 4.5
_SLIGHT = 0.05  # Of the largest column's size: a confounder below this is not worth losing rows.
_CONFOUNDING = 0.002  # The share of the target's variance that a column may pass to another.
_LEAST_COMPLETE = 50


@dataclass(frozen=True)
class Controls:
    design: Design
    ridges: Floats  # By column, in rows. Infinite for one that a selection left out.
    absorbed: tuple[Lookup, ...]
    complete: tuple[str, ...]  # Only rows that have all of these are used.

    def known(self, block: Block) -> Mask:
        return _filled(block, self.complete)

    def crowded(self, sample: Block) -> bool:
        """Whether they would leave too few of the sample's rows to spare."""
        rows = np.count_nonzero(self.known(sample))
        levels = min(sum(len(lookup.levels) for lookup in self.absorbed), rows / 2)
        return self.design.width > min(2 * (rows - levels) / 3, _WIDEST)

    def without(self, column: str) -> "Controls":
        design = self.design
        gone = design.terms_with.get(column, ())
        narrow, places = design.only([k for k in range(len(design.terms)) if k not in gone])
        absorbed = tuple(each for each in self.absorbed if column not in each.columns)
        return replace(self, design=narrow, ridges=self.ridges[places], absorbed=absorbed)

    def split_by(self, by: Factor, columns: frozenset[str]) -> "Controls":
        """So that each group has a level, and an effect of these columns, of its own."""
        design = self.design
        own = self._terms_within(columns)
        added = [Term((*design.terms[k].variables, len(design.variables))) for k in own]
        terms = *design.terms, Term((len(design.variables),)), *added
        wider = Design(True, (*design.variables, by), terms)
        repeated = [self.ridges[design.spans[k]] for k in own for _ in by.levels[1:]]
        ridges = np.hstack([self.ridges, np.zeros(by.width - 1), *repeated])
        return replace(self, design=wider, ridges=ridges)

    def doubly_selected(
        self, values: Floats, target: Floats, columns: frozenset[str]
    ) -> "Controls":
        """The changed columns, and the controls that predict either them or the target.

        After Belloni, Chernozhukov and Hansen (2014). `values` is (controls, rows), in z-scores.
        """
        design = self.design
        _, own = design.only(self._terms_within(columns))
        kept = np.isin(np.arange(design.width), own)
        barred = np.zeros(design.width)
        barred[Touched(design, columns).places] = np.inf
        if len(own) < len(target) / 2:
            most = (2 * len(target) // 3 - len(own)) // (2 + len(own[:3]))
            chance = max(2 * np.log(design.width), _LENIENT)  # The best of so many, on noise.
            for given in [], own:
                chosen = forward_selection(
                    values, target, barred + chance, most + len(given), given
                )
                kept[chosen] = True
            for j in own[:3]:
                # Each step costs a look at every candidate, and noise alone earns many steps.
                likely = np.sort(np.argsort(-np.abs(values @ values[j]))[:_MOST_SCREENED])
                charges = barred[likely] + _LENIENT
                kept[likely[forward_selection(values[likely], values[j], charges, most)]] = True
        terms = [k for k, span in enumerate(design.spans) if kept[span.start : span.stop].any()]
        narrow, places = design.only(terms)
        return replace(self, design=narrow, ridges=np.where(kept, self.ridges, np.inf)[places])

    def _terms_within(self, columns: frozenset[str]) -> list[int]:
        terms = Touched(self.design, columns).terms
        return [k for k in terms if columns.issuperset(self.design.columns_of(k))]


class ColumnFacts(NamedTuple):
    """What is known of the columns, from which the controls are made."""

    sizes: Mapping[str, float]  # Ranks them all.
    pairs: Sequence[tuple[str, str]]
    counts: Mapping[str, Counter[str]]  # The levels of each category.
    seasons: Mapping[str, Collection[Period]]  # For each date, the periods that move the model.
    ties: Ties
    straight: Collection[str]  # Those with too few independent values to bear a curve.


def controls_for(model: Design, sample: Block, predictors: ColumnFacts, whole: bool) -> Controls:
    """Unless the sample is `whole` it lacks many of a wide category's levels, so the model's are
    used."""
    sizes, pairs, counts, seasons, ties, straight = predictors
    complete = _worth_losing_rows(sample, sizes, ties)
    rows = sample.where(_filled(sample, complete))
    absorbed = _absorbed(model, counts, whole)
    lines: dict[str, list[Variable]] = {}  # The first of each column's stands for it in pairs.
    curved = []
    for name in sizes:
        if name in counts:
            if name not in absorbed and 0 < len(counts[name]) <= MOST_INDICATORS:
                lines[name] = [_indicators(name, counts[name], rows)]
        elif np.isfinite(rows.numbers(name)).any():
            terms = (model.terms[k].variables for k in model.terms_with.get(name, ()))
            own = [model.variables[i] for term in terms for i in term]
            periods = {*cycles_of(own, name), *seasons[name]} if name in seasons else ()
            cycles = [each for each in CYCLES if each in periods]
            alone = [v for v in model.alone.values() if v.columns == (name,)]
            alone = [v for v in alone if not (cycles and cycles_of([v], name))]
            lines[name] = [*_for_number(name, alone, rows), *(_season(name, c) for c in cycles)]
            # A line holds a column equal only if no other is a curve of it.
            bent = name in ties.bent or not all(isinstance(v, Numeric | Levelled) for v in own)
            if bent and name not in straight:
                curved.append(name)
    variables = [each for made in lines.values() for each in made]
    # Terms that the user wrote on several columns, such as a ratio.
    variables += [
        v for v in model.alone.values() if len(v.columns) > 1 and isinstance(v, Numeric | Factor)
    ]
    penalties = {Term((i,)): 0.0 for i in range(len(variables))}
    room = (len(rows) - 2 * sum(each.width for each in variables)) // _ROWS_PER_EXTRA
    share = max(room // max(2 * len(curved), 1), 1)
    ramps: dict[str, range] = {}
    for rank, name in enumerate(curved):
        knots = min(share, _MOST_KNOTS[rank >= _LARGEST_CURVES])
        if len(steps := _ramps(name, finite_values(rows, name), knots)) <= room:
            ramps[name] = range(len(variables), len(variables) + len(steps))
            penalties |= {Term((i,)): _RIDGE for i in ramps[name]}
            variables += steps
            room -= len(steps)
    pairs = [pair for pair in pairs[:_MOST_PAIRS] if all(map(lines.get, pair))]
    place = {name: variables.index(lines[name][0]) for pair in pairs for name in pair}
    products = {Term((place[a], place[b])): _RIDGE for a, b in pairs}
    for pair in pairs[:_MOST_CURVED_PAIRS]:
        for line, curve in pair, pair[::-1]:
            products |= {Term((place[line], i)): _FIRM_RIDGE for i in ramps.get(curve, ())}
    for rank, (product, ridge) in enumerate(products.items()):
        width = Design(True, tuple(variables), (product,)).width
        if width <= min(max(room, rank == 0), _WIDEST_PAIR):
            penalties[product] = ridge
            room -= width
    design = Design(True, tuple(variables), tuple(penalties))
    ridges = np.repeat(list(penalties.values()), list(map(len, design.spans)))
    return Controls(design, ridges, tuple(v for v in absorbed.values() if v.levels), complete)


def _filled(block: Block, names: Sequence[str]) -> Mask:
    return ~np.any([np.zeros(len(block)), *map(block.missing, names)], axis=0)


def _worth_losing_rows(sample: Block, sizes: Mapping[str, float], ties: Ties) -> tuple[str, ...]:
    """A filled cell holds nothing equal, so rows with a gap go while half of them remain. For a
    column that is both strong and tied to another, they go while enough remain to fit."""
    complete: tuple[str, ...] = ()
    largest = max(sizes.values(), default=0)
    for name, size in sizes.items():
        if size > _SLIGHT * largest and sample.missing(name).any():
            least = len(sample) / 2
            if size**2 * ties.strongest(name) > _CONFOUNDING:
                least = min(least, max(_LEAST_COMPLETE, _ROWS_PER_EXTRA * len(sizes)))
            if np.count_nonzero(_filled(sample, [*complete, name])) >= least:
                complete += (name,)
    return complete


def _absorbed(
    model: Design, counts: Mapping[str, Counter[str]], whole: bool
) -> dict[str | Expression, Lookup]:
    absorbed = {v.source: v for v in model.used.values() if isinstance(v, Lookup)}
    for name, found in counts.items():
        # A short equation's indicators are look-ups too, but absorbed levels cannot split or pair.
        if len(found) <= min(MOST_INDICATORS, found.total() / _ROWS_PER_EXTRA):
            absorbed.pop(name, None)
        elif whole and (name in absorbed or MOST_INDICATORS < len(found) <= found.total() / 2):
            levels = tuple(level for level, count in found.items() if count > 1)
            absorbed[name] = Lookup(name, name, levels, (0.0,) * len(levels), 0.0)
    return absorbed


def _indicators(name: str, counts: Counter[str], rows: Block) -> Factor:
    levels = [level for level, _ in counts.most_common()]
    if rows.missing(name).any():
        levels.append("\0missing")
    return even_factor(name, name, levels, len(levels) - 1)


def _for_number(name: str, alone: list[Variable], rows: Block) -> Iterator[Variable]:
    """`alone` are the model's variables on this column that are in no product."""
    some = rows.select([name]).take(slice(300))
    variety = len(np.unique(some.numbers(name)))

    def stands_for_it(variable: Variable) -> bool:
        """A hinge or an indicator merges values, so it does not."""
        if isinstance(variable, Numeric):
            return len(np.unique(variable.evaluate(some)[0])) >= 0.9 * variety - 1 > 0
        return isinstance(variable, Levelled)

    if not any(map(stands_for_it, alone)):
        yield Numeric(name, Fill(Column(name), float(finite_values(rows, name).mean())))
    yield from (v for v in alone if isinstance(v, Numeric | Factor))
    if rows.missing(name).any():
        yield Numeric(name, IsMissing(Column(name)))


def _season(name: str, cycle: Cycle) -> Factor:
    levels = list(map(str, CYCLES[cycle]))
    return even_factor(f"{cycle}({name})", DatePart(Column(name), cycle), levels, len(levels))


def _ramps(name: str, values: Floats, count: int) -> list[Numeric]:
    """With the column's line, they make any curve that is straight between some quantiles."""
    # Half way to Chebyshev's spacing, since a curve strays farthest from a line in the tails.
    even = np.linspace(0, 1, count + 2)
    knots = np.unique(nearest(values, (even + np.sin(even * np.pi / 2) ** 2) / 2))
    filled = Fill(Column(name), float(values.mean()))
    return [Numeric(name, Hold(filled, *ends)) for ends in pairwise(knots[1:].tolist())]
