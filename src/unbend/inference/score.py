"""How a model does on rows with a target, and how those rows differ from its training rows."""

import math
from collections.abc import Iterator, Sequence
from operator import add
from typing import Any, Literal, NamedTuple

import numpy as np

from unbend.inference.agreement import Agreement, Figures
from unbend.inference.chance_score import ChanceTally, tally_chances
from unbend.inference.trials import Trials
from unbend.model.model import Model
from unbend.model.prediction import predict_block
from unbend.model.training import NumberSummary, TrainingSummary
from unbend.passes.blocks import Block, Floats, Labels
from unbend.passes.sample import thin
from unbend.passes.source import Source
from unbend.record import Record
from unbend.terms.matching import match_levels

# A column has drifted if a difference is both beyond chance and large enough to matter.
_CHANCE = 3.5  # In standard errors; high, because many columns are looked at.
_WILD = 5
_SAMPLE_ROWS = 200_000
_MOVED = 0.25  # In training standard deviations.
_SPREAD = math.log(1.5)  # Of a ratio of standard deviations.
_SHARE = 0.1  # As a difference between shares of the rows.


class Misses(NamedTuple):
    """Sums over rows, which merge. A miss is the prediction less the actual value.

    It counts once for each of its row's trials.
    """

    rows: int = 0
    flagged: int = 0
    unpredicted: int = 0
    scored: int = 0
    norm: float = 0.0  # The root of the sum of squares, which cannot overflow.
    sizes: float = 0.0
    total: float = 0.0
    covered: int = 0
    wild: int = 0  # Rows that miss by many times their interval's width.
    trials: float = 0.0  # Of the scored rows.

    @classmethod
    def of(cls, predicted: dict[str, Any], trials: Floats | None = None) -> "Misses":
        """From the columns of `predict`."""
        prediction = predicted["prediction"]
        flagged = int((predicted["flag"].codes >= 0).sum())
        lost = prediction.codes < 0 if isinstance(prediction, Labels) else np.isnan(prediction)
        if (residual := predicted.get("residual")) is None:
            return cls(len(prediction), flagged, int(lost.sum()))
        actual = prediction + residual
        counts = np.ones(len(prediction)) if trials is None else trials
        scored = ~np.isnan(residual) & (counts > 0)
        miss = -residual[scored]
        counts = counts[scored]
        return cls(
            len(prediction),
            flagged,
            int(lost.sum()),
            len(miss),
            float(np.hypot.reduce(miss * np.sqrt(counts), initial=0.0)),
            float(np.abs(miss) @ counts),
            float(miss @ counts),
            int(((predicted["lower"] <= actual) & (actual <= predicted["upper"])).sum()),
            int((np.abs(residual) > _WILD * (predicted["upper"] - predicted["lower"])).sum()),
            float(counts.sum()),
        )

    def merge(self, other: "Misses") -> "Misses":
        return Misses._make(map(add, self, other))._replace(norm=math.hypot(self.norm, other.norm))

    @property
    def rmse(self) -> float:
        return self.norm / math.sqrt(self.trials)

    @property
    def absolute(self) -> float:
        """The mean size of a miss, times the scored rows."""
        return self.sizes * (self.scored / self.trials)

    @property
    def bias(self) -> float:
        return self.total / self.trials

    @property
    def biased(self) -> bool:
        """Whether the bias is beyond chance, at 5%."""
        share = (self.bias / (self.rmse or 1)) ** 2  # Their own squares could overflow.
        return share * (self.scored - 1) > 4 * (1 - share) > 0


Measure = Literal["mean", "sd", "missing", "level", "other levels"]


class Drift(Record):
    column: str
    measure: Measure
    level: str | None
    before: float  # For the last three measures, a share of the rows.
    now: float
    size: float  # As a multiple of the least difference that counts.


class OwnScore(NamedTuple):
    """Of a model that is judged by its likelihood's own loss."""

    rows: int
    total: float
    weight: float
    sampled: list[Agreement]

    def merge(self, other: "OwnScore") -> "OwnScore":
        return OwnScore._make(map(add, self, other))

    @property
    def loss(self) -> float:
        return self.total / self.weight

    @property
    def figures(self) -> Figures:
        likelihoods, *arrays = zip(*self.sampled, strict=True)
        joined = (np.concatenate(each, axis=-1) for each in arrays)
        return Agreement(likelihoods[0], *joined).figures


class Measured(NamedTuple):
    misses: Misses
    sums: dict[str, Floats]  # For each column, what `drift` needs.
    chances: ChanceTally | None  # Of a yes/no model.
    own: OwnScore | None

    def merge(self, other: "Measured") -> "Measured":
        return Measured(
            self.misses.merge(other.misses),
            {name: sums + other.sums[name] for name, sums in self.sums.items()},
            self.chances.merge(other.chances) if self.chances and other.chances else None,
            self.own.merge(other.own) if self.own and other.own else None,
        )


def measure(
    model: Model, training: TrainingSummary, source: Source, names: Sequence[str]
) -> Measured:
    """In one pass."""
    share = min(_SAMPLE_ROWS / max(source.rows, 1), 1)

    def summarize(block: Block) -> Measured:
        predicted = predict_block(model, block)
        chances = own = None
        if agreement := Agreement.of_model(model, block):
            drawn = thin(len(agreement.means), math.ceil(share * len(agreement.means)))
            sampled = Agreement(agreement.likelihood, *(each[..., drawn] for each in agreement[1:]))
            weights = agreement.weights
            own = OwnScore(
                len(weights), float(weights @ agreement.losses), weights.sum(), [sampled]
            )
        elif model.outcome.is_chance:
            chances = tally_chances(model, block, predicted["prediction"])
        misses = Misses.of(predicted, Trials.of(model).evaluate(block))
        return Measured(misses, _column_sums(training, block), chances, own)

    return source.map_merge(summarize, Measured.merge, names)


def _column_sums(training: TrainingSummary, block: Block) -> dict[str, Floats]:
    sums = {}
    for name, number in training.numbers.items():
        x = block.numbers(name)
        x = (x[np.isfinite(x)] - number.mean) / (number.sd or 1)
        sums[name] = np.array([len(x), x.sum(), x @ x])
    for name, category in training.categories.items():
        code_of = {level: code for code, level in enumerate(category.shares)}
        codes = match_levels(block.labels(name), code_of, len(code_of), len(code_of) + 1)
        sums[name] = np.bincount(codes, minlength=len(code_of) + 2).astype(float)
    return sums


def drift(training: TrainingSummary, sums: dict[str, Floats], rows: int) -> list[Drift]:
    """The largest difference in each column that has one; the largest first."""

    def in_share(
        name: str, kind: Measure, before: float, count: float, level: str | None = None
    ) -> list[Drift]:
        now = count / rows
        pooled = (before * training.rows + count) / (training.rows + rows)
        noise = math.sqrt(max(pooled * (1 - pooled), 0) * (1 / rows + 1 / training.rows))
        drifted = abs(now - before) > max(_SHARE, _CHANCE * noise)
        return (
            [Drift(name, kind, level, before, now, abs(now - before) / _SHARE)] if drifted else []
        )

    found = []
    for name, number in training.numbers.items():
        count, total, squares = sums[name].tolist()
        found += in_share(name, "missing", number.missing, rows - count)
        if count and number.missing < 1:
            noise = math.sqrt(1 / count + 1 / (training.rows * (1 - number.missing)))
            found += _in_values(name, number, total / count, squares / count, _CHANCE * noise)
    for name, category in training.categories.items():
        *named, other, missing = sums[name].tolist()
        rest = max(1 - category.missing - sum(category.shares.values()), 0)
        changes = in_share(name, "other levels", rest, other)
        changes = changes or in_share(name, "missing", category.missing, missing)
        if not changes:  # Otherwise the known levels have merely made room.
            for (level, share), count in zip(category.shares.items(), named, strict=True):
                changes += in_share(name, "level", share, count, level)
        found += changes
    largest: dict[str, Drift] = {}
    for change in sorted(found, key=lambda change: -change.size):
        largest.setdefault(change.column, change)
    return list(largest.values())


def _in_values(
    name: str, before: NumberSummary, shift: float, square: float, chance: float
) -> Iterator[Drift]:
    """`shift` and `square` are the means of the standardized values and of their squares."""
    spread = math.sqrt(max(square - shift * shift, 0))
    log_ratio = abs(math.log(spread or 1e-9))
    if abs(shift) > max(_MOVED, chance):
        now = before.mean + shift * (before.sd or 1)
        yield Drift(name, "mean", None, before.mean, now, abs(shift) / _MOVED)
    # A long tail makes an sd far less steady than a normal sample's.
    elif before.sd and log_ratio > max(_SPREAD, 3 * chance):
        yield Drift(name, "sd", None, before.sd, spread * before.sd, log_ratio / _SPREAD)
