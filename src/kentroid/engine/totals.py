"""Each cluster's weight and sums: all that a mean needs, and small enough to send anywhere."""

from dataclasses import dataclass

import numpy as np

from kentroid.engine.threads import Workers
from kentroid.kernels.arrays import Floats, Indices
from kentroid.kernels.cpu import STRIP
from kentroid.kernels.marks import Marks
from kentroid.kernels.table import Table, aligned_arrays
from kentroid.kernels.totals import COUNT, WEIGHT, Ledger, Sums, sum_afresh

ROW_CYCLES = 20  # to sum a row, on top of one for each cell
_NO_SUMS = Sums(np.empty(0), *[np.empty((0, 0))] * 4)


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
    """A table's totals, which each scan changes for the rows that it moves."""

    def __init__(self, table: Table, origin: Floats, k: int, marks: Marks, workers: Workers):
        self.k, (n_rows, columns) = k, table.cells.shape
        widths = len(origin), len(origin) * table.gaps, STRIP, STRIP, 2
        *arrays, peaks = aligned_arrays([(k, width) for width in widths], np.float64)
        sums = Sums(origin, *arrays)
        self.ledger = Ledger(table, marks, sums, peaks)
        workers.run(sum_afresh, n_rows * (columns + ROW_CYCLES), self.ledger)
        self.fresh = True
        present = sums.present[:, :columns] if table.gaps else None
        weights, counts = sums.tallies[:, WEIGHT], sums.tallies[:, COUNT]
        # A view that the next move changes.
        self.totals = Totals(origin[:columns], sums.cells[:, :columns], weights, counts, present)

    @property
    def squares(self) -> float:
        """Of all rows, about the origin."""
        return float(self.ledger.sums.squares.sum())

    def renumber(self, order: Indices) -> None:
        for array in (*self.ledger.sums[1:], self.ledger.peaks):
            array[:] = array.take(order, axis=0)


def no_ledger(table: Table, marks: Marks) -> Ledger:
    """For a scan that keeps no totals."""
    return Ledger(table, marks, _NO_SUMS, _NO_SUMS.cells)
