"""One transform for each numeric predictor, by the marginal likelihood of a ridge fit.

The search changes one column at a time, and pays a charge for each unexpected transform.
It starts twice: from the columns as they are, and from every long tail evened out. The second start
finds power laws, in which no single log helps until the others are there.
"""

import math
from collections.abc import Sequence

import numpy as np
from scipy.linalg.lapack import dpotrf, dtrtri

from unbend.errors import NotConverged
from unbend.passes.blocks import Floats, Ints
from unbend.search.inputs.numbers import Bend, Number
from unbend.search.score.candidate import Candidate
from unbend.search.score.gram import GramCache
from unbend.search.settings import Settings

_MOST_BENT = 100
_SETTLED = 0.05  # The change in the penalty's logarithm below which it counts as found.
_MOST_STEPS = 5000


class TransformSearch:
    """Serves every form of the target whose rows have the weights of `gram`."""

    def __init__(self, start: Candidate, numbers: Sequence[Number], settings: Settings) -> None:
        gram = start.scorer.gram
        numbers = [number for number in numbers if len(number.bends) > 1]
        if len(numbers) > _MOST_BENT:
            response = start.form.y - start.form.y.mean()
            numbers.sort(key=lambda number: -np.abs(number.bent @ response).max())
        self._numbers, self._settings, self._rows = numbers[:_MOST_BENT], settings, gram.weight - 1
        self.gram: GramCache = gram
        bent = np.vstack([np.zeros((0, len(gram.sample))), *(n.bent for n in self._numbers)])
        self._columns = gram.centre(bent)[0]
        self._products = self._columns @ self._columns.T
        counts = np.array([len(number.bends) for number in self._numbers], dtype=np.int64)
        self._plain = np.cumsum(counts) - counts
        self._owner = np.repeat(np.arange(len(counts)), counts)
        bendable = {number.line(start.bends[number]) for number in self._numbers}
        self._fixed = [part for part in start.parts if part not in bendable]
        self._links = gram.columns(gram.places(self._fixed)) @ self._columns.T

    def best(self, start: Candidate) -> dict[Number, Bend]:
        """The other parts keep the penalties that they have in `start`, and are eliminated."""
        plain = dict.fromkeys(start.bends)
        if not self._numbers:
            return plain
        settings, scatter = self._settings, start.scorer.moments(self._fixed).scatter
        stays = np.array([part in self._fixed for part in start.parts])[
            self.gram.owners(start.parts)
        ]
        assert start.solution.penalties is not None
        system = scatter[:-1, :-1] + np.diag(start.solution.penalties[stays])
        root = dtrtri(dpotrf(system)[0])[0] if len(system) else system
        links, taken = root.T @ self._links, scatter[-1, :-1] @ root
        size = max(scatter[-1, -1] - taken @ taken, 1e-300) ** 0.5
        products = self._products - links.T @ links
        cross = (self._columns @ start.scorer.centred[0] - taken @ links) / size
        # More columns give more chances for a transform to look good by luck.
        charge = settings.transform_charge + 2 * math.log(max(len(self._numbers) / 10, 1))
        skews = np.abs(np.concatenate([number.skews for number in self._numbers]))
        charges = charge + settings.skew_charge * np.maximum(
            skews - skews[self._plain][self._owner], 0
        )
        charges[self._plain] = 0
        best, chosen = self._improve(products, cross, self._plain, charges)
        evened = self._plain + [number.evening for number in self._numbers]
        if (evened != self._plain).any():
            charges[self._plain], charges[evened] = settings.evening_charge, 0
            score, other = self._improve(products, cross, evened, charges)
            chosen = other if score + settings.evening_charge < best else chosen
        places = zip(self._numbers, chosen - self._plain, strict=True)
        return plain | {number: number.bends[k] for number, k in places}

    def _improve(
        self, products: Floats, cross: Floats, start: Ints, charges: Floats
    ) -> tuple[float, Ints]:
        """Make the best swap until none helps. The response has length 1."""
        owner, rows, chosen, penalty = self._owner, self._rows, start.copy(), 1.0
        each, lengths, seen = np.arange(len(owner)), products.diagonal(), set[bytes]()
        for step in range(_MOST_STEPS):
            links = products.take(chosen, axis=0)
            system = links.take(chosen, axis=1)
            system.flat[:: len(chosen) + 1] += penalty
            root = dtrtri(dpotrf(system)[0])[0]
            inverse = root @ root.T
            slopes = inverse @ cross[chosen]
            left = max(1 - cross[chosen] @ slopes, 1e-13)
            score = rows * math.log(left) + charges[chosen].sum()
            score -= 2 * np.log(root.diagonal()).sum() + len(chosen) * math.log(penalty)
            df = len(chosen) - penalty * inverse.trace()
            wanted = (df + 0.1) * left / max(rows, 1) / (slopes @ slopes + 1e-300)
            wanted = min(max(wanted, 1e-9 * rows), 100 * rows)
            if step > 1:
                # Two rank-one steps take a candidate's own predictor out and put it in.
                solved = inverse @ links
                own, pivot, slope = solved[owner, each], inverse.diagonal()[owner], slopes[owner]
                room = lengths + penalty - np.einsum("ij,ij->j", links, solved) + own**2 / pivot
                room = np.maximum(room, penalty)
                pull = cross - slopes @ links + own * slope / pivot
                after = np.maximum(left + slope**2 / pivot - pull**2 / room, 1e-13)
                change = rows * np.log(after / left) + np.log(pivot * room)
                change += charges - charges[chosen[owner]]
                change[chosen] = 0
                seen.add(chosen.tobytes())
                swapped = chosen.copy()
                swapped[owner[change.argmin()]] = change.argmin()
                # As the penalty moves, a swap could be undone again and again.
                if change.min() < -1e-3 and swapped.tobytes() not in seen:
                    chosen = swapped
                elif not abs(math.log(wanted / penalty)) > _SETTLED:
                    return float(score), chosen
            penalty = wanted if step < 50 else math.sqrt(wanted * penalty)
        raise NotConverged("The search for transforms did not converge. Use --shape linear.")
