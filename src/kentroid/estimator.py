"""The scikit-learn front."""

import sys
import warnings
from functools import partial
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
from sklearn.utils.validation import check_is_fitted, check_random_state, validate_data

from kentroid.engine.errors import ClusteringWarning, InputError
from kentroid.engine.fitting import Record, Settings, fit, require_k, require_number
from kentroid.engine.metrics import metric_named
from kentroid.engine.randomness import generator_from
from kentroid.engine.rows import Rows
from kentroid.engine.seeding import kmeans_plusplus as plusplus_seeds
from kentroid.engine.sources import rows_of
from kentroid.kernels.arrays import Array, Labels


class FewClustersWarning(ClusteringWarning, ConvergenceWarning):  # type: ignore[misc]
    """Filters written for either library catch it."""


class KMeans(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, BaseEstimator):  # type: ignore[misc]
    """Exact k-means, with scikit-learn's interface.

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
        Print each iteration to standard error.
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
    n_features_in_, feature_names_in_
    """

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
        X = self._validated(X, reset=True)
        settings, rng = self._settings(X), generator_from(self.random_state)
        rows = self._rows(X, sample_weight)
        on_step = _print_step if self.verbose else None
        solution = fit(rows, self.n_clusters, settings, rng, on_step, FewClustersWarning)
        self.cluster_centers_ = solution.centers
        self.labels_ = solution.labels
        self.inertia_ = solution.cost
        self.sizes_ = solution.sizes
        self.costs_ = solution.costs
        self.n_iter_ = solution.n_iter
        self.converged_ = solution.converged
        self.history_ = solution.history
        if self.verbose:
            ending = "converged" if self.converged_ else "stopped"
            print(
                f"{ending} at iteration {self.n_iter_}; final cost {self.inertia_:.10g}",
                file=sys.stderr,
            )
        return self

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> Labels:
        """Fit, and return `labels_`."""
        return self.fit(X, sample_weight=sample_weight).labels_

    def fit_transform(self, X: Any, y: Any = None, sample_weight: Any = None) -> Array:
        """Fit, and return each row's distance to each center."""
        return self.fit(X, sample_weight=sample_weight).transform(X)

    def predict(self, X: Any) -> Labels:
        """Each row's nearest center; on a tie, the lowest number."""
        rows = self._new_rows(X)
        rows.assign(self.cluster_centers_, once=True)
        return rows.labels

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

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "cluster_centers_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def _settings(self, X: Any) -> Settings:
        if self.algorithm not in ("lloyd", "elkan"):
            raise InputError(f"algorithm must be 'lloyd' or 'elkan'; got {self.algorithm!r}")
        init = self.init
        if callable(init):
            seed = self.random_state
            state = seed if isinstance(seed, np.random.Generator) else check_random_state(seed)
            init = partial(init, X, self.n_clusters, random_state=state)
        elif not isinstance(init, str) and self.n_init not in ("auto", 1):
            message = f"init is an array, so there is one start instead of n_init={self.n_init}"
            warnings.warn(message, RuntimeWarning, stacklevel=3)
        return Settings(init, self.n_init, self.max_iter, self.tol, self.effort, self.max_samples)

    def _validated(self, X: Any, reset: bool) -> Any:
        # The engine finds NaN on a pass it makes anyway, and can name the cell.
        return validate_data(self, X, reset=reset, dtype="numeric", ensure_all_finite=False)

    def _rows(self, X: Any, weights: Any) -> Rows:
        require_number("n_threads", self.n_threads, Integral, 1, also=None)
        return rows_of(X, metric_named(self.metric, self.center), weights, n_threads=self.n_threads)

    def _new_rows(self, X: Any, weights: Any = None) -> Rows:
        check_is_fitted(self)
        return self._rows(self._validated(X, reset=False), weights)


def kmeans_plusplus(
    X: Any, n_clusters: int, *, sample_weight: Any = None, random_state: Any = None
) -> tuple[Array, Array]:
    """Greedy k-means++ seeds, and the numbers of the rows they are."""
    rows = rows_of(X, metric_named("euclidean"), sample_weight)
    require_k(n_clusters, rows.n_rows)
    rows.check()
    indices = plusplus_seeds(rows, n_clusters, generator_from(random_state))
    return rows.take(indices).astype(rows.dtype), indices


def _print_step(record: Record) -> None:
    text = f"iteration {record.iteration}: {record.moved} rows moved, cost {record.cost:.10g}"
    print(text, file=sys.stderr)
