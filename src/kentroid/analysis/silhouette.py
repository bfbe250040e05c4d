"""The silhouette over every pair of rows, in memory that grows only with the number of rows."""

import math
import sys
from typing import Any

import numpy as np

from kentroid.engine.dense import DenseRows
from kentroid.engine.errors import InputError
from kentroid.engine.metrics import metric_named
from kentroid.engine.sources import rows_of
from kentroid.engine.threads import WORTH_A_THREAD, Workers, ranges
from kentroid.kernels.arrays import Array, Floats, Indices
from kentroid.kernels.cpu import LANES
from kentroid.kernels.silhouette import ROWS_AT_ONCE, Clusters, Scratch, sum_distances
from kentroid.kernels.table import aligned_zeros, padded
from kentroid.kernels.team import LONGEST_TASK

_BLOCK_ROWS = 16, 512  # fewer would spend their time gathering tiles; more would leave the cache
_BLOCK_CELLS = 2**20
_CELLS_A_CYCLE = 16
_WIDE = 256  # columns; from here float32 doubles the speed, and its rounding averages out
_LARGEST_EXPONENT = 50  # of a scaled cell: its square, summed over any row, fits float32
_TASKS_PER_THREAD = 4  # between merges; each has a total for every row


def silhouette_score(
    X: Any, labels: Any, metric: str = "euclidean", *, n_threads: int | None = None
) -> float:
    """The mean silhouette of all rows, from -1 to 1. A row alone in its cluster scores 0.

    Every pair of rows is measured, so the time grows with the square of their number. As in
    scikit-learn, each different label is a cluster, -1 included.
    """
    rows = rows_of(X, metric_named(metric), n_threads=n_threads)
    rows.check()
    labels = np.asarray(labels)
    if labels.shape != (rows.n_rows,):
        raise InputError(
            f"expected a label for each of {rows.n_rows} rows; got shape {labels.shape}"
        )
    k = len(np.unique(labels))
    if not 1 < k < rows.n_rows:
        raise InputError(
            "the silhouette needs at least 2 clusters, and more rows than clusters; "
            f"got {k} for {rows.n_rows} rows"
        )
    return float(silhouettes(rows, labels, squared=metric == "sqeuclidean").mean())


def silhouettes(rows: DenseRows, labels: Array, squared: bool = False) -> Floats:
    """Each row's silhouette. The other rows count by their weights."""
    order = np.argsort(labels, kind="stable")
    _, starts, sizes = np.unique(labels[order], return_index=True, return_counts=True)
    weights = np.ones(len(order)) if rows.weights is None else rows.weights[order]
    clusters = Clusters(order, starts + sizes, np.add.reduceat(weights, starts))
    # Between unit vectors the squared distance is twice 1 - cos, and factors cancel out here.
    own, nearest = _distances(rows, clusters, not (squared or rows.metric.unit_length))
    with np.errstate(invalid="ignore", divide="ignore"):  # a lone row, or identical ones
        own /= np.repeat(clusters.weights, sizes) - weights
        widths = np.empty(len(order))
        widths[order] = np.nan_to_num((nearest - own) / np.maximum(nearest, own))
    return widths


def _distances(rows: DenseRows, clusters: Clusters, as_length: bool) -> tuple[Floats, Floats]:
    """By place: the total distance to the row's own cluster, and the least mean to another."""
    n_rows, width = rows.n_rows, rows.n_columns
    # Blocks ignore the thread count, so sums do too.
    cells = min(_CELLS_A_CYCLE * LONGEST_TASK / n_rows, _BLOCK_CELLS)
    block = int(np.clip(cells / width, *_BLOCK_ROWS))
    starts = [0, *clusters.ends.tolist()]
    tasks = [
        (cluster, start + first, start + last)
        for cluster, (start, size) in enumerate(zip(starts, np.diff(starts), strict=False))
        for first, last in ranges(size, -(-size // block))
    ]
    own, nearest = np.zeros(n_rows), np.full(n_rows, np.inf)
    scale = _float32_scale(rows) if width >= _WIDE else None

    def measure(_: int, task: tuple[int, int, int]) -> Floats:
        scratch = _scratch(rows, clusters.order[task[1] : task[2]], scale)
        sum_distances(rows.metric.norm, as_length, rows.table, clusters, *task, scratch, nearest)
        return scratch.totals

    is_small = n_rows**2 * width / _CELLS_A_CYCLE < WORTH_A_THREAD
    workers = Workers(1) if is_small else rows.workers
    to_cluster = np.zeros(n_rows)
    wave = _TASKS_PER_THREAD * workers.count
    for begin in range(0, len(tasks), wave):
        batch = tasks[begin : begin + wave]
        for (cluster, first, last), totals in zip(batch, workers.map(measure, batch), strict=True):
            to_cluster[first:] += totals[first:]
            if last == clusters.ends[cluster]:
                own[starts[cluster] : last] = to_cluster[starts[cluster] : last]
                means = to_cluster[last:] / clusters.weights[cluster]
                np.minimum(nearest[last:], means, out=nearest[last:])
                to_cluster[last:] = 0
    return own, nearest


def _float32_scale(rows: DenseRows) -> float:
    """A power of two that puts the cells in float32's range. It cancels out of a silhouette."""
    cells = rows.table.cells
    largest = 1.0 if rows.metric.unit_length else float(max(cells.max(), -cells.min()))
    return 2.0 ** min(_LARGEST_EXPONENT - math.frexp(largest)[1], sys.float_info.max_exp - 1)


def _scratch(rows: DenseRows, block: Indices, float32_scale: float | None) -> Scratch:
    count, width = padded(len(block), ROWS_AT_ONCE), rows.n_columns
    dtype, origin = np.float64 if float32_scale is None else np.float32, np.zeros(width)
    if float32_scale:  # about the block's mean, rounding is small beside the distances to it
        origin = rows.metric.prepared_centers(rows.table.cells[block]).mean(axis=0)
    return Scratch(
        origin,
        float32_scale or 1.0,
        block=np.empty((count, width), dtype),
        block_weights=np.empty(count),
        tile=aligned_zeros((width, LANES), dtype),
        tile_weights=np.empty(LANES),
        sums=np.empty(count),
        totals=np.empty(rows.n_rows),
    )
