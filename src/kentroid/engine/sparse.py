"""Rows held as a compressed sparse matrix. Only the centers are dense."""

from typing import Any

import numpy as np
from scipy.sparse import csr_array

from kentroid.engine.dense import SMALLEST_SCORE
from kentroid.engine.errors import InputError, RowError
from kentroid.engine.lanes import LARGEST_SQUARES, TOO_LARGE, Laid, LaneTotals, lay
from kentroid.engine.metrics import BLOCK_CELLS, Metric, Rule
from kentroid.engine.rows import Rows, Ties
from kentroid.engine.sources import SPARSE_METRICS, center_dtype, checked_weights, require_matrix
from kentroid.engine.threads import Workers, ranges, task_count
from kentroid.engine.totals import Totals
from kentroid.kernels.arrays import Array, Floats, Indices, Labels
from kentroid.kernels.sparse import (
    Lanes,
    Matrix,
    assign_sparse,
    measure_rows,
    score_sparse_own,
    score_sparse_pairs,
)
from kentroid.kernels.table import aligned_zeros, frozen

MOST_COLUMNS = 2**26
WORTH_NARROWING = 0.8
FEWEST_CANDIDATES = 16


def sparse_rows_of(data: Any, metric: Metric, weights: Any, n_threads: int | None) -> "SparseRows":
    """Rows over a SciPy matrix or array of any format, which is never written."""
    if metric.name not in SPARSE_METRICS:
        raise InputError(f"sparse data takes the euclidean and cosine metrics; got {metric.name}")
    require_matrix(data, MOST_COLUMNS)
    weights = checked_weights(weights, data.shape[0])
    cells = csr_array(data)  # shares its arrays, but not the flags that the checks below set
    try:
        cells.check_format()  # the kernels trust the indices
    except ValueError as error:
        raise InputError(f"the sparse matrix is malformed: {error}") from None
    if not cells.has_canonical_format:
        cells = cells.copy()
        cells.sum_duplicates()
    return SparseRows(cells, metric, weights, Workers(n_threads), center_dtype(data.dtype))


class SparseRows(Rows):
    """The centers that it returns are views of its own layout, which it takes back at no cost."""

    def __init__(
        self, cells: Any, metric: Metric, weights: Floats | None, workers: Workers, dtype: Any
    ) -> None:
        super().__init__(cells.shape, metric, weights, dtype)
        self.cells, self.workers = cells, workers
        self.cells_a_row = cells.nnz // self.n_rows + 1
        self._averaged = self._compared = self._as_given()
        if metric.unit_length:
            self._compared = _with_unit_length(self._averaged)
        if metric.rule is Rule.DIRECTION:
            self._averaged = self._compared
        self._labels: Labels = np.full(self.n_rows, -1, np.int32)
        self._scores, self._tied = np.empty(self.n_rows), np.zeros(self.n_rows, bool)
        self._k = 0
        self._given: Array | None = None  # to the last assignment
        self._assigned: Laid | None = None
        self._proposed: Laid | None = None  # the centers that would follow the assigned ones
        self._running: LaneTotals | None = None

    def assign(self, centers: Array, once: bool = False) -> int:
        laid, labels = self._laid(centers), np.empty_like(self._labels)
        running, self._running, self._assigned, self._proposed = self._running, None, None, None
        width = len(laid.lanes.squares)

        def scan(_: int, span: tuple[int, int]) -> None:
            found = labels, self._scores, self._tied, aligned_zeros((1, width), np.float64)
            assign_sparse(self._compared, laid.lanes, *span, *found)

        self.workers.map(scan, self._split(width))
        moved = np.flatnonzero(labels != self._labels)
        if running is not None and running.k == len(centers) and len(moved) < self.n_rows / 2:
            if len(moved):
                running.add_moves(moved, labels, self._labels)
            self._running = None if running.worn else running
        self._labels, self._k, self._assigned, self._given = labels, len(centers), laid, centers
        return len(moved)

    @property
    def labels(self) -> Labels:
        return self._labels.copy()

    def totals(self, fresh: bool = False) -> Totals:
        return self._lane_totals(fresh).totals

    def centers(self, current: Floats, fresh: bool = False) -> Floats:
        running = self._lane_totals(fresh)
        if self._assigned is not None and running.totals.counts.all():
            new = self._proposed = running.means(self._assigned, self.metric)
            if not self.metric.unit_length or new.lanes.squares.all():
                return new.centers
        return super().centers(current)

    def movement(self, old: Floats, new: Floats) -> float:
        if self._proposed is not None and old is self._given and new is self._proposed.centers:
            return self._proposed.movement
        return super().movement(old, new)

    def cost(self, centers: Floats) -> float:
        if self._assigned is None or centers is not self._given:
            return float(self.costs(centers).sum())
        score = float(np.einsum("i,i->", self._scores, self._compared.weights))
        return score * self.metric.cost_factor(self.n_columns)

    def costs(self, centers: Array) -> Floats:
        weighted = self.row_costs(centers) * self._compared.weights
        return np.bincount(self._own_labels(centers), weighted, len(centers)).astype(np.float64)

    def row_costs(self, centers: Array) -> Floats:
        lanes, labels = self._laid(centers).lanes, self._own_labels(centers)
        scores = np.empty(self.n_rows)
        self.workers.map(
            lambda _, span: score_sparse_own(self._compared, lanes, labels, *span, scores),
            self._split(64),
        )
        return scores * self.metric.cost_factor(self.n_columns)

    def distances(self, centers: Array, dtype: Any = np.float64, as_costs: bool = True) -> Array:
        lanes, k = self._laid(centers).lanes, len(centers)
        costs, factor = np.empty((self.n_rows, k), dtype), self.metric.cost_factor(self.n_columns)

        def score(_: int, span: tuple[int, int]) -> None:
            block = self._pair_scores(lanes, span)[:, :k]
            as_length = self.metric.squared and not as_costs
            costs[slice(*span)] = np.sqrt(block) if as_length else block * factor

        self.workers.map(score, ranges(self.n_rows, max(len(self._split(k)), costs.size // 2**16)))
        return costs

    def between(self, some: Floats, centers: Floats) -> Floats:
        """Centers of sparse rows are mostly zeros themselves."""
        columns_first = some.T  # the order in memory of those that this class returns
        places = np.divmod(np.flatnonzero(columns_first != 0), len(some))
        cells = csr_array((columns_first[places], places[::-1]), shape=some.shape)
        return SparseRows(cells, self.metric, None, self.workers, np.float64).distances(centers)

    def take(self, indices: Indices) -> Floats:
        chosen = self.cells[indices].astype(np.float64)
        chosen.data *= np.repeat(self._averaged.factors[indices], np.diff(chosen.indptr))
        return chosen.toarray()

    def subset(self, indices: Indices, weights: Floats | None) -> "SparseRows":
        return SparseRows(self.cells[indices], self.metric, weights, self.workers, self.dtype)

    def narrowed(self, also: Floats | None = None) -> tuple["SparseRows", Indices]:
        """These rows on the columns that they or `also` use, if that saves much; those columns."""
        used = np.zeros(self.n_columns, bool)
        used[self.cells.indices] = used[0] = True
        if also is not None and used.mean() <= WORTH_NARROWING:
            used |= also.any(axis=0)
        if used.mean() > WORTH_NARROWING:
            return self, np.arange(self.n_columns)
        columns, places = np.flatnonzero(used), np.cumsum(used, dtype=np.int32) - 1
        arrays = self.cells.data, places[self.cells.indices], self.cells.indptr
        cells = csr_array(arrays, shape=(self.n_rows, len(columns)))
        return SparseRows(cells, self.metric, self.weights, self.workers, self.dtype), columns

    def farthest(self, centers: Floats, count: int) -> Floats:
        # Each is as large as a center, so no more than there are of those.
        return super().farthest(centers, min(count, max(len(centers), FEWEST_CANDIDATES)))

    def ties(self, centers: Floats) -> Ties:
        tied, pairs = np.flatnonzero(self._tied), [np.empty((2, 0), np.intp)]
        if len(tied):
            rows, lanes = self.subset(tied, None), self._laid(centers).lanes
            for span in ranges(len(tied), len(tied) * len(centers) // BLOCK_CELLS + 1):
                scores = rows._pair_scores(lanes, span)
                places, nearest = np.nonzero(scores == scores.min(axis=1, keepdims=True))
                pairs.append(np.stack([places + span[0], nearest]))
        return Ties(self._compared.weights[tied], *np.concatenate(pairs, axis=1))

    def renumber(self, order: Indices) -> None:
        self._labels = np.argsort(order).astype(np.int32)[self._labels]
        self._running = self._assigned = self._proposed = None

    def _measure_squares(self) -> float:
        squares = float(np.einsum("i,i->", self._averaged.squares, self._averaged.weights))
        if not squares < LARGEST_SQUARES:
            raise InputError(TOO_LARGE)
        if self._averaged.squares.max() < SMALLEST_SCORE and self._averaged.values.any():
            raise InputError("the values are so small that their squares vanish; scale them up")
        return squares

    def _as_given(self) -> Matrix:
        starts = frozen(self.cells.indptr.astype(np.int64, copy=False))
        columns = frozen(self.cells.indices.astype(np.int32, copy=False))
        values = frozen(self.cells.data.astype(np.float64, copy=False))
        squares, ones = np.empty(self.n_rows), np.ones(self.n_rows)
        self.workers.map(
            lambda _, span: measure_rows(starts, values, *span, squares), self._split(8)
        )
        if not squares.max() < LARGEST_SQUARES:
            entry = int(np.isfinite(values).argmin())
            if np.isfinite(values[entry]):
                raise InputError(TOO_LARGE)
            row = int(np.searchsorted(starts, entry, "right")) - 1
            problem = "is NaN" if np.isnan(values[entry]) else "is infinity"
            raise RowError(row, int(columns[entry]), problem)
        weights = frozen(ones if self.weights is None else self.weights)
        return Matrix(starts, columns, values, ones, squares, weights)

    def _split(self, width: int) -> list[tuple[int, int]]:
        work = (self.cells.nnz + 4 * self.n_rows) * (4 + width / 4)
        # Many short tasks, since rows differ in length and in how rare their columns are.
        return ranges(self.n_rows, task_count(work, 8 * self.workers.count))

    def _laid(self, centers: Array) -> Laid:
        for laid in self._assigned, self._proposed:
            if laid is not None and centers is laid.centers:
                return laid
        return lay(centers, self.metric, self.workers)

    def _lane_totals(self, fresh: bool) -> LaneTotals:
        if self._running is None or (fresh and not self._running.fresh):
            self._running = None  # frees the old sums first
            self._running = LaneTotals(
                self._averaged, self.n_columns, self._k, self._labels, self.workers
            )
        return self._running

    def _own_labels(self, centers: Array) -> Labels:
        return self._labels if len(centers) > 1 else np.zeros_like(self._labels)

    def _pair_scores(self, lanes: Lanes, span: tuple[int, int]) -> Floats:
        scores = np.empty((span[1] - span[0], len(lanes.squares)))
        score_sparse_pairs(self._compared, lanes, *span, scores)
        return scores


def _with_unit_length(matrix: Matrix) -> Matrix:
    if (short := matrix.squares < SMALLEST_SCORE).any():
        row = int(short.argmax())
        if matrix.values[matrix.starts[row] : matrix.starts[row + 1]].any():
            raise RowError(row, None, "has values so small that their squares vanish")
        raise RowError(row, None, "is all zeros, so it has no cosine distance to anything")
    return matrix._replace(factors=1 / np.sqrt(matrix.squares), squares=matrix.factors)
