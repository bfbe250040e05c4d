"""Each cluster's weight and sums: all that a mean needs, and small enough to send anywhere."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kentroid.engine.threads import WORTH_A_THREAD, Workers, ranges, task_count
from kentroid.kernels.arrays import Array, Floats, Indices
from kentroid.kernels.cpu import LANES, STRIP
from kentroid.kernels.marks import Marks
from kentroid.kernels.table import Table, aligned_zeros
from kentroid.kernels.totals import BLOCK, COUNT, WEIGHT, Sums, add_moves, is_worn

MOST_STRIPES = 8
STRIPE_BYTES = 16 * 2**20
# A sum that falls this far below its peak has lost as much of its precision.
WORN = 2.0**-16


@dataclass(frozen=True)
class Totals:
    origin: Floats  # (columns,): sums are of rows minus this, so that an offset costs no accuracy
    sums: Floats  # (k, columns)
    weights: Floats  # (k,)
    counts: Floats  # (k,): rows that have any weight. Exact, unlike a running weight.
    cell_weights: Floats | None = None  # (k, columns), where rows have gaps

    @property
    def all_occupied(self) -> bool:
        return bool(np.count_nonzero(self.counts) == len(self.counts))

    def means(self, fallback: Floats) -> Floats:
        """Each cluster's mean, or `fallback`'s value where there is nothing to average."""
        weights = self.weights[:, None] if self.cell_weights is None else self.cell_weights
        if self.cell_weights is None and self.all_occupied:
            means = self.sums / weights
            return np.add(means, self.origin, out=means)
        known = (weights > 0) & (self.counts > 0)[:, None]
        return np.where(known, self.sums / np.where(known, weights, 1.0) + self.origin, fallback)


class RunningTotals:
    """A table's totals, changed only for the rows that move.

    Rows are summed in stripes that depend on the data alone and are merged in order, so that any
    number of threads gives the same bytes.
    """

    def __init__(self, table: Table, origin: Floats, k: int, marks: Marks, workers: Workers):
        self.table, self.origin, self.k, self.workers = table, origin, k, workers
        self._sums = self._zeros()
        self._peaks = np.zeros((k, 2))
        self._add(marks, len(table.cells), every_row=True)
        self.worn()
        self.squares = float(self._sums.squares.sum())  # of all rows, about the origin
        self.fresh = True

    @cached_property
    def totals(self) -> Totals:
        """A view that the next move changes."""
        columns, sums = self.table.cells.shape[1], self._sums
        present = sums.present[:, :columns] if self.table.gaps else None
        weights, counts = sums.tallies[:, WEIGHT], sums.tallies[:, COUNT]
        return Totals(self.origin[:columns], sums.cells[:, :columns], weights, counts, present)

    def add_moves(self, marks: Marks, moved: int) -> None:
        self._add(marks, moved, every_row=False)
        self.fresh = False

    def _add(self, marks: Marks, moved: int, every_row: bool) -> None:
        n_rows, size = len(self.table.cells), self._sums.cells.nbytes
        work = n_rows / 8 + moved * (len(self.origin) + (12 if every_row else 60))

        def add_part(_: int, task: tuple[Sums, tuple[int, int], tuple[int, int]]) -> None:
            sums, rows, clusters = task
            listed = np.empty(BLOCK + LANES, np.int32)
            add_moves(self.table, marks, every_row, rows, clusters, sums, listed)

        if work < 2 * WORTH_A_THREAD:
            add_part(0, (self._sums, (0, n_rows), (0, self.k)))
            return
        most = min(MOST_STRIPES, STRIPE_BYTES // size, moved // (16 * self.k)) or 1
        stripes = ranges(n_rows, min(task_count(work, most), most), LANES)
        # Where there are too few stripes to go round, threads share one by cluster.
        shares = ranges(self.k, -(-task_count(work, self.workers.count) // len(stripes)))
        parts = [self._sums, *(self._zeros() for _ in stripes[1:])]
        pairs = zip(parts, stripes, strict=True)
        self.workers.map(add_part, [(*pair, clusters) for pair in pairs for clusters in shares])
        with np.errstate(over="ignore"):  # refused with a clearer message by the caller
            for part in parts[1:]:
                for total, addition in zip(self._sums[1:], part[1:], strict=True):
                    total += addition

    def worn(self) -> bool:
        """Whether a huge value or weight has passed through a sum and taken its precision."""
        return is_worn(self._sums, self._peaks, WORN)

    def renumber(self, order: Indices) -> None:
        for array in (*self._sums[1:], self._peaks):
            if len(array):
                array[:] = array[order]

    def _zeros(self) -> Sums:
        shape = (self.k, len(self.origin))
        present: Array = np.zeros(shape if self.table.gaps else (0, 0))
        cells, squares, tallies = (
            aligned_zeros((self.k, n), np.float64) for n in (shape[1], STRIP, 2)
        )
        return Sums(self.origin, cells, present, squares, tallies)
