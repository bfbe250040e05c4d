"""The estimator."""

import warnings
from copy import deepcopy
from dataclasses import replace
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import (
    BaseEstimator,
    ClassNamePrefixFeaturesOutMixin,
    ClusterMixin,
    TransformerMixin,
)
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from kentroid.engine.errors import ClusteringWarning
from kentroid.engine.fitting import Settings, Solution, checked_centers, fit, require_number
from kentroid.engine.metrics import metric_named
from kentroid.engine.opening import is_lazy, open_rows
from kentroid.engine.randomness import generator_from
from kentroid.engine.rows import Rows
from kentroid.engine.sources import SPARSE_METRICS
from kentroid.engine.sparse.narrowing import fit_narrowed
from kentroid.engine.sparse.rows import SparseRows
from kentroid.engine.streams.stream import FIRST_ITERATIONS, MOST_KEPT_CELLS, Stream, require_means
from kentroid.estimator import conventions
from kentroid.kernels.arrays import Array, Labels

OF_THE_BATCH = ("labels_", "inertia_", "costs_")


class FewClustersWarning(ClusteringWarning, ConvergenceWarning):  # type: ignore[misc]
    """Filters written for either library catch it."""


class KMeans(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, BaseEstimator):  # type: ignore[misc]
    """Exact k-means, with scikit-learn's interface.

    X may be an array of any type and order, a memory-mapped one, a data frame, a SciPy sparse
    matrix, or a Dask array or dataframe. For Dask, answers with a value for each row are lazy.

    Parameters
    ----------
    n_clusters : int, default=8
    metric : str, default="euclidean"
        "euclidean" (or "sqeuclidean"; its cost is squared distance), "manhattan" (or "cityblock"),
        "chebyshev", "cosine", "correlation" or "hamming". Each has its own rule for a center.
    center : None or "mean", default=None
        "mean" uses the plain mean of a cluster's rows in place of the metric's own rule.
    init : "k-means++", "random", array or callable, default="k-means++"
        A callable takes ``(X, n_clusters, random_state)`` and returns the centers.
    n_init : int or "auto", default="auto"
        Starts to take the best of. "auto" is 10 for "random" or a callable when no search
        follows, and otherwise 1.
    max_iter : int, default=300
    tol : float, default=1e-4
        A run stops when the centers' total squared movement is at most this share of the columns'
        mean variance.
    effort : number or "auto", default="auto"
        0 is plain Lloyd, 1 the standard search for a lower cost, and more searches longer. "auto"
        is 1, but 0 when `init` is an array or a callable, or `max_iter` cut the start short.
    max_samples : int, float or None, default=None
        Fit on a sample of this many rows, or this share of them, then label every row.
    n_threads : int or None, default=None
        None uses the cores the process may use, and obeys OMP_NUM_THREADS. Changes no result.
    random_state : int, RandomState, Generator or None, default=None
    verbose : int, default=0
        Print each iteration.
    copy_x, algorithm
        Accepted for scikit-learn's sake. They change nothing: the input is never written.

    Attributes
    ----------
    cluster_centers_ : array of shape (n_clusters, n_features)
        Largest cluster first, unless you gave the start.
    labels_ : array of shape (n_samples,)
    inertia_ : float
        The total cost of these centers and labels.
    sizes_, costs_ : arrays of shape (n_clusters,)
        Each cluster's rows (or their total weight), and its cost.
    n_iter_, converged_, history_
        About the winning start: its iterations, whether it came to rest, and a record of
        ``(iteration, moved, cost)`` for each.
    n_steps_ : int
        The batches that `partial_fit` has taken since any `fit`.
    n_features_in_, feature_names_in_
    """

    cluster_centers_: Array
    n_steps_: int
    _stream: Stream | None = None
    _unlabeled: Rows | None = None  # the latest batch, until its labels or costs are wanted

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        metric: str = "euclidean",
        center: str | None = None,
        init: Any = "k-means++",
        n_init: int | str = "auto",
        max_iter: int = 300,
        tol: float = 1e-4,
        effort: float | str = "auto",
        max_samples: float | None = None,
        n_threads: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
        copy_x: bool = True,
        algorithm: str = "lloyd",
    ) -> None:
        self.n_clusters = n_clusters
        self.metric = metric
        self.center = center
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.effort = effort
        self.max_samples = max_samples
        self.n_threads = n_threads
        self.random_state = random_state
        self.verbose = verbose
        self.copy_x = copy_x
        self.algorithm = algorithm

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Cluster the rows of X. A weight of w counts as w copies of its row."""
        X = conventions.validated(self, X, reset=True)
        rows = self._rows(X, sample_weight)
        self._solve(rows, self._settings(X), generator_from(self.random_state))
        return self

    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Take in one batch of a stream, so that each center is the mean of all its rows so far.

        The first batch places the centers, unless `fit` has. `labels_`, `inertia_` and `costs_`
        describe the latest batch, and `sizes_` the whole stream.
        """
        first = not self.__sklearn_is_fitted__()
        X = conventions.validated(self, X, reset=first)
        # Labeling a batch is half of the work, so a small one is kept, in case anyone asks.
        kept = not is_lazy(X) and X.size <= MOST_KEPT_CELLS
        rows = (
            self._rows(X.copy(), deepcopy(sample_weight)) if kept else self._rows(X, sample_weight)
        )
        require_means(rows.metric)
        if first and isinstance(self.init, str):
            self._fit_first_batch(rows, self._settings(X))
            return self
        stream = self._stream_from(rows, self._settings(X).init) if first else self._open_stream()
        stream.update(rows, rows.dtype if first else stream.dtype)
        self._stream, self.n_steps_ = stream, 1 if first else self.n_steps_ + 1
        self.sizes_ = stream.clusters.weights
        for name in ("cluster_centers_", *OF_THE_BATCH):
            self.__dict__.pop(name, None)
        self._unlabeled = rows
        if not kept:
            self._label_batch()
        return self

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> Labels:
        """Fit, and return `labels_`."""
        return self.fit(X, sample_weight=sample_weight).labels_

    def fit_transform(self, X: Any, y: Any = None, sample_weight: Any = None) -> Array:
        """Fit, and return each row's distance to each center."""
        return self.fit(X, sample_weight=sample_weight).transform(X)

    def predict(self, X: Any) -> Labels:
        """Each row's nearest center; on a tie, the lowest number."""
        return self._new_rows(X).nearest(self.cluster_centers_)

    def transform(self, X: Any) -> Array:
        """Each row's distance to each center. Euclidean distances are not squared."""
        rows = self._new_rows(X)
        return rows.distances(self.cluster_centers_, rows.dtype, as_costs=False)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Minus the total cost of the rows against their nearest centers."""
        rows = self._new_rows(X, sample_weight)
        rows.assign(self.cluster_centers_, once=True)
        return -float(rows.costs(self.cluster_centers_).sum())

    @property
    def _n_features_out(self) -> int:
        return len(self.cluster_centers_)

    def __getattr__(self, name: str) -> Any:
        if name in OF_THE_BATCH:
            self._label_batch()
        elif name == "cluster_centers_" and self._stream is not None:
            self.cluster_centers_ = self._stream.centers
        return object.__getattribute__(self, name)

    def __getstate__(self) -> Any:
        self._label_batch()  # so that no pickle holds rows
        return super().__getstate__()

    def __sklearn_is_fitted__(self) -> bool:
        return self._stream is not None or hasattr(self, "cluster_centers_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = self.metric in ("sqeuclidean", *SPARSE_METRICS)
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def _solve(self, rows: Rows, settings: Settings, rng: np.random.Generator) -> None:
        solver: Any = fit_narrowed if isinstance(rows, SparseRows) else fit
        on_step = conventions.print_step if self.verbose else None
        solution: Solution = solver(rows, self.n_clusters, settings, rng, on_step, warn=False)
        self.cluster_centers_ = solution.centers
        self.labels_ = solution.labels
        self.inertia_ = solution.cost
        self.sizes_ = solution.sizes
        self.costs_ = solution.costs
        self.n_iter_ = solution.n_iter
        self.converged_ = solution.converged
        self.history_ = solution.history
        self._stream, self._unlabeled, self.n_steps_ = None, None, 0
        if self.verbose:
            conventions.print_ending(solution)
        if (found := len(solution.centers)) < self.n_clusters:
            message = conventions.FEW_CLUSTERS.format(found, self.n_clusters)
            warnings.warn(message, FewClustersWarning, stacklevel=3)

    def _fit_first_batch(self, rows: Rows, settings: Settings) -> None:
        if settings.effort == "auto":
            settings = replace(settings, effort=0, max_iter=min(self.max_iter, FIRST_ITERATIONS))
        self._solve(rows, settings, generator_from(self.random_state))
        self.n_steps_ = 1

    def _stream_from(self, rows: Rows, init: Any) -> Stream:
        """A given start has no weight yet."""
        centers = checked_centers(rows, init() if callable(init) else init, self.n_clusters)
        return self._new_stream(centers, np.zeros(len(centers), np.int64), 0.0)

    def _open_stream(self) -> Stream:
        """The stream so far, or else one that goes on from the centers that the estimator has."""
        stream, shown = self._stream, self.__dict__.get("cluster_centers_")
        if stream is not None and (shown is None or shown is stream.centers):
            return stream
        return self._new_stream(self.cluster_centers_, self.sizes_, self.inertia_)

    def _new_stream(self, centers: Array, sizes: Array, cost: float) -> Stream:
        searches = isinstance(self.init, str) if self.effort == "auto" else bool(self.effort)
        rng = generator_from(self.random_state)
        return Stream(self.n_clusters, centers, sizes, cost, searches, rng)

    def _label_batch(self) -> None:
        if (rows := self._unlabeled) is not None and self._stream is not None:
            self.labels_, self.costs_ = self._stream.label(rows)
            self.inertia_ = float(self.costs_.sum())
            self._unlabeled = None

    def _settings(self, X: Any) -> Settings:
        conventions.require_rows(X, self.n_clusters)
        conventions.check_algorithm(self.algorithm, self.n_clusters)
        init = conventions.start_of(self, X)
        return Settings(init, self.n_init, self.max_iter, self.tol, self.effort, self.max_samples)

    def _rows(self, X: Any, weights: Any) -> Rows:
        require_number("n_threads", self.n_threads, Integral, 1, also=None)
        metric = metric_named(self.metric, self.center)
        return open_rows(X, metric, weights, n_threads=self.n_threads)

    def _new_rows(self, X: Any, weights: Any = None) -> Rows:
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        return self._rows(conventions.validated(self, X, reset=False), weights)
