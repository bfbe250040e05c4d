"""The two functions that scikit-learn has beside its estimator."""

from numbers import Integral
from typing import Any

from kentroid.engine import seeding
from kentroid.engine.errors import InputError
from kentroid.engine.fitting import require_number
from kentroid.engine.metrics import metric_named
from kentroid.engine.opening import open_rows
from kentroid.engine.randomness import generator_from
from kentroid.estimator import conventions
from kentroid.estimator.kmeans import KMeans
from kentroid.kernels.arrays import Array


def k_means(
    X: Any,
    n_clusters: int,
    *,
    sample_weight: Any = None,
    return_n_iter: bool = False,
    **options: Any,
) -> tuple[Any, ...]:
    """The centers, labels and cost (and iterations) of `KMeans(n_clusters, **options).fit(X)`."""
    model = KMeans(n_clusters, **options).fit(X, sample_weight=sample_weight)
    answer = model.cluster_centers_, model.labels_, model.inertia_
    return (*answer, model.n_iter_) if return_n_iter else answer


def kmeans_plusplus(
    X: Any,
    n_clusters: int,
    *,
    sample_weight: Any = None,
    x_squared_norms: Any = None,
    random_state: Any = None,
    n_local_trials: int | None = None,
) -> tuple[Array, Array]:
    """Greedy k-means++ seeds, and the numbers of the rows they are.

    Each is the best of `n_local_trials` candidates, by default 2 + log(k). `x_squared_norms` is
    accepted for scikit-learn's sake, and not needed.
    """
    require_number("n_local_trials", n_local_trials, Integral, 1, also=None)
    X = conventions.validated(KMeans(), X, reset=True)
    conventions.require_rows(X, n_clusters)
    if x_squared_norms is not None and len(x_squared_norms) != X.shape[0]:
        raise InputError(
            f"The length of x_squared_norms {len(x_squared_norms)} should be equal to the length "
            f"of n_samples {X.shape[0]}."
        )
    rows = open_rows(X, metric_named("euclidean"), sample_weight)
    rows.check()
    rng = generator_from(random_state)
    indices = seeding.kmeans_plusplus(rows, n_clusters, rng, n_local_trials)
    return rows.take(indices).astype(rows.dtype), indices
