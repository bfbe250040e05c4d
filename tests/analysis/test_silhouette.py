import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn import metrics

from kentroid import silhouette_score
from kentroid.analysis.silhouette import silhouettes
from kentroid.engine.metrics import METRIC_NAMES, metric_named
from kentroid.engine.sources import rows_of


def test_two_pairs():
    X = np.array([[0], [1], [10], [11]])
    assert silhouette_score(X, [0, 0, 1, 1]) == pytest.approx(0.89975, abs=5e-6)


def test_a_singleton_scores_zero():
    rows = rows_of([[0.0], [1.0], [10.0]], metric_named("euclidean"))
    assert silhouettes(rows, np.array([0, 0, 1])) == pytest.approx([0.9, 8 / 9, 0])


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    n_rows=st.integers(4, 1300),
    n_columns=st.integers(3, 20),
    k=st.sampled_from([2, 3, 7, 200]),
    metric=st.sampled_from(METRIC_NAMES),
    seed=st.integers(0, 1000),
)
def test_equals_scikit_learn(n_rows, n_columns, k, metric, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, n_columns))
    X = (X > 0).astype(float) if metric == "hamming" else X
    labels = rng.integers(min(k, n_rows - 1), size=n_rows) - 1
    labels[:2] = -1, 0
    expected = metrics.silhouette_score(X, labels, metric=metric)
    assert silhouette_score(X, labels, metric) == pytest.approx(expected, abs=1e-10)


@pytest.mark.parametrize("metric", METRIC_NAMES)
def test_wide_rows_equal_scikit_learn(metric):
    rng = np.random.default_rng(0)
    labels = rng.integers(3, size=300)
    X = rng.normal(size=(3, 400))[labels] + rng.normal(size=(300, 400))
    X = (X > 0).astype(float) if metric == "hamming" else X
    expected = metrics.silhouette_score(X, labels, metric=metric)
    assert silhouette_score(X, labels, metric) == pytest.approx(expected, abs=1e-8)


@pytest.mark.parametrize("factor", [1e-100, 1, 1e100])
def test_wide_rows_keep_their_accuracy_beside_a_remote_cluster(factor):
    rng = np.random.default_rng(0)
    labels = rng.integers(3, size=200)
    X = rng.normal(size=(200, 300)) + np.array([0, 1e9, 1e9 + 1])[labels, None]
    expected = metrics.silhouette_score(cdist(X, X), labels, metric="precomputed")
    assert silhouette_score(X * factor, labels) == pytest.approx(expected, abs=1e-8)


def test_weights_count_in_the_mean_distances():
    rng = np.random.default_rng(0)
    X, labels, weights = rng.normal(size=(90, 3)), rng.integers(3, size=90), rng.random(90)
    members = (labels[:, None] == np.arange(3)) * weights[:, None]
    means = cdist(X, X) @ members / (members.sum(axis=0) - members)
    own, nearest = means[members > 0], np.where(members > 0, np.inf, means).min(axis=1)
    found = silhouettes(rows_of(X, metric_named("euclidean"), weights), labels)
    assert found == pytest.approx((nearest - own) / np.maximum(nearest, own))


def test_text_labels_float32_and_a_large_offset():
    X = np.float32([[0], [1], [10], [11]]) + 2**20
    assert silhouette_score(X, ["a", "a", "b", "b"]) == pytest.approx(0.89975, abs=5e-6)


def test_same_bytes_on_any_number_of_threads():
    rng = np.random.default_rng(0)
    X, labels = rng.normal(size=(5000, 4)), rng.integers(3, size=5000)
    assert len({silhouette_score(X, labels, n_threads=count) for count in (1, 2, 3, 8)}) == 1


def test_memory_grows_only_with_the_rows():
    rng = np.random.default_rng(0)
    X, labels = rng.normal(size=(20_000, 10)), rng.integers(200, size=20_000)
    silhouette_score(X[:1000], labels[:1000])
    tracemalloc.start()
    silhouette_score(X, labels, n_threads=2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 300 * len(X)


@pytest.mark.parametrize(
    ("X", "labels", "message"),
    [
        ([[0], [1], [2]], [0, 0, 0], "at least 2 clusters"),
        ([[0], [1], [2]], [0, 1, 2], "more rows than clusters"),
        ([[0], [1], [2]], [0, 1], "a label for each of 3 rows"),
        ([[0], [np.nan], [2]], [0, 0, 1], "row 1, column 0 is NaN"),
        ([[0], [1e200], [3e200]], [0, 0, 1], "overflow|large"),
    ],
)
def test_refusals(X, labels, message):
    with pytest.raises(ValueError, match=message):
        silhouette_score(X, labels)
