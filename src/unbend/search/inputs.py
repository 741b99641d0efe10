"""Cleaning the predictors. Everything here is learned from the training rows alone."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from unbend.passes.blocks import Block
from unbend.passes.hashing import scramble
from unbend.passes.source import Source
from unbend.search.categories import calendar, category, effects_column, levels_part, too_wide
from unbend.search.numbers import Number
from unbend.search.parts import Part
from unbend.search.problem import Problem
from unbend.search.survey import Survey
from unbend.search.written import learn_written
from unbend.terms.design import Factor, Lookup, Numeric
from unbend.terms.expressions import Column, Expression, IsMissing
from unbend.terms.names import quote


@dataclass
class Inputs:
    numbers: list[Number] = field(default_factory=list)
    factors: list[Part] = field(default_factory=list)
    written: list[Part] = field(default_factory=list)
    optional: list[Part] = field(default_factory=list)  # Used only where they help.
    lookups: list[Lookup] = field(default_factory=list)  # Their values are still 0.
    offset: Expression | None = None
    left_out: dict[str, str] = field(default_factory=dict)  # With the reason.
    filled: dict[str, tuple[int, float]] = field(default_factory=dict)  # How many, and with what.


def learn_inputs(problem: Problem, source: Source, survey: Survey, sample: Block) -> Inputs:
    formula, inputs = problem.formula, Inputs()
    bare = [formula.variables[t[0]].bare for t in formula.terms if len(t) == 1]
    numbers = dict(_numbers(problem, survey, sample))
    copies = _copies({name: numbers[name] for name in bare if name in numbers}, survey, problem)
    wide = too_wide({name: survey.levels[name] for name in bare if name in survey.levels})
    for name in filter(None, bare):
        if name in copies:
            inputs.left_out[name] = f'a copy of "{copies[name]}"'
        elif name in numbers:
            _add_number(inputs, numbers[name], name in problem.kept, sample)
        elif len(counts := survey.levels[name]) == counts.total() > 1 and name not in problem.kept:
            inputs.left_out[name] = "no level occurs twice"
        elif name in wide:
            inputs.lookups.append(effects_column(name, counts))
        else:
            _add_category(inputs, name, problem, survey, sample)
    for name, count in zip(survey.numbers, survey.table[2].tolist(), strict=True):
        if 0 < count < survey.rows and name in numbers and name not in copies:
            inputs.filled[name] = survey.rows - int(count), numbers[name].fill
            gap = Numeric(f"is.na({quote(name)})", IsMissing(Column(name)))
            inputs.optional.append(Part("line", (gap,)))
    fills = {name: number.fill for name, number in numbers.items()}
    written, inputs.offset = learn_written(problem, source, fills)
    inputs.written += written
    return inputs


def _numbers(problem: Problem, survey: Survey, sample: Block) -> Iterator[tuple[str, Number]]:
    predictors = set(problem.predictors)
    for name, (low, high, count, total) in zip(
        survey.numbers, survey.table.T.tolist(), strict=True
    ):
        if name in predictors:
            values = sample.numbers(name)
            present = values if count == survey.rows else values[np.isfinite(values)]
            fill = total / max(count, 1)
            if len(present):
                middle = [(len(present) - 1) // 2, len(present) // 2]
                fill = float(np.partition(present, middle)[middle].sum() / 2)
            values = values if present is values else np.where(np.isfinite(values), values, fill)
            is_date = problem.readings[name].kind == "date"
            yield name, Number(name, fill, values, (low, high) if count else (np.nan,) * 2, is_date)


def _add_number(inputs: Inputs, number: Number, kept: bool, sample: Block) -> None:
    low, high = number.extremes
    if high - low > 1e-14 * max(-low, high):
        inputs.numbers.append(number)
        if number.is_date:
            inputs.optional += map(levels_part, calendar(number.column, sample, high - low))
    elif kept:
        inputs.written.append(Part("line", (Numeric(quote(number.column), number.filled),)))
    else:
        inputs.left_out[number.column] = "it is empty" if np.isnan(low) else "it is constant"


def _add_category(
    inputs: Inputs, name: str, problem: Problem, survey: Survey, sample: Block
) -> None:
    counts = survey.levels[name]
    variable = category(name, counts, survey.rows, problem.readings[name].levels)
    if variable.width < 2 or not counts:
        inputs.left_out[name] = "it is constant" if counts else "it is empty"
    elif name not in problem.kept and (twin := _twin(variable, inputs, survey, sample)):
        inputs.left_out[name] = f'a copy of "{twin}"'
    else:
        inputs.factors.append(levels_part(variable))


def with_pooling(inputs: Inputs, problem: Problem, survey: Survey) -> Inputs | None:
    """With each category's rare levels as one; None if none has any."""
    factors = []
    for part in inputs.factors:
        name = part.columns[0]
        pooled = category(
            name, survey.levels[name], survey.rows, problem.readings[name].levels, True
        )
        factors.append(levels_part(pooled) if pooled.pooled else part)
    return None if factors == inputs.factors else replace(inputs, factors=factors)


def _twin(factor: Factor, inputs: Inputs, survey: Survey, sample: Block) -> str | None:
    """An earlier category that groups the rows in the same way, whatever it calls the groups."""
    for part in inputs.factors:
        other = part.variables[0]
        assert isinstance(other, Factor)
        sizes = (sorted(survey.levels[each.columns[0]].values()) for each in (factor, other))
        if next(sizes) == next(sizes):
            mine, theirs = factor.codes(sample), other.codes(sample)
            if len(np.unique(mine * (other.width + 2) + theirs)) == len(np.unique(mine)):
                return other.columns[0]
    return None


def _copies(numbers: Mapping[str, Number], survey: Survey, problem: Problem) -> dict[str, str]:
    """Columns that repeat an earlier one, in the same units or others, and which one."""
    varied = [number for number in numbers.values() if number.extremes[0] < number.extremes[1]]
    if len(varied) < 2:
        return {}
    low, high = np.array([number.extremes for number in varied]).T
    shares = (np.array([number.values for number in varied]) - low[:, None]) / (high - low)[:, None]
    place = {name: k for k, name in enumerate(survey.numbers)}
    count, total = survey.table[2:, [place[number.column] for number in varied]]
    mean = (total / count - low) / (high - low)
    # Copies have the same random projection, so they are neighbours when sorted by it.
    projection = shares @ (scramble(np.arange(shares.shape[1], dtype=np.uint64)) / 2.0**64)
    order = np.argsort(projection)
    copies = {}
    for run in np.split(order, 1 + np.flatnonzero(np.diff(projection[order]) > 1e-7)):
        first, *others = sorted(run, key=lambda k: (varied[k].column not in problem.kept, k))
        for k in others:
            alike = count[k] == count[first] and abs(mean[k] - mean[first]) < 1e-10
            alike &= np.abs(shares[k] - shares[first]).max() < 1e-10
            if alike and varied[k].column not in problem.kept:
                copies[varied[k].column] = varied[first].column
    return copies
