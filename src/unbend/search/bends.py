"""Choosing one transform for each numeric predictor, by the marginal likelihood of a ridge fit.

The search changes one column at a time, and pays a charge for each unexpected transform.
It starts twice: from the columns as they are, and from every long tail evened out. The second start
finds power laws, in which no single log helps until the others are there.
"""

import math
from collections.abc import Sequence

import numpy as np
from scipy.linalg.lapack import dpotrf, dtrtri

from unbend.passes.blocks import Floats, Ints
from unbend.search.bench import Bench
from unbend.search.numbers import Bend, Number

CHARGE = 5.0  # In deviance, for a transform.
SKEW_CHARGE = 2.0  # For each unit of skewness that it adds, since a few rows then carry it.
EVENING_CHARGE = 2.0  # For evening out all long tails, and for then exempting one of them.
# With this many rows an evened column must show a little gain of its own, or it goes back.
_AMPLE_ROWS = 250
_LEAST_GAIN = 2.0
_SETTLED = 0.05  # The change in the penalty's logarithm below which it counts as found.


class BendSearch:
    def __init__(self, numbers: Sequence[Number], fixed: Floats, bench: Bench) -> None:
        """`fixed` holds the columns that stay, as rows, each times its prior sd."""
        self._numbers, self._bench = numbers, bench
        bent = np.vstack([np.zeros((0, len(bench.sample))), *(number.bent for number in numbers)])
        bench.centre(bent)
        self._columns = np.vstack([bent, fixed])
        self._gram = self._columns @ self._columns.T
        counts = np.array([len(number.bends) for number in numbers], dtype=np.int64)
        self._plain = np.cumsum(counts) - counts
        self._owner = np.repeat(np.arange(len(numbers)), counts)
        self._fixed = np.arange(len(bent), len(self._columns))

    def choose(self, response: Floats) -> list[Bend]:
        if len(self._owner) == len(self._numbers):
            return [None] * len(self._numbers)
        self._bench.centre(response := response.copy())
        cross = self._columns @ response / (np.linalg.norm(response) or 1)
        # More columns give more chances for a transform to look good by luck.
        charge = CHARGE + 2 * math.log(max(len(self._numbers) / 10, 1))
        skews = np.abs(np.concatenate([number.skews for number in self._numbers]))
        charges = charge + SKEW_CHARGE * np.maximum(skews - skews[self._plain][self._owner], 0)
        charges[self._plain] = 0
        best, chosen = self._improve(cross, self._plain, charges)
        evened = self._plain + [number.evening for number in self._numbers]
        if (evened != self._plain).any():
            charges[self._plain] = EVENING_CHARGE
            charges[evened] = 0
            score, other = self._improve(cross, evened, charges)
            if score + EVENING_CHARGE < best:
                chosen = other
                if self._bench.weight >= _AMPLE_ROWS:
                    charges[self._plain], charges[evened[evened != self._plain]] = 0, _LEAST_GAIN
                    _, chosen = self._improve(cross, other, charges)
        return [n.bends[k] for n, k in zip(self._numbers, chosen - self._plain, strict=True)]

    def _improve(self, cross: Floats, start: Ints, charges: Floats) -> tuple[float, Ints]:
        """Make the best swap until none helps. The response has length 1."""
        owner, count, rows = self._owner, len(self._owner), self._bench.weight - 1
        chosen, penalty = np.append(start, self._fixed), 1.0
        each, lengths = np.arange(count), self._gram.diagonal()[:count]
        for step in range(3 * len(start) + 12):
            links = self._gram.take(chosen, axis=0)
            system = links.take(chosen, axis=1)
            system.flat[:: len(chosen) + 1] += penalty
            root = dtrtri(dpotrf(system)[0])[0]
            inverse = root @ root.T
            slopes = inverse @ cross[chosen]
            left = max(1 - cross[chosen] @ slopes, 1e-13)
            score = rows * math.log(left) + charges[chosen[: len(start)]].sum()
            score -= 2 * np.log(root.diagonal()).sum() + len(chosen) * math.log(penalty)
            df = len(chosen) - penalty * inverse.trace()
            wanted = (df + 0.1) * left / max(rows, 1) / (slopes @ slopes + 1e-300)
            wanted = min(max(wanted, 1e-9 * rows), 100 * rows)
            if step > 1:
                # Two rank-one steps take a candidate's own predictor out and put it in.
                links = links[:, :count]
                solved = inverse @ links
                own, pivot, slope = solved[owner, each], inverse.diagonal()[owner], slopes[owner]
                room = lengths + penalty - np.einsum("ij,ij->j", links, solved) + own**2 / pivot
                room = np.maximum(room, penalty)
                pull = cross[:count] - slopes @ links + own * slope / pivot
                after = np.maximum(left + slope**2 / pivot - pull**2 / room, 1e-13)
                change = rows * np.log(after / left) + np.log(pivot * room)
                change += charges - charges[chosen[owner]]
                change[chosen[: len(start)]] = 0
                if change[best := int(change.argmin())] < -1e-3:
                    chosen[owner[best]] = best
                elif abs(math.log(wanted / penalty)) < _SETTLED:
                    break
            penalty = wanted
        return float(score), chosen[: len(start)]
