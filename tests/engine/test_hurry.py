"""Iterations that stay inside one kernel call are those that Python would take one at a time."""

import naive
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kentroid.engine.dense import DenseRows
from kentroid.engine.metrics import metric_named
from kentroid.engine.rows import Rows
from kentroid.engine.runs import descend
from kentroid.engine.sources import rows_of
from kentroid.kernels.iterating import Pace

PACES = [
    Pace(25),
    Pace(3),
    Pace(25, least_gain=1e-3),
    Pace(25, least_gain=1e-5, stretch=1.8),
    Pace(25, goal=0.0),
]


def descents(X, start, pace, metric="euclidean", weights=None, tol=0.0):
    """The descent and its labels, with hurrying and without."""
    quick, slow = (rows_of(X, metric_named(metric), weights) for _ in range(2))
    slow.hurry = lambda *arguments: Rows.hurry(slow, *arguments)
    return [(descend(rows, start, pace, tol), rows.labels) for rows in (quick, slow)]


def assert_same(found, expected):
    (descent, labels), (stepwise, stepwise_labels) = found, expected
    assert descent.stop == stepwise.stop
    assert [record[:2] for record in descent.history] == [record[:2] for record in stepwise.history]
    costs = [[record.cost for record in each.history] for each in (descent, stepwise)]
    np.testing.assert_allclose(*costs, rtol=1e-8)
    np.testing.assert_array_equal(labels, stepwise_labels)
    np.testing.assert_array_equal(descent.step.next_centers, stepwise.step.next_centers)


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "correlation"])
@given(
    n_rows=st.sampled_from([60, 900, 5000]),
    columns=st.integers(3, 20),
    k=st.integers(2, 40),
    pace=st.sampled_from(PACES),
    tol=st.sampled_from([0.0, 1e-3]),
    weighted=st.booleans(),
    offset=st.sampled_from([0.0, 1e4]),
    seed=st.integers(0, 2**32),
)
def test_hurried_steps(metric, n_rows, columns, k, pace, tol, weighted, offset, seed):
    rng = np.random.default_rng(seed)
    X = naive.blobs(n_rows, columns, 7, seed=seed) + offset * (metric == "euclidean")
    weights = rng.integers(4, size=n_rows) * 0.7 if weighted else None
    assert_same(*descents(X, X[:k], pace, metric, weights, tol))


def test_most_iterations_need_no_python(monkeypatch):
    X, calls, assign = np.random.default_rng(0).random((3000, 4)), [], DenseRows._iterate
    monkeypatch.setattr(DenseRows, "_iterate", lambda *given: calls.append(1) or assign(*given))
    descent = descend(rows_of(X, metric_named("euclidean")), X[:9], Pace(20))
    assert (len(descent.history), len(calls)) == (20, 2)


def test_a_cluster_that_empties_on_the_way_is_refilled():
    X = np.array([[0.0], [1.9], [3.0], [7.0], [8.1], [10.0], [1.8], [8.2]]).repeat(2, axis=1)
    found, expected = descents(X, np.array([[-1.0], [5.0], [11.0]]).repeat(2, axis=1), Pace(9))
    assert_same(found, expected)
    assert len(set(found[1])) == 3


def test_tight_clusters_keep_the_digits_of_their_cost():
    rng = np.random.default_rng(0)
    X = rng.random((4000, 2)) + 1e9 * rng.integers(2, size=(4000, 1))
    found, expected = descents(X, X[:12], Pace(10))
    assert_same(found, expected)
    exact = naive.costs(X, found[0].step.centers, "euclidean").min(axis=1).sum()
    assert found[0].history[-1].cost == pytest.approx(exact, rel=1e-9)
