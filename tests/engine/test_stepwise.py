"""The sweep's shortcuts, against refitting."""

from itertools import product

import numpy as np
import pytest

from unbend.engine.stepwise import Columns, Sweep, cheapest, forward_selection, stepwise


def table(seed, columns=9, rows=60):
    random = np.random.default_rng(seed)
    x = random.standard_normal((columns, rows)) + random.standard_normal(rows)
    x -= x.mean(axis=1, keepdims=True)
    y = x[1] - 2 * x[4] + 0.3 * random.standard_normal(rows)
    y -= y.mean()
    return x, y / np.linalg.norm(y)


def refitted_rss(x, y, chosen):
    return np.linalg.lstsq(x[chosen].T, y)[1][0]


@pytest.mark.parametrize("seed", range(3))
def test_every_move_costs_what_a_refit_does(seed):
    x, y = table(seed)
    chosen = [0, 4, 7]
    sweep = Sweep.of(x[chosen] @ x[chosen].T, x[chosen] @ y)
    leaving = np.arange(4)[:, None]
    rss, _ = sweep.exchanged(x[chosen] @ x.T, (x * x).sum(axis=1), x @ y, leaving)
    for place, candidate in product(range(4), {*range(9)} - {*chosen}):
        others = chosen[:place] + chosen[place + 1 :]
        assert rss[place, candidate] == pytest.approx(refitted_rss(x, y, [*others, candidate]))
    for place in range(3):
        others = chosen[:place] + chosen[place + 1 :]
        assert sweep.rss + sweep.losses[place] == pytest.approx(refitted_rss(x, y, others))


@pytest.mark.parametrize("seed", range(3))
def test_forward_selection_finds_the_true_columns(seed):
    x, y = table(seed)
    assert sorted(forward_selection(x, y, np.full(9, 12.0), 5)) == [1, 4]
    barred = np.where(np.arange(9) == 1, np.inf, 12.0)
    found = forward_selection(x, y, barred, 5, given=[0])
    assert found[0] == 0 and 4 in found and 1 not in found


def test_of_two_copies_the_first_is_chosen():
    x, y = table(0)
    x[7] = x[4] * 3.7
    assert sorted(forward_selection(x, y, np.full(9, 12.0), 5)) == [1, 4]


@pytest.mark.parametrize("seed", range(3))
def test_swaps_end_where_no_swap_is_likelier(seed):
    x, y = table(seed)
    products = x @ x.T
    places = np.repeat(np.arange(3), 3)
    pool = Columns(
        lambda chosen: products[list(chosen)],
        products.diagonal(),
        x @ y,
        59,
        places * 0.5,
        2,
        places,
    )
    found = cheapest(stepwise(pool, pool.fit([0, 3, 6]), most=3))

    def deviance(chosen):
        covariance = np.eye(60) + x[chosen].T @ x[chosen] / 2
        size = 59 * np.log(y @ np.linalg.solve(covariance, y))
        return size + np.linalg.slogdet(covariance)[1] + 0.5 * places[chosen].sum()

    assert found.cost == pytest.approx(deviance(list(found.chosen)))
    for candidate in range(9):
        other = list(found.chosen)
        other[places[candidate]] = candidate
        assert deviance(other) >= found.cost - 1e-6
