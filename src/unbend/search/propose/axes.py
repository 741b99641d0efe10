"""The columns that tables of cells may use, each binned finely, for pairs, and for triples."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from unbend.passes.blocks import Block, Floats
from unbend.search.candidate import Candidate
from unbend.search.inputs.numbers import Number
from unbend.search.inputs.predictors import Predictors
from unbend.search.propose.flexible import Predictor, strengths_in
from unbend.search.settings import CellSettings
from unbend.terms.expressions import DatePart
from unbend.terms.names import quote
from unbend.terms.variables import CellAxis, Factor, Lookup, Numeric


@dataclass(frozen=True)
class Binned:
    """Each of these has an entry for tables of one, two and three columns."""

    axes: tuple[CellAxis, ...]
    bins: tuple[NDArray[np.uint16], ...]
    alone: bool  # Whether a table of this column alone could add anything.

    @property
    def sizes(self) -> list[int]:
        return [len(axis.breaks) + 1 for axis in self.axes]


def axes_of(base: Candidate, predictors: Predictors) -> list[Binned]:
    """The strongest first. The time of a forecast is none of them: its future has no cells."""
    sample = base.sample.block
    rules = base.settings.cells
    time = base.sample.problem.options.folds.time
    found: list[Binned] = []
    effect = base.fitted - base.fitted.mean()
    for each in (*predictors.absorbed, *_ranked(base)):
        variables: list[Numeric | Lookup] = []
        if isinstance(each, Number):
            variables += [] if each.column == time else [Numeric(quote(each.column), each.filled)]
            variables += _calendar(each)
        elif isinstance(each, Factor | Lookup) and isinstance(each.source, str):
            variables.append(_in_order(each, sample, effect, rules.most_levels))
        found += [_binned(variable, sample, rules) for variable in variables]
        if len(found) >= rules.columns[0]:
            break
    return [each for each in found if each.sizes[-1] > 1]


def _ranked(base: Candidate) -> list[Predictor]:
    """By the size of all the parts that each predictor is in."""
    sizes: dict[str, float] = {}
    for part, size in zip(base.parts, base.sizes.tolist(), strict=True):
        for name in part.columns:
            sizes[name] = sizes.get(name, 0) + size
    return sorted(strengths_in(base), key=lambda each: -sizes[each.columns[0]])


def _calendar(number: Number) -> Iterator[Numeric]:
    for part, least in (
        ("clock", 2),
        ("weekday", 14),
        ("yearday", number.settings.columns.season_days),
    ):
        if number.is_date and number.span >= least:
            yield Numeric(f"{part}({quote(number.column)})", DatePart(number.filled, part))  # type: ignore[arg-type]


def _in_order(variable: Factor | Lookup, sample: Block, effect: Floats, most: int) -> Lookup:
    """Levels ranked by their fitted values, so that like lies beside like."""
    size = len(variable.levels) - (
        isinstance(variable, Factor) and variable.missing_level != variable.width
    )
    codes = np.minimum(variable.codes(sample), size)
    counts = np.bincount(codes, minlength=size + 1)
    named = np.sort(np.argsort(-counts[:size], kind="stable")[:most])
    codes = np.where(np.isin(np.arange(size + 1), named), np.arange(size + 1), size)[codes]
    means = np.bincount(codes, effect, size + 1) / np.maximum(np.bincount(codes, None, size + 1), 1)
    *ranks, rest = means[np.append(named, size)].argsort().argsort().astype(float).tolist()
    levels = tuple(variable.levels[k] for k in named)
    return Lookup(variable.label, variable.source, levels, tuple(ranks), rest)


def _binned(variable: Numeric | Lookup, sample: Block, rules: CellSettings) -> Binned:
    values = variable.evaluate(sample)[0]
    distinct, places, counts = np.unique(values, return_inverse=True, return_counts=True)
    below = np.cumsum(counts) - counts / 2
    axes = []
    bins = []
    for size in rules.bins:
        slots = np.arange(len(distinct))
        if len(distinct) > size:
            # Half by rows and half by values, so that a common value leaves bins for the others.
            slots = (size * (below / len(values) + slots / len(slots)) / 2).astype(int)
        starts = np.flatnonzero(np.diff(slots)) + 1
        axes.append(
            CellAxis(variable, tuple((distinct[starts - 1] / 2 + distinct[starts] / 2).tolist()))
        )
        bins.append(
            np.searchsorted(starts, np.arange(len(distinct)), "right").astype(np.uint16)[places]
        )
    return Binned(tuple(axes), tuple(bins), isinstance(variable, Numeric) and len(distinct) > 4)
