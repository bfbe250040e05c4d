"""scikit-learn's own k-means tests, from its installed package, run on our class."""

import inspect
from importlib import util

import numpy as np
import pytest
import sklearn.cluster

import kentroid

# Tests of its private functions and attributes. Those of MiniBatchKMeans are left out by name.
PRIVATE = {
    "test_euclidean_distance",
    "test_inertia",
    "test_is_same_clustering",
    "test_kmeans_blas_limited_in_openmp_loop",
    "test_kmeans_tol_scaled_by_mean_feature_variance",
    "test_kmeans_init_auto_with_initial_centroids",
    "test_n_init_auto",
    "test_relocate_empty_clusters",
    "test_sample_weight_init",
    "test_sample_weight_zero",
}
# It expects a refusal of 64-bit sparse indices, which we take.
CHOSEN = {"test_kmeans_plusplus_sparse_int64_indices"}


def _upstream_tests():
    """A private copy of the test module, which finds our names where it looks for its own."""
    spec = util.find_spec("sklearn.cluster.tests.test_k_means")
    module = util.module_from_spec(spec)
    with pytest.MonkeyPatch.context() as patch:
        for name in ("KMeans", "k_means", "kmeans_plusplus"):
            patch.setattr(sklearn.cluster, name, getattr(kentroid, name))
        spec.loader.exec_module(module)
    assert module.KMeans is kentroid.KMeans
    for name, test in inspect.getmembers(module, inspect.isfunction):
        if name.startswith("test_") and name not in PRIVATE | CHOSEN and "minibatch" not in name:
            test.pytestmark = [_without_minibatch(mark) for mark in getattr(test, "pytestmark", [])]
            yield name, test


def _without_minibatch(mark):
    if mark.name != "parametrize":
        return mark
    names, cases = mark.args

    def is_ours(case):
        return (case[0] if isinstance(case, tuple) else case) is not sklearn.cluster.MiniBatchKMeans

    return pytest.mark.parametrize(names, list(filter(is_ours, cases)), **mark.kwargs).mark


@pytest.fixture
def global_random_seed():
    return 42  # scikit-learn's default


@pytest.fixture(params=[np.float32, np.float64])
def global_dtype(request):
    return request.param


globals().update(_upstream_tests())
