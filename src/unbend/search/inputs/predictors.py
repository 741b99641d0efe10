"""Cleaning the predictors. Everything here is learned from the training rows alone."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from unbend.engine.parts import Part
from unbend.findings.decisions import ColumnLeftOut
from unbend.passes.blocks import Block, Floats, Ints
from unbend.passes.hashing import scramble
from unbend.search.inputs.categories import (
    calendar,
    category,
    effects_column,
    level_means,
    levels_part,
)
from unbend.search.inputs.numbers import Number
from unbend.search.inputs.problem import Problem
from unbend.search.inputs.survey import ColumnSurvey
from unbend.search.inputs.training import Training
from unbend.search.inputs.traits import find_traits
from unbend.search.inputs.written import learn_written
from unbend.terms.design import Factor, Lookup, Numeric
from unbend.terms.expressions import Column, Expression, IsMissing
from unbend.terms.groupings import learn_groupings
from unbend.terms.learning import distinct
from unbend.terms.names import quote


@dataclass
class Predictors:
    numbers: list[Number] = field(default_factory=list)
    factors: list[Part] = field(default_factory=list)
    absorbed: list[Lookup] = field(default_factory=list)  # Their values are still 0.
    means: list[Part] = field(default_factory=list)
    traits: dict[str, str] = field(default_factory=dict)  # Each with the category that fixes it.
    written: list[Part] = field(default_factory=list)
    optional: list[Part] = field(default_factory=list)  # Used only where they help.
    offset: Expression | None = None
    left_out: list[ColumnLeftOut] = field(default_factory=list)
    screened_out: list[Part] = field(default_factory=list)  # Categories for which there is no room.
    filled: dict[str, tuple[int, float]] = field(default_factory=dict)  # How many, and with what.

    @property
    def categories(self) -> list[Factor | Lookup]:
        coded = (part.variables[0] for part in self.factors)
        return [*(each for each in coded if isinstance(each, Factor)), *self.absorbed]

    def among(self, numbers: list[Number]) -> "Predictors":
        """With these in place of the numeric columns."""
        gone = {n.column for n in self.numbers} - {number.column for number in numbers}
        optional = [part for part in self.optional if gone.isdisjoint(part.columns)]
        return replace(self, numbers=numbers, optional=optional)


def learn_predictors(problem: Problem, training: Training, y: Floats) -> Predictors:
    formula = problem.formula
    survey = training.survey
    sample = training.sample
    found = Predictors()
    groupings = dict[bytes, str]()
    bare = [formula.variables[t[0]].bare for t in formula.terms if len(t) == 1]
    numbers = dict(_numbers(problem, survey, sample, y))
    copies = _copies({name: numbers[name] for name in bare if name in numbers}, survey, problem)
    for name in filter(None, bare):
        if name in copies:
            found.left_out.append(ColumnLeftOut(name, "copy", copies[name]))
        elif name in numbers:
            _add_number(found, numbers[name], name in problem.kept, sample)
        else:
            _add_category(found, name, problem, training, groupings)
    _make_room(found, problem, training, y)
    if problem.options.penalty.kind != "none":
        some = found.numbers[: problem.settings.wide.most_columns[0]]
        for variable in found.categories:
            found.means += level_means(variable, some, sample, y, problem.settings.columns)
        found.traits = find_traits(found.categories, some, sample, problem.settings.columns)
    found.absorbed += learn_groupings(formula.absorbed, training.source)
    for name, count in zip(survey.numbers, survey.table[2].tolist(), strict=True):
        if (
            0 < count < survey.rows
            and name in numbers
            and name not in {*copies, *distinct(formula.absorbed)}
        ):
            found.filled[name] = survey.rows - int(count), numbers[name].fill
            gap = Numeric(f"is.na({quote(name)})", IsMissing(Column(name)))
            found.optional.append(Part("line", (gap,)))
    fills = {name: number.fill for name, number in numbers.items()}
    written, found.offset = learn_written(problem, training.source, fills)
    found.written += written
    return found


def _numbers(
    problem: Problem, survey: ColumnSurvey, sample: Block, y: Floats
) -> Iterator[tuple[str, Number]]:
    predictors = set(problem.predictors)
    guards = problem.settings.guards
    scores = (y - y.mean()) / (y.std() * len(y) or 1)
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
            extremes = (low, high) if count else (np.nan, np.nan)
            # A line that tracks the target closely is worth following far.
            close = abs(scores @ (values - fill)) >= guards.close_correlation * values.std()
            margins = (guards.line_margin, guards.tail_margin) if close else (guards.weak_margin, 0)
            yield name, Number(name, fill, values, extremes, is_date, problem.settings, margins)


def _add_number(found: Predictors, number: Number, kept: bool, sample: Block) -> None:
    low, high = number.extremes
    if high - low > 1e-14 * max(-low, high):
        found.numbers.append(number)
        if number.is_date:
            found.optional += map(
                levels_part, calendar(number.column, sample, number.span, number.settings.columns)
            )
    elif kept:
        found.written.append(Part("line", (Numeric(quote(number.column), number.filled),)))
    else:
        found.left_out.append(
            ColumnLeftOut(number.column, "empty" if np.isnan(low) else "constant")
        )


def _add_category(
    found: Predictors, name: str, problem: Problem, training: Training, groupings: dict[bytes, str]
) -> None:
    """A level that few rows share may be one person, so it is stored only if it was asked for."""
    counts = training.survey.levels[name]
    rows = training.survey.rows
    kept = name in problem.kept
    least = 1 if kept else problem.settings.columns.least_level_rows
    variable = category(name, counts, rows, problem.readings[name].levels, least)
    grouping = _in_order_of_appearance(training.sample.labels(name).codes).tobytes()
    if variable.width < 2:
        cause = "rare_levels" if len(counts) > 1 else "constant" if counts else "empty"
        found.left_out.append(ColumnLeftOut(name, cause))  # type: ignore[arg-type]
    elif (twin := groupings.setdefault(grouping, name)) != name and not kept:
        found.left_out.append(ColumnLeftOut(name, "copy", twin))
    elif variable.width > problem.settings.columns.most_levels:
        found.absorbed.append(effects_column(name, counts, least))
    else:
        found.factors.append(levels_part(variable))


def _in_order_of_appearance(codes: Ints) -> Ints:
    """The same for two categories that group the rows alike, whatever they call the groups."""
    first = np.zeros(codes.max() + 2, dtype=int)
    first[codes[::-1]] = np.arange(len(codes))[::-1]
    return first[codes]


def _make_room(found: Predictors, problem: Problem, training: Training, y: Floats) -> None:
    """Of too many indicators, those of the categories that say least about the target go."""
    rules = problem.settings.columns
    room = np.clip(len(y) // rules.rows_per_indicator, *rules.indicators)
    scores = (y - y.mean()) / (y.std() or 1)

    def strength(part: Part) -> float:
        factor = part.variables[0]
        assert isinstance(factor, Factor)
        codes = factor.codes(training.sample)
        explained = np.sum(np.bincount(codes, scores) ** 2 / np.maximum(np.bincount(codes), 1))
        chance = factor.width - 1
        return np.inf if factor.source in problem.kept else (explained - chance) / chance**0.5

    if sum(part.variables[0].width for part in found.factors) > room:
        for part in sorted(found.factors, key=lambda part: -strength(part)):
            room -= part.variables[0].width
            if room < 0 and part.columns[0] not in problem.kept:
                found.factors.remove(part)
                found.screened_out.append(part)


def _copies(
    numbers: Mapping[str, Number], survey: ColumnSurvey, problem: Problem
) -> dict[str, str]:
    """Columns that repeat an earlier one, in the same units or others, and which one."""
    varied = [number for number in numbers.values() if number.extremes[0] < number.extremes[1]]
    if len(varied) < 2:
        return {}
    place = {name: k for k, name in enumerate(survey.numbers)}
    count, total = survey.table[2:, [place[number.column] for number in varied]]
    low, high = np.array([number.extremes for number in varied]).T
    mean = (total / count - low) / (high - low)

    def shares(k: int) -> Floats:
        return (varied[k].values - low[k]) / varied[k].span

    # Copies have the same random projection, so they are neighbours when sorted by it.
    direction = scramble(np.arange(len(varied[0].values), dtype=np.uint64)) / 2.0**64
    projection = np.array([shares(k) @ direction for k in range(len(varied))])
    order = np.argsort(projection)
    copies = {}
    for run in np.split(order, 1 + np.flatnonzero(np.diff(projection[order]) > 1e-7)):
        first, *others = sorted(run, key=lambda k: (varied[k].column not in problem.kept, k))
        for k in others:
            alike = count[k] == count[first] and abs(mean[k] - mean[first]) < 1e-10
            alike &= np.abs(shares(k) - shares(first)).max() < 1e-10
            if alike and varied[k].column not in problem.kept:
                copies[varied[k].column] = varied[first].column
    return copies
