"""Every way of scanning gives the labels of the naive reference, pass after pass."""

import naive
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kentroid.engine import screening
from kentroid.engine.lloyd import keep_empty, lloyd
from kentroid.engine.metrics import metric_named
from kentroid.engine.seeding import kmeans_plusplus
from kentroid.engine.sources import rows_of
from kentroid.engine.totals import no_ledger
from kentroid.engine.tuned import TunedScan
from kentroid.kernels.iterating import NO_COPIES, NO_COURSE, iterate
from kentroid.kernels.marks import Marks


def awkward(kind, rows, columns, rng):
    X = naive.blobs(rows, columns, 7, seed=rng.integers(2**32))
    match kind:
        case "grid":  # exact ties everywhere
            return rng.integers(3, size=X.shape).astype(float)
        case "near ties":  # apart by less than float32 can see
            return rng.integers(3, size=X.shape) + 1e-9 * X
        case "offset":
            return X + 2.0**20
        case "outliers":
            X[rng.integers(rows, size=3)] *= 10.0 ** rng.integers(3, 30)
        case "one wide column":
            X[:, 0] *= 1e4
        case "tiny":
            return X * 2.0**-100
        case "mostly zeros":
            return X * (rng.random(X.shape) < 0.02)
        case "signs":  # every cell at its limit, so dot products are as large as they can be
            return np.sign(X - X.mean(axis=0))
    return X


KINDS = [
    "blobs",
    "grid",
    "near ties",
    "offset",
    "outliers",
    "one wide column",
    "tiny",
    "mostly zeros",
    "signs",
]


@pytest.mark.parametrize(
    ("metric", "screen", "dtype"),
    [
        ("euclidean", "floats", np.float64),
        ("euclidean", "floats", np.float32),
        ("euclidean", "bytes", np.float64),
        ("euclidean", "bytes", np.float32),
        ("euclidean", "shorts", np.float64),
        ("manhattan", "floats", np.float64),
        ("chebyshev", "floats", np.float64),
    ],
)
@given(
    kind=st.sampled_from(KINDS),
    n_rows=st.integers(1, 700) | st.just(4500),
    columns=st.integers(1, 20) | st.integers(21, 128),
    k=st.integers(1, 90),
    kept=st.booleans(),
    group_size=st.sampled_from([4, 12, 32, 36, 92]),
    seed=st.integers(0, 2**32),
)
def test_tuned_scan_as_centers_drift_and_jump(
    metric, screen, dtype, kind, n_rows, columns, k, kept, group_size, seed
):
    rng = np.random.default_rng(seed)
    X = awkward(kind, n_rows, columns, rng).astype(dtype)
    rows = rows_of(X, metric_named(metric))
    centers = X[rng.integers(n_rows, size=k)].astype(float)
    marks, table, frame, workers = Marks.blank(n_rows), rows.table, rows.frame, rows.workers
    width = {"bytes": screening.BYTES, "shorts": screening.SHORTS}.get(screen)
    rounded = width and screening.room_to_round(n_rows * kept, columns, width)
    scan = TunedScan(table, frame, workers, marks, centers.copy(), group_size, rounded)
    before = np.full(n_rows, -1)
    for pull in (0.5, 0.01, 0.0, 0.001, "jump", 0.0):
        job = scan.state, centers, no_ledger(table, marks), NO_COPIES, NO_COURSE
        moved, unlabeled, *_ = workers.run(iterate, 1e6, rows.metric.norm, table, *job)
        if pull == 0.001:  # until now, the rounded rows serve whether or not they pay
            scan.review()
        costs = naive.costs(X, centers, metric)
        labels = costs.argmin(axis=1)
        np.testing.assert_array_equal(marks.labels[:n_rows], labels)
        assert (moved, unlabeled) == ((labels != before).sum(), 0)
        tied = (costs == costs.min(axis=1, keepdims=True)).sum(axis=1) > 1
        np.testing.assert_array_equal(marks.tied_rows(), np.flatnonzero(tied))
        before, targets = labels, X[rng.integers(n_rows, size=k)]
        if pull == "jump":
            pull = (np.arange(k) == rng.integers(k))[:, None]
        centers = centers + pull * (targets - centers)


@pytest.mark.parametrize("columns", [31, 64, 100])
@pytest.mark.parametrize("filled", [1, 2, 3, 5, 8, 13, 32])
def test_products_of_bytes_do_not_overflow(columns, filled):
    # A row against itself, or against its opposite, gives the largest sums there are.
    signs = np.random.default_rng(filled).choice([-1.0, 1.0], (20, columns))
    half = signs * (np.arange(columns) % 32 < filled)
    X = np.unique(np.concatenate([half, -half]), axis=0)
    rows, marks = rows_of(X, metric_named("euclidean")), Marks.blank(len(X))
    rounded = screening.room_to_round(len(X), columns, screening.BYTES)
    scan = TunedScan(rows.table, rows.frame, rows.workers, marks, X.copy(), 40, rounded)
    job = scan.state, X, no_ledger(rows.table, marks), NO_COPIES, NO_COURSE
    rows.workers.run(iterate, 0, rows.metric.norm, rows.table, *job)
    np.testing.assert_array_equal(marks.labels[: len(X)], np.arange(len(X)))
    assert scan.state.bounds.upper[: len(X)].max() < 0.5 * rows.frame.unit * filled**0.5


@pytest.mark.parametrize("metric", naive.METRICS)
@pytest.mark.parametrize(("n_rows", "columns", "k"), [(60, 9, 3), (6000, 11, 70), (2500, 150, 70)])
def test_lloyd_follows_the_naive_loop(metric, n_rows, columns, k):
    X = naive.data_for(metric, n_rows, columns, 3 * k)
    rows = rows_of(X, metric_named(metric))
    for step in lloyd(rows, X[:k], keep_empty):
        costs = naive.costs(X, step.centers, metric)
        np.testing.assert_array_equal(rows.labels, costs.argmin(axis=1))
        np.testing.assert_allclose(rows.cost(step.centers), costs.min(axis=1).sum(), rtol=1e-9)
        used, labels = np.unique(rows.labels, return_inverse=True)
        expected = naive.centers_of(X, labels, len(used), metric)
        np.testing.assert_allclose(step.next_centers[used], expected, atol=1e-11)
        if step.iteration == 5:
            break


@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
@pytest.mark.parametrize(("n_rows", "columns"), [(80, 3), (5000, 3), (3000, 70)])
def test_rows_with_gaps(metric, n_rows, columns):
    rng = np.random.default_rng(0)
    X = naive.blobs(n_rows, columns, 5)
    centers = X[:5].copy()
    X[rng.random(X.shape) < 0.3 / columns] = np.nan
    X[17] = np.nan
    rows, usable = rows_of(X, metric_named(metric), gaps=True), ~np.isnan(X).all(axis=1)
    for _ in range(4):
        rows.assign(centers)
        costs = naive.costs(X[usable], centers, metric)
        np.testing.assert_array_equal(rows.labels[usable], costs.argmin(axis=1))
        assert (rows.labels[~usable] == -1).all()
        np.testing.assert_allclose(rows.cost(centers), costs.min(axis=1).sum())
        centers = rows.centers(centers)
        np.testing.assert_allclose(centers, naive.centers_of(X, rows.labels, 5, metric), atol=1e-12)


@given(
    n_rows=st.integers(1, 400) | st.just(1500),
    columns=st.integers(1, 20),
    levels=st.sampled_from([2, 5, 10**6]),
    weighted=st.booleans(),
    seed=st.integers(0, 2**32),
)
def test_medians_are_those_of_the_repeated_rows(n_rows, columns, levels, weighted, seed):
    rng = np.random.default_rng(seed)
    X = rng.integers(levels, size=(n_rows, columns)).astype(float)
    copies = np.append(1, rng.integers(4, size=n_rows - 1)) if weighted else np.ones(n_rows, int)
    rows = rows_of(X, metric_named("manhattan"), copies if weighted else None)
    labels = rng.integers(3, size=n_rows)
    for _ in range(2):
        rows.relabel(labels, 3)
        medians = rows.centers(np.full((3, columns), -1.0))
        for cluster in range(3):
            members = X.repeat(copies * (labels == cluster), axis=0)
            expected = np.median(members, axis=0) if len(members) else -1.0
            np.testing.assert_array_equal(medians[cluster], expected)
        labels[rng.integers(n_rows)] = 0


@pytest.mark.parametrize("metric", naive.METRICS)
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize(("n_rows", "columns", "k"), [(1003, 9, 5), (131, 40, 70)])
def test_seeding_and_transform(metric, dtype, n_rows, columns, k):
    X = naive.data_for(metric, n_rows, columns, k).astype(dtype)
    rows = rows_of(X, metric_named(metric))
    seeds = X[kmeans_plusplus(rows, k, np.random.default_rng(0))]
    costs = naive.costs(X, seeds, metric)
    at_random = [naive.costs(X, X[i : i + k], metric).min(axis=1).sum() for i in range(0, 50, 10)]
    assert costs.min(axis=1).sum() < np.mean(at_random)
    tolerance = 1e-5 if dtype == np.float32 else 1e-12
    np.testing.assert_allclose(
        rows.distances(seeds, dtype, as_costs=False),
        np.sqrt(costs) if metric == "euclidean" else costs,
        rtol=tolerance,
        atol=tolerance,
    )
