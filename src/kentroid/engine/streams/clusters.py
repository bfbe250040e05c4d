"""The clusters of a stream: each center is the mean of all the rows it has been given so far.

Such means are slow to forget their first, badly placed rows. So when the stream searches, rows go
to the nearest of a second set of centers, the leads, which give recent rows more say.
"""

from typing import Any

import numpy as np

from kentroid.engine.rows import Rows
from kentroid.engine.sparse.centers import divided, lanes_of, lay
from kentroid.engine.sparse.matrix import LARGEST_SQUARES
from kentroid.engine.sparse.rows import SparseRows
from kentroid.engine.threads import ranges
from kentroid.kernels.arrays import Array, Floats, Labels
from kentroid.kernels.sparse_centers import TOTAL, add_to_lanes
from kentroid.kernels.sparse_scan import Pairing, Scan
from kentroid.kernels.streams import average_in
from kentroid.kernels.table import frozen

PACES = np.array([[1], [4]])  # how many times over a mean and a lead count the latest batch
# Two scores' errors, as shares of a score plus its row's squares.
CENTER_ROUNDINGS = 8
DOT_ROUNDING = 2.0**-36
TURN_CELLS = 2**15  # a block that is transposed within the cache


class Clusters:
    def __init__(self, places: Floats, weights: Array) -> None:
        self.places = places  # (2, k, columns): the means, then the leads; or (1, k, columns)
        self.weights = weights

    @property
    def means(self) -> Floats:
        return self.places[0]

    @property
    def leads(self) -> Floats:
        return self.places[-1]

    def assign(self, rows: Rows) -> float:
        """Give each row to the nearest lead, and return the cost for each unit of weight."""
        leads = self.leads
        rows.assign(leads, once=True)
        weight = rows.totals().weights.sum()
        return float(rows.cost(leads) / weight)

    def absorbed(self, rows: Rows) -> "Clusters":
        """The clusters once each has taken in the rows that were given to it."""
        totals, moved = rows.totals(), np.empty(self.places.shape)
        held = self.weights / PACES[: len(moved)]
        places, origin, sums = frozen(self.places), frozen(totals.origin), frozen(totals.sums)
        average_in(places, held, origin, sums, frozen(totals.weights), moved)
        return Clusters(moved, self.weights + rows.sizes())

    def centers(self, dtype: Any) -> Array:
        return self.means.astype(dtype, copy=False)

    def dense(self) -> "Clusters":
        return self


class SparseClusters:
    """As `Clusters`, but changed in place, so that a batch touches only its own columns."""

    _scan: Scan  # of the latest batch

    def __init__(self, clusters: Clusters, rows: SparseRows) -> None:
        self.weights = clusters.weights
        self._sets = [_ScaledCenters(centers, rows) for centers in clusters.places]

    def assign(self, rows: Any) -> float:
        self._scan = rows.scan(Pairing(rows.compared, self._sets[-1].lanes))
        return rows.cost_of(self._scan.scores) / rows.row_weights.sum()

    def absorbed(self, rows: Any) -> "SparseClusters":
        added = np.bincount(self._scan.labels, rows.weights, len(self.weights))
        for centers, pace in zip(self._sets, PACES, strict=False):
            centers.absorb(rows, self._scan.labels, self.weights / pace, added)
        self.weights = self.weights + added
        return self

    def centers(self, dtype: Any) -> Array:
        return self._sets[0].written_out(dtype)

    def dense(self) -> Clusters:
        return Clusters(
            np.array([each.written_out(np.float64) for each in self._sets]), self.weights
        )

    def label(self, rows: Any, dtype: Any) -> tuple[Labels, Floats] | None:
        """The labels and each cluster's cost, unless writing the centers out could change one."""
        slack = CENTER_ROUNDINGS * float(np.finfo(dtype).eps) + DOT_ROUNDING
        labels, scores, tied = rows.scan(Pairing(rows.compared, self._sets[0].lanes), slack)
        return None if tied.any() else (labels, rows.costs_of(scores, labels, len(self.weights)))

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle may be loaded read-only."""
        return Clusters, (self.dense().places, self.weights)


class _ScaledCenters:
    """Centers as cells over divisors. The old rows' share shrinks by the divisor alone."""

    def __init__(self, centers: Floats, rows: SparseRows) -> None:
        self.lanes = lay(centers, np.arange(rows.n_columns), rows.metric, rows.workers)
        self._workers = rows.workers
        self._divisors = np.ones(len(centers))
        self._largest = max(self.lanes.measures[TOTAL].max(), 1.0)  # squares of any center or row

    def absorb(self, rows: SparseRows, labels: Labels, held: Floats, added: Array) -> None:
        """Average rows into the centers, which so far have the weights `held`."""
        weights, k = held + added, len(held)
        self._largest = max(self._largest, rows.averaged.squares.max())
        with np.errstate(all="ignore"):  # a center of no weight gets an infinite divisor
            divisors = np.where(added > 0, self._divisors * (weights / held), self._divisors)
            if not k * self._largest * divisors.max() ** 2 < LARGEST_SQUARES:
                cells = self.lanes.cells
                self.lanes = divided(cells, divisors, cells, rows.metric, rows.workers)
                divisors = np.ones(k)
        gains = rows.row_weights * (divisors / np.where(added > 0, weights, 1)).take(labels)
        add_to_lanes(rows.averaged, np.arange(rows.n_rows), labels, gains, self.lanes)
        self.lanes = lanes_of(self.lanes.cells, self.lanes.measures[None], divisors, rows.metric)
        self._divisors = divisors

    def written_out(self, dtype: Any) -> Array:
        cells, divisors = self.lanes.cells, self._divisors
        centers = np.empty((len(divisors), len(cells)), dtype)

        def turn(_: int, span: tuple[int, int]) -> None:
            some = slice(*span)
            np.divide(cells[some, : len(divisors)].T, divisors[:, None], out=centers[:, some])

        self._workers.map(turn, ranges(len(cells), cells.size // TURN_CELLS + 1))
        return centers
