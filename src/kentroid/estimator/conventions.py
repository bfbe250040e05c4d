"""scikit-learn's checks and wording, which programs and warning filters written for it expect."""

import warnings
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.utils.validation import check_random_state, validate_data

from kentroid.engine.errors import InputError
from kentroid.engine.fitting import Record, Solution, require_k, require_number
from kentroid.engine.opening import is_lazy, is_sparse
from kentroid.engine.runs import Stop

FEW_CLUSTERS = (
    "Number of distinct clusters ({}) found smaller than n_clusters ({}). "
    "Possibly due to duplicate points in X."
)
ENDINGS = {
    Stop.SETTLED: "Converged at iteration {}: strict convergence.",
    Stop.TOLERANCE: "Converged at iteration {}: center shift is within tolerance.",
    Stop.CYCLE: "Stopped at iteration {}: the labels repeat.",
    Stop.MAX_ITER: "Stopped at iteration {}: max_iter.",
}
CALLER = 4  # frames from a warning here up to the caller of `fit`


def validated(estimator: Any, X: Any, reset: bool) -> Any:
    """X as the engine takes it, with its columns recorded or compared with the record."""
    if _is_plain_matrix(X) and not hasattr(estimator, "feature_names_in_"):
        if reset:  # validate_data would take as long as a small fit
            estimator.n_features_in_ = X.shape[1]
        if getattr(estimator, "n_features_in_", None) == X.shape[1]:
            return X
    if is_lazy(X):
        from kentroid.engine.parted.dask_rows import as_matrix

        cells = as_matrix(X)
        header = X._meta if hasattr(X, "columns") else np.empty((0, cells.shape[1]))
        validate_data(estimator, header, reset=reset, skip_check_array=True)
        return cells
    if is_sparse(X) and X.ndim == 2:
        return validate_data(estimator, X, reset=reset, skip_check_array=True)
    # The engine finds NaN on a pass it makes anyway, and can name the cell.
    return validate_data(estimator, X, reset=reset, accept_sparse=True, ensure_all_finite=False)


def _is_plain_matrix(X: Any) -> bool:
    unnamed = type(X) in (np.ndarray, np.memmap) or is_sparse(X)
    return unnamed and X.ndim == 2 and X.size and X.dtype.kind in "biuf"


def require_rows(X: Any, k: Any) -> None:
    require_number("n_clusters", k, Integral, 1)
    if X.shape[0] < k:
        raise InputError(f"n_samples={X.shape[0]} should be >= n_clusters={k}.")
    require_k(k, X.shape[0])


def check_algorithm(algorithm: Any, k: int) -> None:
    if algorithm not in ("lloyd", "elkan"):
        raise InputError(f"algorithm must be 'lloyd' or 'elkan'; got {algorithm!r}")
    if algorithm == "elkan" and k == 1:
        message = "algorithm='elkan' doesn't make sense for a single cluster. It changes nothing."
        warnings.warn(message, RuntimeWarning, stacklevel=CALLER)


def start_of(estimator: Any, X: Any) -> Any:
    """`init` as the engine takes it."""
    init, k, seed = estimator.init, estimator.n_clusters, estimator.random_state
    if isinstance(init, str):
        return init
    if callable(init):
        state = seed if isinstance(seed, np.random.Generator) else check_random_state(seed)
        return lambda: _shaped(init(X, k, random_state=state), k, X.shape[1])
    if estimator.n_init not in ("auto", 1):
        warnings.warn(
            "Explicit initial center position passed: performing only one init in KMeans "
            f"instead of n_init={estimator.n_init}.",
            RuntimeWarning,
            stacklevel=CALLER,
        )
    return _shaped(init, k, X.shape[1])


def _shaped(centers: Any, k: int, n_features: int) -> Any:
    centers = centers.toarray() if is_sparse(centers) else np.asarray(centers)
    if centers.ndim != 2:
        choices = "'k-means++', 'random', a matrix of centers or a callable that returns one"
        raise InputError(f"init must be {choices}; got {centers!r}")
    mismatch = f"The shape of the initial centers {centers.shape} does not match the number of"
    if len(centers) != k:
        raise InputError(f"{mismatch} clusters {k}.")
    if centers.shape[1] != n_features:
        raise InputError(f"{mismatch} features of the data {n_features}.")
    return centers


def print_step(record: Record) -> None:
    if record.iteration == 1:
        print("Initialization complete")
    print(f"Iteration {record.iteration}, inertia {record.cost:.10g}, {record.moved} rows moved.")


def print_ending(solution: Solution) -> None:
    print(ENDINGS[solution.stop].format(solution.n_iter), f"Final inertia {solution.cost:.10g}.")
