"""What the results of `fit` and `lm` say about their columns."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import msgspec

from unbend.effects.find import Effects
from unbend.passes.threads import computing
from unbend.render.effects import (
    Effect,
    Pair,
    WhatIfResult,
    worded_effect,
    worded_pair,
    worded_scenario,
)


class Importance(msgspec.Struct, frozen=True):
    kind: str
    columns: tuple[str, ...]
    size: float


class Explained:
    _effects: Effects

    def what_if(
        self,
        change: str | Sequence[str],
        against: str | Sequence[str] | None = None,
        by: str | None = None,
    ) -> WhatIfResult:
        """The mean target with a change such as "tv = tv * 1.1", less that with `against`.

        Averaged over the rows, which are as they are unless `against` is given. Several
        assignments, in a list or with commas, are made together. `by` adds `groups`.
        """
        with computing(self._effects.threads):
            return worded_scenario(self._effects.model, self._effects.what_if(change, against, by))

    @cached_property
    def effects(self) -> tuple[Effect, ...]:
        with computing(self._effects.threads):
            return tuple(worded_effect(self._effects.model, each) for each in self._effects.all)

    @property
    def pairs(self) -> tuple[Pair, ...]:
        with computing(self._effects.threads):
            return tuple(worded_pair(self._effects.model, each) for each in self._effects.pairs)

    @property
    def what_ifs(self) -> tuple[WhatIfResult, ...]:
        """The answers to the `what_if` option."""
        return tuple(worded_scenario(self._effects.model, each) for each in self._effects.scenarios)

    @property
    def importance(self) -> tuple[Importance, ...]:
        with computing(self._effects.threads):
            ranking = self._effects.ranking
        return tuple(Importance("column", (name,), size) for name, size in ranking.items() if size)

    def _effects_document(self) -> dict[str, Any]:
        return {key: getattr(self, key) for key in ("importance", "effects", "pairs", "what_ifs")}
