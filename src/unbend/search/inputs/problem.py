"""What `fit` was asked, checked against the table: the target, the predictors and the rows."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from unbend.engine.losses import SQUARED_ERROR, Metric
from unbend.errors import UnbendError
from unbend.findings.decisions import ColumnLeftOut, YesNo
from unbend.model.likelihood import Likelihood
from unbend.options import FitOptions
from unbend.passes.blocks import Block, Floats, Mask
from unbend.passes.cached import cached_property
from unbend.passes.source import Source
from unbend.search.settings import Settings
from unbend.tables.roles import Role, find_roles
from unbend.tables.table import ColumnReading, Table
from unbend.terms.design import Lookup
from unbend.terms.expressions import Column, Expression
from unbend.terms.formula import Formula, parse_target
from unbend.terms.learning import distinct

_PERIODS = ("year", "yr", "week", "wk", "quarter", "period")
_BIRTH = re.compile("birth|born|(?<![a-z])dob(?![a-z])", re.IGNORECASE)  # Nobody forecasts by it.


@dataclass(frozen=True)
class Event:
    """A target with two values."""

    labels: YesNo
    happened: Expression  # 1 for the label whose chance is predicted, and 0 for the other.


@dataclass(frozen=True)
class Problem:
    formula: Formula  # Without the terms that were left out.
    options: FitOptions  # With the table's own names for columns.
    settings: Settings
    readings: dict[str, ColumnReading]
    kept: frozenset[str]  # Named by the formula or by --keep.
    left_out: tuple[ColumnLeftOut, ...]
    roles: dict[str, Role]
    locate: Callable[[int], str]
    likely_time: str | None  # A date or a count of periods, by which the rows could be split.
    likely_group: str | None  # An identifier that repeats.
    # Columns on which rows repeat far beyond chance, and the share of rows that are distinct.
    repeated: tuple[str, ...] = ()
    distinct_share: float = 1.0
    level_order: dict[str, list[str]] = field(default_factory=dict)  # Of each category.
    event: Event | None = None
    metric: Metric = SQUARED_ERROR
    # Where the target is judged by a likelihood's own loss; with a rating's places, or a Surv().
    likelihood: Likelihood | None = None
    response: Expression | None = None
    carried: tuple[str, ...] = ()  # Columns that are read, though no term has them.

    def unshrunk(self, variable: Lookup) -> bool:
        """Whether its levels were asked for as fixed effects."""
        return self.options.penalty.kind == "none" or variable.columns in self.formula.absorbed

    @property
    def may_curve(self) -> bool:
        """Whether curves, pairs and cells may be added."""
        options = self.options
        return options.shape in ("auto", "flexible") and not (
            options.penalty.given or options.max_terms
        )

    @property
    def weights(self) -> Expression | None:
        return None if self.options.weights is None else Column(self.options.weights)

    def weights_of(self, block: Block) -> Floats:
        return self.weights.evaluate(block) if self.weights else np.ones(len(block))

    @cached_property
    def predictors(self) -> tuple[str, ...]:
        written = *self.formula.variables, *self.formula.offsets
        return distinct([*(each.columns for each in written), *self.formula.absorbed])

    @cached_property
    def required(self) -> tuple[str, ...]:
        """The columns without which a row is of no use."""
        weights = [self.options.weights] if self.options.weights else []
        return distinct([self.formula.response.columns, weights])

    @cached_property
    def names(self) -> tuple[str, ...]:
        """Every column that is read."""
        folds = self.options.folds
        split = [folds.group, folds.time, self.likely_time, self.likely_group]
        return distinct([self.required, self.predictors, self.carried, filter(None, split)])


def pose(table: Table, target: str, options: FitOptions, settings: Settings) -> Problem:
    if not isinstance(target, str):
        raise UnbendError(
            f"The target is a {type(target).__name__}; give a column's name, or a formula, as text."
        )
    options = _resolve(table, options)
    weights = options.weights
    group = options.folds.group
    aside = {name: ColumnLeftOut(name, "asked") for name in options.drop}
    aside |= {} if group is None else {group: ColumnLeftOut(group, "groups")}
    aside |= {} if weights is None else {weights: ColumnLeftOut(weights, "weights")}
    formula = parse_target(target, table, exclude=aside)
    _check(table, formula, options)
    kept = frozenset([*formula.named, *options.keep, *distinct(formula.absorbed)])
    roles = find_roles(table)
    if options.folds.time is not None:  # It may well count the rows, and the future may be far.
        roles.pop(options.folds.time, None)
        settings = replace(
            settings, guards=replace(settings.guards, target_margin=settings.forecast.margin)
        )
    bare = [formula.variables[term[0]].bare if len(term) == 1 else None for term in formula.terms]
    unfit = {
        name: ColumnLeftOut(name, "role", roles[name].reason)
        for name in bare
        if name is not None and name in roles and roles[name].leave_out and name not in kept
    }
    formula = formula.select(k for k, name in enumerate(bare) if name not in unfit)
    left_out = (*unfit.values(), *(why for name, why in aside.items() if name not in kept))
    likely = _likely_splits(table, roles, formula)
    return Problem(
        formula, options, settings, table.columns, kept, left_out, roles, table.locate, *likely
    )


def usable_rows(problem: Problem, source: Source) -> Source:
    """The rows with a target, and with a weight above 0 if there are weights."""
    return source.where(
        partial(_usable, problem.required, problem.options.weights), problem.required
    )


def _usable(required: tuple[str, ...], weights: str | None, block: Block) -> Mask:
    usable = np.ones(len(block), dtype=bool)
    for name in required:
        column = block.columns[name]
        usable &= np.isfinite(column) if isinstance(column, np.ndarray) else ~block.missing(name)
    if weights is not None:
        if (block.numbers(weights) < 0).any():
            raise UnbendError(f'--weights column "{weights}" has negative values; none may be.')
        usable &= block.numbers(weights) > 0
    return usable


def _likely_splits(
    table: Table, roles: dict[str, Role], formula: Formula
) -> tuple[str | None, str | None]:
    kinds = {n: r.kind for n, r in table.columns.items() if n not in formula.response.columns}
    dates = [name for name, kind in kinds.items() if kind == "date" and not _BIRTH.search(name)]
    numbers = {name.lower(): name for name, kind in kinds.items() if kind == "number"}
    years = [numbers[word] for word in _PERIODS if word in numbers]
    units = [name for name in kinds if name in roles and roles[name].repeating_identifier]
    return next(iter(dates + years), None), next(iter(units), None)


def _resolve(table: Table, options: FitOptions) -> FitOptions:
    def own(name: str | None) -> str | None:
        return None if name is None else table.resolve(name)

    return replace(
        options,
        keep=tuple(map(table.resolve, options.keep)),
        drop=tuple(map(table.resolve, options.drop)),
        weights=own(options.weights),
        folds=replace(options.folds, group=own(options.folds.group), time=own(options.folds.time)),
    )


def _check(table: Table, formula: Formula, options: FitOptions) -> None:
    target = formula.response.bare
    group = options.folds.group
    if target is not None and table.columns[target].kind == "date":
        notes = "".join(f" {note.text}" for note in table.notes if note.column == target)
        raise UnbendError(
            f'The target "{target}" holds dates, and a regression predicts numbers.{notes}'
            f' Choose another column or, if these are numbers, add --as "{target}=number".'
        )
    if options.weights is not None and table.columns[options.weights].kind != "number":
        raise UnbendError(f'--weights column "{options.weights}" must hold numbers.')
    if not formula.intercept:
        raise UnbendError("fit always has an intercept; for a model without one, use lm.")
    if formula.random:
        raise UnbendError(
            "Random terms are for lm and compare. fit shrinks a category's levels by itself: name"
            " the column as a predictor, inside factor() if it holds numbers."
        )
    if formula.exogenous:
        raise UnbendError("fit only predicts, so it takes no instruments; use lm.")
    if formula.trials is not None:
        raise UnbendError("fit takes no cbind(); give the share, and the trials as --weights.")
    for name in formula.response.columns:
        if name in (*options.drop, *options.keep, group, options.weights):
            raise UnbendError(f'"{name}" is the target, so no other option may name it.')
    for name in (*formula.named, *options.keep):
        if name in options.drop:
            raise UnbendError(f'"{name}" is both asked for and dropped; choose one.')
        if name == group:
            raise UnbendError(
                f'--group column "{name}" cannot be a predictor too: its groups are held out whole.'
            )
    for name in options.keep:
        if name not in formula.columns:
            raise UnbendError(
                f'--keep names "{name}", which is no predictor; add it to the formula.'
            )
