"""What `model.score` returns."""

from collections.abc import Sequence

import msgspec

from unbend.api.result import Printed
from unbend.inference.score import Drift, Misses
from unbend.model.model import Model
from unbend.render.explanation import drift_sentence, score_text


class WordedDrift(Drift, frozen=True):
    sentence: str


class ScoreResult(Printed):
    """Its attributes carry the JSON's names."""

    def __init__(
        self, model: Model, misses: Misses, drifts: Sequence[Drift], notes: Sequence[str]
    ) -> None:
        self._model, self._misses, self._notes = model, misses, tuple(notes)
        self.rows, self.rows_flagged = misses.scored, misses.flagged
        self.rows_left_out = misses.rows - misses.scored
        self.rmse, self.mae, self.bias = misses.rmse, misses.absolute / misses.scored, misses.bias
        self.coverage = None if model.outcome.is_chance else misses.covered / misses.scored
        self.promised = model.training.promise if model.training else None
        self.drift = tuple(
            WordedDrift(**msgspec.structs.asdict(each), sentence=drift_sentence(model, each))
            for each in drifts
        )

    @property
    def notes(self) -> tuple[str, ...]:
        return self._notes

    def _document(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}

    def __str__(self) -> str:
        return score_text(self._model, self._misses, self.promised, self.drift)
