import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from naive import blobs
from promises import assert_same_fit, assert_sound
from scipy import sparse

from kentroid import KMeans
from kentroid.engine.errors import ClusteringWarning, InputError
from kentroid.engine.metrics import metric_named
from kentroid.engine.opening import open_rows


def thinned(rows, columns, seed=0):
    """Mostly zeros, but with one full column, so that no row is empty and no distances tie."""
    X = blobs(rows, columns, 6, seed)
    X[:, 1:] *= np.random.default_rng(seed).random((rows, columns - 1)) < 0.3
    return X


X = thinned(600, 20)


@given(
    rows=st.integers(45, 400),
    columns=st.integers(8, 60),
    k=st.integers(1, 40),
    rule=st.sampled_from([("euclidean", None), ("cosine", None), ("cosine", "mean")]),
    dtype=st.sampled_from([np.float32, np.float64]),
    weighted=st.booleans(),
)
def test_a_start_gives_the_dense_result(rows, columns, k, rule, dtype, weighted):
    dense = thinned(rows, columns, seed=rows).astype(dtype)
    dense[:, 1] = blobs(rows, 1, 2)[:, 0]  # nor are two rows parallel
    weights = np.arange(rows) % 4 * 0.3 if weighted else None
    k = min(k, rows // 4)
    options = {"metric": rule[0], "center": rule[1], "init": dense[:k], "max_iter": 8}
    fits = [
        KMeans(k, **options).fit(data, sample_weight=weights)
        for data in (sparse.csr_array(dense), dense)
    ]
    assert_same_fit(*fits)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("rows", [40, 6000])
@pytest.mark.parametrize("options", [{}, {"init": "random"}, {"max_samples": 0.5}])
def test_a_default_fit_keeps_the_promises(metric, rows, options):
    dense, weights = thinned(rows, 20), np.arange(rows) % 3
    data = sparse.csr_matrix(dense)
    model = KMeans(7, metric=metric, random_state=0, **options).fit(data, sample_weight=weights)
    assert_sound(model, data, dense, weights)
    assert model.cluster_centers_.flags.c_contiguous


@pytest.mark.parametrize("form", ["csr", "csc", "coo", "lil", "dok", "bsr"])
@pytest.mark.parametrize("dtype", [np.int8, np.int64, bool])
def test_any_format_and_type(form, dtype):
    dense = np.abs(X[:150] * 10).astype(dtype)
    start = dense[:4] + np.random.default_rng(0).random((4, 20)) / 10
    data = sparse.coo_array(dense).asformat(form)
    assert_same_fit(KMeans(4, init=start).fit(data), KMeans(4, init=start).fit(dense))


def test_unsorted_and_duplicate_cells_are_summed_in_a_copy():
    rng = np.random.default_rng(0)
    arrays = rng.normal(size=3000), rng.integers(12, size=3000), np.arange(0, 3001, 10)
    for array in arrays:
        array.setflags(write=False)
    data = sparse.csr_array(arrays, shape=(300, 12))
    dense = data.toarray()
    assert_same_fit(*(KMeans(5, init=dense[:5]).fit(each) for each in (data, dense)))
    assert data.nnz == 3000


def test_a_million_columns_cost_only_those_in_use():
    rng = np.random.default_rng(0)
    used = np.sort(rng.choice(1_000_000, 300, replace=False))
    columns = np.sort(rng.random((2000, 300)).argsort()[:, :10])
    arrays = rng.random(20_000), used[columns].ravel(), np.arange(0, 20_001, 10)
    data = sparse.csr_array(arrays, shape=(2000, 1_000_000))
    assert data.indices.dtype == np.int64
    dense = data[:, used].toarray()
    start = data[:5].toarray()
    model, reference = KMeans(5, init=start, tol=0).fit(data), KMeans(5, init=dense[:5], tol=0)
    assert np.array_equal(model.predict(data), model.labels_)
    assert np.count_nonzero(model.cluster_centers_) <= 5 * 300
    model.cluster_centers_ = model.cluster_centers_[:, used]
    assert_same_fit(model, reference.fit(dense))

    tracemalloc.start()
    KMeans(5, random_state=0).fit(data)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 * start.nbytes


def test_a_start_outside_the_used_columns_counts():
    data = sparse.csr_array(([1.0, 2, 8, 9], [0] * 4, np.arange(5)), shape=(4, 50))
    start = np.zeros((2, 50))
    start[:, 0], start[1, 40] = (1, 9), 7.5
    model = KMeans(2, init=start, max_iter=1).fit(data)
    assert_same_fit(model, KMeans(2, init=start, max_iter=1).fit(data.toarray()))
    assert model.history_[0].cost == 0 + 1 + 49 + 7.5**2


@pytest.mark.parametrize("form", [sparse.csr_array, np.asarray], ids=["sparse", "dense"])
@pytest.mark.parametrize("seed", range(8))
def test_word_counts_find_the_topics_and_no_singleton(form, seed):
    rng, topics = np.random.default_rng(seed), np.arange(1000) // 250
    counts = np.zeros((1020, 400))
    for row, topic in enumerate(topics):
        np.add.at(counts[row], 50 * topic + rng.integers(50, size=12), 1)
    counts[1000 + np.arange(200) // 10, 200 + np.arange(200)] = 1
    model = KMeans(4, metric="cosine", random_state=seed).fit(form(counts))
    assert len(set(zip(topics, model.labels_[:1000], strict=True))) == 4
    assert model.sizes_.min() >= 250


def test_a_large_offset_costs_no_accuracy():
    dense = X.copy()
    dense[:, 0] += 1e9
    options = {"init": dense[:6], "tol": 0}
    model, reference = (KMeans(6, **options).fit(each) for each in (sparse.csr_array(dense), dense))
    assert np.array_equal(model.labels_, reference.labels_)
    assert model.inertia_ == pytest.approx(reference.inertia_, rel=1e-7)


def test_a_huge_row_passing_through_leaves_no_trace():
    dense = np.array([[0.1], [0.2], [0.3], [0.4], [1e17], [3e17], [9e17]])
    start = np.array([[1e17], [4e17]])
    fits = (KMeans(2, init=start).fit(each) for each in (sparse.csr_array(dense), dense))
    assert_same_fit(*fits)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_fewer_distinct_rows_than_clusters(metric):
    dense = X[np.arange(90) % 3]
    if metric == "cosine":
        dense = dense * np.linspace(1, 7, 90)[:, None]
    for init in ("k-means++", "random"):
        with pytest.warns(ClusteringWarning, match=r"distinct clusters \(3\)"):
            model = KMeans(5, metric=metric, init=init, random_state=0).fit(sparse.csr_array(dense))
        assert model.inertia_ == 0


def test_a_matrix_of_zeros():
    with pytest.warns(ClusteringWarning):
        model = KMeans(2).fit(sparse.csr_array((5, 3)))
    assert model.cluster_centers_.tolist() == [[0, 0, 0]]


def test_ties_go_to_the_lowest_number_and_threads_change_no_byte():
    data = sparse.csr_array(np.random.default_rng(0).random((30_000, 40)) < 0.05)
    fits = [KMeans(70, effort=0, max_iter=3, random_state=0, n_threads=n).fit(data) for n in (1, 3)]
    assert fits[0].cluster_centers_.tobytes() == fits[1].cluster_centers_.tobytes()
    assert fits[0].history_ == fits[1].history_
    fits[0].cluster_centers_ = np.eye(40)[:20]
    assert np.array_equal(fits[0].predict(data), data[:, :20].toarray().argmax(axis=1))


def test_costs_between_centers_that_are_mostly_zeros():
    centers = sparse.random_array((12, 100_000), density=0.01, rng=0).toarray()
    expected = [np.square(centers - center).sum(axis=1) for center in centers]
    rows = open_rows(sparse.csr_array(centers), metric_named("euclidean"))
    np.testing.assert_allclose(rows.between(centers[:5], centers), expected[:5])


def test_a_center_with_no_direction_costs_what_it_does_among_dense_rows():
    centers, cosine = X[:4] * np.arange(4)[:, None], metric_named("cosine")
    ours, dense = (open_rows(each, cosine) for each in (sparse.csr_array(X), X))
    costs = (rows.between(centers, centers) for rows in (ours, dense))
    np.testing.assert_allclose(*costs, atol=1e-12)


@pytest.mark.parametrize(
    ("value", "metric", "message"),
    [
        (np.nan, "euclidean", "row 17, column 2 is NaN"),
        (np.inf, "cosine", "row 17, column 2 is infinity"),
        (1e200, "euclidean", "squares overflow"),
        (0, "cosine", "row 17 is all zeros"),
        (1, "manhattan", "euclidean and cosine"),
        (1, "correlation", "euclidean and cosine"),
    ],
)
def test_bad_input(value, metric, message):
    dense = X.copy()
    dense[17], dense[17, 2] = 0, value
    with pytest.raises(InputError, match=message):
        KMeans(3, metric=metric).fit(sparse.csr_array(dense))


@pytest.mark.parametrize("dtype", [np.int32, np.int64])
@pytest.mark.parametrize(
    ("array", "place", "value"),
    [
        ("indices", -1, 20),
        ("indices", 0, -1),
        ("indices", 5, 2**32),
        ("indptr", 0, 1),
        ("indptr", 7, 0),
        ("indptr", 7, 10**6),
        ("indptr", -1, 10**6),
        ("indptr", -1, -1),
    ],
)
def test_an_index_out_of_range_is_refused(dtype, array, place, value):
    data = sparse.csr_array(X)
    data.indices, data.indptr = data.indices.astype(dtype), data.indptr.astype(dtype)
    getattr(data, array)[place] = min(value, np.iinfo(dtype).max)
    with pytest.raises(InputError, match="malformed"):
        KMeans(3).fit(data)


def test_unsorted_cells_are_read_where_they_are():
    order = np.random.default_rng(0).permutation(20)
    data = sparse.csr_array(X)[:, order]
    assert not data.has_sorted_indices
    assert np.shares_memory(open_rows(data, metric_named("cosine")).matrix.values, data.data)
    assert_same_fit(*(KMeans(5, init=X[:5]).fit(each) for each in (data, X[:, order])))


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_few_rows_get_the_answers_that_they_do_among_all(metric, dtype):
    data = sparse.random_array((300, 2003), density=0.01, rng=0, dtype=dtype, format="csr")
    model = KMeans(27, metric=metric, effort=0, random_state=0).fit(data)
    assert np.array_equal(model.predict(data[:9]), model.labels_[:9])
    assert np.array_equal(model.transform(data[:9]), model.transform(data)[:9])


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("words", [10, 600], ids=["common words", "rare words"])
def test_the_search_finds_topics_among_words_used_once(metric, words):
    rng, topics = np.random.default_rng(0), np.arange(4000) % 8
    own = words * topics[:, None] + rng.integers(words, size=(4000, 40))
    once = 8 * words + np.arange(12_000).reshape(4000, 3)
    columns = np.hstack([own, once])
    data = sparse.csr_array((np.ones(columns.size), columns.ravel(), np.arange(4001) * 43))
    means = np.array([data[topics == topic].mean(axis=0) for topic in range(8)])
    start = np.array([data[:2000:8].mean(axis=0), means[0], *means[1:6], means[6:].mean(axis=0)])
    stuck, searched = (
        KMeans(8, metric=metric, init=start, effort=effort, random_state=0).fit(data)
        for effort in (0, 1)
    )
    assert len(set(stuck.labels_[topics >= 6])) == 1
    assert len(set(zip(topics, searched.labels_, strict=True))) == 8
