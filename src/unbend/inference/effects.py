"""What a change in one column goes with, in the user's own units.

The model is asked, not its formula: one column is moved while the others stay as they are in a
few rows. So interactions, curves and guards need no cases of their own.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import msgspec
import numpy as np

from unbend.inference.covariance import Covariance
from unbend.inference.finding import rounded
from unbend.model.model import Model
from unbend.passes.blocks import Block, Floats, Labels
from unbend.tables.table import Table
from unbend.terms.design import Design, Factor
from unbend.terms.expressions import Column

_ROWS = 200  # Over which an effect that depends on other columns is averaged.
_MOST_LEVELS = 6
_YEAR = 365.25
_PROBES = [0, 0.1, 0.25, 0.5, 0.75, 0.9, 1]


class Effect(msgspec.Struct, frozen=True):
    column: str
    change: str  # As in "10% more lotsize".
    estimate: float  # The change in the target: in its units, or in percent.
    lower: float | None
    upper: float | None
    percent: bool
    size: float  # How far the column moves the response over the bulk of its range, for ranking.
    sentence: str


@dataclass(frozen=True)
class _Change:
    words: str
    contrast: Floats  # In the design's columns, and last in the offset.
    size: float
    shift: float = 0.0  # Of the step's middle from the column's average, in the response.


class Probe:
    """The design's average row when one column is set to each of some values."""

    def __init__(self, model: Model, sample: Block, column: str, terms: list[int]) -> None:
        whole, self.column = model.design, column
        offset = whole.offset if whole.offset and column in whole.offset.columns else None
        self.design = Design(False, whole.variables, tuple(whole.terms[k] for k in terms), offset)
        self.places = [*(j for k in terms for j in whole.spans[k]), whole.width]
        self.slopes = np.append(model.slopes, 1)[self.places]
        self.interacts = len(self.design.columns) > 1
        count = min(_ROWS if self.interacts else 1, len(sample))
        self._chosen = np.linspace(0, len(sample) - 1, count).astype(np.int64)
        self._sample = sample.select(self.design.columns)
        self._spaced = sample.columns[column][np.linspace(0, len(sample) - 1, 40).astype(np.int64)]

    def at(self, values: Floats | Labels) -> Floats:
        count = len(self._chosen)
        rows = self._sample.take(np.tile(self._chosen, len(values)))
        moved = values[np.repeat(np.arange(len(values)), count)]
        block = Block({**rows.columns, self.column: moved}, rows.positions)
        matrix = self.design.matrix(block, spare=1)
        matrix[:, -1] = self.design.offset.evaluate(block) if self.design.offset else 0
        return matrix.reshape(len(values), count, -1).mean(axis=1)

    @cached_property
    def _average(self) -> float:
        return float(np.nanmean(self.at(self._spaced) @ self.slopes))

    def between(self, words: str, start: Floats, end: Floats, least_size: float = 0.0) -> _Change:
        size = max(float(abs((end - start) @ self.slopes)), least_size)
        return _Change(words, end - start, size, (start + end) @ self.slopes / 2 - self._average)


def effects(
    model: Model,
    table: Table,
    sample: Block,
    covariance: Covariance | None = None,
    level: float = 0.95,
) -> tuple[Effect, ...]:
    """In the order of the design's columns. With a covariance, each has its interval."""
    design = model.design
    terms_with: dict[str, dict[int, None]] = {name: {} for name in design.columns}
    for k, term in enumerate(design.terms):
        for name in (name for i in term.variables for name in design.variables[i].columns):
            terms_with[name][k] = None
    aliased = np.array([*(value is None for value in model.coefficients), False])
    target = _Target(model, sample)
    found = []
    for name, terms in terms_with.items():
        probe, kind = Probe(model, sample, name, list(terms)), table.columns[name].kind
        values = sample.columns[name]
        if isinstance(values, Labels):
            changes = _between_labels(probe, values)
        else:
            changes = _along_numbers(probe, values[np.isfinite(values)], kind == "date")
        for change in changes:
            step = float(change.contrast @ probe.slopes)
            if not step or not np.isfinite(step) or change.contrast[aliased[probe.places]].any():
                continue
            reach = np.nan
            if covariance is not None:
                error = covariance.error_of(change.contrast[:-1], probe.places[:-1])
                reach = covariance.multiple(level) * error
            found.append(target.effect(name, change, step, reach, probe.interacts))
    return tuple(effect for effect in found if np.isfinite(effect.estimate))


def _between_labels(probe: Probe, values: Labels) -> Iterator[_Change]:
    """The commonest levels, each against the model's first."""
    codes, counts = np.unique(values.codes[values.codes >= 0], return_counts=True)
    codes = codes[np.argsort(-counts, kind="stable")]
    factors = (v for v in probe.design.used.values() if isinstance(v, Factor))
    order = next((v.code_of for v in factors if v.source == probe.column), {})
    ranks = np.array([order.get(values.levels[code], len(order)) for code in codes])
    if len(codes) > 1:
        chosen = np.union1d(np.arange(len(codes))[:_MOST_LEVELS], ranks.argmin())
        codes = codes[chosen[np.argsort(ranks[chosen], kind="stable")]]
        names = [values.levels[code] for code in codes]
        yield from _against_first(probe, Labels(codes, values.levels), names)


def _against_first(probe: Probe, values: Floats | Labels, names: list[str]) -> Iterator[_Change]:
    first, *others = probe.at(values)
    for name, row in zip(names[1:], others, strict=True):
        yield probe.between(f"{probe.column} {name} rather than {names[0]}", first, row)


def _along_numbers(probe: Probe, values: Floats, dated: bool) -> Iterator[_Change]:
    distinct, name = np.unique(values), probe.column
    as_levels = any(
        isinstance(variable, Factor) and variable.source == Column(name)
        for variable in probe.design.used.values()
    )
    if len(distinct) < 2:
        return
    if len(distinct) == 2 or as_levels:
        shown = distinct[:_MOST_LEVELS]
        yield from _against_first(probe, shown, _in_words(shown, dated, 6))
        return
    # The extremes are left out of a large sample, since a guard may hold them back.
    trim = len(distinct) // 50
    points = np.quantile(distinct[trim : len(distinct) - trim], _PROBES, method="nearest")
    rows, spread = probe.at(points), float(values.std())
    if (slope := _slope(points, rows)) is not None:
        size = 1.35 * spread * abs(float(slope @ probe.slopes))
        if dated:
            step, unit = (_YEAR, "year") if spread > _YEAR / 2 else (1, "day")
            yield _Change(f"{name} a {unit} later", slope * step, size)
            return
        step = 10.0 ** np.floor(np.log10(2 * spread))
        if step < 1 and (distinct % 1 == 0).all():
            step = 1.0
        yield _Change(f"{rounded(step)} more {name}", slope * step, size)
    elif points[0] > 0 and (slope := _slope(np.log(points), rows)) is not None:
        size = 1.35 * np.log(values[values > 0]).std() * abs(slope @ probe.slopes)
        yield _Change(f"10% more {name}", slope * np.log(1.1), float(size))
    else:
        size = float(np.ptp(rows[1:-1] @ probe.slopes))
        for share in (0.25, 0.1, 0):
            ends = np.quantile(values, [share, 1 - share], method="nearest")
            low, high = probe.at(ends)
            if (high - low) @ probe.slopes:
                words = f"{name} {' rather than '.join(_in_words(ends[::-1], dated, 3))}"
                yield probe.between(words, low, high, size)
                return


def _slope(points: Floats, rows: Floats) -> Floats | None:
    """Of each column of `rows`, if all lie on straight lines."""
    slope = (rows[-1] - rows[0]) / (points[-1] - points[0])
    misses = np.abs(rows - rows[0] - np.outer(points - points[0], slope))
    allowed = 1e-7 * np.ptp(rows, axis=0) + 1e-14 * np.abs(rows).max(axis=0)
    return slope if slope.any() and (misses <= allowed).all() else None


def _in_words(values: Floats, dated: bool, digits: int) -> list[str]:
    """With more digits where the values are close together, as years are."""
    if dated:
        return [str(np.datetime64(int(days), "D")) for days in np.floor(values)]
    digits += max(int(np.log10(np.abs(values).max() / np.abs(np.diff(values)).min())), 0)
    return [
        rounded(value, digits).replace(",", "" if abs(value) < 1e4 else ",") for value in values
    ]


class _Target:
    """Turns a step in the response into a change in the target, from a middling fitted value."""

    def __init__(self, model: Model, sample: Block) -> None:
        self._median, fitted = model.outcome.median, model.fitted(sample)
        low, self._middle, high = np.nanquantile(fitted, [0.25, 0.5, 0.75])
        high = high if high > low else low + np.nanstd(fitted)
        first, second, third = self._median(np.linspace(low, high, 3))
        self._bent = model.outcome.transformed
        self._percent = self._bent and bool(abs(first * third / second**2 - 1) < 1e-9)
        columns = model.target.columns
        self._name = columns[0] if isinstance(model.target, Column) else "the response"

    def effect(
        self, column: str, change: _Change, step: float, reach: float, interacts: bool
    ) -> Effect:
        steps = np.array([step, step - reach, step + reach])
        if self._bent:
            # Where a step lies matters once the target is bent, so it is taken where it occurs.
            middle = self._middle + change.shift * (not self._percent)
            start, end = self._median(middle - steps / 2), self._median(middle + steps / 2)
            changes = 100 * (end / start - 1) if self._percent else end - start
        else:
            changes = steps * np.diff(self._median(np.array([0.0, 1.0])))
        estimate, unit = float(changes[0]), "%" * self._percent
        lower, upper = sorted(changes[1:].tolist()) if np.isfinite(changes).all() else (None, None)
        amount = (
            f"{abs(estimate):.1f}"
            if self._percent and 1 <= abs(estimate) < 100
            else rounded(abs(estimate))
        )
        direction = "more" if estimate > 0 else "less"
        about = "about " if self._bent and not self._percent else ""
        sentence = f"{change.words} goes with {about}{amount}{unit} {direction} {self._name}"
        if interacts and not about:
            sentence += " on average"
        if lower is not None and upper is not None:
            sentence += f" ({_signed(lower)}{unit} to {_signed(upper)}{unit})"
        return Effect(
            column, change.words, estimate, lower, upper, self._percent, change.size, f"{sentence}."
        )


def _signed(value: float) -> str:
    return "+" * (value > 0) + rounded(value)
