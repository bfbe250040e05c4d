"""The search on data too large for swaps, and when it is not worth running."""

import naive
import numpy as np
import pytest

from kentroid import KMeans
from kentroid.engine.mergers import promise
from kentroid.engine.metrics import metric_named
from kentroid.engine.sources import rows_of


def groups(k, spread, n_rows=30_000):
    """Groups on a grid of unit spacing, away from the origin, and their centers."""
    rng = np.random.default_rng(0)
    centers = np.array([(place % 5, place // 5, 3.0) for place in range(k)])
    return centers[np.arange(n_rows) % k] + rng.normal(0, spread, (n_rows, 3)), centers


def promise_of(X, model):
    rows = rows_of(X, metric_named(model.metric))
    return promise(rows, model.cluster_centers_, model.sizes_, model.costs_)


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "chebyshev", "cosine"])
@pytest.mark.parametrize("spread", [0.01, 0.1])
def test_it_mends_a_start_that_lloyd_cannot(metric, spread):
    X, true = groups(15, spread)
    start = np.vstack([true[:-1], true[0] + spread])  # two in the first group, and none in the last
    best, stuck = (KMeans(15, metric=metric, init=each).fit(X) for each in (true, start))
    searched = KMeans(15, metric=metric, init=start, effort=1, random_state=0).fit(X)
    assert stuck.inertia_ > 1.05 * best.inertia_
    assert searched.inertia_ < 1.002 * best.inertia_


@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
def test_groups_that_stand_apart_are_not_searched(metric, monkeypatch):
    X, true = groups(15, 0.01)
    monkeypatch.setattr("kentroid.engine.fitting.search", lambda *_: pytest.fail("searched"))
    model = KMeans(15, metric=metric, random_state=0).fit(X)
    assert naive.costs(true, model.cluster_centers_, "chebyshev").min(axis=1).max() < 0.01


@pytest.mark.parametrize("columns", [1, 2, 3, 10])
@pytest.mark.parametrize("k", [2, 3, 7, 20])
def test_slices_of_one_spread_are_always_searched(columns, k):
    X = np.random.default_rng(k).random((20_000, columns))
    assert promise_of(X, KMeans(k, effort=0, random_state=0).fit(X)) > 0


def test_the_promise_falls_as_groups_draw_apart():
    def promised(spread):
        X, true = groups(10, spread)
        return promise_of(X, KMeans(10, init=true).fit(X))

    # Ward's price is 1/2 a row, and a group's cost 3 spreads squared.
    assert promised(0.5) == 1
    assert promised(0.2) == pytest.approx((2 * 3 * 0.2**2 / 0.5) ** 2, rel=0.1)
    assert promised(0.1) == 0
