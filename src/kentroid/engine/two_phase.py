"""MATLAB's algorithm: Lloyd's batch phase until no row moves, then the online phase."""

from collections.abc import Callable
from itertools import islice
from typing import NamedTuple

import numpy as np

from kentroid.engine.dense import DenseRows
from kentroid.engine.errors import InputError
from kentroid.engine.lloyd import lloyd
from kentroid.engine.online import online
from kentroid.kernels.arrays import Array, Floats, Indices

EMPTY_ACTIONS = ("singleton", "error", "drop")


class EmptyClusterError(InputError):
    """A cluster lost all its rows, and the caller asked to be stopped by that."""


class Iteration(NamedTuple):
    number: int  # from 1, counting on through both phases
    phase: int  # 1 or 2
    moved: int
    cost: float  # of the new clusters against their own centers


class TwoPhaseRun:
    """One run from one start. Its clusters can be read after it, or by `watch` as it goes."""

    def __init__(self, rows: DenseRows, start: Floats, empty_action: str) -> None:
        self.iterations = 0
        self.converged = False
        self._rows, self._empty_action = rows, empty_action
        self._k, self._centers = len(start), start
        self._kept = np.arange(len(start))  # the numbers of the clusters that were not dropped
        self._moved_labels: Array | None = None  # from the online phase, until the rows take them

    def run(
        self, max_iter: int, online_phase: bool, watch: Callable[[Iteration], None] | None = None
    ) -> None:
        steps = lloyd(self._rows, self._centers, self._on_empty, assign=self._assign)
        for step in islice(steps, max_iter):
            self._centers = step.next_centers
            self.converged = step.moved == 0
            if self.converged:
                break
            self.iterations += 1
            if watch is not None:
                watch(Iteration(self.iterations, 1, step.moved, self._rows.cost(self._centers)))
        if not (online_phase and self.converged):
            return
        passes = online(self._rows, len(self._kept))
        for number, (moved, cost, labels) in enumerate(islice(passes, max_iter - self.iterations)):
            self.converged = moved == 0
            if moved:
                self._moved_labels = labels
            if moved or number == 0:
                self.iterations += 1
                if watch is not None:
                    watch(Iteration(self.iterations, 2, moved, cost))

    def clusters(self) -> tuple[Indices, Floats, Floats]:
        """Labels, centers and each cluster's cost. A dropped cluster has NaN for the last two."""
        rows = self._rows
        if self._moved_labels is not None:
            rows.relabel(self._moved_labels, len(self._kept))
            self._moved_labels = None
        centers, costs = np.full((self._k, rows.n_columns), np.nan), np.full(self._k, np.nan)
        centers[self._kept] = rows.centers(self._centers, fresh=True)
        costs[self._kept] = rows.costs(centers[self._kept])
        return self._kept[rows.labels], centers, costs

    def _assign(self, centers: Floats) -> int:
        """As the rows' own method, except that a row leaves only for a center strictly nearer."""
        rows = self._rows
        if not self.iterations:
            return rows.assign(centers)
        before, moved = rows.labels, rows.assign(centers)
        if not (moved and len(tied := rows.tied_rows())):
            return moved
        labels = rows.labels
        changed = tied[labels[tied] != before[tied]]
        if not len(changed):
            return moved
        movers = rows.subset(changed, None)

        def costs_under(chosen: Array) -> Floats:
            movers.relabel(chosen[changed], len(centers))
            return movers.row_costs(centers)

        staying = changed[costs_under(before) == costs_under(labels)]
        if len(staying):
            labels[staying] = before[staying]
            rows.relabel(labels, len(centers))
        return moved - len(staying)

    def _on_empty(self, rows: DenseRows, centers: Floats) -> tuple[Floats, int]:
        empty = np.flatnonzero(rows.totals().counts == 0)
        if self._empty_action == "error":
            when = f"iteration {self.iterations + 1}"
            raise EmptyClusterError(f"cluster {empty[0]} lost all its rows at {when}")
        founded = 0
        if self._empty_action == "singleton":
            while founded < len(empty) and _found(rows, centers, empty[founded]):
                founded += 1
        filled = rows.totals().counts > 0
        if not filled.all():
            self._kept = self._kept[filled]
            rows.relabel((np.cumsum(filled) - 1)[rows.labels], len(self._kept))
        return centers[filled], founded


def _found(rows: DenseRows, centers: Floats, cluster: int) -> bool:
    """Make a cluster of the row farthest from its center, unless its own holds only its copies."""
    labels = rows.labels
    farthest = rows.row_costs(rows.centers(centers)).argmax()
    members = rows.metric.prepared_centers(rows.take(np.flatnonzero(labels == labels[farthest])))
    if (members == members[0]).all():
        return False
    labels[farthest] = cluster
    rows.relabel(labels, len(centers))
    return True
