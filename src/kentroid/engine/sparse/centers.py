"""Centers and totals in the layout that the sparse kernels read: columns by clusters."""

import numpy as np

from kentroid.engine.errors import InputError
from kentroid.engine.metrics import Metric
from kentroid.engine.sources import center_dtype
from kentroid.engine.sparse.matrix import LARGEST_SQUARES, TOO_LARGE
from kentroid.engine.threads import Workers, kernel_tasks, ranges
from kentroid.engine.totals import Totals
from kentroid.kernels.arrays import Array, Floats, Indices, Labels
from kentroid.kernels.cpu import CACHE_LINE, STRIP
from kentroid.kernels.sparse_centers import (
    COUNT,
    SAME_DIRECTION,
    SQUARES,
    WEIGHT,
    Dividing,
    Lanes,
    Laying,
    Summing,
    finish_lanes,
)
from kentroid.kernels.sparse_matrix import Matrix, share_out
from kentroid.kernels.table import aligned_zeros, frozen, padded
from kentroid.kernels.team import LONGEST_TASK
from kentroid.kernels.totals import WORN

MOST_STRIPES = 16
STRIPE_ROWS = 5  # three of measures, and two to keep threads apart
TABLE_CYCLES = 2  # a cell of the centers
ADDING_CYCLES = 12  # a cell of the rows


def lay(centers: Array, columns: Indices, metric: Metric, workers: Workers) -> Lanes:
    """Lanes for rows that use only these columns, numbered by their places among them."""
    centers = frozen(centers.astype(center_dtype(centers.dtype), "C", copy=False))
    k, width = len(centers), padded(len(centers), STRIP)
    cells, stripes = _unset_cells(len(columns), width), np.zeros((STRIP, 3, width))
    work = TABLE_CYCLES * centers.size
    workers.run(
        share_out, work, Laying(kernel_tasks(work, workers.count), centers, columns, cells, stripes)
    )
    return lanes_of(cells, stripes, np.ones(k), metric)


def lanes_of(cells: Floats, stripes: Floats, divisors: Floats, metric: Metric) -> Lanes:
    """For centers that are the cells over their divisors, given measures of stripes of cells."""
    width = cells.shape[1]
    least_score = SAME_DIRECTION * metric.unit_length
    lanes = Lanes(cells, np.empty((3, width)), np.empty(width), np.empty(width), least_score)
    if not finish_lanes(stripes, divisors, metric.unit_length, lanes) < LARGEST_SQUARES:
        raise InputError(TOO_LARGE)
    return lanes


def divided(sums: Floats, divisors: Floats, old: Floats, metric: Metric, workers: Workers) -> Lanes:
    """The sums over their divisors, with their movement from the `old` cells."""
    cells, padded_divisors = _unset_cells(*sums.shape), np.ones(sums.shape[1])
    padded_divisors[: len(divisors)] = divisors
    # Stripes that do not depend on the thread count, so that neither does their sum.
    work = TABLE_CYCLES * sums.size
    stripes = aligned_zeros(
        (kernel_tasks(work, MOST_STRIPES), STRIPE_ROWS, sums.shape[1]), np.float64
    )
    workers.run(share_out, work, Dividing(len(stripes), sums, padded_divisors, old, cells, stripes))
    return lanes_of(cells, stripes, np.ones(len(divisors)), metric)


def _unset_cells(columns: int, width: int) -> Floats:
    """Aligned as by `aligned_zeros`. Clearing them would be a pass of its own."""
    memory = np.empty(columns * width + STRIP)
    return np.ndarray((columns, width), np.float64, memory, -memory.ctypes.data % CACHE_LINE)


class LaneTotals:
    """Each cluster's sums, changed only for the rows that move. Threads share out the clusters."""

    def __init__(
        self,
        matrix: Matrix,
        weights: Floats,
        labels: Labels,
        shape: tuple[int, int],
        workers: Workers,
    ):
        k, columns = shape
        self.matrix, self.weights, self.k, self.workers = matrix, weights, k, workers
        self.sums = aligned_zeros((columns, padded(k, STRIP)), np.float64)
        self._tallies, self._peaks = np.zeros((2, k, 3))
        tallies = self._tallies[:, WEIGHT], self._tallies[:, COUNT]
        self.totals = Totals(np.zeros(columns), self.sums[:, :k].T, *tallies)
        self._add(np.arange(len(labels)), labels, 1.0)
        self.fresh = True

    @property
    def worn(self) -> bool:
        """Whether a huge value or weight has passed through a sum and taken its precision."""
        least = np.zeros(3)
        least[WEIGHT], least[SQUARES] = WORN, WORN**2
        return bool((self._tallies < self._peaks * least).any())

    def add_moves(self, moved: Indices, labels: Labels, previous: Labels) -> None:
        self._add(moved, labels, 1.0)
        np.maximum(self._peaks, self._tallies, out=self._peaks)
        self._add(moved, previous, -1.0)
        self.fresh = False

    def _add(self, rows: Indices, labels: Labels, sign: float) -> None:
        work = len(rows) * (len(self.matrix.values) / len(labels) + 2) * ADDING_CYCLES
        tasks = min(kernel_tasks(work, self.workers.count), self.sums.shape[1] // STRIP)
        for first, last in ranges(len(rows), kernel_tasks(work, 1)):
            job = (
                self.matrix,
                self.weights,
                rows[first:last],
                labels,
                sign,
                self.sums,
                self._tallies,
            )
            self.workers.run(share_out, min(work, LONGEST_TASK) * (tasks > 1), Summing(tasks, *job))
