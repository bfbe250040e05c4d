"""The small-data search, alone and as the default fit uses it."""

from itertools import product

import numpy as np
import pytest
from example_data import HABERMAN, IRIS
from naive_moves import DISTANCES, cluster_cost, prepared, random_rows
from sklearn.datasets import load_iris

from kentroid.engine.fitting import Settings, fit
from kentroid.engine.metrics import metric_named
from kentroid.engine.sources import rows_of
from kentroid.engine.swaps import suits, swap_search

FISHER = load_iris().data
FISHER_COSTS = [152.347952, 78.851441, 57.228473, 46.446182, 39.039987]
FISHER_COSTS += [34.298230, 29.988944, 27.786092, 25.834055]
BEST_KNOWN = [
    (HABERMAN, "euclidean", 2, 30566.573565),
    (HABERMAN, "manhattan", 2, 3678),
    (IRIS, "euclidean", 3, 78.940841),
    (IRIS, "manhattan", 3, 159.3),
    *((FISHER, "euclidean", k, cost) for k, cost in enumerate(FISHER_COSTS, 2)),
]


def cost_of(rows, centers):
    rows.assign(centers)
    return rows.costs(centers).sum()


@pytest.mark.parametrize(("cells", "metric", "k", "cost"), BEST_KNOWN)
def test_the_default_fit_reaches_the_best_known_cost(cells, metric, k, cost):
    fits = (
        fit(rows_of(cells, metric_named(metric)), k, Settings(), np.random.default_rng(seed))
        for seed in range(100)
    )
    assert sum(solution.cost == pytest.approx(cost, abs=1e-6) for solution in fits) >= 99


@pytest.mark.parametrize("distance", DISTANCES)
@pytest.mark.parametrize("seed", range(2))
def test_it_finds_the_best_of_all_partitions_under_weights(distance, seed):
    rng = np.random.default_rng(seed)
    cells, weights = random_rows(distance, rng, 7, 6), rng.integers(1, 4, size=7)
    copies, owners = prepared(distance, cells).repeat(weights, axis=0), np.arange(7).repeat(weights)

    def cost(labels):
        groups = [copies[np.array(labels)[owners] == cluster] for cluster in set(labels)]
        return sum(cluster_cost(distance, group, np.ones(len(group))) for group in groups)

    best = min(cost((0, *labels)) for labels in product(range(3), repeat=6))
    weightless = random_rows(distance, rng, 4, 6)
    rows = rows_of(np.vstack([cells, weightless]), metric_named(distance), [*weights, 0, 0, 0, 0])
    found = swap_search(rows, rows.take(np.arange(3)), 1, rng)
    assert cost_of(rows, found) == pytest.approx(best)


@pytest.mark.parametrize("effort", [0.001, 1, 2.5])
@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
def test_it_never_raises_the_cost_and_ignores_a_power_of_two(metric, effort):
    found = []
    for scale in 1, 2.0**-41:
        rows, start = rows_of(IRIS * scale, metric_named(metric)), IRIS[:6] * scale
        found.append(swap_search(rows, start, effort, np.random.default_rng(0)))
        assert cost_of(rows, found[-1]) <= cost_of(rows, start)
    assert np.array_equal(found[0] * 2.0**-41, found[1])


def test_an_outlier_or_an_offset_hides_nothing():
    cells = np.vstack([FISHER + 1e6, np.full(4, 1e15)])
    rows = rows_of(cells, metric_named("euclidean"))
    found = swap_search(rows, cells[:6], 1, np.random.default_rng(0))
    assert cost_of(rows, found) == pytest.approx(FISHER_COSTS[3])


def test_it_suits_only_small_data_with_exact_moves():
    euclidean, gappy = metric_named("euclidean"), np.where(IRIS == 5.1, np.nan, IRIS)
    assert suits(rows_of(IRIS, euclidean), 10)
    assert not suits(rows_of(np.tile(IRIS, (100, 1)), euclidean), 10)
    assert not suits(rows_of(IRIS, euclidean), 100)
    assert not suits(rows_of(IRIS, metric_named("chebyshev")), 3)
    assert not suits(rows_of(IRIS, metric_named("manhattan", center="mean")), 3)
    assert not suits(rows_of(gappy, euclidean, gaps=True), 3)
