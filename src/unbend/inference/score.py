"""How a model does on rows with a target, and how those rows differ from its training rows."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import msgspec
import numpy as np

from unbend.model.model import Model
from unbend.model.prediction import predict_block
from unbend.model.training import LevelSummary, NumberSummary, TrainingSummary
from unbend.passes.blocks import Block, Floats
from unbend.passes.source import Source
from unbend.terms.matching import match_levels

# A column has drifted if a difference is both beyond chance and large enough to matter.
_CHANCE = 3.5  # In standard errors; high, because many columns are looked at.
_WILD = 5
_MOVED = 0.25  # In training standard deviations.
_SPREAD = 1.5  # As a ratio of standard deviations.
_SHARE = 0.1  # As a difference between shares of the rows.


@dataclass(frozen=True)
class Misses:
    """Sums over rows, which merge. A miss is the prediction less the actual value."""

    rows: int = 0
    flagged: int = 0
    unpredicted: int = 0
    scored: int = 0
    norm: float = 0.0  # The root of the sum of squares, which cannot overflow.
    absolute: float = 0.0
    total: float = 0.0
    covered: int = 0
    wild: int = 0  # Rows that miss by many times their interval's width.

    @classmethod
    def of(cls, predicted: dict[str, Any]) -> "Misses":
        """From the columns of `predict`."""
        prediction = predicted["prediction"]
        residual = predicted.get("residual", np.full(len(prediction), np.nan))
        actual, miss = prediction + residual, -residual[~np.isnan(residual)]
        return cls(
            len(prediction),
            int((predicted["flag"].codes >= 0).sum()),
            int(np.isnan(prediction).sum()),
            len(miss),
            float(np.hypot.reduce(miss, initial=0.0)),
            float(np.abs(miss).sum()),
            float(miss.sum()),
            int(((predicted["lower"] <= actual) & (actual <= predicted["upper"])).sum()),
            int((np.abs(residual) > _WILD * (predicted["upper"] - predicted["lower"])).sum()),
        )

    def merge(self, other: "Misses") -> "Misses":
        sums = {name: value + vars(other)[name] for name, value in vars(self).items()}
        return replace(Misses(**sums), norm=math.hypot(self.norm, other.norm))

    @property
    def rmse(self) -> float:
        return self.norm / math.sqrt(self.scored)

    @property
    def bias(self) -> float:
        return self.total / self.scored

    @property
    def biased(self) -> bool:
        """Whether the bias is beyond chance, at 5%."""
        return self.bias**2 * (self.scored - 1) > 4 * (self.rmse**2 - self.bias**2) > 0


class Drift(msgspec.Struct, frozen=True):
    column: str
    measure: Literal["mean", "sd", "missing", "level", "other levels"]
    level: str | None
    before: float  # For the last three measures, a share of the rows.
    now: float
    size: float  # As a multiple of the least difference that counts.


Measured = tuple[Misses, dict[str, Floats]]


def measure(
    model: Model, training: TrainingSummary, source: Source, names: Sequence[str]
) -> Measured:
    """The misses, and for each column the sums that `drift` needs."""

    def summarize(block: Block) -> Measured:
        return Misses.of(predict_block(model, block)), _column_sums(training, block)

    def merge(a: Measured, b: Measured) -> Measured:
        return a[0].merge(b[0]), {name: sums + b[1][name] for name, sums in a[1].items()}

    return source.map_merge(summarize, merge, names)


def _column_sums(training: TrainingSummary, block: Block) -> dict[str, Floats]:
    sums = {}
    for name, number in training.numbers.items():
        x = block.numbers(name)
        x = (x[np.isfinite(x)] - number.mean) / (number.sd or 1)
        sums[name] = np.array([len(x), x.sum(), x @ x])
    for name, category in training.categories.items():
        code_of = {level: code for code, level in enumerate(category.shares)}
        codes = match_levels(block.labels(name), code_of, len(code_of), len(code_of) + 1)
        sums[name] = np.bincount(codes, minlength=len(code_of) + 2).astype(np.float64)
    return sums


def drift(training: TrainingSummary, sums: dict[str, Floats], rows: int) -> list[Drift]:
    """The largest difference in each column that has one; the largest first."""
    found = []
    for name, summary in (training.numbers | training.categories).items():
        if isinstance(summary, NumberSummary):
            changes = list(_in_numbers(name, summary, sums[name], rows, training.rows))
        else:
            changes = list(_in_levels(name, summary, sums[name] / rows, rows, training.rows))
        found += sorted(changes, key=lambda change: -change.size)[:1]
    return sorted(found, key=lambda change: -change.size)


def _in_numbers(
    name: str, before: NumberSummary, sums: Floats, rows: int, trained: int
) -> Iterator[Drift]:
    count, total, squares = sums.tolist()
    if size := _between_shares(before.missing, 1 - count / rows, rows, trained):
        yield Drift(name, "missing", None, before.missing, 1 - count / rows, size)
    if not count or before.missing == 1:
        return
    shift, unit = total / count, before.sd or 1
    spread = math.sqrt(max(squares / count - shift**2, 0))
    noise = math.sqrt(1 / count + 1 / (trained * (1 - before.missing)))
    if abs(shift) > max(_MOVED, _CHANCE * noise):
        yield Drift(
            name, "mean", None, before.mean, before.mean + shift * unit, abs(shift) / _MOVED
        )
    # A long tail makes an sd far less steady than a normal sample's.
    elif before.sd and abs(math.log(spread or 1e-9)) > max(math.log(_SPREAD), 3 * _CHANCE * noise):
        size = abs(math.log(spread or 1e-9)) / math.log(_SPREAD)
        yield Drift(name, "sd", None, before.sd, spread * unit, size)


def _in_levels(
    name: str, before: LevelSummary, shares: Floats, rows: int, trained: int
) -> Iterator[Drift]:
    *named, other, missing = shares.tolist()
    rest = max(1 - before.missing - sum(before.shares.values()), 0)
    if size := _between_shares(rest, other, rows, trained):
        yield Drift(name, "other levels", None, rest, other, size)
    elif size := _between_shares(before.missing, missing, rows, trained):
        yield Drift(name, "missing", None, before.missing, missing, size)
    else:  # Otherwise the known levels have merely made room.
        for (level, share), now in zip(before.shares.items(), named, strict=True):
            if size := _between_shares(share, now, rows, trained):
                yield Drift(name, "level", level, share, now, size)


def _between_shares(before: float, now: float, rows: int, trained: int) -> float:
    """The size of the drift; 0 if there is none."""
    pooled = (before * trained + now * rows) / (trained + rows)
    noise = math.sqrt(max(pooled * (1 - pooled), 0) * (1 / rows + 1 / trained))
    return abs(now - before) / _SHARE * (abs(now - before) > max(_SHARE, _CHANCE * noise))
