"""What the errors warn of: a few rows that decide everything, and labels read as numbers."""

from collections.abc import Iterator

import numpy as np

from unbend.inference.finding import listed
from unbend.search.learn import Learned

_LEAST_ROWS = 20  # Among fewer, one row often holds half of the error.
_MOST_WILD = 5


def wild_rows(learned: Learned) -> str | None:
    trial, judge = learned.choice.chosen, learned.search.judge
    losses = trial.errors**2 * judge.bench.weights[judge.tested]
    if len(losses) < _LEAST_ROWS or trial.loss < 1e-12:
        return None
    worst = np.argsort(-losses)[: min(1 + len(losses) // 50, _MOST_WILD)]
    worst = worst[losses[worst] > 0.1 * losses.sum()]
    if (share := losses[worst].sum() / losses.sum()) <= 0.5:
        return None
    positions = np.sort(learned.training.sample.positions[judge.tested][worst])
    places = listed([learned.problem.locate(position) for position in positions.tolist()])
    verb, them = ("makes", "it") if len(worst) == 1 else ("make", "them")
    sentence = f"{places[0].upper()}{places[1:]} alone {verb} {share:.0%} of the squared error"
    return f"{sentence}, so every figure here hangs on {them}. Check for a mistyped value."


def likely_labels(learned: Learned) -> Iterator[tuple[str, str]]:
    """Numbers whose residuals differ by value far beyond chance, in a way that no curve follows."""
    residual, rows = learned.choice.chosen.residual, len(learned.training.sample)
    squares = (residual - residual.mean()) ** 2
    for number in learned.search.inputs.numbers:
        values = number.distinct
        if number.is_date or not 5 <= values <= rows / 4 or (number.ordered % 1).any():
            continue
        _, codes, sizes = np.unique(number.values, return_inverse=True, return_counts=True)
        between = (np.bincount(codes, residual - residual.mean()) ** 2 / sizes).sum()
        chance = (np.bincount(codes, squares) / sizes).sum()
        share = (between - chance) / (squares.sum() or np.inf)
        if share > 0.15 and between > chance * (1 + 5 * np.sqrt(2 / values)):
            name = number.column
            sentence = f'"{name}" may be a label: its {values:,} values account for {share:.0%} of'
            yield name, f'{sentence} the squared error. If so, add --as "{name}=category".'
