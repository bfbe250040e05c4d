"""Rows held as a compressed sparse matrix. Only the centers are dense."""

from functools import cached_property
from typing import Any

import numpy as np

from kentroid.engine.dense import SMALLEST_SCORE
from kentroid.engine.errors import InputError
from kentroid.engine.metrics import Metric, Rule
from kentroid.engine.rows import Rows, Ties
from kentroid.engine.sources import SPARSE_METRICS, center_dtype, checked_weights, require_matrix
from kentroid.engine.sparse.centers import LaneTotals, divided, lay
from kentroid.engine.sparse.matrix import (
    LARGEST_SQUARES,
    TOO_LARGE,
    TOO_SMALL,
    compressed,
    dense_copy,
    matrix_from,
    on_columns,
    require_directions,
    some_rows,
    used_columns,
    with_unit_length,
)
from kentroid.engine.threads import Workers, kernel_tasks
from kentroid.engine.totals import Totals
from kentroid.kernels.arrays import Array, Floats, Indices, Labels
from kentroid.kernels.sparse_centers import MOVEMENT, Lanes
from kentroid.kernels.sparse_matrix import Matrix, share_out
from kentroid.kernels.sparse_scan import Assigning, Pairing, Scan, ScoringOwn, ScoringPairs
from kentroid.kernels.table import frozen

MOST_COLUMNS = 2**26
WORTH_NARROWING = 0.8  # the share of the columns that are in use
FEWEST_CANDIDATES = 16
CELL_CYCLES, LANE_CYCLES = 4, 0.25  # for each stored cell, and for each center on top
ROW_CELLS = 4  # a row costs as much as this many more cells
TASKS_A_THREAD = 4  # rows differ in length, and in how rare their columns are


def sparse_rows_of(data: Any, metric: Metric, weights: Any, n_threads: int | None) -> "SparseRows":
    """Rows over a SciPy matrix or array of any format, which is never written."""
    if metric.name not in SPARSE_METRICS:
        raise InputError(f"sparse data takes the euclidean and cosine metrics; got {metric.name}")
    require_matrix(data, MOST_COLUMNS)
    weights, workers = checked_weights(weights, data.shape[0]), Workers(n_threads)
    matrix = matrix_from(data, workers)
    if metric.unit_length:
        require_directions(matrix)
    return SparseRows(matrix, data.shape[1], metric, weights, workers, center_dtype(data.dtype))


class SparseRows(Rows):
    """The centers that it returns are views of its own layout, which it takes back at no cost."""

    def __init__(
        self,
        matrix: Matrix,
        n_columns: int,
        metric: Metric,
        weights: Floats | None,
        workers: Workers,
        dtype: Any,
    ) -> None:
        super().__init__((len(matrix.squares), n_columns), metric, weights, workers, dtype)
        self.matrix = matrix
        self.cells_a_row = len(matrix.values) // self.n_rows + 1
        self.compared = with_unit_length(matrix) if metric.unit_length else matrix
        self.averaged = self.compared if metric.rule is Rule.DIRECTION else matrix
        self._scan: Scan | None = None
        self._k = 0
        self._given: Array | None = None  # the centers that the scan is of
        self._given_lanes: Lanes | None = None  # if they have every column
        self._next: tuple[Floats, Lanes] | None = None  # the centers that would follow
        self._running: LaneTotals | None = None

    @cached_property
    def row_weights(self) -> Floats:
        return frozen(np.ones(self.n_rows) if self.weights is None else self.weights)

    def assign(self, centers: Array, once: bool = False) -> int:
        pairing = self._pair(centers, narrow=once)
        running, before, k = self._running, self._scan, len(centers)
        self._running = self._given = self._given_lanes = self._next = None
        self._scan, self._k, self._given = self.scan(pairing), k, centers
        if pairing.matrix is self.compared:
            self._given_lanes = pairing.lanes
        if before is None:
            return self.n_rows
        moved = np.flatnonzero(self._scan.labels != before.labels)
        # A move costs two updates, so past this many a fresh sum is quicker.
        if running is not None and running.k == k and len(moved) < self.n_rows / 2:
            if len(moved):
                running.add_moves(moved, self._scan.labels, before.labels)
            self._running = None if running.worn else running
        return len(moved)

    def scan(self, pairing: Pairing, slack: float = 0.0) -> Scan:
        """Each row's nearest center, leaving the rows' own labels as they are."""
        n_rows = self.n_rows
        found = Scan(np.empty(n_rows, np.int32), np.empty(n_rows), np.empty(n_rows, bool))
        self._run(Assigning, pairing, slack, found)
        return found

    def fill_distances(self, pairing: Pairing, out: Array, as_costs: bool) -> None:
        factor, root = self.metric.cost_factor(self.n_columns), self.metric.squared and not as_costs
        self._run(ScoringPairs, pairing, factor, root, out)

    @property
    def labels(self) -> Labels:
        return self._found.labels.copy()

    def nearest(self, centers: Array) -> Labels:
        self.assign(centers, once=True)
        return self._found.labels  # never changed in place

    def totals(self, fresh: bool = False) -> Totals:
        return self._lane_totals(fresh).totals

    def sizes(self) -> Array:
        return np.bincount(self._found.labels, self.weights, self._k)

    def centers(self, current: Floats, fresh: bool = False) -> Floats:
        running = self._lane_totals(fresh)
        if self._given_lanes is not None and running.totals.all_occupied:
            old, self._next = self._given_lanes.cells, None
            lanes = divided(running.sums, running.totals.weights, old, self.metric, self.workers)
            if not self.metric.unit_length or lanes.squares.all():
                centers = lanes.cells[:, : self._k].T
                centers.setflags(write=False)
                self._next = centers, lanes
                return centers
        return super().centers(current)

    def movement(self, old: Floats, new: Floats) -> float:
        if self._next is not None and old is self._given and new is self._next[0]:
            return float(self._next[1].measures[MOVEMENT].sum())
        return super().movement(old, new)

    def cost(self, centers: Floats) -> float:
        return self.cost_of(self._scores(centers))

    def cost_of(self, scores: Floats) -> float:
        total = np.einsum("i,i->", scores, self.row_weights)
        return float(total) * self.metric.cost_factor(self.n_columns)

    def costs(self, centers: Array) -> Floats:
        return self.costs_of(self._scores(centers), self._own_labels(centers), len(centers))

    def costs_of(self, scores: Floats, labels: Labels, k: int) -> Floats:
        weighted = scores if self.weights is None else scores * self.weights
        factor = self.metric.cost_factor(self.n_columns)
        return np.multiply(np.bincount(labels, weighted, k), factor)

    def row_costs(self, centers: Array) -> Floats:
        return self._scores(centers) * self.metric.cost_factor(self.n_columns)

    def distances(self, centers: Array, dtype: Any = np.float64, as_costs: bool = True) -> Array:
        out = np.empty((self.n_rows, len(centers)), dtype)
        self.fill_distances(self._pair(centers), out, as_costs)
        return out

    def between(self, some: Floats, centers: Floats) -> Floats:
        """Centers of sparse rows are mostly zeros themselves."""
        return self._like(compressed(some, self.workers), self.n_columns, None).distances(centers)

    def take(self, indices: Indices) -> Floats:
        return dense_copy(some_rows(self.averaged, indices), self.n_columns)

    def subset(self, indices: Indices, weights: Floats | None) -> "SparseRows":
        return self._like(some_rows(self.matrix, indices), self.n_columns, weights)

    def narrowed(self, also: Floats | None = None) -> tuple["SparseRows", Indices]:
        """These rows on the columns that they or `also` use, if that saves much; those columns."""
        if (columns := self._few_columns(also)) is None:
            return self, np.arange(self.n_columns)
        return self._like(on_columns(self.matrix, columns), len(columns), self.weights), columns

    def farthest(self, centers: Floats, count: int) -> Floats:
        # Each is as large as a center, so no more than there are of those.
        return super().farthest(centers, min(count, max(len(centers), FEWEST_CANDIDATES)))

    def ties(self, centers: Floats) -> Ties:
        return self._ties_of(np.flatnonzero(self._found.tied), centers)

    def renumber(self, order: Indices) -> None:
        labels = np.argsort(order).astype(np.int32).take(self._found.labels)
        self._scan = self._found._replace(labels=labels)
        self._running = self._given = self._given_lanes = self._next = None

    def _measure_squares(self) -> float:
        squares = float(np.einsum("i,i->", self.averaged.squares, self.row_weights))
        if not squares < LARGEST_SQUARES:
            raise InputError(TOO_LARGE)
        if self.averaged.squares.max() < SMALLEST_SCORE and self.matrix.values.any():
            raise InputError(TOO_SMALL)
        return squares

    @property
    def _found(self) -> Scan:
        assert self._scan is not None, "the rows have not been assigned"
        return self._scan

    def _like(self, matrix: Matrix, n_columns: int, weights: Floats | None) -> "SparseRows":
        return SparseRows(matrix, n_columns, self.metric, weights, self.workers, self.dtype)

    def _few_columns(self, also: Floats | None = None) -> Indices | None:
        used = used_columns(self.matrix, self.n_columns)
        used[0] = True  # so that there is one
        most = WORTH_NARROWING * self.n_columns
        if also is not None and np.count_nonzero(used) <= most:
            used |= also.any(axis=0)
        return np.flatnonzero(used) if np.count_nonzero(used) <= most else None

    def _pair(self, centers: Array, narrow: bool = True) -> Pairing:
        """The rows and the centers as the kernels compare them: if `narrow`, on fewer columns."""
        if self._next is not None and centers is self._next[0]:
            return Pairing(self.compared, self._next[1])
        narrow = narrow and centers.size > len(self.matrix.values)
        if not narrow or (columns := self._few_columns()) is None:
            matrix, columns = self.compared, np.arange(self.n_columns)
        else:
            matrix = on_columns(self.compared, columns)
        return Pairing(matrix, lay(centers, columns, self.metric, self.workers))

    def _scores(self, centers: Array) -> Floats:
        """Each row's score against its own center."""
        if centers is self._given:
            return self._found.scores
        scores = np.empty(self.n_rows)
        self._run(ScoringOwn, self._pair(centers), self._own_labels(centers), scores)
        return scores

    def _run(self, plan: Any, pairing: Pairing, *rest: Any) -> None:
        cycles_a_cell = CELL_CYCLES + LANE_CYCLES * len(pairing.lanes.squares)
        work = (len(self.matrix.values) + ROW_CELLS * self.n_rows) * cycles_a_cell
        tasks = kernel_tasks(work, TASKS_A_THREAD * self.workers.count)
        self.workers.run(share_out, work, plan(tasks, pairing, *rest))

    def _lane_totals(self, fresh: bool) -> LaneTotals:
        if self._running is None or (fresh and not self._running.fresh):
            self._running = None  # frees the old sums first
            shape = self._k, self.n_columns
            self._running = LaneTotals(
                self.averaged, self.row_weights, self._found.labels, shape, self.workers
            )
        return self._running

    def _own_labels(self, centers: Array) -> Labels:
        return self._found.labels if len(centers) > 1 else np.zeros(self.n_rows, np.int32)
