"""Small inputs of the kinds that have broken other k-means tools, with the right answers."""

import tracemalloc

import naive
import numpy as np
import pytest

from kentroid import KMeans
from kentroid.engine.errors import ClusteringWarning


@pytest.fixture(params=["alone", "beside zeros"])
def column(request):
    """Makes a matrix of a list. One column has a solver of its own, so try two as well."""

    def matrix(values, dtype=float):
        X = np.array(values, dtype)[:, None]
        return X if request.param == "alone" else np.hstack([X, np.zeros_like(X)])

    return matrix


def places(model):
    return sorted(model.cluster_centers_[:, 0].tolist())


@pytest.mark.parametrize("copies", [1, 1000])
def test_float32_centers_one_apart_far_from_zero(column, copies):
    centers = column([65536, 65537], np.float32)
    model = KMeans(2, init=centers).fit(centers)
    steps = np.arange(65).repeat(copies)
    np.testing.assert_array_equal(model.predict(column(65536 + steps / 64, np.float32)), steps > 32)


def test_float32_cost_of_tight_distant_groups(column):
    model = KMeans(2).fit(column([-1024.125, -1023.875, 1023.875, 1024.125], np.float32))
    assert (places(model), model.inertia_) == ([-1024, 1024], 0.0625)


@pytest.mark.parametrize("dtype", [np.float16, np.uint8])
def test_narrow_types_do_not_overflow(column, dtype):
    model = KMeans(2).fit(column([100, 200] * 2000, dtype))
    assert (places(model), model.inertia_) == ([100, 200], 0)


@pytest.mark.parametrize("copies", [1, 5000])
@pytest.mark.parametrize("init", ["k-means++", "random"])
def test_values_at_the_ends_of_the_range(column, copies, init):
    values = np.tile([0, 1, 10, 11], copies)
    labels = KMeans(2, init=init).fit_predict(column(values * 3e37, np.float32))
    assert labels[:4].tolist() == [0, 0, 1, 1]
    with pytest.raises(ValueError, match="overflow"):
        KMeans(2, init=init).fit(column(values * 1e200))
    with pytest.raises(ValueError, match="vanish"):
        KMeans(2, init=init).fit(column(values * 1e-200))


@pytest.mark.parametrize("max_iter", [1, 2, 5])
def test_a_run_cut_short_reports_what_it_returns(max_iter):
    X = naive.blobs(4000, 3, 30)
    model = KMeans(10, init=X[:10], max_iter=max_iter).fit(X)
    centers, labels = naive.lloyd(X, X[:10], max_iter)
    np.testing.assert_allclose(model.cluster_centers_, centers)
    np.testing.assert_array_equal(model.labels_, labels)
    np.testing.assert_allclose(model.inertia_, naive.costs(X, centers).min(axis=1).sum())
    assert (model.n_iter_, model.converged_) == (max_iter, False)


def test_an_empty_cluster_is_refilled(column):
    model = KMeans(3, init=column([0, 10, 1000])).fit(column([0, 1, 10, 11, 20, 21]))
    assert (places(model), model.inertia_) == ([0.5, 10.5, 20.5], 1.5)


@pytest.mark.parametrize(("values", "k", "found"), [([1, 2, 3] * 50, 5, 3), ([0] * 9, 2, 1)])
def test_too_few_distinct_rows(column, values, k, found):
    with pytest.warns(ClusteringWarning, match=rf"\({found}\).*\({k}\)"):
        model = KMeans(k).fit(column(values))
    assert places(model) == sorted(set(values))
    assert model.n_iter_ == 1


def test_every_k_up_to_the_distinct_rows(column):
    X = column(np.random.default_rng(0).random(20)).repeat(3, axis=0)
    for k in range(1, 21):
        model = KMeans(k, random_state=k).fit(X)
        assert len(set(model.labels_)) == k
    assert model.inertia_ == pytest.approx(0, abs=1e-28)


def test_more_columns_than_rows():
    X = np.random.default_rng(0).normal(size=(4, 2000)) + np.c_[[0, 9, 0, 9]]
    labels = KMeans(2).fit_predict(X)
    assert labels[0] == labels[2] != labels[1] == labels[3]


@pytest.mark.parametrize(("value", "name"), [(np.nan, "NaN"), (np.inf, "inf"), (-np.inf, "inf")])
@pytest.mark.parametrize("n_rows", [30, 60_000])
@pytest.mark.parametrize("metric", naive.METRICS)
@pytest.mark.filterwarnings("error")
def test_a_bad_cell_is_named(value, name, n_rows, metric):
    X = naive.data_for(metric, n_rows, 9, 3)
    model = KMeans(3, metric=metric, init=X[:3], max_iter=1).fit(X)
    X[17, 2] = value
    fits = [KMeans(3, metric=metric, **options).fit for options in ({}, {"max_samples": 20})]
    for call in *fits, model.predict, model.transform, model.score, model.fit:
        with pytest.raises(ValueError, match=f"row 17, column 2 .*{name}"):
            call(X)


@pytest.mark.parametrize("seed", range(5))
def test_a_row_of_no_weight_takes_no_cluster(column, seed):
    model = KMeans(2, random_state=seed).fit(column([0, 1, 10, 11, 1e6]), None, [1, 1, 1, 1, 0])
    assert (places(model), model.inertia_) == ([0.5, 10.5], 1)


def test_weights_count_as_copies(column):
    model = KMeans(2, random_state=0).fit(column([0, 2, 10, 14]), sample_weight=[3, 1, 1, 3])
    assert (places(model), model.inertia_) == ([0.5, 13], 15)


def test_many_clusters_need_no_table_of_rows_by_clusters():
    X = np.random.default_rng(0).random((200_000, 2))
    KMeans(50, max_iter=2).fit(X)  # compiles
    tracemalloc.start()
    model = KMeans(5000, max_iter=5, random_state=0).fit(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.75 * X.nbytes + 32 * len(X) + 32 * model.cluster_centers_.size + 64e6
    assert len(set(model.labels_)) == 5000


def test_the_search_gets_past_where_lloyd_stops(column):
    X, start = column([0, 10, 16]), column([5, 16])
    assert KMeans(2, init=start).fit(X).inertia_ == 50
    searched = KMeans(2, init=start, effort=1).fit(X)
    assert (places(searched), searched.inertia_) == ([0, 13], 18)


def test_the_manhattan_center_is_the_median(column):
    model = KMeans(1, metric="manhattan").fit(column([0, 1, 2, 3, 100]))
    assert (places(model), model.inertia_) == ([2], 102)


def test_the_cosine_center_ignores_length():
    X = [[1, 0], [0, 100]]
    assert KMeans(1, metric="cosine").fit(X).cluster_centers_.tolist() == [[0.5, 0.5]]
    assert KMeans(1, metric="cosine", center="mean").fit(X).cluster_centers_.tolist() == [[0.5, 50]]


@pytest.mark.parametrize("seed", range(10))
def test_doubling_values(column, seed):
    model = KMeans(3, random_state=seed).fit(column([1, 2, 4, 8, 16, 32, 64]))
    assert places(model) == pytest.approx([6.2, 32, 64])
    assert model.inertia_ == pytest.approx(148.8)


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "chebyshev"])
@pytest.mark.parametrize("seed", range(4))
def test_a_grid_of_blobs_gets_one_center_each(seed, metric):
    grid = np.indices((10, 10)).reshape(2, -1).T
    X = grid.repeat(30, axis=0) + np.random.default_rng(0).normal(scale=0.1, size=(3000, 2))
    centers = KMeans(100, metric=metric, random_state=seed).fit(X).cluster_centers_
    assert len(set(naive.nearest(centers, grid))) == 100


@pytest.mark.parametrize(
    ("options", "X", "weights", "message"),
    [
        ({"n_clusters": 0}, None, None, "clusters.* 1"),
        ({"n_clusters": 7}, None, None, "6.*7"),
        ({"metric": "cosinus"}, None, None, "metric.*cosine"),
        ({"init": "best"}, None, None, "init.*random"),
        ({"init": [[0, 0]]}, None, None, "shape"),
        ({"effort": -1}, None, None, "effort"),
        ({"max_samples": 1}, None, None, "max_samples"),
        ({}, None, [1, 1, 1, -2, 1, 1], "row 3.*-2"),
        ({}, None, [1, 1], "shape"),
        ({}, [1, 2, 3], None, "2D"),
        ({"metric": "cosine"}, [[1, 2], [0, 0], [2, 1]], None, "row 1 is all zeros"),
        ({"metric": "correlation"}, [[1, 2, 3], [3, 2, 2], [0.1] * 3], None, "row 2 is constant"),
        ({"metric": "hamming"}, [[1, 0], [0, 2], [1, 1]], None, "row 1, column 1 is 2"),
    ],
)
def test_a_mistake_is_named(options, X, weights, message):
    X = np.arange(12.0).reshape(6, 2) if X is None else X
    with pytest.raises(ValueError, match=message):
        KMeans(**{"n_clusters": 2, **options}).fit(X, sample_weight=weights)
