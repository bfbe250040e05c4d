"""MATLAB's `kmeans`, with its options, results and display. Clusters count from 0."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from kentroid.engine.dense import DenseRows
from kentroid.engine.errors import ClusteringWarning, InputError, RowError
from kentroid.engine.fitting import checked_centers, require_k, require_number
from kentroid.engine.metrics import metric_named
from kentroid.engine.randomness import generator_from
from kentroid.engine.seeding import kmeans_plusplus
from kentroid.engine.sources import rows_of
from kentroid.engine.two_phase import EMPTY_ACTIONS, EmptyClusterError, Iteration, TwoPhaseRun
from kentroid.kernels.arrays import Array, Floats, Indices
from kentroid.textbook import as_matrix

DISTANCES = ("sqeuclidean", "cityblock", "cosine", "correlation", "hamming")
STARTS = ("plus", "sample", "uniform", "cluster")
DISPLAYS = ("off", "final", "iter")
HEADER = "  iter\t phase\t     num\t         sum"


def kmeans(
    X: ArrayLike,
    k: int | None,
    distance: str = "sqeuclidean",
    start: str | ArrayLike = "plus",
    replicates: int = 1,
    empty_action: str = "singleton",
    online_phase: bool | str = True,
    max_iter: int = 100,
    display: str = "off",
    random_state: int | np.random.Generator | None = None,
    *,
    on_iteration: Callable[[Iteration, Indices, Floats], None] | None = None,
) -> tuple[Indices, Floats, Floats, Floats]:
    """Cluster the rows of X, and return `idx, C, sumd, D`.

    `idx` is each row's cluster, `C` the centers, `sumd` each cluster's sum of distances, and `D`
    each row's distance to each center. A row with NaN gets −1 and NaN.

    distance: sqeuclidean, cityblock, cosine, correlation or hamming.
    start: plus, sample, uniform, cluster, a k × p matrix, or one matrix for each replicate.
        With matrices, k may be None.
    empty_action: singleton, error or drop.
    display: off, final or iter.
    on_iteration: called with each row of the display's table, and the `idx` and `C` after it.

    Words may be in any case, and shortened while they stay unambiguous.
    """
    metric = metric_named(chosen("distance", distance, DISTANCES))
    empty_action = chosen("empty_action", empty_action, EMPTY_ACTIONS)
    display = chosen("display", display, DISPLAYS)
    if isinstance(online_phase, str):
        online_phase = chosen("online_phase", online_phase, ("on", "off")) == "on"
    require_number("replicates", replicates, Integral, 1)
    require_number("max_iter", max_iter, Integral, 1)
    cells, complete = _complete_rows(as_matrix(X))
    try:
        rows = rows_of(cells, metric)
        rows.check()
    except RowError as error:
        raise RowError(int(np.flatnonzero(complete)[error.row]), *error.args[1:]) from None

    def watch(iteration: Iteration) -> None:
        if display == "iter":
            print("{:6d}\t{:6d}\t{:8d}\t{:12g}".format(*iteration))
        if on_iteration is not None:
            labels, centers, _ = run.clusters()
            on_iteration(iteration, _with_gaps(labels, complete, -1), centers)

    best, failures = None, []
    starts = _starts(rows, k, start, replicates, max_iter, generator_from(random_state))
    for replicate, centers in enumerate(starts):
        if display == "iter":
            print(HEADER)
        run = TwoPhaseRun(rows, centers, empty_action)
        try:
            run.run(max_iter, online_phase, watch if display == "iter" or on_iteration else None)
        except EmptyClusterError as error:
            failures.append((replicate, error))
            continue
        if not run.converged:
            _warn(f"replicate {replicate} did not converge in {max_iter} iterations")
        labels, centers, costs = run.clusters()
        total = np.nansum(costs)
        if display != "off":
            print(f"{run.iterations} iterations, total sum of distances = {total:g}")
        # The same clusters in another order may differ in the last digit: that is still a tie.
        if best is None or total < np.nansum(best[2]) * (1 - 1e-14):
            best = labels, centers, costs
    if best is None:
        raise failures[0][1]
    for replicate, failure in failures:
        _warn(f"replicate {replicate} was abandoned: {failure}")

    labels, centers, costs = best
    kept = ~np.isnan(costs)
    if empty_action == "singleton" and not kept.all():
        _warn(f"asked for {len(kept)} clusters, but the data has only {kept.sum()} distinct rows")
    distances = _with_gaps(rows.distances(centers[kept]).T, kept, np.nan).T
    return _with_gaps(labels, complete, -1), centers, costs, _with_gaps(distances, complete, np.nan)


def chosen(option: str, given: Any, choices: Sequence[str]) -> str:
    """The one choice that begins as the given word does, in any case."""
    word = given.lower() if isinstance(given, str) else ""
    matches = [choice for choice in choices if word and choice.startswith(word)]
    if len(matches) > 1:
        raise InputError(f"{option} {given!r} is ambiguous: it could be {' or '.join(matches)}")
    if not matches:
        raise InputError(f"{option} must be one of {', '.join(choices)}; got {given!r}")
    return matches[0]


def _warn(message: str) -> None:
    warnings.warn(message, ClusteringWarning, stacklevel=3)


def _complete_rows(cells: Array) -> tuple[Array, Array]:
    """The rows without NaN, and which those are."""
    if cells.dtype.kind != "f" or not cells.size or not np.isnan(cells.min()):
        return cells, np.ones(cells.shape[:1], bool)
    complete = ~np.isnan(cells.min(axis=-1))
    if not complete.any():
        raise InputError("every row has a NaN, so there is nothing to cluster")
    return cells[complete], complete


def _with_gaps(values: Array, present: Array, filler: float) -> Array:
    if present.all():
        return values
    spread = np.full((len(present), *values.shape[1:]), filler, values.dtype)
    spread[present] = values
    return spread


def _starts(
    rows: DenseRows, k: Any, start: Any, replicates: int, max_iter: int, rng: np.random.Generator
) -> Iterator[Floats]:
    if not isinstance(start, str):
        return iter(_given_starts(rows, k, start, replicates))
    require_k(k, rows.n_rows)
    method = chosen("start", start, STARTS)
    if method == "uniform" and rows.metric.binary:
        raise InputError("start 'uniform' cannot be used with hamming, whose cells are 0 or 1")
    return (_random_start(rows, k, method, max_iter, rng) for _ in range(replicates))


def _random_start(
    rows: DenseRows, k: int, method: str, max_iter: int, rng: np.random.Generator
) -> Floats:
    if method == "plus":
        return rows.take(kmeans_plusplus(rows, k, rng))
    if method == "uniform":
        cells = rows.take(np.arange(rows.n_rows))
        return rng.uniform(cells.min(axis=0), cells.max(axis=0), (k, rows.n_columns))
    if method == "sample" or rows.n_rows // 10 < k:
        return rows.take(rows.random_rows(k, rng))
    tenth = rows.subset(rows.random_rows(rows.n_rows // 10, rng), None)
    seeds = tenth.take(tenth.random_rows(k, rng))
    pilot = TwoPhaseRun(tenth, seeds, "singleton")
    pilot.run(max_iter, online_phase=False)
    centers = pilot.clusters()[1]
    return np.where(np.isnan(centers), seeds, centers)


def _given_starts(rows: DenseRows, k: Any, start: Any, replicates: int) -> list[Floats]:
    given = np.asarray(start, np.float64)
    if given.ndim < 2:
        given = given.reshape(-1, 1) if rows.n_columns == 1 else given.reshape(1, -1)
    if given.ndim == 2:
        given = given[None]
    elif isinstance(start, np.ndarray) and given.shape[:2] == (k or len(given), rows.n_columns):
        if given.shape[1:] == (k or given.shape[1], rows.n_columns) and given.size > 1:
            layouts = "could have its replicates first or last"
            raise InputError(f"a start of shape {given.shape} {layouts}; give a list of matrices")
        given = np.moveaxis(given, -1, 0)  # MATLAB's own layout
    k = given.shape[1] if k is None else k
    require_k(k, rows.n_rows)
    if replicates not in (1, len(given)) or not len(given):
        raise InputError(f"{replicates} replicates need as many start matrices; got {len(given)}")
    return [checked_centers(rows, centers, k) for centers in given]
