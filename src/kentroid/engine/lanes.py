"""Centers and totals in the layout that the sparse kernels read: columns by clusters."""

from functools import partial
from typing import NamedTuple

import numpy as np

from kentroid.engine.errors import InputError
from kentroid.engine.metrics import Metric
from kentroid.engine.threads import Workers, ranges, task_count
from kentroid.engine.totals import WORN, Totals
from kentroid.kernels.arrays import Array, Floats, Indices, Labels
from kentroid.kernels.cpu import CACHE_LINE, STRIP
from kentroid.kernels.sparse import (
    COUNT,
    SAME_DIRECTION,
    SQUARES,
    WEIGHT,
    Lanes,
    Matrix,
    add_sparse_rows,
    place_centers,
)
from kentroid.kernels.table import aligned_zeros, padded

SHARE = 4 * STRIP  # lanes: threads with fewer each would fight over neighbouring cache lines
CYCLES_A_CELL = 12
TURN_CELLS = 2**15  # a block that is transposed within the cache
LARGEST_SQUARES = np.finfo(np.float64).max / 16
TOO_LARGE = "the values are so large that their squares overflow; scale them down"


class Laid(NamedTuple):
    centers: Floats  # (k, columns): a read-only view of the lanes
    lanes: Lanes
    movement: float  # total and squared, from the centers that these replace


def lay(centers: Array, metric: Metric, workers: Workers) -> Laid:
    k, columns = centers.shape
    cells = aligned_zeros((columns, padded(k, STRIP)), np.float64)

    def turn(_: int, span: tuple[int, int]) -> None:
        cells[slice(*span), :k] = centers[:, slice(*span)].T

    workers.map(turn, ranges(columns, cells.size // TURN_CELLS + 1))
    return _placed(cells, np.ones(k), cells, cells, metric, workers)


class LaneTotals:
    """Each cluster's sums, changed only for the rows that move. Threads share out the clusters."""

    def __init__(self, matrix: Matrix, columns: int, k: int, labels: Labels, workers: Workers):
        self.matrix, self.k, self.workers = matrix, k, workers
        self._sums = aligned_zeros((columns, padded(k, STRIP)), np.float64)
        self._tallies = np.zeros((k, 3))
        self._peaks = np.zeros((k, 3))
        self._add(np.arange(len(labels)), labels, 1.0)
        self.fresh = True

    @property
    def totals(self) -> Totals:
        origin, tallies = np.zeros(len(self._sums)), self._tallies
        return Totals(origin, self._sums[:, : self.k].T, tallies[:, WEIGHT], tallies[:, COUNT])

    @property
    def worn(self) -> bool:
        """Whether a huge value or weight has passed through a sum and taken its precision."""
        lost = self._tallies < self._peaks * [WORN, 0, WORN**2]
        return bool(lost[:, [WEIGHT, SQUARES]].any())

    def add_moves(self, moved: Indices, labels: Labels, previous: Labels) -> None:
        self._add(moved, labels, 1.0)
        self._add(moved, previous, -1.0)
        self.fresh = False

    def _add(self, rows: Indices, labels: Labels, sign: float) -> None:
        work = len(rows) * CYCLES_A_CELL * (len(self.matrix.values) / len(labels) + 2)
        shares = ranges(self.k, task_count(work / 16, self.workers.count), SHARE)

        def add(some: Indices, _: int, clusters: tuple[int, int]) -> None:
            if len(shares) > 1:
                own = labels[some]
                some = some[(clusters[0] <= own) & (own < clusters[1])]
            add_sparse_rows(self.matrix, some, labels, sign, self._sums, self._tallies)

        for some in np.array_split(rows, task_count(work, 1)):
            self.workers.map(partial(add, some), shares)
        np.maximum(self._peaks, self._tallies, out=self._peaks)

    def means(self, old: Laid, metric: Metric) -> Laid:
        """For when every cluster has rows."""
        spare = np.empty(self._sums.size + STRIP)  # clearing it would be a pass of its own
        new = np.ndarray(self._sums.shape, np.float64, spare, -spare.ctypes.data % CACHE_LINE)
        weights = self._tallies[:, WEIGHT]
        return _placed(self._sums, weights, old.lanes.cells, new, metric, self.workers)


def _placed(
    sums: Floats, weights: Floats, old: Floats, new: Floats, metric: Metric, workers: Workers
) -> Laid:
    k, width = len(weights), new.shape[1]
    divisors = np.append(weights, np.ones(width - k))

    def place(_: int, span: tuple[int, int]) -> Floats:
        measures = aligned_zeros((3, span[1] - span[0]), np.float64)
        place_centers(sums, divisors, old, new, *span, measures)
        return measures

    spans = ranges(width, task_count(2 * new.size, workers.count), SHARE)
    measures = np.concatenate(workers.map(place, spans), axis=1)
    squares, factors = measures[0].copy(), np.ones(width)
    if not (squares < LARGEST_SQUARES).all():
        raise InputError(TOO_LARGE)
    if metric.unit_length:
        factors = np.divide(1, np.sqrt(squares), out=np.zeros(width), where=squares > 0)
        squares = np.sign(squares)
    squares[k:] = np.inf
    lanes = Lanes(new, measures[:2], factors, squares, SAME_DIRECTION * metric.unit_length)
    centers = new[:, :k].T
    centers.setflags(write=False)
    return Laid(centers, lanes, float(measures[2].sum()))
