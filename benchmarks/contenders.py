"""How each library is asked to do each job.

Every fit ends with a label for every row. faiss and SuperKMeans take only float32, and get their
float32 copy free of charge. Libraries are imported only in the process that times them.
"""

import importlib
from collections.abc import Callable
from functools import partial
from types import ModuleType
from typing import Any

import numpy as np

from benchmarks.harness import OURS, Answer, Contender

ITERATIONS = 30
Run = Callable[[], Answer]
_MODULES = {OURS: "kentroid", "scikit-learn": "sklearn.cluster", "intelex": "sklearnex.cluster"}


def _module(library: str) -> ModuleType:
    return importlib.import_module(_MODULES[library])


def common_start(X: np.ndarray, k: int, seed: int) -> np.ndarray:
    """k random rows. They are distinct, because libraries differ over an empty cluster."""
    drawn = X[np.random.default_rng(seed).choice(len(X), min(len(X), 4 * k), replace=False)]
    _, firsts = np.unique(drawn, axis=0, return_index=True)
    return drawn[np.sort(firsts)[:k]].astype(np.result_type(X.dtype, np.float32))


def _answer(model: Any) -> Answer:
    return Answer(model.cluster_centers_, model.labels_, model.n_iter_)


def _fit(library: str, X: np.ndarray, k: int, seed: int, **options: Any) -> Run:
    kmeans = _module(library).KMeans
    weighted = options.pop("weighted", False)
    weights = np.random.default_rng(seed).uniform(0.5, 2, len(X)) if weighted else None
    if options.get("init") == "common":
        options["init"] = common_start(X, k, seed)
    return lambda: _answer(kmeans(k, random_state=seed, **options).fit(X, sample_weight=weights))


def fit(library: str, name: str = "", **options: Any) -> Contender:
    """`KMeans(k, **options).fit(X)`, in a library with scikit-learn's interface.

    Two options are the benchmark's: `init="common"` and `weighted=True`, for random weights.
    """
    metric = options.get("metric", "euclidean")
    return Contender(name or library, library, partial(_fit, library, **options), metric)


def lloyd(library: str, name: str = "", **options: Any) -> Contender:
    """Thirty iterations, by default from the common start."""
    fixed = {"init": "common", "n_init": 1, "max_iter": ITERATIONS, "tol": 0}
    return fit(library, name, **(fixed | options))


def _elkan(X: np.ndarray, k: int, seed: int) -> Run:
    if len(X) * k * X.itemsize > 2e9:
        raise MemoryError("its rows-by-k table would pass 2 GB.")
    return lloyd("scikit-learn", algorithm="elkan").prepare(X, k, seed)


def _method(library: str, method: str, X: np.ndarray, k: int, seed: int) -> Run:
    # A short fit of a sample gives realistic centers, and the same ones in each library.
    sample = X[:: max(1, len(X) // (20 * k))]
    model = _module(library).KMeans(k, init=common_start(sample, k, seed), max_iter=5, tol=0)
    call = getattr(model.fit(sample), method)

    def run() -> Answer:
        result = call(X)
        return Answer(model.cluster_centers_, result if method == "predict" else None)

    return run


def method(library: str, name: str) -> Contender:
    """`predict`, `transform` or `score` of a fitted model."""
    return Contender(library, library, partial(_method, library, name))


def _seeding(library: str, X: np.ndarray, k: int, seed: int) -> Run:
    kmeans_plusplus = _module(library).kmeans_plusplus
    return lambda: Answer(kmeans_plusplus(X, k, random_state=seed)[0])


def seeding(library: str) -> Contender:
    return Contender(library, library, partial(_seeding, library))


def _faiss(X: np.ndarray, k: int, seed: int, *, as_lloyd: bool) -> Run:
    import faiss

    start, options = None, {}
    if as_lloyd:
        start = common_start(X, k, seed).astype(np.float32)
        options = {"niter": ITERATIONS, "max_points_per_centroid": len(X)}  # no subsampling
    X = np.ascontiguousarray(X, np.float32)

    def run() -> Answer:
        # min_points_per_centroid only decides whether a warning is printed.
        model = faiss.Kmeans(X.shape[1], k, seed=seed, min_points_per_centroid=1, **options)
        model.train(X, init_centroids=start)
        return Answer(model.centroids, model.assign(X)[1], len(model.obj))

    return run


def _superkmeans(X: np.ndarray, k: int, seed: int, *, as_lloyd: bool) -> Run:
    from superkmeans import SuperKMeans

    options = {}
    if as_lloyd:  # It cannot be given a start, and its pruning is not exact.
        every_row = {"sampling_fraction": 1.0, "max_points_per_cluster": len(X)}
        # With tol=0 it would run on after its centers have stopped moving.
        options = {"hierarchical": False, "iters": ITERATIONS, "tol": 1e-12, **every_row}
    X = np.ascontiguousarray(X, np.float32)

    def run() -> Answer:
        model = SuperKMeans(k, X.shape[1], seed=seed, **options)
        centers = model.train(X)
        labels = model.assign_training_points(X, centers)
        return Answer(centers, labels, len(model.iteration_stats) if as_lloyd else None)

    return run


def _cdist_loop(metric: str, X: np.ndarray, k: int, seed: int) -> Run:
    from scipy.spatial.distance import cdist

    distance, center = ("cityblock", np.median) if metric == "manhattan" else (metric, np.mean)
    start = common_start(X, k, seed)
    n_iter = 3  # each takes as long as the next

    def run() -> Answer:
        centers = start.copy()
        for _ in range(n_iter):
            labels = cdist(X, centers, distance).argmin(axis=1)
            for cluster in np.flatnonzero(np.bincount(labels)):
                centers[cluster] = center(X[labels == cluster], axis=0)
        return Answer(centers, labels, n_iter)

    return run


def cdist_loop(metric: str) -> Contender:
    """What people write for a distance that scikit-learn lacks."""
    return Contender("cdist loop", "scipy", partial(_cdist_loop, metric), metric)


def _bkmeans(X: np.ndarray, k: int, seed: int) -> Run:
    from bkmeans import BKMeans

    return lambda: _answer(BKMeans(n_clusters=k, random_state=seed).fit(X))


def _ckmeans(X: np.ndarray, k: int, seed: int) -> Run:
    from ckmeans import ckmeans

    column = X.ravel()
    # It returns each cluster's values, and is not charged for labelling the rows.
    return lambda: Answer(np.array([[cluster.mean()] for cluster in ckmeans(column, k)]))


LLOYD_PEERS = (
    lloyd("scikit-learn"),
    Contender("Elkan", "scikit-learn", _elkan),
    lloyd("intelex", copy_x=False),  # unlike scikit-learn, it then still leaves X alone
    Contender("faiss", "faiss", partial(_faiss, as_lloyd=True)),
    Contender("SuperKMeans", "superkmeans", partial(_superkmeans, as_lloyd=True)),
)
ROUGH_PEERS = (
    Contender("faiss", "faiss", partial(_faiss, as_lloyd=False)),
    Contender("SuperKMeans", "superkmeans", partial(_superkmeans, as_lloyd=False)),
)
BKMEANS = Contender("bkmeans", "bkmeans", _bkmeans)
CKMEANS = Contender("ckmeans", "ckmeans", _ckmeans)
