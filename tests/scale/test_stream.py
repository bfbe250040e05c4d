import pickle
from copy import deepcopy

import naive
import numpy as np
import pytest
from scipy import sparse
from scipy.cluster.hierarchy import fcluster, ward
from sklearn.cluster import MiniBatchKMeans

from kentroid import KMeans
from kentroid.engine.errors import ClusteringWarning, InputError
from kentroid.engine.metrics import metric_named
from kentroid.engine.opening import open_rows
from kentroid.engine.streams.clusters import Clusters
from kentroid.engine.streams.regrouping import _merged_down

X = naive.blobs(6000, 5, 8, spread=0.4)
BATCHES = np.array_split(X, 12)


def streamed(model, batches):
    for batch in batches:
        model.partial_fit(batch)
    return model


def cost(model, data=X):
    return naive.costs(data, model.cluster_centers_).min(axis=1).sum()


def wide(rows):
    return sparse.csr_array(np.pad(rows, [(0, 0), (0, 500)]))


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array, wide])
@pytest.mark.parametrize("size", [20, 1500])
def test_a_start_gives_the_steps_of_minibatch_kmeans(form, size):
    start = sparse.csr_array(form(X[:8])).toarray()
    ours = KMeans(8, init=start)
    theirs = MiniBatchKMeans(8, init=start, n_init=1, reassignment_ratio=0)
    weights = np.random.default_rng(0).uniform(0, 2, size)
    for first in range(0, 4 * size, size):
        for model in (ours, theirs):
            model.partial_fit(form(X[first : first + size]), sample_weight=weights)
        np.testing.assert_allclose(ours.cluster_centers_, theirs.cluster_centers_)
        assert np.array_equal(ours.labels_, theirs.labels_)
        assert ours.inertia_ == pytest.approx(theirs.inertia_)
    assert ours.n_steps_ == 4
    assert ours.sizes_.sum() == pytest.approx(4 * weights.sum())


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "correlation", "chebyshev"])
def test_the_labels_and_cost_are_those_of_the_latest_batch(metric):
    model = streamed(KMeans(8, metric=metric, random_state=0), BATCHES)
    assert np.array_equal(model.labels_, model.predict(BATCHES[-1]))
    assert model.inertia_ == pytest.approx(-model.score(BATCHES[-1]))
    assert model.sizes_.sum() == len(X)


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "correlation", "chebyshev"])
def test_every_row_counts_once_in_the_means(metric):
    model = streamed(KMeans(8, metric=metric, init=X[:8], effort=1), BATCHES)
    mean = np.average(model.cluster_centers_, axis=0, weights=model.sizes_)
    np.testing.assert_allclose(mean, naive.prepared(X, metric).mean(axis=0))


@pytest.mark.parametrize("rule", [("euclidean", None), ("cosine", None), ("cosine", "mean")])
@pytest.mark.parametrize("scale", [1.0, 1e145])
def test_sparse_batches_take_the_steps_of_dense_ones(rule, scale):
    data, weights = X[:, :4] * scale, np.arange(500) % 3
    options = {"metric": rule[0], "center": rule[1], "init": data[:8], "effort": 1}
    ours, dense = KMeans(8, random_state=0, **options), KMeans(8, random_state=0, **options)
    for number, batch in enumerate(np.array_split(data, 12)):
        ours.partial_fit(batch if number == 9 else sparse.csr_array(batch), sample_weight=weights)
        dense.partial_fit(batch, sample_weight=weights)
        ours = pickle.loads(pickle.dumps(ours)) if number == 10 else ours
        assert np.array_equal(ours.labels_, dense.labels_)
        np.testing.assert_allclose(ours.costs_, dense.costs_)
    np.testing.assert_allclose(ours.cluster_centers_, dense.cluster_centers_)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_sparse_rows_that_nearly_tie_are_labeled_as_predict_does(dtype):
    rng = np.random.default_rng(0)
    for _ in range(20):
        rows = (rng.random((6, 1)) + np.repeat([[1], [5]], 3, axis=0)).astype(dtype)
        model = KMeans(2, init=rows[[0, -1]]).partial_fit(sparse.csr_array(rows[1::3]))
        middle = deepcopy(model).partial_fit(sparse.csr_array(rows)).cluster_centers_.mean()
        probes = middle + np.spacing(middle) * np.arange(-4, 5, dtype=dtype)[:, None]
        batch = sparse.csr_array(np.concatenate([rows, probes]))
        model.partial_fit(batch, sample_weight=np.arange(15) < 6)
        assert np.array_equal(model.labels_, model.predict(batch))


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "chebyshev"])
@pytest.mark.parametrize(("columns", "k"), [(5, 8), (200, 150)])
def test_a_batch_inherits_nothing_from_the_last_but_its_plan(metric, columns, k):
    data = naive.blobs(12_000, columns, 40).astype(np.float32)
    model, restarted = (KMeans(k, metric=metric, init=data[:k]) for _ in range(2))
    for number, batch in enumerate(np.split(data, [2000, 4000, 6000, 8000, 10_000, 10_100])):
        weights = np.arange(len(batch)) % 3 if number % 2 else None
        model.partial_fit(batch, sample_weight=weights)
        restarted = deepcopy(restarted.partial_fit(batch, sample_weight=weights))
        if number == 4:
            with pytest.raises(InputError, match="row 0, column 0 is NaN"):
                model.partial_fit(batch * np.nan)
        assert np.array_equal(model.labels_, model.predict(batch))
        np.testing.assert_allclose(model.cluster_centers_, restarted.cluster_centers_, atol=1e-6)


def test_batches_far_from_each_other_keep_their_own_digits():
    small, large = X[:500] * 1e-9, X[:500] + 1e9
    model = streamed(KMeans(2, init=[small[0], large[0]]), [large, small, large, large, small])
    np.testing.assert_allclose(model.cluster_centers_, [small.mean(axis=0), large.mean(axis=0)])


def test_regrouping_makes_wards_merges():
    points = naive.blobs(60, 3, 60)
    rows = open_rows(points, metric_named("euclidean"))
    merged, numbers = _merged_down(Clusters(points[None], np.ones(60, int)), 25, rows)
    expected = fcluster(ward(points), 25, "maxclust")
    assert len(set(zip(numbers, expected, strict=True))) == 25
    np.testing.assert_allclose(merged.means, [points[numbers == n].mean(axis=0) for n in range(25)])
    assert np.array_equal(merged.weights, np.bincount(numbers))


def test_the_search_lowers_the_cost():
    data = naive.blobs(30_000, 5, 200)
    plain, searched = (
        streamed(KMeans(30, init=data[:30], effort=effort), np.array_split(data, 30))
        for effort in (0, 1)
    )
    assert cost(searched, data) < 0.99 * cost(plain, data)


def test_the_latest_batch_may_be_overwritten_and_is_in_no_pickle():
    model, batch = streamed(KMeans(8, random_state=0), BATCHES[:2]), X.copy()
    model.partial_fit(batch)
    batch.fill(0)
    saved = pickle.dumps(model)
    assert len(saved) < X.nbytes / 5
    assert np.array_equal(pickle.loads(saved).labels_, model.predict(X))


def test_it_goes_on_from_fit_and_from_a_pickle():
    model = KMeans(1).fit(X[:1000]).partial_fit(X[1000:1001])
    model = pickle.loads(pickle.dumps(model)).partial_fit(X[1001:])
    np.testing.assert_allclose(model.cluster_centers_[0], X.mean(axis=0))
    model.fit(X[:10]).partial_fit(X[10:20])
    np.testing.assert_allclose(model.cluster_centers_[0], X[:20].mean(axis=0))


def test_float32_centers_keep_moving_after_much_weight():
    model = KMeans(1).partial_fit(np.ones((2, 2), np.float32), sample_weight=[1e8, 1e8])
    streamed(model, np.full((100, 1, 2), 3, np.float32))
    assert model.cluster_centers_.dtype == np.float32
    assert model.cluster_centers_[0, 0] == np.float32(1 + 200 / 2e8)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_groups_that_arrive_one_by_one_get_a_center_each(form):
    whole = KMeans(8, random_state=0).fit(X)
    batches = np.array_split(X[np.argsort(whole.labels_, kind="stable")], 30)
    model = streamed(KMeans(8, random_state=0), map(form, batches))
    assert cost(model) < 1.05 * whole.inertia_


def test_a_first_batch_of_few_distinct_rows_is_made_up_for():
    with pytest.warns(ClusteringWarning):
        model = KMeans(8, random_state=0).partial_fit(np.repeat(X[:2], 10, axis=0))
    assert len(streamed(model, BATCHES).cluster_centers_) == 8
    assert cost(model) < 1.05 * KMeans(8, random_state=0).fit(X).inertia_


def test_a_refused_batch_changes_nothing():
    model = streamed(KMeans(8, random_state=0), BATCHES[:2])
    for bad in (np.full((3, 5), np.nan), X[:, :4], np.full((3, 5), 1e200)):
        with pytest.raises(ValueError, match=r"NaN|features|overflow"):
            model.partial_fit(bad)
    clean = streamed(KMeans(8, random_state=0), BATCHES[:3])
    assert np.array_equal(model.partial_fit(BATCHES[2]).cluster_centers_, clean.cluster_centers_)


def test_medians_and_a_short_first_batch_are_refused():
    with pytest.raises(InputError, match="medians need all the rows"):
        KMeans(2, metric="manhattan").partial_fit(X)
    with pytest.raises(InputError, match="n_samples=3 should be >= n_clusters=8"):
        KMeans(8).partial_fit(X[:3])
