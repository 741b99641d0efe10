"""How a yes/no model does on rows with a target: its log loss, its AUC and a table of cut-offs.

Rows are counted in narrow bins of their chance, so the summary has one size for any table.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from unbend.engine.losses import area_from_counts
from unbend.inference.trials import Trials
from unbend.model.model import Model
from unbend.passes.blocks import Block, Floats
from unbend.record import Record

CUTOFFS = (0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95)
# Where each bin starts: every 0.002 in log-odds, and at each cut-off, whose counts are then exact.
_STARTS = np.unique([0.0, *expit(np.linspace(-15, 15, 15_001)), *CUTOFFS])
_LEAST_CHANCE = 1e-15  # Or one row that the model was sure of would make the loss infinite.


class Cutoff(Record):
    """What comes of calling a row yes when its chance is at least `cutoff`."""

    cutoff: float
    called: float  # How many rows are called yes.
    share_called: float
    precision: float | None  # The share of those that are yes.
    recall: float | None  # The share of all yes that are called.
    false_positive_rate: float | None  # The share of all no that are called.
    accuracy: float  # The share of all rows that are called rightly.


@dataclass(frozen=True)
class ChanceTally:
    """A mergeable summary. A row of several trials counts once for each."""

    yes: Floats  # By bin.
    no: Floats
    loss: float
    expected: float  # The sum of the chances.
    misfits: int  # Rows whose target is no yes, no, or share of known trials.

    @classmethod
    def of(cls, actual: Floats, chances: Floats, trials: Floats | None = None) -> "ChanceTally":
        known = np.isfinite(actual) & np.isfinite(chances)
        fits = np.isin(actual, (0, 1)) if trials is None else (actual >= 0) & (actual <= 1)
        kept = known & fits
        counts = np.ones(kept.sum()) if trials is None else trials[kept]
        yes = counts * actual[kept]
        no = counts - yes
        held = chances[kept].clip(_LEAST_CHANCE, 1 - _LEAST_CHANCE)
        bins = np.searchsorted(_STARTS, held, side="right") - 1
        return cls(
            np.bincount(bins, yes, len(_STARTS)).astype(float),
            np.bincount(bins, no, len(_STARTS)).astype(float),
            float(-yes @ np.log(held) - no @ np.log1p(-held)),
            float(counts @ held),
            int((known & ~fits).sum()),
        )

    def merge(self, other: "ChanceTally") -> "ChanceTally":
        return ChanceTally(
            self.yes + other.yes,
            self.no + other.no,
            self.loss + other.loss,
            self.expected + other.expected,
            self.misfits + other.misfits,
        )

    @property
    def total(self) -> float:
        return float(self.yes.sum() + self.no.sum())

    def scores(self) -> "ChanceScores | None":
        """None if some targets are of another kind, as shares with no trials are."""
        total = self.total
        if self.misfits or not total:
            return None
        return ChanceScores(
            trials=total,
            rate=float(self.yes.sum() / total),
            mean_chance=self.expected / total,
            log_loss=self.loss / total,
            auc=area_from_counts(self.yes, self.no),
            cutoffs=tuple(map(self._at, CUTOFFS)),
        )

    def _at(self, cutoff: float) -> Cutoff:
        first = np.searchsorted(_STARTS, cutoff)
        caught = self.yes[first:].sum()
        false_alarms = self.no[first:].sum()
        called = float(caught + false_alarms)
        return Cutoff(
            cutoff,
            called,
            share_called=called / self.total,
            precision=_share(caught, called),
            recall=_share(caught, self.yes.sum()),
            false_positive_rate=_share(false_alarms, self.no.sum()),
            accuracy=float(caught + self.no[:first].sum()) / self.total,
        )


class ChanceScores(Record):
    trials: float  # The number of rows, unless they have trials or weights.
    rate: float
    mean_chance: float
    log_loss: float
    auc: float | None  # None unless there is both a yes and a no.
    cutoffs: tuple[Cutoff, ...]


def tally_chances(model: Model, block: Block, chances: Floats) -> ChanceTally:
    trials = Trials.of(model)
    given = any(name in block.columns for name in trials.columns)
    counts = trials.evaluate(block) if given else None
    return ChanceTally.of(model.target.evaluate(block), chances, counts)


def _share(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None
