"""Each cluster's median, found again only when its rows have changed."""

from itertools import pairwise

import numpy as np

from kentroid.engine.threads import Workers, task_count
from kentroid.kernels.arrays import Array, Floats, Labels
from kentroid.kernels.cpu import LANES, STRIP
from kentroid.kernels.medians import Members, find_medians, list_members
from kentroid.kernels.table import Table, padded

CACHE_CELLS = 2**16  # what a thread would like to copy out at once
MOST_CELLS = 2**22  # and what it may, to use whole cache lines of each row it reads
CYCLES_A_CELL = 6
FEW_CELLS = 4096  # finding all of their medians is quicker than seeing which have changed


class Medians:
    def __init__(self, table: Table, workers: Workers) -> None:
        self.table, self.workers = table, workers
        self._labels = np.empty(0, np.int32)
        self._medians: Floats = np.empty((0, 0))
        self.score: float | None = None  # of the old centers, if the last call came by every row

    def of(self, labels: Labels, counts: Floats, fallback: Floats) -> Floats:
        """`counts` is of each cluster's rows that have weight; `fallback` is the old centers."""
        sizes, medians, whole = counts.astype(np.int64), np.full(fallback.shape, np.nan), True
        if len(self._medians) == len(counts):
            stale = np.zeros(len(counts) + 1, bool)  # the last is for rows with no label
            moved = np.flatnonzero(labels != self._labels)
            stale[labels[moved]] = stale[self._labels[moved]] = True
            np.copyto(medians, self._medians, where=~stale[:-1, None])
            whole = not sizes[~stale[:-1]].any()
            sizes *= stale[:-1]
        self.score = None
        if np.count_nonzero(sizes):
            guesses = np.ascontiguousarray(fallback)
            score = self._find(self._members(labels, sizes), sizes, guesses, medians)
            self.score = score if whole else None
        if self.table.cells.size > FEW_CELLS:
            self._labels, self._medians = labels.copy(), medians
        return np.where(np.isnan(medians), fallback, medians)

    def _members(self, labels: Labels, sizes: Array) -> Members:
        starts = np.zeros(len(sizes) + 1, np.int64)
        sizes.cumsum(out=starts[1:])
        rows = np.empty(starts[-1] + LANES, np.int32)
        list_members(self.table.weights, labels, rows, np.where(sizes > 0, starts[:-1], -1))
        rows[starts[-1] :] = 0
        return Members(rows, starts)

    def _find(self, members: Members, sizes: Array, guesses: Floats, medians: Floats) -> float:
        clusters = (-sizes).argsort()[: np.count_nonzero(sizes)]  # long jobs first, to share well
        columns, longest = medians.shape[1], int(sizes[clusters[0]])
        width = min(max(CACHE_CELLS // longest, min(MOST_CELLS // longest, 16), 1), columns)
        jobs = np.empty((len(clusters), -(-columns // width), 2), np.intp)
        jobs[:, :, 0], jobs[:, :, 1] = clusters[:, None], np.arange(0, columns, width)
        jobs = jobs.reshape(-1, 2)
        work = int(members.starts[-1]) * columns * CYCLES_A_CELL
        cuts = []
        if (parts := task_count(work, 8 * self.workers.count)) > 1:
            done = sizes[jobs[:, 0]].cumsum()
            cuts = np.searchsorted(done, np.arange(1, parts) * (done[-1] / parts)).tolist()
        # An odd number of cache lines, so that the lines of `values` do not evict each other.
        line = padded(longest, 2 * STRIP) + STRIP
        scores = np.zeros(len(jobs))
        scratch: dict[int, tuple[Floats, Floats]] = {}

        def find(worker: int, span: tuple[int, int]) -> None:
            if worker not in scratch:
                weights = np.empty(line if len(self.table.weights) else 0)
                scratch[worker] = np.empty((width, line)), weights
            some = slice(*span)
            find_medians(
                self.table, members, jobs[some], *scratch[worker], guesses, medians, scores[some]
            )

        self.workers.map(find, list(pairwise([0, *cuts, len(jobs)])))
        return float(scores.sum())
