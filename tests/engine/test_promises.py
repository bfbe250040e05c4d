"""What `KMeans` promises for every input."""

import naive
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kentroid import KMeans, kmeans_plusplus
from kentroid.engine.errors import ClusteringWarning

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def assert_exact_and_consistent(model, X, metric="euclidean", weights=None):
    costs = naive.costs(X, model.cluster_centers_, metric)
    least, k = costs.min(axis=1), len(model.cluster_centers_)
    if metric in ("cosine", "correlation"):  # the naive way rounds its unit rows differently
        np.testing.assert_allclose(costs[np.arange(len(X)), model.labels_], least, atol=1e-12)
    else:
        np.testing.assert_array_equal(model.labels_, costs.argmin(axis=1))
    np.testing.assert_array_equal(model.labels_, model.predict(X))
    weights = np.ones(len(X)) if weights is None else weights
    by_cluster = np.bincount(model.labels_, least * weights, k)
    np.testing.assert_allclose(model.costs_, by_cluster, rtol=1e-9, atol=1e-11)
    np.testing.assert_allclose(model.inertia_, by_cluster.sum(), rtol=1e-9, atol=1e-11)
    np.testing.assert_allclose(model.sizes_, np.bincount(model.labels_, weights, k))
    assert (model.sizes_ > 0).all()
    assert len(np.unique(model.cluster_centers_, axis=0)) == k


@pytest.mark.filterwarnings("ignore::kentroid.engine.errors.ClusteringWarning")
@pytest.mark.parametrize("metric", naive.METRICS)
@given(
    n_rows=st.integers(1, 60) | st.sampled_from([300, 1500]),
    columns=st.integers(1, 12),
    k=st.integers(1, 12),
    levels=st.sampled_from([2, 4, 1000]),
    weighted=st.booleans(),
    options=st.fixed_dictionaries(
        {
            "init": st.sampled_from(["k-means++", "random"]),
            "center": st.sampled_from([None, None, "mean"]),
            "max_iter": st.sampled_from([1, 2, 300]),
            "effort": st.sampled_from([0, 0.3]),
            "n_init": st.integers(1, 2),
            "random_state": st.integers(0, 99),
        }
    ),
)
def test_any_fit(metric, n_rows, columns, k, levels, weighted, options):
    rng = np.random.default_rng(options["random_state"])
    X = rng.integers(2 if metric == "hamming" else levels, size=(n_rows, columns)).astype(float)
    if metric in ("cosine", "correlation"):
        X = np.column_stack([X, np.full(n_rows, -1.0)])
    weights = np.append(1.0, rng.integers(3, size=n_rows - 1)) if weighted else None
    k = min(k, n_rows)
    model = KMeans(k, metric=metric, **options).fit(X, sample_weight=weights)

    assert_exact_and_consistent(model, X, metric, weights)
    assert (np.diff(model.sizes_) <= 0).all()
    counted = naive.prepared(X if weights is None else X[weights > 0], metric)
    assert len(model.sizes_) == min(k, len(np.unique(counted.round(10) + 0.0, axis=0)))
    plain = KMeans(k, metric=metric, **{**options, "effort": 0}).fit(X, sample_weight=weights)
    assert model.inertia_ <= plain.inertia_ * (1 + 1e-12) + 1e-20


@pytest.mark.parametrize("metric", ["cosine", "correlation"])
@pytest.mark.parametrize("seed", [2, 4, 10])
def test_more_clusters_than_directions(metric, seed):
    # Multiples of a row differ by rounding once scaled, which must not keep a refill going.
    rng = np.random.default_rng(seed)
    X = np.repeat(rng.normal(size=(12, 60)), 3, axis=0) * rng.integers(1, 9, (36, 1))
    with pytest.warns(ClusteringWarning, match="distinct"):
        model = KMeans(15, metric=metric, random_state=0).fit(X)
    assert model.sizes_.tolist() == [3] * 12
    assert_exact_and_consistent(model, X, metric)


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine", "correlation", "hamming"])
def test_cost_never_rises_under_a_matched_rule(metric):
    X = naive.data_for(metric, 3000, 10, 30)
    model = KMeans(9, metric=metric, init=X[:9], tol=0).fit(X)
    costs = [record.cost for record in model.history_] + [model.inertia_]
    assert len(costs) > 3
    assert (np.diff(costs) <= 1e-9 * costs[0]).all()
    assert model.converged_
    assert model.history_[0].moved == len(X)


@pytest.mark.parametrize("metric", ["chebyshev", "manhattan", "cosine", "hamming"])
@pytest.mark.parametrize("seed", range(4))
def test_an_unmatched_mean_ends_at_the_cheapest_state(metric, seed):
    X = naive.data_for(metric, 200, 12, 9, seed)
    model = KMeans(5, metric=metric, center="mean", init=X[:5], tol=0, max_iter=10**6).fit(X)
    assert model.n_iter_ < 1000
    assert model.inertia_ <= min(record.cost for record in model.history_) * (1 + 1e-9)


@pytest.mark.parametrize(
    ("metric", "shape"),
    [("euclidean", (20_000, 8)), ("manhattan", (20_000, 8)), ("cosine", (30_000, 70))],
)
def test_any_thread_count_gives_the_same_bytes(metric, shape):
    X = np.random.default_rng(0).integers(1, 5, size=shape) / 3
    fits = [
        KMeans(12, metric=metric, n_threads=n, random_state=1, effort=0.1, max_iter=20).fit(X)
        for n in (1, 2, 3, 8)
    ]
    for other in fits[1:]:
        assert other.cluster_centers_.tobytes() == fits[0].cluster_centers_.tobytes()
        assert other.labels_.tobytes() == fits[0].labels_.tobytes()
        assert (other.inertia_, other.history_) == (fits[0].inertia_, fits[0].history_)
    assert_exact_and_consistent(fits[0], X, metric)


def test_cluster_zero_is_nearest_to_the_most_rows_ties_included():
    X = np.random.default_rng(0).integers(4, size=(5000, 4)).astype(float)
    model = KMeans(9, metric="manhattan", random_state=0).fit(X)
    costs = naive.costs(X, model.cluster_centers_, "manhattan")
    nearest = costs == costs.min(axis=1, keepdims=True)
    assert (nearest.sum(axis=1) > 1).mean() > 0.02
    for cluster in range(9):
        assert nearest[:, cluster].sum() == nearest.sum(axis=0).max()
        nearest = nearest[~nearest[:, cluster]]


@pytest.mark.parametrize("seed", range(5))
def test_equal_sizes_go_by_coordinates(seed):
    X = np.array([[5, 9], [5, 1], [0, 20]]).repeat(4, axis=0)
    centers = KMeans(3, random_state=seed).fit(X).cluster_centers_
    assert centers.tolist() == [[0, 20], [5, 1], [5, 9]]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("power", [-100, -20, 20, 100])
@pytest.mark.parametrize("start", ["given", "own"])
def test_a_power_of_two_changes_no_label(dtype, power, start):
    X = naive.blobs(6000, 5, 20).astype(dtype)

    def fitted(X):
        init = X[:12] if start == "given" else "k-means++"
        return KMeans(12, init=init, random_state=0).fit(X)

    plain, scaled = fitted(X), fitted(X * dtype(2.0**power))
    np.testing.assert_array_equal(scaled.labels_, plain.labels_)
    assert scaled.n_iter_ == plain.n_iter_


def test_a_large_offset_costs_no_accuracy():
    X = np.round(naive.blobs(50_000, 3, 4) * 2**10) / 2**10
    near, far = (KMeans(4, init=Y[:4], tol=0).fit(Y) for Y in (X, X + 2.0**40))
    np.testing.assert_allclose(far.cluster_centers_ - 2.0**40, near.cluster_centers_, atol=2.0**-12)
    np.testing.assert_allclose(far.inertia_, near.inertia_, rtol=1e-7)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_huge_value_passing_through_a_cluster_leaves_no_trace(dtype):
    X = np.append(naive.blobs(3000, 2, 3), [[3e18, 0], [1e18, 0]], axis=0).astype(dtype)
    start = np.append(X[:3], [[5e18, 0]], axis=0).astype(float)
    model = KMeans(4, init=start, tol=0, max_iter=6).fit(X)
    centers, labels = naive.lloyd(X, start, 6)
    np.testing.assert_allclose(model.cluster_centers_, centers, rtol=1e-6)
    np.testing.assert_array_equal(model.labels_, labels)


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine", "chebyshev"])
@pytest.mark.parametrize("n_rows", [40, 4000])
def test_a_weight_is_that_many_copies(metric, n_rows):
    X = naive.blobs(n_rows, 4, 9)
    copies = np.random.default_rng(0).integers(4, size=n_rows)
    start = np.append(X[:5], [[99, 99, 99, -99]], axis=0)  # the last needs a refill
    weighted = KMeans(6, metric=metric, init=start).fit(X, sample_weight=copies)
    repeated = KMeans(6, metric=metric, init=start).fit(X.repeat(copies, axis=0))
    np.testing.assert_array_equal(weighted.labels_.repeat(copies), repeated.labels_)
    np.testing.assert_allclose(weighted.cluster_centers_, repeated.cluster_centers_, atol=1e-12)
    np.testing.assert_allclose(weighted.inertia_, repeated.inertia_)


@pytest.mark.parametrize("n_rows", [50, 20_000])
def test_seeds_are_drawn_by_weight(n_rows):
    X = naive.blobs(n_rows, 2, 5)
    weights = np.zeros(n_rows)
    weights[:10] = [1000, *[1] * 9]
    seeds = [kmeans_plusplus(X, 4, sample_weight=weights, random_state=s)[1] for s in range(20)]
    assert np.max(seeds) < 10
    assert sum(chosen[0] == 0 for chosen in seeds) >= 18


def test_seeding_large_data_finds_small_remote_groups():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200_000, 3))
    X[:30] += 3000 * np.eye(3).repeat(10, axis=0)
    for seed in range(5):
        chosen = kmeans_plusplus(X, 4, random_state=seed)[1]
        assert sorted(np.minimum(chosen // 10, 3)) == [0, 1, 2, 3]


def test_every_layout_gives_the_same_labels_and_is_not_written(tmp_path):
    X = np.round(naive.blobs(5000, 6, 8) * 4 + 100)
    model = KMeans(8, init=X[:8]).fit(X)
    np.save(tmp_path / "X.npy", X)
    read_only = X.copy()
    read_only.setflags(write=False)
    unaligned = np.ndarray(X.shape, float, bytearray(X.nbytes + 1), 1)
    unaligned[:] = X
    layouts = [np.asfortranarray(X), X.repeat(2, axis=1)[:, ::2], read_only, unaligned, X.tolist()]
    layouts += [np.load(tmp_path / "X.npy", mmap_mode="r")]
    layouts += [X.astype(kind) for kind in ("f2", "f4", ">f8", "u1", "i8", np.longdouble)]
    for Y in layouts:
        np.testing.assert_array_equal(KMeans(8, init=X[:8]).fit(Y).labels_, model.labels_)
        np.testing.assert_array_equal(model.predict(Y), model.labels_)
        np.testing.assert_array_equal(Y, X)


@pytest.mark.parametrize("weighted", [False, True])
def test_merging_repeated_rows_changes_nothing(weighted, monkeypatch):
    rng = np.random.default_rng(0)
    X = np.round(naive.blobs(60_000, 3, 5))
    weights = rng.integers(3, size=len(X)).astype(float) if weighted else None
    start = X[:7] + rng.random((7, 3))
    merged = KMeans(7, init=start).fit(X, sample_weight=weights)
    monkeypatch.setattr("kentroid.engine.repeats.FEWEST_ROWS", 10**9)
    plain = KMeans(7, init=start).fit(X, sample_weight=weights)
    assert_exact_and_consistent(merged, X, weights=weights)
    np.testing.assert_array_equal(merged.labels_, plain.labels_)
    np.testing.assert_allclose(merged.history_, plain.history_)
    assert merged.sizes_.dtype == plain.sizes_.dtype


@pytest.mark.parametrize("max_samples", [500, 0.05])
def test_a_fit_on_a_sample_reports_on_every_row(max_samples):
    X = naive.blobs(10_000, 4, 5, spread=0.3)
    model = KMeans(5, max_samples=max_samples, random_state=0).fit(X)
    assert_exact_and_consistent(model, X)
    assert model.history_[0].moved == 500
    assert model.inertia_ < 1.05 * KMeans(5, random_state=0).fit(X).inertia_


def test_a_sample_that_misses_distinct_rows_still_gives_k_clusters():
    X = np.zeros((5000, 2))
    X[:3, 0] = 1, 2, 3
    assert len(KMeans(4, max_samples=20, random_state=0).fit(X).sizes_) == 4


@pytest.mark.parametrize("metric", naive.METRICS)
def test_transform_and_score(metric):
    X = naive.data_for(metric, 700, 9, 4)
    model = KMeans(4, metric=metric, effort=0, random_state=0).fit(X[:300])
    costs = naive.costs(X, model.cluster_centers_, metric)
    distances = np.sqrt(costs) if metric == "euclidean" else costs
    np.testing.assert_allclose(model.transform(X), distances, atol=1e-12)
    np.testing.assert_allclose(model.score(X), -costs.min(axis=1).sum())


def test_too_few_distinct_rows_warn_with_both_numbers():
    X = np.tile([[0.1, 0.7], [0.2, 0.7], [0.3, 0.7]], (50, 1))
    for init in "k-means++", "random", np.arange(10.0).reshape(5, 2):
        with pytest.warns(ClusteringWarning, match=r"\(3\).*\(5\)"):
            model = KMeans(5, init=init, random_state=0).fit(X)
        assert (len(model.cluster_centers_), model.inertia_) == (3, 0)
