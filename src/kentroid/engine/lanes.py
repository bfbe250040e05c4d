"""Centers and totals in the layout that the sparse kernels read: columns by clusters."""

from typing import NamedTuple

import numpy as np

from kentroid.engine.errors import InputError
from kentroid.engine.metrics import Metric
from kentroid.engine.threads import Workers, ranges, task_count
from kentroid.engine.totals import WORN, Totals
from kentroid.kernels.arrays import Array, Floats, Labels
from kentroid.kernels.cpu import STRIP
from kentroid.kernels.sparse import (
    COUNT,
    SAME_DIRECTION,
    SQUARES,
    WEIGHT,
    Lanes,
    Matrix,
    add_sparse_moves,
    place_centers,
)
from kentroid.kernels.table import aligned_zeros, padded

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
    """Each cluster's sums, changed only for the rows that move. One thread owns each cluster."""

    def __init__(self, matrix: Matrix, columns: int, k: int, labels: Labels, workers: Workers):
        self.matrix, self.k, self.workers = matrix, k, workers
        self._sums = aligned_zeros((columns, padded(k, STRIP)), np.float64)
        self._tallies = np.zeros((k, 3))
        self._peaks = np.zeros((k, 3))
        self.add_moves(labels, np.full_like(labels, -1), len(labels))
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

    def add_moves(self, labels: Labels, previous: Labels, moved: int) -> None:
        work = len(labels) + 16 * len(self.matrix.values) * moved / len(labels)
        shares = ranges(self.k, task_count(work, self.workers.count), STRIP)

        def add(rows: tuple[int, int], clusters: tuple[int, int]) -> None:
            add_sparse_moves(
                self.matrix, labels, previous, rows, clusters, self._sums, self._tallies
            )

        for rows in ranges(len(labels), task_count(work, 1)):
            self.workers.map(lambda _, task: add(*task), [(rows, share) for share in shares])
        np.maximum(self._peaks, self._tallies, out=self._peaks)
        self.fresh = False

    def means(self, old: Laid, metric: Metric) -> Laid:
        """For when every cluster has rows."""
        new = aligned_zeros(self._sums.shape, np.float64)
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

    spans = ranges(width, task_count(2 * new.size, workers.count), STRIP)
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
